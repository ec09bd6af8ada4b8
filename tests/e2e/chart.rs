//! The Helm chart: the permissions that it gives every daemon of this suite, and its installation.

use std::{collections::BTreeMap, process::Command};

use bursar_cluster::manifests;
use bursar_testbed::{ControlPlane, Crds, Options, Process, Scratch, eventually, tool};
use serde_json::{Value, json};

use crate::harness::{Scene, VAULT, bursar, http_get, stdout_of};

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/chart");
const CRD: [&str; 2] = ["apiextensions.k8s.io/v1", "CustomResourceDefinition"];

/// Helm with these values, which reaches no cluster unless `arguments` name a kubeconfig.
fn helm(arguments: &[&str], values: Option<&Value>) -> std::process::Output {
    let (scratch, mut command) = (Scratch::new(), Command::new(tool("helm")));
    command.env_clear().env("HOME", scratch.path()).env("KUBECONFIG", scratch.write("kubeconfig", "")).args(arguments);
    if let Some(values) = values {
        command.arg("--values").arg(scratch.write("values.json", values.to_string()));
    }
    command.output().unwrap()
}

fn render(namespace: &str, values: &Value) -> Vec<Value> {
    let text = stdout_of(&helm(&["template", "bursar", CHART, "--namespace", namespace], Some(values)), 0);
    let documents = manifests::parse("the chart", &text).unwrap();
    documents.iter().map(|document| serde_json::from_slice(&document.json).unwrap()).collect()
}

/// The chart's `settings` for a daemon that is run with these arguments.
fn settings_of(daemon: &Command) -> Value {
    let line = daemon.get_args().map(|argument| argument.to_str().unwrap()).collect::<Vec<_>>().join(" ");
    let flags = line.split(" --").skip(1).map(|flag| flag.split_once(['=', ' ']).unwrap_or((flag, "true")));
    // Addresses sway no permission, and the chart refuses port 0.
    let mut settings = Value::from_iter(flags.filter(|(name, _)| !name.ends_with("-addr")));
    settings["controllers"] = settings["controllers"].as_str().unwrap_or("secrets,trust,issuers").split(',').collect();
    settings
}

/// Gives `user` the roles that the chart would give the account of this daemon, and waits until they hold.
pub fn grant(plane: &ControlPlane, user: &str, daemon: &Command) {
    let generic =
        json!([{"apiGroups": [""], "resources": ["configmaps"]}, {"apiGroups": ["example.com"], "resources": ["*"]}]);
    let rbac = json!({"aggregate": false, "genericTargets": generic});
    let values = json!({"settings": settings_of(daemon), "rbac": rbac, "crds": {"install": false}, "replicas": 1});
    let mut objects = render(user, &values);
    objects.retain(|object| object["apiVersion"] == "rbac.authorization.k8s.io/v1");
    // Kubernetes gives this to every ServiceAccount.
    let bundles = json!({"kind": "ClusterRole", "name": "system:cluster-trust-bundle-discovery"});
    objects.push(json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": format!("{user}.as-any-account")},
        "roleRef": bundles,
    }));
    for object in &mut objects {
        if object.get("roleRef").is_some() {
            object["subjects"] = json!([{"kind": "User", "name": user}]);
        }
        plane.apply_value(object.clone());
    }
    for role in objects.iter().filter(|object| object.get("rules").is_some()) {
        let rule = role["rules"].as_array().unwrap().last().unwrap();
        let (group, resource, verb) = (&rule["apiGroups"][0], &rule["resources"][0], &rule["verbs"][0]);
        let attributes =
            json!({"namespace": role["metadata"]["namespace"], "group": group, "resource": resource, "verb": verb});
        eventually("a role to hold", || may(plane, user, &attributes));
    }
}

fn may(plane: &ControlPlane, user: &str, attributes: &Value) -> bool {
    let review = json!({"spec": {"user": user, "resourceAttributes": attributes}});
    let answer = plane.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review);
    answer.expect("review an access")["status"]["allowed"] == true
}

fn everything() -> Value {
    json!({
        "settings": {"controllers": ["secrets", "trust", "issuers"], "trust-namespace": "ops", "concurrent": 1_000_000},
        "monitoring": {"serviceMonitor": true, "alerts": true, "dashboard": true},
    })
}

