//! Writes YAML with the bytes that Go gives: its order of keys, choice of quotes and folding at column 80.

use std::{borrow::Cow, cmp::Ordering};

use bstr::ByteSlice;
use bursar_gocompat::float;

use super::{read::is_readable, scalar};
use crate::{
    error::Result,
    json::{self, Style},
    run::{Run, check_length},
    unicode,
    value::{MapKind, Value},
};

const WIDTH: usize = 80;
const LONGEST_SIMPLE_KEY: usize = 128;

/// Without the last line break.
pub fn encode(run: &Run, value: &Value) -> Result<Vec<u8>> {
    let mut writer = Writer { run, out: String::with_capacity(128), column: 0, blank: true };
    writer.node(value, Place::Root, 0)?;
    if writer.out.ends_with('\n') {
        writer.out.pop();
    }
    Ok(writer.out.into_bytes())
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Root,
    /// After the `key:` at this indentation.
    Member(usize),
    /// After the `-`, `?` or lone `:` at this indentation.
    Item(usize),
}

struct Writer<'a> {
    run: &'a Run,
    out: String,
    column: usize,
    /// Whether the line holds only indentation and the marks of items so far.
    blank: bool,
}

impl Writer<'_> {
    fn put(&mut self, text: &str) {
        self.out.push_str(text);
        self.column += text.chars().count();
        self.blank = false;
    }

    fn put_char(&mut self, c: char) {
        self.out.push(c);
        self.blank = is_break(c);
        self.column = if self.blank { 0 } else { self.column + 1 };
    }

    /// Moves to this column, on a new line unless the current one is still blank.
    fn indent(&mut self, column: usize) -> Result<()> {
        if !self.blank || self.column > column {
            self.put_char('\n');
        }
        self.out.extend(std::iter::repeat_n(' ', column - self.column));
        self.column = column;
        check_length(self.out.len())
    }

    fn item(&mut self, mark: &str, value: &Value, column: usize, depth: usize) -> Result<()> {
        self.indent(column)?;
        self.put(mark);
        self.blank = true;
        self.node(value, Place::Item(column), depth + 1)
    }

    fn node(&mut self, value: &Value, place: Place, depth: usize) -> Result<()> {
        self.run.visit(depth)?;
        let inner = match place {
            Place::Root => 0,
            Place::Member(column) | Place::Item(column) => column + 2,
        };
        match value {
            Value::List(list) if value.is_true() => {
                let column = if let Place::Member(column) = place { column } else { inner };
                list.items().iter().try_for_each(|item| self.item("-", item, column, depth))
            }
            Value::Map(map) if value.is_true() => {
                let entries = map.entries();
                if entries.keys().any(|key| key.contains_str("\u{85}")) {
                    return Err("a YAML key cannot hold U+0085".into());
                }
                let mut members =
                    entries.iter().map(|(key, value)| Ok((through_json(key)?, value))).collect::<Result<Vec<_>>>()?;
                sort(&mut members);
                members.iter().try_for_each(|(key, value)| self.member(key, value, inner, depth))
            }
            Value::Time(_) | Value::Version(_) | Value::Certificate { .. } => {
                let plain = json::decode(self.run, &json::encode(self.run, value, Style::Raw)?)?.value;
                self.node(&plain, place, depth)
            }
            _ => {
                self.put(if place == Place::Root { "" } else { " " });
                self.scalar(value, inner.max(2))
            }
        }
    }

    fn member(&mut self, key: &str, value: &Value, column: usize, depth: usize) -> Result<()> {
        if key.len() > LONGEST_SIMPLE_KEY || key.contains(is_break) {
            self.item("?", &self.run.text(key)?, column, depth)?;
            return self.item(":", value, column, depth);
        }
        self.indent(column)?;
        self.string(key, None)?;
        self.put(":");
        self.node(value, Place::Member(column), depth + 1)
    }

    fn scalar(&mut self, value: &Value, column: usize) -> Result<()> {
        match value {
            Value::Text(text) => return self.string(&through_json(text)?, Some(column)),
            Value::Map(map) if map.kind != MapKind::Nil => self.put("{}"),
            Value::Float(number) if number.is_finite() => match scalar::resolve(&float::json(*number)) {
                scalar::Plain::Int(whole) => self.put(&whole.to_string()),
                _ => self.put(&float::format(*number)),
            },
            _ => self.put(&String::from_utf8_lossy(&json::encode(self.run, value, Style::Raw)?)),
        }
        Ok(())
    }

    /// `fold` is the indentation of further lines; a key has none.
    fn string(&mut self, text: &str, fold: Option<usize>) -> Result<()> {
        let follows = |first: fn(char) -> bool, second: fn(char) -> bool| {
            text.chars().zip(text.chars().skip(1)).any(|(a, b)| first(a) && second(b))
        };
        let breaks = text.contains(is_break);
        let needs_escapes = !text.chars().all(is_printable) || (breaks && follows(|c| c == ' ', is_break));
        match fold {
            _ if needs_escapes => self.double_quoted(text, fold),
            Some(column) if text.contains('\n') && !text.ends_with(' ') => self.literal(text, column),
            _ if text.contains('\n') || scalar::is_ambiguous(text) || (breaks && follows(is_break, |c| c == ' ')) => {
                self.double_quoted(text, fold)
            }
            _ if breaks || !can_be_plain(text) => {
                self.put("'");
                self.folded(&text.replace('\'', "''"), fold)?;
                self.put("'");
                Ok(())
            }
            _ => self.folded(text, fold),
        }
    }

    /// Breaks a long line at a single space.
    fn folded(&mut self, text: &str, fold: Option<usize>) -> Result<()> {
        if !text.contains(|c| c == ' ' || is_break(c)) {
            self.put(text);
            return Ok(());
        }
        for (at, c) in text.char_indices() {
            let lone_space =
                || at > 0 && !text[..at].ends_with(' ') && !matches!(text.as_bytes().get(at + 1), None | Some(b' '));
            match fold {
                Some(column) if c == ' ' && self.column > WIDTH && lone_space() => self.indent(column)?,
                _ => self.put_indented(c, fold.filter(|_| at > 0))?,
            }
        }
        Ok(())
    }

    fn put_indented(&mut self, c: char, column: Option<usize>) -> Result<()> {
        if let Some(column) = column.filter(|_| self.column == 0 && !is_break(c)) {
            self.indent(column)?;
        }
        self.put_char(c);
        Ok(())
    }

    fn literal(&mut self, text: &str, column: usize) -> Result<()> {
        self.put(if text.starts_with(|c| c == ' ' || is_break(c)) { "|2" } else { "|" });
        self.put(match text.strip_suffix(is_break) {
            None => "-",
            Some(rest) if rest.is_empty() || rest.ends_with(is_break) => "+",
            Some(_) => "",
        });
        self.put_char('\n');
        text.chars().try_for_each(|c| self.put_indented(c, Some(column)))
    }

    fn double_quoted(&mut self, text: &str, fold: Option<usize>) -> Result<()> {
        // Go escapes every character of a string that starts with a byte order mark.
        let escapes_all = text.starts_with('\u{feff}');
        self.put("\"");
        for (at, c) in text.char_indices() {
            let can_fold = || c == ' ' && at > 0 && at + 1 < text.len() && !text[..at].ends_with(' ');
            match fold {
                _ if escapes_all || !is_printable(c) || is_break(c) || c == '"' || c == '\\' => self.put(&escape(c)),
                Some(column) if self.column > WIDTH && can_fold() => {
                    self.indent(column)?;
                    self.put(if text[at + 1..].starts_with(' ') { "\\" } else { "" });
                }
                _ => self.put_char(c),
            }
        }
        self.put("\"");
        Ok(())
    }
}

