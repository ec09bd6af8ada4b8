//! The objects, their indexes, and the one place where either changes.

use std::{
    collections::{BTreeSet, HashMap, HashSet, VecDeque},
    ops::Bound,
    sync::Arc,
};

use serde_json::Value;

use super::{
    kinds::{Kind, KindId},
    read::{Change, Listings},
};
use crate::{Json, Scope};

/// A namespace, empty for a cluster-scoped kind, and a name.
pub type Key = (Arc<str>, Arc<str>);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id {
    pub kind: KindId,
    pub key: Key,
}

#[derive(Default)]
pub struct Store {
    pub kinds: Vec<Kind>,
    /// The newest resourceVersion.
    pub version: u64,
    pub listings: Listings,
    /// Each object that came from a manifest, with what the manifest last said.
    pub applied: HashMap<Id, Json>,
    /// Oldest first.
    pub events: VecDeque<Id>,
    pub uids: Uids,
    /// An owner's UID, and an object that names it.
    dependants: BTreeSet<(String, Id)>,
}

/// Issues UIDs under a random prefix, by which it knows its own from those that a manifest brought along.
pub struct Uids {
    prefix: String,
    issued: u64,
    live: HashSet<Box<str>>,
}

impl Default for Uids {
    fn default() -> Self {
        Self { prefix: uuid::Uuid::new_v4().to_string()[..24].to_owned(), issued: 0, live: HashSet::new() }
    }
}

impl Uids {
    pub fn issue(&mut self) -> String {
        self.issued += 1;
        format!("{}{:012x}", self.prefix, self.issued)
    }

    pub fn is_live(&self, uid: &str) -> bool {
        self.live.contains(uid)
    }

    pub fn was_issued(&self, uid: &str) -> bool {
        uid.starts_with(&self.prefix)
    }
}

impl Kind {
    /// The objects of one namespace, or of all.
    pub fn within<'a>(&'a self, namespace: Option<&'a str>) -> impl Iterator<Item = (&'a Key, &'a Json)> {
        let start = namespace.map_or(Bound::Unbounded, |namespace| Bound::Included((namespace.into(), "".into())));
        let from_start = self.objects.range::<Key, _>((start, Bound::Unbounded));
        from_start.take_while(move |(key, _)| namespace.is_none_or(|namespace| *key.0 == *namespace))
    }
}

impl Store {
    pub fn id(&self, kind: KindId, namespace: &str, name: &str) -> Id {
        let namespace = if self.kinds[kind].resource.scope == Scope::Namespaced { namespace } else { "" };
        Id { kind, key: (namespace.into(), name.into()) }
    }

    pub fn get(&self, id: &Id) -> Option<&Json> {
        self.kinds[id.kind].objects.get(&id.key)
    }

    pub fn parsed(&self, id: &Id) -> Option<Value> {
        self.get(id).map(decode)
    }

    /// Stores `new` in place of `old`, under the next resourceVersion.
    pub fn put(&mut self, id: &Id, old: Option<&Value>, new: &mut Value) -> Json {
        let json = self.stamp(new);
        match old {
            Some(old) => self.unlink(id, old),
            None => _ = self.uids.live.insert(uid(new).into()),
        }
        self.dependants.extend(owners(new).map(|owner| (owner.to_owned(), id.clone())));
        let kind = &mut self.kinds[id.kind];
        let before = kind.objects.insert(id.key.clone(), json.clone());
        kind.feed.publish(Change { version: self.version, key: id.key.clone(), before, after: Some(json.clone()) });
        json
    }

    pub fn erase(&mut self, id: &Id, old: &mut Value) {
        let before = Some(self.stamp(old));
        self.unlink(id, old);
        self.uids.live.remove(uid(old));
        let kind = &mut self.kinds[id.kind];
        kind.objects.remove(&id.key);
        kind.feed.publish(Change { version: self.version, key: id.key.clone(), before, after: None });
    }

    fn stamp(&mut self, object: &mut Value) -> Json {
        self.version += 1;
        object["metadata"]["resourceVersion"] = self.version.to_string().into();
        encode(object)
    }

    fn unlink(&mut self, id: &Id, object: &Value) {
        owners(object).for_each(|owner| _ = self.dependants.remove(&(owner.to_owned(), id.clone())));
    }

    pub fn dependants_of<'a>(&'a self, uid: &'a str) -> impl Iterator<Item = Id> {
        let least = Id { kind: 0, key: Key::default() };
        let from_start = self.dependants.range((uid.to_owned(), least)..);
        from_start.take_while(move |(owner, _)| owner == uid).map(|(_, id)| id.clone())
    }
}

/// Compact, and with no spare capacity.
pub fn encode(object: &Value) -> Json {
    serde_json::to_vec(object).expect("a JSON value serialises").into_boxed_slice().into()
}

pub fn decode(stored: &Json) -> Value {
    serde_json::from_slice(stored).expect("a stored object is JSON")
}

pub fn uid(object: &Value) -> &str {
    object["metadata"]["uid"].as_str().unwrap_or_default()
}

pub fn owners(object: &Value) -> impl Iterator<Item = &str> {
    items(&object["metadata"]["ownerReferences"]).iter().filter_map(|owner| owner["uid"].as_str())
}

/// Empty for anything but a list.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Sets an object's field, or removes it for null.
pub fn set(object: &mut Value, field: &str, value: Value) {
    match (object.as_object_mut(), value) {
        (Some(fields), Value::Null) => _ = fields.remove(field),
        (Some(fields), value) => _ = fields.insert(field.into(), value),
        (None, _) => {}
    }
}

pub fn now() -> Value {
    format!("{:.0}", jiff::Timestamp::now()).into()
}
