//! Connections, shared by all clients whose TLS settings are equal, and opened only to allowed addresses.

use std::{
    collections::{BTreeMap, HashMap},
    net::SocketAddr,
    sync::{Arc, Weak},
    time::Duration,
};

use hyper_util::client::proxy::matcher::Matcher;
use parking_lot::Mutex;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use rustls::ClientConfig;
use url::{Host, Url};

use super::tls::Tls;
use crate::{Error, Policy, Result};

pub(crate) struct Network {
    policy: Arc<Policy>,
    /// `None` when no proxy is set.
    proxies: Option<Matcher>,
    pools: Mutex<HashMap<Vec<u8>, Weak<Pool>>>,
}

pub(super) struct Pool {
    tls: ClientConfig,
    clients: Mutex<HashMap<Route, reqwest::Client>>,
}

impl Pool {
    /// The same settings, with connections that nobody else uses.
    pub fn unshared(&self) -> Self {
        Self { tls: self.tls.clone(), clients: Mutex::default() }
    }
}

/// Who chose a URL.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Chooser {
    Object,
    /// The operator's own configuration or code, which the egress policy does not bind.
    Operator,
    /// The same, for a service on the node, which no proxy can reach.
    Node,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Route {
    /// A resolver is not told the port, so each port that the policy names has a resolver. All others are port 0.
    Guarded(u16),
    Direct,
    Proxy(http::Uri, Option<http::HeaderValue>),
}

impl Network {
    pub fn new(policy: Arc<Policy>, variables: &BTreeMap<String, String>) -> Self {
        let get = |name: &str| variables.get(name).or(variables.get(&name.to_lowercase())).cloned().unwrap_or_default();
        let (http, https) = (get("HTTP_PROXY"), get("HTTPS_PROXY"));
        let any = !(http.is_empty() && https.is_empty());
        let proxies = any.then(|| Matcher::builder().http(http).https(https).no(get("NO_PROXY")).build_lossy());
        Self { policy, proxies, pools: Mutex::default() }
    }

    pub(super) fn pool(&self, tls: Tls) -> Result<Arc<Pool>> {
        let (key, mut pools) = (tls.fingerprint(), self.pools.lock());
        if let Some(pool) = pools.get(&key).and_then(Weak::upgrade) {
            return Ok(pool);
        }
        if pools.len() == pools.capacity() {
            pools.retain(|_, pool| pool.strong_count() > 0);
        }
        let pool = Arc::new(Pool { tls: tls.into_config()?, clients: Mutex::default() });
        pools.insert(key, Arc::downgrade(&pool));
        Ok(pool)
    }

    /// A client that reaches `url` only if the policy allows it.
    pub(super) async fn client(&self, pool: &Pool, url: &Url, chooser: Chooser) -> Result<reqwest::Client> {
        let route = self.route(url, chooser).await?;
        let mut clients = pool.clients.lock();
        if let Some(client) = clients.get(&route) {
            return Ok(client.clone());
        }
        let client = self.build(pool, &route).map_err(|_| Error::misconfigured("the proxy's URL is unusable"))?;
        Ok(clients.entry(route).or_insert(client).clone())
    }

    /// Opens a connection and closes it. Behind a proxy there is nothing to try but the policy.
    pub(super) async fn probe(&self, url: &Url) -> Result<()> {
        if let Route::Proxy(..) = self.route(url, Chooser::Object).await? {
            return Ok(());
        }
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let addresses = resolve(&self.policy, host, url.port_or_known_default().unwrap_or_default()).await?;
        let connected = tokio::net::TcpStream::connect(addresses.as_slice()).await;
        connected.map(drop).map_err(|error| Error::unavailable(error.kind().to_string()))
    }

    async fn route(&self, url: &Url, chooser: Chooser) -> Result<Route> {
        let port = url.port_or_known_default().unwrap_or_default();
        let literal = match url.host() {
            Some(Host::Ipv4(ip)) => Some(SocketAddr::from((ip, port))),
            Some(Host::Ipv6(ip)) => Some(SocketAddr::from((ip, port))),
            _ => None,
        };
        let is_local = chooser == Chooser::Node
            || url.domain() == Some("localhost")
            || literal.is_some_and(|address| address.ip().is_loopback());
        let proxy = self.proxies.as_ref().filter(|_| !is_local).and_then(|proxies| {
            let proxy = proxies.intercept(&url.origin().ascii_serialization().parse().ok()?)?;
            Some(Route::Proxy(proxy.uri().clone(), proxy.basic_auth().cloned()))
        });
        if chooser != Chooser::Object {
            return Ok(proxy.unwrap_or(Route::Direct));
        }
        if let Some(address) = literal {
            self.policy.check_egress(address)?;
        } else if let (Some(_), Some(name)) = (&proxy, url.domain()) {
            // The proxy resolves the name again, and may know names that we do not.
            let mut addresses = tokio::net::lookup_host((name, port)).await.into_iter().flatten();
            addresses.try_for_each(|address| self.policy.check_egress(address))?;
        }
        Ok(proxy.unwrap_or_else(|| Route::Guarded(if self.names_port(port) { port } else { 0 })))
    }

    fn names_port(&self, port: u16) -> bool {
        let exact = |entry: &super::Destination| matches!(entry, super::Destination::Socket(one) if one.port() == port);
        self.policy.listeners.iter().any(|listener| listener.port() == port)
            || self.policy.egress_allow.iter().any(exact)
    }

    fn build(&self, pool: &Pool, route: &Route) -> reqwest::Result<reqwest::Client> {
        let builder = reqwest::Client::builder()
            .tls_backend_preconfigured(pool.tls.clone())
            .user_agent(concat!("bursar/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .no_proxy()
            .connect_timeout(Duration::from_secs(10))
            // Under the 60 s at which common load balancers drop an idle connection.
            .pool_idle_timeout(Duration::from_secs(55))
            .pool_max_idle_per_host(64);
        match route {
            Route::Guarded(port) => builder.dns_resolver(Guard { policy: self.policy.clone(), port: *port }),
            Route::Direct => builder,
            Route::Proxy(uri, login) => {
                let proxy = reqwest::Proxy::all(uri.to_string())?;
                builder.proxy(login.iter().cloned().fold(proxy, reqwest::Proxy::custom_http_auth))
            }
        }
        .build()
    }
}

/// Hands the connector only allowed addresses, so a name cannot change between the check and the connection.
struct Guard {
    policy: Arc<Policy>,
    port: u16,
}

impl Resolve for Guard {
    fn resolve(&self, name: Name) -> Resolving {
        let (policy, port) = (self.policy.clone(), self.port);
        Box::pin(async move { Ok(Box::new(resolve(&policy, name.as_str(), port).await?.into_iter()) as Addrs) })
    }
}

/// The addresses of `host` that the policy allows. When it allows none, that is the error.
async fn resolve(policy: &Policy, host: &str, port: u16) -> Result<Vec<SocketAddr>> {
    let found = tokio::net::lookup_host((host, port)).await;
    let found: Vec<_> = found.map_err(|_| Error::unavailable("its name does not resolve"))?.collect();
    let allowed: Vec<_> = found.iter().copied().filter(|one| policy.check_egress(*one).is_ok()).collect();
    if let (true, Some(first)) = (allowed.is_empty(), found.iter().min()) {
        policy.check_egress(*first)?;
    }
    Ok(allowed)
}
