//! What goes into the log: steps as they happen, and now and then a checkpoint.

use std::{sync::Arc, time::Duration};

use actix::Recipient;
use bursar_decisions::{
    Key, Seq, Time,
    record::{self, Entry, Header},
};
use bursar_storage::{Log, Mark};

use super::{Context, actor::Checkpoint};

/// A write waits this long at most for the record that explains it.
const COMMIT_PATIENCE: Duration = Duration::from_millis(100);
/// A checkpoint is written after this many times its own size in records, and no sooner than [`FEWEST_BYTES`],
/// unless a gap or the retention calls for one.
const SPACING: u64 = 4;
const FEWEST_BYTES: u64 = 4 << 20;
/// Stands in for the size of one object's checkpoint until one has been measured.
const TYPICAL_BYTES: u64 = 1024;

#[derive(Clone)]
pub struct Journal(pub Log);

impl Journal {
    pub(super) fn begin(time: Time, entry: Entry) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(1024);
        record::encode(&Header { time, entry }, &mut bytes);
        bytes
    }

    /// Opens an epoch, which is also a checkpoint of nothing: all that follows replays.
    pub(crate) fn open_epoch(context: &Context) {
        let entry = Entry::Epoch { build: env!("CARGO_PKG_VERSION").into(), settings: settings(context) };
        note(context, Mark::CheckpointBegin, entry);
        note(context, Mark::CheckpointEnd, Entry::CheckpointEnd);
    }

    /// Records something that is no machine's step.
    pub fn note(&self, time: Time, entry: Entry) {
        self.0.append(Mark::Plain, &Self::begin(time, entry));
    }

    pub async fn explained(&self, step: Seq) {
        let _ = tokio::time::timeout(COMMIT_PATIENCE, self.0.committed(step)).await; // a slow log never stops syncing
    }
}

fn note(context: &Context, mark: Mark, entry: Entry) -> Seq {
    context.journal.0.append(mark, &Journal::begin(context.clock.now(), entry))
}

fn settings(context: &Context) -> String {
    serde_json::json!(context.settings).to_string()
}

/// `actors` lists those that run now, and `objects` counts what their checkpoint would hold.
pub async fn write_checkpoints(
    context: Arc<Context>,
    actors: impl Fn() -> Vec<Recipient<Checkpoint>>,
    objects: impl Fn() -> u64,
) {
    let log = &context.journal.0;
    let (mut last, mut bytes_per_object) = (log.stats(), TYPICAL_BYTES);
    loop {
        tokio::time::sleep(Duration::from_secs(2)).await;
        let stats = log.stats();
        let outgrown =
            stats.appended_bytes - last.appended_bytes > FEWEST_BYTES.max(SPACING * bytes_per_object * objects());
        if !stats.healthy || !(outgrown || stats.wants_checkpoint || stats.dropped_records > last.dropped_records) {
            continue;
        }
        bytes_per_object = checkpoint(&context, actors()).await / objects().max(1);
        // Records that were dropped meanwhile spoil this checkpoint, and call for another.
        last = bursar_storage::Stats { dropped_records: stats.dropped_records, ..log.stats() };
    }
}

/// Returns its size in bytes.
pub async fn checkpoint(context: &Context, actors: Vec<Recipient<Checkpoint>>) -> u64 {
    note(context, Mark::CheckpointBegin, Entry::CheckpointBegin { settings: settings(context) });
    let mut bytes = 0;
    for actor in actors {
        let mut after: Option<Key> = None;
        while let Ok(Some(chunk)) = actor.send(Checkpoint { after }).await {
            (after, bytes) = (Some(chunk.last), bytes + chunk.bytes);
            context.journal.0.committed(chunk.seq).await;
        }
    }
    note(context, Mark::CheckpointEnd, Entry::CheckpointEnd);
    bytes
}
