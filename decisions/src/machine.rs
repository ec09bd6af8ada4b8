//! The one step function, which the daemon and replay both call.

use std::{collections::BTreeMap, fmt::Debug, mem};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Event, Fact, Facts, Id, Name, Need, Settings, Source, Time};

/// A record's place in the log.
pub type Seq = u64;

/// A type that is part of the log's format.
pub trait Stored: Clone + Debug + PartialEq + Serialize + DeserializeOwned + Send + Unpin + 'static {}
impl<T: Clone + Debug + PartialEq + Serialize + DeserializeOwned + Send + Unpin + 'static> Stored for T {}

/// The rules of one kind. The value is one object's progress: only what its facts cannot tell, such as an effect in
/// flight or a back-off. It starts afresh whenever the object appears, is replaced or goes.
pub trait Machine: Stored + Default {
    type Effect: Stored;
    type Outcome: Stored;

    /// The facts to keep up to date, besides the object itself. It is asked again as they arrive.
    fn needs(object: &Id, facts: &Facts, settings: &Settings) -> Vec<Need>;

    /// Whether to decide although `source` cannot be listed; see [`Facts::unavailable`].
    fn tolerates(_source: &Source) -> bool {
        false
    }

    /// Takes note of how an effect ended. Facts that the effect changed have already arrived.
    fn absorb(&mut self, step: &mut Step<'_, Self::Effect>, outcome: Self::Outcome);

    /// Looks at everything and does what is called for. It must be harmless to call at any time.
    fn decide(&mut self, step: &mut Step<'_, Self::Effect>);
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(bound = "")]
pub enum Input<M: Machine> {
    /// `cause` is the step that published the fact, when it is a message from another actor.
    Fact {
        id: Id,
        fact: Option<Fact>,
        cause: Option<Seq>,
    },
    Outcome(M::Outcome),
    /// The object's own timer.
    Timer,
    /// The timer of another object in the same cohort.
    Joined,
    /// Ends a checkpoint's inputs: where the object stood.
    Resumed {
        uid: Option<Name>,
        progress: M,
        timer: Option<Timer>,
        published: Vec<(Id, Fact)>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Action<E> {
    Run(Urgency, E),
    /// Drop the effects that have not started, and the outcomes of those that have.
    Cancel,
    Event(Event),
    Publish(Id, Option<Fact>),
    Wake(Option<Timer>),
}

/// Changes go ahead of refreshes in every queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Urgency {
    #[default]
    Change,
    Refresh,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timer {
    pub at: Time,
    /// When one timer of a cohort fires, the other objects in it get [`Input::Joined`].
    pub cohort: Option<u64>,
}

/// What a machine sees and does during one step.
pub struct Step<'a, E> {
    pub now: Time,
    pub object: &'a Id,
    pub facts: &'a Facts,
    pub settings: &'a Settings,
    pub joined: bool,
    actions: Vec<Action<E>>,
    timer: Option<Timer>,
    published: BTreeMap<Id, Fact>,
}

impl<'a, E> Step<'a, E> {
    /// The machine's own object.
    pub fn own(&self) -> Option<&'a Fact> {
        self.facts.get(self.object)
    }

    pub fn run(&mut self, urgency: Urgency, effect: E) {
        self.actions.push(Action::Run(urgency, effect));
    }

    pub fn cancel(&mut self) {
        self.actions.push(Action::Cancel);
    }

    pub fn event(&mut self, event: Event) {
        self.actions.push(Action::Event(event));
    }

    /// Asks for the next [`Machine::decide`]. Each `decide` says so anew, and the earliest time wins.
    pub fn wake_at(&mut self, at: Time) {
        self.wake(Timer { at, cohort: None });
    }

    pub fn wake(&mut self, timer: Timer) {
        self.timer = Some(self.timer.map_or(timer, |other| other.min(timer)));
    }

    /// Tells other actors. Each `decide` says so anew: only differences are sent, and what it leaves out is withdrawn.
    pub fn publish(&mut self, id: Id, fact: Fact) {
        self.published.insert(id, fact);
    }
}

/// Everything about one object.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State<M> {
    pub facts: Facts,
    pub progress: M,
    pub timer: Option<Timer>,
    pub published: BTreeMap<Id, Fact>,
    /// The UID that `progress` belongs to.
    incarnation: Option<Name>,
}

impl<M: Machine> State<M> {
    /// The shell may already have put the facts among `inputs` in place, to learn what else is needed.
    pub fn step(
        &mut self,
        object: &Id,
        settings: &Settings,
        now: Time,
        inputs: Vec<Input<M>>,
    ) -> Vec<Action<M::Effect>> {
        for input in &inputs {
            if let Input::Fact { id, fact, .. } = input {
                self.facts.set(id, fact.as_ref());
            }
        }
        let mut step = Step {
            now,
            object,
            facts: &self.facts,
            settings,
            joined: false,
            actions: Vec::new(),
            timer: None,
            published: BTreeMap::new(),
        };
        let uid = step.own().and_then(Fact::meta).map(|meta| meta.uid.clone());
        let replaced = self.incarnation.is_some() && self.incarnation != uid;
        if replaced {
            self.progress = M::default();
            step.cancel();
        }
        self.incarnation = uid;

        for input in inputs {
            match input {
                Input::Fact { .. } => {}
                Input::Outcome(_) if replaced => {}
                Input::Outcome(outcome) => self.progress.absorb(&mut step, outcome),
                Input::Timer => self.timer = None,
                Input::Joined => step.joined = true,
                Input::Resumed { uid, progress, timer, published } => {
                    self.incarnation = uid;
                    (self.progress, self.timer, self.published) = (progress, timer, published.into_iter().collect());
                    return Vec::new();
                }
            }
        }
        self.progress.decide(&mut step);

        let Step { mut actions, timer, published, .. } = step;
        let before = mem::replace(&mut self.published, published);
        let withdrawn = before.keys().filter(|id| !self.published.contains_key(id));
        actions.extend(withdrawn.map(|id| Action::Publish(id.clone(), None)));
        let changed = self.published.iter().filter(|(id, fact)| before.get(id) != Some(fact));
        actions.extend(changed.map(|(id, fact)| Action::Publish(id.clone(), Some(fact.clone()))));
        if mem::replace(&mut self.timer, timer) != timer {
            actions.push(Action::Wake(timer));
        }
        actions
    }

    /// The inputs that bring a new state to where this one is.
    pub fn checkpoint(&self) -> Vec<Input<M>> {
        let facts =
            self.facts.iter().map(|(id, fact)| Input::Fact { id: id.clone(), fact: Some(fact.clone()), cause: None });
        let published = self.published.iter().map(|(id, fact)| (id.clone(), fact.clone())).collect();
        facts
            .chain([Input::Resumed {
                uid: self.incarnation.clone(),
                progress: self.progress.clone(),
                timer: self.timer,
                published,
            }])
            .collect()
    }
}
