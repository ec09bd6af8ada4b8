//! Requests to Secret Manager, below one project's `secrets`.

use std::sync::Arc;

use http::Method;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::OnceCell;
use url::Url;

use super::{
    Config,
    google::{self, Google},
};
use crate::{
    Error, Result,
    access::Access,
    login::{Bearer, Lifetime},
    net::{Http, Request, Response, join, tls::Tls},
};

pub(crate) struct Client {
    pub config: Arc<Config>,
    google: Google,
    http: Http,
    bearer: Bearer,
    /// `…/projects/P[/locations/L]/secrets`. The project may have to be asked of the metadata server.
    secrets: OnceCell<Url>,
}

/// The body of a success. A secret or a version that certainly does not exist is `NotFound`.
pub(crate) fn result<'a, T: Deserialize<'a>>(response: &'a Response) -> Result<T> {
    if google::status(response).as_deref() == Some("NOT_FOUND") {
        let body: Value = response.json()?;
        let message = body["error"]["message"].as_str().unwrap_or_default();
        if !["Project", "Location", "Method"].iter().any(|other| message.starts_with(other)) {
            return Err(Error::not_found());
        }
    }
    google::result(response)
}

impl Client {
    pub async fn connect(config: Arc<Config>, access: Access) -> Result<Self> {
        let http = access.http(google::PROVIDER, "Secret Manager", Tls::trusting(access.ca("", None).await?))?;
        Ok(Self { config, google: Google::new(access)?, http, bearer: Bearer::default(), secrets: OnceCell::new() })
    }

    async fn token(&self) -> Result<(String, Lifetime)> {
        self.config.auth.token(&self.google, &self.config.project_id).await
    }

    pub async fn log_in(&self) -> Result<()> {
        self.bearer.header(|| self.token()).await?;
        self.secrets().await.map(drop)
    }

    async fn secrets(&self) -> Result<&Url> {
        self.secrets
            .get_or_try_init(|| async {
                let Config { auth, project_id, location, .. } = &*self.config;
                let cluster = auth.workload_identity.as_ref().map_or("", |identity| &identity.cluster_project_id);
                let project = self.google.project(crate::settings::or(project_id, cluster)).await?;
                let (host, place) = match location.as_str() {
                    "" => ("secretmanager".into(), Vec::new()),
                    location => (format!("secretmanager.{location}.rep"), vec!["locations", location]),
                };
                let path = [&["v1", "projects", &project], place.as_slice(), &["secrets"]].concat();
                join(&self.google.endpoint("secretmanager", &host)?, path)
            })
            .await
    }

    /// A request to `secrets`, or to `path` below it.
    pub async fn request(&self, call: &'static str, method: Method, path: &[&str]) -> Result<Request> {
        Ok(Request::new(call, method, join(self.secrets().await?, path.iter().copied())?).chosen_by_operator())
    }

    pub async fn send(&self, request: Request) -> Result<Response> {
        self.bearer.send(&self.http, request, || self.token()).await
    }
}
