//! Versions and constraints as Sprig reads them: `v1.2` is a version, and `1.2.3` as a constraint means exactly that.

use std::{cmp::Ordering, fmt, rc::Rc};

use semver::{BuildMetadata, Prerelease};

use super::{Call, Definition, Param::*, STRING_METHOD, fixed};
use crate::{
    error::Result,
    value::{IntKind, Value},
};

pub const FUNCTIONS: &[Definition] = &[
    fixed("semver", &[Str], |c| value(c, parse(c, 0)?)),
    fixed("semverCompare", &[Str, Str], |c| {
        c.run.spend(c.str(0).len())?;
        let (alternatives, version) =
            (c.utf8(0)?.split("||").map(constraints).collect::<Option<Vec<_>>>(), parse(c, 1)?.parsed);
        let satisfied = |all: &Vec<Constraint>| {
            let admits_prerelease = all.iter().any(|constraint| !constraint.bound.pre.is_empty());
            (version.pre.is_empty() || admits_prerelease) && all.iter().all(|constraint| constraint.admits(&version))
        };
        Ok(alternatives.ok_or("invalid version constraint")?.iter().any(satisfied).into())
    }),
];

pub const METHODS: &[Definition] = &[
    STRING_METHOD,
    fixed("Original", &[], |c| c.text(&*version(c, 0)?.original)),
    fixed("Major", &[], |c| Ok(Value::Int(version(c, 0)?.parsed.major as i64, IntKind::Uint64))),
    fixed("Minor", &[], |c| Ok(Value::Int(version(c, 0)?.parsed.minor as i64, IntKind::Uint64))),
    fixed("Patch", &[], |c| Ok(Value::Int(version(c, 0)?.parsed.patch as i64, IntKind::Uint64))),
    fixed("Prerelease", &[], |c| c.text(version(c, 0)?.parsed.pre.as_str())),
    fixed("Metadata", &[], |c| c.text(version(c, 0)?.parsed.build.as_str())),
    fixed("IncMajor", &[], |c| next(c, |old| (old.major + 1, 0, 0))),
    fixed("IncMinor", &[], |c| next(c, |old| (old.major, old.minor + 1, 0))),
    fixed("IncPatch", &[], |c| next(c, |old| (old.major, old.minor, old.patch + u64::from(old.pre.is_empty())))),
    fixed("Compare", &[Semver], |c| Ok(Value::int(order(c)? as i64))),
    fixed("Equal", &[Semver], |c| Ok(order(c)?.is_eq().into())),
    fixed("LessThan", &[Semver], |c| Ok(order(c)?.is_lt().into())),
    fixed("LessThanEqual", &[Semver], |c| Ok(order(c)?.is_le().into())),
    fixed("GreaterThan", &[Semver], |c| Ok(order(c)?.is_gt().into())),
    fixed("GreaterThanEqual", &[Semver], |c| Ok(order(c)?.is_ge().into())),
];

#[derive(PartialEq)]
pub struct Version {
    parsed: semver::Version,
    original: String,
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.parsed.fmt(f)
    }
}

fn value(c: &Call, version: Version) -> Result<Value> {
    c.run.allocate(size_of::<Version>() + 2 * version.original.len())?;
    Ok(Value::Version(Rc::new(version)))
}

fn version<'a>(c: &Call<'a>, index: usize) -> Result<&'a Version> {
    if let Value::Version(version) = &c.args[index] { Ok(version) } else { Err(c.args[index].is_not("a version")) }
}

fn order(c: &Call) -> Result<Ordering> {
    Ok(version(c, 0)?.parsed.cmp_precedence(&version(c, 1)?.parsed))
}

fn next(c: &Call, numbers: fn(&semver::Version) -> (u64, u64, u64)) -> Result<Value> {
    let old = version(c, 0)?;
    let (major, minor, patch) = numbers(&old.parsed);
    let parsed = semver::Version::new(major, minor, patch);
    value(c, Version { original: format!("{}{parsed}", if old.original.starts_with('v') { "v" } else { "" }), parsed })
}

