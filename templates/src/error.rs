//! What went wrong and where, in types that have no room for a value or for template text.

use std::fmt;

pub(crate) type Result<T, E = Fault> = std::result::Result<T, E>;

/// The strings in here are names from manifests and the keys of fetched data.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{place}{}{fault}", if fault.0.position.is_some() { ", " } else { ": " })]
    Template { place: String, fault: Fault },
    #[error("templateFrom {kind} {name:?} does not exist")]
    MissingSource { kind: &'static str, name: String },
    #[error("templateFrom {kind} {name:?} has no key {key:?}")]
    MissingItem { kind: &'static str, name: String, key: String },
    #[error("templateFrom target {target:?} {problem}")]
    Target { target: String, problem: &'static str },
    #[error("keys {first:?} and {second:?} {problem}")]
    Collision { first: String, second: String, problem: &'static str },
    #[error("key {key:?} {problem}")]
    Key { key: String, problem: &'static str },
    #[error("could not decode the value: {0}")]
    Decode(bursar_gocompat::Error),
}

impl Error {
    pub(crate) fn at(place: impl fmt::Display, fault: impl Into<Fault>) -> Self {
        Self::Template { place: place.to_string(), fault: fault.into() }
    }
}

/// A failure inside one template. Boxed, as every step of the interpreter returns one.
#[derive(Clone, Debug)]
pub struct Fault(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    cause: Cause,
    function: Option<&'static str>,
    position: Option<Position>,
}

/// Counted from 1; columns are characters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Position {
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error("{0}")]
    Plain(&'static str),
    #[error("limit exceeded: {0}")]
    Limit(&'static str),
    #[error("expected {wanted}, got {got}")]
    Type { wanted: &'static str, got: &'static str },
    #[error("takes {}{wanted} argument{}, got {got}", if *.or_more { "at least " } else { "" }, if *.wanted == 1 { "" } else { "s" })]
    Arity { wanted: usize, or_more: bool, got: usize },
    #[error("invalid YAML at its line {line}, column {column}")]
    Yaml { line: usize, column: usize },
    #[error(transparent)]
    Syntax(bursar_gocompat::Error),
}

impl Fault {
    /// The innermost position wins.
    pub(crate) fn at(mut self, position: Position) -> Self {
        self.0.position.get_or_insert(position);
        self
    }

    pub(crate) fn within(mut self, function: &'static str) -> Self {
        if self.0.position.is_none() && !function.is_empty() {
            self.0.function = Some(function);
        }
        self
    }

    /// For the functions that hide their failures: an exceeded limit still has to stop the template.
    pub(crate) fn tolerate<T>(self, fallback: T) -> Result<T> {
        if matches!(self.0.cause, Cause::Limit(_)) { Err(self) } else { Ok(fallback) }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Position { line, column }) = self.0.position {
            write!(f, "line {line}, column {column}: ")?;
        }
        if let Some(function) = self.0.function {
            write!(f, "{function}: ")?;
        }
        self.0.cause.fmt(f)
    }
}

impl From<Cause> for Fault {
    #[cold]
    fn from(cause: Cause) -> Self {
        Self(Box::new(Details { cause, function: None, position: None }))
    }
}

impl From<&'static str> for Fault {
    fn from(cause: &'static str) -> Self {
        Cause::Plain(cause).into()
    }
}

impl From<bursar_gocompat::Error> for Fault {
    fn from(error: bursar_gocompat::Error) -> Self {
        Cause::Syntax(error).into()
    }
}

/// Puts a fixed phrase in the place of a library's error, which may quote its input.
pub(crate) trait Because<T> {
    fn because(self, cause: &'static str) -> Result<T>;
}

impl<T, E> Because<T> for Result<T, E> {
    fn because(self, cause: &'static str) -> Result<T> {
        self.map_err(|_| cause.into())
    }
}
