//! How explain and the overview read a log: folding, the past, restarts, and a daemon's window.

use bursar_decisions::{
    Actor, Cause, Failure, Input, Span,
    store::{Outcome, Store, Validation},
};
use bursar_history::{
    Explanation, Health, Question, Records, Unanswered, explain,
    overview::{Books, Search},
    seek,
};
use bursar_storage::{Log, Mark};

use crate::script::{Played, START, Script};

fn question(name: &str) -> Question {
    Question { kind: Actor::SecretStore, namespace: None, name: name.into(), at: None, all: false }
}

fn ask(records: &dyn Records, question: &Question) -> Explanation {
    explain(records, question, None).unwrap()
}

fn refusal(records: &dyn Records, question: &Question) -> String {
    match explain(records, question, None) {
        Err(Unanswered::Unknown(why)) => why,
        other => panic!("{other:?}"),
    }
}

fn history(explanation: &Explanation) -> Vec<(&str, u64)> {
    explanation.history.iter().map(|entry| (&*entry.text, entry.count)).collect()
}

fn deny(script: &mut Script, store: &mut Played<Store>) {
    script.now = script.now + Span::minutes(5);
    script.step(store, vec![Input::Timer]);
    let denied = Validation::Invalid(Failure::new(Cause::Denied, "permission denied"));
    script.step(store, vec![Input::Outcome(Outcome::Validated(denied))]);
}

#[test]
fn identical_validations_fold_into_one_line_across_a_checkpoint() {
    let mut script = Script::new();
    let mut store = script.store::<Store>("vault");
    script.checkpoint(&[&store]);
    (0..40).for_each(|_| script.revalidate(&mut store));
    deny(&mut script, &mut store);
    assert_eq!(history(&ask(&script, &question("vault"))), [("Validated", 41), ("Failed: permission denied", 1)]);
}

#[test]
fn past_is_explained_as_it_stood() {
    let mut script = Script::new();
    let mut store = script.store::<Store>("vault");
    deny(&mut script, &mut store);
    script.revalidate(&mut store);
    let at = |minutes| ask(&script, &Question { at: Some(START + Span::minutes(minutes)), ..question("vault") });
    assert_eq!(at(7).diagnosis.unwrap().cause, "unable to validate store: permission denied");
    assert_eq!((at(4).diagnosis, at(10).diagnosis), (None, None));
    let before = Question { at: Some(START - Span::SECOND), ..question("vault") };
    assert!(refusal(&script, &before).starts_with("the log holds no records up to "));
}

#[test]
fn object_that_was_deleted_or_is_missed_after_a_restart_is_gone() {
    let mut script = Script::new();
    let (mut deleted, _) = (script.store::<Store>("deleted"), script.store::<Store>("missed"));
    let gone = deleted.own(None);
    script.step(&mut deleted, vec![gone]);
    script.epoch();
    for (name, words) in [("deleted", "was deleted at"), ("missed", "has not been seen since")] {
        let explanation = ask(&script, &question(name));
        assert!(explanation.health == Health::Gone && explanation.summary.contains(words), "{explanation:?}");
    }
}

#[test]
fn gap_is_shown_and_makes_the_answer_doubtful_until_a_checkpoint() {
    let mut script = Script::new();
    let mut store = script.store::<Store>("vault");
    script.revalidate(&mut store);
    script.checkpoint(&[&store]);
    script.records.remove(4);
    let healed = ask(&script, &question("vault"));
    assert!(healed.remarks.is_empty() && healed.history[1].text.starts_with("Records are missing"), "{healed:?}");
    script.records.truncate(5);
    assert!(ask(&script, &question("vault")).remarks[0].contains("may be out of date"));
}

#[test]
fn misspelt_name_suggests_near_ones() {
    let mut script = Script::new();
    for name in ["vault", "vault-eu", "aws"] {
        script.store::<Store>(name);
    }
    assert!(refusal(&script, &question("valut")).ends_with("did you mean SecretStore team/vault?"));
    assert!(refusal(&script, &question("vault-")).ends_with("team/vault or SecretStore team/vault-eu?"));
    let elsewhere = Question { namespace: Some("other".into()), ..question("aws") };
    assert!(refusal(&script, &elsewhere).ends_with("in namespace \"other\"; did you mean SecretStore team/aws?"));
    let other_kind = Question { kind: Actor::ClusterSecretStore, ..question("aws") };
    assert!(refusal(&script, &other_kind).ends_with("did you mean SecretStore team/aws?"));
}

#[test]
fn overview_of_ten_thousand_objects_counts_all_and_lists_the_worst() {
    let mut script = Script::new();
    let mut stores: Vec<_> = (0..10_000).map(|n| script.store::<Store>(&format!("store-{n}"))).collect();
    script.checkpoint(&stores.iter().collect::<Vec<_>>());
    stores[9000..9003].iter_mut().for_each(|store| deny(&mut script, store));
    stores.iter_mut().take(8000).for_each(|store| script.revalidate(store));
    let folder = tempfile::tempdir().unwrap();
    let log = Log::open(folder.path(), Default::default()).unwrap();
    for (_, record) in &script.records {
        log.append(Mark::Plain, record);
    }
    bursar_testbed::block_on(log.committed(log.next_seq() - 1));

    let books = Books::open(&log).unwrap();
    let overview = books.overview(&Search::default(), script.now);
    assert_eq!((overview.matching, overview.rows.len()), (10_000, 200));
    assert_eq!((&*overview.troubles[0].topic, overview.troubles[0].count), ("A provider refuses access", 3));
    assert_eq!(&*overview.rows[0].object.key.name, "store-9000");
    let search = Search { text: "DENIED 9002".into(), ..Search::default() };
    assert_eq!(books.overview(&search, script.now).matching, 1);

    // The last validation is 8,000 rounds of two records after the first.
    let found = seek(&log, script.now);
    assert!(found.start > 1 && found.contains(&(log.next_seq() - 2)), "{found:?}");
    let then = Question { at: Some(START + Span::minutes(20)), ..question("store-9001") };
    assert_eq!(ask(&log, &then).health, Health::Failing);
}
