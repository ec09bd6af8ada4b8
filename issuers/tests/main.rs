//! The server on a real socket, with a stand-in for the cluster. `jsonwebtoken` judges the keys and tokens.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail the test")]

mod exchange;
mod keys;
mod serving;

use std::{
    net::{SocketAddr, TcpListener},
    sync::Arc,
};

use async_trait::async_trait;
use base64::prelude::*;
use bursar_api::{SecretData, SecretValue, federation_domain::TokenGrant};
use bursar_decisions::{
    Key, Span, Time,
    issuers::{Algorithm, Claim, TokenRecord, Url},
};
use bursar_issuers::{Authority, Backend, KeySet, Listener, Options, Provider, Review, ServingCertificate};
use bursar_testbed::Identity;
use jsonwebtoken::{DecodingKey, Validation, jwk::JwkSet};
use parking_lot::Mutex;
use serde_json::{Value, json};

const NOW: i64 = 4_000_000_000;
const ACCOUNT: &str = "system:serviceaccount:shop:web";
const OPTIONS: Options =
    Options { token_lifetime: Span::minutes(10), cache: Span::minutes(5), rate: 1000, connections: 100 };

/// A token's third part says how its review ends.
#[derive(Default)]
struct Cluster {
    records: Mutex<Vec<TokenRecord>>,
    elapsed: Mutex<Span>,
}

#[async_trait]
impl Backend for Cluster {
    async fn review(&self, token: &str, audience: &str) -> Result<Review, String> {
        let accept = |username: &str, audience: &str| {
            Ok(Review::Authenticated { username: username.into(), audiences: vec![audience.into()] })
        };
        match token.rsplit('.').next().unwrap() {
            "good" => accept(ACCOUNT, audience),
            "stranger" => accept("system:serviceaccount:other:web", audience),
            "human" => accept("alice", audience),
            "unbound" => accept(ACCOUNT, "https://kubernetes.default.svc"),
            "outage" => Err("the API server is unavailable".into()),
            _ => Ok(Review::Rejected),
        }
    }

    fn record(&self, record: TokenRecord) {
        self.records.lock().push(record);
    }

    fn now(&self) -> Time {
        Time::from_seconds(NOW) + *self.elapsed.lock()
    }
}

struct Server {
    authority: Arc<Authority>,
    cluster: Arc<Cluster>,
    address: SocketAddr,
    ca: bursar_testbed::Authority,
    listener: Listener,
}

impl Server {
    /// Serves `https://a.test/one`, which grants `shop/web` the audience `vault`, with a certificate for `a.test`.
    fn start(options: Options) -> Self {
        let (socket, cluster) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Cluster>::default());
        let (address, authority) = (socket.local_addr().unwrap(), Authority::new(cluster.clone(), options));
        let listener = Listener::serve(socket, authority.clone()).unwrap();
        let server = Self { authority, cluster, address, ca: bursar_testbed::Authority::new("ca"), listener };
        server.put("one", "https://a.test/one", Some(new_keys(Algorithm::ES256)));
        server.certify("a.test", "a.test");
        server
    }

    fn put(&self, name: &str, issuer: &str, keys: Option<KeySet>) {
        let audiences = vec!["vault".into(), issuer.into(), "https://a.test/two".into()];
        let claim = Claim {
            issuer: issuer.into(),
            address: Url::check(issuer).address,
            valid: true,
            tls_secret: None,
            grants: [TokenGrant { namespace: "shop".into(), service_account: "web".into(), audiences }].into(),
            keys: None,
            authority: 0,
            revision: 0,
        };
        let provider = Provider { domain: Key::new("bursar", name), claim: claim.into(), keys };
        self.authority.swap(|set| set.put_provider(name.into(), Some(provider)));
    }

    fn certify(&self, slot: &str, host: &str) {
        let (certificate, _) = ServingCertificate::parse(&tls_data(&self.ca.server_for(&[host]))).unwrap();
        self.authority.swap(|set| set.put_certificate(slot.into(), Some(certificate)));
    }

    fn client(&self) -> reqwest::ClientBuilder {
        let ca = reqwest::Certificate::from_pem(self.ca.cert().as_bytes()).unwrap();
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([ca]);
        client.resolve("a.test", self.address).resolve("b.test", self.address)
    }

    async fn get(&self, url: &str) -> (u16, String) {
        let response = self.client().build().unwrap().get(url).send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    }
}

fn new_keys(algorithm: Algorithm) -> KeySet {
    KeySet::generate(algorithm, || Time::from_seconds(NOW)).unwrap()
}

fn tls_data(identity: &Identity) -> SecretData {
    [("tls.crt".into(), SecretValue::new(&*identity.cert)), ("tls.key".into(), SecretValue::new(&*identity.key))].into()
}

fn subject_token(claims: Value, review: &str) -> String {
    format!("e30.{}.{review}", BASE64_URL_SAFE_NO_PAD.encode(claims.to_string()))
}

fn usual_token(review: &str) -> String {
    subject_token(json!({"aud": ["https://a.test/one"], "exp": NOW + 3600}), review)
}

/// The claims of a token for `vault`, if a key in `jwks` signed it.
fn verify(token: &str, jwks: &str) -> Option<Value> {
    let (header, jwks) = (jsonwebtoken::decode_header(token).unwrap(), serde_json::from_str::<JwkSet>(jwks).unwrap());
    let key = DecodingKey::from_jwk(jwks.find(&header.kid?)?).unwrap();
    let mut validation = Validation::new(header.alg);
    validation.set_audience(&["vault"]);
    Some(jsonwebtoken::decode(token, &key, &validation).ok()?.claims)
}
