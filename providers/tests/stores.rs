//! What is decided about a store before any client exists, and the `fake` provider.

use std::{assert_matches, time::Duration};

use bursar_api::store::Capabilities;
use bursar_providers::{ErrorClass::*, Maintenance, Reference, ReferenceKind, Validation};
use serde_json::{Value, json};

use crate::support::{CANARY, Rig, assert_fails, with};

fn vault(changes: Value) -> Value {
    json!({ "vault": with(json!({ "server": "https://vault.example" }), changes) })
}

#[test]
fn a_bad_store_is_refused_with_the_field_and_without_the_value() {
    let rig = Rig::in_memory();
    let token = |reference: Value| vault(json!({ "auth": { "tokenSecretRef": reference } }));
    for (provider, class, cause) in [
        (json!({ "doppler": {} }), Unsupported, "provider \"doppler\" is not supported"),
        (json!({}), Misconfigured, "exactly one provider"),
        (json!({ "fake": {}, "vault": {} }), Misconfigured, "exactly one provider"),
        (json!({ "fake": CANARY }), Misconfigured, "provider.fake: expected an object"),
        (json!({ "fake": { "data": CANARY } }), Misconfigured, "provider.fake.data: expected a sequence"),
        (json!({ "fake": { "data": [{ "key": "a" }] } }), Misconfigured, "data[0].value is required"),
        (
            vault(json!({ "auth": { "kerberos": {} } })),
            Unsupported,
            "provider.vault.auth.kerberos is not a supported option",
        ),
        (vault(json!({ "version": CANARY })), Misconfigured, "provider.vault.version: expected `v1` or `v2`"),
        (vault(json!({ "server": format!("vault.example/{CANARY}") })), Misconfigured, "server is not an http"),
        (vault(json!({ "caBundle": CANARY })), Misconfigured, "caBundle: expected X.509"),
        (vault(json!({ "auth": {} })), Misconfigured, "no login method"),
        (vault(json!({ "version": "v1", "checkAndSet": { "required": true } })), Misconfigured, "checkAndSet"),
        (vault(json!({ "tls": { "certSecretRef": { "name": "a" } } })), Misconfigured, "both"),
        (token(json!({ "name": "a" })), Misconfigured, "auth.tokenSecretRef.key is required"),
        (
            token(json!({ "name": "a", "key": "k", "namespace": "other" })),
            Misconfigured,
            "cannot refer to namespace \"other\"",
        ),
        (token(json!({ "name": "../../other/secrets/a", "key": "k" })), Misconfigured, "not the name of"),
        (
            vault(json!({ "caProvider": { "type": "ConfigMap", "name": "a", "key": "k", "namespace": "other" } })),
            Misconfigured,
            "cannot refer",
        ),
        (json!({ "aws": { "service": "CertificateManager" } }), Unsupported, "CertificateManager"),
        (json!({ "aws": { "region": "eu-west-1" } }), Misconfigured, "missing field `service`"),
        (json!({ "gcpsm": { "location": "a.example/" } }), Misconfigured, "location"),
        (json!({ "azurekv": { "vaultUrl": "http://a.vault.azure.net" } }), Misconfigured, "https://"),
        (json!({ "kubernetes": {} }), Misconfigured, "exactly one of auth and authRef"),
        (
            json!({ "openBao": { "server": "https://a.example", "auth": { "jwt": {} } } }),
            Misconfigured,
            "exactly one of",
        ),
        (json!({ "webhook": { "url": "https://a.example", "timeout": "soon" } }), Misconfigured, "timeout"),
    ] {
        assert_fails(rig.parse(provider), class, cause);
    }
}

#[test]
fn intervals_retries_and_conditions_are_checked() {
    let parse = |spec: Value| Rig::in_memory().parse_spec(with(json!({ "provider": { "fake": {} } }), spec));
    for (given, seconds) in [(json!(90), Some(90)), (json!("2m"), Some(120)), (json!(0), None)] {
        assert_eq!(
            parse(json!({ "refreshInterval": given })).unwrap().refresh_interval(),
            seconds.map(Duration::from_secs)
        );
    }
    for (spec, cause) in [
        (json!({ "refreshInterval": "300" }), "refreshInterval"),
        (json!({ "refreshInterval": -1 }), "refreshInterval is negative"),
        (json!({ "retrySettings": { "retryInterval": "1 s" } }), "retrySettings.retryInterval"),
        (json!({ "conditions": [{ "namespaceRegexes": ["("] }] }), "conditions[0].namespaceRegexes"),
    ] {
        assert_fails(parse(spec), Misconfigured, cause);
    }
}

