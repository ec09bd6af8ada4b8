//! One certificate, and a set of them.

use std::{
    collections::BTreeMap,
    hash::{BuildHasher, RandomState},
    sync::{Arc, LazyLock},
};

use aws_lc_rs::digest;

use crate::{Fault, PemError, pem, subject};

/// The EC-ACC root. It is in old public bundles, and its negative serial number makes Go refuse it.
const EC_ACC: &str = "88497f01602f3154246ae28c4d5aef10f1d87ebb76626f4ae0b7f95ba7968799";
/// Far more than any real subject, and within what JKS can store.
const LONGEST_ALIAS: usize = 4096;

#[derive(Debug, PartialEq)]
pub struct Anchor {
    pub der: Vec<u8>,
    /// The SHA-256 of `der`.
    pub digest: [u8; 32],
    /// As Go prints it. Whoever made the certificate chose it, so it may hold any character.
    pub subject: String,
    /// In seconds since the Unix epoch, as is `not_after`.
    pub not_before: i64,
    pub not_after: i64,
    pub is_ca: bool,
}

/// Distinct certificates, in the order of their digests.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Anchors(BTreeMap<[u8; 32], Arc<Anchor>>);

pub fn sha256(bytes: &[u8]) -> [u8; 32] {
    let digest = digest::digest(&digest::SHA256, bytes);
    std::array::from_fn(|index| digest.as_ref()[index])
}

impl Anchor {
    /// `None` is a certificate that is left out on purpose.
    fn parse(der: Vec<u8>) -> Result<Option<Self>, Fault> {
        let Ok(([], certificate)) = x509_parser::parse_x509_certificate(&der) else { return Err(Fault::NotX509) };
        let digest = sha256(&der);
        if certificate.raw_serial().first().is_some_and(|byte| *byte >= 0x80) {
            return if hex::encode(digest) == EC_ACC { Ok(None) } else { Err(Fault::NegativeSerial) };
        }
        Ok(Some(Self {
            digest,
            subject: subject::format(certificate.subject()),
            not_before: certificate.validity().not_before.timestamp(),
            not_after: certificate.validity().not_after.timestamp(),
            is_ca: certificate.is_ca(),
            der,
        }))
    }

    /// Its name in a key store. Neither format can hold a NUL, or a character that takes more than 16 bits.
    pub(crate) fn alias(&self) -> String {
        let storable = |c| if ('\u{1}'..'\u{ffff}').contains(&c) { c } else { char::REPLACEMENT_CHARACTER };
        let subject: String = self.subject.chars().take(LONGEST_ALIAS).map(storable).collect();
        format!("{}|{subject}", hex::encode(&self.digest[..4]))
    }
}

impl Anchors {
    /// Text around the blocks is ignored. Any block but a whole certificate is an error.
    pub fn from_pem(text: &[u8]) -> Result<Self, PemError> {
        let mut anchors = Self::default();
        pem::each_certificate(&String::from_utf8_lossy(text), |der| {
            anchors.0.extend(Anchor::parse(der)?.map(|anchor| (anchor.digest, Arc::new(anchor))));
            Ok(())
        })?;
        Ok(anchors)
    }

    pub fn add(&mut self, other: &Self) {
        self.0.extend(other.0.iter().map(|(digest, anchor)| (*digest, anchor.clone())));
    }

    pub fn retain(&mut self, keep: impl Fn(&Anchor) -> bool) {
        self.0.retain(|_, anchor| keep(anchor));
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Anchor> {
        self.0.values().map(Arc::as_ref)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// As a Bundle's target holds them: sorted, and with no final newline.
    pub fn to_sorted_pem(&self) -> String {
        let mut text = pem::encode(self.iter());
        text.pop();
        text
    }

    /// As a look-up answers. The order is drawn once per process: nobody can rely on it, yet an answer's bytes change
    /// only when its anchors do.
    pub fn to_shuffled_pem(&self) -> String {
        static ORDER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        let mut anchors: Vec<_> = self.iter().collect();
        anchors.sort_by_cached_key(|anchor| ORDER.hash_one(anchor.digest));
        pem::encode(anchors)
    }
}
