//! What one rehearsed write would do, by name. No value gets past this file.

use std::collections::{BTreeMap, BTreeSet};

use bursar_actors::secrets::markers;
use bursar_cluster::Address;
use bursar_decisions::Key;
use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    Create,
    Update,
    Delete,
}

#[derive(Debug, Serialize)]
pub struct Change {
    pub kind: String,
    #[serde(flatten)]
    pub key: Key,
    pub action: Action,
    /// Keys of its data.
    pub added: Vec<String>,
    pub changed: Vec<String>,
    pub removed: Vec<String>,
    /// Keys and fields that a template makes anew each time.
    pub random: Vec<String>,
    /// Other fields that differ, such as `metadata.labels.team`.
    pub fields: Vec<String>,
    #[serde(skip)]
    pub manager: String,
    /// The kind and name of its controller.
    #[serde(skip)]
    pub controller: Option<(String, String)>,
    /// Whether a template used randomness or the clock.
    #[serde(skip)]
    pub is_unrepeatable: bool,
    /// Whether the data no longer fits the hash that was written with it.
    #[serde(skip)]
    pub was_edited: bool,
}

const DATA: [&str; 3] = ["data.", "binaryData.", "spec.data."];
/// Maps whose members are compared one by one.
const OPENED: [&str; 8] =
    ["", "data.", "binaryData.", "spec.", "spec.data.", "metadata.", "metadata.labels.", "metadata.annotations."];
/// The server's business, or a consequence of other differences.
const IGNORED: &[&str] = &[
    "apiVersion",
    "kind",
    "status",
    "metadata.uid",
    "metadata.generation",
    "metadata.resourceVersion",
    "metadata.managedFields",
    "metadata.annotations.reconcile.external-secrets.io/data-hash",
    "metadata.annotations.reconcile.bursar.dev/checked-by",
    "metadata.annotations.trust.bursar.dev/formats",
    "metadata.annotations.trust.cert-manager.io/hash",
];

impl Change {
    /// An object that does not exist is null.
    pub fn between(address: Address<'_>, manager: &str, before: &Value, after: &Value) -> Self {
        let [old, new] = [before, after].map(|object| {
            let mut fields = BTreeMap::new();
            flatten("", object, &mut fields);
            fields
        });
        let is_stamp = |path: &String| path.contains(markers::STAMP_PREFIX);
        let mut change = Self {
            kind: address.resource.kind.to_string(),
            key: Key::new(address.namespace, address.name),
            action: match (before, after) {
                (Value::Null, _) => Action::Create,
                (_, Value::Null) => Action::Delete,
                _ => Action::Update,
            },
            added: Vec::new(),
            changed: Vec::new(),
            removed: Vec::new(),
            random: Vec::new(),
            fields: Vec::new(),
            manager: manager.into(),
            controller: controller(after).or_else(|| controller(before)),
            is_unrepeatable: new.iter().any(|(path, stamp)| is_stamp(path) && old.get(path) != Some(stamp)),
            was_edited: was_edited(address, before),
        };
        for path in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            let is_tracking = path.strip_prefix("metadata.annotations.").is_some_and(markers::is_tracking);
            let key = DATA.iter().find_map(|place| path.strip_prefix(place));
            match (key, old.get(path), new.get(path)) {
                (_, old, new) if old == new => {}
                (Some(key), None, _) => change.added.push(key.into()),
                (Some(key), _, None) => change.removed.push(key.into()),
                (Some(key), ..) => change.changed.push(key.into()),
                _ if change.action != Action::Update || is_tracking || is_stamp(path) || IGNORED.contains(&&**path) => {
                }
                _ => change.fields.push(path.clone()),
            }
        }
        change
    }

    pub fn touches_data(&self) -> bool {
        self.action != Action::Update || [&self.added, &self.changed, &self.removed].iter().any(|keys| !keys.is_empty())
    }

    pub fn is_difference(&self) -> bool {
        self.touches_data() || !self.fields.is_empty()
    }

    pub fn describe(&self) -> String {
        let lists = [
            ("changes", &self.changed),
            ("adds", &self.added),
            ("removes", &self.removed),
            ("sets", &self.fields),
            ("random:", &self.random),
        ];
        let lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
        let what = match self.action {
            Action::Create => "would be created".into(),
            Action::Delete => "would be deleted".into(),
            Action::Update => {
                lists.map(|(verb, names)| format!("{verb} {}", names.join(", "))).collect::<Vec<_>>().join("; ")
            }
        };
        format!("{} {} ({what})", self.kind, self.key)
    }
}

fn flatten<'a>(prefix: &str, value: &'a Value, fields: &mut BTreeMap<String, &'a Value>) {
    for (name, member) in value.as_object().into_iter().flatten() {
        let path = format!("{prefix}{name}");
        match format!("{path}.") {
            deeper if member.is_object() && OPENED.contains(&&*deeper) => flatten(&deeper, member, fields),
            _ => drop(fields.insert(path, member)),
        }
    }
}

fn controller(object: &Value) -> Option<(String, String)> {
    let owner = object["metadata"]["ownerReferences"].as_array()?.iter().find(|owner| owner["controller"] == true)?;
    Some((owner["kind"].as_str()?.into(), owner["name"].as_str()?.into()))
}

fn was_edited(address: Address<'_>, secret: &Value) -> bool {
    use base64::prelude::*;
    let marked = secret["metadata"]["annotations"][markers::DATA_HASH].as_str();
    marked.filter(|_| address.resource.kind == "Secret").is_some_and(|marked| {
        let data = secret["data"].as_object().into_iter().flatten();
        let data: BTreeMap<_, _> =
            data.filter_map(|(key, value)| Some((key, BASE64_STANDARD.decode(value.as_str()?).ok()?))).collect();
        marked != markers::data_hash(data.iter().map(|(key, value)| (*key, &value[..])))
    })
}
