//! Inputs past the limits in docs/limits.md, given to a process that has little memory and little time.

use std::{collections::BTreeMap, convert::Infallible, process::Command};

use axum::{
    Router,
    body::{Body, Bytes},
    routing::get,
};
use bursar_testbed::{Authority, Scratch};
use serde_json::{Value, json};

use crate::{
    harness::{ES, after, bursar, data_of, serve, stdout_of},
    render::{condition, external_secret, list, render_with, store},
};

/// 384 MiB of writable memory. Time is counted on the CPU, so a busy machine changes nothing.
fn capped() -> Command {
    after(&["sh"], "ulimit -d 393216 && ulimit -t 60", &bursar())
}

fn entries(count: usize, key: impl Fn(usize) -> Value) -> Value {
    (0..count).map(|index| json!({"secretKey": format!("k{index}"), "remoteRef": key(index)})).collect()
}

/// Each case is refused with its text, and the object beside them syncs.
fn assert_refused(remote: Value, others: Vec<Value>, cases: Vec<(Value, &str)>) -> BTreeMap<String, Value> {
    let objects =
        cases.iter().enumerate().map(|(index, (spec, _))| external_secret(&format!("case-{index}"), spec.clone()));
    let sound = external_secret("sound", json!({"data": entries(1, |_| json!({"key": "small"}))}));
    let items = render_with(
        capped(),
        &list(objects.chain(others).chain([store(&remote), sound]).collect()),
        &["--provider-timeout=1h"],
    );
    for (index, (_, expected)) in cases.iter().enumerate() {
        let said = condition(&items, &format!("case-{index}"));
        assert!(said["status"] == "False" && said["message"].to_string().contains(expected), "{expected}: {said}");
    }
    assert_eq!(data_of(&items["Secret/sound"])["k0"], remote["small"]);
    items
}

