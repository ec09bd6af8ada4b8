//! Makes the object to write from the live one and the content. No I/O.

use std::collections::BTreeSet;

use base64::prelude::*;
use bursar_api::{SecretData, external_secret::CreationPolicy, meta::OwnerReference};
use bursar_cluster::Resource;
use bursar_decisions::{
    Cause, Failure, Key, Name, Time,
    external_secret::{Change, Plan},
};
use serde_json::{Map, Value, json};

use super::{
    Content,
    snapshot::{Layout, Snapshot},
    stamp::Stamp,
    witnesses::Witnesses,
};
use crate::{
    doors,
    secrets::{API_VERSION, markers, spec::Definition},
};

const LABELS: &str = "/metadata/labels";
const ANNOTATIONS: &str = "/metadata/annotations";
/// What the API server takes: as the data of a Secret or a ConfigMap, and as any request.
const MOST_DATA_BYTES: usize = 1 << 20;
const MOST_REQUEST_BYTES: usize = 3 << 20;

pub struct Composer<'a> {
    pub writer: &'a Key,
    pub definition: &'a Definition,
    pub plan: &'a Plan,
    pub resource: &'a Resource,
    pub began: Time,
    pub first_sync: bool,
}

pub struct Composed {
    pub object: Value,
    pub change: Change,
    /// The live object's resourceVersion.
    pub version: u64,
    /// The object is to be written for its metadata, and the pass has failed all the same.
    pub refusal: Option<Failure>,
}

