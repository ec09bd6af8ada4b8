//! Setting and removing properties of a secret that holds JSON. The other members keep their very text.

use std::{borrow::Cow, collections::BTreeMap};

use bursar_api::SecretValue;
use bursar_gocompat::json::{self as go, Html, RawValue};

use crate::{Error, Result};

const DEEPEST: usize = 32;
/// Twice what any of the services holds by default.
const MOST_BYTES: usize = 2 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Properties {
    /// A property is a member's name.
    Literal,
    /// `a.b` is the member named `a.b` if there is one, as on reading, and otherwise the member `b` of `a`.
    Dotted,
}

/// A secret that is being edited. Each level is parsed once, whatever the number of properties.
pub(crate) struct Document<'a> {
    kind: Properties,
    root: Node<'a>,
    added: usize,
}

#[derive(Default)]
struct Node<'a> {
    text: Cow<'a, [u8]>,
    opened: Option<Box<Container<'a>>>,
    /// Whether `text` is out of date.
    edited: bool,
}

/// An object or an array, one level deep.
enum Container<'a> {
    Object(BTreeMap<String, Node<'a>>),
    Array(Vec<Node<'a>>),
}

impl Properties {
    /// An empty secret is an empty object.
    pub fn open(self, secret: &SecretValue) -> Result<Document<'_>> {
        check_size(secret.expose().len())?;
        Ok(Document { kind: self, root: Node::of(secret.expose()), added: 0 })
    }
}

