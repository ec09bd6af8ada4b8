//! Inputs past the limits in docs/limits.md, given to a process that has little memory and little time.

use std::{convert::Infallible, process::Command};

use axum::{
    Router,
    body::{Body, Bytes},
    routing::get,
};
use bursar_testbed::Scratch;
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
fn assert_refused(remote: Value, others: Vec<Value>, cases: Vec<(Value, &str)>) {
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
}

#[test]
fn object_that_asks_for_too_much_is_refused_and_costs_its_neighbour_nothing() {
    let deep = format!(r#"{{"a": {}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    let remote = json!({"small": "v", "large": "x".repeat(600_000), "deep": deep});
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
        (find("a".repeat(20_000)), "regular expression"),
        (find("((a{1000}){1000}){1000}".into()), "regular expression"),
        (templated("{{ repeat 100000000000 .k0 }}".into()), "4 MiB"),
        (templated("{{ range until 1000000000 }}x{{ end }}".into()), "MiB"),
        (templated("{{ if . }}".repeat(10_000)), "nest"),
    ];
    assert_refused(remote, Vec::new(), cases);
}

#[test]
fn push_secret_that_uses_a_value_too_often_is_refused() {
    let source = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "source"}, "stringData": {"k": "x".repeat(1_000_000)}});
    let entry = |index| json!({"match": {"secretKey": "k", "remoteRef": {"remoteKey": "one", "property": format!("p{index}")}}});
    let spec = json!({"secretStoreRefs": [{"name": store(&json!({}))["metadata"]["name"]}], "selector": {"secret": {"name": "source"}}, "data": Value::from_iter((0..2000).map(entry))});
    let push = json!({"apiVersion": "external-secrets.io/v1alpha1", "kind": "PushSecret", "metadata": {"name": "push"}, "spec": spec});
    let items = render_with(capped(), &list(vec![store(&json!({})), source, push]), &[]);
    let said = &items["PushSecret/push"]["status"]["conditions"][0];
    assert!(said["message"].to_string().contains("more than 64 MiB in all"), "{said}");
}

#[test]
fn provider_that_sends_too_much_is_cut_off() {
    static CHUNK: [u8; 1 << 16] = [b' '; 1 << 16];
    let chunks = || futures::stream::repeat(Ok::<_, Infallible>(Bytes::from_static(&CHUNK)));
    let routes = Router::new().route("/endless", get(async move || Body::from_stream(chunks())));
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
        (from_web(entries(500, |index| json!({"key": index.to_string()}))), "reads more than 64 MiB in all"),
    ];
    assert_refused(json!({"small": "v"}), vec![web], cases);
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
