//! A PushSecret's facts, read together: which stores it may use, and whether a pass is due.

use std::collections::{BTreeMap, BTreeSet};

use bursar_api::{
    meta::StringMap,
    push_secret::{PushDeletionPolicy, UpdatePolicy},
    store::Capabilities,
};

use super::{Choice, Making, OUTBOX_PREFIX, Origin, Pick, Plan, Prepared, View, Why, pass::Stock};
use crate::{
    Cause, Fact, Facts, Failure, Id, Key, Need, Settings, Source, Time,
    generator::Used,
    object::{Finalizer, Meta},
    record::digest,
    store::{self, Access},
};

pub struct Situation<'a> {
    pub now: Time,
    pub key: &'a Key,
    pub facts: &'a Facts,
    pub view: &'a View,
    /// The stores that the spec names or selects, less those of other operators.
    pub chosen: BTreeSet<Id>,
    /// For those, and for the stores in the record.
    pub access: BTreeMap<Id, Access>,
    generator: Used<'a>,
    /// Whether it is for other operators alone.
    pub foreign: bool,
}

pub enum Due {
    Now(Why),
    At(Time),
    /// A failure stands in the status, but nothing calls for a push any more.
    Recovered,
    Never,
}

pub fn needs(object: &Id, view: &View, facts: &Facts, settings: &Settings) -> Vec<Need> {
    let mut needs: Vec<_> = served(view, settings).filter_map(selection).collect();
    let recorded = view.status.record.iter().map(|entry| entry.place.store.clone());
    for id in chosen(view, facts).chain(recorded).collect::<BTreeSet<_>>() {
        store::needs(&id, &object.key.namespace, facts, settings, &mut needs);
    }
    needs.extend(view.generator(&object.key, facts, settings).needs());
    if view.meta.deleting {
        needs.push(Need::One(namespace(&object.key)));
    } else if let Ok(plan) = &view.plan {
        needs.extend(followed(&object.key, plan));
        needs.extend((plan.is_generated() || plan.templated).then(|| Need::One(view.outbox(&object.key))));
    }
    needs
}

fn served<'a>(view: &'a View, settings: &'a Settings) -> impl Iterator<Item = &'a Choice> {
    view.stores.iter().filter(|choice| settings.cluster_stores || choice.source != Source::ClusterSecretStore)
}

fn selection(choice: &Choice) -> Option<Need> {
    let Pick::Labelled(selector) = &choice.pick else { return None };
    Some(Need::selected(choice.source.clone(), Some(choice.namespace.clone()), selector.clone()))
}

fn chosen<'a>(view: &'a View, facts: &'a Facts) -> impl Iterator<Item = Id> {
    let is_chosen = |id, store: &store::View| view.stores.iter().any(|choice| choice.covers(id, &store.labels));
    let known = facts.iter().filter(move |(id, fact)| fact.store().is_some_and(|store| is_chosen(*id, store)));
    known.map(|(id, _)| id.clone()).chain(view.stores.iter().filter_map(Choice::named))
}

fn source(own: &Key, plan: &Plan) -> Option<Need> {
    match &plan.origin {
        Origin::Secrets(Pick::Named(name)) => Some(Need::One(Source::Secret.at(own.sibling(name)))),
        Origin::Secrets(Pick::Labelled(selector)) => {
            Some(Need::selected(Source::Secret, Some(own.namespace.clone()), selector.clone()))
        }
        Origin::Generator(_) => None,
    }
}

/// The objects whose content is pushed.
fn followed(own: &Key, plan: &Plan) -> Vec<Need> {
    plan.template_sources.iter().cloned().map(Need::One).chain(source(own, plan)).collect()
}

fn namespace(own: &Key) -> Id {
    Source::Namespace.at(Key::cluster(own.namespace.clone()))
}

