//! `bursar diff` on a real API server and Vault: what it says, and that it changes nothing.
//!
//! A daemon that has been stopped stands in for the other operator, whose markers it shares.

use std::collections::BTreeMap;

use bursar_testbed::{Authority, Request, eventually};
use serde_json::{Value, json};

use crate::harness::{ES, Scene, VAULT, assert_no_canary, bursar, stdout_of};

/// Each object's verdict and reason, by name, having checked the audit log and the output.
fn diff(scene: &Scene, flags: &[&str], status: i32) -> BTreeMap<String, (String, String)> {
    let user = format!("{}-diff", scene.namespace);
    let mut command = bursar();
    command.args(["diff", "-o", "json", "--kubeconfig"]).arg(scene.kubeconfig_for(&user)).args(flags);
    let output = command.output().unwrap();
    let text = stdout_of(&output, status);
    assert_no_canary("the report", &(text.clone() + &String::from_utf8_lossy(&output.stderr)));
    let requests = scene.requests_of(&user);
    assert!(requests.iter().any(|request| request.resource == "externalsecrets"));
    assert!(
        !requests
            .iter()
            .any(|request| request.resource == "externalsecrets" && request.verb == "get" && request.name == "same")
    );
    assert_eq!(requests.into_iter().filter(Request::is_write).collect::<Vec<_>>(), []);

    let report: Value = serde_json::from_str(&text).unwrap();
    let field = |object: &Value, name: &str| object[name].as_str().unwrap().to_owned();
    let objects = report["objects"].as_array().unwrap().iter();
    objects.map(|object| (field(object, "name"), (field(object, "verdict"), field(object, "reason")))).collect()
}

#[track_caller]
fn assert_verdicts(report: &BTreeMap<String, (String, String)>, expected: &[(&str, &str, &str)]) {
    for (name, verdict, words) in expected {
        let found = &report[*name];
        assert!(found.0 == *verdict && found.1.contains(words), "{name}: {found:?}");
    }
}

fn with_target(key: &str, target: Value) -> Value {
    json!({"dataFrom": [{"extract": {"key": key}}], "target": target})
}

#[test]
fn each_object_gets_its_verdict_and_nothing_is_stored_generated_or_pushed() {
    let mut scene = Scene::new("diff");
    scene.apply_vault_store(&VAULT, "root");
    let [steady, moving, vanishing] =
        ["steady", "moving", "vanishing"].map(|name| scene.put(name, json!({"a": "canary-a", "b": "canary-b"})));
    let template = |data: Value| json!({"template": {"data": data}});
    let dice = template(json!({"salted": "{{ bcrypt .a }}", "plain": "{{ .a | upper }}"}));
    let specs = [
        ("same", with_target(&steady, template(json!({"url": "{{ .a }}:{{ .b }}"})))),
        ("edited", with_target(&steady, json!({}))),
        ("random", with_target(&steady, dice.clone())),
        ("moved", with_target(&moving, json!({}))),
        ("random-and-moved", with_target(&moving, dice)),
        ("kept", with_target(&vanishing, json!({}))),
        ("dropped", with_target(&vanishing, json!({"deletionPolicy": "Delete"}))),
        ("generated", json!({"dataFrom": [{"sourceRef": {"generatorRef": {"kind": "Password", "name": "pw"}}}]})),
    ];
    scene.apply("{apiVersion: generators.external-secrets.io/v1alpha1, kind: Password, metadata: {name: pw}, spec: {length: 20, noUpper: false, allowRepeat: true}}");
    specs.iter().for_each(|(name, spec)| drop(scene.apply_external_secret(name, spec.clone())));
    scene.start(&[]);
    specs.iter().for_each(|(name, _)| drop(scene.await_synced(name)));
    scene.stop();
    let confined = ["--namespace", "diff"];
    assert_verdicts(
        &diff(&scene, &confined, 0),
        &[("moved", "same", ""), ("dropped", "same", ""), ("vault", "same", "")],
    );

    scene.put("moving", json!({"a": "canary-new", "c": "canary-c"}));
    VAULT.request("DELETE", &format!("secret/metadata/{vanishing}"), Value::Null).expect("a deletion");
    scene.edit("Secret", "edited", json!({"stringData": {"a": "canary-by-hand"}}));
    scene.apply_external_secret("new", with_target(&steady, json!({})));
    let generic = json!({"manifest": {"apiVersion": "v1", "kind": "ConfigMap"}});
    scene.apply_external_secret("generic", with_target(&steady, generic));
    scene.apply(&format!(
        "{{apiVersion: {ES}, kind: SecretStore, metadata: {{name: exotic}}, spec: {{provider: {{doppler: {{auth: \
         {{secretRef: {{dopplerToken: {{name: t, key: t}}}}}}}}}}}}}}\n---\n\
         {{apiVersion: external-secrets.io/v1alpha1, kind: PushSecret, metadata: {{name: push}}, spec: {{\
         secretStoreRefs: [{{name: vault}}], selector: {{secret: {{name: same}}}}, \
         data: [{{match: {{secretKey: url, remoteRef: {{remoteKey: diff/pushed, property: url}}}}}}]}}}}"
    ));
    let exotic = json!({"dataFrom": [{"extract": {"key": "k"}}], "secretStoreRef": {"name": "exotic"}});
    scene.apply_external_secret("on-exotic", exotic);

    let report = diff(&scene, &confined, 1);
    let expected = [
        ("same", "same", ""),
        ("edited", "differs", "(changes a): the target was edited"),
        ("random", "random", "(random: salted)"),
        ("moved", "differs", "(changes a; adds c; removes b): the provider's values changed"),
        ("random-and-moved", "differs", "(changes plain; random: salted)"),
        ("kept", "fails", "diff/vanishing"),
        ("dropped", "differs", "would be deleted"),
        ("generated", "unchecked", "generator"),
        ("new", "differs", "would be created"),
        ("generic", "unsupported", "--unsafe-allow-generic-targets"),
        ("exotic", "unsupported", "doppler"),
        ("on-exotic", "unsupported", "doppler"),
        ("push", "unchecked", "push"),
    ];
    assert_verdicts(&report, &expected);
    assert_eq!(report.len(), expected.len() + 1);
    assert_eq!(VAULT.request("GET", "secret/data/diff/pushed", Value::Null).code, 404);
}

