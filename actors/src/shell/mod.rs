//! Everything that all kinds share.

pub(crate) mod actor;
mod api;
mod aside;
mod board;
mod clock;
pub(crate) mod events;
pub(crate) mod feed;
pub(crate) mod journal;
mod keyring;
mod leader;
mod scheduler;
mod table;
mod tally;
mod timers;

use std::sync::{Arc, atomic::AtomicBool};

use bursar_decisions::{Fact, Id, Machine, Settings};
use futures::{FutureExt, future::BoxFuture};
use tokio::sync::watch;

pub use self::{
    api::{Api, api_failure, identify},
    aside::{aside, contained, work_in_place},
    board::Board,
    clock::Clock,
    journal::Journal,
    keyring::{Fingerprinter, Keyring},
    leader::{Election, Leadership, Timings},
    scheduler::{Lane, Limits, Scheduler},
    tally::{Reading, Tally},
};

/// What every actor, feed and driver works with.
pub struct Context {
    pub api: Api,
    pub board: Arc<Board>,
    pub clock: Clock,
    pub journal: Journal,
    pub keyring: Arc<Keyring>,
    pub leadership: Leadership,
    pub scheduler: Arc<Scheduler>,
    pub settings: Settings,
    /// Off when only one round of work is wanted.
    pub(crate) timers_ring: AtomicBool,
    /// Set when a part has died. The process must then end, because that part's work would silently stop.
    pub(crate) fault: watch::Sender<Option<String>>,
}

/// Performs one machine's effects.
pub trait Driver: Send + Sync + 'static {
    type Machine: Machine;

    /// Called on the actor's thread, so it must not wait. `own` is the object as the machine saw it.
    fn prepare(
        self: &Arc<Self>,
        object: &Id,
        own: Option<&Fact>,
        effect: <Self::Machine as Machine>::Effect,
    ) -> Task<<Self::Machine as Machine>::Outcome>;

    /// The object is gone.
    fn forget(&self, _object: &Id) {}
}

/// An effect that is ready to be queued. Its future is made only when its turn comes, which keeps queues small.
pub struct Task<Outcome> {
    lane: Lane,
    start: Box<dyn FnOnce() -> BoxFuture<'static, Outcome> + Send>,
}

impl<Outcome> Task<Outcome> {
    pub fn new<F: Future<Output = Outcome> + Send + 'static>(
        lane: Lane,
        start: impl FnOnce() -> F + Send + 'static,
    ) -> Self {
        Self { lane, start: Box::new(move || start().boxed()) }
    }
}

impl Context {
    /// Runs a task that must last as long as the process.
    pub fn supervise(self: &Arc<Self>, name: String, task: impl Future<Output = ()> + Send + 'static) {
        let (context, task) = (self.clone(), tokio::spawn(task));
        tokio::spawn(async move {
            if task.await.is_err_and(|error| error.is_panic()) {
                context.fail(format!("{name} panicked"));
            }
        });
    }

    pub(crate) fn fail(&self, why: String) {
        self.fault.send_if_modified(|fault| fault.is_none() && fault.replace(why).is_none());
    }
}
