//! A [`Scene`] is one test's namespace, with a daemon of its own.
//!
//! When a scene ends, its log must replay with no divergence, and [`CANARY`] must be nowhere in what the daemon
//! emitted. So start every secret value in a test with it.

use std::{
    collections::BTreeSet,
    ops::{ControlFlow, Deref},
    path::PathBuf,
    process::{Command, Output},
    sync::{Arc, LazyLock},
};

use base64::prelude::*;
pub use bursar_testbed::http_get;
use bursar_testbed::{ControlPlane, Options, Process, Request, Scratch, Vault, eventually};
use serde_json::{Value, json};

pub const ES: &str = "external-secrets.io/v1";
pub const CANARY: &str = "canary";

static PLANE: LazyLock<Arc<ControlPlane>> = LazyLock::new(|| Arc::new(ControlPlane::start(with_controllers())));
/// Shared too: keep to keys under the scene's namespace.
pub static VAULT: LazyLock<Vault> = LazyLock::new(Vault::start);

pub fn with_controllers() -> Options {
    Options { controller_manager: true, ..Options::default() }
}

/// The binary, in an empty folder and with no settings from outside.
pub fn bursar() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_bursar"));
    command
        .current_dir(env!("CARGO_TARGET_TMPDIR"))
        .env("AWS_EC2_METADATA_DISABLED", "true")
        .env("BURSAR_ISSUER_ADDR", "127.0.0.1:0")
        .envs([("BURSAR_METRICS_ADDR", "127.0.0.1:0"), ("BURSAR_LIVE_ADDR", "127.0.0.1:0")])
        .env_remove("KUBERNETES_SERVICE_HOST");
    command
}

pub struct Scene {
    pub plane: Arc<ControlPlane>,
    /// Also the daemon's user name, and its operator namespace.
    pub namespace: String,
    pub scratch: Scratch,
    /// Every daemon that was started, the current one last.
    pub daemons: Vec<Process>,
    /// For the daemons that are started from now on.
    pub variables: Vec<(&'static str, String)>,
    /// How they reach the API server.
    pub kubeconfig: PathBuf,
    confined: bool,
    /// The data folders of other replicas.
    other_data: BTreeSet<PathBuf>,
}

impl Deref for Scene {
    type Target = ControlPlane;

    fn deref(&self) -> &ControlPlane {
        &self.plane
    }
}

impl Scene {
    /// On the shared control plane, with a daemon that sees only this namespace.
    pub fn new(namespace: &str) -> Self {
        Self::on(PLANE.clone(), namespace, true)
    }

    /// On a control plane of its own, with a daemon that sees all of it.
    pub fn cluster_wide(namespace: &str, options: Options) -> Self {
        Self::on(Arc::new(ControlPlane::start(options)), namespace, false)
    }

    fn on(plane: Arc<ControlPlane>, namespace: &str, confined: bool) -> Self {
        plane.create_namespace(namespace);
        Self {
            kubeconfig: plane.unprivileged_kubeconfig_for(namespace),
            plane,
            namespace: namespace.into(),
            scratch: Scratch::new(),
            daemons: Vec::new(),
            variables: Vec::new(),
            confined,
            other_data: BTreeSet::new(),
        }
    }

    pub fn data_dir(&self) -> PathBuf {
        self.scratch.path().join("data")
    }

    /// Starts a daemon and waits until it is ready.
    pub fn start(&mut self, flags: &[&str]) {
        self.start_in(self.data_dir(), flags);
    }

    /// The same with another data folder, as a second replica needs.
    pub fn start_in(&mut self, data_dir: PathBuf, flags: &[&str]) {
        self.other_data.extend(Some(data_dir.clone()).filter(|other| *other != self.data_dir()));
        self.launch(&self.command(data_dir, flags));
        self.await_ready();
    }

    /// The daemon's command. Its user is granted what these flags need.
    pub fn command(&self, data_dir: PathBuf, flags: &[&str]) -> Command {
        let mut command = bursar();
        command.arg("run").arg("--kubeconfig").arg(&self.kubeconfig).arg("--data-dir").arg(data_dir);
        command.args(["--operator-namespace", &self.namespace]);
        // Variables, so that a test's flags win over them.
        command.envs([("BURSAR_ADMIN_ADDR", "127.0.0.1:0"), ("BURSAR_LOGLEVEL", "trace")]);
        command.env("BURSAR_ENABLE_LEADER_ELECTION", "false");
        command.envs(self.variables.clone());
        if self.confined {
            command.args(["--namespace", &self.namespace]);
        }
        // The daemon has only what the chart grants for these flags. If a new feature is refused ("cannot list …:
        // forbidden"), add its rule to deploy/chart/templates/_rules.tpl; _helpers.tpl derives features from flags.
        crate::chart::grant(&self.plane, &self.namespace, command.args(flags));
        command
    }

    pub fn launch(&mut self, command: &Command) {
        let output = self.scratch.path().join(format!("daemon-{}.log", self.daemons.len()));
        self.daemons.push(Process::spawn(command, output));
    }

