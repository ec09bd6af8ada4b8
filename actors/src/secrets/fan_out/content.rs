//! What a parent dictates to its children, and a fingerprint of it that does not depend on who wrote it.
//!
//! ESO passes a spec through Go's types, which adds empty fields and respells durations. Taking that for a difference
//! would rewrite every child on a takeover, and so rerun their generators.

use bursar_api::meta::StringMap;
use bursar_decisions::{Fingerprint, Span};
use serde_json::Value;

use crate::shell::Keyring;

/// Fields whose members are the user's own, where an empty one means something.
const VERBATIM: [&str; 6] = ["annotations", "data", "labels", "matchLabels", "tags", "metadata"];
/// Fields that mean something by being there.
const PRESENT: [&str; 5] = ["find", "labelSelector", "merge", "selector", "template"];
const DURATIONS: [&str; 2] = ["duration", "refreshInterval"];

pub fn fingerprint(keyring: &Keyring, labels: &StringMap, annotations: &StringMap, mut spec: Value) -> Fingerprint {
    normalize("spec", &mut spec);
    spec.sort_all_objects();
    keyring.begin().entries(labels).entries(annotations).part(spec.to_string()).finish()
}

fn normalize(parent: &str, value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| normalize("", item)),
        Value::Object(members) => members.retain(|field, member| {
            let is_ours = (parent, field.as_str()) == ("template", "metadata");
            if is_ours || !(VERBATIM.contains(&field.as_str()) && member.is_object()) {
                normalize(field, member);
            }
            match member {
                Value::Null | Value::Bool(false) => false,
                Value::String(text) => !text.is_empty(),
                Value::Array(items) => !items.is_empty(),
                Value::Object(inner) => !inner.is_empty() || PRESENT.contains(&field.as_str()),
                Value::Bool(true) | Value::Number(_) => true,
            }
        }),
        Value::String(text) if DURATIONS.contains(&parent) => {
            if let Ok(span) = text.parse::<Span>() {
                *text = span.to_string();
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_differences_in_meaning_change_the_fingerprint() {
        let keyring = Keyring::throwaway();
        let of = |spec| fingerprint(&keyring, &StringMap::new(), &StringMap::new(), spec);
        let template = |template| json!({"target": {"template": template}});
        for (one, other, equal) in [
            (
                json!({"refreshInterval": "1h"}),
                json!({"refreshInterval": "1h0m0s", "secretStoreRef": {"name": ""}}),
                true,
            ),
            (template(json!({})), template(json!({"metadata": {"labels": {}}, "type": ""})), true),
            (json!({"target": {"immutable": false}}), json!({}), true),
            (json!({"refreshInterval": "1h"}), json!({"refreshInterval": "2h"}), false),
            (template(json!({})), json!({}), false),
            (template(json!({"data": {"a": ""}})), template(json!({})), false),
            (template(json!({"data": {"duration": "1h"}})), template(json!({"data": {"duration": "60m"}})), false),
            (template(json!({"metadata": {"labels": {"a": ""}}})), template(json!({})), false),
            (json!({"data": [{"metadata": {"spec": {"on": false}}}]}), json!({"data": [{}]}), false),
        ] {
            assert_eq!(of(one.clone()) == of(other.clone()), equal, "{one} and {other}");
        }
    }
}
