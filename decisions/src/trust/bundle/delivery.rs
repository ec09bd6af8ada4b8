//! Brings a Bundle's targets into line, a window at a time.
//!
//! A survey of all namespaces fills a queue, and is repeated only when that is empty. So a step starts a few effects
//! and looks at a few facts, however many targets there are.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    mem,
};

use serde::{Deserialize, Serialize};

use super::{Effect, Kind, LONGEST_BACKOFF, kinds};
use crate::{
    Backoff, Cause, Fact, Failure, Key, Name, Sealed, Source, Step, Time, Urgency, record::digest, repairs::Repairs,
};

/// Effects in flight. It keeps the API server busy, and lets other Bundles have their turn.
const WINDOW: usize = 32;
/// A conflict is usually a watch that lags, so it is reported only once it has happened this often.
const PATIENCE: u8 = 3;

/// A kind of target, and a namespace.
pub type Place = (Kind, Name);

pub struct Goal<'a> {
    /// The Bundle's.
    pub uid: &'a Name,
    pub bodies: &'a [(Kind, Sealed)],
}

pub enum Standing {
    Busy,
    Complete,
    Failing { first: (Place, Failure), others: usize },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    queue: VecDeque<Place>,
    running: BTreeSet<Place>,
    /// The last effect at each place that no survey has found in order since.
    attempts: BTreeMap<Place, Attempt>,
    /// Whether an existing target has been changed since that was last asked.
    changed: bool,
    /// Stands for the bodies that every target has been given. Writing the same again is a repair.
    completed: u64,
    repairs: BTreeMap<Place, Repairs>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Attempt {
    /// Stands for the effect. The same one waits for the back-off, and any other starts at once.
    effect: u64,
    replaces: bool,
    backoff: Backoff,
    failure: Option<Failure>,
}

impl Goal<'_> {
    /// What is called for at `place`, if anything.
    fn effect(&self, step: &Step<'_, Effect>, (kind, namespace): &Place) -> Option<Effect> {
        let home = step.facts.get(&Source::Namespace.at(Key::cluster(namespace.clone()))).and_then(Fact::meta);
        let target = step.facts.get(&kind.target(namespace, step.object)).and_then(Fact::bundle_target);
        let body = self.bodies.iter().find(|(of, _)| of == kind && home.is_some()).map(|(_, body)| body);
        let is_going = home.is_some_and(|meta| meta.deleting) || target.is_some_and(|target| target.meta.deleting);
        if is_going || !step.settings.trust.allows(namespace) {
            return None;
        }
        let ours = target.filter(|target| target.is_controlled_by(self.uid));
        let is_wanted = |stamp| self.bodies.iter().any(|(of, body)| of == kind && body.fingerprint == stamp);
        match (body, ours) {
            (Some(_), Some(target)) if is_wanted(target.stamp) => None,
            (Some(body), _) => {
                let over = target.filter(|target| target.yields_to(self.uid)).map(|target| target.meta.version);
                Some(Effect::Write { kind: *kind, namespace: namespace.clone(), over, body: body.clone() })
            }
            (None, Some(target)) => {
                Some(Effect::Retract { kind: *kind, namespace: namespace.clone(), meta: target.meta.clone() })
            }
            (None, None) => None,
        }
    }
}

impl Delivery {
    pub fn advance(&mut self, step: &mut Step<'_, Effect>, goal: &Goal<'_>) -> Standing {
        let bodies = digest(&goal.bodies);
        if self.completed != bodies {
            self.repairs.clear();
        }
        self.start(step, goal);
        if self.queue.is_empty() && self.running.len() < WINDOW {
            self.survey(step, goal);
            self.start(step, goal);
        }
        let is_unsure = |attempt: &Attempt| {
            attempt.backoff.failures < PATIENCE
                && attempt.failure.as_ref().is_some_and(|it| it.cause == Cause::Conflict)
        };
        if !self.running.is_empty() || self.attempts.values().any(is_unsure) {
            return Standing::Busy;
        }
        self.completed = bodies;
        let mut failures = self.attempts.iter().filter_map(|(place, attempt)| Some((place, attempt.failure.as_ref()?)));
        match failures.next() {
            Some((place, failure)) => {
                Standing::Failing { first: (place.clone(), failure.clone()), others: failures.count() }
            }
            None => Standing::Complete,
        }
    }

    /// Success backs off too: the watch has yet to show a deletion, or admission may have undone a write.
    pub fn end(&mut self, now: Time, place: Place, result: Result<(), Failure>) {
        self.running.remove(&place);
        if result.is_ok() {
            self.repairs.entry(place.clone()).or_default().count(now);
        }
        let attempt = self.attempts.entry(place).or_default();
        self.changed |= attempt.replaces && result.is_ok();
        attempt.backoff.fail(now, LONGEST_BACKOFF);
        attempt.failure = result.err();
    }

    pub fn take_changed(&mut self) -> bool {
        mem::take(&mut self.changed)
    }

    fn survey(&mut self, step: &mut Step<'_, Effect>, goal: &Goal<'_>) {
        let mut places = BTreeSet::new();
        for kind in kinds(step.settings) {
            places.extend(step.facts.of(&Source::Namespace).map(|(key, _)| (*kind, key.name.clone())));
            places.extend(step.facts.of(&kind.targets()).map(|(key, _)| (*kind, key.namespace.clone())));
        }
        let wanted: BTreeMap<_, _> =
            places.into_iter().filter_map(|place| goal.effect(step, &place).map(|effect| (place, effect))).collect();
        self.attempts.retain(|place, _| wanted.contains_key(place) || self.running.contains(place));
        self.repairs.retain(|_, repairs| !repairs.are_over(step.now));
        for (place, effect) in wanted {
            if self.may_start(step, &place, &effect) {
                self.queue.push_back(place);
            }
        }
    }

    fn may_start(&self, step: &mut Step<'_, Effect>, place: &Place, effect: &Effect) -> bool {
        let repeated = self.attempts.get(place).filter(|attempt| attempt.effect == digest(effect));
        !self.running.contains(place)
            && !repeated.is_some_and(|attempt| attempt.backoff.holds(step))
            && !self.repairs.get(place).is_some_and(|repairs| repairs.hold(step))
    }

    /// Each place is judged again when its turn comes, so the queue may be older than the content or the facts.
    fn start(&mut self, step: &mut Step<'_, Effect>, goal: &Goal<'_>) {
        while self.running.len() < WINDOW
            && let Some(place) = self.queue.pop_front()
        {
            let Some(effect) = goal.effect(step, &place) else { continue };
            let attempt = self.attempts.entry(place.clone()).or_default();
            attempt.effect = digest(&effect);
            attempt.replaces = !matches!(effect, Effect::Write { over: None, .. });
            self.running.insert(place);
            step.run(Urgency::Change, effect);
        }
    }
}
