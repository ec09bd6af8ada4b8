//! Bundles on the API server.

use base64::prelude::*;
use bursar_cluster::{Resource, Subresource, Write};
use bursar_testbed::{Authority, Options, block_on, eventually};
use bursar_trust::{Anchors, jks, sha256};
use serde_json::{Value, json};

use super::{BUNDLE, bundle, ca, ca_expiring_in, config_map, names};
use crate::harness::{Scene, data_of, with_controllers};

const LABEL: &str = "trust.cert-manager.io/bundle";

fn label_namespace(scene: &Scene, name: &str, labels: Value) {
    scene.apply_value(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}));
}

/// Waits until the ConfigMap's key `ca` holds exactly these anchors, and returns the ConfigMap.
#[track_caller]
fn await_anchors(scene: &Scene, namespace: &str, name: &str, expected: &str) -> Value {
    eventually(&format!("{namespace}/{name} to hold {expected}"), || {
        let target = scene.get("v1", "ConfigMap", namespace, name).unwrap_or_default();
        let held = target["data"]["ca"].as_str().map(names);
        if held.as_deref() == Some(expected) { Ok(target) } else { Err(held) }
    })
}

#[test]
fn bundle_is_delivered_repaired_rotated_and_cleaned_up() {
    let mut scene = Scene::cluster_wide("home", with_controllers());
    scene.start(&["--trust-namespace=home", "--secret-targets-enabled"]);
    ["a", "b"].iter().for_each(|name| label_namespace(&scene, name, json!({"trust": "yes"})));
    let sources = json!([{"configMap": {"name": "source", "key": "pem"}}]);
    let mut target = json!({
        "configMap": {"key": "ca", "metadata": {"labels": {"team": "pki"}}},
        "secret": {"key": "ca"},
        "additionalFormats": {"jks": {"key": "ca.jks", "password": "canary-password"}},
        "namespaceSelector": {"matchLabels": {"trust": "yes"}},
    });
    scene.apply_value(bundle("cas", sources.clone(), target.clone()));
    scene.await_condition("Bundle", "cas", "SourceNotFound", "failed to get ConfigMap home/source: not found");
    let set_source = |pem: &str| scene.apply_value(config_map("home", "source", json!({"pem": pem})));
    let one = ca("one");
    set_source(&one);
    scene.await_condition("Bundle", "cas", "Synced", "namespaces that match this label selector: trust=yes");
    let store = BASE64_STANDARD.encode(jks::encode(&Anchors::from_pem(one.as_bytes()).unwrap(), "canary-password"));
    assert_eq!(await_anchors(&scene, "a", "cas", "one")["binaryData"]["ca.jks"], store);
    let secret = scene.get("v1", "Secret", "b", "cas").unwrap();
    assert_eq!((&data_of(&secret)["ca"], &secret["data"]["ca.jks"]), (&json!(one.trim_end()), &json!(store)));
    let writes = scene.writes().into_iter().filter(|write| write.resource != "bundles");
    assert_eq!(writes.count(), 4, "one request for each target");

    for drift in [
        json!({"data": {"ca": ca("intruder")}}),
        json!({"data": {"ca": null}}),
        json!({"metadata": {"labels": {LABEL: null}}}),
        json!({"metadata": {"labels": {"team": null}}}),
        json!({"metadata": {"ownerReferences": null}}),
    ] {
        scene.patch("v1", "ConfigMap", "a", "cas", drift.clone());
        eventually(&format!("the repair of {drift}"), || {
            let metadata = &await_anchors(&scene, "a", "cas", "one")["metadata"];
            metadata["labels"] == json!({LABEL: "cas", "team": "pki"}) && metadata["ownerReferences"].is_array()
        });
    }
    scene.delete("v1", "ConfigMap", "a", "cas");
    let before = await_anchors(&scene, "a", "cas", "one");

    set_source(&format!("{}{}", ca("two"), Authority::new("leak").server().key));
    let refused = scene.await_condition("Bundle", "cas", "SourceBuildError", "is a private key");
    assert!(refused["status"].to_string().contains(r#"ConfigMap home/source at key \"pem\": block 2, at line"#));
    assert_eq!(scene.get("v1", "ConfigMap", "a", "cas").unwrap(), before);
    set_source(&ca("two"));
    await_anchors(&scene, "b", "cas", "two");

    // A stranger's object is not taken, and holds up nobody.
    label_namespace(&scene, "0-taken", json!({}));
    let stranger = scene.apply_value(config_map("0-taken", "cas", json!({"mine": "x"})));
    ["0-taken", "c"].iter().for_each(|name| label_namespace(&scene, name, json!({"trust": "yes"})));
    scene.await_condition(
        "Bundle",
        "cas",
        "SyncConfigMapTargetFailed",
        "namespace \"0-taken\": ConfigMap \"cas\" exists",
    );
    await_anchors(&scene, "c", "cas", "two");
    assert_eq!(scene.get("v1", "ConfigMap", "0-taken", "cas").unwrap(), stranger);
    scene.patch("v1", "ConfigMap", "0-taken", "cas", json!({"metadata": {"labels": {LABEL: "cas"}}}));
    await_anchors(&scene, "0-taken", "cas", "two");
    scene.await_condition("Bundle", "cas", "Synced", "");

    ["0-taken", "c"].iter().for_each(|name| label_namespace(&scene, name, json!({})));
    target = json!({"configMap": {"key": "renamed"}, "namespaceSelector": target["namespaceSelector"]});
    scene.apply_value(bundle("cas", sources, target));
    eventually("the clean-up", || {
        let [kept, renamed] = ["0-taken", "a"].map(|namespace| scene.get("v1", "ConfigMap", namespace, "cas").unwrap());
        (kept["data"] == stranger["data"] && kept["metadata"]["ownerReferences"].is_null())
            && (renamed["data"].as_object().unwrap().keys().eq(["renamed"]) && renamed["binaryData"].is_null())
            && scene.get("v1", "ConfigMap", "c", "cas").is_none()
            && scene.get("v1", "Secret", "a", "cas").is_none()
    });
    scene.delete(BUNDLE, "Bundle", "", "cas");
    eventually("the targets to be collected", || scene.get("v1", "ConfigMap", "a", "cas").is_none());
    assert!(scene.get("v1", "ConfigMap", "0-taken", "cas").is_some());
}

#[test]
fn source_with_the_bundles_name_is_never_overwritten_and_a_change_of_format_is_written() {
    let mut scene = Scene::cluster_wide("home", Options::default());
    scene.start(&["--controllers=trust", "--trust-namespace=home", "--target-namespaces=default,home"]);
    let secret = json!({"name": "other", "namespace": "home"});
    scene.apply_value(
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": secret, "stringData": {"ca": ca("other")}}),
    );
    let mut source = config_map("home", "corp", json!({"ca": ca("corp")}));
    source["metadata"]["labels"] = json!({LABEL: "corp"});
    let source = scene.apply_value(source);
    let sources =
        json!([{"configMap": {"name": "corp", "includeAllKeys": true}}, {"secret": {"name": "other", "key": "ca"}}]);
    for (format, magic) in [("jks", "/u3+7"), ("pkcs12", "MI")] {
        let store = json!({format: {"key": "store", "password": "changeit"}});
        scene.apply_value(bundle(
            "corp",
            sources.clone(),
            json!({"configMap": {"key": "ca"}, "additionalFormats": store}),
        ));
        eventually(&format!("a store in {format}"), || {
            await_anchors(&scene, "default", "corp", "corp other")["binaryData"]["store"]
                .as_str()
                .unwrap()
                .starts_with(magic)
        });
        scene.await_condition("Bundle", "corp", "SyncConfigMapTargetFailed", "is a source of this Bundle");
    }
    assert_eq!(scene.get("v1", "ConfigMap", "home", "corp"), Some(source));
}

#[test]
fn takeover_rewrites_nothing_and_an_anchor_leaves_when_it_expires() {
    let mut scene = Scene::cluster_wide("home", Options::default());
    let pem = ca("kept");
    let target = json!({
        "configMap": {"key": "ca", "metadata": {"annotations": {"a": "b"}, "labels": {"c": "d"}}},
        "additionalFormats": {"jks": {"key": "j"}, "pkcs12": {"key": "p", "password": "pw", "profile": "LegacyDES"}},
    });
    let stored = scene.apply_value(bundle("taken", json!([{"inLine": pem}]), target));

    // What trust-manager leaves behind.
    let hash = hex::encode(sha256(format!("{}changeitpwLegacyDESabcd", pem.trim_end()).as_bytes()));
    let owner = json!({"apiVersion": BUNDLE, "kind": "Bundle", "name": "taken", "uid": stored["metadata"]["uid"], "controller": true, "blockOwnerDeletion": true});
    let (cluster, bundles) = (scene.cluster(), scene.resource(BUNDLE, "Bundle").unwrap());
    let apply = |address, object: Value| {
        block_on(cluster.write(address, "trust-manager", Write::Apply(object.to_string().into_bytes()))).unwrap();
    };
    let config_maps = Resource::CONFIG_MAP;
    for namespace in ["default", "home"] {
        let mut written = config_map(namespace, "taken", json!({"ca": pem.trim_end()}));
        written["binaryData"] = json!({"j": "AA==", "p": "AA=="});
        written["metadata"]["labels"] = json!({LABEL: "taken", "c": "d"});
        written["metadata"]["annotations"] = json!({"trust.cert-manager.io/hash": hash, "a": "b"});
        written["metadata"]["ownerReferences"] = json!([owner]);
        apply(config_maps.at(namespace, "taken"), written);
    }
    let synced = json!({"type": "Synced", "status": "True", "reason": "Synced", "observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z", "message": "Successfully synced Bundle to all allowed namespaces"});
    let status = json!({"apiVersion": BUNDLE, "kind": "Bundle", "metadata": {"name": "taken"}, "status": {"conditions": [synced]}});
    apply(bundles.at("", "taken").sub(Subresource::Status), status);

    scene.start(&["--trust-namespace=home", "--target-namespaces=default,home", "--filter-expired-certificates"]);
    let (brief, expiry) = ca_expiring_in("brief", 10);
    let sources = json!([{"inLine": format!("{pem}{brief}{}", ca_expiring_in("gone", -1).0)}]);
    scene.apply_value(bundle("timed", sources, json!({"configMap": {"key": "ca"}})));
    await_anchors(&scene, "home", "timed", "kept");
    assert!(jiff::Timestamp::now().as_second() > expiry.seconds(), "the anchor left while it was valid");
    assert!(scene.get("v1", "ConfigMap", "kube-system", "timed").is_none());
    assert_eq!(Vec::from_iter(scene.writes().into_iter().filter(|write| write.name != "timed")), []);
}
