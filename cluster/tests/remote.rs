//! What only an API server can show: credentials, permissions and tokens.

use bursar_cluster::*;
use bursar_testbed::{Request, Scratch, block_on, eventually, free_port};
use serde_json::json;

use crate::{PLANE, bytes, parse};

#[test]
fn a_forbidden_request_names_its_verb_resource_and_user_and_is_audited() {
    let cluster = block_on(KubeCluster::from_kubeconfig(PLANE.unprivileged_kubeconfig_for("nobody"))).unwrap();
    assert_eq!((cluster.default_namespace(), cluster.server_url()), ("default", PLANE.url()));
    let error = block_on(cluster.get(Resource::SECRET.at("default", "a"))).unwrap_err();
    let message = r#"cannot get secrets "a" in namespace "default": forbidden for user "nobody""#.into();
    assert_eq!(error, Error { class: ErrorClass::Forbidden, message });
    let [verb, resource, subresource, namespace, name] = ["get", "secrets", "", "default", "a"].map(String::from);
    let audited = [Request { verb, resource, subresource, namespace, name, code: 403 }];
    eventually("the audit line", || PLANE.requests_of("nobody") == audited);
}

#[test]
fn a_service_account_gets_a_token() {
    let (cluster, accounts) = (PLANE.cluster(), Resource::SERVICE_ACCOUNT);
    let request = Write::Create(bytes(json!({"spec": {"audiences": ["vault"]}})));
    let answer = block_on(cluster.write(accounts.at("default", "default").sub(Subresource::Token), "m", request));
    assert_eq!(parse(&answer.unwrap())["status"]["token"].as_str().unwrap().split('.').count(), 3);
}

#[test]
fn a_server_that_is_down_is_unavailable_with_the_cause() {
    let config = kube::Config::new(format!("http://127.0.0.1:{}", free_port()).parse().unwrap());
    let error =
        block_on(async { KubeCluster::new(config).unwrap().get(Resource::SECRET.at("a", "b")).await }).unwrap_err();
    assert!(error.class == ErrorClass::Unavailable && error.message.contains("refused"), "{error}");
}

#[test]
fn a_broken_kubeconfig_is_not_quoted() {
    let scratch = Scratch::new();
    let head = "current-context: c\ncontexts: [{name: c, context: {cluster: c, user: u}}]\n\
                clusters: [{name: c, cluster: {server: 'http://127.0.0.1:1'}}]\nusers:\n- name: u\n  user:\n";
    let failing_plugin =
        "    exec: {apiVersion: client.authentication.k8s.io/v1, command: sh, args: [-c, 'echo CANARY; exit 1']}";
    for (user, cause) in [("    token: [CANARY]", "line 7"), (failing_plugin, "credentials")] {
        let path = scratch.write("kubeconfig", format!("{head}{user}\n"));
        let message = block_on(KubeCluster::from_kubeconfig(path)).err().unwrap().to_string();
        assert!(message.contains(cause) && !message.contains("CANARY"), "{message}");
    }
}
