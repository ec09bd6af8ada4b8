//! What is particular to the `webhook` provider.

use std::assert_matches;

use base64::{Engine, prelude::BASE64_STANDARD};
use bursar_cluster::Resource;
use bursar_providers::{ErrorClass::*, Validation};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    backends::{Backend, webhook::Webhook},
    support::{
        CANARY, Rig, assert_fails, base64, remote,
        server::{Reply, Server},
    },
};

#[test]
fn keys_are_escaped_in_the_url_and_are_never_template_text() {
    let hook = Webhook::start();
    hook.setup.front.answer_all(Reply::new(200, "v"));
    let client = hook.setup.connect(json!({
        "method": "POST",
        "body": "{{ .remoteRef.key }} {{ .remoteRef.version }} {{ .remoteRef.namespace }}",
        "headers": { "Authorization": "Bearer {{ .auth.k | b64enc }}", "X-Key": "{{ .remoteRef.key }}" },
    }));
    client.get(json!({ "key": "a b/{{ .auth.k }}&", "version": "7" })).unwrap();
    let seen = hook.setup.front.last("/");
    assert_eq!((seen.method.as_str(), seen.path()), ("POST", "/a+b%2F%7B%7B+.auth.k+%7D%7D%26"));
    assert_eq!(seen.body, format!("a b/{{{{ .auth.k }}}}& 7 {}", hook.setup.rig.namespace));
    assert_eq!(seen.header("authorization"), format!("Bearer {}", base64(CANARY)));
    assert_fails(client.get(".."), Misconfigured, "\"..\"");
    assert_fails(client.get("a\r\nX-Other: b"), Misconfigured, "headers.X-Key");
}

#[test]
fn json_path_gives_exact_values() {
    let hook = Webhook::start();
    let body = r#"{"f":3.7,"big":123456789012345678901234567890,"l":[{"k":"a","v":1},{"k":"b","v":{"y":"<","x":null}}],
        "e":[],"a-b":"dash","inner":"{\"n\":1.50}"}"#;
    hook.put("k", body.as_bytes(), "none");
    let connect = |path: &str| hook.setup.connect(json!({ "result": { "jsonPath": path } }));
    for (path, expected) in [
        ("$.f", "3.7"),
        ("$.big", "123456789012345678901234567890"),
        ("$.l", r#"{"k":"a","v":1}"#),
        (r#"$.l[?(@.k=="b")].v"#, r#"{"x":null,"y":"\u003c"}"#),
        ("$.l[*].k", "a"),
        (r#"$["a-b"]"#, "dash"),
        ("$..x", ""),
    ] {
        assert_eq!(connect(path).get("k").unwrap(), expected, "{path}");
    }
    assert_eq!(connect("$.inner").extract("k").unwrap(), json!({ "n": "1.5" }));
    ["$.e", "$.absent"].iter().for_each(|path| assert_fails(connect(path).get("k"), Content, "matches nothing"));
    assert_fails(connect(CANARY).get("k"), Misconfigured, "not a JSONPath");
    assert_fails(
        connect(&format!("$[?{}@{}]", "(".repeat(200), ")".repeat(200))).get("k"),
        Misconfigured,
        "too deeply",
    );
}

#[test]
fn properties_share_a_request_unless_it_holds_them() {
    let hook = Webhook::start();
    let shares = |changes: Value| {
        let client = hook.setup.connect(changes);
        let [a, b] =
            ["a", "b"].map(|property| client.provider.request(&remote(json!({ "key": "k", "property": property }))));
        a == b
    };
    assert!(shares(json!({})) && !shares(json!({ "body": "{{ .remoteRef.property }}" })));
}

#[test]
fn credentials_need_the_label_and_a_fixed_namespace() {
    let hook = Webhook::start();
    let rig = &hook.setup.rig;
    rig.create(&Resource::SECRET, "unlabelled", json!({ "data": { "k": base64(CANARY) } }));
    let using = |secret: Value| hook.setup.changed(json!({ "secrets": [{ "name": "auth", "secretRef": secret }] }));
    assert_fails(
        rig.try_connect(using(json!({ "name": "unlabelled" }))),
        Misconfigured,
        "external-secrets.io/type: webhook",
    );
    assert_fails(rig.try_connect(using(rig.secret([0xff]))), Misconfigured, "is not text");
    assert_fails(
        rig.cluster_scoped().parse(hook.setup.provider.clone()),
        Misconfigured,
        "secretRef.namespace is required",
    );
}

#[test]
fn validation_connects_and_sends_nothing() {
    let hook = Webhook::start();
    assert_eq!(hook.client().validate(), Ok(Validation::Valid));
    assert!(hook.setup.front.seen().is_empty());
    let validate = |url: String| hook.setup.connect(json!({ "url": url })).validate();
    assert_fails(
        validate(format!("http://127.0.0.1:{}/{CANARY}", bursar_testbed::free_port())),
        Unavailable,
        "connection refused",
    );
    assert_matches!(validate("http://127.0.0.1:{{ .remoteRef.key }}/".into()), Ok(Validation::Unknown(_)));
}

#[test]
fn ntlm_stays_on_one_connection_and_falls_back_to_basic() {
    let challenged = Mutex::new(None);
    let server = Server::start(move |seen| {
        let message =
            seen.header("authorization").strip_prefix("NTLM ").map(|text| BASE64_STANDARD.decode(text).unwrap());
        match message.map(|message| message[8]) {
            Some(1) => {
                *challenged.lock() = Some(seen.peer);
                let challenge = [b"NTLMSSP\0\x02".as_slice(), &[0; 39]].concat();
                Reply::new(401, "").header("www-authenticate", &format!("NTLM {}", base64(challenge)))
            }
            Some(3) if *challenged.lock() == Some(seen.peer) => Reply::new(200, "v"),
            _ => Reply::new(401, "").header("www-authenticate", "Basic realm=\"a\", NTLM"),
        }
    });
    let rig = Rig::in_memory();
    let auth = json!({ "ntlm": { "usernameSecret": rig.secret(r"SHOP\ada"), "passwordSecret": rig.secret(CANARY) } });
    let client = rig.connect(json!({ "webhook": { "url": server.url, "auth": auth } }));
    assert_eq!(client.get("k").unwrap(), "v");
    server.intercept(|seen| {
        match seen.header("authorization") == format!("Basic {}", base64(format!(r"SHOP\ada:{CANARY}"))) {
            true => Some(Reply::new(200, "basic")),
            false => Some(Reply::new(401, "").header("www-authenticate", "Basic realm=\"a\"")),
        }
    });
    assert_eq!(client.get("k").unwrap(), "basic");
}