#[test]
fn chart_passes_lint_and_refuses_values_that_cannot_work() {
    for values in [json!({}), everything()] {
        stdout_of(&helm(&["lint", "--strict", CHART], Some(&values)), 0);
    }
    for (values, expected) in [
        (json!({"replicaCount": 3}), "replicaCount"),
        (json!({"settings": {"enable-leader-election": false}}), "more than one replica needs leader election"),
        (json!({"settings": {"live-addr": "0"}}), "settings.live-addr needs a port"),
    ] {
        let said = String::from_utf8(helm(&["template", CHART], Some(&values)).stderr).unwrap();
        assert!(said.contains(expected), "{said}");
    }
}

#[test]
fn namespace_only_release_has_nothing_cluster_wide() {
    let objects = render("ops", &json!({"settings": {"namespace": "shop"}, "crds": {"install": false}}));
    let places: Vec<_> = objects.iter().map(|object| object["metadata"]["namespace"].as_str()).collect();
    assert!(places.contains(&Some("shop")) && !places.contains(&None), "{places:?}");
}

#[test]
fn no_release_may_touch_admission_or_rights_and_one_for_bundles_reads_only_its_own_secrets() {
    let roles = |values: &Value| render("ops", values).into_iter().filter(|object| object.get("rules").is_some());
    for rule in roles(&everything()).flat_map(|role| role["rules"].as_array().unwrap().clone()) {
        let groups = rule["apiGroups"].to_string();
        assert!(["*", "admission", "rbac", "apiextensions"].iter().all(|group| !groups.contains(group)), "{rule}");
    }
    let reading = roles(&json!({"settings": {"controllers": ["trust"], "trust-namespace": "pki"}}))
        .filter(|role| role["rules"].to_string().contains("\"secrets\""));
    assert_eq!(Vec::from_iter(reading.map(|role| role["metadata"]["namespace"].clone())), ["pki", "ops"]);
}

#[test]
fn missing_permission_is_named_by_verb_and_resource() {
    let mut scene = Scene::new("no-permission");
    scene.start(&["--controllers=secrets"]);
    let role = ["rbac.authorization.k8s.io/v1", "Role", "no-permission", "bursar.no-permission.served"];
    let mut rules = scene.get(role[0], role[1], role[2], role[3]).unwrap()["rules"].clone();
    let secrets = rules.as_array_mut().unwrap().iter_mut().find(|rule| rule["resources"] == json!(["secrets"]));
    secrets.unwrap()["verbs"] = json!(["get", "list", "watch"]);
    scene.patch(role[0], role[1], role[2], role[3], json!({"rules": rules}));
    let update = json!({"namespace": "no-permission", "resource": "secrets", "verb": "update"});
    eventually("the permission to be gone", || !may(&scene, "no-permission", &update));

    scene.apply("{apiVersion: v1, kind: Secret, metadata: {name: db}}");
    scene.apply_vault_store(&VAULT, "root");
    let key = scene.put("db", json!({"password": "canary"}));
    scene.apply_external_secret("db", json!({"dataFrom": [{"extract": {"key": key}}]}));
    scene.await_condition("ExternalSecret", "db", "SecretSyncedError", "cannot update secrets \"db\"");
    assert_eq!(http_get(&format!("http://{}/healthz", scene.address("live").unwrap())).0, 200);
}

