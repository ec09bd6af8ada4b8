//! Generators: checked against ssh-keygen, RFC 6238, Vault and moto, and on mocks where there is nothing else.

use std::{collections::BTreeSet, fs, os::unix::fs::PermissionsExt, process::Command};

use bursar_providers::{
    Context, ErrorClass, Result,
    generators::{Generated, Generator},
};
use bursar_testbed::{Scratch, block_on};
use serde_json::{Value, json};

use crate::{
    backends::{aws::keys, gcp::key_file},
    support::{
        CANARY, MOTO, Rig, VAULT, assert_fails, base64,
        server::{Reply, Server},
        signing::{RSA_KEY, verified},
        unbase64, unique, with,
    },
};

fn parse(rig: &Rig, kind: &str, spec: &Value) -> Result<(Generator, Context)> {
    let generator = Generator::parse(kind, &rig.namespace, "generator", &spec.to_string())?;
    Ok((generator, Context::new(rig.environment(), &rig.namespace)))
}

fn as_json(generated: &Generated) -> Value {
    generated.data.iter().map(|(key, value)| (key, String::from_utf8(value.expose().into()).unwrap())).collect()
}

fn run(rig: &Rig, kind: &str, spec: Value) -> Result<Value> {
    let (generator, context) = parse(rig, kind, &spec)?;
    block_on(generator.generate(context)).map(|generated| as_json(&generated))
}

#[test]
fn passwords_have_exactly_the_characters_asked_for() {
    let rig = Rig::in_memory();
    let census = |spec| {
        let password = run(&rig, "Password", spec).unwrap()["password"].as_str().unwrap().to_owned();
        let count = |test: fn(&char) -> bool| password.chars().filter(test).count();
        let distinct = password.chars().collect::<BTreeSet<_>>().len();
        [count(char::is_ascii_digit), count(|c| !c.is_ascii_alphanumeric()), count(char::is_ascii_alphabetic), distinct]
    };
    assert_eq!(census(json!({})), [6, 6, 12, 24]);
    assert_eq!(
        census(json!({"length": 38, "digits": 10, "symbols": 2, "symbolCharacters": "é€", "noUpper": true})),
        [10, 2, 26, 38]
    );
    assert_eq!(census(json!({"length": 500, "digits": 500, "symbols": 0, "allowRepeat": true})), [500, 0, 0, 10]);

    let both = run(&rig, "Password", json!({"secretKeys": ["a", "b"], "encoding": "base64", "length": 8})).unwrap();
    assert!(both["a"] != both["b"] && unbase64(&both["a"]).len() == 8);
}

#[test]
fn a_spec_that_cannot_work_is_refused_with_its_cause() {
    use ErrorClass::{Misconfigured, Unsupported};
    let rig = Rig::in_memory();
    let managed = json!({"registry": "registry.example", "auth": {"managedIdentity": {}}});
    for (kind, spec, class, cause) in [
        ("Password", json!({"length": 4, "digits": 5}), Misconfigured, "do not fit"),
        ("Password", json!({"length": 44}), Misconfigured, "11 digits are needed and only 10 differ"),
        ("Password", json!({"digits": 10, "symbols": 1, "symbolCharacters": "1"}), Misconfigured, "only 9 differ"),
        ("Password", json!({"length": 1u64 << 40, "allowRepeat": true}), Misconfigured, "exceed"),
        ("Password", json!({"symbolCharacters": "!".repeat(1025)}), Misconfigured, "more than 1024 characters"),
        ("Password", json!({"length": -1}), Misconfigured, "spec.length"),
        ("Password", json!({"secretKeys": ["a", "a"]}), Misconfigured, "repeated"),
        ("Password", json!({"lenght": 4}), Unsupported, "spec.lenght"),
        ("SSHKey", json!({"keySize": 1024}), Unsupported, "keySize"),
        ("SSHKey", json!({"comment": "a\nb"}), Misconfigured, "one line"),
        ("MFA", json!({"secret": {"name": "a", "key": "k", "namespace": "other"}}), Misconfigured, "cannot refer"),
        ("MFA", json!({"secret": rig.secret(format!("{CANARY}!"))}), Misconfigured, "is not base32"),
        ("ClusterGenerator", json!({"kind": "UUID", "generator": {"fakeSpec": {}}}), Misconfigured, "uuidSpec"),
        ("ClusterGenerator", json!({"kind": "Grafana", "generator": {}}), Unsupported, "\"Grafana\""),
        ("ACRAccessToken", managed, Misconfigured, "must end in .azurecr.io"),
    ] {
        assert_fails(run(&rig, kind, spec), class, cause);
    }
}

