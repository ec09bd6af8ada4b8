//! Paged lists and watches.

use std::{
    collections::{BTreeMap, VecDeque},
    vec,
};

use bursar_api::meta::StringMap;
use futures::{StreamExt, stream, stream::BoxStream};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::mpsc;

use super::{
    kinds::KindId,
    store::{Key, Store, decode, encode},
};
use crate::{
    Detail, ErrorClass, Json, Page, Query, Result, Scope, WatchEvent,
    request::{Outcome, Refusal},
};

/// How many changes of one kind a new watch can go back.
const HISTORY: usize = 4096;
/// A watch that falls this far behind is ended, as the API server ends one.
const BACKLOG: usize = 1 << 18;
/// Beyond this many unfinished lists, the oldest expires.
const OPEN_LISTINGS: usize = 64;

pub struct Change {
    pub version: u64,
    pub key: Key,
    /// For a deletion, this already carries `version`.
    pub before: Option<Json>,
    pub after: Option<Json>,
}

/// One kind's recent changes, and those who watch it.
#[derive(Default)]
pub struct Feed {
    history: VecDeque<Change>,
    /// The version of the newest change that has left the history.
    forgotten: u64,
    watchers: Vec<(Query, mpsc::Sender<WatchEvent>)>,
}

impl Feed {
    pub fn publish(&mut self, change: Change) {
        self.watchers.retain(|(query, watcher)| match change.as_seen_by(query) {
            Some(event) => watcher.try_send(event).is_ok(),
            None => !watcher.is_closed(),
        });
        if self.history.len() == HISTORY {
            self.forgotten = self.history.pop_front().map_or(0, |oldest| oldest.version);
        }
        self.history.push_back(change);
    }
}

impl Change {
    fn as_seen_by(&self, query: &Query) -> Option<WatchEvent> {
        let selected = |json: &&Json| selects(query, &self.key, json);
        if let Some(after) = self.after.as_ref().filter(selected) {
            return Some(WatchEvent::Applied(after.clone()));
        }
        let before = self.before.as_ref().filter(selected)?;
        if self.after.is_none() {
            return Some(WatchEvent::Deleted(before.clone()));
        }
        let mut unselected = decode(before);
        unselected["metadata"]["resourceVersion"] = self.version.to_string().into();
        Some(WatchEvent::Deleted(encode(&unselected)))
    }
}

/// What is left of each unfinished list, as it was at its first page.
#[derive(Default)]
pub struct Listings {
    opened: u64,
    rest: BTreeMap<u64, (u64, vec::IntoIter<Json>)>,
}

impl Store {
    pub fn list(&mut self, kind: KindId, query: &Query, limit: u32, page: Option<&str>) -> Outcome<Page> {
        let (resource_version, mut rest) = match page {
            Some(token) => {
                let listing = token.parse().ok().and_then(|token| self.listings.rest.remove(&token));
                listing.ok_or(Refusal::of(ErrorClass::Expired))?
            }
            None => {
                let selected =
                    self.kinds[kind].within(namespace(query)).filter(|(key, json)| selects(query, key, json));
                (self.version, selected.map(|(_, json)| json.clone()).collect::<Vec<_>>().into_iter())
            }
        };
        let limit = if limit == 0 { usize::MAX } else { limit as usize };
        let items = rest.by_ref().take(limit).map(|json| project(query.detail, json)).collect();
        let listings = &mut self.listings;
        let next = (rest.len() > 0).then(|| {
            listings.opened += 1;
            listings.rest.insert(listings.opened, (resource_version, rest));
            listings.opened.to_string()
        });
        if listings.rest.len() > OPEN_LISTINGS {
            listings.rest.pop_first();
        }
        Ok(Page { items, resource_version, next })
    }

    pub fn watch(
        &mut self,
        kind: KindId,
        query: &Query,
        after: u64,
    ) -> Outcome<BoxStream<'static, Result<WatchEvent>>> {
        let feed = &mut self.kinds[kind].feed;
        if !(feed.forgotten..=self.version).contains(&after) {
            return Err(Refusal::of(ErrorClass::Expired));
        }
        let missed = feed.history.iter().filter(|change| change.version > after);
        let missed: Vec<_> = missed.filter_map(|change| change.as_seen_by(query)).collect();
        let (sender, mut receiver) = mpsc::channel(BACKLOG);
        feed.watchers.push((query.clone(), sender));
        let detail = query.detail;
        let events = stream::iter(missed).chain(stream::poll_fn(move |context| receiver.poll_recv(context)));
        let projected = events.map(move |event| match event {
            WatchEvent::Applied(json) => Ok(WatchEvent::Applied(project(detail, json))),
            WatchEvent::Deleted(json) => Ok(WatchEvent::Deleted(project(detail, json))),
            bookmark => Ok(bookmark),
        });
        Ok(projected.boxed())
    }
}

#[derive(Deserialize)]
struct Only<T> {
    metadata: T,
}

fn metadata<'a, T: Deserialize<'a>>(stored: &'a Json) -> T {
    serde_json::from_slice::<Only<T>>(stored).expect("stored metadata is valid").metadata
}

fn namespace(query: &Query) -> Option<&str> {
    query.namespace.as_deref().filter(|_| query.resource.scope == Scope::Namespaced)
}

fn selects(query: &Query, key: &Key, json: &Json) -> bool {
    #[derive(Deserialize)]
    struct Labels {
        #[serde(default)]
        labels: StringMap,
    }
    namespace(query).is_none_or(|namespace| *key.0 == *namespace)
        && query.name.as_ref().is_none_or(|name| *key.1 == **name)
        && (query.labels == Default::default() || query.labels.matches(&metadata::<Labels>(json).labels))
}

fn project(detail: Detail, json: Json) -> Json {
    match detail {
        Detail::Whole => json,
        Detail::Metadata => {
            let metadata: &RawValue = metadata(&json);
            format!(r#"{{"apiVersion":"meta.k8s.io/v1","kind":"PartialObjectMetadata","metadata":{metadata}}}"#).into()
        }
    }
}
