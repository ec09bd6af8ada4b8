//! The handle through which the rest of the program appends and reads.

use std::{
    io::Write,
    iter,
    ops::ControlFlow,
    path::Path,
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use parking_lot::Mutex;

use crate::{
    Error, Mark, Scanned, Seq, Stats, StoppedLog, export, folder::Folder, queue::Queue, read::Source, writer::Writer,
};

/// A disk that hangs must not keep the process from ending.
const CLOSE_DEADLINE: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub struct Options {
    /// What the generations may take on disk. Exceeded only to keep the newest complete checkpoint.
    pub retention_bytes: u64,
    /// The compressed records that one generation holds: at most this, and a sixteenth of the retention.
    pub generation_bytes: u64,
    /// The records that may wait for the writer before further ones are dropped.
    pub buffer_bytes: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { retention_bytes: 256 << 20, generation_bytes: 2 << 20, buffer_bytes: 16 << 20 }
    }
}

/// Clones share one log, which closes when the last is dropped.
#[derive(Clone)]
pub struct Log(Arc<Inner>);

struct Inner {
    queue: Arc<Queue>,
    /// `None` discards.
    disk: Option<Disk>,
    tap: Option<Box<Tap>>,
}

type Tap = dyn Fn(Seq, &[u8]) + Send + Sync;

struct Disk {
    folder: Arc<Folder>,
    /// Disconnects when the writer thread has ended.
    writer_ended: Mutex<Option<mpsc::Receiver<()>>>,
}

impl Log {
    /// Creates the folder if need be. Neither damage nor a full disk makes this fail.
    pub fn open(dir: impl AsRef<Path>, options: Options) -> Result<Self, Error> {
        let folder = Arc::new(Folder::for_writing(dir.as_ref())?);
        let (writer, next) = Writer::resume(folder.clone(), &options);
        let queue = Arc::new(Queue::new(next, options.buffer_bytes));
        queue.settle(next, iter::empty(), writer.state());
        let (running, ended) = mpsc::channel();
        let writers_queue = queue.clone();
        let run = move || {
            let _running = running;
            writer.run(&writers_queue);
        };
        thread::Builder::new().name("event-log".into()).spawn(run).map_err(Error::at(dir.as_ref()))?;
        Ok(Self(Arc::new(Inner {
            queue,
            tap: None,
            disk: Some(Disk { folder, writer_ended: Mutex::new(Some(ended)) }),
        })))
    }

    /// A log that numbers records and stores none.
    pub fn discard() -> Self {
        Self(Arc::new(Inner { queue: Arc::new(Queue::new(1, 0)), disk: None, tap: None }))
    }

    /// Stores nothing either, and shows each record to `tap`.
    pub fn tapped(tap: impl Fn(Seq, &[u8]) + Send + Sync + 'static) -> Self {
        Self(Arc::new(Inner { queue: Arc::new(Queue::new(1, 0)), disk: None, tap: Some(Box::new(tap)) }))
    }

    /// Opens a stopped process's folder for reading.
    pub fn read_folder(dir: impl AsRef<Path>) -> Result<StoppedLog, Error> {
        Folder::for_reading(dir.as_ref()).map(StoppedLog)
    }

    /// Never waits for the disk. A record that cannot be stored is dropped, and its number is skipped.
    pub fn append(&self, mark: Mark, record: &[u8]) -> Seq {
        if self.0.disk.is_some() {
            return self.0.queue.push(mark, record);
        }
        let seq = self.0.queue.count(record);
        self.0.tap.iter().for_each(|tap| tap(seq, record));
        seq
    }

    /// Resolves when the record is durable or dropped. Waiting brings the commit forward.
    pub async fn committed(&self, seq: Seq) {
        self.0.queue.settled(seq).await;
    }

    /// The number that the next record will get.
    pub fn next_seq(&self) -> Seq {
        self.0.queue.next_seq()
    }

    pub fn stats(&self) -> Stats {
        self.0.queue.stats()
    }

    /// Visits, in order, the retained records from `from` on that were committed before the call. Blocks on I/O.
    pub fn scan(&self, from: Seq, visit: impl FnMut(Seq, &[u8]) -> ControlFlow<()>) -> Result<Scanned, Error> {
        self.source().scan(from, visit)
    }

    /// Writes what [`Self::scan`] would visit, for [`read_export`](crate::read_export).
    pub fn export(&self, from: Seq, out: impl Write) -> Result<Scanned, Error> {
        export::write(self.source(), from, out)
    }

    fn source(&self) -> Source<'_> {
        let end = self.0.queue.settled_end();
        self.0.disk.as_ref().map_or(Source::Nothing, |disk| Source::Live { folder: &disk.folder, end })
    }

    /// Commits what was appended, ends the writer thread and unlocks the folder. Later records are dropped.
    pub fn close(&self) {
        self.0.close();
    }
}

impl Inner {
    fn close(&self) {
        self.queue.close();
        let Some(disk) = &self.disk else { return };
        let mut ended = disk.writer_ended.lock();
        if ended.take().is_some_and(|ended| ended.recv_timeout(CLOSE_DEADLINE) == Err(mpsc::RecvTimeoutError::Timeout))
        {
            tracing::warn!("the event log's last records were not committed in time");
        }
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.close();
    }
}
