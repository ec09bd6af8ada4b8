//! Random strings and numbers, from a cryptographic generator.

use rand::{RngExt, rngs::ThreadRng, seq::SliceRandom};

use super::{Call, Definition, INT, Param::Str, encoding::base64, fixed};
use crate::{error::Result, run::check_length, unicode, value::Value};

pub const FUNCTIONS: &[Definition] = &[
    fixed("randAlphaNum", &[INT], |c| string(c, u8::is_ascii_alphanumeric)),
    fixed("randAlpha", &[INT], |c| string(c, u8::is_ascii_alphabetic)),
    fixed("randNumeric", &[INT], |c| string(c, u8::is_ascii_digit)),
    fixed("randAscii", &[INT], |c| string(c, |_| true)),
    fixed("randBytes", &[INT], |c| {
        check_length(c.count(0)?)?;
        let mut bytes = vec![0u8; c.count(0)?];
        generator(c).fill(&mut bytes[..]);
        c.text(base64(bytes))
    }),
    fixed("randInt", &[INT, INT], |c| match c.int(0)..c.int(1) {
        range if range.is_empty() => Err("the range is empty".into()),
        range => Ok(Value::int(generator(c).random_range(range))),
    }),
    fixed("uuidv4", &[], |c| c.text(uuid::Builder::from_random_bytes(generator(c).random()).into_uuid().to_string())),
    fixed("shuffle", &[Str], |c| {
        let mut chars: Vec<_> = unicode::chars(c.str(0)).collect();
        chars.shuffle(&mut generator(c));
        c.text(String::from_iter(chars))
    }),
];

/// The way to randomness, so that no use of it goes unnoted.
pub fn generator(c: &Call) -> ThreadRng {
    c.run.mark_random();
    rand::rng()
}

fn string(c: &Call, allowed: fn(&u8) -> bool) -> Result<Value> {
    let length = c.int(0).max(0) as usize;
    check_length(length)?;
    let (alphabet, mut generator): (Vec<u8>, _) = ((b' '..=b'~').filter(allowed).collect(), generator(c));
    c.text((0..length).map(|_| alphabet[generator.random_range(0..alphabet.len())]).collect::<Vec<_>>())
}
