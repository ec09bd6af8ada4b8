//! Creating and updating: what the server keeps, sets and checks on the way in.

use serde_json::{Map, Value, json};

use super::{
    fields::{self, Writer},
    kinds::{Family, KindId, NAMESPACES},
    store::{Id, Store, encode, items, now, set},
    validate,
};
use crate::{
    Address, ErrorClass, Json, Subresource, Write,
    manifests::drop_nulls,
    request::{Outcome, Refusal, is_segment},
};

/// Metadata that only the server sets.
pub const SERVER_FIELDS: [&str; 6] =
    ["uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"];
/// The API server's limit on a request.
const MAX_BODY_BYTES: usize = 3 << 20;

impl Store {
    pub fn write(&mut self, kind: KindId, address: Address, manager: &str, write: Write) -> Outcome<Json> {
        let (Write::Create(bytes) | Write::Replace(bytes) | Write::Merge(bytes) | Write::Apply(bytes)) = &write;
        let mut body = parse(bytes)?;
        let family = self.kinds[kind].family;
        if let (Write::Create(_), None) = (&write, address.subresource) {
            let id = self.id(kind, address.namespace, &self.name_for(&body)?);
            return self.create(&id, body, Writer::Updater(manager), None);
        }
        let id = self.id(kind, address.namespace, address.name);
        let old = match (self.parsed(&id), &write, address.subresource) {
            (Some(old), _, None) => old,
            (Some(old), _, Some(Subresource::Status)) if family.has_status() => old,
            (Some(_), _, Some(Subresource::Token)) => {
                return Err(Refusal::invalid("only a real cluster issues service account tokens"));
            }
            (None, Write::Apply(_), None) => {
                validate::normalise(family, &mut body)?;
                return self.create(&id, body.clone(), Writer::Applier(manager, &body), None);
            }
            _ => return Err(Refusal::of(ErrorClass::NotFound)),
        };
        let mut writer = Writer::Updater(manager);
        let mut new = match write {
            Write::Merge(_) => {
                let mut new = old.clone();
                merge(&mut new, body);
                new
            }
            Write::Apply(_) => {
                validate::normalise(family, &mut body)?;
                writer = Writer::Applier(manager, &body);
                fields::apply(&old, &body, manager)
            }
            Write::Create(_) | Write::Replace(_) => {
                if matches!(family, Family::Custom { .. }) && body["metadata"]["resourceVersion"].is_null() {
                    return Err(Refusal::invalid("metadata.resourceVersion: required value"));
                }
                if differs(&body, &old, "uid") {
                    return Err(Refusal::of(ErrorClass::Conflict));
                }
                body
            }
        };
        if differs(&new, &old, "resourceVersion") {
            return Err(Refusal::of(ErrorClass::Conflict));
        }
        if address.subresource.is_none() {
            return self.update(&id, old, new, writer);
        }
        let mut with_status = old.clone();
        set(&mut with_status, "status", new["status"].take());
        drop_nulls(&mut with_status);
        Ok(self.put_if_changed(&id, &old, &mut with_status))
    }

    fn name_for(&self, body: &Value) -> Outcome<String> {
        match (body["metadata"]["name"].as_str(), body["metadata"]["generateName"].as_str()) {
            (Some(name), _) if is_segment(name) => Ok(name.into()),
            (None, Some(prefix)) => Ok(format!("{prefix}{:05x}", self.version)),
            _ => Err(Refusal::invalid("metadata.name: invalid value")),
        }
    }

    /// `wanted_uid` is used when no other object has it.
    pub fn create(&mut self, id: &Id, mut new: Value, writer: Writer, wanted_uid: Option<&str>) -> Outcome<Json> {
        let family = self.kinds[id.kind].family;
        self.check_namespace(&id.key.0)?;
        self.prepare(id, &mut new)?;
        if self.get(id).is_some() {
            return Err(Refusal::of(ErrorClass::AlreadyExists));
        }
        let metadata = &mut new["metadata"];
        SERVER_FIELDS.iter().for_each(|field| set(metadata, field, Value::Null));
        metadata["uid"] = match wanted_uid.filter(|uid| !self.uids.is_live(uid)) {
            Some(uid) => uid.into(),
            None => self.uids.issue().into(),
        };
        metadata["creationTimestamp"] = now();
        set(metadata, "generation", family.has_generation().then_some(1).into());
        if family.has_status() {
            set(&mut new, "status", (family == Family::Namespace).then(|| json!({"phase": "Active"})).into());
        }
        fields::track(&Value::Null, &mut new, writer);
        let json = self.put(id, None, &mut new);
        self.after_create(id);
        self.after_write(id, &new);
        Ok(json)
    }

