//! Lists. All but `sortAlpha` leave their argument as it is.

use std::collections::BTreeSet;

use super::{Call, Definition, INT, Param::*, fixed, strings, variadic};
use crate::{
    error::Result,
    format,
    run::Run,
    value::{List, ListKind, Value},
};

pub const FUNCTIONS: &[Definition] = &[
    variadic("list tuple", &[], Any, |c| list(c, c.args)),
    fixed("first mustFirst", &[Any], |c| Ok(c.list(0)?.get(0).unwrap_or_default())),
    fixed("last mustLast", &[Any], |c| Ok(c.list(0)?.items().last().cloned().unwrap_or_default())),
    fixed("rest mustRest", &[Any], |c| c.list(0)?.items().split_first().map_or_else(nil, |(_, rest)| list(c, rest))),
    fixed("initial mustInitial", &[Any], |c| {
        c.list(0)?.items().split_last().map_or_else(nil, |(_, rest)| list(c, rest))
    }),
    fixed("append push mustAppend mustPush", &[Any, Any], |c| list(c, c.list(0)?.items().iter().chain(&c.args[1..]))),
    fixed("prepend mustPrepend", &[Any, Any], |c| list(c, c.args[1..].iter().chain(c.list(0)?.items().iter()))),
    fixed("reverse mustReverse", &[Any], |c| list(c, c.list(0)?.items().iter().rev())),
    fixed("compact mustCompact", &[Any], |c| filter(c, |item, _| Ok(item.is_true()))),
    fixed("uniq mustUniq", &[Any], |c| {
        let mut texts = BTreeSet::new();
        filter(c, |item, kept| {
            item.as_text().map_or_else(|| Ok(!holds(c.run, kept, item)?), |text| Ok(texts.insert(text.clone())))
        })
    }),
    variadic("without mustWithout", &[Any], Any, |c| filter(c, |item, _| Ok(!holds(c.run, &c.args[1..], item)?))),
    fixed("has mustHas", &[Any, Any], |c| {
        Ok((!c.args[1].is_nil() && holds(c.run, &c.list(1)?.items(), &c.args[0])?).into())
    }),
    variadic("slice mustSlice", &[Any], Any, slice),
    variadic("concat", &[], Any, |c| {
        let mut items = Vec::new();
        for index in 0..c.args.len() {
            c.run.spend(c.list(index)?.items().len() / 2)?;
            items.extend_from_slice(&c.list(index)?.items());
        }
        if items.is_empty() { nil() } else { c.run.list(ListKind::Any, items) }
    }),
    fixed("chunk mustChunk", &[INT, Any], |c| match c.count(0)? {
        0 => Err("the size is zero".into()),
        size => c.run.list(
            ListKind::Lists,
            c.list(1)?.items().chunks(size).map(|chunk| list(c, chunk)).collect::<Result<Vec<_>>>()?,
        ),
    }),
    fixed("sortAlpha", &[Any], sort),
    fixed("until", &[INT], |c| numbers(c.run, 0, c.int(0), c.int(0).signum())),
    fixed("untilStep", &[INT, INT, INT], |c| numbers(c.run, c.int(0), c.int(1), c.int(2))),
    variadic("seq", &[], INT, |c| {
        let (start, step, end) = match c.args.len() {
            1 => (1, None, c.int(0)),
            2 => (c.int(0), None, c.int(1)),
            3 => (c.int(0), Some(c.int(1)), c.int(2)),
            _ => return c.text(""),
        };
        let direction = if end < start { -1 } else { 1 };
        let numbers = numbers(c.run, start, end.wrapping_add(direction), step.unwrap_or(direction))?;
        let bracketed = format::display(c.run, &numbers)?;
        c.text(&bracketed[1..bracketed.len() - 1])
    }),
];

fn list<'a>(c: &Call, items: impl IntoIterator<Item = &'a Value>) -> Result<Value> {
    c.run.list(ListKind::Any, items.into_iter().cloned())
}

fn nil() -> Result<Value> {
    Ok(Value::List(List::nil(ListKind::Any)))
}

fn holds(run: &Run, items: &[Value], wanted: &Value) -> Result<bool> {
    let mut comparisons = items.iter().map(|item| item.deep_equal(wanted, run, 0));
    comparisons.find(|equal| !matches!(equal, Ok(false))).unwrap_or(Ok(false))
}

/// `keep` also sees what has been kept so far.
fn filter(c: &Call, mut keep: impl FnMut(&Value, &[Value]) -> Result<bool>) -> Result<Value> {
    let mut kept = Vec::new();
    for item in c.list(0)?.items().iter() {
        c.run.spend(1)?;
        if keep(item, &kept)? {
            kept.push(item.clone());
        }
    }
    c.run.list(ListKind::Any, kept)
}

fn slice(c: &Call) -> Result<Value> {
    let (kind, items) = (c.list(0)?.kind, c.list(0)?.items());
    if items.is_empty() {
        return Ok(Value::Nil);
    }
    let bound = |index, default| if index < c.args.len() { c.int(index) as usize } else { default };
    c.run.list(
        kind,
        items.get(bound(1, 0)..bound(2, items.len())).ok_or("the range is outside the list")?.iter().cloned(),
    )
}

/// As in Sprig, a list of strings is sorted in place.
fn sort(c: &Call) -> Result<Value> {
    let Value::List(list) = &c.args[0] else {
        return c.run.strings([format::display(c.run, &c.args[0])?]);
    };
    let mut texts = strings::to_texts(c.run, &c.args[0])?;
    c.run.spend(texts.iter().map(|text| 1 + text.len() / crate::run::BYTES_PER_STEP).sum())?;
    texts.sort_unstable();
    let sorted = texts.into_iter().map(Value::Text);
    if list.kind != ListKind::Strings {
        return c.run.list(ListKind::Strings, sorted);
    }
    *list.items_mut() = sorted.collect();
    Ok(c.args[0].clone())
}

fn numbers(run: &Run, start: i64, stop: i64, step: i64) -> Result<Value> {
    let approaches = step != 0 && (stop < start) == (step < 0);
    let count = if approaches { start.abs_diff(stop).div_ceil(step.unsigned_abs()) } else { 0 };
    run.list(ListKind::Ints, (0..count).map(|index| Value::int(start.wrapping_add(step.wrapping_mul(index as i64)))))
}
