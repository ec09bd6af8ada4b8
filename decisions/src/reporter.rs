//! Paces a machine's writes to its own object, status and finalizers alike.

use serde::{Deserialize, Serialize};

use crate::{Backoff, Failure, Span, Step, Time, Urgency, record::digest};

/// One write at a time, and the next at once when the object has moved on. While it has not, the last write either
/// failed, which holds back any other, or changed nothing, which holds back only its repetition: the object said the
/// same already, or the server prunes the difference.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reporter {
    phase: Phase,
    /// The resourceVersion that the last write named, and a digest of that write.
    version: u64,
    write: u64,
    backoff: Backoff,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Phase {
    #[default]
    Accepted,
    InFlight,
    Failed,
}

impl Reporter {
    /// Runs `effect`, which writes to the object at `version`, if it may. Returns whether it did.
    pub fn write<E: Serialize>(&mut self, step: &mut Step<'_, E>, version: u64, urgency: Urgency, effect: E) -> bool {
        if self.in_flight() {
            return false;
        }
        let write = digest(&effect);
        if self.version != version {
            self.backoff = Backoff::default();
        } else if (self.phase == Phase::Failed || self.write == write) && self.backoff.holds(step) {
            return false;
        }
        (self.phase, self.version, self.write) = (Phase::InFlight, version, write);
        step.run(urgency, effect);
        true
    }

    pub fn end(&mut self, now: Time, result: &Result<(), Failure>) {
        let (phase, longest) =
            if result.is_ok() { (Phase::Accepted, Backoff::LONGEST) } else { (Phase::Failed, Span::minutes(1)) };
        self.phase = phase;
        self.backoff.fail(now, longest);
    }

    pub fn in_flight(&self) -> bool {
        self.phase == Phase::InFlight
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Action, Cause, Facts, Id, Input, Key, Machine, Need, Settings, Source, State};

    /// Keeps wanting to write one text to one version.
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    struct Writer {
        reporter: Reporter,
        wanted: (u64, String),
    }

    impl Machine for Writer {
        type Effect = String;
        type Outcome = Result<(), Failure>;

        fn needs(_: &Id, _: &Facts, _: &Settings) -> Vec<Need> {
            Vec::new()
        }

        fn absorb(&mut self, step: &mut Step<'_, String>, result: Self::Outcome) {
            self.reporter.end(step.now, &result);
        }

        fn decide(&mut self, step: &mut Step<'_, String>) {
            self.reporter.write(step, self.wanted.0, Urgency::Change, self.wanted.1.clone());
        }
    }

    /// The seconds that pass before each of the `wanted` writes, when every write ends at once with `result`.
    fn waits(result: Result<(), Failure>, wanted: &[(u64, &str)]) -> Vec<i64> {
        let (id, settings) = (Source::ExternalSecret.at(Key::default()), Settings::default());
        let (mut state, mut now, mut inputs) = (State::<Writer>::default(), Time::from_seconds(1000), Vec::new());
        let wait = |(version, text): &(u64, &str)| {
            let began = now;
            state.progress.wanted = (*version, text.to_string());
            let write = Action::Run(Urgency::Change, text.to_string());
            while !state.step(&id, &settings, now, std::mem::take(&mut inputs)).contains(&write) {
                now = state.timer.expect("a write that is held back has a timer").at;
            }
            inputs.push(Input::Outcome(result.clone()));
            (now - began).0 / Span::SECOND.0
        };
        wanted.iter().map(wait).collect()
    }

    #[test]
    fn a_write_that_changed_nothing_holds_back_only_its_repetition() {
        assert_eq!(waits(Ok(()), &[(1, "ready"), (1, "failed")]), [0, 0]);
        assert_eq!(waits(Ok(()), &[(1, "a"), (1, "a"), (1, "a"), (1, "a"), (1, "b"), (2, "b")]), [0, 1, 2, 4, 0, 0]);
    }

    #[test]
    fn a_failed_write_holds_back_every_other_until_the_object_moves_on() {
        let refused = Err(Failure::new(Cause::Forbidden, "no"));
        assert_eq!(waits(refused, &[(1, "a"), (1, "b"), (1, "c"), (2, "c"), (2, "c")]), [0, 1, 2, 0, 1]);
    }
}
