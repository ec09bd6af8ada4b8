//! JSON as Go writes it after decoding, except that integers keep all their digits.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Deserializer, de::Visitor};
pub use serde_json::value::RawValue;

use crate::{Error, float};

/// Anything nested deeper is copied as it stands, which keeps the recursion off the end of the stack.
const MAX_DEPTH: usize = 100;

/// A value can take hundreds of bytes once it is parsed, so the length of the text is no bound.
pub const MOST_VALUES: usize = 250_000;

/// Whether `<`, `>` and `&` are written as `\u003c`, `\u003e` and `\u0026`, which is Go's default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Html {
    Escaped,
    Literal,
}

/// Checks that the text is one JSON value, with or without a byte order mark.
pub fn parse(text: &[u8]) -> Result<&RawValue, Error> {
    serde_json::from_slice(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text))
        .map_err(|error| Error::Json { line: error.line(), column: error.column() })
}

/// Refuses an object or an array with more than [`MOST_VALUES`] in it. Any other text passes.
pub fn check_count(text: &[u8]) -> Result<(), Error> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii_start();
    if text.len() <= MOST_VALUES || !matches!(text[0], b'{' | b'[') {
        return Ok(());
    }
    let (mut bytes, mut is_quoted, mut count) = (text.iter(), false, 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'\\' => drop(bytes.next()),
            b',' | b'[' | b'{' if !is_quoted => count += 1,
            _ => {}
        }
    }
    if count > MOST_VALUES { Err(Error::TooManyValues) } else { Ok(()) }
}

/// The members of an object. Of two with one name, the last wins.
pub fn members(text: &[u8]) -> Result<BTreeMap<String, &RawValue>, Error> {
    object(parse(text)?).ok_or(Error::NotAnObject)
}

fn object(value: &RawValue) -> Option<BTreeMap<String, &RawValue>> {
    let members: BTreeMap<Text, &RawValue> = serde_json::from_str(value.get()).ok()?;
    Some(members.into_iter().map(|(name, value)| (name.0, value)).collect())
}

/// The content of a string; `None` for any other value.
pub fn string(value: &RawValue) -> Option<String> {
    value.get().starts_with('"').then(|| serde_json::from_str::<Text>(value.get()).ok())?.map(|text| text.0)
}

/// Compact, with sorted keys and HTML escaping.
pub fn canonical(value: &RawValue) -> String {
    canonical_with(value, Html::Escaped)
}

pub fn canonical_with(value: &RawValue, html: Html) -> String {
    written(value, Style { html, fraction })
}

/// What a Go program decodes numbers into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numbers {
    /// `json.Number`, which keeps the text.
    Text,
    /// `float64`, integers too.
    Floats,
}

/// Like [`canonical`], as such a program writes it again.
pub fn recoded(value: &RawValue, numbers: Numbers) -> String {
    let fraction = match numbers {
        Numbers::Text => |_: &str| None,
        Numbers::Floats => |text: &str| text.parse().ok().filter(|value: &f64| value.is_finite()),
    };
    written(value, Style { html: Html::Escaped, fraction })
}

#[derive(Clone, Copy)]
struct Style {
    html: Html,
    /// The value of a number that is to be written anew.
    fraction: fn(&str) -> Option<f64>,
}

fn written(value: &RawValue, style: Style) -> String {
    let mut out = Vec::with_capacity(value.get().len());
    write(&mut out, value, style, 0);
    String::from_utf8_lossy(&out).into_owned()
}

/// A value as a Secret holds it: strings raw, null empty, numbers in plain decimal and the rest canonical.
pub fn as_text(value: &RawValue) -> Vec<u8> {
    match value.get() {
        "null" => String::new(),
        text => string(value).or_else(|| Some(fraction(text)?.to_string())).unwrap_or_else(|| canonical(value)),
    }
    .into_bytes()
}

/// The value of a number that is not written as an integer, if a float can hold it.
fn fraction(text: &str) -> Option<f64> {
    text.parse().ok().filter(|value: &f64| value.is_finite() && text.contains(['.', 'e', 'E']))
}

