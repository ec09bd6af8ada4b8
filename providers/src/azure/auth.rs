//! The ways to a Microsoft Entra access token: a service principal, a managed identity, or workload identity.

use std::time::Duration;

use aws_lc_rs::digest;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::HeaderValue;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use crate::{
    Error, Result,
    access::Access,
    login::Lifetime,
    net::{Request, join, parse_url, tls, tls::Tls},
    oauth,
    settings::{AccountRef, Checker, KeyRef, required},
};

const OWN_IDENTITY: &str = "the operator's Azure identity";

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
pub(crate) enum AuthType {
    #[default]
    ServicePrincipal,
    ManagedIdentity,
    WorkloadIdentity,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
pub(crate) enum Cloud {
    #[default]
    #[serde(rename = "PublicCloud")]
    Public,
    #[serde(rename = "USGovernmentCloud")]
    UsGovernment,
    #[serde(rename = "ChinaCloud")]
    China,
    #[serde(rename = "GermanCloud")]
    German,
    #[serde(rename = "AzureStackCloud")]
    Stack,
}

impl Cloud {
    /// The hosts of its login service and the domain of its vaults. Azure Stack has its own.
    pub fn hosts(self) -> (&'static str, &'static str) {
        match self {
            Self::Public | Self::Stack => ("login.microsoftonline.com", "vault.azure.net"),
            Self::UsGovernment => ("login.microsoftonline.us", "vault.usgovcloudapi.net"),
            Self::China => ("login.chinacloudapi.cn", "vault.azure.cn"),
            Self::German => ("login.microsoftonline.de", "vault.microsoftazure.de"),
        }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct SecretRefs {
    pub client_id: Option<KeyRef>,
    pub tenant_id: Option<KeyRef>,
    pub client_secret: Option<KeyRef>,
    /// PEM that holds a certificate and its RSA key.
    pub client_certificate: Option<KeyRef>,
}

/// Everything that a login depends on.
#[derive(Clone, Default)]
pub(crate) struct Auth {
    pub kind: AuthType,
    pub cloud: Cloud,
    /// A login service that the object names in place of the cloud's.
    pub authority: Option<String>,
    pub tenant_id: String,
    /// The client id of a user-assigned managed identity.
    pub identity_id: String,
    pub secrets: SecretRefs,
    pub account: Option<AccountRef>,
}

impl Auth {
    /// Whether the token stands for the operator itself.
    pub fn is_ambient(&self) -> bool {
        self.kind == AuthType::ManagedIdentity || (self.kind == AuthType::WorkloadIdentity && self.account.is_none())
    }

    pub fn check(&self, checker: &mut Checker) -> Result<()> {
        if let Some(authority) = &self.authority {
            parse_url("customCloudConfig.activeDirectoryEndpoint", authority)?;
        }
        if self.is_ambient() {
            return Ok(());
        }
        let SecretRefs { client_id, tenant_id, client_secret, client_certificate } = &self.secrets;
        checker.secret("authSecretRef.clientId", client_id.as_ref())?;
        checker.secret("authSecretRef.tenantId", tenant_id.as_ref())?;
        if self.kind == AuthType::WorkloadIdentity {
            return checker.account("serviceAccountRef", self.account.as_ref());
        }
        if tenant_id.is_none() {
            required("tenantId", &self.tenant_id)?;
        }
        if client_id.is_none() || client_secret.is_some() == client_certificate.is_some() {
            return Err(Error::misconfigured(
                "authSecretRef needs clientId, and one of clientSecret and clientCertificate",
            ));
        }
        checker.secret("authSecretRef.clientSecret", client_secret.as_ref())?;
        checker.secret("authSecretRef.clientCertificate", client_certificate.as_ref())
    }

    /// A token for `resource`, such as `https://vault.azure.net`. `provider` is the metric's label.
    pub async fn token(&self, access: &Access, provider: &'static str, resource: &str) -> Result<(String, Lifetime)> {
        let request = match self.kind {
            AuthType::ManagedIdentity => self.ask_node(access, resource)?,
            _ => self.ask_authority(access, resource).await?,
        };
        let roots = if self.authority.is_some() { access.ca("", None).await? } else { Vec::new() };
        let http = access.http(provider, "Microsoft Entra", Tls::trusting(roots))?;
        oauth::exchange(&http, request).await.map_err(|error| error.during("cannot get an access token"))
    }

    fn ask_node(&self, access: &Access, resource: &str) -> Result<Request> {
        access.ambient(OWN_IDENTITY)?;
        let node = access.environment().endpoint(&["AZURE_POD_IDENTITY_AUTHORITY_HOST"], "http://169.254.169.254")?;
        let request = Request::get("GetToken", join(&node, ["metadata", "identity", "oauth2", "token"])?).on_node();
        let request = request.query("api-version", "2018-02-01").query("resource", resource);
        let identity = Some(self.identity_id.clone()).filter(|id| !id.is_empty());
        let field = if self.identity_id.contains('/') { "msi_res_id" } else { "client_id" };
        Ok(request.query_if(field, identity).header("metadata", HeaderValue::from_static("true")))
    }

    async fn ask_authority(&self, access: &Access, resource: &str) -> Result<Request> {
        let (client, tenant) = self.ids(access).await?;
        let authority = match &self.authority {
            Some(named) => parse_url("customCloudConfig.activeDirectoryEndpoint", named)?,
            None => access
                .environment()
                .endpoint(&["AZURE_AUTHORITY_HOST"], &format!("https://{}", self.cloud.hosts().0))?,
        };
        let version = (tenant != "adfs").then_some("v2.0");
        let url = join(&authority, [tenant.as_str(), "oauth2"].into_iter().chain(version).chain(["token"]))?;
        let mut form = vec![
            ("grant_type", "client_credentials".into()),
            ("scope", format!("{resource}/.default")),
            ("client_id", client.clone()),
        ];
        match &self.secrets.client_secret {
            Some(secret) if self.kind == AuthType::ServicePrincipal => {
                form.push(("client_secret", access.token(secret).await?))
            }
            _ => form.extend([
                ("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer".into()),
                ("client_assertion", self.assertion(access, &client, &url).await?),
            ]),
        }
        let request = Request::post("GetToken", url).form(&form);
        Ok(if self.authority.is_some() { request } else { request.chosen_by_operator() })
    }

    /// The client's and the tenant's id: from the store, else the ServiceAccount, else the operator's variables.
    async fn ids(&self, access: &Access) -> Result<(String, String)> {
        let variable = |name| access.environment().variable(name).map(String::from);
        let (mut client, mut tenant) = (None, None);
        if self.is_ambient() {
            access.ambient(OWN_IDENTITY)?;
            client = variable("AZURE_CLIENT_ID");
        } else {
            if let Some(reference) = &self.secrets.client_id {
                client = Some(access.token(reference).await?);
            }
            tenant = match &self.secrets.tenant_id {
                Some(reference) if self.tenant_id.is_empty() => Some(access.token(reference).await?),
                _ => Some(self.tenant_id.clone()).filter(|id| !id.is_empty()),
            };
        }
        if let Some(reference) = self.account.as_ref().filter(|_| self.kind == AuthType::WorkloadIdentity) {
            let account = access.account(reference).await?;
            client = client.or(account.annotation("azure.workload.identity/client-id").map(Into::into));
            tenant = tenant.or(account.annotation("azure.workload.identity/tenant-id").map(Into::into));
        }
        let lacking = |id: &str| {
            Error::misconfigured(format!(
                "no {id} id: set it in the store, or in the annotation azure.workload.identity/{id}-id of the ServiceAccount"
            ))
        };
        let tenant = tenant.or_else(|| variable("AZURE_TENANT_ID"));
        Ok((client.ok_or_else(|| lacking("client"))?, tenant.ok_or_else(|| lacking("tenant"))?))
    }

    async fn assertion(&self, access: &Access, client: &str, audience: &Url) -> Result<String> {
        match (self.kind, &self.secrets.client_certificate, &self.account) {
            (AuthType::ServicePrincipal, Some(reference), _) => {
                let pem = access.text(reference).await?;
                sign_as_client(pem.as_bytes(), client, audience).map_err(|error| error.during("clientCertificate"))
            }
            (_, _, Some(account)) => {
                access.account_token(account, &["api://AzureADTokenExchange"], Duration::from_secs(600)).await
            }
            _ => {
                let path = access.environment().variable("AZURE_FEDERATED_TOKEN_FILE");
                let path =
                    path.ok_or_else(|| Error::misconfigured("the operator has no AZURE_FEDERATED_TOKEN_FILE"))?;
                access.ambient_file(OWN_IDENTITY, path).await
            }
        }
    }
}

/// Entra finds the registered certificate by its SHA-1 thumbprint. The first in the file is the client's.
fn sign_as_client(pem: &[u8], client: &str, audience: &Url) -> Result<String> {
    let thumbprint = digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, &tls::certificates(pem)?[0]);
    let now = jiff::Timestamp::now().as_second();
    let claims = json!({
        "aud": audience.as_str(),
        "iss": client,
        "sub": client,
        "jti": format!("{:032x}", rand::random::<u128>()),
        "nbf": now - 10,
        "exp": now + 590,
    });
    oauth::sign(pem, json!({ "x5t": BASE64_URL_SAFE_NO_PAD.encode(thumbprint) }), &claims)
}
