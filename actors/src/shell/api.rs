//! Requests to the API server by [`Id`]. What a write returns goes on the board at once, so that a machine reads its
//! own writes without waiting for the watch.

use std::{borrow::Cow, sync::Arc};

use bursar_cluster::{Cluster, Error, ErrorClass, Json, Preconditions, Resource, Subresource, Write};
use bursar_decisions::{
    Cause, Failure, Id, Key, Ready, Source,
    object::{Finalizer, Meta},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Board, Clock, Keyring, board::Sighting};
use crate::{doors::Doorway, names::intern, sources};

pub struct Api {
    pub(crate) cluster: Arc<dyn Cluster>,
    pub(crate) board: Arc<Board>,
    pub(crate) clock: Clock,
    pub(crate) keyring: Arc<Keyring>,
}

pub fn api_failure(error: Error) -> Failure {
    let cause = match error.class {
        ErrorClass::NotFound => Cause::NotFound,
        ErrorClass::AlreadyExists | ErrorClass::Conflict => Cause::Conflict,
        ErrorClass::Forbidden => Cause::Forbidden,
        ErrorClass::Invalid => Cause::Rejected,
        ErrorClass::Expired | ErrorClass::Unavailable => Cause::Unavailable,
    };
    Failure::new(cause, error)
}

impl Api {
    pub fn cluster(&self) -> &Arc<dyn Cluster> {
        &self.cluster
    }

    /// The served version of a source that some machine needs.
    pub fn resource(&self, source: &Source) -> Result<Arc<Resource>, Failure> {
        let unserved =
            || Failure::new(Cause::Unavailable, format_args!("the cluster serves no kind {}", source.kind()));
        self.board.resource(source).ok_or_else(unserved)
    }

    /// A live read.
    pub async fn get(&self, id: &Id) -> Result<Option<Json>, Failure> {
        let resource = self.resource(&id.source)?;
        self.cluster.get(resource.at(&id.key.namespace, &id.key.name)).await.map_err(api_failure)
    }

    /// The written object must belong to the source: a target, for one, carries the managed label.
    pub async fn write(
        &self,
        id: &Id,
        subresource: Option<Subresource>,
        manager: &str,
        write: Write,
    ) -> Result<Json, Failure> {
        let resource = self.resource(&id.source)?;
        let mut address = resource.at(&id.key.namespace, &id.key.name);
        address.subresource = subresource;
        let stored = self.cluster.write(address, manager, write).await.map_err(api_failure)?;
        self.observe(&id.source, &stored, Sighting::Returned);
        Ok(stored)
    }

    /// Merges `status` into that of the object, if it is still at `version`.
    pub async fn patch_status(&self, id: &Id, version: u64, manager: &str, status: Value) -> Result<(), Failure> {
        let patch = json!({"metadata": {"resourceVersion": version.to_string()}, "status": status});
        self.write(id, Some(Subresource::Status), manager, Write::Merge(patch.to_string().into_bytes())).await.map(drop)
    }

    /// Adds or removes `name`, if the object is still at `version`.
    pub async fn set_finalizer(&self, id: &Id, version: u64, name: &str, wanted: Finalizer) -> Result<(), Failure> {
        let Some(live) = self.get(id).await? else { return Ok(()) };
        let live: Value = serde_json::from_slice(&live).unwrap_or_default();
        let present = live["metadata"]["finalizers"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let finalizers: Vec<_> =
            present.filter(|other| *other != name).chain((wanted == Finalizer::Hold).then_some(name)).collect();
        let patch = json!({"metadata": {"resourceVersion": version.to_string(), "finalizers": finalizers}});
        self.write(id, None, "bursar", Write::Merge(patch.to_string().into_bytes())).await.map(drop)
    }

    /// Deletes that very version of the object. One that is already gone counts as deleted.
    pub async fn delete(&self, id: &Id, meta: &Meta) -> Result<(), Failure> {
        let resource = self.resource(&id.source)?;
        let preconditions = Preconditions { uid: &meta.uid, resource_version: meta.version };
        match self.cluster.delete(resource.at(&id.key.namespace, &id.key.name), preconditions).await {
            Err(error) if error.class != ErrorClass::NotFound => Err(api_failure(error)),
            _ => Ok(()),
        }
    }

    /// A condition as a status holds it.
    pub fn condition(r#type: &str, ready: &Ready) -> Value {
        json!({
            "type": r#type,
            "status": if ready.ok { "True" } else { "False" },
            "reason": ready.reason,
            "message": ready.message,
            "lastTransitionTime": ready.since.to_string(),
        })
    }

    pub(crate) fn doorway<'a>(&'a self, id: &'a Id) -> Doorway<'a> {
        Doorway { id, now: self.clock.now(), keyring: &self.keyring, server_url: self.cluster.server_url() }
    }

    pub(super) fn observe(&self, source: &Source, object: &[u8], sighting: Sighting) -> Option<(Key, u64)> {
        let (key, version) = identify(object)?;
        let id = source.clone().at(key);
        self.board.observe(&id, version, sighting, || {
            let fact = sources::door(source)?(&self.doorway(&id), object);
            fact.inspect_err(|failure| tracing::warn!(object = ?id, %failure, "cannot read an object")).ok()
        });
        Some((id.key, version))
    }
}

/// An object's key and resourceVersion.
pub fn identify(object: &[u8]) -> Option<(Key, u64)> {
    #[derive(Deserialize)]
    struct Head<'a> {
        #[serde(borrow)]
        metadata: Names<'a>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Names<'a> {
        #[serde(borrow)]
        name: Cow<'a, str>,
        #[serde(borrow, default)]
        namespace: Cow<'a, str>,
        resource_version: &'a str,
    }
    let Names { name, namespace, resource_version } = serde_json::from_slice::<Head<'_>>(object).ok()?.metadata;
    Some((Key::new(intern(&namespace), intern(&name)), resource_version.parse().ok()?))
}
