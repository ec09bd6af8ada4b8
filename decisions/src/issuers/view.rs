//! A FederationDomain, cut down to what decisions depend on.

use std::sync::Arc;

use bursar_api::federation_domain::TokenGrant;
use serde::{Deserialize, Serialize};

use crate::{Failure, Name, Time, object::Meta};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub meta: Meta,
    pub spec: Result<Spec, Failure>,
    pub grants: Result<Arc<[TokenGrant]>, Failure>,
    pub status: Status,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    pub issuer: Name,
    pub tls_secret: Option<Name>,
    pub has_identity_providers: bool,
}

/// A CRD may keep only the summary, or only the phase and conditions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub summary: Option<Summary>,
    pub phase: Name,
    /// Sorted by type.
    pub conditions: Vec<Condition>,
    pub keys_secret: Option<Name>,
}

/// `status`, `message` and `lastUpdateTime`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub status: Name,
    pub message: Name,
    pub updated: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Condition {
    pub r#type: Name,
    /// `None` is Unknown.
    pub holds: Option<bool>,
    pub reason: Name,
    pub message: Name,
    pub since: Time,
    pub generation: i64,
}

impl Status {
    pub fn condition(&self, r#type: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| &*condition.r#type == r#type)
    }

    /// Whether this stored status says what `wanted` does, in each form that the CRD keeps.
    pub(super) fn says(&self, wanted: &Self) -> bool {
        let summary = self.summary.is_some().then(|| self.summary == wanted.summary);
        let conditions =
            (!self.conditions.is_empty()).then(|| self.phase == wanted.phase && self.conditions == wanted.conditions);
        summary.into_iter().chain(conditions).min() == Some(true) && self.keys_secret == wanted.keys_secret
    }
}
