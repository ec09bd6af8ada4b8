//! Incidents on the real control plane, each named in the first lines of `explain`; and the log behind that.

mod log;
mod page;

use std::process::Output;

use bursar_testbed::{Authority, eventually};
use serde_json::{Value, json};

use crate::harness::{Scene, VAULT, assert_no_canary, bursar, stdout_of};

const FIRST_LINES: usize = 3;

fn ask(scene: &Scene, arguments: &[&str]) -> Output {
    let url = format!("http://{}", scene.address("admin").unwrap());
    bursar().args(arguments).args(["--from", &url]).output().unwrap()
}

/// Waits until all of `wanted` is in the first `lines` of the explanation, and returns the whole.
#[track_caller]
fn await_lines(scene: &Scene, object: &str, lines: usize, wanted: &[&str]) -> String {
    eventually(&format!("explain {object} to say {wanted:?}"), || {
        let output = ask(scene, &["explain", object, "-n", &scene.namespace]);
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_no_canary("an explanation", &text);
        let first = text.lines().take(lines).collect::<Vec<_>>().join("\n");
        if wanted.iter().all(|words| first.contains(words)) { Ok(text) } else { Err(text) }
    })
}

#[track_caller]
fn await_named(scene: &Scene, object: &str, wanted: &[&str]) -> String {
    await_lines(scene, object, FIRST_LINES, wanted)
}

fn extract(key: &str) -> Value {
    json!({"dataFrom": [{"extract": {"key": key}}]})
}

/// A daemon that has synced the ExternalSecret `db`, and its remote key.
fn synced(namespace: &str, token: &str) -> (Scene, String) {
    let mut scene = Scene::new(namespace);
    scene.apply_vault_store(&VAULT, token);
    let key = scene.put("db", json!({"user": "canary-user", "password": "canary-1"}));
    scene.apply_external_secret("db", extract(&key));
    scene.start(&[]);
    scene.await_synced("db");
    (scene, key)
}

#[test]
fn revoked_vault_token_is_traced_to_the_secret_that_holds_it() {
    let token = VAULT.post("auth/token/create", json!({}))["auth"]["client_token"].as_str().unwrap().to_owned();
    let (scene, _) = synced("explain-revoked", &token);
    VAULT.post("auth/token/revoke", json!({"token": token}));
    scene.edit("ExternalSecret", "db", json!({"metadata": {"labels": {"round": "1"}}}));
    let credential = "Secret explain-revoked/vault-token";
    await_named(&scene, "es/db", &["is not Ready", "invalid token", credential, "revoked"]);

    // Once the store has noticed too, the chain runs through it.
    scene.edit("SecretStore", "vault", json!({"spec": {"refreshInterval": 1}}));
    let text =
        await_named(&scene, "ExternalSecrets/db", &["SecretStore explain-revoked/vault is not Ready", credential]);
    assert!(text.contains(&format!("\n    {credential}: last written at")), "{text}");
    assert!(text.contains("Secret explain-revoked/db keeps what it held"), "{text}");
    assert!(!text.contains(&token));
    await_named(&scene, "SS/vault", &["is not Ready", "403", credential]);
    stdout_of(&ask(&scene, &["explain", "es", "db"]), 1);

    scene.edit("Secret", "vault-token", json!({"stringData": {"token": "root"}}));
    await_named(&scene, "es/db", &["is Ready"]);
    await_lines(&scene, "ss/vault", usize::MAX, &[&format!("{credential} changed")]);
    stdout_of(&ask(&scene, &["explain", "es/db"]), 0);
}

#[test]
fn mistakes_in_manifests_are_named() {
    let (scene, key) = synced("explain-mistakes", "root");
    let property = json!({"data": [{"secretKey": "pw", "remoteRef": {"key": key, "property": "passwrd"}}]});
    scene.apply_external_secret("property", property);
    let with_target = |target: Value| json!({"dataFrom": [{"extract": {"key": key}}], "target": target});
    scene.apply_external_secret("template", with_target(json!({"template": {"data": {"url": "{{ .host }}"}}})));
    scene.apply_external_secret("rival", with_target(json!({"name": "db"})));
    let storeless = json!({"dataFrom": [{"extract": {"key": key}}], "secretStoreRef": {"name": "valut"}});
    scene.apply_external_secret("storeless", storeless);

    await_named(&scene, "es/property", &["is not Ready", "\"passwrd\"", "spec.data[0]", "Add it at the provider"]);
    await_named(&scene, "es/template", &["template.data key \"url\", line 1", "no entry", "Correct the template"]);
    await_named(&scene, "es/rival", &["belongs to ExternalSecret \"db\"", "another target.name"]);
    await_named(&scene, "es/storeless", &["not found", "Create SecretStore explain-mistakes/valut"]);
    await_lines(&scene, "es/property", usize::MAX, &["Next: Another attempt at", "failed in the same way"]);

    let misspelt = ask(&scene, &["explain", "es/tempalte"]);
    stdout_of(&misspelt, 2);
    assert!(
        String::from_utf8_lossy(&misspelt.stderr).contains("did you mean ExternalSecret explain-mistakes/template?")
    );
}

