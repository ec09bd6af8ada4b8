//! The reasons and messages of an ExternalSecret's condition and Events, which are upstream's.

use serde::{Deserialize, Serialize};

use super::{Plan, Status};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Success {
    Synced,
    Retained,
    Deleted,
    Missing,
}

/// The part of a pass that failed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    Spec,
    Fetch,
    Render,
    Inspect,
    Write,
    Delete,
    Orphans,
    Immutable,
    OtherExternalSecret,
    OtherController,
}

impl Success {
    pub fn reason(self, generic: bool) -> &'static str {
        match (self, generic) {
            (Self::Synced | Self::Retained, false) => "SecretSynced",
            (Self::Synced | Self::Retained, true) => "ResourceSynced",
            (Self::Deleted, false) => "SecretDeleted",
            (Self::Deleted, true) => "ResourceDeleted",
            (Self::Missing, false) => "SecretMissing",
            (Self::Missing, true) => "ResourceMissing",
        }
    }

    pub fn message(self, generic: bool) -> &'static str {
        match (self, generic) {
            (Self::Synced, _) => "secret synced",
            (Self::Retained, _) => "secret retained due to DeletionPolicy=Retain",
            (Self::Deleted, _) => "secret deleted due to DeletionPolicy=Delete",
            (Self::Missing, false) => "secret will not be created due to CreationPolicy=Merge",
            (Self::Missing, true) => "resource will not be created due to CreationPolicy=Merge",
        }
    }

    /// Whether `status` tells of this one.
    pub fn is(self, status: &Status) -> bool {
        let Some(ready) = &status.ready else { return false };
        let has_reason = [false, true].iter().any(|generic| self.reason(*generic) == &*ready.reason);
        let is_retained = *ready.message == *Self::Retained.message(false);
        has_reason && is_retained == (self == Self::Retained)
    }
}

impl Stage {
    pub fn reason(generic: bool) -> &'static str {
        if generic { "ResourceSyncedError" } else { "SecretSyncedError" }
    }

    pub fn message(self, generic: bool) -> &'static str {
        match (self, generic) {
            (Self::Spec, false) => "invalid ExternalSecret",
            (Self::Spec, true) => "invalid generic target",
            (Self::Fetch, _) => "could not get secret data from provider",
            (Self::Render, true) => "could not apply template to manifest",
            (Self::Inspect, true) => "could not get target resource",
            (Self::Render | Self::Inspect, false) | (Self::Write, _) => "could not update secret",
            (Self::Delete, false) => "could not delete secret",
            (Self::Delete, true) => "could not delete resource",
            (Self::Orphans, _) => "could not delete orphaned secrets",
            (Self::Immutable, _) => "could not update secret, target is immutable",
            (Self::OtherExternalSecret, _) => "target is owned by another ExternalSecret",
            (Self::OtherController, _) => "failed to take ownership of target secret",
        }
    }
}

/// The message of a `Created`, `Updated` or `Deleted` Event.
pub fn happened(reason: &str, plan: &Plan, to_a_secret: &str) -> String {
    if plan.is_generic() {
        format!("{reason} {} {}", plan.target.source.kind(), plan.target.key.name)
    } else {
        to_a_secret.into()
    }
}
