//! `gcpsm`: Google Cloud Secret Manager, over REST.

pub(crate) mod auth;
pub(crate) mod client;
mod federation;
pub(crate) mod google;
mod push;

use std::sync::Arc;

use async_trait::async_trait;
use bursar_api::{
    SecretData, SecretValue,
    external_secret::{Find, MetadataPolicy, RemoteRef},
    meta::StringMap,
};
use bursar_gocompat::{
    base64::{decode_std, decode_url},
    json::{self as go, Html},
};
use http::Method;
use serde::Deserialize;

use self::{
    auth::Auth,
    client::{Client, result},
};
use crate::{
    Document, Error, Provider, Read, Result, Validation,
    access::Access,
    find::{Filter, all_pages, read_each},
    json::{self, Prefer},
    net::Response,
    settings::{Checker, Settings, or},
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Config {
    auth: Auth,
    #[serde(rename = "projectID")]
    project_id: String,
    /// Set for regional secrets.
    pub location: String,
    secret_version_selection_policy: Selection,
}

/// What to read when the latest version is disabled or destroyed.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
enum Selection {
    #[default]
    #[serde(alias = "")]
    LatestOrFail,
    LatestOrFetch,
}

#[async_trait]
impl Settings for Config {
    fn check(&self, checker: &mut Checker) -> Result<()> {
        // It becomes part of a host name.
        if !self.location.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-') {
            return Err(Error::misconfigured(format!("location {:?} is not a Google Cloud region", self.location)));
        }
        if self.project_id.is_empty() && self.auth.secret_ref.is_some() {
            return Err(Error::misconfigured("projectID is required with auth.secretRef"));
        }
        self.auth.check("auth", checker)
    }

    async fn connect(self: Arc<Self>, access: Access) -> Result<Arc<dyn Provider>> {
        Ok(Arc::new(SecretManager { client: Client::connect(self, access).await? }))
    }
}

pub(crate) struct SecretManager {
    pub client: Client,
}

#[derive(Deserialize)]
struct Secret {
    name: String,
    #[serde(default)]
    labels: StringMap,
    #[serde(default)]
    annotations: StringMap,
}

fn last_segment(resource: &str) -> &str {
    resource.rsplit('/').next().unwrap_or_default()
}

#[async_trait]
impl Provider for SecretManager {
    fn writer(&self) -> Result<&dyn crate::Writer> {
        Ok(self)
    }

    async fn validate(&self) -> Result<Validation> {
        self.client.log_in().await.map(|()| Validation::Valid)
    }

    async fn read(&self, request: &Read) -> Result<Document> {
        if request.metadata == MetadataPolicy::None {
            return self.access(&request.key, &request.version).await;
        }
        let response = self.client.send(self.client.request("GetSecret", Method::GET, &[&request.key]).await?).await?;
        result::<Secret>(&response)?;
        Ok(Document::new(response.body, None))
    }

    fn value(&self, document: &Document, remote: &RemoteRef) -> Result<SecretValue> {
        if remote.metadata_policy == MetadataPolicy::Fetch {
            let Secret { labels, annotations, .. } = serde_json::from_slice(document.body.expose())
                .map_err(|_| Error::content("the answer is not a secret's metadata"))?;
            return json::metadata(&labels, &annotations, &remote.property, Html::Escaped);
        }
        if !remote.property.is_empty() {
            go::parse(document.body.expose())
                .map_err(|error| Error::content(format!("cannot take a property: {error}")))?;
        }
        json::property(&document.body, &remote.property, Prefer::Literal)
    }

    async fn find(&self, find: &Find) -> Result<SecretData> {
        let filter = Filter::by_name_or_tags(find)?;
        let names = all_pages(|token| self.matching_names(&filter, token)).await?;
        read_each(names, |name| async move { Ok(self.access(&name, "").await?.body) }).await
    }
}

