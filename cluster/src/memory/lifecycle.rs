//! Deletion and what follows from a change: finalizers, garbage collection, namespaces, new kinds and old Events.

use serde_json::Value;

use super::{
    kinds::{Family, NAMESPACES},
    store::{Id, Store, now, owners, uid},
    write::{finalizers, is_deleting, next_generation},
};
use crate::{
    ErrorClass, Preconditions,
    request::{Outcome, Refusal},
};

/// Stands in for the hour after which an API server forgets an Event.
const MAX_EVENTS: usize = 10_000;

impl Store {
    pub fn delete_exactly(&mut self, id: &Id, expected: Preconditions) -> Outcome<()> {
        let object = self.parsed(id).ok_or(Refusal::of(ErrorClass::NotFound))?;
        let version = object["metadata"]["resourceVersion"].as_str().and_then(|version| version.parse().ok());
        if uid(&object) != expected.uid || version != Some(expected.resource_version) {
            return Err(Refusal::of(ErrorClass::Conflict));
        }
        self.delete(id);
        Ok(())
    }

    pub fn delete(&mut self, id: &Id) {
        self.delete_all(vec![id.clone()]);
    }

    /// Takes an object away whatever holds it, and deletes what depended on it.
    pub fn remove(&mut self, id: &Id, object: Value) {
        let consequences = self.erase_with_consequences(id, object);
        self.delete_all(consequences);
    }

    /// A work list, because chains of owners can be longer than the stack is deep.
    fn delete_all(&mut self, mut doomed: Vec<Id>) {
        while let Some(id) = doomed.pop() {
            let Some(old) = self.parsed(&id) else { continue };
            if self.nothing_holds(&id, &old) {
                doomed.extend(self.erase_with_consequences(&id, old));
            } else if !is_deleting(&old) {
                let mut marked = old.clone();
                marked["metadata"]["deletionTimestamp"] = now();
                marked["metadata"]["deletionGracePeriodSeconds"] = 0.into();
                next_generation(&mut marked);
                if id.kind == NAMESPACES {
                    marked["status"] = serde_json::json!({"phase": "Terminating"});
                    doomed.extend(self.contents(&id.key.1));
                }
                self.put(&id, Some(&old), &mut marked);
            }
        }
    }

    /// Returns what is to be deleted in turn: dependants with no owner left, and a namespace that waited for this.
    fn erase_with_consequences(&mut self, id: &Id, mut object: Value) -> Vec<Id> {
        self.erase(id, &mut object);
        let is_orphan = |id: &Id| self.parsed(id).is_some_and(|it| !owners(&it).any(|owner| self.uids.is_live(owner)));
        let namespace = Some(self.id(NAMESPACES, "", &id.key.0));
        let waiting = namespace.filter(|namespace| self.parsed(namespace).is_some_and(|it| is_deleting(&it)));
        waiting.into_iter().chain(self.dependants_of(uid(&object)).filter(is_orphan)).collect()
    }

    pub fn nothing_holds(&self, id: &Id, object: &Value) -> bool {
        finalizers(object).is_empty() && (id.kind != NAMESPACES || self.contents(&id.key.1).next().is_none())
    }

    fn contents<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = Id> {
        self.kinds.iter().enumerate().flat_map(move |(kind, objects)| {
            objects.within(Some(namespace)).map(move |(key, _)| Id { kind, key: key.clone() })
        })
    }

    pub fn after_create(&mut self, id: &Id) {
        if self.kinds[id.kind].family == Family::Event {
            self.events.push_back(id.clone());
            let expired = self.events.drain(..self.events.len().saturating_sub(MAX_EVENTS)).collect();
            self.delete_all(expired);
        }
    }

    pub fn after_write(&mut self, id: &Id, object: &Value) {
        if self.kinds[id.kind].family == Family::Definition {
            self.register_definition(object);
        }
        // An owner that was never here is not gone: manifests exported from a cluster name such owners.
        let is_gone = |owner| self.uids.was_issued(owner) && !self.uids.is_live(owner);
        if owners(object).next().is_some() && owners(object).all(is_gone) {
            self.delete(id);
        }
    }
}
