//! A fresh control plane and Vault, filled with a workload and watched from outside.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use bursar_cluster::{Cluster, Json, Query, Resource, Scope, WatchEvent, Write};
use bursar_testbed::{ADMIN, ControlPlane, Options, Vault, block_on};
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::workload::{ES, Workload};

pub const EXTERNAL_SECRET: Resource = Resource::new(ES, "ExternalSecret", "externalsecrets", Scope::Namespaced);
pub const IN_FLIGHT: usize = 32;
/// For anything that ought to finish.
pub const PATIENCE: Duration = Duration::from_secs(900);

pub struct Stage {
    pub plane: ControlPlane,
    pub vault: Vault,
    pub cluster: Arc<dyn Cluster>,
    pub workload: Workload,
}

/// Whether Vault keeps its audit log, which costs it more than the reads do.
#[derive(Clone, Copy, PartialEq)]
pub enum Counting {
    VaultReads,
    Nothing,
}

/// When each object was seen to be Ready, by name. The watch ends when this is dropped.
pub struct Sightings {
    pub ready: Arc<Mutex<HashMap<String, Vec<Instant>>>>,
    watch: tokio::task::JoinHandle<Result<()>>,
}

impl Stage {
    /// Everything exists, and no operator has run.
    pub fn new(workload: Workload, counting: Counting) -> Result<Self> {
        let (plane, vault) = (ControlPlane::start(Options::default()), Vault::start());
        if counting == Counting::Nothing {
            vault.request("DELETE", "sys/audit/file", Value::Null).expect("turn off Vault's audit log");
        }
        let stage = Self { cluster: plane.cluster(), plane, vault, workload };
        (0..workload.keys).for_each(|index| stage.vault.put(&workload.key(index), workload.remote(index)));
        (0..workload.namespaces).for_each(|index| stage.plane.create_namespace(&workload.namespace(index)));
        stage.plane.apply("{apiVersion: v1, kind: Secret, metadata: {name: vault-token}, stringData: {token: root}}");
        stage.add_store("main", stage.vault.url());
        stage.create(&EXTERNAL_SECRET, (0..workload.objects).map(|index| workload.external_secret(index)))?;
        Ok(stage)
    }

    pub fn add_store(&self, name: &str, url: &str) {
        let auth = json!({"tokenSecretRef": {"name": "vault-token", "namespace": "default", "key": "token"}});
        let spec = json!({"provider": {"vault": {"server": url, "path": "secret", "version": "v2", "auth": auth}}});
        self.plane.apply_value(
            json!({"apiVersion": ES, "kind": "ClusterSecretStore", "metadata": {"name": name}, "spec": spec}),
        );
    }

    /// For an operator whose requests need not be counted, and so are not slowed by the audit log.
    pub fn kubeconfig(&self) -> PathBuf {
        self.plane.kubeconfig_for(ADMIN)
    }

    pub fn create(&self, resource: &Resource, objects: impl Iterator<Item = Value> + Send) -> Result<()> {
        block_on(create(&*self.cluster, resource, objects))
    }

    pub fn list(&self, resource: Resource) -> Result<Vec<Json>> {
        Ok(block_on(self.cluster.list(&Query::all(resource), 1_000_000, None))?.items)
    }

    pub fn watch(&self) -> Result<Sightings> {
        self.watch_kind(EXTERNAL_SECRET)
    }

    pub fn watch_kind(&self, resource: Resource) -> Result<Sightings> {
        let query = Query::all(resource);
        let (cluster, ready) = (self.cluster.clone(), Arc::default());
        let position = block_on(cluster.list(&query, 1, None))?.resource_version;
        let watch = block_on(async { Some(tokio::spawn(follow(cluster, query, position, Arc::clone(&ready)))) });
        Ok(Sightings { ready, watch: watch.context("a task can be spawned")? })
    }

    /// Checks the bytes of every Secret that should exist by now.
    pub fn verify(&self, synced: &Sightings) -> Result<()> {
        let secrets = self.list(Resource::SECRET)?.into_iter().map(|secret| serde_json::from_slice::<Value>(&secret));
        let by_name = |mut secret: Value| {
            (secret["metadata"]["name"].as_str().unwrap_or_default().to_owned(), secret["data"].take())
        };
        let secrets: HashMap<_, _> = secrets.map(|secret| secret.map(by_name)).collect::<Result<_, _>>()?;
        let ready: HashSet<_> = synced.ready.lock().keys().cloned().collect();
        for index in (0..self.workload.objects).filter(|index| ready.contains(&Workload::name(*index))) {
            let expected = Workload::data(index, &self.workload.remote(index));
            ensure!(
                secrets.get(&Workload::name(index)) == Some(&expected),
                "the Secret {} is wrong",
                Workload::name(index)
            );
        }
        Ok(())
    }
}

pub async fn create(
    cluster: &dyn Cluster,
    resource: &Resource,
    objects: impl Iterator<Item = Value> + Send,
) -> Result<()> {
    let one = |object: Value| async move {
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or_default();
        cluster
            .write(resource.at(namespace, ""), "bench", Write::Create(object.to_string().into_bytes()))
            .await
            .map(drop)
    };
    Ok(stream::iter(objects).map(Ok).try_for_each_concurrent(IN_FLIGHT, one).await?)
}

impl Sightings {
    /// Waits until `count` objects have been Ready, or for `limit`. Returns how many have.
    pub fn await_ready(&self, count: usize, limit: Duration) -> Result<usize> {
        let start = Instant::now();
        loop {
            ensure!(!self.watch.is_finished(), "the watch ended");
            let ready = self.ready.lock().len();
            if ready >= count || start.elapsed() > limit {
                ensure!(ready >= count || limit < PATIENCE, "only {ready} of {count} became Ready");
                return Ok(ready);
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    /// Status writes on Ready objects so far, which are syncs and refreshes.
    pub fn passes(&self) -> usize {
        self.ready.lock().values().map(Vec::len).sum()
    }
}

impl Drop for Sightings {
    fn drop(&mut self) {
        self.watch.abort();
    }
}

async fn follow(
    cluster: Arc<dyn Cluster>,
    query: Query,
    mut position: u64,
    ready: Arc<Mutex<HashMap<String, Vec<Instant>>>>,
) -> Result<()> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Part {
        metadata: Option<Box<Part>>,
        status: Value,
        name: String,
        resource_version: String,
    }
    loop {
        let mut events = cluster.watch(&query, position).await?;
        while let Some(event) = events.try_next().await? {
            let WatchEvent::Applied(object) = event else { continue };
            let Part { metadata, status, .. } = serde_json::from_slice(&object)?;
            let metadata = metadata.unwrap_or_default();
            position = metadata.resource_version.parse()?;
            if status["conditions"][0]["status"] == "True" {
                ready.lock().entry(metadata.name).or_default().push(Instant::now());
            }
        }
    }
}
