//! `Password`: exact numbers of symbols, digits and letters, in random order.

use std::collections::BTreeSet;

use async_trait::async_trait;
use bursar_api::generators::{Encoding, PasswordSpec};
use data_encoding::{BASE32, BASE64, BASE64URL, HEXLOWER};
use rand::seq::SliceRandom;

use super::{Generated, Reach, Recipe};
use crate::{
    Error, Result,
    access::Access,
    settings::{Checker, or},
};

const SYMBOLS: &str = "~!@#$%^&*()_+`-={}|[]\\:\"<>?,./";
/// Of all passwords together. A Secret holds no more.
const MOST_CHARACTERS: usize = 1 << 20;
const MOST_SYMBOLS: usize = 1024;

/// So many characters are to be drawn from these.
struct Class {
    count: usize,
    characters: Vec<char>,
}

fn classes(spec: &PasswordSpec) -> Result<Vec<Class>> {
    let length = if spec.length == 0 { 24 } else { spec.length };
    if length.saturating_mul(spec.secret_keys.len().max(1)) > MOST_CHARACTERS {
        return Err(Error::misconfigured(format!("the passwords together exceed {MOST_CHARACTERS} characters")));
    }
    if spec.symbol_characters.chars().count() > MOST_SYMBOLS {
        return Err(Error::misconfigured(format!("symbolCharacters has more than {MOST_SYMBOLS} characters")));
    }
    let (digits, symbols) = (spec.digits.unwrap_or(length / 4), spec.symbols.unwrap_or(length / 4));
    let letters = length.checked_sub(digits.saturating_add(symbols)).ok_or_else(|| {
        Error::misconfigured(format!("{digits} digits and {symbols} symbols do not fit in a length of {length}"))
    })?;
    let wanted: [(_, _, BTreeSet<char>); _] = [
        ("symbols", symbols, or(&spec.symbol_characters, SYMBOLS).chars().collect()),
        ("digits", digits, ('0'..='9').collect()),
        ("letters", letters, ('a'..='z').chain(('A'..='Z').filter(|_| !spec.no_upper)).collect()),
    ];
    let class = |(name, count, characters): &(&str, usize, BTreeSet<char>)| {
        // Letters and digits that are also symbols may have been drawn as such already.
        let shared = if *name == "symbols" { 0 } else { characters.intersection(&wanted[0].2).count().min(symbols) };
        let available = characters.len() - shared;
        if !spec.allow_repeat && *count > available {
            let why = format!("{count} {name} are needed and only {available} differ: set allowRepeat");
            return Err(Error::misconfigured(why));
        }
        Ok(Class { count: *count, characters: characters.iter().copied().collect() })
    };
    wanted.iter().map(class).collect()
}

fn draw(classes: &[Class], allow_repeat: bool) -> String {
    let mut drawn = Vec::new();
    for class in classes.iter().filter(|class| class.count > 0) {
        let mut pool = class.characters.clone();
        if !allow_repeat && !drawn.is_empty() {
            let used: BTreeSet<_> = drawn.iter().collect();
            pool.retain(|character| !used.contains(character));
        }
        for _ in 0..class.count {
            let index = rand::random_range(..pool.len());
            drawn.push(if allow_repeat { pool[index] } else { pool.swap_remove(index) });
        }
    }
    drawn.shuffle(&mut rand::rng());
    drawn.into_iter().collect()
}

#[async_trait]
impl Recipe for PasswordSpec {
    fn reach(&self) -> Reach {
        Reach::Local
    }

    fn check(&self, _: &mut Checker) -> Result<()> {
        let mut seen = BTreeSet::new();
        match self.secret_keys.iter().find(|key| key.is_empty() || !seen.insert(*key)) {
            Some(key) => Err(Error::misconfigured(format!("secretKeys holds {key:?}, which is empty or repeated"))),
            None => classes(self).map(drop),
        }
    }

    async fn generate(&self, _: Access) -> Result<Generated> {
        let classes = classes(self)?;
        let password = || {
            let raw = draw(&classes, self.allow_repeat);
            match self.encoding {
                Encoding::Raw => raw,
                Encoding::Hex => HEXLOWER.encode(raw.as_bytes()),
                Encoding::Base32 => BASE32.encode(raw.as_bytes()),
                Encoding::Base64 => BASE64.encode(raw.as_bytes()),
                Encoding::Base64Url => BASE64URL.encode(raw.as_bytes()),
            }
        };
        let keys = self.secret_keys.iter().map(String::as_str).chain(self.secret_keys.is_empty().then_some("password"));
        Ok(Generated::of(keys.map(|key| (key, password()))))
    }
}
