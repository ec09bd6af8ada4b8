//! The one place where tokens are granted or refused, for the token endpoint and for stores alike.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use async_trait::async_trait;
use bursar_api::federation_domain::TOKEN_GRANTS;
use bursar_decisions::{
    Key, Name, Span, Time,
    issuers::{Channel, TokenDecision, TokenRecord, Url, is_granted},
};
use parking_lot::RwLock;
use serde_json::json;
use tokio::sync::Semaphore;
use zeroize::Zeroizing;

use crate::{
    Set,
    limits::{Rate, Requests},
};

/// Each takes a connection to the API server.
const CONCURRENT_REVIEWS: usize = 32;

#[async_trait]
pub trait Backend: Send + Sync {
    /// Asks the cluster whose token this is, and whether it is meant for `audience`. The error quotes no token.
    async fn review(&self, token: &str, audience: &str) -> Result<Review, String>;

    /// Must not wait.
    fn record(&self, record: TokenRecord);

    fn now(&self) -> Time;
}

/// A TokenReview's answer.
pub enum Review {
    Authenticated { username: String, audiences: Vec<String> },
    Rejected,
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub token_lifetime: Span,
    /// How long relying parties may cache a key set.
    pub cache: Span,
    /// Requests a second to the token endpoints.
    pub rate: u32,
    pub connections: u32,
}

pub struct Authority {
    set: RwLock<Arc<Set>>,
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) options: Options,
    pub(crate) requests: Requests,
    pub(crate) reviews: Semaphore,
    /// Anyone can cause an anonymous refusal, and must not be able to push history out of the log with them.
    anonymous_records: Rate,
    /// Nor must any pod. They are counted apart, so that anonymous ones cannot hide these.
    refusal_records: Rate,
    unrecorded: AtomicU64,
    granted: AtomicU64,
    refused: AtomicU64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Counts {
    pub issuers: u64,
    pub granted: u64,
    pub refused: u64,
}

pub struct Token {
    pub jwt: Zeroizing<String>,
    pub lifetime: Span,
}

/// Its text may go to the caller and to the log.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Denial {
    #[error("{0}")]
    InvalidRequest(String),
    #[error("{0}")]
    InvalidTarget(String),
    #[error("tokens have no scopes")]
    InvalidScope,
    #[error("the only grant_type is token exchange")]
    UnsupportedGrantType,
    #[error("the body is larger than {0} bytes")]
    TooLarge(usize),
    #[error("too many requests")]
    Throttled,
    #[error("{0}")]
    Unavailable(String),
}

impl Denial {
    /// The `error` of RFC 6749 and RFC 8693.
    pub(crate) fn code(&self) -> &'static str {
        match self {
            Self::InvalidRequest(_) | Self::TooLarge(_) => "invalid_request",
            Self::InvalidTarget(_) => "invalid_target",
            Self::InvalidScope => "invalid_scope",
            Self::UnsupportedGrantType => "unsupported_grant_type",
            Self::Throttled | Self::Unavailable(_) => "temporarily_unavailable",
        }
    }
}

impl Authority {
    pub fn new(backend: Arc<dyn Backend>, options: Options) -> Arc<Self> {
        Arc::new(Self {
            set: RwLock::default(),
            backend,
            options,
            requests: Requests::new(options.rate),
            reviews: Semaphore::new(CONCURRENT_REVIEWS),
            anonymous_records: Rate::new(1, Span::minutes(1)),
            refusal_records: Rate::new(1, Span::minutes(10)),
            unrecorded: AtomicU64::new(0),
            granted: AtomicU64::new(0),
            refused: AtomicU64::new(0),
        })
    }

    /// Requests see the set as it was or as it becomes, never in between.
    pub fn swap(&self, change: impl FnOnce(&mut Set)) {
        change(Arc::make_mut(&mut self.set.write()));
    }

    pub(crate) fn set(&self) -> Arc<Set> {
        self.set.read().clone()
    }

    pub fn counts(&self) -> Counts {
        Counts {
            issuers: self.set().len() as u64,
            granted: self.granted.load(Relaxed),
            refused: self.refused.load(Relaxed),
        }
    }

