//! Renders a webhook's request and sends it.

use std::sync::{Arc, LazyLock};

use bursar_api::{SecretValue, meta::StringMap};
use bursar_templates::Renderer;
use http::Method;
use serde_json::{Map, Value};
use url::Url;

use super::{Config, ntlm::Ntlm};
use crate::{
    Error, Result,
    access::{Access, Object},
    net::{Http, Request, Response, escape, header_name, header_value, parse_url, tls::Tls},
    settings::KeyRef,
};

const LABEL: &str = "external-secrets.io/type";

static RENDERER: LazyLock<Renderer> = LazyLock::new(Renderer::default);

/// What templates see as `.remoteRef`. They are data, and never become template text.
pub(crate) type Variables = StringMap;

#[derive(Clone)]
pub(crate) struct Client {
    pub config: Arc<Config>,
    pub http: Http,
    /// The keys of `secrets`, by the name that templates use.
    secrets: Arc<Map<String, Value>>,
    ntlm: Option<Arc<Ntlm>>,
}

/// Whoever can write a store can send a Secret anywhere, so only Secrets that are labelled for it can be used.
async fn labelled(access: &Access, reference: &KeyRef) -> Result<Object> {
    let secret = access.secret(reference).await?;
    if secret.metadata.labels.get(LABEL).is_none_or(|value| value != "webhook") {
        return Err(Error::misconfigured(format!("{} lacks the label {LABEL}: webhook", secret.title)));
    }
    Ok(secret)
}

impl Client {
    pub async fn connect(config: Arc<Config>, access: &Access) -> Result<Self> {
        let mut secrets = Map::new();
        for named in &config.secrets {
            let secret = labelled(access, &named.secret_ref).await?;
            let group = secrets.entry(&named.name).or_insert_with(|| Map::new().into());
            for key in secret.data.keys() {
                match secret.text(key) {
                    Ok(text) => group[key] = text.into(),
                    Err(binary) if config.request_templates().any(|template| template.contains(key)) => {
                        return Err(binary);
                    }
                    Err(_) => {}
                }
            }
        }
        let mut ntlm = None;
        if let Some(settings) = &config.auth.ntlm {
            let (user, password) = (&settings.username_secret, &settings.password_secret);
            let (users, passwords) = (labelled(access, user).await?, labelled(access, password).await?);
            ntlm = Some(Arc::new(Ntlm::new(users.token(&user.key)?, passwords.text(&password.key)?)));
        }
        let tls = Tls::trusting(access.ca(&config.ca_bundle, config.ca_provider.as_ref()).await?);
        let mut http = access.http("Webhook", "the webhook", tls)?;
        http.timeout = config.timeout()?.unwrap_or(http.timeout);
        Ok(Self { config, http, secrets: Arc::new(secrets), ntlm })
    }

    fn render(&self, field: &str, template: &str, variables: &Variables) -> Result<SecretValue> {
        if !template.contains("{{") {
            return Ok(SecretValue::new(template));
        }
        let mut data = (*self.secrets).clone();
        if !variables.is_empty() {
            data.insert("remoteRef".into(), variables.clone().into_iter().collect());
        }
        RENDERER
            .text(template.as_bytes(), &data.into())
            .map_err(|error| Error::misconfigured(format!("{field}: {error}")))
    }

    fn render_text(&self, field: &str, template: &str, variables: &Variables) -> Result<String> {
        let rendered = self.render(field, template, variables)?;
        str::from_utf8(rendered.expose())
            .map(Into::into)
            .map_err(|_| Error::misconfigured(format!("{field} is not text")))
    }

    /// Variables are query-escaped here, and nowhere else.
    pub fn url(&self, variables: &Variables) -> Result<Url> {
        let escaped = variables.iter().map(|(name, value)| (name.clone(), escape(value).replace("%20", "+")));
        let text = self.render_text("url", &self.config.url, &escaped.collect())?;
        // Parsing would resolve these, and so let a key climb out of the path that the store gives it.
        let path = text.split(['?', '#']).next().unwrap_or_default().to_ascii_lowercase().replace("%2e", ".");
        if path.split(['/', '\\']).any(|segment| matches!(segment.trim(), "." | "..")) {
            return Err(Error::misconfigured("url holds a \".\" or \"..\" segment"));
        }
        parse_url("url", &text)
    }

    pub fn json_path(&self, variables: &Variables) -> Result<String> {
        self.render_text("result.jsonPath", &self.config.result.json_path, variables)
    }

    /// Renders on another thread, because a template can take long.
    pub async fn request(&self, method: Method, variables: Variables) -> Result<Request> {
        let client = self.clone();
        let rendering = tokio::task::spawn_blocking(move || {
            let mut request = Request::new("HTTPRequest", method, client.url(&variables)?);
            request.body = client.render("body", &client.config.body, &variables)?.expose().to_vec().into();
            for (name, template) in &client.config.headers {
                let field = format!("headers.{name}");
                let value = header_value(&field, client.render(&field, template, &variables)?.expose())?;
                request.headers.append(header_name(name)?, value);
            }
            Ok(request)
        });
        rendering.await.unwrap_or_else(|_| Err(Error::unavailable("rendering the request was interrupted")))
    }

    pub async fn send(&self, request: Request) -> Result<Response> {
        match &self.ntlm {
            Some(ntlm) => ntlm.send(&self.http, request).await,
            None => self.http.send(&request).await,
        }
    }
}
