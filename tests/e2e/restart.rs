//! `bursar.dev/restart`: workloads roll once for each real change.

use bursar_testbed::eventually;
use serde_json::{Value, json};

use crate::harness::{CANARY, ES, Scene, VAULT};

const KINDS: [&str; 3] = ["Deployment", "StatefulSet", "DaemonSet"];

fn apply_workload(scene: &Scene, kind: &str) {
    let template =
        json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "web", "image": "web"}]}});
    let mut spec = json!({"selector": {"matchLabels": {"app": "web"}}, "template": template});
    if kind == "StatefulSet" {
        spec["serviceName"] = "web".into();
    }
    let metadata = json!({"name": "web", "namespace": scene.namespace});
    scene.apply_value(json!({"apiVersion": "apps/v1", "kind": kind, "metadata": metadata, "spec": spec}));
}

/// How often each workload's template has changed.
fn rolls(scene: &Scene) -> [i64; 3] {
    KINDS.map(|kind| {
        scene.get("apps/v1", kind, &scene.namespace, "web").unwrap()["metadata"]["generation"].as_i64().unwrap() - 1
    })
}

fn apply_user(scene: &Scene, key: &str, restart: &str) {
    scene.apply_value(json!({
        "apiVersion": ES,
        "kind": "ExternalSecret",
        "metadata": {"name": "db", "namespace": scene.namespace, "annotations": {"bursar.dev/restart": restart}},
        "spec": {"secretStoreRef": {"name": "vault"}, "dataFrom": [{"extract": {"key": key}}]},
    }));
}

fn password(number: u8) -> Value {
    json!({"password": format!("{CANARY}-{number}")})
}

fn await_done(scene: &Scene) {
    eventually("the restarts to be done", || {
        let annotations = scene.object("Secret", "db").unwrap()["metadata"]["annotations"].take();
        let done = annotations.as_object().unwrap().iter().find(|(key, _)| key.ends_with(".done"))?;
        annotations[done.0.trim_end_matches(".done")].as_str()?.contains(done.1.as_str()?).then_some(())
    });
}

#[test]
fn workloads_roll_in_turn_once_for_each_change_even_across_a_crash() {
    let mut scene = Scene::new("restart");
    KINDS.iter().for_each(|kind| apply_workload(&scene, kind));
    scene.apply_vault_store(&VAULT, "root");
    let key = scene.put("db", password(1));
    let all = "- {kind: Deployment, name: web}\n- {kind: Deployment, name: absent}\n- kind: StatefulSet\n  name: web\n\
               - {kind: DaemonSet, name: web}\n";
    apply_user(&scene, &key, all);
    scene.start(&["--restart-interval=1h", "--enable-leader-election=false"]);
    scene.await_synced("db");
    scene.force_sync("db");
    assert_eq!(rolls(&scene), [0, 0, 0]);

    scene.put("db", password(2));
    scene.force_sync("db");
    scene.await_event("db", "Restarted");
    scene.probe();
    assert_eq!(rolls(&scene), [1, 0, 0]);
    scene.daemon().kill();
    scene.start(&["--restart-interval=10ms", "--enable-leader-election=false"]);
    await_done(&scene);
    assert_eq!(rolls(&scene), [1, 1, 1]);
    assert!(
        scene.await_event("db", "RestartFailed")["message"]
            .as_str()
            .unwrap()
            .contains(r#""absent": it does not exist"#)
    );

    // A workload that was made after the change already has the new content.
    scene.delete("apps/v1", "DaemonSet", &scene.namespace, "web");
    apply_workload(&scene, "DaemonSet");
    scene.stop();
    scene.start(&["--restart-interval=10ms", "--enable-leader-election=false"]);
    scene.force_sync("db");
    assert_eq!(rolls(&scene), [1, 1, 0]);

    scene.put("db", password(3));
    scene.force_sync("db");
    await_done(&scene);
    assert_eq!(rolls(&scene), [2, 2, 1]);
}

#[test]
fn adopting_a_secret_rolls_nothing_and_a_bad_list_is_named() {
    let mut scene = Scene::new("restart-takeover");
    KINDS.iter().for_each(|kind| apply_workload(&scene, kind));
    scene.apply("{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: old}}");
    scene.apply_vault_store(&VAULT, "root");
    let key = scene.put("db", password(1));
    scene.start(&[]);
    apply_user(&scene, &key, "[{kind: CronJob, name: web}]");
    scene.await_condition(
        "ExternalSecret",
        "db",
        "SecretSyncedError",
        "annotation bursar.dev/restart: expected a list",
    );
    apply_user(&scene, &key, "[{kind: Deployment, name: other/web}]");
    scene.await_condition("ExternalSecret", "db", "SecretSyncedError", "not the name of an object in this namespace");
    apply_user(&scene, &key, "[{kind: Deployment, name: web}]");
    scene.await_data("db", password(1));
    scene.probe();
    assert_eq!(rolls(&scene), [0, 0, 0]);
}
