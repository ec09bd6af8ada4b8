//! What every provider that can write must do, run against each backend.

mod distorted;
mod particular;
mod writable;

use std::sync::Arc;

use bursar_api::{SecretValue, push_secret::UpdatePolicy};
use bursar_providers::{ErrorClass::*, Mode, Part, Push, Pushed, Remote, Removed, Result, Source};
use bursar_testbed::block_on;
use futures::future::try_join_all;
use serde_json::{Value, json};

use self::{distorted::no_answer_causes_a_panic_or_is_quoted, writable::Writable};
use crate::{
    backends,
    support::{CANARY, Client, assert_fails, unique},
};

fn remote(key: &str) -> Remote {
    Remote { key: key.into(), secret_key: "k".into(), ..Remote::default() }
}

/// A push of `value` as the key `k`: to a property, or with no property as the whole secret's bytes.
fn push(key: &str, property: &str, value: impl AsRef<[u8]>) -> Push {
    let source = Source { data: [("k".into(), SecretValue::new(value.as_ref()))].into(), ..Source::default() };
    let part = Part { property: property.into(), secret_key: "k".into(), source: Arc::new(source) };
    Push { remote: remote(key), parts: vec![part], update: UpdatePolicy::Replace }
}

/// A push of all of a Secret whose only key is `k`.
fn whole(key: &str, value: &str) -> Push {
    let mut push = push(key, "", value);
    push.parts[0].secret_key.clear();
    push
}

fn with_spec(mut push: Push, spec: Value) -> Push {
    let envelope =
        json!({ "apiVersion": "kubernetes.external-secrets.io/v1alpha1", "kind": "PushSecretMetadata", "spec": spec });
    push.remote.metadata = Some(envelope);
    push
}

fn if_not_exists(push: Push) -> Push {
    Push { update: UpdatePolicy::IfNotExists, ..push }
}

impl Client {
    fn attempt(&self, push: &Push, mode: Mode) -> Result<Pushed> {
        block_on(self.provider.writer()?.push(push, mode)).map(|pushed| pushed[0])
    }

    fn push(&self, push: Push) -> Result<Pushed> {
        self.attempt(&push, Mode::Write)
    }

    fn remove(&self, key: &str, property: &str) -> Result<Removed> {
        block_on(self.provider.writer()?.remove(&remote(key), &[property.into()]))
    }
}

fn a_secret_is_written_when_it_differs_and_can_come_back_after_deletion<B: Writable>() {
    let (backend, key) = (B::writable(), &unique("pushed"));
    let client = backend.client();
    let of = |value| {
        B::WHOLE_AS_TEXT
            .map_or_else(|| whole(key, value), |option| with_spec(whole(key, value), json!({ option: true })))
    };
    let stored = || client.extract(key.as_str()).map(|members| members["k"].clone());
    let awkward = " pä$$\"wörd\" <&>\\ \u{1f511}\r\n";

    assert_eq!(client.attempt(&of(awkward), Mode::Rehearse), Ok(Pushed::Written));
    assert_fails(stored(), NotFound, "");
    assert_eq!([client.push(of(awkward)), client.push(of(awkward))], [Ok(Pushed::Written), Ok(Pushed::Unchanged)]);
    assert_eq!((client.push(if_not_exists(of("other"))), stored()), (Ok(Pushed::Spared), Ok(json!(awkward))));
    assert_eq!((client.push(of("second")), stored()), (Ok(Pushed::Written), Ok(json!("second"))));

    assert_eq!(client.remove(key, ""), Ok(Removed::Deleted));
    assert_fails(stored(), NotFound, "");
    assert!(client.remove(key, "").is_ok());
    assert_eq!(client.remove(&unique("never"), ""), Ok(Removed::Absent));
    assert_eq!((client.push(of("third")), stored()), (Ok(Pushed::Written), Ok(json!("third"))));
    assert_eq!(client.remove(key, ""), Ok(Removed::Deleted));
    assert_eq!((client.push(if_not_exists(of("fourth"))), stored()), (Ok(Pushed::Written), Ok(json!("fourth"))));
}

