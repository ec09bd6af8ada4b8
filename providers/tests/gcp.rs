//! What is particular to the `gcpsm` provider, on its mock.

use bursar_cluster::Resource;
use bursar_providers::{ErrorClass::*, Result};
use bursar_testbed::Scratch;
use serde_json::{Value, json};

use crate::{
    backends::{
        Backend,
        gcp::{EMAIL, Gcp, error, key_file},
    },
    support::{
        CANARY, Rig, assert_fails, base64,
        server::{Reply, Seen, Server},
        signing::{sigv4_credential, verified},
        with,
    },
};

const AUDIENCE: &str = "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/p/providers/k";

/// Reads a secret with `auth` in place of the key.
fn read_with(gcp: &Gcp, rig: &Rig, auth: Value) -> Result<String> {
    let auth = with(json!({ "secretRef": null }), auth);
    rig.try_connect(gcp.setup.changed(json!({ "auth": auth })))?.get(gcp.put("k", b"v", "none"))
}

#[test]
fn a_disabled_latest_version_fails_or_gives_way_by_policy() {
    let gcp = Gcp::start();
    ["one", "two", "three"].iter().for_each(|value| drop(gcp.put("k", value.as_bytes(), "none")));
    let disable = |index: usize| gcp.state.lock().secrets.get_mut("k").unwrap().1[index].0 = "DISABLED";
    disable(2);
    assert_fails(gcp.client().get("k"), Content, "DISABLED state");
    let fetching = gcp.setup.connect(json!({ "secretVersionSelectionPolicy": "LatestOrFetch" }));
    assert_eq!(
        [fetching.get("k"), fetching.get(json!({ "key": "k", "version": "1" }))].map(Result::unwrap),
        ["two", "one"]
    );
    assert_fails(fetching.get(json!({ "key": "k", "version": "3" })), Content, "DISABLED state");
    (0..2).for_each(disable);
    assert_fails(fetching.get("k"), Content, "no version of the secret is enabled");
}