impl SecretManager {
    /// An empty `version` is the latest, under the store's selection policy.
    pub async fn access(&self, name: &str, version: &str) -> Result<Document> {
        let mut response = self.request_payload(name, or(version, "latest")).await?;
        if version.is_empty()
            && self.client.config.secret_version_selection_policy == Selection::LatestOrFetch
            && google::status(&response).as_deref() == Some("FAILED_PRECONDITION")
        {
            let newest = self.newest_enabled(name).await?;
            let newest = newest.ok_or_else(|| Error::content("no version of the secret is enabled"))?;
            response = self.request_payload(name, &newest).await?;
        }
        payload(&response)
    }

    async fn request_payload(&self, name: &str, version: &str) -> Result<Response> {
        let path = [name, "versions", &format!("{version}:access")];
        self.client.send(self.client.request("AccessSecretVersion", Method::GET, &path).await?).await
    }

    pub async fn newest_enabled(&self, name: &str) -> Result<Option<String>> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Page {
            versions: Vec<Version>,
            next_page_token: Option<String>,
        }
        #[derive(Deserialize)]
        struct Version {
            name: String,
            state: String,
        }
        let versions = all_pages(|token| async move {
            let request = self.client.request("ListSecretVersions", Method::GET, &[name, "versions"]).await?;
            let request =
                request.query("filter", "state:ENABLED").query("pageSize", "1000").query_if("pageToken", token);
            result(&self.client.send(request).await?).map(|page: Page| (page.versions, page.next_page_token))
        });
        let enabled = versions.await?.into_iter().filter(|version| version.state == "ENABLED");
        Ok(enabled.filter_map(|version| last_segment(&version.name).parse::<u64>().ok()).max().map(|n| n.to_string()))
    }

    /// A name wins over tags.
    async fn matching_names(
        &self,
        filter: &Filter<'_>,
        token: Option<String>,
    ) -> Result<(Vec<String>, Option<String>)> {
        // A project without secrets answers `{}`, but some other object must not read as an empty listing.
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Page {
            secrets: Option<Vec<Secret>>,
            next_page_token: Option<String>,
            total_size: Option<u64>,
        }
        let request = self.client.request("ListSecrets", Method::GET, &[]).await?;
        let response = self.client.send(request.query("pageSize", "1000").query_if("pageToken", token)).await?;
        let page: Page = result(&response)?;
        let is_blank = page.secrets.is_none() && page.next_page_token.is_none() && page.total_size.is_none();
        if is_blank && !go::members(&response.body).is_ok_and(|members| members.is_empty()) {
            return Err(response.nonsense());
        }
        let matching = page.secrets.iter().flatten().filter_map(|secret| {
            let name = last_segment(&secret.name);
            let matches =
                if filter.has_name() { filter.matches_name(name) } else { filter.matches_tags(&secret.labels) };
            (matches && name.starts_with(filter.path)).then(|| name.into())
        });
        Ok((matching.collect(), page.next_page_token))
    }
}

fn payload(response: &Response) -> Result<Document> {
    #[derive(Deserialize)]
    struct Accessed {
        name: String,
        payload: Payload,
    }
    /// An empty value has no `data`.
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Payload {
        data: String,
        data_crc32c: Option<String>,
    }
    let Accessed { name, payload } = result(response)?;
    let text = payload.data.as_bytes();
    let data = decode_std(text).or_else(|_| decode_url(text)).map_err(|_| response.nonsense())?;
    if payload.data_crc32c.is_some_and(|sum| sum != crc32c(&data).to_string()) {
        return Err(Error::unavailable("the value does not match its checksum"));
    }
    Ok(Document::new(data, Some(last_segment(&name).into())))
}

pub(crate) fn crc32c(data: &[u8]) -> u32 {
    let shift = |sum: u32, _| (sum >> 1) ^ (0x82f6_3b78 * (sum & 1));
    !data.iter().fold(!0, |sum, byte| (0..8).fold(sum ^ u32::from(*byte), shift))
}
