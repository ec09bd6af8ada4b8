//! Regular expressions in RE2 syntax, matched and replaced as Go does.

mod translate;

use std::{borrow::Cow, ops::Range};

pub use ::regex::bytes::Regex;
use ::regex::bytes::RegexBuilder;

use crate::Error;

const MAX_PATTERN: usize = 16 << 10;
const MAX_COMPILED: usize = 2 << 20;
const MAX_NESTING: u32 = 100;

/// Where a match (first) and each of its groups lie.
pub type Groups = [Option<Range<usize>>];

pub fn compile(pattern: &str) -> Result<Regex, Error> {
    if pattern.len() > MAX_PATTERN {
        return Err(Error::Regex("longer than 16 KiB"));
    }
    let translated = translate::translate(pattern).map_err(Error::Regex)?;
    RegexBuilder::new(&translated).size_limit(MAX_COMPILED).nest_limit(MAX_NESTING).build().map_err(|error| match error
    {
        ::regex::Error::CompiledTooBig(_) => Error::Regex("larger than 2 MiB when compiled"),
        _ => Error::Regex("a bad range, class name or group name, or nesting that is too deep"),
    })
}

/// Replaces every match. See [`expand`] for the template.
pub fn replace_all(regex: &Regex, text: &[u8], template: &[u8]) -> Vec<u8> {
    let (mut out, mut copied) = (Vec::with_capacity(text.len()), 0);
    each_match(regex, text, |whole, groups| {
        out.extend(&text[copied..whole.start]);
        expand(regex, text, groups, template, |part| out.extend(part));
        copied = whole.end;
        true
    });
    out.extend(&text[copied..]);
    out
}

/// Visits the matches until `visit` returns false. A byte that is not UTF-8 matches as U+FFFD does.
pub fn each_match(regex: &Regex, text: &[u8], mut visit: impl FnMut(Range<usize>, &Groups) -> bool) {
    let (valid, replaced) = repair(text);
    let original = |offset: usize| offset - 2 * replaced.partition_point(|&start| start < offset);
    let mut groups = Vec::new();
    for captures in regex.captures_iter(valid.as_bytes()) {
        let whole = captures.get_match().range();
        if !valid.is_char_boundary(whole.start) {
            continue;
        }
        groups.clear();
        groups.extend(captures.iter().map(|group| group.map(|group| original(group.start())..original(group.end()))));
        if !visit(original(whole.start)..original(whole.end), &groups) {
            return;
        }
    }
}

/// The text with U+FFFD for each invalid byte, and the offsets of those replacements in it.
fn repair(text: &[u8]) -> (Cow<'_, str>, Vec<usize>) {
    if let Ok(valid) = str::from_utf8(text) {
        return (valid.into(), Vec::new());
    }
    let (mut valid, mut replaced) = (String::new(), Vec::new());
    for chunk in text.utf8_chunks() {
        valid.push_str(chunk.valid());
        for _ in chunk.invalid() {
            replaced.push(valid.len());
            valid.push(char::REPLACEMENT_CHARACTER);
        }
    }
    (valid.into(), replaced)
}

/// Emits the template with `$1`, `$name`, `${name}` and `$$` filled in. The longest name is taken, so `$1_b` is the
/// group `1_b`; an unknown group is empty, and a malformed reference stays as it is.
pub fn expand(regex: &Regex, text: &[u8], groups: &Groups, mut template: &[u8], mut emit: impl FnMut(&[u8])) {
    while let Some(dollar) = template.iter().position(|&byte| byte == b'$') {
        emit(&template[..dollar]);
        template = &template[dollar + 1..];
        let Some((name, rest)) = reference(template) else {
            emit(b"$");
            template = template.strip_prefix(b"$").unwrap_or(template);
            continue;
        };
        let number = name.parse().ok().filter(|_| name == "0" || !name.starts_with('0'));
        let matches = |(group, range): (Option<&str>, &Option<_>)| {
            range.is_some() && group.and_then(|group| group.rsplit('.').next()) == Some(name)
        };
        let index = number.or_else(|| regex.capture_names().zip(groups).position(matches));
        if let Some(Some(range)) = index.and_then(|index| groups.get(index)) {
            emit(&text[range.clone()]);
        }
        template = rest;
    }
    emit(template);
}

fn reference(template: &[u8]) -> Option<(&str, &[u8])> {
    let braced = template.strip_prefix(b"{");
    let body = braced.unwrap_or(template);
    let word = body.split(|&byte| byte.is_ascii() && byte != b'_' && !byte.is_ascii_alphanumeric()).next()?;
    let name = word.utf8_chunks().next()?.valid().split(|c: char| c != '_' && !c.is_alphanumeric()).next()?;
    let rest = &body[name.len()..];
    (!name.is_empty()).then_some((name, if braced.is_some() { rest.strip_prefix(b"}")? } else { rest }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replaces_as_go_does() {
        for (pattern, text, template, expected) in [
            (r"(\w+)-(?P<n>\d)", "éa-1", "${n}$1.$1_b$$${", "é1a.$${"),
            (r"\Qa.b\E+", "a.bb axb", "_", "_ axb"),
            (r"{{x}}a{,2}", "{{x}}a{,2}", "_", "_"),
            (r"[a[&&~~]+", "a[&~b", "_", "_b"),
            (r"[]\d-z]+", "]1-zy", "_", "_y"),
            (r"\<\bb\101\x42\x{e9}", "<bABé", "_", "_"),
            (r"[[:upper:]\p{^Latin}]", "aBя", "_", "a__"),
            (r"(?i)a(?-i:b) #", "Ab #AB #", "_", "_AB #"),
            (r"(?<n>a)|(?<n>b)|(?<1n>c)", "abc", "[$n$1n]", "[a][b][c]"),
            (r"x*", "éxa", "-", "-é-a-"),
            (r"\s|\W", "a\u{b}é", "_", "a__"),
            (r"a{2,}?|", "aaa", "_", "_a_"),
        ] {
            let replaced = replace_all(&compile(pattern).unwrap(), text.as_bytes(), template.as_bytes());
            assert_eq!(String::from_utf8(replaced).unwrap(), expected, "{pattern}");
        }
    }

    #[test]
    fn a_dot_matches_a_byte_that_is_not_utf8() {
        assert_eq!(replace_all(&compile("a(.)").unwrap(), b"\xfea\xffb", b"<$1>"), b"\xfe<\xff>b");
    }

    #[test]
    fn refuses_what_go_refuses() {
        for pattern in ["(", ")", "[a", "a**", "*", r"\1", r"\y", "(?=a)", "(?x)a", "a{1001}", "a{2,1}", "[z-a]", "\\"]
        {
            assert!(compile(pattern).is_err(), "{pattern}");
        }
        assert!(compile(r"(\pL{1000}){1000}").is_err());
    }
}
