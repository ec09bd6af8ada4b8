//! How machines tell people what happened: failures, conditions and Events.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::{Backoff, Name, Span, Step, Time};

/// Why an effect did not succeed. The message is free of secret values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub cause: Cause,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Cause {
    NotFound,
    Unsupported,
    /// A manifest is wrong.
    Misconfigured,
    /// A provider refused the login or the request.
    Denied,
    Throttled,
    /// A provider or the API server is down, slow or answering nonsense.
    Unavailable,
    /// A remote value is not what the manifest expects.
    Content,
    Template,
    /// The object changed, or appeared, since it was looked at.
    Conflict,
    /// bursar's own account lacks a permission.
    Forbidden,
    /// The API server refuses the object.
    Rejected,
    Immutable,
    /// The object belongs to someone else.
    Ownership,
}

impl Failure {
    /// Long enough for any real cause, and well within what a condition may hold.
    const LONGEST: usize = 1024;

    pub fn new(cause: Cause, message: impl Display) -> Self {
        let mut message = message.to_string();
        message.truncate(message.floor_char_boundary(Self::LONGEST));
        Self { cause, message }
    }

    /// Puts what was being done in front of the message.
    pub fn context(self, doing: impl Display) -> Self {
        Self::new(self.cause, format_args!("{doing}: {}", self.message))
    }
}

/// A condition, whatever its type is called.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ready {
    pub ok: bool,
    pub reason: Name,
    pub message: Name,
    /// `lastTransitionTime`.
    pub since: Time,
}

impl Ready {
    /// The condition that follows `previous`: its time moves only when `ok` flips.
    pub fn after(previous: Option<&Self>, now: Time, ok: bool, reason: &str, message: &str) -> Self {
        let since = previous.filter(|previous| previous.ok == ok).map_or(now.whole(), |previous| previous.since);
        Self { ok, reason: reason.into(), message: message.into(), since }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub severity: Severity,
    pub reason: Name,
    pub message: Name,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Severity {
    Normal,
    Warning,
}

impl Event {
    pub fn normal(reason: &str, message: &str) -> Self {
        Self { severity: Severity::Normal, reason: reason.into(), message: message.into() }
    }

    pub fn warning(reason: &str, message: &str) -> Self {
        Self { severity: Severity::Warning, reason: reason.into(), message: message.into() }
    }
}

/// Paces a machine's writes to its own object, status and finalizers alike: one at a time, again at once when the
/// object has moved on, and otherwise after a back-off.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reporter {
    in_flight: bool,
    /// The resourceVersion that the last write named.
    tried: u64,
    backoff: Backoff,
}

impl Reporter {
    /// Whether a write on `version` may start. If it may, the caller starts it.
    pub fn begin<E>(&mut self, step: &mut Step<'_, E>, version: u64) -> bool {
        if self.in_flight || (self.tried == version && self.backoff.holds(step)) {
            return false;
        }
        (self.in_flight, self.tried) = (true, version);
        true
    }

    /// A write that succeeds without moving the object on changed nothing, because the server pruned it; so success
    /// backs off too, and a new version ends the wait.
    pub fn end(&mut self, now: Time, result: &Result<(), Failure>) {
        self.in_flight = false;
        if result.is_ok() {
            self.backoff = Backoff { failures: 0, until: now + Backoff::LONGEST };
        } else {
            self.backoff.fail(now, Span::minutes(1));
        }
    }

    pub fn in_flight(&self) -> bool {
        self.in_flight
    }
}
