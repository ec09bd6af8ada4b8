//! Our CRDs on the API server: what they keep and what they refuse.

use bursar_cluster::manifests;
use bursar_testbed::Response;
use serde_json::{Value, json};

use crate::{PLANE, parse};

/// Asks the server what it would store for `spec`, given as YAML. Also returns the spec as it was sent.
fn admit(kind: &str, spec: &str) -> (Value, Response) {
    let yaml = format!("{{apiVersion: external-secrets.io/v1, kind: {kind}, metadata: {{name: a}}, spec: {{{spec}}}}}");
    let object = parse(&manifests::parse("spec", &yaml).unwrap()[0].json);
    let path = PLANE.path("external-secrets.io/v1", kind, "default", "");
    (object["spec"].clone(), PLANE.request("POST", &format!("{path}?dryRun=All"), object))
}

#[track_caller]
fn assert_verdict(kind: &str, spec: &str, refusal: &str) {
    let (_, Response { code, body }) = admit(kind, spec);
    let as_expected = if refusal.is_empty() { code == 201 } else { code == 422 && body.to_string().contains(refusal) };
    assert!(as_expected, "{spec}: {code} {}", body["message"]);
}

const DATA: &str = "data: [{secretKey: a, remoteRef: {key: k}}]";

#[test]
fn a_plain_external_secret_gains_only_its_interval_and_policies() {
    let (mut expected, response) = admit("ExternalSecret", DATA);
    expected["refreshInterval"] = "1h0m0s".into();
    expected["target"] = json!({"creationPolicy": "Owner", "deletionPolicy": "Retain"});
    assert_eq!(response.expect("create")["spec"], expected);
}

#[test]
fn stores_keep_providers_and_settings_that_bursar_does_not_know() {
    let spec = "provider: {someday: {nested: {list: [1, {a: b}]}}}, controller: c, refreshInterval: 60, \
                retrySettings: {maxRetries: 2, retryInterval: 1s}, conditions: [{namespaces: [a], \
                namespaceRegexes: [b], namespaceSelector: {matchExpressions: [{key: k, operator: Exists}]}}]";
    for kind in ["SecretStore", "ClusterSecretStore"] {
        let (sent, response) = admit(kind, spec);
        assert_eq!(response.expect("create")["spec"], sent);
    }
}

#[test]
fn sources_must_be_present_and_unambiguous() {
    let twice = "data: [{secretKey: a, remoteRef: {key: k}}, {secretKey: a, remoteRef: {key: l}}]";
    let generator = "sourceRef: {generatorRef: {kind: Password, name: p}}";
    let many = Vec::from_iter((0..1000).map(|index| format!("{{secretKey: k{index}, remoteRef: {{key: k}}}}")));
    for (spec, refusal) in [
        ("data: []", "data or dataFrom needs an entry"),
        (twice, "only once"),
        (&format!("{twice}, target: {{deletionPolicy: Delete}}"), ""),
        (&format!("data: [{}]", many.join(",")), ""),
        ("data: [{secretKey: 'a b', remoteRef: {key: k}}]", "should match"),
        ("dataFrom: [{}]", "needs extract, find or sourceRef"),
        ("dataFrom: [{extract: {key: k}, find: {}}]", "only one of"),
        (&format!("dataFrom: [{{find: {{}}, {generator}}}]"), "only one of"),
        (&format!("dataFrom: [{{{generator}}}]"), ""),
        ("dataFrom: [{find: {}, sourceRef: {storeRef: {name: s}}}]", ""),
        ("dataFrom: [{sourceRef: {}}]", "at least 1 properties"),
    ] {
        assert_verdict("ExternalSecret", spec, refusal);
    }
}

#[test]
fn targets_may_neither_harm_others_nor_mint_credentials() {
    let token = "type: kubernetes.io/service-account-token";
    let path = "template: {templateFrom: [{literal: x, target: spec.a}]}";
    for (target, refusal) in [
        ("creationPolicy: Merge, deletionPolicy: Delete", "others own"),
        ("creationPolicy: CreateOrMerge, deletionPolicy: Delete", "others own"),
        ("creationPolicy: None, deletionPolicy: Delete", "others own"),
        ("creationPolicy: None, deletionPolicy: Merge", "no target to merge into"),
        ("creationPolicy: Merge, deletionPolicy: Merge", ""),
        ("creationPolicy: Sometimes", "Unsupported value"),
        ("template: {type: bootstrap.kubernetes.io/token}", "bootstrap token"),
        (
            &format!("template: {{{token}, metadata: {{annotations: {{kubernetes.io/service-account.name: a}}}}}}"),
            "token",
        ),
        (&format!("template: {{{token}, templateFrom: [{{literal: x, target: ANNOTATIONS}}]}}"), "account's token"),
        (&format!("template: {{{token}, templateFrom: [{{literal: x, target: labels}}]}}"), ""),
        (path, "must be Data, Annotations or Labels"),
        (&format!("{path}, manifest: {{apiVersion: /v1, kind: Secret}}"), "must be Data, Annotations or Labels"),
        (&format!("{path}, manifest: {{apiVersion: a.io/v1, kind: Thing}}"), ""),
    ] {
        assert_verdict("ExternalSecret", &format!("{DATA}, target: {{{target}}}"), refusal);
    }
}

#[test]
fn a_store_needs_one_provider_and_a_sound_interval() {
    assert_verdict("SecretStore", "controller: c", "Required value");
    assert_verdict("SecretStore", "provider: {fake: {}, vault: {}}", "at most 1");
    for (interval, refusal) in [("0", ""), ("1h30.5s", ""), ("'0'", ""), ("-1", "negative"), ("'300'", "such as 5m")] {
        assert_verdict("SecretStore", &format!("provider: {{fake: {{}}}}, refreshInterval: {interval}"), refusal);
    }
}
