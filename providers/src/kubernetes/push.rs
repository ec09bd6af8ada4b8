//! Pushing to a Secret. Upstream leaves no marker there, so `managedFields` say what is ours: the Secret if we created
//! it, and otherwise the keys that we wrote.

use std::sync::Arc;

use async_trait::async_trait;
use base64::prelude::*;
use bursar_api::{SecretData, meta::StringMap};
use http::{Method, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Kubernetes, client::failure, parse};
use crate::{
    Document, Error, Result,
    access::Object,
    provider::optional,
    push::{
        MARKER, Mode, Push, Pushed, Remote, Removed, Source, Writer, conflict, is_marked, options::Options, unowned,
        until_undisturbed, verdicts,
    },
};

/// What the API server calls upstream, from its user agent.
const MANAGER: &str = "external-secrets";
const MOST_BYTES: usize = 1 << 20;
/// The cluster itself acts on these, handing out credentials.
const PRIVILEGED: [&str; 2] = ["kubernetes.io/service-account-token", "bootstrap.kubernetes.io/token"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Settings {
    labels: StringMap,
    annotations: StringMap,
    source_merge_policy: SourceMerge,
    target_merge_policy: TargetMerge,
    remote_namespace: String,
}

impl Options for Settings {}

/// Whether the source's own labels and annotations go along.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
enum SourceMerge {
    #[default]
    Merge,
    Replace,
}

/// What becomes of the remote Secret's.
#[derive(Clone, Copy, Default, Deserialize)]
enum TargetMerge {
    #[default]
    Merge,
    Replace,
    Ignore,
}

struct Live {
    object: Object,
    /// All of it, so that a replacement keeps what we do not read. It and its `metadata` are objects.
    json: Value,
    /// The `fieldsV1` of our field manager's entries.
    fields: Vec<Value>,
}

impl Live {
    fn parse(document: &Document) -> Result<Self> {
        let (object, json): (Object, Value) =
            (parse(document)?, serde_json::from_slice(document.body.expose()).unwrap_or_default());
        if !json["metadata"].is_object() {
            return Err(Error::unavailable("the answer is not a Secret"));
        }
        let ours = object.metadata.managed_fields.iter().filter(|entry| entry.manager == MANAGER);
        let fields = ours.filter_map(|entry| serde_json::from_str(entry.fields_v1.as_ref()?.get()).ok()).collect();
        Ok(Self { object, json, fields })
    }

    fn wrote(&self, path: &[&str]) -> bool {
        let holds = |fields| path.iter().try_fold(fields, |inner: &Value, name| inner.get(format!("f:{name}")));
        self.fields.iter().any(|fields| holds(fields).is_some())
    }

    /// The type cannot change, so it stays with whoever created the Secret.
    fn is_ours(&self) -> bool {
        self.wrote(&["type"]) || is_marked(&self.object.metadata.labels)
    }

    fn owns(&self, key: &str) -> bool {
        self.is_ours() || self.wrote(&["data", key])
    }

    /// In someone else's Secret, puts their labels or annotations back, and takes out the marker, which would make
    /// all of it ours.
    fn respect(&self, field: &str, before: &StringMap, after: &mut StringMap) {
        if !self.is_ours() {
            after.retain(|key, _| key != MARKER.0);
            let theirs = before.iter().filter(|(key, _)| !self.wrote(&["metadata", field, key]));
            after.extend(theirs.map(|(key, value)| (key.clone(), value.clone())));
        }
    }
}

impl Settings {
    fn merge(&self, remote: &mut StringMap, source: &StringMap, given: &StringMap) {
        let wanted = source.iter().filter(|_| self.source_merge_policy == SourceMerge::Merge).chain(given);
        let wanted = wanted.map(|(key, value)| (key.clone(), value.clone()));
        match self.target_merge_policy {
            TargetMerge::Merge => remote.extend(wanted),
            TargetMerge::Replace if is_marked(remote) => *remote = crate::push::with_marker(&wanted.collect()),
            TargetMerge::Replace => *remote = wanted.collect(),
            TargetMerge::Ignore => {}
        }
    }
}

#[async_trait]
impl Writer for Kubernetes {
    async fn push(&self, push: &Push, mode: Mode) -> Result<Vec<Pushed>> {
        if push.parts.iter().any(|part| part.property.is_empty() && !part.secret_key.is_empty()) {
            return Err(Error::misconfigured(
                "a secretKey needs remoteRef.property, to name its key in the remote Secret",
            ));
        }
        let (settings, namespace) = self.settings(&push.remote)?;
        until_undisturbed(|| self.set(push, &settings, &namespace, mode)).await
    }

    async fn remove(&self, remote: &Remote, properties: &[String]) -> Result<Removed> {
        let (_, namespace) = self.settings(remote)?;
        until_undisturbed(|| self.unset(&namespace, &remote.key, properties)).await
    }
}

impl Kubernetes {
    /// With the namespace that they lead to.
    fn settings(&self, remote: &Remote) -> Result<(Settings, String)> {
        let settings = Settings::parse(remote.metadata.as_ref())?.unwrap_or_default();
        if !settings.remote_namespace.is_empty() && !self.client.access.owner.is_cluster_scoped() {
            return Err(Error::misconfigured("metadata.spec.remoteNamespace needs a ClusterSecretStore"));
        }
        let namespace = crate::settings::or(&settings.remote_namespace, &self.namespace).into();
        Ok((settings, namespace))
    }

    async fn live(&self, namespace: &str, name: &str) -> Result<Option<Live>> {
        optional(self.client.get_secret(namespace, name).await)?.as_ref().map(Live::parse).transpose()
    }

    async fn set(&self, push: &Push, settings: &Settings, namespace: &str, mode: Mode) -> Result<Vec<Pushed>> {
        let name = &push.remote.key;
        let live = self.live(namespace, name).await?;
        let due = push.due(|part| {
            live.as_ref().is_some_and(|live| part.property.is_empty() || live.object.data.contains_key(&part.property))
        });
        let Some(first) = due.iter().flatten().next() else { return Ok(verdicts(&due, false)) };
        let r#type = crate::settings::or(&first.source.r#type, "Opaque");
        let before = live.as_ref().map(|Live { object, json, .. }| Source {
            data: object.data.clone(),
            r#type: json["type"].as_str().unwrap_or_default().into(),
            labels: object.metadata.labels.clone(),
            annotations: object.metadata.annotations.clone(),
        });
        let mut after = before.clone().unwrap_or_else(|| Source { r#type: r#type.into(), ..Source::default() });
        for part in due.iter().flatten() {
            match (&live, part.property.as_str()) {
                (Some(live), "") if !live.is_ours() => return Err(unowned("label")),
                (Some(live), key) if live.object.data.contains_key(key) && !live.owns(key) => {
                    return Err(unowned("label"));
                }
                (_, "") if after.r#type != r#type => {
                    return Err(Error::content(format!("the remote Secret's type is not {type}, and cannot change")));
                }
                (_, "") => after.data = part.source.data.clone(),
                (_, key) => drop(after.data.insert(key.into(), part.value()?)),
            }
        }
        let mut sources: Vec<_> = due.iter().flatten().map(|part| &part.source).collect();
        sources.dedup_by_key(|source| Arc::as_ptr(source));
        for source in sources {
            settings.merge(&mut after.labels, &source.labels, &settings.labels);
            settings.merge(&mut after.annotations, &source.annotations, &settings.annotations);
        }
        if let Some((live, before)) = live.as_ref().zip(before.as_ref()) {
            live.respect("labels", &before.labels, &mut after.labels);
            live.respect("annotations", &before.annotations, &mut after.annotations);
        }
        if after.data.values().map(|value| value.expose().len()).sum::<usize>() > MOST_BYTES {
            return Err(Error::content("the data is larger than the 1 MiB that a Secret can hold"));
        }
        if PRIVILEGED.contains(&after.r#type.as_str()) {
            return Err(Error::misconfigured(format!(
                "a push may not write a Secret of type {}: set template.type",
                after.r#type
            )));
        }
        let changed = before.as_ref() != Some(&after);
        if changed && mode == Mode::Write {
            let (call, method, name, mut secret) = match live {
                Some(live) => ("UpdateSecret", Method::PUT, Some(name.as_str()), live.json),
                None => ("CreateSecret", Method::POST, None, json!({"metadata": {"name": name}, "type": r#type})),
            };
            secret["data"] = encoded(&after.data);
            secret["metadata"]["labels"] = json!(after.labels);
            secret["metadata"]["annotations"] = json!(after.annotations);
            self.write(self.client.secrets(call, method, namespace, name)?, &secret).await?;
        }
        Ok(verdicts(&due, changed))
    }

    async fn unset(&self, namespace: &str, name: &str, properties: &[String]) -> Result<Removed> {
        let Some(live) = self.live(namespace, name).await? else { return Ok(Removed::Absent) };
        let is_whole = properties.iter().any(String::is_empty);
        let mut rest = live.object.data.clone();
        rest.retain(|key, _| !(properties.contains(key) && live.owns(key)));
        let removed = rest.len() < live.object.data.len();
        if live.is_ours() && (is_whole || (removed && rest.is_empty())) {
            let metadata = &live.object.metadata;
            let options = json!({"preconditions": {"uid": metadata.uid, "resourceVersion": metadata.resource_version}});
            self.write(self.client.secrets("DeleteSecret", Method::DELETE, namespace, Some(name))?, &options).await?;
        } else if removed {
            let mut secret = live.json;
            secret["data"] = encoded(&rest);
            self.write(self.client.secrets("UpdateSecret", Method::PUT, namespace, Some(name))?, &secret).await?;
        } else {
            let remains = is_whole || properties.iter().any(|key| rest.contains_key(key));
            return Ok(if remains { Removed::Spared } else { Removed::Absent });
        }
        Ok(Removed::Deleted)
    }

    async fn write(&self, request: crate::net::Request, body: &Value) -> Result<()> {
        const CAUSES: &[&str] =
            &["field is immutable", "Required value", "being terminated", "exceeded quota", "not found"];
        let response = self.client.send(request.query("fieldManager", MANAGER).json(body)).await?;
        match response.status {
            status if status.is_success() => Ok(()),
            StatusCode::CONFLICT => Err(conflict()),
            _ => {
                Err(response.mentions(CAUSES).map_or_else(|| failure(&response), |cause| response.failure(Some(cause))))
            }
        }
    }
}

fn encoded(data: &SecretData) -> Value {
    data.iter().map(|(key, value)| (key.clone(), BASE64_STANDARD.encode(value.expose()))).collect()
}
