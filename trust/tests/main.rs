//! Reading PEM, and what OpenSSL and keytool make of each format.

mod formats;
mod reading;

use rcgen::{BasicConstraints, CertificateParams, DistinguishedName, DnType, IsCa, KeyPair};

/// A CA certificate as clean PEM.
fn authority(subject: &[(DnType, &str)]) -> String {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name = DistinguishedName::new();
    subject.iter().for_each(|(kind, value)| params.distinguished_name.push(kind.clone(), *value));
    params.self_signed(&KeyPair::generate().expect("a key")).expect("a certificate").pem()
}

fn named(name: &str) -> String {
    authority(&[(DnType::CommonName, name)])
}
