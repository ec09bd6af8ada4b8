//! Reads a stored target: its data, whose keys are whose, and whether the markers still fit.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::*;
use bursar_api::{SecretData, SecretValue, meta::Metadata};
use bursar_decisions::{
    Cause, Failure, Source,
    external_secret::{Integrity, Target},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Content, stamp::Stamp, witnesses::Witnesses};
use crate::{
    doors::{self, Doorway},
    secrets::markers,
};

/// Where a kind keeps its data.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    /// `data`, in base64.
    Secret,
    /// Text in `data`, and the rest in `binaryData`.
    ConfigMap,
    /// Text in `spec.data` or `data`, beside whatever else it has.
    Custom,
}

pub struct Snapshot {
    pub layout: Layout,
    pub metadata: Metadata,
    pub data: SecretData,
    pub r#type: String,
    pub immutable: bool,
    /// What the data-hash annotation ought to hold.
    pub hash: String,
}

impl Layout {
    pub fn of(source: &Source) -> Self {
        match source {
            Source::GenericTarget(kind) if (&*kind.api_version, &*kind.kind) != ("v1", "ConfigMap") => Self::Custom,
            Source::GenericTarget(_) | Source::ConfigMap => Self::ConfigMap,
            _ => Self::Secret,
        }
    }

    /// JSON pointers to the maps that may hold data.
    pub fn places(self) -> &'static [&'static str] {
        match self {
            Self::Secret => &["/data"],
            Self::ConfigMap => &["/data", "/binaryData"],
            Self::Custom => &["/data", "/spec/data"],
        }
    }
}

impl Snapshot {
    pub fn of(source: &Source, object: &[u8]) -> Result<Self, Failure> {
        Self::read(Layout::of(source), &mut serde_json::Deserializer::from_slice(object))
    }

    pub fn read<'a>(
        layout: Layout,
        object: impl serde::Deserializer<'a, Error = serde_json::Error>,
    ) -> Result<Self, Failure> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Fields {
            metadata: Metadata,
            data: Value,
            binary_data: Value,
            spec: Value,
            r#type: Value,
            immutable: Value,
        }
        let Fields { metadata, data, binary_data, spec, r#type, immutable } =
            Fields::deserialize(object).map_err(|error| doors::undecodable("the target", &error))?;
        let text =
            |map: &Value| strings(map).map(|(key, text)| (key.clone(), SecretValue::new(text))).collect::<SecretData>();
        let (entries, hash) = match layout {
            Layout::Secret => {
                let entries = decoded(&data)?;
                let hash = markers::data_hash(entries.iter().map(|(key, value)| (key, value.expose())));
                (entries, hash)
            }
            // Upstream hashes `data` alone. It never writes `binaryData`, so the two agree on all that it wrote.
            Layout::ConfigMap => {
                let hash = markers::content_hash(&json!(
                    strings(&data).chain(strings(&binary_data)).collect::<BTreeMap<_, _>>()
                ));
                (text(&data).into_iter().chain(decoded(&binary_data)?).collect(), hash)
            }
            Layout::Custom => {
                let hash = markers::content_hash(
                    [&spec, &data].into_iter().find(|part| !part.is_null()).unwrap_or(&json!({})),
                );
                (text(&data).into_iter().chain(text(&spec["data"])).collect(), hash)
            }
        };
        let r#type = r#type.as_str().filter(|_| layout == Layout::Secret).unwrap_or_default().into();
        Ok(Self {
            layout,
            metadata,
            data: entries,
            r#type,
            immutable: layout != Layout::Custom && immutable == true,
            hash,
        })
    }

    /// The keys of the map at the JSON pointer `place` that a chosen field manager wrote.
    pub fn keys_of(&self, chosen: impl Fn(&str) -> bool, place: &str) -> BTreeSet<String> {
        let place = place.replace('/', "/f:");
        let entries = self.metadata.managed_fields.iter().filter(|entry| chosen(&entry.manager));
        let fields = entries.filter_map(|entry| serde_json::from_str::<Value>(entry.fields_v1.as_ref()?.get()).ok());
        let maps = fields.filter_map(|mut fields| {
            serde_json::from_value::<BTreeMap<String, Value>>(fields.pointer_mut(&place)?.take()).ok()
        });
        maps.flat_map(BTreeMap::into_keys).filter_map(|key| key.strip_prefix("f:").map(Into::into)).collect()
    }

    /// The hash of just these keys, in a Secret's form whatever the layout.
    pub fn hash_of(&self, keys: &BTreeSet<String>) -> String {
        markers::data_hash(
            self.data.iter().filter(|(key, _)| keys.contains(*key)).map(|(key, value)| (key, value.expose())),
        )
    }

    pub fn marked_hash(&self) -> Option<&String> {
        self.metadata.annotations.get(markers::DATA_HASH)
    }

    pub(super) fn integrity(&self) -> Integrity {
        let labelled = self.metadata.labels.get(markers::MANAGED).is_some_and(|value| value == "true");
        let written = || self.hash_of(&self.keys_of(|manager| manager.starts_with(markers::MANAGER_PREFIX), "/data"));
        match self.marked_hash() {
            Some(marked) if *marked == self.hash && labelled => {
                Witnesses::listed(&self.metadata.annotations).map_or(Integrity::Intact, Witnesses::into_integrity)
            }
            Some(marked) if *marked == self.hash || *marked == written() => Integrity::Untidy,
            _ => Integrity::Altered,
        }
    }

    pub fn into_target(self, doorway: &Doorway<'_>) -> Target {
        let (integrity, meta) = (self.integrity(), doorway.meta(&self.metadata));
        let stamps =
            Stamp::all(&self.metadata.annotations).filter_map(|stamp| stamp.fact(&self, doorway.keyring)).collect();
        let others =
            self.metadata.managed_fields.iter().filter(|entry| !entry.manager.starts_with(markers::MANAGER_PREFIX));
        let edited_by = others.max_by_key(|entry| &entry.time).filter(|_| !integrity.hash_fits());
        let edited_by = edited_by.map(|entry| entry.manager.as_str().into());
        let controller = self.metadata.controller().map(doors::controller);
        let Self { metadata: Metadata { labels, annotations, finalizers, .. }, data, r#type, immutable, layout, hash } =
            self;
        let content = match layout {
            Layout::Custom => doorway.keyring.within(&doorway.id.key.namespace).part(hash).finish(),
            _ => Content { r#type, data, labels, annotations, finalizers, immutable, ..Content::default() }
                .fingerprint(doorway.keyring, &doorway.id.key.namespace),
        };
        Target { meta, controller, content, integrity, edited_by, stamps }
    }
}

fn strings(map: &Value) -> impl Iterator<Item = (&String, &str)> {
    map.as_object().into_iter().flatten().filter_map(|(key, value)| Some((key, value.as_str()?)))
}

fn decoded(map: &Value) -> Result<SecretData, Failure> {
    let damaged = |key| Failure::new(Cause::Rejected, format_args!("the value of {key:?} is not base64"));
    strings(map)
        .map(|(key, text)| Ok((key.clone(), SecretValue::new(BASE64_STANDARD.decode(text).map_err(|_| damaged(key))?))))
        .collect()
}
