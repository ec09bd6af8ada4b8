//! The life of a signing key: published, then signing, then kept until its tokens have expired.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::Settings;
use crate::{Name, Sealed, Span, Time};

/// AWS and Azure read no further than this in a key set.
const MOST_PUBLISHED: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Algorithm {
    RS256,
    ES256,
}

/// What a domain's Secret holds. The private keys are sealed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Keys {
    pub sealed: Sealed,
    /// The Secret's resourceVersion.
    pub version: u64,
    pub active: KeyInfo,
    pub next: Option<KeyInfo>,
    pub retired: Vec<KeyInfo>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeyInfo {
    pub kid: Name,
    pub algorithm: Algorithm,
    /// When it entered its present stage.
    pub since: Time,
}

/// Each is one write to the Secret, so replicas move on together and never by their own clocks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum KeyChange {
    /// Publish a new key as the next, in place of any that is.
    Announce(Algorithm),
    /// Sign with the next key, and retire the active one.
    Promote,
    /// Stop publishing this retired key.
    Withdraw(Name),
}

impl Keys {
    /// The next change, and when it is due.
    pub(super) fn plan(&self, settings: &Settings) -> Option<(Time, KeyChange)> {
        let announce = KeyChange::Announce(settings.algorithm);
        let rotation = match &self.next {
            Some(next) if next.algorithm == settings.algorithm => {
                Some((next.since + settings.notice(), KeyChange::Promote))
            }
            Some(_) => Some((Time::default(), announce)),
            None if self.retired.len() + 2 > MOST_PUBLISHED => None,
            None if self.active.algorithm != settings.algorithm => Some((Time::default(), announce)),
            None if settings.rotation == Span::ZERO => None,
            None => Some((self.active.since + settings.rotation - settings.notice(), announce)),
        };
        let withdrawals = self
            .retired
            .iter()
            .map(|key| (key.since + settings.token_lifetime + settings.overlap, KeyChange::Withdraw(key.kid.clone())));
        withdrawals.chain(rotation).min_by_key(|(due, _)| *due)
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl FromStr for Algorithm {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let named = |algorithm: &Self| algorithm.to_string().eq_ignore_ascii_case(text);
        [Self::RS256, Self::ES256].into_iter().find(named).ok_or("expected RS256 or ES256")
    }
}
