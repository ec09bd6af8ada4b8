//! The ways to a Google access token: a key, GKE Workload Identity, federation, or the operator's own identity.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    federation::{ExternalAccount, Federation, JWT, token_exchange},
    google::{Google, SCOPE},
};
use crate::{
    Error, Result,
    access::Access,
    login::Lifetime,
    oauth,
    settings::{AccountRef, Checker, KeyRef, or},
};

pub(super) const ACCOUNT_TOKEN_LIFETIME: Duration = Duration::from_secs(900);
const ACCOUNT_ANNOTATION: &str = "iam.gke.io/gcp-service-account";

/// Of several methods, the first in this order is used.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Auth {
    pub secret_ref: Option<KeySecret>,
    pub workload_identity: Option<WorkloadIdentity>,
    pub workload_identity_federation: Option<Federation>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct KeySecret {
    secret_access_key_secret_ref: KeyRef,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct WorkloadIdentity {
    pub service_account_ref: AccountRef,
    pub cluster_location: String,
    pub cluster_name: String,
    #[serde(rename = "clusterProjectID")]
    pub cluster_project_id: String,
}

/// A credentials file as Google issues it.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum CredentialsFile {
    ServiceAccount(AccountKey),
    AuthorizedUser { client_id: String, client_secret: String, refresh_token: String },
    ExternalAccount(ExternalAccount),
}

/// Its `token_uri` is not read: the assertion goes only to Google.
#[derive(Deserialize)]
pub(crate) struct AccountKey {
    pub client_email: String,
    private_key: String,
    #[serde(default)]
    private_key_id: String,
}

impl CredentialsFile {
    pub fn parse(text: &str) -> Result<Self> {
        let file: Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
        if file["universe_domain"].as_str().is_some_and(|domain| domain != "googleapis.com") {
            return Err(Error::unsupported("a universe_domain other than googleapis.com is not supported"));
        }
        Self::deserialize(file).map_err(|_| {
            Error::misconfigured(
                "expected Google credentials in JSON: service_account, authorized_user or external_account",
            )
        })
    }
}

impl Auth {
    pub fn check(&self, field: &str, checker: &mut Checker) -> Result<()> {
        if let Some(KeySecret { secret_access_key_secret_ref: key }) = &self.secret_ref {
            checker.secret(&format!("{field}.secretRef.secretAccessKeySecretRef"), key)
        } else if let Some(identity) = &self.workload_identity {
            checker.account(&format!("{field}.workloadIdentity.serviceAccountRef"), &identity.service_account_ref)
        } else if let Some(federation) = &self.workload_identity_federation {
            federation.check(&format!("{field}.workloadIdentityFederation"), checker)
        } else {
            Ok(())
        }
    }

    /// `project` is the owner's `projectID`, which may be empty.
    pub async fn token(&self, google: &Google, project: &str) -> Result<(String, Lifetime)> {
        let token = if let Some(secret) = &self.secret_ref {
            secret.key(&google.access).await?.token(google).await
        } else if let Some(identity) = &self.workload_identity {
            identity.token(google, project).await
        } else if let Some(federation) = &self.workload_identity_federation {
            federation.token(google).await
        } else {
            own_token(google).await
        };
        token.map_err(|error| error.during("cannot get an access token"))
    }
}

impl KeySecret {
    pub async fn key(&self, access: &Access) -> Result<AccountKey> {
        let reference = &self.secret_access_key_secret_ref;
        let place = format!("key {:?} of Secret {:?}", reference.key, reference.name);
        match CredentialsFile::parse(&access.text(reference).await?).map_err(|error| error.during(&place))? {
            CredentialsFile::ServiceAccount(key) => Ok(key),
            _ => Err(Error::misconfigured(format!("{place} is not a service account's key"))),
        }
    }
}

impl AccountKey {
    pub fn sign(&self, claims: &Value) -> Result<String> {
        oauth::sign(self.private_key.as_bytes(), json!({ "kid": self.private_key_id }), claims)
    }

    async fn token(&self, google: &Google) -> Result<(String, Lifetime)> {
        // Dated back, since Google refuses an assertion from its future.
        let issued = jiff::Timestamp::now().as_second() - 10;
        let audience = "https://oauth2.googleapis.com/token";
        let claims =
            json!({ "iss": self.client_email, "scope": SCOPE, "aud": audience, "iat": issued, "exp": issued + 3600 });
        let form = [("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"), ("assertion", &self.sign(&claims)?)];
        oauth::exchange(&google.http, google.post("GetToken", "oauth2", &["token"])?.form(&form)).await
    }
}

/// The Google service account that a Kubernetes one is annotated to act as.
pub(crate) async fn bound_account(access: &Access, account: &AccountRef) -> Result<Option<String>> {
    Ok(access.account(account).await?.annotation(ACCOUNT_ANNOTATION).map(Into::into))
}

impl WorkloadIdentity {
    pub async fn token(&self, google: &Google, project: &str) -> Result<(String, Lifetime)> {
        let email = bound_account(&google.access, &self.service_account_ref).await?;
        let project = google.project(or(&self.cluster_project_id, project)).await?;
        let location =
            google.or_metadata("clusterLocation", &self.cluster_location, "instance/attributes/cluster-location");
        let location = location.await?;
        let cluster = google.or_metadata("clusterName", &self.cluster_name, "instance/attributes/cluster-name").await?;
        let pool = format!("{project}.svc.id.goog");
        let jwt = google.access.account_token(&self.service_account_ref, &[&pool], ACCOUNT_TOKEN_LIFETIME).await?;
        let issuer =
            format!("https://container.googleapis.com/v1/projects/{project}/locations/{location}/clusters/{cluster}");
        let audience = format!("identitynamespace:{pool}:{issuer}");
        let body = token_exchange(&audience, &jwt, JWT).into_iter().collect();
        let request = google.post("GenerateIDBindToken", "securetoken", &["v1", "identitybindingtoken"])?.json(&body);
        google.impersonate(oauth::exchange(&google.http, request).await?, email.as_deref()).await
    }
}

/// Application Default Credentials: a file that a variable names, gcloud's file, or the metadata server.
async fn own_token(google: &Google) -> Result<(String, Lifetime)> {
    const WHAT: &str = "the operator's Google identity";
    let (access, environment) = (&google.access, google.access.environment());
    access.ambient(WHAT)?;
    let gcloud =
        environment.variable("HOME").map(|home| format!("{home}/.config/gcloud/application_default_credentials.json"));
    let gcloud = gcloud.as_deref().filter(|path| std::path::Path::new(path).exists());
    let Some(path) = environment.variable("GOOGLE_APPLICATION_CREDENTIALS").or(gcloud) else {
        return oauth::exchange(&google.http, google.metadata_request("instance/service-accounts/default/token")?)
            .await;
    };
    match CredentialsFile::parse(&access.ambient_file(WHAT, path).await?)? {
        CredentialsFile::ServiceAccount(key) => key.token(google).await,
        CredentialsFile::ExternalAccount(account) => account.token(google, None).await,
        CredentialsFile::AuthorizedUser { client_id, client_secret, refresh_token } => {
            let form = [
                ("grant_type", "refresh_token"),
                ("client_id", &client_id),
                ("client_secret", &client_secret),
                ("refresh_token", &refresh_token),
            ];
            oauth::exchange(&google.http, google.post("GetToken", "oauth2", &["token"])?.form(&form)).await
        }
    }
}
