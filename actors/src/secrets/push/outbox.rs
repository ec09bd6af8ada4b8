//! The Secret that keeps generated values from before their first push until after the status that reports the last.
//!
//! A provider cannot be asked what a push that was cut short wrote, and a second store must get what the first got.

use std::{collections::BTreeMap, sync::Arc};

use base64::prelude::*;
use bursar_api::{SecretValue, meta::StringMap};
use bursar_cluster::Write;
use bursar_decisions::{Failure, Fingerprint, Id, Time, push_secret::View};
use bursar_providers::Source;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{API_VERSION, expand::Sources};
use crate::{secrets::target::Snapshot, shell::Api};

const KEY: &str = "pending";

#[derive(Clone, Serialize, Deserialize)]
pub struct Outbox {
    /// Stands for the push that the values are for.
    basis: Fingerprint,
    pub made: Time,
    sources: BTreeMap<String, Stored>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Stored {
    /// In base64.
    data: StringMap,
    r#type: String,
    labels: StringMap,
    annotations: StringMap,
}

/// What a live read found.
#[derive(Default)]
pub struct Found {
    /// The resourceVersion of the Secret, whatever it holds.
    pub version: Option<String>,
    pub outbox: Option<Outbox>,
}

impl Outbox {
    pub fn new(basis: Fingerprint, made: Time, sources: &Sources) -> Self {
        let stored = sources.iter().map(|(title, source)| {
            let Source { data, r#type, labels, annotations } = (**source).clone();
            let data = data.into_iter().map(|(key, value)| (key, BASE64_STANDARD.encode(value.expose()))).collect();
            (title.clone(), Stored { data, r#type, labels, annotations })
        });
        Self { basis, made, sources: stored.collect() }
    }

    pub fn sources(self) -> Option<Sources> {
        let sources = self.sources.into_iter().map(|(title, Stored { data, r#type, labels, annotations })| {
            let data =
                data.into_iter().map(|(key, text)| Some((key, SecretValue::new(BASE64_STANDARD.decode(text).ok()?))));
            Some((title, Arc::new(Source { data: data.collect::<Option<_>>()?, r#type, labels, annotations })))
        });
        sources.collect()
    }

    pub async fn find(api: &Api, id: &Id, basis: Fingerprint) -> Result<Found, Failure> {
        let Some(live) = api.get(id).await? else { return Ok(Found::default()) };
        let Snapshot { metadata, data, .. } = Snapshot::of(&id.source, &live)?;
        let outbox = data.get(KEY).and_then(|json| serde_json::from_slice::<Self>(json.expose()).ok());
        Ok(Found { version: Some(metadata.resource_version), outbox: outbox.filter(|outbox| outbox.basis == basis) })
    }

    /// `replaced` is [`Found::version`].
    pub async fn write(&self, api: &Api, object: &Id, view: &View, replaced: Option<&str>) -> Result<(), Failure> {
        let id = view.outbox(&object.key);
        let owner = json!({"apiVersion": API_VERSION, "kind": "PushSecret", "name": object.key.name, "uid": view.meta.uid, "controller": true});
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": id.key.name, "namespace": id.key.namespace, "resourceVersion": replaced, "ownerReferences": [owner]},
            "type": "bursar.dev/pending-push",
            "data": {KEY: BASE64_STANDARD.encode(json!(self).to_string())},
        });
        let write = if replaced.is_some() { Write::Replace } else { Write::Create }(secret.to_string().into_bytes());
        let written = api.write(&id, None, "bursar", write).await;
        written.map(drop).map_err(|failure| failure.context("cannot keep the generated values until they are pushed"))
    }
}
