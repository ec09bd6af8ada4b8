//! `bursar render`: the shared cases, fetching rules, and files as people save them.

use std::collections::BTreeMap;

use base64::prelude::*;
use bursar_testbed::Scratch;
use serde_json::{Value, json};

use crate::harness::{ES, assert_no_canary, bursar, data_of, stdout_of};

/// The items of the printed List, by kind and name.
pub fn render(manifests: &str, flags: &[&str]) -> BTreeMap<String, Value> {
    render_with(bursar(), manifests, flags)
}

pub fn render_with(mut command: std::process::Command, manifests: &str, flags: &[&str]) -> BTreeMap<String, Value> {
    let scratch = Scratch::new();
    command.args(["render", "-o", "json", "--show-values"]).args(flags).arg(scratch.write("all.yaml", manifests));
    let output = command.env("TZ", "UTC").output().unwrap();
    let list: Value = serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    let key =
        |item: &Value| format!("{}/{}", item["kind"].as_str().unwrap(), item["metadata"]["name"].as_str().unwrap());
    let items: BTreeMap<_, _> =
        list["items"].as_array().unwrap().iter().map(|item| (key(item), item.clone())).collect();
    let any_failed = items.values().any(|item| item["status"]["conditions"][0]["status"] == "False");
    assert_eq!(output.status.code(), Some(any_failed.into()));
    items
}

pub fn condition<'a>(items: &'a BTreeMap<String, Value>, name: &str) -> &'a Value {
    &items[&format!("ExternalSecret/{name}")]["status"]["conditions"][0]
}

pub fn store(data: &Value) -> Value {
    let data: Vec<_> =
        data.as_object().unwrap().iter().map(|(key, value)| json!({"key": key, "value": value})).collect();
    json!({"apiVersion": ES, "kind": "SecretStore", "metadata": {"name": "fake"}, "spec": {"provider": {"fake": {"data": data}}}})
}

pub fn external_secret(name: &str, mut spec: Value) -> Value {
    spec["secretStoreRef"] = json!({"name": "fake"});
    json!({"apiVersion": ES, "kind": "ExternalSecret", "metadata": {"name": name}, "spec": spec})
}

pub fn list(items: Vec<Value>) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()
}

#[test]
fn every_reported_case_gives_its_expected_result() {
    let cases: Vec<Value> = serde_json::from_str(include_str!("../cases/reports.json")).unwrap();
    assert!(!cases.is_empty());
    for case in cases {
        let (id, expected) = (case["id"].as_str().unwrap(), &case["expect"]);
        let items = render(case["manifests"].as_str().unwrap(), &["--unsafe-allow-generic-targets"]);
        if expected["error"] == true {
            assert_eq!(condition(&items, id)["status"], "False", "{id}");
            assert!(!items.contains_key(&format!("Secret/{id}")), "{id}");
            continue;
        }
        let mut target = items[&format!("{}/{id}", expected["kind"].as_str().unwrap())].clone();
        if expected["kind"] == "ConfigMap" {
            target["data"]
                .as_object_mut()
                .unwrap()
                .values_mut()
                .for_each(|text| *text = BASE64_STANDARD.encode(text.as_str().unwrap()).into());
        }
        assert_eq!(target["data"], expected["data_b64"], "{id}");
        for place in ["labels", "annotations"] {
            for (key, value) in expected[place].as_object().into_iter().flatten() {
                assert_eq!(target["metadata"][place][key], *value, "{id}");
            }
        }
    }
}

