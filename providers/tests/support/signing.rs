//! Checks signatures as the clouds would, with none of the code that made them.

use std::sync::LazyLock;

use aws_lc_rs::{digest, hmac, signature};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use rcgen::{KeyPair, PKCS_RSA_SHA256};
use serde_json::Value;

use super::server::Seen;

pub static RSA_KEY: LazyLock<KeyPair> = LazyLock::new(|| KeyPair::generate_for(&PKCS_RSA_SHA256).unwrap());

/// The header and the claims of a JWT that [`RSA_KEY`] signed.
pub fn verified(jwt: &str) -> Option<(Value, Value)> {
    let decode = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).ok();
    let (signed, proof) = jwt.rsplit_once('.')?;
    let key = signature::UnparsedPublicKey::new(&signature::RSA_PKCS1_2048_8192_SHA256, RSA_KEY.public_key_raw());
    key.verify(signed.as_bytes(), &decode(proof)?).ok()?;
    let parse = |part| serde_json::from_slice(&decode(part)?).ok();
    signed.split_once('.').and_then(|(header, claims)| parse(header).zip(parse(claims)))
}

fn hex(bytes: impl AsRef<[u8]>) -> String {
    bytes.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// `<key id>/<date>/<region>/<service>/aws4_request`, if the request has a good Signature Version 4 under `secret`.
pub fn sigv4_credential(seen: &Seen, secret: &str) -> Option<String> {
    let part = |name: &str| seen.header("authorization").split_once(name)?.1.split(',').next();
    let (credential, names) = (part("Credential=")?, part("SignedHeaders=")?);
    let scope = credential.split_once('/')?.1;
    let sha256 = |bytes: &[u8]| hex(digest::digest(&digest::SHA256, bytes));
    let headers: String = names.split(';').map(|name| format!("{name}:{}\n", seen.header(name))).collect();
    let query = seen.uri.query().unwrap_or_default();
    let canonical = format!(
        "{}\n{}\n{query}\n{headers}\n{names}\n{}",
        seen.method,
        seen.path().replace("//", "/"),
        sha256(&seen.body)
    );
    let text = format!("AWS4-HMAC-SHA256\n{}\n{scope}\n{}", seen.header("x-amz-date"), sha256(canonical.as_bytes()));
    let sign = |key: Vec<u8>, part: &str| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), part.as_bytes()).as_ref().into()
    };
    let expected = scope.split('/').chain([text.as_str()]).fold(format!("AWS4{secret}").into_bytes(), sign);
    (hex(expected) == part("Signature=")?).then(|| credential.into())
}
