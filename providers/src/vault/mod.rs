//! `vault`: HashiCorp Vault's key-value engine, versions 1 and 2.

pub(crate) mod auth;
pub(crate) mod client;
mod cloud;
mod config;
pub(crate) mod kv;
mod push;

use std::sync::Arc;

use async_trait::async_trait;
use bursar_api::{
    SecretData, SecretValue,
    external_secret::{Find, MetadataPolicy, RemoteRef},
};
use bursar_gocompat::json::{self as go, Html};
pub(crate) use config::{Config, KvVersion};

use self::{client::Client, kv::Kv};
use crate::{
    Document, Error, Provider, Read, Result, Validation,
    access::Access,
    find::{Filter, read_each},
    json::{self, Prefer},
    settings::{Checker, Settings},
};

#[async_trait]
impl Settings for Config {
    fn check(&self, checker: &mut Checker) -> Result<()> {
        Config::check(self, checker)
    }

    async fn connect(self: Arc<Self>, access: Access) -> Result<Arc<dyn Provider>> {
        let client = Client::connect(self.clone(), access, "HashiCorp/Vault", "Vault").await?;
        Ok(Arc::new(Vault { kv: Kv::new(client, &self.path, self.version) }))
    }
}

pub(crate) struct Vault {
    pub kv: Kv,
}

#[async_trait]
impl Provider for Vault {
    fn writer(&self) -> Result<&dyn crate::Writer> {
        Ok(self)
    }

    async fn validate(&self) -> Result<Validation> {
        self.kv.client.look_up_token().await.map(|()| Validation::Valid)
    }

    async fn read(&self, request: &Read) -> Result<Document> {
        let place = self.kv.locate(&request.key);
        match request.metadata {
            MetadataPolicy::None => self.kv.read(&place, &request.version).await,
            MetadataPolicy::Fetch => {
                let metadata = self.kv.metadata(&place).await.map_err(Error::not_deleting)?;
                Ok(Document::new(json::strings(&metadata, Html::Escaped), None))
            }
        }
    }

    fn value(&self, document: &Document, remote: &RemoteRef) -> Result<SecretValue> {
        let members = go::members(document.body.expose()).unwrap_or_default();
        match members.get(&remote.property).filter(|_| !remote.property.is_empty()) {
            Some(member) => Ok(kv::text(member)),
            None => json::property(&document.body, &remote.property, Prefer::Path),
        }
    }

    fn extract(&self, document: &Document, remote: &RemoteRef) -> Result<SecretData> {
        json::extract_decoded(&self.value(document, remote)?)
    }

    async fn find(&self, find: &Find) -> Result<SecretData> {
        let filter = &Filter::new(find)?;
        let by_tags = !filter.has_name() && !filter.tags.is_empty();
        if self.kv.version == KvVersion::V1 && !filter.tags.is_empty() {
            return Err(Error::unsupported("find.tags needs version v2 of the key-value engine"));
        }
        let folder = &self.kv.locate_folder(filter.path)?;
        let mut names = self.kv.list(folder, kv::Depth::All).await?;
        // Names keep the path as it was given, so that patterns and rewrites see what the user wrote.
        let prefix =
            &if filter.path.is_empty() { String::new() } else { format!("{}/", filter.path.trim_end_matches('/')) };
        names =
            names.into_iter().map(|name| format!("{prefix}{name}")).filter(|name| filter.matches_name(name)).collect();
        read_each(names, |name| async move {
            let place = folder.child(&name[prefix.len()..]);
            if by_tags && !filter.matches_tags(&self.kv.metadata(&place).await?) {
                return Err(Error::not_found());
            }
            Ok(self.kv.read(&place, "").await?.body)
        })
        .await
    }

    async fn close(&self) {
        self.kv.client.close().await;
    }
}
