//! Keys and certificates: PEM, chains, PKCS#12, JWK, RSA decryption and generation.

mod chain;
pub mod export;
mod generate;
mod jwk;
mod key;
mod pem;
mod pkcs12;

use aws_lc_rs::rsa::{self, OaepPrivateDecryptingKey, PrivateDecryptingKey};

use self::key::PrivateKey;
pub use self::pkcs12::OpenArchive;
use super::{Call, Definition, INT, Param::*, fixed};
use crate::{
    error::{Because, Result},
    value::Value,
};

pub const FUNCTIONS: &[Definition] = &[
    fixed("filterPEM", &[Str, Str], |c| c.text(pem::filter(c.str(0), c.str(1))?)),
    fixed("filterCertChain", &[Str, Str], |c| c.text(chain::filter(c.run, c.str(0), c.str(1))?)),
    fixed("certSANs", &[Str], |c| c.run.strings(chain::alternative_names(&pem::first(c.str(0))?)?)),
    fixed("jwkPublicKeyPem", &[Str], |c| c.text(pem::encode("PUBLIC KEY", jwk::public_key(c.run, c.str(0))?))),
    fixed("jwkPrivateKeyPem", &[Str], |c| c.text(pem::encode("PRIVATE KEY", jwk::private_key(c.run, c.str(0))?))),
    fixed("pkcs12key", &[Str], |c| c.text(pkcs12::key(c.run, c.str(0), "")?)),
    fixed("pkcs12keyPass", &[Str, Str], |c| c.text(pkcs12::key(c.run, c.str(1), c.utf8(0)?)?)),
    fixed("pkcs12cert", &[Str], |c| c.text(pkcs12::certificates(c.run, c.str(0), "")?)),
    fixed("pkcs12certPass", &[Str, Str], |c| c.text(pkcs12::certificates(c.run, c.str(1), c.utf8(0)?)?)),
    fixed("pemToPkcs12", &[Str, Str], |c| pkcs12::key_store(c, 1, "")),
    fixed("pemToPkcs12Pass", &[Str, Str, Str], |c| pkcs12::key_store(c, 1, c.utf8(2)?)),
    fixed("fullPemToPkcs12", &[Str, Str], |c| pkcs12::key_store(c, usize::MAX, "")),
    fixed("fullPemToPkcs12Pass", &[Str, Str, Str], |c| pkcs12::key_store(c, usize::MAX, c.utf8(2)?)),
    fixed("pemTruststoreToPKCS12", &[Str], |c| pkcs12::trust_store(c, "")),
    fixed("pemTruststoreToPKCS12Pass", &[Str, Str], |c| pkcs12::trust_store(c, c.utf8(1)?)),
    fixed("rsaDecrypt", &[Str, Str, Str, Str], |c| match c.str(0) {
        b"None" => Ok(c.args[2].clone()),
        b"RSA-OAEP" => rsa_decrypt(c),
        _ => Err("the scheme is neither None nor RSA-OAEP".into()),
    }),
    fixed("buildCustomCert", &[Str, Str], |c| {
        let [cert, key] = [0, 1].map(|index| bursar_gocompat::base64::decode_std(c.str(index)));
        let (cert, key) = (c.run.bytes(cert?)?, c.run.bytes(key?)?);
        chain::parse(&pem::first(&cert)?)?;
        PrivateKey::from_pem(&key)?;
        Ok(Value::Certificate { cert, key })
    }),
    fixed("genPrivateKey", &[Str], generate::private_key),
    fixed("genCA", &[Str, INT], |c| generate::authority(c, None)),
    fixed("genCAWithKey", &[Str, INT, Str], |c| generate::authority(c, Some(c.str(2)))),
    fixed("genSelfSignedCert", &[Str, Items, Items, INT], |c| generate::leaf(c, None)),
    fixed("genSelfSignedCertWithKey", &[Str, Items, Items, INT, Str], |c| generate::leaf(c, Some(c.str(4)))),
    fixed("genSignedCert", &[Str, Items, Items, INT, Certificate], |c| generate::leaf(c, None)),
    fixed("genSignedCertWithKey", &[Str, Items, Items, INT, Certificate, Str], |c| generate::leaf(c, Some(c.str(5)))),
];

/// The cost of one operation with a private key.
const KEY_STEPS: usize = 2_000;

fn rsa_decrypt(c: &Call) -> Result<Value> {
    c.run.spend(KEY_STEPS)?;
    let algorithm = match c.str(1) {
        b"SHA1" => &rsa::OAEP_SHA1_MGF1SHA1,
        b"SHA512" => &rsa::OAEP_SHA512_MGF1SHA512,
        _ => &rsa::OAEP_SHA256_MGF1SHA256,
    };
    let key = PrivateDecryptingKey::from_pkcs8(&PrivateKey::from_pem(c.str(3))?.pkcs8()?).ok();
    let key =
        key.and_then(|key| OaepPrivateDecryptingKey::new(key).ok()).ok_or("the key is not RSA of 2048 to 8192 bits")?;
    let mut plain = vec![0; key.min_output_size()];
    c.text(key.decrypt(algorithm, c.str(2), &mut plain, None).because("wrong key, hash or ciphertext")?)
}
