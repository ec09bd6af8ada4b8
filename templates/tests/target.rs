//! `target.template` as a whole: precedence, sources, destinations and paths.

use bursar_api::{meta::StringMap, template::Template};
use bursar_templates::{Delimiters, Engine, Rendered, Renderer, Shape, Sources, TargetInput};
use serde_json::{Value, json};

use crate::support::{self, data};

fn render(template: Value, shape: Shape) -> Result<Rendered, String> {
    let template: Template = serde_json::from_value(template).unwrap();
    let items = data(&[
        ("a", "map {{ .user }}"),
        ("b", "map"),
        ("pairs", "c: {{ .user }}\r\nd: map\r\n"),
        ("raw", "{{ .code }}"),
    ]);
    let sources =
        Sources { config_maps: [("m".into(), items)].into(), secrets: [("s".into(), data(&[("b", "secret")]))].into() };
    let data = data(&[("user", "ann"), ("code", "{{ .user }}")]);
    let input = TargetInput { template: &template, engine: Engine::Go, data: &data, sources: &sources, shape };
    Renderer::default().target(input).map_err(|error| error.to_string())
}

fn secret(template: Value) -> Rendered {
    render(template, Shape::Secret).unwrap()
}

fn strings(key: &str, value: &str) -> StringMap {
    [(key.into(), value.into())].into()
}

fn apply(from: Value, mut object: Value) -> Result<Value, String> {
    for path in render(json!({"templateFrom": [from]}), Shape::Generic)?.paths {
        path.apply(&mut object).map_err(|error| error.to_string())?;
    }
    Ok(object)
}

#[test]
fn data_wins_over_template_from_which_wins_over_fetched_keys() {
    let rendered = secret(json!({
        "mergePolicy": "Merge",
        "templateFrom": [
            {
                "configMap": {"name": "m", "items": [{"key": "a"}, {"key": "b"}, {"key": "pairs", "templateAs": "KeysAndValues"}]},
                "secret": {"name": "s", "items": [{"key": "b"}]},
                "literal": "d: literal\ne: first",
            },
            {"literal": "e: second\nf: second\ncode: second"},
        ],
        "data": {"f": "data"},
    }));
    let wanted = [("a", "map ann"), ("b", "secret"), ("c", "ann"), ("d", "literal"), ("e", "second"), ("f", "data")];
    assert_eq!(rendered.data, data(&[&wanted[..], &[("code", "second"), ("user", "ann")]].concat()));
}

#[test]
fn fetched_keys_stay_only_under_merge_or_when_there_is_only_metadata() {
    assert_eq!(secret(json!({"data": {"k": "v"}})).data, data(&[("k", "v")]));
    for shape in [Shape::Secret, Shape::Generic] {
        let rendered = render(json!({"metadata": {"labels": {"{{ .user }}": "{{ .user }}"}}}), shape).unwrap();
        assert_eq!((rendered.data.len(), rendered.labels), (2, strings("{{ .user }}", "ann")));
    }
}

#[test]
fn template_from_reaches_labels_and_annotations_below_the_metadata() {
    let rendered = secret(json!({
        "templateFrom": [{"target": "LABELS", "literal": "k: {{ .user }}"}, {"target": "Annotations", "literal": "k: from"}],
        "metadata": {"annotations": {"k": "metadata"}},
    }));
    assert_eq!((rendered.labels, rendered.annotations), (strings("k", "ann"), strings("k", "metadata")));
}

#[test]
fn keys_and_values_are_read_as_yaml_1_1_and_then_decoded() {
    let rendered = secret(json!({"templateFrom": [
        {"literal": "a: yes\nb: 010\nc: '010'\nd:\ne: 12345678901234567890123\nf: 1.10"},
        {"literal": "g: aGk=", "valuesDecodingStrategy": "Base64"},
        {"literal": "{{/* nothing */}}"},
    ]}));
    let wanted = [
        ("a", "true"),
        ("b", "8"),
        ("c", "010"),
        ("d", ""),
        ("e", "12345678901234567890123"),
        ("f", "1.1"),
        ("g", "hi"),
    ];
    assert_eq!(rendered.data, data(&wanted));
}

