//! Pushing to the key-value engine. Version 2 keeps the marker in its metadata, and version 1 among the data.

use async_trait::async_trait;
use bursar_api::{SecretValue, meta::StringMap};
use bursar_gocompat::json as go;
use http::Method;
use serde::Deserialize;
use serde_json::json;

use super::{
    KvVersion, Vault,
    client::success,
    kv::{Answer, Place, Tree},
};
use crate::{
    Error, Result,
    provider::optional,
    push::{
        conflict, is_marked,
        marked::{Backend, Existing, Write},
        property::{self, Properties},
        unowned, with_marker,
    },
};

const V1_MARKER: &str = "custom_metadata";

#[derive(Default, Deserialize)]
pub(crate) struct Metadata {
    /// Zero before the first version. A deleted version still counts.
    current_version: u64,
    custom_metadata: Option<StringMap>,
}

#[async_trait]
impl Backend for Vault {
    type Options = ();
    type State = Metadata;

    const PROPERTIES: Option<Properties> = Some(Properties::Literal);

    fn unowned() -> Error {
        unowned("custom metadata")
    }

    async fn address(&self, key: &str) -> Result<String> {
        let (config, Place { mount, name }) = (&self.kv.client.config, self.kv.locate(key));
        Ok(format!("{} {} {mount} {name}", config.server.trim_end_matches('/'), config.namespace))
    }

    async fn load(&self, key: &str) -> Result<Option<Existing<Metadata>>> {
        let place = self.kv.locate(key);
        let read = async || optional(self.kv.read(&place, "").await).map(|found| found.map(|document| document.body));
        if self.kv.version == KvVersion::V1 {
            let Some(mut members) = read().await?.and_then(|body| property::members(body.expose())) else {
                return Ok(None);
            };
            let custom_metadata = members.remove(V1_MARKER).and_then(|json| serde_json::from_str(&json).ok());
            return Ok(Some(Existing {
                value: Some(self.normalise(key, &SecretValue::new(property::object(members)), None)?),
                marked: custom_metadata.as_ref().is_some_and(is_marked),
                state: Metadata { current_version: 0, custom_metadata },
            }));
        }
        // The version is read first, so a write that lands before the data is read fails the check-and-set.
        let request = self.kv.request("ReadSecretData", Method::GET, Tree::Metadata, &place)?;
        let Some(response) = optional(self.kv.fetch(request, &place).await)? else { return Ok(None) };
        let state = response.json::<Answer<Metadata>>()?.data;
        // Metadata that was set up ahead of any data has nothing to lose.
        let marked = state.current_version == 0 || state.custom_metadata.as_ref().is_some_and(is_marked);
        let value = read().await?.map(|body| self.normalise(key, &body, None)).transpose()?;
        Ok(Some(Existing { value, marked, state }))
    }

    fn normalise(&self, _: &str, value: &SecretValue, _: Option<&()>) -> Result<SecretValue> {
        let members = property::members(value.expose()).ok_or_else(|| {
            Error::content("Vault holds only JSON objects, and the value is not one: set remoteRef.property")
        })?;
        if self.kv.version == KvVersion::V1 && members.contains_key(V1_MARKER) {
            return Err(Error::content(format!("version 1 of the engine keeps the marker under {V1_MARKER:?}")));
        }
        let json = go::parse(value.expose()).map_err(|error| Error::content(error.to_string()))?;
        let numbers = if self.kv.version == KvVersion::V1 { go::Numbers::Text } else { go::Numbers::Floats };
        Ok(SecretValue::new(go::recoded(json, numbers)))
    }

    async fn store(&self, Write { remote, value, changed, existing, .. }: Write<'_, Self>) -> Result<bool> {
        if !changed {
            return Ok(false);
        }
        let (place, blank) = (self.kv.locate(&remote.key), Metadata::default());
        let state = existing.map_or(&blank, |existing| &existing.state);
        let custom = with_marker(&state.custom_metadata.clone().unwrap_or_default());
        let mut members = property::members(value.expose()).unwrap_or_default();
        let body = if self.kv.version == KvVersion::V1 {
            members.insert(V1_MARKER.into(), json!(custom).to_string());
            property::object(members)
        } else {
            if state.custom_metadata.as_ref() != Some(&custom) {
                self.write(Tree::Metadata, &place, json!({ "custom_metadata": custom }).to_string()).await?;
            }
            format!(r#"{{"data":{},"options":{{"cas":{}}}}}"#, property::object(members), state.current_version)
        };
        self.write(Tree::Data, &place, body).await.map(|()| true)
    }

    /// Under version 2 this takes every version with it.
    async fn erase(&self, key: &str, _: &Existing<Metadata>) -> Result<()> {
        let request = self.kv.request("DeleteSecret", Method::DELETE, Tree::Metadata, &self.kv.locate(key))?;
        success(self.kv.client.send(request.repeatable()).await?).map(drop)
    }
}

impl Vault {
    async fn write(&self, tree: Tree, place: &Place, body: String) -> Result<()> {
        let request = self.kv.request("WriteSecretData", Method::PUT, tree, place)?.body("application/json", body);
        let response = self.kv.client.send(request).await?;
        if response.status.is_client_error() && response.mentions(&["did not match the current version"]).is_some() {
            return Err(conflict());
        }
        success(response).map(drop)
    }
}
