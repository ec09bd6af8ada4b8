//! `GithubAccessToken`: an installation token of a GitHub App.

use async_trait::async_trait;
use bursar_api::meta::StringMap;
use http::HeaderValue;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::{Generated, Reach, Recipe};
use crate::{
    Result,
    access::Access,
    login::bearer,
    net::{Request, join, parse_url, tls::Tls},
    oauth,
    settings::{Checker, KeyRef, or, required},
};

/// What GitHub's errors may be reported as.
const CAUSES: &[&str] = &[
    "could not be decoded",
    "Integration not found",
    "permissions requested are not granted",
    "does not exist or is not accessible",
    "installation has been suspended",
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Spec {
    #[serde(default)]
    url: String,
    #[serde(rename = "appID")]
    app_id: String,
    #[serde(rename = "installID")]
    install_id: String,
    #[serde(default)]
    repositories: Vec<String>,
    #[serde(default)]
    permissions: StringMap,
    auth: Auth,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Auth {
    private_key: PrivateKey,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct PrivateKey {
    secret_ref: KeyRef,
}

#[derive(Deserialize)]
struct Answer {
    token: String,
}

impl Spec {
    fn endpoint(&self) -> Result<Url> {
        let base = parse_url("url", or(&self.url, "https://api.github.com"))?;
        join(&base, ["app", "installations", self.install_id.trim(), "access_tokens"])
    }
}

#[async_trait]
impl Recipe for Spec {
    fn reach(&self) -> Reach {
        Reach::Remote
    }

    fn check(&self, checker: &mut Checker) -> Result<()> {
        required("appID", &self.app_id)?;
        required("installID", &self.install_id)?;
        self.endpoint()?;
        checker.secret("auth.privateKey.secretRef", &self.auth.private_key.secret_ref)
    }

    async fn generate(&self, access: Access) -> Result<Generated> {
        let key = access.text(&self.auth.private_key.secret_ref).await?;
        // Dated back, since GitHub refuses a token from its future.
        let now = jiff::Timestamp::now().as_second();
        let claims = json!({"iss": self.app_id.trim(), "iat": now - 60, "exp": now + 300});
        let mut body = json!({});
        if !self.repositories.is_empty() {
            body["repositories"] = json!(self.repositories);
        }
        if !self.permissions.is_empty() {
            body["permissions"] = json!(self.permissions);
        }
        let request = Request::post("CreateInstallationToken", self.endpoint()?)
            .header("authorization", bearer(&oauth::sign(key.as_bytes(), json!({}), &claims)?)?)
            .header("accept", HeaderValue::from_static("application/vnd.github+json"))
            .header("user-agent", HeaderValue::from_static("bursar"))
            .json(&body);
        let response = access.http("GitHub", "GitHub", Tls::default())?.send(&request).await?;
        if !response.status.is_success() {
            return Err(response.failure(response.mentions(CAUSES)));
        }
        Ok(Generated::of([("token", response.json::<Answer>()?.token)]))
    }
}
