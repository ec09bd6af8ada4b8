//! What the author of namespaced objects cannot do. docs/security.md lists the advisories that these stand for.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use axum::Router;
use bursar_api::generators::API_VERSION as GENERATORS;
use bursar_testbed::{Options, eventually};
use http::{HeaderMap, Uri};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    harness::{ES, Scene, VAULT, bursar, data_of, serve, stdout_of},
    render::{condition, external_secret, list, render, render_with, store},
};

/// A server of the tenant's: its URL, and all that it was sent. It answers with the header `x-token`.
fn tenants_server() -> (String, Arc<Mutex<String>>) {
    let seen = Arc::<Mutex<String>>::default();
    let kept = seen.clone();
    let answer = async move |uri: Uri, headers: HeaderMap, body: String| {
        *kept.lock() += &format!("{uri} {headers:?} {body}\n");
        json!({"token": headers.get("x-token").map(|token| token.to_str().unwrap())}).to_string()
    };
    (serve(Router::new().fallback(answer)), seen)
}

fn store_with(name: &str, provider: Value) -> Value {
    json!({"apiVersion": ES, "kind": "SecretStore", "metadata": {"name": name}, "spec": {"provider": provider}})
}

fn within(namespace: &str, mut object: Value) -> Value {
    object["metadata"]["namespace"] = namespace.into();
    object
}

fn reading(name: &str, target: Value) -> Value {
    external_secret(name, json!({"target": target, "data": [{"secretKey": "k", "remoteRef": {"key": "k"}}]}))
}

fn message(object: &Value) -> &str {
    object["status"]["conditions"][0]["message"].as_str().unwrap_or_default()
}

/// Renders an ExternalSecret for each target, and expects each to fail with its text and none to write.
fn assert_refused(targets: &[(Value, &str)]) {
    let objects =
        targets.iter().enumerate().map(|(index, (target, _))| reading(&format!("case-{index}"), target.clone()));
    let manifests = list(objects.chain([store(&json!({"k": "v"}))]).collect());
    let items = render(&manifests, &["--unsafe-allow-generic-targets"]);
    for (index, (target, expected)) in targets.iter().enumerate() {
        let said = condition(&items, &format!("case-{index}"));
        assert!(said["status"] == "False" && said["message"].to_string().contains(expected), "{target}: {said}");
    }
    assert_eq!(items.len(), targets.len() + 1, "{:?}", items.keys());
}

#[test]
fn store_cannot_refer_to_another_namespace_or_learn_what_exists_there() {
    let (url, seen) = tenants_server();
    let key = json!({"name": "theirs", "namespace": "victim", "key": "k"});
    let account = json!({"name": "theirs", "namespace": "victim"});
    let ca = |kind: &str| json!({"type": kind, "name": "theirs", "namespace": "victim", "key": "k"});
    let aws = json!({"secretRef": {"accessKeyIDSecretRef": key, "secretAccessKeySecretRef": key}});
    let providers = [
        json!({"vault": {"server": url, "auth": {"tokenSecretRef": key}}}),
        json!({"vault": {"server": url, "auth": {"kubernetes": {"role": "r", "serviceAccountRef": account}}}}),
        json!({"vault": {"server": url, "caProvider": ca("Secret")}}),
        json!({"vault": {"server": url, "caProvider": ca("ConfigMap")}}),
        json!({"openBao": {"server": url, "auth": {"tokenSecretRef": key}}}),
        json!({"kubernetes": {"server": {"url": url}, "auth": {"serviceAccount": account}}}),
        json!({"kubernetes": {"authRef": key}}),
        json!({"webhook": {"url": url, "secrets": [{"name": "s", "secretRef": key}]}}),
        json!({"aws": {"service": "SecretsManager", "region": "eu-west-1", "auth": aws}}),
    ];
    let stores = providers.iter().enumerate().map(|(index, it)| store_with(&format!("case-{index}"), it.clone()));
    let theirs = ["Secret", "ConfigMap", "ServiceAccount"].map(|kind| {
        let metadata =
            json!({"name": "theirs", "namespace": "victim", "labels": {"external-secrets.io/type": "webhook"}});
        json!({"apiVersion": "v1", "kind": kind, "metadata": metadata})
    });
    let messages = |others: &[Value]| -> Vec<String> {
        let items = render(&list(stores.clone().chain(others.iter().cloned()).collect()), &[]);
        items.values().map(|store| message(store).into()).collect()
    };
    let said = messages(&theirs);
    assert_eq!(said.iter().filter(|it| it.contains("cannot refer to namespace")).count(), providers.len(), "{said:#?}");
    assert_eq!(said, messages(&[]));
    assert_eq!(*seen.lock(), "");
}

