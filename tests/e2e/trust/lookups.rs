//! ClusterTrustBundles on the API server: looked up, and trusted by a store.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::atomic::{AtomicBool, Ordering},
};

use bursar_testbed::{Authority, Options, Vault, eventually};
use proptest::{prelude::*, test_runner::TestRunner};
use serde_json::json;

use super::{ANNOTATION, CTB, annotated, bundle, ca, ca_expiring_in, cluster_bundle, names};
use crate::harness::{Scene, bursar, http_get, stdout_of};

fn start(namespace: &str, options: Options, flags: &[&str]) -> (Scene, String) {
    let mut scene = Scene::cluster_wide(namespace, options);
    scene.start(flags);
    let url = format!("http://{}", scene.address("admin").unwrap());
    eventually("the first list", || http_get(&format!("{url}/trust?name=x&cached=true")).0 != 503);
    (scene, url)
}

/// The names in the answer, or its status and message.
fn ask(url: &str, query: &str) -> String {
    match http_get(&format!("{url}/trust?{query}")) {
        (200, pem) => names(&pem),
        (status, message) => format!("{status} {message}"),
    }
}

/// The last has no signer.
const BUNDLES: [&str; 4] = ["a.test:ca:one", "a.test:ca:two", "b.test:ca:one", "plain"];

/// Whether a question covers the bundle with this index, given whether it is labelled live.
type Matcher = Box<dyn Fn(usize, bool) -> bool + Sync>;

#[derive(Clone, Debug)]
enum Change {
    Put { bundle: usize, live: bool, anchors: BTreeSet<usize> },
    Delete(usize),
}

#[test]
fn interleaved_updates_and_look_ups_never_get_a_stale_answer() {
    let (scene, url) = start("fresh", Options::default(), &["--trust-cache-ttl=1h"]);
    let cas: Vec<_> = (0..5).map(|index| ca(&index.to_string())).collect();
    let mut questions: Vec<(String, Matcher)> = vec![
        ("signerName=a.test/ca&labelSelector=".into(), Box::new(|bundle, _| bundle < 2)),
        ("signerName=a.test/ca".into(), Box::new(|_, _| false)),
        ("signerName=a.test/ca&labelSelector=live=true".into(), Box::new(|bundle, live| bundle < 2 && live)),
        ("signerName=b.test/ca&labelSelector=live!=true".into(), Box::new(|bundle, live| bundle == 2 && !live)),
    ];
    for (index, name) in BUNDLES.iter().enumerate() {
        questions.push((format!("name={name}"), Box::new(move |bundle, _| bundle == index)));
    }
    let put = (0..4usize, any::<bool>(), prop::collection::btree_set(0..5usize, 1..4));
    let change = prop_oneof![
        3 => put.prop_map(|(bundle, live, anchors)| Change::Put { bundle, live, anchors }),
        1 => (0..4usize).prop_map(Change::Delete),
    ];
    let steps = prop::collection::vec((change, prop::collection::vec(0..questions.len(), 0..4)), 1..25);

    let run = |steps: Vec<(Change, Vec<usize>)>| {
        scene.request("DELETE", &scene.path(CTB, "ClusterTrustBundle", "", ""), json!(null)).expect("start afresh");
        let mut model = BTreeMap::new();
        for (change, asked) in steps {
            match change {
                Change::Put { bundle, live, anchors } => {
                    let pem: String = anchors.iter().map(|index| &*cas[*index]).collect();
                    scene.apply_value(cluster_bundle(BUNDLES[bundle], json!({"live": live.to_string()}), &pem));
                    model.insert(bundle, (live, anchors));
                }
                Change::Delete(bundle) if model.remove(&bundle).is_some() => {
                    scene.delete(CTB, "ClusterTrustBundle", "", BUNDLES[bundle]);
                }
                Change::Delete(_) => {}
            }
            for (query, matches) in asked.into_iter().map(|index| &questions[index]) {
                let found = model.iter().filter(|(bundle, (live, _))| matches(**bundle, *live));
                let expected: BTreeSet<_> = found.flat_map(|(_, (_, anchors))| anchors).map(usize::to_string).collect();
                let expected = Vec::from_iter(expected).join(" ");
                prop_assert_eq!(ask(&url, &format!("{query}&optional=true")), expected, "{}", query);
            }
        }
        Ok(())
    };
    let done = AtomicBool::new(false);
    let result = std::thread::scope(|scope| {
        // Fills the cache while updates are on their way, which is how a stale entry would get in.
        scope.spawn(|| {
            for (query, _) in questions.iter().cycle().take_while(|_| !done.load(Ordering::Relaxed)) {
                http_get(&format!("{url}/trust?{query}&cached=true"));
            }
        });
        let config = ProptestConfig { cases: 20, failure_persistence: None, ..ProptestConfig::default() };
        let result = TestRunner::new(config).run(&steps, run);
        done.store(true, Ordering::Relaxed);
        result
    });
    result.unwrap();
}