    /// Signs a token for an account whose identity the caller has established, if the domain grants it every
    /// audience, and records the decision. It ends at `latest` or sooner.
    pub fn issue(
        &self,
        domain: &Key,
        channel: Channel,
        account: &Key,
        audiences: &[Name],
        latest: Time,
    ) -> Result<Token, Denial> {
        let record = |decision| {
            let (domain, account, audiences) = (domain.clone(), Some(account.clone()), audiences.to_vec());
            self.backend.record(TokenRecord { domain, channel, account, audiences, decision });
        };
        match self.sign(domain, account, audiences, latest) {
            Ok((token, decision)) => {
                self.granted.fetch_add(1, Relaxed);
                record(decision);
                Ok(token)
            }
            Err(denial) => {
                if let Some(decision) = self.refusal(&denial, &self.refusal_records) {
                    record(decision);
                }
                Err(denial)
            }
        }
    }

    pub(crate) fn refuse_anonymous(&self, domain: &Key, channel: Channel, denial: &Denial) {
        if let Some(decision) = self.refusal(denial, &self.anonymous_records) {
            let domain = domain.clone();
            self.backend.record(TokenRecord { domain, channel, account: None, audiences: Vec::new(), decision });
        }
    }

    /// Counts it, and gives what to record if `rate` has room.
    fn refusal(&self, denial: &Denial, rate: &Rate) -> Option<TokenDecision> {
        self.refused.fetch_add(1, Relaxed);
        if !rate.admits(self.backend.now()) {
            self.unrecorded.fetch_add(1, Relaxed);
            return None;
        }
        let unrecorded = self.unrecorded.swap(0, Relaxed);
        Some(TokenDecision::Refused { error: denial.code().into(), why: denial.to_string().into(), unrecorded })
    }

    fn sign(
        &self,
        domain: &Key,
        account: &Key,
        audiences: &[Name],
        latest: Time,
    ) -> Result<(Token, TokenDecision), Denial> {
        let title = format!("FederationDomain '{domain}'");
        let unavailable = |why| Denial::Unavailable(format!("{title} {why}"));
        let provider =
            self.set().named(&domain.name).cloned().ok_or_else(|| unavailable("does not exist or is not served"))?;
        let claim = &provider.claim;
        if audiences.is_empty() {
            return Err(Denial::InvalidTarget(format!("a token from {title} needs an audience")));
        }
        if let Some(audience) = audiences.iter().find(|audience| !is_granted(&claim.grants, account, audience)) {
            return Err(Denial::InvalidTarget(format!(
                "{TOKEN_GRANTS} of {title} does not grant ServiceAccount '{account}' the audience '{}'",
                audience.escape_default()
            )));
        }
        if audiences.iter().any(|audience| Url::check(audience).address == claim.address) {
            return Err(Denial::InvalidTarget("an issuer makes no token for its own audience".into()));
        }
        let key = &provider.keys.as_ref().ok_or_else(|| unavailable("has no signing key"))?.active;

        let now = self.backend.now().whole();
        let (expires, id) = (latest.min(now + self.options.token_lifetime).whole(), uuid::Uuid::new_v4().to_string());
        if expires <= now {
            return Err(Denial::InvalidRequest("subject_token has expired".into()));
        }
        let claims = json!({
            "iss": claim.issuer,
            "sub": format!("system:serviceaccount:{}:{}", account.namespace, account.name),
            "aud": if let [only] = audiences { json!(only) } else { json!(audiences) },
            "iat": now.seconds(),
            "nbf": now.seconds(),
            "exp": expires.seconds(),
            "jti": id,
            "namespace": account.namespace,
            "service_account": account.name,
        });
        let jwt = Zeroizing::new(key.sign(&claims).map_err(|error| Denial::Unavailable(error.to_string()))?);
        let decision = TokenDecision::Granted { id: id.into(), kid: key.public.kid.clone(), expires };
        Ok((Token { jwt, lifetime: expires - now }, decision))
    }
}

/// Those that [`Authority::sign`] writes.
pub(crate) const CLAIMS: [&str; 9] = ["iss", "sub", "aud", "iat", "nbf", "exp", "jti", "namespace", "service_account"];
