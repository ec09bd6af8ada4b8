//! The TrustBundle actor's cache of normalised answers.
//!
//! A look-up is matched against one catalog, and its answer is filed under the content of the matches. So no entry can
//! be stale and nothing needs evicting: size and TTL only bound memory.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use bursar_cluster::{Detail, Query};
use bursar_decisions::{
    Cause, Fact, Failure, Fingerprint, Id, Key, Name, Source,
    trust::{Catalog, Listing, Lookup, Never, TrustBundle, Wanted},
};
use bytes::Bytes;
use moka::sync::Cache;
use tokio::time::{sleep, timeout};

use super::union;
use crate::shell::{Context, Driver, Task, api_failure, identify};

/// How long a look-up waits for the API server and the watch together.
const PATIENCE: Duration = Duration::from_secs(5);
/// A ClusterTrustBundle may be deleted before the watch has shown it, so a list is waited for only this long.
const ASK_AGAIN: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug)]
pub struct CacheOptions {
    pub answers: u64,
    pub ttl: Duration,
}

/// How new an answer must be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Freshness {
    /// Reflects every write that the API server acknowledged before the look-up began. It costs a list of metadata.
    Confirmed,
    /// Reflects what the watch has delivered, and asks nothing of the API server.
    Watched,
}

pub struct TrustCache {
    context: Arc<Context>,
    answers: Cache<Vec<Fingerprint>, Bytes>,
}

/// The resourceVersions of the ClusterTrustBundles that a look-up could match, as of `version`.
struct Census {
    only: Option<Name>,
    version: u64,
    present: BTreeMap<Name, u64>,
}

impl Census {
    fn is_reflected_in(&self, known: &BTreeMap<Name, Arc<Listing>>) -> bool {
        let is_deleted = |(name, listing): (&Name, &Arc<Listing>)| {
            let was_asked_for = self.only.as_ref().is_none_or(|only| only == name);
            was_asked_for && listing.version <= self.version && !self.present.contains_key(name)
        };
        self.present.iter().all(|(name, version)| known.get(name).is_some_and(|listing| listing.version >= *version))
            && !known.iter().any(is_deleted)
    }
}

impl TrustCache {
    pub(super) fn new(context: Arc<Context>, options: CacheOptions) -> Self {
        Self { context, answers: Cache::builder().max_capacity(options.answers).time_to_live(options.ttl).build() }
    }

    /// The anchors as PEM.
    pub async fn look_up(&self, lookup: &Lookup, freshness: Freshness) -> Result<Bytes, Failure> {
        let mut catalog = self.catalog()?;
        if freshness == Freshness::Confirmed && catalog.0.is_ok() {
            let late = |_| Err(Failure::new(Cause::Unavailable, format_args!("no answer within {PATIENCE:?}")));
            catalog = timeout(PATIENCE, self.confirmed(lookup)).await.unwrap_or_else(late).map_err(|failure| {
                let advice = "a cached look-up answers without it";
                Failure::new(
                    Cause::Unavailable,
                    format_args!("cannot confirm with the API server: {failure}; {advice}"),
                )
            })?;
        }
        let listings = catalog.0.as_ref().map_err(Lookup::unserved)?;
        let found = lookup.select(listings.iter().map(|(name, listing)| (name, &**listing)))?;
        let key = found.iter().map(|anchors| anchors.fingerprint).collect();
        let answer = self.answers.try_get_with(key, || union(&found).map(|anchors| anchors.to_shuffled_pem().into()));
        answer.map_err(Arc::unwrap_or_clone)
    }

    fn catalog(&self) -> Result<Arc<Catalog>, Failure> {
        let fact = self.context.board.get(&Source::TrustBundle.at(Key::default()));
        let unsynced = || match self.context.leadership.leads() {
            true => Failure::new(Cause::Unavailable, "ClusterTrustBundle informer has not yet synced"),
            false => Failure::new(Cause::Unavailable, "this replica is a standby; ask the holder of the Lease"),
        };
        fact.as_ref().and_then(Fact::trust_catalog).cloned().ok_or_else(unsynced)
    }

    async fn confirmed(&self, lookup: &Lookup) -> Result<Arc<Catalog>, Failure> {
        loop {
            let census = self.census(lookup).await?;
            let caught_up = async {
                loop {
                    let catalog = self.catalog()?;
                    if catalog.0.as_ref().ok().is_none_or(|known| census.is_reflected_in(known)) {
                        return Ok(catalog);
                    }
                    sleep(Duration::from_millis(1)).await;
                }
            };
            if let Ok(result) = timeout(ASK_AGAIN, caught_up).await {
                return result;
            }
        }
    }

    async fn census(&self, lookup: &Lookup) -> Result<Census, Failure> {
        let only = if let Wanted::Named(name) = &lookup.wanted { Some(name.clone()) } else { None };
        let resource = self.context.api.resource(&Source::ClusterTrustBundle)?;
        let name = only.as_deref().map(Into::into);
        let query = Query { name, detail: Detail::Metadata, ..Query::all((*resource).clone()) };
        let (mut present, mut next) = (BTreeMap::new(), None);
        loop {
            let page = self.context.api.cluster().list(&query, 500, next.as_deref()).await.map_err(api_failure)?;
            present.extend(page.items.iter().filter_map(|item| identify(item)).map(|(key, at)| (key.name, at)));
            next = page.next;
            if next.is_none() {
                return Ok(Census { only, version: page.resource_version, present });
            }
        }
    }
}

impl Driver for TrustCache {
    type Machine = TrustBundle;

    fn prepare(self: &Arc<Self>, _: &Id, _: Option<&Fact>, effect: Never) -> Task<Never> {
        match effect {}
    }
}
