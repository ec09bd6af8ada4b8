//! The writer thread: commits batches, rotates generations, applies retention and recovers from a failing disk.

use std::{
    collections::BTreeMap,
    io,
    ops::ControlFlow,
    sync::Arc,
    time::{Duration, Instant},
};

use crate::{
    Mark, Options, Seq,
    batch::Codec,
    error::corrupt,
    folder::Folder,
    generation::{self, Generation, SPAN},
    queue::{DiskState, Pending, Queue},
};

const RETRY_DELAY: Duration = Duration::from_secs(1);
/// What old records give up for new ones on a full disk. If that brings no commit, something else is filling the
/// disk, and the rest of the history stays.
const ROOM_BYTES: u64 = 4 << 20;

pub struct Writer {
    folder: Arc<Folder>,
    retention_bytes: u64,
    generation_bytes: u64,
    codec: Codec,
    current: Option<Current>,
    /// What each generation takes on disk, by first number.
    sizes: BTreeMap<Seq, u64>,
    /// As of the last insert.
    written: Position,
    /// As of the last commit.
    durable: Position,
    /// What [`Self::kept_bytes`] was when the newest checkpoint was completed.
    checkpoint_bytes: u64,
    /// Set while the disk fails. Until then, records are dropped without a try.
    retry_at: Option<Instant>,
    /// The bytes removed to make room since the last commit.
    freed: u64,
}

struct Current {
    first: Seq,
    generation: Arc<Generation>,
    frame_bytes: u64,
}

#[derive(Clone, Copy, Default)]
struct Position {
    end: Seq,
    /// The beginning of the newest complete checkpoint.
    checkpoint: Option<Seq>,
    /// The beginning of a checkpoint that has had no gap, and no end yet.
    begun: Option<Seq>,
}

impl Position {
    fn advance(&mut self, Pending { batch, marks }: &mut Pending) {
        if batch.first != self.end {
            self.begun = None;
        }
        for (seq, mark) in marks {
            match mark {
                Mark::CheckpointBegin => self.begun = Some(*seq),
                Mark::CheckpointEnd => self.checkpoint = self.begun.take().or(self.checkpoint),
                Mark::Plain => {}
            }
        }
        (batch.after, batch.checkpoint) = (self.end, self.checkpoint);
        self.end = batch.end;
    }
}

impl Writer {
    /// Picks up where the folder ends. Also returns the next record's number.
    pub fn resume(folder: Arc<Folder>, options: &Options) -> (Self, Seq) {
        let mut writer = Self {
            sizes: folder.generations().into_iter().map(|first| (first, folder.bytes_of(first))).collect(),
            folder,
            retention_bytes: options.retention_bytes,
            generation_bytes: options.generation_bytes.min(options.retention_bytes / 16),
            codec: Codec::default(),
            current: None,
            written: Position::default(),
            durable: Position::default(),
            checkpoint_bytes: 0,
            retry_at: None,
            freed: 0,
        };
        let Some(&first) = writer.sizes.keys().next_back() else { return (writer, 1) };
        // Until a batch says where the checkpoint is, it may be anywhere.
        writer.written.checkpoint = Some(0);
        let reopened = writer.reopen(first).or_else(|error| {
            if !is_full(&error) {
                return Err(error);
            }
            writer.folder.drop_ballast();
            writer.reopen(first)
        });
        writer.durable = writer.written;
        let next = match reopened {
            Ok(()) => writer.written.end.max(first),
            Err(error) => {
                let path = writer.folder.path_of(first);
                tracing::warn!(%error, path = %path.display(), "setting aside a damaged generation of the event log");
                first + SPAN
            }
        };
        (writer, next)
    }

    fn reopen(&mut self, first: Seq) -> io::Result<()> {
        let generation = self.folder.open(first)?.ok_or(io::ErrorKind::NotFound)?;
        let mut frame_bytes = 0;
        let _ = generation.read(first, |batch, bytes| {
            self.written = Position { end: batch.end, checkpoint: batch.checkpoint, begun: None };
            frame_bytes += bytes as u64;
            ControlFlow::Continue(())
        })?;
        let end = self.written.end.max(first);
        if generation::committed_end(&self.folder.path_of(first), first).is_some_and(|committed| committed > end) {
            return Err(corrupt("committed records are missing"));
        }
        generation.truncate(end)?;
        self.current = Some(Current { first, generation, frame_bytes });
        Ok(())
    }

    fn stored_bytes(&self) -> u64 {
        self.sizes.values().sum()
    }

    /// What retention must spare: the generations from the one in which the checkpoint begins.
    fn kept_bytes(&self) -> u64 {
        let first = self.sizes.range(..=self.durable.checkpoint.unwrap_or(0)).next_back();
        self.sizes.range(first.map_or(0, |(first, _)| *first)..).map(|(_, bytes)| bytes).sum()
    }

