//! The function library that both syntaxes call: Go's builtins, Sprig's and ESO's. Each module has a table of its own.

mod builtins;
mod casing;
mod crypto;
mod dicts;
mod encoding;
mod lists;
mod math;
mod paths;
pub mod pki;
mod random;
mod regex;
mod strings;
mod time;
mod urls;
mod version;

use std::{collections::HashMap, sync::LazyLock};

pub use pki::OpenArchive;
pub use regex::Pattern;
pub use time::{MONTHS, Time, WEEKDAYS};
pub use version::Version;

use crate::{
    error::{Because, Cause, Result},
    run::Run,
    value::{Entries, IntKind, List, ListKind, Map, MapKind, Value},
};

const TABLES: [&[Definition]; 15] = [
    builtins::FUNCTIONS,
    casing::FUNCTIONS,
    crypto::FUNCTIONS,
    dicts::FUNCTIONS,
    encoding::FUNCTIONS,
    lists::FUNCTIONS,
    math::FUNCTIONS,
    paths::FUNCTIONS,
    pki::FUNCTIONS,
    random::FUNCTIONS,
    regex::FUNCTIONS,
    strings::FUNCTIONS,
    time::FUNCTIONS,
    urls::FUNCTIONS,
    version::FUNCTIONS,
];

pub fn find(name: &[u8]) -> Option<Function> {
    static BY_NAME: LazyLock<HashMap<&[u8], Function>> = LazyLock::new(|| {
        TABLES.into_iter().flat_map(named).map(|function| (function.name.as_bytes(), function)).collect()
    });
    BY_NAME.get(name).copied()
}

/// A method gets its receiver as its first argument, ahead of the parameters in its table.
pub fn method(receiver: &Value, name: &[u8]) -> Result<Function> {
    let table = match receiver {
        Value::Time(_) => time::METHODS,
        Value::Int(_, IntKind::Duration) => time::DURATION_METHODS,
        Value::Int(_, IntKind::Month | IntKind::Weekday) => &[STRING_METHOD],
        Value::Version(_) => version::METHODS,
        _ => return Err(receiver.is_not("a map to take a key from")),
    };
    named(table).find(|method| method.name.as_bytes() == name).ok_or_else(|| "no method has this name".into())
}

const STRING_METHOD: Definition = fixed("String", &[], |c| c.text(crate::format::display(c.run, &c.args[0])?));

fn named(table: &'static [Definition]) -> impl Iterator<Item = Function> {
    table.iter().flat_map(|definition| definition.names.split(' ').map(move |name| Function { name, definition }))
}

pub struct Definition {
    /// Separated by spaces.
    names: &'static str,
    params: &'static [Param],
    /// The type of any further arguments.
    rest: Option<Param>,
    body: Body,
}

#[derive(Clone, Copy)]
pub enum Body {
    Eager(fn(&Call) -> Result<Value>),
    /// Yields the first argument with this truth value, else the last, and evaluates no further.
    Until(bool),
}

pub const fn fixed(names: &'static str, params: &'static [Param], body: fn(&Call) -> Result<Value>) -> Definition {
    Definition { names, params, rest: None, body: Body::Eager(body) }
}

pub const fn variadic(
    names: &'static str,
    params: &'static [Param],
    rest: Param,
    body: fn(&Call) -> Result<Value>,
) -> Definition {
    Definition { names, params, rest: Some(rest), body: Body::Eager(body) }
}

/// A definition under one of its names.
#[derive(Clone, Copy)]
pub struct Function {
    pub name: &'static str,
    definition: &'static Definition,
}

impl Function {
    pub fn of(definition: &'static Definition) -> Self {
        Self { name: definition.names, definition }
    }

    pub fn body(self) -> Body {
        self.definition.body
    }

    pub fn param(self, index: usize) -> Param {
        self.definition.params.get(index).copied().or(self.definition.rest).unwrap_or(Param::Any)
    }

    pub fn check_arity(self, got: usize) -> Result<()> {
        let (wanted, or_more) = (self.definition.params.len(), self.definition.rest.is_some());
        if got == wanted || (or_more && got > wanted) {
            Ok(())
        } else {
            Err(Cause::Arity { wanted, or_more, got }.into())
        }
    }
}

