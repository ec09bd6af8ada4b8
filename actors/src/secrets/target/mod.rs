//! Targets: Secrets, ConfigMaps and custom resources, which all go through one flow.

mod compose;
mod snapshot;
mod stamp;
mod witnesses;

use std::sync::Arc;

use bursar_api::{SecretData, meta::StringMap};
use bursar_cluster::{Json, Scope};
use bursar_decisions::{
    Cause, Fact, Failure, Fingerprint, Id, Sealable, Sealed,
    external_secret::{Change, Live, Plan, Write, Written},
};
use bursar_templates::PathValue;

use self::compose::Composer;
pub use self::snapshot::Snapshot;
use super::{markers, open, spec::Definition};
use crate::{
    doors::Doorway,
    shell::{Context, Keyring},
};

/// What a target is to hold.
#[derive(Default)]
pub struct Content {
    /// Empty keeps the Secret's current type.
    pub r#type: String,
    pub data: SecretData,
    pub labels: StringMap,
    pub annotations: StringMap,
    pub finalizers: Vec<String>,
    pub immutable: bool,
    pub paths: Vec<PathValue>,
    /// Whether a template, and not the provider, named the keys.
    pub templated: bool,
    /// Whether making it again would give something else.
    pub unrepeatable: bool,
    pub stamped: bool,
    pub inputs: Fingerprint,
}

impl Sealable for Content {}

/// A target as the API server sent it.
struct Stored(Json);

impl Sealable for Stored {}

impl Content {
    /// Equal to that of a Secret or ConfigMap that holds just this. Markers and tracking annotations do not count.
    pub fn fingerprint(&self, keyring: &Keyring, namespace: &str) -> Fingerprint {
        if !self.paths.is_empty() {
            return self.inputs;
        }
        let counted = |(key, _): &(&String, &String)| !markers::is_marker(key) && !markers::is_tracking(key);
        let r#type = if self.r#type == "Opaque" { "" } else { &self.r#type };
        let fingerprint =
            keyring.within(namespace).part(r#type).part([u8::from(self.immutable)]).part(self.finalizers.join(","));
        let fingerprint =
            fingerprint.entries(self.labels.iter().filter(counted)).entries(self.annotations.iter().filter(counted));
        fingerprint.entries(self.data.iter().map(|(key, value)| (key, value.expose()))).finish()
    }
}

pub fn door(doorway: &Doorway<'_>, object: &[u8]) -> Result<Fact, Failure> {
    Ok(Fact::Target(Arc::new(Snapshot::of(&doorway.id.source, object)?.into_target(doorway))))
}

pub async fn inspect(context: &Context, writer: &Id, target: &Id) -> Result<Option<Live>, Failure> {
    confine(context, target)?;
    let Some(object) = context.api.get(target).await? else { return Ok(None) };
    let snapshot = Snapshot::of(&target.source, &object)?;
    let manager = markers::field_manager(&writer.key.name);
    let written_by_us = snapshot.metadata.managed_fields.iter().any(|entry| entry.manager == manager);
    let target = Arc::new(snapshot.into_target(&context.api.doorway(target)));
    Ok(Some(Live { written_by_us, object: Sealed::new(target.content, Stored(object)), target }))
}

pub async fn write(context: &Context, writer: &Id, plan: &Plan, write: &Write) -> Result<Written, Failure> {
    confine(context, &write.target)?;
    let (definition, resource) = (open::<Definition>(&write.spec)?, context.api.resource(&write.target.source)?);
    let content = write.content.as_ref().map(open::<Content>).transpose()?;
    let live = write.live.as_ref().map(open::<Stored>).transpose()?;
    let composer = Composer {
        writer: &writer.key,
        definition: &definition,
        plan,
        resource: &resource,
        began: write.began,
        first_sync: write.first,
    };
    let mut composed = composer.compose(live.as_ref().map(|live| &*live.0), content.as_deref())?;
    if composed.change == Change::None {
        return Ok(Written { version: composed.version, change: Change::None });
    }
    let manager = markers::field_manager(&writer.key.name);
    let send = async |request: fn(Vec<u8>) -> bursar_cluster::Write, object: serde_json::Value| {
        context.api.write(&write.target, None, &manager, request(object.to_string().into_bytes())).await
    };
    let request = if live.is_some() { bursar_cluster::Write::Replace } else { bursar_cluster::Write::Create };
    let mut stored = send(request, composed.object.take()).await?;
    if let Some(corrected) = composer.correct(&stored, content.as_deref())? {
        stored = send(bursar_cluster::Write::Replace, corrected).await?;
    }
    let version = crate::shell::identify(&stored).map_or(0, |(_, version)| version);
    match composed.refusal {
        Some(failure) => Err(failure),
        None => Ok(Written { version, change: composed.change }),
    }
}

/// A namespaced object must not reach beyond its namespace.
fn confine(context: &Context, target: &Id) -> Result<(), Failure> {
    match context.api.resource(&target.source)?.scope {
        Scope::Namespaced => Ok(()),
        Scope::Cluster => {
            Err(Failure::new(Cause::Misconfigured, format_args!("{} is not a namespaced kind", target.source.kind())))
        }
    }
}
