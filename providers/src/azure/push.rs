//! Pushing secrets, certificates and keys to a Key Vault. Each write is a new version, which carries its own tags.

use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::*;
use bursar_api::{SecretValue, meta::StringMap};
use http::{Method, StatusCode};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    KeyVault,
    bundle::{Bundle, Kind},
    client::result,
};
use crate::{
    Error, Result,
    provider::optional,
    push::{
        Part, is_marked,
        marked::{Backend, Existing, Write},
        options::Options,
        property::Properties,
        text, unowned, with_marker,
    },
};

/// What Key Vault shows of a key. It shows nothing of a symmetric one, which is therefore always imported again.
const PUBLIC_MEMBERS: [&str; 5] = ["crv", "e", "n", "x", "y"];
/// Each pause is this much longer than the last, so a recovery gets 45 s in all.
const RECOVERY_PAUSE: Duration = Duration::from_secs(1);
const RECOVERY_TRIES: u32 = 10;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Settings {
    /// RFC 3339.
    expiration_date: Option<String>,
    content_type: Option<String>,
    tags: Option<StringMap>,
}

impl Options for Settings {
    fn tags(&self) -> Option<&StringMap> {
        self.tags.as_ref()
    }
}

impl Settings {
    fn expiry(&self) -> Result<Option<i64>> {
        let expiry = self.expiration_date.as_ref().map(|text| text.parse().map(Timestamp::as_second)).transpose();
        expiry.map_err(|_| {
            Error::misconfigured("metadata.spec.expirationDate must be a time such as 2030-12-31T20:00:00Z")
        })
    }
}

#[derive(PartialEq)]
pub(crate) struct State {
    tags: StringMap,
    content_type: Option<String>,
    expiry: Option<i64>,
}

#[async_trait]
impl Backend for KeyVault {
    type Options = Settings;
    type State = State;

    const PROPERTIES: Option<Properties> = None;

    fn unowned() -> Error {
        unowned("tag")
    }

    async fn address(&self, key: &str) -> Result<String> {
        self.client.log_in().await?;
        Ok(format!("{} {}", self.client.url, key.trim_start_matches("secret/").to_lowercase()))
    }

    async fn load(&self, key: &str) -> Result<Option<Existing<State>>> {
        let (kind, name) = Kind::split(key)?;
        let response = self.get(kind, name, "").await?;
        let Some(bundle) = optional(result::<Bundle>(&response))? else { return Ok(None) };
        let (body, tags): (Value, _) = (response.json()?, bundle.metadata(false));
        let value = match kind {
            Kind::Key => public_part(&body["key"]),
            _ => SecretValue::new(bundle.content(kind, false).ok_or_else(|| response.nonsense())?),
        };
        let (content_type, expiry) = (body["contentType"].as_str().map(Into::into), body["attributes"]["exp"].as_i64());
        Ok(Some(Existing { value: Some(value), marked: is_marked(&tags), state: State { tags, content_type, expiry } }))
    }

    fn value(&self, part: &Part, options: Option<&Settings>) -> Result<SecretValue> {
        options.map(Settings::expiry).transpose()?;
        part.value()
    }

    fn normalise(&self, key: &str, value: &SecretValue, _: Option<&Settings>) -> Result<SecretValue> {
        match Kind::split(key)?.0 {
            Kind::Secret => text(value, "a Key Vault secret").map(|_| value.clone()),
            Kind::Certificate => {
                bursar_templates::leaf_certificate(value.expose()).map(SecretValue::new).ok_or_else(|| {
                    Error::content("the value is not a certificate in PEM, DER or PKCS#12 with no password")
                })
            }
            Kind::Key => match web_key(value)? {
                key if key["kty"] == "oct" => Ok(value.clone()),
                key => Ok(public_part(&key)),
            },
        }
    }