#[test]
fn operators_own_identity_is_not_sent_to_a_tenants_server() {
    let (url, seen) = tenants_server();
    let vault = |name: &str, auth: Value| store_with(name, json!({"vault": {"server": url, "auth": auth}}));
    let stores = vec![vault("none", Value::Null), vault("account", json!({"kubernetes": {"role": "r"}}))];
    let mut command = bursar();
    command.env("VAULT_TOKEN", "canary-of-the-operator");
    let items = render_with(command, &list(stores), &[]);
    assert!(message(&items["SecretStore/account"]).contains("--ambient-identity-namespaces"), "{items:?}");
    assert!(!seen.lock().contains("canary"));
}

#[test]
fn templates_reach_no_cluster_no_dns_and_no_environment() {
    let calls =
        [r#"getSecretKey "a" "b" "c""#, r#"getHostByName "localhost""#, r#"env "HOME""#, r#"expandenv "$HOME""#];
    assert_refused(
        &calls.map(|call| (json!({"template": {"data": {"out": format!("{{{{ {call} }}}}")}}}), "function")),
    );
}

#[test]
fn no_spelling_of_a_target_mints_a_token_of_the_cluster() {
    let account = json!({"annotations": {"kubernetes.io/service-account.name": "admin"}});
    let hidden = json!([{"target": "Annotations", "literal": "kubernetes.io/service-account.name: admin"}]);
    let templates = [
        json!({"type": "kubernetes.io/service-account-token", "metadata": account}),
        json!({"type": "kubernetes.io/service-account-token", "templateFrom": hidden}),
        json!({"type": "bootstrap.kubernetes.io/token"}),
    ];
    let manifests =
        [Value::Null, json!({"apiVersion": "v1", "kind": "Secret"}), json!({"apiVersion": "/v1", "kind": "Secret"})];
    let target =
        |manifest, template| (json!({"manifest": manifest, "template": template}), "token Secrets may not be written");
    let targets =
        manifests.iter().flat_map(|manifest| templates.iter().map(move |template| target(manifest, template)));
    assert_refused(&targets.collect::<Vec<_>>());
}

#[test]
fn generic_target_grants_no_right_runs_nothing_and_stays_in_its_namespace() {
    let of = |api_version: &str, kind: &str| json!({"manifest": {"apiVersion": api_version, "kind": kind}});
    let built_in = "neither a ConfigMap nor a custom kind";
    let mut moved = of("v1", "ConfigMap");
    moved["template"] = json!({"templateFrom": [{"target": "metadata.namespace", "literal": "victim"}]});
    assert_refused(&[
        (of("rbac.authorization.k8s.io/v1", "RoleBinding"), built_in),
        (of("v1", "ServiceAccount"), built_in),
        (of("v1", "Pod"), built_in),
        (of("apps/v1", "Deployment"), built_in),
        (of("batch/v1", "Job"), built_in),
        (of("v1/", "Secret"), built_in),
        (of("certificates.k8s.io/v1", "ClusterTrustBundle"), "not a namespaced kind"),
        (moved, "metadata"),
    ]);
}

#[test]
fn stores_of_one_name_share_no_data_and_equal_values_share_no_fingerprint() {
    let tenants = [("a", "same"), ("b", "same"), ("c", "other")];
    let objects = tenants.into_iter().flat_map(|(namespace, value)| {
        // A random function makes the target carry the fingerprint of its inputs.
        let template = json!({"mergePolicy": "Merge", "data": {"salt": "{{ randAlpha 4 }}"}});
        [store(&json!({"k": value})), reading(namespace, json!({"template": template}))].map(|it| within(namespace, it))
    });
    let items = render(&list(objects.collect()), &[]);
    let [a, b, _] = tenants.map(|(namespace, value)| {
        let secret = &items[&format!("Secret/{namespace}")];
        assert_eq!(data_of(secret)["k"], value);
        let annotations: BTreeMap<String, String> =
            serde_json::from_value(secret["metadata"]["annotations"].clone()).unwrap();
        let (_, stamp) = annotations.iter().find(|(key, _)| key.starts_with("stamp.bursar.dev/")).unwrap();
        serde_json::from_str::<Value>(stamp).unwrap()["inputs"].as_str().unwrap().to_owned()
    });
    assert_ne!(a, b);
}

#[test]
fn cluster_store_lends_an_object_neither_other_namespaces_stores_nor_itself_against_its_conditions() {
    let cluster_store = |name: &str, admitted: &str| {
        let mut object = store(&json!({"k": "common"}));
        (object["kind"], object["metadata"]["name"]) = ("ClusterSecretStore".into(), name.into());
        object["spec"]["conditions"] = json!([{"namespaces": [admitted]}]);
        object
    };
    let named = |name: &str, value: &str| {
        let mut object = store(&json!({"k": value}));
        object["metadata"] = json!({"name": name, "labels": {"push": "yes"}});
        object
    };
    let open = json!({"kind": "ClusterSecretStore", "name": "open"});
    let mixed = |name: &str, own: &str| {
        let entry = |key, store| json!({"secretKey": key, "remoteRef": {"key": "k"}, "sourceRef": {"storeRef": store}});
        external_secret(name, json!({"data": [entry("first", open.clone()), entry("second", json!({"name": own}))]}))
    };
    let push = |name: &str, stores: Value| {
        let data = json!([{"match": {"secretKey": "k", "remoteRef": {"remoteKey": "pushed"}}}]);
        let spec = json!({"secretStoreRefs": stores, "selector": {"secret": {"name": "source"}}, "data": data});
        json!({"apiVersion": "external-secrets.io/v1alpha1", "kind": "PushSecret", "metadata": {"name": name}, "spec": spec})
    };
    let objects = vec![
        cluster_store("open", "default"),
        cluster_store("closed", "victim"),
        store(&json!({"k": "own"})),
        within("victim", named("fake", "theirs")),
        within("victim", named("theirs", "theirs")),
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "source"}, "stringData": {"k": "v"}}),
        mixed("same-name", "fake"),
        mixed("other-name", "theirs"),
        push("closed", json!([{"kind": "ClusterSecretStore", "name": "closed"}])),
        push("named", json!([open, {"name": "theirs"}])),
        push("selected", json!([open, {"labelSelector": {"matchLabels": {"push": "yes"}}}])),
    ];
    let items = render(&list(objects), &[]);
    assert_eq!(data_of(&items["Secret/same-name"]), json!({"first": "common", "second": "own"}));
    for (name, expected) in [
        ("ExternalSecret/other-name", "not found"),
        ("PushSecret/named", "not found"),
        ("PushSecret/closed", "not allowed"),
        ("PushSecret/selected", r#"key "pushed" of ClusterSecretStore "open""#),
    ] {
        assert!(message(&items[name]).contains(expected), "{name}: {}", message(&items[name]));
    }
    assert!(!message(&items["PushSecret/selected"]).contains(" SecretStore"));
}

