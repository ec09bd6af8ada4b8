//! What the PushSecret machine asks of the shell, and what comes back.

use std::sync::Arc;

use bursar_api::{meta::StringMap, push_secret::UpdatePolicy};
use serde::{Deserialize, Serialize};

use super::{Entry, Place, Status};
use crate::{
    Failure, Fingerprint, Id, Name, Sealed, Time, Urgency,
    object::{Finalizer, Meta},
    store::Connection,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Effect {
    /// Read or generate the source, render it, and work out where each value goes.
    Prepare {
        why: Why,
        stores: Vec<(Id, StringMap)>,
        began: Time,
        /// The outbox is used only if its values were made after this.
        spent: Option<Time>,
    },
    /// Put values that could not be made again into the outbox, where a retry or a restart finds them.
    Hold(Sealed),
    /// Find out what a push would do, and write nothing.
    Rehearse(Box<Batch>),
    Push(Box<Batch>),
    Remove {
        connection: Connection,
        entries: Vec<Entry>,
    },
    /// Delete the outbox.
    Discard(Meta),
    WriteStatus {
        version: u64,
        status: Status,
    },
    SetFinalizer {
        version: u64,
        finalizer: Finalizer,
    },
    /// Release the finalizer, and tell of what is left behind where that outlives the namespace.
    Abandon {
        version: u64,
        message: Name,
    },
}

/// Some of what was prepared for one store.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    pub connection: Connection,
    pub content: Sealed,
    pub places: Vec<Place>,
    pub update: UpdatePolicy,
}

/// Why a pass began.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Why {
    New,
    /// The spec, a label or an annotation changed.
    Edited,
    Interval,
    /// A source Secret, a template source, the choice of stores or a store's spec changed.
    SourceChanged,
    /// Any of those may have changed unseen, as while bursar was not running.
    Started,
    /// The last pass failed.
    Retry,
    Deleting,
    /// The lease of a generated credential is about to end.
    Expiring,
    /// The outbox may hold generated values that only some stores got. No generator is run.
    Unfinished,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    Prepared(Result<Arc<Prepared>, Failure>),
    /// The API server itself says that there is no such Secret.
    SourceMissing(Failure),
    Held(Result<(), Failure>),
    Rehearsed(Progress),
    Pushed(Progress),
    Removed(Progress),
    Discarded(Result<(), Failure>),
    StatusWritten(Result<(), Failure>),
    FinalizerSet(Result<(), Failure>),
    /// For [`Why::Unfinished`]: the outbox is that of a push which was finished.
    NothingHeld,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prepared {
    /// Sorted by place.
    pub entries: Vec<Entry>,
    /// Its fingerprint stands for the revision and for all that the values were made from.
    pub content: Sealed,
    pub making: Making,
    /// How many source Secrets were read.
    pub secrets: usize,
    /// When the values were read or made.
    pub as_of: Time,
}

/// Whether preparing again would give the same values.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Making {
    Repeatable,
    /// Made by a generator or a random template, and so far only in memory.
    Fresh,
    /// Made earlier, and taken from the outbox.
    Held,
}

/// How far one store got. Places that failed, or were not reached, are left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub done: Vec<(Place, Change)>,
    /// The first failure.
    pub failure: Option<Failure>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Change {
    Written,
    /// It was already right, or already gone.
    None,
    /// Left as it is: it exists under `IfNotExists`, or it is not ours to delete.
    Spared,
    Deleted,
}

impl Why {
    pub fn urgency(self) -> Urgency {
        match self {
            Self::Interval | Self::Started | Self::Retry | Self::Unfinished => Urgency::Refresh,
            Self::New | Self::Edited | Self::SourceChanged | Self::Deleting | Self::Expiring => Urgency::Change,
        }
    }
}

impl Prepared {
    /// What the status remembers. `stores` is left out where a change of store must not make new values.
    pub fn inputs(&self, stores: u64) -> Fingerprint {
        let mut inputs = self.content.fingerprint;
        if self.making == Making::Repeatable {
            inputs.0.iter_mut().zip(stores.to_le_bytes()).for_each(|(byte, other)| *byte ^= other);
        }
        inputs
    }
}
