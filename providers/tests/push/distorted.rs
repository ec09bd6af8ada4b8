//! A tenant chooses the server, so any answer may have any shape.

use rand::prelude::*;

use super::*;
use crate::support::server::Reply;

/// `BURSAR_TEST_DISTORTIONS` asks for more.
const ROUNDS: u64 = 30;

/// Puts something else in the place of one part of `value`.
fn distort(value: &mut Value, dice: &mut StdRng) {
    let stop = dice.random_ratio(1, 5);
    let inner = match value {
        Value::Object(members) if !stop => members.values_mut().choose(dice),
        Value::Array(items) if !stop => items.iter_mut().choose(dice),
        _ => None,
    };
    if let Some(inner) = inner {
        return distort(inner, dice);
    }
    // serde reads a struct from a list of its fields, too.
    let listed = value.as_object().into_iter().flat_map(|members| members.values().cloned()).take(1).collect();
    let others = [json!(null), json!(CANARY), json!(CANARY), json!(u64::MAX), json!(-1), json!([]), json!({}), listed];
    *value = others.into_iter().choose(dice).unwrap();
}

pub fn no_answer_causes_a_panic_or_is_quoted<B: Writable>() {
    let rounds = std::env::var("BURSAR_TEST_DISTORTIONS").map_or(ROUNDS, |text| text.parse().unwrap());
    let (backend, mut failures) = (B::writable(), 0);
    for seed in 0..rounds {
        let (key, front) = (&unique("distorted"), &backend.setup().front);
        front.rewrite(|reply| reply);
        backend.client().push(whole(key, "first")).unwrap();
        let mut dice = StdRng::seed_from_u64(seed);
        front.rewrite(move |reply| match serde_json::from_slice(&reply.body) {
            Ok(mut body) if dice.random_bool(0.5) => {
                distort(&mut body, &mut dice);
                Reply { body: body.to_string().into(), ..reply }
            }
            _ => reply,
        });
        let client = backend.client();
        let errors = [
            client.validate().err(),
            client.extract(key.as_str()).err(),
            client.get(json!({ "key": key, "metadataPolicy": "Fetch" })).err(),
            client.find(json!({ "name": { "regexp": key } })).err(),
            client.push(push(key, "a", "second")).err(),
            client.remove(key, "a").err(),
            client.push(whole(key, "third")).err(),
            client.remove(key, "").err(),
        ];
        for error in errors.iter().flatten() {
            assert!(!error.message.contains(CANARY), "seed {seed}: {error:?}");
            failures += 1;
        }
    }
    assert!(failures > 0, "nothing was distorted");
}
