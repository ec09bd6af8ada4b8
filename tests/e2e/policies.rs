//! Creation and deletion policies, ownership, renames and immutability.

use bursar_testbed::eventually;
use serde_json::{Value, json};

use crate::harness::{Scene, VAULT, data_of};

const CREATED_BY: &str = "reconcile.external-secrets.io/created-by";

fn scene(namespace: &str) -> Scene {
    let mut scene = Scene::new(namespace);
    scene.apply_vault_store(&VAULT, "root");
    scene.start(&[]);
    scene
}

fn extract(key: &str, target: Value) -> Value {
    json!({"target": target, "dataFrom": [{"extract": {"key": key}}]})
}

fn plant(scene: &Scene, name: &str) {
    scene.apply(&format!("{{apiVersion: v1, kind: Secret, metadata: {{name: {name}, labels: {{theirs: x}}}}, stringData: {{foreign: f}}}}"));
}

fn erase(key: &str) {
    VAULT.request("DELETE", &format!("secret/metadata/{key}"), Value::Null).expect("delete the secret");
}

#[test]
fn each_creation_policy_treats_an_existing_secret_as_documented() {
    let scene = scene("creation");
    let key = scene.put("db", json!({"a": "canary-a"}));
    let (ours, both) = (json!({"a": "canary-a"}), json!({"a": "canary-a", "foreign": "f"}));
    for (policy, expected) in [
        ("Owner", &ours),
        ("Orphan", &ours),
        ("Merge", &both),
        ("CreateOrMerge", &both),
        ("None", &json!({"foreign": "f"})),
    ] {
        let name = policy.to_lowercase();
        plant(&scene, &name);
        let object = scene.apply_external_secret(&name, extract(&key, json!({"creationPolicy": policy})));
        scene.await_synced(&name);
        let metadata = &scene.await_data(&name, expected.clone())["metadata"];
        assert_eq!(metadata["labels"]["theirs"], "x");
        assert_eq!(metadata["labels"]["reconcile.external-secrets.io/managed"].is_string(), policy != "None");
        assert_eq!(metadata["labels"][CREATED_BY].is_string(), policy == "Owner");
        assert_eq!(metadata["ownerReferences"][0]["uid"] == object["metadata"]["uid"], policy == "Owner");
    }

    scene.put("db", json!({"b": "canary-b"}));
    scene.force_sync("merge");
    scene.await_data("merge", json!({"b": "canary-b", "foreign": "f"}));
    scene.edit("ExternalSecret", "owner", json!({"spec": {"target": {"creationPolicy": "Orphan"}}}));
    eventually("the owner to let go", || {
        scene.object("Secret", "owner").unwrap()["metadata"]["ownerReferences"].is_null()
    });
}

#[test]
fn merge_waits_for_its_secret_and_two_writers_share_one() {
    let scene = scene("merging");
    for name in ["a", "b"] {
        let key = scene.put(name, json!({name: format!("canary-{name}")}));
        scene.apply_external_secret(name, extract(&key, json!({"name": "shared", "creationPolicy": "Merge"})));
        scene.await_condition(
            "ExternalSecret",
            name,
            "SecretMissing",
            "secret will not be created due to CreationPolicy=Merge",
        );
    }
    assert_eq!(scene.object("Secret", "shared"), None);
    plant(&scene, "shared");
    let all = json!({"a": "canary-a", "b": "canary-b", "foreign": "f"});
    scene.await_data("shared", all.clone());
    scene.edit("Secret", "shared", json!({"stringData": {"a": "x", "b": "y"}}));
    scene.await_data("shared", all);
}

#[test]
fn damage_that_another_writer_hashes_over_is_mended_after_a_restart() {
    let mut scene = scene("hidden");
    let spec = |key: &str| {
        let mut spec = extract(key, json!({"name": "shared", "creationPolicy": "CreateOrMerge"}));
        spec["refreshPolicy"] = "OnChange".into();
        spec
    };
    let keys = ["a", "b"].map(|name| scene.put(name, json!({name: format!("canary-{name}")})));
    scene.apply_external_secret("a", spec(&keys[0]));
    scene.apply_external_secret("b", spec(&keys[1]));
    let all = json!({"a": "canary-a", "b": "canary-b"});
    scene.await_data("shared", all.clone());

    let edit = json!({"stringData": {"a": "x", "b": "y"}});
    for (edit, half_mended) in [(Some(edit), json!({"a": "x", "b": "canary-b"})), (None, json!({"b": "canary-b"}))] {
        scene.await_synced("a");
        erase(&keys[0]);
        match edit {
            Some(edit) => drop(scene.edit("Secret", "shared", edit)),
            None => scene.remove("Secret", "shared"),
        }
        scene.await_data("shared", half_mended);
        scene.await_condition("ExternalSecret", "a", "SecretSyncedError", "");
        scene.stop();
        scene.put("a", json!({"a": "canary-a"}));
        scene.start(&[]);
        scene.await_data("shared", all.clone());
    }
}

