//! Key Vault's three kinds of object, and the bytes that each gives a Secret.

use bursar_api::meta::StringMap;
use bursar_gocompat::base64::decode_std;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{Error, Result};

/// A JSON Web Key's members, in the order in which they are written without `useAzureSDK`.
const KEY_MEMBERS: [&str; 16] =
    ["kid", "kty", "key_ops", "n", "e", "d", "dp", "dq", "qi", "p", "q", "k", "key_hsm", "crv", "x", "y"];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Secret,
    Certificate,
    Key,
}

impl Kind {
    /// Reads `[secret/]name`, `cert/name` or `key/name`.
    pub fn split(key: &str) -> Result<(Self, &str)> {
        match key.split_once('/').unwrap_or(("secret", key)) {
            ("secret", name) => Ok((Self::Secret, name)),
            ("cert", name) => Ok((Self::Certificate, name)),
            ("key", name) => Ok((Self::Key, name)),
            _ => Err(Error::misconfigured("a key is a name, or secret/, cert/ or key/ and a name")),
        }
    }

    /// The metric's name for a read, and the collection in the URL.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Secret => ("GetSecret", "secrets"),
            Self::Certificate => ("GetCertificate", "certificates"),
            Self::Key => ("GetKey", "keys"),
        }
    }
}

/// Any object, or an item of a listing.
#[derive(Deserialize)]
pub(crate) struct Bundle {
    id: Option<String>,
    value: Option<String>,
    cer: Option<String>,
    key: Option<Map<String, Value>>,
    tags: Option<std::collections::BTreeMap<String, Option<String>>>,
    attributes: Option<Attributes>,
}

#[derive(Deserialize)]
struct Attributes {
    enabled: Option<bool>,
    exp: Option<i64>,
    nbf: Option<i64>,
    created: Option<i64>,
    updated: Option<i64>,
}

impl Bundle {
    /// An object's version, or a listed item's name.
    pub fn last_of_id(&self) -> Option<&str> {
        let id = self.id.as_deref().or_else(|| self.key.as_ref()?.get("kid")?.as_str())?;
        id.rsplit('/').next()
    }

    pub fn is_enabled(&self) -> bool {
        self.attributes.as_ref().and_then(|attributes| attributes.enabled) != Some(false)
    }

    /// A secret's text, a certificate's DER, or a key's JWK with its members `sorted` or in their fixed order.
    pub fn content(&self, kind: Kind, sorted: bool) -> Option<Vec<u8>> {
        match kind {
            Kind::Secret => self.value.clone().map(String::into_bytes),
            Kind::Certificate => decode_std(self.cer.as_ref()?.as_bytes()).ok(),
            Kind::Key => {
                let (key, mut order) = (self.key.as_ref()?, KEY_MEMBERS);
                if sorted {
                    order.sort_unstable();
                }
                let members = order.iter().filter_map(|name| Some(format!("\"{name}\":{}", key.get(*name)?)));
                Some(format!("{{{}}}", members.collect::<Vec<_>>().join(",")).into_bytes())
            }
        }
    }

    /// The tags, and `with_dates` also `attribute.expires` and its like.
    pub fn metadata(&self, with_dates: bool) -> StringMap {
        let tags = self.tags.iter().flatten().filter_map(|(name, value)| Some((name.clone(), value.clone()?)));
        let dates = self.attributes.iter().filter(|_| with_dates).flat_map(|dates| {
            [("expires", dates.exp), ("notBefore", dates.nbf), ("created", dates.created), ("updated", dates.updated)]
        });
        let dates = dates.filter_map(|(name, seconds)| {
            Some((format!("attribute.{name}"), jiff::Timestamp::from_second(seconds?).ok()?.to_string()))
        });
        tags.chain(dates).collect()
    }
}
