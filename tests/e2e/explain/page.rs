//! The timeline page, in headless Chromium, on a daemon that runs on manifests.

use bursar_testbed::{Authority, Process, Scratch, eventually, visit};
use serde_json::json;

use super::domain;
use crate::harness::{ES, assert_no_canary, bursar, http_get};

const MARKUP: &str = "<img src=x onerror=alert(1)>";

fn manifests() -> String {
    let external_secret = |name: String, key: &str| {
        let data = json!([{"secretKey": "password", "remoteRef": {"key": key}}]);
        let spec = json!({"secretStoreRef": {"name": "main"}, "data": data});
        json!({"apiVersion": ES, "kind": "ExternalSecret", "metadata": {"name": name}, "spec": spec})
    };
    let fake = json!({"provider": {"fake": {"data": [{"key": "db", "value": "canary"}]}}});
    let bundle =
        json!({"sources": [{"inLine": Authority::new("Page Root").cert()}], "target": {"configMap": {"key": "ca"}}});
    let serving = Authority::new("Serving Root").server_for(&["issuer.example"]);
    let tls = json!({"tls.crt": serving.cert, "tls.key": serving.key});
    let others = [
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "bursar-default-tls-certificate"}, "stringData": tls}),
        external_secret("broken".into(), MARKUP),
        json!({"apiVersion": ES, "kind": "SecretStore", "metadata": {"name": "main"}, "spec": fake}),
        json!({"apiVersion": "trust.cert-manager.io/v1alpha1", "kind": "Bundle", "metadata": {"name": "roots"}, "spec": bundle}),
    ];
    let objects = (0..250).map(|n| external_secret(format!("app-{n}"), "db")).chain(others).map(|it| it.to_string());
    objects.chain([domain("workloads", "https://issuer.example/page")]).collect::<Vec<_>>().join("\n---\n")
}

#[test]
fn page_shows_health_causes_and_history_and_keeps_messages_as_text() {
    let scratch = Scratch::new();
    let mut command = bursar();
    command.args(["run", "--trust-namespace", "default", "--manifests"]).arg(scratch.write("all.yaml", manifests()));
    command.arg("--data-dir").arg(scratch.path().join("data"));
    command.args(["admin", "metrics", "live", "issuer"].map(|purpose| format!("--{purpose}-addr=127.0.0.1:0")));
    let daemon = Process::spawn(&command, scratch.path().join("output"));
    let url = format!("http://{}", eventually("the admin listener", || daemon.listening("admin")));
    eventually("everything to settle", || {
        let (_, overview) = http_get(&format!("{url}/api/overview?kind=&text="));
        let is_settled = overview.contains(r#"{"failing":1,"ready":250}"#) && !overview.contains("pending");
        if is_settled { Ok(()) } else { Err(overview) }
    });

    let page = visit(&format!("{url}/#open=ExternalSecret&namespace=default&name=broken"));
    let (lists, detail) = page.split_once("id=\"detail\"").unwrap();
    for words in [
        "250 ready",
        "A key or property is missing",
        "worst 200 of 254",
        "CN=Page Root",
        "\"message\">Issuer",
        "issuer.example/page",
    ] {
        assert!(lists.contains(words), "{words:?} is not in {lists}");
    }
    let escaped = MARKUP.replace('<', "&lt;").replace('>', "&gt;");
    for words in ["Add it at the provider", "SecretStore default/main</a>", "Not Ready: ", &escaped] {
        assert!(detail.contains(words), "{words:?} is not in {detail}");
    }
    assert!(lists.contains(&escaped) && !page.contains("<img"));
    assert_no_canary("the page", &page);

    let found = visit(&format!("{url}/#text=APP-249"));
    assert!(found.contains("default/app-249") && !found.contains("default/app-1"), "{found}");
}