    pub fn state(&self) -> DiskState {
        // The other half is room for the new checkpoint. However small the retention, they take half the writes at most.
        let wants_checkpoint = self.kept_bytes() > (self.retention_bytes / 2).max(2 * self.checkpoint_bytes);
        DiskState { stored_bytes: self.stored_bytes(), wants_checkpoint, failing: self.retry_at.is_some() }
    }

    pub fn run(mut self, queue: &Queue) {
        self.folder.lay_ballast();
        let mut last_taken = Instant::now();
        loop {
            let mut work = queue.take(last_taken, self.retry_at);
            last_taken = Instant::now();
            if work.is_last || self.retry_at.is_none_or(|at| at <= last_taken) {
                match self.store(&mut work.pending, work.end) {
                    Ok(()) if self.retry_at.take().is_some() => tracing::info!("the event log is being written again"),
                    Ok(()) => {}
                    Err(error) => self.fail(&error),
                }
            }
            let batches = work.pending.iter().map(|pending| pending.batch.first..pending.batch.end);
            let dropped = batches.filter(|batch| batch.end > self.durable.end);
            queue.settle(work.end, dropped, self.state());
            if work.is_last {
                self.current = None;
                return self.folder.unlock();
            }
        }
    }

    fn store(&mut self, pending: &mut [Pending], end: Seq) -> io::Result<()> {
        if pending.is_empty() && self.retry_at.is_some() {
            self.current = Some(self.begin_generation(end)?);
        }
        for pending in pending {
            let has_room = |current: &Current| {
                current.frame_bytes <= self.generation_bytes && pending.batch.end <= current.first + SPAN
            };
            if !self.current.as_ref().is_some_and(has_room) {
                self.commit()?;
                self.current = None;
                self.current = Some(self.begin_generation(pending.batch.first)?);
            }
            self.written.advance(pending);
            let frame = self.codec.encode(&pending.batch)?;
            let current = self.current.as_mut().expect("a generation was just begun");
            current.generation.insert(pending.batch.first, &frame)?;
            current.frame_bytes += frame.len() as u64;
        }
        self.commit()
    }

    fn begin_generation(&mut self, first: Seq) -> io::Result<Current> {
        let generation = self.folder.create(first)?;
        self.sizes.insert(first, self.folder.bytes_of(first));
        if self.retry_at.is_none() {
            self.folder.lay_ballast();
        }
        Ok(Current { first, generation, frame_bytes: 0 })
    }

    fn commit(&mut self) -> io::Result<()> {
        let Some(current) = self.current.as_ref().filter(|_| self.written.end != self.durable.end) else {
            return Ok(());
        };
        current.generation.commit(self.written.end)?;
        let completes_checkpoint = self.written.checkpoint != self.durable.checkpoint;
        (self.durable, self.freed) = (self.written, 0);
        self.sizes.insert(current.first, self.folder.bytes_of(current.first));
        if completes_checkpoint {
            self.checkpoint_bytes = self.kept_bytes();
        }
        while self.stored_bytes() > self.retention_bytes && self.remove_oldest() {}
        Ok(())
    }

    /// Spares the newest generation, and every one that reaches into the checkpoint.
    fn remove_oldest(&mut self) -> bool {
        let keep_from = self.durable.checkpoint.or(self.durable.begun).unwrap_or(Seq::MAX);
        let mut firsts = self.sizes.keys().copied();
        match (firsts.next(), firsts.next()) {
            (Some(oldest), Some(successor)) if successor <= keep_from => self.remove(oldest),
            _ => false,
        }
    }

    fn remove(&mut self, first: Seq) -> bool {
        let removed = self.folder.remove(first);
        match &removed {
            Ok(()) => drop(self.sizes.remove(&first)),
            Err(error) => tracing::debug!(%error, first, "cannot remove a generation of the event log"),
        }
        removed.is_ok()
    }

    /// A sled handle that failed once keeps failing, so the next try begins a new generation.
    fn fail(&mut self, error: &io::Error) {
        if self.retry_at.replace(Instant::now() + RETRY_DELAY).is_none() {
            tracing::warn!(%error, "cannot write the event log; records are dropped until it recovers");
        }
        self.written = self.durable;
        if let Some(unused) = self.current.take().map(|current| current.first).filter(|it| self.durable.end <= *it) {
            self.remove(unused);
        }
        if is_full(error) {
            self.folder.drop_ballast();
            let before = self.stored_bytes();
            while self.freed + (before - self.stored_bytes()) < ROOM_BYTES && self.remove_oldest() {}
            self.freed += before - self.stored_bytes();
        }
    }
}

fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}
