//! Generators, which make values in place of reading them, and `GeneratorState`, which records what must be undone.
//!
//! The generators that log in somewhere share their settings with the providers, which read them.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::meta::StringMap;

pub const API_VERSION: &str = "generators.external-secrets.io/v1alpha1";
pub const CLUSTER_GENERATOR: &str = "ClusterGenerator";

/// The kinds that bursar runs, each with its field in a ClusterGenerator's `spec.generator`.
pub const KINDS: [(&str, &str); 12] = [
    ("ACRAccessToken", "acrAccessTokenSpec"),
    ("ECRAuthorizationToken", "ecrAuthorizationTokenSpec"),
    ("Fake", "fakeSpec"),
    ("GCRAccessToken", "gcrAccessTokenSpec"),
    ("GithubAccessToken", "githubAccessTokenSpec"),
    ("MFA", "mfaSpec"),
    ("Password", "passwordSpec"),
    ("SSHKey", "sshKeySpec"),
    ("STSSessionToken", "stsSessionTokenSpec"),
    ("UUID", "uuidSpec"),
    ("VaultDynamicSecret", "vaultDynamicSecretSpec"),
    ("Webhook", "webhookSpec"),
];

/// Whether a `generatorRef` may name this kind.
pub fn is_supported(kind: &str) -> bool {
    kind == CLUSTER_GENERATOR || KINDS.iter().any(|(known, _)| *known == kind)
}

/// Random passwords.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct PasswordSpec {
    /// In characters, before any encoding. Zero means 24.
    #[schemars(extend("default" = 24))]
    pub length: usize,
    /// The exact number of digits. The default is a quarter of the length.
    pub digits: Option<usize>,
    /// The exact number of symbols. The default is a quarter of the length.
    pub symbols: Option<usize>,
    pub symbol_characters: String,
    pub no_upper: bool,
    /// Whether a character may appear more than once.
    pub allow_repeat: bool,
    /// One password is made for each. The default is `password`.
    pub secret_keys: Vec<String>,
    pub encoding: Encoding,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Encoding {
    #[default]
    Raw,
    Hex,
    Base32,
    Base64,
    Base64Url,
}

/// An SSH key pair in OpenSSH's formats.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct SshKeySpec {
    pub key_type: KeyType,
    /// In bits: 2048 (the default), 3072, 4096 or 8192 for rsa; 256 (the default), 384 or 521 for ecdsa.
    pub key_size: Option<u32>,
    pub comment: String,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum KeyType {
    #[default]
    Rsa,
    Ecdsa,
    Ed25519,
}

/// Fixed values, for tests.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FakeSpec {
    /// The controller class that serves this generator's users. Empty means every class.
    pub controller: String,
    pub data: StringMap,
}

/// A generator that any namespace may use. Its references point into the user's namespace.
#[derive(Clone, Deserialize, JsonSchema)]
pub struct ClusterGeneratorSpec {
    pub kind: String,
    /// That kind's spec, under a field such as `passwordSpec`.
    pub generator: Map<String, Value>,
}

/// Something that a generator made at a provider, and that is revoked when it is no longer used.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct GeneratorStateSpec {
    /// When it will be revoked. Absent while it is in use.
    #[schemars(extend("format" = "date-time"))]
    pub garbage_collection_deadline: Option<String>,
    /// The generator, as far as revoking needs it.
    pub resource: Value,
    pub state: Value,
}