fn parse(c: &Call, index: usize) -> Result<Version> {
    let original = c.utf8(index)?;
    let (parsed, _) = partial(original, &[]).ok_or("invalid version")?;
    Ok(Version { parsed, original: original.into() })
}

/// A version, and how many of its three numbers are given. The others, and all from a wildcard on, are zero.
fn partial(text: &str, wildcards: &[&str]) -> Option<(semver::Version, usize)> {
    fn suffix<'a>(text: &mut &'a str, mark: char) -> Option<&'a str> {
        let Some((head, tail)) = text.split_once(mark) else { return Some("") };
        *text = head;
        (!tail.is_empty()).then_some(tail)
    }
    let mut text = text.strip_prefix('v').unwrap_or(text);
    let build = BuildMetadata::new(suffix(&mut text, '+')?).ok()?;
    let pre = Prerelease::new(suffix(&mut text, '-')?).ok()?;
    let (mut numbers, mut given) = ([0; 3], 0);
    for (index, part) in text.split('.').enumerate() {
        let slot = numbers.get_mut(index)?;
        if !wildcards.contains(&part) {
            let number = part.parse::<i64>().ok()? as u64;
            if given == index {
                (*slot, given) = (number, given + 1);
            }
        }
    }
    let [major, minor, patch] = numbers;
    Some((semver::Version { major, minor, patch, pre, build }, given))
}

struct Constraint {
    operator: &'static str,
    bound: semver::Version,
    given: usize,
}

/// Constraints that must all hold, separated by commas or spaces. `a - b` is an inclusive range.
fn constraints(text: &str) -> Option<Vec<Constraint>> {
    const OPERATORS: [&str; 12] = ["!=", ">=", "=>", "<=", "=<", "~>", "=", ">", "<", "~", "^", ""];
    let (mut all, mut rest, mut range_end) = (Vec::new(), text.trim_ascii(), false);
    loop {
        let written = OPERATORS.into_iter().find(|operator| rest.starts_with(operator))?;
        rest = rest[written.len()..].trim_ascii_start();
        let (version, tail) =
            rest.split_at(rest.find(|c: char| c == ',' || c.is_ascii_whitespace()).unwrap_or(rest.len()));
        let (bound, given) = partial(version, &["x", "X", "*"])?;
        rest = tail.trim_ascii_start();
        let range = rest.strip_prefix("- ").filter(|_| written.is_empty());
        let operator = if range.is_some() {
            ">="
        } else if range_end {
            "<="
        } else {
            written
        };
        all.push(Constraint { operator, bound, given });
        if rest.is_empty() {
            return Some(all);
        }
        (rest, range_end) = (range.or(rest.strip_prefix(',')).unwrap_or(rest).trim_ascii_start(), range.is_some());
    }
}

impl Constraint {
    fn admits(&self, version: &semver::Version) -> bool {
        let numbers = |version: &semver::Version| [version.major, version.minor, version.patch];
        let (own, bound, given) = (numbers(version), numbers(&self.bound), self.given);
        let leading = |count: usize| own[..count].cmp(&bound[..count]);
        let order = version.cmp_precedence(&self.bound);
        match (self.operator, given) {
            ("<", _) => order.is_lt(),
            (">=" | "=>", _) => order.is_ge(),
            (">", 1 | 2) => leading(given).is_gt(),
            (">", _) => order.is_gt(),
            ("<=" | "=<", 3) => order.is_le(),
            ("<=" | "=<", _) => leading(if given == 1 { 1 } else { 2 }).is_le(),
            ("!=", 1) => leading(1).is_ne(),
            ("!=", 2) => leading(2).is_ne() || version.pre != self.bound.pre,
            ("!=", _) => order.is_ne(),
            ("" | "=", 3) => order.is_eq(),
            _ if order.is_lt() => false,
            ("^", _) => {
                let last_given = if given == 0 { 3 } else { given };
                leading(bound.iter().position(|&number| number > 0).map_or(last_given, |index| index + 1)).is_eq()
            }
            (_, 0 | 3) if bound == [0; 3] => true,
            _ => leading(given.min(2)).is_eq(),
        }
    }
}
