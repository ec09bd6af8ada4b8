//! `SecretStore` and `ClusterSecretStore`: where secrets live, and who may use the way there.

use std::{borrow::Cow, collections::BTreeMap};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{meta::Condition, selector::LabelSelector};

/// A secret backend, and how to log in to it.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SecretStoreSpec {
    /// The controller class that serves this store. Empty means every class.
    pub controller: String,
    pub provider: ProviderBlock,
    pub retry_settings: Option<RetrySettings>,
    pub refresh_interval: Option<RefreshInterval>,
    /// The namespaces that may use a ClusterSecretStore: any one match is enough. None means all.
    pub conditions: Vec<NamespaceCondition>,
}

/// Settings by provider name, left unparsed for the provider to read. Has no `Debug`: `fake` holds values.
#[derive(Clone, Default, Deserialize)]
#[serde(transparent)]
pub struct ProviderBlock(pub BTreeMap<String, Box<RawValue>>);

impl JsonSchema for ProviderBlock {
    fn schema_name() -> Cow<'static, str> {
        "ProviderBlock".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "Exactly one provider, by name, with its settings.",
            "type": "object",
            "minProperties": 1,
            "maxProperties": 1,
            "x-kubernetes-preserve-unknown-fields": true,
        })
    }
}

/// How a request that was throttled, or that got no answer, is repeated within one sync.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RetrySettings {
    pub max_retries: Option<i32>,
    /// A Go duration.
    pub retry_interval: Option<String>,
}

/// How often the store is validated again. Zero means the operator's default.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(untagged, expecting = "refreshInterval must be a number of seconds or a duration")]
pub enum RefreshInterval {
    Seconds(i64),
    /// A Go duration.
    Duration(String),
}

impl JsonSchema for RefreshInterval {
    fn schema_name() -> Cow<'static, str> {
        "RefreshInterval".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "How often the store is validated again: seconds, or a Go duration.",
            "x-kubernetes-int-or-string": true,
        })
    }
}

/// Matches a namespace when any one of its fields does.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NamespaceCondition {
    pub namespace_selector: Option<LabelSelector>,
    pub namespaces: Vec<String>,
    /// Unanchored, in RE2 syntax.
    pub namespace_regexes: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SecretStoreStatus {
    pub conditions: Vec<Condition>,
    pub capabilities: Option<Capabilities>,
}

/// Whether a store can be read from, pushed to, or both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Capabilities {
    ReadOnly,
    WriteOnly,
    ReadWrite,
}
