//! What each request is answered with.

use std::{collections::BTreeSet, net::IpAddr, time::Duration};

use bursar_decisions::issuers::Address;
use bytes::Bytes;
use http::{HeaderName, HeaderValue, Method, Request, StatusCode, header};
use http_body_util::Full;
use hyper::body::Incoming;
use serde_json::{Value, json};

use crate::{Authority, Denial, Provider, authority::CLAIMS, exchange};

const DISCOVERY: &str = "/.well-known/openid-configuration";
const JWKS: &str = "/jwks.json";
const TOKEN: &str = "/oauth2/token";

pub type Response = http::Response<Full<Bytes>>;

pub struct Peer {
    pub address: IpAddr,
    /// What it asked for in the handshake.
    pub server_name: Option<String>,
}

pub async fn respond(authority: &Authority, peer: &Peer, request: Request<Incoming>) -> Response {
    let path = request.uri().path();
    if path == "/healthz" {
        return text(StatusCode::OK, "ok");
    }
    let (endpoint, provider) = {
        let set = authority.set();
        let host = request.headers().get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
        let route =
            |endpoint| Some((endpoint, set.at(&Address::of_request(host, path.strip_suffix(endpoint)?)?)?.clone()));
        match [DISCOVERY, JWKS, TOKEN].into_iter().find_map(route) {
            Some(_) if set.certificate(peer.server_name.as_deref()).is_none() => {
                return text(
                    StatusCode::INTERNAL_SERVER_ERROR,
                    "bursar has no TLS serving certificate for this name\n",
                );
            }
            Some(found) => found,
            None => return text(StatusCode::NOT_FOUND, "404 page not found\n"),
        }
    };
    let document = match (endpoint, request.method(), &provider.keys) {
        (TOKEN, &Method::POST, _) => {
            return token(exchange::exchange(authority, &provider, peer.address, request).await);
        }
        (TOKEN, ..) => return try_instead("POST"),
        (DISCOVERY, &Method::GET | &Method::HEAD, _) => discovery(&provider).to_string(),
        (_, &Method::GET | &Method::HEAD, Some(keys)) => keys.jwks(),
        (_, &Method::GET | &Method::HEAD, None) => {
            return text(StatusCode::NOT_FOUND, "JWKS not found for requested issuer\n");
        }
        _ => return try_instead("GET"),
    };
    let seconds = if provider.keys.is_some() { Duration::from(authority.options.cache).as_secs() } else { 0 };
    with(json(StatusCode::OK, document), header::CACHE_CONTROL, &format!("public, max-age={seconds}"))
}

/// There is no login by browser, so no `authorization_endpoint`.
fn discovery(provider: &Provider) -> Value {
    let issuer = &provider.claim.issuer;
    let algorithms: BTreeSet<_> = provider.keys.iter().flat_map(|keys| keys.published()).map(|key| key.alg).collect();
    json!({
        "issuer": issuer,
        "jwks_uri": format!("{issuer}{JWKS}"),
        "token_endpoint": format!("{issuer}{TOKEN}"),
        "grant_types_supported": [exchange::GRANT_TYPE],
        "token_endpoint_auth_methods_supported": ["none"],
        "response_types_supported": ["id_token"],
        "subject_types_supported": ["public"],
        "id_token_signing_alg_values_supported": algorithms,
        "claims_supported": CLAIMS,
    })
}

fn token(result: Result<Value, Denial>) -> Response {
    let response = match result {
        Ok(answer) => json(StatusCode::OK, answer.to_string()),
        Err(denial) => {
            // The characters that RFC 6749 allows in a description.
            let description =
                denial.to_string().replace('"', "'").replace(|c| c == '\\' || !matches!(c, ' '..='~'), "?");
            let body = json!({"error": denial.code(), "error_description": description}).to_string();
            match denial {
                // The rest of the body goes unread, so the connection is of no more use.
                Denial::TooLarge(_) => with(json(StatusCode::PAYLOAD_TOO_LARGE, body), header::CONNECTION, "close"),
                Denial::Throttled => with(json(StatusCode::TOO_MANY_REQUESTS, body), header::RETRY_AFTER, "1"),
                Denial::Unavailable(_) => json(StatusCode::SERVICE_UNAVAILABLE, body),
                _ => json(StatusCode::BAD_REQUEST, body),
            }
        }
    };
    with(with(response, header::CACHE_CONTROL, "no-store"), header::PRAGMA, "no-cache")
}

fn try_instead(method: &str) -> Response {
    with(text(StatusCode::METHOD_NOT_ALLOWED, format!("Method not allowed (try {method})\n")), header::ALLOW, method)
}

fn text(status: StatusCode, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    with(with(response, header::CONTENT_TYPE, "text/plain; charset=utf-8"), header::X_CONTENT_TYPE_OPTIONS, "nosniff")
}

fn json(status: StatusCode, body: String) -> Response {
    with(text(status, body), header::CONTENT_TYPE, "application/json")
}

fn with(mut response: Response, name: HeaderName, value: &str) -> Response {
    response.headers_mut().insert(name, HeaderValue::from_str(value).expect("no header holds outside input"));
    response
}
