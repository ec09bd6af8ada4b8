//! A cluster that reads the live one and keeps every write to itself.
//!
//! It shows objects as never synced, so that the real operator takes each through a whole pass.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use async_trait::async_trait;
use bursar_actors::{
    secrets::{RESTART, markers},
    shell::identify,
};
use bursar_cluster::{
    Address, Cluster, Detail, Error, ErrorClass, Json, Page, Preconditions, Query, Resource, Result, Subresource,
    WatchEvent, Write, merge,
};
use futures::{StreamExt, stream::BoxStream};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::change::Change;

/// Above any real resourceVersion, so that what was rehearsed counts as newer than what was read.
const FIRST_VERSION: u64 = 1 << 60;
/// Their status says when they are due, or gives another operator's verdict.
const SHOWN_AS_NEW: [&str; 5] = ["ExternalSecret", "PushSecret", "SecretStore", "ClusterSecretStore", "Bundle"];

pub struct Rehearsal {
    live: Arc<dyn Cluster>,
    /// What stands in for the live objects: those written, and those listed as new. `None` was deleted.
    written: Mutex<HashMap<(Resource, String, String), Option<Json>>>,
    changes: Mutex<Vec<Change>>,
    version: AtomicU64,
    /// Requests to the live cluster: those begun, and those that have ended.
    requests: [AtomicU64; 2],
    outage: watch::Sender<Option<Error>>,
}

impl Rehearsal {
    pub fn of(live: Arc<dyn Cluster>) -> Self {
        Self {
            live,
            written: Mutex::default(),
            changes: Mutex::default(),
            version: FIRST_VERSION.into(),
            requests: Default::default(),
            outage: watch::Sender::new(None),
        }
    }

    pub fn take_changes(&self) -> Vec<Change> {
        std::mem::take(&mut self.changes.lock())
    }

    /// How many requests there have been, if none is under way.
    pub fn at_rest(&self) -> Option<u64> {
        let [begun, ended] = self.requests.each_ref().map(|count| count.load(Ordering::SeqCst));
        (begun == ended).then_some(ended)
    }

    /// Resolves if the API server fails to answer, after which no verdict could be trusted.
    pub async fn outage(&self) -> Option<Error> {
        self.outage.subscribe().wait_for(Option::is_some).await.ok()?.clone()
    }

    async fn ask<T>(&self, request: impl Future<Output = Result<T>>) -> Result<T> {
        struct Ending<'a>(&'a AtomicU64);
        impl Drop for Ending<'_> {
            fn drop(&mut self) {
                self.0.fetch_add(1, Ordering::SeqCst);
            }
        }
        self.requests[0].fetch_add(1, Ordering::SeqCst);
        let _ending = Ending(&self.requests[1]);
        request.await.inspect_err(|error| {
            if error.class == ErrorClass::Unavailable {
                self.outage.send_replace(Some(error.clone()));
            }
        })
    }

    async fn current(&self, address: Address<'_>) -> Result<Value> {
        Ok(self.get(Address { subresource: None, ..address }).await?.map_or(Value::Null, |object| parse(&object)))
    }

    fn keep(&self, address: Address<'_>, manager: &str, before: &Value, after: &Value) -> Json {
        let stored = Json::from(after.to_string());
        self.written.lock().insert(place(address), (!after.is_null()).then(|| stored.clone()));
        if address.subresource.is_none() {
            self.changes.lock().push(Change::between(address, manager, before, after));
        }
        stored
    }
}

#[async_trait]
impl Cluster for Rehearsal {
    async fn discover(&self, api_version: &str) -> Result<Vec<Resource>> {
        self.ask(self.live.discover(api_version)).await
    }

    async fn get(&self, address: Address<'_>) -> Result<Option<Json>> {
        if let Some(written) = self.written.lock().get(&place(address)) {
            return Ok(written.clone());
        }
        Ok(self.ask(self.live.get(address)).await?.map(|object| present(address.resource, object)))
    }

    async fn list(&self, query: &Query, limit: u32, page: Option<&str>) -> Result<Page> {
        let page = self.ask(self.live.list(query, limit, page)).await?;
        let items: Vec<_> = page.items.into_iter().map(|item| present(&query.resource, item)).collect();
        // Each gets a status, which would otherwise take a read of its own.
        if query.detail == Detail::Whole && SHOWN_AS_NEW.contains(&&*query.resource.kind) {
            for (item, (key, _)) in items.iter().filter_map(|item| Some((item, identify(item)?))) {
                let place = place(query.resource.at(&key.namespace, &key.name));
                self.written.lock().entry(place).or_insert_with(|| Some(item.clone()));
            }
        }
        Ok(Page { items, ..page })
    }

