//! Templates on a live cluster, and generic targets.

use bursar_testbed::{Crds, Request, eventually};
use serde_json::{Value, json};

use crate::harness::{Scene, VAULT, data_of};

const GENERIC: &str = "--unsafe-allow-generic-targets";

fn spec(key: &str, target: Value) -> Value {
    json!({"target": target, "dataFrom": [{"extract": {"key": key}}]})
}

#[test]
fn changed_template_source_renders_again_and_a_broken_one_leaves_the_target() {
    let mut scene = Scene::new("sources");
    scene.apply_vault_store(&VAULT, "root");
    let key = scene.put("db", json!({"password": "canary-1"}));
    let from = json!([{"configMap": {"name": "layout", "items": [{"key": "app.conf"}]}}]);
    scene.apply_external_secret("app", spec(&key, json!({"template": {"templateFrom": from}})));
    scene.start(&[]);
    scene.await_condition(
        "ExternalSecret",
        "app",
        "SecretSyncedError",
        r#"templateFrom ConfigMap "layout": not found"#,
    );

    let layout = |scene: &Scene, text: &str| {
        let metadata = json!({"name": "layout", "namespace": "sources"});
        scene.apply_value(
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"app.conf": text}}),
        );
    };
    layout(&scene, "a={{ .password }}");
    scene.await_data("app", json!({"app.conf": "a=canary-1"}));
    layout(&scene, "b={{ .password }}");
    scene.await_data("app", json!({"app.conf": "b=canary-1"}));
    layout(&scene, "canary\n  {{ fail .password }}");
    scene.await_condition("ExternalSecret", "app", "SecretSyncedError", "app.conf");
    scene.await_data("app", json!({"app.conf": "b=canary-1"}));
    scene.stop();
    layout(&scene, "c={{ .password }}");
    scene.start(&[]);
    scene.await_data("app", json!({"app.conf": "c=canary-1"}));
}

#[test]
fn random_output_changes_only_with_its_inputs_even_across_restarts() {
    let mut scene = Scene::new("random");
    scene.apply_vault_store(&VAULT, "root");
    let key = scene.put("db", json!({"password": "canary-1"}));
    let mut object = spec(&key, json!({"template": {"data": {"auth": "{{ htpasswd \"u\" .password \"bcrypt\" }}"}}}));
    object["refreshInterval"] = "1s".into();
    scene.apply_external_secret("app", object);
    scene.start(&[]);
    scene.await_synced("app");
    let first = scene.object("Secret", "app").unwrap();
    let await_refreshes = |scene: &Scene| {
        let before = scene.writes().len();
        eventually("two more refreshes", || scene.writes().len() >= before + 2);
    };
    await_refreshes(&scene);
    scene.daemon().kill();
    scene.start(&[]);
    await_refreshes(&scene);
    assert_eq!(scene.object("Secret", "app").unwrap(), first);

    scene.edit("Secret", "app", json!({"stringData": {"foreign": "f"}}));
    scene.await_data("app", data_of(&first));
    scene.put("db", json!({"password": "canary-2"}));
    eventually("new output", || scene.object("Secret", "app").unwrap()["data"] != first["data"]);
}

#[test]
fn template_cannot_mint_a_service_account_token_even_through_an_existing_secret() {
    let mut scene = Scene::new("minting");
    scene.apply_vault_store(&VAULT, "root");
    let key = scene.put("db", json!({"a": "canary-a"}));
    scene.apply("{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, metadata: {name: app, annotations: {kubernetes.io/service-account.name: default}}}");
    let template = json!({"metadata": {"annotations": {"kubernetes.io/service-account.name": "admin"}}});
    scene.apply_external_secret("app", spec(&key, json!({"creationPolicy": "Merge", "template": template})));
    scene.start(&[]);
    scene.await_condition(
        "ExternalSecret",
        "app",
        "SecretSyncedError",
        "service account token Secrets may not be written",
    );
    assert_eq!(
        scene.object("Secret", "app").unwrap()["metadata"]["annotations"]["kubernetes.io/service-account.name"],
        "default"
    );
}

