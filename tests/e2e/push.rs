//! PushSecrets on Vault: each policy, bad input, restarts and the store's finalizer.

mod aws;
mod crash;
mod namespaces;

use bursar_testbed::eventually;
use serde_json::{Value, json};

use crate::harness::{ES, Scene, VAULT, assert_no_canary, bursar, http_get, stdout_of};

const PUSH: &str = "external-secrets.io/v1alpha1";
const GENERATORS: &str = "generators.external-secrets.io/v1alpha1";
const STORE_FINALIZER: &str = "secretstore.externalsecrets.io/finalizer";

fn scene(namespace: &str) -> Scene {
    let mut scene = Scene::new(namespace);
    scene.apply_vault_store(&VAULT, "root");
    scene.start(&[]);
    scene
}

fn restart(scene: &mut Scene, while_down: impl FnOnce(&Scene)) {
    scene.daemon().kill();
    while_down(scene);
    scene.start(&[]);
}

fn entry(secret_key: &str, remote_key: &str, property: &str) -> Value {
    json!({"match": {"secretKey": secret_key, "remoteRef": {"remoteKey": remote_key, "property": property}}})
}

/// From the Secret `source` to the store `vault`, unless `spec` says otherwise.
fn push_secret(namespace: &str, name: &str, mut spec: Value) -> Value {
    let fields = spec.as_object_mut().unwrap();
    fields.entry("secretStoreRefs").or_insert(json!([{"name": "vault"}]));
    fields.entry("selector").or_insert(json!({"secret": {"name": "source"}}));
    json!({"apiVersion": PUSH, "kind": "PushSecret", "metadata": {"name": name, "namespace": namespace}, "spec": spec})
}

/// What Vault holds; null if nothing.
fn remote(key: &str) -> Value {
    VAULT.request("GET", &format!("secret/data/{key}"), Value::Null).body["data"]["data"].clone()
}

/// Null if there is no trace of the key.
fn remote_metadata(key: &str) -> Value {
    VAULT.request("GET", &format!("secret/metadata/{key}"), Value::Null).body["data"].clone()
}

#[track_caller]
fn await_remote(key: &str, expected: Value) {
    eventually(&format!("{key} to hold {expected}"), || match remote(key) {
        found if found == expected => Ok(()),
        found => Err(found),
    });
}

fn recorded(push_secret: &Value) -> Vec<String> {
    let stores = push_secret["status"]["syncedPushSecrets"].as_object().into_iter().flatten();
    stores
        .flat_map(|(store, entries)| entries.as_object().unwrap().keys().map(move |key| format!("{store} {key}")))
        .collect()
}

impl Scene {
    fn apply_source(&self, name: &str, data: Value) {
        let data: Value = data
            .as_object()
            .unwrap()
            .iter()
            .map(|(key, text)| {
                (key.clone(), base64::Engine::encode(&base64::prelude::BASE64_STANDARD, text.as_str().unwrap()))
            })
            .collect();
        let metadata = json!({"name": name, "namespace": self.namespace, "labels": {"push": "yes"}});
        self.apply_value(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}));
    }

    fn apply_push(&self, name: &str, spec: Value) {
        self.apply_value(push_secret(&self.namespace, name, spec));
    }

    /// Another store on the shared Vault.
    fn apply_store(&self, name: &str, server: &str, labels: Value) {
        let vault = json!({"server": server, "path": "secret", "auth": {"tokenSecretRef": {"name": "vault-token", "key": "token"}}});
        let metadata = json!({"name": name, "namespace": self.namespace, "labels": labels});
        self.apply_value(json!({"apiVersion": ES, "kind": "SecretStore", "metadata": metadata, "spec": {"provider": {"vault": vault}}}));
    }

    /// Waits until the current generation has been pushed.
    #[track_caller]
    fn await_pushed(&self, name: &str) -> Value {
        eventually(&format!("PushSecret {name} to be synced"), || {
            let object = self.object("PushSecret", name).unwrap();
            if is_pushed(&object) { Ok(object) } else { Err(object["status"].to_string()) }
        })
    }

    #[track_caller]
    fn await_refusal(&self, name: &str, text: &str) -> Value {
        let object = self.await_condition("PushSecret", name, "Errored", text);
        assert_no_canary("a status", &object["status"].to_string());
        object
    }

    #[track_caller]
    fn await_gone(&self, kind: &str, name: &str) {
        eventually(&format!("{kind} {name} to go"), || {
            self.object(kind, name).map_or(Ok(()), |object| Err(object["status"].to_string()))
        });
    }

    fn holds_finalizer(&self, store: &str) -> bool {
        self.object("SecretStore", store).unwrap()["metadata"]["finalizers"] == json!([STORE_FINALIZER])
    }

    /// Makes sure that the daemon has looked at everything, by seeing a new PushSecret through.
    fn push_probe(&self, name: &str) {
        self.apply_push(name, json!({"data": [entry("", &format!("{}/{name}", self.namespace), "")]}));
        self.await_pushed(name);
    }
}

