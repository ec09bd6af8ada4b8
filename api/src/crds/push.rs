//! The CRD of PushSecrets, with the checks made at admission.

use super::{
    Column, Kind,
    Refinement::{Keywords, Rule},
    schema,
    secrets::{EXTERNAL_SECRET, READY, STATUS},
};
use crate::push_secret::{PushSecretSpec, PushSecretStatus};

pub const PUSH_SECRET: Kind = Kind {
    version: "v1alpha1",
    kind: "PushSecret",
    plural: "pushsecrets",
    short_names: &["ps"],
    spec: schema::of::<PushSecretSpec>,
    status: Some(schema::of::<PushSecretStatus>),
    columns: &[
        Column("AGE", "date", ".metadata.creationTimestamp"),
        STATUS,
        READY,
        Column("Last Sync", "date", ".status.refreshTime"),
    ],
    selectable_fields: &[],
    refinements: &[
        Keywords("spec", r#"{"required": ["secretStoreRefs", "selector"]}"#),
        Keywords("spec.selector", r#"{"minProperties": 1, "maxProperties": 1}"#),
        Keywords("spec.dataTo[].rewrite[]", r#"{"minProperties": 1, "maxProperties": 1}"#),
        // ESO reads these from the stored object, so they keep the way back to it open.
        Keywords("spec.secretStoreRefs[].kind", r#"{"default": "SecretStore"}"#),
        Keywords("spec.updatePolicy", r#"{"default": "Replace"}"#),
        Keywords("spec.deletionPolicy", r#"{"default": "None"}"#),
        Keywords("spec.template.engineVersion", r#"{"default": "v2"}"#),
        Keywords("spec.template.mergePolicy", r#"{"default": "Replace"}"#),
        Rule(
            "spec.dataTo[]",
            "has(self.storeRef) && (has(self.storeRef.name) || has(self.storeRef.labelSelector))",
            "an entry needs a storeRef with a name or a labelSelector",
        ),
        Rule(
            "spec.dataTo[]",
            "!has(self.remoteKey) || !has(self.rewrite) || size(self.rewrite) == 0",
            "an entry with remoteKey makes one remote secret, so it has no keys to rewrite",
        ),
    ],
    retired_versions: &[],
    ..EXTERNAL_SECRET
};
