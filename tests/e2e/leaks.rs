//! Values go in by every way there is, and are sought in everything that the daemon and its commands emit.

mod sweep;

use std::{collections::BTreeSet, ops::ControlFlow, sync::Arc};

use axum::{Router, body::Bytes, response::IntoResponse};
use base64::prelude::*;
use bursar_api::generators::API_VERSION as GENERATORS;
use bursar_testbed::{Identity, Options, eventually, free_port};
use http::{HeaderMap, StatusCode, Uri};
use parking_lot::Mutex;
use serde_json::{Value, json};

use self::sweep::Sweep;
use crate::harness::{ES, Scene, VAULT, assert_no_canary, bursar, http_get, serve, stdout_of};

const OBJECTS: &str = include_str!("leaks/objects.yaml");
const IN_AN_ANSWER: &str = "canary-in-an-answer";
const IN_VAULT: &str = "canary-value-of-vault";
const IN_A_TEMPLATE: &str = "canary-text-of-a-spec";
const STATUSES: [&str; 6] = ["200", "302", "400", "403", "404", "500"];
const WITH_STATUS: [(&str, &str); 6] = [
    (ES, "ExternalSecret"),
    (ES, "SecretStore"),
    ("external-secrets.io/v1alpha1", "PushSecret"),
    (GENERATORS, "GeneratorState"),
    ("trust.cert-manager.io/v1alpha1", "Bundle"),
    (bursar_api::federation_domain::API_VERSION, "FederationDomain"),
];

