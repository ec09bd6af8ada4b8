//! The settings of a Vault store, and their static checks.

use bursar_api::meta::StringMap;
use http::{HeaderMap, HeaderValue};
use serde::Deserialize;

use super::auth::Auth;
use crate::{
    Error, Result,
    net::{header_name, header_value, parse_url},
    settings::{CaProvider, Checker, KeyRef},
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Config {
    pub server: String,
    /// The engine's mount. When empty, each key begins with its mount.
    pub path: String,
    pub version: KvVersion,
    pub namespace: String,
    pub headers: StringMap,
    pub ca_bundle: String,
    pub ca_provider: Option<CaProvider>,
    pub tls: ClientTls,
    pub read_your_writes: bool,
    pub forward_inconsistent: bool,
    pub check_and_set: CheckAndSet,
    /// None sends no token, which suits a Vault Agent or Proxy that adds its own.
    pub auth: Option<Auth>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum KvVersion {
    V1,
    #[default]
    V2,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ClientTls {
    cert_secret_ref: Option<KeyRef>,
    key_secret_ref: Option<KeyRef>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct CheckAndSet {
    pub required: bool,
}

impl Config {
    pub fn check(&self, checker: &mut Checker) -> Result<()> {
        parse_url("server", &self.server)?;
        self.headers(&self.namespace)?;
        self.headers(self.login_namespace())?;
        checker.ca(&self.ca_bundle, self.ca_provider.as_ref())?;
        if self.path.split('/').any(|segment| matches!(segment, "." | "..")) {
            return Err(Error::misconfigured("path holds a \".\" or \"..\" segment"));
        }
        if self.check_and_set.required && self.version == KvVersion::V1 {
            return Err(Error::misconfigured("checkAndSet needs version v2"));
        }
        if self.tls.cert_secret_ref.is_some() != self.tls.key_secret_ref.is_some() {
            return Err(Error::misconfigured("tls needs both certSecretRef and keySecretRef"));
        }
        if let Some((certificate, key)) = self.tls_identity() {
            checker.secret("tls.certSecretRef", &certificate)?;
            checker.secret("tls.keySecretRef", &key)?;
        }
        self.auth.as_ref().map_or(Ok(()), |auth| auth.check(checker))
    }

    fn tls_identity(&self) -> Option<(KeyRef, KeyRef)> {
        Some((
            self.tls.cert_secret_ref.as_ref()?.or_key("tls.crt"),
            self.tls.key_secret_ref.as_ref()?.or_key("tls.key"),
        ))
    }

    /// The certificate and the key that the client shows.
    pub fn client_identity(&self) -> Option<(KeyRef, KeyRef)> {
        self.auth.as_ref().and_then(Auth::client_identity).or_else(|| self.tls_identity())
    }

    /// The Vault namespace in which the token is made, renewed and revoked.
    pub fn login_namespace(&self) -> &str {
        self.auth.as_ref().and_then(|auth| auth.namespace.as_deref()).unwrap_or(&self.namespace)
    }

    /// The headers of every request in `namespace`.
    pub fn headers(&self, namespace: &str) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        // Vault Agent and Proxy can be set to refuse requests without it.
        headers.insert("x-vault-request", HeaderValue::from_static("true"));
        for (name, value) in &self.headers {
            headers.insert(header_name(name)?, header_value(&format!("headers.{name}"), value)?);
        }
        if !namespace.is_empty() {
            headers.insert("x-vault-namespace", header_value("namespace", namespace)?);
        }
        if self.read_your_writes && self.forward_inconsistent {
            headers.insert("x-vault-inconsistent", HeaderValue::from_static("forward-active-node"));
        }
        Ok(headers)
    }
}
