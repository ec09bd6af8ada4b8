//! Go's builtins, and the functions that choose between values or ask for their types.

use std::cmp::Ordering;

use bstr::ByteSlice;

use super::{Body, Call, Definition, Param::*, fixed, urls, variadic};
use crate::{
    error::Result,
    format, unicode,
    value::{IntKind, MapKind, Text, Value},
};

pub const FUNCTIONS: &[Definition] = &[
    Definition { names: "and", params: &[Any], rest: Some(Any), body: Body::Until(false) },
    Definition { names: "or", params: &[Any], rest: Some(Any), body: Body::Until(true) },
    fixed("not empty", &[Any], |c| Ok((!c.args[0].is_true()).into())),
    fixed("len", &[Any], |c| {
        c.args[0]
            .length()
            .map(|length| Value::int(length as i64))
            .ok_or_else(|| c.args[0].is_not("a string, list or map"))
    }),
    variadic("index", &[Any], Any, |c| match &c.args[0] {
        Value::Nil => Err("cannot index nil".into()),
        first => c.args[1..].iter().try_fold(first.clone(), |value, key| index(&value, key)),
    }),
    variadic("call", &[Any], Any, |c| Err(c.args[0].is_not("a function"))),
    variadic("eq", &[Any], Any, any_equal),
    fixed("ne", &[Any, Any], |c| Ok((!equal(&c.args[0], &c.args[1])?).into())),
    // As in Go, `gt` and `ge` are negations, and so true for NaN.
    fixed("lt", &[Any, Any], |c| Ok(order(c)?.is_some_and(Ordering::is_lt).into())),
    fixed("le", &[Any, Any], |c| Ok(order(c)?.is_some_and(Ordering::is_le).into())),
    fixed("gt", &[Any, Any], |c| Ok(order(c)?.is_none_or(Ordering::is_gt).into())),
    fixed("ge", &[Any, Any], |c| Ok(order(c)?.is_none_or(Ordering::is_ge).into())),
    variadic("print", &[], Any, |c| c.text(format::print(c.run, c.args)?)),
    variadic("printf", &[Str], Any, |c| c.text(format::printf(c.run, c.str(0), &c.args[1..])?)),
    variadic("println", &[], Any, |c| {
        c.text(format::printf(c.run, (vec!["%v"; c.args.len()].join(" ") + "\n").as_bytes(), c.args)?)
    }),
    variadic("html", &[], Any, |c| c.text(html(&to_escape(c)?))),
    variadic("js", &[], Any, |c| c.text(javascript(&to_escape(c)?))),
    variadic("urlquery", &[], Any, |c| c.text(urls::escape_query(&to_escape(c)?))),
    variadic("default", &[Any], Any, |c| {
        Ok(c.args.get(1).filter(|given| given.is_true()).unwrap_or(&c.args[0]).clone())
    }),
    variadic("coalesce", &[], Any, |c| Ok(c.args.iter().find(|value| value.is_true()).cloned().unwrap_or_default())),
    variadic("all", &[], Any, |c| Ok(c.args.iter().all(Value::is_true).into())),
    variadic("any", &[], Any, |c| Ok(c.args.iter().any(Value::is_true).into())),
    fixed("ternary", &[Any, Any, Bool], |c| Ok(c.args[usize::from(!c.args[2].is_true())].clone())),
    fixed("fail", &[Str], |_| Err("the template asked to fail".into())),
    fixed("typeOf", &[Any], |c| c.text(c.args[0].type_name())),
    fixed("kindOf", &[Any], |c| c.text(c.args[0].kind_name())),
    fixed("typeIs", &[Str, Any], |c| Ok((c.str(0) == c.args[1].type_name().as_bytes()).into())),
    fixed("kindIs", &[Str, Any], |c| Ok((c.str(0) == c.args[1].kind_name().as_bytes()).into())),
    fixed("typeIsLike", &[Str, Any], |c| {
        let name = c.args[1].type_name();
        Ok([name, name.trim_start_matches('*')].map(str::as_bytes).contains(&c.str(0)).into())
    }),
    fixed("deepEqual", &[Any, Any], |c| Ok(c.args[0].deep_equal(&c.args[1], c.run, 0)?.into())),
    fixed("deepCopy mustDeepCopy", &[Any], |c| match &c.args[0] {
        Value::Nil => Err("cannot copy nil".into()),
        value => value.deep_copy(c.run, 0),
    }),
];

