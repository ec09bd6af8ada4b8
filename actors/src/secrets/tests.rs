//! The rules of stores and ExternalSecrets, with no runtime: manifests go through the doors into a machine, and
//! the effects are compared.

use std::{assert_matches, sync::Arc};

use bursar_decisions::{
    Action, Cause, Fact, Failure, Id, Input, Key, Machine, Settings, Source, Span, State, Time,
    external_secret::{Effect, ExternalSecret, Fetched, Outcome, Product, Rendered, Why},
    store::{self, Store, Validation},
};
use serde_json::{Value, json};

use super::markers;
use crate::{doors::Doorway, shell::Keyring, sources};

const SYNCED: Time = Time::from_seconds(1_800_000_000); // 08:00 UTC

struct Rig<M> {
    own: Id,
    state: State<M>,
    now: Time,
    keyring: Arc<Keyring>,
    version: u64,
}

fn id(source: Source, name: &str) -> Id {
    source.at(Key::new("ns", name))
}

impl<M: Machine> Rig<M> {
    fn new(own: Id) -> Self {
        Self { own, state: State::default(), now: SYNCED, keyring: Arc::new(Keyring::throwaway()), version: 0 }
    }

    fn fact(&mut self, id: Id, mut object: Value) -> Input<M> {
        self.version += 1;
        let defaults = json!({"uid": id.key.name, "generation": 1, "resourceVersion": self.version.to_string()});
        for (field, value) in defaults.as_object().unwrap() {
            if object["metadata"][field].is_null() {
                object["metadata"][field] = value.clone();
            }
        }
        let doorway = Doorway { id: &id, now: self.now, keyring: &self.keyring, server_url: "" };
        let fact = sources::door(&id.source).unwrap()(&doorway, object.to_string().as_bytes()).unwrap();
        Input::Fact { id, fact: Some(fact), cause: None }
    }

    fn step(&mut self, inputs: Vec<Input<M>>) -> Vec<Action<M::Effect>> {
        let actions = self.state.step(&self.own, &Settings::default(), self.now, inputs);
        let mut resumed = State::<M>::default();
        assert_eq!(resumed.step(&self.own, &Settings::default(), self.now, self.state.checkpoint()), []);
        assert_eq!(resumed, self.state, "a checkpoint must rebuild the state");
        actions
    }

    fn effects(&mut self, inputs: Vec<Input<M>>) -> Vec<M::Effect> {
        let effect = |action| if let Action::Run(_, effect) = action { Some(effect) } else { None };
        self.step(inputs).into_iter().filter_map(effect).collect()
    }
}

fn fake_store() -> Value {
    json!({"spec": {"provider": {"fake": {"data": []}}}})
}

/// The store and its verdict, as its own machine gives them.
fn validated_store(rig: &mut Rig<ExternalSecret>, generation: i64, result: Validation) -> Vec<Input<ExternalSecret>> {
    let mut store = Rig::<Store>::new(id(Source::SecretStore, "store"));
    let mut object = fake_store();
    object["metadata"]["generation"] = generation.into();
    let seen = store.fact(store.own.clone(), object.clone());
    store.step(vec![seen]);
    store.step(vec![Input::Outcome(store::Outcome::Validated(result))]);
    let verdicts =
        store.state.published.into_iter().map(|(id, fact)| Input::Fact { id, fact: Some(fact), cause: None });
    verdicts.chain([rig.fact(store.own, object)]).collect()
}

/// An ExternalSecret whose generation 1 was synced at [`SYNCED`].
fn synced(mut spec: Value, generation: i64) -> Value {
    spec["secretStoreRef"] = json!({"name": "store"});
    spec["dataFrom"] = json!([{"extract": {"key": "k"}}]);
    let version = markers::resource_version(1, &Default::default(), &Default::default());
    let ready = json!({"type": "Ready", "status": "True", "reason": "SecretSynced", "message": "secret synced"});
    let status = json!({"refreshTime": SYNCED.to_string(), "syncedResourceVersion": version, "conditions": [ready]});
    json!({"metadata": {"generation": generation}, "spec": spec, "status": status})
}

