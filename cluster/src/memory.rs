//! [`MemoryCluster`]: an API server's behaviour in one process, for runs without a cluster.
//!
//! It checks metadata, Secrets and ConfigMaps as the server does. It has no schemas, so it neither prunes, defaults
//! nor validates other content, and it has no authorisation.

mod fields;
mod kinds;
mod lifecycle;
mod read;
mod store;
mod sync;
mod validate;
mod write;

use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;
use parking_lot::Mutex;

use self::store::Store;
pub use self::write::merge;
pub(crate) use self::{store::encode, validate::is_subdomain};
use crate::{
    Address, Cluster, Json, Page, Preconditions, Query, Resource, Result, WatchEvent, Write,
    manifests::{self, Manifest},
    request::{Outcome, Request, check_selector},
};

/// Clones share one cluster.
#[derive(Clone)]
pub struct MemoryCluster(Arc<Mutex<Store>>);

impl Default for MemoryCluster {
    fn default() -> Self {
        Self::new()
    }
}

impl MemoryCluster {
    /// Serves the built-in kinds that bursar uses and bursar's CRDs, and holds only the namespace `default`.
    pub fn new() -> Self {
        let mut store = Store::default();
        store.register_standard_kinds();
        store.ensure_namespace("default").expect("`default` is a valid name");
        Self(Arc::new(Mutex::new(store)))
    }

    /// Makes the cluster follow `manifests`, as `kubectl apply --prune` would: what they held at the last call and no
    /// longer hold is removed, and what others wrote stays.
    ///
    /// Returns the manifests that were refused. The rest are applied all the same.
    #[must_use]
    pub fn sync_manifests(&self, manifests: Vec<Manifest>) -> Vec<manifests::Error> {
        self.0.lock().sync(manifests)
    }

    /// Every object, by kind, namespace and name.
    pub fn objects(&self) -> Vec<Json> {
        self.0.lock().kinds.iter().flat_map(|kind| kind.objects.values().cloned()).collect()
    }

    /// Grows with every change to any object.
    pub fn resource_version(&self) -> u64 {
        self.0.lock().version
    }

    fn serve<T>(&self, request: Request, work: impl FnOnce(&mut Store, kinds::KindId) -> Outcome<T>) -> Result<T> {
        request.check()?;
        let mut store = self.0.lock();
        store.kind_of(request.resource).and_then(|kind| work(&mut store, kind)).map_err(|refusal| request.fail(refusal))
    }
}

#[async_trait]
impl Cluster for MemoryCluster {
    async fn discover(&self, api_version: &str) -> Result<Vec<Resource>> {
        let store = self.0.lock();
        let resources = store.kinds.iter().map(|kind| &kind.resource);
        Ok(resources.filter(|resource| resource.api_version == api_version).cloned().collect())
    }

    async fn get(&self, address: Address<'_>) -> Result<Option<Json>> {
        Request::object("get", address).check()?;
        let store = self.0.lock();
        let kind = store.kind_of(address.resource).ok();
        Ok(kind.and_then(|kind| store.get(&store.id(kind, address.namespace, address.name)).cloned()))
    }

    async fn list(&self, query: &Query, limit: u32, page: Option<&str>) -> Result<Page> {
        self.serve(Request::collection("list", query), |store, kind| {
            check_selector(query)?;
            store.list(kind, query, limit, page)
        })
    }

    async fn watch(&self, query: &Query, resource_version: u64) -> Result<BoxStream<'static, Result<WatchEvent>>> {
        self.serve(Request::collection("watch", query), |store, kind| {
            check_selector(query)?;
            store.watch(kind, query, resource_version)
        })
    }

    async fn write(&self, address: Address<'_>, manager: &str, write: Write) -> Result<Json> {
        self.serve(Request::write(address, &write), |store, kind| store.write(kind, address, manager, write))
    }

    async fn delete(&self, address: Address<'_>, preconditions: Preconditions<'_>) -> Result<()> {
        self.serve(Request::object("delete", address), |store, kind| {
            store.delete_exactly(&store.id(kind, address.namespace, address.name), preconditions)
        })
    }
}
