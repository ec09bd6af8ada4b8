//! A Bundle and its targets, cut down to what decisions depend on.

use bursar_api::selector::LabelSelector;
use serde::{Deserialize, Serialize};

use crate::{
    Failure, Fingerprint, Id, Key, Name, Need, Ready, Sealed, Source,
    object::{Controller, Meta},
    trust::{Certificate, Lookup},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub meta: Meta,
    /// The failure is whatever makes the spec unusable.
    pub plan: Result<Plan, Failure>,
    pub status: Status,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// What the content is built from, with inline PEM and passwords.
    pub spec: Sealed,
    pub sources: Vec<ObjectSource>,
    pub lookups: Vec<Lookup>,
    pub targets: Vec<Kind>,
    pub namespaces: LabelSelector,
}

/// Of a source or of a target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Kind {
    ConfigMap,
    Secret,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ObjectSource {
    Named(Kind, Name),
    Selected(Kind, LabelSelector),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub synced: Option<Ready>,
    pub observed_generation: i64,
    pub default_cas: Option<Name>,
}

/// A ConfigMap or Secret that is, or could be, some Bundle's target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub meta: Meta,
    /// The Bundle that its label names, if that is also its own name.
    pub bundle: Option<Name>,
    pub controller: Option<Controller>,
    /// Stands for its hash annotation and for the fields that our field manager still owns. Whoever changes or removes
    /// a field takes it from us, so drift shows without a look at the data.
    pub stamp: Fingerprint,
}

/// What a build makes, once for all namespaces.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Content {
    /// The fingerprint of each is the [`Target::stamp`] of a target that holds it. The first of a kind is the one to
    /// write; a target that holds a later one is left as it is.
    pub bodies: Vec<(Kind, Sealed)>,
    pub certificates: Vec<Certificate>,
    pub default_cas: Option<Name>,
}

impl Kind {
    pub fn sources(self) -> Source {
        match self {
            Self::ConfigMap => Source::ConfigMap,
            Self::Secret => Source::Secret,
        }
    }

    pub fn targets(self) -> Source {
        match self {
            Self::ConfigMap => Source::BundleConfigMap,
            Self::Secret => Source::BundleSecret,
        }
    }

    /// Targets have their Bundle's name.
    pub fn target(self, namespace: &Name, bundle: &Id) -> Id {
        self.targets().at(Key::new(namespace.clone(), bundle.key.name.clone()))
    }
}

impl ObjectSource {
    pub fn need(&self, namespace: &Name) -> Need {
        match self {
            Self::Named(kind, name) => Need::One(kind.sources().at(Key::new(namespace.clone(), name.clone()))),
            Self::Selected(kind, selector) => Need::selected(kind.sources(), Some(namespace.clone()), selector.clone()),
        }
    }
}

impl Target {
    pub fn is_controlled_by(&self, uid: &Name) -> bool {
        self.controller.as_ref().is_some_and(|owner| owner.uid == *uid)
    }

    /// Whether the Bundle of its name may write it. The label hands over an object that has no controller, or that an
    /// earlier Bundle left behind. Anything else would be deleted along with the Bundle, so it is left alone.
    pub fn yields_to(&self, uid: &Name) -> bool {
        let is_bundle = |owner: &Controller| (&*owner.group, &*owner.kind) == ("trust.cert-manager.io", "Bundle");
        self.is_controlled_by(uid) || (self.bundle.is_some() && self.controller.as_ref().is_none_or(is_bundle))
    }
}
