//! Pushing to Secret Manager: a secret carries the marker as a label, and each new value is a version.

use async_trait::async_trait;
use base64::prelude::*;
use bursar_api::meta::StringMap;
use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{SecretManager, client::result, crc32c, google, payload};
use crate::{
    Error, Result,
    net::Request,
    provider::optional,
    push::{
        conflict, is_marked,
        marked::{Backend, Existing, Write},
        options::Options,
        property::Properties,
        unowned, with_marker,
    },
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Settings {
    labels: StringMap,
    annotations: StringMap,
    merge_policy: MergePolicy,
    /// This and the rest apply only when the secret is created.
    topics: Vec<String>,
    cmek_key_name: Option<String>,
    replication_location: Option<String>,
    replication_locations: Vec<String>,
}

impl Options for Settings {
    fn tags(&self) -> Option<&StringMap> {
        Some(&self.labels)
    }
}

/// Under `Merge` the labels that are there stay, and win.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
enum MergePolicy {
    #[default]
    Replace,
    Merge,
}

#[derive(Deserialize)]
pub(crate) struct State {
    #[serde(rename = "name")]
    _name: String,
    #[serde(default)]
    labels: StringMap,
    #[serde(default)]
    annotations: StringMap,
    etag: Option<String>,
    /// Whether the latest version is disabled or destroyed, so that even an equal value needs a new one.
    #[serde(skip)]
    latest_is_unusable: bool,
}

#[async_trait]
impl Backend for SecretManager {
    type Options = Settings;
    type State = State;

    const PROPERTIES: Option<Properties> = Some(Properties::Dotted);

    fn unowned() -> Error {
        unowned("label")
    }

    /// It has no project, which can go by its ID or its number.
    async fn address(&self, key: &str) -> Result<String> {
        self.client.log_in().await?;
        Ok(format!("gcpsm {} {key}", self.client.config.location))
    }

    async fn load(&self, key: &str) -> Result<Option<Existing<State>>> {
        // A colon would name a method of the secret.
        if !key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
            return Err(Error::misconfigured("a secret's name may hold only letters, digits, '-' and '_'"));
        }
        let response = self.client.send(self.client.request("GetSecret", Method::GET, &[key]).await?).await?;
        let Some(mut state) = optional(result::<State>(&response))? else { return Ok(None) };
        let mut response = Some(self.request_payload(key, "latest").await?);
        state.latest_is_unusable = response.as_ref().and_then(google::status).as_deref() == Some("FAILED_PRECONDITION");
        if state.latest_is_unusable {
            response = match self.newest_enabled(key).await? {
                Some(version) => Some(self.request_payload(key, &version).await?),
                None => None,
            };
        }
        let value = response.map(|response| optional(payload(&response))).transpose()?.flatten();
        Ok(Some(Existing { value: value.map(|document| document.body), marked: is_marked(&state.labels), state }))
    }

    async fn store(&self, Write { remote, value, changed, existing, options }: Write<'_, Self>) -> Result<bool> {
        let (key, state) = (remote.key.as_str(), existing.map(|existing| &existing.state));
        let described = match (state, options) {
            (None, _) => self.create(key, options.unwrap_or(&Settings::default())).await.map(|()| true)?,
            (Some(state), Some(options)) => self.describe(key, state, options).await?,
            (Some(_), None) => false,
        };
        let changed = changed || state.is_some_and(|state| state.latest_is_unusable);
        if changed {
            let data = value.expose();
            let body =
                json!({ "payload": { "data": BASE64_STANDARD.encode(data), "dataCrc32c": crc32c(data).to_string() } });
            let request =
                self.client.request("AddSecretVersion", Method::POST, &[&format!("{key}:addVersion")]).await?;
            self.write(request.json(&body)).await?;
        }
        Ok(changed || described)
    }

    async fn erase(&self, key: &str, existing: &Existing<State>) -> Result<()> {
        let request = self.client.request("DeleteSecret", Method::DELETE, &[key]).await?;
        self.write(request.query_if("etag", existing.state.etag.clone())).await
    }
}

impl SecretManager {
    async fn create(&self, key: &str, options: &Settings) -> Result<()> {
        let topics: Value = options.topics.iter().map(|name| json!({ "name": name })).collect();
        let mut secret =
            json!({ "labels": with_marker(&options.labels), "annotations": options.annotations, "topics": topics });
        let encrypted = |mut place: Value| {
            if let Some(name) = &options.cmek_key_name {
                place["customerManagedEncryption"] = json!({ "kmsKeyName": name });
            }
            place
        };
        let given = &options.replication_locations;
        let locations = given.iter().chain(options.replication_location.as_ref().filter(|_| given.is_empty()));
        let replicas: Vec<_> = locations.map(|location| encrypted(json!({ "location": location }))).collect();
        match (self.client.config.location.is_empty(), replicas.is_empty()) {
            (true, true) => secret["replication"] = json!({ "automatic": encrypted(json!({})) }),
            (true, false) => secret["replication"] = json!({ "userManaged": { "replicas": replicas } }),
            (false, true) => secret = encrypted(secret),
            (false, false) => return Err(Error::misconfigured("a store with a location has no replicationLocations")),
        }
        let request = self.client.request("CreateSecret", Method::POST, &[]).await?;
        self.write(request.query("secretId", key).json(&secret)).await
    }

    /// Brings the labels and annotations in line.
    async fn describe(&self, key: &str, state: &State, options: &Settings) -> Result<bool> {
        let mut labels = with_marker(&options.labels);
        if options.merge_policy == MergePolicy::Merge {
            labels.extend(state.labels.clone());
        }
        if (&labels, &options.annotations) == (&state.labels, &state.annotations) {
            return Ok(false);
        }
        let secret = json!({ "labels": labels, "annotations": options.annotations, "etag": state.etag });
        let request = self.client.request("UpdateSecret", Method::PATCH, &[key]).await?;
        self.write(request.query("updateMask", "labels,annotations").json(&secret)).await.map(|()| true)
    }

    async fn write(&self, request: Request) -> Result<()> {
        let response = self.client.send(request).await?;
        match google::status(&response).as_deref() {
            Some("ALREADY_EXISTS" | "ABORTED") => Err(conflict()),
            Some("FAILED_PRECONDITION") if response.mentions(&["etag"]).is_some() => Err(conflict()),
            _ => google::result::<Value>(&response).map(drop),
        }
    }
}
