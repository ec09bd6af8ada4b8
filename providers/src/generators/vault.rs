//! `VaultDynamicSecret`: what a path in Vault answers, and the lease that comes with it.
//!
//! A lease dies with the token that minted it. So each run logs in anew, and gives its token up only if nothing that
//! is in use hangs on it.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use bursar_api::{SecretData, SecretValue, store::RetrySettings};
use bursar_gocompat::json as go;
use http::{Method, StatusCode};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Generated, Reach, Recipe};
use crate::{
    Error, Result,
    access::Access,
    json::extract_decoded,
    net::{Request, Response, Retry},
    settings::{Checker, required},
    vault::{
        Config,
        client::{Client, success},
    },
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Spec {
    /// The operator looks at the class before a run.
    #[serde(rename = "controller")]
    _controller: String,
    provider: Arc<Config>,
    path: String,
    method: String,
    parameters: Map<String, Value>,
    get_parameters: BTreeMap<String, Vec<String>>,
    result_type: ResultType,
    retry_settings: Option<RetrySettings>,
    allow_empty_response: bool,
}

#[derive(Clone, Copy, Default, Deserialize)]
enum ResultType {
    #[default]
    Data,
    Auth,
    Raw,
}

/// Names what a run left alive in Vault, and gives no access to it. Stored in clusters, so fields may be added but
/// not changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Lease {
    #[serde(skip_serializing_if = "String::is_empty")]
    lease_id: String,
    /// Set when the credential is itself a token.
    #[serde(skip_serializing_if = "String::is_empty")]
    accessor: String,
    /// That of the token that minted it, if bursar logged in for this run alone.
    #[serde(skip_serializing_if = "String::is_empty")]
    login_accessor: String,
    /// The earlier of its own expiry and that token's.
    pub expires: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Envelope {
    lease_id: String,
    lease_duration: u32,
    auth: Option<IssuedToken>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct IssuedToken {
    accessor: String,
    lease_duration: u32,
    orphan: bool,
}

impl Spec {
    async fn connect(&self, mut access: Access) -> Result<Client> {
        access.retry = Retry::parse(self.retry_settings.as_ref())?;
        Client::connect(self.provider.clone(), access, "HashiCorp/Vault", "Vault").await
    }

    fn method(&self) -> Result<Option<Method>> {
        match self.method.to_ascii_uppercase().as_str() {
            "" | "GET" => Ok(Some(Method::GET)),
            "LIST" => Ok(None),
            "DELETE" => Ok(Some(Method::DELETE)),
            "POST" | "PUT" => Ok(Some(Method::PUT)),
            _ => Err(Error::misconfigured("method must be GET, LIST, POST, PUT or DELETE")),
        }
    }

    fn request(&self, client: &Client) -> Result<Request> {
        let method = self.method()?;
        let request = client.request("Generate", method.clone().unwrap_or(Method::GET), &[&self.path])?.once();
        Ok(match method {
            None => request.query("list", "true"),
            Some(Method::PUT) => request.json(&self.parameters.clone().into()),
            Some(_) => {
                let pairs = self.get_parameters.iter().flat_map(|(name, all)| all.iter().map(move |one| (name, one)));
                pairs.fold(request, |request, (name, value)| request.query(name, value))
            }
        })
    }

    async fn mint(&self, client: &Client) -> Result<Generated> {
        let began = Timestamp::now();
        let response = client.send(self.request(client)?).await?;
        // A 404 that gives a reason is a wrong path, and not an empty answer.
        let has_errors = || response.json::<Value>().is_ok_and(|body| body["errors"].get(0).is_some());
        if response.status == StatusCode::NO_CONTENT || (response.status == StatusCode::NOT_FOUND && !has_errors()) {
            let empty = Generated { data: SecretData::new(), lease: None };
            let refusal = || Error::content("Vault's answer is empty, and allowEmptyResponse is not set");
            return self.allow_empty_response.then_some(empty).ok_or_else(refusal);
        }
        let response = success(response)?;
        let lease = lease(client, began, response.json()?).await;
        let data = self.result(&response);
        if let (Err(_), Some(unused)) = (&data, &lease) {
            revoke(client, unused).await.ok(); // failing that, it ends with the login or expires
        }
        Ok(Generated { data: data?, lease })
    }

    fn result(&self, response: &Response) -> Result<SecretData> {
        let mut members = go::members(&response.body).map_err(|_| response.nonsense())?;
        members.retain(|name, member| member.get() != "null" || !["auth", "wrap_info"].contains(&name.as_str()));
        let part = |name: &str| match members.get(name).map(|member| member.get()) {
            None | Some("null") if self.allow_empty_response => Ok(SecretData::new()),
            None | Some("null") => Err(Error::content(format!("Vault's answer has no {name:?}: check resultType"))),
            Some(object) => extract_decoded(&SecretValue::new(object)),
        };
        match self.result_type {
            ResultType::Data => part("data"),
            ResultType::Auth => part("auth"),
            ResultType::Raw => {
                Ok(members.iter().map(|(name, member)| (name.clone(), SecretValue::new(go::as_text(member)))).collect())
            }
        }
    }
}

async fn lease(client: &Client, began: Timestamp, envelope: Envelope) -> Option<Lease> {
    let (seconds, accessor, orphan) = match envelope.auth {
        Some(token) => (token.lease_duration, token.accessor, token.orphan),
        None if envelope.lease_id.is_empty() => return None,
        None => (envelope.lease_duration, String::new(), false),
    };
    let (login_accessor, login_left) = client.describe_token().await;
    let own = (seconds > 0).then(|| Duration::from_secs(seconds.into()));
    let expires = own.into_iter().chain(login_left.filter(|_| !orphan)).min().map(|left| began + left);
    Some(Lease { lease_id: envelope.lease_id, accessor, login_accessor, expires })
}

async fn revoke(client: &Client, lease: &Lease) -> Result<()> {
    let by_id = async {
        if !lease.lease_id.is_empty() {
            // In the path, so that a policy can confine it to one role's leases.
            let request = client.request("RevokeLease", Method::PUT, &["sys/leases/revoke", &lease.lease_id])?;
            success(client.send(request.repeatable()).await?)?;
        }
        Ok(())
    };
    let by_accessor = async |request: Result<Request>, accessor: &str| {
        if !accessor.is_empty() {
            let response = client.send(request?.repeatable().json(&json!({"accessor": accessor}))).await?;
            if response.mentions(&["invalid accessor"]).is_none() {
                success(response)?;
            }
        }
        Ok(())
    };
    let request = client.request("RevokeAccessor", Method::POST, &["auth/token/revoke-accessor"]);
    by_id
        .await
        .and(by_accessor(request, &lease.accessor).await)
        .map_err(|error: Error| error.during("cannot revoke"))?;
    // Nothing hangs on that login now. Where the policy does not let us end it, it expires.
    by_accessor(client.revoke_accessor(), &lease.login_accessor).await.ok();
    Ok(())
}

#[async_trait]
impl Recipe for Spec {
    fn reach(&self) -> Reach {
        Reach::Leasing
    }

    fn check(&self, checker: &mut Checker) -> Result<()> {
        required("path", &self.path)?;
        self.method()?;
        Retry::parse(self.retry_settings.as_ref())?;
        self.provider.check(checker).map_err(|error| error.during("provider"))
    }

    async fn generate(&self, access: Access) -> Result<Generated> {
        let client = self.connect(access).await?;
        let result = self.mint(&client).await;
        // After a failure this also ends a lease whose answer was lost.
        if !result.as_ref().is_ok_and(|generated| generated.lease.is_some()) {
            client.close().await;
        }
        result
    }

    async fn revoke(&self, access: Access, lease: &Lease) -> Result<()> {
        let client = self.connect(access).await?;
        let result = revoke(&client, lease).await;
        client.close().await;
        result
    }
}
