//! Writes a log as the shell would, from scripted inputs.

use std::{ops::ControlFlow, sync::Arc};

use bursar_api::store::Capabilities;
use bursar_decisions::{
    Actor, Fact, Input, Key, Machine, Seq, Settings, Span, State, Time,
    object::Meta,
    record::{self, Entry, Header},
    store::{self, Validation},
};
use bursar_history::{Error, Records, Visit};
use bursar_storage::Scanned;

pub const START: Time = Time::from_seconds(1_800_000_000);

pub struct Script {
    pub records: Vec<(Seq, Vec<u8>)>,
    pub now: Time,
    pub settings: Settings,
}

pub struct Played<M> {
    actor: Actor,
    key: Key,
    state: State<M>,
    stepped: bool,
}

impl<M: Machine> Played<M> {
    pub fn new(actor: Actor, name: &str) -> Self {
        Self { actor, key: Key::new("team", name), state: State::default(), stepped: false }
    }

    pub fn own(&self, fact: Option<Fact>) -> Input<M> {
        Input::Fact { id: self.actor.object(self.key.clone()), fact, cause: None }
    }
}

impl Script {
    pub fn new() -> Self {
        let mut script = Self { records: Vec::new(), now: START, settings: Settings::default() };
        script.epoch();
        script
    }

    pub fn epoch(&mut self) {
        self.append(Entry::Epoch { build: "test".into(), settings: serde_json::to_string(&self.settings).unwrap() });
        self.append(Entry::CheckpointEnd);
    }

    pub fn append(&mut self, entry: Entry) -> &mut Vec<u8> {
        let mut bytes = Vec::new();
        record::encode(&Header { time: self.now, entry }, &mut bytes);
        self.records.push((self.records.len() as u64 + 1, bytes));
        &mut self.records.last_mut().unwrap().1
    }

    pub fn step<M: Machine>(&mut self, object: &mut Played<M>, inputs: Vec<Input<M>>) {
        let Played { actor, key, state, stepped } = object;
        let actions = state.step(&actor.object(key.clone()), &self.settings, self.now, inputs.clone());
        let first = !std::mem::replace(stepped, true);
        record::encode(&(inputs, actions), self.append(Entry::Step { actor: *actor, key: key.clone(), first }));
    }

    pub fn checkpoint<M: Machine>(&mut self, objects: &[&Played<M>]) {
        self.append(Entry::CheckpointBegin { settings: serde_json::to_string(&self.settings).unwrap() });
        for Played { actor, key, state, .. } in objects {
            record::encode(&state.checkpoint(), self.append(Entry::Checkpoint { actor: *actor, key: key.clone() }));
        }
        self.append(Entry::CheckpointEnd);
    }

    /// A store appears and is found valid: two steps.
    pub fn store<M: Machine<Outcome = store::Outcome>>(&mut self, name: &str) -> Played<M> {
        let mut played = Played::new(Actor::SecretStore, name);
        let appeared = played.own(Some(store_fact(name)));
        self.step(&mut played, vec![appeared]);
        self.step(&mut played, vec![Input::Outcome(store::Outcome::Validated(Validation::Valid))]);
        played
    }

    /// Its timer fires and it is found valid again: two steps.
    pub fn revalidate<M: Machine<Outcome = store::Outcome>>(&mut self, played: &mut Played<M>) {
        self.now = self.now + Span::minutes(5);
        self.step(played, vec![Input::Timer]);
        self.step(played, vec![Input::Outcome(store::Outcome::Validated(Validation::Valid))]);
    }
}

impl Records for Script {
    fn scan(&self, from: Seq, visit: Visit<'_>) -> Result<Scanned, Error> {
        let mut wanted = self.records.iter().filter(|(seq, _)| *seq >= from);
        let _: ControlFlow<()> = wanted.try_for_each(|(seq, bytes)| visit(*seq, bytes));
        Ok(Scanned::default())
    }
}

pub fn store_fact(name: &str) -> Fact {
    let config = store::Config {
        trust: Vec::new(),
        provider: "vault".into(),
        capabilities: Capabilities::ReadWrite,
        maintenance: store::Maintenance::Quiet,
        interval: None,
        conditions: Vec::new(),
        references: Vec::new(),
        referent: false,
        local_namespace: None,
    };
    Fact::Store(Arc::new(store::View {
        finalizer: Default::default(),
        meta: Meta { uid: name.into(), version: 1, generation: 1, ..Meta::default() },
        labels: Default::default(),
        class: "".into(),
        spec: Default::default(),
        config: Ok(config),
        status: store::Status::default(),
    }))
}
