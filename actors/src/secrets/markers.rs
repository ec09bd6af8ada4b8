//! Upstream's labels, hashes and field managers, byte for byte, so that either operator can take over from the other.

use std::fmt::Write;

use bursar_api::meta::StringMap;
use serde_json::Value;
use sha3::{Digest, Sha3_224};

pub const MANAGED: &str = "reconcile.external-secrets.io/managed";
pub const CREATED_BY: &str = "reconcile.external-secrets.io/created-by";
pub const DATA_HASH: &str = "reconcile.external-secrets.io/data-hash";
pub const FORCE_SYNC: &str = "external-secrets.io/force-sync";
pub const MANAGER_PREFIX: &str = "externalsecrets.external-secrets.io/";
pub const STAMP_PREFIX: &str = "stamp.bursar.dev/";
pub const CHECKED_BY: &str = "reconcile.bursar.dev/checked-by";

/// Annotations that say who applied an object. On a target they would make that tool claim it, or leak the template.
pub fn is_tracking(annotation: &str) -> bool {
    const TRACKING: [&str; 5] = [
        "kubectl.kubernetes.io/last-applied-configuration",
        "argocd.argoproj.io/tracking-id",
        "config.k8s.io/owning-inventory",
        "meta.helm.sh/release-name",
        "meta.helm.sh/release-namespace",
    ];
    TRACKING.contains(&annotation) || annotation.starts_with("bursar.dev/")
}

pub fn is_marker(key: &str) -> bool {
    [MANAGED, CREATED_BY, DATA_HASH, CHECKED_BY].contains(&key) || key.starts_with(STAMP_PREFIX)
}

pub fn hash(text: &str) -> String {
    hex::encode(Sha3_224::digest(text))
}

pub fn created_by(namespace: &str, name: &str) -> String {
    hash(&format!("{namespace}/{name}"))
}

pub fn field_manager(name: &str) -> String {
    if name.len() > 27 { format!("{MANAGER_PREFIX}sha3/{}", hash(name)) } else { format!("{MANAGER_PREFIX}{name}") }
}

/// What `status.syncedResourceVersion` holds.
pub fn resource_version(generation: i64, labels: &StringMap, annotations: &StringMap) -> String {
    let print = |map: &StringMap| {
        let mut text = String::new();
        print_map(&mut text, map, |text, value| text.push_str(value));
        text
    };
    format!("{generation}-{}", hash(&format!("{{annotations:{} labels:{}}}", print(annotations), print(labels))))
}

/// Of a Secret's data, given in key order.
pub fn data_hash<'a>(data: impl IntoIterator<Item = (&'a String, &'a [u8])>) -> String {
    let mut text = String::new();
    print_map(&mut text, data, |text, bytes| {
        print_list(text, bytes, |text, byte| {
            let digits = [byte / 100, byte / 10 % 10, byte % 10];
            text.extend(
                digits[usize::from(*byte < 100) + usize::from(*byte < 10)..]
                    .iter()
                    .map(|digit| char::from(b'0' + digit)),
            );
        });
    });
    hash(&text)
}

/// Of a generic target's `spec` or `data`.
pub fn content_hash(content: &Value) -> String {
    let mut text = String::new();
    print_value(&mut text, content);
    hash(&text)
}

fn print_value(text: &mut String, value: &Value) {
    match value {
        Value::Null => text.push_str("<nil>"),
        Value::String(string) => text.push_str(string),
        Value::Number(number) if let Some(float) = number.as_f64().filter(|_| number.is_f64()) => {
            text.push_str(&bursar_gocompat::float::format(float));
        }
        Value::Bool(_) | Value::Number(_) => drop(write!(text, "{value}")),
        Value::Array(items) => print_list(text, items, print_value),
        Value::Object(members) => {
            print_map(text, members.iter().collect::<std::collections::BTreeMap<_, _>>(), print_value)
        }
    }
}

fn print_map<'a, V>(
    text: &mut String,
    entries: impl IntoIterator<Item = (&'a String, V)>,
    print: impl Fn(&mut String, V),
) {
    text.push_str("map");
    print_list(text, entries, |text, (key, value)| {
        text.push_str(key);
        text.push(':');
        print(text, value);
    });
}

fn print_list<V>(text: &mut String, items: impl IntoIterator<Item = V>, print: impl Fn(&mut String, V)) {
    text.push('[');
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            text.push(' ');
        }
        print(text, item);
    }
    text.push(']');
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn hash_of(data: &[(&str, &[u8])]) -> String {
        let data: Vec<_> = data.iter().map(|(key, value)| (key.to_string(), *value)).collect();
        data_hash(data.iter().map(|(key, value)| (key, *value)))
    }

    #[test]
    fn hashes_are_those_that_go_computes() {
        assert_eq!(hash_of(&[]), "74a974446e359fb3e6baff9bd0058950e6edd0f040888d9989b0a11b");
        assert_eq!(hash_of(&[("foo", b"bar")]), "f2a604b87eb0cf673761e8cfea850f901fe73a3d1b2f338802107f36");
        assert_eq!(
            hash_of(&[("Z", "é".as_bytes()), ("a", b""), ("b", &[0, 255])]),
            "3d768b1d35a41ae7c15b0567c1542421cd0a370dfb2b2fac0843f600"
        );
        assert_eq!(created_by("default", "example"), "5b1224068cc3cca5aa3071e518838346f821fe1761229559d4959980");
        assert_eq!(
            resource_version(3, &StringMap::new(), &StringMap::new()),
            "3-f47fe3c0b255b6dd8047cdffa772587bb829efe7a1cb70febeda2eb2"
        );
        assert_eq!(content_hash(&json!({"foo": "bar"})), "e70702daa596a90a0160297b97e4ab95948826dddd8b36677d1213dc");
        assert_eq!(
            content_hash(&json!({"a": [1, 2.5, null, true], "b": {}})),
            hash("map[a:[1 2.5 <nil> true] b:map[]]")
        );
    }

    #[test]
    fn long_names_are_hashed_into_the_field_manager() {
        let (fits, long) = ("n".repeat(27), "n".repeat(28));
        assert_eq!(field_manager(&fits), format!("externalsecrets.external-secrets.io/{fits}"));
        assert_eq!(field_manager(&long), format!("externalsecrets.external-secrets.io/sha3/{}", hash(&long)));
    }
}
