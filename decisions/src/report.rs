//! How machines tell people what happened: failures, conditions and Events.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::{Name, Time};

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
