//! An ExternalSecret and its target, cut down to what decisions depend on.

use std::sync::Arc;

use bursar_api::external_secret::{CreationPolicy, DeletionPolicy};
use serde::{Deserialize, Serialize};

use super::Refresh;
use crate::{
    Facts, Failure, Fingerprint, Id, Name, Ready, Sealed, Settings, Source, Time,
    generator::Used,
    object::{Controller, Finalizer, Meta},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub meta: Meta,
    /// The spec, labels and annotations. Its fingerprint is the *revision*: it stands for the UID and for what
    /// upstream calls the resource version.
    pub spec: Sealed,
    /// The stores that it names, even if the plan is unusable: they say whose object it is.
    pub stores: Vec<Id>,
    /// The failure is whatever makes the spec unusable.
    pub plan: Result<Plan, Failure>,
    pub finalizer: Finalizer,
    pub status: Status,
    /// Set for the child of a ClusterExternalSecret.
    pub lineage: Option<Box<crate::fan_out::Lineage>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub target: Id,
    pub creation: CreationPolicy,
    pub deletion: DeletionPolicy,
    pub immutable: bool,
    pub refresh: Refresh,
    /// What is read from providers, sorted and without repeats.
    pub reads: Vec<Read>,
    /// The ConfigMaps and Secrets of `templateFrom`.
    pub template_sources: Vec<Id>,
    pub generators: Vec<Generator>,
    pub restarts: Vec<crate::restart::Workload>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Read {
    /// An index into [`View::stores`].
    pub store: u16,
    /// `None` is a `find`.
    pub key: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Generator {
    pub kind: Name,
    pub name: Name,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub ready: Option<Ready>,
    pub synced: Option<Synced>,
    /// Absent also where the CRD prunes it.
    pub observed_generation: Option<i64>,
}

/// The last pass that succeeded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Synced {
    pub revision: Fingerprint,
    pub at: Time,
}

/// A Secret or a generic target.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub meta: Meta,
    pub controller: Option<Controller>,
    /// Its type, data, labels and annotations, less the markers. Equal to [`Rendered::content`](super::Rendered)
    /// when it holds just that.
    pub content: Fingerprint,
    pub integrity: Integrity,
    /// The field manager that wrote last, unless that was an ExternalSecret.
    pub edited_by: Option<Name>,
    pub stamps: Vec<Stamp>,
}

/// What the markers say of the data.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Integrity {
    #[default]
    Intact,
    /// The hash still fits the keys that were written: others were added, or the managed label was removed.
    Untidy,
    Altered,
    /// The hash fits, but was renewed over a change. Only these writers have looked at their keys since.
    IntactFor(Vec<Name>),
}

/// Written in one request with content that could not be made again, so that it never has to be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    /// The ExternalSecret's UID.
    pub writer: Name,
    pub synced: Synced,
    /// Stands for all that the content was rendered from.
    pub inputs: Fingerprint,
    /// Random, and new whenever a write changes data that was already there. Present until the restarts for it are done.
    pub change: Option<Name>,
    /// Whether the writer's own keys are as it wrote them.
    pub intact: bool,
}

/// A target as a live read found it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Live {
    pub target: Arc<Target>,
    /// Whether this ExternalSecret's field manager has written to it.
    pub written_by_us: bool,
    pub object: Sealed,
}

impl View {
    pub fn generators<'a>(&'a self, object: &'a Id, facts: &'a Facts, settings: &'a Settings) -> Used<'a> {
        let generators = self.plan.as_ref().map_or(&[][..], |plan| &plan.generators);
        Used { generators, namespace: &object.key.namespace, uid: &self.meta.uid, facts, settings }
    }
}

impl Plan {
    pub fn is_generic(&self) -> bool {
        self.target.source != Source::TargetSecret
    }

    /// Whether keys that others wrote are kept.
    pub fn is_shared(&self) -> bool {
        matches!(self.creation, CreationPolicy::Merge | CreationPolicy::CreateOrMerge)
    }
}

impl Integrity {
    pub fn hash_fits(&self) -> bool {
        matches!(self, Self::Intact | Self::IntactFor(_))
    }
}

impl Target {
    pub fn stamp_of(&self, view: &View) -> Option<&Stamp> {
        self.stamps.iter().find(|stamp| stamp.writer == view.meta.uid)
    }

    pub fn is_controlled_by(&self, view: &View) -> bool {
        self.controller.as_ref().is_some_and(|owner| owner.uid == view.meta.uid)
    }
}