#[test]
fn every_template_case_gives_the_bytes_of_upstreams_engine() {
    let cases: Vec<Value> =
        include_str!("../cases/templates.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let id = |case: &Value| case["id"].as_str().unwrap().to_owned();
    let documents = cases.iter().map(|case| (id(case), case["data_b64"].to_string())).collect();
    let objects = cases.iter().map(|case| {
        // Under deletionPolicy Merge, a template is rendered even with no keys.
        let target = json!({"deletionPolicy": "Merge", "template": {"data": {"out": case["template"]}}});
        external_secret(
            &id(case),
            json!({"target": target, "dataFrom": [{"extract": {"key": id(case), "decodingStrategy": "Base64"}}]}),
        )
    });
    let items = render(&list(objects.chain([store(&documents)]).collect()), &[]);
    assert!(cases.len() > 300);
    for case in &cases {
        let (id, secret) = (id(case), items.get(&format!("Secret/{}", id(case))));
        assert_eq!(
            secret.map(|secret| &secret["data"]["out"]),
            case.get("output_b64"),
            "{id}: {}",
            condition(&items, &id)
        );
        assert_eq!(condition(&items, &id)["status"] == "False", case["error"] == true, "{id}");
    }
}

#[test]
fn entries_are_fetched_decoded_and_named_as_documented() {
    let remote = json!({"a": r#"{"x": "1", "y": "2"}"#, "b": r#"{"y": "3", "é": "4"}"#, "nul": "AAE=", "url": "_-8=", "dir/one": "1", "dir.one": "2"});
    let single = |remote: Value| json!({"data": [{"secretKey": "k", "remoteRef": remote}]});
    let strip = json!([{"regexp": {"source": "é", "target": "e"}}]);
    let cases = [
        (
            json!({"dataFrom": [{"extract": {"key": "a"}}, {"extract": {"key": "b"}, "rewrite": strip}], "data": [{"secretKey": "x", "remoteRef": {"key": "dir/one"}}]}),
            Ok(json!({"x": "1", "y": "3", "e": "4"})),
        ),
        (json!({"dataFrom": [{"extract": {"key": "b"}}]}), Err("may hold only ASCII")),
        (single(json!({"key": "nul", "decodingStrategy": "Base64"})), Ok(json!({"k": "\0\u{1}"}))),
        (single(json!({"key": "nul", "decodingStrategy": "Auto", "nullBytePolicy": "Fail"})), Err("null byte")),
        (
            single(json!({"key": "url", "decodingStrategy": "Base64"})),
            Err("spec.data[0] (key \"url\" of SecretStore \"fake\")"),
        ),
        (single(json!({"key": "dir/one", "decodingStrategy": "Auto"})), Ok(json!({"k": "1"}))),
        (json!({"dataFrom": [{"find": {"name": {"regexp": "^dir"}}}]}), Ok(json!({"dir_one": "1", "dir.one": "2"}))),
        (
            json!({"dataFrom": [{"find": {"name": {"regexp": "^dir"}}, "rewrite": [{"regexp": {"source": "[./]", "target": "_"}}]}]}),
            Err("same name"),
        ),
        (
            json!({"data": [{"secretKey": "k", "remoteRef": {"key": "a"}, "sourceRef": {"storeRef": {"name": "other"}}}]}),
            Ok(json!({"k": "elsewhere"})),
        ),
        (json!({"dataFrom": [{}]}), Err("exactly one of extract, find and sourceRef.generatorRef")),
        (json!({}), Err("either spec.data or spec.dataFrom")),
        (
            json!({"refreshInterval": "1 hour", "dataFrom": [{"extract": {"key": "a"}}]}),
            Err("spec.refreshInterval \"1 hour\""),
        ),
        (
            json!({"refreshIntervall": "1h", "dataFrom": [{"extract": {"key": "a"}}]}),
            Err("spec.refreshIntervall is not a field"),
        ),
        (
            json!({"target": {"manifest": {"kind": "ConfigMap"}}, "dataFrom": [{"extract": {"key": "a"}}]}),
            Err("needs both apiVersion and kind"),
        ),
    ];
    let mut other = store(&json!({"a": "elsewhere"}));
    other["metadata"]["name"] = "other".into();
    let objects =
        cases.iter().enumerate().map(|(index, (spec, _))| external_secret(&format!("case-{index}"), spec.clone()));
    let items = render(&list(objects.chain([store(&remote), other]).collect()), &[]);
    for (index, (spec, expected)) in cases.iter().enumerate() {
        let message = condition(&items, &format!("case-{index}"))["message"].as_str().unwrap();
        assert_eq!(
            items.get(&format!("Secret/case-{index}")).map(data_of).as_ref(),
            expected.as_ref().ok(),
            "{spec}: {message}"
        );
        assert!(message.contains(expected.as_ref().err().unwrap_or(&"secret synced")), "{spec}: {message}");
    }
}

#[test]
fn runaway_template_costs_only_its_own_object() {
    let runaways = [
        "{{ range until 1000000000 }}x{{ end }}",
        "{{ repeat 100000000000 .k }}",
        r#"{{ define "r" }}{{ template "r" }}{{ end }}{{ template "r" }}"#,
    ];
    let object = |name: &str, template: &str| {
        external_secret(
            name,
            json!({"target": {"template": {"data": {"out": template}}}, "data": [{"secretKey": "k", "remoteRef": {"key": "k"}}]}),
        )
    };
    let mut objects: Vec<_> =
        runaways.iter().enumerate().map(|(index, template)| object(&format!("runaway-{index}"), template)).collect();
    objects.extend([
        store(&json!({"k": "v"})),
        object("sound", "<[ .k ]>{{ .k }}"),
        object("handlebars", "{{upper k}}<&>"),
    ]);
    objects.last_mut().unwrap()["metadata"]["annotations"] = json!({"bursar.dev/template-engine": "handlebars"});
    let items = render(&list(objects.clone()), &[]);
    (0..runaways.len()).for_each(|index| assert_eq!(condition(&items, &format!("runaway-{index}"))["status"], "False"));
    assert_eq!(data_of(&items["Secret/sound"])["out"], "<[ .k ]>v");
    assert_eq!(data_of(&items["Secret/handlebars"])["out"], "V<&>");

    let items = render(&list(objects), &["--template-left-delimiter=<[", "--template-right-delimiter=]>"]);
    assert_eq!(data_of(&items["Secret/sound"])["out"], "v{{ .k }}");
}

#[test]
fn values_are_hidden_in_every_format_unless_asked_for() {
    let template =
        json!({"mergePolicy": "Merge", "data": {"t": "canary {{ .k }}"}, "metadata": {"labels": {"l": "{{ .k }}"}}});
    let object = external_secret(
        "app",
        json!({"target": {"template": template}, "data": [{"secretKey": "k", "remoteRef": {"key": "k"}}]}),
    );
    let scratch = Scratch::new();
    let file = scratch.write("all.json", list(vec![store(&json!({"k": "canary-k"})), object]));
    for format in ["text", "json", "yaml"] {
        let hidden = stdout_of(&bursar().args(["render", "-o", format]).arg(&file).output().unwrap(), 0);
        assert!(hidden.contains("secret synced"));
        assert_no_canary(format, &hidden);
        assert!(
            stdout_of(&bursar().args(["render", "--show-values", "-o", format]).arg(&file).output().unwrap(), 0)
                .contains("canary-k")
        );
    }
}

#[test]
fn folder_as_people_keep_it_renders_like_a_clean_one_and_a_broken_file_is_located() {
    let quickstart = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/quickstart");
    let render = |path: &std::path::Path| bursar().args(["render", "--show-values"]).arg(path).output().unwrap();
    let scratch = Scratch::new();
    for name in ["store.yaml", "secrets.yaml"] {
        let text = std::fs::read_to_string(format!("{quickstart}/{name}")).unwrap();
        scratch.write(name, format!("\u{feff}---\n---\n{text}\n---\n# nothing\n").replace('\n', "\r\n"));
    }
    scratch.write("kustomization.yaml", "resources: [store.yaml]\n");
    scratch.write("other.yml", "{apiVersion: example.com/v1, kind: Unrelated, metadata: {name: x}}");
    assert_eq!(stdout_of(&render(scratch.path()), 0), stdout_of(&render(quickstart.as_ref()), 0));

    scratch.write("broken.yaml", "apiVersion: v1\nkind: Secret\nstringData:\n  a: canary\n b: [\n");
    let output = render(scratch.path());
    let error = String::from_utf8_lossy(&output.stderr);
    assert_eq!(stdout_of(&output, 2), "");
    assert!(error.contains("broken.yaml:5"), "{error}");
    assert_no_canary("the error", &error);
}

#[test]
fn folder_with_no_manifest_is_an_error() {
    let scratch = Scratch::new();
    scratch.write("notes.txt", "nothing");
    let output = bursar().arg("render").arg(scratch.path()).output().unwrap();
    stdout_of(&output, 2);
    assert!(String::from_utf8_lossy(&output.stderr).contains("there is no YAML or JSON file in"));
}