#[test]
fn objects_that_share_a_key_share_its_read() {
    let scene = Scene::new("diff-reads");
    scene.apply_vault_store(&VAULT, "root");
    let key = scene.put("shared", json!({"a": "canary"}));
    (0..100).for_each(|n| drop(scene.apply_external_secret(&format!("app-{n}"), with_target(&key, json!({})))));
    scene.apply_external_secret("absent", with_target("diff-reads/absent", json!({})));
    let report = diff(&scene, &["--namespace", "diff-reads"], 1);
    assert_eq!(report.values().filter(|(verdict, _)| verdict == "differs").count(), 100);
    assert_verdicts(&report, &[("absent", "fails", "diff-reads/absent")]);
    let reads = VAULT.reads("secret/data/diff-reads/shared");
    assert!((1..=3).contains(&reads), "{reads} reads");
}

#[test]
fn account_that_may_not_read_gets_an_error_and_no_verdicts() {
    let scene = Scene::new("diff-forbidden");
    let kubeconfig = scene.unprivileged_kubeconfig_for("nobody");
    let output = bursar().args(["diff", "--kubeconfig"]).arg(kubeconfig).output().unwrap();
    assert_eq!(stdout_of(&output, 2), "");
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot list "));
}

#[test]
fn bundles_are_compared_in_every_namespace() {
    let mut scene = Scene::cluster_wide("diff-trust", Default::default());
    let source = |name: &str| {
        let (metadata, pem) = (json!({"name": name, "namespace": "diff-trust"}), Authority::new(name).cert());
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"ca": pem}})
    };
    for name in ["steady", "rotated"] {
        scene.apply_value(source(&format!("{name}-ca")));
        scene.apply(&format!(
            "{{apiVersion: trust.cert-manager.io/v1alpha1, kind: Bundle, metadata: {{name: {name}}}, \
             spec: {{sources: [{{configMap: {{name: {name}-ca, key: ca}}}}], target: {{configMap: {{key: ca.crt}}}}}}}}"
        ));
    }
    let flags = ["--trust-namespace", "diff-trust"];
    scene.start(&flags);
    eventually("the Bundles to be synced", || {
        let bundles = scene.list("trust.cert-manager.io/v1alpha1", "Bundle", "");
        bundles.iter().all(|bundle| bundle["status"]["conditions"][0]["status"] == "True")
    });
    scene.stop();
    assert!(diff(&scene, &flags, 0).values().all(|(verdict, _)| verdict == "same"));
    assert_verdicts(&diff(&scene, &[], 1), &[("steady", "unsupported", "--trust-namespace")]);

    scene.apply_value(source("rotated-ca"));
    let expected = [("steady", "same", ""), ("rotated", "differs", "ConfigMap default/rotated (changes ca.crt)")];
    assert_verdicts(&diff(&scene, &flags, 1), &expected);
}
