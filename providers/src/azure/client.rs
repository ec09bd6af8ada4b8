//! The settings of a Key Vault store, and requests to its vault.

use std::sync::Arc;

use http::Method;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;
use url::{Host, Url};

use super::auth::{Auth, AuthType, Cloud, SecretRefs};
use crate::{
    Error, Result,
    access::Access,
    login::{Bearer, Lifetime},
    net::{Http, Request, Response, join, parse_url, tls::Tls},
    settings::{AccountRef, Checker},
};

const PROVIDER: &str = "Azure/KeyVault";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Config {
    vault_url: String,
    environment_type: Cloud,
    custom_cloud_config: Option<CustomCloud>,
    auth_type: AuthType,
    tenant_id: String,
    identity_id: String,
    auth_secret_ref: SecretRefs,
    service_account_ref: Option<AccountRef>,
    /// There is one client. This only selects between two spellings of keys and metadata.
    #[serde(rename = "useAzureSDK")]
    pub use_azure_sdk: bool,
}

/// The vault's own URL already says what the last three would.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct CustomCloud {
    active_directory_endpoint: String,
    #[serde(rename = "keyVaultEndpoint")]
    _key_vault_endpoint: Option<IgnoredAny>,
    #[serde(rename = "keyVaultDNSSuffix")]
    _key_vault_dns_suffix: Option<IgnoredAny>,
    #[serde(rename = "resourceManagerEndpoint")]
    _resource_manager_endpoint: Option<IgnoredAny>,
}

impl Config {
    fn auth(&self) -> Auth {
        Auth {
            kind: self.auth_type,
            cloud: self.environment_type,
            authority: self.custom_cloud_config.as_ref().map(|cloud| cloud.active_directory_endpoint.clone()),
            tenant_id: self.tenant_id.clone(),
            identity_id: self.identity_id.clone(),
            secrets: self.auth_secret_ref.clone(),
            account: self.service_account_ref.clone(),
        }
    }

    fn url(&self) -> Result<Url> {
        let url = parse_url("vaultUrl", &self.vault_url)?;
        let is_loopback = matches!(url.host(), Some(Host::Ipv4(ip)) if ip.is_loopback());
        if url.scheme() == "https" || is_loopback {
            Ok(url)
        } else {
            Err(Error::misconfigured("vaultUrl must be https://"))
        }
    }

    /// The domain of the vault, if that is one of the cloud's own.
    fn cloud_domain(&self, url: &Url) -> Option<String> {
        let vaults = self.environment_type.hosts().1;
        let host = url.domain()?;
        [vaults.into(), vaults.replacen("vault", "managedhsm", 1)]
            .into_iter()
            .find(|own| host.ends_with(&format!(".{own}")))
    }

    /// What the token is for.
    fn resource(&self, url: &Url) -> String {
        let custom = self.custom_cloud_config.as_ref().and_then(|_| Some(url.domain()?.split_once('.')?.1.into()));
        format!(
            "https://{}",
            self.cloud_domain(url).or(custom).unwrap_or_else(|| self.environment_type.hosts().1.into())
        )
    }

    pub fn check(&self, checker: &mut Checker) -> Result<()> {
        let (url, auth) = (self.url()?, self.auth());
        if self.environment_type == Cloud::Stack && auth.authority.is_none() {
            return Err(Error::misconfigured("AzureStackCloud needs customCloudConfig"));
        }
        let is_foreign = auth.authority.is_some() || self.cloud_domain(&url).is_none();
        if auth.is_ambient() && is_foreign && !checker.owner.is_cluster_scoped() {
            return Err(Error::misconfigured(format!(
                "with the operator's identity, a SecretStore may have no customCloudConfig, and a vaultUrl only under {}",
                self.environment_type.hosts().1
            )));
        }
        auth.check(checker)
    }
}

pub(crate) struct Client {
    pub config: Arc<Config>,
    pub url: Url,
    access: Access,
    http: Http,
    bearer: Bearer,
}

/// The body of a success. An object that certainly does not exist is `NotFound`.
pub(crate) fn result<'a, T: Deserialize<'a>>(response: &'a Response) -> Result<T> {
    if response.status.is_success() {
        return response.json();
    }
    let body: Value = response.json().unwrap_or_default();
    let (code, inner) = (body["error"]["code"].as_str(), body["error"]["innererror"]["code"].as_str());
    match code {
        Some("SecretNotFound" | "CertificateNotFound" | "KeyNotFound") if response.status == 404 => {
            Err(Error::not_found())
        }
        _ => Err(response.failure(inner.or(code).and_then(Response::error_code))),
    }
}

impl Client {
    pub async fn connect(config: Arc<Config>, access: Access) -> Result<Self> {
        let http = access.http(PROVIDER, "Key Vault", Tls::trusting(access.ca("", None).await?))?;
        Ok(Self { url: config.url()?, config, access, http, bearer: Bearer::default() })
    }

    async fn token(&self) -> Result<(String, Lifetime)> {
        self.config.auth().token(&self.access, PROVIDER, &self.config.resource(&self.url)).await
    }

    pub async fn log_in(&self) -> Result<()> {
        self.bearer.header(|| self.token()).await.map(drop)
    }

    pub fn request(&self, call: &'static str, method: Method, path: &[&str]) -> Result<Request> {
        Ok(Request::new(call, method, join(&self.url, path.iter().copied())?).query("api-version", "7.4"))
    }

    pub async fn send(&self, request: Request) -> Result<Response> {
        self.bearer.send(&self.http, request, || self.token()).await
    }
}
