//! What the log tells of one object at one time. It goes by the recorded actions, so it holds whatever the rules were.

use std::collections::VecDeque;

use bursar_decisions::{Cause, Fact, Facts, Failure, Id, Ready, Seq, Time, Timer};

use crate::{Object, kinds, moment::Moment};

pub struct Account {
    pub object: Object,
    pub id: Id,
    pub facts: Facts,
    pub published: Facts,
    pub timer: Option<Timer>,
    /// The effects that have no outcome yet, oldest first, by name.
    pub under_way: VecDeque<(Time, String)>,
    /// The last failure of an effect, until an effect like it succeeds or the object recovers.
    pub setback: Option<Setback>,
    /// Whether `facts` are all of them, as they are from a first step or a checkpoint on.
    pub known: bool,
    /// Set when a restart or a checkpoint went by without it.
    pub missed: Option<Time>,
    pub served: kinds::Served,
    /// Its last record.
    pub seq: Seq,
    pub time: Time,
}

pub struct Setback {
    pub time: Time,
    pub failure: Failure,
    outcome: String,
}

impl Setback {
    /// Whether it was a write to the machine's own object.
    pub fn is_of_own_object(&self) -> bool {
        ["StatusWritten", "Reported", "FinalizerSet"].contains(&&*self.outcome)
    }
}

pub struct Change {
    pub id: Id,
    pub old: Option<Fact>,
    pub new: Option<Fact>,
}

impl Account {
    pub fn new(object: Object) -> Self {
        Self {
            id: object.kind.object(object.key.clone()),
            object,
            facts: Facts::default(),
            published: Facts::default(),
            timer: None,
            under_way: VecDeque::new(),
            setback: None,
            known: false,
            missed: None,
            served: kinds::Served::default(),
            seq: 0,
            time: Time::default(),
        }
    }

    pub fn own(&self) -> Option<&Fact> {
        self.facts.get(&self.id)
    }

    pub fn is_gone(&self) -> bool {
        self.missed.is_some() || (self.known && self.own().is_none() && !self.object.kind.is_singleton())
    }

    pub fn condition(&self) -> Option<Ready> {
        kinds::condition(self.own()?)
    }

    /// Returns the facts that are known to have changed.
    pub fn apply(&mut self, moment: &Moment) -> Vec<Change> {
        let changes = self.take_facts(moment);
        if moment.whole {
            (self.published, self.timer) = (Facts::default(), None);
        }
        moment.published.iter().for_each(|(id, fact)| self.published.set(id, fact.as_ref()));
        self.timer = moment.timer.unwrap_or(self.timer);
        self.served.note(moment);

        for outcome in &moment.outcomes {
            self.under_way.pop_front();
            match outcome.failures().into_iter().find(is_setback) {
                Some(failure) => self.setback = Some(Setback { time: moment.time, failure, outcome: outcome.name() }),
                None => drop(self.setback.take_if(|setback| setback.outcome == outcome.name())),
            }
        }
        if self.setback.is_some() && changes.iter().any(|change| change.id == self.id && change.is_recovery()) {
            self.setback = None;
        }
        if moment.cancelled {
            self.under_way.clear();
        }
        self.under_way.extend(moment.effects.iter().map(|effect| (moment.time, effect.name())));
        (self.known, self.missed, self.seq, self.time) = (self.known || moment.whole, None, moment.seq, moment.time);
        changes
    }

    fn take_facts(&mut self, moment: &Moment) -> Vec<Change> {
        let before = moment.whole.then(|| std::mem::take(&mut self.facts));
        let mut changes = Vec::new();
        for arrival in &moment.facts {
            let old = before.as_ref().unwrap_or(&self.facts).get(&arrival.id);
            if (self.known || old.is_some()) && old != arrival.fact.as_ref() {
                changes.push(Change { id: arrival.id.clone(), old: old.cloned(), new: arrival.fact.clone() });
            }
            self.facts.set(&arrival.id, arrival.fact.as_ref());
        }
        let lost = before.iter().flat_map(Facts::iter).filter(|(id, _)| self.facts.get(id).is_none());
        changes.extend(lost.map(|(id, old)| Change { id: id.clone(), old: Some(old.clone()), new: None }));
        changes
    }
}

/// A conflict is part of ordinary work: the machine looks again at once.
pub fn is_setback(failure: &Failure) -> bool {
    failure.cause != Cause::Conflict
}

impl Change {
    pub fn conditions(&self) -> [Option<Ready>; 2] {
        [&self.old, &self.new].map(|fact| kinds::condition(fact.as_ref()?))
    }

    fn is_recovery(&self) -> bool {
        let [old, new] = self.conditions().map(|ready| ready.is_some_and(|ready| ready.ok));
        new && !old
    }
}
