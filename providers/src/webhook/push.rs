//! Pushing to a webhook. It has no marker, and no way to compare: every push is a request.

use async_trait::async_trait;
use bursar_api::push_secret::UpdatePolicy;
use http::Method;

use super::{Webhook, client::Variables};
use crate::{
    Error, Result,
    push::{Mode, Push, Pushed, Remote, Removed, Writer, text},
};

#[async_trait]
impl Writer for Webhook {
    async fn push(&self, push: &Push, mode: Mode) -> Result<Vec<Pushed>> {
        let (part, config) = (push.only_part()?, &self.client.config);
        // The store's own method is the one that writes, so it cannot be the one that looks.
        if push.update == UpdatePolicy::IfNotExists && self.ask(Method::GET, &push.remote).await? {
            return Ok(vec![Pushed::Spared]);
        }
        let value = part.value()?;
        let as_text = text(&value, "a template's variable");
        let as_text = if config.body.is_empty() { as_text.unwrap_or_default() } else { as_text? };
        let variables = self.push_variables(&push.remote, as_text);
        if !config.body.is_empty() && variables.get(&push.remote.key).is_none_or(|held| held != as_text) {
            return Err(Error::misconfigured(
                "the remote key is the name of a variable, so the body cannot get its value",
            ));
        }
        let mut request = self.client.request(config.method(Method::POST)?, variables).await?;
        if config.body.is_empty() {
            request.body = value.expose().to_vec().into();
        }
        if mode == Mode::Write {
            let response = self.client.send(request).await?;
            if !response.status.is_success() {
                return Err(response.failure(None));
            }
        }
        Ok(vec![Pushed::Written])
    }

    async fn remove(&self, remote: &Remote, _: &[String]) -> Result<Removed> {
        Ok(if self.ask(Method::DELETE, remote).await? { Removed::Deleted } else { Removed::Absent })
    }
}

impl Webhook {
    /// Those of a read too, so that one URL can serve both. The value goes by the name of its remote key, unless that
    /// would put it where another variable goes, such as the URL.
    fn push_variables(&self, remote: &Remote, value: &str) -> Variables {
        let mut variables = self.variables(&remote.key, "", "");
        variables.extend([("remoteKey".into(), remote.key.clone()), ("secretKey".into(), remote.secret_key.clone())]);
        variables.entry(remote.key.clone()).or_insert_with(|| value.into());
        variables
    }

    /// Sends a request with no body, and says whether there was such a secret.
    async fn ask(&self, method: Method, remote: &Remote) -> Result<bool> {
        let mut request = self.client.request(method, self.push_variables(remote, "")).await?;
        request.body = Default::default();
        let response = self.client.send(request.repeatable()).await?;
        match response.status.as_u16() {
            200..300 => Ok(true),
            404 => Ok(false),
            _ => Err(response.failure(None)),
        }
    }
}
