//! Values go in by every way there is, and are sought in everything that the daemon and its commands emit.

mod hostile;
mod sweep;

use std::{assert_matches, collections::BTreeSet, fs, ops::ControlFlow, path::Path};

use base64::prelude::*;
use bursar_api::generators::API_VERSION as GENERATORS;
use bursar_testbed::{Identity, Options, block_on, eventually, free_port};
use serde_json::{Value, json};

use self::{
    hostile::{GRANTED, Hostile, IN_AN_ANSWER, SESSION_KEY, STATUSES},
    sweep::Sweep,
};
use crate::harness::{ES, Scene, VAULT, assert_no_canary, bursar, http_get, stdout_of};

const OBJECTS: &str = include_str!("leaks/objects.yaml");
const IN_VAULT: &str = "canary-value-of-vault";
const IN_A_TEMPLATE: &str = "canary-text-of-a-spec";
const WITH_STATUS: [(&str, &str); 9] = [
    (ES, "ExternalSecret"),
    (ES, "SecretStore"),
    (ES, "ClusterSecretStore"),
    (ES, "ClusterExternalSecret"),
    ("external-secrets.io/v1alpha1", "PushSecret"),
    ("external-secrets.io/v1alpha1", "ClusterPushSecret"),
    (GENERATORS, "GeneratorState"),
    ("trust.cert-manager.io/v1alpha1", "Bundle"),
    (bursar_api::federation_domain::API_VERSION, "FederationDomain"),
];

