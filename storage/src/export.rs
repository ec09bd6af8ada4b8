//! The portable form of a log: a magic, the format version, the stored frames and an end marker.

use std::{
    io::{self, BufReader, Read, Write},
    ops::ControlFlow,
};

use crate::{
    Error, FORMAT_VERSION, Scanned, Seq,
    batch::{Batch, Codec, PREFIX_BYTES, frame_len},
    error::corrupt,
    read::{Cursor, Source},
};

const MAGIC: &[u8; 12] = b"\x89bursar-log\n";
/// Stands where a frame's prefix would, with a length that no frame has.
const END: [u8; PREFIX_BYTES] = *b"\xff\xff\xff\xffend\n";

pub(crate) fn write(source: Source, from: Seq, mut out: impl Write) -> Result<Scanned, Error> {
    out.write_all(&[&MAGIC[..], &FORMAT_VERSION.to_le_bytes()].concat()).map_err(Error::WriteExport)?;
    let (mut codec, mut written) = (Codec::default(), Ok(()));
    let scanned = source.walk(from, |cursor, batch| {
        let batch = cursor.admit(batch);
        cursor.scanned.records += batch.end - batch.first;
        written = codec.encode(&batch).and_then(|frame| out.write_all(&frame));
        if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    written.and_then(|()| out.write_all(&END)).and_then(|()| out.flush()).map_err(Error::WriteExport)?;
    Ok(scanned)
}

/// Visits an export's records in order, up to its end or to where it is cut short or damaged.
pub fn read_export(input: impl Read, mut visit: impl FnMut(Seq, &[u8]) -> ControlFlow<()>) -> Result<Scanned, Error> {
    let mut input = BufReader::new(input);
    let mut header = Vec::new();
    input.by_ref().take(MAGIC.len() as u64 + 4).read_to_end(&mut header).map_err(Error::ReadExport)?;
    let version = header.strip_prefix(MAGIC).and_then(|rest| rest.try_into().ok()).ok_or(Error::NotAnExport)?;
    Error::check_version(u32::from_le_bytes(version))?;

    let mut frames = Frames { input, offset: header.len() as u64, codec: Codec::default() };
    let mut started: Option<Cursor> = None;
    loop {
        match frames.next() {
            Ok(Some(batch)) => {
                if started.get_or_insert_with(|| Cursor::at(batch.first)).visit(batch, &mut visit).is_break() {
                    break;
                }
            }
            Ok(None) => break,
            Err(error) => {
                let cause = match error.kind() {
                    io::ErrorKind::UnexpectedEof => "the file is cut short".into(),
                    io::ErrorKind::InvalidData => error.to_string(),
                    _ => return Err(Error::ReadExport(error)),
                };
                started.get_or_insert(Cursor::at(0)).report(format!("byte {} of the export: {cause}", frames.offset));
                break;
            }
        }
    }
    Ok(started.map(|cursor| cursor.scanned).unwrap_or_default())
}

struct Frames<R> {
    input: R,
    /// Where the next frame begins.
    offset: u64,
    codec: Codec,
}

impl<R: Read> Frames<R> {
    fn next(&mut self) -> io::Result<Option<Batch>> {
        let mut prefix = [0; PREFIX_BYTES];
        self.input.read_exact(&mut prefix)?;
        if prefix == END {
            return match self.input.read(&mut [0])? {
                0 => Ok(None),
                _ => Err(corrupt("something follows the end marker")),
            };
        }
        let (len, mut frame) = (frame_len(&prefix)?, prefix.to_vec());
        self.input.by_ref().take((len - PREFIX_BYTES) as u64).read_to_end(&mut frame)?;
        if frame.len() < len {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let batch = self.codec.decode(&frame)?;
        self.offset += len as u64;
        Ok(Some(batch))
    }
}
