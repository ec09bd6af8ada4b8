//! A step or a checkpoint with its machine's types erased, so that whatever reads it need not be generic.

use std::{
    any::Any,
    fmt::{self, Debug, Write},
};

use bursar_decisions::{
    Action, Actor, Event, Fact, Failure, Id, Input, Machine, Seq, Stored, Time, Timer, Visitor,
    record::{DecodeError, Entry},
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Record;

/// An effect or an outcome of some machine.
pub trait Opaque: Any + Debug + Send {
    fn json(&self) -> Value;
}

impl<T: Stored> Opaque for T {
    fn json(&self) -> Value {
        serde_json::to_value(self).unwrap_or_else(|_| format!("{self:?}").into())
    }
}

impl dyn Opaque {
    pub fn get<T: Any>(&self) -> Option<&T> {
        (self as &dyn Any).downcast_ref()
    }

    /// The name of its variant.
    pub fn name(&self) -> String {
        struct FirstWord(String);
        impl Write for FirstWord {
            fn write_str(&mut self, text: &str) -> fmt::Result {
                self.0.extend(text.chars().take_while(char::is_ascii_alphanumeric));
                Err(fmt::Error)
            }
        }
        let mut word = FirstWord(String::new());
        let _ = write!(word, "{self:?}");
        word.0
    }

    pub fn failures(&self) -> Vec<Failure> {
        self.find("cause")
    }

    /// Every `T` inside it, at any depth. `field` is one that `T` has.
    pub fn find<T: DeserializeOwned>(&self, field: &str) -> Vec<T> {
        fn walk<T: DeserializeOwned>(value: &Value, field: &str, found: &mut Vec<T>) {
            match value {
                Value::Object(members) => match members.get(field).and_then(|_| T::deserialize(value).ok()) {
                    Some(wanted) => found.push(wanted),
                    None => members.values().for_each(|member| walk(member, field, found)),
                },
                Value::Array(items) => items.iter().for_each(|item| walk(item, field, found)),
                _ => {}
            }
        }
        let mut found = Vec::new();
        walk(&self.json(), field, &mut found);
        found
    }
}

pub struct Arrival {
    pub id: Id,
    pub fact: Option<Fact>,
    /// The step of another actor that published it.
    pub cause: Option<Seq>,
}

#[derive(Default)]
pub struct Moment {
    pub seq: Seq,
    pub time: Time,
    /// Whether its facts are all that the object has, and not only those that changed.
    pub whole: bool,
    pub facts: Vec<Arrival>,
    pub outcomes: Vec<Box<dyn Opaque>>,
    /// Whether the object's timer fired, or one of its cohort.
    pub rang: bool,
    /// The machine itself, at a checkpoint.
    pub progress: Option<Box<dyn Opaque>>,
    pub effects: Vec<Box<dyn Opaque>>,
    pub cancelled: bool,
    pub events: Vec<Event>,
    pub published: Vec<(Id, Option<Fact>)>,
    /// The timer from now on, if that changed.
    pub timer: Option<Option<Timer>>,
}

impl Moment {
    pub fn decode(actor: Actor, record: &Record<'_>) -> Result<Self, DecodeError> {
        actor.visit(Erase(record))
    }

    pub fn outcomes<T: Any>(&self) -> impl Iterator<Item = &T> {
        self.outcomes.iter().filter_map(|outcome| outcome.get())
    }

    pub fn effects<T: Any>(&self) -> impl Iterator<Item = &T> {
        self.effects.iter().filter_map(|effect| effect.get())
    }
}

struct Erase<'a>(&'a Record<'a>);

impl Visitor for Erase<'_> {
    type Output = Result<Moment, DecodeError>;

    fn visit<M: Machine>(self) -> Self::Output {
        let (record, (inputs, actions)) = (self.0, self.0.body::<M>()?);
        let whole = !matches!(record.entry, Entry::Step { first: false, .. });
        let mut moment = Moment { seq: record.seq, time: record.time, whole, ..Moment::default() };
        for input in inputs {
            match input {
                Input::Fact { id, fact, cause } => moment.facts.push(Arrival { id, fact, cause }),
                Input::Outcome(outcome) => moment.outcomes.push(Box::new(outcome)),
                Input::Timer => (moment.rang, moment.timer) = (true, Some(None)),
                Input::Joined => moment.rang = true,
                Input::Resumed { progress, timer, published, .. } => {
                    moment.progress = Some(Box::new(progress));
                    moment.timer = Some(timer);
                    moment.published.extend(published.into_iter().map(|(id, fact)| (id, Some(fact))));
                }
            }
        }
        for action in actions {
            match action {
                Action::Run(_, effect) => moment.effects.push(Box::new(effect)),
                Action::Cancel => moment.cancelled = true,
                Action::Event(event) => moment.events.push(event),
                Action::Publish(id, fact) => moment.published.push((id, fact)),
                Action::Wake(timer) => moment.timer = Some(timer),
            }
        }
        Ok(moment)
    }
}