    /// What the other operator does meanwhile must not start second passes.
    async fn watch(&self, _: &Query, _: u64) -> Result<BoxStream<'static, Result<WatchEvent>>> {
        Ok(futures::stream::pending().boxed())
    }

    async fn write(&self, address: Address<'_>, manager: &str, write: Write) -> Result<Json> {
        // Logins need it, and the API server stores nothing for it.
        if address.subresource == Some(Subresource::Token) {
            return self.ask(self.live.write(address, manager, write)).await;
        }
        if address.resource.kind == "Event" {
            return Ok(Json::from_static(b"{}"));
        }
        let before = self.current(address).await?;
        let (Write::Create(body) | Write::Replace(body) | Write::Merge(body) | Write::Apply(body)) = &write;
        let body = parse(body);
        let named = &body["metadata"]["resourceVersion"];
        let is_stale = named.is_string() && *named != before["metadata"]["resourceVersion"];
        let mut after = match (&write, before.is_null()) {
            (Write::Create(_), false) => return Err(refusal(ErrorClass::AlreadyExists, address, "already exists")),
            (Write::Replace(_) | Write::Merge(_), true) => {
                return Err(refusal(ErrorClass::NotFound, address, "is gone"));
            }
            (_, false) if is_stale => return Err(refusal(ErrorClass::Conflict, address, "has changed")),
            (Write::Replace(_), false) if address.subresource.is_some() => without_status(before.clone()),
            (Write::Create(_) | Write::Replace(_), _) | (Write::Apply(_), true) => Value::Null,
            (Write::Merge(_), false) => before.clone(),
            (Write::Apply(_), false) => without_keys_of(manager, before.clone()),
        };
        merge(&mut after, body);
        let version = self.version.fetch_add(1, Ordering::Relaxed).to_string();
        if before.is_null() {
            merge(&mut after, json!({"metadata": {"uid": format!("rehearsed-{version}"), "generation": 1}}));
        }
        merge(&mut after, json!({"metadata": {"resourceVersion": version}}));
        Ok(self.keep(address, manager, &before, &after))
    }

    async fn delete(&self, address: Address<'_>, _: Preconditions<'_>) -> Result<()> {
        let before = self.current(address).await?;
        if !before.is_null() {
            self.keep(address, "", &before, &Value::Null);
        }
        Ok(())
    }
}

fn place(address: Address<'_>) -> (Resource, String, String) {
    (address.resource.clone(), address.namespace.into(), address.name.into())
}

fn parse(object: &[u8]) -> Value {
    serde_json::from_slice(object).unwrap_or_default()
}

fn refusal(class: ErrorClass, address: Address<'_>, why: &str) -> Error {
    Error { class, message: format!("{} {:?} {why}", address.resource.kind, address.name) }
}

/// A stamp would let a pass end without a read. With no restarts asked for, a new stamp means a random template.
fn present(resource: &Resource, object: Json) -> Json {
    let is_shown_as_new = SHOWN_AS_NEW.contains(&&*resource.kind);
    if !is_shown_as_new && bstr::ByteSlice::find(&object[..], markers::STAMP_PREFIX).is_none() {
        return object;
    }
    let mut object = parse(&object);
    if let Some(annotations) = object.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) {
        annotations.retain(|key, _| key != RESTART && !key.starts_with(markers::STAMP_PREFIX));
    }
    if is_shown_as_new { without_status(object) } else { object }.to_string().into()
}

fn without_status(mut object: Value) -> Value {
    merge(&mut object, json!({"status": null}));
    object
}

/// An apply drops the keys that its manager applied before and now leaves out.
fn without_keys_of(manager: &str, mut object: Value) -> Value {
    let entries = object["metadata"]["managedFields"].as_array().cloned().unwrap_or_default();
    for entry in entries.iter().filter(|entry| entry["manager"] == manager && entry["operation"] == "Apply") {
        for place in ["data", "binaryData"] {
            let owned = &entry["fieldsV1"][format!("f:{place}")];
            let keys = object.get_mut(place).and_then(Value::as_object_mut);
            keys.into_iter().for_each(|keys| keys.retain(|key, _| owned.get(format!("f:{key}")).is_none()));
        }
    }
    object
}
