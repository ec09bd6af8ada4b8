//! Work that computes for long enough to hold up the actors, which all share one thread.

use std::cell::Cell;

use bursar_decisions::{Cause, Failure};

thread_local! {
    static IN_PLACE: Cell<bool> = const { Cell::new(false) };
}

/// For a simulation, whose order of events must not depend on other threads. It holds for the calling thread.
pub fn work_in_place() {
    IN_PLACE.set(true);
}

/// A panic costs only the object that the work was for. Its message may quote a value, so it is dropped.
pub async fn aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Failure> {
    if IN_PLACE.get() {
        return Ok(work());
    }
    let failed = |_| Failure::new(Cause::Unsupported, "internal error; the operator's own log says where");
    tokio::task::spawn_blocking(work).await.map_err(failed)
}
