//! The API server's checks on metadata, Secrets and ConfigMaps. A refusal names the field and never its value.

use bursar_api::selector::LabelSelector;
use bursar_gocompat::base64::decode_std;
use data_encoding::BASE64;
use serde_json::{Value, json};

use super::{
    kinds::{Family, Kind, TRUST_BUNDLE},
    store::{items, set},
    write::{finalizers, is_deleting},
};
use crate::{
    manifests::drop_nulls,
    request::{Outcome, Refusal, is_segment},
};

const MAX_DATA_BYTES: usize = 1 << 20;
const MAX_ANNOTATION_BYTES: usize = 256 << 10;

fn require(holds: bool, field: &str, verdict: &str) -> Outcome<()> {
    if holds { Ok(()) } else { Err(Refusal::invalid(format!("{}: {verdict}", field.escape_debug()))) }
}

/// Checks the types of the fields that the cluster reads, and brings them into the form in which they are stored.
pub fn normalise(family: Family, object: &mut Value) -> Outcome<()> {
    drop_nulls(object);
    if object["metadata"].is_null() {
        object["metadata"] = json!({});
    }
    let metadata = &mut object["metadata"];
    require(metadata.is_object(), "metadata", "must be a mapping")?;
    ["labels", "annotations"].iter().try_for_each(|field| normalise_map(metadata, "metadata.", field))?;
    for (field, is_item) in [("finalizers", Value::is_string as fn(&Value) -> bool), ("ownerReferences", is_owner)] {
        let list = &metadata[field];
        let is_valid = list.is_null() || list.is_array() && items(list).iter().all(is_item);
        require(is_valid, &format!("metadata.{field}"), "invalid value")?;
        if items(list).is_empty() {
            set(metadata, field, Value::Null);
        }
    }
    let (text_field, binary_field) = match family {
        Family::Secret => ("stringData", "data"),
        Family::ConfigMap => ("data", "binaryData"),
        _ => return Ok(()),
    };
    [text_field, binary_field].iter().try_for_each(|field| normalise_map(object, "", field))?;
    for (key, value) in object.get_mut(binary_field).and_then(Value::as_object_mut).into_iter().flatten() {
        let bytes = decode_std(value.as_str().unwrap_or_default().as_bytes());
        require(bytes.is_ok(), &format!("{binary_field}[{key}]"), "must be base64")?;
        *value = BASE64.encode(&bytes.unwrap_or_default()).into();
    }
    if family == Family::Secret {
        let plain = object["stringData"].take();
        set(object, "stringData", Value::Null);
        strings(&plain).for_each(|(key, text)| object["data"][key] = BASE64.encode(text.as_bytes()).into());
    }
    Ok(())
}

fn normalise_map(parent: &mut Value, prefix: &str, field: &str) -> Outcome<()> {
    match &parent[field] {
        Value::Null => {}
        Value::Object(map) if map.is_empty() => set(parent, field, Value::Null),
        Value::Object(map) => {
            if let Some((key, _)) = map.iter().find(|(_, value)| !value.is_string()) {
                return require(false, &format!("{prefix}{field}[{key}]"), "must be a string; quote it");
            }
        }
        _ => return require(false, &format!("{prefix}{field}"), "must be a mapping"),
    }
    Ok(())
}

fn is_owner(owner: &Value) -> bool {
    ["apiVersion", "kind", "name", "uid"].iter().all(|field| owner[field].as_str().is_some_and(|text| !text.is_empty()))
}

fn strings(map: &Value) -> impl Iterator<Item = (&str, &str)> {
    map.as_object().into_iter().flatten().filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)))
}

pub fn is_subdomain(name: &str) -> bool {
    let is_edge = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_label = |label: &str| {
        label.starts_with(is_edge) && label.ends_with(is_edge) && label.chars().all(|c| is_edge(c) || c == '-')
    };
    name.len() <= 253 && name.split('.').all(is_label)
}

/// Checks a normalised object.
pub fn object(kind: &Kind, name: &str, object: &Value) -> Outcome<()> {
    let name_is_valid = match kind.family {
        Family::Namespace => is_subdomain(name) && name.len() <= 63 && !name.contains('.'),
        Family::Guessed | Family::Event => is_segment(name),
        _ if kind.resource == TRUST_BUNDLE => is_segment(name),
        _ => is_subdomain(name),
    };
    require(name_is_valid, "metadata.name", "invalid value")?;
    check_metadata(&object["metadata"])?;
    match kind.family {
        Family::Secret => check_data(object, &Value::Null, &object["data"]).and_then(|()| check_secret_type(object)),
        Family::ConfigMap => check_data(object, &object["data"], &object["binaryData"]),
        Family::Definition => {
            let names = ["/spec/group", "/spec/names/kind", "/spec/names/plural"].map(|path| object.pointer(path));
            require(names.iter().all(|name| name.is_some_and(Value::is_string)), "spec.names", "required value")
        }
        _ => Ok(()),
    }
}

