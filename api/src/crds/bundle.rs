//! The CRD of Bundles, with the checks made at admission.

use super::{
    Column, Kind,
    Refinement::{Keywords, Rule},
    Scope, schema,
};
use crate::bundle::{BundleSpec, BundleStatus};

const NAME_OR_SELECTOR: &str = "has(self.name) != has(self.selector)";
const NAME_OR_SELECTOR_SAYS: &str = "exactly one of the fields in [name selector] must be set";
const KEY_OR_ALL: &str = "has(self.key) != (has(self.includeAllKeys) && self.includeAllKeys)";
const KEY_OR_ALL_SAYS: &str = "exactly one of key and includeAllKeys must be set";

pub const BUNDLE: Kind = Kind {
    group: "trust.cert-manager.io",
    version: "v1alpha1",
    kind: "Bundle",
    plural: "bundles",
    scope: Scope::Cluster,
    short_names: &[],
    categories: &[],
    spec: schema::of::<BundleSpec>,
    status: Some(schema::of::<BundleStatus>),
    columns: &[
        Column("ConfigMap Target", "string", ".spec.target.configMap.key"),
        Column("Secret Target", "string", ".spec.target.secret.key"),
        Column("Synced", "string", r#".status.conditions[?(@.type=="Synced")].status"#),
        Column("Reason", "string", r#".status.conditions[?(@.type=="Synced")].reason"#),
        Column("Age", "date", ".metadata.creationTimestamp"),
    ],
    selectable_fields: &[],
    refinements: &[
        Keywords("", r#"{"required": ["spec"]}"#),
        // trust-manager reads it from the stored object, so it keeps the way back open.
        Keywords("spec.target.additionalFormats.pkcs12.password", r#"{"default": ""}"#),
        Rule(
            "spec.sources[]",
            "[has(self.configMap), has(self.secret), has(self.inLine), has(self.useDefaultCAs)].exists_one(set, set)",
            "exactly one of the fields in [configMap secret inLine useDefaultCAs] must be set",
        ),
        Rule("spec.sources[].configMap", NAME_OR_SELECTOR, NAME_OR_SELECTOR_SAYS),
        Rule("spec.sources[].secret", NAME_OR_SELECTOR, NAME_OR_SELECTOR_SAYS),
        Rule("spec.sources[].configMap", KEY_OR_ALL, KEY_OR_ALL_SAYS),
        Rule("spec.sources[].secret", KEY_OR_ALL, KEY_OR_ALL_SAYS),
        Rule(
            "spec.sources",
            "self.filter(source, has(source.useDefaultCAs)).size() <= 1",
            "must request default CAs either once or not at all",
        ),
        Rule(
            "spec.target",
            "has(self.configMap) || has(self.secret)",
            "at least one of the fields in [configMap secret] must be set",
        ),
        Rule(
            "spec.target.additionalFormats",
            "has(self.jks) || has(self.pkcs12)",
            "at least one of the fields in [jks pkcs12] must be set",
        ),
    ],
    retired_versions: &[],
};
