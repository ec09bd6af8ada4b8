//! What domains and the issuer tell each other.

use std::sync::Arc;

use bursar_api::federation_domain::TokenGrant;
use serde::{Deserialize, Serialize};

use super::Address;
use crate::{Failure, Id, Key, Name, Sealed, Source, Time};

/// A domain's request to be served.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub issuer: Name,
    /// An invalid issuer that has one still conflicts with others.
    pub address: Option<Address>,
    pub valid: bool,
    pub tls_secret: Option<Name>,
    pub grants: Arc<[TokenGrant]>,
    pub keys: Option<Sealed>,
    /// Stands for who may get which token from whom.
    pub authority: u64,
    /// Stands for the whole claim.
    pub revision: u64,
}

/// The issuer's answer. By the time that it is sent, the served set agrees with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// Of the claim that it answers.
    pub revision: u64,
    /// Another domain with the same issuer.
    pub duplicate: Option<Name>,
    /// Another domain that names a different Secret for the same hostname.
    pub rival: Option<Name>,
    /// Present when the domain is in the served set.
    pub serving: Option<Serving>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Serving {
    /// Which certificate clients are shown, or what is wrong. `None` while a Secret is being read.
    pub tls: Option<Result<Name, Failure>>,
    /// Present when it can sign. It changes when a login with its tokens may end differently, and not on rotation.
    pub signer: Option<u64>,
}

/// The issuer's note to itself: every domain that existed at the start has sent its claim.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RollCalled;

/// A serving certificate with its key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Certificate {
    pub sealed: Sealed,
    pub subject: Name,
    /// Its DNS names in lower case, and its IP addresses as URLs hold them.
    pub names: Vec<Name>,
    pub not_before: Time,
    pub not_after: Time,
}

impl Certificate {
    pub(super) fn covers(&self, hostname: &str) -> bool {
        let parent = hostname.split_once('.').map(|(_, parent)| parent);
        self.names.iter().any(|name| &**name == hostname || parent.is_some() && name.strip_prefix("*.") == parent)
    }
}

pub fn verdict_of(domain: &Name) -> Id {
    Source::IssuerVerdict.at(Key::cluster(domain.clone()))
}
