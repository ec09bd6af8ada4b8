//! Reading manifests as people really save them.

use std::fs;

use bursar_cluster::manifests::{self, MAX_FILE_BYTES, Manifest};
use serde_json::json;

use crate::parse;

fn config_map(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n")
}

fn places(manifests: &[Manifest]) -> Vec<String> {
    manifests.iter().map(|manifest| format!("{}@{}", manifest.name, manifest.origin.line.unwrap())).collect()
}

#[test]
fn line_ends_marks_and_empty_documents_change_nothing() {
    let clean = format!(
        "---\n# nothing\n---\n{}data:\n  text: |\n    a\n    b\n---\n---\n{}...\n",
        config_map("a"),
        config_map("b")
    );
    let expected = manifests::parse("f", &clean).unwrap();
    assert_eq!(places(&expected), ["a@4", "b@14"]);
    for text in [clean.replace('\n', "\r\n"), format!("\u{feff}{clean}")] {
        let read = manifests::parse("f", &text).unwrap();
        assert_eq!((places(&read), &read[0].json), (places(&expected), &expected[0].json));
    }
    assert!(manifests::parse("f", "").unwrap().is_empty());
}

#[test]
fn scalars_are_read_as_kubectl_reads_them() {
    let spec = "spec:\n  base: &base {a: 1}\n  merged: {<<: *base, b: 2}\n  yes_: yes\n  quoted: 'no'\n  mode: 0644\n  \
                date: 2026-01-02\n  time: 12:30\n  nothing:\n  8080: port\n  twice: 1\n  twice: 2\n  version: 1.10\n";
    let read = manifests::parse("f", &(config_map("a") + spec)).unwrap();
    let expected = json!({
        "base": {"a": 1}, "merged": {"a": 1, "b": 2}, "yes_": true, "quoted": "no", "mode": 420, "date": "2026-01-02",
        "time": "12:30", "8080": "port", "twice": 2, "version": 1.1,
    });
    assert_eq!(parse(&read[0].json)["spec"], expected);
}

#[test]
fn lists_and_runs_of_json_objects_are_unpacked() {
    let object = |name| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}});
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [object("b"), object("c")]});
    assert_eq!(places(&manifests::parse("f", &format!("{}\n\n{list}\n", object("a"))).unwrap()), ["a@1", "b@3", "c@3"]);
    assert!(manifests::parse("f", "apiVersion: v1\nkind: List\nitems:\n").unwrap().is_empty());
}

#[test]
fn a_file_may_hold_thousands_of_documents() {
    let text = Vec::from_iter((0..2000).map(|index| config_map(&format!("m{index}")))).join("---\n");
    assert_eq!(manifests::parse("f", &text).unwrap().len(), 2000);
}

#[test]
fn folders_are_read_in_order_once_and_without_their_other_files() {
    let dir = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("b/inner.YML", config_map("b")),
        ("a.yaml", config_map("a")),
        ("c.json", json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "c"}}).to_string()),
        (
            "kustomization.yaml",
            "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nresources: []".into(),
        ),
        ("Chart.yaml", "apiVersion: v2\nname: chart".into()),
        ("kind.yaml", "apiVersion: kind.x-k8s.io/v1alpha4\nkind: Cluster\nnodes: []".into()),
        ("patch.yaml", "- op: remove\n  path: /spec".into()),
        ("README.md", "{{ not YAML".into()),
        (".git/hidden.yaml", "{{ not YAML".into()),
    ] {
        let path = dir.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    std::os::unix::fs::symlink(dir.path(), dir.path().join("b/loop")).unwrap();
    assert_eq!(places(&manifests::load([dir.path(), &dir.path().join("a.yaml")]).unwrap()), ["a@1", "b@1", "c@1"]);
    assert_eq!(manifests::load([dir.path().join("Chart.yaml")]).err().unwrap().cause, "kind is missing");
}

#[test]
fn errors_give_file_line_and_cause_and_never_the_content() {
    let bomb: String = (1..12).map(|n| format!("a{n}: &a{n} [{}], ", format!("*a{}, ", n - 1).repeat(9))).collect();
    for (data, cause) in [
        ("CANARY: more", "not valid YAML"),
        ("\"CANARY\\q\"", "not valid YAML"),
        ("@CANARY", "not valid YAML"),
        ("*CANARY", "alias names no anchor"),
        ("{{ CANARY }}", "quote one that starts with {{"),
        ("!!int CANARY", "no JSON form"),
        (".inf", "infinite"),
        (&"[".repeat(1000), ""),
        (&format!("{{a0: &a0 CANARY, {bomb}}}"), "too full of aliases"),
    ] {
        let text = format!("{}data:\n  password: {data}\n", config_map("a"));
        let error = manifests::parse("f.yaml", &text).err().unwrap_or_else(|| panic!("{data} was accepted"));
        let message = format!("{error} {error:?}");
        assert!(
            message.starts_with("f.yaml:6: ") && message.contains(cause) && !message.contains("CANARY"),
            "{message}"
        );
    }
    let nameless = manifests::parse("f.yaml", "\napiVersion: v1\nkind: Secret\nmetadata: {}").err().unwrap();
    assert_eq!(nameless.to_string(), "f.yaml:2: metadata.name is missing");
}

#[test]
fn files_that_are_absent_binary_or_too_large_are_refused() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("f.yaml");
    let refusal = || manifests::load([&path]).err().unwrap().to_string();
    assert!(refusal().contains("f.yaml: No such file"));
    fs::write(&path, b"a: b\nc: \xff").unwrap();
    assert!(refusal().ends_with("f.yaml:2: the text is not UTF-8"));
    fs::File::create(&path).unwrap().set_len(MAX_FILE_BYTES + 1).unwrap();
    assert!(refusal().ends_with("larger than 64 MiB"));
}
