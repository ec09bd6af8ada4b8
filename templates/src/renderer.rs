//! The entry point, and its cache of parsed templates.

use std::sync::Arc;

use bursar_api::SecretValue;
use moka::sync::Cache;

use crate::{
    error::{Because, Error, Result},
    exec::{self, Missing},
    go, handlebars, json,
    program::Program,
    run::{self, Run},
    value::{Entries, Map, MapKind, Text, Value},
};

/// The memory that each cache may take, by an estimate.
const CACHE_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Engine {
    #[default]
    Go,
    Handlebars,
}

/// What opens and closes an action in a target's Go templates. An empty one means the default.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Delimiters {
    pub left: String,
    pub right: String,
}

impl Default for Delimiters {
    fn default() -> Self {
        Self { left: "{{".into(), right: "}}".into() }
    }
}

impl Delimiters {
    pub(crate) fn or_default(&self) -> (&[u8], &[u8]) {
        (
            if self.left.is_empty() { b"{{" } else { self.left.as_bytes() },
            if self.right.is_empty() { b"}}" } else { self.right.as_bytes() },
        )
    }
}

/// The parsed templates of one syntax, by their text.
pub(crate) struct Syntax {
    /// `None` for Handlebars.
    delimiters: Option<Delimiters>,
    programs: Cache<Vec<u8>, Arc<Program>>,
}

impl Syntax {
    fn new(delimiters: Option<Delimiters>) -> Self {
        let weigh = |text: &Vec<u8>, program: &Arc<Program>| (256 + 2 * text.len() + 128 * program.size) as u32;
        Self { delimiters, programs: Cache::builder().max_capacity(CACHE_BYTES).weigher(weigh).build() }
    }

    pub(crate) fn parse(&self, source: &[u8]) -> Result<Arc<Program>> {
        run::check_template(source)?;
        if let Some(program) = self.programs.get(source) {
            return Ok(program);
        }
        let program = Arc::new(match &self.delimiters {
            Some(delimiters) => go::parse(source, delimiters)?,
            None => handlebars::parse(source)?,
        });
        self.programs.insert(source.to_vec(), program.clone());
        Ok(program)
    }
}

/// Renders templates, parsing each text once. Share one between threads.
pub struct Renderer {
    go: Syntax,
    handlebars: Syntax,
    /// Go with the default delimiters, which rewrites and providers always use.
    pub(crate) plain: Syntax,
}

impl Default for Renderer {
    fn default() -> Self {
        Self::new(Delimiters::default())
    }
}

impl Renderer {
    pub fn new(delimiters: Delimiters) -> Self {
        Self {
            go: Syntax::new(Some(delimiters)),
            handlebars: Syntax::new(None),
            plain: Syntax::new(Some(Delimiters::default())),
        }
    }

    pub(crate) fn syntax(&self, engine: Engine) -> &Syntax {
        match engine {
            Engine::Go => &self.go,
            Engine::Handlebars => &self.handlebars,
        }
    }

    /// Renders a provider's Go template over nested data. As in ESO's webhook provider, a missing key prints
    /// `<no value>`, and `index` gives the empty string for one that an object of strings lacks.
    pub fn text(&self, template: &[u8], data: &serde_json::Value) -> Result<SecretValue, Error> {
        let render = || {
            let (program, run) = (self.plain.parse(template)?, Run::new());
            let dot = json::decode(&run, &serde_json::to_vec(data).because("the data is not JSON")?)?.value;
            if let Value::Map(groups) = &dot {
                groups.entries_mut().values_mut().for_each(narrow);
            }
            exec::execute(&program, "", &dot, Missing::IsNil, &run)
        };
        render().map(SecretValue::new).map_err(|fault| Error::at("template", fault))
    }
}

fn narrow(value: &mut Value) {
    if let Value::Map(map) = value
        && map.entries().values().all(|member| member.as_text().is_some())
    {
        map.kind = MapKind::Strings;
    }
}

/// Go's `map[string]string`, which no function can change: templates that share it cannot affect each other.
pub(crate) fn strings<'a>(pairs: impl IntoIterator<Item = (&'a str, SecretValue)>) -> Value {
    let mut entries = Entries::new();
    entries.extend(pairs.into_iter().map(|(key, value)| (Text::new(key), Value::Text(Text(value)))));
    Value::Map(Map::new(MapKind::Strings, entries))
}
