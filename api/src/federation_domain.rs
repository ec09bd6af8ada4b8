//! `FederationDomain`: an OIDC issuer, and who may get its tokens.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub const API_VERSION: &str = "config.supervisor.pinniped.dev/v1alpha1";
/// On a FederationDomain: a YAML list of [`TokenGrant`].
pub const TOKEN_GRANTS: &str = "bursar.dev/token-grants";
/// On a store: the FederationDomain whose tokens it logs in with.
pub const ISSUER: &str = "bursar.dev/issuer";

/// An OIDC issuer of tokens for workloads.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct FederationDomainSpec {
    /// The issuer's HTTPS URL, which tokens carry byte for byte as `iss`.
    pub issuer: String,
    pub tls: Option<Tls>,
    /// For human login, which bursar does not offer. They are kept, and the status says that they are unused.
    pub identity_providers: Vec<Map<String, Value>>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Tls {
    /// A Secret in the same namespace, with `tls.crt` and `tls.key`, for clients that ask for the issuer's hostname.
    pub secret_name: String,
}

/// Holds two forms of the same news: `status`, `message` and `lastUpdateTime`; and `phase` with `conditions`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct FederationDomainStatus {
    /// Success, Duplicate, SameIssuerHostMustUseSameSecret or Invalid.
    pub status: Option<String>,
    pub message: Option<String>,
    #[schemars(extend("format" = "date-time"))]
    pub last_update_time: Option<String>,
    /// Pending, Ready or Error.
    pub phase: Option<String>,
    pub conditions: Vec<DomainCondition>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secrets: Option<DomainSecrets>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DomainCondition {
    pub r#type: String,
    pub status: String,
    #[serde(default)]
    pub reason: String,
    #[serde(default)]
    pub message: String,
    #[schemars(extend("format" = "date-time"))]
    pub last_transition_time: Option<String>,
    #[serde(default)]
    pub observed_generation: i64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DomainSecrets {
    /// The Secret that holds the signing keys.
    pub jwks: SecretName,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SecretName {
    pub name: String,
}

/// Lets one ServiceAccount get tokens for these audiences. Everything is matched exactly.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TokenGrant {
    pub namespace: String,
    pub service_account: String,
    pub audiences: Vec<String>,
}
