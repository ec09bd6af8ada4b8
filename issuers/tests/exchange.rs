//! The token endpoint.

use std::assert_matches;

use bursar_decisions::issuers::{Channel, TokenDecision};

use super::*;

const ENDPOINT: &str = "https://a.test/one/oauth2/token";

type Fields<'a> = &'a [(&'a str, &'a str)];

/// A good request, in which `changes` replace the fields of the same name.
fn form(changes: Fields<'_>) -> Vec<(String, String)> {
    let token = usual_token("good");
    let usual = [
        ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
        ("subject_token_type", "urn:ietf:params:oauth:token-type:jwt"),
        ("subject_token", &token),
        ("audience", "vault"),
    ];
    let kept = usual.iter().filter(|(name, _)| changes.iter().all(|(changed, _)| changed != name));
    kept.chain(changes).map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

async fn send(request: reqwest::RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    assert_eq!(response.headers()["cache-control"], "no-store");
    (response.status().as_u16(), response.json().await.unwrap())
}

async fn post(client: &reqwest::Client, changes: Fields<'_>) -> (u16, Value) {
    send(client.post(ENDPOINT).form(&form(changes))).await
}

#[tokio::test]
async fn a_granted_account_gets_a_token_that_the_published_keys_verify() {
    let server = Server::start(OPTIONS);
    let client = server.client().build().unwrap();
    for algorithm in [Algorithm::RS256, Algorithm::ES256] {
        server.put("one", "https://a.test/one", Some(new_keys(algorithm)));
        let (status, mut answer) =
            post(&client, &[("subject_token", &(usual_token("good") + "\r\n")), ("client_id", "x")]).await;
        let token = answer["access_token"].take();
        let rest = json!({"access_token": null, "issued_token_type": "urn:ietf:params:oauth:token-type:jwt", "token_type": "N_A", "expires_in": 600});
        assert_eq!((status, answer), (200, rest));

        let record = server.cluster.records.lock().pop().unwrap();
        let TokenDecision::Granted { id, .. } = record.decision else { panic!("{record:?}") };
        assert_eq!((record.account, record.audiences), (Some(Key::new("shop", "web")), vec!["vault".into()]));
        let claims = json!({
            "iss": "https://a.test/one", "sub": ACCOUNT, "aud": "vault", "iat": NOW, "nbf": NOW, "exp": NOW + 600,
            "jti": id, "namespace": "shop", "service_account": "web",
        });
        assert_eq!(verify(token.as_str().unwrap(), &server.get("https://a.test/one/jwks.json").await.1), Some(claims));
    }
}

#[tokio::test]
async fn a_token_never_outlives_the_one_it_was_exchanged_for() {
    let server = Server::start(OPTIONS);
    let ending = subject_token(json!({"aud": "https://a.test/one", "exp": NOW + 7}), "good");
    assert_eq!(post(&server.client().build().unwrap(), &[("subject_token", &ending)]).await.1["expires_in"], 7);
}

#[tokio::test]
async fn bad_requests_get_the_rfcs_errors_and_are_recorded_without_their_token() {
    let server = Server::start(OPTIONS);
    server.put("two", "https://a.test/two", None);
    let client = server.client().build().unwrap();
    let with = |claims| subject_token(claims, "good");
    let expired = with(json!({"aud": "https://a.test/one", "exp": NOW}));
    let endless = with(json!({"aud": "https://a.test/one"}));
    let elsewhere = with(json!({"aud": ["https://a.test/two"], "exp": NOW + 60}));
    let ours = with(json!({"iss": "https://a.test/two", "aud": "https://a.test/one", "exp": NOW + 60}));
    let [forged, human, unbound, stranger, outage] =
        ["forged", "human", "unbound", "stranger", "outage"].map(usual_token);
    let (long, huge) = (usual_token("good").repeat(5), "x".repeat(1 << 20));
    let cases: &[(Fields<'_>, u16, &str, &str)] = &[
        (&[("grant_type", "password")], 400, "unsupported_grant_type", "token exchange"),
        (&[("grant_type", "")], 400, "invalid_request", "grant_type is missing"),
        (&[("subject_token", "")], 400, "invalid_request", "subject_token is missing"),
        (&[("subject_token", "a"), ("subject_token", "b")], 400, "invalid_request", "subject_token is repeated"),
        (&[("subject_token_type", "saml2")], 400, "invalid_request", "subject_token_type must be"),
        (&[("requested_token_type", "refresh_token")], 400, "invalid_request", "requested_token_type"),
        (&[("actor_token", "a")], 400, "invalid_request", "actor_token"),
        (&[("scope", "openid")], 400, "invalid_scope", "no scopes"),
        (&[("resource", "https://b.test")], 400, "invalid_target", "resource"),
        (&[("audience", "")], 400, "invalid_request", "audience is missing"),
        (&[("audience", "vault"), ("audience", "b")], 400, "invalid_target", "one audience"),
        (&[("audience", &long)], 400, "invalid_target", "longer than"),
        (
            &[("audience", "Vault")],
            400,
            "invalid_target",
            "does not grant ServiceAccount 'shop/web' the audience 'Vault'",
        ),
        (&[("audience", "\"\u{1b}é")], 400, "invalid_target", "the audience '?'?u{1b}?u{e9}'"),
        (&[("audience", "https://a.test/one")], 400, "invalid_target", "its own audience"),
        (&[("subject_token", &stranger)], 400, "invalid_target", "'other/web'"),
        (&[("subject_token", "a.%%.c")], 400, "invalid_request", "not a JWT"),
        (&[("subject_token", &expired)], 400, "invalid_request", "has expired"),
        (&[("subject_token", &endless)], 400, "invalid_request", "no expiry"),
        (&[("subject_token", &elsewhere)], 400, "invalid_request", "as its audience"),
        (&[("subject_token", &unbound)], 400, "invalid_request", "as its audience"),
        (&[("subject_token", &ours)], 400, "invalid_request", "own tokens"),
        (&[("subject_token", &forged)], 400, "invalid_request", "does not accept"),
        (&[("subject_token", &human)], 400, "invalid_request", "not a ServiceAccount's"),
        (&[("subject_token", &outage)], 503, "temporarily_unavailable", "the API server is unavailable"),
        (&[("subject_token", &huge)], 413, "invalid_request", "larger than 16384 bytes"),
    ];
    for (changes, status, error, description) in cases {
        let (found, answer) = post(&client, changes).await;
        assert_eq!((found, answer["error"].as_str().unwrap()), (*status, *error), "{description}: {answer}");
        assert!(answer["error_description"].as_str().unwrap().contains(description), "{description}: {answer}");
    }
    let (status, answer) = send(client.post(ENDPOINT).json(&json!({}))).await;
    assert_eq!((status, &answer["error"]), (400, &json!("invalid_request")));

    let records = server.cluster.records.lock();
    assert_eq!(records.len(), cases.len() + 1);
    assert!(records.iter().all(|record| matches!(record.decision, TokenDecision::Refused { .. })));
    assert!(!format!("{records:?}").contains("e30."));
}

#[tokio::test]
async fn a_flood_is_throttled_and_cannot_fill_the_log() {
    let server = Server::start(Options { rate: 10, ..OPTIONS });
    let client = server.client().build().unwrap();
    let mut statuses = Vec::new();
    for _ in 0..100 {
        statuses.push(post(&client, &[("subject_token", "junk")]).await.0);
    }
    assert_eq!(statuses, [[400; 10].as_slice(), &[429; 90]].concat());
    assert_eq!(server.cluster.records.lock().len(), 60);

    *server.cluster.elapsed.lock() = Span::SECOND;
    assert_eq!(post(&client, &[]).await.0, 200);
    post(&client, &[("subject_token", "junk")]).await;
    let last = server.cluster.records.lock().pop().unwrap().decision;
    assert_matches!(last, TokenDecision::Refused { unrecorded: 40, .. });
    assert_eq!((server.authority.counts().granted, server.authority.counts().refused), (1, 101));
}

#[test]
fn an_account_with_no_grant_cannot_fill_the_log() {
    let server = Server::start(OPTIONS);
    let (domain, account) = (Key::new("default", "one"), Key::new("team", "stranger"));
    for _ in 0..1000 {
        assert!(
            server
                .authority
                .issue(&domain, Channel::Exchange("".into()), &account, &["vault".into()], Time(i64::MAX))
                .is_err()
        );
    }
    assert_eq!((server.cluster.records.lock().len(), server.authority.counts().refused), (600, 1000));
}