impl<'a> Situation<'a> {
    pub fn new(now: Time, key: &'a Key, view: &'a View, facts: &'a Facts, settings: &'a Settings) -> Self {
        // A login that may only write fails validation, and a store that has lost its login must still be cleaned.
        let ungated = Settings { flood_gate: false, ..settings.clone() };
        let mut chosen: BTreeSet<_> = chosen(view, facts).collect();
        let all: BTreeSet<_> = chosen.iter().chain(view.status.record.iter().map(|entry| &entry.place.store)).collect();
        let mut access: BTreeMap<_, _> =
            all.into_iter().map(|id| (id.clone(), store::access(id, &key.namespace, facts, &ungated))).collect();
        let foreign = if access.is_empty() {
            !settings.serves("") || (!view.stores.is_empty() && served(view, settings).next().is_none())
        } else {
            access.values().all(|access| *access == Access::Foreign)
        };
        access.retain(|_, access| *access != Access::Foreign);
        chosen.retain(|id| access.contains_key(id));
        let generator = view.generator(key, facts, settings);
        Self { now, key, facts, view, chosen, access, generator, foreign: foreign || generator.is_foreign() }
    }

    pub fn deletes(&self) -> bool {
        self.view.deletion == PushDeletionPolicy::Delete
    }

    /// Whether a place must be in the record before it is written to: to be deleted after a crash, to be told from
    /// a value that `IfNotExists` found there, or because a record that fails afterwards would cost random values.
    pub fn records_first(&self, plan: &Plan, prepared: &Prepared) -> bool {
        self.deletes() || plan.update == UpdatePolicy::IfNotExists || prepared.making != Making::Repeatable
    }

    /// Whether a store or a source is picked by its labels.
    pub fn selects(&self) -> bool {
        self.view.stores.iter().any(|choice| matches!(choice.pick, Pick::Labelled(_)))
            || matches!(self.view.plan, Ok(Plan { origin: Origin::Secrets(Pick::Labelled(_)), .. }))
    }

