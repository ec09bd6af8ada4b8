//! Dicts. `set`, `unset` and the merges change their first argument, for everyone who holds it.

use super::{Call, Definition, Param::*, fixed, strings::to_text, variadic};
use crate::{
    error::Result,
    run::Run,
    value::{Entries, ListKind, Map, MapKind, Text, Value},
};

pub const FUNCTIONS: &[Definition] = &[
    variadic("dict", &[], Any, |c| {
        let value = |pair: &[Value]| pair.get(1).cloned().unwrap_or_else(|| Value::Text(Text::default()));
        let entries = c.args.chunks(2).map(|pair| Ok((to_text(c.run, &pair[0])?, value(pair))));
        c.run.map(MapKind::Any, entries.collect::<Result<_>>()?)
    }),
    fixed("get", &[Dict, Str], |c| c.dict(0)?.get(c.str(1)).map_or_else(|| c.text(""), Ok)),
    fixed("hasKey", &[Dict, Str], |c| Ok(c.dict(0)?.entries().contains_key(c.str(1)).into())),
    fixed("set", &[Dict, Str, Any], |c| {
        if c.dict(0)?.kind == MapKind::Nil {
            return Err("cannot set a key of nil".into());
        }
        c.run.insert(c.dict(0)?, to_text(c.run, &c.args[1])?, c.args[2].clone())?;
        Ok(c.args[0].clone())
    }),
    fixed("unset", &[Dict, Str], |c| {
        c.dict(0)?.entries_mut().remove(c.str(1));
        Ok(c.args[0].clone())
    }),
    variadic("pluck", &[Str], Dict, |c| {
        c.run.list(ListKind::Any, dicts(&c.args[1..]).filter_map(|dict| dict.get(c.str(0))))
    }),
    // Go's order is random. Ours is sorted, so that the target does not change by itself.
    variadic("keys", &[], Dict, |c| {
        let mut keys = Vec::new();
        for dict in dicts(c.args) {
            c.run.spend(dict.entries().len() / 2)?;
            keys.extend(dict.entries().keys().cloned().map(Value::Text));
        }
        c.run.list(ListKind::Strings, keys)
    }),
    fixed("values", &[Dict], |c| c.run.list(ListKind::Any, c.dict(0)?.entries().values().cloned())),
    variadic("pick", &[Dict], Str, |c| {
        let dict = c.dict(0)?;
        c.run.map(MapKind::Any, names(c).filter_map(|key| Some((key.clone(), dict.get(key)?))).collect())
    }),
    variadic("omit", &[Dict], Str, |c| {
        let mut entries = c.dict(0)?.entries().clone();
        names(c).for_each(|key| drop(entries.remove(key)));
        c.run.map(MapKind::Any, entries)
    }),
    variadic("dig", &[Any, Any, Any], Any, dig),
    variadic("merge mustMerge", &[Dict], Dict, |c| merge_all(c, Clash::Keep)),
    variadic("mergeOverwrite mustMergeOverwrite", &[Dict], Dict, |c| merge_all(c, Clash::Overwrite)),
];

fn dicts(values: &[Value]) -> impl Iterator<Item = &Map> {
    values.iter().filter_map(|value| if let Value::Map(map) = value { Some(map) } else { None })
}

fn names<'a>(c: &Call<'a>) -> impl Iterator<Item = &'a Text> {
    c.args[1..].iter().filter_map(Value::as_text)
}

fn dig(c: &Call) -> Result<Value> {
    let (path, default) = (&c.args[..c.args.len() - 2], &c.args[c.args.len() - 2]);
    let path = path.iter().map(|key| key.as_text().ok_or_else(|| key.is_not("string"))).collect::<Result<Vec<_>>>()?;
    let mut value = c.args[c.args.len() - 1].clone();
    for key in path {
        let found = match &value {
            Value::Map(map) if map.kind != MapKind::Strings => map.get(key),
            other => return Err(other.is_not("a dict")),
        };
        let Some(found) = found else { return Ok(default.clone()) };
        value = found;
    }
    Ok(value)
}

/// What becomes of a value that is already there and not empty.
#[derive(Clone, Copy, PartialEq)]
enum Clash {
    Keep,
    Overwrite,
}

fn merge_all(c: &Call, clash: Clash) -> Result<Value> {
    let mut into = c.dict(0)?.clone();
    for from in dicts(&c.args[1..]).filter(|from| from.kind != MapKind::Nil) {
        if into.kind == MapKind::Nil {
            into = Map::new(MapKind::Any, Entries::new());
        }
        merge(c.run, &into, from, clash, 0)?;
    }
    Ok(Value::Map(into))
}

fn merge(run: &Run, into: &Map, from: &Map, clash: Clash, depth: usize) -> Result<()> {
    // A copy, because the two may be the same map.
    let entries = from.entries().clone();
    for (key, new) in entries {
        run.visit(depth)?;
        let old = into.get(&key).unwrap_or_default();
        if let (Value::Map(old), Value::Map(new)) = (&old, &new)
            && (old.kind, new.kind) != (MapKind::Strings, MapKind::Any)
            && old.kind != MapKind::Nil
        {
            merge(run, old, new, clash, depth + 1)?;
            if !old.entries().is_empty() {
                continue;
            }
        }
        if clash == Clash::Overwrite || !(old.is_true() || new.is_nil()) {
            run.insert(into, key, new)?;
        }
    }
    Ok(())
}
