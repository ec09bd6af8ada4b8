//! Whom a client trusts, and the certificate that it shows.

use std::sync::{Arc, LazyLock};

use aws_lc_rs::digest;
use bursar_gocompat::base64::decode_std;
use bursar_trust::tidy;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, CryptoProvider},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};

use crate::{Error, Result};

pub(crate) type Certificate = CertificateDer<'static>;

static CRYPTO: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| Arc::new(crypto::aws_lc_rs::default_provider()));
/// Loaded by the first handshake that needs them. `SSL_CERT_FILE` and `SSL_CERT_DIR` replace them.
static SYSTEM_ROOTS: LazyLock<Roots> = LazyLock::new(|| Roots::new(rustls_native_certs::load_native_certs().certs));

#[derive(Default)]
pub(crate) struct Tls {
    /// Empty means the system's.
    pub roots: Vec<Certificate>,
    pub identity: Option<Identity>,
}

pub(crate) struct Identity {
    pub chain: Vec<Certificate>,
    pub key: PrivateKeyDer<'static>,
}

impl Identity {
    pub fn parse(chain: &[u8], key: &[u8]) -> Result<Self> {
        let chain = certificates(chain).map_err(|error| error.during("the client certificate"))?;
        Ok(Self { chain, key: private_key(key).map_err(|error| error.during("the client key"))? })
    }
}

pub(crate) fn private_key(pem: &[u8]) -> Result<PrivateKeyDer<'static>> {
    PrivateKeyDer::from_pem_slice(&tidy(pem))
        .map_err(|_| Error::misconfigured("expected an unencrypted private key in PEM"))
}

/// Reads PEM, or base64 of it. `caBundle` is base64 itself, so there can be two layers.
pub(crate) fn certificates(text: &[u8]) -> Result<Vec<Certificate>> {
    let mut text = tidy(text);
    for _ in 0..2 {
        text = decode_std(&text).map(|inner| tidy(&inner)).unwrap_or(text);
    }
    match Certificate::pem_slice_iter(&text).collect::<std::result::Result<Vec<_>, _>>() {
        Ok(found) if found.iter().any(|one| x509_parser::parse_x509_certificate(one).is_ok()) => Ok(found),
        _ => Err(Error::misconfigured("expected X.509 certificates in PEM")),
    }
}

impl Tls {
    pub fn trusting(roots: Vec<Certificate>) -> Self {
        Self { roots, identity: None }
    }

    /// Equal only for equal settings, private key included: a certificate alone is public.
    pub(super) fn fingerprint(&self) -> Vec<u8> {
        let mut digest = digest::Context::new(&digest::SHA256);
        let mut add = |tag: u8, part: &[u8]| {
            digest.update(&[tag]);
            digest.update(&part.len().to_be_bytes());
            digest.update(part);
        };
        self.roots.iter().for_each(|root| add(0, root));
        if let Some(Identity { chain, key }) = &self.identity {
            chain.iter().for_each(|certificate| add(1, certificate));
            add(2, key.secret_der());
        }
        digest.finish().as_ref().into()
    }

    pub(super) fn into_config(self) -> Result<ClientConfig> {
        let verifier = Verifier((!self.roots.is_empty()).then(|| Roots::new(self.roots)));
        let builder = ClientConfig::builder_with_provider(CRYPTO.clone())
            .with_safe_default_protocol_versions()
            .map_err(|error| Error::unavailable(format!("cannot set up TLS: {error}")))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        match self.identity {
            None => Ok(builder.with_no_client_auth()),
            Some(Identity { chain, key }) => builder.with_client_auth_cert(chain, key).map_err(|_| {
                Error::misconfigured("the client key does not match the client certificate, or is of an unusable type")
            }),
        }
    }
}

#[derive(Debug)]
struct Roots {
    anchors: RootCertStore,
    certificates: Vec<Certificate>,
}

impl Roots {
    fn new(certificates: Vec<Certificate>) -> Self {
        let mut anchors = RootCertStore::empty();
        anchors.add_parsable_certificates(certificates.iter().cloned());
        Self { anchors, certificates }
    }
}

/// The usual checks, except that a server may show one of the roots itself, as a self-signed server does.
#[derive(Debug)]
struct Verifier(Option<Roots>);

type Verdict<T> = std::result::Result<T, rustls::Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        let roots = self.0.as_ref().unwrap_or_else(|| &SYSTEM_ROOTS);
        let parsed = ParsedCertificate::try_from(shown)?;
        if roots.certificates.iter().any(|root| root == shown) {
            let (_, root) = x509_parser::parse_x509_certificate(shown).map_err(|_| CertificateError::BadEncoding)?;
            let now = now.as_secs().cast_signed();
            if now < root.validity().not_before.timestamp() {
                return Err(CertificateError::NotValidYet.into());
            }
            if now > root.validity().not_after.timestamp() {
                return Err(CertificateError::Expired.into());
            }
        } else {
            let algorithms = CRYPTO.signature_verification_algorithms.all;
            verify_server_cert_signed_by_trust_anchor(&parsed, &roots.anchors, intermediates, now, algorithms)?;
        }
        verify_server_name(&parsed, name).map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        crypto::verify_tls12_signature(message, certificate, signature, &CRYPTO.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        crypto::verify_tls13_signature(message, certificate, signature, &CRYPTO.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        CRYPTO.signature_verification_algorithms.supported_schemes()
    }
}

/// rustls's own texts hold the current time.
pub(super) fn describe(error: &rustls::Error) -> String {
    use CertificateError::*;
    match error {
        rustls::Error::InvalidCertificate(problem) => match problem {
            Expired | ExpiredContext { .. } => "its certificate has expired",
            NotValidYet | NotValidYetContext { .. } => "its certificate is not valid yet",
            NotValidForName | NotValidForNameContext { .. } => "its certificate is for another name",
            UnknownIssuer | BadSignature | Other(_) => {
                "its certificate is not signed by a trusted CA; see caBundle and caProvider"
            }
            _ => "its certificate is invalid",
        }
        .into(),
        rustls::Error::AlertReceived(alert) => format!("it refused the TLS handshake ({alert:?})"),
        rustls::Error::InvalidMessage(_) => "it does not speak TLS".into(),
        _ => "the TLS handshake failed".into(),
    }
}
