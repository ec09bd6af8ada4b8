//! The values of a running template. They remember their Go types, which templates can observe.

use std::{
    borrow::Borrow,
    cell::{Ref, RefCell, RefMut},
    cmp::Ordering,
    collections::BTreeMap,
    mem,
    ops::Deref,
    rc::Rc,
};

use bursar_api::SecretValue;

use crate::{
    error::{Cause, Fault, Result},
    functions::{Time, Version},
    number,
    run::{BYTES_PER_STEP, Run},
};

/// A Go string: any bytes. Fetched values are shared, not copied, and every string is wiped when it is dropped.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Text(pub SecretValue);

impl Text {
    pub fn new(bytes: impl Into<Vec<u8>>) -> Self {
        Self(SecretValue::new(bytes))
    }
}

impl Deref for Text {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.0.expose()
    }
}

impl Borrow<[u8]> for Text {
    fn borrow(&self) -> &[u8] {
        self
    }
}

impl Ord for Text {
    fn cmp(&self, other: &Self) -> Ordering {
        (**self).cmp(other)
    }
}

impl PartialOrd for Text {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Nil,
    Bool(bool),
    Int(i64, IntKind),
    Float(f64),
    /// An integer from JSON or YAML: a `float64` to comparisons, but printed with all its digits.
    Digits(Text),
    Complex(f64, f64),
    Text(Text),
    List(List),
    Map(Map),
    Time(Rc<Time>),
    Version(Rc<Version>),
    Certificate {
        cert: Text,
        key: Text,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum IntKind {
    Int,
    Int64,
    Uint8,
    Uint64,
    Duration,
    Month,
    Weekday,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ListKind {
    Any,
    Strings,
    Ints,
    Lists,
}

#[derive(Clone, Copy, PartialEq)]
pub enum MapKind {
    Any,
    Strings,
    /// Go's nil `map[string]any`: reads as empty, encodes as null and cannot be written to.
    Nil,
}

#[derive(Clone)]
pub struct List {
    pub kind: ListKind,
    /// Go's nil slice is empty, but encodes as null.
    pub nil: bool,
    items: Rc<RefCell<Vec<Value>>>,
}

impl List {
    pub fn new(kind: ListKind, items: Vec<Value>) -> Self {
        Self { kind, nil: false, items: Rc::new(RefCell::new(items)) }
    }

    pub fn nil(kind: ListKind) -> Self {
        Self { kind, nil: true, items: Rc::default() }
    }

    pub fn items(&self) -> Ref<'_, Vec<Value>> {
        RefCell::borrow(&self.items)
    }

    pub fn items_mut(&self) -> RefMut<'_, Vec<Value>> {
        self.items.borrow_mut()
    }

    pub fn get(&self, index: usize) -> Option<Value> {
        self.items().get(index).cloned()
    }

    fn release(&mut self, orphans: &mut Vec<Value>) {
        if let Some(items) = Rc::get_mut(&mut self.items) {
            orphans.extend(items.get_mut().drain(..).filter(Value::is_container));
        }
    }
}

pub type Entries = BTreeMap<Text, Value>;

#[derive(Clone)]
pub struct Map {
    pub kind: MapKind,
    entries: Rc<RefCell<Entries>>,
}

impl Map {
    pub fn new(kind: MapKind, entries: Entries) -> Self {
        Self { kind, entries: Rc::new(RefCell::new(entries)) }
    }

    pub fn entries(&self) -> Ref<'_, Entries> {
        RefCell::borrow(&self.entries)
    }

    pub fn entries_mut(&self) -> RefMut<'_, Entries> {
        self.entries.borrow_mut()
    }

    pub fn get(&self, key: &[u8]) -> Option<Value> {
        self.entries().get(key).cloned()
    }

    fn release(&mut self, orphans: &mut Vec<Value>) {
        if let Some(entries) = Rc::get_mut(&mut self.entries) {
            orphans.extend(mem::take(entries.get_mut()).into_values().filter(Value::is_container));
        }
    }
}

/// A loop can nest containers deeper than a recursive drop could follow.
fn dismantle(release: impl FnOnce(&mut Vec<Value>)) {
    let mut orphans = Vec::new();
    release(&mut orphans);
    while let Some(mut orphan) = orphans.pop() {
        match &mut orphan {
            Value::List(list) => list.release(&mut orphans),
            Value::Map(map) => map.release(&mut orphans),
            _ => {}
        }
    }
}

impl Drop for List {
    fn drop(&mut self) {
        if Rc::strong_count(&self.items) == 1 && self.items().iter().any(Value::is_container) {
            dismantle(|orphans| self.release(orphans));
        }
    }
}

