//! AWS Systems Manager Parameter Store.

use std::sync::Arc;

use async_trait::async_trait;
use bursar_api::{
    SecretData, SecretValue,
    external_secret::{Find, MetadataPolicy},
    meta::StringMap,
};
use bursar_gocompat::json::Html;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Config, Tag,
    client::{Client, Service},
    paged, tag_map,
};
use crate::{
    Document, Error, ErrorClass, Provider, Read, Result, Validation,
    find::{Filter, Found, all_pages, read_each},
    json,
    settings::or,
};

pub(crate) static SERVICE: Service = Service {
    provider: "AWS/ParameterStore",
    title: "Parameter Store",
    host: "ssm",
    signing_name: "ssm",
    target: "AmazonSSM",
    variables: ["AWS_SSM_ENDPOINT", "AWS_ENDPOINT_URL_SSM"],
    is_absent: |code, _| code == "ParameterNotFound",
};

pub(crate) struct ParameterStore {
    pub client: Client,
    pub config: Arc<Config>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Parameter {
    name: String,
    value: String,
    version: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Page<T> {
    parameters: Vec<T>,
    next_token: Option<String>,
}

#[async_trait]
impl Provider for ParameterStore {
    fn writer(&self) -> Result<&dyn crate::Writer> {
        Ok(self)
    }

    async fn validate(&self) -> Result<Validation> {
        self.client.session.credentials().await.map(|_| Validation::Valid)
    }

    async fn read(&self, request: &Read) -> Result<Document> {
        let name = format!("{}{}", self.config.prefix, request.key);
        match (request.metadata, request.version.as_str()) {
            (MetadataPolicy::Fetch, _) => {
                let tags = self.tags(&name).await.map_err(Error::not_deleting)?;
                Ok(Document::new(json::strings(&tags, Html::Escaped), None))
            }
            (_, "") => self.get(&name).await,
            (_, version) => self.get(&format!("{name}:{version}")).await,
        }
    }

    async fn find(&self, find: &Find) -> Result<SecretData> {
        let filter = Filter::by_name_or_tags(find)?;
        if filter.has_name() {
            match all_pages(|token| self.under_path(&filter, token)).await {
                Ok(parameters) => {
                    let mut found = Found::default();
                    parameters.into_iter().try_for_each(|one| found.add(one.name, SecretValue::new(one.value)))?;
                    return Ok(found.data);
                }
                // A policy may allow describing and single reads only.
                Err(error) if error.class == ErrorClass::Denied => {}
                Err(error) => return Err(error),
            }
        }
        let names = all_pages(|token| self.described(&filter, token)).await?;
        read_each(names, |name| async move { Ok(self.get(&name).await?.body) }).await
    }
}

impl ParameterStore {
    /// `name` is complete, prefix and all.
    pub async fn get(&self, name: &str) -> Result<Document> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Answer {
            parameter: Parameter,
        }
        let input = json!({ "Name": name, "WithDecryption": true });
        let Answer { parameter } = self.client.call("GetParameter", &input).await?;
        Ok(Document::new(parameter.value, parameter.version.map(|number| number.to_string())))
    }

    pub async fn tags(&self, name: &str) -> Result<StringMap> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Answer {
            tag_list: Option<Vec<Tag>>,
        }
        let input = json!({ "ResourceType": "Parameter", "ResourceId": name });
        Ok(tag_map(self.client.call::<Answer>("ListTagsForResource", &input).await?.tag_list))
    }

    async fn under_path(&self, filter: &Filter<'_>, token: Option<String>) -> Result<(Vec<Parameter>, Option<String>)> {
        let input =
            json!({ "Path": or(filter.path, "/"), "Recursive": true, "WithDecryption": true, "MaxResults": 10 });
        let mut page: Page<Parameter> = self.client.call("GetParametersByPath", &paged(input, token)).await?;
        page.parameters.retain(|parameter| filter.matches_name(&parameter.name));
        Ok((page.parameters, page.next_token))
    }

    /// A name wins over tags.
    async fn described(&self, filter: &Filter<'_>, token: Option<String>) -> Result<(Vec<String>, Option<String>)> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Described {
            name: String,
        }
        let tags = filter.tags.iter().filter(|_| !filter.has_name());
        let tags = tags.map(|(key, value)| (format!("tag:{key}"), "Equals", value.as_str()));
        let path = (!filter.path.is_empty()).then(|| ("Path".to_owned(), "Recursive", filter.path));
        let filters =
            tags.chain(path).map(|(key, option, value)| json!({ "Key": key, "Option": option, "Values": [value] }));
        let input = json!({ "ParameterFilters": filters.collect::<Value>(), "MaxResults": 50 });
        let page: Page<Described> = self.client.call("DescribeParameters", &paged(input, token)).await?;
        let names = page.parameters.into_iter().map(|one| one.name).filter(|name| filter.matches_name(name));
        Ok((names.collect(), page.next_token))
    }
}
