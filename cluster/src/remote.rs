//! [`KubeCluster`]: the cluster behind an API server. Bodies pass through as bytes.

mod connect;
mod status;
mod url;
mod watch;

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use http::{Method, header};
use kube::client::Body;
use serde::Deserialize;
use serde_json::{json, value::RawValue};

pub use self::connect::ConnectError;
use self::url::Url;
use crate::{
    Address, Cluster, Detail, Error, ErrorClass, Json, Page, Preconditions, Query, Resource, Result, Scope, WatchEvent,
    Write,
    request::{Outcome, Refusal, Request, check_selector, is_api_version},
};

/// Covers a whole request, including kube's retries after 429, 503 and 504.
const DEADLINE: Duration = Duration::from_secs(30);
/// The API server gives a list a minute.
const LIST_DEADLINE: Duration = Duration::from_secs(70);

const JSON: &str = "application/json";
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

/// The objects of a page or of a watch share the buffer that they arrived in: copy one to keep it for long.
#[derive(Clone)]
pub struct KubeCluster {
    client: kube::Client,
    server_url: String,
    watch_timeout: Duration,
}

struct Call {
    method: Method,
    url: Url,
    accept: &'static str,
    /// Its content type and bytes.
    body: Option<(&'static str, Vec<u8>)>,
}

impl Call {
    fn get(url: Url, accept: &'static str) -> Self {
        Self { method: Method::GET, url, accept, body: None }
    }
}

impl KubeCluster {
    /// The kubeconfig context's namespace, or the pod's own.
    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// How long a watch may be silent before its connection counts as dead.
    pub fn with_watch_timeout(self, watch_timeout: Duration) -> Self {
        Self { watch_timeout, ..self }
    }

    /// The unread body of a successful response.
    async fn open(&self, Call { method, url, accept, body }: Call) -> Outcome<Body> {
        let request = http::Request::builder().method(method).uri(url.into_string()).header(header::ACCEPT, accept);
        let request = match body {
            Some((content_type, bytes)) => request.header(header::CONTENT_TYPE, content_type).body(bytes.into()),
            None => request.body(Body::empty()),
        };
        let request = request.map_err(|_| Refusal::invalid("the names are too long for a URL"))?;
        let (head, body) = self.client.send(request).await.map_err(status::transport)?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        Err(status::refusal(head.status.as_u16(), &body.collect_bytes().await.unwrap_or_default()))
    }

    async fn fetch(&self, call: Call, deadline: Duration) -> Outcome<Bytes> {
        within(deadline, async { self.open(call).await?.collect_bytes().await.map_err(status::transport) }).await
    }

