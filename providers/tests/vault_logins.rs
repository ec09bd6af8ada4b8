//! Each of Vault's logins, and the life of the token that it gives.

use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    thread,
};

use bursar_cluster::Resource;
use bursar_providers::{ErrorClass::*, Result};
use bursar_testbed::{Authority, block_on, eventually};
use serde_json::{Value, json};

use crate::{
    backends::{Backend, aws, gcp, vault::Vault},
    support::{
        CANARY, CONTROL_PLANE, MOTO, Rig, VAULT, assert_fails, base64,
        server::{Reply, Seen, Server},
        signing::{sigv4_credential, verified},
        unique, with,
    },
};

/// An engine with one secret, and a login method that grants its policy.
struct Trial {
    vault: Vault,
    path: String,
}

impl Trial {
    fn of(method: &str) -> Self {
        let (vault, path) = (Vault::start(), unique(method));
        vault.put("k", b"v", "none");
        VAULT.post(&format!("sys/auth/{path}"), json!({ "type": method }));
        Self { vault, path }
    }

    fn configure(&self, path: &str, settings: Value) {
        VAULT.post(
            &format!("auth/{}/{path}", self.path),
            with(settings, json!({ "token_policies": [self.vault.mount] })),
        );
    }

    fn read(&self, rig: &Rig, auth: Value) -> Result<()> {
        let client =
            rig.try_connect(self.vault.setup.changed(json!({ "auth": with(json!({ "appRole": null }), auth) })))?;
        client.get("k").map(|value| assert_eq!(value, r#"{"value":"v"}"#))
    }
}

#[test]
fn a_given_token_is_used_and_never_revoked() {
    let vault = Vault::start();
    vault.put("k", b"v", "none");
    let token = VAULT.post("auth/token/create", json!({ "policies": [vault.mount] }))["auth"]["client_token"].take();
    let connect = |token: &str| {
        vault.setup.connect(json!({ "auth": { "appRole": null, "tokenSecretRef": vault.setup.rig.secret(token) } }))
    };
    let client = connect(&format!("{}\n", token.as_str().unwrap()));
    client.get("k").unwrap();
    block_on(client.provider.close());
    client.get("k").unwrap();
    assert_fails(connect(CANARY).validate(), Denied, "invalid token");
    assert_fails(connect(CANARY).get("k"), Denied, "403");
}

#[test]
fn a_login_is_revoked_on_close_and_not_repeated_for_a_forbidden_key() {
    let vault = Vault::start();
    let (client, forbidden) = (vault.client(), vault.forbidden());
    (0..3).for_each(|_| assert_fails(client.get(forbidden.as_str()), Denied, "permission denied"));
    assert_eq!(client.calls("Login"), 1);
    let token = json!({ "token": vault.setup.front.last("/forbidden").header("x-vault-token") });
    assert!(VAULT.request("POST", "auth/token/lookup", token.clone()).is_success());
    block_on(client.provider.close());
    assert!(!VAULT.request("POST", "auth/token/lookup", token).is_success());
}

#[test]
fn a_dead_token_is_recognised_without_the_servers_hint() {
    let vault = Vault::start();
    let (reference, client) = (vault.put("k", b"v", "none"), vault.client());
    client.validate().unwrap();
    vault.expire_logins();
    vault.setup.front.answer_next(1, Reply::json(403, json!({ "errors": ["permission denied"] })));
    assert_eq!((client.get(reference).unwrap().as_str(), client.calls("Login")), ("v", 2));
}

#[test]
fn an_idle_token_is_renewed_past_its_life_on_a_one_time_secret() {
    let vault = Vault::start();
    vault.put("k", b"v", "none");
    let client =
        vault.setup.connect(json!({ "auth": vault.role(json!({ "token_ttl": "6s", "secret_id_num_uses": 1 })) }));
    client.get("k").unwrap();
    eventually("three renewals", || client.calls("RenewSelf") >= 3);
    client.get("k").unwrap();
    assert_eq!(client.calls("Login"), 1);
}

#[test]
fn a_token_that_cannot_be_renewed_is_replaced() {
    let vault = Vault::start();
    vault.put("k", b"v", "none");
    let client =
        vault.setup.connect(json!({ "auth": vault.role(json!({ "token_ttl": "2s", "token_type": "batch" })) }));
    eventually("a second login", || {
        client.get("k").unwrap();
        client.calls("Login") >= 2
    });
    assert_eq!(client.calls("RenewSelf"), 0);
}

#[test]
fn approle_takes_its_role_from_a_secret_and_names_a_wrong_id() {
    let vault = Vault::start();
    let rig = &vault.setup.rig;
    let validate = |changes: Value| vault.setup.connect(json!({ "auth": { "appRole": changes } })).validate();
    validate(json!({ "roleId": null, "roleRef": rig.secret("reader\n") })).unwrap();
    assert_fails(validate(json!({ "secretRef": rig.secret(CANARY) })), Denied, "invalid role or secret ID");
    assert_fails(validate(json!({ "secretRef": { "name": "absent" } })), Misconfigured, "/absent\" does not exist");
    assert_fails(validate(json!({ "secretRef": { "key": "other" } })), Misconfigured, "has no key \"other\"");
}

#[test]
fn userpass_sends_the_password_untrimmed() {
    let (trial, rig) = (Trial::of("userpass"), Rig::in_memory());
    trial.configure("users/ada", json!({ "password": format!(" {CANARY} ") }));
    let auth = |password: &str| json!({ "userPass": { "path": trial.path, "username": "ada", "secretRef": rig.secret(password) } });
    trial.read(&rig, auth(&format!(" {CANARY} "))).unwrap();
    assert_fails(trial.read(&rig, auth(CANARY)), Denied, "invalid username or password");
}

/// Just enough of RFC 4511 for one user: a bind succeeds with the canary as its password, and a search finds her.
fn serve_ldap(mut connection: TcpStream) -> std::io::Result<()> {
    let element = |tag: u8, content: &[u8]| [&[tag, content.len() as u8], content].concat();
    loop {
        let mut head = [0; 2];
        connection.read_exact(&mut head)?;
        let mut length = vec![head[1]];
        if head[1] > 127 {
            length = vec![0; usize::from(head[1] - 128)];
            connection.read_exact(&mut length)?;
        }
        let mut message = vec![0; length.iter().fold(0, |sum, byte| sum * 256 + usize::from(*byte))];
        connection.read_exact(&mut message)?;
        let (id, operation) = message.split_at(2 + usize::from(message[1]));
        let mut send =
            |tag, content: &[u8]| connection.write_all(&element(0x30, &[id, &element(tag, content)].concat()));
        let result = |code| [0x0a, 1, code, 4, 0, 4, 0];
        match operation[0] {
            0x60 => send(0x61, &result(if operation.ends_with(CANARY.as_bytes()) { 0 } else { 49 }))?,
            0x63 => {
                let name = element(0x30, &[element(4, b"cn"), element(0x31, &element(4, b"ada"))].concat());
                send(0x64, &[element(4, b"cn=ada,dc=example"), element(0x30, &name)].concat())?;
                send(0x65, &result(0))?;
            }
            _ => return Ok(()),
        }
    }
}

#[test]
fn ldap_binds_with_the_password() {
    let (trial, rig, directory) = (Trial::of("ldap"), Rig::in_memory(), TcpListener::bind("127.0.0.1:0").unwrap());
    trial.configure(
        "config",
        json!({ "url": format!("ldap://{}", directory.local_addr().unwrap()), "userdn": "dc=example" }),
    );
    thread::spawn(move || {
        directory.incoming().flatten().for_each(|connection| drop(thread::spawn(|| serve_ldap(connection))))
    });
    let auth =
        |password| json!({ "ldap": { "path": trial.path, "username": "ada", "secretRef": rig.secret(password) } });
    trial.read(&rig, auth(CANARY)).unwrap();
    assert_fails(trial.read(&rig, auth("wrong")), Denied, "invalid credentials");
}

fn token_of(rig: &Rig, account: &str, audiences: &[&str]) -> String {
    let path = format!("/api/v1/namespaces/{}/serviceaccounts/{account}/token", rig.namespace);
    let answer =
        CONTROL_PLANE.request("POST", &path, json!({ "spec": { "audiences": audiences } })).expect("mint a token");
    answer["status"]["token"].as_str().unwrap().into()
}

const MAY_ONLY_READ: &str = "
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: limited}
rules: [{apiGroups: [''], resources: [secrets, serviceaccounts], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: limited}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: limited}
subjects: [{kind: User, name: limited}]
";

#[test]
fn kubernetes_logs_in_as_the_consumers_service_account() {
    let (trial, rig) = (Trial::of("kubernetes"), Rig::on_api_server());
    let (app, _) = (rig.account("app", json!({})), rig.account("reviewer", json!({})));
    CONTROL_PLANE.apply_value(json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRoleBinding",
        "metadata": { "name": rig.namespace },
        "roleRef": { "apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "system:auth-delegator" },
        "subjects": [{ "kind": "ServiceAccount", "name": "reviewer", "namespace": rig.namespace }],
    }));
    trial.configure(
        "config",
        json!({
            "kubernetes_host": CONTROL_PLANE.url(),
            "kubernetes_ca_cert": CONTROL_PLANE.ca(),
            "token_reviewer_jwt": token_of(&rig, "reviewer", &[]),
            "disable_local_ca_jwt": true,
        }),
    );
    trial.configure(
        "role/app",
        json!({ "bound_service_account_names": "app", "bound_service_account_namespaces": rig.namespace }),
    );
    let auth = |source: Value| json!({ "kubernetes": with(json!({ "mountPath": trial.path, "role": "app" }), source) });
    let as_account = auth(json!({ "serviceAccountRef": app }));
    eventually("the reviewer's grant", || trial.read(&rig, as_account.clone()));
    trial.read(&rig.cluster_scoped(), as_account.clone()).unwrap();
    rig.create(&Resource::SECRET, "stored", json!({ "data": { "token": base64(token_of(&rig, "app", &[])) } }));
    trial.read(&rig, auth(json!({ "secretRef": { "name": "stored" } }))).unwrap();

