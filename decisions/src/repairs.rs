//! Paces the repairs of a target that something else keeps changing.

use serde::{Deserialize, Serialize};

use crate::{Backoff, Span, Step, Time};

/// Repairs that follow each other more closely than [`CALM`] are paced after this many.
const FREE: u8 = 5;
const CALM: Span = Span::minutes(1);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Repairs(Backoff);

impl Repairs {
    pub fn are_over(&self, now: Time) -> bool {
        self.0.until + CALM < now
    }

    /// Whether it is too early for another, in which case the timer is set.
    pub fn hold<E>(&self, step: &mut Step<'_, E>) -> bool {
        self.0.failures >= FREE && self.0.holds(step)
    }

    pub fn count(&mut self, now: Time) {
        if self.are_over(now) {
            *self = Self::default();
        }
        self.0.fail(now, Span::seconds(i64::from(self.0.failures.saturating_sub(FREE - 2))));
    }
}
