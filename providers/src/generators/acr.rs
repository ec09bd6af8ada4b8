//! `ACRAccessToken`: a Microsoft Entra token, exchanged for a login to Azure Container Registry.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::{Generated, Reach, Recipe};
use crate::{
    Error, Result,
    access::Access,
    azure::auth::{Auth, AuthType, Cloud, SecretRefs},
    net::{Request, join, parse_url, tls::Tls},
    settings::{AccountRef, Checker, required},
};

const PROVIDER: &str = "Azure/ContainerRegistry";
/// The registry takes this user name to mean that the password is a token.
const USER: &str = "00000000-0000-0000-0000-000000000000";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Spec {
    auth: Methods,
    tenant_id: String,
    registry: String,
    /// With none, the result is a refresh token, which is good for every scope.
    scope: String,
    environment_type: Cloud,
}

/// Of several, the first in this order is used.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Methods {
    service_principal: Option<ServicePrincipal>,
    managed_identity: Option<ManagedIdentity>,
    workload_identity: Option<WorkloadIdentity>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ServicePrincipal {
    secret_ref: SecretRefs,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct ManagedIdentity {
    identity_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct WorkloadIdentity {
    service_account_ref: Option<AccountRef>,
}

impl Spec {
    fn auth(&self) -> Result<Auth> {
        let base = Auth { cloud: self.environment_type, tenant_id: self.tenant_id.clone(), ..Auth::default() };
        match &self.auth {
            Methods { service_principal: Some(it), .. } => Ok(Auth { secrets: it.secret_ref.clone(), ..base }),
            Methods { managed_identity: Some(it), .. } => {
                Ok(Auth { kind: AuthType::ManagedIdentity, identity_id: it.identity_id.clone(), ..base })
            }
            Methods { workload_identity: Some(it), .. } => {
                Ok(Auth { kind: AuthType::WorkloadIdentity, account: it.service_account_ref.clone(), ..base })
            }
            _ => Err(Error::misconfigured("auth needs servicePrincipal, managedIdentity or workloadIdentity")),
        }
    }

    /// What the Entra token is for, and the domain of the cloud's registries.
    fn cloud(&self) -> (&'static str, &'static str) {
        match self.environment_type {
            Cloud::Public | Cloud::Stack => ("https://management.azure.com", ".azurecr.io"),
            Cloud::UsGovernment => ("https://management.usgovcloudapi.net", ".azurecr.us"),
            Cloud::China => ("https://management.chinacloudapi.cn", ".azurecr.cn"),
            Cloud::German => ("https://management.microsoftazure.de", ".azurecr.de"),
        }
    }

    /// As for container runtimes, a registry on loopback speaks plain HTTP.
    fn url(&self) -> Result<Url> {
        let scheme = if self.registry.starts_with("127.0.0.1:") { "http" } else { "https" };
        let url = parse_url("registry", &format!("{scheme}://{}", self.registry)).ok();
        url.filter(|url| url.path() == "/" && url.username().is_empty())
            .ok_or_else(|| Error::misconfigured("registry must be a host name, such as example.azurecr.io"))
    }
}

#[async_trait]
impl Recipe for Spec {
    fn reach(&self) -> Reach {
        Reach::Remote
    }

    fn check(&self, checker: &mut Checker) -> Result<()> {
        required("registry", &self.registry)?;
        let (url, auth, domain) = (self.url()?, self.auth()?, self.cloud().1);
        // The registry is handed a token for all of Azure's management API.
        if auth.is_ambient() && !url.domain().is_some_and(|host| host.ends_with(domain)) {
            return Err(Error::misconfigured(format!("with the operator's identity, registry must end in {domain}")));
        }
        auth.check(checker)
    }

    async fn generate(&self, access: Access) -> Result<Generated> {
        let (entra, _) = self.auth()?.token(&access, PROVIDER, self.cloud().0).await?;
        let (http, url) = (access.http(PROVIDER, "the registry", Tls::default())?, self.url()?);
        let exchange = async |path: &str, given: &str, token: &str, extra: (&str, &str), wanted: &str| {
            let form = [("grant_type", given), ("service", &self.registry), (given, token), extra];
            let request = Request::post("ExchangeToken", join(&url, ["oauth2", path])?).repeatable().form(&form);
            let response = http.send(&request).await?;
            response.success::<Value>()?[wanted].as_str().map(String::from).ok_or_else(|| response.nonsense())
        };
        let mut token =
            exchange("exchange", "access_token", &entra, ("tenant", &self.tenant_id), "refresh_token").await?;
        if !self.scope.is_empty() {
            token = exchange("token", "refresh_token", &token, ("scope", &self.scope), "access_token").await?;
        }
        Ok(Generated::of([("username", USER), ("password", &token)]))
    }
}
