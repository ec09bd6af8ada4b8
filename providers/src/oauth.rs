//! OAuth 2.0 token endpoints, and the signed assertions that they take.

use std::time::Duration;

use aws_lc_rs::{
    rand::SystemRandom,
    signature::{RSA_PKCS1_SHA256, RsaKeyPair},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use rustls::pki_types::PrivateKeyDer;
use serde_json::Value;

use crate::{
    Error, ErrorClass, Result,
    login::Lifetime,
    net::{Http, Request, Response, tls},
};

/// Sends a token request, and returns the access token.
pub(crate) async fn exchange(http: &Http, request: Request) -> Result<(String, Lifetime)> {
    let response = http.send(&request.repeatable()).await?;
    let answer: Value = response.json().unwrap_or_default();
    if !response.status.is_success() {
        let code = answer["error"].as_str().or(answer["error"]["status"].as_str()).and_then(Response::error_code);
        let cause = match (code, answer["error_codes"][0].as_u64()) {
            (Some(code), Some(number)) => Some(format!("{code} (AADSTS{number})")),
            (code, _) => code.map(Into::into),
        };
        let error = response.failure(cause.as_deref());
        // The protocol answers wrong credentials with 400.
        return Err(if response.status == 400 { Error { class: ErrorClass::Denied, ..error } } else { error });
    }
    let token = answer["access_token"].as_str().ok_or_else(|| response.nonsense())?;
    // Azure's metadata service sends the number as a string.
    let seconds = answer["expires_in"].as_u64().or_else(|| answer["expires_in"].as_str()?.parse().ok());
    Ok((token.into(), Lifetime::of(Duration::from_secs(seconds.unwrap_or(300)))))
}

/// An RS256 JWT. `key` is PEM that holds an RSA private key; `header` gains `alg` and `typ`.
pub(crate) fn sign(key: &[u8], mut header: Value, claims: &Value) -> Result<String> {
    let key = match tls::private_key(key)? {
        PrivateKeyDer::Pkcs1(der) => RsaKeyPair::from_der(der.secret_pkcs1_der()),
        other => RsaKeyPair::from_pkcs8(other.secret_der()),
    };
    let unusable = || Error::misconfigured("the private key is not an RSA key of 2048 bits or more");
    let key = key.map_err(|_| unusable())?;
    (header["alg"], header["typ"]) = ("RS256".into(), "JWT".into());
    let signed = [&header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let mut signature = vec![0; key.public_modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature).map_err(|_| unusable())?;
    Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
}
