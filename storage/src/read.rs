//! Reading a folder's records in order, past any damage, one generation and one batch in memory at a time.

use std::{fmt, fs, io, ops::ControlFlow, path::Path};

use crate::{
    Error, Seq,
    batch::Batch,
    export,
    folder::Folder,
    generation::{self, Generation},
};

/// What a reader came across.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scanned {
    pub records: u64,
    /// Records that were stored and cannot be read. Those that were dropped are not damage.
    pub damage: Vec<Damage>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Damage {
    /// The first number that may be missing.
    pub at: Seq,
    /// Names the generation, or the byte of an export, where that is known.
    pub cause: String,
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the log is damaged at record {}: {}", self.at, self.cause)
    }
}

/// Follows batches, and notices those that are missing.
pub(crate) struct Cursor {
    next: Seq,
    /// Set after reported damage, which accounts for the next batch not following on.
    excused: bool,
    pub scanned: Scanned,
}

impl Cursor {
    /// Bounds the memory that a crafted export can claim.
    const MAX_REPORTS: usize = 1000;

    pub fn at(next: Seq) -> Self {
        Self { next, excused: false, scanned: Scanned::default() }
    }

    pub fn admit(&mut self, batch: Batch) -> Batch {
        if batch.after > self.next && !self.excused {
            self.report(format!("stored records before {} are missing", batch.after));
        }
        let batch = batch.without_records_before(self.next);
        (self.next, self.excused) = (self.next.max(batch.end), false);
        batch
    }

    pub fn visit(&mut self, batch: Batch, visit: &mut impl FnMut(Seq, &[u8]) -> ControlFlow<()>) -> ControlFlow<()> {
        self.admit(batch).records().try_for_each(|(seq, record)| {
            self.scanned.records += 1;
            visit(seq, record)
        })
    }

    pub fn report(&mut self, cause: String) {
        self.excused = true;
        if self.scanned.damage.len() < Self::MAX_REPORTS {
            self.scanned.damage.push(Damage { at: self.next, cause });
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    Nothing,
    /// Read in place, up to what was settled when the read began.
    Live {
        folder: &'a Folder,
        end: Seq,
    },
    /// Read through copies, because opening a sled database writes to it.
    Stopped(&'a Folder),
}

impl Source<'_> {
    pub fn scan(self, from: Seq, mut visit: impl FnMut(Seq, &[u8]) -> ControlFlow<()>) -> Result<Scanned, Error> {
        self.walk(from, |cursor, batch| cursor.visit(batch, &mut visit))
    }

    /// Visits the batches that hold `from` and later numbers, after an empty one that says where they start.
    pub fn walk(
        self,
        from: Seq,
        mut visit: impl FnMut(&mut Cursor, Batch) -> ControlFlow<()>,
    ) -> Result<Scanned, Error> {
        let (folder, end) = match self {
            Self::Nothing => return Ok(Scanned::default()),
            Self::Live { folder, end } => (folder, end),
            Self::Stopped(folder) => (folder, Seq::MAX),
        };
        let firsts = folder.generations();
        let wanted = &firsts[firsts.partition_point(|first| *first <= from).saturating_sub(1)..];
        let mut started: Option<Cursor> = None;
        for &first in wanted.iter().take_while(|first| **first < end) {
            let path = folder.path_of(first);
            let committed = generation::committed_end(&path, first).map(|committed| committed.min(end));
            let copy;
            let opened = if let Self::Stopped(_) = self {
                copy = tempfile::tempdir().map_err(Error::at(&std::env::temp_dir()))?;
                copy_files(&path, copy.path())?;
                Generation::open(copy.path()).map(|generation| Some(generation.into()))
            } else {
                folder.open(first)
            };
            // A generation that retention removed is missed only if older records have been visited.
            let Some(opened) = opened.transpose() else { continue };
            let is_start = started.is_none();
            let cursor = started.get_or_insert_with(|| Cursor::at(from.max(first)));
            if is_start && visit(cursor, Batch::starting_at(from.max(first))).is_break() {
                break;
            }
            let mut flow = ControlFlow::Continue(());
            let visit_settled = |batch: Batch, _| {
                if batch.end > end {
                    return ControlFlow::Break(());
                }
                flow = visit(cursor, batch);
                flow
            };
            let read = opened.and_then(|generation| generation.read(from, visit_settled));
            if flow.is_break() {
                break;
            }
            match read {
                Err(error) => cursor.report(format!("{}: {error}", path.display())),
                Ok(_) if committed > Some(cursor.next) => {
                    cursor.report(format!("{}: committed records are missing", path.display()));
                }
                Ok(_) => {}
            }
            if committed.is_some_and(|committed| visit(cursor, Batch::witness(committed)).is_break()) {
                break;
            }
        }
        Ok(started.map(|cursor| cursor.scanned).unwrap_or_default())
    }
}

fn copy_files(from: &Path, to: &Path) -> Result<(), Error> {
    let copy = |entry: io::Result<fs::DirEntry>| {
        let entry = entry?;
        if entry.file_type()?.is_file() {
            io::copy(&mut fs::File::open(entry.path())?, &mut fs::File::create(to.join(entry.file_name()))?)?;
        }
        Ok(())
    };
    fs::read_dir(from).and_then(|mut entries| entries.try_for_each(copy)).map_err(Error::at(from))
}

/// The folder of a log that no process writes to. Reading changes nothing in it, and it stays locked meanwhile.
pub struct StoppedLog(pub(crate) Folder);

impl StoppedLog {
    /// As [`Log::scan`](crate::Log::scan).
    pub fn scan(&self, from: Seq, visit: impl FnMut(Seq, &[u8]) -> ControlFlow<()>) -> Result<Scanned, Error> {
        Source::Stopped(&self.0).scan(from, visit)
    }

    /// As [`Log::export`](crate::Log::export).
    pub fn export(&self, from: Seq, out: impl io::Write) -> Result<Scanned, Error> {
        export::write(Source::Stopped(&self.0), from, out)
    }
}
