//! Cutting, joining and padding strings. Lengths and offsets count bytes, as in Go.

use bstr::ByteSlice;

use super::{Call, Definition, INT, Param::*, fixed, variadic};
use crate::{
    error::Result,
    format,
    run::{Run, check_length},
    unicode,
    value::{ListKind, MapKind, Text, Value},
};

pub const FUNCTIONS: &[Definition] = &[
    fixed("hello", &[], |c| c.text("Hello!")),
    fixed("trim", &[Str], |c| c.part(0, c.str(0).trim_with(char::is_whitespace))),
    fixed("trimAll trimall", &[Str, Str], |c| {
        let mut set: Vec<_> = unicode::chars(c.str(0)).collect();
        set.sort_unstable();
        c.part(1, c.str(1).trim_with(|c| set.binary_search(&c).is_ok()))
    }),
    fixed("trimPrefix", &[Str, Str], |c| c.part(1, c.str(1).strip_prefix(c.str(0)).unwrap_or(c.str(1)))),
    fixed("trimSuffix", &[Str, Str], |c| c.part(1, c.str(1).strip_suffix(c.str(0)).unwrap_or(c.str(1)))),
    fixed("contains", &[Str, Str], |c| Ok(c.str(1).contains_str(c.str(0)).into())),
    fixed("hasPrefix", &[Str, Str], |c| Ok(c.str(1).starts_with(c.str(0)).into())),
    fixed("hasSuffix", &[Str, Str], |c| Ok(c.str(1).ends_with(c.str(0)).into())),
    fixed("trunc", &[INT, Str], |c| {
        let text = c.str(1);
        let length = text.len().min(c.int(0).unsigned_abs() as usize);
        c.part(1, if c.int(0) < 0 { &text[text.len() - length..] } else { &text[..length] })
    }),
    fixed("substr", &[INT, INT, Str], |c| {
        let text = c.str(2);
        let part = match (usize::try_from(c.int(0)), c.int(1) as usize) {
            (Ok(start), end) => text.get(start..end.min(text.len())),
            (Err(_), end) => text.get(..end),
        };
        c.part(2, part.ok_or("the range is outside the string")?)
    }),
    fixed("abbrev", &[INT, Str], |c| c.text(abbreviate(c.str(1), 0, c.int(0)))),
    fixed("abbrevboth", &[INT, INT, Str], |c| c.text(abbreviate(c.str(2), c.int(0), c.int(1)))),
    fixed("repeat", &[INT, Str], |c| {
        check_length(c.count(0)?.saturating_mul(c.str(1).len()))?;
        c.text(c.str(1).repeat(c.count(0)?))
    }),
    fixed("replace", &[Str, Str, Str], |c| match (c.str(0), c.str(2)) {
        ([], text) => c.text(join([&[][..]].into_iter().chain(split(text, &[], -1)).chain([&[][..]]), c.str(1))?),
        (&[old], text) => c.text(join(text.split(|&byte| byte == old), c.str(1))?),
        (old, text) => c.text(join(text.split_str(old), c.str(1))?),
    }),
    fixed("indent", &[INT, Str], |c| c.text(&indent(c)?[1..])),
    fixed("nindent", &[INT, Str], |c| c.text(indent(c)?)),
    fixed("wrap", &[INT, Str], |c| c.text(join(wrap(c.str(1), c.int(0), false), b"\n")?)),
    fixed("wrapWith", &[INT, Str, Str], |c| {
        c.text(join(wrap(c.str(2), c.int(0), true), if c.str(1).is_empty() { b"\n" } else { c.str(1) })?)
    }),
    // These two take each byte for a Latin-1 character, as Sprig does.
    fixed("nospace", &[Str], |c| match c.str(0).iter().map(|&byte| char::from(byte)) {
        chars if chars.clone().any(char::is_whitespace) => {
            c.text(chars.filter(|c| !c.is_whitespace()).collect::<String>())
        }
        _ => Ok(c.args[0].clone()),
    }),
    fixed("initials", &[Str], |c| {
        let words = c.str(0).split(|&byte| char::from(byte).is_whitespace());
        c.text(words.filter_map(|word| Some(char::from(*word.first()?))).collect::<String>())
    }),
    fixed("plural", &[Str, Str, INT], |c| Ok(c.args[usize::from(c.int(2) != 1)].clone())),
    variadic("quote", &[], Any, |c| words(c, |out, text| format::quote(out, text, b'"', false))),
    variadic("squote", &[], Any, |c| words(c, |out, text| out.extend([b"'", text, b"'"].concat()))),
    variadic("cat", &[], Any, |c| words(c, |out, text| out.extend(text))),
    fixed("toString", &[Any], |c| to_text(c.run, &c.args[0]).map(Value::Text)),
    fixed("toStrings", &[Any], |c| match &c.args[0] {
        Value::List(list) if list.kind == ListKind::Strings => Ok(c.args[0].clone()),
        value => c.run.list(ListKind::Strings, to_texts(c.run, value)?.into_iter().map(Value::Text)),
    }),
    fixed("join", &[Str, Any], |c| c.text(join(to_texts(c.run, &c.args[1])?.iter().map(|text| &**text), c.str(0))?)),
    fixed("splitList", &[Str, Str], |c| c.run.strings(split(c.str(1), c.str(0), -1))),
    fixed("split", &[Str, Str], |c| numbered(c.run, split(c.str(1), c.str(0), -1))),
    fixed("splitn", &[Str, INT, Str], |c| numbered(c.run, split(c.str(2), c.str(0), c.int(1)))),
];

