//! The door of ExternalSecrets, with the checks that upstream makes at admission.

use std::{collections::BTreeSet, sync::Arc};

use bursar_api::{
    external_secret::{
        CreationPolicy, DeletionPolicy, ExternalSecretSpec, ExternalSecretStatus, RefreshPolicy, SourceRef, StoreKind,
        StoreRef,
    },
    meta::{Metadata, StringMap},
    template::Template,
};
use bursar_decisions::{
    ApiKind, Cause, Fact, Failure, Fingerprint, Id, Key, Name, Sealable, Sealed, Source, Span,
    external_secret::{Generator, Plan, Read, Refresh, Status, Synced, View, check_windows},
};
use bursar_templates::Engine;
use serde_json::Value;

use super::{limits, markers};
use crate::{
    doors::{self, Doorway, Parts},
    names::intern,
    shell::Keyring,
};

pub const FINALIZER: &str = "externalsecrets.external-secrets.io/externalsecret-cleanup";
pub const RESTART: &str = "bursar.dev/restart";
const TEMPLATE_ENGINE: &str = "bursar.dev/template-engine";

/// What an ExternalSecret's [`View::spec`] holds. The spec stays JSON, at a third of its parsed size, until needed.
pub struct Definition {
    pub uid: Name,
    /// What `status.syncedResourceVersion` is to hold.
    pub resource_version: Box<str>,
    pub json: Box<str>,
    pub labels: StringMap,
    /// Less `last-applied-configuration`, which is as large as the spec.
    pub annotations: StringMap,
}

impl Sealable for Definition {}

impl Definition {
    pub fn spec(&self) -> Result<ExternalSecretSpec, Failure> {
        doors::decode_spec(&self.json)
    }
}

pub fn engine(annotations: &StringMap) -> Result<Engine, Failure> {
    match annotations.get(TEMPLATE_ENGINE).map(|name| name.trim().to_ascii_lowercase()).as_deref() {
        None | Some("go") => Ok(Engine::Go),
        Some("handlebars") => Ok(Engine::Handlebars),
        Some(other) => {
            Err(invalid(format_args!("annotation {TEMPLATE_ENGINE}: {other:?} is neither go nor handlebars")))
        }
    }
}

pub fn revision(keyring: &Keyring, uid: &str, resource_version: &str) -> Fingerprint {
    keyring.of(&[uid.as_bytes(), resource_version.as_bytes()])
}

pub fn door(doorway: &Doorway<'_>, object: &[u8]) -> Result<Fact, Failure> {
    let parts = Parts::parse(object)?;
    let (json, status): (_, ExternalSecretStatus) = (parts.spec(), parts.status());
    let (key, metadata) = (&doorway.id.key, parts.metadata);
    let meta = doorway.meta(&metadata);

    let mut stores = Vec::new();
    let plan = doors::decode_spec(json).and_then(|spec| plan(key, &metadata, spec, &mut stores));
    if plan.is_err() {
        stores = named_stores(key, json);
    }
    stores.shrink_to_fit();
    let synced = doors::time(status.refresh_time.as_deref()).filter(|_| !status.synced_resource_version.is_empty());
    let status = Status {
        ready: doors::ready(&status.conditions, "Ready"),
        synced: synced
            .map(|at| Synced { revision: revision(doorway.keyring, &meta.uid, &status.synced_resource_version), at }),
        observed_generation: status.observed_generation,
    };
    let finalizer = doors::finalizer(&metadata, FINALIZER);
    let lineage = super::fan_out::doors::lineage(doorway.keyring, &metadata, json);
    let Metadata { generation, labels, mut annotations, .. } = metadata;
    let resource_version = markers::resource_version(generation, &labels, &annotations);
    let fingerprint = revision(doorway.keyring, &meta.uid, &resource_version);
    annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    // A map that was emptied keeps its node, and one that is collected anew has none.
    let annotations = annotations.into_iter().collect();
    let definition = Definition {
        uid: meta.uid.clone(),
        resource_version: resource_version.into(),
        json: json.into(),
        labels,
        annotations,
    };
    Ok(Fact::ExternalSecret(Arc::new(View {
        meta,
        spec: Sealed::new(fingerprint, definition),
        stores,
        plan,
        finalizer,
        status,
        lineage,
    })))
}

