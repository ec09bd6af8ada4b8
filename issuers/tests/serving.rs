//! Routing, certificates and connections.

use std::{io::Read, net::TcpStream};

use bursar_testbed::eventually;

use super::*;

#[tokio::test]
async fn requests_are_routed_by_host_and_path() {
    let server = Server::start(OPTIONS);
    server.put("root", "HTTPS://B.test:443", Some(new_keys(Algorithm::ES256)));
    server.put("keyless", "https://a.test/one/%74wo", None);
    server.certify("b.test", "b.test");
    for (url, status, text) in [
        ("https://a.test/one/.well-known/openid-configuration", 200, r#""jwks_uri":"https://a.test/one/jwks.json""#),
        ("https://b.test/.well-known/openid-configuration", 200, r#""issuer":"HTTPS://B.test:443""#),
        ("https://a.test/one/two/.well-known/openid-configuration", 200, r#""issuer":"https://a.test/one/%74wo""#),
        ("https://a.test/one/jwks.json?fresh", 200, r#""kty":"EC""#),
        ("https://a.test/one/two/jwks.json", 404, "JWKS not found for requested issuer"),
        ("https://a.test/one/oauth2/token", 405, "Method not allowed (try POST)"),
        ("https://a.test/one/oauth2/authorize", 404, "not found"),
        ("https://a.test/ONE/jwks.json", 404, "not found"),
        ("https://a.test/jwks.json", 404, "not found"),
        ("https://b.test/one/jwks.json", 404, "not found"),
        ("https://a.test/healthz", 200, "ok"),
    ] {
        let (found, body) = server.get(url).await;
        assert!(found == status && body.contains(text), "{url}: {found} {body}");
    }
    let client = server.client().build().unwrap();
    assert_eq!(client.post("https://a.test/one/jwks.json").send().await.unwrap().status(), 405);
    let padded = client.get("https://a.test/one/jwks.json").header("x-padding", "x".repeat(17 << 10));
    assert_eq!(padded.send().await.unwrap().status(), 431);
    let other_port = client.get("https://a.test/one/jwks.json").header("host", "a.test:8443");
    assert_eq!(other_port.send().await.unwrap().status(), 404);
}

#[tokio::test]
async fn an_address_can_change_hands_in_one_swap_and_the_set_can_be_empty() {
    let server = Server::start(OPTIONS);
    let keys = new_keys(Algorithm::ES256);
    server.put("heir", "https://a.test/one", Some(keys.clone()));
    server.authority.swap(|set| set.put_provider("one".into(), None));
    assert_eq!(server.get("https://a.test/one/jwks.json").await, (200, keys.jwks()));
    server.authority.swap(|set| set.put_provider("heir".into(), None));
    assert_eq!(server.get("https://a.test/one/jwks.json").await.0, 404);
}

#[tokio::test]
async fn the_certificate_is_the_names_else_the_default_else_one_that_serves_only_probes() {
    let server = Server::start(OPTIONS);
    server.put("b", "https://b.test", Some(new_keys(Algorithm::ES256)));
    let careless = server.client().tls_danger_accept_invalid_certs(true).build().unwrap();
    for (url, status) in [("https://b.test/healthz", 200), ("https://b.test/jwks.json", 500)] {
        assert_eq!(careless.get(url).send().await.unwrap().status(), status);
    }
    server.certify("", "b.test");
    assert_eq!(server.get("https://b.test/jwks.json").await.0, 200);
    assert_eq!(server.get("https://a.test/one/jwks.json").await.0, 200);
    server.certify("", "127.0.0.1");
    assert_eq!(server.get(&format!("https://{}/healthz", server.address)).await.0, 200);
}

#[test]
fn an_unusable_certificate_names_its_fault_and_a_windows_file_is_usable() {
    let ca = bursar_testbed::Authority::new("ca");
    let good = ca.server_for(&["*.A.test", "::1", "10.0.0.1"]);
    let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let (_, summary) =
        ServingCertificate::parse(&tls_data(&Identity { cert: saved(&good.cert), key: saved(&good.key) })).unwrap();
    assert_eq!(summary.names, ["*.a.test", "[::1]", "10.0.0.1"]);

    for (data, expected) in [
        (SecretData::new(), r#"it has no key "tls.crt""#),
        (tls_data(&Identity { cert: good.key.clone(), ..good.clone() }), "is not a PEM certificate"),
        (tls_data(&Identity { key: good.cert.clone(), ..good.clone() }), "is not an unencrypted PEM private key"),
        (tls_data(&Identity { key: ca.server().key, ..good.clone() }), "is not the key of the first certificate"),
    ] {
        let error = ServingCertificate::parse(&data).err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn connections_past_the_limit_are_closed_until_others_end() {
    let server = Server::start(Options { connections: 4, ..OPTIONS });
    let connect = || TcpStream::connect(server.address).unwrap();
    let held = [connect(), connect()];
    assert_eq!(connect().read(&mut [0]).unwrap(), 0);
    let client = server.client().build().unwrap();
    let answers = || bursar_testbed::block_on(async { client.get("https://a.test/healthz").send().await.is_ok() });
    assert!(!answers());
    drop(held);
    eventually("a connection to be admitted", answers);

    bursar_testbed::block_on(server.listener.close());
    assert!(!answers());
}