#[test]
fn config_map_target_goes_through_the_same_flow_as_a_secret() {
    let mut scene = Scene::new("configmaps");
    scene.apply_vault_store(&VAULT, "root");
    let key = scene.put("db", json!({"text": "canary {{ .blob }}", "blob": "/wA="}));
    let manifest = json!({"apiVersion": "v1", "kind": "ConfigMap"});
    let data = json!([
        {"secretKey": "text", "remoteRef": {"key": key, "property": "text"}},
        {"secretKey": "blob", "remoteRef": {"key": key, "property": "blob", "decodingStrategy": "Base64"}},
    ]);
    scene.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}, data: {foreign: f}}");
    scene.apply_external_secret(
        "app",
        json!({"target": {"manifest": manifest, "deletionPolicy": "Delete"}, "data": data}),
    );
    scene.apply_external_secret("theirs", json!({"target": {"manifest": manifest}, "data": data}));
    scene.start(&[]);
    scene.await_condition("ExternalSecret", "app", "ResourceSyncedError", GENERIC);
    scene.stop();

    scene.start(&[GENERIC]);
    assert!(scene.daemon().output().contains("not protected as Secrets are"));
    scene.await_condition("ExternalSecret", "app", "ResourceSynced", "");
    let content = |scene: &Scene, name| {
        scene.object("ConfigMap", name).map(|map| (map["data"].clone(), map["binaryData"].clone()))
    };
    let sound = Some((json!({"text": "canary {{ .blob }}"}), json!({"blob": "/wA="})));
    assert_eq!(content(&scene, "app"), sound);
    scene.await_condition("ExternalSecret", "theirs", "ResourceSyncedError", "already exists and would be replaced");
    assert_eq!(content(&scene, "theirs"), Some((json!({"foreign": "f"}), Value::Null)));
    scene.edit("ExternalSecret", "theirs", json!({"spec": {"target": {"creationPolicy": "Merge"}}}));
    eventually("the merge", || {
        content(&scene, "theirs").unwrap().0 == json!({"foreign": "f", "text": "canary {{ .blob }}"})
    });

    scene.stop();
    scene.edit("ConfigMap", "app", json!({"binaryData": {"blob": "AAA="}}));
    scene.start(&[GENERIC]);
    eventually("the repair at start-up", || content(&scene, "app") == sound);
    assert_eq!(scene.await_event("app", "Updated")["message"], "Updated ConfigMap app");
    scene.remove("ExternalSecret", "app");
    eventually("the deletion", || content(&scene, "app").is_none());

    // A kind that no object names is no longer watched, so the next one has it listed anew.
    scene.remove("ExternalSecret", "theirs");
    eventually("the last ExternalSecret to go", || scene.object("ExternalSecret", "app").is_none());
    scene.probe();
    let is_list = |request: &Request| request.verb == "list" && request.resource == "configmaps";
    let lists = || scene.requests_of(&scene.namespace).into_iter().filter(is_list).count();
    let before = lists();
    scene.apply_external_secret("again", json!({"target": {"manifest": manifest}, "data": data}));
    eventually("the new target", || content(&scene, "again") == sound);
    eventually("the new list", || lists() > before);
}

#[test]
fn custom_resource_takes_nested_paths_keeps_its_identity_and_stays_quiet_when_defaulted() {
    let mut scene = Scene::new("widgets");
    scene.install_crds(Crds::parse(
        "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com}, spec: {
           group: example.com, scope: Namespaced, names: {kind: Widget, plural: widgets},
           versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {
             spec: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {replicas: {type: integer, default: 1}}}}}}}]}}",
    ));
    scene.apply_vault_store(&VAULT, "root");
    let key = scene.put("db", json!({"password": "canary {{ 1 }}"}));
    let manifest = json!({"apiVersion": "example.com/v1", "kind": "Widget"});
    let at = |path: &str| json!({"templateFrom": [{"target": path, "literal": "password: {{ .password | quote }}"}]});
    scene.apply(
        "{apiVersion: example.com/v1, kind: Widget, metadata: {name: merged}, spec: {replicas: 3, db: {host: h}}}",
    );
    for (name, mut target) in [
        ("plain", json!({})),
        ("nested", json!({"template": at("spec.users[0]")})),
        ("merged", json!({"template": at("spec.db"), "creationPolicy": "Merge"})),
        ("escape", json!({"template": {"templateFrom": [{"target": "metadata", "literal": "namespace: default"}]}})),
    ] {
        target["manifest"] = manifest.clone();
        let mut object = spec(&key, target);
        object["refreshInterval"] = "1s".into();
        scene.apply_external_secret(name, object);
    }
    scene.apply_external_secret(
        "unserved",
        spec(&key, json!({"manifest": {"apiVersion": "example.com/v1", "kind": "Gadget"}})),
    );
    scene.start(&[GENERIC]);

    let widget = |scene: &Scene, name: &str| scene.get("example.com/v1", "Widget", "widgets", name).unwrap_or_default();
    let password = json!({"password": "canary {{ 1 }}"});
    for (name, expected) in [
        ("plain", json!({"replicas": 1, "data": password})),
        ("nested", json!({"replicas": 1, "users": [password]})),
        ("merged", json!({"replicas": 3, "db": {"host": "h", "password": "canary {{ 1 }}"}})),
    ] {
        scene.await_condition("ExternalSecret", name, "ResourceSynced", "");
        assert_eq!(widget(&scene, name)["spec"], expected);
    }
    scene.await_condition("ExternalSecret", "escape", "ResourceSyncedError", "could not apply template to manifest");
    scene.await_condition("ExternalSecret", "unserved", "ResourceSyncedError", "serves no kind Gadget");

    scene.daemon().kill();
    let before = scene.writes().len();
    scene.start(&[GENERIC]);
    eventually("a few refreshes of each", || scene.writes().len() >= before + 9);
    assert!(scene.writes()[before..].iter().all(|request| request.subresource == "status"));

    scene.patch("example.com/v1", "Widget", "widgets", "nested", json!({"spec": {"users": []}}));
    eventually("the repair", || widget(&scene, "nested")["spec"]["users"] == json!([password]));
}
