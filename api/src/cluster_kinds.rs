//! `ClusterExternalSecret` and `ClusterPushSecret`: one object in each of many namespaces.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    meta::{Condition, StringMap},
    selector::LabelSelector,
};

/// An ExternalSecret for every namespace that any of the selectors or `namespaces` chooses.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterExternalSecretSpec {
    pub external_secret_spec: Map<String, Value>,
    /// The default is this object's name.
    pub external_secret_name: String,
    pub external_secret_metadata: ChildMetadata,
    pub namespace_selector: Option<LabelSelector>,
    pub namespace_selectors: Vec<LabelSelector>,
    pub namespaces: Vec<String>,
    /// Has no effect: namespaces and ExternalSecrets are watched.
    pub refresh_time: Option<String>,
}

/// A PushSecret for every namespace that any of the selectors chooses.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterPushSecretSpec {
    pub push_secret_spec: Map<String, Value>,
    /// The default is this object's name.
    pub push_secret_name: String,
    pub push_secret_metadata: ChildMetadata,
    pub namespace_selectors: Vec<LabelSelector>,
    /// Has no effect: namespaces and PushSecrets are watched.
    pub refresh_time: Option<String>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ChildMetadata {
    pub labels: StringMap,
    pub annotations: StringMap,
}

/// Of both kinds. Each has only its own name field.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct FanOutStatus {
    pub external_secret_name: Option<String>,
    pub push_secret_name: Option<String>,
    pub provisioned_namespaces: Vec<String>,
    pub failed_namespaces: Vec<NamespaceFailure>,
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NamespaceFailure {
    pub namespace: String,
    pub reason: String,
}
