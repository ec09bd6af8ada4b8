//! Metrics, probes, and the ports that they are served on.

use std::{collections::BTreeMap, net::TcpListener};

use bursar_testbed::{Process, Scratch, eventually};
use serde_json::json;

use crate::harness::{ES, Scene, VAULT, assert_no_canary, bursar, http_get};

/// Each series, as it is written, with its value.
pub fn scrape(address: &str) -> BTreeMap<String, f64> {
    let (status, text) = http_get(&format!("http://{address}/metrics"));
    assert_eq!(status, 200, "{text}");
    assert_no_canary("the metrics", &text);
    let (mut series, mut family) = (BTreeMap::new(), "");
    for line in text.lines().filter(|line| !line.starts_with("# HELP")) {
        let (name, value) = line.rsplit_once(' ').unwrap();
        match name.strip_prefix("# TYPE ") {
            Some(next) => family = next,
            None => {
                assert_eq!(name.split('{').next(), Some(family), "a series outside its family");
                assert_eq!(series.insert(name.to_owned(), value.parse().unwrap()), None, "{name} is there twice");
            }
        }
    }
    series
}

fn condition(kind: &str, name: &str, status: &str) -> String {
    format!("{kind}_status_condition{{condition=\"Ready\",name=\"{name}\",namespace=\"metrics\",status=\"{status}\"}}")
}

#[test]
fn series_follow_the_statuses_through_a_restart_and_go_with_their_object() {
    let mut scene = Scene::new("metrics");
    scene.apply_vault_store(&VAULT, "root");
    let key = scene.put("db", json!({"password": "canary-1"}));
    scene.apply_external_secret("good", json!({"dataFrom": [{"extract": {"key": key}}]}));
    scene.apply_external_secret("bad", json!({"dataFrom": [{"extract": {"key": "metrics/absent"}}]}));
    scene.start(&[]);
    let synced = scene.await_synced("good");
    let of = |family: &str, name: &str| format!("externalsecret_{family}{{name=\"{name}\",namespace=\"metrics\"}}");
    let series = eventually("a failed retry and a good sync to be counted", || {
        let series = scrape(&scene.address("metrics").unwrap());
        let counted = |family, name, least| series.get(&of(family, name)).is_some_and(|count| *count >= least);
        (counted("sync_calls_error", "bad", 2.0) && counted("sync_calls_total", "good", 1.0)).then_some(series)
    });
    let refreshed: jiff::Timestamp = synced["status"]["refreshTime"].as_str().unwrap().parse().unwrap();
    assert_eq!(series[&of("last_success_timestamp_seconds", "good")], refreshed.as_second() as f64);
    assert_eq!((series[&of("sync_calls_total", "good")], series[&of("sync_calls_error", "good")]), (1.0, 0.0));
    assert!(series[&of("reconcile_duration", "good")] > 0.0);
    assert!(series.keys().any(|name| name.starts_with("externalsecret_provider_api_calls_count{call=")));
    assert_eq!((series["bursar_leader"], series["bursar_log_gaps_total"]), (1.0, 0.0));

    scene.stop();
    scene.start(&[]);
    let address = scene.address("metrics").unwrap();
    let series = scrape(&address);
    for (kind, name, ready) in
        [("externalsecret", "good", 1.0), ("externalsecret", "bad", 0.0), ("secretstore", "vault", 1.0)]
    {
        assert_eq!(["True", "False"].map(|status| series[&condition(kind, name, status)]), [ready, 1.0 - ready]);
    }
    scene.remove("ExternalSecret", "bad");
    eventually("the series to go", || !scrape(&address).keys().any(|name| name.contains("name=\"bad\"")));
    for probe in ["healthz", "readyz"] {
        assert_eq!(http_get(&format!("http://{}/{probe}", scene.address("live").unwrap())), (200, "ok\n".into()));
    }
}

