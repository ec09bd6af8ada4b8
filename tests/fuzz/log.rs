//! Reading a log that is damaged: in its frames, or in records whose checksums hold.

use std::{io, ops::ControlFlow};

use bursar_decisions::{Seq, Time};
use bursar_history::{
    Error, Export, Question, Records, Visit, explain, listing,
    overview::{Books, Search},
    replay,
};
use bursar_storage::Scanned;
use rand::RngExt;

use crate::fuzz;

const EXPORT: &[u8] = include_bytes!("../fixtures/log-format-1/export");
/// Small numbers are variants and lengths. `é` is two bytes above 127.
const PIECES: &str = "\0§\u{1}§\u{2}§\u{3}§\u{7f}§é";

struct Held(Vec<(Seq, Vec<u8>)>);

impl Records for Held {
    fn scan(&self, from: Seq, visit: Visit<'_>) -> Result<Scanned, Error> {
        let _ = self.0.iter().filter(|(seq, _)| *seq >= from).try_for_each(|(seq, record)| visit(*seq, record));
        Ok(Scanned::default())
    }
}

/// Less the few that are large only to bring a checkpoint about.
fn small_records(export: &[u8]) -> Result<(Held, Scanned), Error> {
    let mut records = Vec::new();
    let scanned = Export(|_| io::Result::Ok(export)).scan(0, &mut |seq, record| {
        records.extend((record.len() < 10_000).then(|| (seq, record.to_vec())));
        ControlFlow::Continue(())
    })?;
    Ok((Held(records), scanned))
}

#[test]
fn damaged_export_gives_only_records_that_were_written() {
    let Held(written) = small_records(EXPORT).unwrap().0;
    fuzz(300, PIECES, |mutator| {
        let Ok((Held(read), scanned)) = small_records(&mutator.mutate(EXPORT)) else { return false };
        assert!(written.starts_with(&read) && (read == written || !scanned.damage.is_empty()));
        !read.is_empty()
    });
}

#[test]
fn damaged_record_is_reported_or_can_be_listed_replayed_and_explained() {
    let all = small_records(EXPORT).unwrap().0;
    let mut objects = Vec::new();
    let note = |record: &bursar_history::Record<'_>| {
        objects.push(record.object().map(|(actor, key)| (actor, key.clone())));
        Ok(ControlFlow::Continue(()))
    };
    assert!(bursar_history::read(&all, 0, note).unwrap().is_empty());
    fuzz(1000, PIECES, |mutator| {
        // One object's records, numbered anew, among those that belong to none.
        let object = mutator.pick(&objects);
        let own = all.0.iter().zip(&objects).filter(|(_, other)| other.is_none() || *other == object);
        let mut records = Held((1..).zip(own.map(|((_, record), _)| record.clone())).collect());
        let victim = mutator.random.random_range(0..records.0.len());
        let record = &mut records.0[victim].1;
        if *mutator.pick(&[true, false]) {
            *record = mutator.mutate(record);
        } else {
            // bincode's marks for longer numbers, and the greatest of those.
            let (at, width) =
                (mutator.random.random_range(0..record.len()), *mutator.pick(&[(251, 2), (252, 4), (253, 8)]));
            let replaced = match record[at] {
                mark @ 251..=253 => 1 + (2 << (mark - 251)),
                _ => 1,
            };
            record.splice(
                at..record.len().min(at + replaced),
                [vec![width.0], vec![*mutator.pick(&[254, 255]); width.1]].concat(),
            );
            mutator.made.push(record.clone());
        }

        let options = listing::Options { checkpoints: true, detail: true, ..Default::default() };
        let print = |line| {
            drop(serde_json::to_string(&line));
            ControlFlow::Continue(())
        };
        listing::list(&records, 0, &options, print).unwrap();
        Books::open(&records).unwrap().overview(&Search::default(), Time::from_seconds(1 << 31));
        if let Some((kind, key)) = object {
            let question = Question { kind: *kind, namespace: None, name: key.name.to_string(), at: None, all: true };
            drop(explain(&records, &question, None));
        }
        replay::replay(&records, &replay::Options { trace: true, ..Default::default() }, &mut ())
            .unwrap()
            .damage
            .is_empty()
    });
}
