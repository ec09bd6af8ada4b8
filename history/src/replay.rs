//! Deciding the log again with this build's rules, and comparing.

use std::{any::Any, collections::HashMap, fmt::Debug, ops::ControlFlow};

use bursar_decisions::{
    Action, Actor, Machine, Seq, Settings, State, Time, Visitor,
    record::{self, DecodeError, Entry},
};
use serde::Serialize;

use crate::{Error, Filter, Object, Record, Records, read};

/// Further divergences are only counted: a changed rule can touch every object after every checkpoint.
const MOST_DETAILS: usize = 20;

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub filter: Filter,
    pub until: Option<Time>,
    /// Whether [`Observer::step`] is called.
    pub trace: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub records: u64,
    /// The inputs of the steps that were decided again.
    pub inputs: u64,
    /// The steps that were decided again.
    pub decisions: u64,
    pub divergences: u64,
    /// Steps of an object whose state was unknown: before its first checkpoint, or after a gap or a divergence.
    pub skipped: u64,
    pub gaps: u64,
    pub damage: Vec<String>,
    /// The first few divergences.
    pub details: Vec<Divergence>,
}

#[derive(Debug, Serialize)]
pub struct Divergence {
    pub seq: Seq,
    pub time: String,
    pub object: Object,
    pub inputs: Vec<String>,
    /// A unified diff from the recorded actions to this build's.
    pub difference: String,
}

/// One step as this build takes it.
#[derive(Debug, Serialize)]
pub struct Trace {
    pub seq: Seq,
    pub time: String,
    pub object: Object,
    pub inputs: Vec<String>,
    /// The machine's progress afterwards. Its facts are the sum of the inputs so far.
    pub state: String,
    pub effects: Vec<String>,
}

pub trait Observer {
    /// Called before each record, with the counts so far.
    fn progress(&mut self, _time: Time, _report: &Report) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    fn step(&mut self, _trace: Trace) {}
}

impl Observer for () {}

pub fn replay(records: &dyn Records, options: &Options, observer: &mut dyn Observer) -> Result<Report, Error> {
    let mut replay = Replay {
        options,
        observer,
        settings: None,
        states: HashMap::new(),
        encoded: Vec::new(),
        report: Report::default(),
    };
    let damage = read(records, 0, |record| {
        let late = options.until.is_some_and(|until| record.time.whole() > until);
        if late || replay.observer.progress(record.time, &replay.report).is_break() {
            return Ok(ControlFlow::Break(()));
        }
        replay.apply(record).map(ControlFlow::Continue)
    })?;
    Ok(Report { damage, ..replay.report })
}

struct Replay<'a> {
    options: &'a Options,
    observer: &'a mut dyn Observer,
    /// Unknown after a gap too, which may have swallowed a restart.
    settings: Option<Settings>,
    /// The `State` of each object whose state is known.
    states: HashMap<Object, Box<dyn Any>>,
    encoded: Vec<u8>,
    report: Report,
}

impl Replay<'_> {
    fn apply(&mut self, record: &Record<'_>) -> Result<(), DecodeError> {
        self.report.records += 1;
        if record.after_gap {
            self.report.gaps += 1;
            self.settings = None;
        }
        if record.after_gap || matches!(record.entry, Entry::Epoch { .. }) {
            self.states.clear();
        }
        if let Entry::Epoch { settings, .. } | Entry::CheckpointBegin { settings } = &record.entry {
            self.settings = serde_json::from_str(settings).ok();
        }
        let Some((actor, key)) = record.object().filter(|(actor, key)| self.options.filter.admits(*actor, key)) else {
            return Ok(());
        };
        let object = Object::new(actor, key);
        match Actor::visit(actor, Apply { replay: self, record, object: &object }) {
            Ok(Known::Still) => Ok(()),
            lost => {
                self.states.remove(&object);
                lost.map(drop)
            }
        }
    }
}

enum Known {
    Still,
    NoLonger,
}

struct Apply<'a, 'b> {
    replay: &'a mut Replay<'b>,
    record: &'a Record<'a>,
    object: &'a Object,
}

impl Visitor for Apply<'_, '_> {
    type Output = Result<Known, DecodeError>;

    fn visit<M: Machine>(self) -> Self::Output {
        let Self { replay: Replay { options, observer, settings, states, encoded, report }, record, object } = self;
        let own = object.kind.object(object.key.clone());
        let Entry::Step { first, .. } = record.entry else {
            // A state that has agreed so far is kept, so that a difference which has not shown yet still can.
            if let Some(settings) = settings.as_ref().filter(|_| !states.contains_key(object)) {
                let mut state = State::<M>::default();
                state.step(&own, settings, record.time, record.inputs()?.0);
                states.insert(object.clone(), Box::new(state));
            }
            return Ok(Known::Still);
        };
        if first {
            states.insert(object.clone(), Box::new(State::<M>::default()));
        }
        let state = states.get_mut(object).and_then(|state| state.downcast_mut::<State<M>>());
        let Some((state, settings)) = state.zip(settings.as_ref()) else {
            report.skipped += 1;
            return Ok(Known::NoLonger);
        };

        let (inputs, recorded) = record.inputs::<M>()?;
        report.inputs += inputs.len() as u64;
        report.decisions += 1;
        let actions = state.step(&own, settings, record.time, inputs);
        let shown_inputs = || record.inputs::<M>().map(|(inputs, _)| shown(&inputs));
        if options.trace {
            observer.step(Trace {
                seq: record.seq,
                time: record.time.to_string(),
                object: object.clone(),
                inputs: shown_inputs()?,
                state: format!("{:?}", state.progress),
                effects: shown(&actions),
            });
        }
        encoded.clear();
        record::encode(&actions, encoded);
        if encoded == recorded {
            let gone = !object.kind.is_singleton() && state.facts.get(&own).is_none();
            return Ok(if gone { Known::NoLonger } else { Known::Still });
        }

        let (recorded, _) = record::decode::<Vec<Action<M::Effect>>>(recorded)?;
        report.divergences += 1;
        if report.details.len() < MOST_DETAILS {
            report.details.push(Divergence {
                seq: record.seq,
                time: record.time.to_string(),
                object: object.clone(),
                inputs: shown_inputs()?,
                difference: difference(&recorded, &actions),
            });
        }
        Ok(Known::NoLonger)
    }
}

fn shown(items: &[impl Debug]) -> Vec<String> {
    items.iter().map(|item| format!("{item:?}")).collect()
}

fn difference<T: Debug>(recorded: &[T], replayed: &[T]) -> String {
    let [recorded, replayed] =
        [recorded, replayed].map(|actions| actions.iter().map(|action| format!("{action:#?}\n")).collect::<String>());
    let mut options = diffy::DiffOptions::new();
    options.set_original_filename("recorded").set_modified_filename("this build");
    options.create_patch(&recorded, &replayed).to_string()
}