    // An operator that may not request tokens takes one from a Secret that the account lists.
    CONTROL_PLANE.patch("v1", "ServiceAccount", &rig.namespace, "app", json!({ "secrets": [{ "name": "stored" }] }));
    CONTROL_PLANE.apply_in(&rig.namespace, MAY_ONLY_READ);
    eventually("the operator's grant", || trial.read(&rig.as_user("limited"), as_account.clone()));

    let stranger = rig.cluster_scoped().in_new_namespace();
    assert_fails(trial.read(&stranger, as_account.clone()), Misconfigured, "cannot get a token for ServiceAccount");
    stranger.account("app", json!({}));
    assert_fails(trial.read(&stranger, as_account), Denied, "namespace not authorized");
    assert_fails(trial.read(&rig, auth(json!({}))), Misconfigured, "--ambient-identity-namespaces");
}

#[test]
fn jwt_takes_a_stored_token_or_requests_one_for_vault() {
    let (trial, rig) = (Trial::of("jwt"), Rig::on_api_server());
    let app = rig.account("app", json!({}));
    let keys = CONTROL_PLANE.request("GET", "/openid/v1/jwks", Value::Null).expect("read the API server's keys");
    let published = Server::start(move |_| Reply::json(200, keys.clone()));
    trial.configure("config", json!({ "jwks_url": published.url }));
    trial.configure("role/app", json!({ "role_type": "jwt", "user_claim": "sub", "bound_audiences": ["vault"] }));
    let read =
        |source: Value| trial.read(&rig, json!({ "jwt": with(json!({ "path": trial.path, "role": "app" }), source) }));
    read(json!({ "secretRef": rig.secret(token_of(&rig, "app", &["vault"])) })).unwrap();
    read(json!({ "kubernetesServiceAccountToken": { "serviceAccountRef": app } })).unwrap();
    let elsewhere = json!({ "kubernetesServiceAccountToken": { "serviceAccountRef": app, "audiences": ["other"] } });
    assert_fails(read(elsewhere), Denied, "invalid audience");
}