fn secret(value: &str) -> Value {
    let hash = markers::data_hash([(&"foo".to_string(), &b"bar"[..])]);
    json!({"metadata": {"labels": {markers::MANAGED: "true"}, "annotations": {markers::DATA_HASH: hash}}, "data": {"foo": value}})
}

fn started(object: Value, target: Option<Value>, after: Span) -> (Rig<ExternalSecret>, Vec<Effect>) {
    let mut rig = Rig::new(id(Source::ExternalSecret, "app"));
    rig.now = SYNCED + after;
    let mut inputs = validated_store(&mut rig, 1, Validation::Valid);
    inputs.push(rig.fact(rig.own.clone(), object));
    inputs.extend(target.map(|target| rig.fact(id(Source::TargetSecret, "app"), target)));
    let effects = rig.effects(inputs);
    (rig, effects)
}

fn why(effects: &[Effect]) -> Option<Why> {
    match effects {
        [] => None,
        [Effect::Fetch(fetch)] => Some(fetch.why.clone()),
        other => panic!("{other:?}"),
    }
}

fn fetched(result: Result<Product, Cause>) -> Vec<Input<ExternalSecret>> {
    let fetched = |product| Arc::new(Fetched { product, ..Fetched::default() });
    vec![Input::Outcome(Outcome::Fetched(result.map(fetched).map_err(|cause| Failure::new(cause, "because"))))]
}

#[test]
fn refresh_policy_and_windows_say_when_the_provider_is_read() {
    let window =
        |kind| json!({"syncWindows": {"kind": kind, "windows": [{"schedule": "0 10 * * *", "duration": "1h"}]}});
    for (spec, generation, minutes, expected, wakes_after) in [
        (json!({}), 1, 59, None, Some(60)),
        (json!({}), 1, 60, Some(Why::Interval), None),
        (json!({}), 1, -5, Some(Why::Interval), None),
        (json!({}), 2, 1, Some(Why::Edited), None),
        (json!({"refreshInterval": "0"}), 2, 999, None, None),
        (json!({"refreshPolicy": "CreatedOnce"}), 2, 999, None, None),
        (json!({"refreshPolicy": "OnChange"}), 1, 999, None, None),
        (json!({"refreshPolicy": "OnChange"}), 2, 1, Some(Why::Edited), None),
        (window("allow"), 1, 90, None, Some(120)),
        (window("allow"), 1, 120, Some(Why::Interval), None),
        (window("allow"), 2, 90, Some(Why::Edited), None),
        (window("deny"), 1, 90, Some(Why::Interval), None),
        (window("deny"), 1, 150, None, Some(180)),
    ] {
        let (rig, effects) = started(synced(spec.clone(), generation), Some(secret("YmFy")), Span::minutes(minutes));
        let timer = rig.state.timer.map(|timer| (timer.at - SYNCED).0 / Span::minutes(1).0);
        assert_eq!(
            (why(&effects), timer),
            (expected, wakes_after),
            "{spec} at generation {generation} after {minutes}m"
        );
    }
}

#[test]
fn damaged_target_is_looked_at_live_under_any_policy_but_orphan() {
    for target in [None, Some(secret("ZWRpdGVk"))] {
        let (_, effects) = started(synced(json!({"refreshPolicy": "CreatedOnce"}), 1), target.clone(), Span::SECOND);
        assert_matches!(effects[..], [Effect::Inspect { .. }]);
        let (_, effects) = started(synced(json!({"target": {"creationPolicy": "Orphan"}}), 1), target, Span::SECOND);
        assert_eq!(effects, []);
    }
}

#[test]
fn changed_store_wakes_only_what_its_policy_allows() {
    for (policy, expected) in [("Periodic", Some(Why::SourceChanged)), ("OnChange", None), ("CreatedOnce", None)] {
        let (mut rig, _) = started(synced(json!({"refreshPolicy": policy}), 1), Some(secret("YmFy")), Span::SECOND);
        let inputs = validated_store(&mut rig, 2, Validation::Valid);
        assert_eq!(why(&rig.effects(inputs)), expected, "{policy}");
    }
}

