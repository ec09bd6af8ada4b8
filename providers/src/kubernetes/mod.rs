//! `kubernetes`: the Secrets of one namespace, in this cluster or another.

pub(crate) mod client;
mod config;
mod kubeconfig;
mod push;

use std::sync::Arc;

use async_trait::async_trait;
use bursar_api::{
    SecretData, SecretValue,
    external_secret::{Find, MetadataPolicy, RemoteRef},
    meta::Metadata,
    selector::LabelSelector,
};
use bursar_gocompat::json::{self as go, Html};
pub(crate) use config::Config;
use http::{HeaderValue, Method};
use serde::Deserialize;
use serde_json::{Value, json};

use self::client::{Client, failure};
use crate::{
    Document, Error, ErrorClass, Provider, Read, Result, Validation,
    access::{Access, Object},
    find::{Filter, all_pages, read_each},
    json,
    settings::{Checker, ReferenceKind, Settings},
};

#[async_trait]
impl Settings for Config {
    fn check(&self, checker: &mut Checker) -> Result<()> {
        Config::check(self, checker)
    }

    async fn connect(self: Arc<Self>, access: Access) -> Result<Arc<dyn Provider>> {
        let namespace = self.namespace().into();
        Ok(Arc::new(Kubernetes { client: Client::connect(&self, access).await?, namespace }))
    }

    fn local_source(&self, own_server: &str) -> Option<&str> {
        self.is_local(own_server).then(|| self.namespace())
    }
}

pub(crate) struct Kubernetes {
    pub client: Client,
    pub namespace: String,
}

/// A document is the whole Secret, as the API server sent it.
pub(crate) fn parse(document: &Document) -> Result<Object> {
    Object::parse(ReferenceKind::Secret, "the remote Secret".into(), document.body.expose())
}

#[async_trait]
impl Provider for Kubernetes {
    fn writer(&self) -> Result<&dyn crate::Writer> {
        Ok(self)
    }

    async fn validate(&self) -> Result<Validation> {
        self.client.log_in().await?;
        match self.may_get_secrets().await {
            Ok(true) => Ok(Validation::Valid),
            Ok(false) => Err(Error::new(
                ErrorClass::Denied,
                format!("this identity may not get Secrets in namespace {:?}", self.namespace),
            )),
            Err(error) if matches!(error.class, ErrorClass::Misconfigured | ErrorClass::Denied) => Err(error),
            Err(error) => Ok(Validation::Unknown(error.message)),
        }
    }

    fn request(&self, remote: &RemoteRef) -> Read {
        Read {
            key: remote.key.clone(),
            version: String::new(),
            metadata: MetadataPolicy::None,
            property: String::new(),
        }
    }

    async fn read(&self, request: &Read) -> Result<Document> {
        self.client.get_secret(&self.namespace, &request.key).await
    }

    fn value(&self, document: &Document, remote: &RemoteRef) -> Result<SecretValue> {
        let Object { metadata, data, .. } = parse(document)?;
        match (remote.metadata_policy, remote.property.as_str()) {
            (MetadataPolicy::Fetch, property) => {
                json::metadata(&metadata.labels, &metadata.annotations, property, Html::Literal)
            }
            (_, "") => json::object(&data, Html::Literal),
            (_, property) => json::keyed(property, |key| data.get(key).map(SecretValue::expose)),
        }
    }

    /// Members stay JSON, so strings keep their quotes: existing templates expect that.
    fn extract(&self, document: &Document, remote: &RemoteRef) -> Result<SecretData> {
        if remote.metadata_policy == MetadataPolicy::None && remote.property.is_empty() {
            return Ok(parse(document)?.data);
        }
        json::extract(&self.value(document, remote)?, |member| go::canonical_with(member, Html::Literal).into_bytes())
    }

    async fn find(&self, find: &Find) -> Result<SecretData> {
        let filter = Filter::by_name_or_tags(find)?;
        let selector = LabelSelector { match_labels: filter.tags.clone(), match_expressions: Vec::new() };
        selector.validate().map_err(|error| Error::misconfigured(format!("find.tags: {error}")))?;
        let selector = selector.to_string();
        let mut names = all_pages(|token| self.names(&selector, token)).await?;
        names.retain(|name| !filter.tags.is_empty() || filter.matches_name(name));
        read_each(names, |name| async move {
            json::object(&parse(&self.client.get_secret(&self.namespace, &name).await?)?.data, Html::Literal)
        })
        .await
    }
}

impl Kubernetes {
    /// Lists only metadata: a namespace can hold far more Secret data than is being looked for.
    async fn names(&self, selector: &str, token: Option<String>) -> Result<(Vec<String>, Option<String>)> {
        #[derive(Deserialize)]
        struct List {
            metadata: Position,
            items: Option<Vec<Item>>,
        }
        #[derive(Deserialize)]
        struct Position {
            r#continue: Option<String>,
        }
        #[derive(Deserialize)]
        struct Item {
            metadata: Metadata,
        }
        const METADATA: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
        let request = self.client.secrets("ListSecrets", Method::GET, &self.namespace, None)?;
        let request = request.query("limit", "250").query("labelSelector", selector).query_if("continue", token);
        let response = self.client.send(request.header("accept", HeaderValue::from_static(METADATA))).await?;
        let List { metadata, items } = response.success()?;
        Ok((items.into_iter().flatten().map(|item| item.metadata.name).collect(), metadata.r#continue))
    }

    /// The rules show a grant that is limited to named Secrets; only the access review sees other authorisers.
    async fn may_get_secrets(&self) -> Result<bool> {
        let spec = json!({ "namespace": self.namespace });
        let rules = self.review("CreateSelfSubjectRulesReview", "selfsubjectrulesreviews", spec).await?;
        let lists =
            |list: &Value, name: &str| list.as_array().into_iter().flatten().any(|one| one == name || one == "*");
        let grants = |rule: &Value| {
            lists(&rule["apiGroups"], "") && lists(&rule["resources"], "secrets") && lists(&rule["verbs"], "get")
        };
        if rules["resourceRules"].as_array().is_some_and(|rules| rules.iter().any(grants)) {
            return Ok(true);
        }
        let spec =
            json!({ "resourceAttributes": { "namespace": self.namespace, "resource": "secrets", "verb": "get" } });
        Ok(self.review("CreateSelfSubjectAccessReview", "selfsubjectaccessreviews", spec).await?["allowed"] == true)
    }

    async fn review(&self, call: &'static str, plural: &str, spec: Value) -> Result<Value> {
        let request = self.client.request(call, Method::POST, &["apis", "authorization.k8s.io", "v1", plural])?;
        let response = self.client.send(request.json(&json!({ "spec": spec })).repeatable()).await?;
        match response.status.as_u16() {
            200..300 => Ok(response.json::<Value>()?.get("status").ok_or_else(|| response.nonsense())?.clone()),
            401 => Err(failure(&response)),
            // An identity may be barred from reviews and still read Secrets.
            _ => Err(Error::unavailable(failure(&response).message)),
        }
    }
}