impl Composer<'_> {
    /// With no content the data stays, and only markers, ownership and foreign keys are put right.
    pub fn compose(&self, live: Option<&[u8]>, content: Option<&Content>) -> Result<Composed, Failure> {
        let source = &self.plan.target.source;
        let before = live.map(|live| Snapshot::of(source, live)).transpose()?;
        let mut original = match live {
            Some(live) => serde_json::from_slice(live).map_err(|error| doors::undecodable("the target", &error))?,
            None => json!({}),
        };
        let mut object = original.clone();
        let stamp_key = Stamp::annotation(self.writer);
        let old_stamp = before.as_ref().and_then(|before| Stamp::parse(before.metadata.annotations.get(&stamp_key)?));
        match (&before, content) {
            (before, Some(content)) => {
                before.iter().for_each(|before| self.clear(&mut object, before, old_stamp.as_ref()));
                self.fill(&mut object, content)?;
            }
            (Some(before), None) => self.tidy(&mut object, before, old_stamp.as_ref()),
            (None, None) => return Err(Failure::new(Cause::Conflict, "the target is gone")),
        }
        self.claim(&mut object, before.as_ref());
        let mut after = self.snapshot(&mut object)?;
        if content.is_some() {
            guard(&after)?;
        }

        let mut refusal = None;
        if before.as_ref().is_some_and(|before| before.immutable && before.data != after.data) {
            for place in after.layout.places() {
                *map_at(&mut object, place) = map_at(&mut original, place).clone();
            }
            // It tells which lease the data is from.
            let stamp = map_at(&mut original, ANNOTATIONS).get(&stamp_key).cloned();
            map_at(&mut object, ANNOTATIONS).extend(stamp.map(|stamp| (stamp_key.clone(), stamp)));
            after = self.snapshot(&mut object)?;
            refusal = Some(Failure::new(
                Cause::Immutable,
                format_args!("{} is immutable and its data would change", self.plan.target),
            ));
        }
        map_at(&mut object, ANNOTATIONS).insert(markers::DATA_HASH.into(), after.hash.as_str().into());
        self.witness(&mut object, before.as_ref(), refusal.is_none().then_some(&self.writer.name));
        let data_changed = before
            .as_ref()
            .map(|before| before.data != after.data || (after.layout == Layout::Custom && before.hash != after.hash));
        if let Some(content) = content.filter(|content| content.stamped && refusal.is_none()) {
            let renewed =
                data_changed.unwrap_or(content.unrepeatable) && !self.first_sync && !self.plan.restarts.is_empty();
            let revision = if renewed {
                Some(format!("{:016x}", rand::random::<u64>()))
            } else {
                old_stamp.and_then(|old| old.revision)
            };
            map_at(&mut object, ANNOTATIONS).insert(stamp_key, self.stamp(content, &after, revision));
        }

        let version = after.metadata.resource_version.parse().unwrap_or_default();
        let change = match &before {
            None => Change::Created { keys: after.data.keys().map(|key| key.as_str().into()).collect() },
            Some(_) if comparable(object.clone()) == comparable(original) => Change::None,
            Some(before) => difference(&before.data, &after.data),
        };
        match refusal {
            Some(failure) if change == Change::None => Err(failure),
            refusal => Ok(Composed { object, change, version, refusal }),
        }
    }

    /// If the server defaulted or pruned part of a custom resource, or a webhook changed a shared target, the markers
    /// are made to fit what it stored, and a stamp keeps later refreshes and repairs from undoing that.
    pub fn correct(&self, stored: &[u8], content: Option<&Content>) -> Result<Option<Value>, Failure> {
        let is_custom = Layout::of(&self.plan.target.source) == Layout::Custom;
        let Some(content) = content.filter(|_| is_custom || self.plan.is_shared()) else { return Ok(None) };
        let snapshot = Snapshot::of(&self.plan.target.source, stored)?;
        if snapshot.marked_hash() == Some(&snapshot.hash) {
            return Ok(None);
        }
        let mut object = serde_json::from_slice(stored).map_err(|error| doors::undecodable("the target", &error))?;
        let key = Stamp::annotation(self.writer);
        let revision = snapshot.metadata.annotations.get(&key).and_then(|text| Stamp::parse(text)?.revision);
        let annotations = map_at(&mut object, ANNOTATIONS);
        annotations.insert(key, self.stamp(content, &snapshot, revision));
        annotations.insert(markers::DATA_HASH.into(), snapshot.hash.into());
        Ok(Some(object))
    }

    /// Drops the maps that are empty, as the server would, and reads what is left.
    fn snapshot(&self, object: &mut Value) -> Result<Snapshot, Failure> {
        let layout = Layout::of(&self.plan.target.source);
        if let (Layout::Secret | Layout::ConfigMap, Some(fields)) = (layout, object.as_object_mut()) {
            fields.retain(|_, value| value.as_object().is_none_or(|map| !map.is_empty()));
        }
        Snapshot::read(layout, &*object)
    }

    fn own_keys(&self, before: &Snapshot, stamp: Option<&Stamp>, place: &str) -> BTreeSet<String> {
        let manager = markers::field_manager(&self.writer.name);
        let mut keys = before.keys_of(|other| other == manager, place);
        // A value that was already there is not recorded as ours by the server. One that changed since may be taken.
        if let Some(stamp) = stamp.filter(|_| !place.starts_with("/metadata")) {
            let is_intact = stamp.hash_in(before) == stamp.hash;
            let taken = before.keys_of(|other| !is_intact && other != manager, place);
            keys.extend(stamp.keys.iter().flatten().filter(|key| !taken.contains(*key)).cloned());
        }
        keys
    }

    /// Takes out what we wrote before and, unless the target is shared, everyone else's data.
    fn clear(&self, object: &mut Value, before: &Snapshot, stamp: Option<&Stamp>) {
        let shared_places = before.layout.places().iter().filter(|_| self.plan.is_shared());
        for place in [LABELS, ANNOTATIONS].iter().chain(shared_places) {
            let own = self.own_keys(before, stamp, place);
            if let Some(map) = object.pointer_mut(place).and_then(Value::as_object_mut) {
                map.retain(|key, _| !own.contains(key));
            }
        }
        if let Some(fields) = object.as_object_mut().filter(|_| !self.plan.is_shared()) {
            fields.retain(|field, _| match before.layout {
                Layout::Custom => ["metadata", "status"].contains(&field.as_str()),
                Layout::Secret | Layout::ConfigMap => field != "data" && field != "binaryData",
            });
        }
    }

    fn fill(&self, object: &mut Value, content: &Content) -> Result<(), Failure> {
        let layout = Layout::of(&self.plan.target.source);
        let most = if layout == Layout::Custom { MOST_REQUEST_BYTES } else { MOST_DATA_BYTES };
        let (size, kind) =
            (content.data.values().map(|value| value.expose().len()).sum::<usize>(), &self.resource.kind);
        if size > most {
            let why = format_args!("the data is larger than the {} MiB that a {kind} can hold", most >> 20);
            return Err(Failure::new(Cause::Content, why));
        }
        if layout != Layout::Custom {
            bursar_templates::check_target_keys(&content.data).map_err(|error| Failure::new(Cause::Content, error))?;
        }
        for (key, value) in &content.data {
            let (place, text) = match (layout, str::from_utf8(value.expose())) {
                (Layout::Secret, _) => ("/data", BASE64_STANDARD.encode(value.expose())),
                (Layout::ConfigMap, Err(_)) => ("/binaryData", BASE64_STANDARD.encode(value.expose())),
                (Layout::Custom, Ok(text)) if !content.templated => ("/spec/data", text.into()),
                (_, Ok(text)) => ("/data", text.into()),
                (Layout::Custom, Err(_)) => {
                    let why = format_args!(
                        "the value of {key:?} is not UTF-8, which a {} cannot hold; encode it in a template",
                        self.resource.kind
                    );
                    return Err(Failure::new(Cause::Content, why));
                }
            };
            if layout == Layout::ConfigMap {
                layout.places().iter().for_each(|other| drop(map_at(object, other).remove(key)));
            }
            map_at(object, place).insert(key.clone(), text.into());
        }
        content
            .paths
            .iter()
            .try_for_each(|path| path.apply(object))
            .map_err(|error| Failure::new(Cause::Template, error))?;
        for (place, entries) in [(LABELS, &content.labels), (ANNOTATIONS, &content.annotations)] {
            let entries = entries.iter().filter(|(key, _)| !markers::is_marker(key));
            map_at(object, place).extend(entries.map(|(key, value)| (key.clone(), value.as_str().into())));
        }
        for finalizer in &content.finalizers {
            let held = map_at(object, "/metadata").entry("finalizers").or_insert(json!([]));
            if let Some(held) = held.as_array_mut().filter(|held| !held.iter().any(|other| other == finalizer)) {
                held.push(finalizer.as_str().into());
            }
        }
        if layout == Layout::Secret && !content.r#type.is_empty() {
            object["type"] = content.r#type.as_str().into();
        }
        Ok(())
    }

    /// Keys that others added to a target of our own go, provided that the hash shows which are ours.
    fn tidy(&self, object: &mut Value, before: &Snapshot, stamp: Option<&Stamp>) {
        if self.plan.is_shared() || self.plan.immutable || before.layout == Layout::Custom {
            return;
        }
        let (own, hash) = match stamp {
            Some(Stamp { keys: Some(keys), hash, .. }) => (keys.clone(), Some(hash)),
            _ => (self.own_keys(before, None, "/data"), before.marked_hash()),
        };
        if hash == Some(&before.hash_of(&own)) {
            before.layout.places().iter().for_each(|place| map_at(object, place).retain(|key, _| own.contains(key)));
        }
    }

    /// Pins the identity, whatever a template did, and sets the ownership that the creation policy calls for.
    fn claim(&self, object: &mut Value, before: Option<&Snapshot>) {
        object["apiVersion"] = json!(self.resource.api_version);
        object["kind"] = json!(self.resource.kind);
        if self.plan.immutable {
            object["immutable"] = true.into();
        }
        let is_us = |owner: &OwnerReference| {
            owner.kind == "ExternalSecret"
                && owner.api_version.starts_with("external-secrets.io/")
                && *owner.name == *self.writer.name
        };
        let mut owners = before.map_or(Vec::new(), |before| before.metadata.owner_references.clone());
        let position = owners.iter().position(is_us).unwrap_or(owners.len());
        owners.retain(|owner| !is_us(owner));
        let labels = map_at(object, LABELS);
        labels.insert(markers::MANAGED.into(), "true".into());
        labels.remove(markers::CREATED_BY);
        if self.plan.creation == CreationPolicy::Owner {
            labels.insert(
                markers::CREATED_BY.into(),
                markers::created_by(&self.writer.namespace, &self.writer.name).into(),
            );
            let owner = OwnerReference {
                api_version: API_VERSION.into(),
                kind: "ExternalSecret".into(),
                name: self.writer.name.to_string(),
                uid: self.definition.uid.to_string(),
                controller: Some(true),
                block_owner_deletion: Some(true),
            };
            owners.insert(position, owner);
        }
        let metadata = map_at(object, "/metadata");
        metadata.insert("name".into(), json!(self.plan.target.key.name));
        metadata.insert("namespace".into(), json!(self.plan.target.key.namespace));
        metadata.remove("ownerReferences");
        if !owners.is_empty() {
            metadata.insert("ownerReferences".into(), json!(owners));
        }
    }

    /// `writer` is this one, unless its keys could not be put right.
    fn witness(&self, object: &mut Value, before: Option<&Snapshot>, writer: Option<&Name>) {
        let annotations = map_at(object, ANNOTATIONS);
        match self.plan.is_shared().then(|| Witnesses::surviving(before)).flatten() {
            Some(witnesses) => annotations.insert(markers::CHECKED_BY.into(), witnesses.and(writer).to_string().into()),
            None => annotations.remove(markers::CHECKED_BY),
        };
    }

    fn stamp(&self, content: &Content, target: &Snapshot, revision: Option<String>) -> Value {
        let by_key = target.layout != Layout::Custom && content.paths.is_empty();
        let mut stamp = Stamp {
            uid: self.definition.uid.to_string(),
            resource_version: self.definition.resource_version.to_string(),
            time: self.began.to_string(),
            inputs: content.inputs.to_string(),
            revision,
            keys: by_key.then(|| content.data.keys().cloned().collect()),
            hash: String::new(),
        };
        stamp.hash = stamp.hash_in(target);
        json!(stamp).to_string().into()
    }
}

