//! One source's facts, with the indexes that say who needs each.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use bursar_cluster::Resource;
use bursar_decisions::{Actor, Fact, Id, Key, Name, Need, Selection, Seq, Source};
use tokio::sync::{mpsc, oneshot};

/// The least actor, for ranges over index entries.
const FIRST: Actor = Actor::SecretStore;

#[derive(Default)]
pub struct Table {
    pub facts: BTreeMap<Key, (Fact, Option<Seq>)>,
    pub standing: Standing,
    /// The served version, once discovered.
    pub resource: Option<Arc<Resource>>,
    /// The watch has told of every change up to this resourceVersion.
    pub position: u64,
    /// The actors whose objects these are.
    pub owners: Vec<Actor>,
    /// For an on-demand source: where new needs are sent, and those that have not been looked up yet.
    pub demands: Option<mpsc::UnboundedSender<Need>>,
    pub unanswered: BTreeSet<Need>,
    /// Dropping it ends the watch.
    pub feed: Option<oneshot::Sender<()>>,
    one: BTreeSet<(Key, Actor, Key)>,
    tagged: BTreeSet<(Name, Actor, Key)>,
    selected: BTreeMap<Arc<Selection>, BTreeSet<(Actor, Key)>>,
    by_tag: BTreeSet<(Name, Key)>,
}

#[derive(Clone, Default, PartialEq)]
pub enum Standing {
    #[default]
    Listing,
    Synced,
    /// Holds a [`Fact::Unavailable`].
    Unavailable(Fact),
}

impl Table {
    pub fn subscribe(&mut self, need: &Need, actor: Actor, object: Key) {
        match need {
            Need::One(id) => self.one.insert((id.key.clone(), actor, object)),
            Need::Tagged(_, tag) => self.tagged.insert((tag.clone(), actor, object)),
            Need::Selected(selection) => self.selected.entry(selection.clone()).or_default().insert((actor, object)),
        };
    }

    pub fn unsubscribe(&mut self, need: &Need, actor: Actor, object: Key) {
        match need {
            Need::One(id) => drop(self.one.remove(&(id.key.clone(), actor, object))),
            Need::Tagged(_, tag) => drop(self.tagged.remove(&(tag.clone(), actor, object))),
            Need::Selected(selection) => {
                let emptied =
                    self.selected.get_mut(selection).is_some_and(|set| set.remove(&(actor, object)) && set.is_empty());
                if emptied {
                    self.selected.remove(selection);
                }
            }
        }
    }

    /// Who has this very need.
    pub fn subscribers(&self, need: &Need) -> Box<dyn Iterator<Item = (Actor, &Key)> + '_> {
        match need {
            Need::One(id) => Box::new(under(&self.one, id.key.clone())),
            Need::Tagged(_, tag) => Box::new(under(&self.tagged, tag.clone())),
            Need::Selected(selection) => {
                Box::new(self.selected.get(selection).into_iter().flatten().map(|(actor, key)| (*actor, key)))
            }
        }
    }

    pub fn everyone(&self) -> impl Iterator<Item = (Actor, &Key)> {
        let one = self.one.iter().map(|(_, actor, key)| (*actor, key));
        let tagged = self.tagged.iter().map(|(_, actor, key)| (*actor, key));
        one.chain(tagged).chain(self.selected.values().flatten().map(|(actor, key)| (*actor, key)))
    }

    /// Who owns or needs `fact`.
    pub fn audience<'a>(&'a self, id: &'a Id, fact: &'a Fact) -> impl Iterator<Item = (Actor, &'a Key)> {
        let owners = self.owners.iter().map(|actor| (*actor, &id.key));
        let tagged = fact.tags().iter().flat_map(|tag| under(&self.tagged, tag.clone()));
        let selected = self.selected.iter().filter(|(selection, _)| selection.covers(&id.key, fact));
        let selected = selected.flat_map(|(_, set)| set).map(|(actor, key)| (*actor, key));
        owners.chain(under(&self.one, id.key.clone())).chain(tagged).chain(selected)
    }

    /// Whether anyone could need an object of this name, whatever its labels.
    pub fn may_be_needed(&self, key: &Key) -> bool {
        under(&self.one, key.clone()).next().is_some()
            || self.selected.keys().any(|selection| selection.spans(&key.namespace))
    }

    /// Every distinct need, for a source that has no tags.
    pub fn needs(&self, source: &Source) -> BTreeSet<Need> {
        let one = self.one.iter().map(|(key, ..)| Need::One(source.clone().at(key.clone())));
        one.chain(self.selected.keys().cloned().map(Need::Selected)).collect()
    }

    pub fn covered_by(&self, need: &Need) -> Vec<Key> {
        match need {
            Need::One(id) => self.facts.get_key_value(&id.key).map(|(key, _)| key.clone()).into_iter().collect(),
            Need::Tagged(_, tag) => {
                let entries = self.by_tag.range((tag.clone(), Key::default())..);
                entries.take_while(|(other, _)| other == tag).map(|(_, key)| key.clone()).collect()
            }
            Need::Selected(selection) => {
                let start = Key { namespace: selection.namespace.clone().unwrap_or_default(), name: Name::default() };
                let entries = self.facts.range(start..).take_while(|(key, _)| selection.spans(&key.namespace));
                entries.filter(|(key, (fact, _))| selection.covers(key, fact)).map(|(key, _)| key.clone()).collect()
            }
        }
    }

    pub fn version_of(&self, key: &Key) -> Option<u64> {
        Some(self.facts.get(key)?.0.meta()?.version)
    }

    /// Returns the fact that was there.
    pub fn put(&mut self, key: &Key, entry: Option<(Fact, Option<Seq>)>) -> Option<Fact> {
        let tags = entry.as_ref().map_or(Vec::new(), |(fact, _)| fact.tags().to_vec());
        let old = match entry {
            Some(entry) => self.facts.insert(key.clone(), entry),
            None => self.facts.remove(key),
        };
        let old = old.map(|(fact, _)| fact);
        for tag in old.iter().flat_map(Fact::tags) {
            self.by_tag.remove(&(tag.clone(), key.clone()));
        }
        self.by_tag.extend(tags.into_iter().map(|tag| (tag, key.clone())));
        old
    }
}

fn under<T: Ord + Clone>(index: &BTreeSet<(T, Actor, Key)>, wanted: T) -> impl Iterator<Item = (Actor, &Key)> {
    let entries = index.range((wanted.clone(), FIRST, Key::default())..);
    entries.take_while(move |(entry, ..)| *entry == wanted).map(|(_, actor, key)| (*actor, key))
}