fn apply_external_secrets(scene: &Scene) {
    let key = scene.put("db", json!({"password": IN_VAULT}));
    let read = |name: &str, store: &str, remote: Value| {
        let data = json!([{"secretKey": "password", "remoteRef": remote}]);
        scene.apply_external_secret(name, json!({"secretStoreRef": {"name": store}, "data": data}));
    };
    read("synced-login", "login", json!({"key": key, "property": "password"}));
    read("synced-fake", "fake", json!({"key": "db", "property": "password"}));
    read("failed-property", "vault", json!({"key": key, "property": "password.inner"}));
    read("failed-decoding", "vault", json!({"key": key, "property": "password", "decodingStrategy": "Base64"}));
    for store in ["issued", "account", "granted", "ntlm", "closed-webhook", "malformed", "kubeconfig", "not-a-ca"] {
        read(&format!("failed-{store}"), store, json!({"key": "400"}));
    }
    for provider in ["vault", "openbao", "kubernetes", "aws", "ssm", "gcp", "azure", "webhook"] {
        for status in STATUSES {
            read(&format!("failed-{provider}-{status}"), &format!("hostile-{provider}"), json!({"key": status}));
        }
    }

    let text = |text: &str| json!({"data": {"out": format!("{IN_A_TEMPLATE} {text}")}});
    let from = |key: &str| json!({"templateFrom": [{"secret": {"name": "credentials", "items": [{"key": key}]}}]});
    for (name, template) in [
        ("synced-template", text("{{ .password | upper }}")),
        ("synced-template-from", from("template")),
        ("synced-random", json!({"data": {"out": "{{ randAlphaNum 32 }}", "key": r#"{{ genPrivateKey "ecdsa" }}"#}})),
        (
            "synced-metadata",
            json!({"metadata": {"labels": {"a": "{{ .password }}"}, "annotations": {"a": "{{ .password }}"}}}),
        ),
        ("failed-fail", text("{{ fail .password }}")),
        ("failed-range", text("{{ range .password }}{{ end }}")),
        ("failed-json", text("{{ mustFromJson .password }}")),
        ("failed-syntax", from("broken")),
        ("failed-yaml", json!({"templateFrom": [{"literal": "a: [{{ .password }}"}]})),
        // The API server's refusals quote what they refuse.
        ("failed-label", json!({"metadata": {"labels": {"a": "{{ .password }} !"}}})),
        (
            "failed-type",
            json!({"type": "kubernetes.io/dockerconfigjson", "data": {".dockerconfigjson": "{{ .password }}"}}),
        ),
    ] {
        let spec = json!({"dataFrom": [{"extract": {"key": key}}], "target": {"template": template}});
        scene.apply_external_secret(name, spec);
    }
    for (name, call) in
        [("synced-handlebars", "{{upper password}}"), ("failed-handlebars", "{{mustFromJson password}}")]
    {
        let annotations = json!({"bursar.dev/template-engine": "handlebars", "bursar.dev/restart": "[{kind: Deployment, name: absent}]"});
        let metadata = json!({"name": name, "namespace": scene.namespace, "annotations": annotations});
        let spec = json!({"secretStoreRef": {"name": "vault"}, "dataFrom": [{"extract": {"key": key}}], "target": {"template": text(call)}});
        scene.apply_value(json!({"apiVersion": ES, "kind": "ExternalSecret", "metadata": metadata, "spec": spec}));
    }
    let entries = json!([{"extract": {"key": key, "property": "password"}}]);
    scene.apply_external_secret("failed-extract", json!({"dataFrom": entries}));
    let target = json!({"manifest": {"apiVersion": "v1", "kind": "ConfigMap"}});
    scene.apply_external_secret("synced-generic", json!({"dataFrom": [{"extract": {"key": key}}], "target": target}));

    let good = ["Password", "UUID", "SSHKey", "Fake", "MFA", "VaultDynamicSecret"].map(|kind| ("synced", kind, "it"));
    let granted = ["STSSessionToken", "GCRAccessToken"].map(|kind| ("synced", kind, "it"));
    let bad = ["MFA", "Webhook", "GithubAccessToken", "ECRAuthorizationToken"].map(|kind| ("failed", kind, "bad"));
    for (end, kind, name) in good.into_iter().chain(granted).chain(bad) {
        let entries = json!([{"sourceRef": {"generatorRef": {"kind": kind, "name": name}}}]);
        scene.apply_external_secret(&format!("{end}-made-by-{}", kind.to_lowercase()), json!({"dataFrom": entries}));
    }
}

fn objects(scene: &Scene) -> impl Iterator<Item = (&'static str, Value)> {
    WITH_STATUS
        .into_iter()
        .flat_map(|(version, kind)| scene.list(version, kind, "").into_iter().map(move |it| (kind, it)))
}

fn await_ends(scene: &Scene) {
    eventually("every object to end as its name says", || {
        let is_otherwise = |(_, object): &(_, Value)| {
            let (name, holds) =
                (object["metadata"]["name"].as_str().unwrap(), &object["status"]["conditions"][0]["status"]);
            (name.starts_with("synced-") && holds != "True") || (name.starts_with("failed-") && holds != "False")
        };
        let others: Vec<_> = objects(scene)
            .filter(is_otherwise)
            .map(|(_, it)| format!("{} {}", it["metadata"]["name"], it["status"]))
            .collect();
        if others.is_empty() { Ok(()) } else { Err(others) }
    });
}

/// Every value in a Secret of the scene, whoever made it, and the unkeyed hashes that targets carry.
fn seek_what_the_cluster_holds(scene: &Scene, sweep: &mut Sweep) {
    let decoded = |value: &Value| BASE64_STANDARD.decode(value.as_str().unwrap_or_default()).unwrap();
    let of_kind = |kind| scene.list("v1", kind, &scene.namespace).into_iter().map(move |object| (kind, object));
    for (kind, object) in of_kind("Secret").chain(of_kind("ConfigMap")) {
        let name = object["metadata"]["name"].as_str().unwrap();
        for annotation in ["reconcile.external-secrets.io/data-hash", "trust.cert-manager.io/hash"] {
            if let Some(hash) = object["metadata"]["annotations"][annotation].as_str() {
                sweep.encodings(&format!("{annotation} of {name}"), &hex::decode(hash).unwrap());
            }
        }
        let entries = object["data"].as_object().into_iter().flatten().filter(|_| kind == "Secret");
        for (key, value) in entries.map(|(key, value)| (key.as_str(), decoded(value))) {
            let (name, text) = (format!("{key} of {name}"), String::from_utf8_lossy(&value));
            match serde_json::from_slice::<Value>(&value) {
                // An accessor names a token, for revoking it, and gives no access.
                _ if ["tls.crt", "publicKey", "accessor"].contains(&key) || value.len() < 16 => {}
                // A private JWK, or else JSON that holds only what is public or is sought by itself.
                Ok(json) => ["d", "p", "q"].iter().filter_map(|part| json[part].as_str()).for_each(|part| {
                    sweep.value(&name, &BASE64_URL_SAFE_NO_PAD.decode(part).unwrap());
                }),
                // The first line of a key is much like that of any other.
                _ if text.starts_with("-----") => {
                    let lines = text.lines().skip(2).filter(|line| line.len() > 40);
                    lines.for_each(|line| sweep.value(&name, line.as_bytes()));
                }
                _ => sweep.value(&name, &value),
            }
        }
    }
}

/// A stamp's `hash` is unkeyed, like the data-hash beside it.
fn without_hash(annotation: &Value) -> Vec<u8> {
    let mut stamp = serde_json::from_str(annotation.as_str().unwrap()).unwrap_or_else(|_| annotation.clone());
    if let Value::Object(fields) = &mut stamp {
        fields.remove("hash");
    }
    stamp.to_string().into_bytes()
}

/// Exchanges an account's token, once with a grant and once without. Returns all the answers but the token itself.
fn call_the_issuer(scene: &Scene, port: u16, sweep: &mut Sweep) -> Vec<(String, Vec<u8>)> {
    let path = scene.path("v1", "ServiceAccount", "leaks", "web/token");
    let answer = scene.request("POST", &path, json!({"spec": {"audiences": ["https://localhost/main"]}}));
    let subject = answer.expect("get a token")["status"]["token"].as_str().unwrap().to_owned();
    let client = reqwest::Client::builder().no_proxy().tls_danger_accept_invalid_certs(true);
    let client = client.resolve("localhost", ([127, 0, 0, 1], port).into()).build().unwrap();
    let url = |path: &str| format!("https://localhost:{port}/main/{path}");
    let exchange = |audience| {
        let kind = ("subject_token_type", "urn:ietf:params:oauth:token-type:jwt");
        let grant = ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange");
        client.post(url("oauth2/token")).form(&[grant, kind, ("subject_token", &subject), ("audience", audience)])
    };
    let requests = [exchange("vault"), exchange("other"), client.get(url("jwks.json"))];
    let mut answers = requests.map(|request| {
        block_on(async { request.header("host", "localhost").send().await.unwrap().json::<Value>().await.unwrap() })
    });
    for token in [&subject, answers[0]["access_token"].take().as_str().expect("a token is granted")] {
        sweep.value("an exchanged JWT", token.rsplit('.').next().unwrap().as_bytes());
    }
    answers.map(|answer| ("an answer of the issuer".into(), answer.to_string().into_bytes())).into()
}

fn files(path: &Path) -> Vec<(String, Vec<u8>)> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => vec![(path.display().to_string(), fs::read(path).unwrap())],
    }
}

/// All that can be read while the daemon runs, by where it is from.
fn emitted(scene: &Scene) -> Vec<(String, Vec<u8>)> {
    let (admin, export) = (scene.address("admin").unwrap(), scene.scratch.path().join("export"));
    let run = |arguments: &[&str]| {
        let output =
            bursar().args(arguments).args(["--loglevel=trace", &format!("--from=http://{admin}")]).output().unwrap();
        assert_matches!(output.status.code(), Some(0 | 1), "{arguments:?}: {output:?}");
        (arguments.join(" "), [output.stdout, output.stderr].concat())
    };
    let get = |purpose, path: &str| {
        let (status, body) = http_get(&format!("http://{}{path}", scene.address(purpose).unwrap()));
        assert_eq!(status, 200, "{path}: {body}");
        (path.to_owned(), body.into_bytes())
    };
    let mut emitted = vec![
        run(&["log", "--checkpoints"]),
        run(&["log", "--checkpoints", "-o", "json"]),
        run(&["replay", "es/synced-template", "-n", &scene.namespace]),
        run(&["log", "export", export.to_str().unwrap()]),
        run(&["explain", "es/failed-label", "-n", &scene.namespace]),
        get("admin", "/api/overview"),
        get("metrics", "/metrics"),
        get("live", "/readyz"),
        ("the Events".into(), json!(scene.list("v1", "Event", "")).to_string().into_bytes()),
    ];
    // Upstream's hashes aside, what bursar writes beside the data is for anyone who may read metadata.
    for secret in scene.list("v1", "Secret", "") {
        let annotations = secret["metadata"]["annotations"].as_object().into_iter().flatten();
        let ours = annotations.filter(|(key, _)| key.contains(".bursar.dev/"));
        emitted
            .extend(ours.map(|(key, text)| (format!("{key} of {}", secret["metadata"]["name"]), without_hash(text))));
    }
    let mut records = Vec::new();
    let keep = |_, record: &[u8]| {
        records.extend_from_slice(record);
        ControlFlow::Continue(())
    };
    assert!(bursar_storage::read_export(fs::File::open(export).unwrap(), keep).unwrap().records > 200);
    emitted.push(("the export's records".into(), records));
    for (kind, mut object) in objects(scene) {
        let name = object["metadata"]["name"].as_str().unwrap().to_owned();
        // Those for the other statuses are explained in the same words.
        if !STATUSES[1..].iter().any(|status| name.ends_with(status)) {
            emitted.push(get("admin", &format!("/api/explain?kind={kind}&name={name}&all=true")));
        }
        // The daemon writes the whole of a GeneratorState.
        let written = if kind == "GeneratorState" { object } else { object["status"].take() };
        emitted.push((format!("{kind} {name}"), written.to_string().into_bytes()));
    }
    emitted
}

#[test]
fn no_value_is_in_anything_that_is_emitted_in_any_form() {
    let (mut scene, hostile) = (Scene::cluster_wide("leaks", Options::default()), Hostile::start());
    let (Identity { cert, key }, tokens, issuer_port) = (Identity::self_signed(), &hostile.tokens, free_port());
    VAULT.post("sys/auth/leaks", json!({"type": "userpass"}));
    VAULT.post("sys/policies/acl/leaks", json!({"policy": r#"path "secret/*" { capabilities = ["read"] }"#}));
    VAULT.post("auth/leaks/users/app", json!({"password": "canary-password-of-a-login", "token_policies": ["leaks"]}));
    let rsa = rcgen::KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).unwrap().serialize_pem();
    let account = json!({"type": "service_account", "client_email": "app@example.com", "private_key": rsa});
    let data = json!({"tls.crt": cert, "tls.key": key, "rsa": rsa, "account": account.to_string()});
    scene.apply_value(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "tls", "namespace": "leaks"}, "stringData": data}));
    scene.apply_vault_store(&VAULT, "root");
    let text =
        OBJECTS.replace("$HOSTILE", &hostile.url).replace("$VAULT", VAULT.url()).replace("$GENERATORS", GENERATORS);
    let key = |key| json!({"name": "credentials", "key": key});
    let aws = json!({"secretRef": {"accessKeyIDSecretRef": key("token"), "secretAccessKeySecretRef": key("password")}});
    let text = text.replace("$AWS_KEYS", &aws.to_string());
    scene.apply(&text.replace("$CLOSED", &format!("127.0.0.1:{}", free_port())));
    apply_external_secrets(&scene);

    let flags = [
        "--enable-flood-gate=false",
        "--unsafe-allow-generic-targets",
        "--trust-namespace=leaks",
        "--target-namespaces=leaks",
    ];
    let mut command = scene.command(scene.data_dir(), &flags);
    let endpoints = hostile.endpoints();
    command.envs(endpoints).arg(format!("--issuer-addr=127.0.0.1:{issuer_port}"));
    scene.launch(&command);
    scene.await_ready();
    await_ends(&scene);
    eventually("the JWTs of the cluster, the issuer, GitHub and Google, and each granted token", || {
        let tokens = tokens.lock();
        let claims = tokens.iter().filter_map(|token| BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok());
        let issuers: BTreeSet<_> =
            claims.map(|it| serde_json::from_slice::<Value>(&it).unwrap()["iss"].to_string()).collect();
        let unused: Vec<_> = GRANTED.into_iter().filter(|token| !tokens.contains(*token)).collect();
        if issuers.len() == 4 && unused.is_empty() { Ok(()) } else { Err((issuers, unused)) }
    });
    let mut sweep = Sweep::default();
    seek_what_the_cluster_holds(&scene, &mut sweep);
    // A repair reads what others wrote into a target.
    scene.edit("Secret", "synced-fake", json!({"stringData": {"password": "canary-value-of-an-editor"}}));
    scene.await_data("synced-fake", json!({"password": "canary-value-of-fake"}));

    let mut emitted = [call_the_issuer(&scene, issuer_port, &mut sweep), emitted(&scene)].concat();
    scene.put("db", json!({"password": "canary-value-that-differs"}));
    for format in ["text", "json"] {
        let mut diff = bursar();
        diff.args(["diff", "-o", format, "--loglevel=trace", "--provider-timeout=5s"]).args(&flags[..2]);
        diff.arg(format!("--log-format={format}"));
        diff.arg("--kubeconfig").arg(scene.kubeconfig_for("leaks-diff")).envs(endpoints);
        let output = diff.output().unwrap();
        assert!(stdout_of(&output, 1).contains("synced-login"));
        emitted.push((format!("diff as {format}"), [output.stdout, output.stderr].concat()));
    }
    scene.stop();
    emitted.push(("the daemon's output".into(), scene.daemon().output().into_bytes()));
    emitted.extend(files(&scene.data_dir()));
    let words =
        OBJECTS.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').filter(|word| word.starts_with("canary-"));
    for canary in words.chain([
        IN_AN_ANSWER,
        SESSION_KEY,
        IN_VAULT,
        IN_A_TEMPLATE,
        "canary-value-of-an-editor",
        "canary-value-that-differs",
    ]) {
        sweep.value(canary, canary.as_bytes());
    }
    tokens.lock().iter().for_each(|token| sweep.value("a token", token.rsplit('.').next().unwrap().as_bytes()));
    for (place, bytes) in &emitted {
        let found = sweep.finds(bytes);
        assert!(
            found.is_empty(),
            "{place} gives away {} values, such as {:#?}",
            found.len(),
            &found[..found.len().min(5)]
        );
        assert_no_canary(place, &String::from_utf8_lossy(bytes));
    }

    let found = sweep.finds(json!(scene.list("v1", "Secret", "leaks")).to_string().as_bytes()).concat();
    for sought in ["data-hash of synced-fake", "key of bursar-fingerprint-key", "password of synced-made-by-password"] {
        assert!(found.contains(sought), "the sweep misses {sought} even where it belongs");
    }
}