pub fn to_text(run: &Run, value: &Value) -> Result<Text> {
    value.as_text().cloned().map_or_else(|| run.bytes(format::display(run, value)?), Ok)
}

/// The items of a list, or the value itself, as strings. Nil is left out.
pub fn to_texts(run: &Run, value: &Value) -> Result<Vec<Text>> {
    let convert = |items: &[Value]| {
        run.spend(items.len() / 8)?;
        items.iter().filter(|item| !item.is_nil()).map(|item| to_text(run, item)).collect()
    };
    if let Value::List(list) = value { convert(&list.items()) } else { convert(std::slice::from_ref(value)) }
}

fn join<'a>(parts: impl IntoIterator<Item = &'a [u8]>, separator: &[u8]) -> Result<Vec<u8>> {
    let mut out = Vec::with_capacity(56);
    for (index, part) in parts.into_iter().enumerate() {
        out.extend_from_slice(if index > 0 { separator } else { &[] });
        out.extend_from_slice(part);
        check_length(out.len())?;
    }
    Ok(out)
}

/// At most `most` parts, unless that is negative. An empty separator cuts between characters.
fn split<'a>(text: &'a [u8], separator: &'a [u8], most: i64) -> impl Iterator<Item = &'a [u8]> {
    let mut rest = Some(text).filter(|text| !text.is_empty() || !separator.is_empty());
    (1..=most as u64).map_while(move |number| {
        let text = rest.take()?;
        let cut = match separator {
            _ if number == most as u64 => None,
            [] => Some(text.split_at(unicode::runes(text).next()?.1.len())).filter(|(_, tail)| !tail.is_empty()),
            &[byte] => text.find_byte(byte).map(|at| (&text[..at], &text[at + 1..])),
            _ => text.split_once_str(separator),
        };
        rest = cut.map(|(_, tail)| tail);
        Some(cut.map_or(text, |(part, _)| part))
    })
}

fn numbered<'a>(run: &Run, parts: impl Iterator<Item = &'a [u8]>) -> Result<Value> {
    let entries = parts.enumerate().map(|(index, part)| Ok((run.bytes(format!("_{index}"))?, run.text(part)?)));
    run.map(MapKind::Strings, entries.collect::<Result<_>>()?)
}

fn words(c: &Call, write: fn(&mut Vec<u8>, &[u8])) -> Result<Value> {
    let mut out = Vec::new();
    for (index, value) in c.args.iter().filter(|value| !value.is_nil()).enumerate() {
        out.extend((index > 0).then_some(b' '));
        write(&mut out, &format::display(c.run, value)?);
        check_length(out.len())?;
    }
    c.text(out)
}

/// With a line break ahead of the first line too.
fn indent(c: &Call) -> Result<Vec<u8>> {
    check_length(c.count(0)?)?;
    let separator = [b"\n".to_vec(), b" ".repeat(c.count(0)?)].concat();
    join([&[][..]].into_iter().chain(c.str(1).split_str("\n")), &separator)
}

/// At most `width` bytes from around `offset`, with `...` for what is left out.
fn abbreviate(text: &[u8], offset: i64, width: i64) -> Vec<u8> {
    if width < if offset > 0 { 7 } else { 4 } || text.len() <= width as usize {
        return text.into();
    }
    let room = width as usize - 3;
    match (offset.max(0) as usize).min(text.len() - room) {
        ..=4 => [&text[..room], b"..."].concat(),
        start if start + room < text.len() => [b"...", &text[start..start + room - 3], b"..."].concat(),
        start => [b"...", &text[start..]].concat(),
    }
}

fn wrap(text: &[u8], width: i64, breaks_words: bool) -> impl Iterator<Item = &[u8]> {
    let (width, mut rest) = (width.max(1) as usize, Some(text));
    std::iter::from_fn(move || {
        let mut text = rest.take()?;
        while text.len() > width && text[0] == b' ' {
            text = &text[1..];
        }
        let cut = text.get(..=width).and_then(|window| match window.rfind_byte(b' ') {
            Some(space) => Some((&text[..space], &text[space + 1..])),
            None if breaks_words => Some(text.split_at(width)),
            None => text.split_once_str(" "),
        });
        rest = cut.map(|(_, tail)| tail);
        Some(cut.map_or(text, |(line, _)| line))
    })
}
