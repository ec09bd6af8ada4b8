//! Changes of letter case, and the word boundaries of `snake_case`, `kebab-case` and `CamelCase`.

use super::{Call, Definition, Param::Str, fixed};
use crate::{
    error::Result,
    unicode::{self, is_digit, is_letter, is_lower, is_punctuation, is_upper, to_lower, to_title, to_upper},
    value::Value,
};

pub const FUNCTIONS: &[Definition] = &[
    fixed("upper", &[Str], |c| {
        if c.str(0).is_ascii() { c.text(c.str(0).to_ascii_uppercase()) } else { map(c, |_, c| to_upper(c)) }
    }),
    fixed("lower", &[Str], |c| {
        if c.str(0).is_ascii() { c.text(c.str(0).to_ascii_lowercase()) } else { map(c, |_, c| to_lower(c)) }
    }),
    fixed("title", &[Str], |c| {
        let separates = |c: char| c.is_whitespace() || (c.is_ascii() && !is_letter(c) && !is_digit(c) && c != '_');
        map(c, |before, c| if separates(before) { to_title(c) } else { c })
    }),
    fixed("untitle", &[Str], |c| map(c, |before, c| if before.is_whitespace() { to_lower(c) } else { c })),
    fixed("swapcase", &[Str], |c| {
        map(c, |before, c| match is_lower(c) {
            true if before.is_whitespace() => to_title(c),
            true => to_upper(c),
            false if is_letter(c) => to_lower(c),
            false => c,
        })
    }),
    fixed("camelcase", &[Str], |c| c.text(camel(&unicode::repair(c.str(0))))),
    fixed("snakecase", &[Str], |c| c.text(delimited(&unicode::repair(c.str(0)), '_'))),
    fixed("kebabcase", &[Str], |c| c.text(delimited(&unicode::repair(c.str(0)), '-'))),
];

/// Maps each character, given the one before it.
fn map(c: &Call, change: impl Fn(char, char) -> char) -> Result<Value> {
    let mut before = ' ';
    c.text(unicode::chars(c.str(0)).map(|c| change(std::mem::replace(&mut before, c), c)).collect::<String>())
}

fn is_connector(c: char) -> bool {
    c == '-' || c == '_' || c.is_whitespace()
}

/// Drops the one connector ahead of each word but the first, and calms a word that starts in capitals.
fn camel(text: &str) -> String {
    let body = text.trim_start_matches(is_connector);
    let mut out = text[..text.len() - body.len()].to_owned();
    // Sprig doubles the last character of a string that holds only connectors.
    out.extend(text.chars().last().filter(|_| body.is_empty()));
    let (mut starts, mut shouting) = (true, false);
    for (at, c) in body.char_indices() {
        if is_connector(c) {
            out.push(c);
            starts = true;
        } else if std::mem::take(&mut starts) {
            if at > 0 {
                out.pop();
            }
            shouting = is_upper(c);
            out.push(to_upper(c));
        } else {
            shouting &= is_upper(c);
            out.push(if shouting { to_lower(c) } else { c });
        }
    }
    out
}

#[derive(Clone, Copy, PartialEq)]
enum Word {
    Connector,
    Punctuation,
    Capital,
    Small,
    Number,
    Other,
}

fn classify(c: char) -> Word {
    let ideograph = matches!(c, '\u{3400}'..='\u{4d85}' | '\u{4e00}'..='\u{9fcc}' | '\u{20000}'..='\u{2b81d}');
    match c {
        _ if is_connector(c) => Word::Connector,
        _ if is_punctuation(c) => Word::Punctuation,
        _ if is_upper(c) => Word::Capital,
        _ if is_letter(c) && !ideograph => Word::Small,
        _ if c.is_numeric() => Word::Number,
        _ => Word::Other,
    }
}

fn next_word<'a>(rest: &mut &'a str) -> Option<(Word, &'a str)> {
    let kind = classify(rest.chars().next()?);
    let continues = |c| if kind == Word::Punctuation { is_punctuation(c) } else { classify(c) == kind };
    let mut tail = rest.trim_start_matches(continues);
    if kind == Word::Capital && tail.starts_with(|c| classify(c) == Word::Small) {
        // The last capital starts the small word: `HTTPServer` is `HTTP` and `Server`.
        tail = match rest[..rest.len() - tail.len()].char_indices().last()? {
            (0, _) => tail.trim_start_matches(|c| classify(c) == Word::Small),
            (last, _) => &rest[last..],
        };
    }
    let word = &rest[..rest.len() - tail.len()];
    *rest = tail;
    Some((kind, word))
}

/// A number joins the small letters after it (`http_2xx`), and otherwise the word before it (`http2_server`).
fn delimited(mut text: &str, connector: char) -> String {
    let mut words = std::iter::from_fn(|| next_word(&mut text)).peekable();
    let (mut out, mut before, mut in_number) = (String::new(), Word::Connector, false);
    while let Some((kind, word)) = words.next() {
        let joins = match kind {
            _ if matches!(before, Word::Connector | Word::Punctuation) => true,
            Word::Connector | Word::Punctuation => true,
            Word::Small => in_number,
            Word::Number => in_number || !matches!(words.peek(), Some((Word::Small, _))),
            Word::Capital | Word::Other => false,
        };
        out.extend((!joins).then_some(connector));
        out.extend(word.chars().map(|c| match kind {
            Word::Connector => connector,
            Word::Capital => to_lower(c),
            _ => c,
        }));
        (before, in_number) = (kind, kind == Word::Number || (in_number && kind == Word::Small));
    }
    out
}