    async fn fetch_if_found(&self, url: Url) -> Outcome<Option<Bytes>> {
        match self.fetch(Call::get(url, JSON), DEADLINE).await {
            Err(refusal) if refusal.class == ErrorClass::NotFound => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    async fn served(&self, api_version: &str) -> Outcome<Vec<Resource>> {
        #[derive(Deserialize)]
        struct Served {
            resources: Vec<Entry>,
        }
        #[derive(Deserialize)]
        struct Entry {
            name: String,
            kind: String,
            namespaced: bool,
        }
        let Some(body) = self.fetch_if_found(Url::of_version(api_version)).await? else { return Ok(Vec::new()) };
        let kinds = decode::<Served>(&body)?.resources.into_iter().filter(|entry| !entry.name.contains('/'));
        let resource = |entry: Entry| Resource {
            api_version: api_version.to_owned().into(),
            kind: entry.kind.into(),
            plural: entry.name.into(),
            scope: if entry.namespaced { Scope::Namespaced } else { Scope::Cluster },
        };
        Ok(kinds.map(resource).collect())
    }
}

#[async_trait]
impl Cluster for KubeCluster {
    fn server_url(&self) -> &str {
        &self.server_url
    }

    async fn discover(&self, api_version: &str) -> Result<Vec<Resource>> {
        if !is_api_version(api_version) {
            return Ok(Vec::new());
        }
        self.served(api_version).await.map_err(|Refusal { class, cause }| Error {
            class,
            message: format!("cannot discover the kinds of {api_version:?}: {cause}"),
        })
    }

    async fn get(&self, address: Address<'_>) -> Result<Option<Json>> {
        let request = Request::object("get", address);
        self.fetch_if_found(Url::of(&request)?).await.map_err(|refusal| request.fail(refusal))
    }

    async fn list(&self, query: &Query, limit: u32, page: Option<&str>) -> Result<Page> {
        let request = Request::collection("list", query);
        let url = Url::of(&request)?.selecting(query).with("limit", &limit.to_string());
        let url = url.with("continue", page.unwrap_or_default());
        let call = Call::get(url, if query.detail == Detail::Metadata { METADATA_LIST } else { JSON });
        let page = async {
            check_selector(query)?;
            split_page(&self.fetch(call, LIST_DEADLINE).await?)
        };
        page.await.map_err(|refusal| request.fail(refusal))
    }

    async fn watch(&self, query: &Query, resource_version: u64) -> Result<BoxStream<'static, Result<WatchEvent>>> {
        let request = Request::collection("watch", query);
        let lifetime = watch::lifetime(self.watch_timeout);
        let url = Url::of(&request)?
            .selecting(query)
            .with("watch", "true")
            .with("allowWatchBookmarks", "true")
            .with("resourceVersion", &resource_version.to_string())
            .with("timeoutSeconds", &lifetime.as_secs().to_string());
        let call = Call::get(url, if query.detail == Detail::Metadata { METADATA } else { JSON });
        let body = async {
            check_selector(query)?;
            within(DEADLINE, self.open(call)).await
        };
        Ok(watch::events(body.await.map_err(|refusal| request.fail(refusal))?, query.clone(), self.watch_timeout))
    }

    async fn write(&self, address: Address<'_>, manager: &str, write: Write) -> Result<Json> {
        let request = Request::write(address, &write);
        // By default the server parses each body a second time, for warnings that nobody here reads.
        let url = Url::of(&request)?.with("fieldManager", manager).with("fieldValidation", "Ignore");
        let (method, url, body) = match write {
            Write::Create(bytes) => (Method::POST, url, (JSON, bytes)),
            Write::Replace(bytes) => (Method::PUT, url, (JSON, bytes)),
            Write::Merge(bytes) => (Method::PATCH, url, ("application/merge-patch+json", bytes)),
            Write::Apply(bytes) => (Method::PATCH, url.with("force", "true"), ("application/apply-patch+yaml", bytes)),
        };
        let call = Call { method, url, accept: JSON, body: Some(body) };
        self.fetch(call, DEADLINE).await.map_err(|refusal| request.fail(refusal))
    }

    async fn delete(&self, address: Address<'_>, preconditions: Preconditions<'_>) -> Result<()> {
        let request = Request::object("delete", address);
        let options = json!({
            "propagationPolicy": "Background",
            "preconditions": {"uid": preconditions.uid, "resourceVersion": preconditions.resource_version.to_string()},
        });
        let body = Some((JSON, options.to_string().into_bytes()));
        let call = Call { method: Method::DELETE, url: Url::of(&request)?, accept: JSON, body };
        self.fetch(call, DEADLINE).await.map(drop).map_err(|refusal| request.fail(refusal))
    }
}

/// A list, or a bookmark, which has only the metadata.
#[derive(Deserialize)]
struct List<'a> {
    #[serde(borrow)]
    metadata: Position<'a>,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Position<'a> {
    resource_version: &'a str,
    r#continue: Option<String>,
}

fn split_page(body: &Bytes) -> Outcome<Page> {
    let List { metadata, items } = decode(body)?;
    Ok(Page {
        items: items.into_iter().flatten().map(|item| body.slice_ref(item.get().as_bytes())).collect(),
        resource_version: metadata.resource_version.parse().map_err(|_| status::unreadable())?,
        next: metadata.r#continue.filter(|token| !token.is_empty()),
    })
}

/// serde's message is left out, because it can quote the body.
fn decode<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Outcome<T> {
    serde_json::from_slice(body).map_err(|_| status::unreadable())
}

async fn within<T>(deadline: Duration, work: impl Future<Output = Outcome<T>>) -> Outcome<T> {
    tokio::time::timeout(deadline, work).await.unwrap_or_else(|_| {
        Err(Refusal::new(ErrorClass::Unavailable, format!("the API server was silent for {}s", deadline.as_secs())))
    })
}
