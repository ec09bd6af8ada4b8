//! Frees namespaces from the finalizers that ESO put on them for its ClusterExternalSecrets.
//!
//! They are removed only from a namespace that is being deleted, so a takeover writes nothing, and whether or not the
//! ClusterExternalSecret still exists.

use serde::{Deserialize, Serialize};

use crate::{Backoff, Event, Facts, Failure, Id, Key, Machine, Need, Settings, Source, Span, Step, Urgency};

/// The tag of a namespace whose deletion waits for such a finalizer.
pub const HELD: &str = "held";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Leftovers {
    in_flight: u32,
    backoff: Backoff,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Effect {
    Release(Key),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    Released(Result<(), Failure>),
}

impl Machine for Leftovers {
    type Effect = Effect;
    type Outcome = Outcome;

    fn needs(_: &Id, _: &Facts, _: &Settings) -> Vec<Need> {
        vec![Need::Tagged(Source::Namespace, HELD.into())]
    }

    fn absorb(&mut self, step: &mut Step<'_, Effect>, Outcome::Released(result): Outcome) {
        self.in_flight = self.in_flight.saturating_sub(1);
        match result {
            Ok(()) => self.backoff = Backoff::default(),
            Err(failure) => {
                step.event(Event::warning("UpdateFailed", &format!("could not free a namespace: {failure}")))
            }
        }
        // Even after a success there is a pause, in which the watch catches up.
        self.backoff.fail(step.now, Span::minutes(1));
    }

    fn decide(&mut self, step: &mut Step<'_, Effect>) {
        let mut held = step.facts.of(&Source::Namespace).peekable();
        if self.in_flight > 0 || held.peek().is_none() || self.backoff.holds(step) {
            return;
        }
        for (key, _) in held {
            self.in_flight += 1;
            step.run(Urgency::Change, Effect::Release(key.clone()));
        }
    }
}
