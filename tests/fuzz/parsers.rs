//! The parsers of what objects and providers supply. Where there is a writer too, the two must agree.

use std::sync::Arc;

use bursar_api::{
    SecretValue,
    external_secret::{RemoteRef, StoreKind},
    selector::LabelSelector,
};
use bursar_cluster::{MemoryCluster, manifests};
use bursar_decisions::{
    Span, Time,
    external_secret::check_windows,
    issuers::{Address, Url},
};
use bursar_gocompat::{duration, json as go, regex};
use bursar_providers::{Context, Document, Environment, Policy, Provider, Store};
use bursar_testbed::block_on;
use bursar_trust::Anchors;
use serde_json::{Value, json};

use crate::fuzz;

pub const NUMBERS: &str = "0§-§+§.§9§00§1e9§9223372036854775807§18446744073709551616§ §é";
pub const JSON: &str =
    "{§}§[§]§\"§:§,§\\§\\u§\\ud800§\\u0000§null§true§-0§1e999§0.10§9007199254740993§ §<§é§\u{2028}§\"a\":";
pub const DOCUMENTS: [&str; 3] = [
    r#"{"a": {"b": "c\n\u00e9", "n": 1.50}, "a.b": null, "l": [{"k": "a", "v": 1e3}, {"k": "b", "v": [true]}]}"#,
    r#"[{"a": 12345678901234567890}, "<&>", [], {}, -0.0]"#,
    r#""text""#,
];

#[test]
fn duration_is_refused_or_survives_being_written_and_can_be_added_to_a_time() {
    fuzz(20_000, &format!("{NUMBERS}§h§m§s§ms§µs§ns"), |mutator| {
        let text = mutator.text(&["1h30m", "-1.5s", "0", "2562047h47m16.854775807s", ".5ms"]);
        let Ok(nanoseconds) = duration::parse(&text) else { return false };
        assert_eq!(duration::parse(&duration::format(nanoseconds)), Ok(nanoseconds));
        text.parse::<Span>().is_ok_and(|span| !(Time::from_seconds(1 << 31) + span).to_string().is_empty())
    });
}

#[test]
fn sync_window_is_read_or_refused() {
    fuzz(3000, &format!("{NUMBERS}§*§/§,§?§L§#§@§@every §MON§h"), |mutator| {
        let schedule = mutator.text(&["*/5 1-3 * JAN,feb mon-FRI", "@daily", "@every 1h30m", "0 0 30 2 *"]);
        let windows = json!({"kind": "allow", "windows": [{"schedule": schedule, "duration": "1h"}]});
        check_windows(&serde_json::from_value(windows).unwrap()).is_ok()
    });
}

#[test]
fn regular_expression_is_refused_or_can_replace() {
    let pieces =
        r"(§)§[§]§[^§{§}§{2,}§{1000}§\§\Q§\E§\x{§\p{§\pN§\b§\0§(?i)§(?P<n>§(?:§[:alpha:]§-§&&§~~§|§*§?§^§$§${§$1§é";
    fuzz(3000, pieces, |mutator| {
        let samples = [r"^(?P<a>\w+)-(\d{1,3})$", r"[^a-c\-[:digit:]]+?\Q.*\E", r"(?s-m:.|\x41\101)\z", "a{,2}b*"];
        let (pattern, target) = (mutator.text(&samples), mutator.text(&["$1_${a}$$", "x"]));
        let replace = |regex| regex::replace_all(&regex, b"ab-12 \xff\xc3\xa9.*A\n", target.as_bytes());
        regex::compile(&pattern).map(replace).is_ok()
    });
}

#[test]
fn json_is_refused_or_has_a_canonical_form_that_is_its_own() {
    fuzz(20_000, JSON, |mutator| {
        let sample = mutator.pick(&DOCUMENTS);
        let text = mutator.mutate(sample.as_bytes());
        go::members(&text).into_iter().flatten().for_each(|(_, member)| drop(go::as_text(member)));
        let Ok(value) = go::parse(&text) else { return false };
        let canonical = go::canonical(value);
        assert_eq!(go::canonical(go::parse(canonical.as_bytes()).unwrap()), canonical);
        true
    });
}

/// Connecting these sends nothing, and neither does taking a value out of an answer.
pub fn provider(settings: Value) -> Option<Arc<dyn Provider>> {
    let spec = serde_json::from_str(&json!({"provider": settings}).to_string()).unwrap();
    let store = Store::parse(StoreKind::SecretStore, "a", "a", &spec).ok()?;
    let environment = Environment::with_variables(Arc::new(MemoryCluster::default()), Policy::default(), [].into());
    block_on(store.connect(Context::new(Arc::new(environment), "a"))).ok()
}

