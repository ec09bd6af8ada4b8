//! What a client may take from the cluster and the process: credentials, tokens, CAs and the operator's identity.

use std::{collections::BTreeMap, time::Duration};

use bursar_api::{
    SecretData, SecretValue,
    meta::{Metadata, StringMap},
};
use bursar_cluster::{self as cluster, Resource, Subresource, Write};
use bursar_gocompat::base64::decode_std;
use serde::Deserialize;
use serde_json::json;

use crate::{
    Context, Environment, Error, ErrorClass, Result,
    net::{
        Http, Retry,
        tls::{self, Certificate, Tls},
    },
    settings::{AccountRef, CaKind, CaProvider, KeyRef, Owner, ReferenceKind},
};

/// Its errors are never `NotFound`: a missing credential says nothing about the secret that was asked for.
#[derive(Clone)]
pub(crate) struct Access {
    pub owner: Owner,
    pub context: Context,
    pub retry: Retry,
}

/// A Secret, a ConfigMap or a ServiceAccount.
pub(crate) struct Object {
    /// `Secret "a/b"`, for messages.
    pub title: String,
    pub metadata: Metadata,
    pub data: SecretData,
    /// A ServiceAccount's long-lived token Secrets.
    pub secrets: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Stored {
    metadata: Metadata,
    data: Option<StringMap>,
    binary_data: Option<StringMap>,
    secrets: Option<Vec<Metadata>>,
}

impl Object {
    pub fn parse(kind: ReferenceKind, title: String, json: &[u8]) -> Result<Self> {
        let malformed = || Error::unavailable(format!("{title} is malformed"));
        let stored: Stored = serde_json::from_slice(json).map_err(|_| malformed())?;
        let (plain, encoded) = match kind {
            ReferenceKind::ConfigMap => (stored.data, stored.binary_data),
            _ => (None, stored.data),
        };
        let mut data: BTreeMap<_, _> =
            plain.into_iter().flatten().map(|(key, text)| (key, SecretValue::new(text))).collect();
        for (key, text) in encoded.into_iter().flatten() {
            data.insert(key, SecretValue::new(decode_std(text.as_bytes()).map_err(|_| malformed())?));
        }
        let secrets = stored.secrets.into_iter().flatten().map(|secret| secret.name).collect();
        Ok(Self { title, metadata: stored.metadata, data, secrets })
    }

    pub fn annotation(&self, name: &str) -> Option<&str> {
        self.metadata.annotations.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub fn bytes(&self, key: &str) -> Result<&[u8]> {
        let value = self.data.get(key).map(SecretValue::expose);
        value.ok_or_else(|| Error::misconfigured(format!("{} has no key {key:?}", self.title)))
    }

    /// Exactly as stored, as a password must be.
    pub fn text(&self, key: &str) -> Result<&str> {
        str::from_utf8(self.bytes(key)?)
            .map_err(|_| Error::misconfigured(format!("key {key:?} of {} is not text", self.title)))
    }

    /// A token or an identifier, which cannot hold the line break that `echo` leaves after it.
    pub fn token(&self, key: &str) -> Result<&str> {
        match self.text(key)?.trim() {
            "" => Err(Error::misconfigured(format!("key {key:?} of {} is empty", self.title))),
            token => Ok(token),
        }
    }
}

impl Access {
    pub fn environment(&self) -> &Environment {
        &self.context.environment
    }

    /// The namespace that the client works for.
    pub fn consumer(&self) -> &str {
        if self.owner.is_cluster_scoped() { &self.context.consumer_namespace } else { &self.owner.namespace }
    }

    /// `provider` is the metric's label, and `peer` is what messages call the server.
    pub fn http(&self, provider: &'static str, peer: &'static str, tls: Tls) -> Result<Http> {
        Http::new(self.context.environment.clone(), provider, peer, tls, self.retry)
    }

    /// Must succeed before anything that stands for the operator itself is read. `what` names that thing.
    pub fn ambient(&self, what: &str) -> Result<()> {
        let namespace = &self.owner.namespace;
        let listed = &self.environment().policy.ambient_identity_namespaces;
        if self.owner.is_cluster_scoped()
            || self.context.cluster_authored
            || listed.iter().any(|entry| entry == "*" || entry == namespace)
        {
            return Ok(());
        }
        Err(Error::misconfigured(format!(
            "namespace {namespace:?} may not use {what}: name credentials of its own, \
             or list it in --ambient-identity-namespaces"
        )))
    }

    /// A file that holds the operator's own credential.
    pub async fn ambient_file(&self, what: &str, path: &str) -> Result<String> {
        self.ambient(what)?;
        let text = tokio::fs::read_to_string(path).await;
        let text = text.map_err(|error| Error::misconfigured(format!("cannot read {what}: {}", error.kind())))?;
        Ok(text.trim().into())
    }

    pub fn namespace(&self, kind: ReferenceKind, namespace: &str, name: &str) -> Result<String> {
        match (self.owner.resolve(kind, namespace, name)?.namespace, self.consumer()) {
            (Some(namespace), _) => Ok(namespace),
            (None, "") => Err(Error::misconfigured(format!("{kind:?} {name:?} has no namespace, and no consumer"))),
            (None, consumer) => Ok(consumer.into()),
        }
    }

