//! A proxy on loopback between one daemon and the API server, which can throttle and can lose watches.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use axum::{
    Router,
    body::{Body, Bytes},
    response::{IntoResponse, Response},
};
use base64::prelude::*;
use futures::{StreamExt, future::pending, stream};
use http::{HeaderMap, Method, StatusCode, Uri};
use serde_json::{Value, json};

use crate::harness::{Scene, serve};

pub struct Proxy {
    /// Zero is none.
    pub throttle_one_in: AtomicUsize,
    pub throttled: AtomicUsize,
    requests: AtomicUsize,
    /// Answers to the requests before this one get no further bytes, and no end.
    silent_before: AtomicUsize,
    client: reqwest::Client,
    server: String,
}

impl Proxy {
    /// The scene's daemons go through it from now on, as the same user.
    pub fn put_before(scene: &mut Scene) -> Arc<Self> {
        let mut kubeconfig: Value = serde_json::from_slice(&std::fs::read(&scene.kubeconfig).unwrap()).unwrap();
        let user = kubeconfig["users"][0]["user"].take();
        let pem = ["client-certificate-data", "client-key-data"]
            .map(|field| BASE64_STANDARD.decode(user[field].as_str().unwrap()).unwrap());
        let client = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([reqwest::Certificate::from_pem(scene.ca().as_bytes()).unwrap()])
            .identity(reqwest::Identity::from_pem(&pem.concat()).unwrap());
        let proxy = Arc::new(Self {
            throttle_one_in: 0.into(),
            throttled: 0.into(),
            requests: 0.into(),
            silent_before: 0.into(),
            client: client.build().unwrap(),
            server: scene.url().into(),
        });
        let shared = proxy.clone();
        let relay = move |method, uri, headers, body| shared.clone().relay(method, uri, headers, body);
        kubeconfig["clusters"][0]["cluster"] = json!({"server": serve(Router::new().fallback(relay))});
        kubeconfig["users"][0]["user"] = json!({});
        scene.kubeconfig = scene.scratch.write("proxied-kubeconfig", kubeconfig.to_string());
        proxy
    }

    /// As when a load balancer forgets its connections and tells nobody.
    pub fn silence_open_watches(&self) {
        self.silent_before.store(self.requests.load(Relaxed), Relaxed);
    }

    async fn relay(self: Arc<Self>, method: Method, uri: Uri, mut headers: HeaderMap, body: Bytes) -> Response {
        let number = self.requests.fetch_add(1, Relaxed);
        if number.checked_rem(self.throttle_one_in.load(Relaxed)) == Some(0) {
            self.throttled.fetch_add(1, Relaxed);
            return (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")], "Too many requests").into_response();
        }
        headers.remove("host");
        let request = self.client.request(method, format!("{}{uri}", self.server)).headers(headers).body(body);
        let Ok(answer) = request.send().await else { return StatusCode::BAD_GATEWAY.into_response() };
        let (status, is_watch) = (answer.status(), uri.query().is_some_and(|query| query.contains("watch=true")));
        let chunks = answer.bytes_stream().chain(stream::once(async { Ok(Bytes::new()) })).then(move |chunk| {
            let is_silent = is_watch && number < self.silent_before.load(Relaxed);
            async move { if is_silent { pending().await } else { chunk } }
        });
        (status, Body::from_stream(chunks)).into_response()
    }
}
