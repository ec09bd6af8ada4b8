//! What all clients in the process share, and what one client is made for.

use std::{collections::BTreeMap, net::SocketAddr, sync::Arc, time::Duration};

use async_trait::async_trait;
use bursar_api::SecretValue;
use bursar_cluster::Cluster;
use parking_lot::Mutex;
use url::Url;

use crate::{
    Result,
    net::{Destination, Network, parse_url},
};

/// What objects may make the operator do.
#[derive(Clone, Debug)]
pub struct Policy {
    /// `--egress-allow`: exceptions to the addresses that URLs from objects may not reach.
    pub egress_allow: Vec<Destination>,
    /// `--ambient-identity-namespaces`: where namespaced objects may use the operator's own identity. `*` is all.
    pub ambient_identity_namespaces: Vec<String>,
    /// In a pod, loopback is the operator and its sidecars, so it is refused.
    pub in_pod: bool,
    /// The addresses that bursar itself has bound.
    pub listeners: Vec<SocketAddr>,
    /// For one request, from the name look-up to the last byte of the answer.
    pub request_timeout: Duration,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            egress_allow: Vec::new(),
            ambient_identity_namespaces: Vec::new(),
            in_pod: false,
            listeners: Vec::new(),
            request_timeout: Duration::from_secs(20),
        }
    }
}

/// One for the process.
pub struct Environment {
    pub(crate) cluster: Arc<dyn Cluster>,
    pub(crate) policy: Arc<Policy>,
    pub(crate) network: Network,
    #[cfg(feature = "aws")]
    pub(crate) aws: crate::aws::credentials::Ambient,
    pub(crate) fake: crate::fake::push::Memory,
    variables: BTreeMap<String, String>,
    calls: Mutex<BTreeMap<(&'static str, &'static str, &'static str), u64>>,
}

/// The requests made so far with these labels, which are those of `externalsecret_provider_api_calls_count`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallCount {
    pub provider: &'static str,
    pub call: &'static str,
    /// `success` or `error`.
    pub status: &'static str,
    pub count: u64,
}

impl Environment {
    pub fn new(cluster: Arc<dyn Cluster>, policy: Policy) -> Self {
        let variables =
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        Self::with_variables(cluster, policy, variables.collect())
    }

    /// Reads proxies, endpoint overrides and ambient identities from `variables` in place of the process's.
    pub fn with_variables(cluster: Arc<dyn Cluster>, policy: Policy, mut variables: BTreeMap<String, String>) -> Self {
        variables.retain(|_, value| !value.is_empty());
        let policy = Arc::new(policy);
        let network = Network::new(policy.clone(), &variables);
        Self {
            cluster,
            policy,
            network,
            #[cfg(feature = "aws")]
            aws: Default::default(),
            fake: Default::default(),
            variables,
            calls: Mutex::default(),
        }
    }

    pub fn calls(&self) -> Vec<CallCount> {
        let calls = self.calls.lock();
        calls.iter().map(|(&(provider, call, status), &count)| CallCount { provider, call, status, count }).collect()
    }

    pub(crate) fn count(&self, provider: &'static str, call: &'static str, succeeded: bool) {
        *self.calls.lock().entry((provider, call, if succeeded { "success" } else { "error" })).or_default() += 1;
    }

    /// The URL in the first of these variables that is set, or else `default`.
    pub(crate) fn endpoint(&self, names: &[&str], default: &str) -> Result<Url> {
        match names.iter().find_map(|name| Some((name, self.variable(name)?))) {
            Some((name, text)) => parse_url(name, text),
            None => parse_url("the service's endpoint", default),
        }
    }

    /// An empty variable counts as unset.
    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }
}

/// What a client depends on besides its store.
#[derive(Clone)]
pub struct Context {
    pub environment: Arc<Environment>,
    /// Where a ClusterSecretStore's references without a namespace point. Empty when there is no consumer.
    pub consumer_namespace: String,
    /// PEM certificates that are trusted beside the store's own CA.
    pub extra_ca: Option<Vec<u8>>,
    /// Replaces TokenRequest for every ServiceAccount login.
    pub tokens: Option<Arc<dyn TokenSource>>,
    /// Whether a cluster-scoped object chose the settings, which may then use the operator's identity for any namespace.
    pub cluster_authored: bool,
}

impl Context {
    pub fn new(environment: Arc<Environment>, consumer_namespace: impl Into<String>) -> Self {
        Self {
            environment,
            consumer_namespace: consumer_namespace.into(),
            extra_ca: None,
            tokens: None,
            cluster_authored: false,
        }
    }
}

/// Mints a JWT that stands for a ServiceAccount.
#[async_trait]
pub trait TokenSource: Send + Sync {
    /// `audiences` is empty when the store names none.
    async fn token(
        &self,
        namespace: &str,
        account: &str,
        audiences: &[String],
        lifetime: Duration,
    ) -> Result<SecretValue>;
}
