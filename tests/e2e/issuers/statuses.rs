//! Verdicts, and the Secret of the signing keys, on a real API server.

use std::net::TcpListener;

use super::*;
use crate::harness::bursar;

#[test]
fn conflicts_unserve_both_parties_until_they_are_resolved() {
    let it = Issuing::start(Scene::new("verdicts"), Site::new(), &["--issuer-key-algorithm=ES256"]);
    let served = |path: &str| it.site.get(&format!("{path}/.well-known/openid-configuration")).0 == 200;
    // Pinniped's CRD prunes this form.
    let is = |status: Value, verdict: &str| {
        assert!(status["status"] == verdict || bursar_testbed::Crds::upstream_folder().is_some(), "{status}")
    };
    it.add("spare", &it.site.url("spare"), "tls");
    is(it.await_says("spare", "Ready", "True", ""), "Success");

    it.add("twin", &it.site.url("%6dain"), "tls");
    is(it.await_says("main", "IssuerIsUnique", "False", ""), "Duplicate");
    assert!(it.await_event("main", "DuplicateIssuer")["message"].as_str().unwrap().contains("\"twin\""));
    assert_eq!([served("main"), served("spare")], [false, true]);

    it.add("twin", &it.site.url("twin/"), "tls");
    is(it.await_says("twin", "IssuerURLValid", "False", "trailing slash"), "Invalid");
    assert_eq!(it.await_says("main", "Ready", "True", "")["phase"], "Ready");
    assert!(served("main"));
    assert_eq!(it.writes().iter().filter(|write| write.name == "spare").count(), 1);

    it.add("twin", &it.site.url("twin"), "another");
    is(it.await_says("spare", "OneTLSSecretPerIssuerHostname", "False", ""), "SameIssuerHostMustUseSameSecret");
    assert_eq!([served("main"), served("spare")], [false, false]);
    it.remove(KIND, "twin");
    let provider = json!({"displayName": "Staff", "objectRef": {"kind": "OIDCIdentityProvider", "name": "staff"}});
    it.edit(KIND, "spare", json!({"spec": {"identityProviders": [provider]}}));
    it.await_says("spare", "IdentityProvidersSupported", "False", "no human login");
    it.await_says("spare", "Ready", "True", "");

    it.edit(KIND, "main", json!({"metadata": {"annotations": {TOKEN_GRANTS: "- {namespace: a}"}}}));
    it.await_says("main", "TokenGrantsValid", "False", "serviceAccount");
    assert_eq!(it.site.exchange(it.site.port, &it.subject_token(), "relying").1["error"], "invalid_target");

    it.remove(KIND, "main");
    eventually("the domain and its keys to go", || !served("main") && it.object("Secret", "main-jwks").is_none());
}

#[test]
fn keys_outlast_a_restart_and_damage_but_not_the_deletion_of_their_secret() {
    let mut it = Issuing::start(Scene::new("signing-keys"), Site::new(), &[]);
    let first = it.site.get("main/jwks.json");
    assert_eq!(it.await_says("main", "Ready", "True", "")["secrets"]["jwks"]["name"], "main-jwks");
    it.scene.stop();
    it.scene.start(&[&it.site.flag()]);
    assert_eq!(it.site.get("main/jwks.json"), first);

    let damaged = it.edit("Secret", "main-jwks", json!({"stringData": {"activeJWK": "canary"}}));
    it.await_says("main", "SigningKeysValid", "False", r#"Secret "main-jwks" is damaged"#);
    assert_eq!((it.site.get("main/jwks.json"), it.object("Secret", "main-jwks")), (first.clone(), Some(damaged)));

    it.remove("Secret", "main-jwks");
    it.await_says("main", "Ready", "True", "");
    let (_, second) = it.site.get("main/jwks.json");
    assert!(second["keys"].as_array().unwrap().len() == 1 && second != first.1);
}

#[test]
fn a_chosen_address_that_is_taken_stops_the_daemon() {
    let (taken, scratch) = (TcpListener::bind("127.0.0.1:0").unwrap(), bursar_testbed::Scratch::new());
    scratch.write("domain.yaml", include_str!("../../../examples/issuer/domain.yaml"));
    let mut command = bursar();
    command.current_dir(scratch.path()).args(["run", "--admin-addr=:0", "--manifests=domain.yaml"]);
    let output = command.arg(format!("--issuer-addr={}", taken.local_addr().unwrap())).output().unwrap();
    assert!(output.status.code() == Some(2) && String::from_utf8_lossy(&output.stderr).contains("--issuer-addr"));
}
