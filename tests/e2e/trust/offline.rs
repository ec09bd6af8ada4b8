//! Bundles under `bursar render`: every source, and every way to get one wrong.

use base64::prelude::*;
use bursar_testbed::{Authority, Scratch};
use serde_json::{Value, json};

use super::{annotated, bundle, ca, cluster_bundle, config_map, names};
use crate::harness::{bursar, stdout_of};

/// For each Bundle, the anchors in its target, or else its reason and message.
fn render(objects: Vec<Value>, flags: &[&str]) -> impl Fn(&str) -> String + use<> {
    let scratch = Scratch::new();
    let file = scratch.write("all.json", json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string());
    let output = bursar().args(["render", "-ojson", "--show-values"]).args(flags).arg(file).output().unwrap();
    let list: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    move |name| {
        let mut items = list["items"].as_array().unwrap().iter().filter(|item| item["metadata"]["name"] == name);
        let condition = &items.clone().find(|item| item["kind"] == "Bundle").unwrap()["status"]["conditions"][0];
        let target = items.find(|item| item["metadata"]["namespace"] == "default");
        assert_eq!(target.is_some(), condition["status"] == "True", "{name}: {condition}");
        match target {
            Some(target) => names(target["data"]["ca"].as_str().unwrap()),
            None => format!("{}: {}", condition["reason"].as_str().unwrap(), condition["message"].as_str().unwrap()),
        }
    }
}

fn plain(name: &str, sources: Value) -> Value {
    bundle(name, sources, json!({"configMap": {"key": "ca"}}))
}

fn labelled(mut object: Value, labels: Value) -> Value {
    object["metadata"]["labels"] = labels;
    object
}

#[test]
fn example_renders() {
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/trust");
    let table = stdout_of(&bursar().args(["render", example]).output().unwrap(), 0);
    assert_eq!(table.matches("keys: ca.crt, truststore.p12").count(), 2, "{table}");
}