    pub fn outbox(&self) -> Option<&'a Meta> {
        self.facts.get(&self.view.outbox(self.key))?.meta()
    }

    pub fn namespace_is_terminating(&self) -> bool {
        self.facts.get(&namespace(self.key)).and_then(Fact::meta).is_some_and(|meta| meta.deleting)
    }

    fn store(&self, id: &Id) -> Option<&'a store::View> {
        self.facts.get(id)?.store().map(|store| &**store)
    }

    pub fn labelled_stores(&self) -> Vec<(Id, StringMap)> {
        self.chosen.iter().filter_map(|id| Some((id.clone(), self.store(id)?.labels.clone()))).collect()
    }

    /// Whether a chosen store may be pushed to. Deleting from it asks for less.
    pub fn writable(&self, id: &Id) -> Access {
        let refuse = |cause, why| Access::Refused(Failure::new(cause, format_args!("{id} {why}")));
        let access = self.access.get(id).cloned().unwrap_or(Access::Foreign);
        match self.store(id) {
            Some(store) if store.meta.deleting => refuse(
                Cause::Misconfigured,
                "is being deleted, and stays for as long as a PushSecret with deletionPolicy Delete refers to it",
            ),
            Some(store) if store.config.as_ref().is_ok_and(|config| config.capabilities == Capabilities::ReadOnly) => {
                refuse(Cause::Unsupported, "is read-only")
            }
            _ => access,
        }
    }

    /// A store that could still vanish before what is pushed through it has been deleted.
    pub fn unprotected_store(&self) -> Option<&Id> {
        self.chosen.iter().filter(|_| self.deletes()).find(|id| {
            self.store(id).is_some_and(|store| store.finalizer == Finalizer::Release)
                && matches!(self.writable(id), Access::Granted(_))
        })
    }

    /// A selector on a kind that cannot be listed matches nothing, which must not pass for a choice.
    pub fn unlisted(&self) -> Option<&'a Failure> {
        self.view.stores.iter().find_map(|choice| self.facts.unavailable(&choice.source))
    }

    /// `sources` is [`Self::sources`] as it was at the last success, if this process has seen one.
    pub fn due(&self, plan: &Plan, sources: Option<u64>, stock: Stock, spent_outbox: Option<u64>) -> Due {
        let status = &self.view.status;
        let Some(synced) = &status.synced else { return Due::Now(Why::New) };
        if synced.revision != self.view.revision {
            return Due::Now(Why::Edited);
        }
        // Under `IfNotExists` a new credential would replace nothing.
        let renewal = self.generator.renewal(synced.at).filter(|_| plan.update == UpdatePolicy::Replace);
        let next = plan.interval.map(|interval| (synced.at + interval).min(renewal.unwrap_or(Time(i64::MAX))));
        // Nothing but its own interval or lease reruns a generator.
        let follows = next.is_some() && !plan.is_generated();
        // A label or an annotation can be taken back, after its pass has failed or was cut short.
        let is_held = self.outbox().is_some_and(|outbox| Some(outbox.version) != spent_outbox);
        if next.is_some_and(|next| next <= self.now || synced.at > self.now) {
            Due::Now(if renewal == next { Why::Expiring } else { Why::Interval })
        } else if follows && sources.is_some_and(|before| before != self.sources()) {
            Due::Now(Why::SourceChanged)
        } else if stock == Stock::Disturbed || (self.is_failing() && !plan.is_generated()) {
            Due::Now(Why::Retry)
        } else if is_held && plan.is_generated() {
            Due::Now(Why::Unfinished)
        } else if self.is_failing() {
            Due::Recovered
        } else if follows && sources.is_none() {
            Due::Now(Why::Started)
        } else {
            next.map_or(Due::Never, Due::At)
        }
    }

    /// Values that were made at this time or before are due to be replaced, so the outbox must not supply them.
    pub fn spent(&self, plan: &Plan) -> Option<Time> {
        let leases =
            self.facts.of(&Source::GeneratorState).filter_map(|(_, fact)| fact.generator_state()?.lease.as_ref());
        let ending = leases
            .map(|lease| lease.pass)
            .filter(|pass| self.generator.renewal(*pass).is_some_and(|at| at <= self.now));
        ending.chain(plan.interval.map(|interval| self.now - interval)).max()
    }

    pub fn is_failing(&self) -> bool {
        self.view.status.ready.as_ref().is_none_or(|ready| !ready.ok)
    }

    /// Changes with the choice of stores, their specs and their labels, which `dataTo` selects by.
    pub fn stores(&self) -> u64 {
        let stores = self.chosen.iter().map(|id| self.store(id));
        let stores = stores.map(|store| store.map(|store| (&store.meta.uid, store.meta.generation, &store.labels)));
        digest(&stores.collect::<Vec<_>>())
    }

    /// Changes when [`Self::stores`], a source Secret or a template source does.
    pub fn sources(&self) -> u64 {
        let objects = self.followed().map(|(id, fact)| (id, fact.meta().map(|meta| meta.version)));
        digest(&(self.stores(), objects.collect::<Vec<_>>()))
    }

    /// How many source Secrets the watch shows.
    pub fn secrets(&self) -> usize {
        let need = self.view.plan.as_ref().ok().and_then(|plan| source(self.key, plan));
        self.followed().filter(|(id, fact)| need.as_ref().is_some_and(|need| need.covers(id, fact))).count()
    }

    /// Changes when a failed pass has a new chance.
    pub fn circumstances(&self) -> u64 {
        let verdicts: Vec<_> = self.facts.of(&Source::StoreVerdict).collect();
        let sources = (self.sources(), self.generator.versions());
        digest(&(&self.view.revision, &self.access, verdicts, self.unprotected_store(), sources))
    }

    /// Whether the followed objects show a write since the last push.
    pub fn modified_since_sync(&self) -> bool {
        let synced = self.view.status.synced.as_ref().map(|synced| synced.at);
        self.followed().any(|(_, fact)| fact.referent().is_some_and(|object| object.modified > synced))
    }

    fn followed(&self) -> impl Iterator<Item = (&'a Id, &'a Fact)> + use<'a> {
        let needs = self.view.plan.as_ref().map_or(Vec::new(), |plan| followed(self.key, plan));
        self.facts.iter().filter(move |(id, fact)| {
            !id.key.name.starts_with(OUTBOX_PREFIX) && needs.iter().any(|need| need.covers(id, fact))
        })
    }
}
