//! `ECRAuthorizationToken` and `STSSessionToken`.

use std::time::UNIX_EPOCH;

use async_trait::async_trait;
use data_encoding::BASE64;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Generated, Reach, Recipe};
use crate::{
    Error, Result,
    access::Access,
    aws::{
        client::{Client, Region, Service},
        credentials::{Auth, Session},
        sts::Role,
    },
    settings::Checker,
};

static PRIVATE: Service = Service {
    provider: "AWS/ECR",
    title: "Amazon ECR",
    host: "api.ecr",
    signing_name: "ecr",
    target: "AmazonEC2ContainerRegistry_V20150921",
    variables: ["AWS_ECR_ENDPOINT", "AWS_ENDPOINT_URL_ECR"],
    is_absent: |_, _| false,
};

static PUBLIC: Service = Service {
    provider: "AWS/ECRPublic",
    title: "Amazon ECR Public",
    host: "api.ecr-public",
    signing_name: "ecr-public",
    target: "SpencerFrontendService",
    variables: ["AWS_ECR_PUBLIC_ENDPOINT", "AWS_ENDPOINT_URL_ECR_PUBLIC"],
    is_absent: |_, _| false,
};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Ecr {
    region: String,
    auth: Auth,
    role: String,
    scope: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct SessionToken {
    region: String,
    auth: Auth,
    role: String,
    request_parameters: Parameters,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Parameters {
    session_duration: Option<u32>,
    serial_number: Option<String>,
    token_code: Option<String>,
}

/// In a generator, unlike a store, `secretRef` wins over `jwt`.
fn chosen(auth: &Auth) -> Auth {
    Auth { jwt: auth.jwt.clone().filter(|_| auth.secret_ref.is_none()), secret_ref: auth.secret_ref.clone() }
}

fn check(region: &str, auth: &Auth, checker: &mut Checker) -> Result<()> {
    if !region.is_empty() {
        Region::parse(region)?;
    }
    chosen(auth).check("auth", checker)
}

fn session(access: Access, region: &str, auth: &Auth, role: &str) -> Result<Session> {
    let region = Region::or_default(region, access.environment())?;
    Session::new(access, region, chosen(auth), Vec::from_iter((!role.is_empty()).then(|| Role::named(role))))
}

impl Ecr {
    fn service(&self) -> Result<&'static Service> {
        match self.scope.as_str() {
            "" | "private" => Ok(&PRIVATE),
            "public" => Ok(&PUBLIC),
            _ => Err(Error::misconfigured("scope must be private or public")),
        }
    }
}

/// The private service answers with a list of logins, and the public one with a single login.
fn registry_login(answer: &Value) -> Option<Generated> {
    let data = &answer["authorizationData"];
    let data = data.get(0).unwrap_or(data);
    let login = String::from_utf8(BASE64.decode(data["authorizationToken"].as_str()?.as_bytes()).ok()?).ok()?;
    let (username, password) = login.split_once(':')?;
    let expires = format!("{:.0}", data["expiresAt"].as_f64()?.floor());
    let endpoint = data["proxyEndpoint"].as_str().map(|endpoint| ("proxy_endpoint", endpoint));
    let entries = [("username", username), ("password", password), ("expires_at", &expires)];
    Some(Generated::of(entries.into_iter().chain(endpoint)))
}

#[async_trait]
impl Recipe for Ecr {
    fn reach(&self) -> Reach {
        Reach::Remote
    }

    fn check(&self, checker: &mut Checker) -> Result<()> {
        self.service()?;
        check(&self.region, &self.auth, checker)
    }

    async fn generate(&self, access: Access) -> Result<Generated> {
        let client = Client::connect(session(access, &self.region, &self.auth, &self.role)?, self.service()?).await?;
        let answer: Value = client.call("GetAuthorizationToken", &json!({})).await?;
        registry_login(&answer).ok_or_else(|| Error::unavailable("Amazon ECR answered with no login"))
    }
}

#[async_trait]
impl Recipe for SessionToken {
    fn reach(&self) -> Reach {
        Reach::Remote
    }

    fn check(&self, checker: &mut Checker) -> Result<()> {
        if chosen(&self.auth).jwt.is_some() {
            return Err(Error::unsupported("auth.jwt gives temporary credentials, which GetSessionToken refuses"));
        }
        check(&self.region, &self.auth, checker)
    }

    async fn generate(&self, access: Access) -> Result<Generated> {
        let session = session(access, &self.region, &self.auth, &self.role)?;
        let Parameters { session_duration, serial_number, token_code } = &self.request_parameters;
        let duration = session_duration.map(|seconds| seconds.to_string());
        let input = [("DurationSeconds", &duration), ("SerialNumber", serial_number), ("TokenCode", token_code)];
        let input: Vec<_> = input.into_iter().filter_map(|(name, value)| Some((name, value.as_deref()?))).collect();
        let signer = session.credentials().await?;
        let made = session.sts.call("GetSessionToken", &input, Some(&signer)).await?;
        let expiry = made.expiry().and_then(|expiry| expiry.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
        Ok(Generated::of([
            ("access_key_id", made.access_key_id()),
            ("secret_access_key", made.secret_access_key()),
            ("session_token", made.session_token().unwrap_or_default()),
            ("expiration", &expiry.as_secs().to_string()),
        ]))
    }
}
