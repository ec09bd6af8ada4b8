//! Who may get which token, and what the log keeps of each request.

use std::fmt;

use bursar_api::federation_domain::TokenGrant;
use serde::{Deserialize, Serialize};

use crate::{Key, Name, Time};

pub fn is_granted(grants: &[TokenGrant], account: &Key, audience: &str) -> bool {
    grants.iter().any(|grant| {
        grant.namespace == *account.namespace
            && grant.service_account == *account.name
            && grant.audiences.iter().any(|granted| granted == audience)
    })
}

/// One request for a token. It holds neither the token that was shown nor the one that was made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TokenRecord {
    /// The FederationDomain.
    pub domain: Key,
    pub channel: Channel,
    /// Absent when the caller proved no identity, and so are the audiences then.
    pub account: Option<Key>,
    pub audiences: Vec<Name>,
    pub decision: TokenDecision,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Channel {
    /// The token endpoint, called from this IP address.
    Exchange(Name),
    /// The login of this store; a ClusterSecretStore has no namespace.
    Store(Key),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum TokenDecision {
    /// `id` is the token's `jti`.
    Granted { id: Name, kid: Name, expires: Time },
    /// `unrecorded` counts the refusals since the last recorded one, at any domain, that were left out.
    Refused { error: Name, why: Name, unrecorded: u64 },
}

impl TokenRecord {
    pub fn is_refusal(&self) -> bool {
        matches!(self.decision, TokenDecision::Refused { .. })
    }
}

impl fmt::Display for TokenRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_refusal() { "refused a token" } else { "granted a token" })?;
        if let Some(account) = &self.account {
            write!(f, " for {:?} to ServiceAccount {account}", self.audiences)?;
        }
        match &self.channel {
            Channel::Exchange(peer) => write!(f, " at {peer}: ")?,
            Channel::Store(store) => write!(f, " in the store {store}: ")?,
        }
        match &self.decision {
            TokenDecision::Granted { id, kid, expires } => write!(f, "jti {id}, kid {kid}, until {expires}"),
            TokenDecision::Refused { error, why, unrecorded: 0 } => write!(f, "{error}: {why}"),
            TokenDecision::Refused { error, why, unrecorded } => {
                write!(f, "{error}: {why} ({unrecorded} refusals before it were not recorded)")
            }
        }
    }
}
