//! Private keys, read from any of the usual encodings and written with the bytes that Go writes.

use aws_lc_rs::{
    encoding::{AsDer, EcPrivateKeyRfc5915Der},
    signature::{self, EcdsaKeyPair, EcdsaSigningAlgorithm},
};
use yasna::{DERWriter, DERWriterSeq, models::ObjectIdentifier};

use super::pem;
use crate::error::{Because, Result};

pub const RSA: &[u64] = &[1, 2, 840, 113549, 1, 1, 1];
pub const ED25519: &[u64] = &[1, 3, 101, 112];
pub const X25519: &[u64] = &[1, 3, 101, 110];

pub static CURVES: [(&str, &EcdsaSigningAlgorithm); 3] = [
    ("P-256", &signature::ECDSA_P256_SHA256_ASN1_SIGNING),
    ("P-384", &signature::ECDSA_P384_SHA384_ASN1_SIGNING),
    ("P-521", &signature::ECDSA_P521_SHA512_ASN1_SIGNING),
];

pub const INVALID: &str = "not a valid RSA, ECDSA or Ed25519 private key";

pub enum PrivateKey {
    /// In PKCS#1, and of any size: converting a key does not use it.
    Rsa(Vec<u8>),
    Ecdsa(EcdsaKeyPair),
    /// The algorithm, and the 32 secret bytes.
    Curve25519(&'static [u64], Vec<u8>),
}

impl PrivateKey {
    /// The first key in the text. `openssl ecparam -genkey` puts another block ahead of it.
    pub fn from_pem(text: &[u8]) -> Result<Self> {
        let block = pem::blocks(text).find(|block| block.label.ends_with(b"PRIVATE KEY"));
        Self::from_der(&block.ok_or("no PEM block with a private key found")?.der)
    }

    /// PKCS#8, PKCS#1 or SEC 1.
    pub fn from_der(der: &[u8]) -> Result<Self> {
        let known = match unwrap_pkcs8(der) {
            Some((algorithm, key)) if algorithm == RSA => Self::from_pkcs1(&key),
            Some((algorithm, key)) => {
                [ED25519, X25519].into_iter().find(|known| *known == algorithm).and_then(|algorithm| {
                    let secret = yasna::parse_der(&key, |reader| reader.read_bytes()).ok();
                    Some(Self::Curve25519(algorithm, secret.filter(|secret| secret.len() == 32)?))
                })
            }
            None => Self::from_pkcs1(der),
        };
        let ecdsa = || CURVES.iter().find_map(|(_, curve)| EcdsaKeyPair::from_private_key_der(curve, der).ok());
        known.or_else(|| ecdsa().map(Self::Ecdsa)).ok_or_else(|| INVALID.into())
    }

    fn from_pkcs1(der: &[u8]) -> Option<Self> {
        let numbers = yasna::parse_der(der, |reader| reader.collect_sequence_of(|reader| reader.read_bigint_bytes()));
        (numbers.ok()?.len() == 9).then(|| Self::Rsa(der.into()))
    }

    pub fn pkcs8(&self) -> Result<Vec<u8>> {
        let (algorithm, key) = match self {
            Self::Ecdsa(pair) => return Ok(pair.to_pkcs8v1().because(INVALID)?.as_ref().into()),
            Self::Rsa(pkcs1) => (RSA, pkcs1.clone()),
            Self::Curve25519(algorithm, secret) => {
                (*algorithm, yasna::construct_der(|writer| writer.write_bytes(secret)))
            }
        };
        Ok(sequence(|sequence| {
            sequence.next().write_u8(0);
            write_algorithm(sequence.next(), algorithm);
            sequence.next().write_bytes(&key);
        }))
    }

    /// In the algorithm's own format where it has one.
    pub fn traditional_pem(&self) -> Result<Vec<u8>> {
        Ok(match self {
            Self::Rsa(pkcs1) => pem::encode("RSA PRIVATE KEY", pkcs1.clone()),
            Self::Ecdsa(pair) => {
                let sec1: EcPrivateKeyRfc5915Der = pair.private_key().as_der().because(INVALID)?;
                pem::encode("EC PRIVATE KEY", sec1.as_ref())
            }
            Self::Curve25519(..) => pem::encode("PRIVATE KEY", self.pkcs8()?),
        })
    }
}

pub fn sequence(fields: impl FnOnce(&mut DERWriterSeq)) -> Vec<u8> {
    yasna::construct_der(|writer| writer.write_sequence(fields))
}

pub fn write_algorithm(writer: DERWriter, algorithm: &[u64]) {
    writer.write_sequence(|sequence| {
        sequence.next().write_oid(&ObjectIdentifier::from_slice(algorithm));
        if algorithm == RSA {
            sequence.next().write_null();
        }
    });
}

/// The algorithm and the key inside, without attributes.
fn unwrap_pkcs8(der: &[u8]) -> Option<(Vec<u64>, Vec<u8>)> {
    let fields =
        |der: &[u8]| yasna::parse_der(der, |reader| reader.collect_sequence_of(|reader| reader.read_der())).ok();
    let [_, algorithm, key, ..] = &fields(der)?[..] else { return None };
    let algorithm = yasna::parse_der(fields(algorithm)?.first()?, |reader| reader.read_oid()).ok()?;
    Some((algorithm.components().clone(), yasna::parse_der(key, |reader| reader.read_bytes()).ok()?))
}
