//! Reading a provider's settings, and the references to other objects that they hold.

use std::sync::Arc;

use async_trait::async_trait;
use bursar_api::{external_secret::StoreKind, store::Capabilities};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Error, Maintenance, Provider, Result, access::Access, net::tls};

/// One provider's block of a store's spec.
#[async_trait]
pub(crate) trait Settings: Send + Sync {
    /// Makes every check that needs no I/O, and shows `checker` each object that the client will read.
    fn check(&self, checker: &mut Checker) -> Result<()>;

    /// Reads what TLS needs, and sends nothing to the backend.
    async fn connect(self: Arc<Self>, access: Access) -> Result<Arc<dyn Provider>>;

    fn capabilities(&self) -> Capabilities {
        Capabilities::ReadWrite
    }

    fn maintenance(&self) -> Maintenance {
        Maintenance::Maintained
    }

    /// The namespace whose Secrets are read, when they are in the operator's own cluster.
    fn local_source(&self, _own_server: &str) -> Option<&str> {
        None
    }
}

/// Decodes the block at `field`. An error names the place and never quotes a value.
pub(crate) fn decode<T: DeserializeOwned>(field: &str, json: &str) -> Result<T> {
    let mut value: Value =
        serde_json::from_str(json).map_err(|_| Error::misconfigured(format!("{field} is nested too deeply")))?;
    drop_nulls(&mut value);
    serde_path_to_error::deserialize(value).map_err(|error| {
        let path = error.path().to_string();
        let place = if path == "." { field.to_owned() } else { format!("{field}.{path}") };
        let cause = error.into_inner().to_string();
        if cause.starts_with("unknown field") {
            return Error::unsupported(format!("{place} is not a supported option"));
        }
        Error::misconfigured(match cause.rsplit_once(", expected ") {
            Some((_, expected)) if expected.starts_with("struct ") => format!("{place}: expected an object"),
            Some((_, expected)) => format!("{place}: expected {expected}"),
            None => format!("{place}: {cause}"),
        })
    })
}

/// YAML's `auth:` with nothing after it means no `auth`, and the API server does not prune it under our CRD.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// `text`, or `default` when it is empty.
pub(crate) fn or<'a>(text: &'a str, default: &'a str) -> &'a str {
    if text.is_empty() { default } else { text }
}

pub(crate) fn required(field: &str, text: &str) -> Result<()> {
    if text.is_empty() { Err(Error::misconfigured(format!("{field} is required"))) } else { Ok(()) }
}

/// One key of a Secret or a ConfigMap.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct KeyRef {
    pub name: String,
    pub namespace: String,
    pub key: String,
}

impl KeyRef {
    pub fn or_key(&self, default: &str) -> Self {
        Self { key: or(&self.key, default).into(), ..self.clone() }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct AccountRef {
    pub name: String,
    pub namespace: String,
    pub audiences: Vec<String>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CaProvider {
    pub r#type: CaKind,
    pub name: String,
    #[serde(default)]
    pub namespace: String,
    #[serde(default)]
    pub key: String,
}

#[derive(Clone, Copy, Deserialize)]
pub(crate) enum CaKind {
    Secret,
    ConfigMap,
}

/// An object that a client reads to log in or to trust its server.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reference {
    pub kind: ReferenceKind,
    /// `None` is the consumer's.
    pub namespace: Option<String>,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ReferenceKind {
    Secret,
    ConfigMap,
    ServiceAccount,
}

/// The object that holds some settings. It decides which namespaces they may read.
#[derive(Clone, Debug)]
pub(crate) struct Owner {
    pub kind: StoreKind,
    /// Empty when cluster-scoped.
    pub namespace: String,
    pub name: String,
}

impl Owner {
    pub fn is_cluster_scoped(&self) -> bool {
        self.kind == StoreKind::ClusterSecretStore
    }

    /// The only place where a reference gets its namespace, both when checked and when read.
    pub fn resolve(&self, kind: ReferenceKind, namespace: &str, name: &str) -> Result<Reference> {
        check_name(name)?;
        let namespace = match (self.is_cluster_scoped(), namespace) {
            (true, "") => None,
            (true, other) => Some(check_name(other)?),
            (false, other) if other.is_empty() || other == self.namespace => Some(self.namespace.as_str()),
            (false, other) => {
                let own = &self.namespace;
                return Err(Error::misconfigured(format!(
                    "an object in namespace {own:?} cannot refer to namespace {other:?}; a ClusterSecretStore can"
                )));
            }
        };
        Ok(Reference { kind, namespace: namespace.map(Into::into), name: name.into() })
    }
}

/// Names become URL paths, where `..` or `/` would reach another namespace.
pub(crate) fn check_name(name: &str) -> Result<&str> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '.';
    if name.len() <= 253 && name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.chars().all(allowed) {
        Ok(name)
    } else {
        Err(Error::misconfigured(format!("{name:?} is not the name of a Kubernetes object")))
    }
}

/// Applies the namespace rules to references, and collects them.
pub(crate) struct Checker {
    pub owner: Owner,
    pub references: Vec<Reference>,
    /// Whether consumers in different namespaces are different identities.
    pub per_consumer: bool,
}

impl Checker {
    pub fn new(owner: Owner) -> Self {
        Self { owner, references: Vec::new(), per_consumer: false }
    }

    pub fn object(&mut self, field: &str, kind: ReferenceKind, namespace: &str, name: &str) -> Result<()> {
        required(&format!("{field}.name"), name)?;
        let reference = self.owner.resolve(kind, namespace, name).map_err(|error| error.during(field))?;
        self.per_consumer |= reference.namespace.is_none();
        if !self.references.contains(&reference) {
            self.references.push(reference);
        }
        Ok(())
    }

    /// Takes a reference, or an `Option` of one.
    pub fn secret<'a>(&mut self, field: &str, reference: impl Into<Option<&'a KeyRef>>) -> Result<()> {
        let Some(KeyRef { name, namespace, key }) = reference.into() else { return Ok(()) };
        self.object(field, ReferenceKind::Secret, namespace, name)?;
        required(&format!("{field}.key"), key)
    }

    pub fn account<'a>(&mut self, field: &str, reference: impl Into<Option<&'a AccountRef>>) -> Result<()> {
        let Some(AccountRef { name, namespace, .. }) = reference.into() else { return Ok(()) };
        self.object(field, ReferenceKind::ServiceAccount, namespace, name)
    }

    /// For references that may not follow the consumer.
    pub fn fixed_namespace(&self, field: &str, namespace: &str) -> Result<()> {
        if self.owner.is_cluster_scoped() && namespace.is_empty() {
            return Err(Error::misconfigured(format!("{field}.namespace is required in a ClusterSecretStore")));
        }
        Ok(())
    }

    pub fn ca(&mut self, bundle: &str, provider: Option<&CaProvider>) -> Result<()> {
        if !bundle.is_empty() {
            return tls::certificates(bundle.as_bytes()).map(drop).map_err(|error| error.during("caBundle"));
        }
        let Some(CaProvider { r#type, name, namespace, key }) = provider else { return Ok(()) };
        let kind = match r#type {
            CaKind::Secret => ReferenceKind::Secret,
            CaKind::ConfigMap => ReferenceKind::ConfigMap,
        };
        self.fixed_namespace("caProvider", namespace)?;
        self.object("caProvider", kind, namespace, name)?;
        required("caProvider.key", key)
    }
}