pub fn store_id(consumer: &Key, store: &StoreRef) -> Id {
    match store.kind {
        StoreKind::SecretStore => Source::SecretStore.at(consumer.sibling(&intern(&store.name))),
        StoreKind::ClusterSecretStore => Source::ClusterSecretStore.at(Key::cluster(intern(&store.name))),
    }
}

/// The store that an entry reads from.
pub fn store_of<'a>(spec: &'a ExternalSecretSpec, source: Option<&'a SourceRef>) -> Option<&'a StoreRef> {
    let own = source.and_then(|source| source.store_ref.as_ref());
    own.into_iter().chain(&spec.secret_store_ref).find(|store| !store.name.is_empty())
}

/// The stores of a spec that is unusable, as far as they can be made out.
fn named_stores(key: &Key, json: &str) -> Vec<Id> {
    let spec: Value = serde_json::from_str(json).unwrap_or_default();
    let entries = ["data", "dataFrom"].into_iter().filter_map(|list| spec[list].as_array()).flatten();
    let stores = entries.map(|entry| &entry["sourceRef"]["storeRef"]).chain([&spec["secretStoreRef"]]);
    let stores = stores.filter_map(|store| serde_json::from_value::<StoreRef>(store.clone()).ok());
    let stores: BTreeSet<_> =
        stores.filter(|store| !store.name.is_empty()).map(|store| store_id(key, &store)).collect();
    stores.into_iter().collect()
}

fn invalid(why: impl std::fmt::Display) -> Failure {
    Failure::new(Cause::Misconfigured, why)
}

fn plan(key: &Key, metadata: &Metadata, spec: ExternalSecretSpec, stores: &mut Vec<Id>) -> Result<Plan, Failure> {
    engine(&metadata.annotations)?;
    limits::at_most(limits::MOST_ENTRIES, spec.data.len() + spec.data_from.len(), "entries in data and dataFrom")?;
    check_policies(&spec)?;
    let (reads, generators) = entries(key, &spec, stores)?;
    limits::at_most(limits::MOST_GENERATORS, generators.len(), "generators")?;
    let target = &spec.target;
    let source = match &target.manifest {
        None => Source::TargetSecret,
        Some(manifest) if manifest.api_version.is_empty() || manifest.kind.is_empty() => {
            return Err(invalid("invalid generic target: target.manifest needs both apiVersion and kind"));
        }
        // However it is spelt, a Secret gets a Secret's encoding and guards.
        Some(manifest) => match (manifest.api_version.trim_start_matches('/'), manifest.kind.as_str()) {
            ("v1", "Secret") => Source::TargetSecret,
            (api_version, kind) if !may_be_a_target(api_version, kind) => {
                return Err(invalid(format_args!(
                    "invalid generic target: {api_version} {kind} is neither a ConfigMap nor a custom kind"
                )));
            }
            (api_version, kind) => {
                Source::GenericTarget(Arc::new(ApiKind { api_version: api_version.into(), kind: kind.into() }))
            }
        },
    };
    let name = if target.name.is_empty() || *target.name == *key.name {
        key.name.clone()
    } else {
        target.name.as_str().into()
    };
    let plan = Plan {
        target: source.at(key.sibling(&name)),
        creation: target.creation_policy,
        deletion: target.deletion_policy,
        immutable: target.immutable,
        template_sources: template_sources(key, target.template.as_ref()),
        reads,
        generators,
        restarts: super::restart::workloads(&metadata.annotations)?,
        refresh: refresh(&spec)?,
    };
    if plan.immutable && plan.is_generic() {
        return Err(Failure::new(Cause::Unsupported, "target.immutable applies only to Secrets"));
    }
    Ok(plan)
}

/// Through a role, an account or a workload, the author of an ExternalSecret would act with the operator's rights.
/// Those are in the groups with no dot, which no CRD can have, and in that of RBAC.
fn may_be_a_target(api_version: &str, kind: &str) -> bool {
    match api_version.split_once('/') {
        Some((group, _)) => group.contains('.') && group != "rbac.authorization.k8s.io",
        None => kind == "ConfigMap",
    }
}

