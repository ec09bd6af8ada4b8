//! `openBao`: Vault's protocol, with plainer keys and properties.

use std::sync::Arc;

use async_trait::async_trait;
use bursar_api::{
    SecretData, SecretValue,
    external_secret::{Find, MetadataPolicy, RemoteRef},
    store::Capabilities,
};
use bursar_gocompat::json as go;
use serde::Deserialize;

use crate::{
    Document, Error, Provider, Read, Result, Validation,
    access::Access,
    find::{Filter, read_each},
    json,
    provider::optional,
    settings::{CaProvider, Checker, Settings, or},
    vault::{
        self, KvVersion,
        auth::Auth,
        client::{Client, success},
        kv::{self, Answer, Depth, Kv, Mount},
    },
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Config {
    server: String,
    path: String,
    version: KvVersion,
    namespace: String,
    ca_bundle: String,
    ca_provider: Option<CaProvider>,
    auth: Option<Auth>,
}

impl Config {
    fn as_vault(&self) -> vault::Config {
        vault::Config {
            server: self.server.clone(),
            path: or(&self.path, "kv").into(),
            version: self.version,
            namespace: self.namespace.clone(),
            ca_bundle: self.ca_bundle.clone(),
            ca_provider: self.ca_provider.clone(),
            auth: self.auth.clone(),
            ..vault::Config::default()
        }
    }
}

#[async_trait]
impl Settings for Config {
    fn check(&self, checker: &mut Checker) -> Result<()> {
        if self.auth.as_ref().is_some_and(|auth| !auth.suits_openbao()) {
            return Err(Error::misconfigured("auth must hold exactly one of tokenSecretRef, appRole and userPass"));
        }
        self.as_vault().check(checker)
    }

    async fn connect(self: Arc<Self>, access: Access) -> Result<Arc<dyn Provider>> {
        let config = Arc::new(self.as_vault());
        let client = Client::connect(config.clone(), access, "OpenBao", "OpenBao").await?;
        Ok(Arc::new(OpenBao(Kv::new(client, &config.path, config.version))))
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::ReadOnly
    }
}

struct OpenBao(Kv);

#[async_trait]
impl Provider for OpenBao {
    async fn validate(&self) -> Result<Validation> {
        let mount = self.0.in_mount("").mount;
        let response = success(self.0.describe_mount(&mount).await?);
        let response = response.map_err(|error| error.during(format!("cannot read the mount {mount:?}")))?;
        let found = response.json::<Answer<Mount>>()?.data;
        match found.version() {
            _ if found.r#type != "kv" => Err(Error::misconfigured(format!("{mount:?} is not a key-value engine"))),
            version if version == self.0.version => Ok(Validation::Valid),
            KvVersion::V1 => Err(kv::wrong_version(&mount, "v1")),
            KvVersion::V2 => Err(kv::wrong_version(&mount, "v2")),
        }
    }

    async fn read(&self, request: &Read) -> Result<Document> {
        if request.metadata == MetadataPolicy::Fetch {
            return Err(Error::unsupported("openBao does not support metadataPolicy: Fetch; the vault provider does"));
        }
        if self.0.version == KvVersion::V1 && !request.version.is_empty() {
            return Err(Error::misconfigured("remoteRef.version needs version v2 of the key-value engine"));
        }
        self.0.read(&self.0.in_mount(&request.key), &request.version).await
    }

    fn value(&self, document: &Document, remote: &RemoteRef) -> Result<SecretValue> {
        if remote.property.is_empty() {
            return Ok(document.body.clone());
        }
        let members = go::members(document.body.expose()).unwrap_or_default();
        members.get(&remote.property).map(|member| kv::text(member)).ok_or_else(|| json::missing(&remote.property))
    }

    fn extract(&self, document: &Document, remote: &RemoteRef) -> Result<SecretData> {
        json::extract_decoded(&self.value(document, remote)?)
    }

    async fn find(&self, find: &Find) -> Result<SecretData> {
        let filter = Filter::new(find)?;
        if !filter.has_name() || !filter.tags.is_empty() {
            return Err(Error::unsupported("openBao finds only by find.name"));
        }
        let folder = &self.0.in_mount(filter.path);
        let mut names = optional(self.0.list(folder, Depth::One).await)?.unwrap_or_default();
        names.retain(|name| filter.matches_name(name));
        read_each(names, |name| async move { Ok(self.0.read(&folder.child(&name), "").await?.body) }).await
    }

    async fn close(&self) {
        self.0.client.close().await;
    }
}
