//! What bursar may ask of a cluster.

use std::borrow::Cow;

use async_trait::async_trait;
use bursar_api::selector::LabelSelector;
use bytes::Bytes;
use futures::stream::BoxStream;

/// One object as JSON. It may hold secret values: never print it.
pub type Json = Bytes;

/// A served version of a kind.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resource {
    /// `v1`, or `group/version`.
    pub api_version: Cow<'static, str>,
    pub kind: Cow<'static, str>,
    pub plural: Cow<'static, str>,
    pub scope: Scope,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    Namespaced,
    Cluster,
}

impl Resource {
    pub const SECRET: Self = Self::new("v1", "Secret", "secrets", Scope::Namespaced);
    pub const CONFIG_MAP: Self = Self::new("v1", "ConfigMap", "configmaps", Scope::Namespaced);
    pub const NAMESPACE: Self = Self::new("v1", "Namespace", "namespaces", Scope::Cluster);
    pub const SERVICE_ACCOUNT: Self = Self::new("v1", "ServiceAccount", "serviceaccounts", Scope::Namespaced);
    pub const EVENT: Self = Self::new("v1", "Event", "events", Scope::Namespaced);

    pub const fn new(api_version: &'static str, kind: &'static str, plural: &'static str, scope: Scope) -> Self {
        Self {
            api_version: Cow::Borrowed(api_version),
            kind: Cow::Borrowed(kind),
            plural: Cow::Borrowed(plural),
            scope,
        }
    }

    /// `namespace` is ignored for a cluster-scoped kind.
    pub fn at<'a>(&'a self, namespace: &'a str, name: &'a str) -> Address<'a> {
        Address { resource: self, namespace, name, subresource: None }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Address<'a> {
    pub resource: &'a Resource,
    pub namespace: &'a str,
    pub name: &'a str,
    pub subresource: Option<Subresource>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subresource {
    Status,
    /// A ServiceAccount's TokenRequest.
    Token,
}

impl Address<'_> {
    #[expect(clippy::should_implement_trait, reason = "short for subresource")]
    pub fn sub(self, subresource: Subresource) -> Self {
        Self { subresource: Some(subresource), ..self }
    }
}

/// A collection to list or watch.
#[derive(Clone, Debug)]
pub struct Query {
    pub resource: Resource,
    /// `None` is every namespace.
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub labels: LabelSelector,
    pub detail: Detail,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    Whole,
    Metadata,
}

impl Query {
    pub fn all(resource: Resource) -> Self {
        Self { resource, namespace: None, name: None, labels: LabelSelector::default(), detail: Detail::Whole }
    }
}

pub struct Page {
    /// Items of built-in kinds lack `apiVersion` and `kind`.
    pub items: Vec<Json>,
    pub resource_version: u64,
    pub next: Option<String>,
}

pub enum WatchEvent {
    /// Added or modified.
    Applied(Json),
    /// Deleted, or no longer selected. Carries the resourceVersion of that change.
    Deleted(Json),
    Bookmark(u64),
}

pub enum Write {
    /// POST. The address's name is used only for a subresource.
    Create(Vec<u8>),
    /// PUT.
    Replace(Vec<u8>),
    /// JSON merge patch. A `metadata.resourceVersion` in it is a precondition.
    Merge(Vec<u8>),
    /// Forced server-side apply.
    Apply(Vec<u8>),
}

/// A delete names the very object that was looked at.
#[derive(Clone, Copy, Debug)]
pub struct Preconditions<'a> {
    pub uid: &'a str,
    pub resource_version: u64,
}

/// Its text is safe for a status or the log: it never quotes a request body or an object's values.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub class: ErrorClass,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorClass {
    NotFound,
    AlreadyExists,
    /// A stale resourceVersion or UID.
    Conflict,
    /// The list or watch position is too old: list again.
    Expired,
    /// The message names the verb and the resource.
    Forbidden,
    /// The server refuses the content; sending it again will not help.
    Invalid,
    /// No verdict: the request may or may not have taken effect.
    Unavailable,
}

pub type Result<T> = std::result::Result<T, Error>;

#[async_trait]
pub trait Cluster: Send + Sync {
    /// Empty where there is no server.
    fn server_url(&self) -> &str {
        ""
    }

    /// The kinds served under `api_version`; empty when it is not served.
    async fn discover(&self, api_version: &str) -> Result<Vec<Resource>>;

    async fn get(&self, address: Address<'_>) -> Result<Option<Json>>;

    /// One page of a consistent, current list; `page` is the previous one's `next`.
    async fn list(&self, query: &Query, limit: u32, page: Option<&str>) -> Result<Page>;

    /// Changes after `resource_version`. The stream ends now and then, and fails rather than hang silently.
    async fn watch(&self, query: &Query, resource_version: u64) -> Result<BoxStream<'static, Result<WatchEvent>>>;

    /// Returns the object as stored. `manager` is the field manager.
    async fn write(&self, address: Address<'_>, manager: &str, write: Write) -> Result<Json>;

    async fn delete(&self, address: Address<'_>, preconditions: Preconditions<'_>) -> Result<()>;
}
