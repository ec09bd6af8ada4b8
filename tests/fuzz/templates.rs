//! Both template engines, on damaged templates and data.

#[path = "../../templates/tests/support/mod.rs"]
mod support;

use bursar_api::{SecretValue, template::Template};
use bursar_templates::{Engine, Renderer, Shape, Sources, TargetInput};
use rand::RngExt;
use serde_json::json;

use crate::fuzz;

const HANDLEBARS: &[&str] = &[
    r#"{{#each (fromJson doc).users as |u i|}}{{@index}}{{u.name}}{{../user}}{{else}}-{{/each}}"#,
    r#"{{#if a}}{{{a}}}{{else if (eq [b c] 'x')}}{{~lookup this "b"~}}{{else}}{{!-- c --}}{{/if}}"#,
    r#"{{#with (dict "k" (list 1 2.5 null)) as |d|}}{{d.k.[0]}}{{@root.user}}{{/with}}\{{x}}"#,
    r#"{{{{raw}}}}{{x}}{{{{/raw}}}}{{#unless user}}{{> p a=1}}{{^}}{{! c }}{{/unless}}"#,
];

const PIECES: &str = "{{§}}§{{- § -}}§{{/*§*/}}§{{end}}§{{else}}§{{else if .}}§{{range .}}§{{with $x := .}}§{{break}}§\
    {{define \"a\"}}§{{template \"a\" .}}§{{block \"b\" .}}§{{#if a}}§{{/if}}§{{#each this}}§{{/each}}§(§)§[§]§|§$§.§,§:=§=§\
    \"§'§`§\\§\\x§\\u§ §\n§nil§-§0§0x§1e9§1i§-1§9223372036854775807§-9223372036854775808§%§%[§*§é§\u{2028}§@§../§: §- §&a §*a§<<";

#[test]
fn any_template_renders_or_is_refused() {
    // Key derivation would take most of the time.
    let slow =
        |text: &str| ["bcrypt", "derivePassword", "ToPkcs12", "ToPKCS12", "gen"].iter().any(|name| text.contains(name));
    let cases: Vec<_> = support::cases().into_iter().filter(|case| !slow(&case.template)).collect();
    let words = support::functions().map(|(name, _)| name).filter(|name| !slow(name)).step_by(3);
    let pieces: Vec<_> = PIECES.split('§').cycle().take(300).chain(words).collect();
    let items = json!({"templateFrom": [{"secret": {"name": "s", "items": [{"key": "out"}]}}]});
    let (template, renderer): (Template, _) = (serde_json::from_value(items).unwrap(), Renderer::default());
    fuzz(2000, &pieces.join("§"), |mutator| {
        let case = mutator.pick(&cases);
        let (engine, text) = match HANDLEBARS.get(mutator.random.random_range(0..5 * HANDLEBARS.len())) {
            Some(text) => (Engine::Handlebars, *text),
            None => (Engine::Go, case.template.as_str()),
        };
        let (mut text, mut data) = (text.as_bytes().to_vec(), case.data());
        mutator.made.push(text.clone());
        let victim = mutator.random.random_range(0..4 * data.len() + 1);
        match data.values_mut().nth(victim) {
            Some(value) => *value = SecretValue::new(mutator.mutate(value.expose())),
            None => text = mutator.mutate(&text),
        }
        let secrets = [("s".into(), [("out".into(), SecretValue::new(text))].into())].into();
        let sources = Sources { secrets, ..Sources::default() };
        let input = TargetInput { template: &template, engine, data: &data, sources: &sources, shape: Shape::Secret };
        renderer.target(input).is_ok()
    });
}
