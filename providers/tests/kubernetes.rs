//! The `kubernetes` provider, on the real API server.

use std::assert_matches;

use bursar_cluster::Resource;
use bursar_providers::{ErrorClass::*, Validation};
use serde_json::{Value, json};

use crate::{
    backends::{Backend, kubernetes::Kubernetes},
    support::{CANARY, CONTROL_PLANE, Rig, assert_fails, base64, server::Reply, with},
};

#[test]
fn keys_properties_and_metadata_are_reachable_even_with_dots() {
    let cluster = Kubernetes::start();
    let data = json!({ "config.json": base64(r#"{"db":{"user":"<a>"},"port":1}"#), "plain": base64("<b>") });
    let labels = json!({ "app.kubernetes.io/name": "shop" });
    cluster.setup.rig.create(&Resource::SECRET, "app", json!({ "metadata": { "labels": labels }, "data": data }));
    let client = cluster.client();
    let get =
        |property, policy| client.get(json!({ "key": "app", "property": property, "metadataPolicy": policy })).unwrap();
    assert_eq!(get("", "None"), r#"{"config.json":"{\"db\":{\"user\":\"<a>\"},\"port\":1}","plain":"<b>"}"#);
    assert_eq!(get("config.json.db.user", "None"), "<a>");
    assert_eq!(get("labels.app.kubernetes.io/name", "Fetch"), "shop");
    assert_eq!(get("", "Fetch"), r#"{"annotations":null,"labels":{"app.kubernetes.io/name":"shop"}}"#);
    assert_eq!(client.extract("app").unwrap()["plain"], "<b>");
    let members = client.extract(json!({ "key": "app", "property": "config.json" })).unwrap();
    assert_eq!(members, json!({ "db": r#"{"user":"<a>"}"#, "port": "1" }));

    cluster.put("binary", &[0xff], "none");
    assert_fails(client.get("binary"), Content, "key \"value\" is binary");
    assert_fails(client.get("../../other/secrets/app"), Misconfigured, "not the name of");
    let astray =
        cluster.setup.connect(json!({ "server": { "url": format!("{}/apis/nothing", cluster.setup.front.url) } }));
    assert_ne!(astray.get("app").unwrap_err().class, NotFound);
}

#[test]
fn validation_asks_whether_secrets_may_be_read() {
    let cluster = Kubernetes::start();
    cluster.grant(&["get"], &["only-this"]);
    assert_eq!(cluster.client().validate(), Ok(Validation::Valid));
    assert_fails(
        cluster.setup.connect(json!({ "remoteNamespace": "default" })).validate(),
        Denied,
        "may not get Secrets",
    );
    let token =
        json!({ "auth": { "serviceAccount": null, "token": { "bearerToken": cluster.setup.rig.secret(CANARY) } } });
    assert_fails(cluster.setup.connect(token).validate(), Denied, "401");
    cluster.setup.front.answer_all(Reply::new(403, ""));
    assert_matches!(cluster.client().validate(), Ok(Validation::Unknown(_)));
}

fn kubeconfig() -> Value {
    serde_json::from_slice(&std::fs::read(CONTROL_PLANE.unprivileged_kubeconfig_for("reader")).unwrap()).unwrap()
}

#[test]
fn a_certificate_or_a_kubeconfig_is_an_identity() {
    let cluster = Kubernetes::start();
    let (rig, reference, kubeconfig) = (&cluster.setup.rig, cluster.put("app", b"v", "none"), kubeconfig());
    let pem = |field| rig.secret(crate::support::unbase64(&kubeconfig["users"][0]["user"][field]));
    let cert = json!({ "clientCert": pem("client-certificate-data"), "clientKey": pem("client-key-data") });
    let server =
        json!({ "url": CONTROL_PLANE.url().trim_start_matches("https://"), "caBundle": base64(CONTROL_PLANE.ca()) });
    let by_certificate =
        cluster.setup.connect(json!({ "server": server, "auth": { "serviceAccount": null, "cert": cert } }));
    assert_eq!(by_certificate.get(reference.clone()).unwrap(), "v");
    let yaml = format!("\u{feff}{}", serde_saphyr::to_string(&kubeconfig).unwrap().replace('\n', "\r\n"));
    assert_eq!(
        cluster.setup.connect(json!({ "auth": null, "authRef": rig.secret(yaml) })).get(reference).unwrap(),
        "v"
    );
}

#[test]
fn a_kubeconfig_may_not_name_a_command_or_a_file() {
    let rig = Rig::in_memory();
    for (part, field, value) in [
        ("user", "exec", json!({ "command": CANARY })),
        ("user", "auth-provider", json!({ "name": CANARY })),
        ("user", "tokenFile", json!(CANARY)),
        ("user", "client-key", json!(CANARY)),
        ("cluster", "certificate-authority", json!(CANARY)),
        ("cluster", "proxy-url", json!(CANARY)),
        ("cluster", "insecure-skip-tls-verify", json!(true)),
    ] {
        let parts = json!({ "user": { "token": CANARY }, "cluster": { "server": "https://127.0.0.1:1" } });
        let parts = with(parts, json!({ part: { field: value } }));
        let kubeconfig = json!({
            "current-context": "a",
            "contexts": [{ "name": "a", "context": { "cluster": "a", "user": "a" } }],
            "clusters": [{ "name": "a", "cluster": parts["cluster"] }],
            "users": [{ "name": "a", "user": parts["user"] }],
        });
        let connected = rig.try_connect(json!({ "kubernetes": { "authRef": rig.secret(kubeconfig.to_string()) } }));
        assert_fails(connected, Unsupported, field);
    }
}

#[test]
fn a_store_says_when_its_source_is_in_this_cluster() {
    let rig = Rig::in_memory();
    let source = |url: &str| {
        let settings = json!({ "server": { "url": url }, "remoteNamespace": "shared", "auth": { "serviceAccount": { "name": "a" } } });
        rig.parse(json!({ "kubernetes": settings })).unwrap().local_source("https://10.0.0.1:443/").map(String::from)
    };
    for url in ["", "kubernetes.default", "https://kubernetes.default.svc.cluster.local:443", "https://10.0.0.1"] {
        assert_eq!(source(url).as_deref(), Some("shared"), "{url}");
    }
    assert_eq!(source("https://other.example"), None);
}
