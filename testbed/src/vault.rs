//! A Vault server in dev mode, with KV version 2 at `secret/`.

use std::process::Command;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{Process, Response, Scratch, audit, free_port, http::Client, tool};

const JSON: &str = "application/json";

pub struct Vault {
    process: Mutex<Option<Process>>,
    command: Command,
    client: Client,
    url: String,
    /// The method, path and body of each change made through this handle.
    changes: Mutex<Vec<(String, String, Value)>>,
    scratch: Scratch,
}

impl Vault {
    pub const ROOT_TOKEN: &str = "root";

    pub fn start() -> Self {
        Self::launch(None)
    }

    /// Serves HTTPS with a PEM certificate and key, and asks clients for certificates without requiring one.
    pub fn start_tls(cert: &str, key: &str) -> Self {
        Self::launch(Some((cert, key)))
    }

    fn launch(tls: Option<(&str, &str)>) -> Self {
        let scratch = Scratch::new();
        let plain = format!("127.0.0.1:{}", free_port());
        let mut url = format!("http://{plain}");
        let client = Client::new(&url, Self::ROOT_TOKEN, None);
        let mut command = Command::new(tool("vault"));
        command.args(["server", "-dev", "-dev-no-store-token", "-log-level=warn"]).env("HOME", scratch.path());
        command.arg(format!("-dev-root-token-id={}", Self::ROOT_TOKEN)).arg(format!("-dev-listen-address={plain}"));
        if let Some((cert, key)) = tls {
            let address = format!("127.0.0.1:{}", free_port());
            let (cert, key) = (scratch.write("tls.crt", cert), scratch.write("tls.key", key));
            let listener = json!({"address": address, "tls_cert_file": cert, "tls_key_file": key});
            command
                .arg("-config")
                .arg(scratch.write("vault.json", json!({"listener": [{"tcp": listener}]}).to_string()));
            url = format!("https://{address}");
        }
        let vault = Self { process: Mutex::default(), command, client, url, changes: Mutex::default(), scratch };
        vault.restart();
        vault
    }

    /// Without a trailing slash.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// A request as root to a path under `/v1/`. A null body is none.
    pub fn request(&self, method: &str, path: &str, body: Value) -> Response {
        let path = format!("/v1/{}", path.trim_start_matches('/'));
        let response = self.client.send(method, &path, JSON, &body);
        if response.is_success() && !["GET", "LIST"].contains(&method) {
            self.changes.lock().push((method.into(), path, body));
        }
        response
    }

    /// A POST that must succeed. Returns the answer's body.
    pub fn post(&self, path: &str, body: Value) -> Value {
        self.request("POST", path, body).expect(&format!("write {path} to Vault"))
    }

    /// Writes a new version of `key` under `secret/`.
    pub fn put(&self, key: &str, data: Value) {
        self.post(&format!("secret/data/{key}"), json!({"data": data}));
    }

    /// How many reads Vault has seen of paths that start with `prefix`, such as `secret/data/team/`.
    pub fn reads(&self, prefix: &str) -> usize {
        self.count("read", prefix)
    }

    /// The same for any operation: `read`, `list`, `create`, `update` (as a login is) or `delete`.
    pub fn count(&self, operation: &str, prefix: &str) -> usize {
        let counts = |entry: &&Value| {
            let has_prefix = entry["request"]["path"].as_str().is_some_and(|path| path.starts_with(prefix));
            entry["type"] == "request" && entry["request"]["operation"] == operation && has_prefix
        };
        audit::entries(&self.scratch.path().join("audit.log"), prefix).iter().filter(counts).count()
    }

    /// Refuses connections until [`Self::restart`].
    pub fn stop(&self) {
        *self.process.lock() = None;
    }

    /// Starts anew at the same address. Dev mode stores nothing, so the changes made through this handle are made
    /// again; tokens and other values that Vault generated are lost.
    pub fn restart(&self) {
        self.stop();
        let mut process = Process::spawn(&self.command, self.scratch.path().join("vault.log"));
        process.await_ready("Vault to serve secret/", || self.client.is_ok("/v1/secret/config"));
        *self.process.lock() = Some(process);
        let audit = json!({"type": "file", "options": {"file_path": self.scratch.path().join("audit.log")}});
        self.client.send("POST", "/v1/sys/audit/file", JSON, &audit).expect("turn on Vault's audit log");
        for (method, path, body) in self.changes.lock().iter() {
            // One that names a lost token or lease fails, and has nothing to restore.
            self.client.send(method, path, JSON, body);
        }
    }

    /// [`Self::restart`], with another certificate for HTTPS.
    pub fn restart_with(&self, identity: &crate::Identity) {
        self.scratch.write("tls.crt", &identity.cert);
        self.scratch.write("tls.key", &identity.key);
        self.restart();
    }

    /// Accepts connections and answers nothing until [`Self::resume`].
    pub fn pause(&self) {
        self.signal("STOP");
    }

    pub fn resume(&self) {
        self.signal("CONT");
    }

    fn signal(&self, name: &str) {
        self.process.lock().as_mut().expect("Vault is running").signal(name);
    }
}
