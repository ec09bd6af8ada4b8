//! What one object may ask for, so that no tenant can take the memory or the time of all.

use std::collections::HashSet;

use bursar_api::{SecretData, SecretValue};
use bursar_decisions::{Cause, Failure};
use parking_lot::Mutex;

pub const MOST_ENTRIES: usize = 5000;
pub const MOST_GENERATORS: usize = 100;
const MOST_BYTES_READ: usize = 64 << 20;
/// What an entry of a map takes beside its key and its value.
const ENTRY_BYTES: usize = 100;

pub fn at_most(most: usize, count: usize, what: &str) -> Result<(), Failure> {
    if count > most {
        return Err(Failure::new(Cause::Misconfigured, format_args!("there are {count} {what}; the limit is {most}")));
    }
    Ok(())
}

/// Counts the bytes that one pass of one object holds.
#[derive(Default)]
pub struct Intake(Mutex<Counted>);

#[derive(Default)]
struct Counted {
    bytes: usize,
    /// By address, since entries that read one remote secret share its buffer.
    answers: HashSet<usize>,
}

impl Intake {
    /// A provider's answer, which is held until the pass has read everything.
    pub fn answer(&self, body: &SecretValue) -> Result<(), Failure> {
        let is_new = self.0.lock().answers.insert(body.expose().as_ptr().addr());
        self.bytes(if is_new { body.expose().len() } else { 0 })
    }

    /// Shared or not: each use of a value is hashed and encoded.
    pub fn data(&self, data: &SecretData) -> Result<(), Failure> {
        self.bytes(data.iter().map(|(key, value)| ENTRY_BYTES + key.len() + value.expose().len()).sum())
    }

    pub fn bytes(&self, bytes: usize) -> Result<(), Failure> {
        let mut counted = self.0.lock();
        counted.bytes += bytes;
        if counted.bytes > MOST_BYTES_READ {
            let why = format_args!("this object reads more than {} MiB in all", MOST_BYTES_READ >> 20);
            return Err(Failure::new(Cause::Content, why));
        }
        Ok(())
    }
}
