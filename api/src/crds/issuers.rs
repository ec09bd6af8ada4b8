//! The CRD of FederationDomains.

use super::{Column, Kind, Refinement::Keywords, Scope, schema};
use crate::federation_domain::{FederationDomainSpec, FederationDomainStatus};

/// It has no rule for the issuer's URL: a wrong one is admitted, and its status names the rule that it breaks.
pub const FEDERATION_DOMAIN: Kind = Kind {
    group: "config.supervisor.pinniped.dev",
    version: "v1alpha1",
    kind: "FederationDomain",
    plural: "federationdomains",
    scope: Scope::Namespaced,
    short_names: &[],
    categories: &["pinniped"],
    spec: schema::of::<FederationDomainSpec>,
    status: Some(schema::of::<FederationDomainStatus>),
    columns: &[
        Column("Issuer", "string", ".spec.issuer"),
        Column("Status", "string", ".status.phase"),
        Column("Age", "date", ".metadata.creationTimestamp"),
    ],
    selectable_fields: &[],
    refinements: &[
        Keywords("", r#"{"required": ["spec"]}"#),
        Keywords("spec", r#"{"required": ["issuer"]}"#),
        Keywords("status.phase", r#"{"default": "Pending"}"#),
        // Pinniped names three more Secrets here, which it needs on the way back.
        Keywords("status.secrets", r#"{"x-kubernetes-preserve-unknown-fields": true}"#),
    ],
    retired_versions: &[],
};
