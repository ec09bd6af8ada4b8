//! What a PushSecret's condition says. Each message begins as upstream's does, and goes on to the cause.

use bursar_api::push_secret::UpdatePolicy;
use serde::{Deserialize, Serialize};

use super::{Entry, Plan};
use crate::{Cause, Failure};

pub const SYNCED: &str = "Synced";
pub const ERRORED: &str = "Errored";
pub const SOURCE_DELETED: &str = "SourceDeleted";
pub const LEFT_OUT: &str = "LeftOut";
/// Places that a condition names before it only counts.
const MOST_NAMED: usize = 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trouble {
    pub doing: Doing,
    pub failure: Failure,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Doing {
    Spec,
    Choose,
    Source,
    Prepare,
    Record,
    Push,
    Remove,
}

impl Trouble {
    pub fn message(&self, source_is_missing: bool) -> String {
        let doing = match self.doing {
            Doing::Spec => "invalid spec",
            Doing::Choose => "could not use store",
            Doing::Source => "could not get source secret",
            Doing::Prepare if self.failure.cause == Cause::Template => "could not apply template",
            Doing::Prepare if self.failure.cause != Cause::Content => "could not get source secret",
            Doing::Prepare | Doing::Push => "set secret failed",
            Doing::Record => "could not record the push in the status",
            Doing::Remove if source_is_missing => "failed to cleanup provider secrets",
            Doing::Remove => "Failed to Delete Secrets from Provider",
        };
        format!("{doing}: {}", self.failure)
    }
}

pub fn synced(plan: &Plan, wanted: &[Entry]) -> String {
    let note = match plan.update {
        _ if wanted.is_empty() => ". No key was selected, so nothing was pushed.",
        UpdatePolicy::IfNotExists => ". Existing secrets in providers unchanged.",
        UpdatePolicy::Replace => "",
    };
    format!("PushSecret synced successfully{note}")
}

pub fn source_deleted(why: &Failure) -> String {
    format!("source secret deleted; provider secrets cleaned up: {why}")
}

pub fn left_out(wanted: &[Entry]) -> String {
    let what = if wanted.is_empty() { "no key".into() } else { list(wanted.iter(), MOST_NAMED) };
    format!("not pushed, because this command writes to no store; it would push {what}")
}

pub fn list<'a>(entries: impl ExactSizeIterator<Item = &'a Entry>, most: usize) -> String {
    let more = entries.len().checked_sub(most).filter(|more| *more > 0).map(|more| format!("{more} more"));
    entries.take(most).map(|entry| entry.place.to_string()).chain(more).collect::<Vec<_>>().join(", ")
}
