//! etcd, kube-apiserver and, on request, kube-controller-manager. No pod ever runs.

use std::{
    collections::HashMap,
    env,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use bursar_cluster::{Cluster, KubeCluster, Resource, manifests};
use data_encoding::BASE64;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{Authority, Process, Request, Scratch, block_on, eventually, free_port, http::Client, objects, tool};

/// The user whose requests are not audited.
pub const ADMIN: &str = "testbed";
const ADMINS: &str = "system:masters";
const CONTROLLERS: &str = "garbage-collector-controller,namespace-controller,serviceaccount-controller";

#[derive(Default)]
pub struct Options {
    pub crds: Crds,
    /// Garbage collection, namespace deletion and default service accounts need it.
    pub controller_manager: bool,
    /// Further flags for kube-apiserver.
    pub api_server_flags: Vec<String>,
}

#[derive(Default)]
pub enum Crds {
    /// Ours, unless `BURSAR_TEST_CRDS` names a folder of upstream's. Ours then fill in the kinds that it lacks.
    #[default]
    FromEnvironment,
    Given(Vec<Value>),
}

impl Crds {
    pub fn ours() -> Self {
        Self::Given(bursar_api::crds::all())
    }

    /// From YAML or JSON documents.
    pub fn parse(text: &str) -> Self {
        Self::Given(objects::documents(text))
    }

    /// The folder that `BURSAR_TEST_CRDS` names. A relative path starts at the workspace root.
    pub fn upstream_folder() -> Option<PathBuf> {
        let folder = env::var_os("BURSAR_TEST_CRDS").filter(|folder| !folder.is_empty())?;
        Some(Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("").join(folder))
    }

    fn definitions(self) -> Vec<Value> {
        match (self, Self::upstream_folder()) {
            (Self::Given(definitions), _) => definitions,
            (Self::FromEnvironment, None) => bursar_api::crds::all(),
            (Self::FromEnvironment, Some(folder)) => {
                let upstream = manifests::load([&folder]).unwrap_or_else(|error| panic!("{error}"));
                assert!(!upstream.is_empty(), "{} holds no CRDs", folder.display());
                let mut definitions = bursar_api::crds::all();
                definitions.retain(|ours| !upstream.iter().any(|theirs| ours["metadata"]["name"] == theirs.name));
                definitions.extend(upstream.iter().map(objects::to_value));
                definitions
            }
        }
    }
}

/// Meant to be shared: give each test its own namespace, and each operator its own user.
pub struct ControlPlane {
    controller_manager: Option<Process>,
    api_server: Mutex<Option<Process>>,
    _etcd: Process,
    api_server_command: Command,
    url: String,
    authority: Authority,
    pub(crate) client: Client,
    /// By `apiVersion` and kind.
    pub(crate) resources: Mutex<HashMap<(String, String), Resource>>,
    scratch: Scratch,
}

impl ControlPlane {
    pub fn start(options: Options) -> Self {
        let scratch = Scratch::new();
        let (etcd, etcd_url) = start_etcd(&scratch);
        let (authority, port, token) = (Authority::new("test cluster"), free_port(), uuid::Uuid::new_v4().to_string());
        let url = format!("https://127.0.0.1:{port}");
        let mut command = api_server_command(&scratch, &authority, &token);
        command.args([format!("--etcd-servers={etcd_url}"), format!("--secure-port={port}")]);
        command.arg(format!("--service-account-issuer={url}")).args(options.api_server_flags);
        let mut plane = Self {
            controller_manager: None,
            api_server: Mutex::default(),
            _etcd: etcd,
            api_server_command: command,
            client: Client::new(&url, &token, Some(&authority.cert())),
            url,
            authority,
            resources: Mutex::default(),
            scratch,
        };
        plane.restart_api_server();
        plane.install_crds(options.crds);
        // Started before the CRDs, it would take half a minute to notice them.
        if options.controller_manager {
            let mut command = Command::new(tool("kube-controller-manager"));
            command.arg("--kubeconfig").arg(plane.kubeconfig_for(ADMIN)).arg(format!("--controllers={CONTROLLERS}"));
            command.args(["--secure-port=0", "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=500"]);
            let mut process = Process::spawn(&command, plane.scratch.path().join("controller-manager.log"));
            let is_working = || plane.get("v1", "ServiceAccount", "default", "default").is_some();
            process.await_ready("kube-controller-manager to work", is_working);
            plane.controller_manager = Some(process);
        }
        plane
    }

    /// Creates or replaces the definitions, and waits until their kinds are served.
    pub fn install_crds(&self, crds: Crds) {
        let definitions = crds.definitions();
        for definition in &definitions {
            let name = definition["metadata"]["name"].as_str().expect("a CRD has a name");
            let path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
            let mut response = self.request("POST", path, definition.clone());
            if response.code == 409 {
                let patch = json!([{"op": "replace", "path": "/spec", "value": definition["spec"]}]);
                response = self.client.send("PATCH", &format!("{path}/{name}"), "application/json-patch+json", &patch);
            }
            response.expect(&format!("install the CRD {name}"));
        }
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        for spec in definitions.iter().map(|definition| &definition["spec"]) {
            for version in spec["versions"].as_array().into_iter().flatten().filter(|it| it["served"] == true) {
                let api_version = format!("{}/{}", text(&spec["group"]), text(&version["name"]));
                let kind = text(&spec["names"]["kind"]);
                eventually(&format!("{kind} to be served"), || self.resource(&api_version, &kind));
                // A kind that was removed and is restored is known already, before it is served again.
                let collection = format!("/apis/{api_version}/{}?limit=1", text(&spec["names"]["plural"]));
                eventually(&format!("{kind} to be listed"), || self.client.is_ok(&collection));
            }
        }
    }

    /// Refuses connections until [`Self::restart_api_server`].
    pub fn stop_api_server(&self) {
        *self.api_server.lock() = None;
    }

    /// Starts it anew at the same address, on the same data.
    pub fn restart_api_server(&self) {
        self.stop_api_server();
        let mut process = Process::spawn(&self.api_server_command, self.scratch.path().join("api-server.log"));
        let is_ready = || self.client.is_ok("/readyz") && self.client.is_ok("/api/v1/namespaces/default");
        process.await_ready("kube-apiserver to be ready", is_ready);
        *self.api_server.lock() = Some(process);
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// The CA of the API server's certificate, as PEM.
    pub fn ca(&self) -> String {
        self.authority.cert()
    }

    /// An administrator's connection, which is not audited. Each call makes a new one, because a connection dies with
    /// the runtime that first used it.
    pub fn cluster(&self) -> Arc<dyn Cluster> {
        Arc::new(block_on(KubeCluster::from_kubeconfig(self.kubeconfig_for(ADMIN))).expect("the kubeconfig is valid"))
    }

    /// A kubeconfig for an administrator of any name.
    pub fn kubeconfig_for(&self, user: &str) -> PathBuf {
        self.kubeconfig(user, Some(ADMINS))
    }

    /// A kubeconfig for a user who may do only what RBAC grants to that name.
    pub fn unprivileged_kubeconfig_for(&self, user: &str) -> PathBuf {
        self.kubeconfig(user, None)
    }

    fn kubeconfig(&self, user: &str, group: Option<&str>) -> PathBuf {
        let identity = self.authority.client(user, group);
        let data = |pem: &str| BASE64.encode(pem.as_bytes());
        let cluster = json!({"server": self.url, "certificate-authority-data": data(&self.ca())});
        let credentials =
            json!({"client-certificate-data": data(&identity.cert), "client-key-data": data(&identity.key)});
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": credentials}],
        });
        self.scratch.write(&format!("kubeconfig-{}", uuid::Uuid::new_v4()), kubeconfig.to_string())
    }

    /// The requests of `user` that have been answered, in order. A line is logged just after its answer is sent.
    pub fn requests_of(&self, user: &str) -> Vec<Request> {
        Request::made_by(user, &self.scratch.path().join("audit.log"))
    }
}

