//! FederationDomains as live issuers.

mod relying_parties;
mod statuses;

use std::ops::{ControlFlow, Deref};

use bursar_api::federation_domain::{API_VERSION, TOKEN_GRANTS};
use bursar_decisions::{
    issuers::TokenRecord,
    record::{self, Entry, Header},
};
use bursar_testbed::{Authority, Identity, block_on, eventually, free_port};
use serde_json::{Value, json};

use crate::harness::{ES, Scene, VAULT};

const KIND: &str = "FederationDomain";

/// Where an issuer is to be served, and the CA of its certificate.
struct Site {
    port: u16,
    ca: Authority,
}

/// A scene whose domain `main` grants the account `web` the audience `relying`.
struct Issuing {
    scene: Scene,
    site: Site,
}

impl Site {
    fn new() -> Self {
        Self { port: free_port(), ca: Authority::new("issuer") }
    }

    fn url(&self, path: &str) -> String {
        format!("https://localhost:{}/{path}", self.port)
    }

    fn flag(&self) -> String {
        format!("--issuer-addr=127.0.0.1:{}", self.port)
    }

    /// Sends to the replica at `port`, on a new connection. Also returns the certificate that it showed.
    fn call(&self, port: u16, path: &str, form: &[(&str, &str)]) -> (u16, Value, Vec<u8>) {
        let ca = reqwest::Certificate::from_pem(self.ca.cert().as_bytes()).unwrap();
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([ca]).tls_info(true);
        let client = client.resolve("localhost", ([127, 0, 0, 1], port).into()).build().unwrap();
        let url = format!("https://localhost:{port}/{path}");
        let request = if form.is_empty() { client.get(url) } else { client.post(url).form(form) };
        block_on(async {
            let response = request.header("host", format!("localhost:{}", self.port)).send().await.unwrap();
            let shown =
                response.extensions().get::<reqwest::tls::TlsInfo>().unwrap().peer_certificate().unwrap().to_vec();
            (response.status().as_u16(), response.json().await.unwrap_or_default(), shown)
        })
    }

    fn get(&self, path: &str) -> (u16, Value) {
        let (status, body, _) = self.call(self.port, path, &[]);
        (status, body)
    }

    fn exchange(&self, port: u16, subject_token: &str, audience: &str) -> (u16, Value) {
        let form = [
            ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
            ("subject_token_type", "urn:ietf:params:oauth:token-type:jwt"),
            ("subject_token", subject_token),
            ("audience", audience),
        ];
        let (status, body, _) = self.call(port, "main/oauth2/token", &form);
        (status, body)
    }

    fn token(&self, port: u16, subject_token: &str) -> String {
        let (status, answer) = self.exchange(port, subject_token, "relying");
        assert_eq!(status, 200, "{answer}");
        answer["access_token"].as_str().unwrap().into()
    }

    /// Mounts Vault's JWT auth at `mount`, with a role `web` that may read everything.
    fn enrol_with_vault(&self, mount: &str, domain: &str, namespace: &str) {
        VAULT.post(&format!("sys/auth/{mount}"), json!({"type": "jwt"}));
        let config = json!({"oidc_discovery_url": self.url(domain), "oidc_discovery_ca_pem": self.ca.cert()});
        VAULT.post(&format!("auth/{mount}/config"), config);
        VAULT.post("sys/policies/acl/issued", json!({"policy": r#"path "secret/*" { capabilities = ["read"] }"#}));
        let role = json!({
            "role_type": "jwt",
            "user_claim": "sub",
            "bound_audiences": ["relying", "vault"],
            "bound_subject": format!("system:serviceaccount:{namespace}:web"),
            "token_policies": ["issued"],
        });
        VAULT.post(&format!("auth/{mount}/role/web"), role);
    }
}

fn tls_secret(namespace: &str, name: &str, Identity { cert, key }: &Identity) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": namespace}, "stringData": {"tls.crt": cert, "tls.key": key}})
}

impl Deref for Issuing {
    type Target = Scene;

    fn deref(&self) -> &Scene {
        &self.scene
    }
}

impl Issuing {
    fn start(scene: Scene, site: Site, flags: &[&str]) -> Self {
        let mut this = Self { scene, site };
        this.scene.start(&[flags, &[&this.site.flag()]].concat());
        this.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}");
        this.apply_value(tls_secret(&this.namespace, "tls", &this.site.ca.server()));
        this.add("main", &this.site.url("main"), "tls");
        this.await_says("main", "Ready", "True", "");
        this
    }

    fn add(&self, name: &str, issuer: &str, secret: &str) {
        let spec = json!({"issuer": issuer, "tls": {"secretName": secret}});
        let metadata = json!({"name": name, "namespace": self.namespace, "annotations": self.grants("relying")});
        self.apply_value(json!({"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "spec": spec}));
    }

    fn grants(&self, audience: &str) -> Value {
        json!({TOKEN_GRANTS: format!("- {{namespace: {}, serviceAccount: web, audiences: [{audience}]}}", self.namespace)})
    }

    fn grant(&self, audience: &str) {
        self.edit(KIND, "main", json!({"metadata": {"annotations": self.grants(audience)}}));
    }

    fn account_token(&self, account: &str, audiences: &[&str]) -> String {
        let path = self.path("v1", "ServiceAccount", &self.namespace, &format!("{account}/token"));
        let answer = self.request("POST", &path, json!({"spec": {"audiences": audiences}})).expect("get a token");
        answer["status"]["token"].as_str().unwrap().into()
    }

    fn subject_token(&self) -> String {
        self.account_token("web", &[&self.site.url("main")])
    }

    /// Waits for a condition that is about the present generation, and returns the whole status.
    #[track_caller]
    fn await_says(&self, name: &str, r#type: &str, holds: &str, text: &str) -> Value {
        eventually(&format!("{name} to say {type} {holds} {text}"), || {
            let domain = self.object(KIND, name).unwrap();
            let says_so = domain["status"]["conditions"].as_array().into_iter().flatten().any(|it| {
                (it["type"] == r#type && it["status"] == holds && it["message"].as_str().unwrap().contains(text))
                    && it["observedGeneration"] == domain["metadata"]["generation"]
            });
            if says_so { Ok(domain["status"].clone()) } else { Err(domain["status"].to_string()) }
        })
    }

    /// Stops the daemon, makes sure that it emitted none of `secrets`, and returns its records of tokens.
    fn finish(&mut self, secrets: &[&str]) -> Vec<TokenRecord> {
        self.scene.stop();
        let (mut emitted, mut records) =
            (self.daemons.iter().map(|daemon| daemon.output()).collect::<String>(), Vec::new());
        let log = bursar_storage::Log::read_folder(self.data_dir()).unwrap();
        let visit = |_, bytes: &[u8]| {
            emitted += &String::from_utf8_lossy(bytes);
            if let Entry::Token(record) = record::decode::<Header>(bytes).unwrap().0.entry {
                records.push(*record);
            }
            ControlFlow::Continue(())
        };
        log.scan(0, visit).unwrap();
        assert!(secrets.iter().all(|secret| !emitted.contains(&secret[secret.len() - 32..])), "a secret was emitted");
        records
    }
}
