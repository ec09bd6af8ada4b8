//! Whether this replica may write. `lease` wins and keeps the right; here is what follows from having it.

mod lease;

use std::{mem, sync::Arc};

use parking_lot::Mutex;
use tokio::{task::AbortHandle, time::Instant};

use self::lease::Candidate;
pub use self::lease::{Election, Timings};
use super::Context;

#[derive(Default)]
pub struct Leadership {
    role: Mutex<Role>,
    campaign: Mutex<Option<(Arc<Candidate>, AbortHandle)>>,
}

#[derive(Default)]
enum Role {
    /// There is no election.
    #[default]
    Alone,
    /// Holds what begins on winning.
    Standby(Vec<Box<dyn FnOnce() + Send>>),
    /// No other replica takes the Lease before this instant.
    Leader(Instant),
    Resigned,
}

impl Leadership {
    /// Goes by the monotonic clock, so a process that was frozen knows before any task of its own has told it.
    pub fn leads(&self) -> bool {
        match *self.role.lock() {
            Role::Alone => true,
            Role::Leader(until) => Instant::now() < until,
            Role::Standby(_) | Role::Resigned => false,
        }
    }

    /// Calls `begin` now, or on the actors' thread when this replica wins.
    pub(crate) fn when_leading(&self, begin: impl FnOnce() + Send + 'static) {
        if let Role::Standby(waiting) = &mut *self.role.lock() {
            return waiting.push(Box::new(begin));
        }
        begin();
    }

    /// Becomes a standby, and competes for the Lease. A leader that cannot keep it is a fault of the operator.
    pub(crate) fn campaign(context: &Arc<Context>, election: Election) {
        *context.leadership.role.lock() = Role::Standby(Vec::new());
        context.scheduler.hold_writes();
        let candidate = Arc::new(Candidate::new(context.api.cluster().clone(), election));
        let (shared, runner) = (context.clone(), candidate.clone());
        // Local, because only such a task can start actors.
        let task = actix::spawn(async move { runner.run(|until| shared.leadership.extend(&shared, until)).await });
        *context.leadership.campaign.lock() = Some((candidate, task.abort_handle()));
        let context = context.clone();
        tokio::spawn(async move {
            match task.await {
                Ok(why) => context.fail(why),
                Err(error) if error.is_panic() => context.fail("leader election panicked".into()),
                Err(_) => {}
            }
        });
    }

    fn extend(&self, context: &Context, until: Instant) {
        let before = mem::replace(&mut *self.role.lock(), Role::Leader(until));
        if let Role::Standby(waiting) = before {
            context.scheduler.release_writes();
            waiting.into_iter().for_each(|begin| begin());
        }
    }

    /// Starts no further write, and frees the Lease so that a standby need not wait it out.
    pub async fn resign(&self) {
        let Some((candidate, task)) = self.campaign.lock().take() else { return };
        task.abort();
        *self.role.lock() = Role::Resigned;
        candidate.release().await;
    }
}
