//! `webhook`: any HTTP service, described by templates.

pub(crate) mod client;
mod config;
mod ntlm;
mod push;
pub(crate) mod select;

use std::sync::Arc;

use async_trait::async_trait;
use bursar_api::{
    SecretData, SecretValue,
    external_secret::{Find, MetadataPolicy, RemoteRef},
};
pub(crate) use config::Config;
use http::Method;

use self::client::{Client, Variables};
use crate::{
    Document, Error, Provider, Read, Result, Validation,
    access::Access,
    settings::{Checker, Settings},
};

#[async_trait]
impl Settings for Config {
    fn check(&self, checker: &mut Checker) -> Result<()> {
        checker.per_consumer |=
            self.request_may_use("namespace") || config::may_use(&self.result.json_path, "namespace");
        Config::check(self, checker)
    }

    async fn connect(self: Arc<Self>, access: Access) -> Result<Arc<dyn Provider>> {
        Ok(Arc::new(Webhook {
            sends_property: self.request_may_use("property"),
            namespace: access.consumer().into(),
            client: Client::connect(self, &access).await?,
        }))
    }
}

pub(crate) struct Webhook {
    pub client: Client,
    namespace: String,
    /// When only `jsonPath` uses the property, all properties of a key share one request.
    sends_property: bool,
}

impl Webhook {
    fn variables(&self, key: &str, version: &str, property: &str) -> Variables {
        let all = [("key", key), ("version", version), ("property", property), ("namespace", &self.namespace)];
        all.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
    }

    fn json_path(&self, remote: &RemoteRef) -> Result<String> {
        self.client.json_path(&self.variables(&remote.key, &remote.version, &remote.property))
    }
}

#[async_trait]
impl Provider for Webhook {
    fn writer(&self) -> Result<&dyn crate::Writer> {
        Ok(self)
    }

    async fn validate(&self) -> Result<Validation> {
        // Two renderings tell whether the server depends on the key.
        let origin = |key| self.client.url(&self.variables(key, key, key));
        match (origin("a"), origin("b")) {
            (Ok(url), Ok(other)) if url.origin() == other.origin() => {
                self.client.http.probe(&url).await.map(|()| Validation::Valid)
            }
            (Err(error), _) if !config::may_use(&self.client.config.url, "key") => Err(error),
            _ => Ok(Validation::Unknown("the server is not known without a key".into())),
        }
    }

    fn request(&self, remote: &RemoteRef) -> Read {
        let property = if self.sends_property { remote.property.clone() } else { String::new() };
        Read { key: remote.key.clone(), version: remote.version.clone(), metadata: remote.metadata_policy, property }
    }

    async fn read(&self, request: &Read) -> Result<Document> {
        if request.metadata == MetadataPolicy::Fetch {
            return Err(Error::unsupported("webhook has no metadata for metadataPolicy: Fetch"));
        }
        let variables = self.variables(&request.key, &request.version, &request.property);
        let request = self.client.request(self.client.config.method(Method::GET)?, variables).await?;
        // A lookup only reads, whatever its method.
        let response = self.client.send(request.repeatable()).await?;
        match response.status.as_u16() {
            200..300 => Ok(Document::new(response.body, None)),
            404 => Err(Error::not_found()),
            _ => Err(response.failure(None)),
        }
    }

    fn value(&self, document: &Document, remote: &RemoteRef) -> Result<SecretValue> {
        select::value(&document.body, &self.json_path(remote)?)
    }

    fn extract(&self, document: &Document, remote: &RemoteRef) -> Result<SecretData> {
        select::members(&document.body, &self.json_path(remote)?)
    }

    async fn find(&self, _: &Find) -> Result<SecretData> {
        Err(Error::unsupported("webhook does not support dataFrom.find"))
    }
}
