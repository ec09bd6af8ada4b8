//! Workload Identity Federation: another party's proof of identity, traded at Google's STS.

use bursar_api::meta::StringMap;
use serde::Deserialize;
use serde_json::Value;

use super::{
    auth::{ACCOUNT_TOKEN_LIFETIME, CredentialsFile, bound_account},
    google::{Google, SCOPE},
};
use crate::{
    Error, Result,
    login::Lifetime,
    net::{Request, header_name, header_value, parse_url},
    oauth,
    settings::{AccountRef, Checker, KeyRef, ReferenceKind, or, required},
};

pub(super) const JWT: &str = "urn:ietf:params:oauth:token-type:jwt";
const AWS_REQUEST: &str = "urn:ietf:params:aws:token-type:aws4_request";

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Federation {
    audience: String,
    /// A ConfigMap's key that holds an `external_account` file.
    cred_config: Option<KeyRef>,
    service_account_ref: Option<AccountRef>,
    aws_security_credentials: Option<AwsKeys>,
    external_token_endpoint: String,
    gcp_service_account_email: String,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct AwsKeys {
    region: String,
    aws_credentials_secret_ref: KeyRef,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ExternalAccount {
    audience: String,
    subject_token_type: String,
    token_url: String,
    service_account_impersonation_url: String,
    credential_source: Source,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Source {
    file: String,
    url: String,
    headers: StringMap,
    /// `aws1` for the AWS identity of the process.
    environment_id: String,
    format: Format,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Format {
    /// When set, the source gives JSON with the token in this member.
    subject_token_field_name: String,
}

/// The fields of an RFC 8693 request.
pub(super) fn token_exchange<'a>(audience: &'a str, token: &'a str, kind: &'a str) -> [(&'static str, &'a str); 6] {
    [
        ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
        ("requested_token_type", "urn:ietf:params:oauth:token-type:access_token"),
        ("scope", SCOPE),
        ("audience", audience),
        ("subject_token", token),
        ("subject_token_type", kind),
    ]
}

async fn trade(google: &Google, audience: &str, token: &str, kind: &str) -> Result<(String, Lifetime)> {
    let request = google.post("ExchangeToken", "sts", &["v1", "token"])?.form(&token_exchange(audience, token, kind));
    oauth::exchange(&google.http, request).await
}

impl Federation {
    pub fn check(&self, field: &str, checker: &mut Checker) -> Result<()> {
        match (&self.cred_config, &self.service_account_ref, &self.aws_security_credentials) {
            (Some(KeyRef { name, namespace, key }), None, None) => {
                checker.object(&format!("{field}.credConfig"), ReferenceKind::ConfigMap, namespace, name)?;
                return required(&format!("{field}.credConfig.key"), key);
            }
            (None, Some(account), None) => checker.account(&format!("{field}.serviceAccountRef"), account)?,
            (None, None, Some(AwsKeys { region, aws_credentials_secret_ref: secret })) => {
                required(&format!("{field}.awsSecurityCredentials.region"), region)?;
                let field = format!("{field}.awsSecurityCredentials.awsCredentialsSecretRef");
                checker.object(&field, ReferenceKind::Secret, &secret.namespace, &secret.name)?;
            }
            _ => {
                return Err(Error::misconfigured(format!(
                    "{field} must hold exactly one of credConfig, serviceAccountRef and awsSecurityCredentials"
                )));
            }
        }
        required(&format!("{field}.audience"), &self.audience)
    }

    fn email(&self) -> Option<&str> {
        Some(self.gcp_service_account_email.as_str()).filter(|email| !email.is_empty())
    }

    pub async fn token(&self, google: &Google) -> Result<(String, Lifetime)> {
        let access = &google.access;
        if let Some(KeyRef { name, namespace, key }) = &self.cred_config {
            let object = access.object(ReferenceKind::ConfigMap, namespace, name).await?;
            return match CredentialsFile::parse(object.text(key)?).map_err(|error| error.during("credConfig"))? {
                CredentialsFile::ExternalAccount(account) => account.token(google, Some(self)).await,
                _ => Err(Error::misconfigured("credConfig is not of type external_account")),
            };
        }
        let (proof, kind, bound) = match &self.service_account_ref {
            Some(account) => {
                let bound = bound_account(access, account).await?;
                (access.account_token(account, &[], ACCOUNT_TOKEN_LIFETIME).await?, JWT, bound)
            }
            None => {
                (aws_proof(google, self.aws_security_credentials.as_ref(), &self.audience).await?, AWS_REQUEST, None)
            }
        };
        google.impersonate(trade(google, &self.audience, &proof, kind).await?, self.email().or(bound.as_deref())).await
    }
}

impl ExternalAccount {
    /// `store` is the settings that named this file; `None` when the file is the operator's own.
    pub async fn token(&self, google: &Google, store: Option<&Federation>) -> Result<(String, Lifetime)> {
        const TOKEN_URL: &str = "https://sts.googleapis.com/v1/token";
        if or(&self.token_url, TOKEN_URL) != TOKEN_URL {
            return Err(Error::misconfigured(format!("token_url must be {TOKEN_URL}")));
        }
        let email = store.and_then(Federation::email).or(self.email()?);
        let audience = or(store.map_or("", |store| &store.audience), &self.audience);
        let proof = self.proof(google, audience, store).await?;
        google.impersonate(trade(google, audience, &proof, or(&self.subject_token_type, JWT)).await?, email).await
    }

    fn email(&self) -> Result<Option<&str>> {
        const PREFIX: &str = "https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/";
        let url = &self.service_account_impersonation_url;
        match url.strip_prefix(PREFIX).and_then(|rest| rest.strip_suffix(":generateAccessToken")) {
            None if !url.is_empty() => {
                Err(Error::misconfigured(format!("service_account_impersonation_url must begin with {PREFIX}")))
            }
            email => Ok(email),
        }
    }

    async fn proof(&self, google: &Google, audience: &str, store: Option<&Federation>) -> Result<String> {
        let Source { file, url, headers, environment_id, format } = &self.credential_source;
        let text = if environment_id == "aws1" {
            return aws_proof(google, None, audience).await;
        } else if !file.is_empty() {
            // A file in the operator's container is the operator's identity, and no tenant gets to choose which.
            if store.is_some() && !google.access.owner.is_cluster_scoped() {
                return Err(Error::misconfigured("only a ClusterSecretStore's credConfig may name a file"));
            }
            google.access.ambient_file("the token file in credential_source", file).await?
        } else if !url.is_empty() {
            let mut request = Request::get("GetSubjectToken", parse_url("credential_source.url", url)?);
            match store {
                Some(store) if store.external_token_endpoint == *url => {}
                Some(_) => return Err(Error::misconfigured("credential_source.url must equal externalTokenEndpoint")),
                None => request = request.on_node(),
            }
            for (name, value) in headers {
                request.headers.insert(header_name(name)?, header_value("credential_source.headers", value)?);
            }
            google.text(request).await.map_err(|error| error.during("credential_source.url"))?
        } else {
            return Err(Error::unsupported(
                "credential_source must be a file, a url or aws1; an executable is not run",
            ));
        };
        if format.subject_token_field_name.is_empty() {
            return Ok(text);
        }
        let json: Value = serde_json::from_str(&text).unwrap_or_default();
        let token = json[&format.subject_token_field_name].as_str();
        token.map(Into::into).ok_or_else(|| Error::misconfigured("credential_source gave no subject_token_field_name"))
    }
}

/// A signed GetCallerIdentity request, which Google sends on to AWS. Without `keys`, the operator signs it.
#[cfg(feature = "aws")]
async fn aws_proof(google: &Google, keys: Option<&AwsKeys>, audience: &str) -> Result<String> {
    use aws_credential_types::Credentials;
    use serde_json::json;

    use crate::{
        aws::{
            client::{Region, sign},
            credentials::{Auth, Session},
        },
        net::escape,
    };

    let access = &google.access;
    let region = Region::or_default(keys.map_or("", |keys| &keys.region), access.environment())?;
    let credentials = match keys {
        Some(keys) => {
            let secret = access.secret(&keys.aws_credentials_secret_ref).await?;
            let (id, key) = (secret.token("aws_access_key_id")?, secret.token("aws_secret_access_key")?);
            Credentials::new(id, key, secret.token("aws_session_token").ok().map(Into::into), None, "store").into()
        }
        None => Session::new(access.clone(), region.clone(), Auth::default(), Vec::new())?.credentials().await?,
    };
    let host = format!("sts.{}.{}", region.as_str(), region.domain());
    let url = format!("https://{host}?Action=GetCallerIdentity&Version=2011-06-15");
    let request = Request::post("GetCallerIdentity", parse_url("region", &url)?)
        .header("host", header_value("region", host)?)
        .header("x-goog-cloud-target-resource", header_value("audience", audience)?);
    let request = sign(request, &credentials, region.as_str(), "sts")?;
    let headers = request.headers.iter().map(|(name, value)| {
        // Google looks this one up by its usual spelling.
        let name = if name == "authorization" { "Authorization" } else { name.as_str() };
        json!({ "key": name, "value": value.to_str().unwrap_or_default() })
    });
    Ok(escape(&json!({ "url": url, "method": "POST", "headers": headers.collect::<Value>() }).to_string()).into_owned())
}

#[cfg(not(feature = "aws"))]
async fn aws_proof(_: &Google, _: Option<&AwsKeys>, _: &str) -> Result<String> {
    Err(Error::unsupported("federation from AWS was left out of this build"))
}
