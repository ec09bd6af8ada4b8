//! When to try again.

use serde::{Deserialize, Serialize};

use crate::{Span, Step, Time};

/// One second after the first failure, doubling with each further one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Backoff {
    pub failures: u8,
    pub until: Time,
}

impl Backoff {
    pub const LONGEST: Span = Span::minutes(7);

    pub fn fail(&mut self, now: Time, longest: Span) {
        self.until = now + Span::seconds(1 << self.failures.min(16)).min(longest);
        self.failures = self.failures.saturating_add(1);
    }

    /// Whether it is too early to try again, in which case the timer is set.
    pub fn holds<E>(&self, step: &mut Step<'_, E>) -> bool {
        // A wait longer than any that is ever set means that the clock was put back.
        let early = step.now < self.until && self.until - step.now <= Self::LONGEST;
        if early {
            step.wake_at(self.until);
        }
        early
    }
}