impl Document<'_> {
    pub fn has(&mut self, property: &str) -> bool {
        let path = self.path(property);
        self.root.find(&path).is_some()
    }

    pub fn set(&mut self, property: &str, value: &str) -> Result<()> {
        let path = self.path(property);
        if path.len() > DEEPEST {
            return Err(Error::misconfigured(format!("a property may have {DEEPEST} parts at most")));
        }
        let current = self.root.find(&path).and_then(|node| serde_json::from_slice::<String>(&node.text).ok());
        if current.as_deref() == Some(value) {
            return Ok(());
        }
        let quoted = quote(value);
        self.added += quoted.len();
        check_size(self.added)?;
        let refused =
            || Error::content(format!("the remote value has no JSON object to hold the property {property:?}"));
        self.root.edit(&path, Some(Node::of(quoted.into_bytes()))).ok_or_else(refused)
    }

    /// Also removes the objects that this leaves empty.
    pub fn unset(&mut self, property: &str) {
        let path = self.path(property);
        if self.root.find(&path).is_some() {
            self.root.edit(&path, None);
        }
    }

    pub fn close(self) -> Result<SecretValue> {
        let mut json = Vec::new();
        self.root.write(&mut json);
        check_size(json.len()).map(|()| SecretValue::new(json))
    }

    fn path(&mut self, property: &str) -> Vec<String> {
        let is_member = matches!(self.root.open(), Some(Container::Object(members)) if members.contains_key(property));
        if self.kind == Properties::Literal || is_member {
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

fn check_size(bytes: usize) -> Result<()> {
    if bytes > MOST_BYTES {
        return Err(Error::content(format!("a secret with properties may take {} MiB at most", MOST_BYTES >> 20)));
    }
    Ok(())
}

impl<'a> Node<'a> {
    fn of(text: impl Into<Cow<'a, [u8]>>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    fn open(&mut self) -> Option<&mut Container<'a>> {
        if let (None, Cow::Borrowed(json)) = (&self.opened, &self.text) {
            self.opened = Container::parse(json).map(Box::new);
        }
        self.opened.as_deref_mut()
    }

    fn find(&mut self, path: &[String]) -> Option<&mut Self> {
        Some(path).filter(|path| path.len() <= DEEPEST)?.iter().try_fold(self, |node, name| match node.open()? {
            Container::Object(members) => members.get_mut(name),
            Container::Array(items) => {
                items.get_mut(name.parse::<usize>().ok()?).filter(|item| item.edited || *item.text != *b"null")
            }
        })
    }

    /// `None` if something on the way cannot hold the next part of the path.
    fn edit(&mut self, path: &[String], value: Option<Self>) -> Option<()> {
        let (name, rest) = path.split_first()?;
        let changed = |inner: Option<Self>| {
            if rest.is_empty() {
                return Some(value);
            }
            let mut inner = inner.unwrap_or_else(|| Self::of(&b""[..]));
            inner.edit(rest, value)?;
            let is_empty = matches!(inner.opened.as_deref(), Some(Container::Object(members)) if members.is_empty());
            Some((!is_empty).then_some(inner))
        };
        match self.open()? {
            Container::Object(members) => {
                let member = changed(members.remove(name))?;
                members.extend(member.map(|member| (name.clone(), member)));
            }
            // Removing an item would renumber the ones that others have pushed.
            Container::Array(items) => {
                let index = name.parse::<usize>().ok().filter(|index| *index <= items.len())?;
                let item = changed(items.get_mut(index).map(std::mem::take))?;
                items.resize_with(items.len().max(index + 1), Self::default);
                items[index] = item.unwrap_or_else(|| Self::of(&b"null"[..]));
            }
        }
        self.edited = true;
        Some(())
    }

    fn write(&self, out: &mut Vec<u8>) {
        let (brackets, parts): (_, Vec<_>) = match self.opened.as_deref().filter(|_| self.edited) {
            None => return out.extend_from_slice(&self.text),
            Some(Container::Object(members)) => {
                (b"{}", members.iter().map(|(name, node)| (Some(name), node)).collect())
            }
            Some(Container::Array(items)) => (b"[]", items.iter().map(|item| (None, item)).collect()),
        };
        out.push(brackets[0]);
        for (index, (name, node)) in parts.into_iter().enumerate() {
            out.extend((index > 0).then_some(b','));
            out.extend(name.into_iter().flat_map(|name| (quote(name) + ":").into_bytes()));
            node.write(out);
        }
        out.push(brackets[1]);
    }
}

impl<'a> Container<'a> {
    fn parse(json: &'a [u8]) -> Option<Self> {
        let node = |raw: &'a RawValue| Node::of(raw.get().as_bytes());
        match json.trim_ascii() {
            b"" | b"null" => Some(Self::Object(BTreeMap::new())),
            array @ [b'[', ..] => {
                Some(Self::Array(serde_json::from_slice::<Vec<_>>(array).ok()?.into_iter().map(node).collect()))
            }
            object @ [b'{', ..] => {
                Some(Self::Object(go::members(object).ok()?.into_iter().map(|(name, raw)| (name, node(raw))).collect()))
            }
            _ => None,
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
            let secret = SecretValue::new(before);
            let mut document = kind.open(&secret).unwrap();
            let set = document.set(property, "<v>").and_then(|()| document.close());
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
            let secret = SecretValue::new(before);
            let mut document = Dotted.open(&secret).unwrap();
            document.unset(property);
            assert_eq!(text(document.close().unwrap()), after, "{property} in {before}");
        }
    }

    #[test]
    fn edits_add_up_and_what_was_only_looked_into_keeps_its_text() {
        let secret = SecretValue::new(r#"{"kept": { "z": 1.10 }, "l": [null], "gone": {"a": 1}}"#);
        let mut document = Dotted.open(&secret).unwrap();
        assert_eq!(["kept.z", "kept.y", "l.0"].map(|property| document.has(property)), [true, false, false]);
        ["l.0.a", "l.0.b", "l.1"].iter().for_each(|property| document.set(property, "v").unwrap());
        document.unset("gone.a");
        assert_eq!(text(document.close().unwrap()), r#"{"kept":{ "z": 1.10 },"l":[{"a":"v","b":"v"},"v"]}"#);
    }

    #[test]
    fn a_secret_may_not_grow_past_the_limit() {
        let (empty, half) = (SecretValue::default(), "x".repeat(MOST_BYTES / 2));
        let mut document = Literal.open(&empty).unwrap();
        document.set("a", &half).unwrap();
        assert!(document.set("b", &half).unwrap_err().message.contains("2 MiB at most"));
        assert!(Literal.open(&SecretValue::new(half.repeat(3))).is_err());
    }
}
