//! Generators: when their values change, and the life of a Vault lease.

use bursar_testbed::{Scratch, eventually};
use serde_json::{Value, json};

use crate::harness::{CANARY, ES, Scene, VAULT, bursar, data_of, stdout_of, with_controllers};

const GENERATORS: &str = "generators.external-secrets.io/v1alpha1";

fn apply_generator(scene: &Scene, kind: &str, spec: Value) {
    let metadata = json!({"name": "source", "namespace": scene.namespace});
    scene.apply_value(json!({"apiVersion": GENERATORS, "kind": kind, "metadata": metadata, "spec": spec}));
}

fn from(kind: &str) -> Value {
    json!({"sourceRef": {"generatorRef": {"apiVersion": GENERATORS, "kind": kind, "name": "source"}}})
}

fn data(scene: &Scene, name: &str) -> Value {
    data_of(&scene.object("Secret", name).unwrap_or_default())
}

#[test]
fn a_password_changes_only_on_purpose() {
    let mut scene = Scene::new("password");
    scene.start(&[]);
    scene.apply_vault_store(&VAULT, "root");
    scene.apply_external_secret("db", json!({"dataFrom": [from("Password")]}));
    scene.await_condition(
        "ExternalSecret",
        "db",
        "SecretSyncedError",
        r#"(Password "source"): the generator does not exist"#,
    );
    apply_generator(&scene, "Password", json!({"length": 64}));
    scene.await_condition("ExternalSecret", "db", "SecretSyncedError", "set allowRepeat");
    apply_generator(&scene, "Password", json!({"length": 64, "allowRepeat": true}));
    scene.await_synced("db");
    let first = data(&scene, "db");
    assert_eq!(first["password"].as_str().unwrap().len(), 64);

    // A crash between the write of the Secret and that of the status, then an edit of the generator.
    scene.daemon().kill();
    let lost = json!({"status": {"conditions": null, "refreshTime": null, "syncedResourceVersion": null}});
    scene.edit("ExternalSecret", "db/status", lost);
    scene.start(&["--enable-leader-election=false"]);
    scene.await_synced("db");
    apply_generator(&scene, "Password", json!({"length": 10}));
    scene.edit("Secret", "db", json!({"stringData": {"stray": "x"}}));
    scene.probe();
    scene.await_data("db", first.clone());

    scene.force_sync("db");
    let second = data(&scene, "db");
    assert_eq!(second["password"].as_str().unwrap().len(), 10);
    scene.remove("Secret", "db");
    eventually("the repair", || data(&scene, "db")["password"].is_string());
    assert_ne!(data(&scene, "db"), second);
}

