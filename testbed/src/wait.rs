//! Waiting, for conditions and for futures.

use std::{
    fmt::Debug,
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

use tokio::runtime::{Builder, Runtime};

/// Far more than anything needs, so that a busy machine fails no test.
const DEADLINE: Duration = Duration::from_secs(120);

/// What a polled check returns: `bool`, `Option`, or a `Result` whose error says how things stand.
pub trait Outcome {
    type Value;

    fn into_result(self) -> Result<Self::Value, String>;
}

impl Outcome for bool {
    type Value = ();

    fn into_result(self) -> Result<(), String> {
        self.then_some(()).into_result()
    }
}

impl<T> Outcome for Option<T> {
    type Value = T;

    fn into_result(self) -> Result<T, String> {
        self.ok_or_else(String::new)
    }
}

impl<T, E: Debug> Outcome for Result<T, E> {
    type Value = T;

    fn into_result(self) -> Result<T, String> {
        self.map_err(|error| format!(": {error:?}"))
    }
}

/// Polls until `check` succeeds, and returns what it found.
#[track_caller]
pub fn eventually<O: Outcome>(what: &str, check: impl FnMut() -> O) -> O::Value {
    eventually_within(DEADLINE, what, check)
}

#[track_caller]
pub fn eventually_within<O: Outcome>(deadline: Duration, what: &str, mut check: impl FnMut() -> O) -> O::Value {
    let start = Instant::now();
    loop {
        match check().into_result() {
            Ok(value) => return value,
            Err(state) if start.elapsed() > deadline => panic!("waited {deadline:?} in vain for {what}{state}"),
            Err(_) => thread::sleep((start.elapsed() / 4).clamp(Duration::from_millis(5), Duration::from_millis(250))),
        }
    }
}

/// Runs a future on a runtime that lives as long as the process, so that what it spawns can serve many tests.
pub fn block_on<T: Send>(future: impl Future<Output = T> + Send) -> T {
    static RUNTIME: LazyLock<Runtime> =
        LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("a runtime starts"));
    if tokio::runtime::Handle::try_current().is_err() {
        return RUNTIME.block_on(future);
    }
    // tokio refuses to block a thread that is already inside a runtime.
    let joined = thread::scope(|scope| scope.spawn(|| RUNTIME.block_on(future)).join());
    joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
