//! Vault's key-value engine and TLS, on the real server.

use bursar_providers::{ErrorClass::*, Validation};
use bursar_testbed::{Authority, Identity, block_on};
use serde_json::{Value, json};

use crate::{
    backends::{
        Backend,
        vault::{OpenBao, Vault, VaultV1},
    },
    support::{
        Rig, VAULT, assert_fails, base64, remote,
        server::{Reply, Server},
        with,
    },
};

#[test]
fn a_read_is_one_request_however_the_key_is_spelled() {
    let vault = Vault::start();
    vault.write("app/a%20b%23%3F%25", json!({ "k": "v" }));
    let (mount, client) = (&vault.mount, vault.client());
    client.validate().unwrap();
    let before = vault.setup.front.seen().len();
    for key in
        ["app/a b#?%".into(), "/app/a b#?%".into(), format!("{mount}/app/a b#?%"), format!("{mount}/data/app/a b#?%")]
    {
        assert_eq!(client.get(key).unwrap(), r#"{"k":"v"}"#);
    }
    assert_eq!(vault.setup.front.seen().len(), before + 4);
    let unmounted = vault.setup.connect(json!({ "path": null }));
    assert_eq!(unmounted.get(format!("{mount}/app/a b#?%")).unwrap(), r#"{"k":"v"}"#);
    assert_eq!(unmounted.names(json!({ "path": mount })), [format!("{mount}/app/a b#?%")]);
    assert_fails(client.get("../../sys/mounts"), Misconfigured, "\"..\"");
}

#[test]
fn values_are_written_as_go_writes_them() {
    let vault = Vault::start();
    vault.write(
        "k",
        json!({ "z": { "b": "<&>", "a": [1.5, null] }, "a.b": "literal", "a": { "b": "path", "c": 2 }, "n": null }),
    );
    let client = vault.client();
    let get = |property| client.get(json!({ "key": "k", "property": property })).unwrap();
    assert_eq!(get("z"), r#"{"a":[1.5,null],"b":"\u003c\u0026\u003e"}"#);
    assert_eq!([get("a.b"), get("a.c"), get("n"), get("z.b"), get("z.a.#")], ["literal", "2", "", "<&>", "2"]);
    assert_eq!(client.extract(json!({ "key": "k", "property": "a" })).unwrap(), json!({ "b": "path", "c": "2" }));
}

#[test]
fn versions_can_be_pinned_and_a_deleted_one_is_absent() {
    let vault = Vault::start();
    ["one", "two"].iter().for_each(|value| drop(vault.put("k", value.as_bytes(), "web")));
    let client = vault.client();
    let get = |version| client.get(json!({ "key": "k", "property": "value", "version": version }));
    assert_eq!([get(""), get("1")].map(Result::unwrap), ["two", "one"]);
    let document = block_on(client.provider.read(&client.provider.request(&remote("k")))).unwrap();
    assert_eq!(document.version.as_deref(), Some("2"));
    assert_fails(get("latest"), Misconfigured, "must be a number");
    VAULT.request("DELETE", &format!("{}/data/k", vault.mount), Value::Null).expect("delete");
    assert_fails(get(""), NotFound, "");
    assert_eq!(client.names(json!({ "name": { "regexp": "" } })), [""; 0]);

    let metadata = client.extract(json!({ "key": "k", "metadataPolicy": "Fetch" })).unwrap();
    assert_eq!(
        [&metadata["team"], &metadata["current_version"], &metadata["delete_version_after"]],
        ["web", "2", "0s"]
    );
    assert_fails(client.get(json!({ "key": "absent", "metadataPolicy": "Fetch" })), Content, "does not exist");
}

#[test]
fn a_wrong_mount_or_version_is_not_an_absent_secret() {
    let (v1, v2) = (VaultV1::start(), Vault::start());
    v1.put("k", b"v", "none");
    v2.put("k", b"v", "none");
    for (client, cause) in [
        (v1.setup.connect(json!({ "version": "v2" })), "is version v1"),
        (v2.setup.connect(json!({ "version": "v1" })), "is version v2"),
        (v2.setup.connect(json!({ "path": format!("{}/app", v2.mount) })), "not its mount"),
        (v2.setup.connect(json!({ "path": "unmounted" })), "no handler for route"),
    ] {
        assert_fails(client.get("k"), Misconfigured, cause);
        assert_fails(client.find(json!({ "name": { "regexp": "" } })), Misconfigured, cause);
    }
    for tree in ["data", "metadata"] {
        let client = v2.setup.connect(json!({ "path": format!("{}/{tree}", v2.mount) }));
        assert_fails(client.get("k"), Misconfigured, "not its mount");
    }
}

#[test]
fn find_descends_from_its_path() {
    let vault = Vault::start();
    for name in ["top", "app/a", "app/deep/b", "apple/c"] {
        vault.put(name, b"v", "web");
    }
    let client = vault.client();
    assert_eq!(client.names(json!({ "path": "app", "name": { "regexp": "^app/" } })), ["app/a", "app/deep/b"]);
    assert_eq!(client.names(json!({ "path": "app/deep/", "tags": { "team": "web" } })), ["app/deep/b"]);
    assert_eq!(client.names(json!({})), ["app/a", "app/deep/b", "apple/c", "top"]);
    assert_fails(client.find(json!({ "path": "nowhere" })), NotFound, "");
}

#[test]
fn openbao_checks_its_mount_and_finds_one_level() {
    let bao = OpenBao::start();
    for name in ["top", "app/a", "app/deep/b"] {
        bao.put(name, name.as_bytes(), "none");
    }
    let found = bao.client().find(json!({ "path": "app", "name": { "regexp": "" } }));
    assert_eq!(found.unwrap(), json!({ "a": r#"{"value":"app/a"}"# }));
    assert_fails(bao.setup.connect(json!({ "version": "v1" })).validate(), Misconfigured, "is version v2");
    assert_fails(bao.setup.connect(json!({ "path": "cubbyhole" })).validate(), Misconfigured, "not a key-value engine");
    assert_fails(bao.client().get(json!({ "key": "top", "metadataPolicy": "Fetch" })), Unsupported, "metadataPolicy");
}

#[test]
fn namespaces_headers_and_replication_state_are_sent() {
    let vault = Vault::start();
    let client = vault.setup.connect(json!({
        "namespace": "shop",
        "auth": { "namespace": "logins" },
        "headers": { "X-Team": "web" },
        "readYourWrites": true,
        "forwardInconsistent": true,
    }));
    let granted = json!({ "auth": { "client_token": "root", "lease_duration": 0, "renewable": false } });
    // Only Vault Enterprise has namespaces and replicas, so the relay answers.
    let answer = with(granted, json!({ "data": { "data": {} } }));
    vault.setup.front.answer_all(Reply::json(200, answer).header("x-vault-index", "state-7"));
    client.get("k").unwrap();
    let (login, read) = (vault.setup.front.last("/login"), vault.setup.front.last("/data/k"));
    assert_eq!([login.header("x-vault-namespace"), read.header("x-vault-namespace")], ["logins", "shop"]);
    assert_eq!(
        ["x-team", "x-vault-index", "x-vault-inconsistent"].map(|name| read.header(name)),
        ["web", "state-7", "forward-active-node"]
    );
}

#[test]
fn a_standby_hands_over_to_the_active_node() {
    let vault = Vault::start();
    let reference = vault.put("k", b"v", "none");
    let standby = Server::start(|seen| Reply::new(307, "").header("location", &format!("{}{}", VAULT.url(), seen.uri)));
    assert_eq!(vault.setup.connect(json!({ "server": standby.url })).get(reference).unwrap(), "v");
}

#[test]
fn a_quota_is_reported_as_throttling() {
    let vault = Vault::start();
    vault.put("k", b"v", "none");
    let quota = json!({ "path": format!("{}/", vault.mount), "rate": 1, "interval": "1h" });
    VAULT.post(&format!("sys/quotas/rate-limit/{}", vault.mount), quota);
    let client = vault.client();
    client.get("k").unwrap();
    assert_fails(client.get("k"), Throttled, "Vault is throttling");
}

#[test]
fn a_self_signed_server_is_trusted_only_when_it_is_the_ca() {
    let (identity, mut rig) = (Identity::self_signed(), Rig::in_memory());
    let vault = bursar_testbed::Vault::start_tls(&identity.cert, &identity.key);
    let base = json!({ "server": vault.url(), "path": "secret", "auth": { "tokenSecretRef": rig.secret("root\n") } });
    let validate = |rig: &Rig, ca: Value| rig.try_connect(json!({ "vault": with(base.clone(), ca) }))?.validate();
    let pasted = format!("\u{feff}# ours\r\n  {}", identity.cert.replace('\n', "\r\n  "));
    for ca in [
        json!({ "caBundle": base64(&identity.cert) }),
        json!({ "caBundle": base64(base64(&identity.cert)) }),
        json!({ "caProvider": with(rig.secret(&pasted), json!({ "type": "Secret" })) }),
        json!({ "caProvider": with(rig.config_map(&identity.cert), json!({ "type": "ConfigMap" })) }),
    ] {
        assert_eq!(validate(&rig, ca), Ok(Validation::Valid));
    }
    let stranger = json!({ "caBundle": base64(Identity::self_signed().cert) });
    for ca in [json!({}), stranger.clone(), json!({ "caBundle": base64(Authority::new("other").cert()) })] {
        assert_fails(validate(&rig, ca), Unavailable, "not signed by a trusted CA");
    }
    let plain = json!({ "server": vault.url().replace("https", "http") });
    assert_fails(validate(&rig, plain), Misconfigured, "HTTP request to an HTTPS server");
    rig.extra_ca = Some(identity.cert.into_bytes());
    assert_eq!(validate(&rig, stranger), Ok(Validation::Valid));
}
