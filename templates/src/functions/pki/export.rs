//! Certificates and keys in the forms in which a key vault imports and shows them.

use aws_lc_rs::{encoding::AsBigEndian, signature::KeyPair};
use base64::prelude::*;
use serde_json::{Value, json};

use super::{key::PrivateKey, pem, pkcs12};
use crate::run::Run;

/// The DER of the first certificate in PEM, in DER, or in PKCS#12 with no password.
pub fn leaf_certificate(bytes: &[u8]) -> Option<Vec<u8>> {
    let chain = pkcs12::certificates(&Run::new(), bytes, "").ok();
    let blocks = pem::blocks(chain.as_deref().unwrap_or(bytes)).map(|block| block.der);
    blocks.chain([bytes.to_vec()]).find(|der| x509_parser::parse_x509_certificate(der).is_ok())
}

/// An RSA or ECDSA private key in PEM, as a JSON Web Key.
pub fn private_web_key(text: &[u8]) -> Option<Value> {
    let encode = |bytes: &[u8]| BASE64_URL_SAFE_NO_PAD.encode(bytes);
    match PrivateKey::from_pem(text).ok()? {
        PrivateKey::Rsa(pkcs1) => {
            let numbers =
                yasna::parse_der(&pkcs1, |reader| reader.collect_sequence_of(|reader| reader.read_bigint_bytes()));
            let numbers =
                numbers.ok()?.into_iter().skip(1).map(|(bytes, _)| encode(bytes.strip_prefix(&[0]).unwrap_or(&bytes)));
            let members = ["n", "e", "d", "p", "q", "dp", "dq", "qi"].into_iter().zip(numbers);
            Some(members.chain([("kty", "RSA".into())]).collect())
        }
        PrivateKey::Ecdsa(pair) => {
            let point = pair.public_key().as_ref().get(1..)?;
            let (x, y) = point.split_at(point.len() / 2);
            let curve = format!("P-{}", (x.len() * 8).min(521));
            let secret = pair.private_key().as_be_bytes().ok()?;
            Some(json!({"kty": "EC", "crv": curve, "x": encode(x), "y": encode(y), "d": encode(secret.as_ref())}))
        }
        PrivateKey::Curve25519(..) => None,
    }
}