#[test]
fn openssh_reads_each_kind_of_key_and_signs_with_it() {
    let (rig, scratch) = (Rig::in_memory(), Scratch::new());
    for (kind, size) in [("rsa", None), ("ed25519", None), ("ecdsa", None), ("ecdsa", Some(384)), ("ecdsa", Some(521))]
    {
        let pair = run(&rig, "SSHKey", json!({"keyType": kind, "keySize": size, "comment": "ci key"})).unwrap();
        let key = scratch.write("key", pair["privateKey"].as_str().unwrap());
        fs::set_permissions(&key, fs::Permissions::from_mode(0o600)).unwrap();
        let keygen = |arguments: &[&str]| {
            let mut command = Command::new("ssh-keygen");
            let message = fs::File::open(scratch.write("message", "hello")).unwrap();
            let output = command.current_dir(scratch.path()).args(arguments).stdin(message).output().unwrap();
            assert!(output.status.success(), "{kind}: {}", String::from_utf8_lossy(&output.stderr));
            String::from_utf8(output.stdout).unwrap()
        };
        assert_eq!(keygen(&["-y", "-f", "key"]), pair["publicKey"]);
        scratch.write("signature", keygen(&["-Y", "sign", "-n", "test", "-f", "key"]));
        keygen(&["-Y", "check-novalidate", "-n", "test", "-s", "signature"]);
    }
}

#[test]
fn one_time_passwords_are_those_of_rfc_6238() {
    let rig = Rig::in_memory();
    for (algorithm, bytes, expected) in [("", 20, "07081804"), ("sha256", 32, "68084774"), ("SHA512", 64, "25091201")] {
        let seed = data_encoding::BASE32.encode(&b"1234567890".repeat(7)[..bytes]).to_lowercase() + "\n";
        let spec =
            json!({"secret": rig.secret(seed), "algorithm": algorithm, "length": 8, "when": "2005-03-18T01:58:29Z"});
        assert_eq!(run(&rig, "MFA", spec).unwrap(), json!({"token": expected, "timeLeft": "1"}));
    }
}

#[test]
fn aws_generators_get_credentials_from_moto() {
    let rig = Rig::in_memory().with_variable("AWS_ENDPOINT_URL", MOTO.url());
    let spec = json!({"region": "eu-west-1", "auth": {"secretRef": keys(&rig)}});
    let login =
        run(&rig, "ECRAuthorizationToken", with(spec.clone(), json!({"role": "arn:aws:iam::123456789012:role/pull"})))
            .unwrap();
    assert!(
        login["username"] == "AWS" && login["proxy_endpoint"].as_str().unwrap().contains("ecr.eu-west-1"),
        "{login}"
    );
    assert!(login["expires_at"].as_str().unwrap().parse::<u64>().is_ok());

    let session =
        run(&rig, "STSSessionToken", with(spec.clone(), json!({"requestParameters": {"sessionDuration": 900}})))
            .unwrap();
    let left = session["expiration"].as_str().unwrap().parse::<i64>().unwrap() - jiff::Timestamp::now().as_second();
    assert!((1..=900).contains(&left) && session["session_token"] != "", "{left}");
    assert_fails(
        run(&rig, "STSSessionToken", json!({"region": "eu-west-1"})),
        ErrorClass::Misconfigured,
        "may not use",
    );

    let data = json!({"authorizationToken": base64("AWS:a:b"), "expiresAt": 1.7e9});
    let public = Server::start(move |_| Reply::json(200, json!({"authorizationData": data})));
    let rig = rig.with_variable("AWS_ECR_PUBLIC_ENDPOINT", &public.url);
    let login = run(&rig, "ECRAuthorizationToken", with(spec, json!({"scope": "public"}))).unwrap();
    assert_eq!(login, json!({"username": "AWS", "password": "a:b", "expires_at": "1700000000"}));
}

#[test]
fn registry_logins_are_exchanged_with_google_and_azure() {
    let server = Server::start(|seen| {
        let answer = match seen.path() {
            "/token" if verified(&seen.field("assertion")).is_some() => json!({"access_token": "google"}),
            "/shop/oauth2/v2.0/token" if seen.field("client_secret") == CANARY => json!({"access_token": "entra"}),
            "/oauth2/exchange" if seen.field("access_token") == "entra" => json!({"refresh_token": "broad"}),
            "/oauth2/token" if seen.field("refresh_token") == "broad" => json!({"access_token": seen.field("scope")}),
            _ => return Reply::new(401, CANARY),
        };
        Reply::json(200, answer)
    });
    let rig = Rig::in_memory()
        .with_variable("CLOUDSDK_API_ENDPOINT_OVERRIDES_OAUTH2", &server.url)
        .with_variable("AZURE_AUTHORITY_HOST", &server.url);
    let auth = json!({"secretRef": {"secretAccessKeySecretRef": rig.secret(key_file())}});
    let login = run(&rig, "GCRAccessToken", json!({"projectID": "shop", "auth": auth})).unwrap();
    assert_eq!([&login["username"], &login["password"]], ["oauth2accesstoken", "google"]);

    let auth =
        json!({"servicePrincipal": {"secretRef": {"clientId": rig.secret("app"), "clientSecret": rig.secret(CANARY)}}});
    let spec = json!({"registry": server.url.trim_start_matches("http://"), "tenantId": "shop", "auth": auth});
    assert_eq!(run(&rig, "ACRAccessToken", spec.clone()).unwrap()["password"], "broad");
    let scoped = run(&rig, "ACRAccessToken", with(spec, json!({"scope": "repository:app:pull"}))).unwrap();
    assert_eq!(scoped, json!({"username": "00000000-0000-0000-0000-000000000000", "password": "repository:app:pull"}));
}

