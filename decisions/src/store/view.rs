//! A store, cut down to what decisions depend on.

use bursar_api::{meta::StringMap, selector::LabelSelector, store::Capabilities};
use serde::{Deserialize, Serialize};

use super::Identity;
use crate::{
    Failure, Id, Key, Name, Ready, Sealed, Source, Span,
    object::{Finalizer, Meta},
    trust::Lookup,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub meta: Meta,
    pub labels: StringMap,
    pub class: Name,
    /// What a client is built from.
    pub spec: Sealed,
    /// The failure is whatever makes the spec unusable.
    pub config: Result<Config, Failure>,
    pub status: Status,
    pub finalizer: Finalizer,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Config {
    pub provider: Name,
    pub capabilities: Capabilities,
    pub maintenance: Maintenance,
    /// `None` is the operator's default.
    pub interval: Option<Span>,
    /// A namespace may use a cluster store if any one admits it, or if there are none.
    pub conditions: Vec<Condition>,
    pub references: Vec<Reference>,
    /// Whether the login depends on the consumer's namespace.
    pub referent: bool,
    /// Set when the values are Secrets in this namespace of this very cluster, which can be followed by watch.
    pub local_namespace: Option<Name>,
    /// The ClusterTrustBundles that are trusted beside the store's own CA.
    pub trust: Vec<Lookup>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Maintenance {
    /// Maintained, or the store opts out of the warning.
    Quiet,
    Unmaintained,
    Deprecated,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Condition {
    pub selector: Option<LabelSelector>,
    pub namespaces: Vec<String>,
    pub regexes: Vec<String>,
}

/// An object that the login or the CA is read from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reference {
    pub source: Source,
    /// `None` is the consumer's.
    pub namespace: Option<Name>,
    pub name: Name,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub ready: Option<Ready>,
    pub capabilities: Option<Capabilities>,
}

/// A store's message to its users. There is none while a new identity is being validated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub identity: Identity,
    pub problem: Option<Failure>,
    pub anchors: Vec<Sealed>,
}

impl Config {
    /// With no consumer, the objects that the store itself names; with one, those in the consumer's namespace.
    pub fn credentials(&self, consumer: Option<&Name>) -> impl Iterator<Item = Id> {
        self.references.iter().filter_map(move |reference| {
            let namespace = reference.namespace.as_ref().xor(consumer)?;
            Some(reference.source.clone().at(Key::new(namespace.clone(), reference.name.clone())))
        })
    }
}