fn check_policies(spec: &ExternalSecretSpec) -> Result<(), Failure> {
    match (spec.target.deletion_policy, spec.target.creation_policy) {
        (
            DeletionPolicy::Delete,
            creation @ (CreationPolicy::Merge | CreationPolicy::CreateOrMerge | CreationPolicy::None),
        ) => Err(invalid(format_args!(
            "deletionPolicy Delete needs a target that is ours, which creationPolicy {creation:?} does not give"
        ))),
        (DeletionPolicy::Merge, CreationPolicy::None) => {
            Err(invalid("deletionPolicy Merge needs a target, which creationPolicy None does not give"))
        }
        _ if spec.data.is_empty() && spec.data_from.is_empty() => {
            Err(invalid("either spec.data or spec.dataFrom is needed"))
        }
        (DeletionPolicy::Retain, _) => {
            let mut seen = BTreeSet::new();
            match spec.data.iter().find(|entry| !seen.insert(&entry.secret_key)) {
                Some(entry) => Err(invalid(format_args!("spec.data has the secretKey {:?} twice", entry.secret_key))),
                None => Ok(()),
            }
        }
        _ => Ok(()),
    }
}

fn entries(key: &Key, spec: &ExternalSecretSpec, stores: &mut Vec<Id>) -> Result<(Vec<Read>, Vec<Generator>), Failure> {
    let (mut reads, mut generators) = (BTreeSet::new(), Vec::new());
    let mut read = |source: Option<&SourceRef>, remote: Option<&str>| {
        let store = store_of(spec, source)
            .ok_or("there is no store: set spec.secretStoreRef, or the entry's sourceRef.storeRef")?;
        let id = store_id(key, store);
        let index = stores.iter().position(|known| *known == id).unwrap_or_else(|| {
            stores.push(id);
            stores.len() - 1
        });
        reads.insert(Read {
            store: index.try_into().map_err(|_| "there are too many stores")?,
            key: remote.map(Name::from),
        });
        Ok(())
    };
    let is_empty = |source: &SourceRef| source.store_ref.is_none() && source.generator_ref.is_none();
    for (index, entry) in spec.data_from.iter().enumerate() {
        let source = entry.source_ref.as_ref();
        let result = match (&entry.extract, &entry.find, source.and_then(|source| source.generator_ref.as_ref())) {
            _ if source.is_some_and(is_empty) => Err("sourceRef needs a storeRef or a generatorRef"),
            (Some(remote), None, None) => read(source, Some(&remote.key)),
            (None, Some(_), None) => read(source, None),
            (None, None, Some(generator)) => {
                generators
                    .push(Generator { kind: generator.kind.as_str().into(), name: generator.name.as_str().into() });
                Ok(())
            }
            _ => Err("exactly one of extract, find and sourceRef.generatorRef is needed"),
        };
        result.map_err(|why| invalid(format_args!("spec.dataFrom[{index}]: {why}")))?;
    }
    for (index, entry) in spec.data.iter().enumerate() {
        let result = match entry.source_ref.as_ref() {
            Some(SourceRef { generator_ref: Some(_), .. }) => Err("a generatorRef works only in dataFrom"),
            source => read(source, Some(&entry.remote_ref.key)),
        };
        result.map_err(|why| invalid(format_args!("spec.data[{index}]: {why}")))?;
    }
    let mut reads = Vec::from_iter(reads);
    reads.shrink_to_fit();
    Ok((reads, generators))
}

pub fn template_sources(key: &Key, template: Option<&Template>) -> Vec<Id> {
    let sources = template.iter().flat_map(|template| &template.template_from).flat_map(|from| {
        let both = [(Source::ConfigMap, &from.config_map), (Source::Secret, &from.secret)];
        both.into_iter()
            .filter_map(|(source, object)| Some(source.at(key.sibling(&object.as_ref()?.name.as_str().into()))))
    });
    sources.collect::<BTreeSet<_>>().into_iter().collect()
}

pub fn interval(refresh_interval: Option<&str>) -> Result<Span, Failure> {
    let Some(text) = refresh_interval else { return Ok(Span::minutes(60)) };
    text.parse().map_err(|error| invalid(format_args!("spec.refreshInterval {text:?}: {error}")))
}

fn refresh(spec: &ExternalSecretSpec) -> Result<Refresh, Failure> {
    let interval = interval(spec.refresh_interval.as_deref())?;
    spec.sync_windows.iter().try_for_each(check_windows)?;
    Ok(match spec.refresh_policy {
        RefreshPolicy::OnChange => Refresh::OnChange,
        // A status holds whole seconds.
        RefreshPolicy::Periodic if interval > Span::ZERO => {
            Refresh::Periodic { interval: interval.max(Span::SECOND), windows: spec.sync_windows.clone().map(Box::new) }
        }
        RefreshPolicy::Periodic | RefreshPolicy::CreatedOnce => Refresh::Never,
    })
}
