//! Winning, keeping and freeing a Lease.
//!
//! No two clocks are compared. A standby counts the Lease's duration from when it saw the last change; the leader
//! counts the shorter renew deadline from before it sent that change. So the leader stops first.

use std::{sync::Arc, time::Duration};

use bursar_cluster::{Address, Cluster, Error, ErrorClass, Query, Resource, Scope, WatchEvent, Write};
use futures::StreamExt;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

const LEASE: &Resource = &Resource::new("coordination.k8s.io/v1", "Lease", "leases", Scope::Namespaced);

#[derive(Clone, Debug)]
pub struct Election {
    pub namespace: String,
    pub name: String,
    /// A Lease that names this holder is taken at once, so no other live process may have the same identity.
    pub identity: String,
    pub timings: Timings,
}

#[derive(Clone, Copy, Debug)]
pub struct Timings {
    /// How long standbys wait after the last renewal.
    pub lease_duration: Duration,
    /// How long after its last renewal the leader goes on. Shorter than `lease_duration`.
    pub renew_deadline: Duration,
    pub retry_period: Duration,
}

pub struct Candidate {
    cluster: Arc<dyn Cluster>,
    election: Election,
}

#[derive(Clone, Deserialize)]
struct Lease {
    metadata: Metadata,
    #[serde(default)]
    spec: Spec,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    resource_version: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Spec {
    holder_identity: String,
    lease_duration_seconds: u32,
    acquire_time: Option<String>,
    lease_transitions: i32,
}

/// The last change that a standby saw, and when the Lease is free if no other follows.
struct Sighting {
    version: String,
    holder: String,
    free_at: Instant,
}

impl Lease {
    fn parse(object: &[u8]) -> Result<Self, Error> {
        serde_json::from_slice(object)
            .map_err(|error| Error { class: ErrorClass::Invalid, message: format!("cannot read the Lease: {error}") })
    }

    fn same_term(&self, other: &Self) -> bool {
        self.spec.holder_identity == other.spec.holder_identity && self.spec.acquire_time == other.spec.acquire_time
    }
}

fn is_race(error: &Error) -> bool {
    matches!(error.class, ErrorClass::Conflict | ErrorClass::AlreadyExists)
}

fn micro_time() -> String {
    format!("{:.6}", jiff::Timestamp::now())
}

impl Candidate {
    pub fn new(cluster: Arc<dyn Cluster>, election: Election) -> Self {
        Self { cluster, election }
    }

    /// Calls `leads_until` on winning and after each renewal. Returns, with the reason, only if it cannot go on.
    pub async fn run(&self, leads_until: impl Fn(Instant)) -> String {
        let Election { namespace, name, identity, timings } = &self.election;
        let (mut held, mut until) = match self.acquire().await {
            Ok(won) => won,
            Err(error) => return format!("cannot take part in leader election: {error}"),
        };
        tracing::info!(lease = %format_args!("{namespace}/{name}"), identity, "leading");
        leads_until(until);
        let mut trouble = "the process was held up".to_owned();
        loop {
            sleep_until(until.min(Instant::now() + timings.retry_period)).await;
            let sent = Instant::now();
            if sent >= until {
                return format!("lost the Lease {namespace}/{name}, which could not be renewed in time: {trouble}");
            }
            // One hanging connection leaves time for another try.
            match timeout_at(until.min(sent + timings.renew_deadline / 2), self.renew(&held)).await {
                Ok(Ok(Some(renewed))) => {
                    (held, until) = (renewed, sent + timings.renew_deadline);
                    trouble = "the process was held up".into();
                    leads_until(until);
                    continue;
                }
                Ok(Ok(None)) => return format!("lost the Lease {namespace}/{name} to another replica"),
                Ok(Err(error)) => trouble = error.message,
                Err(_) => trouble = "the API server did not answer".into(),
            }
            tracing::warn!(error = trouble, "cannot renew the Lease");
        }
    }

    /// A refusal before the Lease has ever been seen is a mistake in the set-up, which waiting would only hide.
    async fn acquire(&self) -> Result<(Lease, Instant), Error> {
        let mut seen = None;
        loop {
            match self.contend(&mut seen).await {
                Ok(Some(won)) => return Ok(won),
                Ok(None) => {}
                Err(error) if is_race(&error) => continue,
                Err(error) if error.class == ErrorClass::Expired => {}
                Err(error) if error.class != ErrorClass::Unavailable && seen.is_none() => return Err(error),
                Err(error) => tracing::warn!(%error, "cannot compete for the Lease"),
            }
            sleep(self.election.timings.retry_period).await;
        }
    }

