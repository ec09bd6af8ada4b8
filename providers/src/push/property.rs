//! Setting and removing one property of a secret that holds JSON. The other members keep their very text.

use std::collections::BTreeMap;

use bursar_api::SecretValue;
use bursar_gocompat::json::{self as go, Html, RawValue};

use crate::{Error, Result};

const DEEPEST: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Properties {
    /// A property is a member's name.
    Literal,
    /// `a.b` is the member named `a.b` if there is one, as on reading, and otherwise the member `b` of `a`.
    Dotted,
}

/// An object or an array, one level deep.
enum Container {
    Object(BTreeMap<String, String>),
    Array(Vec<String>),
}

impl Properties {
    pub fn has(self, document: &SecretValue, property: &str) -> bool {
        self.get(document, property).is_some()
    }

    /// An empty document is an empty object.
    pub fn set(self, document: &SecretValue, property: &str, value: &str) -> Result<SecretValue> {
        let current = self.get(document, property).and_then(|json| serde_json::from_str::<String>(&json).ok());
        if current.as_deref() == Some(value) {
            return Ok(document.clone());
        }
        let path = self.path(document, property);
        if path.len() > DEEPEST {
            return Err(Error::misconfigured(format!("a property may have {DEEPEST} parts at most")));
        }
        let refused =
            || Error::content(format!("the remote value has no JSON object to hold the property {property:?}"));
        edit(document.expose(), &path, Some(quote(value))).map(SecretValue::new).ok_or_else(refused)
    }

    /// Also removes the objects that this leaves empty.
    pub fn unset(self, document: &SecretValue, property: &str) -> SecretValue {
        let path = Some(self.path(document, property)).filter(|_| self.has(document, property));
        path.and_then(|path| edit(document.expose(), &path, None)).map_or_else(|| document.clone(), SecretValue::new)
    }

    fn get(self, document: &SecretValue, property: &str) -> Option<String> {
        let root = String::from_utf8(document.expose().into()).ok()?;
        let path = Some(self.path(document, property)).filter(|path| path.len() <= DEEPEST)?;
        path.iter().try_fold(root, |json, name| Container::parse(json.as_bytes())?.get(name).cloned())
    }

    fn path(self, document: &SecretValue, property: &str) -> Vec<String> {
        if self == Self::Literal || go::members(document.expose()).is_ok_and(|members| members.contains_key(property)) {
            return vec![property.into()];
        }
        let (mut path, mut name, mut characters) = (Vec::new(), String::new(), property.chars());
        while let Some(character) = characters.next() {
            match character {
                '.' => path.push(std::mem::take(&mut name)),
                '\\' => name.extend(characters.next()),
                other => name.push(other),
            }
        }
        path.push(name);
        path
    }
}

/// `None` if something on the way cannot hold the next part of the path.
fn edit(json: &[u8], path: &[String], value: Option<String>) -> Option<String> {
    let (name, rest) = path.split_first()?;
    let mut container = Container::parse(json)?;
    let inner = container.get(name).map_or(&[][..], String::as_bytes);
    let member = if rest.is_empty() { value } else { Some(edit(inner, rest, value)?).filter(|inner| inner != "{}") };
    match (&mut container, member) {
        (Container::Object(members), Some(member)) => drop(members.insert(name.clone(), member)),
        (Container::Object(members), None) => drop(members.remove(name)),
        // Removing an item would renumber the ones that others have pushed.
        (Container::Array(items), member) => {
            let index = name.parse::<usize>().ok().filter(|index| *index <= items.len())?;
            items.resize(items.len().max(index + 1), String::new());
            items[index] = member.unwrap_or_else(|| "null".into());
        }
    }
    Some(match container {
        Container::Object(members) => object(members),
        Container::Array(items) => format!("[{}]", items.join(",")),
    })
}

impl Container {
    fn parse(json: &[u8]) -> Option<Self> {
        match json.trim_ascii() {
            b"" | b"null" => Some(Self::Object(BTreeMap::new())),
            array @ [b'[', ..] => {
                let items: Vec<&RawValue> = serde_json::from_slice(array).ok()?;
                Some(Self::Array(items.into_iter().map(|item| item.get().into()).collect()))
            }
            other => members(other).map(Self::Object),
        }
    }

    fn get(&self, name: &str) -> Option<&String> {
        match self {
            Self::Object(members) => members.get(name),
            Self::Array(items) => items.get(name.parse::<usize>().ok()?).filter(|item| *item != "null"),
        }
    }
}

/// An object's members, each as JSON text.
pub(crate) fn members(json: &[u8]) -> Option<BTreeMap<String, String>> {
    let members = go::members(json).ok().filter(|_| json.trim_ascii_start().starts_with(b"{"))?;
    Some(members.into_iter().map(|(name, member)| (name, member.get().into())).collect())
}

/// The reverse of [`members`].
pub(crate) fn object(members: BTreeMap<String, String>) -> String {
    let members: Vec<_> = members.into_iter().map(|(name, member)| format!("{}:{member}", quote(&name))).collect();
    format!("{{{}}}", members.join(","))
}

fn quote(text: &str) -> String {
    let mut quoted = Vec::new();
    go::write_string(&mut quoted, text.as_bytes(), Html::Literal);
    String::from_utf8_lossy(&quoted).into_owned()
}

#[cfg(test)]
mod tests {
    use super::{Properties::*, *};

    fn text(value: SecretValue) -> String {
        String::from_utf8(value.expose().into()).unwrap()
    }

    #[test]
    fn a_property_is_set_beside_the_other_members() {
        for (kind, before, property, after) in [
            (Dotted, "", "a.b", Some(r#"{"a":{"b":"<v>"}}"#)),
            (Dotted, "", r"tls\.crt", Some(r#"{"tls.crt":"<v>"}"#)),
            (Literal, "", "tls.crt", Some(r#"{"tls.crt":"<v>"}"#)),
            (Dotted, r#"{"a.b":"old"}"#, "a.b", Some(r#"{"a.b":"<v>"}"#)),
            (Dotted, r#"{"n":12345678901234567890.10}"#, "a", Some(r#"{"a":"<v>","n":12345678901234567890.10}"#)),
            (Dotted, r#"{ "z":1, "a":"\u003cv>" }"#, "a", Some(r#"{ "z":1, "a":"\u003cv>" }"#)),
            (Dotted, r#"{"l":[1]}"#, "l.1", Some(r#"{"l":[1,"<v>"]}"#)),
            (Dotted, r#"{"l":[1]}"#, "l.5", None),
            (Dotted, r#"{"a":"text"}"#, "a.b", None),
            (Dotted, "plain text", "a", None),
        ] {
            let set = kind.set(&SecretValue::new(before), property, "<v>");
            assert_eq!(set.ok().map(text).as_deref(), after, "{property} in {before}");
        }
    }

    #[test]
    fn removing_a_property_takes_only_what_it_alone_filled() {
        for (before, property, after) in [
            (r#"{"a":{"b":"v"}}"#, "a.b", "{}"),
            (r#"{"a":{"b":"v","c":1},"e":{}}"#, "a.b", r#"{"a":{"c":1},"e":{}}"#),
            (r#"{"l":["v","w"]}"#, "l.0", r#"{"l":[null,"w"]}"#),
            (r#"{ "other": 1 }"#, "a", r#"{ "other": 1 }"#),
            ("plain text", "a", "plain text"),
        ] {
            assert_eq!(text(Dotted.unset(&SecretValue::new(before), property)), after, "{property} in {before}");
        }
    }
}
