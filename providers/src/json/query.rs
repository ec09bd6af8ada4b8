//! gjson's queries over an array: `#(path op value)` for the first match, and `#(…)#` for all.

use std::cmp::Ordering;

use super::{
    path::{Walk, split},
    scan,
};
use crate::Result;

pub(super) struct Query<'a> {
    pub all: bool,
    /// Empty for the item itself.
    path: &'a str,
    /// Empty when the path only has to exist.
    operator: &'a str,
    operand: String,
}

impl<'a> Query<'a> {
    pub fn parse(part: &'a str) -> Option<Self> {
        let part = part.strip_prefix('#')?;
        let (part, all) = part.strip_suffix('#').map_or((part, false), |part| (part, true));
        let inner = part.strip_prefix(['(', '['])?.strip_suffix([')', ']'])?;
        let (path, rest) = split(inner, b"!=<>%", true);
        let operator = ["==", "!=", "!%", "<=", ">=", "=", "<", ">", "%"].into_iter().find(|op| rest.starts_with(op));
        let operator = operator.unwrap_or_default();
        let operand = rest[operator.len()..].trim();
        let operand = match operand.starts_with('"') {
            true => String::from_utf8_lossy(&scan::text(operand.as_bytes())).into_owned(),
            false => operand.into(),
        };
        Some(Self { all, path: path.trim(), operator, operand })
    }

    pub fn matches(&self, walk: &mut Walk, item: &[u8]) -> Result<bool> {
        let mut value = match (item.first(), self.path) {
            (Some(b'{' | b'['), path) => walk.get(item, path)?,
            (_, "") => Some(item.into()),
            _ => return Ok(false),
        };
        let mut operand = self.operand.as_str();
        if let Some(test) = operand.strip_prefix('~') {
            value = loosely(test, value.as_deref()).map(|holds| holds.to_string().into_bytes());
            operand = "true";
        }
        let Some(value) = value else { return Ok(false) };
        let order = match (self.operator, value.first()) {
            ("", _) => return Ok(true),
            ("%" | "!%", Some(b'"')) => {
                return Ok(walk.matches(operand, &scan::text(&value))? == (self.operator == "%"));
            }
            (_, Some(b'"')) => Some(scan::text(&value).as_slice().cmp(operand.as_bytes())),
            ("!=", Some(b't' | b'f')) => return Ok(value != operand.as_bytes()),
            (_, Some(first @ (b't' | b'f'))) => operand.parse().ok().map(|other: bool| (*first == b't').cmp(&other)),
            _ => number(&value).and_then(|value| value.partial_cmp(&operand.parse().unwrap_or(0.0))),
        };
        Ok(matches!(
            (self.operator, order),
            ("=" | "==" | "<=" | ">=", Some(Ordering::Equal))
                | ("<" | "<=" | "!=", Some(Ordering::Less))
                | (">" | ">=" | "!=", Some(Ordering::Greater))
        ))
    }
}

fn number(value: &[u8]) -> Option<f64> {
    str::from_utf8(value).ok()?.parse().ok()
}

/// The tests `~true`, `~false`, `~null` and `~*`.
fn loosely(test: &str, value: Option<&[u8]>) -> Option<bool> {
    let truth = value.map_or(Some(false), |value| match scan::text(value).to_ascii_lowercase().as_slice() {
        _ if value == b"null" => Some(false),
        b"true" | b"t" | b"1" => Some(true),
        b"false" | b"f" | b"0" => Some(false),
        _ => number(value).map(|number| number != 0.0),
    });
    match test {
        "*" => Some(value.is_some()),
        "null" => Some(value.is_none_or(|value| value == b"null")),
        "true" => Some(truth == Some(true)),
        "false" => Some(truth == Some(false)),
        _ => None,
    }
}
