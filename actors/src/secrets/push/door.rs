//! The door of PushSecrets, with the checks that need no source.

use std::sync::Arc;

use bursar_api::{
    external_secret::StoreKind,
    meta::Metadata,
    push_secret::{DataTo, PushDeletionPolicy, PushSecretSpec, PushSecretStatus, PushSource, PushStoreRef},
    selector::LabelSelector,
};
use bursar_decisions::{
    Cause, Fact, Failure, Key, Name, Sealable, Sealed, Source, Span,
    external_secret::Generator,
    push_secret::{Choice, Origin, Pick, Plan, Status, Synced, View},
    store,
};
use bursar_templates::Engine;
use serde_json::Value;

use super::record;
use crate::{
    doors::{self, Doorway, Parts},
    secrets::{limits, markers, spec},
};

pub const FINALIZER: &str = "pushsecret.externalsecrets.io/finalizer";

/// What a PushSecret's [`View::spec`] holds.
pub struct Definition {
    pub json: Box<str>,
    pub engine: Engine,
}

impl Sealable for Definition {}

/// What a revision holds: the text of `status.syncedResourceVersion`.
pub struct Version(pub String);

impl Sealable for Version {}

pub fn door(doorway: &Doorway<'_>, object: &[u8]) -> Result<Fact, Failure> {
    let parts = Parts::parse(object)?;
    let (key, json, metadata, status): (_, _, _, PushSecretStatus) =
        (&doorway.id.key, parts.spec(), &parts.metadata, parts.status());
    let revision = |text: String| Sealed::new(spec::revision(doorway.keyring, &metadata.uid, &text), Version(text));
    let current = revision(markers::resource_version(metadata.generation, &metadata.labels, &metadata.annotations));

    // Read apart from the rest, so that a spec which is wrong elsewhere still cleans up after itself.
    let loose: Value = serde_json::from_str(json).unwrap_or_default();
    let deletion =
        if loose["deletionPolicy"] == "Delete" { PushDeletionPolicy::Delete } else { PushDeletionPolicy::None };
    let references = loose["secretStoreRefs"].as_array().into_iter().flatten();
    let references = references.filter_map(|reference| serde_json::from_value(reference.clone()).ok());
    let stores: Vec<_> = references.filter_map(|reference| choice(key, &reference).ok()).collect();

    let synced_at = doors::time(status.refresh_time.as_deref()).filter(|_| !status.synced_resource_version.is_empty());
    let mut known = Status {
        ready: doors::ready(&status.conditions, "Ready"),
        synced: synced_at.map(|at| Synced { revision: revision(status.synced_resource_version), at }),
        inputs: status.synced_inputs.parse().ok(),
        record: Vec::new(),
    };
    known.add(record::read(key, status.synced_push_secrets, doorway.keyring));
    let definition = Definition { json: json.into(), engine: spec::engine(&metadata.annotations).unwrap_or_default() };
    Ok(Fact::PushSecret(Arc::new(View {
        meta: doorway.meta(metadata),
        spec: Sealed::new(current.fingerprint, definition),
        revision: current,
        plan: doors::decode_spec(json).and_then(|spec| plan(key, metadata, &spec)),
        finalizer: doors::finalizer(metadata, FINALIZER),
        tags: store::tags(deletion, &stores, &known.record),
        status: known,
        stores,
        deletion,
    })))
}

fn invalid(why: impl std::fmt::Display) -> Failure {
    Failure::new(Cause::Misconfigured, why)
}

/// A name, or else a selector.
fn pick(name: &str, selector: Option<&LabelSelector>) -> Result<Pick, Failure> {
    match selector {
        _ if !name.is_empty() => Ok(Pick::Named(name.into())),
        Some(selector) => selector.validate().map(|()| Pick::Labelled(selector.clone())).map_err(invalid),
        None => Err(invalid("needs a name or a selector")),
    }
}