fn write(out: &mut Vec<u8>, value: &RawValue, style: Style, depth: usize) {
    let text = value.get();
    let opens = |bracket| depth < MAX_DEPTH && text.starts_with(bracket);
    if let Some(members) = opens('{').then(|| object(value)).flatten() {
        out.push(b'{');
        for (index, (name, member)) in members.into_iter().enumerate() {
            out.extend((index > 0).then_some(b','));
            write_string(out, name.as_bytes(), style.html);
            out.push(b':');
            write(out, member, style, depth + 1);
        }
        out.push(b'}');
    } else if let Some(Ok(items)) = opens('[').then(|| serde_json::from_str::<Vec<&RawValue>>(text)) {
        out.push(b'[');
        for (index, item) in items.into_iter().enumerate() {
            out.extend((index > 0).then_some(b','));
            write(out, item, style, depth + 1);
        }
        out.push(b']');
    } else if let Some(string) = string(value) {
        write_string(out, string.as_bytes(), style.html);
    } else if let Some(number) = (style.fraction)(text) {
        out.extend(float::json(number).bytes());
    } else {
        out.extend(text.bytes());
    }
}

/// Appends a quoted string. As in Go, each byte that is not UTF-8 becomes `\ufffd`.
pub fn write_string(out: &mut Vec<u8>, mut text: &[u8], html: Html) {
    const PLAIN: [bool; 256] = {
        let (mut plain, mut byte) = ([false; 256], b' ');
        while byte.is_ascii() {
            plain[byte as usize] = !matches!(byte, b'"' | b'\\' | b'<' | b'>' | b'&');
            byte += 1;
        }
        plain
    };
    out.push(b'"');
    while let Some(special) = text.iter().position(|&byte| !PLAIN[usize::from(byte)]) {
        out.extend_from_slice(&text[..special]);
        text = &text[special..];
        let c = text[..text.len().min(4)].utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next());
        let bytes = text.split_off(..c.map_or(1, char::len_utf8)).unwrap_or_default();
        match c {
            None => out.extend(br"\ufffd"),
            Some('"' | '\\') => out.extend([b'\\', bytes[0]]),
            Some('\u{8}' | '\t' | '\n' | '\u{c}' | '\r') => out.extend([b'\\', b"btn fr"[usize::from(bytes[0] - 8)]]),
            Some('<' | '>' | '&') if html == Html::Literal => out.extend(bytes),
            Some(c @ ('\0'..='\x7f' | '\u{2028}' | '\u{2029}')) => {
                out.extend(br"\u");
                out.extend([12, 8, 4, 0].map(|shift| b"0123456789abcdef"[c as usize >> shift & 15]));
            }
            Some(_) => out.extend(bytes),
        }
    }
    out.extend_from_slice(text);
    out.push(b'"');
}

/// A string in which an unpaired surrogate reads as U+FFFD, where `String` would refuse it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Text(String);

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(Text(String::new()))
    }
}

impl Visitor<'_> for Text {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(mut self, bytes: &[u8]) -> Result<Self, E> {
        for chunk in bytes.utf8_chunks() {
            self.0.push_str(chunk.valid());
            // A surrogate arrives as three invalid bytes, of which only the first is 0xED.
            self.0.extend((chunk.invalid() == [0xed]).then_some(char::REPLACEMENT_CHARACTER));
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_become_text_with_their_digits() {
        for (json, text) in [
            (r#""a\n<\ud800""#, "a\n<\u{fffd}"),
            ("null", ""),
            ("true", "true"),
            ("123456789012345678901234567890", "123456789012345678901234567890"),
            ("1.50", "1.5"),
            ("1e21", "1000000000000000000000"),
            (r#" {"b": [1e3, null], "a": 1, "a": "<é>"} "#, r#"{"a":"\u003cé\u003e","b":[1000,null]}"#),
        ] {
            assert_eq!(as_text(parse(json.as_bytes()).unwrap()), text.as_bytes());
        }
    }

    #[test]
    fn members_need_an_object() {
        assert_eq!(members(br#"{"a": [ 1 ]}"#).unwrap()["a"].get(), "[ 1 ]");
        assert_eq!(members(b"[]").unwrap_err(), Error::NotAnObject);
        assert_eq!(members(b"{hunter2").unwrap_err(), Error::Json { line: 1, column: 2 });
    }

    #[test]
    fn deep_nesting_does_not_exhaust_the_stack() {
        let deep = "[".repeat(20_000) + &"]".repeat(20_000);
        assert_eq!(canonical(parse(deep.as_bytes()).unwrap()), deep);
    }
}