#[derive(Clone, Copy)]
pub enum Param {
    Any,
    Str,
    /// A string of a named Go type, which only a constant converts to.
    Literal,
    Bool,
    Int(IntKind),
    Float,
    /// `[]any`, and no other kind of list.
    Items,
    Dict,
    Instant,
    Semver,
    Certificate,
}

pub const INT: Param = Param::Int(IntKind::Int);

impl Param {
    pub fn accept(self, value: Value) -> Result<Value> {
        let (fits, wanted) = match (self, &value) {
            (Self::Any, _) => return Ok(value),
            (Self::Items, Value::Nil) => return Ok(Value::List(List::nil(ListKind::Any))),
            (Self::Dict, Value::Nil) => return Ok(Value::Map(Map::new(MapKind::Nil, Entries::new()))),
            (Self::Str | Self::Literal, _) => (matches!(value, Value::Text(_)), "string"),
            (Self::Bool, _) => (matches!(value, Value::Bool(_)), "bool"),
            (Self::Int(kind), _) => {
                (matches!(value, Value::Int(_, got) if got == kind), Value::Int(0, kind).type_name())
            }
            (Self::Float, _) => (value.as_float().is_some(), "float64"),
            (Self::Items, _) => (matches!(&value, Value::List(list) if list.kind == ListKind::Any), "[]interface {}"),
            (Self::Dict, _) => {
                (matches!(&value, Value::Map(map) if map.kind != MapKind::Strings), "map[string]interface {}")
            }
            (Self::Instant, _) => (matches!(value, Value::Time(_)), "time.Time"),
            (Self::Semver, _) => (matches!(value, Value::Version(_)), "*semver.Version"),
            (Self::Certificate, _) => (matches!(value, Value::Certificate { .. }), "sprig.certificate"),
        };
        if fits { Ok(value) } else { Err(value.is_not(wanted)) }
    }

    /// Gives a number or a list the exact Go type of the parameter.
    pub fn coerce(self, mut value: Value) -> Value {
        match (self, &mut value) {
            (Self::Int(wanted), Value::Int(_, kind)) => *kind = wanted,
            (Self::Int(kind), number) if number.as_float().is_some_and(|number| number.fract() == 0.0) => {
                return Value::Int(math::to_int(number), kind);
            }
            (Self::Float, Value::Int(number, _)) => return Value::Float(*number as f64),
            (Self::Items, Value::List(list)) => list.kind = ListKind::Any,
            _ => {}
        }
        value
    }
}

/// One call. Its arguments have already been checked against the parameters.
pub struct Call<'a> {
    pub run: &'a Run,
    pub args: &'a [Value],
    /// Whether the first argument was written in the template, and so is no secret value.
    pub first_is_literal: bool,
}

impl<'a> Call<'a> {
    fn str(&self, index: usize) -> &'a [u8] {
        self.args[index].as_text().map_or(&[], |text| text)
    }

    fn utf8(&self, index: usize) -> Result<&'a str> {
        str::from_utf8(self.str(index)).because("an argument is not UTF-8")
    }

    fn int(&self, index: usize) -> i64 {
        math::to_int(&self.args[index])
    }

    fn count(&self, index: usize) -> Result<usize> {
        self.int(index).try_into().because("the count is negative")
    }

    fn dict(&self, index: usize) -> Result<&'a Map> {
        match &self.args[index] {
            Value::Map(map) if map.kind != MapKind::Strings => Ok(map),
            other => Err(other.is_not("a dict")),
        }
    }

    fn list(&self, index: usize) -> Result<&'a List> {
        match &self.args[index] {
            Value::List(list) => Ok(list),
            other => Err(other.is_not("a list")),
        }
    }

    fn text(&self, bytes: impl Into<Vec<u8>>) -> Result<Value> {
        self.run.text(bytes)
    }

    /// A part of a string argument, which is shared rather than copied when it is the whole.
    fn part(&self, index: usize, part: &[u8]) -> Result<Value> {
        if part.len() == self.str(index).len() { Ok(self.args[index].clone()) } else { self.text(part) }
    }
}