#[test]
fn a_certificate_logs_in_and_is_not_lent_to_other_stores() {
    let (authority, rig) = (Authority::new("ca"), Rig::in_memory());
    let (server, user) = (authority.server_for(&["127.0.0.1"]), authority.client("app", None));
    let vault = bursar_testbed::Vault::start_tls(&server.cert, &server.key);
    vault.post("sys/auth/cert", json!({ "type": "cert" }));
    vault.post("auth/cert/certs/app", json!({ "certificate": authority.cert(), "allowed_common_names": "app" }));
    let environment = rig.environment();
    let connect = |url: &str, cert: &str, key: &str| {
        let auth =
            json!({ "cert": { "clientCert": rig.secret(cert), "secretRef": rig.secret(key), "vaultRole": "app" } });
        let provider = json!({ "vault": { "server": url, "caBundle": base64(authority.cert()), "auth": auth } });
        rig.connect_in(environment.clone(), provider)
    };
    let first = connect(vault.url(), &user.cert, &user.key).unwrap();
    first.validate().unwrap();
    let other = authority.client("other", None);
    assert_fails(
        connect(vault.url(), &other.cert, &other.key).unwrap().validate(),
        Denied,
        "cannot log in at auth/cert",
    );
    assert_fails(connect(vault.url(), &user.cert, &other.key), Misconfigured, "does not match");
    let by_name = connect(&vault.url().replace("127.0.0.1", "localhost"), &user.cert, &user.key);
    assert_fails(by_name.unwrap().validate(), Unavailable, "for another name");
}