#[test]
fn each_change_of_a_secret_is_put_down_to_its_cause() {
    let (scene, key) = synced("explain-changes", "root");
    let kubectl = format!("{}?fieldManager=kubectl-edit", scene.path("v1", "Secret", &scene.namespace, "db"));
    scene.request("PATCH", &kubectl, json!({"stringData": {"password": "canary-by-hand"}})).expect("an edit");
    await_named(&scene, "es/db", &["is Ready", "(changed password)", "edited by field manager \"kubectl-edit\""]);

    scene.remove("Secret", "db");
    await_named(&scene, "es/db", &["Created Secret explain-changes/db with password and user, because it was missing"]);

    scene.put("db", json!({"user": "canary-user", "password": "canary-2"}));
    scene.force_sync("db");
    await_named(&scene, "es/db", &["(changed password)", "force-sync", "from version 1 to 2"]);

    scene.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: tpl}, data: {url: 'a:{{ .user }}'}}");
    let template = json!({"templateFrom": [{"configMap": {"name": "tpl", "items": [{"key": "url"}]}}]});
    scene.edit("ExternalSecret", "db", json!({"spec": {"target": {"template": template}}}));
    await_named(&scene, "es/db", &["(added url; removed password and user), because the spec was edited"]);

    scene.edit("ConfigMap", "tpl", json!({"data": {"url": "b:{{ .user }}"}}));
    await_named(&scene, "es/db", &["(changed url), because ConfigMap explain-changes/tpl changed"]);

    scene.edit("ExternalSecret", "db", json!({"spec": {"refreshInterval": "1s"}}));
    await_lines(&scene, "es/db", usize::MAX, &["Refreshed, and nothing had changed (", " times, until "]);
    scene.put("db", json!({"user": "canary-other"}));
    await_named(&scene, "es/db", &[&format!("because the provider's {key:?} went from version 2 to 3")]);
}

#[test]
fn restarted_workloads_are_in_the_history() {
    let (scene, _) = synced("explain-restart", "root");
    scene.apply(
        "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 0, selector: {matchLabels: \
         {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: web, image: web}]}}}}",
    );
    scene.put("db", json!({"password": "canary-2"}));
    let annotations = json!({"bursar.dev/restart": "[{kind: Deployment, name: web}]"});
    scene.edit("ExternalSecret", "db", json!({"metadata": {"annotations": annotations}}));
    await_lines(&scene, "es/db", usize::MAX, &["Restarted Deployment \"web\""]);
}

#[test]
fn pushes_are_named_with_their_cause() {
    let (scene, _) = synced("explain-push", "root");
    scene.apply(
        "{apiVersion: external-secrets.io/v1alpha1, kind: PushSecret, metadata: {name: out}, spec: {\
         secretStoreRefs: [{name: vault}], selector: {secret: {name: source}}, \
         data: [{match: {secretKey: a, remoteRef: {remoteKey: explain-push/out, property: a}}}]}}",
    );
    await_named(&scene, "ps/out", &["is not Ready", "Create Secret explain-push/source"]);
    scene.apply("{apiVersion: v1, kind: Secret, metadata: {name: source}, stringData: {a: canary-1}}");
    await_named(&scene, "ps/out", &["is Ready", "Pushed property \"a\" of key \"explain-push/out\""]);
    scene.edit("Secret", "source", json!({"stringData": {"a": "canary-2"}}));
    await_named(&scene, "ps/out", &["because Secret explain-push/source changed"]);
}

fn domain(name: &str, issuer: &str) -> String {
    format!(
        "{{apiVersion: config.supervisor.pinniped.dev/v1alpha1, kind: FederationDomain, metadata: {{name: {name}}}, \
         spec: {{issuer: '{issuer}'}}}}"
    )
}

#[test]
fn duplicate_issuer_names_the_other_domain() {
    let mut scene = Scene::new("explain-issuers");
    scene.apply(&domain("first", "https://issuer.example/a"));
    scene.apply(&domain("second", "https://issuer.example/a"));
    scene.start(&[]);
    let wanted = ["is not Ready", "FederationDomain explain-issuers/second has the same issuer", "issuer.example/a"];
    await_named(&scene, "federationdomain/first", &wanted);
}

#[test]
fn removed_ca_is_named_by_its_subject_and_its_source() {
    let mut scene = Scene::cluster_wide("explain-trust", Default::default());
    let [old, new] = ["Old Root", "New Root"].map(|name| Authority::new(name).cert());
    let cas = |pem: String| {
        let metadata = json!({"name": "cas", "namespace": "explain-trust"});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"ca.crt": pem}})
    };
    scene.apply_value(cas(old + &new));
    scene.apply(
        "{apiVersion: trust.cert-manager.io/v1alpha1, kind: Bundle, metadata: {name: roots}, \
         spec: {sources: [{configMap: {name: cas, key: ca.crt}}], target: {configMap: {key: ca.crt}}}}",
    );
    scene.start(&["--trust-namespace", "explain-trust"]);
    await_named(&scene, "bundle/roots", &["is Ready"]);

    scene.apply_value(cas(new));
    await_named(&scene, "bundle/roots", &["removed \"CN=Old Root\"", "because ConfigMap explain-trust/cas changed"]);
    scene.remove("ConfigMap", "cas");
    await_named(&scene, "bundles/roots", &["is not Ready", "not found", "Create ConfigMap explain-trust/cas"]);
}
