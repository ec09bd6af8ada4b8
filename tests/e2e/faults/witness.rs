//! Sees every version of a namespace's Secrets, so that one that was emptied and repaired does not pass.

use std::{sync::Arc, time::Duration};

use bursar_cluster::{Cluster, Query, Resource, WatchEvent};
use bursar_testbed::block_on;
use futures::StreamExt;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::task::AbortHandle;

pub struct Witness {
    versions: Arc<Mutex<Vec<Value>>>,
    task: AbortHandle,
}

impl Witness {
    pub fn start(cluster: Arc<dyn Cluster>, namespace: &str) -> Self {
        let query = Query { namespace: Some(namespace.into()), ..Query::all(Resource::SECRET) };
        let versions = Arc::<Mutex<Vec<_>>>::default();
        let kept = versions.clone();
        let watch = async move {
            loop {
                // It ends when the API server stops.
                let _ = follow(&*cluster, &query, &kept).await;
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        Self { versions, task: block_on(async { tokio::spawn(watch).abort_handle() }) }
    }

    pub fn versions(&self) -> Vec<Value> {
        self.versions.lock().clone()
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn follow(cluster: &dyn Cluster, query: &Query, versions: &Mutex<Vec<Value>>) -> bursar_cluster::Result<()> {
    let keep = |object: &[u8]| versions.lock().push(serde_json::from_slice(object).unwrap());
    let page = cluster.list(query, 500, None).await?;
    page.items.iter().for_each(|object| keep(object));
    let mut events = cluster.watch(query, page.resource_version).await?;
    while let Some(event) = events.next().await {
        if let WatchEvent::Applied(object) = event? {
            keep(&object);
        }
    }
    Ok(())
}
