//! A PushSecret, cut down to what decisions depend on.

use std::fmt;

use bursar_api::{
    meta::StringMap,
    push_secret::{PushDeletionPolicy, UpdatePolicy},
    selector::LabelSelector,
};
use serde::{Deserialize, Serialize};

use crate::{
    Facts, Failure, Fingerprint, Id, Key, Name, Ready, Sealed, Settings, Source, Span, Time,
    external_secret::Generator,
    generator::Used,
    object::{Finalizer, Meta},
};

/// Begins the name of the Secret that holds a generated value until it has been pushed everywhere.
pub const OUTBOX_PREFIX: &str = "bursar-push-";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub meta: Meta,
    pub spec: Sealed,
    /// Stands for the UID and for what upstream calls the resource version, which it holds.
    pub revision: Sealed,
    /// These two are known even if the plan is unusable, so that what was pushed can always be cleaned up.
    pub stores: Vec<Choice>,
    pub deletion: PushDeletionPolicy,
    /// The failure is whatever makes the spec unusable.
    pub plan: Result<Plan, Failure>,
    pub finalizer: Finalizer,
    pub status: Status,
    /// How the stores that it may have to delete through find it; see [`crate::store::tags`].
    pub tags: Vec<Name>,
}

/// An entry of `secretStoreRefs`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub source: Source,
    /// Empty for cluster stores.
    pub namespace: Name,
    pub pick: Pick,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Pick {
    Named(Name),
    Labelled(LabelSelector),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub origin: Origin,
    pub update: UpdatePolicy,
    /// With none, only an edit causes a push.
    pub interval: Option<Span>,
    pub templated: bool,
    /// The ConfigMaps and Secrets of `templateFrom`.
    pub template_sources: Vec<Id>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Origin {
    Secrets(Pick),
    Generator(Generator),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub ready: Option<Ready>,
    pub synced: Option<Synced>,
    /// Stands for all that the last push was made from. Absent also where the CRD prunes it.
    pub inputs: Option<Fingerprint>,
    /// All that has been pushed, sorted by place. Under `Delete`, nothing is written to a place before it is here.
    pub record: Vec<Entry>,
}

/// The last pass that succeeded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Synced {
    pub revision: Sealed,
    pub at: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub place: Place,
    /// The entry as the status shows it.
    pub detail: Sealed,
}

/// Where a value goes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub store: Id,
    /// The remote namespace, where an entry's metadata overrides the store's.
    pub scope: Name,
    pub key: Name,
    /// Empty for the whole remote secret.
    pub property: Name,
}

impl View {
    /// Whether it may yet have to delete something through `store`.
    pub fn depends_on(&self, store: &Id, labels: &StringMap) -> bool {
        self.deletion == PushDeletionPolicy::Delete
            && (self.stores.iter().any(|choice| choice.covers(store, labels))
                || self.status.record.iter().any(|entry| entry.place.store == *store))
    }

    pub fn generator<'a>(&'a self, own: &'a Key, facts: &'a Facts, settings: &'a Settings) -> Used<'a> {
        let generators = match &self.plan {
            Ok(Plan { origin: Origin::Generator(generator), .. }) => std::slice::from_ref(generator),
            _ => &[],
        };
        Used { generators, namespace: &own.namespace, uid: &self.meta.uid, facts, settings }
    }

    pub fn outbox(&self, own: &Key) -> Id {
        Source::Secret.at(own.sibling(&format!("{OUTBOX_PREFIX}{}", self.meta.uid).into()))
    }
}

impl Choice {
    pub fn covers(&self, store: &Id, labels: &StringMap) -> bool {
        (&self.source, &self.namespace) == (&store.source, &store.key.namespace)
            && match &self.pick {
                Pick::Named(name) => *name == store.key.name,
                Pick::Labelled(selector) => selector.matches(labels),
            }
    }

    pub fn named(&self) -> Option<Id> {
        let Pick::Named(name) = &self.pick else { return None };
        Some(self.source.clone().at(Key::new(self.namespace.clone(), name.clone())))
    }
}

impl Plan {
    pub fn is_generated(&self) -> bool {
        matches!(self.origin, Origin::Generator(_))
    }
}

impl Status {
    pub fn records(&self, place: &Place) -> bool {
        self.record.binary_search_by(|entry| entry.place.cmp(place)).is_ok()
    }

    /// Later entries for a place replace earlier ones.
    pub fn add(&mut self, entries: impl IntoIterator<Item = Entry>) {
        self.record.extend(entries);
        self.record.reverse();
        self.record.sort_by(|a, b| a.place.cmp(&b.place));
        self.record.dedup_by(|a, b| a.place == b.place);
    }
}

impl Place {
    /// The remote secret that it is in.
    pub fn secret(&self) -> (&Id, &Name, &Name) {
        (&self.store, &self.scope, &self.key)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.property.is_empty() {
            write!(f, "property {:?} of ", self.property)?;
        }
        write!(f, "key {:?} of {}", self.key, self.store)
    }
}