#[test]
fn references_follow_the_namespace_rules() {
    let rig = Rig::in_memory();
    let store = |ca: &str, account: &str| {
        let login = json!({ "role": "a", "serviceAccountRef": { "name": "app", "namespace": account } });
        vault(
            json!({ "caProvider": { "type": "ConfigMap", "name": "ca", "key": "k", "namespace": ca }, "auth": { "kubernetes": login } }),
        )
    };
    let expected = |ca: &str, account: Option<&str>| {
        let reference = |kind, namespace: Option<&str>, name: &str| Reference {
            kind,
            namespace: namespace.map(Into::into),
            name: name.into(),
        };
        vec![
            reference(ReferenceKind::ConfigMap, Some(ca), "ca"),
            reference(ReferenceKind::ServiceAccount, account, "app"),
        ]
    };
    let facts = |rig: &Rig, provider| rig.parse(provider).map(|store| (store.references(), store.is_referent()));
    let (own, cluster) = (rig.namespace.as_str(), rig.cluster_scoped());
    assert_eq!(facts(&rig, store("", own)), Ok((expected(own, Some(own)), false)));
    assert_eq!(facts(&cluster, store("infra", "apps")), Ok((expected("infra", Some("apps")), false)));
    assert_eq!(facts(&cluster, store("infra", "")), Ok((expected("infra", None), true)));
    assert_fails(facts(&cluster, store("", "")), Misconfigured, "caProvider.namespace is required");
}

#[test]
fn a_cluster_store_that_tells_its_backend_the_namespace_is_referent() {
    let cluster = Rig::in_memory().cluster_scoped();
    let aws = |policy| json!({ "aws": { "service": "SecretsManager", "role": "a", "sessionTagsPolicy": policy } });
    let hook = |field| json!({ "webhook": { "url": format!("https://a.example/{{{{ .remoteRef.{field} }}}}") } });
    let referent = [aws("None"), aws("Simple"), hook("key"), hook("namespace")]
        .map(|one| cluster.parse(one).unwrap().is_referent());
    assert_eq!(referent, [false, true, false, true]);
}

#[test]
fn fake_serves_its_own_data() {
    let rig = Rig::in_memory();
    let data = json!([
        { "key": "a", "value": "plain" },
        { "key": "a", "value": r#"{"n":1e3}"#, "version": "v2" },
        { "key": "a", "value": "ten", "version": "v10" },
        { "key": "av2", "value": "other" },
    ]);
    let store = rig.parse(json!({ "fake": { "data": data } })).unwrap();
    assert_eq!(
        (store.provider_name(), store.maintenance(), store.capabilities()),
        ("fake", Maintenance::Unmaintained, Capabilities::ReadWrite)
    );
    let client = rig.connect(json!({ "fake": { "data": data } }));
    let second = |property| json!({ "key": "a", "version": "v2", "property": property });
    assert_eq!(
        [client.get("a"), client.get("av2"), client.get(second("n"))].map(Result::unwrap),
        ["plain", "other", "1000"]
    );
    assert_eq!(client.extract(second("")).unwrap(), json!({ "n": "1e3" }));
    assert_fails(client.get(second("absent")), NotFound, "no property \"absent\"");
    assert_fails(client.get(json!({ "key": "a", "version": "v3" })), NotFound, "");
    assert_eq!(client.find(json!({ "name": { "regexp": "^a$" } })).unwrap(), json!({ "a": r#"{"n":1e3}"# }));

    let validate = |result: u8| rig.connect(json!({ "fake": { "validationResult": result } })).validate();
    assert_matches!([0, 1, 2].map(validate), [Ok(Validation::Valid), Ok(Validation::Unknown(_)), Err(_)]);
}
