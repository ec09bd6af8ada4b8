//! The latest fact about everything that some machine needs, and the way from its source to that machine.
//!
//! An actor is told only *which* facts changed, and reads them when it gets to the object. So an inbox holds one
//! entry per object, and no fact is ever delivered after a newer one.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    mem,
    sync::Arc,
};

use actix::Recipient;
use bursar_cluster::Resource;
use bursar_decisions::{Actor, Fact, Failure, Id, Key, Name, Need, Seq, Source};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use super::{
    actor::Nudge,
    table::{Standing, Table},
};

pub struct Board(Mutex<Inner>);

/// A source that has just come to be needed.
pub struct NewSource {
    pub source: Source,
    /// Its stream of needs, if it is on demand.
    pub demands: Option<mpsc::UnboundedReceiver<Need>>,
    /// Resolves when the board has let go of it.
    pub closed: oneshot::Receiver<()>,
}

struct Inner {
    tables: BTreeMap<Source, Table>,
    inboxes: Inboxes,
    new_sources: mpsc::UnboundedSender<NewSource>,
}

#[derive(Default)]
struct Inboxes(BTreeMap<Actor, Inbox>);

struct Inbox {
    /// For each object, the facts that may have changed. An empty list still asks for a look.
    changed: BTreeMap<Key, Vec<Id>>,
    actor: Recipient<Nudge>,
}

/// How far a need has been answered.
#[derive(Clone, Copy, PartialEq)]
pub enum Answer {
    Pending,
    Given,
    Unavailable,
}

impl Inboxes {
    fn mark(&mut self, actor: Actor, object: &Key, id: Option<&Id>) {
        let Some(inbox) = self.0.get_mut(&actor) else { return };
        if inbox.changed.is_empty() {
            inbox.actor.do_send(Nudge);
        }
        let changed = inbox.changed.entry(object.clone()).or_default();
        if changed.last() != id {
            changed.reserve_exact(usize::from(changed.is_empty()));
            changed.extend(id.cloned());
        }
    }
}

impl Inner {
    fn table(&mut self, source: &Source) -> (&mut Table, &mut Inboxes) {
        let table = self.tables.entry(source.clone()).or_insert_with(|| {
            let mut table = Table::default();
            if source.is_published() {
                table.standing = Standing::Synced;
            } else {
                let (sender, demands) = source.is_on_demand().then(mpsc::unbounded_channel).unzip();
                let (feed, closed) = oneshot::channel();
                (table.demands, table.feed) = (sender, Some(feed));
                // Fails only while the runtime shuts down.
                let _ = self.new_sources.send(NewSource { source: source.clone(), demands, closed });
            }
            table
        });
        (table, &mut self.inboxes)
    }

    fn set(&mut self, id: &Id, fact: Option<Fact>, cause: Option<Seq>) {
        let (table, inboxes) = self.table(&id.source);
        let fact = fact.filter(|fact| !id.source.is_on_demand() || table.audience(id, fact).next().is_some());
        let old = table.put(&id.key, fact.clone().map(|fact| (fact, cause)));
        for (actor, object) in [&old, &fact].into_iter().flatten().flat_map(|fact| table.audience(id, fact)) {
            inboxes.mark(actor, object, Some(id));
        }
    }
}

impl Board {
    pub(crate) fn new() -> (Self, mpsc::UnboundedReceiver<NewSource>) {
        let (new_sources, receiver) = mpsc::unbounded_channel();
        (Self(Mutex::new(Inner { tables: BTreeMap::new(), inboxes: Inboxes::default(), new_sources })), receiver)
    }

    pub fn get(&self, id: &Id) -> Option<Fact> {
        self.read(id).map(|(fact, _)| fact)
    }

    /// Everything that is known from `source`, in key order.
    pub fn all(&self, source: &Source) -> Vec<(Key, Fact)> {
        let inner = self.0.lock();
        let facts = inner.tables.get(source).into_iter().flat_map(|table| &table.facts);
        facts.map(|(key, (fact, _))| (key.clone(), fact.clone())).collect()
    }

    pub fn has_any_in(&self, source: &Source, namespace: &Name) -> bool {
        let (inner, start) = (self.0.lock(), Key::new(namespace.clone(), Name::default()));
        let first = inner.tables.get(source).and_then(|table| table.facts.range(start..).next());
        first.is_some_and(|(key, _)| key.namespace == *namespace)
    }

    /// Starts watching `source` before any machine needs it.
    pub fn open(&self, source: &Source) {
        self.0.lock().table(source);
    }

