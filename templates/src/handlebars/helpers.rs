//! The few operations that Handlebars has and Go templates lack. Those without a name cannot be called by one.

use crate::{
    error::Result,
    functions::{self, Call, Definition, Function, Param::Any, fixed, variadic},
    value::{ListKind, MapKind, Text, Value},
};

const MISSING: &str = "nothing has this name or index";

pub static SAME: Definition = fixed("", &[Any], |c| Ok(c.args[0].clone()));
pub static NOT: Definition = fixed("", &[Any], |c| Ok((!c.args[0].is_true()).into()));
pub static SHOW: Definition =
    fixed("", &[Any], |c| if c.args[0].is_nil() { c.run.text("") } else { Ok(c.args[0].clone()) });
pub static MEMBER: Definition = variadic("", &[Any], Any, |c| Ok(follow(c).ok_or(MISSING)?));
pub static PROBE: Definition = variadic("", &[Any], Any, |c| Ok(follow(c).unwrap_or_default()));
pub static ENTRIES: Definition = fixed("each", &[Any], entries);
static LOOKUP: Definition = fixed("lookup", &[Any, Any], |c| Ok(follow(c).ok_or(MISSING)?));

/// What each entry of an `each` holds.
pub const ENTRY: [&str; 5] = ["value", "key", "index", "first", "last"];

pub fn find(name: &str) -> Option<Function> {
    match name {
        "lookup" => Some(Function::of(&LOOKUP)),
        "gte" => functions::find(b"ge"),
        "lte" => functions::find(b"le"),
        _ => None,
    }
}

fn follow(c: &Call) -> Option<Value> {
    c.args[1..].iter().try_fold(c.args[0].clone(), |value, step| match (&value, step) {
        (Value::Map(map), Value::Text(key)) => map.get(key),
        (Value::List(list), Value::Text(index)) => list.get(str::from_utf8(index).ok()?.parse().ok()?),
        (Value::List(list), Value::Int(index, _)) => list.get(*index as usize),
        (Value::Certificate { cert, .. }, Value::Text(name)) if **name == *b"Cert" => Some(Value::Text(cert.clone())),
        (Value::Certificate { key, .. }, Value::Text(name)) if **name == *b"Key" => Some(Value::Text(key.clone())),
        _ => None,
    })
}

fn entries(c: &Call) -> Result<Value> {
    let (count, names) = (c.args[0].length().unwrap_or(0) as i64, ENTRY.map(Text::new));
    let entry = |((key, value), index): ((Value, &Value), i64)| {
        let parts = [value.clone(), key, Value::int(index), (index == 0).into(), (index + 1 == count).into()];
        c.run.map(MapKind::Any, names.iter().cloned().zip(parts).collect())
    };
    let entries: Result<Vec<_>> = match &c.args[0] {
        Value::Nil => Ok(Vec::new()),
        Value::List(list) => (0..).map(Value::int).zip(list.items().iter()).zip(0..).map(entry).collect(),
        Value::Map(map) => {
            map.entries().iter().map(|(key, value)| (Value::Text(key.clone()), value)).zip(0..).map(entry).collect()
        }
        other => return Err(other.is_not("a list or map")),
    };
    c.run.list(ListKind::Any, entries?)
}
