//! A cluster with one namespace, clients made from JSON, and the servers that all tests share.

pub mod server;
pub mod signing;

use std::{
    collections::BTreeMap,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use bursar_api::{
    SecretData, SecretValue,
    external_secret::{RemoteRef, StoreKind},
};
use bursar_cluster::{Cluster, KubeCluster, MemoryCluster, Resource, Write};
use bursar_providers::{
    Context, Environment, Error, ErrorClass, Policy, Provider, Result, Store, TokenSource, Validation,
};
use bursar_testbed::{ControlPlane, Moto, Options, Vault, block_on};
use serde_json::{Value, json};

/// In every credential and every error that a mock sends. No error of ours may repeat it.
pub const CANARY: &str = "canary-7d1f";

pub static VAULT: LazyLock<Vault> = LazyLock::new(Vault::start);
pub static MOTO: LazyLock<Moto> = LazyLock::new(Moto::start);
pub static CONTROL_PLANE: LazyLock<ControlPlane> = LazyLock::new(|| ControlPlane::start(Options::default()));

pub fn unique(prefix: &str) -> String {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    format!("{prefix}{}x", NEXT.fetch_add(1, Relaxed))
}

pub fn base64(bytes: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(bytes)
}

pub fn unbase64(text: &Value) -> String {
    String::from_utf8(BASE64_STANDARD.decode(text.as_str().unwrap()).unwrap()).unwrap()
}

/// Overlays `changes` on `base`, at any depth. A null leaves the field out.
pub fn with(mut base: Value, changes: Value) -> Value {
    let (true, Value::Object(changes)) = (base.is_object(), &changes) else { return changes };
    for (name, change) in changes {
        base[name] = with(base[name].take(), change.clone());
    }
    base
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T>, class: ErrorClass, part: &str) {
    let Err(Error { class: actual, message }) = result else {
        panic!("expected {class:?} with {part:?}, but it succeeded")
    };
    assert!(actual == class && message.contains(part), "expected {class:?} with {part:?}, got {actual:?}: {message}");
    assert!(!message.contains(CANARY), "{message}");
}

/// Writes what was asked for in place of a signed token: `namespace/account/audience,audience`.
struct PlainTokens;

#[async_trait]
impl TokenSource for PlainTokens {
    async fn token(&self, namespace: &str, account: &str, audiences: &[String], _: Duration) -> Result<SecretValue> {
        Ok(SecretValue::new(format!("{namespace}/{account}/{}", audiences.join(","))))
    }
}

#[derive(Clone)]
pub struct Rig {
    pub cluster: Arc<dyn Cluster>,
    pub namespace: String,
    pub kind: StoreKind,
    pub policy: Policy,
    /// All that clients see of the process's variables.
    pub variables: BTreeMap<String, String>,
    pub tokens: Option<Arc<dyn TokenSource>>,
    pub extra_ca: Option<Vec<u8>>,
    pub retry_settings: Value,
}

impl Rig {
    pub fn in_memory() -> Self {
        Self { tokens: Some(Arc::new(PlainTokens)), ..Self::on(Arc::new(MemoryCluster::new())) }
    }

    pub fn on_api_server() -> Self {
        Self::on(CONTROL_PLANE.cluster())
    }

    fn on(cluster: Arc<dyn Cluster>) -> Self {
        let rig = Self {
            cluster,
            namespace: String::new(),
            kind: StoreKind::SecretStore,
            policy: Policy::default(),
            variables: BTreeMap::new(),
            tokens: None,
            extra_ca: None,
            retry_settings: json!({ "retryInterval": "1ms" }),
        };
        rig.in_new_namespace()
    }

    pub fn in_new_namespace(&self) -> Self {
        let rig = Self { namespace: unique("team"), ..self.clone() };
        rig.create(&Resource::NAMESPACE, &rig.namespace, json!({}));
        rig
    }

    /// Clients reach the API server as an operator that has only what RBAC grants to `user`.
    pub fn as_user(&self, user: &str) -> Self {
        let cluster = block_on(KubeCluster::from_kubeconfig(CONTROL_PLANE.unprivileged_kubeconfig_for(user)));
        Self { cluster: Arc::new(cluster.unwrap()), ..self.clone() }
    }

    pub fn cluster_scoped(&self) -> Self {
        Self { kind: StoreKind::ClusterSecretStore, ..self.clone() }
    }

    pub fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.variables.insert(name.into(), value.into());
        self
    }

    pub fn with_ambient_identity(mut self) -> Self {
        self.policy.ambient_identity_namespaces.push(self.namespace.clone());
        self
    }

    pub fn create(&self, resource: &Resource, name: &str, object: Value) {
        let object = with(object, json!({ "apiVersion": "v1", "kind": resource.kind, "metadata": { "name": name } }));
        let write = Write::Create(object.to_string().into_bytes());
        block_on(self.cluster.write(resource.at(&self.namespace, name), "test", write)).unwrap();
    }

    /// A new Secret with one key, and a reference to that.
    pub fn secret(&self, value: impl AsRef<[u8]>) -> Value {
        let name = unique("credential");
        let labels = json!({ "external-secrets.io/type": "webhook" });
        self.create(
            &Resource::SECRET,
            &name,
            json!({ "metadata": { "labels": labels }, "data": { "k": base64(value) } }),
        );
        json!({ "name": name, "key": "k" })
    }

    pub fn config_map(&self, value: &str) -> Value {
        let name = unique("config");
        self.create(&Resource::CONFIG_MAP, &name, json!({ "data": { "k": value } }));
        json!({ "name": name, "key": "k" })
    }

    pub fn account(&self, name: &str, annotations: Value) -> Value {
        self.create(&Resource::SERVICE_ACCOUNT, name, json!({ "metadata": { "annotations": annotations } }));
        json!({ "name": name })
    }

    pub fn parse_spec(&self, spec: Value) -> Result<Store> {
        Store::parse(self.kind, &self.namespace, "store", &serde_json::from_str(&spec.to_string()).unwrap())
    }

    pub fn parse(&self, provider: Value) -> Result<Store> {
        self.parse_spec(json!({ "provider": provider, "retrySettings": self.retry_settings }))
    }

    pub fn environment(&self) -> Arc<Environment> {
        Arc::new(Environment::with_variables(self.cluster.clone(), self.policy.clone(), self.variables.clone()))
    }

    pub fn connect_in(&self, environment: Arc<Environment>, provider: Value) -> Result<Client> {
        let context = Context::new(environment.clone(), &self.namespace);
        let context = Context { tokens: self.tokens.clone(), extra_ca: self.extra_ca.clone(), ..context };
        Ok(Client { provider: block_on(self.parse(provider)?.connect(context))?, environment })
    }

    pub fn try_connect(&self, provider: Value) -> Result<Client> {
        self.connect_in(self.environment(), provider)
    }

    #[track_caller]
    pub fn connect(&self, provider: Value) -> Client {
        self.try_connect(provider).unwrap()
    }
}

