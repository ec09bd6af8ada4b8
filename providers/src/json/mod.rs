//! Picking properties out of a secret that holds JSON.

mod modifier;
mod path;
mod query;
mod scan;

use bursar_api::{SecretData, SecretValue, meta::StringMap};
use bursar_gocompat::json::{self as go, Html, RawValue};

use crate::{Error, Result};

/// Which reading of a dotted property is tried first. The other is tried next.
#[derive(Clone, Copy)]
pub(crate) enum Prefer {
    /// `a.b` is the member named `a.b`.
    Literal,
    /// `a.b` is the member `b` of `a`.
    Path,
}

/// The text of a property, which is a member's name or a gjson path.
pub(crate) fn lookup(json: &[u8], property: &str, prefer: Prefer) -> Result<Option<SecretValue>> {
    let literal = || match scan::members(scan::root(json)).find(|(name, _)| scan::text(name) == property.as_bytes()) {
        Some((_, value)) => Ok(Some(value.to_vec())),
        None if property.contains('.') => path::get(json, &property.replace('.', "\\.")),
        None => Ok(None),
    };
    let path = || path::get(json, property);
    let (first, second): (&dyn Fn() -> _, &dyn Fn() -> _) = match prefer {
        Prefer::Literal => (&literal, &path),
        Prefer::Path => (&path, &literal),
    };
    let found = first().transpose().or_else(|| second().transpose()).transpose()?;
    Ok(found.map(|raw| SecretValue::new(scan::text(&raw))))
}

/// The whole of `body` when `property` is empty.
pub(crate) fn property(body: &SecretValue, property: &str, prefer: Prefer) -> Result<SecretValue> {
    if property.is_empty() {
        return Ok(body.clone());
    }
    lookup(body.expose(), property, prefer)?.ok_or_else(|| missing(property))
}

pub(crate) fn missing(property: &str) -> Error {
    Error::content(format!("the secret has no property {property:?}"))
}

/// An object's members: strings unquoted, null empty, and the rest as they were written.
pub(crate) fn extract_raw(object: &SecretValue) -> Result<SecretData> {
    extract(object, |member| match member.get() {
        "null" => Vec::new(),
        text => go::string(member).unwrap_or_else(|| text.into()).into_bytes(),
    })
}

/// The same, but with numbers in plain decimal, and objects and arrays compact and sorted.
pub(crate) fn extract_decoded(object: &SecretValue) -> Result<SecretData> {
    extract(object, go::as_text)
}

pub(crate) fn extract(object: &SecretValue, text: impl Fn(&RawValue) -> Vec<u8>) -> Result<SecretData> {
    let members = go::check_count(object.expose()).and_then(|()| go::members(object.expose()));
    let members = members.map_err(|error| Error::content(format!("cannot extract: {error}")))?;
    Ok(members.into_iter().map(|(name, member)| (name, SecretValue::new(text(member)))).collect())
}

/// An object of strings, given in the order of their names. Bytes that are not UTF-8 do not survive.
fn encode<'a>(members: impl Iterator<Item = (&'a String, &'a [u8])>, html: Html) -> Vec<u8> {
    let members = members.map(|(name, value)| {
        let mut member = Vec::new();
        go::write_string(&mut member, name.as_bytes(), html);
        member.push(b':');
        go::write_string(&mut member, value, html);
        member
    });
    scan::enclose(b"{}", members)
}

/// Values as one object of strings. JSON cannot hold binary, so that is an error.
pub(crate) fn object(data: &SecretData, html: Html) -> Result<SecretValue> {
    match data.iter().find(|(_, value)| str::from_utf8(value.expose()).is_err()) {
        Some((name, _)) => Err(Error::content(format!("key {name:?} is binary, which JSON cannot hold: name the key"))),
        None => Ok(SecretValue::new(encode(data.iter().map(|(name, value)| (name, value.expose())), html))),
    }
}

/// Tags or labels as one object.
pub(crate) fn strings(map: &StringMap, html: Html) -> Vec<u8> {
    encode(map.iter().map(|(name, value)| (name, value.as_bytes())), html)
}

/// A property that is a key, or a key, a dot, and a property of the JSON under that key. Keys may hold dots.
pub(crate) fn keyed<'a>(property: &str, get: impl Fn(&str) -> Option<&'a [u8]>) -> Result<SecretValue> {
    if let Some(value) = get(property) {
        return Ok(SecretValue::new(value));
    }
    let mut inside = property
        .match_indices('.')
        .filter_map(|(dot, _)| lookup(get(&property[..dot])?, &property[dot + 1..], Prefer::Path).transpose());
    inside.next().unwrap_or_else(|| Err(missing(property)))
}

/// Both maps, or `labels`, `annotations`, `labels.<key>` or `annotations.<key>`. An empty map is `null`.
pub(crate) fn metadata(labels: &StringMap, annotations: &StringMap, property: &str, html: Html) -> Result<SecretValue> {
    let whole = |map: &StringMap| if map.is_empty() { b"null".to_vec() } else { strings(map, html) };
    let (kind, key) = property.split_once('.').unwrap_or((property, ""));
    let map = match kind {
        "labels" => labels,
        "annotations" => annotations,
        _ if property.is_empty() => {
            let parts: [&[u8]; _] =
                [br#"{"annotations":"#, &whole(annotations), br#","labels":"#, &whole(labels), b"}"];
            return Ok(SecretValue::new(parts.concat()));
        }
        _ => return Err(Error::content(format!("the property {property:?} is not under labels or annotations"))),
    };
    if key.is_empty() {
        return Ok(SecretValue::new(whole(map)));
    }
    keyed(key, |key| map.get(key).map(String::as_bytes)).map_err(|error| error.during(kind))
}
