//! The rules of the trust machines, with no runtime.

use std::sync::Arc;

use super::{
    bundle::{self, Bundle, Content, Effect, Kind, Outcome, Plan, Status, Target},
    *,
};
use crate::{
    Action, Cause, Fact, Failure, Fingerprint, Id, Input, Key, Machine, Source, State, Time,
    object::{Controller, Meta, Referent},
    record,
};

struct Rig<M: Machine> {
    state: State<M>,
    object: Id,
    now: Time,
}

impl<M: Machine> Rig<M> {
    fn new(object: Id) -> Self {
        Self { state: State::default(), object, now: Time::from_seconds(1_000_000_000) }
    }

    fn step(&mut self, inputs: Vec<Input<M>>) -> Vec<Action<M::Effect>> {
        self.state.step(&self.object, &crate::Settings::default(), self.now, inputs)
    }
}

fn told<M: Machine>(id: Id, fact: Fact) -> Input<M> {
    Input::Fact { id, fact: Some(fact), cause: None }
}

fn meta(version: u64) -> Meta {
    Meta { uid: "uid".into(), version, ..Meta::default() }
}

fn effects<E>(actions: Vec<Action<E>>) -> Vec<E> {
    actions
        .into_iter()
        .filter_map(|action| if let Action::Run(_, effect) = action { Some(effect) } else { None })
        .collect()
}

const STAMP: Fingerprint = Fingerprint([1; 12]);

/// A Bundle whose content has just been built, and the writes that it starts.
fn built(namespaces: usize) -> (Rig<Bundle>, Vec<Effect>) {
    let mut rig = Rig::new(Source::Bundle.at(Key::cluster("cas")));
    let plan = Plan {
        spec: STAMP.into(),
        sources: Vec::new(),
        lookups: Vec::new(),
        targets: vec![Kind::ConfigMap],
        namespaces: Default::default(),
    };
    let view = bundle::View { meta: meta(1), plan: Ok(plan), status: Status::default() };
    let namespace = |index| Source::Namespace.at(Key::cluster(format!("team-{index}")));
    let facts = (0..namespaces).map(|index| told(namespace(index), Fact::Referent(Arc::new(Referent::default()))));
    rig.step(facts.chain([told(rig.object.clone(), Fact::Bundle(Arc::new(view)))]).collect());
    let content =
        Content { bodies: vec![(Kind::ConfigMap, STAMP.into())], certificates: Vec::new(), default_cas: None };
    let started = effects(rig.step(vec![Input::Outcome(Outcome::Built(Ok(Arc::new(content))))]));
    (rig, started)
}

#[test]
fn thousand_targets_take_one_small_step_each_and_a_failing_one_stops_no_other() {
    let (mut rig, mut running) = built(1000);
    let (mut writes, mut reported) = (0, None);
    while let Some(effect) = running.pop() {
        assert!(running.len() < 32);
        let (kind, namespace) = match effect {
            Effect::Write { kind, namespace, over: None, .. } => (kind, namespace),
            Effect::WriteStatus { status, .. } => {
                reported = status.synced;
                continue;
            }
            other => panic!("{other:?}"),
        };
        writes += 1;
        let result =
            if namespace.starts_with("team-99") { Err(Failure::new(Cause::Forbidden, "quota")) } else { Ok(()) };
        let controller = Some(Controller { uid: "uid".into(), ..Controller::default() });
        let target = Target { meta: meta(2), bundle: Some("cas".into()), controller, stamp: STAMP };
        let stored = told(kind.target(&namespace, &rig.object), Fact::BundleTarget(Arc::new(target)));
        let mut inputs = Vec::from_iter(result.is_ok().then_some(stored));
        inputs.push(Input::Outcome(Outcome::Delivered { kind, namespace, result }));
        let (actions, mut bytes) = (rig.step(inputs.clone()), Vec::new());
        record::encode(&(inputs, &actions), &mut bytes);
        assert!(bytes.len() < 400, "a step took {} bytes", bytes.len());
        running.extend(effects(actions));
    }
    assert_eq!(writes, 1000);
    assert_eq!(
        &*reported.unwrap().message,
        "Failed to sync bundle ConfigMap to namespace \"team-99\": quota (and 10 more)"
    );
    rig.now = rig.state.timer.unwrap().at;
    assert_eq!(effects(rig.step(vec![Input::Timer])).len(), 11);
}

