//! The rules that a real cluster shows only under load or with admission webhooks.

use std::assert_matches;

use super::*;
use crate::{
    Action, Input, State, Time,
    object::{Meta, Referent},
};

const TEMPLATE: Fingerprint = Fingerprint([1; 12]);

fn parent() -> Id {
    Source::ClusterExternalSecret.at(Key::cluster("shared"))
}

fn key() -> Key {
    Key::new("team-0", "shared")
}

fn fact(id: Id, fact: Fact) -> Input<FanOut> {
    Input::Fact { id, fact: Some(fact), cause: None }
}

fn cluster(namespaces: usize) -> Vec<Input<FanOut>> {
    let selectors = vec![Default::default()];
    let plan = Plan { name: "shared".into(), selectors, namespaces: Vec::new(), template: TEMPLATE.into() };
    let view = View { meta: Meta::default(), plan: Ok(plan), finalizer: Finalizer::Release, ready: None, listed: 0 };
    let team = |index| fact(namespace(&format!("team-{index}").into()), Fact::Referent(Referent::default().into()));
    (0..namespaces).map(team).chain([fact(parent(), Fact::FanOut(view.into()))]).collect()
}

fn child(content: Fingerprint) -> Input<FanOut> {
    let tags = vec!["shared".into(), parent_tag("ClusterExternalSecret", "shared")];
    let child = Child { meta: Meta::default(), tags, parent_uid: Some(Name::default()), content };
    fact(Source::ChildExternalSecret.at(key()), Fact::Child(child.into()))
}

fn ended(result: Result<Option<Fingerprint>, Failure>) -> Input<FanOut> {
    Input::Outcome(Outcome::Child { key: key(), template: TEMPLATE, result })
}

fn effects(state: &mut State<FanOut>, second: i64, inputs: Vec<Input<FanOut>>) -> Vec<Effect> {
    let actions = state.step(&parent(), &Settings::default(), Time::from_seconds(second), inputs).into_iter();
    actions.filter_map(|action| if let Action::Run(_, effect) = action { Some(effect) } else { None }).collect()
}

#[test]
fn a_thousand_namespaces_are_written_a_window_at_a_time() {
    let mut state = State::default();
    assert_eq!(effects(&mut state, 0, cluster(1000)).len(), WINDOW);
    assert_eq!(effects(&mut state, 0, vec![child(TEMPLATE), ended(Ok(Some(TEMPLATE)))]), []);
}

#[test]
fn what_admission_changed_stays_and_what_others_changed_is_put_back() {
    let (mut state, admitted) = (State::default(), Fingerprint([2; 12]));
    assert_eq!(effects(&mut state, 0, cluster(1)), [Effect::Create(key())]);
    let after = effects(&mut state, 0, vec![child(admitted), ended(Ok(Some(admitted)))]);
    assert_matches!(&after[..], [Effect::WriteStatus { ready, .. }] if ready.ok);
    assert_eq!(effects(&mut state, 3600, vec![Input::Timer]), []);
    assert_eq!(effects(&mut state, 3600, vec![child(Fingerprint([3; 12]))]), [Effect::Update(key())]);
}

#[test]
fn nothing_is_remembered_of_a_namespace_that_is_gone() {
    let (mut state, admitted) = (State::default(), Fingerprint([2; 12]));
    effects(&mut state, 0, cluster(1));
    effects(&mut state, 0, vec![child(admitted), ended(Ok(Some(admitted)))]);
    let others = state.facts.iter().filter(|(id, _)| **id != parent());
    let gone = others.map(|(id, _)| Input::Fact { id: id.clone(), fact: None, cause: None }).collect();
    effects(&mut state, 3600, gone);
    assert!(state.progress.attempts.is_empty());
}

#[test]
fn a_refused_child_is_named_in_the_condition_and_tried_again() {
    let mut state = State::default();
    effects(&mut state, 0, cluster(1));
    let after = effects(&mut state, 0, vec![ended(Err(Failure::new(Cause::Forbidden, "quota exceeded")))]);
    let [Effect::WriteStatus { ready, .. }] = &after[..] else { panic!("{after:?}") };
    assert_eq!((ready.ok, &*ready.message), (false, "one or more namespaces failed: team-0: quota exceeded"));
    assert_eq!(effects(&mut state, 1, vec![Input::Timer]), [Effect::Create(key())]);
}

#[test]
fn a_child_shares_reads_only_while_it_is_what_its_parent_asked_for() {
    let lineage = |content| Lineage { parent: "shared".into(), content };
    let (mut facts, at) = (Facts::default(), Time::from_seconds);
    let template = Template { content: TEMPLATE, since: at(100) };
    facts.set(&lineage(TEMPLATE).template(), Some(&Fact::ChildTemplate(template.into())));
    for (content, seen, expected) in [(TEMPLATE, 105, 100), (TEMPLATE, 900, 885), (Fingerprint([2; 12]), 105, 105)] {
        assert_eq!(lineage(content).not_before(at(seen), &facts), at(expected));
    }
}
