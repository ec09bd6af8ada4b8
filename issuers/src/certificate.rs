//! Serving certificates, as TLS Secrets hold them.

use std::{
    net::{Ipv4Addr, Ipv6Addr},
    sync::Arc,
};

use bursar_api::SecretData;
use bursar_decisions::{Name, Sealed, Time, issuers::Certificate};
use rustls::{
    crypto::aws_lc_rs::default_provider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};
use x509_parser::extensions::GeneralName;
use zeroize::Zeroizing;

use crate::{Error, entry};

#[derive(Clone)]
pub struct ServingCertificate(pub(crate) Arc<CertifiedKey>);

impl ServingCertificate {
    /// Also returns what decisions may know of it, with nothing sealed yet.
    pub fn parse(data: &SecretData) -> Result<(Self, Certificate), Error> {
        let pem = |key| entry(data, key).map(|text| Zeroizing::new(bursar_trust::tidy(text)));
        let chain: Vec<_> =
            CertificateDer::pem_slice_iter(&pem("tls.crt")?).collect::<Result<_, _>>().unwrap_or_default();
        let summary = chain.first().and_then(|leaf| summarise(leaf));
        let summary = summary.ok_or_else(|| Error(r#"its "tls.crt" is not a PEM certificate"#.into()))?;
        let key = PrivateKeyDer::from_pem_slice(&pem("tls.key")?)
            .map_err(|_| Error(r#"its "tls.key" is not an unencrypted PEM private key"#.into()))?;
        Ok((Self::new(chain, key)?, summary))
    }

    /// Lets probes reach `/healthz` before there is any real certificate.
    pub(crate) fn bootstrap() -> Result<Self, Error> {
        let made = rcgen::generate_simple_self_signed(["bursar-bootstrap.invalid".to_owned()])
            .map_err(|error| Error(format!("cannot make a bootstrap certificate: {error}")))?;
        Self::new(vec![made.cert.der().clone()], PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into()))
    }

    fn new(chain: Vec<CertificateDer<'static>>, key: PrivateKeyDer<'static>) -> Result<Self, Error> {
        let why = match CertifiedKey::from_der(chain, key, &default_provider()) {
            Ok(certified) => return Ok(Self(Arc::new(certified))),
            Err(rustls::Error::InconsistentKeys(_)) => {
                r#"its "tls.key" is not the key of the first certificate in "tls.crt""#
            }
            Err(rustls::Error::InvalidCertificate(_)) => r#"its "tls.crt" is not an X.509 version 3 certificate"#,
            Err(_) => r#"its "tls.key" is not an RSA key of 2048 bits or more, nor an ECDSA or Ed25519 key"#,
        };
        Err(Error(why.into()))
    }
}

fn summarise(der: &[u8]) -> Option<Certificate> {
    let (_, leaf) = x509_parser::parse_x509_certificate(der).ok()?;
    let alternatives = leaf.subject_alternative_name().ok()?;
    let names = alternatives.iter().flat_map(|names| &names.value.general_names).filter_map(|name| match *name {
        GeneralName::DNSName(name) => Some(name.to_lowercase()),
        GeneralName::IPAddress(&[a, b, c, d]) => Some(Ipv4Addr::new(a, b, c, d).to_string()),
        GeneralName::IPAddress(bytes) => Some(format!("[{}]", Ipv6Addr::from(<[u8; 16]>::try_from(bytes).ok()?))),
        _ => None,
    });
    Some(Certificate {
        sealed: Sealed::default(),
        subject: leaf.subject().to_string().into(),
        names: names.map(Name::from).collect(),
        not_before: Time::from_seconds(leaf.validity().not_before.timestamp()),
        not_after: Time::from_seconds(leaf.validity().not_after.timestamp()),
    })
}