#[test]
fn cohort_is_brought_forward_unless_it_has_only_just_synced() {
    for (after, expected) in [(Span::ZERO, None), (Span::minutes(10), Some(Why::Joined))] {
        let (mut rig, _) = started(synced(json!({}), 1), Some(secret("YmFy")), after);
        assert!(rig.state.timer.unwrap().cohort.is_some());
        assert_eq!(why(&rig.effects(vec![Input::Joined])), expected);
    }
}

#[test]
fn failed_fetch_backs_off_leaves_the_target_and_is_reported_once() {
    let (mut rig, _) = started(synced(json!({}), 1), Some(secret("YmFy")), Span::minutes(60));
    let effects = rig.effects(fetched(Err(Cause::Unavailable)));
    let [Effect::WriteStatus { status, .. }] = &effects[..] else { panic!("{effects:?}") };
    let mut reported = synced(json!({}), 1);
    reported["status"]["conditions"][0] = crate::shell::Api::condition("Ready", status.ready.as_ref().unwrap());
    let seen = rig.fact(rig.own.clone(), reported);
    assert_eq!(rig.effects(vec![seen, Input::Outcome(Outcome::StatusWritten(Ok(())))]), []);
    for wait in [1, 2, 4, 8, 16, 32, 64, 128, 256, 420, 420] {
        assert_eq!(rig.state.timer.unwrap().at - rig.now, Span::seconds(wait));
        rig.now = rig.now + Span::seconds(wait);
        assert_eq!(why(&rig.effects(vec![Input::Timer])), Some(Why::Retry));
        assert_eq!(rig.effects(fetched(Err(Cause::Unavailable))), []);
    }
    let fixed = validated_store(&mut rig, 2, Validation::Valid);
    assert_eq!(why(&rig.effects(fixed)), Some(Why::Retry), "a fixed store does not wait for the back-off");
}

#[test]
fn edit_cancels_the_queued_read_and_a_replaced_object_gets_no_stale_write() {
    let (mut rig, _) = started(synced(json!({}), 1), Some(secret("YmFy")), Span::minutes(60));
    let edited = rig.fact(rig.own.clone(), synced(json!({}), 2));
    let actions = rig.step(vec![edited]);
    assert_matches!(&actions[..], [Action::Cancel, Action::Run(_, Effect::Fetch(fetch))] if fetch.why == Why::Edited);

    let mut replacement = synced(json!({}), 1);
    (replacement["metadata"]["uid"], replacement["status"]) = ("another".into(), json!({}));
    let mut inputs = vec![rig.fact(rig.own.clone(), replacement)];
    inputs.extend(fetched(Ok(Product::Rendered(Rendered { content: Default::default(), stamped: false }))));
    assert_eq!(why(&rig.effects(inputs)), Some(Why::New));
}

#[test]
fn damage_to_a_shared_target_is_looked_into_although_another_writer_hashed_over_it() {
    for (seen_meanwhile, looks) in [("YmFy", false), ("eA==", true)] {
        let object = synced(json!({"target": {"creationPolicy": "Merge"}}), 1);
        let (mut rig, _) = started(object, Some(secret("YmFy")), Span::minutes(60));
        let (target, reporting) = (id(Source::TargetSecret, "app"), rig.effects(fetched(Ok(Product::Unchanged))));
        assert_matches!(reporting[..], [Effect::WriteStatus { .. }]);
        for value in [seen_meanwhile, "YmFy"] {
            let version = rig.fact(target.clone(), secret(value));
            assert_eq!(rig.effects(vec![version]), []);
        }
        let mut object = synced(json!({"target": {"creationPolicy": "Merge"}}), 1);
        object["status"]["refreshTime"] = rig.now.to_string().into();
        let inputs = vec![rig.fact(rig.own.clone(), object), Input::Outcome(Outcome::StatusWritten(Ok(())))];
        assert_eq!(matches!(rig.effects(inputs)[..], [Effect::Inspect { .. }]), looks);
    }
}