impl Drop for Map {
    fn drop(&mut self) {
        if Rc::strong_count(&self.entries) == 1 && self.entries().values().any(Value::is_container) {
            dismantle(|orphans| self.release(orphans));
        }
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl Value {
    pub fn int(value: i64) -> Self {
        Self::Int(value, IntKind::Int)
    }

    pub fn int64(value: i64) -> Self {
        Self::Int(value, IntKind::Int64)
    }

    pub fn is_nil(&self) -> bool {
        matches!(self, Self::Nil)
    }

    fn is_container(&self) -> bool {
        matches!(self, Self::List(_) | Self::Map(_))
    }

    pub fn as_text(&self) -> Option<&Text> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// The value of a `float64`.
    pub fn as_float(&self) -> Option<f64> {
        match self {
            Self::Float(value) => Some(*value),
            Self::Digits(digits) => number::parse_float(digits),
            _ => None,
        }
    }

    pub fn length(&self) -> Option<usize> {
        match self {
            Self::Text(text) => Some(text.len()),
            Self::List(list) => Some(list.items().len()),
            Self::Map(map) => Some(map.entries().len()),
            _ => None,
        }
    }

    pub fn is_true(&self) -> bool {
        match self {
            Self::Nil => false,
            Self::Bool(value) => *value,
            Self::Int(value, _) => *value != 0,
            Self::Float(_) | Self::Digits(_) => self.as_float() != Some(0.0),
            Self::Complex(real, imaginary) => *real != 0.0 || *imaginary != 0.0,
            _ => self.length() != Some(0),
        }
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Nil => "<nil>",
            Self::Int(_, IntKind::Duration) => "time.Duration",
            Self::Int(_, IntKind::Month) => "time.Month",
            Self::Int(_, IntKind::Weekday) => "time.Weekday",
            Self::List(list) => match list.kind {
                ListKind::Any => "[]interface {}",
                ListKind::Strings => "[]string",
                ListKind::Ints => "[]int",
                ListKind::Lists => "[][]interface {}",
            },
            Self::Map(Map { kind: MapKind::Strings, .. }) => "map[string]string",
            Self::Map(_) => "map[string]interface {}",
            Self::Time(_) => "time.Time",
            Self::Version(_) => "*semver.Version",
            Self::Certificate { .. } => "sprig.certificate",
            _ => self.kind_name(),
        }
    }

    pub fn kind_name(&self) -> &'static str {
        match self {
            Self::Nil => "invalid",
            Self::Bool(_) => "bool",
            Self::Int(_, IntKind::Int | IntKind::Month | IntKind::Weekday) => "int",
            Self::Int(_, IntKind::Int64 | IntKind::Duration) => "int64",
            Self::Int(_, IntKind::Uint8) => "uint8",
            Self::Int(_, IntKind::Uint64) => "uint64",
            Self::Float(_) | Self::Digits(_) => "float64",
            Self::Complex(..) => "complex128",
            Self::Text(_) => "string",
            Self::List(_) => "slice",
            Self::Map(_) => "map",
            Self::Version(_) => "ptr",
            Self::Time(_) | Self::Certificate { .. } => "struct",
        }
    }

    /// The fault of this value standing where something else is needed.
    pub fn is_not(&self, wanted: &'static str) -> Fault {
        Cause::Type { wanted, got: self.type_name() }.into()
    }

    /// Go's `reflect.DeepEqual`.
    pub fn deep_equal(&self, other: &Self, run: &Run, depth: usize) -> Result<bool> {
        run.visit(depth)?;
        Ok(match (self, other) {
            (Self::Nil, Self::Nil) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a, a_kind), Self::Int(b, b_kind)) => (a, a_kind) == (b, b_kind),
            (Self::Float(_) | Self::Digits(_), _) => self.as_float() == other.as_float(),
            (Self::Complex(a, ai), Self::Complex(b, bi)) => (a, ai) == (b, bi),
            (Self::Text(a), Self::Text(b)) => {
                run.spend(a.len().min(b.len()) / BYTES_PER_STEP)?;
                a == b
            }
            (Self::List(a), Self::List(b)) if (a.kind, a.nil, self.length()) == (b.kind, b.nil, other.length()) => {
                for (a, b) in a.items().iter().zip(b.items().iter()) {
                    if !a.deep_equal(b, run, depth + 1)? {
                        return Ok(false);
                    }
                }
                true
            }
            (Self::Map(a), Self::Map(b)) if (a.kind, self.length()) == (b.kind, other.length()) => {
                for ((a_key, a), (b_key, b)) in a.entries().iter().zip(b.entries().iter()) {
                    if a_key != b_key || !a.deep_equal(b, run, depth + 1)? {
                        return Ok(false);
                    }
                }
                true
            }
            (Self::Time(a), Self::Time(b)) => a == b,
            (Self::Version(a), Self::Version(b)) => a == b,
            (Self::Certificate { cert: a, key: a_key }, Self::Certificate { cert: b, key: b_key }) => {
                (a, a_key) == (b, b_key)
            }
            _ => false,
        })
    }

    pub fn deep_copy(&self, run: &Run, depth: usize) -> Result<Self> {
        run.visit(depth)?;
        match self {
            Self::List(list) if !list.nil => {
                let items = list.items().iter().map(|item| item.deep_copy(run, depth + 1)).collect::<Result<Vec<_>>>();
                run.list(list.kind, items?)
            }
            Self::Map(map) => {
                let copy = |(key, value): (&Text, &Self)| Ok((key.clone(), value.deep_copy(run, depth + 1)?));
                run.map(map.kind, map.entries().iter().map(copy).collect::<Result<_>>()?)
            }
            _ => Ok(self.clone()),
        }
    }
}
