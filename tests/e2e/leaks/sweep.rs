//! Looks for values in any form that would give them away, or let a guess be tested.

use std::collections::BTreeMap;

use aws_lc_rs::digest::{self, SHA1_FOR_LEGACY_USE_ONLY, SHA256, SHA512};
use base64::prelude::*;
use sha3::{Digest, Sha3_224};

/// A form is sought by this much of its start, so that one that was cut short is found too.
const SOUGHT: usize = 16;
/// Anything shorter would turn up by chance.
const SHORTEST: usize = 8;

#[derive(Default)]
pub struct Sweep {
    /// By their first byte, each with what it is.
    forms: BTreeMap<u8, BTreeMap<Vec<u8>, String>>,
}

impl Sweep {
    /// The value itself and its unkeyed hashes, each in every encoding.
    pub fn value(&mut self, name: &str, value: &[u8]) {
        self.encodings(name, value);
        for algorithm in [&SHA1_FOR_LEGACY_USE_ONLY, &SHA256, &SHA512] {
            self.encodings(&format!("the {algorithm:?} of {name}"), digest::digest(algorithm, value).as_ref());
        }
        self.encodings(&format!("the SHA3-224 of {name}"), &Sha3_224::digest(value));
        let short = bursar_decisions::record::digest(&value);
        for form in [short.to_le_bytes().to_vec(), short.to_string().into_bytes()] {
            self.add(&format!("the digest of {name}"), "raw", &form);
        }
    }

    pub fn encodings(&mut self, name: &str, bytes: &[u8]) {
        self.add(name, "raw", bytes);
        self.add(name, "in hex", hex::encode(bytes).as_bytes());
        self.add(name, "in upper-case hex", hex::encode_upper(bytes).as_bytes());
        for separator in [", ", ",", " "] {
            let numbers: Vec<_> = bytes.iter().map(u8::to_string).collect();
            self.add(name, "as numbers", numbers.join(separator).as_bytes());
        }
        // Whatever comes before it, one of these starts on a group of three.
        for tail in (0..3).filter_map(|skipped| bytes.get(skipped..)) {
            let groups = &tail[..tail.len() / 3 * 3];
            self.add(name, "in base64", BASE64_STANDARD.encode(groups).as_bytes());
            self.add(name, "in base64", BASE64_URL_SAFE.encode(groups).as_bytes());
        }
    }

    fn add(&mut self, name: &str, how: &str, form: &[u8]) {
        if form.len() >= SHORTEST {
            let longest = if how == "as numbers" { 3 * SOUGHT } else { SOUGHT };
            let start = form[..form.len().min(longest)].to_vec();
            self.forms.entry(form[0]).or_default().insert(start, format!("{name}, {how}"));
        }
    }

    /// What `text` gives away, with its surroundings.
    pub fn finds(&self, text: &[u8]) -> Vec<String> {
        let mut pairs = vec![false; 1 << 16];
        let pair = |bytes: &[u8]| usize::from(bytes[0]) << 8 | usize::from(bytes[1]);
        self.forms.values().flat_map(BTreeMap::keys).for_each(|form| pairs[pair(form)] = true);
        let mut found = Vec::new();
        for at in (0..text.len().saturating_sub(SHORTEST - 1)).filter(|at| pairs[pair(&text[*at..])]) {
            let (rest, head) = (&text[at..], &text[at..at + SHORTEST]);
            let alike = self.forms[&head[0]].range(head.to_vec()..).take_while(|(form, _)| form.starts_with(head));
            for (_, what) in alike.filter(|(form, _)| rest.starts_with(form)) {
                let around = &text[at.saturating_sub(120)..text.len().min(at + 60)];
                found.push(format!("{what}: {}", around.escape_ascii()));
            }
        }
        found
    }
}

#[test]
fn planted_leaks_are_found_in_every_form() {
    let (mut sweep, value) = (Sweep::default(), "canary-that-was-planted");
    sweep.value("it", value.as_bytes());
    let embedded = |before: &str| BASE64_STANDARD.encode(format!("{before}{value}!"));
    for leak in [
        value.into(),
        hex::encode(value),
        format!("{:?}", value.as_bytes()),
        embedded(""),
        embedded("a"),
        embedded("ab"),
        hex::encode(digest::digest(&SHA256, value.as_bytes()))[..16].into(),
        BASE64_STANDARD.encode(Sha3_224::digest(value)),
    ] {
        assert!(!sweep.finds(format!("before {leak} after").as_bytes()).is_empty(), "{leak}");
    }
    assert!(sweep.finds(b"a line that holds no value at all").is_empty());
}
