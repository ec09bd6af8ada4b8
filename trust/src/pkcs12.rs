//! PKCS#12 trust stores, whose certificates carry the attribute that makes Java trust them.

use bursar_api::bundle::Pkcs12Profile;
use p12_keystore::{Certificate, EncryptionAlgorithm, KeyStore, KeyStoreEntry, MacAlgorithm};

use crate::{Anchor, Anchors};

const ROUNDS: u32 = 2048;

#[derive(Debug, thiserror::Error)]
#[error("cannot encode PKCS#12: {0}")]
pub struct Error(#[from] p12_keystore::error::Error);

/// With a password the salts are random, so the bytes differ each time. Without one the profile plays no part.
pub fn encode(anchors: &Anchors, password: &str, profile: Pkcs12Profile) -> Result<Vec<u8>, Error> {
    if password.is_empty() {
        return Ok(unprotected(anchors));
    }
    let mut store = KeyStore::new();
    for anchor in anchors.iter() {
        store.add_entry(&anchor.alias(), KeyStoreEntry::Certificate(Certificate::from_der(&anchor.der)?));
    }
    let (cipher, mac, mac_rounds) = match profile {
        // The library's name for it says RC4; what it writes is RC2.
        Pkcs12Profile::LegacyRC2 => (EncryptionAlgorithm::PbeWithShaAnd40BitRc4Cbc, MacAlgorithm::HmacSha1, 1),
        Pkcs12Profile::LegacyDES => (EncryptionAlgorithm::PbeWithShaAnd3KeyTripleDesCbc, MacAlgorithm::HmacSha1, 1),
        Pkcs12Profile::Modern2023 => {
            (EncryptionAlgorithm::PbeWithHmacSha256AndAes256, MacAlgorithm::HmacSha256, ROUNDS)
        }
    };
    let writer = store.writer(password).encryption_algorithm(cipher).encryption_iterations(ROUNDS);
    Ok(writer.mac_algorithm(mac).mac_iterations(mac_rounds).write()?)
}

const INTEGER: u8 = 0x02;
const OCTETS: u8 = 0x04;
const BMP_STRING: u8 = 0x1e;
const SEQUENCE: u8 = 0x30;
const SET: u8 = 0x31;
const EXPLICIT: u8 = 0xa0;

// Object identifiers, already encoded.
const DATA: &[u8] = b"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x01";
const CERTIFICATE_BAG: &[u8] = b"\x06\x0b\x2a\x86\x48\x86\xf7\x0d\x01\x0c\x0a\x01\x03";
const X509_CERTIFICATE: &[u8] = b"\x06\x0a\x2a\x86\x48\x86\xf7\x0d\x01\x09\x16\x01";
const FRIENDLY_NAME: &[u8] = b"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x09\x14";
const JAVA_TRUSTED_USAGE: &[u8] = b"\x06\x0c\x60\x86\x48\x01\x86\xf9\x66\xad\xca\x7b\x01\x01";
const ANY_USAGE: &[u8] = b"\x06\x04\x55\x1d\x25\x00";

/// RFC 7292's PFX with neither encryption nor MAC, which the library cannot write.
fn unprotected(anchors: &Anchors) -> Vec<u8> {
    let bags = der(SEQUENCE, &anchors.iter().flat_map(bag).collect::<Vec<_>>());
    let safes = der(SEQUENCE, &typed(DATA, &bags));
    der(SEQUENCE, &[der(INTEGER, &[3]), typed(DATA, &safes)].concat())
}

fn bag(anchor: &Anchor) -> Vec<u8> {
    let attribute = |oid: &[u8], value: &[u8]| der(SEQUENCE, &[oid, &der(SET, value)].concat());
    let alias: Vec<_> = anchor.alias().encode_utf16().flat_map(u16::to_be_bytes).collect();
    let mut attributes = [attribute(FRIENDLY_NAME, &der(BMP_STRING, &alias)), attribute(JAVA_TRUSTED_USAGE, ANY_USAGE)];
    attributes.sort();
    let certificate = der(EXPLICIT, &typed(X509_CERTIFICATE, &anchor.der));
    der(SEQUENCE, &[CERTIFICATE_BAG, &certificate, &der(SET, &attributes.concat())].concat())
}

/// The shape that a ContentInfo and a CertBag share.
fn typed(oid: &[u8], content: &[u8]) -> Vec<u8> {
    der(SEQUENCE, &[oid, &der(EXPLICIT, &der(OCTETS, content))].concat())
}

/// One element in DER.
pub(crate) fn der(tag: u8, content: &[u8]) -> Vec<u8> {
    if content.len() < 0x80 {
        return [&[tag, content.len() as u8], content].concat();
    }
    let length = &content.len().to_be_bytes()[content.len().leading_zeros() as usize / 8..];
    [&[tag, 0x80 | length.len() as u8], length, content].concat()
}