    pub fn await_ready(&mut self) {
        eventually("the daemon to be ready", || {
            assert!(self.daemon().status().is_none(), "the daemon ended:\n{}", self.daemon().output());
            self.address("admin").is_some_and(|address| http_get(&format!("http://{address}/readyz")).0 == 200)
        });
    }

    pub fn daemon(&mut self) -> &mut Process {
        self.daemons.last_mut().expect("a daemon was started")
    }

    /// Where the daemon says that it listens for `purpose`, such as `admin`.
    pub fn address(&self, purpose: &str) -> Option<String> {
        self.daemons.last()?.listening(purpose)
    }

    /// Sends SIGTERM, and expects a clean end.
    pub fn stop(&mut self) {
        self.daemon().signal("TERM");
        assert!(self.daemon().wait().success(), "{}", self.daemon().output());
    }

    pub fn apply(&self, yaml: &str) -> Vec<Value> {
        self.apply_in(&self.namespace, yaml)
    }

    /// A Ready-to-be store named `vault`, on KV v2 at `secret/`, with its token in the Secret `vault-token`.
    pub fn apply_vault_store(&self, vault: &Vault, token: &str) {
        self.apply(&format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: vault-token}}, stringData: {{token: '{token}'}}}}\n---\n\
             {{apiVersion: {ES}, kind: SecretStore, metadata: {{name: vault}}, spec: {{provider: {{vault:\n \
               {{server: '{}', path: secret, auth: {{tokenSecretRef: {{name: vault-token, key: token}}}}}}}}}}}}",
            vault.url()
        ));
    }

    /// Writes to the shared Vault under this scene's namespace, and returns the remote key.
    pub fn put(&self, name: &str, data: Value) -> String {
        let key = format!("{}/{name}", self.namespace);
        VAULT.put(&key, data);
        key
    }

    /// An ExternalSecret on the store `vault`, unless `spec` names another.
    pub fn apply_external_secret(&self, name: &str, mut spec: Value) -> Value {
        spec.as_object_mut().unwrap().entry("secretStoreRef").or_insert(json!({"name": "vault"}));
        self.apply_value(json!({"apiVersion": ES, "kind": "ExternalSecret", "metadata": {"name": name, "namespace": self.namespace}, "spec": spec}))
    }

    pub fn edit(&self, kind: &str, name: &str, patch: Value) -> Value {
        self.patch(api_version_of(kind), kind, &self.namespace, name, patch)
    }

    pub fn remove(&self, kind: &str, name: &str) {
        self.delete(api_version_of(kind), kind, &self.namespace, name);
    }

    pub fn object(&self, kind: &str, name: &str) -> Option<Value> {
        self.get(api_version_of(kind), kind, &self.namespace, name)
    }

    pub fn force_sync(&self, name: &str) {
        let annotations = json!({"external-secrets.io/force-sync": rand::random::<u64>().to_string()});
        let generation = self.object("ExternalSecret", name).unwrap()["status"]["syncedResourceVersion"].clone();
        self.edit("ExternalSecret", name, json!({"metadata": {"annotations": annotations}}));
        eventually("the forced sync", || {
            self.object("ExternalSecret", name).unwrap()["status"]["syncedResourceVersion"] != generation
        });
    }

    /// Waits until the first condition has this reason and its message holds `text`, and returns the object.
    #[track_caller]
    pub fn await_condition(&self, kind: &str, name: &str, reason: &str, text: &str) -> Value {
        eventually(&format!("{kind} {name} to say {reason}: {text}"), || {
            let object = self.object(kind, name).unwrap_or_default();
            let condition = object["status"]["conditions"][0].clone();
            let says_so = condition["reason"] == reason
                && condition["message"].as_str().is_some_and(|message| message.contains(text));
            if says_so { Ok(object) } else { Err(condition.to_string()) }
        })
    }

    #[track_caller]
    pub fn await_synced(&self, name: &str) -> Value {
        self.await_condition("ExternalSecret", name, "SecretSynced", "secret synced")
    }

    /// Waits until the Secret's data, as text, is exactly `expected`, and returns the Secret.
    #[track_caller]
    pub fn await_data(&self, name: &str, expected: Value) -> Value {
        eventually(&format!("Secret {name} to hold {expected}"), || match self.object("Secret", name) {
            Some(secret) if data_of(&secret) == expected => Ok(secret),
            other => Err(other.as_ref().map(data_of)),
        })
    }

    #[track_caller]
    pub fn await_event(&self, name: &str, reason: &str) -> Value {
        let is_it = |event: &Value| event["involvedObject"]["name"] == name && event["reason"] == reason;
        eventually(&format!("the Event {reason} on {name}"), || {
            self.list("v1", "Event", &self.namespace).into_iter().find(is_it)
        })
    }

    /// What the daemon has asked of the API server, less lists, watches, Events and its own upkeep.
    pub fn requests(&self) -> Vec<Request> {
        let is_upkeep = |request: &Request| {
            ["list", "watch"].contains(&&*request.verb)
                || ["", "events", "leases"].contains(&&*request.resource)
                || request.name == "bursar-fingerprint-key"
        };
        self.requests_of(&self.namespace).into_iter().filter(|request| !is_upkeep(request)).collect()
    }

    pub fn writes(&self) -> Vec<Request> {
        self.requests().into_iter().filter(Request::is_write).collect()
    }

    /// Makes sure that the daemon has looked at everything, by seeing a new object through. Its own requests are
    /// all for the name `probe`.
    pub fn probe(&self) {
        let key = self.put("probe", json!({"a": "b"}));
        self.apply_external_secret("probe", json!({"dataFrom": [{"extract": {"key": key}}]}));
        self.await_synced("probe");
        self.force_sync("probe");
    }

    fn check_replay_and_leaks(&mut self) {
        let mut emitted = Vec::new();
        for folder in self.other_data.iter().chain([&self.data_dir()]).filter(|folder| folder.exists()) {
            let log = bursar_storage::Log::read_folder(folder).unwrap();
            let records = |_, record: &[u8]| {
                emitted.extend_from_slice(record);
                ControlFlow::Continue(())
            };
            log.scan(0, records).unwrap();
            drop(log);
            let replayed = bursar().args(["replay", "-o", "json", "--from"]).arg(folder).output().unwrap();
            let report: Value = serde_json::from_str(&stdout_of(&replayed, 0)).unwrap();
            assert_eq!(report["divergences"], 0, "{report}");
        }
        assert_no_canary("the log", &String::from_utf8_lossy(&emitted));
        self.daemons.iter().for_each(|daemon| assert_no_canary("the daemon's output", &daemon.output()));
        for kind in ["ExternalSecret", "SecretStore"] {
            let statuses: Vec<_> =
                self.list(ES, kind, &self.namespace).iter().map(|object| object["status"].clone()).collect();
            assert_no_canary("a status", &json!(statuses).to_string());
        }
        assert_no_canary("an Event", &json!(self.list("v1", "Event", &self.namespace)).to_string());
    }
}

