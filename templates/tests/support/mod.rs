//! What the tests, the examples and the benchmark share: the recorded cases, and rendering one template.

#![allow(dead_code, reason = "each binary uses a part")]

pub mod reference;

use std::collections::BTreeMap;

use base64::{Engine as _, prelude::BASE64_STANDARD};
use bursar_api::{SecretData, SecretValue, template::Template};
use bursar_templates::{Engine, Error, Rendered, Renderer, Shape, Sources, TargetInput};
use serde::{Deserialize, Serialize};

/// A template and what ESO made of it. No output means an error.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Case {
    pub id: String,
    pub group: String,
    pub template: String,
    pub data_b64: BTreeMap<String, String>,
    pub output_b64: Option<String>,
}

impl Case {
    pub fn data(&self) -> SecretData {
        self.data_b64.iter().map(|(key, value)| (key.clone(), SecretValue::new(unbase64(value)))).collect()
    }

    pub fn output(&self) -> Option<Vec<u8>> {
        self.output_b64.as_deref().map(unbase64)
    }
}

pub fn unbase64(text: &str) -> Vec<u8> {
    BASE64_STANDARD.decode(text).expect("base64")
}

pub fn cases() -> Vec<Case> {
    let lines = include_str!("../../../tests/cases/templates.jsonl").lines();
    lines.map(|line| serde_json::from_str(line).expect("a case")).collect()
}

/// Each function's name, and the note on whether it is deterministic.
pub fn functions() -> impl Iterator<Item = (&'static str, &'static str)> {
    include_str!("../../../tests/cases/template-functions.txt")
        .lines()
        .map(|line| line.split_once('\t').unwrap_or((line, "")))
}

pub fn data(pairs: &[(&str, &str)]) -> SecretData {
    pairs.iter().map(|&(key, value)| (key.into(), SecretValue::new(value))).collect()
}

/// A target template whose one key is `out`.
pub fn single(text: &str) -> Template {
    Template { data: [("out".into(), text.into())].into(), ..Template::default() }
}

pub fn target(renderer: &Renderer, engine: Engine, template: &Template, data: &SecretData) -> Result<Rendered, Error> {
    renderer.target(TargetInput { template, engine, data, sources: &Sources::default(), shape: Shape::Secret })
}

pub fn render(renderer: &Renderer, engine: Engine, text: &str, data: &SecretData) -> Result<Vec<u8>, Error> {
    target(renderer, engine, &single(text), data).map(|rendered| rendered.data["out"].expose().into())
}

/// The output, or the error's message.
pub fn text(engine: Engine, template: &str, data: &SecretData) -> Result<String, String> {
    let output = render(&Renderer::default(), engine, template, data).map_err(|error| error.to_string())?;
    Ok(String::from_utf8(output).expect("UTF-8 output"))
}
