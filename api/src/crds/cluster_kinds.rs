//! The CRDs of the kinds that keep one object in each of many namespaces.

use serde_json::Value;

use super::{
    Column, Kind,
    Refinement::Keywords,
    Scope,
    push::PUSH_SECRET,
    schema,
    secrets::{EXTERNAL_SECRET, READY},
};
use crate::cluster_kinds::{ClusterExternalSecretSpec, ClusterPushSecretSpec, FanOutStatus};

pub const CLUSTER_EXTERNAL_SECRET: Kind = Kind {
    kind: "ClusterExternalSecret",
    plural: "clusterexternalsecrets",
    scope: Scope::Cluster,
    short_names: &["ces"],
    spec: || around(schema::of::<ClusterExternalSecretSpec>(), "externalSecretSpec", &EXTERNAL_SECRET),
    status: Some(schema::of::<FanOutStatus>),
    columns: &[Column("Store", "string", ".spec.externalSecretSpec.secretStoreRef.name"), READY],
    selectable_fields: &[],
    refinements: &[Keywords("spec", r#"{"required": ["externalSecretSpec"]}"#)],
    ..EXTERNAL_SECRET
};

pub const CLUSTER_PUSH_SECRET: Kind = Kind {
    version: "v1alpha1",
    kind: "ClusterPushSecret",
    plural: "clusterpushsecrets",
    short_names: &[],
    spec: || around(schema::of::<ClusterPushSecretSpec>(), "pushSecretSpec", &PUSH_SECRET),
    columns: &[Column("AGE", "date", ".metadata.creationTimestamp"), READY],
    refinements: &[Keywords("spec", r#"{"required": ["pushSecretSpec"]}"#)],
    retired_versions: &[],
    ..CLUSTER_EXTERNAL_SECRET
};

/// With the child's very schema, a mistake is refused once and not in each namespace, and both get the same defaults.
fn around(mut spec: Value, field: &str, child: &Kind) -> Value {
    spec["properties"][field] = child.schema()["properties"]["spec"].take();
    spec
}
