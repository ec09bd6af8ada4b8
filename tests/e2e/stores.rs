//! Stores: validation, who may use them, and waking what waits for them.

use bursar_testbed::eventually;
use serde_json::json;

use crate::harness::{ES, Scene, VAULT, with_controllers};

fn fake(name: &str, extra: &str, settings: &str) -> String {
    format!(
        "{{apiVersion: {ES}, kind: SecretStore, metadata: {{name: {name}}}, spec: {{{extra} provider: {{fake: {{{settings} data: [{{key: k, value: canary-k}}]}}}}}}}}\n---\n"
    )
}

fn reading(store: &str) -> serde_json::Value {
    json!({"secretStoreRef": {"name": store}, "data": [{"secretKey": "k", "remoteRef": {"key": "k"}}]})
}

#[test]
fn every_outcome_of_validation_has_its_reason_and_event() {
    let mut scene = Scene::new("validation");
    scene.apply(&[
        fake("valid", "", ""),
        fake("quiet", "", ""),
        fake("unknown", "", "validationResult: 1,"),
        fake("failing", "", "validationResult: 2,"),
        fake("overflow", "refreshInterval: 9999999999h,", ""),
        fake("foreign", "controller: other,", ""),
        format!("{{apiVersion: {ES}, kind: SecretStore, metadata: {{name: lacking}}, spec: {{provider: {{chef: {{username: u, serverUrl: 'https://127.0.0.1/', auth: {{secretRef: {{privateKeySecretRef: {{name: chef, key: k}}}}}}}}}}}}}}"),
    ].concat());
    let opt_out = json!({"external-secrets.io/ignore-maintenance-checks": "true"});
    scene.edit("SecretStore", "quiet", json!({"metadata": {"annotations": opt_out}}));
    for store in ["unknown", "failing", "foreign", "absent"] {
        scene.apply_external_secret(store, reading(store));
    }
    scene.start(&[]);

    for (name, ready, reason, message, severity) in [
        ("valid", "True", "Valid", "store validated", "Normal"),
        ("quiet", "True", "Valid", "store validated", "Normal"),
        ("unknown", "True", "ValidationUnknown", "could not determine validation status", "Warning"),
        ("failing", "False", "InvalidProviderConfig", "unable to validate store: ", "Warning"),
        ("overflow", "False", "InvalidProviderConfig", "refreshInterval", "Warning"),
        ("lacking", "False", "ProviderNotFound", "\"chef\"", "Warning"),
    ] {
        let status = &scene.await_condition("SecretStore", name, reason, message)["status"];
        assert_eq!(status["conditions"][0]["status"], ready, "{name}");
        assert_eq!(status["capabilities"], if reason == "Valid" { json!("ReadWrite") } else { json!(null) }, "{name}");
        assert_eq!(scene.await_event(name, reason)["type"], severity, "{name}");
    }
    scene.await_event("valid", "StoreUnmaintained");
    scene.await_synced("unknown");
    scene.await_condition(
        "ExternalSecret",
        "failing",
        "SecretSyncedError",
        r#"SecretStore "failing" is not ready: unable to validate store"#,
    );
    scene.await_condition("ExternalSecret", "absent", "SecretSyncedError", r#"SecretStore "absent" not found"#);
    scene.stop();
    let events = scene.list("v1", "Event", &scene.namespace);
    assert_eq!(events.iter().filter(|event| event["reason"] == "StoreUnmaintained").count(), 1);
    assert!(scene.requests().iter().all(|request| request.name != "foreign"));

    scene.start(&["--enable-flood-gate=false"]);
    scene.await_synced("failing");
    scene.edit("SecretStore", "failing", json!({"spec": {"provider": {"fake": {"validationResult": 0}}}}));
    scene.await_condition("SecretStore", "failing", "Valid", "");
}

#[test]
fn fixed_credential_wakes_the_store_and_its_users_with_no_timer() {
    let mut scene = Scene::new("waking");
    scene.apply_vault_store(&VAULT, "canary-wrong-token");
    let key = scene.put("db", json!({"password": "canary-1"}));
    scene.apply_external_secret("db", json!({"dataFrom": [{"extract": {"key": key}}]}));
    scene.start(&[]);
    scene.await_condition("ExternalSecret", "db", "SecretSyncedError", "is not ready");
    // The process's own log shows each step, and a Validate that a timer caused would follow a back-off.
    let validations = |scene: &mut Scene| scene.daemon().output().matches("Validate(").count();
    eventually("the back-off to grow to eight seconds", || validations(&mut scene) >= 4);

    scene.edit("Secret", "vault-token", json!({"stringData": {"token": "root"}}));
    scene.await_data("db", json!({"password": "canary-1"}));
    scene.await_synced("db");
    let output = scene.daemon().output();
    let last_fetch = output.lines().rfind(|line| line.contains("Fetch(")).unwrap();
    assert!(last_fetch.contains("why: New"), "a timer's retry would say Retry: {last_fetch}");
    let identities: Vec<_> =
        output.split("Validate(").skip(1).map(|rest| rest.split("namespace:").next().unwrap()).collect();
    assert_ne!(identities[identities.len() - 1], identities[identities.len() - 2]);
}

#[test]
fn cluster_store_admits_by_condition_and_logs_in_from_each_consumers_namespace() {
    let mut scene = Scene::cluster_wide("operator", with_controllers());
    VAULT.put("tenants/shared", json!({"k": "canary-k"}));
    scene.apply(&format!(
        "apiVersion: {ES}\nkind: ClusterSecretStore\nmetadata: {{name: tenants}}\nspec:\n  \
         conditions: [{{namespaces: [listed]}}, {{namespaceRegexes: ['^team-']}}, {{namespaceSelector: {{matchLabels: {{vault: 'yes'}}}}}}]\n  \
         provider: {{vault: {{server: '{}', path: secret, auth: {{tokenSecretRef: {{name: token, key: token}}}}}}}}",
        VAULT.url()
    ));
    for (namespace, token) in [("listed", "root"), ("team-a", "root"), ("team-b", "canary-wrong"), ("outsider", "root")]
    {
        scene.create_namespace(namespace);
        scene.apply_in(namespace, &format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: token}}, stringData: {{token: {token}}}}}\n---\n\
             {{apiVersion: {ES}, kind: ExternalSecret, metadata: {{name: app}}, spec: \
             {{secretStoreRef: {{kind: ClusterSecretStore, name: tenants}}, dataFrom: [{{extract: {{key: tenants/shared}}}}]}}}}"
        ));
    }
    scene.start(&[]);
    let await_message = |namespace: &str, text: &str| {
        eventually(&format!("{namespace} to say {text}"), || {
            let message =
                scene.get(ES, "ExternalSecret", namespace, "app").unwrap()["status"]["conditions"][0]["message"]
                    .clone();
            if message.as_str().is_some_and(|message| message.contains(text)) { Ok(()) } else { Err(message) }
        });
    };
    await_message("listed", "secret synced");
    await_message("team-a", "secret synced");
    // The same key, and not the same identity: it must not be given its neighbours' read.
    await_message("team-b", "403");
    await_message(
        "outsider",
        r#"using cluster store "tenants" is not allowed from namespace "outsider": denied by spec.condition"#,
    );
    assert!(["team-b", "outsider"].iter().all(|namespace| scene.get("v1", "Secret", namespace, "app").is_none()));

    scene.patch("v1", "Namespace", "", "outsider", json!({"metadata": {"labels": {"vault": "yes"}}}));
    await_message("outsider", "secret synced");
    scene.patch("v1", "Secret", "team-b", "token", json!({"stringData": {"token": "root"}}));
    await_message("team-b", "secret synced");
}