#[test]
fn object_that_asks_for_too_much_is_refused_and_costs_its_neighbour_nothing() {
    let deep = format!(r#"{{"a": {}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    let many = format!(r#"{{"a": [{}0]}}"#, "0,".repeat(260_000));
    let remote = json!({"small": "v", "large": "x".repeat(600_000), "deep": deep, "many": many});
    let of = |count, key: &str| json!({"data": entries(count, |_| json!({"key": key}))});
    let templated = |text: String| json!({"data": entries(1, |_| json!({"key": "small"})), "target": {"template": {"data": {"out": text}}}});
    let generator = json!({"sourceRef": {"generatorRef": {"kind": "UUID", "name": "any"}}});
    let find = |regexp: String| json!({"dataFrom": [{"find": {"name": {"regexp": regexp}}}]});
    let parsing = json!({"data": {"out": "{{ mustFromJson .k0 }}"}});
    let cases = vec![
        (of(5001, "small"), "5001 entries in data and dataFrom; the limit is 5000"),
        (json!({"dataFrom": vec![generator; 101]}), "101 generators; the limit is 100"),
        (of(2000, "large"), "reads more than 64 MiB in all"),
        (of(2, "large"), "larger than the 1 MiB that a Secret can hold"),
        (json!({"data": entries(1, |_| json!({"key": "deep"})), "target": {"template": parsing}}), "100"),
        (json!({"data": entries(1, |_| json!({"key": "deep", "property": "a.".repeat(5000)}))}), "512"),
        (json!({"dataFrom": [{"extract": {"key": "many"}}]}), "more than 250000 values"),
        (find("a".repeat(20_000)), "regular expression"),
        (find("((a{1000}){1000}){1000}".into()), "regular expression"),
        (templated("{{ repeat 100000000000 .k0 }}".into()), "4 MiB"),
        (templated("{{ range until 1000000000 }}x{{ end }}".into()), "MiB"),
        (templated("{{ if . }}".repeat(10_000)), "nest"),
    ];
    // Templates have limits of their own.
    let template = json!({"data": {"out": "{{ len (fromJson .k0).a }}"}});
    let counting = json!({"data": entries(1, |_| json!({"key": "many"})), "target": {"template": template}});
    let items = assert_refused(remote, vec![external_secret("counting", counting)], cases);
    assert_eq!(data_of(&items["Secret/counting"])["out"], "260001");
}

#[test]
fn push_secret_restart_custom_target_and_bundle_past_their_limits_are_refused() {
    let object = |version: &str, kind: &str, name: &str, spec: Value| json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec});
    let secret = |name: String, set: &str, bytes| {
        let metadata = json!({"name": name, "labels": {"set": set}});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {name: "x".repeat(bytes)}})
    };
    let push = |name: &str, set: &str, key: &str, count: usize, template: Value| {
        let entry = |index: usize| json!({"match": {"secretKey": key, "remoteRef": {"remoteKey": index.to_string()}}});
        let selector = json!({"secret": {"selector": {"matchLabels": {"set": set}}}});
        let data = Value::from_iter((0..count).map(entry));
        let spec =
            json!({"secretStoreRefs": [{"name": "fake"}], "selector": selector, "template": template, "data": data});
        object("external-secrets.io/v1alpha1", "PushSecret", name, spec)
    };
    let mut restarting = external_secret("restarting", json!({"data": entries(1, |_| json!({"key": "large"}))}));
    let workloads = Value::from_iter((0..101).map(|index| json!({"kind": "Deployment", "name": format!("w{index}")})));
    restarting["metadata"]["annotations"] = json!({"bursar.dev/restart": workloads.to_string()});
    let target = json!({"manifest": {"apiVersion": "example.com/v1", "kind": "Widget"}});
    let custom = external_secret("custom", json!({"data": entries(4, |_| json!({"key": "large"})), "target": target}));
    let long_named = |index: usize| Authority::new(&index.to_string().repeat(30_000)).cert();
    let sources = Value::from_iter((0..16).map(|index| json!({"inLine": long_named(index)})));
    let spec = json!({"sources": sources, "target": {"configMap": {"key": "ca"}}});
    let cases = [
        (push("entries", "small", "small0", 5001, Value::Null), "the limit is 5000"),
        (push("places", "small", "small0", 2001, Value::Null), "2000 places at most"),
        (push("uses", "large", "large", 2000, Value::Null), "more than 64 MiB in all"),
        (push("output", "small", "small0", 1, json!({"data": {"k": r#"{{ repeat 1000000 "x" }}"#}})), "64 MiB in all"),
        (restarting, "more than 100 workloads"),
        (custom, "larger than the 3 MiB"),
        (object("trust.cert-manager.io/v1alpha1", "Bundle", "large", spec), "holds 1048576 at most"),
    ];
    let small = (0..70).map(|index| secret(format!("small{index}"), "small", 1));
    let others =
        small.chain([secret("large".into(), "large", 1_000_000), store(&json!({"large": "x".repeat(900_000)}))]);
    let names = json!({"kind": "Widget", "plural": "widgets"});
    let versions = json!([{"name": "v1", "served": true, "storage": true}]);
    let kind = json!({"group": "example.com", "scope": "Namespaced", "names": names, "versions": versions});
    let others =
        others.chain([object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.example.com", kind)]);
    let manifests = list(others.chain(cases.iter().map(|(object, _)| object.clone())).collect());
    let items = render_with(capped(), &manifests, &["--unsafe-allow-generic-targets"]);
    for (object, expected) in cases {
        let name = format!("{}/{}", object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap());
        let said = &items[&name]["status"]["conditions"][0];
        assert!(said["status"] == "False" && said["message"].to_string().contains(expected), "{name}: {said}");
    }
}

#[test]
fn provider_that_sends_too_much_is_cut_off() {
    static CHUNK: [u8; 1 << 16] = [b' '; 1 << 16];
    let chunks = || futures::stream::repeat(Ok::<_, Infallible>(Bytes::from_static(&CHUNK)));
    let routes = Router::new().route("/endless", get(async move || Body::from_stream(chunks())));
    let routes = routes.route("/dense", get(async || format!("[{}0]", r#"{"a":0},"#.repeat(2_000_000))));
    let routes =
        routes.route("/wide", get(async || format!(r#"{{"a":"b","c":[{}0]}}"#, r#"{"a":0},"#.repeat(124_000))));
    // A small value in a large answer, which is held for whoever else reads the key.
    let url = serve(routes.fallback(async || format!(r#"{{"a": "b"}}{}"#, " ".repeat(4 << 20))));
    let webhook = json!({"url": format!("{url}/{{{{ .remoteRef.key }}}}"), "result": {"jsonPath": "$.a"}});
    let web = json!({"apiVersion": ES, "kind": "SecretStore", "metadata": {"name": "web"}, "spec": {"provider": {"webhook": webhook}}});
    let from_web = |mut data: Value| {
        let source = json!({"storeRef": {"name": "web"}});
        data.as_array_mut().unwrap().iter_mut().for_each(|entry| entry["sourceRef"] = source.clone());
        json!({"data": data})
    };
    let cases = vec![
        (from_web(entries(1, |_| json!({"key": "endless"}))), "16 MiB"),
        (from_web(entries(1, |_| json!({"key": "dense"}))), "more than 250000 values"),
        (from_web(entries(500, |index| json!({"key": index.to_string()}))), "reads more than 64 MiB in all"),
    ];
    let within = external_secret("within", from_web(entries(1, |_| json!({"key": "wide"}))));
    let items = assert_refused(json!({"small": "v"}), vec![web, within], cases);
    assert_eq!(data_of(&items["Secret/within"])["k0"], "b");
}

#[test]
fn file_that_is_too_large_too_deep_or_explodes_is_refused_by_name() {
    let scratch = Scratch::new();
    let aliases = (1..40).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1));
    let large = scratch.write("large.yaml", "");
    std::fs::File::options().write(true).open(&large).unwrap().set_len(8 << 30).unwrap();
    for (file, expected) in [
        (large, "larger than 64 MiB"),
        (scratch.write("deep.yaml", format!("a: {}", "[".repeat(1_000_000))), "deep.yaml:1"),
        (scratch.write("deep.json", format!("{}1{}", r#"{"a":"#.repeat(100_000), "}".repeat(100_000))), "deep.json:1"),
        (scratch.write("aliases.yaml", format!("a0: &a0 [x]\n{}", aliases.collect::<String>())), "too full of aliases"),
    ] {
        let output = capped().arg("render").arg(&file).output().unwrap();
        stdout_of(&output, 2);
        assert!(String::from_utf8_lossy(&output.stderr).contains(expected), "{output:?}");
    }
}
