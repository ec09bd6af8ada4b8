//! OIDC issuers. Each [`Domain`] keeps its signing keys and sends its [`Claim`] to the one [`Issuer`], which weighs
//! all claims against each other, serves those that stand, and answers each with a [`Verdict`].
//!
//! Every domain is in the operator's namespace, so these messages are filed under its name alone.

pub mod domain;
pub mod issuer;
mod keys;
mod messages;
mod status;
#[cfg(test)]
mod tests;
mod tokens;
mod url;
mod view;

use serde::{Deserialize, Serialize};

pub use self::{
    domain::Domain,
    issuer::Issuer,
    keys::{Algorithm, KeyChange, KeyInfo, Keys},
    messages::{Certificate, Claim, RollCalled, Serving, Verdict, verdict_of},
    tokens::{Channel, TokenDecision, TokenRecord, is_granted},
    url::{Address, Url},
    view::{Condition, Spec, Status, Summary, View},
};
use crate::{Name, Span};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// Where the FederationDomains and their Secrets are.
    pub namespace: Name,
    /// The Secret whose certificate is shown when no domain has one for the name that a client asks for.
    pub default_certificate: Name,
    pub algorithm: Algorithm,
    /// How long a key signs. Zero is for ever.
    pub rotation: Span,
    /// How long a key is published before it signs, and after its last token has expired.
    pub overlap: Span,
    pub token_lifetime: Span,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            namespace: "default".into(),
            default_certificate: "bursar-default-tls-certificate".into(),
            algorithm: Algorithm::RS256,
            rotation: Span::minutes(30 * 24 * 60),
            overlap: Span::minutes(24 * 60),
            token_lifetime: Span::minutes(10),
        }
    }
}

impl Settings {
    /// How long a key is published before it signs.
    pub fn notice(&self) -> Span {
        if self.rotation > Span::ZERO { self.overlap.min(Span(self.rotation.0 / 2)) } else { self.overlap }
    }
}

/// A replica that starts waits this out, since answering without keys or certificates is worse than not being Ready.
fn is_outage(failure: &crate::Failure) -> bool {
    matches!(failure.cause, crate::Cause::Unavailable | crate::Cause::Throttled)
}
