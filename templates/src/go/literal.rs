//! The values of Go's string, character and number literals.

use crate::{error::Result, number, program::Number, unicode};

/// One element of a quoted literal: `\xff` and `\377` are bytes, where `\u00ff` is a character.
enum Unit {
    Byte(u8),
    Char(char),
}

fn unit(text: &mut &[u8], quote: u8) -> Option<Unit> {
    let code = |range, radix| {
        text.get::<std::ops::Range<usize>>(range)?
            .iter()
            .try_fold(0u32, |code, &digit| Some(code * radix + char::from(digit).to_digit(radix)?))
    };
    let (unit, length) = match **text {
        [b'\\', b'x', ..] => (Unit::Byte(code(2..4, 16)? as u8), 4),
        [b'\\', b'0'..=b'7', ..] => (Unit::Byte(code(1..4, 8)?.try_into().ok()?), 4),
        [b'\\', b'u', ..] => (Unit::Char(char::from_u32(code(2..6, 16)?)?), 6),
        [b'\\', b'U', ..] => (Unit::Char(char::from_u32(code(2..10, 16)?)?), 10),
        [b'\\', byte, ..] if byte == quote || byte == b'\\' => (Unit::Byte(byte), 2),
        [b'\\', letter, ..] => (Unit::Byte(7 + b"abtnvfr".iter().position(|&known| known == letter)? as u8), 2),
        _ => unicode::runes(text).next().map(|(c, bytes)| (Unit::Char(c), bytes.len()))?,
    };
    *text = &text[length..];
    Some(unit)
}

pub fn string(mut text: &[u8]) -> Result<Vec<u8>> {
    let mut out = Vec::with_capacity(text.len());
    while !text.is_empty() {
        match unit(&mut text, b'"').ok_or("invalid escape in a quoted string")? {
            Unit::Byte(byte) => out.push(byte),
            Unit::Char(c) => unicode::push(&mut out, c),
        }
    }
    Ok(out)
}

pub fn character(mut text: &[u8]) -> Result<Number> {
    match (unit(&mut text, b'\''), text) {
        (Some(Unit::Byte(byte)), []) => Ok(Number::Int(byte.into())),
        (Some(Unit::Char(c)), []) => Ok(Number::Int(c as i64)),
        _ => Err("invalid character constant".into()),
    }
}

/// How much of the text has the shape of a number.
pub fn number_length(text: &[u8]) -> usize {
    let one = |at: usize, set: &[u8]| at + usize::from(text.get(at).is_some_and(|byte| set.contains(byte)));
    let many = |at: usize, radix| {
        at + text[at..].iter().take_while(|&&byte| byte == b'_' || char::from(byte).is_digit(radix)).count()
    };
    let start = one(0, b"+-");
    let (start, radix, exponent): (_, _, &[u8]) = match text[start..] {
        [b'0', b'x' | b'X', ..] => (start + 2, 16, b"pP"),
        [b'0', b'o' | b'O', ..] => (start + 2, 8, b""),
        [b'0', b'b' | b'B', ..] => (start + 2, 2, b""),
        _ => (start, 10, b"eE"),
    };
    let mut end = many(one(many(start, radix), b"."), radix);
    if one(end, exponent) > end {
        end = many(one(end + 1, b"+-"), 10);
    }
    one(end, b"i")
}

/// `second` is the signed part that follows in `1+2i`.
pub fn number(first: &[u8], second: Option<&[u8]>) -> Option<Number> {
    if let Some(second) = second {
        return Some(Number::Complex(number::parse_float(first)?, number::parse_float(second.strip_suffix(b"i")?)?));
    }
    if let Some(imaginary) = first.strip_suffix(b"i") {
        return Some(Number::Complex(0.0, number::parse_float(imaginary)?));
    }
    match number::parse_integer(first) {
        Some(value) if u64::try_from(value).is_ok() && value > i64::MAX.into() => Some(Number::Huge(value as f64)),
        // Go takes the digit `e` for an exponent here, as it looks for `0x` only at the very start.
        Some(value) if matches!(first, [b'+' | b'-', ..]) && first.iter().any(|byte| b"eE".contains(byte)) => {
            Some(Number::Float(value as f64))
        }
        Some(value) => value.try_into().ok().map(Number::Int),
        None if first.iter().any(|byte| b".eEpP".contains(byte)) => number::parse_float(first).map(Number::Float),
        None => None,
    }
}
