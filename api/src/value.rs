//! Secret bytes, in a type that cannot be printed or serialised.

use std::{collections::BTreeMap, fmt, sync::Arc};

use zeroize::Zeroizing;

/// Named values, in the bytewise order that hashes and templates rely on.
pub type SecretData = BTreeMap<String, SecretValue>;

/// Bytes that must not leave the path from provider to target. Clones share one buffer, wiped on the last drop.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct SecretValue(Arc<Zeroizing<Vec<u8>>>);

impl SecretValue {
    pub fn new(bytes: impl Into<Vec<u8>>) -> Self {
        Self(Arc::new(Zeroizing::new(bytes.into())))
    }

    /// The only way to the bytes, so a search for it finds every place that handles a value.
    pub fn expose(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Debug for SecretValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<secret>")
    }
}
