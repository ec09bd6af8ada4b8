//! A seeded mutation fuzzer: parses and renders damaged templates and data with both engines, and stops at a panic.
//!
//! `cargo run -p bursar-templates --example fuzz -- SECONDS [SEED]`. A debug build also catches arithmetic overflow.

#[path = "../tests/support/mod.rs"]
mod support;

use std::{
    panic::{self, AssertUnwindSafe},
    time::{Duration, Instant},
};

use bstr::ByteSlice;
use bursar_api::{SecretValue, template::Template};
use bursar_templates::{Engine, Renderer, Shape, Sources, TargetInput};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::json;

const HANDLEBARS: &[&str] = &[
    r#"{{#each (fromJson doc).users as |u i|}}{{@index}}{{u.name}}{{../user}}{{else}}-{{/each}}"#,
    r#"{{#if a}}{{{a}}}{{else if (eq [b c] 'x')}}{{~lookup this "b"~}}{{else}}{{!-- c --}}{{/if}}"#,
    r#"{{#with (dict "k" (list 1 2.5 null)) as |d|}}{{d.k.[0]}}{{@root.user}}{{/with}}\{{x}}"#,
    r#"{{{{raw}}}}{{x}}{{{{/raw}}}}{{#unless user}}{{> p a=1}}{{^}}{{! c }}{{/unless}}"#,
];

/// Separated by `§`.
const PIECES: &str = "{{§}}§{{- § -}}§{{/*§*/}}§{{end}}§{{else}}§{{else if .}}§{{range .}}§{{with $x := .}}§{{break}}§\
    {{define \"a\"}}§{{template \"a\" .}}§{{block \"b\" .}}§{{#if a}}§{{/if}}§{{#each this}}§{{/each}}§(§)§[§]§|§$§.§,§:=§=§\
    \"§'§`§\\§\\x§\\u§ §\n§nil§-§0§0x§1e9§1i§-1§9223372036854775807§-9223372036854775808§%§%[§*§é§\u{2028}§@§../§: §- §&a §*a§<<";

fn mutate(random: &mut StdRng, text: &[u8], others: &[&[u8]]) -> Vec<u8> {
    let mut text = text.to_vec();
    for _ in 0..[1, 1, 2, 5][random.random_range(0..4)] {
        let at = random.random_range(0..=text.len());
        let end = (at + random.random_range(0..6)).min(text.len());
        let other = others.choose(random).copied().unwrap_or_default();
        let (end, insert) = match random.random_range(0..20) {
            0 => (text.len(), Vec::new()),
            1 => (at, other[..other.len().min(12)].repeat(random.random_range(0..600))),
            2..5 => (end, Vec::new()),
            5..8 => ((at + 1).min(text.len()), vec![random.random()]),
            8..12 => (end, other.to_vec()),
            _ => (at, other.to_vec()),
        };
        text.splice(at..end, insert);
    }
    text
}

fn main() {
    let mut numbers = std::env::args().skip(1).map(|argument| argument.parse().expect("usage: fuzz SECONDS [SEED]"));
    let (seconds, seed) = (numbers.next().unwrap_or(60), numbers.next().unwrap_or(1));
    // The smallest stack that a caller is expected to have.
    let fuzzer =
        std::thread::Builder::new().stack_size(2 << 20).spawn(move || fuzz(Duration::from_secs(seconds), seed));
    std::process::exit(fuzzer.expect("a thread").join().map_or(1, |()| 0));
}

fn fuzz(length: Duration, seed: u64) {
    let (mut random, renderer) = (StdRng::seed_from_u64(seed), Renderer::default());
    // Key derivation would take most of the time.
    let slow =
        |text: &str| ["bcrypt", "derivePassword", "ToPkcs12", "ToPKCS12", "gen"].iter().any(|name| text.contains(name));
    let cases: Vec<_> = support::cases().into_iter().filter(|case| !slow(&case.template)).collect();
    let words = support::functions().map(|(name, _)| name).filter(|name| !slow(name)).step_by(3);
    let pieces: Vec<_> = PIECES.split('§').cycle().take(300).chain(words).map(str::as_bytes).collect();
    let items = json!({"templateFrom": [{"secret": {"name": "s", "items": [{"key": "out"}]}}]});
    let template: Template = serde_json::from_value(items).expect("a template");
    let (start, mut runs, mut rendered) = (Instant::now(), 0u64, 0u64);
    while start.elapsed() < length {
        let case = &cases[random.random_range(0..cases.len())];
        let (engine, text) = match HANDLEBARS.get(random.random_range(0..5 * HANDLEBARS.len())) {
            Some(text) => (Engine::Handlebars, *text),
            None => (Engine::Go, case.template.as_str()),
        };
        let (mut text, mut data) = (text.as_bytes().to_vec(), case.data());
        let victim = random.random_range(0..4 * data.len() + 1);
        match data.values_mut().nth(victim) {
            Some(value) => *value = SecretValue::new(mutate(&mut random, value.expose(), &pieces)),
            None => text = mutate(&mut random, &text, &pieces),
        }
        let secrets = [("s".into(), [("out".into(), SecretValue::new(text.clone()))].into())].into();
        let sources = Sources { secrets, ..Sources::default() };
        let input = TargetInput { template: &template, engine, data: &data, sources: &sources, shape: Shape::Secret };
        let Ok(result) = panic::catch_unwind(AssertUnwindSafe(|| renderer.target(input))) else {
            panic!("run {runs} of seed {seed}, from {}, with {engine:?}: {:?}", case.id, text.as_bstr());
        };
        (runs, rendered) = (runs + 1, rendered + u64::from(result.is_ok()));
    }
    println!("{runs} inputs in {length:?}, of which {rendered} rendered; no panic");
}
