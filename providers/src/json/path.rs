//! Evaluates a gjson path: `a.b`, `l.1`, `l.#`, `l.#.k`, `l.#(k=="b").v`, wildcards, pipes and multipaths.

use bursar_gocompat::json::{self as go, Html};

use super::{modifier, query::Query, scan};
use crate::{Error, Result};

/// Bounds the recursion.
const MAX_PATH: usize = 512;
/// Bytes that one evaluation may look at or build. A short path can double its result at every step.
const MAX_WORK: usize = 64 << 20;

type Found = Result<Option<Vec<u8>>>;

/// The JSON text at `path`.
pub(super) fn get(json: &[u8], path: &str) -> Found {
    if path.len() > MAX_PATH {
        return Err(Error::misconfigured(format!("the property is longer than {MAX_PATH} bytes")));
    }
    let json = if begins_anew(path) { json.trim_ascii() } else { scan::root(json) };
    Walk { work: 0 }.get(json, path)
}

pub(super) struct Walk {
    work: usize,
}

/// What follows one part of a path.
#[derive(Clone, Copy)]
enum Rest<'a> {
    End,
    Dot(&'a str),
    Pipe(&'a str),
}

impl<'a> Rest<'a> {
    fn of(text: &'a str) -> Self {
        match (text.strip_prefix('.'), text.strip_prefix('|')) {
            (Some(path), _) => Self::Dot(path),
            (_, Some(path)) => Self::Pipe(path),
            _ => Self::End,
        }
    }
}

/// Whether the path's first part works on any value, not only inside an object or an array.
fn begins_anew(path: &str) -> bool {
    path.starts_with(['[', '{', '!']) || modifier::split(path).is_some()
}

/// Splits before the first of `stops` that is not escaped, nor inside brackets or quotes if `nested`.
pub(super) fn split<'a>(path: &'a str, stops: &[u8], nested: bool) -> (&'a str, &'a str) {
    let (bytes, mut at) = (path.as_bytes(), 0);
    while let Some(byte) = bytes.get(at) {
        at += match byte {
            _ if stops.contains(byte) => return path.split_at(at),
            b'\\' => 2,
            b'(' | b'[' | b'{' | b'"' if nested => scan::value_length(&bytes[at..]).unwrap_or(1),
            _ => 1,
        };
    }
    (path, "")
}

impl Walk {
    pub fn spend(&mut self, bytes: usize) -> Result<()> {
        self.work += bytes + 1;
        if self.work > MAX_WORK { Err(Error::content("the property takes too much work to evaluate")) } else { Ok(()) }
    }

    pub fn get(&mut self, json: &[u8], path: &str) -> Found {
        self.spend(json.len())?;
        if let Some((name, argument, rest)) = modifier::split(path) {
            let modified = modifier::apply(name, argument, json)?;
            return self.next(modified.as_deref(), Rest::of(rest));
        }
        if let Some(literal) = path.strip_prefix('!') {
            let is_number = literal.starts_with(|c: char| c == '-' || c.is_ascii_digit());
            let (literal, rest) = split(literal, if is_number { b"|" } else { b".|" }, true);
            if go::parse(literal.as_bytes()).is_ok() {
                return self.next(Some(literal.as_bytes()), Rest::of(rest));
            }
        }
        let (whole, rest) = split(path, b".|", true);
        match (whole.as_bytes(), json.first()) {
            ([b'[', .., b']'] | [b'{', .., b'}'], _) => {
                let built = self.multipath(json, whole)?;
                self.next(Some(&built), Rest::of(rest))
            }
            (_, Some(b'{')) => self.in_object(json, path),
            (_, Some(b'[')) => self.in_array(json, whole, Rest::of(rest)),
            _ => Ok(None),
        }
    }

    fn next(&mut self, value: Option<&[u8]>, rest: Rest) -> Found {
        match (value, rest) {
            (None, _) => Ok(None),
            (Some(value), Rest::End) => self.spend(value.len()).map(|()| Some(value.into())),
            (Some(value), Rest::Dot(path) | Rest::Pipe(path)) => self.get(value, path),
        }
    }

