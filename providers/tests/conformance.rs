//! What every provider must do, run against each backend.

use std::time::Duration;

use bursar_providers::{ErrorClass::*, Validation};
use bursar_testbed::block_on;
use futures::future::try_join_all;
use serde_json::{Value, json};

use crate::{
    backends::{self, Backend},
    support::{CANARY, assert_fails, remote, server::Reply, unique},
};

fn values_arrive_byte_for_byte<B: Backend>() {
    let backend = B::start();
    let client = backend.client();
    assert_eq!(client.validate(), Ok(Validation::Valid));
    let mut values =
        vec![" pä$$\"wörd\" <&>\\ \u{1f511}\r\n".as_bytes().to_vec(), b"007".into(), vec![b'x'; B::LARGEST]];
    values.extend(B::HOLDS_BINARY.then(|| (0..=255).collect()));
    values.extend(B::HOLDS_EMPTY.then(Vec::new));
    for value in values {
        let arrived = client.bytes(backend.put(&unique("value"), &value, "none")).unwrap();
        assert!(arrived == value, "{} bytes went in, and {} others came out", value.len(), arrived.len());
    }
}

fn json_gives_properties_and_members<B: Backend>() {
    let backend = B::start();
    let object = backend.put_json(&unique("json"), r#"{"id":9007199254740991,"list":[1,2],"on":true,"user":"a\"b"}"#);
    let client = backend.client();
    let get = |name: &str| {
        let property = object["property"].as_str().map_or(name.into(), |outer| format!("{outer}.{name}"));
        client.get(json!({ "key": object["key"], "property": property }))
    };
    assert_eq!([get("user"), get("on"), get("id")].map(Result::unwrap), ["a\"b", "true", "9007199254740991"]);
    assert_fails(get("absent"), Content, "");
    let members = client.extract(object.clone()).unwrap();
    assert_eq!([&members["id"], &members["list"], &members["on"]], ["9007199254740991", "[1,2]", "true"]);
    assert_fails(client.extract(backend.put(&unique("text"), CANARY.as_bytes(), "none")), Content, "JSON");
}

fn only_a_certain_absence_is_not_found<B: Backend>() {
    let backend = B::start();
    let (client, front) = (backend.client(), &backend.setup().front);
    assert_fails(client.get("absent"), NotFound, "does not exist");
    assert_fails(client.get(backend.forbidden()), Denied, "");
    front.answer_all(Reply::new(500, CANARY));
    assert_fails(client.get("absent"), Unavailable, "500");
}

fn nonsense_is_an_error_and_the_same_each_time<B: Backend>() {
    let backend = B::start();
    let name = unique("kept");
    let reference = backend.put(&name, b"v", "none");
    let (client, front) = (backend.client(), &backend.setup().front);
    client.get(reference.clone()).unwrap();
    let page = format!("<html>{CANARY}</html>");
    let foreign = json!({ "status": CANARY, "data": CANARY, "error": CANARY });
    for reply in [
        Reply::new(200, page.clone()),
        Reply::new(404, page),
        Reply::json(200, foreign.clone()),
        Reply::json(404, foreign),
    ] {
        front.answer_all(reply);
        let search = json!({ "name": { "regexp": name } });
        for error in [client.get(reference.clone()).unwrap_err(), client.find(search).unwrap_err()] {
            assert!(error.class != NotFound && !error.message.contains(CANARY), "{error:?}");
        }
        assert_eq!(client.get(reference.clone()), client.get(reference.clone()));
    }
}

fn throttling_is_waited_out_or_reported<B: Backend>() {
    let backend = B::start();
    let reference = backend.put(&unique("busy"), b"v", "none");
    let (client, front) = (backend.client(), &backend.setup().front);
    client.get(reference.clone()).unwrap();
    front.answer_next(2, B::throttled());
    assert_eq!(client.get(reference.clone()).unwrap(), "v");
    front.answer_all(B::throttled());
    assert_fails(client.get(reference.clone()), Throttled, "throttling");

    front.answer_next(1, B::throttled().header("retry-after", "120"));
    let before = front.seen().len();
    (0..3).for_each(|_| assert_fails(client.get(reference.clone()), Throttled, "throttling"));
    assert_eq!(front.seen().len(), before + 1, "nothing is sent while the server has asked for a pause");
}

fn a_hang_ends_at_the_deadline<B: Backend>() {
    let backend = B::start();
    let mut rig = backend.setup().rig.clone();
    rig.policy.request_timeout = Duration::from_millis(200);
    backend.setup().front.answer_all(Reply::hang());
    assert_fails(rig.connect(backend.setup().provider.clone()).get("any"), Unavailable, "no answer within 200ms");
}

fn reads_share_one_login_and_replace_it_once<B: Backend>() {
    let backend = B::start();
    let reference = remote(backend.put(&unique("shared"), b"v", "none"));
    let client = backend.client();
    let read_many = || {
        assert!(
            block_on(try_join_all((0..10).map(|_| client.read(&reference)))).unwrap().iter().all(|value| value == b"v")
        );
        client.calls("")
    };
    let first = read_many();
    assert!(first <= 11, "ten reads and a login took {first} requests");
    assert_eq!(read_many(), first + 10);
    backend.expire_logins();
    let third = read_many();
    assert!((first + 21..=first + 31).contains(&third), "{first}, then {third}");
    assert_eq!(read_many(), third + 10);
}

fn find_gives_every_match_or_fails<B: Backend>() {
    let (backend, prefix, team) = (B::start(), unique("many"), unique("team"));
    let names: Vec<_> = (0..B::OVER_A_PAGE).map(|index| format!("{prefix}-{index:03}")).collect();
    for (index, name) in names.iter().enumerate() {
        backend.put(name, format!("of-{name}").as_bytes(), &if index < 3 { team.clone() } else { format!("{team}-b") });
    }
    backend.put(&format!("other-{prefix}"), b"x", "none");
    let (client, front) = (backend.client(), &backend.setup().front);
    client.validate().unwrap();
    let (search, before) = (json!({ "name": { "regexp": format!("^/?{prefix}-") } }), front.seen().len());
    let Value::Object(found) = client.find(search.clone()).unwrap() else { unreachable!() };
    let requests = front.seen().len() - before;
    assert_eq!(found.keys().collect::<Vec<_>>(), names.iter().collect::<Vec<_>>());
    assert!(found.iter().all(|(name, value)| value.as_str().unwrap().contains(&format!("of-{name}"))));
    assert_eq!(client.names(json!({ "name": { "regexp": "^matches-nothing$" } })), [""; 0]);
    assert_fails(client.find(json!({ "name": { "regexp": "(" } })), Misconfigured, "find.name.regexp");
    if B::FINDS_BY_TAGS {
        assert_eq!(client.names(json!({ "tags": { "team": team } })), names[..3]);
    }

    // The first page, the second, and the last read.
    for failing in [0, 1, requests - 1] {
        let mut count = 0..;
        front.intercept(move |_| (count.next() == Some(failing)).then(|| Reply::new(400, CANARY)));
        assert_fails(client.find(search.clone()), Misconfigured, "400");
    }
}

macro_rules! suite {
    ($name:ident: $backend:ty, and $($more:ident),*) => {
        mod $name {
            use super::*;
            suite!(@tests $backend: values_arrive_byte_for_byte, json_gives_properties_and_members,
                only_a_certain_absence_is_not_found, throttling_is_waited_out_or_reported, a_hang_ends_at_the_deadline
                $(, $more)*);
        }
    };
    ($name:ident: $backend:ty) => {
        suite!($name: $backend, and nonsense_is_an_error_and_the_same_each_time,
            reads_share_one_login_and_replace_it_once, find_gives_every_match_or_fails);
    };
    (@tests $backend:ty: $($test:ident),*) => {
        $(#[test] fn $test() { super::$test::<$backend>() })*
    };
}

suite!(vault: backends::vault::Vault);
suite!(vault_v1: backends::vault::VaultV1);
suite!(openbao: backends::vault::OpenBao);
suite!(kubernetes: backends::kubernetes::Kubernetes);
suite!(secrets_manager: backends::aws::SecretsManager);
suite!(parameter_store: backends::aws::ParameterStore);
suite!(gcp: backends::gcp::Gcp);
suite!(azure: backends::azure::Azure);
// A webhook has no login and no listing, and any body is a value.
suite!(webhook: backends::webhook::Webhook, and);