#[test]
fn merge_target_that_is_restored_from_a_copy_keeps_its_generated_value_and_gets_the_edits_since() {
    let scene = scene("restored");
    scene.apply("{apiVersion: generators.external-secrets.io/v1alpha1, kind: UUID, metadata: {name: id}, spec: {}}");
    let generated = json!([{"sourceRef": {"generatorRef": {"kind": "UUID", "name": "id"}}}]);
    let generated = json!({"target": {"creationPolicy": "Merge"}, "dataFrom": generated});
    let key = scene.put("db", json!({"a": "canary-a"}));
    let templated = |text: &str| extract(&key, json!({"creationPolicy": "Merge", "template": {"data": {"out": text}}}));
    for (name, spec, foreign, edit) in [
        ("intact", &generated, "Zg==", None),
        ("untidy", &generated, "Zw==", None),
        ("edited", &templated("{{ randAlpha 9 }}"), "Zg==", Some(templated("edited"))),
    ] {
        plant(&scene, name);
        scene.apply_external_secret(name, spec.clone());
        eventually("the merge", || scene.object("Secret", name).unwrap()["data"].as_object().unwrap().len() == 2);
        scene.await_synced(name);
        let mut copy = scene.object("Secret", name).unwrap();
        scene.remove("Secret", name);
        scene.await_condition("ExternalSecret", name, "SecretMissing", "");
        if let Some(edit) = &edit {
            scene.apply_external_secret(name, edit.clone());
            scene.force_sync(name);
        }

        let metadata = copy["metadata"].as_object_mut().unwrap();
        metadata.retain(|field, _| ["name", "namespace", "labels", "annotations"].contains(&field.as_str()));
        copy["data"]["foreign"] = foreign.into();
        scene.apply_value(copy.clone());
        scene.await_synced(name);
        let expected = if edit.is_some() { json!({"foreign": "f", "out": "edited"}) } else { data_of(&copy) };
        scene.await_data(name, expected);
    }
}

#[test]
fn key_that_moves_to_another_writer_of_a_shared_target_stays() {
    let scene = scene("moving");
    plant(&scene, "shared");
    let key = scene.put("db", json!({"one": "canary-1", "two": "canary-2"}));
    let apply = |name: &str, data: Value| {
        let target = json!({"name": "shared", "creationPolicy": "Merge", "template": {"data": data}});
        scene.apply_external_secret(name, extract(&key, target));
    };
    let random = "{{ randInt 0 1 }}";
    apply("stamped", json!({"moved": "{{ .one }}", "random": random}));
    scene.await_data("shared", json!({"foreign": "f", "moved": "canary-1", "random": "0"}));
    scene.await_synced("stamped");

    let mut scene = scene;
    scene.stop();
    scene.edit(
        "ExternalSecret",
        "stamped",
        json!({"spec": {"target": {"template": {"data": {"moved": null, "new": "n"}}}}}),
    );
    scene.edit("Secret", "shared", json!({"stringData": {"moved": "canary-2"}}));
    scene.start(&[]);
    scene.await_data("shared", json!({"foreign": "f", "moved": "canary-2", "random": "0", "new": "n"}));
}

#[test]
fn refused_write_to_an_immutable_secret_leaves_its_stamp() {
    let scene = scene("frozen-stamp");
    let key = scene.put("db", json!({"a": "canary-a"}));
    scene.apply_external_secret("app", extract(&key, json!({"template": {"data": {"a": "{{ randAlpha 20 }}"}}})));
    scene.await_synced("app");
    let before = scene.edit("Secret", "app", json!({"immutable": true}));
    scene.edit("ExternalSecret", "app", json!({"metadata": {"annotations": {"external-secrets.io/force-sync": "1"}}}));
    scene.await_condition("ExternalSecret", "app", "SecretSyncedError", "target is immutable");
    assert!(before["metadata"]["annotations"].to_string().contains("stamp.bursar.dev"));
    assert_eq!(scene.object("Secret", "app").unwrap()["metadata"]["annotations"], before["metadata"]["annotations"]);
}