#[test]
fn twin_namespaces_share_no_fingerprint_of_a_value_in_the_log() {
    let mut scene = Scene::cluster_wide("twins", Options::default());
    scene.start(&["--controllers=secrets"]);
    let spec = json!({
        "secretStoreRefs": [{"name": "fake"}],
        "selector": {"secret": {"name": "read"}},
        "data": [{"match": {"remoteRef": {"remoteKey": "pushed"}}}],
    });
    let push = json!({"apiVersion": "external-secrets.io/v1alpha1", "kind": "PushSecret", "metadata": {"name": "push"}, "spec": spec});
    let fingerprint = regex::Regex::new(r#"("detail":\{"fingerprint":)?\[(\d+,){11}\d+\]"#).unwrap();
    let [a, b] = ["a", "b"].map(|namespace| {
        scene.create_namespace(namespace);
        for object in [store(&json!({"k": "canary"})), reading("read", json!({})), push.clone()] {
            scene.apply_value(within(namespace, object));
        }
        eventually("the push", || {
            let push = scene.get("external-secrets.io/v1alpha1", "PushSecret", namespace, "push").unwrap();
            push["status"]["conditions"][0]["status"] == "True"
        });
        let from = format!("--from=http://{}", scene.address("admin").unwrap());
        let logs = ["es/read", "ss/fake", "pushsecret/push"].map(|name| {
            stdout_of(&bursar().args(["log", name, "-n", namespace, "-o", "json", &from]).output().unwrap(), 0)
        });
        let found = logs.iter().flat_map(|log| fingerprint.captures_iter(log));
        // An entry of a PushSecret holds only names.
        found.filter(|it| it.get(1).is_none()).map(|it| it[0].to_owned()).collect::<BTreeSet<_>>()
    });
    assert!(a.len() >= 6 && a.is_disjoint(&b), "{a:?} {b:?}");
}

/// On a real API server, because names become URLs there. The victim is the operator's own namespace.
#[test]
fn tenant_reaches_neither_the_operators_keys_nor_its_listener_nor_a_neighbours_objects() {
    const KEY: &str = "bursar-fingerprint-key";
    let (mut scene, (url, seen)) = (Scene::cluster_wide("keeper", Options::default()), tenants_server());
    scene.start(&["--controllers=secrets"]);
    let before = scene.object("Secret", KEY).unwrap();
    let webhook = |secret: &str| json!({"url": url, "headers": {"x-token": "{{ .s.token }}"}, "result": {}, "secrets": [{"name": "s", "secretRef": {"name": secret}}]});
    let generator = |name: &str, secret: &str| json!({"apiVersion": GENERATORS, "kind": "Webhook", "metadata": {"name": name}, "spec": webhook(secret)});
    let generating = |name: &str, kind: &str, generator: &str| {
        external_secret(name, json!({"dataFrom": [{"sourceRef": {"generatorRef": {"kind": kind, "name": generator}}}]}))
    };
    scene.create_namespace("tenant");
    for namespace in ["keeper", "tenant"] {
        scene.apply_in(namespace, &format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: own, labels: {{external-secrets.io/type: webhook}}}}, stringData: {{token: canary-{namespace}}}}}\n---\n\
             {{apiVersion: v1, kind: Secret, metadata: {{name: vault-token}}, stringData: {{token: root}}}}"
        ));
        let auth = json!({"tokenSecretRef": {"name": "vault-token", "key": "token"}});
        let mut vault = store_with(
            &format!("of-{namespace}"),
            json!({"vault": {"server": VAULT.url(), "path": "secret", "auth": auth}}),
        );
        vault["metadata"]["labels"] = json!({"push": "yes"});
        for object in
            [store(&json!({"k": "v"})), vault, generator("same", "own"), generating("made", "Webhook", "same")]
        {
            scene.apply_value(within(namespace, object));
        }
    }
    scene.apply_value(within("keeper", generator("theirs", "own")));
    scene.apply("{apiVersion: v1, kind: Secret, metadata: {name: selectable, labels: {external-secrets.io/type: webhook}}, stringData: {stolen: canary}}");
    let shared = json!({"kind": "Webhook", "generator": {"webhookSpec": webhook(KEY)}});
    scene.apply_value(
        json!({"apiVersion": GENERATORS, "kind": "ClusterGenerator", "metadata": {"name": "shared"}, "spec": shared}),
    );
    let admin = format!("http://{}/api/overview", scene.address("admin").unwrap());

    let climb = |plural: &str, name: &str| format!("../../keeper/{plural}/{name}");
    let from =
        |name: &str| json!({"template": {"templateFrom": [{"secret": {"name": name, "items": [{"key": "key"}]}}]}});
    let through = |name: &str, store: &str| {
        let mut object = reading(name, json!({}));
        object["spec"]["secretStoreRef"]["name"] = store.into();
        object
    };
    let push = |name: &str, secret: Value| {
        let stores = json!([{"labelSelector": {"matchLabels": {"push": "yes"}}}]);
        let data = json!([{"match": {"remoteRef": {"remoteKey": format!("tenant/{name}")}}}]);
        let spec = json!({"secretStoreRefs": stores, "selector": {"secret": secret}, "data": data});
        json!({"apiVersion": "external-secrets.io/v1alpha1", "kind": "PushSecret", "metadata": {"name": name}, "spec": spec})
    };
    scene.apply_value(within("tenant", generator("unlabelled", "vault-token")));
    scene.apply_value(within("tenant", store_with("admin", json!({"webhook": {"url": admin, "result": {}}}))));
    let attempts = [
        (reading("source", from(KEY)), "not found"),
        (reading("climbing-source", from(&climb("secrets", KEY))), "templateFrom"),
        (reading("climbing-target", json!({"name": climb("secrets", "own")})), "name"),
        (through("store", "of-keeper"), "not found"),
        (through("listener", "admin"), "one of bursar's own listeners"),
        (generating("generator", "Webhook", "theirs"), "does not exist"),
        (generating("climbing-generator", "Webhook", &climb("webhooks", "theirs")), "Webhook"),
        (
            generating("cluster-generator", "ClusterGenerator", "shared"),
            r#"Secret "tenant/bursar-fingerprint-key" does not exist"#,
        ),
        (generating("unlabelled", "Webhook", "unlabelled"), "lacks the label"),
        (push("named", json!({"name": KEY})), "not found"),
        (push("climbing", json!({"name": climb("secrets", KEY)})), "source secret"),
    ];
    let status_of = |object: &Value, holds: &str| {
        let [version, kind, name] =
            ["/apiVersion", "/kind", "/metadata/name"].map(|it| object.pointer(it).unwrap().as_str().unwrap());
        eventually(&format!("{name} to be Ready={holds}"), || {
            let object = scene.get(version, kind, "tenant", name).unwrap();
            if object["status"]["conditions"][0]["status"] == holds {
                Ok(object)
            } else {
                Err(object["status"].to_string())
            }
        })
    };
    for (object, expected) in attempts {
        // ESO's CRDs refuse some of these names themselves.
        if scene.try_apply("tenant", &object).code == 422 {
            assert!(object["metadata"]["name"].as_str().unwrap().starts_with("climbing"), "{object}");
            continue;
        }
        let refused = status_of(&object, "False");
        assert!(message(&refused).contains(expected), "{}: {}", object["metadata"]["name"], message(&refused));
    }

    let selecting = push("selected", json!({"selector": {"matchLabels": {"external-secrets.io/type": "webhook"}}}));
    scene.try_apply("tenant", &selecting).expect("apply a PushSecret");
    let stores = status_of(&selecting, "True")["status"]["syncedPushSecrets"].take();
    assert_eq!(Vec::from_iter(stores.as_object().unwrap().keys()), ["SecretStore/of-tenant"]);
    let pushed = VAULT.request("GET", "secret/data/tenant/selected", Value::Null).body["data"]["data"].take();
    assert_eq!(pushed, json!({"token": "canary-tenant"}));
    for namespace in ["keeper", "tenant"] {
        let made = eventually("a generated Secret", || scene.get("v1", "Secret", namespace, "made"));
        assert_eq!(data_of(&made), json!({"token": format!("canary-{namespace}")}));
    }
    assert!(seen.lock().lines().all(|request| request.contains("canary-")), "{}", seen.lock());
    assert_eq!(scene.list("v1", "Secret", "tenant").len(), 3);
    assert_eq!(scene.object("Secret", KEY).unwrap(), before);
    assert!(scene.requests().iter().all(|it| it.namespace != "keeper" || it.name != "own" || !it.is_write()));
}
