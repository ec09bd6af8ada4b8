//! Requests to Vault under a token that is kept, renewed, and replaced when it dies.

use std::{sync::Arc, time::Duration};

use http::{HeaderMap, HeaderValue, Method, StatusCode};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::task::AbortHandle;
use url::Url;

use super::{Config, auth::Proof};
use crate::{
    Error, ErrorClass, Result,
    access::Access,
    login::{Lifetime, Login},
    net::{Http, Redirects, Request, Response, header_value, join, parse_url, tls::Tls},
};

/// What Vault's errors may be reported as, most telling first. Its own text can quote a request.
const CAUSES: &[&str] = &[
    "Vault is sealed",
    "invalid token",
    "no handler for route",
    "namespace not found",
    "invalid role or secret ID",
    "invalid role ID",
    "invalid secret id",
    "invalid role name",
    "invalid username or password",
    "invalid credentials",
    "ldap operation failed",
    "received error code 403 from STS",
    "X-Vault-AWS-IAM-Server-ID",
    "does not belong to the role",
    "service account name not authorized",
    "namespace not authorized",
    "invalid audience",
    "token is expired",
    "error verifying token signature",
    "error validating claims",
    "error validating token",
    "could not be found",
    "missing role",
    "client certificate must be supplied",
    "failed to match all constraints",
    "invalid certificate",
    "check-and-set parameter",
    "unsupported path",
    "unsupported operation",
    "Client sent an HTTP request to an HTTPS server",
    "permission denied",
];

pub(crate) struct Client {
    pub config: Arc<Config>,
    access: Access,
    api: Arc<Api>,
    login: Login<Token>,
}

/// The part of a client that needs no login, and that a renewal shares.
struct Api {
    http: Http,
    /// `<server>/v1`.
    base: Url,
    headers: HeaderMap,
    login_headers: HeaderMap,
    /// The replication state of our last write, which later requests ask a replica to have reached.
    index: Option<Mutex<Option<HeaderValue>>>,
}

pub(crate) struct Token {
    /// `None` when the store has no `auth`.
    value: Option<HeaderValue>,
    /// Its accessor and lifetime, if a login of ours made it.
    ours: Option<(String, Lifetime)>,
    renewal: Option<AbortHandle>,
}

impl Drop for Token {
    fn drop(&mut self) {
        self.renewal.iter().for_each(AbortHandle::abort);
    }
}

#[derive(Deserialize)]
struct Granted {
    auth: Grant,
}

#[derive(Deserialize)]
struct Grant {
    client_token: String,
    #[serde(default)]
    accessor: String,
    /// Seconds. Zero never expires.
    lease_duration: u32,
    renewable: bool,
}

/// The error for an answer that is not a success.
pub(crate) fn failure(response: &Response) -> Error {
    response.failure(response.mentions(CAUSES))
}

pub(crate) fn success(response: Response) -> Result<Response> {
    if response.status.is_success() { Ok(response) } else { Err(failure(&response)) }
}

impl Client {
    pub async fn connect(
        config: Arc<Config>,
        access: Access,
        provider: &'static str,
        peer: &'static str,
    ) -> Result<Self> {
        let mut tls = Tls::trusting(access.ca(&config.ca_bundle, config.ca_provider.as_ref()).await?);
        if let Some((certificate, key)) = config.client_identity() {
            tls.identity = Some(access.client_identity(&certificate, &key).await?);
        }
        let mut http = access.http(provider, peer, tls)?;
        http.redirects = Redirects::AnyOrigin;
        let api = Api {
            http,
            base: join(&parse_url("server", &config.server)?, ["v1"])?,
            headers: config.headers(&config.namespace)?,
            login_headers: config.headers(config.login_namespace())?,
            index: (config.read_your_writes || config.forward_inconsistent).then(Mutex::default),
        };
        Ok(Self { config, access, api: Arc::new(api), login: Login::default() })
    }

    /// A request in the store's namespace. `parts` are joined below `/v1`, and each may hold slashes.
    pub fn request(&self, call: &'static str, method: Method, parts: &[&str]) -> Result<Request> {
        self.api.request(call, method, parts, &self.api.headers)
    }

    pub async fn token(&self) -> Result<Arc<Token>> {
        self.login.get(|| self.log_in()).await
    }

    /// Sends `request` with the token. If that turns out to be dead, logs in again, once.
    pub async fn send(&self, mut request: Request) -> Result<Response> {
        let token = self.token().await?;
        let response = self.api.send(&mut request, token.value.as_ref()).await?;
        if response.status != StatusCode::FORBIDDEN || !self.is_dead(&token, &request, &response).await {
            return Ok(response);
        }
        self.login.reject(&token);
        let successor = self.token().await?;
        if successor.value == token.value {
            return Ok(response);
        }
        self.api.send(&mut request, successor.value.as_ref()).await
    }

    /// Older servers answer a dead token as they answer a forbidden path, which must not cost a login each time.
    async fn is_dead(&self, token: &Token, request: &Request, refusal: &Response) -> bool {
        if token.value.is_none() {
            return false;
        }
        if request.call == "LookupSelf" || refusal.mentions(&["invalid token"]).is_some() {
            return true;
        }
        let Ok(mut lookup) = self.api.lookup_self() else { return false };
        let answer = Box::pin(self.api.send(&mut lookup, token.value.as_ref())).await;
        answer.is_ok_and(|answer| answer.status == StatusCode::FORBIDDEN)
    }