fn start_etcd(scratch: &Scratch) -> (Process, String) {
    let [clients, peers] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
    let mut command = Command::new(tool("etcd"));
    command.arg("--data-dir").arg(scratch.path().join("etcd"));
    command.args(["--listen-client-urls", &clients, "--advertise-client-urls", &clients]);
    command.args(["--listen-peer-urls", &peers, "--initial-advertise-peer-urls", &peers]);
    command.arg(format!("--initial-cluster=default={peers}"));
    let mut etcd = Process::spawn(&command, scratch.path().join("etcd.log"));
    let client = Client::new(&clients, "", None);
    etcd.await_ready("etcd to answer", || client.is_ok("/version"));
    (etcd, clients)
}

fn api_server_command(scratch: &Scratch, authority: &Authority, token: &str) -> Command {
    let serving = authority.server();
    let signer = rcgen::KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).expect("a key can be generated");
    let audit_policy = json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived"],
        "rules": [{"level": "None", "users": [ADMIN, "system:apiserver"]}, {"level": "Metadata"}],
    });
    let mut command = Command::new(tool("kube-apiserver"));
    for (flag, content) in [
        ("tls-cert-file", serving.cert),
        ("tls-private-key-file", serving.key),
        ("client-ca-file", authority.cert()),
        ("token-auth-file", format!("{token},{ADMIN},{ADMIN},{ADMINS}\n")),
        ("service-account-key-file", signer.public_key_pem()),
        ("service-account-signing-key-file", signer.serialize_pem()),
        ("audit-policy-file", audit_policy.to_string()),
    ] {
        command.arg(format!("--{flag}")).arg(scratch.write(flag, content));
    }
    command.arg("--cert-dir").arg(scratch.path()).arg("--audit-log-path").arg(scratch.write("audit.log", ""));
    command.args([
        "--audit-log-maxsize=100000",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--authorization-mode=RBAC",
        "--service-cluster-ip-range=10.0.0.0/24",
        "--feature-gates=ClusterTrustBundle=true",
        "--runtime-config=certificates.k8s.io/v1beta1=true",
    ]);
    command
}
