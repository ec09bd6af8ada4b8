//! Signing keys, and their form as JSON Web Keys.

use aws_lc_rs::{
    digest,
    encoding::{AsBigEndian, AsDer},
    rand::SystemRandom,
    rsa::{KeyPairComponents, KeySize, PublicKeyComponents},
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING as P256, EcdsaKeyPair, KeyPair, RSA_PKCS1_SHA256, RsaKeyPair},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64URL};
use bursar_api::SecretValue;
use bursar_decisions::{Name, issuers::Algorithm};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use x509_parser::der_parser::parse_der;
use zeroize::Zeroizing;

use crate::Error;

/// It has no room for private members, so whatever a Secret holds, none can be published.
#[derive(Clone, Serialize, Deserialize)]
pub struct PublicJwk {
    pub kid: Name,
    pub alg: Algorithm,
    #[serde(default)]
    r#use: Use,
    #[serde(flatten)]
    key: PublicKey,
}

#[derive(Clone, Default, Serialize, Deserialize)]
enum Use {
    #[default]
    #[serde(rename = "sig")]
    Signature,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "kty", rename_all = "UPPERCASE")]
enum PublicKey {
    Rsa { n: String, e: String },
    Ec { crv: String, x: String, y: String },
}

pub struct SigningKey {
    pub(crate) public: PublicJwk,
    /// The private JWK.
    pub(crate) stored: SecretValue,
    pair: Pair,
    /// Encoded, as it starts every token.
    header: String,
}

enum Pair {
    Rsa(RsaKeyPair),
    Ec(EcdsaKeyPair),
}

/// In the order of PKCS #1, after the version.
const RSA_MEMBERS: [&str; 8] = ["n", "e", "d", "p", "q", "dp", "dq", "qi"];

impl PublicKey {
    /// RFC 7638.
    fn thumbprint(&self) -> String {
        let canonical = match self {
            Self::Rsa { n, e } => format!(r#"{{"e":"{e}","kty":"RSA","n":"{n}"}}"#),
            Self::Ec { crv, x, y } => format!(r#"{{"crv":"{crv}","kty":"EC","x":"{x}","y":"{y}"}}"#),
        };
        BASE64URL.encode(digest::digest(&digest::SHA256, canonical.as_bytes()))
    }
}

impl SigningKey {
    /// An RSA key takes tens of milliseconds, or more.
    pub fn generate(algorithm: Algorithm) -> Result<Self, Error> {
        let generate = || {
            let mut jwk = if algorithm == Algorithm::RS256 { new_rsa() } else { new_ec() }?;
            jwk["kid"] = PublicKey::deserialize(&jwk).ok()?.thumbprint().into();
            (jwk["alg"], jwk["use"]) = (json!(algorithm), json!(Use::Signature));
            Self::parse(&Zeroizing::new(jwk.to_string().into_bytes()))
        };
        generate().ok_or_else(|| Error(format!("cannot generate a key for {algorithm}")))
    }

    /// `None` unless it is a private JWK whose members belong together.
    pub(crate) fn parse(stored: &[u8]) -> Option<Self> {
        let jwk: Value = serde_json::from_slice(stored).ok()?;
        let public = PublicJwk::deserialize(&jwk).ok()?;
        let member = |name: &str| BASE64URL.decode(jwk[name].as_str()?).ok().map(Zeroizing::new);
        let pair = match (public.alg, &public.key) {
            (Algorithm::RS256, PublicKey::Rsa { .. }) => {
                let [n, e, d, p, q, dp, dq, qi] = RSA_MEMBERS.map(member);
                let public_key = PublicKeyComponents { n: n?, e: e? };
                let components = KeyPairComponents { public_key, d: d?, p: p?, q: q?, dP: dp?, dQ: dq?, qInv: qi? };
                Pair::Rsa(RsaKeyPair::from_components(&components).ok()?)
            }
            (Algorithm::ES256, PublicKey::Ec { crv, .. }) if crv == "P-256" => {
                let point = [&[4][..], &member("x")?, &member("y")?].concat();
                Pair::Ec(EcdsaKeyPair::from_private_key_and_public_key(&P256, &member("d")?, &point).ok()?)
            }
            _ => return None,
        };
        let header = BASE64URL.encode(json!({"alg": public.alg, "kid": public.kid, "typ": "JWT"}).to_string());
        Some(Self { public, stored: SecretValue::new(stored), pair, header })
    }

    /// A JWT with these claims.
    pub fn sign(&self, claims: &Value) -> Result<String, Error> {
        let mut token = format!("{}.{}", self.header, BASE64URL.encode(claims.to_string()));
        let random = SystemRandom::new();
        let signature = match &self.pair {
            Pair::Rsa(pair) => {
                let mut signature = vec![0; pair.public_modulus_len()];
                pair.sign(&RSA_PKCS1_SHA256, &random, token.as_bytes(), &mut signature).map(|()| signature)
            }
            Pair::Ec(pair) => pair.sign(&random, token.as_bytes()).map(|signature| signature.as_ref().to_vec()),
        };
        token.push('.');
        BASE64URL.encode_string(signature.map_err(|_| Error("cannot sign the token".into()))?, &mut token);
        Ok(token)
    }
}

fn new_rsa() -> Option<Value> {
    let pkcs8 = RsaKeyPair::generate(KeySize::Rsa2048).ok()?.as_der().ok()?;
    let (_, wrapper) = parse_der(pkcs8.as_ref()).ok()?;
    let (_, key) = parse_der(wrapper.as_sequence().ok()?.get(2)?.as_slice().ok()?).ok()?;
    let mut jwk = json!({"kty": "RSA"});
    for (name, integer) in RSA_MEMBERS.into_iter().zip(key.as_sequence().ok()?.iter().skip(1)) {
        let signed = integer.as_slice().ok()?;
        jwk[name] = BASE64URL.encode(signed.strip_prefix(&[0]).unwrap_or(signed)).into();
    }
    Some(jwk)
}

fn new_ec() -> Option<Value> {
    let pair = EcdsaKeyPair::generate(&P256).ok()?;
    let (x, y) = pair.public_key().as_ref().get(1..)?.split_at_checked(32)?;
    let d = pair.private_key().as_be_bytes().ok()?;
    let [x, y, d] = [x, y, d.as_ref()].map(|member| BASE64URL.encode(member));
    Some(json!({"kty": "EC", "crv": "P-256", "x": x, "y": y, "d": d}))
}
