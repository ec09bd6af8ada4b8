//! trust-manager's Bundle, ClusterTrustBundles, and the annotation that refers to the latter.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{meta::StringMap, selector::LabelSelector};

/// On a Bundle or a store: a YAML list of [`TrustBundleRef`].
pub const TRUST_BUNDLES_ANNOTATION: &str = "bursar.dev/cluster-trust-bundles";

/// Gathers CA certificates and delivers them to namespaces.
#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct BundleSpec {
    /// Where the certificates come from.
    #[schemars(length(min = 1, max = 100))]
    pub sources: Vec<BundleSource>,
    /// Where they go. Each target has the Bundle's name.
    #[serde(default)]
    pub target: BundleTarget,
}

/// Exactly one field is set.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct BundleSource {
    /// ConfigMaps in the trust namespace.
    pub config_map: Option<ObjectSource>,
    /// Secrets in the trust namespace.
    pub secret: Option<ObjectSource>,
    /// PEM text.
    #[schemars(length(min = 1, max = 1_048_576))]
    pub in_line: Option<String>,
    /// The package of public CAs that the operator was started with.
    #[serde(rename = "useDefaultCAs")]
    pub use_default_cas: Option<bool>,
}

/// Objects by `name` or by `selector`, and of each either one `key` or all.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ObjectSource {
    #[schemars(length(min = 1, max = 253))]
    pub name: Option<String>,
    pub selector: Option<LabelSelector>,
    #[schemars(length(min = 1, max = 253))]
    pub key: Option<String>,
    pub include_all_keys: bool,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct BundleTarget {
    pub config_map: Option<TargetTemplate>,
    /// Needs `--secret-targets-enabled`.
    pub secret: Option<TargetTemplate>,
    /// Key stores to write beside the PEM.
    pub additional_formats: Option<AdditionalFormats>,
    /// Every namespace when absent.
    pub namespace_selector: Option<LabelSelector>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct TargetTemplate {
    /// The key that holds the PEM.
    #[schemars(length(min = 1, max = 253))]
    pub key: String,
    #[serde(default)]
    pub metadata: TargetMetadata,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TargetMetadata {
    pub annotations: StringMap,
    pub labels: StringMap,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AdditionalFormats {
    pub jks: Option<Jks>,
    pub pkcs12: Option<Pkcs12>,
}

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Jks {
    #[schemars(length(min = 1, max = 253))]
    pub key: String,
    #[serde(default = "java_password")]
    #[schemars(length(min = 1, max = 128))]
    pub password: String,
}

fn java_password() -> String {
    "changeit".into()
}

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Pkcs12 {
    #[schemars(length(min = 1, max = 253))]
    pub key: String,
    /// Without one the store is neither encrypted nor signed.
    #[serde(default)]
    #[schemars(length(max = 128))]
    pub password: String,
    /// `LegacyRC2` when absent.
    pub profile: Option<Pkcs12Profile>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub enum Pkcs12Profile {
    #[default]
    LegacyRC2,
    LegacyDES,
    Modern2023,
}

impl Pkcs12Profile {
    /// As a manifest spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::LegacyRC2 => "LegacyRC2",
            Self::LegacyDES => "LegacyDES",
            Self::Modern2023 => "Modern2023",
        }
    }
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct BundleStatus {
    pub conditions: Vec<BundleCondition>,
    /// Which package of default CAs the targets hold.
    #[serde(rename = "defaultCAVersion")]
    pub default_ca_version: Option<String>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BundleCondition {
    #[serde(flatten)]
    pub condition: crate::meta::Condition,
    #[serde(default)]
    pub observed_generation: i64,
}

/// The same in every served version.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterTrustBundleSpec {
    pub signer_name: String,
    pub trust_bundle: String,
}

/// ClusterTrustBundles by `name`, or by `signerName` and `labelSelector`, as a pod's projected volume names them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct TrustBundleRef {
    pub name: Option<String>,
    pub signer_name: Option<String>,
    /// Absent matches nothing, and empty everything.
    pub label_selector: Option<LabelSelector>,
    /// Whether finding nothing is an empty answer and not an error.
    pub optional: bool,
}
