//! Following a set of manifests from one reading of the files to the next.

use std::collections::{BTreeSet, HashMap, hash_map::Entry};

use serde_json::{Value, json};

use super::{
    fields::Writer,
    kinds::{DEFINITION, Family, KindId, NAMESPACES, TRUST_BUNDLE},
    store::{Id, Store, decode, set, uid},
    validate,
    write::{SERVER_FIELDS, is_deleting, merge, parse},
};
use crate::{
    Json, Resource,
    manifests::{Error, Manifest, Origin},
    request::{Outcome, Refusal, is_api_version},
};

impl Store {
    pub fn sync(&mut self, mut manifests: Vec<Manifest>) -> Vec<Error> {
        let is = |manifest: &Manifest, resource: Resource| manifest.kind == resource.kind;
        manifests.sort_by_key(|manifest| !is(manifest, DEFINITION) && !is(manifest, Resource::NAMESPACE));
        let mut defined = HashMap::<Id, Origin>::new();
        let mut problems = Vec::new();
        for manifest in &manifests {
            if let Err(Refusal { cause, .. }) = self.follow(manifest, &mut defined) {
                let kind = manifest.kind.escape_debug();
                problems.push(manifest.origin.error(format!("{kind} {:?}: {cause}", manifest.name)));
            }
        }
        let removed: BTreeSet<_> = self.applied.extract_if(|id, _| !defined.contains_key(id)).collect();
        let in_use: BTreeSet<_> = defined.keys().map(|id| &*id.key.0).chain(["default"]).collect();
        for (id, last) in removed {
            if id.kind == NAMESPACES && in_use.contains(&*id.key.1) {
                // Nothing can be wrong with a namespace that only loses labels.
                let _ = self.change_to(&id, Some(&last), json!({}));
            } else {
                self.delete(&id);
            }
        }
        problems
    }

    fn follow(&mut self, manifest: &Manifest, defined: &mut HashMap<Id, Origin>) -> Outcome<()> {
        let namespace = if manifest.namespace.is_empty() { "default" } else { &manifest.namespace };
        let kind = self.kind_for(manifest)?;
        let id = self.id(kind, namespace, &manifest.name);
        match defined.entry(id.clone()) {
            Entry::Occupied(first) => return Err(Refusal::invalid(format!("defined twice, first at {}", first.get()))),
            Entry::Vacant(slot) => slot.insert(manifest.origin.clone()),
        };
        let last = self.applied.get(&id).cloned();
        if last.as_ref() == Some(&manifest.json) && self.get(&id).is_some() {
            return Ok(());
        }
        self.ensure_namespace(&id.key.0)?;
        self.change_to(&id, last.as_ref(), parse(&manifest.json)?)?;
        self.applied.insert(id, manifest.json.clone());
        Ok(())
    }

    fn kind_for(&mut self, Manifest { api_version, kind, .. }: &Manifest) -> Outcome<KindId> {
        if let Some(known) = self.kind_named(api_version, kind) {
            return Ok(known);
        }
        let group = |api_version: &str| api_version.rsplit_once('/').map(|(group, _)| group.to_owned());
        let other_version = self.kinds.iter().position(|known| {
            known.family != Family::Guessed
                && known.resource.kind == *kind
                && group(&known.resource.api_version) == group(api_version)
        });
        match other_version.map(|known| (known, &self.kinds[known].resource)) {
            // Its versions do not differ.
            Some((known, resource)) if *resource == TRUST_BUNDLE => Ok(known),
            Some((_, resource)) => {
                Err(Refusal::invalid(format!("{api_version:?} is not served; use {}", resource.api_version)))
            }
            None if is_api_version(api_version) => Ok(self.register_unknown(api_version, kind)),
            None => Err(Refusal::invalid("apiVersion: invalid value")),
        }
    }

    /// A three-way merge: fields that `last` had and `wanted` lacks go, and fields that neither has stay.
    fn change_to(&mut self, id: &Id, last: Option<&Json>, wanted: Value) -> Outcome<()> {
        let family = self.kinds[id.kind].family;
        // Keeping an exported object's UID keeps the owner references to it true.
        let exported_uid = Some(uid(&wanted).to_owned()).filter(|uid| !uid.is_empty());
        let wanted = authored(family, wanted)?;
        let Some(old) = self.parsed(id) else {
            return self.create(id, wanted, Writer::Nobody, exported_uid.as_deref()).map(drop);
        };
        if is_deleting(&old) {
            return Err(Refusal::invalid("an earlier object of this name is still being deleted"));
        }
        let mut new = old.clone();
        if let Some(last) = last {
            subtract(&mut new, &authored(family, decode(last))?, &wanted);
        }
        merge(&mut new, wanted);
        self.update(id, old, new, Writer::Nobody).map(drop)
    }
}

/// A manifest without what an export from a cluster adds, and without the version, which the kind supplies.
fn authored(family: Family, mut object: Value) -> Outcome<Value> {
    validate::normalise(family, &mut object)?;
    set(&mut object, "apiVersion", Value::Null);
    let metadata = &mut object["metadata"];
    SERVER_FIELDS.iter().chain(&["managedFields"]).for_each(|field| set(metadata, field, Value::Null));
    Ok(object)
}

/// Removes what `last` has and `wanted` lacks. A mapping goes only once others have nothing in it.
fn subtract(live: &mut Value, last: &Value, wanted: &Value) {
    for (field, before) in last.as_object().into_iter().flatten() {
        let Some(present) = live.get_mut(field) else { continue };
        subtract(present, before, &wanted[field]);
        if wanted[field].is_null() && present.as_object().is_none_or(|rest| rest.is_empty()) {
            set(live, field, Value::Null);
        }
    }
}
