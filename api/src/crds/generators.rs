//! The CRDs of generators and their state.

use serde_json::{Value, json};

use super::{Column, Kind, Refinement::Keywords, Scope, schema};
use crate::generators::{ClusterGeneratorSpec, FakeSpec, GeneratorStateSpec, PasswordSpec, SshKeySpec};

pub const KINDS: &[Kind] = &[
    generator("ACRAccessToken", "acraccesstokens", || open("A token for Azure Container Registry.")),
    generator("ECRAuthorizationToken", "ecrauthorizationtokens", || open("A login for Amazon ECR.")),
    generator("Fake", "fakes", schema::of::<FakeSpec>),
    generator("GCRAccessToken", "gcraccesstokens", || open("A token for Google's container registries.")),
    generator("GithubAccessToken", "githubaccesstokens", || open("An installation token of a GitHub App.")),
    generator("MFA", "mfas", || open("A time-based one-time password.")),
    generator("Password", "passwords", schema::of::<PasswordSpec>),
    generator("SSHKey", "sshkeys", schema::of::<SshKeySpec>),
    generator("STSSessionToken", "stssessiontokens", || open("Temporary AWS credentials.")),
    generator("UUID", "uuids", || open("A random UUID.")),
    generator("VaultDynamicSecret", "vaultdynamicsecrets", || open("What a path in Vault answers.")),
    generator("Webhook", "webhooks", || open("What an HTTP service answers.")),
    Kind {
        scope: Scope::Cluster,
        refinements: &[Keywords("spec.generator", r#"{"minProperties": 1, "maxProperties": 1}"#)],
        ..generator("ClusterGenerator", "clustergenerators", schema::of::<ClusterGeneratorSpec>)
    },
    Kind {
        short_names: &["gs"],
        columns: &[
            Column("Expires", "string", ".spec.state.expires"),
            Column("GC Deadline", "string", ".spec.garbageCollectionDeadline"),
            Column("Age", "date", ".metadata.creationTimestamp"),
        ],
        // As in ESO's CRD, the status is a plain field and not a subresource.
        refinements: &[Keywords("", r#"{"x-kubernetes-preserve-unknown-fields": true}"#)],
        ..generator("GeneratorState", "generatorstates", schema::of::<GeneratorStateSpec>)
    },
];

const fn generator(kind: &'static str, plural: &'static str, spec: fn() -> Value) -> Kind {
    Kind {
        group: "generators.external-secrets.io",
        version: "v1alpha1",
        kind,
        plural,
        scope: Scope::Namespaced,
        short_names: &[],
        categories: &["external-secrets", "external-secrets-generators"],
        spec,
        status: None,
        columns: &[],
        selectable_fields: &[],
        refinements: &[],
        retired_versions: &[],
    }
}

/// Like a store's provider, it is checked when it is used.
fn open(description: &str) -> Value {
    json!({"type": "object", "description": description, "x-kubernetes-preserve-unknown-fields": true})
}
