//! What replay agrees with, reports and passes over.

use bursar_decisions::{
    Facts, Id, Machine, Need, Settings, Span, Step,
    store::{Effect, Outcome, Store, Validation},
};
use bursar_history::{
    Filter,
    replay::{Observer, Options, Report, Trace, replay},
};
use serde::{Deserialize, Serialize};

use crate::script::{START, Script};

/// A build in which a store is also looked at a minute after each step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Restless(Store);

impl Machine for Restless {
    type Effect = Effect;
    type Outcome = Outcome;

    fn needs(object: &Id, facts: &Facts, settings: &Settings) -> Vec<Need> {
        Store::needs(object, facts, settings)
    }

    fn absorb(&mut self, step: &mut Step<'_, Effect>, outcome: Outcome) {
        self.0.absorb(step, outcome);
    }

    fn decide(&mut self, step: &mut Step<'_, Effect>) {
        self.0.decide(step);
        step.wake_at(step.now + Span::minutes(1));
    }
}

fn run(script: &Script) -> Report {
    replay(script, &Options::default(), &mut ()).unwrap()
}

/// Decisions, divergences and skipped steps.
fn counts(script: &Script) -> (u64, u64, u64) {
    let report = run(script);
    (report.decisions, report.divergences, report.skipped)
}

/// Records 3 to 6 are steps, 7 to 9 a checkpoint, and 10 to 13 steps.
fn around_a_checkpoint() -> Script {
    let mut script = Script::new();
    let mut store = script.store::<Store>("vault");
    script.revalidate(&mut store);
    script.checkpoint(&[&store]);
    script.revalidate(&mut store);
    script.revalidate(&mut store);
    script
}

#[test]
fn same_rules_agree() {
    let report = run(&around_a_checkpoint());
    assert_eq!((report.inputs, report.decisions, report.divergences, report.skipped), (8, 8, 0, 0));
}

#[test]
fn last_checkpoint_alone_agrees() {
    let mut script = around_a_checkpoint();
    script.records.drain(..6);
    assert_eq!(counts(&script), (4, 0, 0));
}

#[test]
fn changed_rule_diverges_once_and_only_for_its_object() {
    let mut script = Script::new();
    let (mut changed, mut same) = (script.store::<Restless>("changed"), script.store::<Store>("same"));
    script.revalidate(&mut changed);
    script.revalidate(&mut same);
    assert_eq!(counts(&script), (5, 1, 3));
    let divergence = &run(&script).details[0];
    assert_eq!((divergence.seq, divergence.object.to_string()), (3, "SecretStore team/changed".into()));
    assert!(divergence.difference.contains("\n-Wake(\n"), "{}", divergence.difference);
}

#[test]
fn diverged_object_resumes_at_its_checkpoint() {
    let mut script = Script::new();
    // The epoch names the default, and the store is decided with another interval.
    script.settings.store_interval = Span::minutes(4);
    let mut store = script.store::<Store>("vault");
    script.revalidate(&mut store);
    script.checkpoint(&[&store]);
    script.revalidate(&mut store);
    assert_eq!(counts(&script), (4, 1, 2));
}

#[test]
fn objects_are_unknown_from_a_gap_to_their_checkpoint() {
    let mut script = around_a_checkpoint();
    script.records.remove(3);
    assert_eq!(counts(&script), (5, 0, 2));
    assert_eq!(run(&script).gaps, 1);
}

#[test]
fn log_that_begins_midway_waits_for_a_checkpoint() {
    let mut script = around_a_checkpoint();
    script.records.drain(..4);
    assert_eq!(counts(&script), (4, 0, 2));
}

#[test]
fn restart_brings_its_own_settings() {
    let mut script = around_a_checkpoint();
    script.settings.store_interval = Span::minutes(1);
    script.epoch();
    script.store::<Store>("vault");
    assert_eq!(counts(&script), (10, 0, 0));
}

#[test]
fn state_goes_with_its_object() {
    let mut script = Script::new();
    let mut store = script.store::<Store>("vault");
    let gone = store.own(None);
    script.step(&mut store, vec![gone]);
    script.step(&mut store, vec![bursar_decisions::Input::Outcome(Outcome::Validated(Validation::Valid))]);
    assert_eq!(counts(&script), (3, 0, 1));
}

#[test]
fn record_that_does_not_decode_is_damage_and_no_divergence() {
    let mut script = around_a_checkpoint();
    script.records[2].1.truncate(40);
    let report = run(&script);
    assert_eq!((report.decisions, report.divergences, report.skipped), (4, 0, 3));
    assert!(report.damage[0].contains("at record 3"), "{:?}", report.damage);
}

#[test]
fn one_object_is_traced_up_to_a_time() {
    struct Seen(Vec<Trace>);
    impl Observer for Seen {
        fn step(&mut self, trace: Trace) {
            self.0.push(trace);
        }
    }
    let mut script = around_a_checkpoint();
    script.store::<Store>("other");
    let filter = Filter::parse("ss/vault", Some("team")).unwrap();
    let (options, mut seen) =
        (Options { filter, until: Some(START + Span::minutes(5)), trace: true }, Seen(Vec::new()));
    replay(&script, &options, &mut seen).unwrap();
    assert_eq!(seen.0.iter().map(|trace| trace.seq).collect::<Vec<_>>(), [3, 4, 5, 6]);
    let timer = &seen.0[2];
    assert_eq!(timer.inputs, ["Timer"]);
    assert!(timer.state.contains("validating: Some") && timer.effects[0].starts_with("Run(Refresh, Validate"));
}
