//! An entry's `metadata`: an envelope around settings that are the provider's own.

use bursar_api::meta::StringMap;
use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeOwned, Visitor},
};
use serde_json::Value;

use super::MARKER;
use crate::{Error, Result, settings};

const API_VERSION: &str = "kubernetes.external-secrets.io/v1alpha1";
const KIND: &str = "PushSecretMetadata";

pub(crate) trait Options: DeserializeOwned + Send + Sync {
    /// The tags or labels, where the marker is one of them.
    fn tags(&self) -> Option<&StringMap> {
        None
    }

    fn parse(metadata: Option<&Value>) -> Result<Option<Self>> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase", deny_unknown_fields)]
        struct Envelope {
            api_version: String,
            kind: String,
            spec: Option<Value>,
        }
        let Some(metadata) = metadata else { return Ok(None) };
        let envelope = decode::<Envelope>("metadata", metadata).ok();
        let envelope = envelope.filter(|envelope| envelope.api_version == API_VERSION && envelope.kind == KIND);
        let envelope = envelope.ok_or_else(|| {
            Error::misconfigured(format!("metadata takes only apiVersion {API_VERSION}, kind {KIND} and a spec"))
        })?;
        let options = envelope.spec.map(|spec| decode::<Self>("metadata.spec", &spec)).transpose()?;
        match options.as_ref().and_then(Self::tags).and_then(|tags| tags.get(MARKER.0)) {
            Some(value) if value != MARKER.1 => {
                Err(Error::misconfigured(format!("metadata may not set {}, which marks what was pushed", MARKER.0)))
            }
            _ => Ok(options),
        }
    }
}

/// For a backend with no settings. An entry of `data` goes to every store, so its metadata is for another provider.
impl Options for () {
    fn parse(_: Option<&Value>) -> Result<Option<Self>> {
        Ok(None)
    }
}

/// As in Go, a field's name may be in any case: upstream's own documentation writes `kmsKeyID` for `kmsKeyId`.
fn decode<T: DeserializeOwned>(field: &str, value: &Value) -> Result<T> {
    let mut names: &[&str] = &[];
    T::deserialize(FieldNames(&mut names)).ok();
    let proper =
        |given: &str| names.iter().copied().find(|name| name.eq_ignore_ascii_case(given)).unwrap_or(given).into();
    let respelt = value.as_object().map(|members| {
        members.iter().map(|(name, member)| -> (String, _) { (proper(name), member.clone()) }).collect::<Value>()
    });
    settings::decode(field, &respelt.as_ref().unwrap_or(value).to_string())
}

/// Learns the names of a struct's fields from its `Deserialize`.
struct FieldNames<'a>(&'a mut &'static [&'static str]);

impl<'de> Deserializer<'de> for FieldNames<'_> {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> std::result::Result<V::Value, Self::Error> {
        Err(de::Error::custom("there is nothing to read"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> std::result::Result<V::Value, Self::Error> {
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
