//! Vault and kube-apiserver as judges of the tokens.

use std::{collections::BTreeSet, thread};

use bursar_decisions::issuers::Channel;
use bursar_testbed::{Options, Process, Scratch};
use jsonwebtoken::{DecodingKey, Validation, jwk::JwkSet};

use super::*;
use crate::harness::{bursar, data_of, stdout_of};

fn vault_login(mount: &str, token: &str) {
    VAULT.post(&format!("auth/{mount}/login"), json!({"role": "web", "jwt": token}));
}

#[test]
fn vault_accepts_an_exchanged_token_and_only_the_granted_get_one() {
    let mut it = Issuing::start(Scene::new("exchange"), Site::new(), &[]);
    it.site.enrol_with_vault("exchange", "main", "exchange");
    let subject = it.subject_token();
    let token = it.site.token(it.site.port, &subject);
    vault_login("exchange", &token);

    it.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: other}}");
    let (head, _) = subject.rsplit_once('.').unwrap();
    let refused = [
        (subject.clone(), "elsewhere", "invalid_target"),
        (it.account_token("other", &[&it.site.url("main")]), "relying", "invalid_target"),
        (it.account_token("web", &[]), "relying", "invalid_request"),
        (it.account_token("web", &[&it.site.url("other")]), "relying", "invalid_request"),
        (format!("{head}.AAAA"), "relying", "invalid_request"),
        (token.clone(), "relying", "invalid_request"),
    ];
    for (shown, audience, error) in &refused {
        let (status, answer) = it.site.exchange(it.site.port, shown, audience);
        assert_eq!((status, answer["error"].as_str()), (400, Some(*error)), "{answer}");
    }
    let orphan = it.account_token("web", &[&it.site.url("main"), "unseen by the API server's cache"]);
    let review = json!({"spec": {"token": it.account_token("web", &["probe"]), "audiences": ["probe"]}});
    it.remove("ServiceAccount", "web");
    it.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}");
    eventually("the API server to forget the old account", || {
        let answer = it.request("POST", "/apis/authentication.k8s.io/v1/tokenreviews", review.clone());
        answer.expect("review a token")["status"]["authenticated"] != true
    });
    assert_eq!(it.site.exchange(it.site.port, &orphan, "relying").1["error"], "invalid_request");

    let private: Value =
        serde_json::from_str(data_of(&it.object("Secret", "main-jwks").unwrap())["activeJWK"].as_str().unwrap())
            .unwrap();
    let records = it.finish(&[&subject, &token, private["d"].as_str().unwrap()]);
    let granted: Vec<_> = records.iter().map(|record| !record.is_refusal()).collect();
    assert_eq!(granted, [true, false, false, false, false, false, false, false]);
    let listed = stdout_of(&bursar().args(["log", "--from"]).arg(it.data_dir()).output().unwrap(), 0);
    assert!(
        listed.contains(r#"refused a token for ["relying"] to ServiceAccount exchange/other at 127.0.0.1"#),
        "{listed}"
    );
}

#[test]
fn an_external_secret_syncs_through_the_issuer_for_as_long_as_it_is_granted() {
    let mut it = Issuing::start(Scene::new("issued-store"), Site::new(), &[]);
    it.site.enrol_with_vault("issued-store", "main", "issued-store");
    it.grant("elsewhere");
    let jwt = json!({"path": "issued-store", "role": "web", "kubernetesServiceAccountToken": {"serviceAccountRef": {"name": "web"}}});
    let store = |issuer: &str| {
        json!({
            "apiVersion": ES,
            "kind": "SecretStore",
            "metadata": {"name": "vault", "namespace": "issued-store", "annotations": {"bursar.dev/issuer": issuer}},
            "spec": {"provider": {"vault": {"server": VAULT.url(), "path": "secret", "auth": {"jwt": jwt}}}},
        })
    };
    let await_refusal = |text| it.await_condition("SecretStore", "vault", "InvalidProviderConfig", text);
    it.apply_value(store("typo"));
    await_refusal("FederationDomain 'issued-store/typo' does not exist or is not served");
    it.apply_value(store("main"));
    let ungranted = "does not grant ServiceAccount 'issued-store/web' the audience 'vault'";
    await_refusal(ungranted);

    it.apply_external_secret("app", json!({"dataFrom": [{"extract": {"key": it.put("app", json!({"a": "canary"}))}}]}));
    it.grant("vault");
    it.await_data("app", json!({"a": "canary"}));
    it.await_synced("app");
    assert!(it.requests().iter().all(|request| request.subresource != "token"));

    it.scene.stop();
    let written = it.writes().len();
    it.scene.start(&[&it.site.flag()]);
    it.force_sync("app");
    let since: Vec<_> = it.writes().split_off(written).into_iter().filter(|write| write.name != "app").collect();
    assert!(since.is_empty(), "{since:?}");

    // A Ready store is next validated in five minutes, so only being woken explains this.
    it.grant("elsewhere");
    it.await_condition("SecretStore", "vault", "InvalidProviderConfig", ungranted);
    assert!(
        it.finish(&[]).iter().all(|record| matches!(&record.channel, Channel::Store(store) if &*store.name == "vault"))
    );
}

