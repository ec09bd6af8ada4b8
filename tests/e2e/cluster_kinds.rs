//! ClusterExternalSecret, ClusterPushSecret and ClusterGenerator. They share one control plane, and so one test.

use bursar_testbed::eventually;
use serde_json::{Value, json};

use crate::harness::{CANARY, ES, Scene, VAULT, data_of, with_controllers};

const CES: &str = "ClusterExternalSecret";
const PUSH: &str = "external-secrets.io/v1alpha1";
const TEAMS: usize = 20;

fn label(scene: &Scene, namespace: &str, labels: Value) {
    scene.create_namespace(namespace);
    scene.edit("Namespace", namespace, json!({"metadata": {"labels": labels}}));
}

fn apply_parent(scene: &Scene, name: &str, spec: Value) -> Value {
    scene.apply_value(json!({"apiVersion": ES, "kind": CES, "metadata": {"name": name}, "spec": spec}))
}

#[track_caller]
fn await_status(scene: &Scene, kind: &str, name: &str, ready: &str, provisioned: usize) -> Value {
    eventually(&format!("{name} to be Ready={ready} in {provisioned} namespaces"), || {
        let status = scene.object(kind, name).unwrap()["status"].take();
        let count = status["provisionedNamespaces"].as_array().map_or(0, Vec::len);
        if status["conditions"][0]["status"] == ready && count == provisioned { Ok(status) } else { Err(status) }
    })
}

fn await_copies(scene: &Scene, name: &str, data: &Value, count: usize) {
    eventually(&format!("{count} copies of {name}"), || {
        let secrets = scene.list("v1", "Secret", "");
        let copies = secrets.iter().filter(|it| it["metadata"]["name"] == name && data_of(it) == *data).count();
        if copies == count { Ok(()) } else { Err(copies) }
    });
}

#[test]
fn cluster_wide_kinds_keep_one_child_in_each_chosen_namespace() {
    let mut scene = Scene::cluster_wide("fan-out", with_controllers());
    scene.apply("{apiVersion: v1, kind: Secret, metadata: {name: token}, stringData: {token: root}}");
    let auth = json!({"tokenSecretRef": {"name": "token", "namespace": "fan-out", "key": "token"}});
    let spec = json!({"provider": {"vault": {"server": VAULT.url(), "path": "secret", "auth": auth}}});
    scene.apply_value(
        json!({"apiVersion": ES, "kind": "ClusterSecretStore", "metadata": {"name": "vault"}, "spec": spec}),
    );
    (0..TEAMS).for_each(|index| label(&scene, &format!("team-{index}"), json!({"team": "yes"})));
    let left_by_eso = take_over_from_eso(&scene);
    scene.start(&[]);

    children_follow_their_parent_and_share_reads(&mut scene);
    a_takeover_rewrites_nothing_and_leaves_nothing_undeletable(&scene, &left_by_eso);
    a_cluster_generator_runs_in_each_namespace(&scene);
    push_secrets_fan_out_alike(&scene);
}

fn children_follow_their_parent_and_share_reads(scene: &mut Scene) {
    let (old, new) = (json!({"a": format!("{CANARY}-1")}), json!({"a": format!("{CANARY}-2")}));
    let key = scene.put("shared", old.clone());
    let reads = || VAULT.reads(&format!("secret/data/{key}"));
    let store = json!({"kind": "ClusterSecretStore", "name": "vault"});
    let child = json!({"secretStoreRef": store, "dataFrom": [{"extract": {"key": key}}]});
    let mut spec = json!({"externalSecretSpec": child, "namespaceSelectors": [{"matchLabels": {"team": "yes"}}]});
    apply_parent(scene, "shared", spec.clone());
    await_copies(scene, "shared", &old, TEAMS);
    await_status(scene, CES, "shared", "True", TEAMS);
    assert!(reads() <= 3, "{} reads", reads());

    // At once, while the last answer may still be held: it must not be used.
    scene.put("shared", new.clone());
    scene.edit(CES, "shared", json!({"metadata": {"annotations": {"external-secrets.io/force-sync": "1"}}}));
    await_copies(scene, "shared", &new, TEAMS);
    assert!(reads() <= 6, "{} reads", reads());

    // Somebody else's object is neither overwritten nor deleted.
    scene.create_namespace("late");
    let theirs = json!({"secretStoreRef": {"name": "none"}, "dataFrom": [{"extract": {"key": "theirs"}}]});
    let metadata = json!({"name": "shared", "namespace": "late"});
    scene.apply_value(json!({"apiVersion": ES, "kind": "ExternalSecret", "metadata": metadata, "spec": theirs}));
    label(scene, "late", json!({"team": "yes"}));
    let status = await_status(scene, CES, "shared", "False", TEAMS);
    assert_eq!(
        status["failedNamespaces"],
        json!([{"namespace": "late", "reason": "external secret already exists in namespace"}])
    );
    assert!(status["conditions"][0]["message"].as_str().unwrap().contains("late: external secret already exists"));
    label(scene, "late", json!({"team": null}));
    label(scene, "team-0", json!({"team": null}));
    await_status(scene, CES, "shared", "True", TEAMS - 1);
    await_copies(scene, "shared", &new, TEAMS - 1);
    assert!(scene.get(ES, "ExternalSecret", "late", "shared").is_some());

    scene.patch(ES, "ExternalSecret", "team-1", "shared", json!({"spec": {"refreshInterval": "5h"}}));
    scene.delete(ES, "ExternalSecret", "team-2", "shared");
    eventually("both children to be put right", || {
        let interval =
            |team| scene.get(ES, "ExternalSecret", team, "shared").map(|it| it["spec"]["refreshInterval"].clone());
        ["team-1", "team-2"].map(interval) == [Some(json!("1h0m0s")), Some(json!("1h0m0s"))]
    });

    spec["externalSecretName"] = "renamed".into();
    spec["namespaces"] = json!(["late", "absent"]);
    apply_parent(scene, "shared", spec);
    await_copies(scene, "renamed", &new, TEAMS);
    await_copies(scene, "shared", &new, 0);
    assert_eq!(await_status(scene, CES, "shared", "True", TEAMS)["externalSecretName"], "renamed");

    scene.stop();
    let about_parent = |scene: &Scene| {
        let writes = scene.writes().into_iter();
        writes
            .filter(|it| it.resource == "clusterexternalsecrets" || (it.name == "renamed" && it.subresource.is_empty()))
            .count()
    };
    let before = about_parent(scene);
    scene.start(&[]);
    scene.apply_vault_store(&VAULT, "root");
    scene.probe();
    assert_eq!(about_parent(scene), before);

    scene.remove(CES, "shared");
    await_copies(scene, "renamed", &new, 0);
}

