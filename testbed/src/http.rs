//! Blocking JSON requests to one server.

use std::time::Duration;

use serde_json::Value;

use crate::block_on;

#[derive(Debug)]
pub struct Response {
    pub code: u16,
    /// A body that is not JSON is a string here, and an empty one is null.
    pub body: Value,
}

impl Response {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.code)
    }

    /// The body of a success.
    #[track_caller]
    pub fn expect(self, what: &str) -> Value {
        assert!(self.is_success(), "cannot {what}: {} {}", self.code, self.body);
        self.body
    }
}

pub struct Client {
    client: reqwest::Client,
    url: String,
    token: String,
}

impl Client {
    pub fn new(url: &str, token: &str, ca: Option<&str>) -> Self {
        let roots = ca.map(|pem| reqwest::Certificate::from_pem(pem.as_bytes()).expect("the CA is PEM"));
        let builder = reqwest::Client::builder().no_proxy().tls_certs_only(roots).timeout(Duration::from_secs(90));
        Self { client: builder.build().expect("a client can be built"), url: url.into(), token: token.into() }
    }

    pub fn is_ok(&self, path: &str) -> bool {
        self.try_send("GET", path, "", &Value::Null).is_ok_and(|response| response.is_success())
    }

    /// A null body is none.
    pub fn send(&self, method: &str, path: &str, content_type: &str, body: &Value) -> Response {
        self.try_send(method, path, content_type, body).unwrap_or_else(|error| panic!("{method} {path}: {error:?}"))
    }

    fn try_send(&self, method: &str, path: &str, content_type: &str, body: &Value) -> reqwest::Result<Response> {
        let method = method.parse().expect("the method is valid");
        let mut request = self.client.request(method, format!("{}{path}", self.url)).bearer_auth(&self.token);
        if !body.is_null() {
            request = request.header("content-type", content_type).body(body.to_string());
        }
        block_on(async {
            let response = request.send().await?;
            let (code, text) = (response.status().as_u16(), response.text().await?);
            let body = serde_json::from_str(&text).unwrap_or_else(|_| (!text.is_empty()).then_some(text).into());
            Ok(Response { code, body })
        })
    }
}

/// Over plain HTTP. The status and the body; the status is 0 if nothing answers.
pub fn http_get(url: &str) -> (u16, String) {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().expect("make a client");
    block_on(async {
        match client.get(url).send().await {
            Ok(response) => (response.status().as_u16(), response.text().await.unwrap_or_default()),
            Err(error) => (0, error.to_string()),
        }
    })
}