#[test]
fn output_is_rendered_once() {
    for shape in [Shape::Secret, Shape::Generic] {
        let rendered =
            render(json!({"templateFrom": [{"configMap": {"name": "m", "items": [{"key": "raw"}]}}]}), shape);
        assert_eq!(rendered.unwrap().data, data(&[("raw", "{{ .user }}")]));
    }
}

#[test]
fn a_bad_source_or_destination_is_named() {
    for (from, wanted) in [
        (json!({"secret": {"name": "x", "items": []}}), r#"templateFrom Secret "x" does not exist"#),
        (json!({"configMap": {"name": "m", "items": [{"key": "x"}]}}), r#"templateFrom ConfigMap "m" has no key "x""#),
        (json!({"target": "type", "literal": "x"}), r#"templateFrom target "type" is not allowed for a Secret"#),
        (json!({"literal": "\n{{ .x }}"}), "templateFrom[0] literal, line 2, column 4: map has no entry"),
        (json!({"literal": "a: b: hunter2"}), "templateFrom[0] literal: invalid YAML at its line 1, column 5"),
        (json!({"literal": "a: [hunter2]"}), "templateFrom[0] literal: expected a YAML string"),
        (json!({"literal": "hunter2"}), "templateFrom[0] literal: expected output that is a YAML map, got string"),
        (
            json!({"literal": "a: /w==", "target": "Labels", "valuesDecodingStrategy": "Base64"}),
            "templateFrom[0] literal: only data",
        ),
    ] {
        let error = render(json!({"templateFrom": [from]}), Shape::Secret).err().unwrap();
        assert!(error.starts_with(wanted) && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn custom_delimiters_leave_the_default_ones_as_text() {
    let renderer = Renderer::new(Delimiters { left: "<%".into(), right: "%>".into() });
    let output = support::render(&renderer, Engine::Go, "{{ .a }} <%- .a %>", &data(&[("a", "1")]));
    assert_eq!(output.unwrap(), b"{{ .a }}1");
}

#[test]
fn a_path_replaces_at_the_top_and_merges_maps_below_it() {
    let live = json!({"spec": {"m": {"keep": 1, "deep": {"old": 1}}, "l": [1]}});
    for (target, literal, wanted) in [
        ("spec", "n: 9007199254740993", json!({"false": 9007199254740993u64})),
        ("spec.m", "deep: {new: {{ .user }}}", json!({"m": {"keep": 1, "deep": {"new": "ann"}}, "l": [1]})),
        ("spec.m", "[2.5]", json!({"m": [2.5], "l": [1]})),
        ("spec.l[2].mixedCase[0]", "x", json!({"m": live["spec"]["m"], "l": [1, null, {"mixedCase": ["x"]}]})),
    ] {
        assert_eq!(apply(json!({"target": target, "literal": literal}), live.clone()).unwrap()["spec"], wanted);
    }
    let item = |target| json!({"target": target, "configMap": {"name": "m", "items": [{"key": "a"}]}});
    assert_eq!(apply(item("spec"), json!({})).unwrap(), json!({"spec": {"a": "map ann"}}));
    assert_eq!(apply(item("spec.text"), json!({})).unwrap(), json!({"spec": {"text": "map ann"}}));
}

#[test]
fn a_malformed_path_or_one_that_does_not_fit_the_object_is_refused() {
    for target in ["a..b", "[0]", "a[", "a[-1]", "a[10001]", "a[0]b", "spec.text.x", "spec[0]", &["a"; 33].join(".")] {
        assert!(apply(json!({"target": target, "literal": "x"}), json!({"spec": {"text": "t"}})).is_err(), "{target}");
    }
}

#[test]
fn a_path_cannot_change_the_identity_of_the_object() {
    let live = json!({"kind": "ConfigMap", "metadata": {"name": "n"}});
    for target in
        ["kind", "apiVersion", "metadata", "metadata.name", "metadata.namespace", "metadata.ownerReferences[0]"]
    {
        let error = apply(json!({"target": target, "literal": "name: other"}), live.clone()).unwrap_err();
        assert!(error.contains("would change apiVersion, kind"), "{error}");
    }
    for (target, literal) in [("metadata", "labels: {k: v}"), ("metadata.labels", "k: v"), ("metadata.labels.k", "v")] {
        let object = apply(json!({"target": target, "literal": literal}), live.clone()).unwrap();
        assert_eq!(object["metadata"], json!({"name": "n", "labels": {"k": "v"}}));
    }
}
