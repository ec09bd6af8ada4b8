//! What outlives an operator's process: the cluster, the providers' contents, and the dice.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use bursar_cluster::{Cluster, MemoryCluster, Query, Resource, Scope, Write};
use futures::FutureExt;
use parking_lot::Mutex;
use rand::prelude::*;
use serde_json::Value;
use tokio::sync::Notify;

const V1: &str = "external-secrets.io/v1";
pub const EXTERNAL_SECRET: Resource = Resource::new(V1, "ExternalSecret", "externalsecrets", Scope::Namespaced);
pub const STORE: Resource = Resource::new(V1, "SecretStore", "secretstores", Scope::Namespaced);
pub const CLUSTER_STORE: Resource = Resource::new(V1, "ClusterSecretStore", "clustersecretstores", Scope::Cluster);
pub const FAN_OUT: Resource = Resource::new(V1, "ClusterExternalSecret", "clusterexternalsecrets", Scope::Cluster);
pub const PUSH_SECRET: Resource =
    Resource::new("external-secrets.io/v1alpha1", "PushSecret", "pushsecrets", Scope::Namespaced);
pub const PASSWORD: Resource =
    Resource::new("generators.external-secrets.io/v1alpha1", "Password", "passwords", Scope::Namespaced);
pub const BUNDLE: Resource = Resource::new("trust.cert-manager.io/v1alpha1", "Bundle", "bundles", Scope::Cluster);
pub const DOMAIN: Resource = Resource::new(
    "config.supervisor.pinniped.dev/v1alpha1",
    "FederationDomain",
    "federationdomains",
    Scope::Namespaced,
);

/// Only the first may use the cluster store.
pub const NAMESPACES: [&str; 2] = ["a", "b"];

/// Mistakes that an operator could make, imitated where it meets the world.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bug {
    UnconditionalWrites,
    FailuresAreAbsence,
    NoStamps,
    OneIdentityForAll,
    SilentWatches,
}

pub struct World {
    pub seed: u64,
    pub cluster: MemoryCluster,
    pub bug: Option<Bug>,
    pub crashed: Notify,
    pub state: Mutex<State>,
    dice: Mutex<StdRng>,
}

#[derive(Default)]
pub struct State {
    pub calm: bool,
    /// By the store's namespace, which is empty for the cluster store, and key.
    pub remote: BTreeMap<(String, String), String>,
    pub pushed: BTreeMap<(String, String), Vec<u8>>,
    /// The UIDs of ExternalSecrets that were given a reason to delete a target.
    pub may_delete: BTreeSet<String>,
    /// The namespaces that a Bundle was told to leave.
    pub may_retract: BTreeSet<String>,
    /// A write that a deposed leader had sent, and that is still on its way.
    pub straggler: Option<crate::cluster::Request>,
    pub writes: Vec<String>,
    pub violation: Option<String>,
}

impl World {
    pub fn new(seed: u64, bug: Option<Bug>) -> Arc<Self> {
        let dice = Mutex::new(StdRng::seed_from_u64(seed));
        Arc::new(Self {
            seed,
            cluster: MemoryCluster::new(),
            bug,
            crashed: Notify::new(),
            state: Mutex::default(),
            dice,
        })
    }

    pub fn below(&self, limit: u64) -> u64 {
        self.dice.lock().random_range(0..limit)
    }

    pub fn pick<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }

    /// True once in `odds` times, until the faults stop.
    pub fn mishap(&self, odds: u64) -> bool {
        let calm = self.state.lock().calm;
        !calm && self.below(odds) == 0
    }

    pub async fn delay(&self) {
        let longest = if self.mishap(12) { 4000 } else { 20 };
        tokio::time::sleep(Duration::from_millis(self.below(longest))).await;
    }

    /// Now and then, the process ends right here.
    pub async fn perhaps_crash(&self) {
        if self.mishap(90) {
            self.crash().await;
        }
    }

    pub async fn crash(&self) {
        self.crashed.notify_one();
        std::future::pending().await
    }

    pub fn violate(&self, what: String) {
        tracing::trace!(what, "violation");
        self.state.lock().violation.get_or_insert(what);
    }

    /// Null if it does not exist.
    pub fn get(&self, resource: &Resource, namespace: &str, name: &str) -> Value {
        let object = now(self.cluster.get(resource.at(namespace, name))).unwrap();
        object.map_or(Value::Null, |object| serde_json::from_slice(&object).unwrap())
    }

    pub fn all(&self, resource: Resource) -> Vec<Value> {
        let page = now(self.cluster.list(&Query::all(resource), u32::MAX, None)).unwrap();
        page.items.iter().map(|object| serde_json::from_slice(object).unwrap()).collect()
    }

    /// Merges `object` into the one of that name, or creates it.
    pub fn put(&self, resource: &Resource, namespace: &str, name: &str, mut object: Value) -> Value {
        tracing::trace!(kind = %resource.kind, namespace, name, %object, "a user writes");
        let exists = !self.get(resource, namespace, name).is_null();
        (object["apiVersion"], object["kind"]) =
            (resource.api_version.to_string().into(), resource.kind.to_string().into());
        object["metadata"]["name"] = name.into();
        let write = if exists { Write::Merge } else { Write::Create };
        now(self.cluster.write(resource.at(namespace, name), "user", write(object.to_string().into_bytes()))).unwrap();
        self.get(resource, namespace, name)
    }

    pub fn edit(&self, resource: &Resource, namespace: &str, name: &str, patch: Value) {
        if !self.get(resource, namespace, name).is_null() {
            self.put(resource, namespace, name, patch);
        }
    }

    pub fn delete(&self, resource: &Resource, namespace: &str, name: &str) {
        let metadata = &self.get(resource, namespace, name)["metadata"];
        if let Some(uid) = metadata["uid"].as_str() {
            tracing::trace!(kind = %resource.kind, namespace, name, "a user deletes");
            let resource_version = text(&metadata["resourceVersion"]).parse().unwrap();
            now(self
                .cluster
                .delete(resource.at(namespace, name), bursar_cluster::Preconditions { uid, resource_version }))
            .unwrap();
        }
    }
}

/// The in-process cluster never makes a caller wait.
pub fn now<T>(future: impl Future<Output = T>) -> T {
    future.now_or_never().unwrap()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A Secret's data as text.
pub fn data(secret: &Value) -> BTreeMap<String, String> {
    use base64::prelude::*;
    let decoded = |value| String::from_utf8_lossy(&BASE64_STANDARD.decode(text(value)).unwrap()).into_owned();
    secret["data"].as_object().into_iter().flatten().map(|(key, value)| (key.clone(), decoded(value))).collect()
}