#[test]
fn beside_another_operator_only_stores_that_name_our_class_are_served_and_reported() {
    let mut scene = Scene::new("beside");
    for (name, class) in [("ours", "bursar"), ("theirs", "")] {
        let spec = json!({"controller": class, "provider": {"fake": {"data": [{"key": "a", "value": "canary"}]}}});
        let metadata = json!({"name": name, "namespace": "beside"});
        scene.apply_value(json!({"apiVersion": ES, "kind": "SecretStore", "metadata": metadata, "spec": spec}));
        let data = json!([{"secretKey": "a", "remoteRef": {"key": "a"}}]);
        scene.apply_external_secret(name, json!({"secretStoreRef": {"name": name}, "data": data}));
    }
    scene.apply_external_secret("orphan", json!({"dataFrom": [{"extract": {"key": "a"}}]}));
    scene.start(&["--controller-class=bursar", "--require-controller-class"]);
    scene.await_synced("ours");
    scene.force_sync("ours");
    let series = scrape(&scene.address("metrics").unwrap());
    let reported = |name| series.keys().any(|series| series.contains(&format!("name=\"{name}\"")));
    assert_eq!(["ours", "theirs", "orphan"].map(reported), [true, false, false]);
    let written = scene.writes().into_iter().filter(|request| !request.name.starts_with("ours"));
    assert_eq!(Vec::from_iter(written), []);
}

#[test]
fn quick_start_stays_on_loopback_and_runs_twice_although_its_ports_are_taken() {
    // If this fails, something else has the port, which serves as well.
    let _taken = TcpListener::bind("127.0.0.1:8080");
    let daemons = [(); 2].map(|()| {
        let (scratch, mut command) = (Scratch::new(), bursar());
        command.env_remove("BURSAR_METRICS_ADDR").env_remove("BURSAR_LIVE_ADDR").current_dir(scratch.path());
        command.args(["run", "--manifests", concat!(env!("CARGO_MANIFEST_DIR"), "/examples/quickstart")]);
        (Process::spawn(&command, scratch.path().join("output")), scratch)
    });
    for (mut daemon, scratch) in daemons {
        let output = scratch.path().join("output");
        daemon.await_ready("the daemon to run", || std::fs::read_to_string(&output).unwrap().contains("running"));
        let addresses = ["admin", "live", "metrics"].map(|purpose| daemon.listening(purpose).unwrap());
        assert!(addresses.iter().all(|address| address.starts_with("127.0.0.1:")), "{addresses:?}");
        let ready =
            "externalsecret_status_condition{condition=\"Ready\",name=\"database\",namespace=\"shop\",status=\"True\"}";
        eventually("the quick start to sync", || scrape(&addresses[2]).get(ready) == Some(&1.0));
    }
}

#[test]
fn alerts_dashboard_and_manual_name_only_metrics_that_exist() {
    let (scratch, mut command) = (Scratch::new(), bursar());
    command.current_dir(scratch.path()).args(["run", "--admin-addr=127.0.0.1:0"]);
    command.args(["--manifests", concat!(env!("CARGO_MANIFEST_DIR"), "/examples/quickstart")]);
    let daemon = Process::spawn(&command, scratch.path().join("output"));
    let address = eventually("the daemon to listen", || daemon.listening("metrics"));
    let text = eventually("the quick start to sync", || {
        Some(http_get(&format!("http://{address}/metrics")).1)
            .filter(|text| text.contains("_last_success_timestamp_seconds{"))
    });
    let users = concat!(
        include_str!("../../deploy/chart/files/alerts.yaml"),
        include_str!("../../deploy/chart/files/dashboard.json"),
        include_str!("../../docs/operations.md"),
    );
    let words = users.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let names: Vec<_> =
        words.filter(|word| word.starts_with("bursar_") || word.starts_with("externalsecret_")).collect();
    assert!(names.len() > 30, "{names:?}");
    for name in names {
        assert!(text.contains(&format!("# TYPE {name} ")), "{name} is not exported");
    }
}

#[test]
fn upstream_flag_that_does_not_apply_says_what_to_do() {
    let output = bursar().args(["run", "--client-qps=100"]).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(2));
    assert!(said.contains("client-qps is an upstream setting") && said.contains("--api-concurrency"), "{said}");
}
