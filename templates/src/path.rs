//! Paths such as `spec.rules[0].host`, by which a template writes into a generic target.

use serde_json::Value;

use crate::Error;

const MAX_INDEX: usize = 10_000;
const MAX_STEPS: usize = 32;

#[derive(Clone)]
enum Step {
    Key(String),
    Index(usize),
}

#[derive(Clone)]
pub(crate) struct Path {
    text: String,
    /// Starts with a key.
    steps: Vec<Step>,
}

impl Path {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let mut path = Self { text: text.into(), steps: Vec::new() };
        for segment in text.split('.') {
            let mut parts = segment.split('[');
            match parts.next() {
                Some("") if segment.is_empty() || path.steps.is_empty() => {
                    return Err(path.refuse("has an empty segment"));
                }
                Some("") | None => {}
                Some(key) => path.steps.push(Step::Key(key.into())),
            }
            for part in parts {
                let index =
                    part.strip_suffix(']').and_then(|digits| digits.parse().ok()).filter(|&index| index <= MAX_INDEX);
                let index = index.ok_or_else(|| path.refuse("needs an index from 0 to 10000 between brackets"))?;
                path.steps.push(Step::Index(index));
            }
        }
        if path.steps.len() > MAX_STEPS {
            return Err(path.refuse("has more than 32 steps"));
        }
        let key = |at: usize| match path.steps.get(at) {
            Some(Step::Key(key)) => Some(key.as_str()),
            Some(Step::Index(_)) => Some(""),
            None => None,
        };
        match (key(0), key(1)) {
            (Some("metadata"), None | Some("labels" | "annotations")) => Ok(path),
            (Some("apiVersion" | "kind" | "metadata"), _) => Err(path.refuse(IDENTITY)),
            _ => Ok(path),
        }
    }

    fn refuse(&self, problem: &'static str) -> Error {
        Error::Target { target: self.text.clone(), problem }
    }

    /// Where a single value goes when the path is `spec` itself: under its key.
    pub fn member_of_spec(&self, key: &str) -> Option<Self> {
        let steps = || vec![Step::Key("spec".into()), Step::Key(key.into())];
        self.text.eq_ignore_ascii_case("spec").then(|| Self { text: self.text.clone(), steps: steps() })
    }

    /// The most memory that filling gaps in lists can take.
    pub fn padding(&self) -> usize {
        self.steps.iter().map(|step| if let Step::Index(index) = step { index * size_of::<Value>() } else { 0 }).sum()
    }
}

const IDENTITY: &str = "would change apiVersion, kind, or metadata other than labels and annotations";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Merge {
    Replace,
    /// Below the top level, a map is merged into a map that is already there.
    Shallow,
}

/// Rendered content and its place in a generic target.
#[derive(Clone)]
pub struct PathValue {
    path: Path,
    value: Value,
    merge: Merge,
}

impl PathValue {
    pub(crate) fn new(path: Path, value: Value, merge: Merge) -> Self {
        Self { path, value, merge }
    }

    /// The path as the manifest has it.
    pub fn path(&self) -> &str {
        &self.path.text
    }

    /// Writes the content, creating what is missing on the way. The object keeps its identity.
    pub fn apply(&self, object: &mut Value) -> Result<(), Error> {
        if self.path.text == "metadata" {
            return self.apply_metadata(object);
        }
        let mut place = object;
        for step in &self.path.steps {
            place = match step {
                Step::Key(key) if place.is_null() || place.is_object() => &mut place[key],
                Step::Key(_) => return Err(self.path.refuse("passes through a value that is not a map")),
                Step::Index(index) => {
                    if place.is_null() {
                        *place = Value::Array(Vec::new());
                    }
                    let items = place.as_array_mut();
                    let items = items.ok_or_else(|| self.path.refuse("has an index on a value that is not a list"))?;
                    items.resize(items.len().max(index + 1), Value::Null);
                    &mut items[*index]
                }
            };
        }
        match (place, &self.value) {
            (Value::Object(old), Value::Object(new)) if self.merge == Merge::Shallow && self.path.steps.len() > 1 => {
                old.extend(new.clone());
            }
            (place, value) => *place = value.clone(),
        }
        Ok(())
    }

    /// Replacing `metadata` whole would drop the name, so only its labels and annotations may be given.
    fn apply_metadata(&self, object: &mut Value) -> Result<(), Error> {
        let allowed = |key: &String| key == "labels" || key == "annotations";
        let members = self.value.as_object().filter(|members| members.keys().all(allowed));
        for (key, value) in members.ok_or_else(|| self.path.refuse(IDENTITY))? {
            Self::new(Path::parse(&format!("metadata.{key}"))?, value.clone(), self.merge).apply(object)?;
        }
        Ok(())
    }
}
