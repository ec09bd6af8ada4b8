//! Making, rotating and losing signing keys.

use std::assert_matches;

use super::*;

fn one_domain(mut world: World) -> World {
    world.add("a", "https://a.com", None);
    world.settle();
    world
}

#[test]
fn a_key_is_published_before_it_signs_and_kept_until_its_tokens_have_expired() {
    let mut world = one_domain(World::new());
    let (first, signer) = (world.stored_keys("a").active.kid, world.board[&verdict_of(&"a".into())].clone());
    let mut after = |span: Span| {
        world.wait(span);
        let keys = world.stored_keys("a");
        assert_eq!(world.served()["a"].keys, Some(keys.sealed));
        (keys.active.kid == first, keys.next.is_some(), keys.retired.len())
    };
    let almost = |span: Span| Span(span.0 - 1);
    assert_eq!([almost(Span(DAY.0 * 29)), Span(1)].map(&mut after), [(true, false, 0), (true, true, 0)]);
    assert_eq!([almost(DAY), Span(1)].map(&mut after), [(true, true, 0), (false, false, 1)]);
    assert_eq!([DAY, almost(Span::minutes(10)), Span(1)].map(&mut after).map(|(.., retired)| retired), [1, 1, 0]);

    assert_eq!(world.status_writes.len(), 1);
    let serving = |fact: &Fact| fact.issuer_verdict().unwrap().serving.clone();
    assert_eq!(serving(&world.board[&verdict_of(&"a".into())]), serving(&signer), "a rotation must wake no store");
}

#[test]
fn an_overdue_rotation_or_a_new_algorithm_still_gives_full_notice() {
    for (algorithm, downtime) in [(Algorithm::RS256, Span(DAY.0 * 100)), (Algorithm::ES256, Span::ZERO)] {
        let mut world = one_domain(World::new());
        let first = world.stored_keys("a").active;
        (world.now, world.settings.issuers.algorithm) = (world.now + downtime, algorithm);
        world.restart();
        let Keys { active, next, .. } = world.stored_keys("a");
        assert_eq!((active, next.clone().unwrap().algorithm), (first, algorithm));
        world.wait(DAY);
        assert_eq!(world.stored_keys("a").active.kid, next.unwrap().kid);
    }
}

#[test]
fn damaged_keys_are_reported_and_never_replaced_until_their_secret_is_deleted() {
    let mut world = one_domain(World::new());
    let good = world.served()["a"].keys.clone();
    world.touch_secret("a-jwks");
    world.keys.insert(id("a").key, Err(Failure::new(Cause::Content, "damaged")));
    world.wait(Span(DAY.0 * 100));
    assert_eq!(world.says("a", "SigningKeysValid"), (Some(false), "damaged; the keys that were last read stay in use"));
    assert!(world.keys[&id("a").key].is_err() && world.served()["a"].keys == good);

    world.remove_secret("a-jwks");
    world.settle();
    assert_eq!(world.served()["a"].keys, Some(world.stored_keys("a").sealed));
    assert_eq!(world.says("a", "Ready").0, Some(true));
    assert!(world.events.iter().any(|(_, event)| &*event.reason == "SigningKeysLost"));
}

#[test]
fn a_standby_serves_the_leaders_keys_though_its_own_writes_never_end() {
    let mut world = one_domain(World { standby: true, ..World::new() });
    let key = id("a").key;
    assert_eq!(world.held[&key], domain::Effect::CreateKeys(Algorithm::RS256));

    world.perform(&key, domain::Effect::CreateKeys(Algorithm::RS256));
    world.settle();
    for change in [KeyChange::Announce(Algorithm::RS256), KeyChange::Promote] {
        assert_matches!(world.held[&key], domain::Effect::WriteStatus { .. });
        world.perform(&key, domain::Effect::ChangeKeys { from: world.stored_keys("a"), change });
        world.settle();
        assert_eq!(world.served()["a"].keys, Some(world.stored_keys("a").sealed));
    }
}

#[test]
fn a_replica_that_starts_serves_nothing_until_an_outage_lets_it_read_keys_and_certificates() {
    let (outage, key, secret) =
        (Failure::new(Cause::Unavailable, "down"), id("a").key, "bursar-default-tls-certificate");
    let mut world = one_domain(World::new());
    let keys = world.keys.insert(key.clone(), Err(outage.clone())).unwrap();
    let certificate = world.certificates.insert(secret.into(), Err(outage)).unwrap();
    world.restart();
    assert_eq!(world.swaps, []);
    world.keys.insert(key, keys);
    world.wait(Span::minutes(1));
    assert_eq!(world.swaps, []);
    world.certificates.insert(secret.into(), certificate);
    world.wait(Span::minutes(1));
    assert!(world.swaps.len() == 1 && world.served()["a"].keys.is_some() && world.shown("").is_some());
}

#[test]
fn rotation_waits_while_the_published_set_is_full() {
    let mut world = World::new();
    world.settings.issuers.overlap = Span(DAY.0 * 10_000);
    let mut world = one_domain(world);
    (0..250).for_each(|_| world.wait(Span(DAY.0 * 30)));
    let keys = world.stored_keys("a");
    assert_eq!((keys.retired.len(), keys.next), (99, None));
}
