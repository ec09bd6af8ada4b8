//! Seeded mutation fuzzing of every parser that bursar has of its own. A debug build also catches overflow.
//!
//! Each target makes a fixed number of runs, or runs for `BURSAR_TEST_FUZZ_SECONDS`. `BURSAR_TEST_FUZZ_SEED` picks other inputs.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail the test")]

mod log;
mod parsers;
mod targets;
mod templates;

use std::{
    env,
    panic::{self, AssertUnwindSafe},
    time::{Duration, Instant},
};

use bstr::ByteSlice;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

/// One run's source of inputs. It remembers them, for the report of a failure.
struct Mutator<'a> {
    random: StdRng,
    pieces: &'a [&'a [u8]],
    made: Vec<Vec<u8>>,
}

impl Mutator<'_> {
    fn pick<'t, T>(&mut self, items: &'t [T]) -> &'t T {
        items.choose(&mut self.random).unwrap()
    }

    fn mutate(&mut self, text: &[u8]) -> Vec<u8> {
        let (random, mut text) = (&mut self.random, text.to_vec());
        for _ in 0..[1, 1, 2, 5][random.random_range(0..4)] {
            let at = random.random_range(0..=text.len());
            let end = (at + random.random_range(0..6)).min(text.len());
            let other = self.pieces.choose(random).copied().unwrap_or_default();
            let (end, insert) = match random.random_range(0..20) {
                0 => (text.len(), Vec::new()),
                1 => (at, other[..other.len().min(12)].repeat(random.random_range(0..600))),
                2..5 => (end, Vec::new()),
                5..8 => ((at + 1).min(text.len()), vec![random.random()]),
                8..12 => (end, other.to_vec()),
                _ => (at, other.to_vec()),
            };
            text.splice(at..end, insert);
        }
        self.made.push(text.clone());
        text
    }

    /// One of `samples`, damaged.
    fn text(&mut self, samples: &[&str]) -> String {
        let sample = self.pick(samples);
        String::from_utf8_lossy(&self.mutate(sample.as_bytes())).into_owned()
    }
}

/// Calls `target` until it panics. It says whether its input was accepted, and some must be and some must not: a
/// target that gets no further than the first check proves nothing. `pieces` are inserted, and separated by `§`.
fn fuzz(runs: u64, pieces: &str, mut target: impl FnMut(&mut Mutator<'_>) -> bool) {
    let number = |name| env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let (length, seed) =
        (number("BURSAR_TEST_FUZZ_SECONDS").map(Duration::from_secs), number("BURSAR_TEST_FUZZ_SEED").unwrap_or(1));
    let pieces: Vec<_> = pieces.split('§').map(str::as_bytes).collect();
    let mut mutator = Mutator { random: StdRng::seed_from_u64(seed), pieces: &pieces, made: Vec::new() };
    let (start, mut run, mut accepted) = (Instant::now(), 0, 0);
    while run < runs || length.is_some_and(|length| start.elapsed() < length) {
        mutator.made.clear();
        let Ok(is_accepted) = panic::catch_unwind(AssertUnwindSafe(|| target(&mut mutator))) else {
            panic!("run {run} of seed {seed}: {:?}", Vec::from_iter(mutator.made.iter().map(|made| made.as_bstr())));
        };
        (run, accepted) = (run + 1, accepted + u64::from(is_accepted));
    }
    println!("{run} inputs in {:?}, of which {accepted} were accepted", start.elapsed());
    assert!(0 < accepted && accepted < run);
}