#[test]
fn each_source_gives_its_anchors_or_says_what_is_wrong() {
    let (a, leaf) = (ca("a"), Authority::new("issuer").server());
    let home = |name, data| config_map("cert-manager", name, data);
    let mut binary = home("binary", json!({"text": ca("b")}));
    binary["binaryData"] = json!({"pem": BASE64_STANDARD.encode(ca("c")), "der": "MIIAAA=="});
    let mut own_target = home("own-target", json!({"ca": ca("removed")}));
    own_target["metadata"]["annotations"] = json!({"trust.cert-manager.io/hash": "earlier"});
    let mut objects = vec![
        labelled(home("one", json!({"pem": a, "readme": "no certificate here"})), json!({"set": "x"})),
        labelled(binary, json!({"set": "x"})),
        config_map("default", "elsewhere", json!({"pem": a})),
        json!({"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/tls", "metadata": {"name": "tls", "namespace": "cert-manager"}, "stringData": {"tls.crt": leaf.cert, "tls.key": leaf.key, "ca.crt": ca("d")}}),
        cluster_bundle("a.test:ca:e", json!({}), &ca("e")),
        cluster_bundle("broken", json!({}), &a[..200]),
        // An earlier target in the trust namespace, which its Bundle's selector matches.
        labelled(own_target, json!({"set": "y", "trust.cert-manager.io/bundle": "own-target"})),
        plain(
            "own-target",
            json!([{"inLine": a}, {"configMap": {"selector": {"matchLabels": {"set": "y"}}, "includeAllKeys": true}}]),
        ),
        bundle("secret-target", json!([{"inLine": a}]), json!({"secret": {"key": "ca"}})),
        bundle(
            "same-key",
            json!([{"inLine": a}]),
            json!({"configMap": {"key": "ca"}, "additionalFormats": {"jks": {"key": "ca"}}}),
        ),
    ];
    let selector = json!({"matchLabels": {"set": "x"}});
    let pasted = format!("\u{feff}# first\r\n{}\r\n# second\r\n{}", a.replace('\n', "\r\n"), ca("f").trim_end());
    let cases = [
        (json!([{"inLine": pasted}, {"configMap": {"name": "one", "key": "pem"}}]), "", "a f"),
        (json!([{"configMap": {"selector": selector, "key": "pem"}}]), "", "a c"),
        (json!([{"configMap": {"selector": selector, "includeAllKeys": true}}]), "", "a b c"),
        (
            json!([{"secret": {"name": "tls", "key": "ca.crt"}}, {"secret": {"selector": selector, "key": "k"}}]),
            "",
            "d",
        ),
        (json!([{"inLine": a}]), "[{signerName: a.test/ca, labelSelector: {}}, {name: none, optional: true}]", "a e"),
        (json!([{"inLine": "#"}]), r#"[{"name": "a.test:ca:e"}]"#, "e"),
        (json!([{"inLine": "#"}]), "", "SourceNotFound: Bundle source was not found: couldn't find any valid cert"),
        (json!([{"inLine": a}]), "[{name: none}]", "SourceNotFound: Bundle source was not found: while getting"),
        (json!([{"inLine": a}]), "[{name: broken}]", "ClusterTrustBundle \"broken\": block 1, at line 1, does not end"),
        (json!([{"inLine": a}]), "[{nmae: x}]", "SourceBuildError: Failed to build bundle sources: annotation bursar"),
        (
            json!([{"inLine": a}, {"inLine": leaf.key}]),
            "",
            "spec.sources[1].inLine: block 1, at line 1, is a private key",
        ),
        (
            json!([{"configMap": {"name": "elsewhere", "key": "pem"}}]),
            "",
            "ConfigMap cert-manager/elsewhere: not found",
        ),
        (
            json!([{"configMap": {"selector": selector, "key": "text"}}]),
            "",
            "no data found in ConfigMap cert-manager/one",
        ),
        (json!([{"configMap": {"name": "binary", "key": "der"}}]), "", "at key \"der\": it is binary"),
        (json!([{"configMap": {"name": "one"}}]), "", "spec.sources[0]: exactly one of key and includeAllKeys"),
        (json!([{"secret": {"name": "tls", "includeAllKeys": true}}]), "", "not supported for TLS Secrets"),
        (json!([{"useDefaultCAs": true}]), "", "bursar has no --default-package-location"),
        (json!([{"useDefaultCAs": false}]), "", "must define at least one source"),
    ];
    for (index, (sources, lookups, _)) in cases.iter().enumerate() {
        let bundle = plain(&format!("case-{index}"), sources.clone());
        objects.push(if lookups.is_empty() { bundle } else { annotated(bundle, lookups) });
    }
    let result = render(objects, &[]);
    for (index, (sources, _, expected)) in cases.iter().enumerate() {
        let result = result(&format!("case-{index}"));
        assert!(result == *expected || (expected.len() > 9 && result.contains(expected)), "{sources}: {result}");
    }
    assert_eq!(result("own-target"), "a");
    assert_eq!(result("secret-target"), "SecretTargetsDisabled: Bundle has Secret targets but the feature is disabled");
    assert!(result("same-key").ends_with("key must be unique across all target output keys"));
}

#[test]
fn default_package_is_a_source_and_the_filter_drops_what_is_no_ca() {
    let scratch = Scratch::new();
    let package = scratch.write("cas.json", json!({"name": "os", "version": "1", "bundle": ca("public")}).to_string());
    let package = format!("--default-package-location={}", package.display());
    let objects = vec![plain("cas", json!([{"useDefaultCAs": true}, {"inLine": Authority::new("x").server().cert}]))];
    assert_eq!(render(objects.clone(), &[&package])("cas"), "localhost public");
    assert_eq!(render(objects, &[&package, "--filter-non-ca-certs"])("cas"), "public");
}
