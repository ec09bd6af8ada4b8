//! The bounded buffer between those who append and the writer thread. No I/O happens under its lock.

use std::{
    mem,
    ops::Range,
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex};
use tokio::sync::watch;

use crate::{MAX_RECORD_BYTES, Mark, Seq, batch::Batch};

/// How long records that nobody waits for may gather.
const LAZY_DELAY: Duration = Duration::from_millis(50);
/// The least time between commits, so that those who wait share one.
const COMMIT_SPACING: Duration = Duration::from_millis(2);
/// Counted per record, so that empty ones cannot pile up without bound.
const RECORD_OVERHEAD: usize = 16;

/// Counters start at zero when the log is opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// What the generations take on disk.
    pub stored_bytes: u64,
    /// Whether the retention can be kept only with a new checkpoint.
    pub wants_checkpoint: bool,
    /// The size of all records appended, before compression.
    pub appended_bytes: u64,
    /// Records appended, the dropped ones included.
    pub records: u64,
    pub dropped_records: u64,
    /// Runs of dropped records.
    pub gaps: u64,
    /// Whether records are being stored at present.
    pub healthy: bool,
}

pub struct DiskState {
    pub stored_bytes: u64,
    pub wants_checkpoint: bool,
    pub failing: bool,
}

pub struct Pending {
    pub batch: Batch,
    pub marks: Vec<(Seq, Mark)>,
}

/// Everything appended since the writer last asked.
pub struct Work {
    pub pending: Vec<Pending>,
    /// Numbers below this that are in no batch were dropped.
    pub end: Seq,
    pub is_last: bool,
}

pub struct Queue {
    capacity: usize,
    state: Mutex<State>,
    wake_writer: Condvar,
    /// Every record below this is durable or dropped.
    settled: watch::Sender<Seq>,
}

#[derive(Default)]
struct State {
    next: Seq,
    /// The writer has taken everything below this.
    taken: Seq,
    pending: Vec<Pending>,
    pending_bytes: usize,
    commit_at: Option<Instant>,
    /// Holds until the writer empties the buffer, so that one stall makes one gap.
    overflowing: bool,
    failing: bool,
    closed: bool,
    gap_end: Seq,
    stats: Stats,
}

impl Queue {
    pub fn new(next: Seq, capacity: usize) -> Self {
        let state = Mutex::new(State { next, taken: next, ..State::default() });
        Self { capacity, state, wake_writer: Condvar::new(), settled: watch::Sender::new(next) }
    }

    /// Numbers a record that is not meant to be stored.
    pub fn count(&self, record: &[u8]) -> Seq {
        self.state.lock().number(record)
    }

    pub fn push(&self, mark: Mark, record: &[u8]) -> Seq {
        let mut state = self.state.lock();
        let seq = state.number(record);
        let bytes = state.pending_bytes + record.len() + RECORD_OVERHEAD;
        let storable = record.len() <= MAX_RECORD_BYTES && !state.closed;
        state.overflowing |= storable && bytes > self.capacity && !state.pending.is_empty();
        if !storable || state.overflowing {
            state.count_dropped(seq..seq + 1);
            return seq;
        }
        state.pending_bytes = bytes;
        let open = state.pending.pop_if(|last| last.batch.end == seq && !last.batch.is_full());
        let mut last = open.unwrap_or_else(|| Pending { batch: Batch::starting_at(seq), marks: Vec::new() });
        last.batch.push(record);
        last.marks.extend((mark != Mark::Plain).then_some((seq, mark)));
        state.pending.push(last);
        if bytes > self.capacity / 16 {
            self.commit_within(&mut state, Duration::ZERO);
        } else if state.commit_at.is_none() {
            self.commit_within(&mut state, LAZY_DELAY);
        }
        seq
    }

    fn commit_within(&self, state: &mut State, delay: Duration) {
        let wanted = Instant::now() + delay;
        if state.commit_at.is_none_or(|planned| wanted < planned) {
            state.commit_at = Some(wanted);
            self.wake_writer.notify_one();
        }
    }

    pub async fn settled(&self, seq: Seq) {
        {
            let mut state = self.state.lock();
            if seq >= state.taken {
                let holder = state.pending.get(state.pending.partition_point(|pending| pending.batch.end <= seq));
                if holder.is_none_or(|pending| seq < pending.batch.first) {
                    return;
                }
                self.commit_within(&mut state, Duration::ZERO);
            }
        }
        // The sender lives in `self`, so the wait cannot fail.
        let _ = self.settled.subscribe().wait_for(|settled| seq < *settled).await;
    }

    pub fn settled_end(&self) -> Seq {
        *self.settled.borrow()
    }

    pub fn next_seq(&self) -> Seq {
        self.state.lock().next
    }

    pub fn stats(&self) -> Stats {
        let state = self.state.lock();
        Stats { healthy: !state.failing && !state.overflowing, ..state.stats }
    }

    pub fn close(&self) {
        self.state.lock().closed = true;
        self.wake_writer.notify_one();
    }

    /// Sleeps until a commit is due, the log is closed or `alarm` has come.
    pub fn take(&self, last_taken: Instant, alarm: Option<Instant>) -> Work {
        let mut state = self.state.lock();
        while !state.closed {
            let commit_at = state.commit_at.map(|at| at.max(last_taken + COMMIT_SPACING));
            match commit_at.into_iter().chain(alarm).min() {
                Some(at) if at <= Instant::now() => break,
                Some(at) => drop(self.wake_writer.wait_until(&mut state, at)),
                None => self.wake_writer.wait(&mut state),
            }
        }
        (state.taken, state.pending_bytes, state.commit_at, state.overflowing) = (state.next, 0, None, false);
        Work { pending: mem::take(&mut state.pending), end: state.next, is_last: state.closed }
    }

    /// The writer's account of everything below `end`.
    pub fn settle(&self, end: Seq, dropped: impl Iterator<Item = Range<Seq>>, disk: DiskState) {
        let mut state = self.state.lock();
        dropped.for_each(|range| state.count_dropped(range));
        (state.stats.stored_bytes, state.stats.wants_checkpoint) = (disk.stored_bytes, disk.wants_checkpoint);
        state.failing = disk.failing;
        drop(state);
        self.settled.send_replace(end);
    }
}

impl State {
    fn number(&mut self, record: &[u8]) -> Seq {
        self.stats.records += 1;
        self.stats.appended_bytes += record.len() as u64;
        self.next += 1;
        self.next - 1
    }

    fn count_dropped(&mut self, range: Range<Seq>) {
        self.stats.dropped_records += range.end - range.start;
        self.stats.gaps += u64::from(range.start != self.gap_end);
        self.gap_end = range.end;
    }
}
