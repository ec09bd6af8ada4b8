//! The places that records come from, and the one loop that reads them.

use std::{
    io,
    ops::{ControlFlow, Range},
};

use bursar_decisions::{
    Action, Actor, Input, Key, Machine, Seq, Time,
    record::{self, DecodeError, Entry, Header},
};
pub use bursar_storage::Error;
use bursar_storage::{Log, Scanned, StoppedLog, read_export};

pub type Visit<'a> = &'a mut dyn FnMut(Seq, &[u8]) -> ControlFlow<()>;

pub trait Records {
    /// Visits the records from `from` on, in order.
    fn scan(&self, from: Seq, visit: Visit<'_>) -> Result<Scanned, Error>;

    /// One past the last number. Only a source that can begin anywhere without reading up to there tells.
    fn end(&self) -> Option<Seq> {
        None
    }
}

impl Records for Log {
    fn scan(&self, from: Seq, visit: Visit<'_>) -> Result<Scanned, Error> {
        Log::scan(self, from, visit)
    }

    fn end(&self) -> Option<Seq> {
        Some(self.next_seq())
    }
}

impl Records for StoppedLog {
    fn scan(&self, from: Seq, visit: Visit<'_>) -> Result<Scanned, Error> {
        StoppedLog::scan(self, from, visit)
    }
}

/// Opens an export that begins at the given number or earlier.
pub struct Export<F>(pub F);

impl<F: Fn(Seq) -> io::Result<R>, R: io::Read> Records for Export<F> {
    fn scan(&self, from: Seq, visit: Visit<'_>) -> Result<Scanned, Error> {
        let input = self.0(from).map_err(Error::ReadExport)?;
        read_export(input, |seq, bytes| if seq < from { ControlFlow::Continue(()) } else { visit(seq, bytes) })
    }
}

/// A record of which only the header has been decoded.
pub struct Record<'a> {
    pub seq: Seq,
    pub time: Time,
    pub entry: Entry,
    /// Whether records are missing just before it.
    pub after_gap: bool,
    body: &'a [u8],
}

impl<'a> Record<'a> {
    pub fn object(&self) -> Option<(Actor, &Key)> {
        match &self.entry {
            Entry::Step { actor, key, .. } | Entry::Checkpoint { actor, key } => Some((*actor, key)),
            _ => None,
        }
    }

    /// The inputs of a step or a checkpoint, and a step's actions as they are stored.
    pub fn inputs<M: Machine>(&self) -> Result<(Vec<Input<M>>, &'a [u8]), DecodeError> {
        record::decode(self.body)
    }

    /// A checkpoint has no actions.
    #[expect(clippy::type_complexity)]
    pub fn body<M: Machine>(&self) -> Result<(Vec<Input<M>>, Vec<Action<M::Effect>>), DecodeError> {
        let (inputs, actions) = self.inputs()?;
        Ok((inputs, if actions.is_empty() { Vec::new() } else { record::decode(actions)?.0 }))
    }
}

/// Visits the records from `from` on, and returns a sentence for each place where the log cannot be read.
pub fn read(
    records: &dyn Records,
    from: Seq,
    mut visit: impl FnMut(&Record<'_>) -> Result<ControlFlow<()>, DecodeError>,
) -> Result<Vec<String>, Error> {
    let (mut next, mut undecoded) = (None, None);
    let scanned = records.scan(from, &mut |seq, bytes| {
        let after_gap = next.replace(seq + 1).is_some_and(|next| next != seq);
        let decoded = record::decode(bytes);
        decoded
            .and_then(|(Header { time, entry }, body)| visit(&Record { seq, time, entry, after_gap, body }))
            .unwrap_or_else(|error| {
                undecoded.get_or_insert((seq, error, 0_u64)).2 += 1;
                ControlFlow::Continue(())
            })
    })?;
    let undecoded = undecoded.map(|(seq, error, count)| {
        format!("{count} records cannot be read, perhaps because a newer build wrote them; at record {seq}, {error}")
    });
    Ok(scanned.damage.iter().map(ToString::to_string).chain(undecoded).collect())
}

/// Narrows down where `time` is: records before the range are earlier, and those after it later.
pub fn seek(records: &dyn Records, time: Time) -> Range<Seq> {
    /// Reading this many costs about as much as another look.
    const NEAR_ENOUGH: u64 = 20_000;
    let Some(end) = records.end() else { return 0..Seq::MAX };
    let mut range = 0..end;
    while range.end - range.start > NEAR_ENOUGH {
        let (middle, mut found) = (range.start.midpoint(range.end), None);
        let _ = read(records, middle, |record| {
            found = Some((record.seq, record.time));
            Ok(ControlFlow::Break(()))
        });
        match found {
            Some((seq, at)) if at < time => range.start = seq.min(range.end),
            Some(_) => range.end = middle,
            None => break,
        }
    }
    range
}
