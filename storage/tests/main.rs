//! The log through its public interface, on a real file system.
#![expect(clippy::unwrap_used)]

mod exports;
mod failures;
mod records;

use std::{
    fs,
    ops::ControlFlow,
    path::{Path, PathBuf},
};

use bursar_storage::{Error, Log, Mark, Options, Scanned, Seq};
use bursar_testbed::block_on;

/// Bytes that do not compress, and that only this number gives.
fn content(seq: Seq, len: usize) -> Vec<u8> {
    let mut state = seq.wrapping_mul(0x9E37_79B9_7F4A_7C15) | 1;
    let next = |_| {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        state as u8
    };
    (0..len).map(next).collect()
}

fn append(log: &Log, mark: Mark, len: usize) -> Seq {
    log.append(mark, &content(log.next_seq(), len))
}

/// Commits `count` records of 1,000 bytes, and returns the last one's number.
fn fill(log: &Log, count: usize) -> Seq {
    let last = (0..count).map(|_| append(log, Mark::Plain, 1000)).max().unwrap();
    block_on(log.committed(last));
    last
}

fn small_generations() -> Options {
    Options { generation_bytes: 100_000, ..Options::default() }
}

type Visit<'a> = &'a mut dyn FnMut(Seq, &[u8]) -> ControlFlow<()>;

/// The numbers that `read` visits, having checked each record's content.
fn numbers(read: impl FnOnce(Visit) -> Result<Scanned, Error>) -> (Vec<Seq>, Scanned) {
    let mut seen = Vec::new();
    let scanned = read(&mut |seq, record| {
        assert!(record == content(seq, record.len()), "record {seq} differs");
        seen.push(seq);
        ControlFlow::Continue(())
    });
    let scanned = scanned.unwrap();
    assert_eq!(scanned.records, seen.len() as u64);
    assert!(seen.is_sorted_by(|a, b| a < b));
    (seen, scanned)
}

fn intact(log: &Log, from: Seq) -> Vec<Seq> {
    let (seen, scanned) = numbers(|visit| log.scan(from, visit));
    assert_eq!(scanned.damage, []);
    seen
}

fn generations(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> = entries.filter(|path| path.is_dir()).collect();
    paths.sort();
    paths
}
