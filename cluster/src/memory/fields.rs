//! Field ownership: `managedFields`, and the forced server-side apply that rests on it.
//!
//! An applier owns every field that it sends. An updater is recorded only for [`TRACKED`] fields. Lists are atomic,
//! except owner references and finalizers.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::store::{items, now, set};

/// Steps as `fieldsV1` writes them: `f:name` into an object, `k:{…}` or `v:…` into a list.
type Path = Vec<String>;

const TRACKED: [&str; 3] = ["data", "binaryData", "metadata"];
const OWNABLE_METADATA: [&str; 4] = ["labels", "annotations", "ownerReferences", "finalizers"];

#[derive(Clone, Copy)]
pub enum Writer<'a> {
    Updater(&'a str),
    /// With what it sent.
    Applier(&'a str, &'a Value),
    /// Takes fields from others, and is not recorded.
    Nobody,
}

struct Entry {
    /// As stored, without its fields.
    head: Value,
    paths: BTreeSet<Path>,
}

impl Entry {
    fn is(&self, manager: &str, operation: &str) -> bool {
        self.head["manager"] == manager && self.head["operation"] == operation
    }
}

/// `old` without what only `manager` owned and no longer sends, and with what it sends now.
pub fn apply(old: &Value, sent: &Value, manager: &str) -> Value {
    let (mine, others): (Vec<_>, Vec<_>) = entries(old).into_iter().partition(|entry| entry.is(manager, "Apply"));
    let sent_leaves = leaves(sent, true);
    let mut new = old.clone();
    for path in mine.iter().flat_map(|entry| &entry.paths) {
        if !sent_leaves.contains_key(path) && !others.iter().any(|other| other.paths.contains(path)) {
            remove(&mut new, path);
        }
    }
    overlay(&mut new, sent, &mut Path::new());
    new
}

/// Updates the `managedFields` of `new` for the change from `old`.
pub fn track(old: &Value, new: &mut Value, writer: Writer) {
    let mut entries = entries(if items(&new["metadata"]["managedFields"]).is_empty() { old } else { new });
    let (manager, operation, sent) = match writer {
        Writer::Nobody if entries.is_empty() => return,
        Writer::Nobody => ("", "", None),
        Writer::Updater(manager) => (manager, "Update", None),
        Writer::Applier(manager, sent) => (manager, "Apply", Some(sent)),
    };
    let everywhere = sent.is_some() || entries.iter().any(|entry| entry.head["operation"] == "Apply");
    let (before, after) = (leaves(old, everywhere), leaves(new, everywhere));
    let is_changed = |path: &Path| before.get(path) != after.get(path);
    entries.iter_mut().for_each(|entry| entry.paths.retain(|path| !is_changed(path)));

    let head = json!({"manager": manager, "operation": operation, "apiVersion": new["apiVersion"]});
    let mine = entries.iter().position(|entry| entry.is(manager, operation)).unwrap_or_else(|| {
        entries.push(Entry { head, paths: BTreeSet::new() });
        entries.len() - 1
    });
    let mine = &mut entries[mine];
    match writer {
        Writer::Applier(_, sent) => mine.paths = leaves(sent, true).into_keys().collect(),
        Writer::Updater(_) => {
            let is_tracked = |path: &Path| TRACKED.contains(&&path[0]["f:".len()..]);
            mine.paths.extend(after.keys().filter(|path| is_changed(path) && is_tracked(path)).cloned());
        }
        Writer::Nobody => {}
    }
    if before != after || mine.head["time"].is_null() {
        mine.head["time"] = now();
    }
    let stored: Vec<_> = entries.into_iter().filter(|entry| !entry.paths.is_empty()).map(to_value).collect();
    set(&mut new["metadata"], "managedFields", (!stored.is_empty()).then_some(stored).into());
}