/// Answers with the status that the request names, and echoes the request wherever a backend puts its errors.
/// Keeps the JWTs that it is sent.
fn hostile(tokens: Arc<Mutex<BTreeSet<String>>>) -> String {
    serve(Router::new().fallback(async move |uri: Uri, headers: HeaderMap, body: Bytes| {
        let sent: Value = serde_json::from_slice(&body).unwrap_or_default();
        tokens.lock().extend(sent["jwt"].as_str().map(Into::into));
        let asked = sent["SecretId"].as_str().unwrap_or(uri.path());
        let status = STATUSES.into_iter().find(|status| asked.ends_with(status)).unwrap_or("400");
        let echo = format!("{IN_AN_ANSWER} {uri} {headers:?} {}", body.escape_ascii());
        let answer =
            json!({"kind": "Status", "errors": [echo], "message": echo, "reason": echo, "__type": echo, "data": echo});
        let headers = [("location", format!("/{IN_AN_ANSWER}/302")), ("x-amzn-errortype", IN_AN_ANSWER.into())];
        (status.parse::<StatusCode>().unwrap(), headers, answer.to_string()).into_response()
    }))
}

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
    for store in ["issued", "account", "closed-webhook", "malformed", "kubeconfig", "not-a-ca"] {
        read(&format!("failed-{store}"), store, json!({"key": "400"}));
    }
    for provider in ["vault", "openbao", "kubernetes", "aws", "webhook"] {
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
    let entries = json!([{"extract": {"key": key, "property": "password"}}]);
    scene.apply_external_secret("failed-extract", json!({"dataFrom": entries}));
    let target = json!({"manifest": {"apiVersion": "v1", "kind": "ConfigMap"}});
    scene.apply_external_secret("synced-generic", json!({"dataFrom": [{"extract": {"key": key}}], "target": target}));

    let good = ["Password", "UUID", "SSHKey", "Fake", "MFA", "VaultDynamicSecret"].map(|kind| ("synced", kind, "it"));
    let bad = ["MFA", "Webhook", "GithubAccessToken"].map(|kind| ("failed", kind, "bad"));
    for (end, kind, name) in good.into_iter().chain(bad) {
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

/// All that can be read while the daemon runs, by where it is from.
fn emitted(scene: &Scene) -> Vec<(String, Vec<u8>)> {
    let (admin, export) = (scene.address("admin").unwrap(), scene.scratch.path().join("export"));
    let run = |arguments: &[&str]| {
        let output =
            bursar().args(arguments).args(["--loglevel=trace", &format!("--from=http://{admin}")]).output().unwrap();
        assert!(matches!(output.status.code(), Some(0 | 1)), "{arguments:?}: {output:?}");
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
    let mut records = Vec::new();
    let keep = |_, record: &[u8]| {
        records.extend_from_slice(record);
        ControlFlow::Continue(())
    };
    assert!(bursar_storage::read_export(std::fs::File::open(export).unwrap(), keep).unwrap().records > 200);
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
    let (mut scene, tokens) = (Scene::cluster_wide("leaks", Options::default()), Arc::default());
    let (hostile, Identity { cert, key }) = (hostile(Arc::clone(&tokens)), Identity::self_signed());
    VAULT.post("sys/auth/leaks", json!({"type": "userpass"}));
    VAULT.post("sys/policies/acl/leaks", json!({"policy": r#"path "secret/*" { capabilities = ["read"] }"#}));
    VAULT.post("auth/leaks/users/app", json!({"password": "canary-password-of-a-login", "token_policies": ["leaks"]}));
    let data = json!({"tls.crt": cert, "tls.key": key});
    scene.apply_value(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "tls", "namespace": "leaks"}, "stringData": data}));
    scene.apply_vault_store(&VAULT, "root");
    let text = OBJECTS.replace("$HOSTILE", &hostile).replace("$VAULT", VAULT.url()).replace("$GENERATORS", GENERATORS);
    scene.apply(&text.replace("$CLOSED", &format!("127.0.0.1:{}", free_port())));
    apply_external_secrets(&scene);

    let flags = [
        "--enable-flood-gate=false",
        "--unsafe-allow-generic-targets",
        "--trust-namespace=leaks",
        "--target-namespaces=leaks",
    ];
    let mut command = scene.command(scene.data_dir(), &flags);
    let endpoints = ["AWS_SECRETSMANAGER_ENDPOINT", "AWS_STS_ENDPOINT"].map(|name| (name, &hostile));
    command.envs(endpoints);
    scene.launch(&command);
    scene.await_ready();
    await_ends(&scene);
    eventually("a token of the cluster and one of the issuer", || {
        let issuers =
            tokens.lock().iter().map(|token| token[..token.find('.').unwrap()].to_owned()).collect::<BTreeSet<_>>();
        issuers.len() == 2
    });
    let mut sweep = Sweep::default();
    seek_what_the_cluster_holds(&scene, &mut sweep);
    // A repair reads what others wrote into a target.
    scene.edit("Secret", "synced-fake", json!({"stringData": {"password": "canary-value-of-an-editor"}}));
    scene.await_data("synced-fake", json!({"password": "canary-value-of-fake"}));

    let mut emitted = emitted(&scene);
    scene.put("db", json!({"password": "canary-value-that-differs"}));
    for format in ["text", "json"] {
        let mut diff = bursar();
        diff.args(["diff", "-o", format, "--loglevel=trace", "--provider-timeout=5s"]).args(&flags[..2]);
        diff.arg("--kubeconfig").arg(scene.kubeconfig_for("leaks-diff")).envs(endpoints);
        let output = diff.output().unwrap();
        assert!(stdout_of(&output, 1).contains("synced-login"));
        emitted.push((format!("diff as {format}"), [output.stdout, output.stderr].concat()));
    }
    scene.stop();
    emitted.push(("the daemon's output".into(), scene.daemon().output().into_bytes()));
    let words =
        OBJECTS.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').filter(|word| word.starts_with("canary-"));
    for canary in
        words.chain([IN_AN_ANSWER, IN_VAULT, IN_A_TEMPLATE, "canary-value-of-an-editor", "canary-value-that-differs"])
    {
        sweep.value(canary, canary.as_bytes());
    }
    tokens.lock().iter().for_each(|token| sweep.value("a JWT", token.rsplit('.').next().unwrap().as_bytes()));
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