#[test]
fn write_that_does_not_stick_is_repeated_only_after_a_back_off() {
    let (mut rig, started) = built(1);
    let outcome = Outcome::Delivered { kind: Kind::ConfigMap, namespace: "team-0".into(), result: Ok(()) };
    assert!(!effects(rig.step(vec![Input::Outcome(outcome)])).contains(&started[0]));
    rig.now = rig.state.timer.unwrap().at;
    assert_eq!(effects(rig.step(vec![Input::Timer])), started);
}

#[test]
fn a_fight_over_a_target_is_paced() {
    let (mut rig, _) = built(1);
    let (id, began) = (Kind::ConfigMap.target(&"team-0".into(), &rig.object), rig.now);
    let target = |version, stamp| {
        let controller = Some(Controller { uid: "uid".into(), ..Controller::default() });
        let target = Target { meta: meta(version), bundle: Some("cas".into()), controller, stamp };
        told(id.clone(), Fact::BundleTarget(Arc::new(target)))
    };
    let writes = |actions| effects(actions).iter().any(|effect| matches!(effect, Effect::Write { .. }));
    let mut waits = Vec::new();
    for round in 1..=7 {
        let outcome = Outcome::Delivered { kind: Kind::ConfigMap, namespace: "team-0".into(), result: Ok(()) };
        rig.step(vec![target(2 * round, STAMP), Input::Outcome(outcome)]);
        if !writes(rig.step(vec![target(2 * round + 1, Fingerprint::default())])) {
            rig.now = rig.state.timer.unwrap().at;
            assert!(writes(rig.step(vec![Input::Timer])));
        }
        waits.push((rig.now - began).0 / Span::SECOND.0);
    }
    assert_eq!(waits, [0, 0, 0, 0, 0, 1, 3]);
}

fn cluster_bundle(version: u64, certificates: Vec<Certificate>) -> View {
    let listing = Listing { version, signer: None, labels: Default::default(), anchors: Ok(STAMP.into()) };
    View { meta: meta(version), listing: Arc::new(listing), certificates }
}

#[test]
fn catalog_changes_only_when_every_message_has_arrived() {
    let mut rig = Rig::<TrustBundle>::new(Source::TrustBundle.at(Key::default()));
    for version in [1, 2] {
        let view = cluster_bundle(version, Vec::new());
        let watched =
            told(Source::ClusterTrustBundle.at(Key::cluster("a")), Fact::ClusterTrustBundle(view.clone().into()));
        assert_eq!(rig.step(vec![watched]), []);
        let message = told(Source::TrustListing.at(Key::cluster("a")), Fact::TrustListing(view.listing.clone()));
        let catalog = Fact::TrustCatalog(Arc::new(Catalog(Ok([("a".into(), view.listing)].into()))));
        assert_eq!(rig.step(vec![message]), [Action::Publish(rig.object.clone(), Some(catalog))]);
    }
}

#[test]
fn anchor_is_warned_of_once_before_it_expires_and_once_after() {
    let mut rig = Rig::<ClusterBundle>::new(Source::ClusterTrustBundle.at(Key::cluster("a")));
    let not_after = rig.now + Span::minutes(100 * 24 * 60);
    let view = cluster_bundle(1, vec![Certificate { digest: "00".into(), subject: "CN=a".into(), not_after }]);
    let reasons = |actions: Vec<Action<Never>>| {
        let events =
            actions.into_iter().filter_map(|it| if let Action::Event(event) = it { Some(event) } else { None });
        events.map(|event| event.reason.to_string()).collect::<String>()
    };
    assert_eq!(reasons(rig.step(vec![told(rig.object.clone(), Fact::ClusterTrustBundle(view.into()))])), "");
    for (days_left, reason) in [(30, "AnchorExpiring"), (0, "AnchorExpired")] {
        rig.now = rig.state.timer.unwrap().at;
        assert_eq!(rig.now, not_after + Span::SECOND - Span::minutes(days_left * 24 * 60));
        assert_eq!(reasons(rig.step(vec![Input::Timer])), reason);
        assert_eq!(reasons(rig.step(Vec::new())), "");
    }
    assert_eq!(rig.state.timer, None);
}