fn entries(object: &Value) -> Vec<Entry> {
    fn gather(tree: &Value, path: &mut Path, paths: &mut BTreeSet<Path>) {
        let steps = tree.as_object().into_iter().flatten().filter(|(step, _)| *step != ".");
        for (step, subtree) in steps {
            path.push(step.clone());
            if step.starts_with("k:") || subtree.as_object().is_none_or(|steps| steps.is_empty()) {
                paths.insert(path.clone());
            } else {
                gather(subtree, path, paths);
            }
            path.pop();
        }
    }
    let entry = |stored: &Value| {
        let (mut head, mut paths) = (stored.clone(), BTreeSet::new());
        gather(&head["fieldsV1"].take(), &mut Path::new(), &mut paths);
        Entry { head, paths }
    };
    items(&object["metadata"]["managedFields"]).iter().filter(|stored| stored.is_object()).map(entry).collect()
}

fn to_value(Entry { mut head, paths }: Entry) -> Value {
    head["fieldsType"] = "FieldsV1".into();
    for path in paths {
        *path.iter().fold(&mut head["fieldsV1"], |tree, step| &mut tree[step]) = json!({});
    }
    head
}

/// The step that names `item`, if the list at `path` is merged item by item.
fn item_step(path: &[String], item: &Value) -> Option<String> {
    match path {
        [metadata, list] if metadata == "f:metadata" && list == "f:finalizers" => Some(format!("v:{item}")),
        [metadata, list] if metadata == "f:metadata" && list == "f:ownerReferences" => {
            Some(format!("k:{}", json!({"uid": item["uid"]})))
        }
        _ => None,
    }
}

/// The values that can be owned: all of them, or only those under [`TRACKED`].
fn leaves(object: &Value, everywhere: bool) -> BTreeMap<Path, &Value> {
    fn gather<'a>(value: &'a Value, path: &mut Path, everywhere: bool, leaves: &mut BTreeMap<Path, &'a Value>) {
        match value {
            Value::Object(fields) => {
                for (field, value) in fields {
                    let is_ownable = match &path[..] {
                        [] if everywhere => !["apiVersion", "kind", "status"].contains(&field.as_str()),
                        [] => TRACKED.contains(&field.as_str()),
                        [only] if only == "f:metadata" => OWNABLE_METADATA.contains(&field.as_str()),
                        _ => true,
                    };
                    if is_ownable {
                        path.push(format!("f:{field}"));
                        gather(value, path, everywhere, leaves);
                        path.pop();
                    }
                }
            }
            Value::Array(list) if item_step(path, &Value::Null).is_some() => {
                leaves.extend(
                    list.iter().map(|item| (path.iter().cloned().chain(item_step(path, item)).collect(), item)),
                );
            }
            Value::Null => {}
            _ => _ = leaves.insert(path.clone(), value),
        }
    }
    let mut leaves = BTreeMap::new();
    gather(object, &mut Path::new(), everywhere, &mut leaves);
    leaves
}

fn remove(object: &mut Value, path: &[String]) {
    let Some((last, parents)) = path.split_last() else { return };
    match parents.iter().try_fold(object, |value, step| value.get_mut(step.strip_prefix("f:")?)) {
        Some(Value::Object(fields)) => _ = last.strip_prefix("f:").and_then(|field| fields.remove(field)),
        Some(Value::Array(list)) => list.retain(|item| item_step(parents, item).as_ref() != Some(last)),
        _ => {}
    }
}

fn overlay(target: &mut Value, sent: &Value, path: &mut Path) {
    match (target, sent) {
        (Value::Object(target), Value::Object(fields)) => {
            for (field, value) in fields {
                path.push(format!("f:{field}"));
                overlay(target.entry(field).or_insert(Value::Null), value, path);
                path.pop();
            }
        }
        (Value::Array(target), Value::Array(list)) if item_step(path, &Value::Null).is_some() => {
            for item in list {
                match target.iter_mut().find(|present| item_step(path, present) == item_step(path, item)) {
                    Some(present) => *present = item.clone(),
                    None => target.push(item.clone()),
                }
            }
        }
        (target, _) => *target = sent.clone(),
    }
}
