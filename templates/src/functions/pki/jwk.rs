//! Converts a JSON Web Key to DER.

use std::collections::BTreeMap;

use aws_lc_rs::{
    encoding::AsDer,
    signature::{self, EcdsaKeyPair, Ed25519KeyPair, ParsedPublicKey},
};
use bursar_gocompat::{
    base64,
    json::{self, RawValue},
};
use num_bigint::BigUint;

use super::key::{self, CURVES, ED25519, PrivateKey, RSA, X25519};
use crate::{
    error::{Because, Result},
    run::Run,
};

/// Bytes of a 16384-bit modulus.
const LONGEST_NUMBER: usize = 2048;
const UNSUPPORTED: &str = "the JWK is not an RSA, P-256, P-384, P-521, Ed25519 or X25519 key";

struct Jwk<'a>(BTreeMap<String, &'a RawValue>);

impl Jwk<'_> {
    fn text(&self, name: &str) -> String {
        self.0.get(name).and_then(|value| json::string(value)).unwrap_or_default()
    }

    /// Either alphabet is accepted, padded or not.
    fn bytes(&self, name: &str) -> Result<Vec<u8>> {
        let mut text = self.text(name).replace('+', "-").replace('/', "_");
        text.extend(std::iter::repeat_n('=', text.len().wrapping_neg() % 4));
        let bytes =
            base64::decode_url(text.as_bytes()).ok().filter(|bytes| (1..=LONGEST_NUMBER).contains(&bytes.len()));
        bytes.ok_or_else(|| "the JWK lacks a parameter, or has an invalid one".into())
    }

    fn number(&self, name: &str) -> Result<BigUint> {
        Ok(BigUint::from_bytes_be(&self.bytes(name)?))
    }

    /// A coordinate or secret at its curve's full width, as some writers drop leading zeros.
    fn coordinate(&self, name: &str) -> Result<Vec<u8>> {
        let width = self.text("crv").trim_start_matches("P-").parse::<u16>().because(UNSUPPORTED)?.div_ceil(8);
        let bytes = self.number(name)?.to_bytes_be();
        Ok([vec![0; usize::from(width).saturating_sub(bytes.len())], bytes].concat())
    }

    fn point(&self) -> Result<Vec<u8>> {
        Ok([vec![4], self.coordinate("x")?, self.coordinate("y")?].concat())
    }
}

fn integers(numbers: &[&BigUint]) -> Vec<u8> {
    key::sequence(|sequence| {
        numbers.iter().for_each(|number| sequence.next().write_bigint_bytes(&number.to_bytes_be(), true));
    })
}

/// A SubjectPublicKeyInfo.
pub fn public_key(run: &Run, text: &[u8]) -> Result<Vec<u8>> {
    run.spend(100)?;
    let jwk = Jwk(json::members(text)?);
    if jwk.0.contains_key("d") {
        return Err("the JWK is a private key".into());
    }
    let on_curve = |algorithm| {
        let key = ParsedPublicKey::new(algorithm, jwk.point()?).because("the JWK's point is not on its curve")?;
        Ok(key.as_der().because(UNSUPPORTED)?.as_ref().into())
    };
    let (algorithm, key) = match (&*jwk.text("kty"), &*jwk.text("crv")) {
        ("RSA", _) => (RSA, integers(&[&jwk.number("n")?, &jwk.number("e")?])),
        ("OKP", "Ed25519") => (ED25519, jwk.bytes("x")?),
        ("OKP", "X25519") => (X25519, jwk.bytes("x")?),
        ("EC", "P-256") => return on_curve(&signature::ECDSA_P256_SHA256_ASN1),
        ("EC", "P-384") => return on_curve(&signature::ECDSA_P384_SHA384_ASN1),
        ("EC", "P-521") => return on_curve(&signature::ECDSA_P521_SHA512_ASN1),
        _ => return Err(UNSUPPORTED.into()),
    };
    Ok(key::sequence(|sequence| {
        key::write_algorithm(sequence.next(), algorithm);
        sequence.next().write_bitvec_bytes(&key, key.len() * 8);
    }))
}

/// PKCS#8.
pub fn private_key(run: &Run, text: &[u8]) -> Result<Vec<u8>> {
    run.spend(super::KEY_STEPS)?;
    let jwk = Jwk(json::members(text)?);
    let secret = || jwk.bytes("d").because("the JWK has no private key");
    match (&*jwk.text("kty"), &*jwk.text("crv")) {
        ("RSA", _) => secret().and_then(|_| rsa(&jwk))?,
        ("OKP", "Ed25519") => {
            Ed25519KeyPair::from_seed_and_public_key(&secret()?, &jwk.bytes("x")?).because(key::INVALID)?;
            PrivateKey::Curve25519(ED25519, secret()?)
        }
        ("EC", name) => {
            let (_, curve) = secret().and(CURVES.iter().find(|(known, _)| *known == name).ok_or(UNSUPPORTED.into()))?;
            let pair = EcdsaKeyPair::from_private_key_and_public_key(curve, &jwk.coordinate("d")?, &jwk.point()?);
            PrivateKey::Ecdsa(pair.because(key::INVALID)?)
        }
        _ => return Err(UNSUPPORTED.into()),
    }
    .pkcs8()
}

/// The values that speed up decryption are optional in a JWK, so they are computed.
fn rsa(jwk: &Jwk) -> Result<PrivateKey> {
    let (n, e, d, p, q) = (jwk.number("n")?, jwk.number("e")?, jwk.number("d")?, jwk.number("p")?, jwk.number("q")?);
    if p.bits() < 2 || q.bits() < 2 || &p * &q != n {
        return Err(key::INVALID.into());
    }
    let (dp, dq, inverse) = (&d % (&p - 1u8), &d % (&q - 1u8), q.modinv(&p).ok_or(key::INVALID)?);
    Ok(PrivateKey::Rsa(integers(&[&BigUint::ZERO, &n, &e, &d, &p, &q, &dp, &dq, &inverse])))
}
