//! One client for each identity, with its own limit, deadline and back-off.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use bursar_decisions::{
    Backoff, Cause, Failure, Id, Name, Span,
    store::{Connection, Validation},
};
use bursar_providers::{Context, Environment, Provider};
use parking_lot::Mutex;
use tokio::sync::{OnceCell, Semaphore};

use super::{open, provider_failure, reads::Reads, store::Definition};
use crate::{
    issuers::{Issuers, StoreTokens},
    shell::{Clock, contained},
};

/// After this many calls in a row that got no answer, further ones fail at once for a while.
const PATIENCE: u32 = 8;
const LONGEST_REST: Span = Span::seconds(15);

pub struct Clients {
    shared: Arc<Shared>,
    clients: Mutex<BTreeMap<Slot, Arc<Client>>>,
    /// For stores that hold the finalizer, the last client that worked.
    kept: Mutex<BTreeMap<Slot, Arc<Client>>>,
}

/// A store, and the consumer's namespace where that is part of the identity.
type Slot = (Id, Option<Name>);

fn slot(connection: &Connection) -> Slot {
    (connection.store.clone(), connection.identity.namespace.clone())
}

fn remove_store(clients: &mut BTreeMap<Slot, Arc<Client>>, store: &Id) {
    clients.extract_if((store.clone(), None).., |(id, _), _| id == store).for_each(drop);
}

type Interceptor = dyn Fn(&Connection, Arc<dyn Provider>) -> Arc<dyn Provider> + Send + Sync;

struct Shared {
    environment: Arc<Environment>,
    issuers: OnceLock<Arc<Issuers>>,
    interceptor: OnceLock<Box<Interceptor>>,
    clock: Clock,
    deadline: Duration,
    concurrency: usize,
    reads_saved: AtomicU64,
}

pub struct Client {
    pub connection: Connection,
    pub(super) reads: Reads,
    shared: Arc<Shared>,
    provider: OnceCell<Arc<dyn Provider>>,
    turns: Semaphore,
    outage: Mutex<Outage>,
}

#[derive(Default)]
struct Outage {
    unanswered: u32,
    rest: Backoff,
    last: Option<Failure>,
}

impl Clients {
    pub(super) fn new(environment: Arc<Environment>, clock: Clock, deadline: Duration, concurrency: usize) -> Self {
        let shared = Shared {
            environment,
            issuers: OnceLock::new(),
            interceptor: OnceLock::new(),
            clock,
            deadline,
            concurrency,
            reads_saved: AtomicU64::new(0),
        };
        Self { shared: Arc::new(shared), clients: Mutex::default(), kept: Mutex::default() }
    }

    /// Lets stores log in with these issuers' tokens.
    pub fn use_issuers(&self, issuers: Arc<Issuers>) {
        self.shared.issuers.get_or_init(|| issuers);
    }

    pub fn environment(&self) -> &Arc<Environment> {
        &self.shared.environment
    }

    /// Puts something between the actors and every provider, as a simulation does to inject faults.
    pub fn intercept(
        &self,
        wrap: impl Fn(&Connection, Arc<dyn Provider>) -> Arc<dyn Provider> + Send + Sync + 'static,
    ) {
        self.shared.interceptor.get_or_init(|| Box::new(wrap));
    }

    /// How many reads were answered by another object's.
    pub fn reads_saved(&self) -> u64 {
        self.shared.reads_saved.load(Ordering::Relaxed)
    }

    /// A client of the store's previous identity lives on only in the jobs that hold it.
    pub fn get(&self, connection: &Connection) -> Arc<Client> {
        let mut clients = self.clients.lock();
        let slot = slot(connection);
        if let Some(client) = clients.get(&slot).filter(|client| client.connection.identity == connection.identity) {
            return client.clone();
        }
        // All of a store's clients are for one spec. After an edit, some consumers may never ask for theirs again.
        let spec = |connection: &Connection| (connection.identity.uid.clone(), connection.identity.generation);
        let other = clients.range((slot.0.clone(), None)..).next().filter(|((store, _), _)| *store == slot.0);
        if other.is_some_and(|(_, other)| spec(&other.connection) != spec(connection)) {
            remove_store(&mut clients, &slot.0);
        }
        let client = Arc::new(Client {
            connection: connection.clone(),
            reads: Reads::default(),
            shared: self.shared.clone(),
            provider: OnceCell::new(),
            turns: Semaphore::new(self.shared.concurrency),
            outage: Mutex::default(),
        });
        clients.insert(slot, client.clone());
        client
    }

    /// Keeps a client logged in after its credentials have gone, as they do first when a namespace is deleted.
    pub fn keep(&self, client: &Arc<Client>) {
        let (clients, slot) = (self.clients.lock(), slot(&client.connection));
        if clients.contains_key(&slot) {
            self.kept.lock().insert(slot, client.clone());
        }
    }

