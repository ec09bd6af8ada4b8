//! What is particular to the `azurekv` provider, on its mock.

use aws_lc_rs::digest;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use bursar_providers::ErrorClass::*;
use bursar_testbed::Scratch;
use serde_json::{Value, json};

use crate::{
    backends::{
        Backend,
        azure::{Azure, error},
    },
    support::{
        assert_fails, base64,
        server::{Reply, Server},
        signing::{RSA_KEY, verified},
    },
};

#[test]
fn secrets_certificates_and_keys_have_their_own_forms() {
    let azure = Azure::start();
    ["old", r#"{"a.b":"literal","a":{"b":"path"}}"#]
        .iter()
        .for_each(|value| drop(azure.put("db", value.as_bytes(), "none")));
    azure.store("certificates/tls", json!({ "cer": base64([0x30, 0xff]) }));
    azure.store("keys/signer", json!({ "key": { "kty": "RSA", "n": "AQ", "e": "AQAB", "key_ops": ["sign"] } }));
    let client = azure.client();
    assert_eq!(client.get(json!({ "key": "secret/db", "version": format!("{:032x}", 1) })).unwrap(), "old");
    assert_eq!(client.get(json!({ "key": "db", "property": "a.b" })).unwrap(), "path");
    assert_eq!(client.bytes("cert/tls").unwrap(), [0x30, 0xff]);
    let kid = format!(r#""kid":"{}/keys/signer/{:032x}""#, azure.setup.front.url, 1);
    assert_eq!(
        client.get("key/signer").unwrap(),
        format!(r#"{{{kid},"kty":"RSA","key_ops":["sign"],"n":"AQ","e":"AQAB"}}"#)
    );
    let sorted = azure.setup.connect(json!({ "useAzureSDK": true })).get("key/signer").unwrap();
    assert_eq!(sorted, format!(r#"{{"e":"AQAB","key_ops":["sign"],{kid},"kty":"RSA","n":"AQ"}}"#));
    ["cert/absent", "key/absent"].iter().for_each(|key| assert_fails(client.get(*key), NotFound, ""));
    assert_fails(client.extract("cert/tls"), Misconfigured, "takes a secret");
    assert_fails(client.get("blob/db"), Misconfigured, "secret/, cert/ or key/");
}

#[test]
fn metadata_is_tags_and_dates() {
    let azure = Azure::start();
    azure.store("secrets/db", json!({ "value": "v", "tags": { "team": "web", "owner": r#"{"name":"ada"}"# } }));
    let fetch = |property| json!({ "key": "db", "metadataPolicy": "Fetch", "property": property });
    let client = azure.client();
    assert_eq!(["team", "owner.name"].map(|property| client.get(fetch(property)).unwrap()), ["web", "ada"]);
    let flat = json!({ "db_team": "web", "db_owner_name": "ada", "db_attribute.created": "2023-11-14T22:13:20Z" });
    assert_eq!(client.extract(fetch("")).unwrap(), flat);
    assert_fails(
        azure.setup.connect(json!({ "useAzureSDK": true })).get(fetch("attribute.created")),
        Content,
        "no property",
    );
}

#[test]
fn find_skips_disabled_and_vanished_secrets_and_stays_on_its_server() {
    let azure = Azure::start();
    ["kept", "vanishing"].iter().for_each(|name| drop(azure.put(name, b"v", "web")));
    azure.store("secrets/disabled", json!({ "value": "v", "attributes": { "enabled": false } }));
    azure.setup.front.intercept(|seen| seen.path().contains("vanishing").then(|| error(404, "SecretNotFound", None)));
    let client = azure.client();
    assert_eq!(client.names(json!({})), ["kept"]);
    assert_fails(client.get("disabled"), Denied, "SecretDisabled");

    let elsewhere = Server::start(|_| Reply::json(200, json!({ "value": [] })));
    azure.setup.front.answer_all(Reply::json(200, json!({ "value": [], "nextLink": elsewhere.url })));
    assert_fails(client.find(json!({})), Unavailable, "another server");
    assert!(elsewhere.seen().is_empty());
    azure.setup.front.answer_all(Reply::json(200, json!({ "value": [], "nextLink": azure.setup.front.url })));
    assert_fails(client.find(json!({})), Unavailable, "repeats a page");
}

#[test]
fn a_service_principal_proves_itself_by_secret_or_certificate() {
    let azure = Azure::start();
    let rig = &azure.setup.rig;
    let wrong = azure.setup.connect(json!({ "authSecretRef": { "clientSecret": rig.secret("wrong") } }));
    assert_fails(wrong.validate(), Denied, "invalid_client (AADSTS7000215)");

    let certificate = rcgen::CertificateParams::default().self_signed(&*RSA_KEY).unwrap();
    let secrets =
        json!({ "clientSecret": null, "clientCertificate": rig.secret(RSA_KEY.serialize_pem() + &certificate.pem()) });
    azure.setup.connect(json!({ "authSecretRef": secrets, "environmentType": "ChinaCloud" })).validate().unwrap();
    let request = azure.identity.last("/tenant/oauth2/v2.0/token");
    let (header, claims) = verified(&request.field("client_assertion")).unwrap();
    assert_eq!(
        header["x5t"],
        BASE64_URL_SAFE_NO_PAD.encode(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, certificate.der()))
    );
    assert_eq!([&claims["sub"], &claims["aud"]], ["app", &format!("{}{}", azure.identity.url, request.path())]);
    assert_eq!(request.field("scope"), "https://vault.azure.cn/.default");
}

#[test]
fn workload_identity_takes_its_ids_from_the_service_account() {
    let azure = Azure::start();
    let rig = &azure.setup.rig;
    let connect = |account: Value| {
        azure.setup.connect(json!({ "authType": "WorkloadIdentity", "serviceAccountRef": account, "authSecretRef": null, "tenantId": null }))
    };
    let ids =
        json!({ "azure.workload.identity/client-id": "annotated", "azure.workload.identity/tenant-id": "theirs" });
    connect(rig.account("app", ids)).validate().unwrap();
    let request = azure.identity.last("/theirs/oauth2/v2.0/token");
    assert_eq!(request.field("client_id"), "annotated");
    assert_eq!(request.field("client_assertion"), format!("{}/app/api://AzureADTokenExchange", rig.namespace));
    assert_fails(
        connect(rig.account("bare", json!({}))).validate(),
        Misconfigured,
        "azure.workload.identity/client-id",
    );
}

/// Validation only asks for a token, so nothing is sent to the vault that these stores name.
#[test]
fn the_operators_identity_goes_only_to_the_clouds_own_vaults() {
    let (azure, scratch) = (Azure::start(), Scratch::new());
    let file = scratch.write("token", "operator\n");
    let rig = azure.setup.rig.clone().with_variable("AZURE_CLIENT_ID", "own").with_variable("AZURE_TENANT_ID", "home");
    let rig = rig.with_variable("AZURE_FEDERATED_TOKEN_FILE", file.to_str().unwrap());
    let listed = rig.clone().with_ambient_identity();
    for kind in ["ManagedIdentity", "WorkloadIdentity"] {
        let store = |url: &str| json!({ "azurekv": { "vaultUrl": url, "authType": kind, "identityId": "own" } });
        let genuine = store("https://shop.vault.azure.net");
        assert_fails(rig.connect(genuine.clone()).validate(), Misconfigured, "--ambient-identity-namespaces");
        listed.connect(genuine.clone()).validate().unwrap();
        assert_eq!(azure.identity.last("/").field("client_id"), "own");
        let custom = json!({ "azurekv": { "customCloudConfig": { "activeDirectoryEndpoint": azure.identity.url } } });
        for foreign in [
            store("https://vault.azure.net.example"),
            store(&azure.setup.front.url),
            crate::support::with(genuine, custom),
        ] {
            assert_fails(listed.parse(foreign), Misconfigured, "only under vault.azure.net");
        }
        assert_eq!(
            rig.cluster_scoped().connect(store(&azure.setup.front.url)).get(azure.put("k", b"v", "none")).unwrap(),
            "v"
        );
    }
    assert_eq!(azure.identity.last("/home/").field("client_assertion"), "operator");
}
