//! `azurekv`: the secrets, certificates and keys of an Azure Key Vault, over REST.

pub(crate) mod auth;
pub(crate) mod bundle;
pub(crate) mod client;
mod push;

use std::sync::Arc;

use async_trait::async_trait;
use bursar_api::{
    SecretData, SecretValue,
    external_secret::{Find, MetadataPolicy, RemoteRef},
};
use bursar_gocompat::json::Html;
pub(crate) use client::Config;
use http::Method;
use serde::Deserialize;
use url::Url;

use self::{
    bundle::{Bundle, Kind},
    client::{Client, result},
};
use crate::{
    Document, Error, Provider, Read, Result, Validation,
    access::Access,
    find::{Filter, all_pages, read_each},
    json::{self, Prefer},
    net::{Request, Response},
    settings::{Checker, Settings},
};

#[async_trait]
impl Settings for Config {
    fn check(&self, checker: &mut Checker) -> Result<()> {
        Config::check(self, checker)
    }

    async fn connect(self: Arc<Self>, access: Access) -> Result<Arc<dyn Provider>> {
        Ok(Arc::new(KeyVault { client: Client::connect(self, access).await? }))
    }
}

pub(crate) struct KeyVault {
    pub client: Client,
}

#[async_trait]
impl Provider for KeyVault {
    fn writer(&self) -> Result<&dyn crate::Writer> {
        Ok(self)
    }

    async fn validate(&self) -> Result<Validation> {
        self.client.log_in().await.map(|()| Validation::Valid)
    }

    async fn read(&self, request: &Read) -> Result<Document> {
        let (kind, name) = Kind::split(&request.key)?;
        let response = self.get(kind, name, &request.version).await?;
        let bundle: Bundle = result(&response)?;
        let content = bundle.content(kind, self.client.config.use_azure_sdk).ok_or_else(|| response.nonsense())?;
        let body = match request.metadata {
            MetadataPolicy::None => content,
            MetadataPolicy::Fetch => json::strings(&bundle.metadata(!self.client.config.use_azure_sdk), Html::Escaped),
        };
        Ok(Document::new(body, bundle.last_of_id().map(Into::into)))
    }

    fn value(&self, document: &Document, remote: &RemoteRef) -> Result<SecretValue> {
        match (remote.metadata_policy, Kind::split(&remote.key)?.0) {
            (MetadataPolicy::Fetch, _) if !remote.property.is_empty() => {
                let tags = json::extract_raw(&document.body)?;
                json::keyed(&remote.property, |tag| tags.get(tag).map(SecretValue::expose))
            }
            (_, Kind::Certificate) => Ok(document.body.clone()),
            _ => json::property(&document.body, &remote.property, Prefer::Path),
        }
    }

    fn extract(&self, document: &Document, remote: &RemoteRef) -> Result<SecretData> {
        let (Kind::Secret, name) = Kind::split(&remote.key)? else {
            return Err(Error::misconfigured("dataFrom.extract takes a secret, not a certificate or a key"));
        };
        match (remote.metadata_policy, remote.property.as_str()) {
            (MetadataPolicy::None, _) => json::extract_raw(&self.value(document, remote)?),
            (_, "") => Ok(flatten_tags(name, json::extract_raw(&document.body)?)),
            (_, tag) => Ok([(format!("{}_{tag}", remote.key), self.value(document, remote)?)].into()),
        }
    }

    async fn find(&self, find: &Find) -> Result<SecretData> {
        let filter = Filter::new(find)?;
        let names = all_pages(|link| self.matching_names(&filter, link)).await?;
        read_each(names, |key| async move {
            let request = Read { key, version: String::new(), metadata: MetadataPolicy::None, property: String::new() };
            Ok(self.read(&request).await?.body)
        })
        .await
    }
}

/// `<name>_<tag>`, or `<name>_<tag>_<member>` for a tag that is an object of strings.
fn flatten_tags(name: &str, tags: SecretData) -> SecretData {
    let mut flat = SecretData::new();
    for (tag, value) in tags {
        match serde_json::from_slice::<bursar_api::meta::StringMap>(value.expose()) {
            Ok(members) => {
                flat.extend(
                    members.into_iter().map(|(key, text)| (format!("{name}_{tag}_{key}"), SecretValue::new(text))),
                );
            }
            Err(_) => flat.extend([(format!("{name}_{tag}"), value)]),
        }
    }
    flat
}

impl KeyVault {
    /// An empty `version` is the current one.
    pub async fn get(&self, kind: Kind, name: &str, version: &str) -> Result<Response> {
        let (call, collection) = kind.names();
        let mut path = vec![collection, name];
        // `versions` would list them, and a certificate has `policy` and `pending` here too.
        if !version.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(Error::misconfigured("remoteRef.version must be a version's hexadecimal id"));
        }
        path.extend((!version.is_empty()).then_some(version));
        self.client.send(self.client.request(call, Method::GET, &path)?).await
    }

    async fn matching_names(&self, filter: &Filter<'_>, link: Option<String>) -> Result<(Vec<String>, Option<String>)> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Page {
            value: Vec<Bundle>,
            next_link: Option<String>,
        }
        let request = match link.map(|link| Url::parse(&link)) {
            None => self.client.request("GetSecrets", Method::GET, &["secrets"])?.query("maxresults", "25"),
            Some(Ok(url)) if url.origin() == self.client.url.origin() => Request::get("GetSecrets", url),
            Some(_) => {
                return Err(Error::unavailable("the next page is on another server, which may not have the token"));
            }
        };
        let response = self.client.send(request).await?;
        let page: Page = result(&response)?;
        let mut names = Vec::new();
        for item in page.value {
            let name = item.last_of_id().ok_or_else(|| response.nonsense())?;
            if item.is_enabled() && filter.matches_name(name) && filter.matches_tags(&item.metadata(false)) {
                names.push(name.into());
            }
        }
        Ok((names, page.next_link))
    }
}