    pub fn update(&mut self, id: &Id, old: Value, mut new: Value, writer: Writer) -> Outcome<Json> {
        let family = self.kinds[id.kind].family;
        self.prepare(id, &mut new)?;
        if differs(&new, &old, "uid") {
            return Err(Refusal::invalid("metadata.uid: field is immutable"));
        }
        validate::change(family, &old, &new)?;
        SERVER_FIELDS.iter().for_each(|field| set(&mut new["metadata"], field, old["metadata"][field].clone()));
        if family.has_status() {
            set(&mut new, "status", old["status"].clone());
        }
        if family.has_generation() && !content(&old).eq(content(&new)) {
            next_generation(&mut new);
        }
        fields::track(&old, &mut new, writer);
        if is_deleting(&new) && self.nothing_holds(id, &new) {
            self.remove(id, old);
            return Ok(encode(&new));
        }
        let json = self.put_if_changed(id, &old, &mut new);
        self.after_write(id, &new);
        Ok(json)
    }

    fn put_if_changed(&mut self, id: &Id, old: &Value, new: &mut Value) -> Json {
        match self.get(id) {
            Some(stored) if old == new => stored.clone(),
            _ => self.put(id, Some(old), new),
        }
    }

    /// Completes the object's identity from its address, and checks it.
    fn prepare(&self, id: &Id, object: &mut Value) -> Outcome<()> {
        let kind = &self.kinds[id.kind];
        validate::normalise(kind.family, object)?;
        let pin = |object: &mut Value, field: &str, wanted: &str| {
            if object.get(field).is_some_and(|given| given != wanted && given != "" && !wanted.is_empty()) {
                return Err(Refusal::invalid(format!("{field} differs from the request's")));
            }
            set(object, field, Some(wanted).filter(|wanted| !wanted.is_empty()).into());
            Ok(())
        };
        pin(object, "apiVersion", &kind.resource.api_version)?;
        pin(object, "kind", &kind.resource.kind)?;
        pin(&mut object["metadata"], "namespace", &id.key.0)?;
        pin(&mut object["metadata"], "name", &id.key.1)?;
        match kind.family {
            Family::Namespace => object["metadata"]["labels"]["kubernetes.io/metadata.name"] = (*id.key.1).into(),
            Family::Secret if object["type"].is_null() || object["type"] == "" => object["type"] = "Opaque".into(),
            _ => {}
        }
        validate::object(kind, &id.key.1, object)
    }

    fn check_namespace(&self, name: &str) -> Outcome<()> {
        match self.parsed(&self.id(NAMESPACES, "", name)) {
            Some(namespace) if is_deleting(&namespace) => Err(Refusal::namespace_terminating()),
            None if !name.is_empty() => Err(Refusal::no_namespace(name)),
            _ => Ok(()),
        }
    }

    pub fn ensure_namespace(&mut self, name: &str) -> Outcome<()> {
        let id = self.id(NAMESPACES, "", name);
        if name.is_empty() || self.get(&id).is_some() {
            return Ok(());
        }
        let created = self.create(&id, json!({}), Writer::Nobody, None);
        created.map(drop).map_err(|_| Refusal::invalid("metadata.namespace: invalid value"))
    }
}

pub fn parse(body: &[u8]) -> Outcome<Value> {
    if body.len() > MAX_BODY_BYTES {
        return Err(Refusal::invalid("the object is too large"));
    }
    serde_json::from_slice::<Map<_, _>>(body).map(Value::Object).map_err(|_| Refusal::of(ErrorClass::Invalid))
}

/// RFC 7386.
pub fn merge(target: &mut Value, patch: Value) {
    let Value::Object(patch) = patch else { return *target = patch };
    if !target.is_object() {
        *target = json!({});
    }
    for (field, value) in patch {
        match value {
            Value::Null => set(target, &field, value),
            _ => merge(&mut target[field], value),
        }
    }
}

/// Whether `new` names a value for a metadata field, and another than `old` has.
fn differs(new: &Value, old: &Value, field: &str) -> bool {
    new["metadata"].get(field).is_some_and(|given| !given.is_null() && given != "" && *given != old["metadata"][field])
}

/// What the generation counts changes of, in a fixed order.
fn content(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten().filter(|(field, _)| *field != "metadata")
}

pub fn next_generation(object: &mut Value) {
    let next = object["metadata"]["generation"].as_i64().map(|generation| generation + 1);
    set(&mut object["metadata"], "generation", next.into());
}

pub fn is_deleting(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

pub fn finalizers(object: &Value) -> &[Value] {
    items(&object["metadata"]["finalizers"])
}
