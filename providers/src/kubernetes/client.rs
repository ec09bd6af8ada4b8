//! Requests to an API server under the store's identity, never the operator's.

use std::time::Duration;

use bursar_api::meta::Metadata;
use http::{Method, StatusCode};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::{
    config::{Auth, Config},
    kubeconfig,
};
use crate::{
    Document, Error, Result,
    access::Access,
    login::{Bearer, Lifetime},
    net::{Http, Request, Response, join, tls::Tls},
    settings::{AccountRef, KeyRef, check_name},
};

const TOKEN_LIFETIME: Duration = Duration::from_secs(3600);

pub(crate) struct Client {
    pub access: Access,
    http: Http,
    url: Url,
    /// `None` when a client certificate is the identity.
    source: Option<TokenSource>,
    bearer: Bearer,
}

enum TokenSource {
    Inline(String),
    Secret(KeyRef),
    Account(AccountRef),
}

pub(crate) fn failure(response: &Response) -> Error {
    response.failure(None)
}

impl Client {
    pub async fn connect(config: &Config, access: Access) -> Result<Self> {
        let (url, tls, source) = if let Some(reference) = &config.auth_ref {
            let parsed = kubeconfig::parse(&access.text(reference).await?);
            let mut parsed = parsed.map_err(|error| error.during("the kubeconfig in authRef"))?;
            parsed.tls.roots.extend(access.ca("", None).await?);
            (parsed.url, parsed.tls, parsed.token.map(TokenSource::Inline))
        } else {
            let mut tls = Tls::trusting(access.ca(&config.server.ca_bundle, config.server.ca_provider.as_ref()).await?);
            let source = match &config.auth {
                Some(Auth { token: Some(token), .. }) => Some(TokenSource::Secret(token.bearer_token.clone())),
                Some(Auth { cert: Some(cert), .. }) => {
                    tls.identity = Some(access.client_identity(&cert.client_cert, &cert.client_key).await?);
                    None
                }
                other => other.as_ref().and_then(|auth| auth.service_account.clone()).map(TokenSource::Account),
            };
            (config.url()?, tls, source)
        };
        let http = access.http("Kubernetes", "the API server", tls)?;
        Ok(Self { access, http, url, source, bearer: Bearer::default() })
    }

    async fn token(&self, source: &TokenSource) -> Result<(String, Lifetime)> {
        Ok(match source {
            TokenSource::Inline(token) => (token.clone(), Lifetime::endless()),
            TokenSource::Secret(reference) => (self.access.token(reference).await?, Lifetime::endless()),
            TokenSource::Account(account) => {
                (self.access.account_token(account, &[], TOKEN_LIFETIME).await?, Lifetime::of(TOKEN_LIFETIME))
            }
        })
    }

    pub async fn log_in(&self) -> Result<()> {
        let Some(source) = &self.source else { return Ok(()) };
        self.bearer.header(|| self.token(source)).await.map(drop)
    }

    pub fn request(&self, call: &'static str, method: Method, segments: &[&str]) -> Result<Request> {
        Ok(Request::new(call, method, join(&self.url, segments.iter().copied())?))
    }

    /// A request for one Secret, or for a namespace's collection.
    pub fn secrets(&self, call: &'static str, method: Method, namespace: &str, name: Option<&str>) -> Result<Request> {
        let mut segments = vec!["api", "v1", "namespaces", check_name(namespace)?, "secrets"];
        segments.extend(name.map(check_name).transpose()?);
        self.request(call, method, &segments)
    }

    pub async fn send(&self, request: Request) -> Result<Response> {
        match &self.source {
            Some(source) => self.bearer.send(&self.http, request, || self.token(source)).await,
            None => self.http.send(&request).await,
        }
    }

    /// The whole Secret, with its resourceVersion as the version.
    pub async fn get_secret(&self, namespace: &str, name: &str) -> Result<Document> {
        #[derive(Deserialize)]
        struct Secret {
            metadata: Metadata,
        }
        let response = self.send(self.secrets("GetSecret", Method::GET, namespace, Some(name))?).await?;
        // A wrong URL gets a 404 too, but one that names no Secret.
        if response.status == StatusCode::NOT_FOUND && response.json::<Value>()?["details"]["kind"] == "secrets" {
            return Err(Error::not_found());
        }
        let Secret { metadata } = response.success()?;
        if metadata.name != name {
            return Err(response.nonsense());
        }
        Ok(Document::new(response.body, Some(metadata.resource_version)))
    }
}