#[test]
fn absent_remote_secret_is_handled_by_the_deletion_policy() {
    let scene = scene("deletion");
    let key = scene.put("db", json!({"a": "canary-a"}));
    plant(&scene, "merge");
    for (name, target) in [
        ("retain", json!({})),
        ("delete", json!({"deletionPolicy": "Delete"})),
        ("merge", json!({"deletionPolicy": "Merge", "creationPolicy": "Merge"})),
        ("unowned", json!({"deletionPolicy": "Delete", "creationPolicy": "Orphan"})),
    ] {
        let mut spec = extract(&key, target);
        spec["refreshInterval"] = "1s".into();
        scene.apply_external_secret(name, spec);
        assert_eq!(
            scene.await_synced(name)["metadata"]["finalizers"].is_array(),
            ["delete", "unowned"].contains(&name)
        );
    }
    erase(&key);
    scene.await_condition("ExternalSecret", "retain", "SecretSyncedError", "could not get secret data from provider");
    scene.await_data("retain", json!({"a": "canary-a"}));
    scene.await_condition("ExternalSecret", "delete", "SecretDeleted", "secret deleted due to DeletionPolicy=Delete");
    assert_eq!(scene.object("Secret", "delete"), None);
    scene.await_data("merge", json!({"foreign": "f"}));
    scene.await_event("merge", "MissingProviderSecret");
    scene.await_condition("ExternalSecret", "unowned", "SecretSyncedError", "could not delete secret");
    scene.await_data("unowned", json!({"a": "canary-a"}));

    scene.put("db", json!({"a": "canary-b"}));
    for name in ["retain", "delete", "unowned"] {
        scene.await_data(name, json!({"a": "canary-b"}));
        scene.remove("ExternalSecret", name);
        eventually("the ExternalSecret to go", || scene.object("ExternalSecret", name).is_none());
    }
    assert_eq!(scene.object("Secret", "delete"), None);
    assert!(scene.object("Secret", "unowned").is_some());
    eventually("the owned Secret to be collected", || scene.object("Secret", "retain").is_none());
}

#[test]
fn secret_of_another_controller_is_refused_until_it_is_free() {
    let scene = scene("ownership");
    let key = scene.put("db", json!({"a": "canary-a"}));
    scene.apply_external_secret("first", extract(&key, json!({"name": "contested"})));
    scene.await_synced("first");
    let secret = scene.object("Secret", "contested");
    scene.apply_external_secret("second", extract(&key, json!({"name": "contested"})));
    scene.await_condition(
        "ExternalSecret",
        "second",
        "SecretSyncedError",
        r#"target is owned by another ExternalSecret: Secret "contested" belongs to ExternalSecret "first""#,
    );
    assert_eq!(scene.object("Secret", "contested"), secret);
    scene.remove("ExternalSecret", "first");
    scene.await_synced("second");

    let owner = &scene.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: owner}}")[0];
    plant(&scene, "theirs");
    let owners = json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner["metadata"]["uid"], "controller": true}]);
    scene.edit("Secret", "theirs", json!({"metadata": {"ownerReferences": owners}}));
    scene.apply_external_secret("theirs", extract(&key, json!({})));
    scene.await_condition("ExternalSecret", "theirs", "SecretSyncedError", "failed to take ownership of target secret");
    scene.await_data("theirs", json!({"foreign": "f"}));
}

#[test]
fn renamed_target_replaces_the_old_one_only_once_it_stands() {
    let scene = scene("rename");
    let key = scene.put("db", json!({"a": "canary-a"}));
    scene.apply_external_secret("app", extract(&key, json!({"name": "old"})));
    scene.await_synced("app");
    scene.edit("ExternalSecret", "app", json!({"spec": extract("rename/absent", json!({"name": "new"}))}));
    scene.await_condition("ExternalSecret", "app", "SecretSyncedError", "");
    assert!(scene.object("Secret", "old").is_some());

    scene.edit("ExternalSecret", "app", json!({"spec": extract(&key, json!({"name": "new"}))}));
    let object = scene.await_synced("app");
    assert_eq!(object["status"]["binding"]["name"], "new");
    let kept_by_the_crd = bursar_testbed::Crds::upstream_folder().is_none();
    assert_eq!(object["status"]["observedGeneration"], if kept_by_the_crd { json!(3) } else { Value::Null });
    assert_eq!(scene.object("Secret", "old"), None);
    scene.await_data("new", json!({"a": "canary-a"}));
}

#[test]
fn immutable_secret_keeps_its_data() {
    let scene = scene("immutable");
    let key = scene.put("db", json!({"a": "canary-a"}));
    scene.apply_external_secret("asked", extract(&key, json!({"immutable": true})));
    scene.apply_external_secret("frozen", extract(&key, json!({})));
    assert_eq!(scene.await_data("asked", json!({"a": "canary-a"}))["immutable"], true);
    scene.await_synced("asked");
    scene.await_synced("frozen");
    scene.edit("Secret", "frozen", json!({"immutable": true}));

    scene.put("db", json!({"a": "canary-b"}));
    scene.force_sync("asked");
    scene.await_data("asked", json!({"a": "canary-a"}));
    scene.edit("ExternalSecret", "frozen", json!({"metadata": {"labels": {"copied": "yes"}}}));
    scene.await_condition(
        "ExternalSecret",
        "frozen",
        "SecretSyncedError",
        "could not update secret, target is immutable",
    );
    assert_eq!(scene.await_data("frozen", json!({"a": "canary-a"}))["metadata"]["labels"]["copied"], "yes");
}
