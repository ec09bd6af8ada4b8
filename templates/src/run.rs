//! The limits, and one render's account against them. All the templates of a target share one account.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
    sync::Arc,
    time::{Duration, Instant},
};

use crate::{
    error::{Cause, Result},
    functions::{OpenArchive, Pattern},
    value::{Entries, List, ListKind, Map, MapKind, Text, Value},
};

const MAX_TEMPLATE: usize = 1 << 20;
const MAX_TOKENS: usize = 100_000;
const MAX_TEXT: usize = 4 << 20;
const MAX_MEMORY: usize = 64 << 20;
const MAX_STEPS: usize = 2_000_000;
const MAX_NESTING: usize = 150;
const MAX_VALUE_DEPTH: usize = 100;
/// Only a backstop for work inside libraries, which steps can merely estimate.
const MAX_TIME: Duration = Duration::from_secs(30);

/// Reading this much text costs a step.
pub const BYTES_PER_STEP: usize = 256;
/// What the allocator and the reference counts add to a string, a container or a map entry.
const OVERHEAD: usize = 64;

fn within(amount: usize, most: usize, limit: &'static str) -> Result<()> {
    if amount <= most { Ok(()) } else { Err(Cause::Limit(limit).into()) }
}

pub fn check_template(source: &[u8]) -> Result<()> {
    within(source.len(), MAX_TEMPLATE, "the template is larger than 1 MiB")
}

/// A parsed token takes a hundred times the memory of its text.
pub fn check_tokens(count: usize) -> Result<()> {
    within(count, MAX_TOKENS, "the template has more than 100,000 tokens")
}

/// Call it before building a string whose length the template chooses.
pub fn check_length(length: usize) -> Result<()> {
    within(length, MAX_TEXT, "a string is larger than 4 MiB")
}

pub fn check_nesting(depth: usize) -> Result<()> {
    within(depth, MAX_NESTING, "blocks, parentheses and template calls nest more than 150 deep")
}

pub struct Run {
    steps: Cell<usize>,
    memory: Cell<usize>,
    output: Cell<usize>,
    started: Instant,
    random: Cell<bool>,
    /// Maps that may have come to contain themselves. Emptying them at the end frees the cycles.
    tangled: RefCell<Vec<Map>>,
    /// Compiled patterns. Computed ones may hold values, so they live here only.
    pub patterns: RefCell<BTreeMap<Text, Arc<Pattern>>>,
    /// The PKCS#12 archive opened last: opening is slow by design, and one template wants its key, the next its chain.
    pub archive: RefCell<Option<Rc<OpenArchive>>>,
}

impl Run {
    pub fn new() -> Self {
        Self {
            steps: Cell::default(),
            memory: Cell::default(),
            output: Cell::default(),
            started: Instant::now(),
            random: Cell::default(),
            tangled: RefCell::default(),
            patterns: RefCell::default(),
            archive: RefCell::default(),
        }
    }

    pub fn spend(&self, steps: usize) -> Result<()> {
        let before = self.steps.replace(self.steps.get().saturating_add(steps));
        if before / 1024 != self.steps.get() / 1024 {
            self.check_time()?;
        }
        within(self.steps.get(), MAX_STEPS, "more than 2,000,000 steps")
    }

    pub fn check_time(&self) -> Result<()> {
        if self.started.elapsed() <= MAX_TIME { Ok(()) } else { Err(Cause::Limit("more than 30 seconds").into()) }
    }

    pub fn allocate(&self, bytes: usize) -> Result<()> {
        self.memory.set(self.memory.get().saturating_add(bytes));
        within(self.memory.get(), MAX_MEMORY, "more than 64 MiB allocated")
    }

    pub fn emit(&self, bytes: usize) -> Result<()> {
        self.output.set(self.output.get().saturating_add(bytes));
        within(self.output.get(), MAX_TEXT, "the output is larger than 4 MiB")
    }

    /// Accounts for one node in a walk over a value, which may share its parts or contain itself.
    pub fn visit(&self, depth: usize) -> Result<()> {
        within(depth, MAX_VALUE_DEPTH, "a value nests more than 100 deep")?;
        self.spend(1)
    }

    /// Notes that randomness or the clock has been used.
    pub fn mark_random(&self) {
        self.random.set(true);
    }

    pub fn is_random(&self) -> bool {
        self.random.get()
    }

    pub fn bytes(&self, bytes: impl Into<Vec<u8>>) -> Result<Text> {
        let bytes = bytes.into();
        check_length(bytes.len())?;
        self.allocate(bytes.len() + OVERHEAD)?;
        Ok(Text::new(bytes))
    }

    pub fn text(&self, bytes: impl Into<Vec<u8>>) -> Result<Value> {
        self.bytes(bytes).map(Value::Text)
    }

    pub fn list(&self, kind: ListKind, items: impl IntoIterator<Item = Value>) -> Result<Value> {
        let items = items.into_iter();
        let expected = items.size_hint().0;
        self.allocate(expected.saturating_mul(size_of::<Value>()).saturating_add(OVERHEAD))?;
        let items: Vec<_> = items.collect();
        self.allocate((items.len() - expected) * size_of::<Value>())?;
        Ok(Value::List(List::new(kind, items)))
    }

    pub fn strings(&self, items: impl IntoIterator<Item = impl Into<Vec<u8>>>) -> Result<Value> {
        self.list(ListKind::Strings, items.into_iter().map(|item| self.text(item)).collect::<Result<Vec<_>>>()?)
    }

    pub fn map(&self, kind: MapKind, entries: Entries) -> Result<Value> {
        // A B-tree's first node has room for eleven entries.
        self.allocate((entries.len() + 6) * OVERHEAD)?;
        Ok(Value::Map(Map::new(kind, entries)))
    }

    pub fn insert(&self, map: &Map, key: Text, value: Value) -> Result<()> {
        self.allocate(OVERHEAD)?;
        if matches!(value, Value::List(_) | Value::Map(_)) {
            self.tangled.borrow_mut().push(map.clone());
        }
        map.entries_mut().insert(key, value);
        Ok(())
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.tangled.get_mut().iter().for_each(|map| map.entries_mut().clear());
    }
}
