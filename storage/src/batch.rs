//! Consecutive records, and the checksummed frame in which they are stored and exported.

use std::io;

use bincode::config;

use crate::{Seq, error::corrupt};

/// A larger record is dropped. The limit also bounds what a reader allocates.
pub const MAX_RECORD_BYTES: usize = 16 << 20;
/// A batch takes no further record once it is this large.
const FULL_BYTES: usize = 32 << 10;
const MAX_BATCH_BYTES: usize = MAX_RECORD_BYTES + 2 * FULL_BYTES;
/// Leaves room for what zstd adds to incompressible input.
const MAX_FRAME_BYTES: usize = MAX_BATCH_BYTES + MAX_BATCH_BYTES / 64;
/// The length and the checksum of the rest of the frame.
pub const PREFIX_BYTES: usize = 8;

#[derive(Default)]
pub struct Batch {
    pub first: Seq,
    /// One past the last record.
    pub end: Seq,
    /// The `end` of the batch stored before this one. Numbers from there to `first` were dropped; a reader that
    /// has not come as far as this has lost records.
    pub after: Seq,
    /// Where the newest complete checkpoint begins, as of this batch.
    pub checkpoint: Option<Seq>,
    records: Vec<u8>,
}

type Header = (Seq, Seq, Seq, Option<Seq>, u64);

impl Batch {
    pub fn starting_at(first: Seq) -> Self {
        Self { first, end: first, ..Self::default() }
    }

    /// Holds nothing, and tells a reader that everything before `end` was stored.
    pub fn witness(end: Seq) -> Self {
        Self { after: end, ..Self::starting_at(end) }
    }

    pub fn is_full(&self) -> bool {
        self.records.len() >= FULL_BYTES
    }

    pub fn push(&mut self, record: &[u8]) {
        bincode::encode_into_std_write(record, &mut self.records, config::standard()).expect("a Vec takes any write");
        self.end += 1;
    }

    pub fn records(&self) -> impl Iterator<Item = (Seq, &[u8])> {
        let mut rest = &self.records[..];
        (self.first..self.end).map_while(move |seq| {
            let (record, used) = bincode::borrow_decode_from_slice::<&[u8], _>(rest, config::standard()).ok()?;
            rest = &rest[used..];
            Some((seq, record))
        })
    }

    pub fn without_records_before(self, from: Seq) -> Self {
        if from <= self.first {
            return self;
        }
        let mut rest = Self { after: self.after, checkpoint: self.checkpoint, ..Self::starting_at(from.min(self.end)) };
        self.records().filter(|(seq, _)| *seq >= from).for_each(|(_, record)| rest.push(record));
        rest
    }
}

/// The length of the whole frame that starts with `prefix`.
pub fn frame_len(prefix: &[u8; PREFIX_BYTES]) -> io::Result<usize> {
    let [a, b, c, d, ..] = *prefix;
    match u32::from_le_bytes([a, b, c, d]) as usize {
        len @ ..=MAX_FRAME_BYTES => Ok(PREFIX_BYTES + len),
        _ => Err(corrupt("a frame has an impossible length")),
    }
}

/// Keeps zstd's working memory from one frame to the next.
#[derive(Default)]
pub struct Codec {
    compressor: zstd::bulk::Compressor<'static>,
    decompressor: zstd::bulk::Decompressor<'static>,
}

impl Codec {
    pub fn encode(&mut self, batch: &Batch) -> io::Result<Vec<u8>> {
        let header: Header = (batch.first, batch.end, batch.after, batch.checkpoint, batch.records.len() as u64);
        let mut frame = vec![0; PREFIX_BYTES];
        bincode::encode_into_std_write(header, &mut frame, config::standard()).map_err(io::Error::other)?;
        self.compressor.set_compression_level(1)?;
        frame.extend(self.compressor.compress(&batch.records)?);
        let (prefix, body) = frame.split_at_mut(PREFIX_BYTES);
        prefix[..4].copy_from_slice(&(body.len() as u32).to_le_bytes());
        prefix[4..].copy_from_slice(&crc32fast::hash(body).to_le_bytes());
        Ok(frame)
    }

    pub fn decode(&mut self, frame: &[u8]) -> io::Result<Batch> {
        let malformed = || corrupt("a frame is malformed");
        let (prefix, body) = frame.split_at_checked(PREFIX_BYTES).ok_or_else(malformed)?;
        if prefix[4..] != crc32fast::hash(body).to_le_bytes() {
            return Err(corrupt("a frame fails its checksum"));
        }
        let ((first, end, after, checkpoint, len), used): (Header, _) =
            bincode::decode_from_slice(body, config::standard()).map_err(|_| malformed())?;
        if len > MAX_BATCH_BYTES as u64 || first > end {
            return Err(malformed());
        }
        let records = self.decompressor.decompress(&body[used..], len as usize).map_err(|_| malformed())?;
        let batch = Batch { first, end, after, checkpoint, records };
        if batch.records().count() as u64 == end - first { Ok(batch) } else { Err(malformed()) }
    }
}
