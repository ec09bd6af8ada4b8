//! Builds template values from the events of a YAML parser.

use std::collections::HashMap;

use bursar_gocompat::{base64, float};
use serde_saphyr::granit_parser::{Event, Options, Parser, ScalarStyle, ScanError, Span};

use super::scalar::{self, Plain};
use crate::{
    error::{Because, Cause, Result},
    format, json,
    run::Run,
    unicode,
    value::{Entries, ListKind, MapKind, Text, Value},
};

/// The first document of the text.
pub fn decode(run: &Run, text: &[u8]) -> Result<Value> {
    run.spend(text.len() / 32)?;
    let text = str::from_utf8(text).because("invalid YAML: it is not UTF-8")?;
    if !text.chars().all(is_readable) {
        return Err("invalid YAML: it holds a control character".into());
    }
    let mut options = Options::default();
    options.strict_indentation = false;
    options.block_scalar_eof_without_line_feed = true;
    options.block_scalar_indent_at_least_one = true;
    options.emit_comments = false;
    let events = Parser::new_from_str_with_options(text.strip_prefix('\u{feff}').unwrap_or(text), options);
    let mut reader = Reader { run, events, anchors: HashMap::new() };
    loop {
        match reader.next()? {
            Event::StreamStart { .. } | Event::DocumentStart { .. } => {}
            Event::StreamEnd { .. } => return Ok(Value::Nil),
            event => return reader.node(event, 0),
        }
    }
}

pub fn is_readable(c: char) -> bool {
    matches!(c, '\t' | '\n' | '\r' | ' '..='~' | '\u{85}' | '\u{a0}'..='\u{fffd}' | '\u{10000}'..)
}

/// A scalar where a string is needed. Go gives a float only single precision here.
pub fn scalar_text(run: &Run, value: &Value) -> Result<Text> {
    match value {
        Value::Nil => Ok(Text::default()),
        Value::Text(text) => Ok(text.clone()),
        Value::Float(number) => run.bytes(float::format((*number as f32).to_string().parse().unwrap_or(*number))),
        Value::List(_) | Value::Map(_) => Err(value.is_not("a YAML string; pass values through `quote` or `toJson`")),
        _ => run.bytes(format::display(run, value)?),
    }
}

struct Reader<'a, I> {
    run: &'a Run,
    events: I,
    anchors: HashMap<usize, Value>,
}

impl<'t, I: Iterator<Item = Result<(Event<'t>, Span), ScanError>>> Reader<'_, I> {
    fn next(&mut self) -> Result<Event<'t>> {
        match self.events.next().ok_or("invalid YAML: it ends early")? {
            Ok((event, _)) => Ok(event),
            Err(error) => Err(Cause::Yaml { line: error.marker().line(), column: error.marker().col() + 1 }.into()),
        }
    }

    fn node(&mut self, event: Event, depth: usize) -> Result<Value> {
        self.run.visit(depth)?;
        let (value, anchor) = match event {
            Event::Alias { anchor_id, .. } => {
                return self
                    .anchors
                    .get(&anchor_id)
                    .ok_or("invalid YAML: an anchor holds itself")?
                    .deep_copy(self.run, depth);
            }
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let tag = tag.as_ref().map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:").unwrap_or_default());
                (self.scalar(&value, matches!(style, ScalarStyle::Plain { .. }), tag.as_deref())?, anchor_id)
            }
            Event::SequenceStart { anchor_id, .. } => (self.sequence(depth)?, anchor_id),
            Event::MappingStart { anchor_id, .. } => (self.mapping(depth)?, anchor_id),
            _ => return Err("invalid YAML".into()),
        };
        if anchor != 0 {
            self.anchors.insert(anchor, value.clone());
        }
        Ok(value)
    }

    fn sequence(&mut self, depth: usize) -> Result<Value> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd { .. } => return self.run.list(ListKind::Any, items),
                event => items.push(self.node(event, depth + 1)?),
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Value> {
        let mut entries = Entries::new();
        loop {
            let key = match self.next()? {
                Event::MappingEnd { .. } => return self.run.map(MapKind::Any, entries),
                Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. } if value == "<<" => None,
                event => Some(self.node(event, depth + 1)?),
            };
            let value = self.next().and_then(|event| self.node(event, depth + 1))?;
            match key {
                None => merge(&mut entries, &value)?,
                Some(Value::Nil | Value::List(_) | Value::Map(_)) => {
                    return Err("a YAML key is null, a list or a map".into());
                }
                Some(key) => drop(entries.insert(scalar_text(self.run, &key)?, value)),
            }
        }
    }

    fn scalar(&self, text: &str, plain: bool, tag: Option<&str>) -> Result<Value> {
        let meaning = match tag {
            Some("binary") => return self.run.text(unicode::repair(&base64::decode_std(text.as_bytes())?).as_bytes()),
            Some(tag @ ("null" | "bool" | "int" | "float")) => match (tag, scalar::resolve(text)) {
                ("float", Plain::Int(value)) => Plain::Float(value as f64),
                ("null", meaning @ Plain::Null)
                | ("bool", meaning @ Plain::Bool(_))
                | ("int", meaning @ Plain::Int(_))
                | ("float", meaning @ Plain::Float(_)) => meaning,
                _ => return Err("a YAML value does not fit its tag".into()),
            },
            None if plain => scalar::resolve(text),
            _ => Plain::Text,
        };
        let is_integer = || !text.contains(['.', 'e', 'E', '_', '+']) && !text.trim_start_matches('-').starts_with('0');
        match meaning {
            Plain::Null => Ok(Value::Nil),
            Plain::Bool(value) => Ok(Value::Bool(value)),
            Plain::Int(value) => json::integer(self.run, value.to_string().as_bytes(), value as f64),
            Plain::Float(value) if !value.is_finite() => Err("a YAML number is infinite or NaN".into()),
            Plain::Float(value) if tag.is_none() && is_integer() => json::integer(self.run, text.as_bytes(), value),
            Plain::Float(value) => Ok(Value::Float(value)),
            Plain::Text => self.run.text(text),
        }
    }
}

/// `<<`: a map, or a list of maps of which the first wins.
fn merge(entries: &mut Entries, value: &Value) -> Result<()> {
    let sources = if let Value::List(list) = value { list.items().clone() } else { vec![value.clone()] };
    for source in sources.iter().rev() {
        let Value::Map(map) = source else { return Err("a YAML merge needs maps".into()) };
        entries.extend(map.entries().clone());
    }
    Ok(())
}
