//! Characters as Go sees them: its categories, its one-to-one case mappings and its reading of invalid UTF-8.

use std::sync::LazyLock;

use regex_syntax::hir::{Class, ClassUnicodeRange, HirKind};

/// Each character with its bytes. An invalid byte counts as one U+FFFD.
pub fn runes(mut text: &[u8]) -> impl Iterator<Item = (char, &[u8])> {
    std::iter::from_fn(move || {
        let (c, length) = match *text.first()? {
            byte @ ..0x80 => (char::from(byte), 1),
            _ => match bstr::decode_utf8(text) {
                (Some(c), length) => (c, length),
                (None, _) => (char::REPLACEMENT_CHARACTER, 1),
            },
        };
        Some((c, text.split_off(..length)?))
    })
}

pub fn chars(text: &[u8]) -> impl Iterator<Item = char> {
    runes(text).map(|(c, _)| c)
}

/// The text with U+FFFD for each invalid byte.
pub fn repair(text: &[u8]) -> std::borrow::Cow<'_, str> {
    str::from_utf8(text).map_or_else(|_| chars(text).collect::<String>().into(), Into::into)
}

pub fn push(out: &mut Vec<u8>, c: char) {
    if c.is_ascii() { out.push(c as u8) } else { out.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes()) }
}

fn ranges(class: &str) -> Vec<ClassUnicodeRange> {
    match regex_syntax::parse(class).map(|hir| hir.into_kind()) {
        Ok(HirKind::Class(Class::Unicode(class))) => class.ranges().to_vec(),
        _ => unreachable!("the categories below are valid classes"),
    }
}

macro_rules! category {
    ($name:ident, $class:literal, $ascii:pat) => {
        pub fn $name(c: char) -> bool {
            static RANGES: LazyLock<Vec<ClassUnicodeRange>> = LazyLock::new(|| ranges($class));
            if c.is_ascii() {
                return matches!(c, $ascii);
            }
            RANGES.get(RANGES.partition_point(|range| range.end() < c)).is_some_and(|range| range.start() <= c)
        }
    };
}

category!(is_letter, r"\pL", 'a'..='z' | 'A'..='Z');
category!(is_upper, r"\p{Lu}", 'A'..='Z');
category!(is_lower, r"\p{Ll}", 'a'..='z');
category!(is_digit, r"\p{Nd}", '0'..='9');
category!(is_punctuation, r"\pP", '!'..='#' | '%'..='*' | ','..='/' | ':' | ';' | '?' | '@' | '['..=']' | '_' | '{' | '}');
category!(is_printable, r"[\pL\pM\pN\pP\pS]", ' '..='~');

pub fn to_upper(c: char) -> char {
    let shifted = |by| char::from_u32(c as u32 + by).unwrap_or(c);
    match c {
        // Greek with a subscript iota: the full mapping has two characters, the simple one is the title case.
        '\u{1f80}'..='\u{1faf}' if c as u32 & 8 == 0 => shifted(8),
        '\u{1fb3}' | '\u{1fc3}' | '\u{1ff3}' => shifted(9),
        _ => Some(c.to_uppercase()).filter(|upper| upper.len() == 1).and_then(|mut upper| upper.next()).unwrap_or(c),
    }
}

pub fn to_lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

pub fn to_title(c: char) -> char {
    match c {
        'Ǆ'..='ǆ' => 'ǅ',
        'Ǉ'..='ǉ' => 'ǈ',
        'Ǌ'..='ǌ' => 'ǋ',
        'Ǳ'..='ǳ' => 'ǲ',
        // Georgian has capitals but no title case.
        '\u{10d0}'..='\u{10ff}' => c,
        _ => to_upper(c),
    }
}
