//! Google's token services and metadata server. Their hosts are fixed: no object can name another.

use http::HeaderValue;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use crate::{
    Error, ErrorClass, Result,
    access::Access,
    login::{Lifetime, bearer},
    net::{Http, Request, Response, join, parse_url, tls::Tls},
};

pub(crate) const PROVIDER: &str = "GCP/SecretManager";
pub(crate) const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";

pub(crate) struct Google {
    pub access: Access,
    pub http: Http,
}

/// The canonical code of an error, such as `NOT_FOUND`.
pub(crate) fn status(response: &Response) -> Option<String> {
    let body: Value = (!response.status.is_success()).then(|| response.json().ok())??;
    Response::error_code(body["error"]["status"].as_str()?).map(Into::into)
}

pub(crate) fn result<'a, T: Deserialize<'a>>(response: &'a Response) -> Result<T> {
    if response.status.is_success() {
        return response.json();
    }
    let details = ["SERVICE_DISABLED", "CONSUMER_INVALID", "BILLING_DISABLED", "DISABLED state", "DESTROYED state"];
    let status = status(response);
    let error = response.failure(response.mentions(&details).or(status.as_deref()));
    Err(if status.as_deref() == Some("FAILED_PRECONDITION") {
        Error { class: ErrorClass::Content, ..error }
    } else {
        error
    })
}

impl Google {
    pub fn new(access: Access) -> Result<Self> {
        Ok(Self { http: access.http(PROVIDER, "Google", Tls::default())?, access })
    }

    /// `https://<host>.googleapis.com`, unless the operator has the variable that gcloud reads for `service`.
    pub fn endpoint(&self, service: &str, host: &str) -> Result<Url> {
        let variable = format!("CLOUDSDK_API_ENDPOINT_OVERRIDES_{}", service.to_uppercase());
        self.access.environment().endpoint(&[&variable], &format!("https://{host}.googleapis.com"))
    }

    pub fn post(&self, call: &'static str, service: &str, path: &[&str]) -> Result<Request> {
        let url = join(&self.endpoint(service, service)?, path.iter().copied())?;
        Ok(Request::post(call, url).chosen_by_operator().repeatable())
    }

    /// The caller checks [`Access::ambient`] before it asks for a token.
    pub fn metadata_request(&self, path: &str) -> Result<Request> {
        let host = self.access.environment().variable("GCE_METADATA_HOST").unwrap_or("169.254.169.254");
        let url = parse_url("GCE_METADATA_HOST", &format!("http://{host}/computeMetadata/v1/{path}"))?;
        Ok(Request::get("ReadMetadata", url).on_node().header("metadata-flavor", HeaderValue::from_static("Google")))
    }

    pub async fn text(&self, request: Request) -> Result<String> {
        let response = self.http.send(&request).await?;
        match str::from_utf8(&response.body).map(str::trim) {
            _ if !response.status.is_success() => Err(response.failure(None)),
            Ok(text) if !text.is_empty() => Ok(text.into()),
            _ => Err(response.nonsense()),
        }
    }

    /// `given`, or else what the metadata server has at `path`.
    pub async fn or_metadata(&self, field: &str, given: &str, path: &str) -> Result<String> {
        if !given.is_empty() {
            return Ok(given.into());
        }
        let found = self.text(self.metadata_request(path)?).await;
        found.map_err(|error| error.during(format!("{field} is not set, and the metadata server does not give it")))
    }

    pub async fn project(&self, given: &str) -> Result<String> {
        self.or_metadata("projectID", given, "project/project-id").await
    }

    /// Calls an IAM Credentials method of the service account `email`.
    async fn as_account(
        &self,
        call: &'static str,
        token: &str,
        email: &str,
        method: &str,
        body: Value,
    ) -> Result<Response> {
        let path = ["v1", "projects", "-", "serviceAccounts", &format!("{email}:{method}")];
        let request = self.post(call, "iamcredentials", &path)?.header("authorization", bearer(token)?);
        self.http.send(&request.json(&body)).await
    }

    /// Trades a token for one of the service account `email`, if there is one.
    pub async fn impersonate(&self, own: (String, Lifetime), email: Option<&str>) -> Result<(String, Lifetime)> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Generated {
            access_token: String,
            expire_time: jiff::Timestamp,
        }
        let Some(email) = email else { return Ok(own) };
        let body = json!({ "scope": [SCOPE] });
        let response = self.as_account("GenerateAccessToken", &own.0, email, "generateAccessToken", body).await?;
        let generated: Generated = result(&response).map_err(|error| error.during(format!("cannot act as {email}")))?;
        Ok((generated.access_token, Lifetime::until(generated.expire_time)))
    }

    pub async fn sign_jwt(&self, token: &str, email: &str, claims: &Value) -> Result<String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Signed {
            signed_jwt: String,
        }
        let response =
            self.as_account("SignJwt", token, email, "signJwt", json!({ "payload": claims.to_string() })).await?;
        result(&response)
            .map(|signed: Signed| signed.signed_jwt)
            .map_err(|error| error.during(format!("cannot sign as {email}")))
    }
}
