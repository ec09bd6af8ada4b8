//! Syncing from Vault: first syncs, refreshes, repairs and restarts, with what each may cost.

use std::collections::BTreeMap;

use bursar_testbed::{Request, Vault, eventually};
use serde_json::{Value, json};

use crate::harness::{ES, Scene, VAULT, bursar, data_of, stdout_of};

fn extract(key: &str) -> Value {
    json!({"dataFrom": [{"extract": {"key": key}}]})
}

/// Requests by verb and resource, less those for the store and the probe.
fn tally(requests: &[Request]) -> BTreeMap<String, usize> {
    let mut tally = BTreeMap::new();
    let counted = requests.iter().filter(|request| !["probe", "vault", "vault-token"].contains(&&*request.name));
    for request in counted {
        *tally.entry(format!("{} {}/{}", request.verb, request.resource, request.subresource)).or_default() += 1;
    }
    tally
}

#[test]
fn thousand_objects_sync_at_two_writes_each_and_a_restart_writes_nothing() {
    let mut scene = Scene::new("thousand");
    scene.apply_vault_store(&VAULT, "root");
    let keys: Vec<_> =
        (0..10).map(|n| scene.put(&format!("shared/{n}"), json!({"password": format!("canary-{n}")}))).collect();
    for n in 0..1000 {
        scene.apply_external_secret(&format!("app-{n}"), extract(&keys[n % 10]));
    }
    scene.start(&["--loglevel=debug"]);
    eventually("every object to be Ready", || {
        scene
            .list(ES, "ExternalSecret", &scene.namespace)
            .iter()
            .all(|object| object["status"]["conditions"][0]["status"] == "True")
    });
    let secrets = scene.list("v1", "Secret", &scene.namespace);
    let secrets: BTreeMap<_, _> =
        secrets.iter().map(|secret| (secret["metadata"]["name"].as_str().unwrap(), secret)).collect();
    for n in 0..1000 {
        assert_eq!(data_of(secrets[&*format!("app-{n}")]), json!({"password": format!("canary-{}", n % 10)}));
    }
    scene.probe();
    let first_sync = [("create secrets/".to_string(), 1000), ("patch externalsecrets/status".into(), 1000)].into();
    assert_eq!(tally(&scene.requests()), first_sync);
    let events = scene.list("v1", "Event", &scene.namespace);
    assert!(events.iter().all(|event| ["probe", "vault"].iter().any(|name| event["involvedObject"]["name"] == *name)));
    let reads = VAULT.reads("secret/data/thousand/shared/");
    assert!((10..=30).contains(&reads), "{reads} reads");

    for keep_the_log in [true, false] {
        scene.daemon().kill();
        let before = scene.writes().len();
        if !keep_the_log {
            std::fs::remove_dir_all(scene.data_dir()).unwrap();
        }
        scene.start(&["--loglevel=debug"]);
        scene.probe();
        let written: Vec<_> =
            scene.writes().split_off(before).into_iter().filter(|request| !request.name.starts_with("probe")).collect();
        assert_eq!(written, []);
        assert_eq!(VAULT.reads("secret/data/thousand/shared/"), reads);
        let daemon = format!("http://{}", scene.address("admin").unwrap());
        let replayed = bursar().args(["replay", "-o", "json", "--from", &daemon]).output().unwrap();
        let report: Value = serde_json::from_str(&stdout_of(&replayed, 0)).unwrap();
        assert!(report["decisions"].as_u64() >= Some(1000) && report["divergences"] == 0, "{report}");
    }
}

#[test]
fn changed_value_arrives_at_the_next_refresh_and_an_unchanged_one_costs_one_request() {
    let mut scene = Scene::new("refresh");
    scene.apply_vault_store(&VAULT, "root");
    let key = scene.put("db", json!({"password": "canary-1", "old": "canary-x"}));
    scene.apply_external_secret("db", json!({"refreshInterval": "1s", "dataFrom": [{"extract": {"key": key}}]}));
    scene.start(&[]);
    eventually("a few refreshes", || tally(&scene.requests()).get("patch externalsecrets/status") >= Some(&3));
    assert_eq!(
        tally(&scene.requests()).into_keys().collect::<Vec<_>>(),
        ["create secrets/", "patch externalsecrets/status"]
    );

    scene.put("db", json!({"password": "canary-2"}));
    scene.await_data("db", json!({"password": "canary-2"}));
    assert_eq!(scene.await_event("db", "Updated")["message"], "secret updated");
}

#[test]
fn edited_deleted_or_unlabelled_secret_is_repaired_without_waiting_for_the_interval() {
    let mut scene = Scene::new("repair");
    scene.apply_vault_store(&VAULT, "root");
    let sound = json!({"password": "canary-1"});
    let key = scene.put("db", sound.clone());
    scene.apply_external_secret("db", json!({"refreshPolicy": "CreatedOnce", "dataFrom": [{"extract": {"key": key}}]}));
    scene.start(&[]);
    scene.await_synced("db");

    for damage in [
        json!({"stringData": {"password": "canary-guess"}}),
        json!({"stringData": {"extra": "x"}}),
        json!({"data": null}),
    ] {
        scene.edit("Secret", "db", damage);
        scene.await_data("db", sound.clone());
    }
    let label = "reconcile.external-secrets.io/managed";
    scene.edit("Secret", "db", json!({"metadata": {"labels": {label: null}}}));
    eventually("the label to be back", || scene.object("Secret", "db").unwrap()["metadata"]["labels"][label] == "true");
    scene.remove("Secret", "db");
    scene.await_data("db", sound);
    scene.await_event("db", "Created");
}

