//! Certificates for servers and clients on loopback.

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair,
};

/// A certificate and its private key, as PEM.
#[derive(Clone)]
pub struct Identity {
    pub cert: String,
    pub key: String,
}

impl Identity {
    /// A server certificate for loopback that is its own CA, as `openssl req -x509` makes one.
    pub fn self_signed() -> Self {
        let authority = Authority::from_params(params("localhost", &LOOPBACK));
        Self { cert: authority.cert(), key: authority.0.key().serialize_pem() }
    }
}

const LOOPBACK: [&str; 2] = ["localhost", "127.0.0.1"];

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn new(name: &str) -> Self {
        Self::from_params(params(name, &[]))
    }

    fn from_params(mut params: CertificateParams) -> Self {
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, new_key()).expect("a CA signs itself"))
    }

    /// As PEM.
    pub fn cert(&self) -> String {
        self.0.pem()
    }

    /// For `localhost` and `127.0.0.1`.
    pub fn server(&self) -> Identity {
        self.server_for(&LOOPBACK)
    }

    pub fn server_for(&self, hosts: &[&str]) -> Identity {
        self.issue(params(hosts[0], hosts), ExtendedKeyUsagePurpose::ServerAuth)
    }

    /// Kubernetes reads the organisation as the user's group.
    pub fn client(&self, common_name: &str, organisation: Option<&str>) -> Identity {
        let mut params = params(common_name, &[]);
        if let Some(organisation) = organisation {
            params.distinguished_name.push(DnType::OrganizationName, organisation);
        }
        self.issue(params, ExtendedKeyUsagePurpose::ClientAuth)
    }

    fn issue(&self, mut params: CertificateParams, purpose: ExtendedKeyUsagePurpose) -> Identity {
        params.extended_key_usages.push(purpose);
        let key = new_key();
        Identity { cert: params.signed_by(&key, &self.0).expect("the CA signs").pem(), key: key.serialize_pem() }
    }
}

fn params(common_name: &str, hosts: &[&str]) -> CertificateParams {
    let hosts: Vec<_> = hosts.iter().map(ToString::to_string).collect();
    let mut params = CertificateParams::new(hosts).expect("the host names are valid");
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params
}

fn new_key() -> KeyPair {
    KeyPair::generate().expect("a key can be generated")
}
