//! What the ExternalSecret machine asks of the shell, and what comes back.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Live, Read, Status};
use crate::{
    Failure, Fingerprint, Id, Name, Sealed, Time, Urgency,
    object::{Finalizer, Meta},
    store::Connection,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Effect {
    /// Read the providers and render.
    Fetch(Box<Fetch>),
    /// Read the target from the API server.
    Inspect {
        target: Id,
    },
    Write(Box<Write>),
    Delete {
        target: Id,
        meta: Meta,
    },
    /// `spec` is the one whose revision `status` names as synced, when that is new.
    WriteStatus {
        version: u64,
        status: Status,
        spec: Option<Sealed>,
        binding: Option<Name>,
    },
    SetFinalizer {
        version: u64,
        finalizer: Finalizer,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fetch {
    pub why: Why,
    pub spec: Sealed,
    /// One for each of the view's stores.
    pub connections: Vec<Connection>,
    pub reads: Vec<Read>,
    /// A read may be shared if it began at this time or later.
    pub not_before: Time,
    /// When the pass began, for the record of a lease.
    pub began: Time,
    /// The inputs that the target is known to be rendered from. If they come up again, nothing is rendered.
    pub rendered_from: Option<Fingerprint>,
}

/// Why a pass began.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Why {
    New,
    /// The spec, a label or an annotation changed, as with `force-sync`.
    Edited,
    Interval,
    /// Brought forward, to share another object's read.
    Joined,
    TargetMissing,
    /// By this field manager, if known.
    Drift(Option<Name>),
    /// A store's spec, a template source or a followed Secret changed.
    SourceChanged,
    /// The last pass failed.
    Retry,
    Deleting,
    /// The lease of a generated credential is about to end.
    Expiring,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Write {
    pub why: Why,
    pub target: Id,
    pub spec: Sealed,
    /// Whether the ExternalSecret has never been synced, so that nothing can be using older content.
    pub first: bool,
    /// The object to update; with none, one is created.
    pub live: Option<Sealed>,
    /// With none, the data stays and only markers, ownership and foreign keys are put right.
    pub content: Option<Sealed>,
    /// When the pass began, for the stamp.
    pub began: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    Fetched(Result<Arc<Fetched>, Failure>),
    Inspected(Result<Option<Live>, Failure>),
    Written(Result<Written, Failure>),
    Deleted(Result<(), Failure>),
    StatusWritten(Result<(), Failure>),
    FinalizerSet(Result<(), Failure>),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fetched {
    /// Each remote key that has a version, with it.
    pub versions: Vec<(Name, Name)>,
    /// Entries that were skipped because the provider certainly lacks them, such as `spec.data[0] (key=db)`.
    pub missing: Vec<Name>,
    pub inputs: Fingerprint,
    pub product: Product,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Product {
    /// There are no keys, and the deletion policy is not `Merge`.
    #[default]
    Nothing,
    /// The inputs are those of [`Fetch::rendered_from`].
    Unchanged,
    Rendered(Rendered),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rendered {
    pub content: Sealed,
    /// Whether the target must carry a stamp, so that equal content is not enough.
    pub stamped: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Written {
    /// The target's resourceVersion now.
    pub version: u64,
    pub change: Change,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Change {
    /// It was already right, so nothing was sent.
    None,
    Created {
        keys: Vec<Name>,
    },
    /// All three are empty when only metadata changed.
    Updated {
        added: Vec<Name>,
        changed: Vec<Name>,
        removed: Vec<Name>,
    },
}

impl Why {
    pub fn is_repair(&self) -> bool {
        matches!(self, Self::TargetMissing | Self::Drift(_))
    }

    pub fn urgency(&self) -> Urgency {
        match self {
            Self::Interval | Self::Joined | Self::Retry | Self::SourceChanged => Urgency::Refresh,
            Self::Expiring | Self::New | Self::Edited | Self::TargetMissing | Self::Drift(_) | Self::Deleting => {
                Urgency::Change
            }
        }
    }
}
