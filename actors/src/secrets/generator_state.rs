//! The door and the driver of GeneratorStates, and making one.

use std::sync::Arc;

use bursar_api::{
    external_secret::GeneratorRef,
    generators::{API_VERSION, CLUSTER_GENERATOR, GeneratorStateSpec},
    meta::Condition,
};
use bursar_cluster::Write;
use bursar_decisions::{
    Cause, Fact, Failure, Id, Source, Time,
    generator_state::{Effect, GeneratorState, Lease, Outcome, View},
    object::Finalizer,
    record::digest,
};
use bursar_providers::generators::{self, Generator};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    STATUS_MANAGER, Secrets,
    generators::{Consumer, Resolved, resolve},
    markers, provider_failure,
};
use crate::{
    doors::{self, Doorway, Parts},
    shell::{Api, Context, Driver, Lane, Task},
};

const FINALIZER: &str = "generatorstate.externalsecrets.io/finalizer";
const OWNER_KEY: &str = "generators.external-secrets.io/owner-key";
const OWNERS: [Source; 2] = [Source::ExternalSecret, Source::PushSecret];

/// What `spec.state` holds. Stored in clusters, so fields may be added but not changed.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    controller: String,
    pass: String,
    outlives_owner: bool,
    /// Whether `spec.resource` was taken from the ClusterGenerator of that name.
    cluster_generator: bool,
    #[serde(flatten)]
    lease: generators::Lease,
}

pub(super) async fn record(
    context: &Context,
    consumer: &Consumer<'_>,
    source: &Resolved,
    lease: &generators::Lease,
) -> Result<(), Failure> {
    let (owner, key) = (context.api.resource(&consumer.object.source)?, &consumer.object.key);
    let stem = key.name[..key.name.floor_char_boundary(200)].trim_end_matches(['.', '-']);
    let name = format!("gen-{}-{stem}-{:08x}", owner.kind.to_lowercase(), rand::random::<u32>());
    let owner_key = markers::hash(&format!("{}-{}-{}-{}", owner.kind, key.namespace, key.name, consumer.entry));
    // An operator that is confined to a namespace loses its rights with it, and could then remove no finalizer.
    let finalizers = Vec::from_iter((!context.settings.confined).then_some(FINALIZER));
    let state = json!({
        "apiVersion": API_VERSION,
        "kind": "GeneratorState",
        "metadata": {
            "name": name,
            "namespace": key.namespace,
            "labels": {OWNER_KEY: owner_key},
            "finalizers": finalizers,
            "ownerReferences": [{"apiVersion": owner.api_version, "kind": owner.kind, "name": key.name, "uid": consumer.uid}],
        },
        "spec": {
            "resource": {
                "apiVersion": API_VERSION,
                "kind": source.generator.kind(),
                "metadata": {"name": source.name},
                "spec": source.generator.spec_for_revoking(),
            },
            "state": Record {
                controller: context.settings.controller_class.clone(),
                pass: consumer.began.to_string(),
                outlives_owner: consumer.outlived,
                cluster_generator: source.cluster_wide,
                lease: lease.clone(),
            },
        },
    });
    let id = Source::GeneratorState.at(key.sibling(&name.into()));
    context.api.write(&id, None, STATUS_MANAGER, Write::Create(state.to_string().into_bytes())).await.map(drop)
}

