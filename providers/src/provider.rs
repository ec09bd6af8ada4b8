//! What every secret backend offers.
//!
//! Reading is split in two so that objects can share it: [`Provider::read`] is the request, and
//! [`Provider::value`] and [`Provider::extract`] pick from its answer with no I/O.

use async_trait::async_trait;
use bursar_api::{
    SecretData, SecretValue,
    external_secret::{Find, MetadataPolicy, RemoteRef},
};

/// A client for one identity. It logs in when first used and stays logged in for as long as it lives.
#[async_trait]
pub trait Provider: Send + Sync {
    /// Logs in and probes the backend.
    async fn validate(&self) -> Result<Validation>;

    /// The request that answers `remote`. Equal requests have equal answers.
    fn request(&self, remote: &RemoteRef) -> Read {
        Read {
            key: remote.key.clone(),
            version: remote.version.clone(),
            metadata: remote.metadata_policy,
            property: String::new(),
        }
    }

    async fn read(&self, request: &Read) -> Result<Document>;

    /// The value of a `data` entry: by default the whole body, or a property of the JSON in it.
    fn value(&self, document: &Document, remote: &RemoteRef) -> Result<SecretValue> {
        crate::json::property(&document.body, &remote.property, crate::json::Prefer::Literal)
    }

    /// The values of a `dataFrom.extract` entry: by default the members of [`Self::value`].
    fn extract(&self, document: &Document, remote: &RemoteRef) -> Result<SecretData> {
        crate::json::extract_raw(&self.value(document, remote)?)
    }

    /// Every match, under the backend's own names, or an error: never a part of them.
    async fn find(&self, find: &Find) -> Result<SecretData>;

    /// The same client, for PushSecrets.
    fn writer(&self) -> Result<&dyn crate::Writer> {
        Err(Error::unsupported("this provider cannot be pushed to"))
    }

    /// Gives up the login, where the backend has one to give up.
    async fn close(&self) {}
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Read {
    pub key: String,
    pub version: String,
    pub metadata: MetadataPolicy,
    /// Empty unless the backend itself is sent the property.
    pub property: String,
}

#[derive(Clone, Debug)]
pub struct Document {
    pub body: SecretValue,
    /// The backend's name for this revision, if it has one. It is logged, so it must not derive from the value.
    pub version: Option<String>,
}

impl Document {
    pub(crate) fn new(body: impl Into<Vec<u8>>, version: Option<String>) -> Self {
        // A server chooses the name, so only what looks like one may reach the log.
        let is_name = |name: &String| name.len() <= 64 && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-');
        Self { body: SecretValue::new(body), version: version.filter(is_name) }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Validation {
    Valid,
    /// The probe gave no verdict, for this reason.
    Unknown(String),
}

/// Its text goes into statuses and the log, so it never holds a value, a credential or a response body.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub class: ErrorClass,
    pub message: String,
}

impl Error {
    pub fn new(class: ErrorClass, message: impl Into<String>) -> Self {
        Self { class, message: message.into() }
    }

    pub(crate) fn not_found() -> Self {
        Self::new(ErrorClass::NotFound, "the secret does not exist")
    }

    pub(crate) fn unsupported(message: impl Into<String>) -> Self {
        Self::new(ErrorClass::Unsupported, message)
    }

    pub(crate) fn misconfigured(message: impl Into<String>) -> Self {
        Self::new(ErrorClass::Misconfigured, message)
    }

    pub(crate) fn unavailable(message: impl Into<String>) -> Self {
        Self::new(ErrorClass::Unavailable, message)
    }

    pub(crate) fn content(message: impl Into<String>) -> Self {
        Self::new(ErrorClass::Content, message)
    }

    /// For an absence that must not count as one, since `NotFound` can delete a target.
    pub(crate) fn not_deleting(self) -> Self {
        if self.class == ErrorClass::NotFound { Self::content(self.message) } else { self }
    }

    /// Says what was being done.
    pub(crate) fn during(self, doing: impl std::fmt::Display) -> Self {
        Self::new(self.class, format!("{doing}: {}", self.message))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorClass {
    /// The secret is certainly absent. This can delete a target.
    NotFound,
    /// bursar lacks the provider, or the option named in the message.
    Unsupported,
    /// The store, a credential reference or the request is wrong, or policy refuses it.
    Misconfigured,
    /// The backend refused the login or the request.
    Denied,
    Throttled,
    /// Down, slow, or answering nonsense.
    Unavailable,
    /// The secret exists but is not what was asked for, as with a missing property.
    Content,
    /// The secret exists, and is not ours to overwrite.
    Unowned,
    /// Someone else wrote between our read and our write.
    Conflict,
}

pub type Result<T> = std::result::Result<T, Error>;

/// Turns a certain absence into `None`.
pub(crate) fn optional<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.class == ErrorClass::NotFound => Ok(None),
        other => other.map(Some),
    }
}