#[test]
fn hash_that_was_renewed_over_a_change_speaks_only_for_the_writers_that_it_names() {
    for (policy, checked_by, looks) in [
        ("Merge", None, false),
        ("Merge", Some("app,other"), false),
        ("Merge", Some("apple,other"), true),
        ("CreateOrMerge", Some(""), true),
        ("Owner", Some("other"), false),
    ] {
        let mut target = secret("YmFy");
        checked_by.inspect(|names| target["metadata"]["annotations"][markers::CHECKED_BY] = (*names).into());
        let mut object = synced(json!({"refreshPolicy": "OnChange", "target": {"creationPolicy": policy}}), 1);
        let (_, effects) = started(object.clone(), Some(target.clone()), Span::minutes(1));
        assert_eq!(matches!(effects[..], [Effect::Inspect { .. }]), looks, "{policy} {checked_by:?}: {effects:?}");

        object["status"]["conditions"][0]["message"] = "secret retained due to DeletionPolicy=Retain".into();
        assert_eq!(started(object, Some(target), Span::minutes(1)).1, []);
    }
}

#[test]
fn edit_does_not_cancel_a_write_to_the_object_itself() {
    let object = |generation, finalizers: &[&str]| {
        let mut object = synced(json!({"target": {"deletionPolicy": "Delete"}}), generation);
        object["metadata"]["finalizers"] = json!(finalizers);
        object
    };
    let (mut rig, _) = started(object(1, &[super::spec::FINALIZER]), Some(secret("YmFy")), Span::minutes(60));
    let stripped = rig.fact(rig.own.clone(), object(1, &[]));
    assert_matches!(rig.effects(vec![stripped])[..], [Effect::SetFinalizer { .. }]);
    let edited = rig.fact(rig.own.clone(), object(2, &[super::spec::FINALIZER]));
    assert_eq!(rig.step(vec![edited]), []);
    assert_eq!(why(&rig.effects(vec![Input::Outcome(Outcome::FinalizerSet(Ok(())))])), Some(Why::Edited));
}

#[test]
fn store_that_was_deleted_or_replaced_gets_no_status_from_an_earlier_validation() {
    for replaced in [false, true] {
        let mut rig = Rig::<Store>::new(id(Source::SecretStore, "store"));
        let seen = rig.fact(rig.own.clone(), fake_store());
        assert_matches!(rig.effects(vec![seen])[..], [store::Effect::Validate(_)]);
        let mut successor = fake_store();
        successor["metadata"]["uid"] = "another".into();
        let change = match replaced {
            true => rig.fact(rig.own.clone(), successor),
            false => Input::Fact { id: rig.own.clone(), fact: None::<Fact>, cause: None },
        };
        let effects = rig.effects(vec![change, Input::Outcome(store::Outcome::Validated(Validation::Valid))]);
        assert!(effects.iter().all(|effect| matches!(effect, store::Effect::Validate(_))), "{effects:?}");
        assert_eq!(effects.len(), usize::from(replaced));
        assert!(rig.state.published.is_empty());
    }
}

#[test]
fn store_is_validated_at_its_interval_and_a_bad_interval_gets_a_condition() {
    for (interval, expected) in [
        (json!(0), Ok(300)),
        (json!(30), Ok(30)),
        (json!("2m"), Ok(120)),
        (json!("300"), Err(())),
        (json!(-1), Err(())),
    ] {
        let mut rig = Rig::<Store>::new(id(Source::SecretStore, "store"));
        let mut object = fake_store();
        object["spec"]["refreshInterval"] = interval.clone();
        let seen = rig.fact(rig.own.clone(), object);
        let result = match &rig.effects(vec![seen])[..] {
            [store::Effect::WriteStatus { status, .. }] => {
                assert!(
                    status.ready.as_ref().is_some_and(|ready| !ready.ok && ready.message.contains("refreshInterval"))
                );
                Err(())
            }
            _ => {
                rig.step(vec![Input::Outcome(store::Outcome::Validated(Validation::Valid))]);
                Ok((rig.state.timer.unwrap().at - rig.now).0 / Span::SECOND.0)
            }
        };
        assert_eq!(result, expected, "{interval}");
    }
}