    async fn store(&self, Write { remote, value, changed, existing, options }: Write<'_, Self>) -> Result<bool> {
        let (kind, name) = Kind::split(&remote.key)?;
        let (blank, before) = (Settings::default(), existing.map(|existing| &existing.state));
        let options = options.unwrap_or(&blank);
        let tags = options.tags.as_ref().or(before.map(|before| &before.tags));
        let content_type = options.content_type.clone().filter(|_| kind == Kind::Secret);
        let after = State {
            tags: with_marker(tags.unwrap_or(&StringMap::new())),
            content_type: content_type.or_else(|| before?.content_type.clone()),
            // A certificate's is its own, and a new value does not inherit the old one's.
            expiry: options
                .expiry()?
                .filter(|_| kind != Kind::Certificate)
                .or(before.filter(|_| !changed).and_then(|before| before.expiry)),
        };
        if !changed && before == Some(&after) {
            return Ok(false);
        }
        let (call, method, action, mut body) = match kind {
            Kind::Secret => ("SetSecret", Method::PUT, None, json!({ "value": text(value, "a Key Vault secret")? })),
            Kind::Certificate => (
                "ImportCertificate",
                Method::POST,
                Some("import"),
                json!({ "value": BASE64_STANDARD.encode(value.expose()) }),
            ),
            Kind::Key => ("ImportKey", Method::PUT, None, json!({ "key": web_key(value)? })),
        };
        body["tags"] = json!(after.tags);
        body["attributes"] = json!({ "enabled": true });
        if let Some(expiry) = after.expiry.filter(|_| kind != Kind::Certificate) {
            body["attributes"]["exp"] = expiry.into();
        }
        if let Some(content_type) = after.content_type {
            body["contentType"] = content_type.into();
        }
        let path: Vec<_> = [kind.names().1, name].into_iter().chain(action).collect();
        let send = async || self.client.send(self.client.request(call, method.clone(), &path)?.json(&body)).await;
        let mut response = send().await?;
        if response.status == StatusCode::CONFLICT && response.mentions(&["ObjectIsDeletedButRecoverable"]).is_some() {
            self.recover(kind, name).await?;
            // The same write follows. Deciding anew, `IfNotExists` would leave the old value in use.
            for pause in 0..RECOVERY_TRIES {
                tokio::time::sleep(RECOVERY_PAUSE * pause).await;
                response = send().await?;
                if response.status != StatusCode::CONFLICT {
                    break;
                }
            }
        }
        result::<Value>(&response).map(|_| true).map_err(Error::not_deleting)
    }

    /// Never purges, so the vault's retention applies.
    async fn erase(&self, key: &str, _: &Existing<State>) -> Result<()> {
        let (kind, name) = Kind::split(key)?;
        let call = match kind {
            Kind::Secret => "DeleteSecret",
            Kind::Certificate => "DeleteCertificate",
            Kind::Key => "DeleteKey",
        };
        let response = self.client.send(self.client.request(call, Method::DELETE, &[kind.names().1, name])?).await?;
        optional(result::<Value>(&response)).map(drop)
    }
}

impl KeyVault {
    /// A deleted object keeps its name taken. Asks for ours back, which takes the vault a while.
    async fn recover(&self, kind: Kind, name: &str) -> Result<()> {
        let deleted = format!("deleted{}", kind.names().1);
        let ask = async |call, method, path: &[&str]| {
            let response = self.client.send(self.client.request(call, method, path)?).await?;
            result::<Bundle>(&response)
                .map_err(|error| error.not_deleting().during("the name is taken by a deleted object"))
        };
        if !is_marked(&ask("GetDeleted", Method::GET, &[&deleted, name]).await?.metadata(false)) {
            return Err(Self::unowned().during("the name is taken by a deleted object"));
        }
        ask("RecoverDeleted", Method::POST, &[&deleted, name, "recover"]).await.map(drop)
    }
}

/// Anything that is not PEM is a symmetric key.
fn web_key(value: &SecretValue) -> Result<Value> {
    if !value.expose().windows(10).any(|window| window == b"-----BEGIN") {
        return Ok(json!({ "kty": "oct", "k": BASE64_URL_SAFE_NO_PAD.encode(value.expose()) }));
    }
    let key = bursar_templates::private_web_key(value.expose());
    key.ok_or_else(|| Error::content("the value is not an RSA or EC private key in PKCS#8, PKCS#1 or SEC 1"))
}

fn public_part(key: &Value) -> SecretValue {
    SecretValue::new(json!(PUBLIC_MEMBERS.map(|name| &key[name])).to_string())
}