#[test]
fn generators_that_are_not_ours_to_run_are_named_or_left_alone() {
    let mut scene = Scene::new("generator-refusals");
    apply_generator(&scene, "Fake", json!({"controller": "other", "data": {"a": CANARY}}));
    for (name, kind) in [("foreign", "Fake"), ("grafana", "Grafana"), ("wide", "ClusterGenerator")] {
        scene.apply_external_secret(name, json!({"dataFrom": [from(kind)], "target": {"deletionPolicy": "Delete"}}));
    }
    scene.start(&[]);
    scene.await_condition("ExternalSecret", "grafana", "SecretSyncedError", r#"generator "Grafana" is not supported"#);
    scene.await_condition("ExternalSecret", "wide", "SecretSyncedError", "not served under --namespace");
    assert!(scene.writes().iter().all(|write| write.name != "foreign"));

    apply_generator(&scene, "Fake", json!({"controller": "default", "data": {"a": CANARY}}));
    scene.await_data("foreign", json!({"a": CANARY}));
}

/// Leased certificates at `<namespace>/issue/app`, minted under an AppRole whose tokens live for `token_ttl`.
fn leasing(scene: Scene, token_ttl: &str) -> Scene {
    let namespace = scene.namespace.as_str();
    VAULT.post(&format!("sys/mounts/{namespace}"), json!({"type": "pki"}));
    VAULT.post(
        &format!("{namespace}/root/generate/internal"),
        json!({"common_name": "ca", "key_type": "ec", "ttl": "48h"}),
    );
    let role = json!({"allow_any_name": true, "key_type": "ec", "generate_lease": true, "ttl": "1h"});
    VAULT.post(&format!("{namespace}/roles/app"), role);
    set_policy(namespace, true);
    VAULT.post(&format!("sys/auth/{namespace}"), json!({"type": "approle"}));
    let role = format!("auth/{namespace}/role/app");
    VAULT.post(&role, json!({"token_policies": [namespace], "token_ttl": token_ttl}));
    VAULT.post(&format!("{role}/role-id"), json!({"role_id": "app"}));
    VAULT.post(&format!("{role}/custom-secret-id"), json!({"secret_id": CANARY}));
    scene.apply(&format!("{{apiVersion: v1, kind: Secret, metadata: {{name: login}}, stringData: {{id: {CANARY}}}}}"));
    let auth = json!({"appRole": {"path": namespace, "roleId": "app", "secretRef": {"name": "login", "key": "id"}}});
    let spec = json!({
        "provider": {"server": VAULT.url(), "auth": auth},
        "path": format!("{namespace}/issue/app"),
        "method": "POST",
        "parameters": {"common_name": format!("{CANARY}.example.com")},
        "resultType": "Raw",
    });
    apply_generator(&scene, "VaultDynamicSecret", spec);
    scene
}

fn set_policy(namespace: &str, may_revoke: bool) {
    let revoke = may_revoke.then(|| format!("sys/leases/revoke/{namespace}/*"));
    let paths = [format!("{namespace}/issue/app")].into_iter().chain(revoke);
    let policy: String = paths.map(|path| format!("path {path:?} {{ capabilities = [\"update\"] }}\n")).collect();
    VAULT.post(&format!("sys/policies/acl/{namespace}"), json!({"policy": policy}));
}

fn lease_of(scene: &Scene, name: &str) -> String {
    eventually("a lease", || data(scene, name)["lease_id"].as_str().map(String::from))
}

fn next_lease(scene: &Scene, name: &str, after: &str) -> String {
    eventually("the next lease", || Some(lease_of(scene, name)).filter(|lease| lease != after))
}

fn is_live(lease: &str) -> bool {
    VAULT.request("PUT", "sys/leases/lookup", json!({"lease_id": lease})).is_success()
}

fn states(scene: &Scene) -> Vec<Value> {
    scene.list(GENERATORS, "GeneratorState", &scene.namespace)
}

/// Passes that begin in the same second count as one.
fn sync_again(scene: &Scene, name: &str) {
    std::thread::sleep(std::time::Duration::from_secs(1));
    scene.force_sync(name);
}

#[test]
fn a_lease_is_revoked_a_grace_period_after_its_successor_was_written() {
    let mut scene = leasing(Scene::new("lease-rotation"), "2h");
    scene.start(&[]);
    scene.apply_external_secret("cert", json!({"dataFrom": [from("VaultDynamicSecret")]}));
    scene.await_synced("cert");
    let first = lease_of(&scene, "cert");
    sync_again(&scene, "cert");
    let second = next_lease(&scene, "cert", &first);
    let retired = eventually("a deadline", || {
        states(&scene).into_iter().find(|state| state["spec"]["garbageCollectionDeadline"].is_string())
    });
    assert_eq!(retired["spec"]["state"]["leaseId"], first);
    assert!(!json!(states(&scene)).to_string().contains(CANARY));

    // Neither a shutdown nor the grace period's start ends a lease. Its end does, even after a restart.
    scene.stop();
    assert!(is_live(&first) && is_live(&second));
    let (name, past) = (retired["metadata"]["name"].as_str().unwrap(), "2020-01-01T00:00:00Z");
    scene.patch(
        GENERATORS,
        "GeneratorState",
        &scene.namespace,
        name,
        json!({"spec": {"garbageCollectionDeadline": past}}),
    );
    scene.start(&["--generator-gc-grace-period=1s"]);
    eventually("the old lease to go", || !is_live(&first) && states(&scene).len() == 1);
    assert!(is_live(&second));

    // Leases that are minted and never written go too, and take nothing from the one in use.
    let broken = json!({"spec": {"target": {"template": {"data": {"a": "{{ .absent }}"}}}}});
    std::thread::sleep(std::time::Duration::from_secs(1));
    scene.edit("ExternalSecret", "cert", broken);
    eventually("an unwritten lease to go", || VAULT.count("update", "sys/leases/revoke/lease-rotation/") >= 2);
    assert!(is_live(&second) && lease_of(&scene, "cert") == second);

    // This daemon's rights would go with its namespace, so it must hold nothing up.
    assert!(states(&scene).iter().all(|state| state["metadata"]["finalizers"].is_null()));
}

#[test]
fn a_credential_is_replaced_before_the_token_that_minted_it_expires() {
    let mut scene = leasing(Scene::new("lease-expiry"), "9s");
    scene.start(&[]);
    scene.apply_external_secret("cert", json!({"refreshInterval": "24h", "dataFrom": [from("VaultDynamicSecret")]}));
    let first = lease_of(&scene, "cert");
    next_lease(&scene, "cert", &first);
    eventually("the first lease to die with its token", || !is_live(&first));
}

#[test]
fn a_lease_ends_with_its_target_and_never_holds_a_namespace_for_long() {
    let mut scene = leasing(Scene::cluster_wide("lease-owners", with_controllers()), "2h");
    scene.start(&["--generator-gc-grace-period=1s", "--enable-leader-election=false"]);
    let lease_for = |name: &str, target: Value| {
        scene.apply_external_secret(name, json!({"target": target, "dataFrom": [from("VaultDynamicSecret")]}));
        scene.await_synced(name);
        lease_of(&scene, name)
    };

    // An immutable target keeps its first credential, and an orphan keeps it beyond the ExternalSecret.
    let kept = lease_for("kept", json!({"immutable": true, "creationPolicy": "Orphan"}));
    sync_again(&scene, "kept");
    sync_again(&scene, "kept");
    eventually("an unwritten lease to go", || VAULT.count("update", "sys/leases/revoke/lease-owners/") >= 1);
    let owned = lease_for("owned", json!({}));
    scene.remove("ExternalSecret", "kept");
    scene.remove("ExternalSecret", "owned");
    eventually("the states to go", || states(&scene).is_empty());
    assert!(is_live(&kept) && lease_of(&scene, "kept") == kept && !is_live(&owned));

    set_policy("lease-owners", false);
    lease_for("denied", json!({}));
    sync_again(&scene, "denied");
    eventually("the cause", || json!(states(&scene)).to_string().contains("cannot revoke: Vault answered 403"));
    scene.remove("Namespace", "lease-owners");
    eventually("the namespace to go", || scene.object("Namespace", "lease-owners").is_none());
}

#[test]
fn render_runs_local_generators_and_names_those_that_it_leaves_out() {
    let user = |name: &str, kind| json!({"apiVersion": ES, "kind": "ExternalSecret", "metadata": {"name": name}, "spec": {"dataFrom": [from(kind)]}});
    let generator =
        |kind, spec| json!({"apiVersion": GENERATORS, "kind": kind, "metadata": {"name": "source"}, "spec": spec});
    let items = [
        generator("ClusterGenerator", json!({"kind": "UUID", "generator": {"uuidSpec": {}}})),
        generator("VaultDynamicSecret", json!({"provider": {"server": VAULT.url()}, "path": "render/creds"})),
        user("local", "ClusterGenerator"),
        user("remote", "VaultDynamicSecret"),
    ];
    let scratch = Scratch::new();
    let file = scratch.write("all.json", json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string());
    let table = stdout_of(&bursar().arg("render").arg(file).output().unwrap(), 1);
    assert!(table.contains("keys: uuid") && table.contains("left out: VaultDynamicSecret mints"), "{table}");
    assert_eq!(VAULT.reads("render/"), 0);
}
