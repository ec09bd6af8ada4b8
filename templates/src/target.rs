//! The whole of `target.template`: which templates run, in what order, and where their output goes.

use std::{collections::BTreeMap, fmt::Display};

use bursar_api::{
    SecretData, SecretValue,
    external_secret::DecodingStrategy,
    meta::StringMap,
    template::{MergePolicy, Template, TemplateAs, TemplateFrom},
};

use crate::{
    Engine, Error, PathValue, Renderer,
    error::{Because, Result},
    exec::{self, Missing},
    json::{self, Style},
    keys,
    path::{Merge, Path},
    renderer::{Syntax, strings},
    run::Run,
    value::Value,
    yaml,
};

#[derive(Clone, Copy)]
pub struct TargetInput<'a> {
    pub template: &'a Template,
    pub engine: Engine,
    /// What was fetched.
    pub data: &'a SecretData,
    pub sources: &'a Sources,
    pub shape: Shape,
}

/// The objects that `templateFrom` names, by name.
#[derive(Clone, Default)]
pub struct Sources {
    pub config_maps: BTreeMap<String, SecretData>,
    pub secrets: BTreeMap<String, SecretData>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Output goes to data, annotations or labels.
    Secret,
    /// Output may also go to a path.
    Generic,
}

/// Labels and annotations may hold values too, so this has no `Debug`.
#[derive(Clone, Default)]
pub struct Rendered {
    pub data: SecretData,
    pub labels: StringMap,
    pub annotations: StringMap,
    /// To be applied in this order, before `data`, `labels` and `annotations`.
    pub paths: Vec<PathValue>,
    /// Whether randomness or the clock was used, so that rendering again would give something else.
    pub random: bool,
}

impl Renderer {
    /// Later wins: fetched data, `templateFrom` in order, `data`, `metadata`.
    pub fn target(&self, input: TargetInput<'_>) -> Result<Rendered, Error> {
        let TargetInput { template, engine, data, sources, shape } = input;
        let dot = strings(data.iter().map(|(key, value)| (key.as_str(), value.clone())));
        let mut job = Job { syntax: self.syntax(engine), dot, run: Run::new(), rendered: Rendered::default() };
        if template.merge_policy == MergePolicy::Merge
            || (template.data.is_empty() && template.template_from.is_empty())
        {
            job.rendered.data = data.clone();
        }
        for (index, from) in template.template_from.iter().enumerate() {
            job.template_from(index, from, sources, shape)?;
        }
        for (field, templates, to) in [
            ("data", &template.data, Destination::Data),
            ("metadata.labels", &template.metadata.labels, Destination::Labels),
            ("metadata.annotations", &template.metadata.annotations, Destination::Annotations),
        ] {
            for (key, text) in templates {
                job.value(key, text.as_bytes(), &to, DecodingStrategy::None)
                    .map_err(|fault| Error::at(format_args!("template.{field} key {key:?}"), fault))?;
            }
        }
        Ok(Rendered { random: job.run.is_random(), ..job.rendered })
    }
}

enum Destination {
    Data,
    Labels,
    Annotations,
    Path(Path),
}

impl Destination {
    fn parse(target: &str, shape: Shape) -> Result<Self, Error> {
        match target.to_ascii_lowercase().as_str() {
            "" | "data" => Ok(Self::Data),
            "labels" => Ok(Self::Labels),
            "annotations" => Ok(Self::Annotations),
            _ if shape == Shape::Generic => Path::parse(target).map(Self::Path),
            _ => Err(Error::Target {
                target: target.into(),
                problem: "is not allowed for a Secret: use Data, Annotations or Labels",
            }),
        }
    }
}

struct Job<'a> {
    syntax: &'a Syntax,
    dot: Value,
    run: Run,
    rendered: Rendered,
}

