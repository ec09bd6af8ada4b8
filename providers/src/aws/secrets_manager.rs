//! AWS Secrets Manager.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use async_trait::async_trait;
use bursar_api::{
    SecretData,
    external_secret::{Find, MetadataPolicy},
};
use bursar_gocompat::{base64::decode_std, json::Html};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Config, Tag,
    client::{Client, Service},
    tag_map,
};
use crate::{
    Document, Error, ErrorClass, Provider, Read, Result, Validation,
    find::{Filter, Found, all_pages, read_each},
    json,
    provider::optional,
};

const BATCH: usize = 20;
const MAX_FILTERS: usize = 10;

pub(crate) static SERVICE: Service = Service {
    provider: "AWS/SecretsManager",
    title: "Secrets Manager",
    host: "secretsmanager",
    signing_name: "secretsmanager",
    target: "secretsmanager",
    variables: ["AWS_SECRETSMANAGER_ENDPOINT", "AWS_ENDPOINT_URL_SECRETS_MANAGER"],
    is_absent: |code, response| match code {
        "ResourceNotFoundException" => true,
        "InvalidRequestException" | "InvalidParameterException" => {
            response.mentions(&["marked for deletion", "marked deleted"]).is_some()
        }
        _ => false,
    },
};

pub(crate) struct SecretsManager {
    pub client: Client,
    pub config: Arc<Config>,
    /// Many policies predate BatchGetSecretValue. One refusal is enough to stop asking.
    batch_refused: AtomicBool,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Version {
    name: Option<String>,
    version_id: Option<String>,
    secret_string: Option<String>,
    secret_binary: Option<String>,
}

impl Version {
    pub fn is_text(&self) -> bool {
        self.secret_string.is_some()
    }

    pub fn into_document(self) -> Result<Document> {
        let binary = || decode_std(self.secret_binary.as_ref()?.as_bytes()).ok();
        let body = self.secret_string.map(String::into_bytes).or_else(binary);
        Ok(Document::new(body.ok_or_else(|| Error::unavailable("Secrets Manager sent no value"))?, self.version_id))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Description {
    name: String,
    tags: Option<Vec<Tag>>,
}

#[async_trait]
impl Provider for SecretsManager {
    fn writer(&self) -> Result<&dyn crate::Writer> {
        Ok(self)
    }

    async fn validate(&self) -> Result<Validation> {
        self.client.session.credentials().await.map(|_| Validation::Valid)
    }

    async fn read(&self, request: &Read) -> Result<Document> {
        let name = format!("{}{}", self.config.prefix, request.key);
        if request.metadata == MetadataPolicy::None {
            return self.get(&name, &request.version).await;
        }
        let described = self.client.call("DescribeSecret", &json!({ "SecretId": name })).await;
        let Description { tags, .. } = described.map_err(Error::not_deleting)?;
        Ok(Document::new(json::strings(&tag_map(tags), Html::Escaped), None))
    }

    async fn find(&self, find: &Find) -> Result<SecretData> {
        let filter = Filter::by_name_or_tags(find)?;
        let names = all_pages(|token| self.matching_names(&filter, token)).await?;
        let mut found = Found::default();
        for (index, names_now) in names.chunks(BATCH).enumerate() {
            let values = match self.batch(names_now).await? {
                Some(values) => values,
                None => {
                    let rest = self.read_singly(&names[index * BATCH..]).await?;
                    rest.into_iter().try_for_each(|(name, value)| found.add(name, value))?;
                    break;
                }
            };
            values.into_iter().try_for_each(|(name, value)| found.add(name, value))?;
        }
        Ok(found.data)
    }
}

impl SecretsManager {
    pub fn new(client: Client, config: Arc<Config>) -> Self {
        Self { client, config, batch_refused: AtomicBool::new(false) }
    }

    /// `name` is complete, prefix and all. `version` is empty, a stage, or `uuid/<id>`.
    pub async fn get(&self, name: &str, version: &str) -> Result<Document> {
        let mut input = json!({ "SecretId": name });
        match version.strip_prefix("uuid/") {
            Some(id) => input["VersionId"] = id.into(),
            // Policies can have a condition on the stage, which then has to be named.
            None => input["VersionStage"] = crate::settings::or(version, "AWSCURRENT").into(),
        }
        self.client.call::<Version>("GetSecretValue", &input).await?.into_document()
    }

    /// The service matches a tag's key and value apart, and by prefix, so its filters only narrow the listing.
    async fn matching_names(
        &self,
        filter: &Filter<'_>,
        token: Option<String>,
    ) -> Result<(Vec<String>, Option<String>)> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Page {
            secret_list: Vec<Description>,
            next_token: Option<String>,
        }
        let tags = filter.tags.iter().flat_map(|(key, value)| [("tag-key", key.as_str()), ("tag-value", value)]);
        let is_plain = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || ":_@/+=.-".contains(c));
        let narrowing = [("name", filter.path)].into_iter().chain(tags).filter(|(_, v)| !v.is_empty() && is_plain(v));
        let filters: Value = narrowing.take(MAX_FILTERS).map(|(key, v)| json!({ "Key": key, "Values": [v] })).collect();
        let input = super::paged(json!({ "MaxResults": 100, "Filters": filters }), token);
        let page: Page = self.client.call("ListSecrets", &input).await?;
        let is_under_path = |name: &str| match filter.path.strip_prefix('!') {
            Some(excluded) => !name.starts_with(excluded),
            None => name.starts_with(filter.path),
        };
        let matching = page.secret_list.into_iter().filter_map(|Description { name, tags }| {
            (is_under_path(&name) && filter.matches_name(&name) && filter.matches_tags(&tag_map(tags))).then_some(name)
        });
        Ok((matching.collect(), page.next_token))
    }

    /// `None` when this identity may not use batches.
    async fn batch(&self, names: &[String]) -> Result<Option<SecretData>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Batch {
            secret_values: Option<Vec<Version>>,
        }
        if self.batch_refused.load(Relaxed) {
            return Ok(None);
        }
        let answer = self.client.call("BatchGetSecretValue", &json!({ "SecretIdList": names })).await;
        let Batch { secret_values } = match optional(answer) {
            Ok(Some(batch)) => batch,
            Ok(None) => Batch { secret_values: None },
            Err(error) if error.class == ErrorClass::Denied => {
                self.batch_refused.store(true, Relaxed);
                return Ok(None);
            }
            Err(error) => return Err(error),
        };
        let mut values = SecretData::new();
        for version in secret_values.into_iter().flatten() {
            if let Some(name) = version.name.clone().filter(|name| names.contains(name)) {
                values.insert(name, version.into_document()?.body);
            }
        }
        // Whatever the batch left out is read alone, which tells a secret that vanished from one that failed.
        let missing: Vec<_> = names.iter().filter(|name| !values.contains_key(*name)).cloned().collect();
        values.extend(self.read_singly(&missing).await?);
        Ok(Some(values))
    }

    async fn read_singly(&self, names: &[String]) -> Result<SecretData> {
        read_each(names.into(), |name| async move { Ok(self.get(&name, "").await?.body) }).await
    }
}
