//! gjson's modifiers, such as `@keys` and `@fromstr`.

use std::collections::HashMap;

use bursar_gocompat::json::{self as go, Html};

use super::{path, scan};
use crate::{Error, Result};

/// Any other `@name` is a member's name.
const NAMES: [&str; 13] = [
    "this", "valid", "keys", "values", "reverse", "flatten", "join", "ugly", "tostr", "fromstr", "pretty", "group",
    "dig",
];

/// The name, the argument and the rest of a path that begins with a modifier.
pub(super) fn split(path: &str) -> Option<(&str, &str, &str)> {
    let (name, rest) = path::split(path.strip_prefix('@')?, b".|:", false);
    let (argument, rest) = rest.strip_prefix(':').map_or(("", rest), |rest| path::split(rest, b".|", true));
    NAMES.contains(&name).then_some((name, argument, rest))
}

pub(super) fn apply(name: &str, argument: &str, json: &[u8]) -> Result<Option<Vec<u8>>> {
    let array = |items: Vec<&[u8]>| scan::enclose(b"[]", items);
    let object = |members: Vec<(&[u8], &[u8])>| {
        scan::enclose(b"{}", members.into_iter().map(|(name, value)| [name, b":", value].concat()))
    };
    let (members, items) = (scan::members(json), scan::items(json));
    let result = match (name, json.first()) {
        _ if !argument.is_empty() || matches!(name, "pretty" | "group" | "dig") => {
            let with = if argument.is_empty() { "" } else { " with an argument" };
            return Err(Error::unsupported(format!("the modifier @{name}{with} is not supported in a property")));
        }
        ("valid", _) if go::parse(json).is_err() => Vec::new(),
        ("keys", Some(b'{')) => array(members.map(|(name, _)| name).collect()),
        ("keys", Some(b'[')) => array(items.map(|_| b"null".as_slice()).collect()),
        ("keys", _) => b"[null]".into(),
        ("values", Some(b'{')) => array(members.map(|(_, value)| value).collect()),
        ("values", first) if first != Some(&b'[') => array(vec![json]),
        ("reverse", Some(b'{')) => object(members.collect::<Vec<_>>().into_iter().rev().collect()),
        ("reverse", Some(b'[')) => array(items.collect::<Vec<_>>().into_iter().rev().collect()),
        ("flatten", Some(b'[')) => {
            let inner = items.map(|item| match item {
                [b'[', inner @ .., b']'] => inner.trim_ascii(),
                other => other,
            });
            array(inner.filter(|inner| !inner.is_empty()).collect())
        }
        ("join", Some(b'[')) => object(last_values(items.flat_map(scan::members))),
        ("ugly", _) => compact(json),
        ("tostr", _) => {
            let mut quoted = Vec::new();
            go::write_string(&mut quoted, json, Html::Escaped);
            quoted
        }
        ("fromstr", _) => scan::text(json).trim_ascii().into(),
        _ => json.into(),
    };
    Ok(Some(result).filter(|result| result.first().is_some_and(|first| scan::VALUE_STARTS.contains(first))))
}

/// Each name where it first appears, with its last value.
fn last_values<'a>(members: impl Iterator<Item = (&'a [u8], &'a [u8])>) -> Vec<(&'a [u8], &'a [u8])> {
    let (mut joined, mut places) = (Vec::new(), HashMap::new());
    for (name, value) in members {
        let place = *places.entry(name).or_insert(joined.len());
        match joined.get_mut(place) {
            Some(member) => *member = (name, value),
            None => joined.push((name, value)),
        }
    }
    joined
}

fn compact(mut json: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(json.len());
    while let Some(&first) = json.first() {
        let length = if first == b'"' { scan::string_length(json).unwrap_or(json.len()) } else { 1 };
        if first > b' ' {
            out.extend(&json[..length]);
        }
        json = &json[length..];
    }
    out
}