#[test]
fn property_path_gives_a_value_or_an_error_from_any_document() {
    let fake = provider(json!({"fake": {}})).unwrap();
    fuzz(
        20_000,
        &format!("{JSON}§.§|§#§#(§)§)#§==§!=§%§>§~§*§?§@§@keys§@this§@reverse§@flatten§@values§!"),
        |mutator| {
            let paths =
                ["a.b", r"a\.b", "l.#.k", r#"l.#(k=="b").v.0"#, "l.#(v>1)#|0", "?.*", "@keys", r#"l.#(k%"a*")#.v"#];
            let (property, body) = match mutator.pick(&[0, 1, 2]) {
                0 => (mutator.text(&paths), mutator.text(&DOCUMENTS)),
                1 => (mutator.text(&paths), DOCUMENTS[0].into()),
                _ => (mutator.pick(&paths).to_string(), mutator.text(&DOCUMENTS)),
            };
            let (document, remote) = (
                Document { body: SecretValue::new(body), version: None },
                RemoteRef { property, ..RemoteRef::default() },
            );
            fake.extract(&document, &remote).is_ok() | fake.value(&document, &remote).is_ok()
        },
    );
}

#[test]
fn webhooks_json_path_gives_a_value_or_an_error_from_any_answer() {
    fuzz(1500, &format!("{JSON}§.§..§*§$§@§[?§(§)§==§'§[-1]§[::-1]§length(§match("), |mutator| {
        let paths = ["$.a.b", "$..v", "$.l[?(@.k == 'b')].v", "$[0]", "$['a.b']", "$.l[0:2]"];
        let (path, body) = match mutator.pick(&[true, false]) {
            true => (mutator.text(&paths), DOCUMENTS[0].into()),
            false => (mutator.pick(&paths).to_string(), mutator.text(&DOCUMENTS)),
        };
        let webhook = provider(json!({"webhook": {"url": "http://127.0.0.1:9/", "result": {"jsonPath": path}}}));
        let (document, remote) = (Document { body: SecretValue::new(body), version: None }, RemoteRef::default());
        webhook.is_some_and(|it| it.extract(&document, &remote).is_ok() | it.value(&document, &remote).is_ok())
    });
}

#[test]
fn selector_is_refused_or_survives_being_written() {
    fuzz(20_000, "=§==§!=§!§,§(§)§ in § notin § §/§.§-§a§é", |mutator| {
        let text = mutator.text(&["a=b,example.com/c!=d", "a in (b, c),!d,e", "a notin (),b==", ""]);
        let Ok(selector) = text.parse::<LabelSelector>() else { return false };
        let again: LabelSelector = selector.to_string().parse().unwrap();
        assert_eq!(again.to_string(), selector.to_string());
        [("a", "b"), ("e", ""), ("b", "")].into_iter().for_each(|(key, value)| {
            let labels = [(key.into(), value.into())].into();
            assert_eq!(again.matches(&labels), selector.matches(&labels));
        });
        true
    });
}

#[test]
fn manifests_are_read_or_refused_without_being_quoted() {
    let samples = [
        include_str!("../../examples/quickstart/secrets.yaml"),
        "apiVersion: v1\nkind: Secret\nmetadata: &m {name: a}\nstringData:\n  <<: *m\n  a: |\n    canary\n  b: 'canary'\n",
        r#"{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "data": "canary"}]} {}"#,
    ];
    fuzz(
        3000,
        &format!("{JSON}§\n§\r\n§\t§---\n§...\n§- §? §: §&a §*a§!§!!binary §|§>§#§'§%§\u{feff}§.inf§010"),
        |mutator| {
            let read = manifests::parse("file", &mutator.text(&samples));
            read.inspect_err(|error| assert!(!error.to_string().contains("canary"), "{error}")).is_ok()
        },
    );
}

#[test]
fn pem_is_refused_or_survives_being_written_in_every_format() {
    let examples = manifests::parse("anchors", include_str!("../../examples/trust/anchors.yaml")).unwrap();
    let bundle =
        |json: &[u8]| Some(serde_json::from_slice::<Value>(json).ok()?["spec"]["trustBundle"].as_str()?.to_owned());
    let text: String = examples.iter().filter_map(|example| bundle(&example.json)).collect();
    let first = pem::parse(&text).unwrap();
    fuzz(
        3000,
        "-----§-----BEGIN CERTIFICATE-----§-----END CERTIFICATE-----§\n§\r\n§ §=§A§K: v\n§\u{feff}§\0§0",
        |mutator| {
            // Damage inside the base64 reaches the certificate's parser only if it is encoded afterwards.
            let damaged = match mutator.pick(&[true, false]) {
                true => mutator.mutate(text.as_bytes()),
                false => pem::encode(&pem::Pem::new("CERTIFICATE", mutator.mutate(first.contents()))).into_bytes(),
            };
            let tidied = bursar_trust::tidy(&damaged);
            assert_eq!(bursar_trust::tidy(&tidied), tidied);
            let Ok(anchors) = Anchors::from_pem(&damaged) else { return false };
            let written = anchors.to_sorted_pem();
            assert_eq!(Anchors::from_pem(written.as_bytes()).unwrap().to_sorted_pem(), written);
            !bursar_trust::jks::encode(&anchors, "").is_empty()
        },
    );
}

#[test]
fn issuer_url_is_refused_or_is_where_its_requests_go() {
    fuzz(20_000, &format!("{NUMBERS}§/§//§:§:443§@§?§#§%§%2F§%41§[§]§..§\\§\n§A"), |mutator| {
        let text = mutator.text(&["https://a.example/x/y", "https://[::1]:8443", "HTTPS://127.0.0.1:443/%78"]);
        let Url { address, problem: None } = Url::check(&text) else { return false };
        let rest = text.split_once("://").unwrap().1;
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        assert_eq!(Address::of_request(authority, path), Some(address.unwrap()));
        true
    });
}
