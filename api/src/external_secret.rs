//! `ExternalSecret`: which remote values go into which target, and when.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    meta::{Condition, StringMap},
    template::Template,
};

/// Which remote values go into which target, and when.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ExternalSecretSpec {
    /// The store of every entry that has no `sourceRef`.
    pub secret_store_ref: Option<StoreRef>,
    pub target: Target,
    pub refresh_policy: RefreshPolicy,
    /// A Go duration. Zero turns periodic refreshes off.
    #[schemars(extend("default" = "1h0m0s"))]
    pub refresh_interval: Option<String>,
    pub sync_windows: Option<SyncWindows>,
    /// Single values. They win over `dataFrom`.
    pub data: Vec<Data>,
    /// Sets of values. Later entries win.
    pub data_from: Vec<DataFrom>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct StoreRef {
    pub name: String,
    pub kind: StoreKind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub enum StoreKind {
    #[default]
    #[serde(alias = "")]
    SecretStore,
    ClusterSecretStore,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Target {
    /// Defaults to the ExternalSecret's name.
    pub name: String,
    pub creation_policy: CreationPolicy,
    pub deletion_policy: DeletionPolicy,
    pub template: Option<Template>,
    /// Write an object of this kind in place of a Secret.
    pub manifest: Option<Manifest>,
    pub immutable: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Manifest {
    pub api_version: String,
    pub kind: String,
}

/// Whether the target is created, owned, and shared with other writers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum CreationPolicy {
    #[default]
    Owner,
    Orphan,
    Merge,
    None,
    CreateOrMerge,
}

/// What becomes of the target when the provider has no values left.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    Delete,
    Merge,
    #[default]
    Retain,
}

/// When the provider is read again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum RefreshPolicy {
    CreatedOnce,
    #[default]
    Periodic,
    OnChange,
}

/// Times, in UTC, at which periodic refreshes may or may not happen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SyncWindows {
    pub kind: WindowKind,
    pub windows: Vec<SyncWindow>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum WindowKind {
    Allow,
    Deny,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SyncWindow {
    /// Five cron fields, or a descriptor such as `@daily`.
    pub schedule: String,
    pub duration: String,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Data {
    #[schemars(regex(pattern = r"^[-._a-zA-Z0-9]+$"), length(max = 253))]
    pub secret_key: String,
    pub remote_ref: RemoteRef,
    pub source_ref: Option<SourceRef>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RemoteRef {
    pub key: String,
    #[serde(default)]
    pub property: String,
    #[serde(default)]
    pub version: String,
    #[serde(default)]
    pub metadata_policy: MetadataPolicy,
    #[serde(default)]
    pub conversion_strategy: ConversionStrategy,
    #[serde(default)]
    pub decoding_strategy: DecodingStrategy,
    #[serde(default)]
    pub null_byte_policy: NullBytePolicy,
}

/// `Fetch` reads the remote secret's tags or metadata in place of its value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum MetadataPolicy {
    #[default]
    None,
    Fetch,
}

/// How characters that a Secret key cannot hold are replaced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum ConversionStrategy {
    #[default]
    Default,
    Unicode,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum DecodingStrategy {
    Auto,
    Base64,
    #[serde(rename = "Base64URL")]
    Base64Url,
    #[default]
    None,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum NullBytePolicy {
    #[default]
    Ignore,
    Fail,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SourceRef {
    pub store_ref: Option<StoreRef>,
    pub generator_ref: Option<GeneratorRef>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GeneratorRef {
    pub api_version: Option<String>,
    pub kind: String,
    pub name: String,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct DataFrom {
    pub extract: Option<RemoteRef>,
    pub find: Option<Find>,
    pub rewrite: Vec<Rewrite>,
    pub source_ref: Option<SourceRef>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Find {
    pub path: Option<String>,
    pub name: Option<FindName>,
    pub tags: StringMap,
    pub conversion_strategy: ConversionStrategy,
    pub decoding_strategy: DecodingStrategy,
    pub null_byte_policy: NullBytePolicy,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FindName {
    /// Unanchored, in RE2 syntax.
    pub regexp: String,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Rewrite {
    pub merge: Option<MergeRewrite>,
    pub regexp: Option<RegexpRewrite>,
    pub transform: Option<TransformRewrite>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct RegexpRewrite {
    pub source: String,
    pub target: String,
}

#[derive(Clone, Deserialize, JsonSchema)]
pub struct TransformRewrite {
    /// Renders the new key; `.value` is the old one.
    pub template: String,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MergeRewrite {
    pub into: String,
    pub priority: Vec<String>,
    pub priority_policy: PriorityPolicy,
    pub conflict_policy: ConflictPolicy,
    pub strategy: MergeStrategy,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum PriorityPolicy {
    IgnoreNotFound,
    #[default]
    Strict,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum ConflictPolicy {
    Ignore,
    #[default]
    Error,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum MergeStrategy {
    #[default]
    Extract,
    #[serde(rename = "JSON")]
    Json,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ExternalSecretStatus {
    /// When the last successful pass began.
    #[schemars(extend("format" = "date-time"))]
    pub refresh_time: Option<String>,
    /// The generation and the hash of labels and annotations that were last synced.
    pub synced_resource_version: String,
    pub observed_generation: Option<i64>,
    pub conditions: Vec<Condition>,
    pub binding: Binding,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Binding {
    pub name: String,
}