const CALLER: &str = "arn:aws:iam::123456789012:user/app";

/// Unlike moto, it checks the signature, unless the key is one that moto made.
fn answer_as_sts(seen: &Seen) -> Reply {
    let is_good = sigv4_credential(seen, CANARY).is_some() || !seen.header("x-amz-security-token").is_empty();
    let identity = format!("<Arn>{CALLER}</Arn><UserId>U</UserId><Account>123456789012</Account>");
    let result = format!("<GetCallerIdentityResult>{identity}</GetCallerIdentityResult>");
    let body = format!("<GetCallerIdentityResponse>{result}</GetCallerIdentityResponse>");
    Reply::new(if is_good { 200 } else { 403 }, body).header("content-type", "text/xml")
}

#[test]
fn iam_sends_a_request_that_sts_accepts() {
    let (trial, sts) = (Trial::of("aws"), Server::start(answer_as_sts));
    let rig = Rig::in_memory().with_variable("AWS_STS_ENDPOINT", MOTO.url());
    trial.configure(
        "config/client",
        json!({
            "access_key": "vault", "secret_key": "vault", "iam_server_id_header_value": "vault.example",
            "sts_endpoint": sts.url, "sts_region": "us-east-1", "iam_endpoint": sts.url, "endpoint": sts.url,
        }),
    );
    trial.configure(
        "role/app",
        json!({ "auth_type": "iam", "bound_iam_principal_arn": CALLER, "resolve_aws_unique_ids": false }),
    );
    let base = json!({ "path": trial.path, "vaultRole": "app", "vaultAwsIamServerID": "vault.example", "secretRef": aws::keys(&rig) });
    let read = |changes: Value| trial.read(&rig, json!({ "iam": with(base.clone(), changes) }));
    read(json!({})).unwrap();
    assert!(sigv4_credential(&sts.last("/"), CANARY).unwrap().ends_with("/us-east-1/sts/aws4_request"));
    read(json!({ "role": aws::ROLE })).unwrap();
    assert!(sts.last("/").header("authorization").contains("Credential=ASIA"));
    assert_fails(
        read(json!({ "secretRef": { "secretAccessKeySecretRef": rig.secret("wrong") } })),
        Denied,
        "403 from STS",
    );
    assert_fails(read(json!({ "vaultAwsIamServerID": "other" })), Denied, "X-Vault-AWS-IAM-Server-ID");
    assert_fails(read(json!({ "secretRef": null })), Misconfigured, "--ambient-identity-namespaces");
}

/// Vault's own method asks Google about the account, so the relay grants the login in its place.
#[test]
fn gcp_sends_a_jwt_for_the_role() {
    let (vault, google) = (Vault::start(), gcp::Gcp::start());
    let granted = json!({ "auth": { "client_token": "root", "lease_duration": 0, "renewable": false } });
    vault
        .setup
        .front
        .intercept(move |seen| (seen.path() == "/v1/auth/gcp/login").then(|| Reply::json(200, granted.clone())));
    let rig = &google.setup.rig;
    let jwt = |rig: &Rig, source: Value| {
        let auth = json!({ "appRole": null, "gcp": with(json!({ "role": "app" }), source) });
        rig.connect(vault.setup.changed(json!({ "auth": auth }))).validate()?;
        Ok(vault.setup.front.last("/login").json()["jwt"].as_str().unwrap().to_owned())
    };
    let signed = jwt(rig, json!({ "secretRef": { "secretAccessKeySecretRef": rig.secret(gcp::key_file()) } }));
    let (header, claims) = verified(&signed.unwrap()).unwrap();
    assert_eq!([&header["kid"], &claims["sub"], &claims["aud"]], ["k1", gcp::EMAIL, "vault/app"]);

    let account = rig.account("app", json!({ "iam.gke.io/gcp-service-account": gcp::EMAIL }));
    assert_eq!(jwt(rig, json!({ "serviceAccountRef": account })).unwrap(), "signed-by-google");
    assert!(google.identity.last(":signJwt").json()["payload"].as_str().unwrap().contains("vault/app"));

    assert_fails(jwt(rig, json!({})), Misconfigured, "--ambient-identity-namespaces");
    assert_eq!(jwt(&rig.cluster_scoped(), json!({})).unwrap(), "node-identity");
    assert_eq!(google.identity.last("/identity").field("audience"), "http://vault/app");
}
