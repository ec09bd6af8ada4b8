//! Deleting a namespace that holds a store, its credential and its PushSecret.

use bursar_testbed::{Options, Vault, eventually};
use serde_json::{Value, json};

use super::{PUSH, entry, is_pushed, push_secret, remote, remote_metadata};
use crate::harness::{ES, Scene, VAULT, with_controllers};

/// A namespace whose store logs in with an AppRole, so that the login is the daemon's own to keep or revoke.
fn tenant(scene: &Scene, namespace: &str) {
    scene.create_namespace(namespace);
    let role = "auth/push-approle/role/pusher";
    let role_id = VAULT.request("GET", &format!("{role}/role-id"), Value::Null).body["data"]["role_id"].clone();
    let secret_id = VAULT.post(&format!("{role}/secret-id"), json!({}))["data"]["secret_id"].clone();
    let metadata = |name: &str| json!({"name": name, "namespace": namespace});
    for (name, data) in [("login", json!({"id": secret_id})), ("source", json!({"a": "canary-a"}))] {
        scene
            .apply_value(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata(name), "stringData": data}));
    }
    let auth =
        json!({"appRole": {"path": "push-approle", "roleId": role_id, "secretRef": {"name": "login", "key": "id"}}});
    let spec = json!({"provider": {"vault": {"server": VAULT.url(), "path": "secret", "auth": auth}}});
    scene.apply_value(json!({"apiVersion": ES, "kind": "SecretStore", "metadata": metadata("vault"), "spec": spec}));
    let data = [entry("a", &format!("{namespace}/key"), "a")];
    let push = scene.apply_value(push_secret(namespace, "push", json!({"deletionPolicy": "Delete", "data": data})));
    eventually("the push", || {
        is_pushed(&scene.get(push["apiVersion"].as_str().unwrap(), "PushSecret", namespace, "push").unwrap())
    });
    assert_eq!(remote(&format!("{namespace}/key")), json!({"a": "canary-a"}));
}

fn await_no_namespace(scene: &Scene, namespace: &str) {
    eventually(&format!("namespace {namespace} to go"), || scene.get("v1", "Namespace", "", namespace).is_none());
}

#[test]
fn a_deleted_namespace_takes_its_remote_values_and_finishes_even_without_a_login() {
    VAULT.post("sys/auth/push-approle", json!({"type": "approle"}));
    let policy = r#"path "secret/*" { capabilities = ["create", "read", "update", "delete"] }"#;
    VAULT.post("sys/policies/acl/pusher", json!({"policy": policy}));
    VAULT.post("auth/push-approle/role/pusher", json!({"token_policies": "pusher"}));
    let flags = ["--push-cleanup-timeout=3s"];
    let mut scene = Scene::cluster_wide("push-operator", with_controllers());
    scene.start(&flags);
    ["push-tidy", "push-restarted", "push-stranded"].iter().for_each(|namespace| tenant(&scene, namespace));

    scene.delete("v1", "Namespace", "", "push-tidy");
    await_no_namespace(&scene, "push-tidy");
    assert_eq!(remote_metadata("push-tidy/key"), Value::Null);

    // The login dies with the process, and the credential is gone before the next one starts.
    scene.daemon().kill();
    scene.delete("v1", "Namespace", "", "push-stranded");
    eventually("the credential to go", || scene.get("v1", "Secret", "push-stranded", "login").is_none());
    scene.start(&flags);
    await_no_namespace(&scene, "push-stranded");
    assert_eq!(remote("push-stranded/key"), json!({"a": "canary-a"}));
    let is_report = |event: &Value| event["reason"] == "RemoteSecretsLeftBehind";
    let report = eventually("the report", || scene.list("v1", "Event", "default").into_iter().find(is_report));
    let message = report["message"].as_str().unwrap();
    assert!(message.contains(r#"key "push-stranded/key" of SecretStore "vault""#), "{message}");
    assert!(message.contains(r#"Secret "push-stranded/login" does not exist"#), "{message}");

    // This process has pushed nothing for it, and has only the login of the store's validation.
    scene.delete("v1", "Namespace", "", "push-restarted");
    await_no_namespace(&scene, "push-restarted");
    assert_eq!(remote_metadata("push-restarted/key"), Value::Null);
}

#[test]
fn a_cluster_store_pushes_with_each_namespaces_login_and_gives_it_up_with_the_last_object() {
    let vault = Vault::start();
    vault.post("sys/auth/userpass", json!({"type": "userpass"}));
    let policy = r#"path "secret/*" { capabilities = ["create", "read", "update", "delete"] }"#;
    vault.post("sys/policies/acl/pusher", json!({"policy": policy}));
    vault.post("auth/userpass/users/app", json!({"password": "canary-login", "token_policies": "pusher"}));
    let mut scene = Scene::cluster_wide("push-cluster", Options::default());
    let auth =
        json!({"userPass": {"path": "userpass", "username": "app", "secretRef": {"name": "source", "key": "login"}}});
    let spec = json!({"provider": {"vault": {"server": vault.url(), "path": "secret", "auth": auth}}});
    scene.apply_value(
        json!({"apiVersion": ES, "kind": "ClusterSecretStore", "metadata": {"name": "all"}, "spec": spec}),
    );
    scene.start(&[]);
    let stored =
        |key: &str| vault.request("GET", &format!("secret/data/{key}"), Value::Null).body["data"]["data"].take();
    for (namespace, name) in [("left", "one"), ("left", "two"), ("right", "one")] {
        let metadata = json!({"name": namespace});
        scene.apply_value(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
        let data = json!({"login": "canary-login", "a": format!("canary-{namespace}")});
        let metadata = json!({"name": "source", "namespace": namespace});
        scene.apply_value(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}));
        let (key, stores) = (format!("{namespace}/{name}"), json!([{"kind": "ClusterSecretStore", "name": "all"}]));
        // Under `Delete`, the last login that worked is kept.
        let policy = if namespace == "left" { "Delete" } else { "None" };
        let spec = json!({"deletionPolicy": policy, "secretStoreRefs": stores, "data": [entry("a", &key, "a")]});
        scene.apply_value(push_secret(namespace, name, spec));
        eventually("the push", || stored(&key) == json!({"a": format!("canary-{namespace}")}));
    }
    let logouts = || vault.count("update", "auth/token/revoke-self");
    let before = logouts();
    for (name, given_up) in [("one", 0), ("two", 1)] {
        scene.delete(PUSH, "PushSecret", "left", name);
        eventually("the deletion", || scene.get(PUSH, "PushSecret", "left", name).is_none());
        assert_eq!(stored(&format!("left/{name}")), Value::Null);
        eventually("the logins to be as many as are needed", || logouts() == before + given_up);
    }
    assert_eq!(stored("right/one"), json!({"a": "canary-right"}));

    let auth = json!({"userPass": {"secretRef": {"namespace": "right"}}});
    scene.patch(ES, "ClusterSecretStore", "", "all", json!({"spec": {"provider": {"vault": {"auth": auth}}}}));
    eventually("one login to replace that of each namespace", || logouts() >= before + 2);
}
