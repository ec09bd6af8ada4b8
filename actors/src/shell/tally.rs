//! What an object's work has come to so far, for metrics.

use bursar_decisions::{Action, Fact, Key, Time};

/// A *round* lasts from an idle object's first effect until none is in flight. There is one tally for each object, so
/// it is kept small.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub rounds: u32,
    /// Rounds that left the object not Ready.
    pub failed_rounds: u32,
    pub last_round_micros: u32,
    in_flight: u32,
    began: Time,
}

/// One object at the time of a scrape.
pub struct Reading {
    pub key: Key,
    pub fact: Fact,
    pub tally: Tally,
}

impl Tally {
    /// Takes note of a step that was given `ended` outcomes.
    pub(super) fn note<E>(&mut self, now: Time, ended: usize, actions: &[Action<E>], own: Option<&Fact>) {
        let was_busy = self.in_flight > 0;
        self.in_flight =
            actions.iter().fold(self.in_flight.saturating_sub(ended as u32), |count, action| match action {
                Action::Run(..) => count + 1,
                Action::Cancel => 0,
                _ => count,
            });
        match (was_busy, self.in_flight > 0) {
            (false, true) => self.began = now,
            (true, false) => {
                let failed = own.and_then(Fact::ready).is_some_and(|ready| !ready.ok);
                self.rounds = self.rounds.wrapping_add(1);
                self.failed_rounds = self.failed_rounds.wrapping_add(failed.into());
                self.last_round_micros = (now - self.began).0.clamp(0, u32::MAX.into()) as u32;
            }
            _ => {}
        }
    }
}