#[test]
fn kube_apiserver_accepts_an_es256_token() {
    let (site, scratch) = (Site::new(), Scratch::new());
    let issuer = json!({"url": site.url("main"), "certificateAuthority": site.ca.cert(), "audiences": ["relying"]});
    let config = json!({
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "AuthenticationConfiguration",
        "jwt": [{"issuer": issuer, "claimMappings": {"username": {"claim": "sub", "prefix": "bursar:"}}}],
    });
    let flag =
        format!("--authentication-config={}", scratch.write("authentication.json", config.to_string()).display());
    let scene = Scene::cluster_wide("authenticator", Options { api_server_flags: vec![flag], ..Options::default() });
    let it = Issuing::start(scene, site, &["--issuer-key-algorithm=ES256"]);
    let token = it.site.token(it.site.port, &it.subject_token());
    assert_eq!(jsonwebtoken::decode_header(&token).unwrap().alg, jsonwebtoken::Algorithm::ES256);

    let ca = reqwest::Certificate::from_pem(it.ca().as_bytes()).unwrap();
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([ca]).build().unwrap();
    let who_am_i = eventually("the API server to accept the token", || {
        let request = client.post(format!("{}/apis/authentication.k8s.io/v1/selfsubjectreviews", it.url()));
        block_on(async {
            request.bearer_auth(&token).json(&json!({})).send().await?.error_for_status()?.json::<Value>().await
        })
    });
    assert_eq!(who_am_i["status"]["userInfo"]["username"], "bursar:system:serviceaccount:authenticator:web");
}

#[test]
fn rotations_and_certificate_changes_fail_no_request_at_either_replica() {
    let flags = ["--enable-leader-election", "--issuer-key-rotation=6s", "--loglevel=debug"];
    let mut it = Issuing::start(Scene::new("steady"), Site::new(), &flags);
    let ports = [it.site.port, free_port()];
    let second = it.scratch.path().join("standby");
    it.scene.start_in(second, &[&flags[..], &[&format!("--issuer-addr=127.0.0.1:{}", ports[1])]].concat());
    it.site.enrol_with_vault("steady", "main", "steady");
    let (site, subject) = (&it.site, it.subject_token());

    // Until it has seen three keys sign and three certificates shown; any failure panics.
    let traffic = |here: u16, there: u16| {
        let (mut kids, mut certificates, mut previous) = (BTreeSet::new(), BTreeSet::new(), site.token(here, &subject));
        eventually("three keys and three certificates", || {
            let token = site.token(here, &subject);
            let (_, jwks, shown) = site.call(there, "main/jwks.json", &[]);
            let jwks: JwkSet = serde_json::from_value(jwks).unwrap();
            for token in [&token, &previous] {
                let header = jsonwebtoken::decode_header(token).unwrap();
                let mut validation = Validation::new(header.alg);
                validation.set_audience(&["relying"]);
                let key = DecodingKey::from_jwk(jwks.find(header.kid.as_ref().unwrap()).unwrap()).unwrap();
                jsonwebtoken::decode::<Value>(token, &key, &validation).unwrap();
                kids.insert(header.kid);
            }
            vault_login("steady", &token);
            certificates.insert(shown);
            previous = token;
            kids.len() >= 3 && certificates.len() >= 3
        });
    };
    let (plane, namespace) = (&it.plane, &it.namespace);
    thread::scope(|scope| {
        let clients = [scope.spawn(|| traffic(ports[0], ports[1])), scope.spawn(|| traffic(ports[1], ports[0]))];
        let mut delete_first = [false, true].into_iter().cycle();
        eventually("the traffic to end", || {
            if delete_first.next() == Some(true) {
                plane.delete("v1", "Secret", namespace, "tls");
            }
            plane.apply_value(tls_secret(namespace, "tls", &site.ca.server()));
            clients.iter().all(|client| client.is_finished())
        });
    });
    assert!(it.daemons[1].output().contains("standing by"));

    it.scene.daemons[0].signal("TERM");
    assert!(it.scene.daemons[0].wait().success());
    let kid = || jsonwebtoken::decode_header(it.site.token(ports[1], &subject)).unwrap().kid;
    let mut kids = BTreeSet::new();
    eventually("the new leader to go on rotating", || kids.insert(kid()) && kids.len() == 3);
}

#[test]
fn the_example_syncs_from_vault_with_no_cluster() {
    let (site, files, scratch) = (Site::new(), Scratch::new(), Scratch::new());
    let domain = include_str!("../../../examples/issuer/domain.yaml").replace("8443", &site.port.to_string());
    let render = |expected| stdout_of(&bursar().arg("render").arg(files.path()).output().unwrap(), expected);
    files.write("domain.yaml", domain);
    assert!(render(1).contains(r#"Secret "issuer-tls" does not exist"#));
    files.write("tls.json", tls_secret("default", "issuer-tls", &site.ca.server()).to_string());
    assert!(render(0).contains("the FederationDomain is ready"));

    let mut command = bursar();
    command.current_dir(scratch.path()).args(["run", "--admin-addr=:0", &site.flag(), "--manifests"]).arg(files.path());
    let daemon = Process::spawn(&command, scratch.path().join("output"));
    let await_output = |text: &str| {
        eventually(text, || Some(daemon.output()).filter(|output| output.contains(text)).ok_or_else(|| daemon.output()))
    };
    await_output("the FederationDomain is ready");
    site.enrol_with_vault("jwt", "demo", "shop");
    VAULT.put("shop/database", json!({"password": "canary"}));
    files.write(
        "store.yaml",
        include_str!("../../../examples/issuer/store.yaml").replace("http://127.0.0.1:8200", VAULT.url()),
    );
    await_output("keys: password");
}