/// No pod can run here, so its command is run as a process, as its ServiceAccount.
fn assert_pod_is_admitted_and_its_command_leads(plane: &ControlPlane, release: &str) {
    let mut pod = plane.get("apps/v1", "Deployment", "ops", release).unwrap()["spec"]["template"].clone();
    pod["metadata"]["name"] = json!(release);
    plane.request("POST", "/api/v1/namespaces/ops/pods?dryRun=All", pod.clone()).expect("admit the pod as restricted");

    let (scratch, mut command) = (Scratch::new(), bursar());
    let arguments = pod["spec"]["containers"][0]["args"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
    command.args(arguments.map(|argument| match argument.split_once('=') {
        Some((flag, _)) if flag.ends_with("-addr") => format!("{flag}=127.0.0.1:0"),
        Some(("--data-dir", _)) => format!("--data-dir={}", scratch.path().join("data").display()),
        _ => argument.into(),
    }));
    let account = format!("system:serviceaccount:ops:{}", pod["spec"]["serviceAccountName"].as_str().unwrap());
    command.args(["--admin-addr=127.0.0.1:0", "--operator-namespace=ops", "--kubeconfig"]);
    let mut daemon =
        Process::spawn(command.arg(plane.unprivileged_kubeconfig_for(&account)), scratch.path().join("output"));
    eventually("the daemon to lead and be ready", || {
        let output = daemon.output();
        assert!(daemon.status().is_none(), "{output}");
        let lines: Vec<Value> = output.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        let live = lines.iter().find(|line| line["purpose"] == "live").and_then(|line| line["address"].as_str());
        let leads = lines.iter().any(|line| line["message"] == "leading");
        let is_ready = live.is_some_and(|address| http_get(&format!("http://{address}/readyz")).0 == 200);
        if leads && is_ready { Ok(()) } else { Err(output) }
    });
    assert_eq!(Vec::from_iter(plane.requests_of(&account).into_iter().filter(|request| request.code == 403)), []);
}

#[test]
fn release_installs_beside_crds_that_exist_and_leaves_every_crd_when_it_goes() {
    let mut theirs = bursar_api::crds::all().swap_remove(0);
    theirs["spec"]["names"]["shortNames"] = json!(["theirs"]);
    let monitoring = ["ServiceMonitor", "PrometheusRule"].map(|kind| {
        let plural = kind.to_lowercase() + "s";
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let spec = json!({
            "group": "monitoring.coreos.com",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        });
        json!({"apiVersion": CRD[0], "kind": CRD[1], "metadata": {"name": plural + ".monitoring.coreos.com"}, "spec": spec})
    });
    let crds = Crds::Given([&[theirs.clone()][..], &monitoring].concat());
    let plane = ControlPlane::start(Options { crds, ..Options::default() });
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    plane.apply_value(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "ops", "labels": labels}}));
    let crds = || -> BTreeMap<_, _> {
        let all = plane.list(CRD[0], CRD[1], "").into_iter();
        all.map(|crd| (crd["metadata"]["name"].as_str().unwrap().to_owned(), crd)).collect()
    };
    let (name, kubeconfig) = (theirs["metadata"]["name"].as_str().unwrap(), plane.kubeconfig_for("helm"));
    let before = crds()[name].clone();
    let on_cluster = |arguments: &[&str], values: Option<&Value>| {
        let place = ["--namespace", "ops", "--kubeconfig", kubeconfig.to_str().unwrap()];
        stdout_of(&helm(&[arguments, &place].concat(), values), 0)
    };
    on_cluster(&["install", "bursar", CHART], Some(&json!({})));
    on_cluster(&["upgrade", "bursar", CHART], Some(&everything()));

    assert_pod_is_admitted_and_its_command_leads(&plane, "bursar");
    on_cluster(&["install", "bursar-issuers", CHART], Some(&json!({"settings": {"controllers": ["issuers"]}})));
    assert_pod_is_admitted_and_its_command_leads(&plane, "bursar-issuers");
    for (account, verb, resource, expected) in [
        ("bursar", "update", "secrets", true),
        ("bursar", "create", "pods", false),
        ("bursar", "delete", "namespaces", false),
        ("bursar-issuers", "get", "secrets", false),
        ("bursar-issuers", "list", "secrets", false),
    ] {
        let attributes = json!({"namespace": "shop", "verb": verb, "resource": resource});
        assert_eq!(
            may(&plane, &format!("system:serviceaccount:ops:{account}"), &attributes),
            expected,
            "{account} {attributes}"
        );
    }

    let installed = crds();
    on_cluster(&["uninstall", "bursar"], None);
    assert_eq!(plane.get("apps/v1", "Deployment", "ops", "bursar"), None);
    let after = crds();
    assert_eq!(after[name], before);
    assert_eq!(after, installed);
    assert!(after.contains_key("secretstores.external-secrets.io"));
}

#[test]
fn charts_crds_are_those_of_the_binary() {
    let mut rendered = render("ops", &everything());
    rendered.retain(|object| object["kind"] == CRD[1]);
    let by_name = |crds: Vec<Value>| {
        BTreeMap::from_iter(crds.iter().map(|crd| (crd["metadata"]["name"].to_string(), crd["spec"].clone())))
    };
    let is_current = by_name(rendered) == by_name(bursar_api::crds::all());
    assert!(is_current, "run `cargo run -- crds >deploy/chart/files/crds.yaml`");
}
