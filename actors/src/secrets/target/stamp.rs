//! The stamp: an annotation, written with the content, that says which pass wrote it and from what.

use std::collections::BTreeSet;

use bursar_api::meta::StringMap;
use bursar_decisions::{
    Key,
    external_secret::{self, Synced},
};
use serde::{Deserialize, Serialize};

use super::Snapshot;
use crate::{
    secrets::{markers, spec},
    shell::Keyring,
};

/// Stored in clusters, so fields may be added but not changed.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stamp {
    pub uid: String,
    pub resource_version: String,
    pub time: String,
    pub inputs: String,
    /// Random, so that it can go on a pod template without telling anything of the values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The writer's own keys. A custom resource has none, and is judged as a whole.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keys: Option<BTreeSet<String>>,
    /// Unkeyed like the data-hash beside it, so that losing the fingerprint key does not make targets look damaged.
    pub hash: String,
}

impl Stamp {
    /// Each writer of a shared target has its own.
    pub fn annotation(writer: &Key) -> String {
        format!("{}{}", markers::STAMP_PREFIX, markers::created_by(&writer.namespace, &writer.name))
    }

    pub fn parse(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    pub fn all(annotations: &StringMap) -> impl Iterator<Item = Self> {
        annotations
            .iter()
            .filter(|(key, _)| key.starts_with(markers::STAMP_PREFIX))
            .filter_map(|(_, text)| Self::parse(text))
    }

    pub fn hash_in(&self, target: &Snapshot) -> String {
        self.keys.as_ref().map_or_else(|| target.hash.clone(), |keys| target.hash_of(keys))
    }

    pub fn fact(self, target: &Snapshot, keyring: &Keyring) -> Option<external_secret::Stamp> {
        // The restarts leave their revision beside the stamp when they are through.
        let is_done = |revision: &String| target.metadata.annotations.values().any(|value| value == revision);
        Some(external_secret::Stamp {
            synced: Synced {
                revision: spec::revision(keyring, &self.uid, &self.resource_version),
                at: self.time.parse().ok()?,
            },
            inputs: self.inputs.parse().ok()?,
            intact: self.hash_in(target) == self.hash,
            writer: self.uid.into(),
            change: self.revision.filter(|revision| !is_done(revision)).map(Into::into),
        })
    }
}