fn is_pushed(object: &Value) -> bool {
    let (status, generation) = (&object["status"], &object["metadata"]["generation"]);
    status["conditions"][0]["reason"] == "Synced"
        && status["syncedResourceVersion"]
            .as_str()
            .is_some_and(|version| version.starts_with(&format!("{generation}-")))
}

#[test]
fn a_change_to_the_source_is_pushed_at_once_and_a_restart_writes_nothing() {
    let mut scene = scene("push-follow");
    scene.apply_source("source", json!({"user": "canary-user", "password": "canary-1"}));
    let data = [entry("user", "push-follow/db", "user"), entry("password", "push-follow/db", "password")];
    scene.apply_push("db", json!({"data": data}));
    let pushed = scene.await_pushed("db");
    assert_eq!(
        recorded(&pushed),
        ["SecretStore/vault push-follow/db/password", "SecretStore/vault push-follow/db/user"]
    );
    assert_eq!(remote("push-follow/db"), json!({"user": "canary-user", "password": "canary-1"}));
    let metadata = remote_metadata("push-follow/db");
    assert_eq!(metadata["custom_metadata"], json!({"managed-by": "external-secrets"}));
    assert_eq!(metadata["current_version"], 1, "both properties go in one write");

    scene.apply_source("source", json!({"user": "canary-user", "password": "canary-2"}));
    await_remote("push-follow/db", json!({"user": "canary-user", "password": "canary-2"}));
    scene.await_event("db", "Synced");
    scene.push_probe("probe-1");

    let version = |scene: &Scene| scene.object("PushSecret", "db").unwrap()["metadata"]["resourceVersion"].clone();
    let before = version(&scene);
    restart(&mut scene, |_| {});
    scene.push_probe("probe-2");
    assert_eq!((version(&scene), &remote_metadata("push-follow/db")["current_version"]), (before, &json!(2)));

    restart(&mut scene, |scene| scene.apply_source("source", json!({"user": "canary-user", "password": "canary-3"})));
    await_remote("push-follow/db", json!({"user": "canary-user", "password": "canary-3"}));

    assert!(!scene.holds_finalizer("vault"));
    scene.remove("PushSecret", "db");
    scene.await_gone("PushSecret", "db");
    assert_eq!(remote("push-follow/db")["password"], "canary-3", "deletionPolicy None leaves the value");
}

