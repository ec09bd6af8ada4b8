//! What each provider does in its own way: settings, markers and kinds of object.

use base64::prelude::*;
use bursar_cluster::Resource;

use super::*;
use crate::{
    backends::{
        Backend,
        aws::{ParameterStore, REGION, SecretsManager},
        azure::Azure,
        gcp::Gcp,
        kubernetes::Kubernetes,
        vault::{Vault, VaultV1},
    },
    support::{
        CONTROL_PLANE, MOTO, Rig, VAULT,
        server::{Reply, Server},
        signing::RSA_KEY,
    },
};

#[test]
fn vault_keeps_other_metadata_and_sets_the_version_it_read_even_after_a_soft_delete() {
    let vault = Vault::writable();
    let (client, metadata) = (vault.client(), format!("{}/metadata/db", vault.mount));
    VAULT.post(&metadata, json!({ "cas_required": true, "custom_metadata": { "team": "shop" } }));
    client.push(push("db", "a", "1")).unwrap();
    client.push(push("db", "b", "2")).unwrap();
    assert_eq!(client.remove("db", "b"), Ok(Removed::Deleted));
    VAULT.request("DELETE", &format!("{}/data/db", vault.mount), Value::Null).expect("delete the version");
    assert_eq!(client.remove("db", "b"), Ok(Removed::Absent), "the deleted version holds another property");
    assert_eq!(client.push(push("db", "", r#"{"n": {"deep": [1]}}"#)), Ok(Pushed::Written));
    assert_eq!(client.push(push("db", "", r#"{"n": {"deep": [1]}}"#)), Ok(Pushed::Unchanged));
    let stored = VAULT.request("GET", &metadata, Value::Null).body["data"].clone();
    assert_eq!(stored["custom_metadata"], json!({ "team": "shop", "managed-by": "external-secrets" }));
    assert_eq!((&stored["current_version"], &stored["cas_required"]), (&json!(4), &json!(true)));
    assert_fails(client.push(push("db", "a", [0xff])), Content, "binary");
}

#[test]
fn vault_gets_numbers_once_and_keeps_them_beside_a_property() {
    let numbers = r#"{"id": 9007199254740993, "version": 1.10}"#;
    let (one, two) = (VaultV1::writable(), Vault::writable());
    // Version 2 of the engine turns them into floats.
    for (client, id, version) in [(one.client(), "9007199254740993", "1.10"), (two.client(), "9007199254740992", "1.1")]
    {
        assert_eq!(
            [(); 2].map(|()| client.push(push("db", "", numbers))),
            [Ok(Pushed::Written), Ok(Pushed::Unchanged)]
        );
        client.push(push("db", "a", "1")).unwrap();
        let stored = |property| client.get(json!({ "key": "db", "property": property })).unwrap();
        assert_eq!(["a", "id", "version"].map(stored), ["1", id, version]);
    }
}

#[test]
fn kubernetes_takes_nothing_of_a_secret_that_it_adds_a_key_to() {
    let cluster = Kubernetes::writable();
    let (client, rig) = (cluster.client(), &cluster.setup.rig);
    let metadata = json!({ "labels": { "team": "theirs", "tier": "theirs" }, "annotations": { "note": "theirs" } });
    rig.create(&Resource::SECRET, "theirs", json!({ "metadata": metadata, "stringData": { "old": "1" } }));
    for policy in ["Merge", "Replace"] {
        let labels = json!({ "team": "ours", "policy": policy, "managed-by": "external-secrets" });
        client
            .push(with_spec(push("theirs", "new", "2"), json!({ "labels": labels, "targetMergePolicy": policy })))
            .unwrap();
        let stored = &CONTROL_PLANE.get("v1", "Secret", &rig.namespace, "theirs").unwrap()["metadata"];
        assert_eq!(stored["labels"], json!({ "team": "theirs", "tier": "theirs", "policy": policy }));
        assert_eq!(stored["annotations"], metadata["annotations"]);
    }
    assert_fails(client.push(push("theirs", "old", "2")), Unowned, "");
    assert_fails(client.push(push("theirs", "new", "x".repeat(1 << 20))), Content, "1 MiB");
}

#[test]
fn kubernetes_shares_a_secret_by_key_and_never_deletes_one_that_it_did_not_create() {
    let cluster = Kubernetes::writable();
    let (client, rig) = (cluster.client(), &cluster.setup.rig);
    let stored = |name| CONTROL_PLANE.get("v1", "Secret", &rig.namespace, name).unwrap();
    rig.create(&Resource::SECRET, "theirs", json!({ "metadata": { "labels": { "old": "1" } } }));
    let labelled = with_spec(push("theirs", "binary", [0, 255]), json!({ "labels": { "new": "2" } }));
    assert_eq!([client.push(labelled.clone()), client.push(labelled)], [Ok(Pushed::Written), Ok(Pushed::Unchanged)]);
    assert_eq!(stored("theirs")["metadata"]["labels"], json!({ "old": "1", "new": "2" }));
    assert_eq!(client.bytes(json!({ "key": "theirs", "property": "binary" })).unwrap(), [0, 255]);
    assert_eq!((client.remove("theirs", "binary"), &stored("theirs")["data"]), (Ok(Removed::Deleted), &Value::Null));

    let mut token = whole("token", "x");
    Arc::make_mut(&mut token.parts[0].source).r#type = "kubernetes.io/service-account-token".into();
    assert_fails(client.push(token), Misconfigured, "may not write a Secret of type");
    assert_fails(client.push(push("a", "", "x")), Misconfigured, "needs remoteRef.property");
    assert_fails(
        client.push(with_spec(whole("a", "x"), json!({ "remoteNamespace": "other" }))),
        Misconfigured,
        "ClusterSecretStore",
    );
}

#[test]
fn kubernetes_deletes_where_it_pushed() {
    let cluster = Kubernetes::writable();
    let rig = &cluster.setup.rig;
    let client = rig.cluster_scoped().connect(cluster.setup.changed(json!({ "remoteNamespace": "default" })));
    let push = with_spec(whole("moved", "x"), json!({ "remoteNamespace": rig.namespace }));
    let exists = || CONTROL_PLANE.get("v1", "Secret", &rig.namespace, "moved").is_some();
    assert_eq!((client.push(push.clone()), exists()), (Ok(Pushed::Written), true));
    let removed = block_on(client.provider.writer().unwrap().remove(&push.remote, &[String::new()]));
    assert_eq!((removed, exists()), (Ok(Removed::Deleted), false));
}

#[test]
fn secrets_manager_applies_its_settings_and_leaves_those_that_are_not_given() {
    let (aws, key) = (SecretsManager::writable(), &unique("settings"));
    let (client, rig) = (aws.client(), &aws.setup.rig);
    let ask = |action| MOTO.secrets_manager(REGION, action, json!({ "SecretId": key }));
    let source = crate::support::with(
        rig.config_map(r#"{"Version": "2012-10-17", "Statement": []}"#),
        json!({ "kind": "ConfigMap" }),
    );
    let spec = json!({ "secretPushFormat": "string", "tags": { "old": "1" }, "kmsKeyID": "alias/shop", "resourcePolicy": { "policySourceRef": source } });
    let mut first = with_spec(push(key, "", "one"), spec);
    first.remote.namespace = rig.namespace.clone();
    assert_eq!([client.push(first.clone()), client.push(first)], [Ok(Pushed::Written), Ok(Pushed::Unchanged)]);
    assert_eq!(ask("DescribeSecret")["KmsKeyId"], "alias/shop");

    client
        .push(with_spec(
            push(key, "", "two"),
            json!({ "tags": { "new": "2" }, "replicationLocations": ["eu-north-1"] }),
        ))
        .unwrap();
    let tags = client.extract(json!({ "key": key, "metadataPolicy": "Fetch" })).unwrap();
    assert_eq!(tags, json!({ "managed-by": "external-secrets", "new": "2" }));
    assert_eq!(ask("GetSecretValue")["SecretString"], "two");
    assert!(ask("GetResourcePolicy")["ResourcePolicy"].is_string());
    assert_eq!(ask("DescribeSecret")["ReplicationStatus"][0]["Region"], "eu-north-1");

    assert_fails(client.push(push(key, "a", "x")), Content, "no JSON object");
    assert_fails(
        client.push(with_spec(push(key, "", [0xff]), json!({ "secretPushFormat": "string" }))),
        Content,
        "binary",
    );
    assert_fails(client.push(with_spec(push(key, "", "x"), json!({ "tag": {} }))), Unsupported, "metadata.spec.tag");
    assert_fails(
        client.push(with_spec(push(key, "", "x"), json!({ "tags": { "managed-by": "me" } }))),
        Misconfigured,
        "managed-by",
    );
    assert_eq!(client.remove(key, ""), Ok(Removed::Deleted));
}

#[test]
fn parameter_store_encodes_a_whole_secret_and_keeps_a_secure_string_secure() {
    let (aws, key) = (ParameterStore::writable(), &unique("/typed/"));
    let client = aws.client();
    client.push(with_spec(whole(key, "one"), json!({ "secretType": "SecureString" }))).unwrap();
    assert_eq!(client.get(key.as_str()).unwrap(), r#"{"k":"b25l"}"#);
    client.push(push(key, "", "two")).unwrap();
    assert_eq!(MOTO.ssm(REGION, "GetParameter", json!({ "Name": key }))["Parameter"]["Type"], "SecureString");
    assert_eq!(
        client.push(with_spec(push(key, "", "two"), json!({ "tags": { "team": "shop" } }))),
        Ok(Pushed::Written)
    );
    assert_eq!(client.get(json!({ "key": key, "metadataPolicy": "Fetch", "property": "team" })).unwrap(), "shop");
}

#[test]
fn gcp_creates_with_its_settings_and_replaces_a_disabled_version() {
    let gcp = Gcp::writable();
    let client = gcp.client();
    let spec = json!({ "labels": { "a": "1" }, "topics": ["t"], "cmekKeyName": "kms", "replicationLocations": ["eu"] });
    client.push(with_spec(push("db", "", [0, 255]), spec)).unwrap();
    let created = gcp.setup.front.seen().into_iter().find(|seen| seen.field("secretId") == "db").unwrap().json();
    let replica = json!({ "location": "eu", "customerManagedEncryption": { "kmsKeyName": "kms" } });
    assert_eq!(
        (&created["replication"]["userManaged"]["replicas"], &created["topics"]),
        (&json!([replica]), &json!([{ "name": "t" }]))
    );

    let labels = || client.extract(json!({ "key": "db", "metadataPolicy": "Fetch", "property": "labels" })).unwrap();
    client
        .push(with_spec(push("db", "", [0, 255]), json!({ "labels": { "a": "2", "b": "2" }, "mergePolicy": "Merge" })))
        .unwrap();
    assert_eq!(labels(), json!({ "a": "1", "b": "2", "managed-by": "external-secrets" }));
    client.push(with_spec(push("db", "", [0, 255]), json!({ "labels": { "c": "3" } }))).unwrap();
    assert_eq!(labels(), json!({ "c": "3", "managed-by": "external-secrets" }));

    gcp.state.lock().secrets.get_mut("db").unwrap().1.push(("DISABLED", b"bad".into()));
    assert_eq!((client.push(push("db", "", [0, 255])), client.bytes("db")), (Ok(Pushed::Written), Ok(vec![0, 255])));
    assert_eq!(gcp.state.lock().secrets["db"].1.len(), 3);
    assert_eq!(
        gcp.setup.connect(json!({ "location": "europe-west1" })).push(push("regional", "", "x")),
        Ok(Pushed::Written)
    );
}

#[test]
fn azure_imports_certificates_and_keys_once_and_writes_a_change_of_settings() {
    let azure = Azure::writable();
    let (client, front) = (azure.client(), &azure.setup.front);
    let curve = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).unwrap();
    let certificate = rcgen::CertificateParams::default().self_signed(&curve).unwrap();
    for (key, value) in [
        ("cert/tls", certificate.pem() + &curve.serialize_pem()),
        ("key/rsa", RSA_KEY.serialize_pem()),
        ("key/ec", curve.serialize_pem()),
    ] {
        assert_eq!(
            [(); 2].map(|()| client.push(push(key, "", &value))),
            [Ok(Pushed::Written), Ok(Pushed::Unchanged)],
            "{key}"
        );
    }
    assert_eq!(client.bytes("cert/tls").unwrap(), certificate.der().to_vec());
    let sent = |name: &str| {
        front.seen().into_iter().rfind(|seen| seen.method == "PUT" && seen.path().ends_with(name)).unwrap().json()
    };
    let number = |name, member| BASE64_URL_SAFE_NO_PAD.decode(sent(name)["key"][member].as_str().unwrap()).unwrap();
    assert_eq!(
        (&sent("ec")["key"]["crv"], [vec![4], number("ec", "x"), number("ec", "y")].concat()),
        (&json!("P-384"), curve.public_key_raw().to_vec())
    );
    let modulus = number("rsa", "n");
    assert!(modulus[0] != 0 && RSA_KEY.public_key_raw().windows(modulus.len()).any(|part| part == modulus));
    assert_eq!((number("rsa", "e"), sent("rsa")["key"].as_object().unwrap().len()), (vec![1, 0, 1], 9));
    assert_fails(client.push(push("cert/tls", "", CANARY)), Content, "not a certificate");

    client.push(push("db", "", "x")).unwrap();
    let described = with_spec(
        push("db", "", "x"),
        json!({ "expirationDate": "2030-01-01T00:00:00Z", "contentType": "text/plain", "tags": { "a": "1" } }),
    );
    assert_eq!([client.push(described.clone()), client.push(described)], [Ok(Pushed::Written), Ok(Pushed::Unchanged)]);
    assert_eq!((&sent("db")["attributes"]["exp"], &sent("db")["tags"]["a"]), (&json!(1_893_456_000), &json!("1")));
}

#[test]
fn a_webhook_gets_the_value_as_data_and_its_credentials_on_every_call() {
    let server =
        Server::start(|seen| Reply::new(if seen.path() == "/absent" && seen.method != "PUT" { 404 } else { 200 }, ""));
    let rig = Rig::in_memory();
    let store = json!({ "webhook": {
        "url": server.url.clone() + "/{{ .remoteRef.remoteKey }}",
        "method": "PUT",
        "headers": { "authorization": "{{ .auth.k }}" },
        "secrets": [{ "name": "auth", "secretRef": rig.secret(CANARY) }],
    } });
    let client = rig.connect(store.clone());
    assert_eq!(client.attempt(&push("a", "", "x"), Mode::Rehearse), Ok(Pushed::Written));
    assert_eq!(client.push(push("my-key}}", "", [0, 255])), Ok(Pushed::Written));
    assert_eq!(
        ["present", "absent"].map(|key| client.push(if_not_exists(push(key, "", "x")))),
        [Ok(Pushed::Spared), Ok(Pushed::Written)]
    );
    assert_eq!(
        [client.remove("present", ""), client.remove("absent", "")],
        [Ok(Removed::Deleted), Ok(Removed::Absent)]
    );
    let seen = server.seen();
    assert_eq!(
        Vec::from_iter(seen.iter().map(|seen| seen.method.as_str())),
        ["PUT", "GET", "GET", "PUT", "DELETE", "DELETE"]
    );
    assert_eq!((seen[0].path(), &seen[0].body[..]), ("/my-key%7D%7D", &[0, 255][..]));
    assert!(seen.iter().all(|seen| seen.header("authorization") == CANARY));

    let body = r#"{{ .remoteRef.secretKey }}={{ index .remoteRef .remoteRef.remoteKey }}"#;
    rig.connect(crate::support::with(store.clone(), json!({ "webhook": { "body": body } })))
        .push(push("db", "", "{{ x }}"))
        .unwrap();
    assert_eq!(server.last("/db").body, "k={{ x }}");

    let url = server.url.clone() + "/{{ .remoteRef.remoteKey }}/{{ .remoteRef.secretKey }}";
    let client = rig.connect(crate::support::with(store, json!({ "webhook": { "url": url } })));
    assert_eq!(
        (client.push(if_not_exists(push("by", "", "x"))), client.remove("by", "")),
        (Ok(Pushed::Spared), Ok(Removed::Deleted))
    );
    assert!(server.seen().iter().rev().take(2).all(|seen| seen.path() == "/by/k"));
}

#[test]
fn a_fake_store_remembers_pushes_across_clients_and_for_itself_alone() {
    let (rig, store) = (Rig::in_memory(), json!({ "fake": { "data": [{ "key": "listed", "value": "x" }] } }));
    let first = rig.connect(store.clone());
    assert_eq!(first.push(push("db", "user", "me")), Ok(Pushed::Written));
    assert_fails(first.push(push("listed", "", "y")), Unowned, "store's own data");
    let again = rig.connect_in(first.environment.clone(), store.clone()).unwrap();
    assert_eq!(again.get("db").unwrap(), r#"{"user":"me"}"#);
    assert_fails(rig.in_new_namespace().connect_in(first.environment.clone(), store).unwrap().get("db"), NotFound, "");
    assert_eq!([again.remove("db", "user"), again.remove("listed", "")], [Ok(Removed::Deleted), Ok(Removed::Spared)]);
    assert_fails(first.get("db"), NotFound, "");
}