/// Kubernetes would fill such a Secret with a credential of the cluster, or accept its content as one.
fn guard(target: &Snapshot) -> Result<(), Failure> {
    let names_an_account = target.metadata.annotations.contains_key("kubernetes.io/service-account.name");
    match target.r#type.as_str() {
        "bootstrap.kubernetes.io/token" => {
            Err(Failure::new(Cause::Misconfigured, "bootstrap token Secrets may not be written"))
        }
        "kubernetes.io/service-account-token" if names_an_account => {
            Err(Failure::new(Cause::Misconfigured, "service account token Secrets may not be written"))
        }
        _ => Ok(()),
    }
}

/// The map at a JSON pointer, made if it is not there.
fn map_at<'a>(object: &'a mut Value, place: &str) -> &'a mut Map<String, Value> {
    fn as_map(value: &mut Value) -> &mut Map<String, Value> {
        match value {
            Value::Object(map) => map,
            other => {
                *other = json!({});
                as_map(other)
            }
        }
    }
    place.split('/').skip(1).fold(as_map(object), |map, field| as_map(map.entry(field).or_insert(Value::Null)))
}

/// Without what must never cause a write by itself: tracking annotations that upstream copied, and empty maps.
fn comparable(mut object: Value) -> Value {
    map_at(&mut object, ANNOTATIONS).retain(|key, _| !markers::is_tracking(key));
    map_at(&mut object, "").retain(|_, value| value.as_object().is_none_or(|map| !map.is_empty()));
    object
}

fn difference(before: &SecretData, after: &SecretData) -> Change {
    let keys = |from: &SecretData, chosen: &dyn Fn(&String) -> bool| -> Vec<Name> {
        from.keys().filter(|key| chosen(key)).map(|key| key.as_str().into()).collect()
    };
    Change::Updated {
        added: keys(after, &|key| !before.contains_key(key)),
        changed: keys(after, &|key| before.get(key).is_some_and(|old| Some(old) != after.get(key))),
        removed: keys(before, &|key| !after.contains_key(key)),
    }
}
