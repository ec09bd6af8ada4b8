//! New keys and certificates.

use std::time::{Duration, SystemTime};

use aws_lc_rs::{
    encoding::AsDer,
    rsa::{self, KeySize},
    signature::EcdsaKeyPair,
};
use rand::RngExt;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, SanType, SerialNumber,
};

use super::{
    key::{CURVES, ED25519, PrivateKey},
    pem,
};
use crate::{
    error::{Because, Result},
    functions::{Call, random::generator},
    value::Value,
};

const FAILED: &str = "could not generate the key";
/// Certificates cannot express a year past 9999.
const MOST_DAYS: i64 = 365_000;

fn rsa_key(c: &Call, size: KeySize, steps: usize) -> Result<PrivateKey> {
    c.run.spend(steps)?;
    PrivateKey::from_der(rsa::KeyPair::generate(size).and_then(|pair| pair.as_der()).because(FAILED)?.as_ref())
}

pub fn private_key(c: &Call) -> Result<Value> {
    c.run.spend(100)?;
    let mut generator = generator(c);
    let key = match c.str(0) {
        b"" | b"rsa" => rsa_key(c, KeySize::Rsa4096, 200_000)?,
        b"ecdsa" => PrivateKey::Ecdsa(EcdsaKeyPair::generate(CURVES[0].1).because(FAILED)?),
        b"ed25519" => PrivateKey::Curve25519(ED25519, generator.random::<[u8; 32]>().into()),
        _ => return Err("the type must be rsa, ecdsa or ed25519".into()),
    };
    c.text(key.traditional_pem()?)
}

pub fn authority(c: &Call, key: Option<&[u8]>) -> Result<Value> {
    let mut params = params(c, c.int(1))?;
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages.push(KeyUsagePurpose::KeyCertSign);
    issue(c, params, key)
}

/// The arguments are common name, IP addresses, DNS names and days.
pub fn leaf(c: &Call, key: Option<&[u8]>) -> Result<Value> {
    let mut params = params(c, c.int(3))?;
    let text = |value: &Value| String::from_utf8(value.as_text()?.to_vec()).ok();
    for name in c.list(2)?.items().iter() {
        let name = text(name).and_then(|name| name.try_into().ok()).ok_or("a DNS name is not an ASCII string")?;
        params.subject_alt_names.push(SanType::DnsName(name));
    }
    for address in c.list(1)?.items().iter() {
        let address = text(address).and_then(|address| address.parse().ok()).ok_or("an IP address is invalid")?;
        params.subject_alt_names.push(SanType::IpAddress(address));
    }
    issue(c, params, key)
}

fn params(c: &Call, days: i64) -> Result<CertificateParams> {
    if days.unsigned_abs() > MOST_DAYS as u64 {
        return Err("the validity is longer than 365,000 days".into());
    }
    let (now, lifetime) = (SystemTime::now(), Duration::from_secs(days.unsigned_abs() * 86_400));
    let mut params = CertificateParams::default();
    params.serial_number = Some(SerialNumber::from_slice(&generator(c).random::<[u8; 16]>()));
    params.not_before = now.into();
    params.not_after = if days < 0 { now - lifetime } else { now + lifetime }.into();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, c.utf8(0)?);
    params.is_ca = IsCa::ExplicitNoCa;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature, KeyUsagePurpose::KeyEncipherment];
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
    Ok(params)
}

/// Signs with the authority in the fifth argument if there is one, else with the certificate's own key.
fn issue(c: &Call, mut params: CertificateParams, key: Option<&[u8]>) -> Result<Value> {
    c.run.spend(super::KEY_STEPS)?;
    let signer = |key: &PrivateKey| KeyPair::try_from(key.pkcs8()?).because("this kind or size of key cannot sign");
    let key = key.map_or_else(|| rsa_key(c, KeySize::Rsa2048, 20_000), PrivateKey::from_pem)?;
    let certificate = if let Some(Value::Certificate { cert, key: authority_key }) = c.args.get(4) {
        params.use_authority_key_identifier_extension = true;
        let (der, authority_key) = (pem::first(cert)?, signer(&PrivateKey::from_pem(authority_key)?)?);
        if *super::chain::parse(&der)?.public_key().subject_public_key.data != *authority_key.public_key_raw() {
            return Err("the authority's key does not belong to its certificate".into());
        }
        let issuer = Issuer::from_ca_cert_der(&der.into(), authority_key).because("the authority is not usable")?;
        params.signed_by(&signer(&key)?, &issuer)
    } else {
        params.self_signed(&signer(&key)?)
    };
    let cert = pem::encode("CERTIFICATE", certificate.because("could not sign the certificate")?.der().to_vec());
    Ok(Value::Certificate { cert: c.run.bytes(cert)?, key: c.run.bytes(key.traditional_pem()?)? })
}