/// A parent, a child and a namespace as ESO leaves them. Returns the child.
fn take_over_from_eso(scene: &Scene) -> Value {
    let (store, entries) = (json!({"kind": "ClusterSecretStore", "name": "vault"}), json!([{"extract": {"key": "k"}}]));
    let given = json!({"refreshInterval": "1h", "secretStoreRef": store, "dataFrom": entries, "target": {"template": {"type": "Opaque"}}});
    let parent = apply_parent(scene, "old", json!({"externalSecretSpec": given, "namespaces": ["legacy"]}));
    let cleanup = "externalsecrets.external-secrets.io/clusterexternalsecret-cleanup";
    scene.edit(CES, "old", json!({"metadata": {"finalizers": [cleanup]}}));
    scene.create_namespace("legacy");
    let finalizers = ["old", "long-gone"].map(|name| format!("externalsecrets.external-secrets.io/ces-{name}"));
    scene.edit("Namespace", "legacy", json!({"metadata": {"finalizers": finalizers}}));
    let mut spec = parent["spec"]["externalSecretSpec"].clone();
    (spec["refreshInterval"], spec["target"]["template"]["metadata"]) = ("1h0m0s".into(), json!({}));
    let owner =
        json!({"apiVersion": ES, "kind": CES, "name": "old", "uid": parent["metadata"]["uid"], "controller": true});
    let metadata = json!({"name": "old", "namespace": "legacy", "ownerReferences": [owner]});
    scene.apply_value(json!({"apiVersion": ES, "kind": "ExternalSecret", "metadata": metadata, "spec": spec}))
}

fn a_takeover_rewrites_nothing_and_leaves_nothing_undeletable(scene: &Scene, child: &Value) {
    await_status(scene, CES, "old", "True", 1);
    assert_eq!(scene.get(ES, "ExternalSecret", "legacy", "old").unwrap()["spec"], child["spec"]);
    assert!(scene.writes().iter().all(|write| write.resource != "namespaces"));
    scene.remove("Namespace", "legacy");
    eventually("the namespace to go", || scene.object("Namespace", "legacy").is_none());
    await_status(scene, CES, "old", "True", 0);
    scene.remove(CES, "old");
    eventually("the parent to go", || scene.object(CES, "old").is_none());
}

fn a_cluster_generator_runs_in_each_namespace(scene: &Scene) {
    scene.apply(
        "{apiVersion: generators.external-secrets.io/v1alpha1, kind: ClusterGenerator, metadata: {name: code}, spec:\n \
          {kind: MFA, generator: {mfaSpec: {secret: {name: seed, key: seed}, length: 8, when: '1970-01-01T00:00:59Z'}}}}",
    );
    let source = json!({"sourceRef": {"generatorRef": {"kind": "ClusterGenerator", "name": "code"}}});
    apply_parent(
        scene,
        "code",
        json!({"externalSecretSpec": {"dataFrom": [source]}, "namespaces": ["team-1", "team-2"]}),
    );
    let seed =
        "{apiVersion: v1, kind: Secret, metadata: {name: seed}, stringData: {seed: GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ}}";
    scene.apply_in("team-1", seed);
    await_copies(scene, "code", &json!({"token": "94287082", "timeLeft": "1"}), 1);
    eventually("the other namespace to miss its own seed", || {
        let child = scene.get(ES, "ExternalSecret", "team-2", "code").unwrap_or_default();
        child["status"]["conditions"][0]["message"]
            .as_str()
            .is_some_and(|it| it.contains(r#""team-2/seed" does not exist"#))
    });
}

fn push_secrets_fan_out_alike(scene: &Scene) {
    label(scene, "team-3", json!({"push": "yes"}));
    let child = json!({"secretStoreRefs": [{"name": "none"}], "selector": {"secret": {"name": "source"}}});
    let spec = json!({
        "pushSecretSpec": child,
        "pushSecretName": "up",
        "pushSecretMetadata": {"labels": {"from": "parent"}},
        "namespaceSelectors": [{"matchLabels": {"push": "yes"}}],
    });
    scene.apply_value(
        json!({"apiVersion": PUSH, "kind": "ClusterPushSecret", "metadata": {"name": "push"}, "spec": spec}),
    );
    assert_eq!(await_status(scene, "ClusterPushSecret", "push", "True", 1)["pushSecretName"], "up");
    assert_eq!(scene.get(PUSH, "PushSecret", "team-3", "up").unwrap()["metadata"]["labels"], json!({"from": "parent"}));
    label(scene, "team-3", json!({"push": null}));
    eventually("the child to go", || scene.get(PUSH, "PushSecret", "team-3", "up").is_none());
}