impl Drop for Scene {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let output = self.daemons.last().map(Process::output).unwrap_or_default();
            let mut last: Vec<_> =
                output.lines().rev().take(25).map(|line| &line[..line.floor_char_boundary(700)]).collect();
            last.reverse();
            return eprintln!("the daemon's last lines:\n{}", last.join("\n"));
        }
        if self.daemons.last_mut().is_some_and(|daemon| daemon.status().is_none()) {
            self.stop();
        }
        for replica in self.daemons.iter_mut().filter_map(|daemon| daemon.status().is_none().then_some(daemon)) {
            replica.signal("KILL");
            replica.wait();
        }
        self.check_replay_and_leaks();
    }
}

fn api_version_of(kind: &str) -> &'static str {
    match kind {
        "Secret" | "ConfigMap" | "ServiceAccount" | "Namespace" => "v1",
        "PushSecret" | "ClusterPushSecret" => "external-secrets.io/v1alpha1",
        "FederationDomain" => bursar_api::federation_domain::API_VERSION,
        "Bundle" => "trust.cert-manager.io/v1alpha1",
        _ => ES,
    }
}

/// Looks for it as it is, in hex, and in base64 at each of the three alignments.
#[track_caller]
pub fn assert_no_canary(place: &str, text: &str) {
    let shifted =
        |pad: usize| BASE64_STANDARD.encode(format!("{}{CANARY}", "x".repeat(pad)))[pad * 2 - pad / 2..8].to_string();
    let forms = [CANARY.into(), hex::encode(CANARY), shifted(0), shifted(1), shifted(2)];
    // Short forms turn up by chance among random bytes, and the whole word does not.
    for form in forms.iter().filter(|form| form.len() >= 6) {
        if let Some(at) = text.find(form) {
            panic!(
                "{place} holds a value: {:?}",
                &text[text.floor_char_boundary(at.saturating_sub(200))..text.floor_char_boundary(at + 100)]
            );
        }
    }
}

/// Serves on loopback for as long as the tests run, and returns the URL.
pub fn serve(routes: axum::Router) -> String {
    bursar_testbed::block_on(async {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, routes).into_future());
        url
    })
}

/// `command`, started by `shell` (a command line that ends in `sh`) after it has run `prelude`.
pub fn after(shell: &[&str], prelude: &str, command: &Command) -> Command {
    let mut wrapped = Command::new(shell[0]);
    wrapped.args(&shell[1..]).args(["-c", &format!(r#"{prelude} && exec "$@""#), "sh"]);
    wrapped.arg(command.get_program()).args(command.get_args()).current_dir(command.get_current_dir().unwrap());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => wrapped.env(name, value),
            None => wrapped.env_remove(name),
        };
    }
    wrapped
}

/// A Secret's data as text.
pub fn data_of(secret: &Value) -> Value {
    let text =
        |value: &Value| String::from_utf8_lossy(&BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap()).into_owned();
    secret["data"].as_object().into_iter().flatten().map(|(key, value)| (key.clone(), text(value))).collect()
}

#[track_caller]
pub fn stdout_of(output: &Output, expected_status: i32) -> String {
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert_eq!(output.status.code(), Some(expected_status), "{stdout}\n{stderr}");
    stdout.into()
}
