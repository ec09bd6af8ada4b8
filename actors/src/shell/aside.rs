//! Work on what tenants and providers send, which must neither hold up nor bring down the actors' one thread.

use std::{cell::Cell, panic::AssertUnwindSafe};

use bursar_decisions::{Cause, Failure};
use futures::FutureExt;

thread_local! {
    static IN_PLACE: Cell<bool> = const { Cell::new(false) };
}

/// For a simulation, whose order of events must not depend on other threads. It holds for the calling thread.
pub fn work_in_place() {
    IN_PLACE.set(true);
}

/// Computes on another thread. A panic costs only the object that the work was for.
pub async fn aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Failure> {
    if IN_PLACE.get() {
        return Ok(work());
    }
    tokio::task::spawn_blocking(work).await.map_err(panicked)
}

/// Stays on this thread, and a panic costs as little.
pub async fn contained<T>(work: impl Future<Output = T>) -> Result<T, Failure> {
    AssertUnwindSafe(work).catch_unwind().await.map_err(panicked)
}

/// The message may quote a value, so it is dropped.
fn panicked<E>(_: E) -> Failure {
    Failure::new(Cause::Unsupported, "internal error; the operator's own log says where")
}
