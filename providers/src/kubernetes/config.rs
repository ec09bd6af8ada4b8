//! The settings of a Kubernetes store, and their static checks.

use serde::Deserialize;
use url::Url;

use crate::{
    Error, Result,
    net::parse_url,
    settings::{AccountRef, CaProvider, Checker, KeyRef, check_name, or},
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Config {
    pub server: Server,
    pub auth: Option<Auth>,
    /// A kubeconfig, which replaces `server` and `auth`.
    pub auth_ref: Option<KeyRef>,
    remote_namespace: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Server {
    url: String,
    pub ca_bundle: String,
    pub ca_provider: Option<CaProvider>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Auth {
    pub token: Option<Token>,
    pub cert: Option<Cert>,
    pub service_account: Option<AccountRef>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Token {
    pub bearer_token: KeyRef,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Cert {
    pub client_cert: KeyRef,
    pub client_key: KeyRef,
}

/// A bare host means HTTPS.
pub(super) fn server_url(field: &str, text: &str) -> Result<Url> {
    parse_url(field, &if text.contains("://") { text.into() } else { format!("https://{text}") })
}

impl Config {
    pub fn namespace(&self) -> &str {
        or(&self.remote_namespace, "default")
    }

    pub fn url(&self) -> Result<Url> {
        server_url("server.url", or(&self.server.url, "kubernetes.default"))
    }

    pub fn is_local(&self, own_server: &str) -> bool {
        let Some(url) = self.url().ok().filter(|_| self.auth_ref.is_none()) else { return false };
        let host = url.host_str().unwrap_or_default();
        matches!(host, "kubernetes" | "kubernetes.default" | "kubernetes.default.svc")
            || host.starts_with("kubernetes.default.svc.")
            || Url::parse(own_server).is_ok_and(|own| own == url)
    }

    pub fn check(&self, checker: &mut Checker) -> Result<()> {
        check_name(self.namespace()).map_err(|error| error.during("remoteNamespace"))?;
        let auth = match (&self.auth, &self.auth_ref) {
            (Some(auth), None) => auth,
            (None, Some(kubeconfig)) => return checker.secret("authRef", kubeconfig),
            _ => return Err(Error::misconfigured("exactly one of auth and authRef is required")),
        };
        self.url()?;
        checker.ca(&self.server.ca_bundle, self.server.ca_provider.as_ref())?;
        match auth {
            Auth { token: Some(Token { bearer_token }), cert: None, service_account: None } => {
                checker.secret("auth.token.bearerToken", bearer_token)
            }
            Auth { token: None, cert: Some(Cert { client_cert, client_key }), service_account: None } => {
                checker.secret("auth.cert.clientCert", client_cert)?;
                checker.secret("auth.cert.clientKey", client_key)
            }
            Auth { token: None, cert: None, service_account: Some(account) } => {
                checker.account("auth.serviceAccount", account)
            }
            _ => Err(Error::misconfigured("auth must hold exactly one of token, cert and serviceAccount")),
        }
    }
}
