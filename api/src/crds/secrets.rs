//! The CRDs of ExternalSecrets and their stores, with the checks made at admission.

use super::{
    Column, Kind,
    Refinement::{Keywords, Rule},
    Scope, schema,
};
use crate::{
    external_secret::{ExternalSecretSpec, ExternalSecretStatus},
    store::{SecretStoreSpec, SecretStoreStatus},
};

pub const STATUS: Column = Column("Status", "string", r#".status.conditions[?(@.type=="Ready")].reason"#);
pub const READY: Column = Column("Ready", "string", r#".status.conditions[?(@.type=="Ready")].status"#);

const EXACTLY_ONE: &str = r#"{"minProperties": 1, "maxProperties": 1}"#;

pub const EXTERNAL_SECRET: Kind = Kind {
    group: "external-secrets.io",
    version: "v1",
    kind: "ExternalSecret",
    plural: "externalsecrets",
    scope: Scope::Namespaced,
    short_names: &["es"],
    categories: &["external-secrets"],
    spec: schema::of::<ExternalSecretSpec>,
    status: Some(schema::of::<ExternalSecretStatus>),
    columns: &[
        Column("StoreType", "string", ".spec.secretStoreRef.kind"),
        Column("Store", "string", ".spec.secretStoreRef.name"),
        Column("Refresh Interval", "string", ".spec.refreshInterval"),
        STATUS,
        READY,
        Column("Last Sync", "date", ".status.refreshTime"),
    ],
    selectable_fields: &[
        ".spec.secretStoreRef.name",
        ".spec.secretStoreRef.kind",
        ".spec.target.name",
        ".spec.refreshInterval",
    ],
    refinements: &[
        // ESO reads these from the stored object, so they keep the way back to it open.
        Keywords("spec.target", r#"{"default": {"creationPolicy": "Owner", "deletionPolicy": "Retain"}}"#),
        Keywords("spec.target.creationPolicy", r#"{"default": "Owner"}"#),
        Keywords("spec.target.deletionPolicy", r#"{"default": "Retain"}"#),
        Keywords("spec.target.template.engineVersion", r#"{"default": "v2"}"#),
        Keywords("spec.target.template.mergePolicy", r#"{"default": "Replace"}"#),
        // The API server accepts a rule only when it can bound the rule's cost.
        Keywords("spec.data", r#"{"maxItems": 10000}"#),
        Keywords("spec.dataFrom", r#"{"maxItems": 10000}"#),
        Keywords("spec.target.template.templateFrom", r#"{"maxItems": 1000}"#),
        Keywords("spec.target.template.templateFrom[].target", r#"{"maxLength": 1024}"#),
        Keywords("spec.data[].sourceRef", EXACTLY_ONE),
        Keywords("spec.dataFrom[].sourceRef", EXACTLY_ONE),
        Keywords("spec.dataFrom[].rewrite[]", EXACTLY_ONE),
        Keywords("spec.target.manifest", r#"{"required": ["apiVersion", "kind"]}"#),
        Keywords("spec.syncWindows.windows", r#"{"minItems": 1}"#),
        Rule(
            "spec",
            "has(self.data) && size(self.data) > 0 || has(self.dataFrom) && size(self.dataFrom) > 0",
            "data or dataFrom needs an entry",
        ),
        // Building the map fails on a repeated key. Comparing all pairs would be over the cost budget.
        Rule(
            "spec",
            "self.target.deletionPolicy != 'Retain' || !has(self.data) \
             || size(self.data.transformMapEntry(i, entry, {entry.secretKey: i})) == size(self.data)",
            "each secretKey may appear only once in data",
        ),
        Rule(
            "spec.dataFrom[]",
            "has(self.extract) || has(self.find) || has(self.sourceRef)",
            "an entry needs extract, find or sourceRef",
        ),
        Rule(
            "spec.dataFrom[]",
            "(has(self.extract) ? 1 : 0) + (has(self.find) ? 1 : 0) \
             + (has(self.sourceRef) && has(self.sourceRef.generatorRef) ? 1 : 0) <= 1",
            "an entry takes only one of extract, find and sourceRef.generatorRef",
        ),
        Rule(
            "spec.target",
            "self.deletionPolicy != 'Delete' || !(self.creationPolicy in ['Merge', 'CreateOrMerge', 'None'])",
            "deletionPolicy Delete would delete a target that others own: use creationPolicy Owner",
        ),
        Rule(
            "spec.target",
            "self.deletionPolicy != 'Merge' || self.creationPolicy != 'None'",
            "deletionPolicy Merge has no target to merge into under creationPolicy None",
        ),
        Rule(
            "spec.target",
            "has(self.manifest) && !(self.manifest.kind == 'Secret' && self.manifest.apiVersion in ['v1', '/v1']) \
             || !has(self.template) || !has(self.template.templateFrom) || self.template.templateFrom.all(from, \
             !has(from.target) || from.target.matches('^(?i)(data|annotations|labels)?$'))",
            "on a Secret, a templateFrom target must be Data, Annotations or Labels",
        ),
        Rule(
            "spec.target.template",
            "!has(self.type) || self.type != 'bootstrap.kubernetes.io/token'",
            "a template may not make a bootstrap token",
        ),
        Rule(
            "spec.target.template",
            "!has(self.type) || self.type != 'kubernetes.io/service-account-token' \
             || !(has(self.metadata) && has(self.metadata.annotations) \
             && 'kubernetes.io/service-account.name' in self.metadata.annotations) \
             && !(has(self.templateFrom) && self.templateFrom.exists(from, \
             has(from.target) && from.target.matches('^(?i)annotations$')))",
            "a template may not ask for a service account's token",
        ),
    ],
    retired_versions: &["v1beta1"],
};

pub const SECRET_STORE: Kind = Kind {
    kind: "SecretStore",
    plural: "secretstores",
    short_names: &["ss"],
    spec: schema::of::<SecretStoreSpec>,
    status: Some(schema::of::<SecretStoreStatus>),
    columns: &[
        Column("AGE", "date", ".metadata.creationTimestamp"),
        STATUS,
        Column("Capabilities", "string", ".status.capabilities"),
        READY,
    ],
    selectable_fields: &[],
    refinements: &[
        Keywords("spec", r#"{"required": ["provider"]}"#),
        Rule(
            "spec.refreshInterval",
            "type(self) == int ? self >= 0 : self.matches('^[+]?(0?|(([0-9]+[.]?[0-9]*|[.][0-9]+)([nuµμm]?s|m|h))+)$')",
            "must be a number of seconds or a duration such as 5m, and not negative",
        ),
    ],
    ..EXTERNAL_SECRET
};

pub const CLUSTER_SECRET_STORE: Kind = Kind {
    kind: "ClusterSecretStore",
    plural: "clustersecretstores",
    scope: Scope::Cluster,
    short_names: &["css"],
    ..SECRET_STORE
};
