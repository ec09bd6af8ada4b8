//! The event log: numbered records, kept in sled generations, whose contents this crate never reads.
//!
//! Start at [`Log`]. A record travels `queue` → `writer` → `generation`, inside a `batch`, and comes back
//! through `read` or `export`. `docs/log.md` describes what is on disk.

mod batch;
mod error;
mod export;
mod folder;
mod generation;
mod log;
mod queue;
mod read;
mod writer;

pub use batch::MAX_RECORD_BYTES;
pub use error::Error;
pub use export::read_export;
pub use log::{Log, Options};
pub use queue::Stats;
pub use read::{Damage, Scanned, StoppedLog};

/// A record's number. The first is 1; numbers that are skipped are a gap.
pub type Seq = u64;

/// The version of the folder's layout and of the export stream.
pub const FORMAT_VERSION: u32 = 1;

/// What a record means to retention.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Plain,
    CheckpointBegin,
    /// Completes the checkpoint, unless a record was dropped since it began.
    CheckpointEnd,
}

/// Makes glibc hand large buffers back to the system, which more than halves the log's resident memory.
/// Call it first thing in `main`.
pub fn tune_allocator() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code)]
    // SAFETY: `mallopt` takes no pointers, and locks the allocator while it changes the setting.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10);
    }
}
