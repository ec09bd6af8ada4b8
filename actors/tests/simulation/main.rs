//! All the machines together, on the in-process cluster and in virtual time, under faults that a seed decides.
//!
//! `BURSAR_TEST_SEEDS=0..100000` runs more seeds, and `BURSAR_TEST_SEEDS=17..18` one that failed, with a trace.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail the test")]

mod cluster;
mod outcome;
mod provider;
mod run;
mod safety;
mod user;
mod world;

use std::thread;

use parking_lot::Mutex;
use run::simulate;
use world::Bug;

#[test]
fn nothing_is_lost_or_leaked_and_everything_converges() {
    let seeds = std::env::var("BURSAR_TEST_SEEDS").unwrap_or("0..200".into());
    let (first, end) = seeds.split_once("..").expect("BURSAR_TEST_SEEDS is a range, such as 0..1000");
    let range: std::ops::Range<u64> = first.parse().unwrap()..end.parse().unwrap();
    let (is_single, range) = (range.end - range.start == 1, Mutex::new(range));
    let work = || {
        let trace =
            tracing_subscriber::fmt().with_env_filter("trace").without_time().with_target(false).with_ansi(false);
        let _tracing = is_single.then(|| tracing::subscriber::set_default(trace.finish()));
        let run = |seed| {
            simulate(seed, None).map(|trace| trace.len()).map_err(|violation| format!("seed {seed}: {violation}"))
        };
        std::iter::from_fn(|| range.lock().next()).map(run).collect::<Vec<_>>()
    };
    let results: Vec<_> = thread::scope(|scope| {
        let workers = Vec::from_iter((0..thread::available_parallelism().unwrap().get()).map(|_| scope.spawn(work)));
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    let steps: usize = results.iter().flatten().sum();
    let failures: Vec<_> = results.into_iter().filter_map(Result::err).collect();
    println!("seeds {seeds}: {steps} records, {} failures", failures.len());
    assert!(failures.is_empty() && steps > 0, "{}", failures[..failures.len().min(12)].join("\n"));
}

#[test]
fn a_seed_decides_every_step() {
    for seed in 0..10 {
        // At the same time, so that anything that two runs share shows.
        let (twin, trace) = (thread::spawn(move || simulate(seed, None)), simulate(seed, None));
        assert!(twin.join().unwrap() == trace, "seed {seed}");
    }
}

#[test]
fn planted_bugs_are_caught() {
    for (bug, expected) in [
        (Bug::UnconditionalWrites, "someone else's key"),
        (Bug::FailuresAreAbsence, "for no reason"),
        (Bug::NoStamps, "generated value"),
        (Bug::OneIdentityForAll, "another namespace"),
        (Bug::SilentWatches, "never settled"),
    ] {
        let caught =
            (0..2000).any(|seed| simulate(seed, Some(bug)).is_err_and(|violation| violation.contains(expected)));
        assert!(caught, "{bug:?} went unnoticed");
    }
}
