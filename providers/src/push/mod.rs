//! Writing to a backend: what a PushSecret asks for, and what it is told.
//!
//! `marked` holds the rules of every backend that marks what is ours, so such a backend only loads, stores and erases.

pub(crate) mod marked;
pub(crate) mod options;
pub(crate) mod property;

use std::sync::Arc;

use async_trait::async_trait;
use bursar_api::{SecretData, SecretValue, meta::StringMap, push_secret::UpdatePolicy};
use bursar_gocompat::json::Html;
use serde_json::Value;

use crate::{Error, ErrorClass, Result, json};

/// The label, tag or custom metadata that upstream puts on what it pushes.
pub(crate) const MARKER: (&str, &str) = ("managed-by", "external-secrets");

#[async_trait]
pub trait Writer: Send + Sync {
    /// Sets all the parts in one write. The answer has an item for each.
    async fn push(&self, push: &Push, mode: Mode) -> Result<Vec<Pushed>>;

    /// Deletes these properties, and the secret if none is left or one of them is empty.
    async fn remove(&self, remote: &Remote, properties: &[String]) -> Result<Removed>;
}

/// A remote secret, as a PushSecret names it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Remote {
    pub key: String,
    /// The first entry's `secretKey`, which a webhook's URL may hold.
    pub secret_key: String,
    /// The entry's `metadata`.
    pub metadata: Option<Value>,
    /// The PushSecret's.
    pub namespace: String,
}

#[derive(Clone)]
pub struct Push {
    pub remote: Remote,
    /// A part for the whole secret comes first.
    pub parts: Vec<Part>,
    pub update: UpdatePolicy,
}

#[derive(Clone)]
pub struct Part {
    /// Empty for the whole remote secret.
    pub property: String,
    /// Empty for all of the source's keys.
    pub secret_key: String,
    pub source: Arc<Source>,
}

/// A Secret after its template. It has no `Debug`: a template can put values into labels and annotations.
#[derive(Clone, Default, PartialEq)]
pub struct Source {
    pub data: SecretData,
    pub r#type: String,
    pub labels: StringMap,
    pub annotations: StringMap,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    /// Makes every check, and writes nothing.
    Rehearse,
    Write,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pushed {
    Written,
    Unchanged,
    /// It exists, and the policy is `IfNotExists`.
    Spared,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Removed {
    Deleted,
    Absent,
    /// It is not ours.
    Spared,
}

impl Push {
    /// The parts that the update policy lets through.
    pub(crate) fn due(&self, mut exists: impl FnMut(&Part) -> bool) -> Vec<Option<&Part>> {
        self.parts.iter().map(|part| (self.update == UpdatePolicy::Replace || !exists(part)).then_some(part)).collect()
    }

    /// For a backend whose secrets have no properties.
    pub(crate) fn only_part(&self) -> Result<&Part> {
        match &self.parts[..] {
            [part] => Ok(part),
            _ => Err(Error::unsupported("this provider has no properties, so the entries would overwrite each other")),
        }
    }
}

/// The answer for [`Push::due`] parts that were set together.
pub(crate) fn verdicts(due: &[Option<&Part>], wrote: bool) -> Vec<Pushed> {
    let set = if wrote { Pushed::Written } else { Pushed::Unchanged };
    due.iter().map(|part| part.map_or(Pushed::Spared, |_| set)).collect()
}

impl Part {
    /// One key's bytes, or all keys as a JSON object of strings.
    pub(crate) fn value(&self) -> Result<SecretValue> {
        match self.secret_key.as_str() {
            "" => json::object(&self.source.data, Html::Literal),
            key => self.source.data.get(key).cloned().ok_or_else(|| Error::content(format!("there is no key {key:?}"))),
        }
    }
}

pub(crate) fn text<'a>(value: &'a SecretValue, holder: &str) -> Result<&'a str> {
    str::from_utf8(value.expose()).map_err(|_| {
        Error::content(format!("the value is binary, which {holder} cannot hold: encode it in a template"))
    })
}

pub(crate) fn is_marked(tags: &StringMap) -> bool {
    tags.get(MARKER.0).is_some_and(|value| value == MARKER.1)
}

pub(crate) fn with_marker(tags: &StringMap) -> StringMap {
    tags.clone().into_iter().chain([(MARKER.0.into(), MARKER.1.into())]).collect()
}

/// `kind` is what the backend calls the marker.
pub(crate) fn unowned(kind: &str) -> Error {
    let (key, value) = MARKER;
    let message = format!("secret not managed by external-secrets: to hand it over, give it the {kind} {key}={value}");
    Error::new(ErrorClass::Unowned, message)
}

pub(crate) fn conflict() -> Error {
    Error::new(ErrorClass::Conflict, "the remote secret keeps changing while it is being written")
}

/// Runs a read, change and write again while someone else gets in between.
pub(crate) async fn until_undisturbed<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    const REPEATS: usize = 4;
    for _ in 0..REPEATS {
        match attempt().await {
            Err(error) if error.class == ErrorClass::Conflict => {}
            result => return result,
        }
    }
    attempt().await
}