    /// The kept client of the same store and spec, if it is of an earlier identity. It is only for deleting pushes.
    pub fn last_login(&self, connection: &Connection) -> Option<Arc<Client>> {
        self.kept.lock().get(&slot(connection)).cloned().filter(|client| {
            let Connection { identity, spec, .. } = &client.connection;
            identity.uid == connection.identity.uid && *spec == connection.spec && *identity != connection.identity
        })
    }

    /// Undoes [`Self::keep`].
    pub fn release(&self, store: &Id) {
        remove_store(&mut self.kept.lock(), store);
    }

    pub fn forget(&self, store: &Id) {
        remove_store(&mut self.clients.lock(), store);
        self.release(store);
    }

    /// Drops the clients that cluster stores have for this namespace alone.
    pub fn forget_namespace(&self, namespace: &Name) {
        for clients in [&self.clients, &self.kept] {
            clients.lock().retain(|(_, consumer), _| consumer.as_ref() != Some(namespace));
        }
    }

    /// Gives up every login.
    pub async fn close(&self) {
        let clients = [&self.clients, &self.kept].map(|clients| std::mem::take(&mut *clients.lock()));
        futures::future::join_all(
            clients
                .iter()
                .flat_map(BTreeMap::values)
                .filter_map(|client| client.provider.get())
                .map(|provider| provider.close()),
        )
        .await;
    }
}

impl Client {
    pub async fn provider(&self) -> Result<&Arc<dyn Provider>, Failure> {
        let connect = async || {
            let definition = open::<Definition>(&self.connection.spec)?;
            let consumer =
                self.connection.identity.namespace.as_deref().unwrap_or(&self.connection.store.key.namespace);
            let mut context = Context::new(self.shared.environment.clone(), consumer);
            context.extra_ca = Some(crate::trust::union(&self.connection.anchors)?.to_sorted_pem().into_bytes());
            if let Some(domain) = definition.issuer.clone() {
                let (issuers, store) = (self.shared.issuers.get().cloned(), self.connection.store.key.clone());
                context.tokens = Some(Arc::new(StoreTokens { issuers, domain, store }));
            }
            // A missing CA or credential must never pass for a missing remote secret, which can delete.
            let provider =
                self.within(1, definition.store.connect(context)).await.map_err(|failure| match failure.cause {
                    Cause::NotFound => Failure { cause: Cause::Misconfigured, ..failure },
                    _ => failure,
                })?;
            Ok(self.shared.interceptor.get().into_iter().fold(provider, |real, wrap| wrap(&self.connection, real)))
        };
        self.provider.get_or_try_init(connect).await
    }

    /// Goes ahead of queued reads, and is made even while they rest.
    pub async fn validate(&self) -> Validation {
        let provider = match self.provider().await {
            Ok(provider) => provider,
            Err(failure) => return Validation::NoClient(failure),
        };
        let result = self.within(1, provider.validate()).await;
        if result.is_ok() {
            *self.outage.lock() = Outage::default();
        }
        match result {
            Ok(bursar_providers::Validation::Valid) => Validation::Valid,
            Ok(bursar_providers::Validation::Unknown(why)) => Validation::Unknown(why),
            Err(failure) => Validation::Invalid(failure),
        }
    }

    /// Makes a call in its turn. It may take `deadlines` times the deadline of a single read.
    pub async fn call<T>(
        &self,
        deadlines: u32,
        call: impl Future<Output = bursar_providers::Result<T>>,
    ) -> Result<T, Failure> {
        let _turn = self.turns.acquire().await;
        let began = self.shared.clock.now();
        if let Outage { rest, last: Some(failure), .. } = &*self.outage.lock()
            && began < rest.until
            && rest.until - began <= LONGEST_REST
        {
            return Err(failure.clone());
        }
        let result = self.within(deadlines, call).await;
        let (mut outage, now) = (self.outage.lock(), self.shared.clock.now());
        match &result {
            Err(failure) if matches!(failure.cause, Cause::Unavailable | Cause::Throttled) => {
                outage.unanswered += 1;
                if outage.unanswered >= PATIENCE && outage.rest.until <= now {
                    outage.rest.fail(now, LONGEST_REST);
                    (outage.unanswered, outage.last) = (0, Some(failure.clone()));
                }
            }
            _ => *outage = Outage::default(),
        }
        result
    }

    pub(super) fn clock(&self) -> Clock {
        self.shared.clock
    }

    pub(super) fn count_saved_read(&self) {
        self.shared.reads_saved.fetch_add(1, Ordering::Relaxed);
    }

    async fn within<T>(
        &self,
        deadlines: u32,
        call: impl Future<Output = bursar_providers::Result<T>>,
    ) -> Result<T, Failure> {
        let deadline = self.shared.deadline * deadlines;
        match tokio::time::timeout(deadline, contained(call)).await {
            Ok(result) => result?.map_err(provider_failure),
            Err(_) => {
                Err(Failure::new(Cause::Unavailable, format_args!("the provider gave no answer within {deadline:?}")))
            }
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        if let (Some(provider), Ok(runtime)) = (self.provider.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(async move { provider.close().await });
        }
    }
}