fn a_secret_that_is_not_ours_is_neither_overwritten_nor_deleted<B: Writable>() {
    let (backend, key) = (B::writable(), &unique("theirs"));
    let (client, theirs) = (backend.client(), backend.put(key, br#"{"value":"theirs"}"#, "other"));
    for mode in [Mode::Rehearse, Mode::Write] {
        for push in [whole(key, CANARY), push(key, "value", CANARY)] {
            assert_fails(client.attempt(&push, mode), Unowned, "managed-by=external-secrets");
        }
    }
    assert_eq!(client.push(if_not_exists(whole(key, CANARY))), Ok(Pushed::Spared));
    assert_eq!([client.remove(key, ""), client.remove(key, "value")], [Ok(Removed::Spared), Ok(Removed::Spared)]);
    assert_eq!(client.get(theirs).unwrap(), r#"{"value":"theirs"}"#);
}

fn properties_are_pushed_side_by_side_and_deleted_one_by_one<B: Writable>() {
    let (backend, key) = (B::writable(), &unique("shared"));
    let (client, names) = (backend.client(), ["a", "b", "c", "d"]);
    let (writer, pushes) = (client.provider.writer().unwrap(), names.map(|name| push(key, name, name)));
    block_on(try_join_all(pushes.iter().map(|push| writer.push(push, Mode::Write)))).unwrap();
    let get = |property: &str| client.get(json!({ "key": key, "property": property }));
    assert_eq!(names.map(|name| get(name).unwrap()), names);

    let pushed = [push(key, "a", "a"), if_not_exists(push(key, "a", "other")), if_not_exists(push(key, "e", "e"))];
    assert_eq!(pushed.map(|push| client.push(push).unwrap()), [Pushed::Unchanged, Pushed::Spared, Pushed::Written]);
    assert_eq!([client.remove(key, "e"), client.remove(key, "e")], [Ok(Removed::Deleted), Ok(Removed::Absent)]);
    for name in names {
        assert_eq!((get(name).unwrap(), client.remove(key, name)), (name.into(), Ok(Removed::Deleted)));
    }
    assert_fails(get("a"), NotFound, "");
}

fn entries_that_would_overwrite_each_other_are_refused<B: Writable>() {
    let backend = B::writable();
    let mut both = push("key", "a", "1");
    both.parts.extend(push("key", "b", "2").parts);
    assert_fails(backend.client().push(both), Unsupported, "no properties");
}

macro_rules! suite {
    ($name:ident: $backend:ty, $more:ident) => {
        mod $name {
            use super::*;
            suite!(@tests $backend: a_secret_is_written_when_it_differs_and_can_come_back_after_deletion,
                a_secret_that_is_not_ours_is_neither_overwritten_nor_deleted, no_answer_causes_a_panic_or_is_quoted, $more);
        }
    };
    (@tests $backend:ty: $($test:ident),*) => {
        $(#[test] fn $test() { super::$test::<$backend>() })*
    };
}

suite!(vault: backends::vault::Vault, properties_are_pushed_side_by_side_and_deleted_one_by_one);
suite!(vault_v1: backends::vault::VaultV1, properties_are_pushed_side_by_side_and_deleted_one_by_one);
suite!(kubernetes: backends::kubernetes::Kubernetes, properties_are_pushed_side_by_side_and_deleted_one_by_one);
suite!(secrets_manager: backends::aws::SecretsManager, properties_are_pushed_side_by_side_and_deleted_one_by_one);
suite!(gcp: backends::gcp::Gcp, properties_are_pushed_side_by_side_and_deleted_one_by_one);
suite!(parameter_store: backends::aws::ParameterStore, entries_that_would_overwrite_each_other_are_refused);
suite!(azure: backends::azure::Azure, entries_that_would_overwrite_each_other_are_refused);