fn index(value: &Value, key: &Value) -> Result<Value> {
    let found = match (value, key) {
        (Value::Map(map), Value::Text(key)) => {
            let zero = || if map.kind == MapKind::Strings { Value::Text(Text::default()) } else { Value::Nil };
            return Ok(map.get(key).unwrap_or_else(zero));
        }
        (Value::List(list), Value::Int(at, _)) => list.get(*at as usize),
        (Value::Text(text), Value::Int(at, _)) => {
            text.get(*at as usize).map(|&byte| Value::Int(byte.into(), IntKind::Uint8))
        }
        (Value::Map(_), _) => return Err(key.is_not("a string as the key")),
        (Value::List(_) | Value::Text(_), _) => return Err(key.is_not("an integer as the index")),
        _ => return Err(value.is_not("a string, list or map")),
    };
    found.ok_or_else(|| "the index is out of range".into())
}

fn any_equal(c: &Call) -> Result<Value> {
    if c.args.len() < 2 {
        return Err("nothing to compare with".into());
    }
    c.args[1..].iter().try_fold(false, |found, other| Ok(found || equal(&c.args[0], other)?)).map(Value::Bool)
}

fn is_nil(value: &Value) -> bool {
    match value {
        Value::List(list) => list.nil,
        Value::Map(map) => map.kind == MapKind::Nil,
        _ => value.is_nil(),
    }
}

fn equal(a: &Value, b: &Value) -> Result<bool> {
    Ok(match (a, b) {
        _ if a.is_nil() || b.is_nil() => is_nil(a) && is_nil(b),
        (Value::List(_), Value::List(_)) | (Value::Map(_), Value::Map(_)) if is_nil(a) || is_nil(b) => {
            is_nil(a) && is_nil(b)
        }
        (Value::Bool(a), Value::Bool(b)) => a == b,
        (Value::Complex(a, ai), Value::Complex(b, bi)) => (a, ai) == (b, bi),
        (Value::Time(a), Value::Time(b)) => a == b,
        (Value::Version(a), Value::Version(b)) => std::rc::Rc::ptr_eq(a, b),
        _ => compare(a, b)? == Some(Ordering::Equal),
    })
}

fn order(c: &Call) -> Result<Option<Ordering>> {
    compare(&c.args[0], &c.args[1])
}

fn compare(a: &Value, b: &Value) -> Result<Option<Ordering>> {
    match (a, b) {
        (Value::Int(a, _), Value::Int(b, _)) => Ok(Some(a.cmp(b))),
        (Value::Text(a), Value::Text(b)) => Ok(Some(a.cmp(b))),
        (Value::Float(_) | Value::Digits(_), Value::Float(_) | Value::Digits(_)) => {
            Ok(a.as_float().partial_cmp(&b.as_float()))
        }
        _ if a.type_name() == b.type_name() || a.is_nil() => Err(a.is_not("values that can be compared")),
        _ => Err(b.is_not(a.type_name())),
    }
}

fn to_escape(c: &Call) -> Result<Vec<u8>> {
    let shown = |value: &Value| if value.is_nil() { Value::Text(Text::new("<no value>")) } else { value.clone() };
    format::print(c.run, &c.args.iter().map(shown).collect::<Vec<_>>())
}

fn html(text: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    for byte in text {
        out.extend_from_slice(match byte {
            0 => "\u{fffd}".as_bytes(),
            b'"' => b"&#34;",
            b'\'' => b"&#39;",
            b'&' => b"&amp;",
            b'<' => b"&lt;",
            b'>' => b"&gt;",
            _ => std::slice::from_ref(byte),
        });
    }
    out
}

fn javascript(text: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    for (c, bytes) in unicode::runes(text) {
        match c {
            '\\' | '\'' | '"' => out.extend([b'\\', c as u8]),
            _ if c == '\x7f' || (unicode::is_printable(c) && !b"<>&=".contains_str(bytes)) => out.extend(bytes),
            _ => out.extend(format!("\\u{:04X}", c as u32).bytes()),
        }
    }
    out
}