#[test]
fn a_location_applies_to_reads_metadata_and_finds() {
    let gcp = Gcp::start();
    let client = gcp.setup.connect(json!({ "location": "europe-west1" }));
    assert_eq!(client.names(json!({ "tags": { "team": "web" } })), [""; 0]);
    ["app-a", "other"].iter().for_each(|name| drop(gcp.put(name, b"v", "web")));
    gcp.state.lock().secrets.insert("app-without-versions".into(), ("web".into(), Vec::new()));
    assert_eq!(client.names(json!({ "path": "app-", "tags": { "team": "web" } })), ["app-a"]);
    let fetch =
        |property| client.get(json!({ "key": "other", "metadataPolicy": "Fetch", "property": property })).unwrap();
    assert_eq!([fetch(""), fetch("labels.team")], [r#"{"annotations":null,"labels":{"team":"web"}}"#, "web"]);
    assert!(
        gcp.setup
            .front
            .seen()
            .iter()
            .all(|seen| seen.path().starts_with("/v1/projects/shop/locations/europe-west1/secrets"))
    );
}

#[test]
fn a_damaged_value_or_an_absent_project_is_an_error() {
    let gcp = Gcp::start();
    let client = gcp.client();
    let with_checksum = |sum: &str| {
        let payload = json!({ "data": base64("123456789"), "dataCrc32c": sum });
        gcp.setup
            .front
            .answer_all(Reply::json(200, json!({ "name": "projects/1/secrets/k/versions/1", "payload": payload })));
        client.get("k")
    };
    assert_eq!(with_checksum(&0xe306_9283_u32.to_string()).unwrap(), "123456789");
    assert_fails(with_checksum("1"), Unavailable, "checksum");
    gcp.setup.front.answer_all(error(404, "NOT_FOUND", "Project 'shop' not found or deleted."));
    assert_fails(client.get("k"), Misconfigured, "NOT_FOUND");
}

#[test]
fn a_key_signs_an_assertion_that_goes_only_to_google() {
    let (gcp, elsewhere) = (Gcp::start(), Server::start(|_| Reply::new(500, "")));
    let rig = &gcp.setup.rig;
    let read =
        |file: String| read_with(&gcp, rig, json!({ "secretRef": { "secretAccessKeySecretRef": rig.secret(file) } }));
    read(with(serde_json::from_str(&key_file()).unwrap(), json!({ "token_uri": elsewhere.url })).to_string()).unwrap();
    let (_, claims) = verified(&gcp.identity.last("/token").field("assertion")).unwrap();
    assert_eq!([&claims["iss"], &claims["aud"]], [EMAIL, "https://oauth2.googleapis.com/token"]);
    assert!(elsewhere.seen().is_empty());
    assert_fails(read(CANARY.into()), Misconfigured, "expected Google credentials");
    gcp.identity.answer_all(Reply::json(400, json!({ "error": "invalid_grant", "error_description": CANARY })));
    assert_fails(read(key_file()), Denied, "invalid_grant");
}

#[test]
fn workload_identity_binds_a_token_and_then_impersonates() {
    let gcp = Gcp::start();
    let rig = &gcp.setup.rig;
    let account = rig.account("app", json!({ "iam.gke.io/gcp-service-account": EMAIL }));
    read_with(&gcp, rig, json!({ "workloadIdentity": { "serviceAccountRef": account, "clusterName": "main" } }))
        .unwrap();
    let bound = gcp.identity.last("/v1/identitybindingtoken").json();
    let cluster = "https://container.googleapis.com/v1/projects/shop/locations/node-cluster-location/clusters/main";
    assert_eq!(bound["audience"], format!("identitynamespace:shop.svc.id.goog:{cluster}"));
    assert_eq!(bound["subject_token"], format!("{}/app/shop.svc.id.goog", rig.namespace));
    assert_eq!(gcp.identity.last("/").path(), format!("/v1/projects/-/serviceAccounts/{EMAIL}:generateAccessToken"));
}

#[test]
fn federation_trades_a_service_account_or_aws_keys() {
    let gcp = Gcp::start();
    let rig = &gcp.setup.rig;
    let trade = |source: Value| {
        read_with(&gcp, rig, json!({ "workloadIdentityFederation": with(json!({ "audience": AUDIENCE }), source) }))
            .unwrap();
        gcp.identity.last("/v1/token")
    };
    let account = with(rig.account("app", json!({})), json!({ "audiences": ["pool"] }));
    let traded = trade(json!({ "serviceAccountRef": account, "gcpServiceAccountEmail": EMAIL }));
    assert_eq!(
        [traded.field("audience"), traded.field("subject_token")],
        [AUDIENCE.into(), format!("{}/app/pool", rig.namespace)]
    );
    assert!(gcp.identity.last("/").path().ends_with(":generateAccessToken"));

    let keys = json!({ "aws_access_key_id": base64("AKID"), "aws_secret_access_key": base64(CANARY) });
    rig.create(&Resource::SECRET, "aws", json!({ "data": keys }));
    let traded = trade(
        json!({ "awsSecurityCredentials": { "region": "eu-west-1", "awsCredentialsSecretRef": { "name": "aws" } } }),
    );
    let token = traded.field("subject_token");
    let request: Value =
        serde_json::from_str(&percent_encoding::percent_decode_str(&token).decode_utf8_lossy()).unwrap();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let headers = request["headers"].as_array().unwrap().iter();
    let headers =
        headers.map(|header| (text(&header["key"]).parse().unwrap(), text(&header["value"]).parse().unwrap()));
    let signed =
        Seen { uri: text(&request["url"]).parse().unwrap(), headers: headers.collect(), body: "".into(), ..traded };
    assert!(sigv4_credential(&signed, CANARY).unwrap().ends_with("/eu-west-1/sts/aws4_request"));
    assert_eq!(signed.header("x-goog-cloud-target-resource"), AUDIENCE);
}

#[test]
fn a_credential_configuration_is_held_to_known_places() {
    let (gcp, scratch) = (Gcp::start(), Scratch::new());
    let source = Server::start(|seen| Reply::json(200, json!({ "jwt": seen.header("x-from") })));
    let read = |rig: &Rig, changes: Value| {
        let file = with(json!({ "type": "external_account", "audience": AUDIENCE }), changes).to_string();
        let federation = json!({ "credConfig": rig.config_map(&file), "externalTokenEndpoint": source.url });
        read_with(&gcp, rig, json!({ "workloadIdentityFederation": federation }))?;
        Ok(gcp.identity.last("/v1/token").field("subject_token"))
    };
    let rig = &gcp.setup.rig;
    let by_url =
        json!({ "url": source.url, "headers": { "X-From": "url" }, "format": { "subject_token_field_name": "jwt" } });
    assert_eq!(read(rig, json!({ "credential_source": by_url })).unwrap(), "url");
    let by_file = json!({ "credential_source": { "file": scratch.write("token", "file\n") } });
    assert_eq!(read(&rig.cluster_scoped(), by_file.clone()).unwrap(), "file");
    for (changes, class, cause) in [
        (by_file, Misconfigured, "only a ClusterSecretStore"),
        (
            json!({ "credential_source": { "url": format!("{}/other", source.url) } }),
            Misconfigured,
            "externalTokenEndpoint",
        ),
        (json!({ "credential_source": { "executable": { "command": "true" } } }), Unsupported, "executable"),
        (json!({ "credential_source": { "environment_id": "aws1" } }), Misconfigured, "--ambient-identity-namespaces"),
        (json!({ "token_url": source.url }), Misconfigured, "token_url"),
        (
            json!({ "service_account_impersonation_url": source.url }),
            Misconfigured,
            "service_account_impersonation_url",
        ),
    ] {
        assert_fails(read(&rig.clone().with_variable("AWS_REGION", "eu-west-1"), changes), class, cause);
    }
    assert_eq!(source.seen().len(), 1);
}

#[test]
fn the_operators_identity_serves_only_those_who_may_use_it() {
    let (gcp, scratch) = (Gcp::start(), Scratch::new());
    assert_fails(read_with(&gcp, &gcp.setup.rig, json!({})), Misconfigured, "--ambient-identity-namespaces");
    assert!(gcp.identity.seen().is_empty());
    let rig = gcp.setup.rig.clone().with_ambient_identity();
    rig.connect(json!({ "gcpsm": {} })).get("k").unwrap();
    assert!(gcp.setup.front.last("/").path().starts_with("/v1/projects/node-project-id/"));

    let user = json!({ "type": "authorized_user", "client_id": "a", "client_secret": "b", "refresh_token": "c" });
    for (file, grant) in [(key_file(), "jwt-bearer"), (user.to_string(), "refresh_token")] {
        let path = scratch.write("credentials.json", file);
        read_with(
            &gcp,
            &rig.clone().with_variable("GOOGLE_APPLICATION_CREDENTIALS", path.to_str().unwrap()),
            json!({}),
        )
        .unwrap();
        assert!(gcp.identity.last("/token").field("grant_type").ends_with(grant));
    }
}
