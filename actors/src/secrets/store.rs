//! The door and the driver of SecretStores and ClusterSecretStores.

use std::sync::Arc;

use bursar_api::{
    external_secret::StoreKind,
    meta::Metadata,
    store::{SecretStoreSpec, SecretStoreStatus},
};
use bursar_decisions::{
    Fact, Failure, Id, Name, Sealable, Sealed, Source, Span,
    object::Finalizer,
    record::digest,
    store::{self, Condition, Config, Effect, Maintenance, Outcome, Reference, Status, View},
};
use bursar_providers::ReferenceKind;
use serde::Deserialize;
use serde_json::json;

use super::{STATUS_MANAGER, Secrets, provider_failure};
use crate::{
    doors::{self, Doorway, Parts},
    shell::{Api, Driver, Lane, Task},
};

const IGNORE_MAINTENANCE: &str = "external-secrets.io/ignore-maintenance-checks";
const FINALIZER: &str = "secretstore.externalsecrets.io/finalizer";

/// What a store's [`View::spec`] holds.
pub struct Definition {
    pub store: bursar_providers::Store,
    /// The FederationDomain whose tokens it logs in with.
    pub issuer: Option<Name>,
}

impl Sealable for Definition {}

pub fn door(doorway: &Doorway<'_>, object: &[u8]) -> Result<Fact, Failure> {
    /// Read apart from the rest, so that another operator's store is left alone whatever else it holds.
    #[derive(Default, Deserialize)]
    struct Class {
        controller: Name,
    }
    let parts = Parts::parse(object)?;
    let status: SecretStoreStatus = parts.status();
    let fingerprint = doorway.keyring.within(&doorway.id.key.namespace).part(parts.spec()).finish();
    let (config, spec) = match define(doorway, &parts.metadata, parts.spec()) {
        Ok((config, definition)) => (Ok(config), Sealed::new(fingerprint, definition)),
        Err(failure) => (Err(failure), fingerprint.into()),
    };
    Ok(Fact::Store(Arc::new(View {
        meta: doorway.meta(&parts.metadata),
        class: serde_json::from_str::<Class>(parts.spec()).unwrap_or_default().controller,
        spec,
        config,
        status: Status { ready: doors::ready(&status.conditions, "Ready"), capabilities: status.capabilities },
        finalizer: doors::finalizer(&parts.metadata, FINALIZER),
        labels: parts.metadata.labels,
    })))
}

fn define(doorway: &Doorway<'_>, metadata: &Metadata, spec: &str) -> Result<(Config, Definition), Failure> {
    let (id, spec): (_, SecretStoreSpec) = (doorway.id, doors::decode_spec(spec)?);
    let kind = if id.source == Source::SecretStore { StoreKind::SecretStore } else { StoreKind::ClusterSecretStore };
    let store =
        bursar_providers::Store::parse(kind, &id.key.namespace, &id.key.name, &spec).map_err(provider_failure)?;
    let conditions =
        spec.conditions.into_iter().filter(|_| kind == StoreKind::ClusterSecretStore).map(|condition| Condition {
            selector: condition.namespace_selector,
            namespaces: condition.namespaces,
            regexes: condition.namespace_regexes,
        });
    let references = store.references().into_iter().map(|reference| Reference {
        source: source_of(reference.kind),
        namespace: reference.namespace.map(Name::from),
        name: reference.name.into(),
    });
    let references: Vec<_> = references.collect();
    let issuer = crate::issuers::issuer_of(metadata, &references)?;
    let config = Config {
        provider: store.provider_name().into(),
        capabilities: store.capabilities(),
        maintenance: match store.maintenance() {
            _ if metadata.annotations.contains_key(IGNORE_MAINTENANCE) => Maintenance::Quiet,
            bursar_providers::Maintenance::Maintained => Maintenance::Quiet,
            bursar_providers::Maintenance::Unmaintained => Maintenance::Unmaintained,
            bursar_providers::Maintenance::Deprecated => Maintenance::Deprecated,
        },
        interval: store.refresh_interval().map(|interval| Span(interval.as_micros().try_into().unwrap_or(i64::MAX))),
        conditions: conditions.collect(),
        references: references.into_iter().chain(issuer.clone()).collect(),
        referent: store.is_referent(),
        trust: crate::trust::cluster_bundle::lookups(metadata)?,
        local_namespace: store.local_source(doorway.server_url).map(Name::from),
    };
    Ok((config, Definition { store, issuer: issuer.map(|issuer| issuer.name) }))
}

pub(super) fn source_of(kind: ReferenceKind) -> Source {
    match kind {
        ReferenceKind::Secret => Source::Secret,
        ReferenceKind::ConfigMap => Source::ConfigMap,
        ReferenceKind::ServiceAccount => Source::ServiceAccount,
    }
}

pub struct Stores(pub Arc<Secrets>);

impl Driver for Stores {
    type Machine = store::Store;

    fn prepare(self: &Arc<Self>, object: &Id, own: Option<&Fact>, effect: Effect) -> Task<Outcome> {
        match effect {
            Effect::Validate(connection) => {
                let (secrets, client) = (self.0.clone(), self.0.clients.get(&connection));
                let held = own.and_then(Fact::store).is_some_and(|view| view.finalizer == Finalizer::Hold);
                Task::new(Lane::Remote(digest(&connection.identity)), async move || {
                    let validation = client.validate().await;
                    if held && validation == store::Validation::Valid {
                        secrets.clients.keep(&client);
                    }
                    Outcome::Validated(validation)
                })
            }
            Effect::SetFinalizer { version, finalizer } => {
                let (context, object) = (self.0.context.clone(), object.clone());
                if finalizer == Finalizer::Release {
                    self.0.clients.release(&object);
                }
                Task::new(Lane::ApiWrite, async move || {
                    Outcome::Reported(context.api.set_finalizer(&object, version, FINALIZER, finalizer).await)
                })
            }
            Effect::WriteStatus { version, status } => {
                let (context, object) = (self.0.context.clone(), object.clone());
                Task::new(Lane::ApiWrite, async move || {
                    let conditions: Vec<_> = status.ready.iter().map(|ready| Api::condition("Ready", ready)).collect();
                    let status = json!({"conditions": conditions, "capabilities": status.capabilities});
                    Outcome::Reported(context.api.patch_status(&object, version, STATUS_MANAGER, status).await)
                })
            }
        }
    }

    fn forget(&self, object: &Id) {
        self.0.clients.forget(object);
    }
}