fn is_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_printable(c: char) -> bool {
    matches!(c, '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}') && c != '\u{feff}'
}

fn can_be_plain(text: &str) -> bool {
    let marks = text.starts_with(|c| " #,[]{}&*!|>'\"%@`".contains(c)) || matches!(text, "-" | "?");
    !(marks
        || ["- ", "? ", "---", "..."].iter().any(|start| text.starts_with(start))
        || text.ends_with([' ', ':'])
        || text.contains(": ")
        || text.contains(" #"))
}

fn escape(c: char) -> String {
    const NAMED: &str = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{a0}\u{2028}\u{2029}";
    match NAMED.chars().zip("0abtnvfre\"\\N_LP".chars()).find(|&(named, _)| named == c) {
        Some((_, letter)) => format!("\\{letter}"),
        None if c <= '\u{ff}' => format!("\\x{:02X}", c as u32),
        None if c <= '\u{ffff}' => format!("\\u{:04X}", c as u32),
        None => format!("\\U{:08X}", c as u32),
    }
}

/// Go encodes a value as JSON and reads that as YAML, which refuses some characters and folds U+0085 as a line break.
fn through_json(text: &[u8]) -> Result<Cow<'_, str>> {
    let text = unicode::repair(text);
    if !text.chars().all(|c| c < ' ' || is_readable(c)) {
        return Err("YAML cannot hold a control character of this string".into());
    }
    if !text.contains('\u{85}') {
        return Ok(text);
    }
    let (mut folded, mut rest) = (String::new(), &*text);
    while let Some((line, tail)) = rest.split_once('\u{85}') {
        rest = tail.trim_start_matches([' ', '\u{85}']);
        let empty_lines = tail[..tail.len() - rest.len()].matches('\u{85}').count();
        folded.extend([line.trim_end_matches(' '), &"\n".repeat(empty_lines), if empty_lines == 0 { " " } else { "" }]);
    }
    Ok((folded + rest).into())
}

/// A merge sort of our own, because Go's order is not a total one and the standard sort may panic on such.
fn sort(members: &mut Vec<(Cow<str>, &Value)>) {
    if members.is_sorted_by(|a, b| natural_order(&a.0, &b.0).is_le()) {
        return;
    }
    let mut right = members.split_off(members.len() / 2);
    sort(members);
    sort(&mut right);
    let mut right = right.into_iter().peekable();
    for member in std::mem::take(members) {
        members.extend(std::iter::from_fn(|| right.next_if(|other| natural_order(&other.0, &member.0).is_lt())));
        members.push(member);
    }
    members.extend(right);
}

/// Decided at the first difference: other characters come before letters, and runs of digits compare as numbers.
fn natural_order(a: &str, b: &str) -> Ordering {
    let Some(((at, x), y)) = a.char_indices().zip(b.chars()).find(|((_, x), y)| x != y) else {
        return a.len().cmp(&b.len());
    };
    let letters = (unicode::is_letter(x), unicode::is_letter(y));
    if letters != (false, false) {
        return (letters.0, x).cmp(&(letters.1, y));
    }
    let inside_number = a[..at].chars().rev().take_while(char::is_ascii_digit).any(|digit| digit != '0');
    let number = |text: &str| {
        let digits = text[at..].bytes().take_while(u8::is_ascii_digit);
        digits.fold((i64::from(inside_number), 0), |(value, length), digit| {
            (value.wrapping_mul(10).wrapping_add((digit - b'0').into()), length + 1)
        })
    };
    (number(a), x).cmp(&(number(b), y))
}
