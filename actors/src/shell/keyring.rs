//! The key behind fingerprints. It lives in a Secret, never beside the log, so the log alone allows no guessing.

use aws_lc_rs::hmac;
use base64::prelude::*;
use bursar_cluster::{Cluster, ErrorClass, Resource, Write};
use bursar_decisions::{Cause, Failure, Fingerprint};
use serde_json::{Value, json};

use super::api_failure;

pub struct Keyring(hmac::Key);

/// Parts are framed by their length, so different sequences never run together.
pub struct Fingerprinter(hmac::Context);

impl Keyring {
    pub const SECRET: &str = "bursar-fingerprint-key";

    pub fn throwaway() -> Self {
        Self::new(&rand::random::<[u8; 32]>())
    }

    /// Reads the key from the operator's namespace, making it on first use.
    pub async fn load(cluster: &dyn Cluster, namespace: &str) -> Result<Self, Failure> {
        let secrets = Resource::SECRET;
        let address = secrets.at(namespace, Self::SECRET);
        let stored = loop {
            if let Some(stored) = cluster.get(address).await.map_err(api_failure)? {
                break stored;
            }
            let secret = json!({
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": {"name": Self::SECRET, "namespace": namespace},
                "immutable": true,
                "data": {"key": BASE64_STANDARD.encode(rand::random::<[u8; 32]>())},
            });
            match cluster.write(address, "bursar", Write::Create(secret.to_string().into_bytes())).await {
                Err(error) if error.class == ErrorClass::AlreadyExists => {} // another replica was first
                result => break result.map_err(api_failure)?,
            }
        };
        let secret: Value = serde_json::from_slice(&stored).unwrap_or_default();
        let key = secret["data"]["key"].as_str().and_then(|key| BASE64_STANDARD.decode(key).ok());
        key.filter(|key| key.len() >= 32).map(|key| Self::new(&key)).ok_or_else(|| {
            let message =
                format!("Secret {namespace}/{} has no \"key\" of 32 bytes; delete it to get a new one", Self::SECRET);
            Failure::new(Cause::Misconfigured, message)
        })
    }

    fn new(key: &[u8]) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, key))
    }

    pub fn begin(&self) -> Fingerprinter {
        Fingerprinter(hmac::Context::with_key(&self.0))
    }

    /// For what a tenant supplies. Otherwise one who can also read the log could have guesses fingerprinted, and
    /// compare them with the values of another namespace.
    pub fn within(&self, namespace: &str) -> Fingerprinter {
        self.begin().part(namespace)
    }

    pub fn of(&self, parts: &[&[u8]]) -> Fingerprint {
        parts.iter().fold(self.begin(), Fingerprinter::part).finish()
    }
}

impl Fingerprinter {
    pub fn part(mut self, part: impl AsRef<[u8]>) -> Self {
        self.0.update(&(part.as_ref().len() as u64).to_le_bytes());
        self.0.update(part.as_ref());
        self
    }

    /// A map, which the caller gives in key order.
    pub fn entries(self, entries: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>) -> Self {
        let mut this = entries.into_iter().fold(self, |this, (key, value)| this.part(key).part(value));
        this.0.update(&u64::MAX.to_le_bytes());
        this
    }

    pub fn finish(self) -> Fingerprint {
        let tag = self.0.sign();
        Fingerprint(std::array::from_fn(|index| tag.as_ref()[index]))
    }
}
