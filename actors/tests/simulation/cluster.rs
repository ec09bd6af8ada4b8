//! The cluster as the operator meets it: slow, failing, and watched at every write.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use bursar_cluster::{
    Address, Cluster, Error, ErrorClass, Json, Page, Preconditions, Query, Resource, Result, Subresource, WatchEvent,
    Write,
};
use futures::{StreamExt, stream::BoxStream};
use serde_json::Value;

use crate::{
    safety,
    world::{Bug, World, now},
};

pub struct Unreliable(pub Arc<World>);

pub struct Request {
    resource: Resource,
    namespace: String,
    name: String,
    subresource: Option<Subresource>,
    verb: Verb,
}

enum Verb {
    Write(String, Write),
    Delete(String, u64),
}

fn error<T>(class: ErrorClass) -> Result<T> {
    Err(Error { class, message: "injected".into() })
}

impl Request {
    fn new(address: Address<'_>, verb: Verb) -> Self {
        let Address { resource, namespace, name, subresource } = address;
        Self { resource: resource.clone(), namespace: namespace.into(), name: name.into(), subresource, verb }
    }

    pub fn land(self, world: &World) -> Result<Json> {
        let Self { resource, namespace, name, subresource, verb } = self;
        let address = Address { resource: &resource, namespace: &namespace, name: &name, subresource };
        let before = (resource == Resource::SECRET || resource == Resource::CONFIG_MAP)
            .then(|| world.get(&resource, &namespace, &name));
        let deletes = matches!(verb, Verb::Delete(..));
        let result = match verb {
            Verb::Write(manager, write) => now(world.cluster.write(address, &manager, with_bug(world, write))),
            Verb::Delete(uid, resource_version) => {
                now(world.cluster.delete(address, Preconditions { uid: &uid, resource_version })).map(|()| Json::new())
            }
        };
        tracing::trace!(kind = %resource.kind, namespace, name, result = ?result.as_ref().map(drop), "the operator writes");
        if result.is_ok() {
            world.state.lock().writes.push(format!("{}{}", resource.kind, subresource.map_or("", |_| " status")));
        }
        let change = before.map(|before| (before, world.get(&resource, &namespace, &name)));
        // What is written for an owner that was deleted meanwhile is the garbage collector's to take.
        if let Some((before, after)) = change.filter(|(_, after)| deletes || !after.is_null())
            && let Err(violation) = safety::check(world, &before, &after)
        {
            world.violate(format!("{} {namespace}/{name}: {violation}", resource.kind));
        }
        result
    }
}

fn with_bug(world: &World, write: Write) -> Write {
    let alter = |body: Vec<u8>| {
        let mut object: Value = serde_json::from_slice(&body).unwrap();
        let metadata = object["metadata"].as_object_mut().unwrap();
        if world.bug == Some(Bug::UnconditionalWrites) {
            metadata.remove("resourceVersion");
        } else if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
            annotations.retain(|key, _| !key.starts_with("stamp."));
        }
        object.to_string().into_bytes()
    };
    match (world.bug, write) {
        (Some(Bug::UnconditionalWrites | Bug::NoStamps), Write::Create(body)) => Write::Create(alter(body)),
        (Some(Bug::UnconditionalWrites | Bug::NoStamps), Write::Replace(body)) => Write::Replace(alter(body)),
        (_, write) => write,
    }
}

/// ESO's CRDs prune these.
fn as_upstream_keeps_it(address: Address<'_>, write: Write) -> Write {
    let prune = |body: Vec<u8>| {
        let mut object: Value = serde_json::from_slice(&body).unwrap();
        if let Some(Value::Object(status)) = object.get_mut("status") {
            status.retain(|field, _| !["observedGeneration", "syncedInputs"].contains(&field.as_str()));
        }
        object.to_string().into_bytes()
    };
    match write {
        write if !address.resource.api_version.starts_with("external-secrets.io/") => write,
        Write::Merge(body) => Write::Merge(prune(body)),
        Write::Replace(body) => Write::Replace(prune(body)),
        Write::Apply(body) => Write::Apply(prune(body)),
        Write::Create(body) => Write::Create(prune(body)),
    }
}

impl Unreliable {
    async fn read<T>(&self, read: impl Future<Output = Result<T>>) -> Result<T> {
        self.0.delay().await;
        let result = if self.0.mishap(30) { error(ErrorClass::Unavailable) } else { read.await };
        self.0.delay().await;
        result
    }

    async fn change(&self, request: Request) -> Result<Json> {
        let world = &self.0;
        world.delay().await;
        world.perhaps_crash().await;
        if world.mishap(200) {
            world.state.lock().straggler = Some(request);
            world.crash().await;
            return error(ErrorClass::Unavailable);
        }
        if world.mishap(15) {
            return error(world.pick(&[ErrorClass::Unavailable, ErrorClass::Conflict]));
        }
        let result = request.land(world);
        world.perhaps_crash().await;
        world.delay().await;
        if world.mishap(15) { error(ErrorClass::Unavailable) } else { result }
    }
}

#[async_trait]
impl Cluster for Unreliable {
    async fn discover(&self, api_version: &str) -> Result<Vec<Resource>> {
        self.0.cluster.discover(api_version).await
    }

    async fn get(&self, address: Address<'_>) -> Result<Option<Json>> {
        self.read(self.0.cluster.get(address)).await
    }

    async fn list(&self, query: &Query, limit: u32, page: Option<&str>) -> Result<Page> {
        self.read(self.0.cluster.list(query, limit.min(8), page)).await
    }

    async fn watch(&self, query: &Query, resource_version: u64) -> Result<BoxStream<'static, Result<WatchEvent>>> {
        let world = self.0.clone();
        let events = self.0.cluster.watch(query, resource_version).await?.filter_map(move |event| {
            let world = world.clone();
            async move {
                world.delay().await;
                if !world.mishap(25) {
                    return Some(event);
                }
                // It stalls, and then breaks or has fallen too far behind.
                tokio::time::sleep(Duration::from_secs(world.below(20))).await;
                (world.bug != Some(Bug::SilentWatches))
                    .then(|| error(world.pick(&[ErrorClass::Expired, ErrorClass::Unavailable])))
            }
        });
        Ok(events.boxed())
    }

    async fn write(&self, address: Address<'_>, manager: &str, write: Write) -> Result<Json> {
        if *address.resource == Resource::EVENT {
            self.0.state.lock().writes.push("Event".into());
            return Ok(Json::new());
        }
        let write = if self.0.seed % 2 == 1 { as_upstream_keeps_it(address, write) } else { write };
        self.change(Request::new(address, Verb::Write(manager.into(), write))).await
    }

    async fn delete(
        &self,
        address: Address<'_>,
        Preconditions { uid, resource_version }: Preconditions<'_>,
    ) -> Result<()> {
        self.change(Request::new(address, Verb::Delete(uid.into(), resource_version))).await.map(drop)
    }
}