#[test]
fn source_in_the_same_cluster_is_followed_by_watch() {
    let mut scene = Scene::new("following");
    let rules = "[{apiGroups: [''], resources: [secrets], verbs: [get, list]}]";
    scene.apply(&format!(
        "{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: reader}}}}\n---\n\
         {{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {{name: reader}}, rules: {rules}}}\n---\n\
         {{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {{name: reader}}, subjects: [{{kind: ServiceAccount, name: reader}}], \
           roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}}}}\n---\n\
         {{apiVersion: v1, kind: Secret, metadata: {{name: source}}, stringData: {{k: canary-1}}}}"
    ));
    let server =
        json!({"url": scene.url(), "caBundle": base64::Engine::encode(&base64::prelude::BASE64_STANDARD, scene.ca())});
    let provider = json!({"kubernetes": {"remoteNamespace": "following", "server": server, "auth": {"serviceAccount": {"name": "reader"}}}});
    let metadata = json!({"name": "here", "namespace": "following"});
    scene.apply_value(
        json!({"apiVersion": ES, "kind": "SecretStore", "metadata": metadata, "spec": {"provider": provider}}),
    );
    scene.apply_external_secret(
        "copy",
        json!({"secretStoreRef": {"name": "here"}, "dataFrom": [{"extract": {"key": "source"}}]}),
    );
    // A find follows the whole namespace, its own target included.
    let find = json!([{"find": {"name": {"regexp": "^source$"}}}]);
    scene.apply_external_secret("found", json!({"secretStoreRef": {"name": "here"}, "dataFrom": find}));
    scene.start(&[]);
    scene.await_data("copy", json!({"k": "canary-1"}));
    scene.await_synced("found");

    scene.edit("Secret", "source", json!({"stringData": {"k": "canary-2"}}));
    scene.await_data("copy", json!({"k": "canary-2"}));
    scene.await_data("found", json!({"source": r#"{"k":"canary-2"}"#}));
    assert!(scene.daemon().output().matches("Fetch(").count() < 20);
}