    pub async fn object(&self, kind: ReferenceKind, namespace: &str, name: &str) -> Result<Object> {
        let namespace = self.namespace(kind, namespace, name)?;
        let title = format!("{kind:?} \"{namespace}/{name}\"");
        let resource = match kind {
            ReferenceKind::Secret => Resource::SECRET,
            ReferenceKind::ConfigMap => Resource::CONFIG_MAP,
            ReferenceKind::ServiceAccount => Resource::SERVICE_ACCOUNT,
        };
        match self.environment().cluster.get(resource.at(&namespace, name)).await {
            Ok(Some(json)) => Object::parse(kind, title, &json),
            Ok(None) => Err(Error::misconfigured(format!("{title} does not exist"))),
            Err(error) => Err(from_cluster(error).during(format!("cannot read {title}"))),
        }
    }

    pub async fn secret(&self, reference: &KeyRef) -> Result<Object> {
        self.object(ReferenceKind::Secret, &reference.namespace, &reference.name).await
    }

    /// See [`Object::text`].
    pub async fn text(&self, reference: &KeyRef) -> Result<String> {
        self.secret(reference).await?.text(&reference.key).map(Into::into)
    }

    /// See [`Object::token`].
    pub async fn token(&self, reference: &KeyRef) -> Result<String> {
        self.secret(reference).await?.token(&reference.key).map(Into::into)
    }

    pub async fn account(&self, reference: &AccountRef) -> Result<Object> {
        self.object(ReferenceKind::ServiceAccount, &reference.namespace, &reference.name).await
    }

    /// A JWT for `audiences` and the reference's own.
    pub async fn account_token(&self, account: &AccountRef, audiences: &[&str], lifetime: Duration) -> Result<String> {
        let name = &account.name;
        let namespace = self.namespace(ReferenceKind::ServiceAccount, &account.namespace, name)?;
        let mut all: Vec<String> = audiences.iter().map(|&audience| audience.into()).collect();
        all.extend(account.audiences.iter().filter(|own| !audiences.contains(&own.as_str())).cloned());
        let token = match &self.context.tokens {
            Some(source) => match source.token(&namespace, name, &all, lifetime).await {
                Ok(token) => Ok(String::from_utf8_lossy(token.expose()).into_owned()),
                Err(error) if error.class == ErrorClass::NotFound => Err(Error::misconfigured(error.message)),
                Err(error) => Err(error),
            },
            None => self.request_token(&namespace, name, &all, lifetime).await,
        };
        token.map_err(|error| error.during(format!("cannot get a token for ServiceAccount \"{namespace}/{name}\"")))
    }

    async fn request_token(&self, namespace: &str, name: &str, audiences: &[String], ttl: Duration) -> Result<String> {
        let request = json!({
            "apiVersion": "authentication.k8s.io/v1",
            "kind": "TokenRequest",
            "spec": { "audiences": audiences, "expirationSeconds": ttl.as_secs() },
        });
        let accounts = Resource::SERVICE_ACCOUNT;
        let address = accounts.at(namespace, name).sub(Subresource::Token);
        let write = Write::Create(request.to_string().into_bytes());
        let answer = self.environment().cluster.write(address, "bursar", write).await.map_err(from_cluster)?;
        let answer: serde_json::Value = serde_json::from_slice(&answer).unwrap_or_default();
        let token = answer["status"]["token"].as_str();
        token.map(Into::into).ok_or_else(|| Error::unavailable("the API server's answer holds no token"))
    }

    /// The roots for the store's server. Empty means the system's.
    pub async fn ca(&self, bundle: &str, provider: Option<&CaProvider>) -> Result<Vec<Certificate>> {
        let mut roots = match provider {
            _ if !bundle.is_empty() => {
                tls::certificates(bundle.as_bytes()).map_err(|error| error.during("caBundle"))?
            }
            Some(CaProvider { r#type, name, namespace, key }) => {
                let kind = match r#type {
                    CaKind::Secret => ReferenceKind::Secret,
                    CaKind::ConfigMap => ReferenceKind::ConfigMap,
                };
                let object = self.object(kind, namespace, name).await?;
                tls::certificates(object.bytes(key)?)
                    .map_err(|error| error.during(format!("key {key:?} of {}", object.title)))?
            }
            None => Vec::new(),
        };
        if let Some(extra) = self.context.extra_ca.as_ref().filter(|extra| !extra.is_empty()) {
            roots.extend(tls::certificates(extra).map_err(|error| error.during("the ClusterTrustBundles"))?);
        }
        Ok(roots)
    }

    pub async fn client_identity(&self, certificate: &KeyRef, key: &KeyRef) -> Result<tls::Identity> {
        let (chain, private) = (self.secret(certificate).await?, self.secret(key).await?);
        tls::Identity::parse(chain.bytes(&certificate.key)?, private.bytes(&key.key)?)
    }
}

fn from_cluster(error: cluster::Error) -> Error {
    let class = match error.class {
        cluster::ErrorClass::Forbidden => ErrorClass::Denied,
        cluster::ErrorClass::NotFound | cluster::ErrorClass::Invalid => ErrorClass::Misconfigured,
        _ => ErrorClass::Unavailable,
    };
    Error::new(class, error.message)
}