fn check_metadata(metadata: &Value) -> Outcome<()> {
    let is_label = |key: &str, value: &str| LabelSelector::label(key, value).validate().is_ok();
    let labels_are_valid = strings(&metadata["labels"])
        .all(|(key, value)| is_label(key, value) && key.split_once('/').is_none_or(|(prefix, _)| is_subdomain(prefix)));
    require(labels_are_valid, "metadata.labels", "invalid value")?;
    let annotations = || strings(&metadata["annotations"]);
    require(annotations().all(|(key, _)| is_label(key, "")), "metadata.annotations", "invalid value")?;
    let bytes: usize = annotations().map(|(key, value)| key.len() + value.len()).sum();
    require(bytes <= MAX_ANNOTATION_BYTES, "metadata.annotations", "too long")?;
    let controllers = items(&metadata["ownerReferences"]).iter().filter(|owner| owner["controller"] == true);
    require(controllers.count() <= 1, "metadata.ownerReferences", "invalid value")
}

fn check_data(object: &Value, text: &Value, binary: &Value) -> Outcome<()> {
    require(object["immutable"].is_null() || object["immutable"].is_boolean(), "immutable", "wrong type")?;
    for (key, _) in strings(text).chain(strings(binary)) {
        let is_valid = (1..=253).contains(&key.len())
            && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
            && key != "."
            && !key.starts_with("..")
            && (text.get(key).is_none() || binary.get(key).is_none());
        if !is_valid {
            return require(false, &format!("data[{key}]"), "invalid value");
        }
    }
    let decoded = strings(binary).map(|(_, base64)| base64.trim_end_matches('=').len() * 3 / 4);
    let bytes: usize = strings(text).map(|(_, text)| text.len()).chain(decoded).sum();
    require(bytes <= MAX_DATA_BYTES, "data", "too long")
}

fn check_secret_type(secret: &Value) -> Outcome<()> {
    let data = &secret["data"];
    let needs = |key: &str| require(data.get(key).is_some(), &format!("data[{key}]"), "required value");
    let needs_json = |key: &str| {
        needs(key)?;
        let bytes = decode_std(data[key].as_str().unwrap_or_default().as_bytes()).unwrap_or_default();
        let is_json = serde_json::from_slice::<Value>(&bytes).is_ok_and(|json| json.is_object() || json.is_null());
        require(is_json, &format!("data[{key}]"), "invalid value")
    };
    match secret["type"].as_str() {
        None => require(false, "type", "wrong type"),
        Some("kubernetes.io/tls") => needs("tls.crt").and(needs("tls.key")),
        Some("kubernetes.io/basic-auth") => needs("username").or(needs("password")),
        Some("kubernetes.io/ssh-auth") => require(
            strings(data).any(|(key, value)| key == "ssh-privatekey" && !value.is_empty()),
            "data[ssh-privatekey]",
            "required value",
        ),
        Some("kubernetes.io/dockerconfigjson") => needs_json(".dockerconfigjson"),
        Some("kubernetes.io/dockercfg") => needs_json(".dockercfg"),
        Some("kubernetes.io/service-account-token") => {
            let account = &secret["metadata"]["annotations"]["kubernetes.io/service-account.name"];
            require(account.is_string(), "metadata.annotations[kubernetes.io/service-account.name]", "required value")
        }
        Some(_) => Ok(()),
    }
}

/// Checks what may not change.
pub fn change(family: Family, old: &Value, new: &Value) -> Outcome<()> {
    let adds_finalizer = finalizers(new).iter().any(|finalizer| !finalizers(old).contains(finalizer));
    require(!(is_deleting(old) && adds_finalizer), "metadata.finalizers", "forbidden")?;
    let fixed: &[&str] = match family {
        Family::Secret | Family::ConfigMap if old["immutable"] == true => &["type", "immutable", "data", "binaryData"],
        Family::Secret => &["type"],
        _ => &[],
    };
    fixed.iter().try_for_each(|field| require(old[field] == new[field], field, "field is immutable"))
}
