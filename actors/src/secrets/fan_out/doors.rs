//! The doors of ClusterExternalSecrets and ClusterPushSecrets, and of their children.

use std::sync::Arc;

use bursar_api::{
    cluster_kinds::{ChildMetadata, ClusterExternalSecretSpec, ClusterPushSecretSpec, FanOutStatus},
    meta::Metadata,
};
use bursar_decisions::{
    Cause, Fact, Failure, Fingerprint, Name, Sealable, Sealed, Source,
    fan_out::{Child, Lineage, Listing, Plan, View, parent_tag},
};
use serde_json::Value;

use super::{FINALIZER, content};
use crate::{
    doors::{self, Doorway, Parts},
    secrets::markers::FORCE_SYNC,
    shell::Keyring,
};

/// What a [`Plan::template`] holds.
pub(super) struct Template {
    pub metadata: ChildMetadata,
    pub spec: Value,
}

impl Sealable for Template {}

pub fn parent(doorway: &Doorway<'_>, object: &[u8]) -> Result<Fact, Failure> {
    let parts = Parts::parse(object)?;
    let status: FanOutStatus = parts.status();
    let listing = Listing {
        child_name: status.external_secret_name.or(status.push_secret_name).unwrap_or_default().into(),
        provisioned: status.provisioned_namespaces.into_iter().map(Name::from).collect(),
        failed: status.failed_namespaces,
    };
    Ok(Fact::FanOut(Arc::new(View {
        meta: doorway.meta(&parts.metadata),
        plan: plan(doorway, &parts),
        finalizer: doors::finalizer(&parts.metadata, FINALIZER),
        ready: doors::ready(&status.conditions, "Ready"),
        listed: listing.digest(),
    })))
}

fn plan(doorway: &Doorway<'_>, parts: &Parts<'_>) -> Result<Plan, Failure> {
    let invalid = |why: &dyn std::fmt::Display| Failure::new(Cause::Misconfigured, why);
    let (name, metadata, spec, selectors, namespaces) = if doorway.id.source == Source::ClusterExternalSecret {
        let mut it: ClusterExternalSecretSpec = doors::decode_spec(parts.spec())?;
        if let Some(token) = parts.metadata.annotations.get(FORCE_SYNC) {
            it.external_secret_metadata.annotations.insert(FORCE_SYNC.into(), token.clone());
        }
        it.namespace_selectors.extend(it.namespace_selector);
        (
            it.external_secret_name,
            it.external_secret_metadata,
            it.external_secret_spec,
            it.namespace_selectors,
            it.namespaces,
        )
    } else {
        let it: ClusterPushSecretSpec = doors::decode_spec(parts.spec())?;
        (it.push_secret_name, it.push_secret_metadata, it.push_secret_spec, it.namespace_selectors, Vec::new())
    };
    if spec.is_empty() {
        return Err(invalid(&"the spec of its children is missing"));
    }
    for selector in &selectors {
        selector.validate().map_err(|error| invalid(&format_args!("a namespace selector: {error}")))?;
    }
    let spec = Value::Object(spec);
    let fingerprint = content::fingerprint(doorway.keyring, &metadata.labels, &metadata.annotations, spec.clone());
    Ok(Plan {
        name: if name.is_empty() { doorway.id.key.name.clone() } else { name.into() },
        selectors,
        namespaces: namespaces.into_iter().map(Name::from).collect(),
        template: Sealed::new(fingerprint, Template { metadata, spec }),
    })
}

pub fn child(doorway: &Doorway<'_>, object: &[u8]) -> Result<Fact, Failure> {
    let parts = Parts::parse(object)?;
    let parent = parts.metadata.controller();
    let tags = [doorway.id.key.name.clone()].into_iter().chain(parent.map(|it| parent_tag(&it.kind, &it.name)));
    Ok(Fact::Child(Arc::new(Child {
        meta: doorway.meta(&parts.metadata),
        tags: tags.collect(),
        parent_uid: parent.map(|parent| parent.uid.as_str().into()),
        content: parent.map(|_| content_of(doorway.keyring, &parts.metadata, parts.spec())).unwrap_or_default(),
    })))
}

/// For the door of ExternalSecrets.
pub fn lineage(keyring: &Keyring, metadata: &Metadata, spec: &str) -> Option<Box<Lineage>> {
    let parent = metadata.controller().filter(|parent| parent.kind == Source::ClusterExternalSecret.kind())?;
    Some(Box::new(Lineage { parent: parent.name.as_str().into(), content: content_of(keyring, metadata, spec) }))
}

pub(super) fn content_of(keyring: &Keyring, metadata: &Metadata, spec: &str) -> Fingerprint {
    content::fingerprint(
        keyring,
        &metadata.labels,
        &metadata.annotations,
        serde_json::from_str(spec).unwrap_or_default(),
    )
}
