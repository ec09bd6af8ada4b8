//! A server that stands for every provider, and puts values wherever one could.

use std::{collections::BTreeSet, sync::Arc};

use axum::{
    Router,
    body::Bytes,
    response::{IntoResponse, Response},
};
use http::{HeaderMap, StatusCode, Uri};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::harness::serve;

pub const STATUSES: [&str; 6] = ["200", "302", "400", "403", "404", "500"];
pub const IN_AN_ANSWER: &str = "canary-in-an-answer";
/// What Vault, OAuth and STS logins are given, each of which must come back with a later request.
pub const GRANTED: [&str; 3] = ["canary-granted-by-vault", "canary-granted-by-oauth", "canary-granted-by-sts"];
pub const SESSION_KEY: &str = "canary-key-of-a-session";

pub struct Hostile {
    pub url: String,
    /// The tokens that it was sent, in headers, forms and JSON.
    pub tokens: Arc<Mutex<BTreeSet<String>>>,
}

impl Hostile {
    pub fn start() -> Self {
        let tokens = Arc::<Mutex<BTreeSet<_>>>::default();
        let kept = tokens.clone();
        let url = serve(Router::new().fallback(async move |uri: Uri, headers: HeaderMap, body: Bytes| {
            let sent: Value = serde_json::from_slice(&body).unwrap_or_default();
            let form = |name| url::form_urlencoded::parse(&body).find(|(key, _)| key == name).map(|(_, it)| it.into());
            let header = |name| Some(headers.get(name)?.to_str().ok()?.trim_start_matches("Bearer ").to_owned());
            let in_headers = ["authorization", "x-vault-token", "x-amz-security-token"].map(header);
            let in_body = [sent["jwt"].as_str().map(Into::into), form("assertion")];
            kept.lock().extend(in_headers.into_iter().chain(in_body).flatten().filter(|token| !token.contains(' ')));
            grant(uri.path(), form("Action").is_some()).unwrap_or_else(|| echo(&uri, &headers, &body, &sent))
        }));
        Self { url, tokens }
    }

    /// The variables that send the clouds' clients here.
    pub fn endpoints(&self) -> [(&str, &str); 4] {
        let google = ["CLOUDSDK_API_ENDPOINT_OVERRIDES_SECRETMANAGER", "CLOUDSDK_API_ENDPOINT_OVERRIDES_OAUTH2"];
        ["AWS_ENDPOINT_URL", "AZURE_AUTHORITY_HOST", google[0], google[1]].map(|name| (name, &*self.url))
    }
}

fn grant(path: &str, is_for_sts: bool) -> Option<Response> {
    let [vault, oauth, sts] = GRANTED;
    let answer = match path {
        "/v1/auth/granting/login" => {
            json!({"auth": {"client_token": vault, "lease_duration": 3600, "renewable": false}}).to_string()
        }
        _ if path.ends_with("/token") => json!({"access_token": oauth, "expires_in": 3600}).to_string(),
        _ if is_for_sts => format!(
            "<AccessKeyId>session</AccessKeyId><SecretAccessKey>{SESSION_KEY}</SecretAccessKey>\
             <SessionToken>{sts}</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration>"
        ),
        _ => return None,
    };
    Some(answer.into_response())
}

/// Has the status that the request names, and the request itself wherever a backend puts its errors.
fn echo(uri: &Uri, headers: &HeaderMap, body: &[u8], sent: &Value) -> Response {
    let asked = sent["SecretId"].as_str().or(sent["Name"].as_str()).unwrap_or(uri.path());
    let status = STATUSES.into_iter().find(|status| asked.split('/').any(|part| part == *status)).unwrap_or("400");
    let echo = format!("{IN_AN_ANSWER} {uri} {headers:?} {}", body.escape_ascii());
    let error = json!({"status": echo, "code": echo, "message": echo, "innererror": {"code": echo}});
    let answer = json!({
        "kind": "Status", "errors": [echo], "error": error, "message": echo, "reason": echo, "__type": echo, "data": echo,
    });
    let headers = [("location", format!("/{IN_AN_ANSWER}/302")), ("x-amzn-errortype", IN_AN_ANSWER.into())];
    (status.parse::<StatusCode>().unwrap(), headers, answer.to_string()).into_response()
}
