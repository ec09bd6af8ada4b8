//! The egress policy, redirects, limits and pooling, against loopback servers only.

use std::{collections::HashSet, io::Write, net::TcpListener, thread};

use bursar_providers::{CallCount, ErrorClass::*};
use serde_json::{Value, json};

use crate::support::{
    CANARY, Rig, assert_fails,
    server::{Reply, Server},
};

fn hook(url: &str) -> Value {
    json!({ "webhook": { "url": url, "headers": { "X-Token": CANARY } } })
}

fn value_server() -> Server {
    Server::start(|_| Reply::new(200, "v"))
}

fn redirect_to(url: &str) -> Server {
    let reply = Reply::new(307, "").header("location", url);
    Server::start(move |_| reply.clone())
}

#[test]
fn a_refused_address_is_not_reached_by_number_name_or_redirect() {
    let (target, mut rig) = (value_server(), Rig::in_memory());
    let by_name = target.url.replace("127.0.0.1", "localhost");
    let redirects = [redirect_to(&target.url), redirect_to(&by_name)];
    rig.policy.in_pod = true;
    rig.policy.egress_allow = redirects.iter().map(|server| server.address.to_string().parse().unwrap()).collect();
    let urls = [&target.url, &by_name, &redirects[0].url, &redirects[1].url];
    for url in urls {
        assert_fails(rig.connect(hook(url)).get("k"), Misconfigured, "loopback; list it in --egress-allow");
    }
    assert_fails(rig.connect(hook(&by_name)).validate(), Misconfigured, "--egress-allow");
    assert!(target.seen().is_empty());
    rig.policy.egress_allow.push(target.address.to_string().parse().unwrap());
    urls.iter().for_each(|url| assert_eq!(rig.connect(hook(url)).get("k").unwrap(), "v"));
}

#[test]
fn the_operators_own_listener_is_refused_outside_a_pod_too() {
    let (admin, mut rig) = (value_server(), Rig::in_memory());
    rig.policy.listeners.push(admin.address);
    assert_fails(rig.connect(hook(&admin.url)).get("k"), Misconfigured, "bursar's own listeners");
    assert!(admin.seen().is_empty());
}

#[test]
fn credentials_follow_a_redirect_only_within_their_origin() {
    let (other, rig) = (value_server(), Rig::in_memory());
    let first = redirect_to(&other.url);
    assert_eq!(rig.connect(hook(&first.url)).get("k").unwrap(), "v");
    assert_eq!(other.last("/").header("x-token"), "");
    other.answer_all(Reply::new(404, ""));
    assert_fails(rig.connect(hook(&first.url)).get("k"), Unavailable, "redirects to a server that answers 404");
    let post = json!({ "webhook": { "url": first.url, "method": "POST", "body": CANARY } });
    assert_fails(rig.connect(post).get("k"), Misconfigured, "another origin");

    other.answer_next(1, Reply::new(302, "").header("location", "/moved"));
    assert_eq!(rig.connect(hook(&other.url)).get("k").unwrap(), "v");
    assert_eq!(other.last("/moved").header("x-token"), CANARY);
    assert_fails(rig.connect(hook(&redirect_to("/").url)).get("k"), Unavailable, "more than 5 times");
}

#[test]
fn an_endless_answer_is_cut_off() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || -> std::io::Result<()> {
        let (mut connection, _) = listener.accept()?;
        std::io::Read::read_exact(&mut connection, &mut [0; 3])?;
        connection.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        loop {
            connection.write_all(&[0; 1 << 16])?;
        }
    });
    assert_fails(Rig::in_memory().connect(hook(&url)).get("k"), Unavailable, "exceeds 16 MiB");
}

#[test]
fn a_server_that_is_down_gives_a_fixed_message_without_its_url() {
    let url = format!("http://127.0.0.1:{}/{CANARY}", bursar_testbed::free_port());
    let error = Rig::in_memory().connect(hook(&url)).get("k").unwrap_err();
    assert_eq!((error.class, error.message.as_str()), (Unavailable, "cannot reach the webhook: connection refused"));
}

#[test]
fn retry_settings_bound_the_attempts_and_each_is_counted() {
    let (server, mut rig) = (value_server(), Rig::in_memory());
    rig.retry_settings["maxRetries"] = 4.into();
    let client = rig.connect(hook(&server.url));
    server.answer_next(4, Reply::new(503, "").header("retry-after", "0"));
    assert_eq!(client.get("k").unwrap(), "v");
    server.answer_next(5, Reply::new(502, ""));
    assert_fails(client.get("k"), Unavailable, "502 Bad Gateway");
    let count = |status, count| CallCount { provider: "Webhook", call: "HTTPRequest", status, count };
    assert_eq!(client.environment.calls(), [count("error", 9), count("success", 1)]);
}

#[test]
fn stores_with_equal_tls_settings_share_connections() {
    let (server, rig) = (value_server(), Rig::in_memory());
    let environment = rig.environment();
    let clients: Vec<_> = (0..200).map(|_| rig.connect_in(environment.clone(), hook(&server.url)).unwrap()).collect();
    clients.iter().for_each(|client| assert_eq!(client.get("k").unwrap(), "v"));
    let connections: HashSet<_> = server.seen().iter().map(|seen| seen.peer).collect();
    assert!(connections.len() < 20, "{} connections", connections.len());
}

/// The endpoint's name is never looked up: the proxy gets the whole URL.
#[test]
fn a_proxy_carries_requests_except_those_for_loopback() {
    let (proxy, local) = (Server::start(|_| Reply::json(200, json!({ "SecretString": "proxied" }))), value_server());
    let rig = Rig::in_memory()
        .with_variable("HTTP_PROXY", &proxy.url)
        .with_variable("AWS_ENDPOINT_URL", "http://aws.invalid");
    let auth = json!({ "secretRef": crate::backends::aws::keys(&rig) });
    let aws = rig.connect(json!({ "aws": { "service": "SecretsManager", "region": "eu-west-1", "auth": auth } }));
    assert_eq!(aws.get("k").unwrap(), "proxied");
    assert_eq!(proxy.last("/").uri, "http://aws.invalid/");
    assert_eq!(rig.connect(hook(&local.url)).get("k").unwrap(), "v");
}
