//! The settings of the OIDC issuers.

use std::num::NonZeroU32;

use bursar_decisions::{
    Span,
    issuers::{Algorithm, Settings},
};
use clap::Args;

#[derive(Args, Clone)]
#[command(next_help_heading = "Issuers")]
pub struct Issuers {
    /// The Secret whose certificate is shown for IP addresses, and for hostnames that have no other
    #[arg(long, default_value = "bursar-default-tls-certificate", value_name = "NAME")]
    pub issuer_default_tls_secret: String,
    /// What tokens are signed with: RS256 or ES256
    #[arg(long, default_value = "RS256", value_name = "ALGORITHM")]
    pub issuer_key_algorithm: Algorithm,
    /// How long a key signs; 0 is for ever
    #[arg(long, default_value = "720h", value_name = "DURATION", value_parser = period)]
    pub issuer_key_rotation: Span,
    /// How long a key is published before it signs, and after its last token has expired
    #[arg(long, default_value = "24h", value_name = "DURATION", value_parser = seconds)]
    pub issuer_key_overlap: Span,
    /// How long a token is valid at most
    #[arg(long, default_value = "10m", value_name = "DURATION", value_parser = seconds)]
    pub issuer_token_lifetime: Span,
    /// Token requests a second; one client address gets half
    #[arg(long, default_value = "500", value_name = "N")]
    pub issuer_rate_limit: NonZeroU32,
    /// Open connections; one client address gets half
    #[arg(long, default_value = "512", value_name = "N")]
    pub issuer_max_connections: NonZeroU32,
}

impl Issuers {
    pub fn for_machines(&self, operator_namespace: &str) -> Settings {
        Settings {
            namespace: operator_namespace.into(),
            default_certificate: self.issuer_default_tls_secret.as_str().into(),
            algorithm: self.issuer_key_algorithm,
            rotation: self.issuer_key_rotation,
            overlap: self.issuer_key_overlap,
            token_lifetime: self.issuer_token_lifetime,
        }
    }
}

/// Tokens and key schedules count in whole seconds.
fn seconds(text: &str) -> Result<Span, String> {
    Some(super::positive(text)?).filter(|span| *span >= Span::SECOND).ok_or_else(|| "must be 1s or more".into())
}

fn period(text: &str) -> Result<Span, String> {
    if text.parse() == Ok(Span::ZERO) { Ok(Span::ZERO) } else { seconds(text) }
}