#[test]
fn secret_laid_down_by_upstream_is_taken_over_with_no_write() {
    let mut scene = Scene::new("takeover");
    scene.apply_vault_store(&VAULT, "root");
    let key = scene.put("example", json!({"foo": "bar"}));
    let object = scene.apply_external_secret("example", extract(&key));
    let finalizers = json!(["externalsecrets.external-secrets.io/externalsecret-cleanup"]);
    scene.edit("ExternalSecret", "example", json!({"metadata": {"finalizers": finalizers}}));
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {
            "name": "example",
            "labels": {
                "reconcile.external-secrets.io/managed": "true",
                "reconcile.external-secrets.io/created-by": bursar_actors::secrets::markers::hash("takeover/example"),
            },
            "annotations": {
                "reconcile.external-secrets.io/data-hash": "f2a604b87eb0cf673761e8cfea850f901fe73a3d1b2f338802107f36",
                "kubectl.kubernetes.io/last-applied-configuration": "{}",
            },
            "ownerReferences": [{
                "apiVersion": ES, "kind": "ExternalSecret", "name": "example", "uid": object["metadata"]["uid"],
                "controller": true, "blockOwnerDeletion": true,
            }],
        },
        "data": {"foo": "YmFy"},
    });
    let path = "/api/v1/namespaces/takeover/secrets?fieldManager=externalsecrets.external-secrets.io/example";
    let laid = scene.request("POST", path, secret).expect("create the Secret");
    let set_status = |refreshed: String| {
        let status = json!({"status": {
            "refreshTime": refreshed,
            "syncedResourceVersion": "1-f47fe3c0b255b6dd8047cdffa772587bb829efe7a1cb70febeda2eb2",
            "binding": {"name": "example"},
            "conditions": [{
                "type": "Ready", "status": "True", "reason": "SecretSynced", "message": "secret synced",
                "lastTransitionTime": "2026-01-01T00:00:00Z",
            }],
        }});
        scene
            .request("PATCH", &(scene.path(ES, "ExternalSecret", "takeover", "example") + "/status"), status)
            .expect("set the status");
    };
    set_status(format!("{:.0}", jiff::Timestamp::now()));
    scene.start(&[]);
    scene.probe();
    assert_eq!(tally(&scene.requests()), BTreeMap::new());

    // Once it is due, only the time of the refresh is written.
    let overdue = json!({"status": {"refreshTime": "2026-01-01T00:00:00Z"}});
    scene
        .request("PATCH", &(scene.path(ES, "ExternalSecret", "takeover", "example") + "/status"), overdue)
        .expect("age the status");
    eventually("the refresh", || tally(&scene.requests()) == [("patch externalsecrets/status".into(), 1)].into());
    assert_eq!(scene.object("Secret", "example").unwrap(), laid);
    assert_eq!(scene.await_synced("example")["status"]["conditions"][0]["lastTransitionTime"], "2026-01-01T00:00:00Z");

    scene.remove("ExternalSecret", "example");
    eventually("upstream's finalizer to be removed", || scene.object("ExternalSecret", "example").is_none());
}

#[test]
fn provider_that_is_down_or_hangs_is_reported_and_holds_up_no_other_store() {
    let mut scene = Scene::new("outage");
    scene.apply_vault_store(&VAULT, "root");
    let flaky = Vault::start();
    flaky.put("db", json!({"password": "canary-1"}));
    scene.apply(&format!(
        "{{apiVersion: {ES}, kind: SecretStore, metadata: {{name: flaky}}, spec: {{provider: {{vault:\n \
           {{server: '{}', path: secret, auth: {{tokenSecretRef: {{name: vault-token, key: token}}}}}}}}}}}}",
        flaky.url()
    ));
    let spec =
        json!({"secretStoreRef": {"name": "flaky"}, "refreshInterval": "1s", "dataFrom": [{"extract": {"key": "db"}}]});
    scene.apply_external_secret("db", spec);
    scene.start(&["--provider-timeout=3s"]);
    scene.await_synced("db");
    let secret = scene.object("Secret", "db").unwrap();

    flaky.pause();
    scene.probe();
    let failed = scene.await_condition("ExternalSecret", "db", "SecretSyncedError", "no answer within");
    let message = failed["status"]["conditions"][0]["message"].as_str().unwrap();
    assert!(
        message.starts_with(
            r#"could not get secret data from provider: spec.dataFrom[0] (key "db" of SecretStore "flaky"): "#
        ),
        "{message}"
    );
    flaky.resume();
    scene.await_synced("db");
    scene.await_event("db", "SecretSynced");

    flaky.stop();
    scene.await_condition("ExternalSecret", "db", "SecretSyncedError", "refused");
    scene.await_event("db", "UpdateFailed");
    assert_eq!(scene.object("Secret", "db").unwrap(), secret);
}
