//! What an unquoted YAML 1.1 scalar means.

use jiff::civil::{Date, Time};

use crate::number;

#[derive(Clone, Copy, PartialEq)]
pub enum Plain {
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text,
}

pub fn resolve(text: &str) -> Plain {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Plain::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Plain::Bool(true),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Plain::Bool(false),
        ".nan" | ".NaN" | ".NAN" => Plain::Float(f64::NAN),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Plain::Float(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => Plain::Float(f64::NEG_INFINITY),
        _ if text.starts_with('.') => number::parse_float(text.as_bytes()).map_or(Plain::Text, Plain::Float),
        _ if text.starts_with(|c: char| c.is_ascii_digit() || c == '+' || c == '-') => numeric(&text.replace('_', "")),
        _ => Plain::Text,
    }
}

fn numeric(text: &str) -> Plain {
    let in_range = |value: &i128| (i64::MIN.into()..=u64::MAX.into()).contains(value);
    if let Some(value) = number::parse_integer(text.as_bytes()).filter(in_range) {
        return Plain::Int(value);
    }
    let decimal = text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte));
    decimal.then(|| number::parse_float(text.as_bytes())).flatten().map_or(Plain::Text, Plain::Float)
}

/// Whether some YAML reader would take the unquoted text for anything but a string.
pub fn is_ambiguous(text: &str) -> bool {
    resolve(text) != Plain::Text || is_timestamp(text).is_some() || is_sexagesimal(text)
}

/// Such as `12:30` or `1:2:3.5`.
fn is_sexagesimal(text: &str) -> bool {
    let text = text.strip_prefix(['+', '-']).unwrap_or(text);
    let digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_');
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let below_sixty = |part: &str| matches!(part.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']);
    text.starts_with(|c: char| c.is_ascii_digit())
        && digits(fraction)
        && whole.split_once(':').is_some_and(|(first, rest)| digits(first) && rest.split(':').all(below_sixty))
}

fn is_timestamp(text: &str) -> Option<()> {
    fn three(text: &str, separator: char, first_width: std::ops::RangeInclusive<usize>) -> Option<(i16, i8, i8)> {
        let (first, rest) = text.split_once(separator)?;
        let (second, third) = rest.split_once(separator)?;
        let digits = text.chars().all(|c| c.is_ascii_digit() || c == separator);
        (digits && first_width.contains(&first.len()) && second.len() <= 2 && third.len() <= 2)
            .then(|| Some((first.parse().ok()?, second.parse().ok()?, third.parse().ok()?)))?
    }
    let (date, rest) = text.split_at(text.find(['T', 't', ' ']).unwrap_or(text.len()));
    let (year, month, day) = three(date, '-', 4..=4)?;
    Date::new(year, month, day).ok()?;
    let clock = match rest.as_bytes() {
        [] => return Some(()),
        [b' ', ..] => rest.trim_start_matches(' '),
        [_, .., b'Z'] => &rest[1..rest.len() - 1],
        [_, .., b'+' | b'-', b'0'..=b'2', b'0'..=b'9', b':', b'0'..=b'6', b'0'..=b'9'] => &rest[1..rest.len() - 6],
        _ => return None,
    };
    let (clock, fraction) = clock.split_once(['.', ',']).unwrap_or((clock, "0"));
    let (hour, minute, second) = three(clock, ':', 1..=2)?;
    Time::new(hour as i8, minute, second, 0).ok()?;
    (!fraction.is_empty() && fraction.bytes().all(|byte| byte.is_ascii_digit())).then_some(())
}
