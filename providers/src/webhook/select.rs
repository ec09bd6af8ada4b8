//! Picks a webhook's result out of its answer, by JSONPath.

use bursar_api::{SecretData, SecretValue};
use bursar_gocompat::json::{self as go, RawValue};
use jsonpath_rust::JsonPath;
use serde_json::Value;

use crate::{Error, Result, json};

/// The parser recurses and backtracks on brackets, and each `..` multiplies the matches.
const MAX_BRACKETS: usize = 12;
const MAX_DESCENTS: usize = 2;
const MAX_LENGTH: usize = 512;

/// The whole body without a path. An array gives its first item.
pub(crate) fn value(body: &SecretValue, path: &str) -> Result<SecretValue> {
    if path.is_empty() {
        return Ok(body.clone());
    }
    let mut found = first_match(body, path)?;
    while let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(found.get()) {
        found = items.first().ok_or_else(no_match)?;
    }
    Ok(SecretValue::new(go::as_text(found)))
}

/// The members of an object, or of the object that a string holds.
pub(crate) fn members(body: &SecretValue, path: &str) -> Result<SecretData> {
    let found = first_match(body, crate::settings::or(path, "$"))?;
    json::extract_decoded(&SecretValue::new(go::string(found).unwrap_or_else(|| found.get().into())))
}

fn no_match() -> Error {
    Error::content("result.jsonPath matches nothing in the answer")
}

fn first_match<'a>(body: &'a SecretValue, path: &str) -> Result<&'a RawValue> {
    let path = path.trim();
    if path.len() > MAX_LENGTH
        || path.matches(['(', '[']).count() > MAX_BRACKETS
        || path.matches("..").count() > MAX_DESCENTS
    {
        return Err(Error::misconfigured("result.jsonPath is too long or too deeply nested"));
    }
    let raw = go::parse(body.expose()).map_err(|error| Error::content(format!("the answer is {error}")))?;
    let tree: Value =
        serde_json::from_str(raw.get()).map_err(|_| Error::content("the answer's JSON is out of range"))?;
    let matches = tree.query(path).map_err(|_| Error::misconfigured("result.jsonPath is not a JSONPath"))?;
    let mut steps = Vec::new();
    matches.first().filter(|target| trace(&tree, target, &mut steps)).ok_or_else(no_match)?;
    // The tree has rounded its numbers, so the value is taken from the text.
    let follow = |raw: &'a RawValue, step: &Step| match step {
        Step::Member(name) => go::members(raw.get().as_bytes()).ok()?.remove(*name),
        Step::Item(index) => serde_json::from_str::<Vec<&RawValue>>(raw.get()).ok()?.get(*index).copied(),
    };
    steps.iter().rev().try_fold(raw, follow).ok_or_else(no_match)
}

enum Step<'a> {
    Member(&'a str),
    Item(usize),
}

/// Whether `target` is under `node`. If so, `steps` leads to it, last step first.
fn trace<'a>(node: &'a Value, target: &Value, steps: &mut Vec<Step<'a>>) -> bool {
    if std::ptr::eq(node, target) {
        return true;
    }
    let members = node.as_object().into_iter().flatten().map(|(name, child)| (Step::Member(name), child));
    let items = node.as_array().into_iter().flatten().enumerate().map(|(index, child)| (Step::Item(index), child));
    let found = members.chain(items).find(|(_, child)| trace(child, target, steps));
    found.map(|(step, _)| steps.push(step)).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn path_past_a_limit_is_refused() {
        let body = SecretValue::new(r#"{"a": {"a": {"a": "v"}}}"#);
        assert_eq!(value(&body, "$..a..a").unwrap().expose(), br#"{"a":"v"}"#);
        for path in ["$..a..a..a".into(), format!("${}", "[0]".repeat(13)), format!("$.{}", "a".repeat(511))] {
            assert!(value(&body, &path).unwrap_err().message.contains("too long or too deeply nested"), "{path}");
        }
    }
}