    pub async fn look_up_token(&self) -> Result<()> {
        #[derive(Deserialize)]
        struct Lookup {
            #[serde(rename = "data")]
            _data: std::collections::BTreeMap<String, serde::de::IgnoredAny>,
        }
        let response = self.send(self.api.lookup_self()?).await?;
        let checked = success(response).and_then(|response| response.json::<Lookup>().map(drop));
        checked.map_err(|error| error.during("cannot look up the token"))
    }

    /// The token's accessor if it is ours, and the time that it has left if Vault says so.
    pub async fn describe_token(&self) -> (String, Option<Duration>) {
        let Ok(token) = self.token().await else { return Default::default() };
        if let Some((accessor, lifetime)) = &token.ours {
            return (accessor.clone(), Some(lifetime.remaining()));
        }
        let seconds = async {
            let response = self.api.send(&mut self.api.lookup_self().ok()?, token.value.as_ref()).await.ok()?;
            u32::try_from(response.json::<serde_json::Value>().ok()?["data"]["ttl"].as_u64()?).ok()
        };
        (String::new(), seconds.await.filter(|seconds| *seconds > 0).map(|seconds| Duration::from_secs(seconds.into())))
    }

    /// A request that ends another login, once it is given that login's accessor.
    pub fn revoke_accessor(&self) -> Result<Request> {
        self.api.about_token("RevokeAccessor", Method::POST, "revoke-accessor")
    }

    async fn log_in(&self) -> Result<(Token, Lifetime)> {
        let borrowed = |value| Ok((Token { value, ours: None, renewal: None }, Lifetime::endless()));
        let Some(auth) = &self.config.auth else { return borrowed(None) };
        let (mount, user, body) = match auth.proof(&self.access).await? {
            Proof::Token(token) => return borrowed(Some(header_value("the token", token)?)),
            Proof::Login { mount, user, body } => (mount, user, body),
        };
        let parts = ["auth", &mount, "login", user.as_deref().unwrap_or_default()];
        let request = self.api.request("Login", Method::POST, &parts, &self.api.login_headers)?.json(&body);
        let grant = self.api.grant(request, None).await;
        let grant = grant.map_err(|error| error.during(format!("cannot log in at auth/{mount}")))?;
        let value = header_value("the token", &grant.client_token)?;
        let ttl = Duration::from_secs(grant.lease_duration.into());
        let lifetime = if ttl.is_zero() { Lifetime::endless() } else { Lifetime::of(ttl) };
        let renewal = (grant.renewable && !ttl.is_zero())
            .then(|| tokio::spawn(self.api.clone().renew(value.clone(), ttl, lifetime.clone())).abort_handle());
        Ok((Token { value: Some(value), ours: Some((grant.accessor, lifetime.clone())), renewal }, lifetime))
    }

    /// Revokes the token if it is ours, and with it every lease that it made. If that fails, it expires by itself.
    pub async fn close(&self) {
        let Some(token) = self.login.take().filter(|token| token.ours.is_some()) else { return };
        if let Ok(mut request) = self.api.about_token("RevokeSelf", Method::POST, "revoke-self") {
            self.api.send(&mut request, token.value.as_ref()).await.ok();
        }
    }
}

impl Api {
    fn request(&self, call: &'static str, method: Method, parts: &[&str], headers: &HeaderMap) -> Result<Request> {
        let segments = parts.iter().flat_map(|part| part.split('/')).filter(|segment| !segment.is_empty());
        let mut request = Request::new(call, method, join(&self.base, segments)?);
        request.headers = headers.clone();
        Ok(request)
    }

    fn about_token(&self, call: &'static str, method: Method, operation: &str) -> Result<Request> {
        self.request(call, method, &["auth/token", operation], &self.login_headers)
    }

    fn lookup_self(&self) -> Result<Request> {
        self.about_token("LookupSelf", Method::GET, "lookup-self")
    }

    async fn send(&self, request: &mut Request, token: Option<&HeaderValue>) -> Result<Response> {
        if let Some(token) = token {
            request.headers.insert("x-vault-token", token.clone());
        }
        if let Some(index) = self.index.as_ref().and_then(|index| index.lock().clone()) {
            request.headers.insert("x-vault-index", index);
        }
        let response = self.http.send(request).await?;
        if let (Some(index), Some(reached)) = (&self.index, response.headers.get("x-vault-index")) {
            *index.lock() = Some(reached.clone());
        }
        Ok(response)
    }

    async fn grant(&self, mut request: Request, token: Option<&HeaderValue>) -> Result<Grant> {
        let response = self.send(&mut request, token).await?;
        // Vault answers most wrong credentials with 400.
        if response.status == StatusCode::BAD_REQUEST {
            return Err(Error { class: ErrorClass::Denied, ..failure(&response) });
        }
        Ok(success(response)?.json::<Granted>()?.auth)
    }

    /// Renews at half of what is left, so that a login outlasts any refresh interval, even on a one-time secret.
    /// Ends when Vault grants no more; the next request after that logs in again.
    async fn renew(self: Arc<Self>, token: HeaderValue, ttl: Duration, lifetime: Lifetime) {
        let Ok(request) = self.about_token("RenewSelf", Method::POST, "renew-self") else { return };
        while lifetime.remaining() > Duration::from_millis(500) {
            tokio::time::sleep(lifetime.remaining() / 2).await;
            match self.grant(request.clone().repeatable(), Some(&token)).await {
                Ok(grant) => {
                    let granted = Duration::from_secs(grant.lease_duration.into());
                    lifetime.reset(granted);
                    if !grant.renewable || granted < ttl / 2 {
                        return;
                    }
                }
                Err(error) if matches!(error.class, ErrorClass::Unavailable | ErrorClass::Throttled) => {}
                Err(_) => return,
            }
        }
    }
}
