//! Template values to and from JSON, as Go's `encoding/json` has them, except that integers keep their digits.

use bstr::ByteSlice;
use bursar_gocompat::{
    float,
    json::{self, Html},
};

use crate::{
    error::Result,
    format, number,
    run::{Run, check_length},
    unicode,
    value::{Entries, ListKind, MapKind, Value},
};

/// What Go makes of a text. A number too large for a float reads as nil, and the rest is still decoded.
pub struct Decoded {
    pub value: Value,
    pub overflowed: bool,
}

pub fn decode(run: &Run, text: &[u8]) -> Result<Decoded> {
    let text = unicode::repair(text);
    if text.starts_with('\u{feff}') {
        return Err("invalid JSON: it starts with a byte order mark".into());
    }
    let mut reader = Reader { run, rest: json::parse(text.as_bytes())?.get().as_bytes(), overflowed: false };
    Ok(Decoded { value: reader.value(0)?, overflowed: reader.overflowed })
}

/// An integer of JSON or YAML. Below a million a float prints the same digits.
pub fn integer(run: &Run, digits: &[u8], value: f64) -> Result<Value> {
    if value.abs() < 1e6 { Ok(Value::Float(value)) } else { run.bytes(digits).map(Value::Digits) }
}

/// Walks text that is known to be valid JSON.
struct Reader<'a> {
    run: &'a Run,
    rest: &'a [u8],
    overflowed: bool,
}

impl<'a> Reader<'a> {
    fn take(&mut self, length: usize) -> &'a [u8] {
        self.rest.split_off(..length).unwrap_or_default()
    }

    /// Skips to the next value. At the end of a container, leaves it and returns false.
    fn more(&mut self) -> bool {
        self.take(self.rest.iter().take_while(|byte| matches!(byte, 0..=b' ' | b',' | b':')).count());
        matches!(self.rest, [] | [b']' | b'}', ..]).then(|| self.take(1)).is_none()
    }

    fn value(&mut self, depth: usize) -> Result<Value> {
        self.run.visit(depth)?;
        match self.rest.first() {
            Some(b'"') => self.run.text(self.string()?),
            Some(b'[') => {
                self.take(1);
                let mut items = Vec::new();
                while self.more() {
                    items.push(self.value(depth + 1)?);
                }
                self.run.list(ListKind::Any, items)
            }
            Some(b'{') => {
                self.take(1);
                let mut entries = Entries::new();
                while self.more() {
                    let key = self.run.bytes(self.string()?)?;
                    self.more();
                    entries.insert(key, self.value(depth + 1)?);
                }
                self.run.map(MapKind::Any, entries)
            }
            _ => self.word(),
        }
    }

    fn word(&mut self) -> Result<Value> {
        let word =
            self.take(self.rest.iter().take_while(|byte| !matches!(byte, 0..=b' ' | b',' | b']' | b'}')).count());
        match word {
            b"null" => Ok(Value::Nil),
            b"true" | b"false" => Ok(Value::Bool(word == b"true")),
            _ => match number::parse_float(word) {
                Some(value) if word.iter().any(|byte| matches!(byte, b'.' | b'e' | b'E')) => Ok(Value::Float(value)),
                Some(value) => integer(self.run, word, value),
                None => {
                    self.overflowed = true;
                    Ok(Value::Nil)
                }
            },
        }
    }

    fn string(&mut self) -> Result<Vec<u8>> {
        let (mut end, mut escapes) = (1, false);
        loop {
            end += self.rest[end..].find_byteset(b"\"\\").ok_or("invalid JSON")?;
            if self.rest[end] == b'"' {
                break;
            }
            (end, escapes) = (end + 2, true);
        }
        let quoted = self.take(end + 1);
        if !escapes {
            return Ok(quoted[1..end].to_vec());
        }
        // The short way fails only on an unpaired surrogate.
        let string = serde_json::from_slice(quoted).ok().or_else(|| json::string(json::parse(quoted).ok()?));
        Ok(string.ok_or("invalid JSON")?.into_bytes())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Compact,
    /// Indented by two spaces.
    Pretty,
    /// Compact, without escapes for `<`, `>` and `&`.
    Raw,
}

pub fn encode(run: &Run, value: &Value, style: Style) -> Result<Vec<u8>> {
    let mut writer = Writer { run, style, out: Vec::with_capacity(64) };
    writer.value(value, 0)?;
    Ok(writer.out)
}

struct Writer<'a> {
    run: &'a Run,
    style: Style,
    out: Vec<u8>,
}

impl Writer<'_> {
    fn value(&mut self, value: &Value, depth: usize) -> Result<()> {
        self.run.visit(depth)?;
        check_length(self.out.len())?;
        match value {
            Value::List(list) if !list.nil => {
                self.members(*b"[]", list.items().iter().map(|item| (None, item)), depth)?
            }
            Value::Map(map) if map.kind != MapKind::Nil => {
                self.members(*b"{}", map.entries().iter().map(|(key, item)| (Some(&**key), item)), depth)?;
            }
            Value::Certificate { cert, key } => {
                let [cert, key] = [cert, key].map(|text| Value::Text(text.clone()));
                self.members(*b"{}", [(Some(&b"Cert"[..]), &cert), (Some(b"Key"), &key)].into_iter(), depth)?;
            }
            Value::Nil | Value::List(_) | Value::Map(_) => self.out.extend(b"null"),
            Value::Int(number, _) => self.out.extend(number.to_string().bytes()),
            Value::Float(number) if number.is_finite() => self.out.extend(float::json(*number).bytes()),
            Value::Float(_) | Value::Complex(..) => return Err("JSON has no NaN, infinity or complex numbers".into()),
            Value::Bool(_) | Value::Digits(_) => self.out.extend(format::display(self.run, value)?.iter()),
            Value::Time(time) => match time.format(b"2006-01-02T15:04:05.999999999Z07:00") {
                text if text[0] != b'-' && text[4] == b'-' => self.string(&text),
                _ => return Err("JSON has only the years 0 to 9999".into()),
            },
            Value::Text(_) | Value::Version(_) => self.string(&format::display(self.run, value)?),
        }
        Ok(())
    }

    fn string(&mut self, text: &[u8]) {
        self.out.reserve(text.len() + text.len() / 16 + 8);
        json::write_string(&mut self.out, text, if self.style == Style::Raw { Html::Literal } else { Html::Escaped });
    }

    fn members<'v>(
        &mut self,
        [open, close]: [u8; 2],
        members: impl ExactSizeIterator<Item = (Option<&'v [u8]>, &'v Value)>,
        depth: usize,
    ) -> Result<()> {
        let count = members.len();
        self.out.push(open);
        for (index, (key, value)) in members.enumerate() {
            self.line(depth + 1);
            if let Some(key) = key {
                self.string(key);
                self.out.extend(if self.style == Style::Pretty { &b": "[..] } else { b":" });
            }
            self.value(value, depth + 1)?;
            if index + 1 < count { self.out.push(b',') } else { self.line(depth) }
        }
        self.out.push(close);
        Ok(())
    }

    fn line(&mut self, depth: usize) {
        if self.style == Style::Pretty {
            self.out.push(b'\n');
            self.out.resize(self.out.len() + 2 * depth, b' ');
        }
    }
}