    /// The sources whose first list has not ended (`None`), or has failed.
    pub fn unsynced(&self) -> Vec<(Source, Option<Failure>)> {
        let inner = self.0.lock();
        let unsynced = inner.tables.iter().filter_map(|(source, table)| match &table.standing {
            Standing::Synced if table.unanswered.is_empty() => None,
            Standing::Synced | Standing::Listing => Some((source.clone(), None)),
            Standing::Unavailable(fact) => Some((source.clone(), fact.failure().map(|failure| (**failure).clone()))),
        });
        unsynced.collect()
    }

    pub fn resource(&self, source: &Source) -> Option<Arc<Resource>> {
        self.0.lock().tables.get(source)?.resource.clone()
    }
}

/// The actors' side.
impl Board {
    pub(super) fn register(&self, actor: Actor, recipient: Recipient<Nudge>) {
        let mut inner = self.0.lock();
        inner.inboxes.0.insert(actor, Inbox { changed: BTreeMap::new(), actor: recipient });
        let (table, inboxes) = inner.table(&actor.source());
        if actor.is_singleton() {
            return inboxes.mark(actor, &Key::default(), None);
        }
        table.owners.push(actor);
        for key in table.facts.keys() {
            inboxes.mark(actor, key, Some(&actor.object(key.clone())));
        }
    }

    /// There is no further nudge while some are left.
    pub(super) fn take_changes(&self, actor: Actor, most: usize) -> Vec<(Key, Vec<Id>)> {
        let mut inner = self.0.lock();
        std::iter::from_fn(|| inner.inboxes.0.get_mut(&actor)?.changed.pop_first()).take(most).collect()
    }

    pub(super) fn take_changes_of(&self, actor: Actor, object: &Key) -> Vec<Id> {
        self.0.lock().inboxes.0.get_mut(&actor).and_then(|inbox| inbox.changed.remove(object)).unwrap_or_default()
    }

    /// The fact, and the step that published it if it is a message.
    pub(super) fn read(&self, id: &Id) -> Option<(Fact, Option<Seq>)> {
        let inner = self.0.lock();
        let table = inner.tables.get(&id.source)?;
        match &table.standing {
            Standing::Unavailable(fact) if id.key == Key::default() => Some((fact.clone(), None)),
            _ => table.facts.get(&id.key).cloned(),
        }
    }

    /// Returns what the need covers so far.
    pub(super) fn subscribe(&self, need: &Need, actor: Actor, object: &Key) -> Vec<Id> {
        let mut inner = self.0.lock();
        let (table, _) = inner.table(need.source());
        if let Some(demands) = table.demands.as_ref().filter(|_| table.subscribers(need).next().is_none()) {
            let _ = demands.send(need.clone()); // fails only while the runtime shuts down
            table.unanswered.insert(need.clone());
        }
        table.subscribe(need, actor, object.clone());
        let why_not = matches!(table.standing, Standing::Unavailable(_)).then(Key::default);
        table.covered_by(need).into_iter().chain(why_not).map(|key| need.source().clone().at(key)).collect()
    }

    pub(super) fn unsubscribe(&self, need: &Need, actor: Actor, object: &Key) {
        let mut inner = self.0.lock();
        let (table, _) = inner.table(need.source());
        table.unsubscribe(need, actor, object.clone());
        if need.source().is_on_demand() && table.subscribers(need).next().is_none() {
            table.unanswered.remove(need);
            for id in table.covered_by(need).into_iter().map(|key| need.source().clone().at(key)) {
                if table.facts.get(&id.key).is_some_and(|(fact, _)| table.audience(&id, fact).next().is_none()) {
                    table.put(&id.key, None);
                }
            }
        }
        // Objects can name any number of such kinds.
        if matches!(need.source(), Source::GenericTarget(_)) && table.everyone().next().is_none() {
            inner.tables.remove(need.source());
        }
    }

    /// With no need, how far the source as a whole has come.
    pub(super) fn answer(&self, source: &Source, need: Option<&Need>) -> Answer {
        match self.0.lock().tables.get(source).map(|table| (&table.standing, &table.unanswered)) {
            Some((Standing::Unavailable(_), _)) => Answer::Unavailable,
            Some((Standing::Synced, unanswered)) if need.is_none_or(|need| !unanswered.contains(need)) => Answer::Given,
            _ => Answer::Pending,
        }
    }