impl Job<'_> {
    fn template_from(
        &mut self,
        index: usize,
        from: &TemplateFrom,
        sources: &Sources,
        shape: Shape,
    ) -> Result<(), Error> {
        let (to, decoding) = (Destination::parse(&from.target, shape)?, from.values_decoding_strategy);
        let failed = |what: &dyn Display, fault| Error::at(format_args!("templateFrom[{index}] {what}"), fault);
        for (kind, reference, objects) in
            [("ConfigMap", &from.config_map, &sources.config_maps), ("Secret", &from.secret, &sources.secrets)]
        {
            let Some(reference) = reference else { continue };
            let name = &reference.name;
            let object = objects.get(name).ok_or_else(|| Error::MissingSource { kind, name: name.clone() })?;
            for item in &reference.items {
                let key = &item.key;
                let text =
                    object.get(key).ok_or_else(|| Error::MissingItem { kind, name: name.clone(), key: key.clone() })?;
                match item.template_as {
                    TemplateAs::Values => self.value(key, text.expose(), &to, decoding),
                    TemplateAs::KeysAndValues => self.document(text.expose(), &to, decoding),
                }
                .map_err(|fault| failed(&format_args!("{kind} {name:?} key {key:?}"), fault))?;
            }
        }
        let Some(literal) = &from.literal else { return Ok(()) };
        self.document(literal.as_bytes(), &to, decoding).map_err(|fault| failed(&"literal", fault))
    }

    fn render(&self, name: &str, text: &[u8]) -> Result<SecretValue> {
        self.run.spend(text.len() / 64)?;
        exec::execute(&*self.syntax.parse(text)?, name, &self.dot, Missing::Fails, &self.run).map(SecretValue::new)
    }

    /// A template whose output is one value.
    fn value(&mut self, key: &str, text: &[u8], to: &Destination, decoding: DecodingStrategy) -> Result<()> {
        self.store(key, self.render(key, text)?, to, decoding)
    }

    /// A template whose output is YAML: a map of keys and values, or any structure for a path.
    fn document(&mut self, text: &[u8], to: &Destination, decoding: DecodingStrategy) -> Result<()> {
        let document = yaml::decode(&self.run, self.render("", text)?.expose())?;
        match (to, document) {
            (Destination::Path(path), document) => self.place(path.clone(), &document, Merge::Shallow),
            (_, Value::Nil) => Ok(()),
            (_, Value::Map(map)) => map.entries().iter().try_for_each(|(key, value)| {
                let value = yaml::scalar_text(&self.run, value)?;
                self.run.allocate(value.len())?;
                self.store(&String::from_utf8_lossy(key), value.0, to, decoding)
            }),
            (_, other) => Err(other.is_not("output that is a YAML map")),
        }
    }

    fn store(&mut self, key: &str, value: SecretValue, to: &Destination, decoding: DecodingStrategy) -> Result<()> {
        let value =
            keys::decode(decoding, &value).because("valuesDecodingStrategy: a rendered value is not valid base64")?;
        let text = || str::from_utf8(value.expose()).because("only data can hold a value that is not UTF-8");
        match to {
            Destination::Data => drop(self.rendered.data.insert(key.into(), value)),
            Destination::Labels => drop(self.rendered.labels.insert(key.into(), text()?.into())),
            Destination::Annotations => drop(self.rendered.annotations.insert(key.into(), text()?.into())),
            Destination::Path(path) => {
                let text = self.run.text(text()?)?;
                match path.member_of_spec(key) {
                    Some(member) => self.place(member, &text, Merge::Replace)?,
                    None => {
                        let parsed = yaml::decode(&self.run, value.expose()).or_else(|fault| fault.tolerate(text))?;
                        self.place(path.clone(), &parsed, Merge::Replace)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn place(&mut self, path: Path, value: &Value, merge: Merge) -> Result<()> {
        let encoded = json::encode(&self.run, value, Style::Raw)?;
        self.run.allocate(encoded.len() + path.padding())?;
        let value = serde_json::from_slice(&encoded).because("the output cannot be stored as JSON")?;
        self.rendered.paths.push(PathValue::new(path, value, merge));
        Ok(())
    }
}
