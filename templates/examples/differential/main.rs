//! Renders generated templates here and in Go, and lists those on which the two disagree.
//!
//! `cargo run -p bursar-templates --example differential -- REFERENCE [COUNT] [SEED]`, with the path of the program
//! built from `reference/`. Two failures agree, whatever their messages.

mod grammar;
#[path = "../../tests/support/mod.rs"]
mod support;

use std::process::ExitCode;

use base64::{Engine as _, prelude::BASE64_STANDARD};
use bstr::BString;
use bursar_templates::{Engine, Renderer};
use rand::{SeedableRng, rngs::StdRng};
use support::{Case, reference::Reference};

const DATA: [(&str, &[u8]); 8] = [
    ("user", b"test-user"),
    ("port", b"5432"),
    ("empty", b""),
    ("pw", br#"t3st p@ss:/?#&<>"'\%+$}"#),
    ("uni", "héllo 世界 🔑 ǅ".as_bytes()),
    ("bin", b"\x00\x01\xff\xfe\"\n\x80a\xc3"),
    ("multi", b"line one\n\n  line three\n"),
    ("doc", br#"{"db":{"name":"shop","port":5432,"ratio":0.25},"users":[{"name":"ann"},null,[]],"none":null,"s":"a\u003c"}"#),
];

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let number = |index: usize, default| arguments.get(index).map_or(default, |text| text.parse().expect("a number"));
    let mut reference = Reference::start(arguments.first().expect("usage: differential REFERENCE [COUNT] [SEED]"));
    let (mut random, renderer) = (StdRng::seed_from_u64(number(2, 1)), Renderer::default());
    let data_b64 = DATA.iter().map(|(key, value)| (key.to_string(), BASE64_STANDARD.encode(value))).collect();
    let mut case = Case { data_b64, ..Case::default() };
    let (grammar, data) = (grammar::Grammar::new(), case.data());
    let (mut same, mut both_fail, mut skipped, mut differing) = (0, 0, 0, 0);
    for _ in 0..number(1, 10_000) {
        case.template = grammar.generate(&mut random);
        let answer = reference.ask(&case, 0);
        let theirs = answer.output_b64.as_deref().map(support::unbase64).map(BString::from).ok_or(answer.error);
        match (support::render(&renderer, Engine::Go, &case.template, &data).map(BString::from), theirs) {
            _ if answer.unsupported => skipped += 1,
            (Ok(ours), Ok(theirs)) if ours == theirs => same += 1,
            (Err(_), Err(_)) => both_fail += 1,
            (ours, theirs) => {
                differing += 1;
                println!(
                    "{:?}\n  bursar {:?}\n  Go     {theirs:?}",
                    case.template,
                    ours.map_err(|error| error.to_string())
                );
            }
        }
    }
    println!("{same} same, {both_fail} failed in both, {skipped} beyond the reference, {differing} differ");
    ExitCode::from(u8::from(differing > 0))
}
