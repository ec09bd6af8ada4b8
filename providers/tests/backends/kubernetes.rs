//! A namespace of its own on the real API server, read as a ServiceAccount.

use bursar_cluster::Resource;
use serde_json::{Value, json};

use super::{Backend, Setup};
use crate::support::{
    CONTROL_PLANE, Rig, base64,
    server::{Reply, Server},
};

pub struct Kubernetes {
    pub setup: Setup,
}

impl Kubernetes {
    /// Replaces what the ServiceAccount and the user `reader` may do to Secrets, and waits until that holds.
    pub fn grant(&self, verbs: &[&str], names: &[&str]) {
        let (namespace, rbac) = (&self.setup.rig.namespace, "rbac.authorization.k8s.io/v1");
        let metadata = json!({ "name": "reader", "namespace": namespace });
        let rule = json!({ "apiGroups": [""], "resources": ["secrets"], "verbs": verbs, "resourceNames": names });
        CONTROL_PLANE.apply_value(json!({ "apiVersion": rbac, "kind": "Role", "metadata": metadata, "rules": [rule] }));
        CONTROL_PLANE.apply_value(json!({
            "apiVersion": rbac,
            "kind": "RoleBinding",
            "metadata": metadata,
            "roleRef": { "apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "reader" },
            "subjects": [{ "kind": "ServiceAccount", "name": "reader", "namespace": namespace }, { "kind": "User", "name": "reader" }],
        }));
        let attributes = json!({ "namespace": namespace, "resource": "secrets", "verb": "get", "name": "any" });
        let review = json!({ "spec": { "user": "reader", "resourceAttributes": attributes } });
        bursar_testbed::eventually("the grant", || {
            let answer =
                CONTROL_PLANE.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review.clone());
            answer.body["status"]["allowed"] == (verbs.contains(&"get") && names.is_empty())
        });
    }
}

impl Backend for Kubernetes {
    const HOLDS_BINARY: bool = true;
    const LARGEST: usize = 1_000_000;
    const OVER_A_PAGE: usize = 260;

    fn start() -> Self {
        let (rig, front) = (Rig::on_api_server(), Server::relay(CONTROL_PLANE.url(), Some(&CONTROL_PLANE.ca())));
        let auth = json!({ "serviceAccount": rig.account("reader", json!({})) });
        let provider =
            json!({ "kubernetes": { "server": { "url": front.url }, "remoteNamespace": rig.namespace, "auth": auth } });
        let this = Self { setup: Setup { rig, front, provider } };
        this.grant(&["get", "list"], &[]);
        this
    }

    fn setup(&self) -> &Setup {
        &self.setup
    }

    fn put(&self, name: &str, value: &[u8], team: &str) -> Value {
        let secret = json!({ "metadata": { "labels": { "team": team } }, "data": { "value": base64(value) } });
        self.setup.rig.create(&Resource::SECRET, name, secret);
        json!({ "key": name, "property": "value" })
    }

    fn forbidden(&self) -> String {
        self.put("forbidden", b"x", "none");
        self.grant(&["get"], &["another"]);
        "forbidden".into()
    }

    /// The API server remembers a good token for ten seconds, so the relay refuses it in its place.
    fn expire_logins(&self) {
        let old = self.setup.front.last("/").header("authorization").to_owned();
        self.setup.front.intercept(move |seen| (seen.header("authorization") == old).then(|| Reply::new(401, "")));
    }
}