    pub(super) fn publish(&self, id: &Id, fact: Option<Fact>, cause: Seq) {
        self.0.lock().set(id, fact, Some(cause));
    }

    pub(crate) fn inboxes_are_empty(&self) -> bool {
        self.0.lock().inboxes.0.values().all(|inbox| inbox.changed.is_empty())
    }
}

/// How an object came to be seen.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sighting {
    Listed,
    Watched,
    /// As the answer to a request of ours, possibly ahead of the watch.
    Returned,
}

/// The feeds' side. Facts only move forward: of two sightings, the one with the higher resourceVersion stands.
impl Board {
    /// `cut` runs outside the lock, and only if the object is news to someone.
    pub(super) fn observe(&self, id: &Id, version: u64, sighting: Sighting, cut: impl FnOnce() -> Option<Fact>) {
        let is_news = |table: &Table| {
            // Once the watch has passed a version, it knows better: the object may have been deleted since.
            let overtaken = sighting == Sighting::Returned && version <= table.position;
            let wanted = !id.source.is_on_demand() || table.may_be_needed(&id.key);
            wanted && !overtaken && table.version_of(&id.key).is_none_or(|known| known < version)
        };
        let news = self.0.lock().tables.get(&id.source).is_some_and(is_news);
        let fact = news.then(cut).flatten();
        let mut inner = self.0.lock();
        if fact.is_some() && inner.tables.get(&id.source).is_some_and(is_news) {
            inner.set(id, fact, None);
        }
        if sighting == Sighting::Watched {
            inner.table(&id.source).0.position = version;
        }
    }

    pub(super) fn observe_deletion(&self, id: &Id, version: u64) {
        let mut inner = self.0.lock();
        let (table, _) = inner.table(&id.source);
        table.position = version;
        if table.version_of(&id.key).is_some_and(|known| known <= version) {
            inner.set(id, None, None);
        }
    }

    /// A list at `version` begins. If the cluster's versions went backwards, as after a restore, nothing known holds.
    pub(super) fn begin_list(&self, source: &Source, resource: Arc<Resource>, version: u64) {
        let mut inner = self.0.lock();
        let (table, _) = inner.table(source);
        table.resource = Some(resource);
        if version < table.position {
            table.standing = Standing::Listing;
            for key in table.covered_by(&Need::all(source.clone())) {
                inner.set(&source.clone().at(key), None, None);
            }
        } else if matches!(table.standing, Standing::Unavailable(_)) {
            table.standing = Standing::Listing;
        }
    }

    /// Of what `need` covers, exactly `present` existed at `version`.
    pub(super) fn end_list(&self, need: &Need, present: &HashSet<Key>, version: u64) {
        let mut inner = self.0.lock();
        let (table, _) = inner.table(need.source());
        let mut gone = table.covered_by(need);
        gone.retain(|key| !present.contains(key) && table.version_of(key).is_some_and(|known| known <= version));
        for key in gone {
            inner.set(&need.source().clone().at(key), None, None);
        }
        let (table, inboxes) = inner.table(need.source());
        if table.unanswered.remove(need) {
            table.subscribers(need).for_each(|(actor, object)| inboxes.mark(actor, object, None));
        }
    }

    /// The watch continues from `position`.
    pub(super) fn synced(&self, source: &Source, position: u64) {
        self.0.lock().table(source).0.position = position;
        self.stand(source, Standing::Synced);
    }

    /// A source that was synced keeps its facts through a failure: they are stale at worst, and writes are conditional.
    pub(super) fn failed(&self, source: &Source, failure: Failure) {
        let mut inner = self.0.lock();
        let (table, _) = inner.table(source);
        if table.standing != Standing::Synced || !table.unanswered.is_empty() {
            drop(inner);
            self.stand(source, Standing::Unavailable(Fact::Unavailable(Arc::new(failure))));
        }
    }

    pub(super) fn needs(&self, source: &Source) -> BTreeSet<Need> {
        self.0.lock().table(source).0.needs(source)
    }

    fn stand(&self, source: &Source, standing: Standing) {
        let mut inner = self.0.lock();
        let (table, inboxes) = inner.table(source);
        if mem::replace(&mut table.standing, standing) == table.standing {
            return;
        }
        let itself = source.clone().at(Key::default());
        table.everyone().for_each(|(actor, object)| inboxes.mark(actor, object, Some(&itself)));
        for actor in &table.owners {
            table.facts.keys().for_each(|key| inboxes.mark(*actor, key, None));
        }
    }
}
