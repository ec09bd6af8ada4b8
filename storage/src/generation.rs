//! One generation: a small sled database of frames. sled's memory grows with a database, whatever its cache size.

use std::{
    fs::{self, File},
    io,
    ops::ControlFlow,
    os::unix::fs::{FileExt, MetadataExt},
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    thread,
    time::{Duration, Instant},
};

use crate::{
    Seq,
    batch::{Batch, Codec, frame_len},
    error::corrupt,
};

/// No generation holds a number this far past its first, so numbering can go on after an unreadable one.
pub const SPAN: Seq = 1_000_000;
/// A sled page holds up to 17 values, and one over a quarter of a segment goes to a file that is never synced.
const PART_BYTES: usize = 6 << 10;
const SEGMENT_BYTES: usize = 512 << 10;
/// sled takes damage for a torn write and silently forgets what follows. This file says how far it had come.
const COMMITTED_FILE: &str = "committed";

pub struct Generation {
    db: sled::Db,
    /// sled's `flush` only starts the write-back, so its file is synced through this handle.
    data: File,
    committed: File,
}

impl Generation {
    /// Creates the database if there is none.
    pub fn open(path: &Path) -> io::Result<Self> {
        let config = || {
            let config = sled::Config::new().path(path).mode(sled::Mode::LowSpace).flush_every_ms(None);
            config.cache_capacity(1 << 20).segment_size(SEGMENT_BYTES)
        };
        // sled's background threads keep the lock for a moment after the last handle is dropped.
        let deadline = Instant::now() + Duration::from_secs(5);
        let db = loop {
            match guarded(|| config().open()) {
                Err(error) if error.to_string().contains("could not acquire lock") && Instant::now() < deadline => {
                    thread::sleep(Duration::from_millis(5));
                }
                opened => break opened?,
            }
        };
        let committed = File::options().write(true).create(true).truncate(false).open(path.join(COMMITTED_FILE))?;
        Ok(Self { db, data: File::open(path.join("db"))?, committed })
    }

    pub fn insert(&self, first: Seq, frame: &[u8]) -> io::Result<()> {
        let mut parts = (0..).zip(frame.chunks(PART_BYTES));
        guarded(|| parts.try_for_each(|(index, part)| self.db.insert(key(first, index), part).map(drop)))
    }

    /// Makes every insert durable. `end` is one past the last record.
    pub fn commit(&self, end: Seq) -> io::Result<()> {
        guarded(|| self.db.flush())?;
        self.data.sync_data()?;
        // Writes to a file that was deleted go on succeeding.
        if self.data.metadata()?.nlink() == 0 {
            return Err(io::Error::new(io::ErrorKind::NotFound, "its files have been deleted"));
        }
        // A lower bound is enough, so this needs no sync of its own.
        self.committed.write_all_at(&end.to_le_bytes(), 0)
    }

    /// Removes the parts of a frame that a crash cut short.
    pub fn truncate(&self, end: Seq) -> io::Result<()> {
        guarded(|| self.db.range(key(end, 0)..).keys().try_for_each(|key| self.db.remove(key?).map(drop)))
    }

    /// Visits each whole frame's batch and stored size, starting with the one that holds `from`.
    pub fn read(
        &self,
        from: Seq,
        mut visit: impl FnMut(Batch, usize) -> ControlFlow<()>,
    ) -> io::Result<ControlFlow<()>> {
        let last_part_before = guarded(|| self.db.get_lt(key(from, u32::MAX)))?;
        let start = last_part_before.and_then(|(key, _)| key.first_chunk::<8>().copied()).unwrap_or_default();
        let mut parts = self.db.range(start..);
        let (mut codec, mut frame) = (Codec::default(), Vec::<u8>::new());
        while let Some((key, part)) = guarded(|| parts.next().transpose())? {
            if key.ends_with(&[0; 4]) {
                frame.clear();
            }
            frame.extend_from_slice(&part);
            let Some(prefix) = frame.first_chunk() else { continue };
            if frame.len() >= frame_len(prefix)? && visit(codec.decode(&frame)?, frame.len()).is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

/// One past the last record that the generation at `path` is known to have made durable.
pub fn committed_end(path: &Path, first: Seq) -> Option<Seq> {
    let end = Seq::from_le_bytes(fs::read(path.join(COMMITTED_FILE)).ok()?.try_into().ok()?);
    (first..=first + SPAN).contains(&end).then_some(end)
}

fn key(first: Seq, part: u32) -> [u8; 12] {
    let mut key = [0; 12];
    key[..8].copy_from_slice(&first.to_be_bytes());
    key[8..].copy_from_slice(&part.to_be_bytes());
    key
}

/// sled asserts on what it reads from disk, so damage can surface as a panic.
fn guarded<T>(call: impl FnOnce() -> sled::Result<T>) -> io::Result<T> {
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(sled::Error::Io(error))) => Err(error),
        Ok(Err(_)) | Err(_) => Err(corrupt("the database is corrupt")),
    }
}