    /// Watches the Lease until it is free, and takes it. `None` is a watch that ended first.
    async fn contend(&self, seen: &mut Option<Sighting>) -> Result<Option<(Lease, Instant)>, Error> {
        let Election { namespace, name, timings, .. } = &self.election;
        let query = Query { namespace: Some(namespace.clone()), name: Some(name.clone()), ..Query::all(LEASE.clone()) };
        let page = self.cluster.list(&query, 1, None).await?;
        let mut lease = page.items.first().map(|item| Lease::parse(item)).transpose()?;
        let mut events = None;
        loop {
            let free_at = self.free_at(lease.as_ref(), seen);
            if free_at <= Instant::now() {
                let sent = Instant::now();
                let won = self.take(lease.as_ref()).await?;
                return Ok(Some((won, sent + timings.renew_deadline)));
            }
            let events = match &mut events {
                Some(events) => events,
                None => events.insert(self.cluster.watch(&query, page.resource_version).await?),
            };
            match timeout_at(free_at, events.next()).await.map(Option::transpose) {
                Ok(Ok(Some(WatchEvent::Applied(object)))) => lease = Some(Lease::parse(&object)?),
                Ok(Ok(Some(WatchEvent::Deleted(_)))) => lease = None,
                Ok(Ok(Some(WatchEvent::Bookmark(_)))) | Err(_) => {}
                Ok(Ok(None)) => return Ok(None),
                Ok(Err(error)) => return Err(error),
            }
        }
    }

    /// Deleting a Lease does not stop its holder, so that one is still waited out.
    fn free_at(&self, lease: Option<&Lease>, seen: &mut Option<Sighting>) -> Instant {
        let now = Instant::now();
        let Some(Lease { metadata, spec }) = lease else { return seen.as_ref().map_or(now, |seen| seen.free_at) };
        if let Some(seen) = seen.as_ref().filter(|seen| seen.version == metadata.resource_version) {
            return seen.free_at;
        }
        let holder = &spec.holder_identity;
        if holder.is_empty() || *holder == self.election.identity {
            return now;
        }
        if seen.as_ref().is_none_or(|seen| seen.holder != *holder) {
            tracing::info!(leader = ?holder, "standing by");
        }
        let free_at = now + Duration::from_secs(spec.lease_duration_seconds.into());
        seen.insert(Sighting { version: metadata.resource_version.clone(), holder: holder.clone(), free_at }).free_at
    }

    async fn take(&self, current: Option<&Lease>) -> Result<Lease, Error> {
        let Election { identity, timings, .. } = &self.election;
        let transitions = current.map_or(0, |Lease { spec, .. }| {
            spec.lease_transitions.saturating_add(i32::from(spec.holder_identity != *identity))
        });
        let spec = json!({
            "holderIdentity": identity,
            "leaseDurationSeconds": timings.lease_duration.as_millis().div_ceil(1000) as u64,
            "acquireTime": micro_time(),
            "renewTime": micro_time(),
            "leaseTransitions": transitions,
        });
        self.write(current, spec).await
    }

    /// `None` if the Lease is another's now.
    async fn renew(&self, held: &Lease) -> Result<Option<Lease>, Error> {
        let spec = || json!({"renewTime": micro_time()});
        match self.write(Some(held), spec()).await {
            // Someone labelled or deleted it, or a renewal landed whose answer was lost.
            Err(error) if is_race(&error) || error.class == ErrorClass::NotFound => match self.read().await? {
                Some(live) if live.same_term(held) => self.write(Some(&live), spec()).await.map(Some),
                Some(_) => Ok(None),
                None => self.take(None).await.map(Some),
            },
            result => result.map(Some),
        }
    }

    /// Empties the holder if that is us. If it cannot be done soon, the Lease runs out by itself.
    pub async fn release(&self) {
        let release = async {
            while let Some(live) = self.read().await?.filter(|live| live.spec.holder_identity == self.election.identity)
            {
                match self.write(Some(&live), json!({"holderIdentity": "", "renewTime": micro_time()})).await {
                    Err(error) if is_race(&error) => {}
                    result => return result.map(|_| tracing::info!("released the Lease")),
                }
            }
            Ok(())
        };
        match timeout(self.election.timings.renew_deadline / 2, release).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => tracing::warn!(%error, "cannot release the Lease"),
            Err(_) => tracing::warn!("cannot release the Lease: the API server did not answer"),
        }
    }

    fn address(&self) -> Address<'_> {
        LEASE.at(&self.election.namespace, &self.election.name)
    }

    async fn read(&self) -> Result<Option<Lease>, Error> {
        self.cluster.get(self.address()).await?.map(|object| Lease::parse(&object)).transpose()
    }

    /// Succeeds only if the Lease is still `current`.
    async fn write(&self, current: Option<&Lease>, spec: Value) -> Result<Lease, Error> {
        let Election { namespace, name, .. } = &self.election;
        let body = |metadata: Value| {
            let lease =
                json!({"apiVersion": LEASE.api_version, "kind": LEASE.kind, "metadata": metadata, "spec": spec});
            lease.to_string().into_bytes()
        };
        let write = match current {
            Some(lease) => Write::Merge(body(json!({"resourceVersion": lease.metadata.resource_version}))),
            None => Write::Create(body(json!({"namespace": namespace, "name": name}))),
        };
        Lease::parse(&self.cluster.write(self.address(), "bursar", write).await?)
    }
}

#[cfg(test)]
mod tests;