#[test]
fn delete_removes_what_leaves_the_spec_the_source_or_the_cluster() {
    let scene = scene("push-delete");
    let apply = |name: &str, data: &[Value]| {
        scene.apply_push(name, json!({"deletionPolicy": "Delete", "data": data}));
        scene.await_pushed(name)
    };
    scene.apply_source("source", json!({"a": "canary-a", "b": "canary-b"}));
    apply("one", &[entry("a", "push-delete/shared", "a"), entry("", "push-delete/old", "")]);
    apply("two", &[entry("b", "push-delete/shared", "b")]);
    let renamed = apply("one", &[entry("a", "push-delete/shared", "a"), entry("", "push-delete/new", "")]);
    assert_eq!(recorded(&renamed), ["SecretStore/vault push-delete/new", "SecretStore/vault push-delete/shared/a"]);
    assert_eq!(
        (remote_metadata("push-delete/old"), &remote("push-delete/new")["b"]),
        (Value::Null, &json!("canary-b"))
    );

    scene.remove("PushSecret", "one");
    scene.await_gone("PushSecret", "one");
    assert_eq!((remote("push-delete/shared"), remote("push-delete/new")), (json!({"b": "canary-b"}), Value::Null));

    scene.remove("Secret", "source");
    scene.apply_source("source", json!({"b": "canary-replaced"}));
    await_remote("push-delete/shared", json!({"b": "canary-replaced"}));
    assert_eq!(
        VAULT.count("delete", "secret/metadata/push-delete/shared"),
        0,
        "a replaced Secret is not a deleted one"
    );

    scene.remove("Secret", "source");
    let cleaned = scene.await_condition("PushSecret", "two", "SourceDeleted", r#"Secret "source" not found"#);
    assert_eq!((recorded(&cleaned), remote_metadata("push-delete/shared")), (vec![], Value::Null));
    scene.apply_source("source", json!({"b": "canary-back"}));
    await_remote("push-delete/shared", json!({"b": "canary-back"}));
    let ready = http_get(&format!("http://{}/readyz", scene.address("admin").unwrap()));
    assert_eq!(ready.0, 200, "a deletion asks after the Namespace, which this daemon may not read: {}", ready.1);
}

#[test]
fn moving_to_another_name_for_the_same_vault_loses_nothing() {
    let scene = scene("push-alias");
    scene.apply_store("twin", VAULT.url(), json!({}));
    scene.apply_source("source", json!({"a": "canary-a"}));
    for policy in ["Replace", "IfNotExists"] {
        let (name, key) = (policy.to_lowercase(), format!("push-alias/{policy}"));
        for store in ["vault", "twin"] {
            let (stores, data) = ([json!({"name": store})], [entry("", &key, "")]);
            scene.apply_push(
                &name,
                json!({"deletionPolicy": "Delete", "updatePolicy": policy, "secretStoreRefs": stores, "data": data}),
            );
            assert_eq!(recorded(&scene.await_pushed(&name)), [format!("SecretStore/{store} {key}")]);
            assert_eq!(remote(&key), json!({"a": "canary-a"}));
        }
    }
}

#[test]
fn if_not_exists_neither_overwrites_nor_deletes_what_was_there() {
    let scene = scene("push-keep");
    let theirs = scene.put("theirs", json!({"a": "canary-theirs"}));
    VAULT.post(&format!("secret/metadata/{theirs}"), json!({"custom_metadata": {"managed-by": "external-secrets"}}));
    scene.apply_source("source", json!({"a": "canary-1"}));
    let data = [entry("a", &theirs, "a"), entry("a", "push-keep/ours", "a")];
    scene.apply_push("keep", json!({"updatePolicy": "IfNotExists", "deletionPolicy": "Delete", "data": data}));
    let pushed = scene.await_condition("PushSecret", "keep", "Synced", "Existing secrets in providers unchanged");
    assert_eq!(recorded(&pushed), ["SecretStore/vault push-keep/ours/a"]);

    scene.apply_source("source", json!({"a": "canary-2"}));
    scene.edit("PushSecret", "keep", json!({"spec": {"refreshInterval": "2h"}}));
    scene.await_pushed("keep");
    assert_eq!(remote("push-keep/ours"), json!({"a": "canary-1"}));
    scene.remove("PushSecret", "keep");
    scene.await_gone("PushSecret", "keep");
    assert_eq!((remote(&theirs), remote("push-keep/ours")), (json!({"a": "canary-theirs"}), Value::Null));
}

#[test]
fn bad_input_is_named_and_nothing_remote_is_lost() {
    let scene = scene("push-bad");
    let theirs = scene.put("theirs", json!({"a": "canary-theirs"}));
    scene.apply_source("source", json!({"a": "canary-a", "b": "canary-b"}));
    let good = entry("a", "push-bad/good", "a");
    scene.apply_push("bad", json!({"deletionPolicy": "Delete", "data": [good]}));
    scene.await_pushed("bad");
    let other = entry("a", "push-bad/other", "a");
    for (mut spec, cause) in [
        (
            json!({"data": [entry("a", &theirs, "a")]}),
            r#"key "push-bad/theirs" of SecretStore "vault": secret not managed by"#,
        ),
        (json!({"data": [other, entry("b", "push-bad/other", "a")]}), "duplicate remote key: spec.data[0]"),
        (json!({"data": [entry("c", "push-bad/other", "a")]}), r#"secret key c does not exist in Secret "source""#),
        (json!({"data": [entry("a", "push-bad/other", "")]}), "Vault holds only JSON objects"),
        (json!({"data": [entry("a", "push-bad/../../sys", "a")]}), r#""..""#),
        (json!({"data": [other], "template": {"data": {"a": "{{ .nope }}"}}}), "could not apply template"),
        (json!({"data": [other], "secretStoreRefs": [{"name": "nope"}]}), r#"SecretStore "nope" not found"#),
        (json!({"data": [other], "selector": {"generatorRef": {"kind": "Grafana", "name": "g"}}}), "Grafana"),
        (json!({"data": [other], "refreshInterval": "soon"}), "spec.refreshInterval"),
    ] {
        spec["deletionPolicy"] = "Delete".into();
        scene.apply_push("bad", spec);
        assert_eq!(recorded(&scene.await_refusal("bad", cause)), ["SecretStore/vault push-bad/good/a"]);
        assert_eq!(remote("push-bad/good"), json!({"a": "canary-a"}));
    }
    scene.remove("PushSecret", "bad");
    scene.await_gone("PushSecret", "bad");
    assert_eq!((remote(&theirs), remote("push-bad/good")), (json!({"a": "canary-theirs"}), Value::Null));

    scene.apply_push("early", json!({"selector": {"secret": {"name": "later"}}, "data": [other]}));
    scene.await_refusal("early", r#"could not get source secret: Secret "later" not found"#);
    scene.apply_source("later", json!({"a": "canary-later"}));
    await_remote("push-bad/other", json!({"a": "canary-later"}));
}

#[test]
fn selected_secrets_are_templated_and_spread_by_data_to() {
    let scene = scene("push-select");
    scene.apply_source("first", json!({"app-a": r#"{"v":"canary-a"}"#, "skipped": "canary"}));
    scene.apply_source("second", json!({"app-b": r#"{"v":"canary-b"}"#}));
    let rewrite = json!([{"regexp": {"source": "^app-", "target": ""}}, {"transform": {"template": "push-select/{{ .value | upper }}"}}]);
    let data_to = [json!({"storeRef": {"name": "vault"}, "match": {"regexp": "^app-"}, "rewrite": rewrite})];
    let selector = json!({"secret": {"selector": {"matchLabels": {"push": "yes"}}}});
    scene.apply_push("many", json!({"deletionPolicy": "Delete", "selector": selector, "dataTo": data_to}));
    scene.await_pushed("many");
    assert_eq!(
        (remote("push-select/A"), remote("push-select/B")),
        (json!({"v": "canary-a"}), json!({"v": "canary-b"}))
    );

    let template = json!({"data": {"loud": "{{ .skipped }}!"}});
    let data_to = [
        json!({"storeRef": {"name": "vault"}, "match": {"regexp": "^(loud|skipped)$"}, "remoteKey": "push-select/bundle"}),
    ];
    scene.apply_push(
        "bundle",
        json!({"selector": {"secret": {"name": "first"}}, "template": template, "dataTo": data_to}),
    );
    await_remote("push-select/bundle", json!({"loud": "canary!", "skipped": "canary"}));

    scene.remove("Secret", "second");
    await_remote("push-select/B", Value::Null);
    assert_eq!(remote("push-select/A"), json!({"v": "canary-a"}));
    scene.edit("Secret", "first", json!({"metadata": {"labels": {"push": "no"}}}));
    scene.await_condition("PushSecret", "many", "SourceDeleted", "no Secret matches");
    assert_eq!(remote("push-select/A"), Value::Null);
}

#[test]
fn a_store_stays_for_as_long_as_a_push_secret_may_delete_through_it() {
    let scene = scene("push-final");
    scene.apply_store("chosen", VAULT.url(), json!({"tier": "gold"}));
    scene.apply_store("other", VAULT.url(), json!({"tier": "tin"}));
    scene.apply_source("source", json!({"a": "canary-a"}));
    let stores = json!([{"labelSelector": {"matchLabels": {"tier": "gold"}}}]);
    scene.apply_push(
        "held",
        json!({"deletionPolicy": "Delete", "secretStoreRefs": stores, "data": [entry("", "push-final/a", "")]}),
    );
    scene.await_pushed("held");
    assert_eq!(["chosen", "other", "vault"].map(|store| scene.holds_finalizer(store)), [true, false, false]);

    scene.edit("PushSecret", "held", json!({"spec": {"deletionPolicy": "None"}}));
    eventually("the release", || !scene.holds_finalizer("chosen"));
    scene.edit("PushSecret", "held", json!({"spec": {"deletionPolicy": "Delete"}}));
    scene.await_pushed("held");

    // As `kubectl delete -f` does: the credential and the store go first.
    scene.remove("Secret", "vault-token");
    scene.await_condition("SecretStore", "chosen", "InvalidProviderConfig", "does not exist");
    scene.remove("SecretStore", "chosen");
    scene.await_refusal("held", r#"SecretStore "chosen" is being deleted"#);
    assert_eq!(remote("push-final/a"), json!({"a": "canary-a"}));
    scene.remove("PushSecret", "held");
    scene.await_gone("SecretStore", "chosen");
    assert_eq!(remote_metadata("push-final/a"), Value::Null);
}

#[test]
fn a_pushed_lease_is_replaced_before_it_ends_and_revoked_once_its_successor_is_pushed() {
    let mut scene = Scene::new("push-lease");
    scene.apply_vault_store(&VAULT, "root");
    let provider = json!({"server": VAULT.url(), "auth": {"tokenSecretRef": {"name": "vault-token", "key": "token"}}});
    let parameters = json!({"ttl": "30s", "policies": ["default"]});
    let spec = json!({"provider": provider, "path": "auth/token/create", "method": "POST", "resultType": "Auth", "parameters": parameters});
    let metadata = json!({"name": "token", "namespace": scene.namespace});
    scene.apply_value(
        json!({"apiVersion": GENERATORS, "kind": "VaultDynamicSecret", "metadata": metadata, "spec": spec}),
    );
    scene.start(&["--generator-gc-grace-period=1s"]);
    let selector = json!({"generatorRef": {"kind": "VaultDynamicSecret", "name": "token"}});
    scene.apply_push(
        "lease",
        json!({"selector": selector, "data": [entry("client_token", "push-lease/token", "token")]}),
    );
    scene.await_pushed("lease");

    let is_alive = |token: &Value| VAULT.request("POST", "auth/token/lookup", token.clone()).is_success();
    let (first, states) = (remote("push-lease/token"), || scene.list(GENERATORS, "GeneratorState", &scene.namespace));
    let state = states().remove(0);
    assert_eq!(state["metadata"]["ownerReferences"][0]["kind"], "PushSecret");
    eventually("a successor, although the interval is an hour", || remote("push-lease/token") != first);
    eventually("the first lease to be retired", || {
        states().iter().all(|other| other["metadata"]["uid"] != state["metadata"]["uid"])
    });
    assert_eq!((is_alive(&first), is_alive(&remote("push-lease/token"))), (false, true));
}

#[test]
fn with_push_secrets_off_nothing_is_pushed_and_no_finalizer_is_touched() {
    let mut scene = Scene::new("push-off");
    scene.apply_vault_store(&VAULT, "root");
    scene.apply_store("held", VAULT.url(), json!({}));
    scene.edit("SecretStore", "held", json!({"metadata": {"finalizers": [STORE_FINALIZER]}}));
    scene.apply_source("source", json!({"a": "canary-a"}));
    scene.apply_push("idle", json!({"deletionPolicy": "Delete", "data": [entry("", "push-off/a", "")]}));
    scene.start(&["--enable-push-secret-reconciler=false"]);
    scene.probe();
    assert_eq!(["vault", "held"].map(|store| scene.holds_finalizer(store)), [false, true]);
    assert_eq!(
        (&scene.object("PushSecret", "idle").unwrap()["status"], remote("push-off/a")),
        (&Value::Null, Value::Null)
    );
}

#[test]
fn render_pushes_nothing_and_says_what_it_left_out() {
    let scratch = bursar_testbed::Scratch::new();
    let push = push_secret(
        "default",
        "db",
        json!({"deletionPolicy": "Delete", "data": [entry("token", "push-render/a", "p")]}),
    );
    let manifests = format!(
        "{{apiVersion: v1, kind: Secret, metadata: {{name: source}}, stringData: {{token: root}}}}\n---\n\
         {{apiVersion: {ES}, kind: SecretStore, metadata: {{name: vault}}, spec: {{provider: {{vault:\n \
           {{server: '{}', path: secret, auth: {{tokenSecretRef: {{name: source, key: token}}}}}}}}}}}}\n---\n{push}",
        VAULT.url()
    );
    let table = stdout_of(&bursar().arg("render").arg(scratch.write("all.yaml", manifests)).output().unwrap(), 0);
    assert!(table.contains("not pushed") && table.contains(r#"property "p" of key "push-render/a""#), "{table}");
    assert_eq!(remote_metadata("push-render/a"), Value::Null);
}

#[test]
fn record_that_the_status_cannot_hold_is_reported_and_an_edit_mends_it() {
    let mut scene = Scene::new("push-too-large");
    scene.apply(&format!(
        "{{apiVersion: {ES}, kind: SecretStore, metadata: {{name: fake}}, spec: {{provider: {{fake: {{data: []}}}}}}}}"
    ));
    let data = Value::from_iter((0..100).map(|index| (format!("k{index}"), "canary")));
    let metadata = json!({"name": "source", "namespace": scene.namespace});
    scene.apply_value(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}));
    let entries = |bytes| json!([{"storeRef": {"name": "fake"}, "metadata": {"note": "x".repeat(bytes)}}]);
    let spec = json!({"secretStoreRefs": [{"name": "fake"}], "selector": {"secret": {"name": "source"}}, "dataTo": entries(20_000)});
    scene.apply_value(
        json!({"apiVersion": "external-secrets.io/v1alpha1", "kind": "PushSecret", "metadata": metadata, "spec": spec}),
    );
    scene.start(&["--loglevel=info"]);
    scene.await_condition("PushSecret", "source", "Errored", "could not record the push");
    scene.edit("PushSecret", "source", json!({"spec": {"dataTo": entries(1)}}));
    let status = &scene.await_condition("PushSecret", "source", "Synced", "")["status"];
    assert_eq!(status["syncedPushSecrets"]["SecretStore/fake"].as_object().unwrap().len(), 100);
}
