//! What is written into: a generic target by path, a remote secret by property, and an issuer's stored keys.

use std::sync::Arc;

use bursar_api::{SecretValue, external_secret::RemoteRef, push_secret::UpdatePolicy, template::Template};
use bursar_decisions::{Time, issuers::Algorithm};
use bursar_issuers::KeySet;
use bursar_providers::{Mode, Part, Push, Remote, Source};
use bursar_templates::{Engine, Renderer, Shape, Sources, TargetInput};
use bursar_testbed::block_on;
use serde_json::{Value, json};

use crate::{
    fuzz,
    parsers::{DOCUMENTS, JSON, NUMBERS, provider},
};

#[test]
fn path_is_refused_or_leaves_the_objects_identity() {
    let (renderer, identity) =
        (Renderer::default(), json!({"apiVersion": "a/v1", "kind": "A", "metadata": {"name": "a"}}));
    fuzz(5000, &format!("{NUMBERS}§[§]§[0]§[10000]§metadata§name§kind§labels§spec§: §\n§- "), |mutator| {
        let path = mutator.text(&["spec.a[1].b", "metadata.labels", "metadata", "spec", "data[0][2]"]);
        let literal = mutator.text(&["a: {b: [1]}", "labels: {a: b}", "name: b", "text"]);
        let template = json!({"templateFrom": [{"target": path, "literal": literal}]});
        let template: Template = serde_json::from_value(template).unwrap();
        let (data, sources) = (&Default::default(), &Sources::default());
        let input = TargetInput { template: &template, engine: Engine::Go, data, sources, shape: Shape::Generic };
        let Ok(rendered) = renderer.target(input) else { return false };
        let mut object = identity.clone();
        object["spec"] = json!({"a": [null, 1]});
        let is_applied = rendered.paths.iter().all(|path| path.apply(&mut object).is_ok());
        for pointer in ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"] {
            assert_eq!(object.pointer(pointer), identity.pointer(pointer));
        }
        is_applied
    });
}

#[test]
fn pushed_property_is_refused_or_leaves_json_that_holds_it() {
    let fake = provider(json!({"fake": {}})).unwrap();
    let (writer, remote) = (fake.writer().unwrap(), Remote { key: "db".into(), ..Remote::default() });
    let push = |property: &str, value: &str| {
        let source = Arc::new(Source { data: [("k".into(), SecretValue::new(value))].into(), ..Source::default() });
        let parts = vec![Part { property: property.into(), secret_key: "k".into(), source }];
        block_on(writer.push(&Push { remote: remote.clone(), parts, update: UpdatePolicy::Replace }, Mode::Write))
    };
    let stored = || {
        let document = block_on(fake.read(&fake.request(&RemoteRef { key: "db".into(), ..RemoteRef::default() })));
        let text = document.map_or("{}".into(), |it| String::from_utf8(it.body.expose().into()).unwrap());
        serde_json::from_str::<serde::de::IgnoredAny>(&text).unwrap();
        text
    };
    fuzz(5000, &format!("{JSON}§.§\\.§.0§.9§l"), |mutator| {
        let (before, property) = (mutator.text(&DOCUMENTS), mutator.text(&["a.b", r"a\.b", "l.2.k", "0.a", "x.y.z"]));
        push("", &before).unwrap();
        if property.is_empty() || push(&property, "pushed").is_err() {
            return false;
        }
        assert!(stored().contains(r#""pushed""#));
        block_on(writer.remove(&remote, &[property])).unwrap();
        assert!(!stored().contains(r#""pushed""#));
        true
    });
}

#[test]
fn stored_keys_are_refused_or_can_be_published() {
    let sets = [Algorithm::ES256, Algorithm::RS256].map(|it| KeySet::generate(it, Time::default).unwrap().entries());
    fuzz(1500, &format!("{JSON}§AA§_§=§\"d\":\"\",§\"kty\":\"oct\","), |mutator| {
        let mut data = mutator.pick(&sets).clone();
        let key = mutator.pick(&Vec::from_iter(data.keys().cloned())).clone();
        data.insert(key.clone(), SecretValue::new(mutator.mutate(data[&key].expose())));
        let Ok(keys) = KeySet::parse(&data, Time::default()) else { return false };
        let published: Value = serde_json::from_str(&keys.jwks()).unwrap();
        assert!(published["keys"].as_array().unwrap().iter().all(|key| key["d"].is_null()));
        KeySet::parse(&keys.entries(), Time::default()).is_ok()
    });
}
