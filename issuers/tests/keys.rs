//! Signing keys and their Secret.

use aws_lc_rs::digest::{SHA256, digest};
use bursar_decisions::issuers::{Channel, KeyChange};

use super::*;

fn at(second: i64) -> Time {
    Time::from_seconds(NOW + second)
}

fn stored(keys: &KeySet) -> KeySet {
    KeySet::parse(&keys.entries(), Time::default()).unwrap()
}

fn sign(keys: &KeySet) -> String {
    let (server, store) = (Server::start(OPTIONS), Channel::Store(Key::cluster("store")));
    server.put("one", "https://a.test/one", Some(keys.clone()));
    let token =
        server.authority.issue(&Key::new("bursar", "one"), store, &Key::new("shop", "web"), &["vault".into()], at(60));
    token.unwrap().jwt.to_string()
}

fn edit(data: &mut SecretData, key: &str, change: impl FnOnce(&mut Value)) {
    let mut json = serde_json::from_slice(data[key].expose()).unwrap();
    change(&mut json);
    data.insert(key.into(), SecretValue::new(json.to_string()));
}

#[test]
fn a_published_key_has_only_public_members_and_its_thumbprint_as_kid() {
    for (algorithm, members) in
        [(Algorithm::RS256, &["e", "kty", "n"][..]), (Algorithm::ES256, &["crv", "kty", "x", "y"])]
    {
        let jwks: Value = serde_json::from_str(&stored(&new_keys(algorithm)).jwks()).unwrap();
        let mut required: Value = members.iter().map(|name| (*name, jwks["keys"][0][name].clone())).collect();
        required["kid"] = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, required.to_string().as_bytes())).into();
        (required["alg"], required["use"]) = (json!(algorithm), json!("sig"));
        assert_eq!(jwks, json!({"keys": [required]}));
    }
}

#[test]
fn replicas_one_write_apart_verify_each_others_tokens() {
    let first = stored(&new_keys(Algorithm::ES256));
    let announced = stored(&first.changed(&KeyChange::Announce(Algorithm::RS256), || at(1)).unwrap());
    let promoted = stored(&announced.changed(&KeyChange::Promote, || at(2)).unwrap());
    let withdrawn = stored(&promoted.changed(&KeyChange::Withdraw(first.active().kid), || at(3)).unwrap());
    assert_eq!(
        [announced.next().unwrap().since, promoted.active().since, promoted.retired()[0].since],
        [at(1), at(2), at(2)]
    );
    for pair in [&first, &announced, &promoted, &withdrawn].windows(2) {
        assert!(verify(&sign(pair[0]), &pair[1].jwks()).is_some() && verify(&sign(pair[1]), &pair[0].jwks()).is_some());
    }
    assert!(verify(&sign(&first), &withdrawn.jwks()).is_none());
}

#[test]
fn pinnipeds_key_is_taken_over_under_its_own_kid() {
    let mut data = new_keys(Algorithm::ES256).entries();
    data.remove("since");
    edit(&mut data, "activeJWK", |jwk| jwk["kid"] = "pinniped-supervisor-key".into());
    edit(&mut data, "jwks", |jwks| jwks["keys"][0]["kid"] = "pinniped-supervisor-key".into());
    let keys = KeySet::parse(&data, at(-5)).unwrap();
    assert_eq!((keys.active().since, keys.retired()), (at(-5), vec![]));
    assert!(verify(&sign(&keys), str::from_utf8(data["jwks"].expose()).unwrap()).is_some());
}

#[test]
fn damage_is_named_and_a_private_key_among_the_public_ones_is_not_published() {
    let (good, other) = (new_keys(Algorithm::RS256).entries(), new_keys(Algorithm::RS256).entries());
    let other: Value = serde_json::from_slice(other["activeJWK"].expose()).unwrap();
    let changed = |key: &str, change: &dyn Fn(&mut Value)| {
        let mut data = good.clone();
        edit(&mut data, key, change);
        KeySet::parse(&data, at(0))
    };
    for (key, result) in [
        ("activeJWK", changed("activeJWK", &|jwk| jwk["d"] = Value::Null)),
        ("activeJWK", changed("activeJWK", &|jwk| jwk["n"] = other["n"].clone())),
        ("activeJWK", changed("activeJWK", &|jwk| jwk["alg"] = "ES256".into())),
        ("activeJWK", KeySet::parse(&SecretData::new(), at(0))),
        ("jwks", changed("jwks", &|jwks| *jwks = 7.into())),
        ("since", changed("since", &|since| since["kid"] = "yesterday".into())),
    ] {
        assert!(result.err().unwrap().to_string().contains(key), "{key}");
    }
    let published = changed("jwks", &|jwks| jwks["keys"][0] = other.clone()).unwrap().jwks();
    assert!(published.contains(other["n"].as_str().unwrap()) && !published.contains(other["d"].as_str().unwrap()));
}