#[test]
fn a_github_app_signs_for_its_installation_token() {
    let (rig, github) = (Rig::in_memory(), Server::start(|_| Reply::json(201, json!({"token": "ghs_1"}))));
    let auth = json!({"privateKey": {"secretRef": rig.secret(RSA_KEY.serialize_pem())}});
    let spec = json!({"url": format!("{}/api/v3", github.url), "appID": "7", "installID": "9", "repositories": ["app"], "auth": auth});
    assert_eq!(run(&rig, "GithubAccessToken", spec.clone()).unwrap(), json!({"token": "ghs_1"}));
    let request = github.last("/api/v3/app/installations/9/access_tokens");
    assert_eq!(request.json(), json!({"repositories": ["app"]}));
    assert_eq!(verified(request.header("authorization").trim_start_matches("Bearer ")).unwrap().1["iss"], "7");
    github.answer_all(Reply::new(404, CANARY));
    assert_fails(run(&rig, "GithubAccessToken", spec), ErrorClass::Misconfigured, "GitHub answered 404");
}

#[test]
fn a_webhook_is_asked_once_and_its_absence_deletes_nothing() {
    let hook = Server::start(|seen| Reply::json(200, json!({"out": {"echo": seen.header("x-key")}})));
    let rig = Rig::in_memory();
    let secrets = json!([{"name": "auth", "secretRef": rig.secret("key")}]);
    let spec = json!({"url": hook.url, "headers": {"x-key": "{{ .auth.k }}"}, "result": {"jsonPath": "$.out"}, "secrets": secrets});
    assert_eq!(run(&rig, "Webhook", spec.clone()).unwrap(), json!({"echo": "key"}));
    for (status, class) in [(500, ErrorClass::Unavailable), (404, ErrorClass::Misconfigured)] {
        hook.answer_all(Reply::new(status, CANARY));
        assert_fails(run(&rig, "Webhook", spec.clone()), class, "the webhook answered");
    }
    assert_eq!(hook.seen().len(), 3);
}

#[test]
fn a_vault_login_lasts_exactly_as_long_as_something_hangs_on_it() {
    let (rig, name) = (Rig::in_memory(), unique("minter"));
    let policy = r#"path "auth/token/*" { capabilities = ["update"] } path "sys/tools/*" { capabilities = ["update"] }
                    path "secret/*" { capabilities = ["read"] }"#;
    VAULT.post(&format!("sys/policies/acl/{name}"), json!({"policy": policy}));
    VAULT.post(&format!("sys/auth/{name}"), json!({"type": "userpass"}));
    VAULT.post(
        &format!("auth/{name}/users/app"),
        json!({"password": CANARY, "token_policies": [name], "token_ttl": "10m"}),
    );
    let auth = json!({"userPass": {"path": name, "username": "app", "secretRef": rig.secret(CANARY)}});
    let spec = |changes| with(json!({"provider": {"server": VAULT.url(), "auth": auth}, "method": "POST"}), changes);
    let logins = || {
        let leases = VAULT.request("LIST", &format!("sys/leases/lookup/auth/{name}/login/app"), Value::Null);
        leases.body["data"]["keys"].as_array().map_or(0, Vec::len)
    };

    assert!(
        run(&rig, "VaultDynamicSecret", spec(json!({"path": "sys/tools/random"}))).unwrap()["random_bytes"].is_string()
    );
    let absent = spec(json!({"path": "secret/data/no-such-key", "method": "GET"}));
    assert_fails(run(&rig, "VaultDynamicSecret", absent.clone()), ErrorClass::Content, "allowEmptyResponse");
    assert_eq!(run(&rig, "VaultDynamicSecret", with(absent, json!({"allowEmptyResponse": true}))).unwrap(), json!({}));
    let child = spec(json!({"path": "auth/token/create", "parameters": {"ttl": "1h"}}));
    assert_fails(run(&rig, "VaultDynamicSecret", child.clone()), ErrorClass::Content, "check resultType");
    bursar_testbed::eventually("those logins to be given up", || logins() == 0);

    let (generator, context) = parse(&rig, "VaultDynamicSecret", &with(child, json!({"resultType": "Auth"}))).unwrap();
    let generated = block_on(generator.generate(context.clone())).unwrap();
    let token = as_json(&generated)["client_token"].take();
    let is_live = || VAULT.request("POST", "auth/token/lookup", json!({"token": token})).is_success();
    let lease = generated.lease.unwrap();
    assert!(is_live() && logins() == 1 && !json!(lease).to_string().contains(token.as_str().unwrap()));
    assert!(lease.expires.unwrap().as_second() - jiff::Timestamp::now().as_second() <= 600, "the login expires first");
    for _ in 0..2 {
        block_on(generator.revoke(context.clone(), &lease)).unwrap();
    }
    bursar_testbed::eventually("the token and its login to go", || !is_live() && logins() == 0);
}
