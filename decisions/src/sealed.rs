//! How secret values pass through a machine without being seen by it or by the log.

use std::{any::Any, fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};

/// A keyed digest: it tells equal values from different ones and, without the key, nothing else.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Fingerprint(pub [u8; 12]);

/// Marks what may be sealed. Only the shell implements it, for types that this crate cannot name, which is why no
/// machine can open anything.
pub trait Sealable: Any + Send + Sync {}

/// Something secret that a machine hands from an input to an effect. It compares, prints and serialises as its
/// fingerprint.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sealed {
    pub fingerprint: Fingerprint,
    /// Absent once it has been through the log.
    #[serde(skip)]
    content: Option<Arc<dyn Any + Send + Sync>>,
}

impl Sealed {
    pub fn new(fingerprint: Fingerprint, content: impl Sealable) -> Self {
        Self { fingerprint, content: Some(Arc::new(content)) }
    }

    pub fn open<T: Sealable>(&self) -> Option<Arc<T>> {
        self.content.clone()?.downcast().ok()
    }
}

impl From<Fingerprint> for Sealed {
    fn from(fingerprint: Fingerprint) -> Self {
        Self { fingerprint, content: None }
    }
}

impl PartialEq for Sealed {
    fn eq(&self, other: &Self) -> bool {
        self.fingerprint == other.fingerprint
    }
}

impl fmt::Debug for Sealed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sealed {}", self.fingerprint)
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Fingerprint {
    type Err = hex::FromHexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut bytes = [0; 12];
        hex::decode_to_slice(text, &mut bytes).map(|()| Self(bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record;

    struct Password(&'static str);
    impl Sealable for Password {}

    #[test]
    fn only_the_fingerprint_is_printed_or_stored() {
        let sealed = Sealed::new(Fingerprint([7; 12]), Password("canary"));
        assert_eq!(sealed.open::<Password>().unwrap().0, "canary");
        assert_eq!(format!("{sealed:?}"), "sealed 070707070707070707070707");

        let mut stored = Vec::new();
        record::encode(&sealed, &mut stored);
        assert_eq!(stored, [7; 12]);
        let (read, _) = record::decode::<Sealed>(&stored).unwrap();
        assert_eq!(read, sealed);
        assert!(read.open::<Password>().is_none());
    }
}
