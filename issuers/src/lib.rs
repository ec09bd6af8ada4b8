//! What an OIDC issuer does with secrets and sockets: signing keys, tokens, and the HTTPS server.
//!
//! Read [`Authority`] first. It serves whichever [`Set`] it was last given; what belongs in that set is decided in
//! `bursar-decisions`. It reaches the cluster and the log only through [`Backend`].

mod authority;
mod certificate;
mod exchange;
mod jwk;
mod keys;
mod limits;
mod listener;
mod routes;
mod set;

pub use authority::{Authority, Backend, Counts, Denial, Options, Review, Token};
pub use certificate::ServingCertificate;
pub use jwk::SigningKey;
pub use keys::{KeySet, NEXT_KEY, SECRET_TYPE};
pub use listener::Listener;
pub use set::{Provider, Set};

/// Why key material cannot be made or used. It never quotes any.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

fn entry<'a>(data: &'a bursar_api::SecretData, key: &str) -> Result<&'a [u8], Error> {
    data.get(key).map(bursar_api::SecretValue::expose).ok_or_else(|| Error(format!("it has no key {key:?}")))
}
