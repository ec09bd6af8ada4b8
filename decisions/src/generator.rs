//! What the user of a `generatorRef` knows of its generators: whose they are, when they change, when a lease ends.

use bursar_api::generators::{self, CLUSTER_GENERATOR};
use serde::{Deserialize, Serialize};

use crate::{
    Fact, Facts, Id, Key, Name, Need, Settings, Source, Span, Time, external_secret::Generator, object::Meta,
    record::digest,
};

/// A generator of any kind. A run reads its spec afresh, so that is not kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub meta: Meta,
    pub class: Name,
    /// What a run reads in the consumer's namespace.
    pub references: Vec<(Source, Name)>,
}

/// The generators of one object.
#[derive(Clone, Copy)]
pub struct Used<'a> {
    pub generators: &'a [Generator],
    pub namespace: &'a Name,
    /// The object's own.
    pub uid: &'a Name,
    pub facts: &'a Facts,
    pub settings: &'a Settings,
}

impl<'a> Used<'a> {
    pub fn needs(self) -> impl Iterator<Item = Need> + 'a {
        let may_lease = |generator: &Generator| ["VaultDynamicSecret", CLUSTER_GENERATOR].contains(&&*generator.kind);
        let leases = self.settings.keeps_generator_state() && self.generators.iter().any(may_lease);
        self.watched().map(Need::One).chain(leases.then(|| Need::Tagged(Source::GeneratorState, self.uid.clone())))
    }

    /// Whether one of them names another operator's class, which makes its user that operator's too.
    pub fn is_foreign(self) -> bool {
        self.views().any(|view| !view.class.is_empty() && !self.settings.serves(&view.class))
    }

    /// Whether one of them names our class.
    pub fn is_ours(self) -> bool {
        self.views().any(|view| *view.class == self.settings.controller_class)
    }

    /// Changes when a generator or its credentials do, which gives a failed run a new chance.
    pub fn versions(self) -> u64 {
        let version = |id| self.facts.get(&id).and_then(Fact::meta).map(|meta| meta.version);
        digest(&self.watched().map(version).collect::<Vec<_>>())
    }

    /// When what the pass of that time made must be replaced: with a third of its shortest lease left.
    pub fn renewal(self, pass: Time) -> Option<Time> {
        let states = self.facts.of(&Source::GeneratorState).filter_map(|(_, fact)| fact.generator_state());
        let leases = states.filter_map(|state| state.lease.as_ref()).filter(|lease| lease.pass == pass);
        leases.filter_map(|lease| Some(pass + Span((lease.expires? - pass).0 / 3 * 2).max(Span::SECOND))).min()
    }

    fn ids(self) -> impl Iterator<Item = Id> + 'a {
        self.generators.iter().filter_map(move |Generator { kind, name }| {
            let key = match &**kind {
                CLUSTER_GENERATOR => (!self.settings.confined).then(|| Key::cluster(name.clone()))?,
                kind => generators::is_supported(kind).then(|| Key::new(self.namespace.clone(), name.clone()))?,
            };
            Some(Source::Generator(kind.clone()).at(key))
        })
    }

    fn views(self) -> impl Iterator<Item = &'a View> {
        self.ids().filter_map(move |id| Some(&**self.facts.get(&id)?.generator()?))
    }

    fn watched(self) -> impl Iterator<Item = Id> + 'a {
        let references = self.views().flat_map(|view| &view.references);
        let in_namespace = move |name: &Name| Key::new(self.namespace.clone(), name.clone());
        self.ids().chain(references.map(move |(source, name)| source.clone().at(in_namespace(name))))
    }
}