pub fn door(doorway: &Doorway<'_>, object: &[u8]) -> Result<Fact, Failure> {
    #[derive(Default, Deserialize)]
    struct Status {
        conditions: Vec<Condition>,
    }
    let parts = Parts::parse(object)?;
    let (spec, metadata) =
        (serde_json::from_str::<GeneratorStateSpec>(parts.spec()).unwrap_or_default(), &parts.metadata);
    let lease = Record::deserialize(&spec.state).ok().and_then(|record| {
        Some(Lease {
            class: record.controller.into(),
            pass: record.pass.parse().ok()?,
            expires: record.lease.expires.map(|expires| Time(expires.as_microsecond())),
            outlives_owner: record.outlives_owner,
        })
    });
    let owner = metadata.owner_references.iter().find_map(|owner| {
        let source = OWNERS.into_iter().find(|source| source.kind() == owner.kind)?;
        Some((source.at(doorway.id.key.sibling(&owner.name.as_str().into())), owner.uid.as_str().into()))
    });
    Ok(Fact::GeneratorState(Arc::new(View {
        meta: doorway.meta(metadata),
        owner,
        lease,
        deadline: doors::time(spec.garbage_collection_deadline.as_deref()),
        deleted_at: doors::time(metadata.deletion_timestamp.as_deref()),
        finalizer: doors::finalizer(metadata, FINALIZER),
        ready: doors::ready(&parts.status::<Status>().conditions, "Ready"),
    })))
}

pub struct GeneratorStates(pub Arc<Secrets>);

impl Driver for GeneratorStates {
    type Machine = GeneratorState;

    fn prepare(self: &Arc<Self>, object: &Id, _: Option<&Fact>, effect: Effect) -> Task<Outcome> {
        let (secrets, object) = (self.0.clone(), object.clone());
        let lane =
            if effect == Effect::Revoke { Lane::RemoteWrite(digest(&object.key.namespace)) } else { Lane::ApiWrite };
        Task::new(lane, async move || {
            let api = &secrets.context.api;
            Outcome::Written(match effect {
                Effect::Revoke => return Outcome::Revoked(revoke(&secrets, &object).await),
                Effect::SetDeadline { version, deadline } => {
                    let spec = json!({"garbageCollectionDeadline": deadline.map(|deadline| deadline.to_string())});
                    patch(api, &object, version, "spec", spec).await
                }
                Effect::WriteStatus { version, ready } => {
                    patch(api, &object, version, "status", json!({"conditions": [Api::condition("Ready", &ready)]}))
                        .await
                }
                Effect::Delete(meta) => api.delete(&object, &meta).await,
                Effect::Release { version } => api.set_finalizer(&object, version, FINALIZER, Finalizer::Release).await,
            })
        })
    }
}

async fn patch(api: &Api, object: &Id, version: u64, field: &str, value: Value) -> Result<(), Failure> {
    let patch = json!({"metadata": {"resourceVersion": version.to_string()}, field: value});
    api.write(object, None, STATUS_MANAGER, Write::Merge(patch.to_string().into_bytes())).await.map(drop)
}

async fn revoke(secrets: &Secrets, object: &Id) -> Result<(), Failure> {
    let Some(stored) = secrets.context.api.get(object).await? else { return Ok(()) };
    let GeneratorStateSpec { resource, state, .. } = doors::decode_spec(Parts::parse(&stored)?.spec())?;
    let text = |pointer| resource.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    let (namespace, name) = (&object.key.namespace, text("/metadata/name").to_owned());
    let generator = Generator::parse(text("/kind"), namespace, &name, &resource["spec"].to_string());
    let generator = generator.map_err(provider_failure)?;
    let record =
        Record::deserialize(state).map_err(|_| Failure::new(Cause::Unsupported, "bursar did not make this state"))?;
    // A tenant can edit a state, so it has a ClusterGenerator's rights only while it says what that generator says.
    let cluster_wide = record.cluster_generator && {
        let reference = GeneratorRef { api_version: None, kind: CLUSTER_GENERATOR.into(), name: name.clone() };
        let live = resolve(secrets, namespace, &reference).await;
        live.is_ok_and(|live| live.generator.spec_for_revoking() == generator.spec_for_revoking())
    };
    let source = Resolved { generator, name, cluster_wide };
    let revoked = source.generator.revoke(source.context(secrets, namespace), &record.lease);
    crate::shell::contained(revoked).await?.map_err(provider_failure)
}
