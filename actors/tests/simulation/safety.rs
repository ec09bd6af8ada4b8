//! What must hold of every write that the operator makes to a Secret or a ConfigMap.

use serde_json::Value;

use crate::{
    user::{CERTIFICATES, FOREIGN, GENERATED, SHARED, TAMPERED, THEIRS},
    world::{EXTERNAL_SECRET, World, data, text},
};

/// Either object is null where it does not exist.
pub fn check(world: &World, before: &Value, after: &Value) -> Result<(), String> {
    let either = if before.is_null() { after } else { before };
    let (namespace, name) = (text(&either["metadata"]["namespace"]), text(&either["metadata"]["name"]));
    if before == after {
        return Ok(());
    }
    if [FOREIGN, "source"].contains(&name) {
        return Err("an object that is not ours was changed".into());
    }
    if either["kind"] == "ConfigMap" {
        return bundle_target(world, namespace, before, after);
    }
    if namespace == "default" {
        return signing_keys(before, after);
    }
    if after.is_null() {
        let owner = &before["metadata"]["ownerReferences"][0];
        let writer = &world.get(&EXTERNAL_SECRET, namespace, text(&owner["name"]))["metadata"];
        let leaving = writer["uid"] != owner["uid"] || writer["deletionTimestamp"].is_string();
        let allowed = owner["kind"] == "ExternalSecret"
            && (leaving || world.state.lock().may_delete.contains(text(&owner["uid"])));
        return if allowed { Ok(()) } else { Err("it was deleted for no reason".into()) };
    }
    let (old, new) = (data(before), data(after));
    if new.is_empty() {
        return Err("it was emptied".into());
    }
    if new.values().any(|value| value.starts_with("canary/") && !value.starts_with(&format!("canary/{namespace}/"))) {
        return Err("it got a value of another namespace".into());
    }
    if name == SHARED && old.keys().any(|key| key.starts_with(THEIRS) && !new.contains_key(key)) {
        return Err("someone else's key was removed".into());
    }
    let same_owner = before["metadata"]["ownerReferences"] == after["metadata"]["ownerReferences"];
    if GENERATED.contains(&name)
        && same_owner
        && old.get(name).is_some_and(|value| value != TAMPERED && new.get(name) != Some(value))
    {
        return Err("a sound generated value was replaced".into());
    }
    Ok(())
}

fn bundle_target(world: &World, namespace: &str, before: &Value, after: &Value) -> Result<(), String> {
    let (old, new) = (text(&before["data"]["ca.pem"]), text(&after["data"]["ca.pem"]));
    let is_sound = |pem: &str| CERTIFICATES.iter().any(|certificate| certificate.trim_end() == pem);
    let is_retracted = after["metadata"]["labels"].as_object().is_none_or(|labels| labels.is_empty());
    match is_retracted {
        true if !world.state.lock().may_retract.contains(namespace) => Err("it was retracted for no reason".into()),
        true if old == TAMPERED && new != old => Err("someone else's key was removed".into()),
        false if !is_sound(new) => Err("it was given no anchors".into()),
        _ => Ok(()),
    }
}

/// No run lasts until a rotation.
fn signing_keys(before: &Value, after: &Value) -> Result<(), String> {
    if before.is_null() || before["data"] == after["data"] { Ok(()) } else { Err("a signing key was replaced".into()) }
}