#[test]
fn look_ups_keep_the_kubelets_rules_and_anchors_near_expiry_are_reported() {
    let (scene, url) = start("rules", Options::default(), &["--metrics-addr=127.0.0.1:0"]);
    let (shared, (old, expiry)) = (ca("shared"), ca_expiring_in("old", 86_400));
    scene.apply_value(cluster_bundle("a.test:ca:one", json!({"live": "yes"}), &format!("{shared}{}", ca("new"))));
    scene.apply_value(cluster_bundle("a.test:ca:two", json!({}), &format!("# old\r\n{old}{shared}")));
    for (query, expected) in [
        ("name=a.test:ca:one", "new shared"),
        ("signerName=a.test/ca&labelSelector=", "new old shared"),
        ("signerName=a.test/ca&labelSelector=!live", "old shared"),
        ("signerName=a.test/ca", "404 combination of signerName and labelSelector matched zero ClusterTrustBundles"),
        ("signerName=a.test&labelSelector=", "404 combination"),
        ("name=none", "404 while getting ClusterTrustBundle: \"none\" not found"),
        ("name=no,such/name%25", "404 while getting"),
        ("name=", "400 name and signerName must not be empty"),
        ("name=a&signerName=b", "400 exactly one of"),
        ("signerName=a.test/ca&labelSelector=a+b&optional=true", "400 while parsing label selector"),
    ] {
        let answer = ask(&url, query);
        assert!(answer.starts_with(expected), "{query}: {answer}");
    }
    assert_eq!(http_get(&format!("{url}/trust?name=none&optional=true")), (200, String::new()));

    let trust = |flags: &[&str]| bursar().args(["trust", "--from", &url]).args(flags).output().unwrap();
    let all = ["--signer-name=a.test/ca", "--label-selector="];
    let printed = stdout_of(&trust(&all), 0);
    assert_eq!(printed, http_get(&format!("{url}/trust?signerName=a.test/ca&labelSelector=")).1);
    assert!(stdout_of(&trust(&["--name=a.test:ca:two", "-ojson"]), 0).contains(&format!("\"notAfter\": \"{expiry}\"")));
    stdout_of(&trust(&["--name=none"]), 1);
    let long = trust(&["--signer-name=a.test/ca", "-l", &"a".repeat(102_401)]);
    stdout_of(&long, 2);
    assert!(String::from_utf8_lossy(&long.stderr).contains("label selector length (102401) is larger than 102400"));

    let warning = eventually("a warning", || {
        scene.list("v1", "Event", "default").into_iter().find(|event| event["reason"] == "AnchorExpiring")
    });
    assert_eq!(warning["message"], format!("trust anchor \"CN=old\" expires at {expiry}"));
    let metrics = http_get(&format!("http://{}/metrics", scene.address("metrics").unwrap())).1;
    assert!(metrics.contains(&format!("subject=\"CN=old\"}} {}\n", expiry.seconds())), "{metrics}");

    scene.stop_api_server();
    assert!(ask(&url, "name=a.test:ca:one").starts_with("503 cannot confirm with the API server"));
    assert_eq!(stdout_of(&trust(&[all[0], all[1], "--cached"]), 0), printed);
    scene.restart_api_server();
}

#[test]
fn cluster_without_the_api_is_served_and_told_so() {
    let api_server_flags = vec!["--feature-gates=ClusterTrustBundle=false".into()];
    let (scene, url) = start("bare", Options { api_server_flags, ..Options::default() }, &["--trust-namespace=bare"]);
    let reason = "ClusterTrustBundles are not available: the cluster serves no kind ClusterTrustBundle";
    assert!(ask(&url, "name=a&optional=true").starts_with(&format!("501 {reason}")));
    let plain = |name| bundle(name, json!([{"inLine": ca("a")}]), json!({"configMap": {"key": "ca"}}));
    scene.apply_value(plain("plain"));
    scene.apply_value(annotated(plain("annotated"), "[{name: a, optional: true}]"));
    scene.await_condition("Bundle", "plain", "Synced", "all namespaces");
    scene.await_condition("Bundle", "annotated", "SourceBuildError", reason);
}

#[test]
fn vault_on_tls_is_reached_through_a_cluster_trust_bundle_and_survives_a_rotation() {
    let (scene, _) = start("rotation", Options::default(), &["--trust-namespace=rotation"]);
    let (old, new) = (Authority::new("old"), Authority::new("new"));
    let server = old.server();
    let vault = Vault::start_tls(&server.cert, &server.key);
    let lookups = "- signerName: vault.test/ca\n  labelSelector: {}\n";
    let trust = |name: &str, pem: &str| scene.apply_value(cluster_bundle(name, json!({}), pem));
    let sync = |value: &str| {
        vault.put("app", json!({"a": value}));
        let annotations = json!({"external-secrets.io/force-sync": value.len().to_string()});
        scene.edit("ExternalSecret", "app", json!({"metadata": {"annotations": annotations}}));
        scene.await_data("app", json!({"a": value}));
    };
    let await_delivered = |expected: &str| {
        let delivered = || Some(names(scene.object("ConfigMap", "vault-ca")?["data"]["ca"].as_str()?));
        eventually("the namespace's copy", || delivered().is_some_and(|names| names == expected));
    };

    scene.apply_vault_store(&vault, Vault::ROOT_TOKEN);
    scene.apply_external_secret("app", json!({"dataFrom": [{"extract": {"key": "app"}}]}));
    scene.apply_value(annotated(
        bundle("vault-ca", json!([{"inLine": "#"}]), json!({"configMap": {"key": "ca"}})),
        lookups,
    ));
    scene.await_condition("SecretStore", "vault", "InvalidProviderConfig", "certificate");
    scene.edit("SecretStore", "vault", json!({"metadata": {"annotations": {ANNOTATION: lookups}}}));
    scene.await_condition("SecretStore", "vault", "InvalidProviderConfig", "matched zero ClusterTrustBundles");
    trust("vault.test:ca:old", &old.cert());
    sync("canary-1");
    await_delivered("old");

    trust("vault.test:ca:new", &new.cert());
    await_delivered("new old");
    vault.restart_with(&new.server());
    sync("canary-22");
    scene.delete(CTB, "ClusterTrustBundle", "", "vault.test:ca:old");
    await_delivered("new");
    sync("canary-333");

    // The old CA is really gone, also from the connection that is open.
    trust("vault.test:ca:new", &old.cert());
    scene.await_condition("SecretStore", "vault", "InvalidProviderConfig", "certificate");
    assert_eq!(scene.daemons.len(), 1);
}