    /// The first member that matches, and under which the rest of the path does.
    fn in_object(&mut self, object: &[u8], path: &str) -> Found {
        let (pattern, rest) = split(path, b".|", false);
        for (name, value) in scan::members(object) {
            if self.matches(pattern, &scan::text(name))?
                && let Some(found) = self.next(Some(value), Rest::of(rest))?
            {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    fn in_array(&mut self, array: &[u8], part: &str, rest: Rest) -> Found {
        let mut items = scan::items(array);
        if part.bytes().all(|byte| byte.is_ascii_digit()) {
            return self.next(part.parse().ok().and_then(|index| items.nth(index)), rest);
        }
        match (part, rest) {
            ("#", Rest::Dot(_)) => return self.each(items.collect(), rest),
            ("#", _) => return self.next(Some(items.count().to_string().as_bytes()), rest),
            _ => {}
        }
        let Some(query) = Query::parse(part) else { return Ok(None) };
        let mut matching = Vec::new();
        for item in items {
            match (query.matches(self, item)?, query.all) {
                (true, true) => matching.push(item),
                (true, false) => return self.next(Some(item), rest),
                (false, _) => {}
            }
        }
        if query.all { self.each(matching, rest) } else { Ok(None) }
    }

    /// Applies the path up to the next pipe to each item, and what follows to the array of results.
    fn each(&mut self, items: Vec<&[u8]>, rest: Rest) -> Found {
        let Rest::Dot(path) = rest else { return self.next(Some(&scan::enclose(b"[]", items)), rest) };
        let (path, rest) = split(path, b"|", true);
        let found = items.into_iter().filter_map(|item| self.get(item, path).transpose());
        let found = scan::enclose(b"[]", found.collect::<Result<Vec<_>>>()?);
        self.next(Some(&found), Rest::of(rest))
    }

    /// `[a,b]` or `{a,"name":b}`, with its brackets.
    fn multipath(&mut self, json: &[u8], whole: &str) -> Result<Vec<u8>> {
        let (is_object, mut rest, mut parts) = (whole.starts_with('{'), &whole[1..whole.len() - 1], Vec::new());
        while !rest.is_empty() {
            let (selector, after) = split(rest, b",", true);
            rest = after.strip_prefix(',').unwrap_or_default();
            let (name, path) = match split(selector, b":@", true) {
                (name, path) if path.starts_with(':') => (Some(name), &path[1..]),
                _ => (None, selector),
            };
            let Some(value) = self.get(json, path)? else { continue };
            let mut part = Vec::new();
            if is_object {
                let last = path.rsplit(['.', '|']).next().filter(|last| !last.contains(['[', '{', '(', '#', '!']));
                let name = name.map_or_else(|| last.unwrap_or("_").into(), |name| scan::text(name.as_bytes()));
                go::write_string(&mut part, &name, Html::Escaped);
                part.push(b':');
            }
            part.extend(value);
            parts.push(part);
        }
        Ok(scan::enclose(if is_object { b"{}" } else { b"[]" }, parts))
    }

    /// `*` is any run of characters, `?` is one, and `\` makes the next one plain.
    pub fn matches(&mut self, pattern: &str, text: &[u8]) -> Result<bool> {
        if !pattern.contains(['*', '?', '\\']) {
            return Ok(pattern.as_bytes() == text);
        }
        let text = String::from_utf8_lossy(text);
        let (mut pattern, mut text) = (pattern.chars(), text.chars());
        let mut after_star = None;
        loop {
            self.spend(0)?;
            let matched = match pattern.next() {
                Some('*') => {
                    after_star = Some((pattern.clone(), text.clone()));
                    true
                }
                Some('?') => text.next().is_some(),
                Some('\\') => pattern.next().is_some_and(|plain| text.next() == Some(plain)),
                Some(plain) => text.next() == Some(plain),
                None if text.next().is_none() => return Ok(true),
                None => false,
            };
            if !matched {
                let Some((star_pattern, star_text)) = &mut after_star else { return Ok(false) };
                if star_text.next().is_none() {
                    return Ok(false);
                }
                (pattern, text) = (star_pattern.clone(), star_text.clone());
            }
        }
    }
}
