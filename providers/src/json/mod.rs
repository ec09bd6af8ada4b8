//! Picking properties out of a secret that holds JSON.

mod modifier;
mod path;
mod query;
mod scan;

use bursar_api::{SecretData, SecretValue};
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
    let members = go::members(object.expose()).map_err(|error| Error::content(format!("cannot extract: {error}")))?;
    Ok(members.into_iter().map(|(name, member)| (name, SecretValue::new(text(member)))).collect())
}

/// An object of strings, given in the order of their names. JSON cannot hold other bytes, so they are an error.
pub(crate) fn object<'a>(members: impl IntoIterator<Item = (&'a str, &'a [u8])>, html: Html) -> Result<Vec<u8>> {
    let mut out = vec![b'{'];
    for (name, value) in members {
        if str::from_utf8(value).is_err() {
            return Err(Error::content(format!("key {name:?} is binary, which JSON cannot hold: ask for it by name")));
        }
        out.extend((out.len() > 1).then_some(b','));
        go::write_string(&mut out, name.as_bytes(), html);
        out.push(b':');
        go::write_string(&mut out, value, html);
    }
    out.push(b'}');
    Ok(out)
}

/// Tags, labels or annotations as Go encodes them.
pub(crate) fn strings(map: &bursar_api::meta::StringMap) -> Result<Vec<u8>> {
    object(map.iter().map(|(name, value)| (name.as_str(), value.as_bytes())), Html::Escaped)
}