/// A provider with blocking calls. A reference is a key, or a `remoteRef` as JSON.
pub struct Client {
    pub provider: Arc<dyn Provider>,
    pub environment: Arc<Environment>,
}

pub fn remote(reference: impl Into<Value>) -> RemoteRef {
    match reference.into() {
        Value::String(key) => RemoteRef { key, ..RemoteRef::default() },
        other => serde_json::from_value(other).unwrap(),
    }
}

fn as_json(data: SecretData) -> Value {
    data.into_iter().map(|(name, value)| (name, String::from_utf8_lossy(value.expose()).into_owned())).collect()
}

impl Client {
    pub fn validate(&self) -> Result<Validation> {
        block_on(self.provider.validate())
    }

    pub async fn read(&self, remote: &RemoteRef) -> Result<Vec<u8>> {
        let document = self.provider.read(&self.provider.request(remote)).await?;
        Ok(self.provider.value(&document, remote)?.expose().into())
    }

    pub fn bytes(&self, reference: impl Into<Value>) -> Result<Vec<u8>> {
        block_on(self.read(&remote(reference)))
    }

    pub fn get(&self, reference: impl Into<Value>) -> Result<String> {
        self.bytes(reference).map(|bytes| String::from_utf8(bytes).unwrap())
    }

    pub fn extract(&self, reference: impl Into<Value>) -> Result<Value> {
        let remote = remote(reference);
        let document = block_on(self.provider.read(&self.provider.request(&remote)))?;
        self.provider.extract(&document, &remote).map(as_json)
    }

    pub fn find(&self, find: Value) -> Result<Value> {
        block_on(self.provider.find(&serde_json::from_value(find).unwrap())).map(as_json)
    }

    #[track_caller]
    pub fn names(&self, find: Value) -> Vec<String> {
        self.find(find).unwrap().as_object().unwrap().keys().cloned().collect()
    }

    /// Requests whose `call` label starts with `prefix`.
    pub fn calls(&self, prefix: &str) -> u64 {
        self.environment.calls().iter().filter(|one| one.call.starts_with(prefix)).map(|one| one.count).sum()
    }
}
