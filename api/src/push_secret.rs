//! `PushSecret`: which values of this cluster go to which stores.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    external_secret::{GeneratorRef, RegexpRewrite, StoreKind, TransformRewrite},
    meta::Condition,
    selector::LabelSelector,
    template::Template,
};

/// Which values of this cluster go to which stores.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PushSecretSpec {
    /// A Go duration. Zero turns periodic pushes off.
    #[schemars(extend("default" = "1h0m0s"))]
    pub refresh_interval: Option<String>,
    pub secret_store_refs: Vec<PushStoreRef>,
    pub update_policy: UpdatePolicy,
    pub deletion_policy: PushDeletionPolicy,
    pub selector: PushSource,
    /// Single values, pushed to every store. They win over `dataTo` for the same source key.
    pub data: Vec<PushData>,
    /// Sets of values, each for some of the stores.
    pub data_to: Vec<DataTo>,
    /// Lays rendered keys over the source's before anything is pushed.
    pub template: Option<Template>,
}

/// One store by name, or all that carry some labels.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PushStoreRef {
    pub name: String,
    pub label_selector: Option<LabelSelector>,
    pub kind: StoreKind,
}

/// Whether a remote value that exists is overwritten.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum UpdatePolicy {
    #[default]
    Replace,
    IfNotExists,
}

/// What becomes of a remote value when its entry, its source or the PushSecret goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum PushDeletionPolicy {
    Delete,
    #[default]
    None,
}

/// Where the values come from.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PushSource {
    pub secret: Option<SourceSecret>,
    pub generator_ref: Option<GeneratorRef>,
}

/// One Secret by name, or all that carry some labels, in the PushSecret's namespace.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SourceSecret {
    pub name: String,
    pub selector: Option<LabelSelector>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PushData {
    pub r#match: Match,
    /// Settings of the remote secret, in the provider's own terms.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Value>,
    #[serde(default)]
    pub conversion_strategy: PushConversion,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Match {
    /// Empty pushes all keys, as one JSON object.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub secret_key: String,
    pub remote_ref: PushRemoteRef,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PushRemoteRef {
    pub remote_key: String,
    /// Sets one member of the remote secret and leaves the others.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub property: String,
}

/// `ReverseUnicode` turns each `_U<hex>_` in a source key back into its character.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum PushConversion {
    #[default]
    None,
    ReverseUnicode,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct DataTo {
    /// Which of `secretStoreRefs` this entry is for.
    pub store_ref: Option<PushStoreRef>,
    /// Bundles the matched keys into one JSON object under this name. Without it, each is pushed by itself.
    pub remote_key: String,
    pub r#match: Option<KeyMatch>,
    /// Turns a source key into its remote key.
    pub rewrite: Vec<PushRewrite>,
    /// Settings of the remote secrets, in the provider's own terms.
    pub metadata: Option<Value>,
    pub conversion_strategy: PushConversion,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct KeyMatch {
    /// Unanchored, in RE2 syntax. Empty matches every key.
    pub regexp: String,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PushRewrite {
    pub regexp: Option<RegexpRewrite>,
    pub transform: Option<TransformRewrite>,
}

/// Entries by `<Kind>/<store>`, and then by `<remoteKey>` or `<remoteKey>/<property>`.
pub type SyncedPushSecrets = BTreeMap<String, BTreeMap<String, PushData>>;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PushSecretStatus {
    /// When the last successful pass began.
    #[schemars(extend("format" = "date-time"))]
    pub refresh_time: Option<String>,
    /// The generation and the hash of labels and annotations that were last synced.
    pub synced_resource_version: String,
    /// A keyed fingerprint of what was last pushed, which saves a restart from asking the stores.
    pub synced_inputs: String,
    /// What this PushSecret has pushed, or is about to.
    pub synced_push_secrets: SyncedPushSecrets,
    pub conditions: Vec<Condition>,
}
