//! The template block that ExternalSecrets and PushSecrets share.
//!
//! Template text counts as a secret value, so the types that hold it have no `Debug`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{external_secret::DecodingStrategy, meta::StringMap};

/// How fetched values become the target's content.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Template {
    /// The Secret's type. Empty keeps the current one.
    pub r#type: String,
    pub engine_version: EngineVersion,
    pub metadata: TemplateMetadata,
    pub merge_policy: MergePolicy,
    /// A template for each key. Wins over `templateFrom`.
    pub data: StringMap,
    pub template_from: Vec<TemplateFrom>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum EngineVersion {
    #[default]
    #[serde(rename = "v2")]
    V2,
}

/// Values are rendered, keys are not.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TemplateMetadata {
    pub annotations: StringMap,
    pub labels: StringMap,
    pub finalizers: Vec<String>,
}

/// Whether fetched keys stay beside the rendered ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum MergePolicy {
    #[default]
    Replace,
    Merge,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct TemplateFrom {
    pub config_map: Option<TemplateRef>,
    pub secret: Option<TemplateRef>,
    pub literal: Option<String>,
    /// `Data` (also when empty), `Annotations` or `Labels`; for a generic target, also a path such as `spec.a[0].b`.
    pub target: String,
    pub values_decoding_strategy: DecodingStrategy,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct TemplateRef {
    pub name: String,
    pub items: Vec<TemplateItem>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TemplateItem {
    pub key: String,
    #[serde(default)]
    pub template_as: TemplateAs,
}

/// Whether an item renders to one value or to a YAML map of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum TemplateAs {
    #[default]
    Values,
    KeysAndValues,
}