fn choice_by(own: &Key, kind: StoreKind, pick: Pick) -> Choice {
    match kind {
        StoreKind::SecretStore => Choice { source: Source::SecretStore, namespace: own.namespace.clone(), pick },
        StoreKind::ClusterSecretStore => {
            Choice { source: Source::ClusterSecretStore, namespace: Name::default(), pick }
        }
    }
}

/// In `secretStoreRefs` a selector wins over a name.
fn choice(own: &Key, store: &PushStoreRef) -> Result<Choice, Failure> {
    let name = if store.label_selector.is_some() { "" } else { &store.name };
    Ok(choice_by(own, store.kind, pick(name, store.label_selector.as_ref())?))
}

/// In `dataTo` a name wins over a selector.
pub fn audience(own: &Key, entry: &DataTo) -> Result<Choice, Failure> {
    let store = entry.store_ref.as_ref().ok_or_else(|| invalid("is required"))?;
    Ok(choice_by(own, store.kind, pick(&store.name, store.label_selector.as_ref())?))
}

fn plan(key: &Key, metadata: &Metadata, spec: &PushSecretSpec) -> Result<Plan, Failure> {
    spec::engine(&metadata.annotations)?;
    limits::at_most(limits::MOST_ENTRIES, spec.data.len() + spec.data_to.len(), "entries in data and dataTo")?;
    if spec.secret_store_refs.is_empty() {
        return Err(invalid("spec.secretStoreRefs needs an entry"));
    }
    let mut stores = Vec::new();
    for (index, store) in spec.secret_store_refs.iter().enumerate() {
        stores.push(choice(key, store).map_err(|why| why.context(format_args!("spec.secretStoreRefs[{index}]")))?);
    }
    if let Some(index) = spec.data.iter().position(|entry| entry.r#match.remote_ref.remote_key.is_empty()) {
        return Err(invalid(format_args!("spec.data[{index}].match.remoteRef.remoteKey is empty")));
    }
    for (index, entry) in spec.data_to.iter().enumerate() {
        check_data_to(key, entry, &stores).map_err(|why| why.context(format_args!("spec.dataTo[{index}]")))?;
    }
    let origin = match &spec.selector {
        PushSource { secret: Some(secret), generator_ref: None } => Origin::Secrets(
            pick(&secret.name, secret.selector.as_ref()).map_err(|why| why.context("spec.selector.secret"))?,
        ),
        PushSource { secret: None, generator_ref: Some(generator) } => {
            Origin::Generator(Generator { kind: generator.kind.as_str().into(), name: generator.name.as_str().into() })
        }
        _ => return Err(invalid("spec.selector needs exactly one of secret and generatorRef")),
    };
    let interval = spec::interval(spec.refresh_interval.as_deref())?;
    Ok(Plan {
        origin,
        update: spec.update_policy,
        // A status holds whole seconds.
        interval: (interval > Span::ZERO).then(|| interval.max(Span::SECOND)),
        templated: spec.template.is_some(),
        template_sources: spec::template_sources(key, spec.template.as_ref()),
    })
}

fn check_data_to(own: &Key, entry: &DataTo, stores: &[Choice]) -> Result<(), Failure> {
    let audience = audience(own, entry).map_err(|why| why.context("storeRef"))?;
    let may_include = |store: &Choice| {
        store.source == audience.source && (matches!(store.pick, Pick::Labelled(_)) || store.pick == audience.pick)
    };
    match audience.named() {
        Some(store) if !stores.iter().any(may_include) => {
            Err(invalid(format_args!("{store} is not in secretStoreRefs")))
        }
        _ if !entry.remote_key.is_empty() && !entry.rewrite.is_empty() => {
            Err(invalid("remoteKey makes one remote secret, so there are no keys to rewrite"))
        }
        _ if entry.rewrite.iter().any(|rewrite| rewrite.regexp.is_some() == rewrite.transform.is_some()) => {
            Err(invalid("a rewrite needs exactly one of regexp and transform"))
        }
        _ => Ok(()),
    }
}
