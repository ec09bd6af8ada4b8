//! Appending, reading and retention while nothing goes wrong.

use std::{assert_matches, thread};

use bursar_storage::MAX_RECORD_BYTES;
use bursar_testbed::eventually;
use tempfile::tempdir;

use super::*;

#[test]
fn records_of_any_size_come_back_and_numbers_continue_after_reopening() {
    let dir = tempdir().unwrap();
    for round in 0..3 {
        let log = Log::open(dir.path(), Options::default()).unwrap();
        assert_eq!(log.next_seq(), round * 5 + 1);
        for len in [0, 1, 7000, 600_000, 40] {
            append(&log, Mark::Plain, len);
        }
    }
    let log = Log::open(dir.path(), Options::default()).unwrap();
    for from in 0..18 {
        assert_eq!(intact(&log, from), Vec::from_iter(from.max(1)..=15));
    }
    let blobs = generations(dir.path()).into_iter().flat_map(|path| fs::read_dir(path.join("blobs")).unwrap());
    assert_eq!(blobs.count(), 0, "sled never syncs blob files");
}

#[test]
fn a_record_that_nobody_waits_for_is_committed_too() {
    let dir = tempdir().unwrap();
    let log = Log::open(dir.path(), Options::default()).unwrap();
    append(&log, Mark::Plain, 10);
    eventually("the lazy commit", || intact(&log, 0) == [1]);
}

#[test]
fn a_visitor_can_stop_the_scan() {
    let dir = tempdir().unwrap();
    let log = Log::open(dir.path(), small_generations()).unwrap();
    fill(&log, 500);
    let scanned = log.scan(10, |seq, _| if seq == 12 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) });
    assert_eq!(scanned.unwrap(), Scanned { records: 3, damage: Vec::new() });
}

#[test]
fn retention_bounds_the_folder_but_keeps_the_newest_complete_checkpoint() {
    let dir = tempdir().unwrap();
    let options = Options { retention_bytes: 2 << 20, ..Options::default() };
    let log = Log::open(dir.path(), options.clone()).unwrap();
    fill(&log, 3000);
    assert!(log.stats().stored_bytes <= options.retention_bytes);
    assert!(intact(&log, 0)[0] > 1);

    let complete = append(&log, Mark::CheckpointBegin, 10);
    fill(&log, 200);
    append(&log, Mark::CheckpointEnd, 10);
    fill(&log, 200);
    append(&log, Mark::CheckpointBegin, 10);
    log.append(Mark::Plain, &vec![0; MAX_RECORD_BYTES + 1]);
    append(&log, Mark::CheckpointEnd, 10);
    log.close();

    let log = Log::open(dir.path(), options.clone()).unwrap();
    append(&log, Mark::CheckpointBegin, 10);
    fill(&log, 3000);
    assert!(log.stats().stored_bytes > options.retention_bytes);
    assert!(intact(&log, 0).contains(&complete), "neither the one with a gap nor the unfinished one replaces it");

    let newer = append(&log, Mark::CheckpointBegin, 10);
    append(&log, Mark::CheckpointEnd, 10);
    fill(&log, 1);
    let kept = intact(&log, 0);
    assert!(kept.contains(&newer) && !kept.contains(&complete));
    assert!(log.stats().stored_bytes <= options.retention_bytes);
}

#[test]
fn checkpoints_that_are_written_when_asked_for_keep_the_retention_if_any_can() {
    for (checkpoint, fits) in [(200, true), (2000, false)] {
        let dir = tempdir().unwrap();
        let options = Options { retention_bytes: 4 << 20, ..Options::default() };
        let log = Log::open(dir.path(), options.clone()).unwrap();
        let (mut checkpoints, mut peak, rounds) = (0, 0, 200);
        for _ in 0..rounds {
            fill(&log, 50);
            if log.stats().wants_checkpoint {
                append(&log, Mark::CheckpointBegin, 10);
                fill(&log, checkpoint);
                peak = peak.max(log.stats().stored_bytes);
                append(&log, Mark::CheckpointEnd, 10);
                fill(&log, 1);
                checkpoints += 1;
            }
        }
        assert_eq!(peak <= options.retention_bytes, fits, "{peak}");
        assert!((2..=1 + 2 * rounds * 50 / checkpoint).contains(&checkpoints), "{checkpoints}");
    }
}

#[test]
fn readers_see_every_committed_record_while_the_log_rotates() {
    let dir = tempdir().unwrap();
    let log = Log::open(dir.path(), small_generations()).unwrap();
    let follow = || {
        let mut next = 1;
        eventually("the reader to catch up", || {
            let seen = intact(&log, next);
            assert_eq!(seen, Vec::from_iter(next..next + seen.len() as u64));
            next += seen.len() as u64;
            next > 1000
        });
        assert_eq!(intact(&log, 0).len(), 1000);
    };
    thread::scope(|scope| {
        (0..3).for_each(|_| _ = scope.spawn(follow));
        (0..50).for_each(|_| _ = fill(&log, 20));
    });
    assert!(generations(dir.path()).len() > 5);
}

#[test]
fn reading_a_stopped_folder_changes_nothing_in_it() {
    let dir = tempdir().unwrap();
    fill(&Log::open(dir.path(), small_generations()).unwrap(), 400);
    let contents = || {
        let files = generations(dir.path()).into_iter().flat_map(|path| fs::read_dir(path).unwrap());
        Vec::from_iter(files.map(|file| file.unwrap().path()).map(|path| (fs::read(&path).ok(), path)))
    };
    let before = contents();
    let (seen, scanned) = numbers(|visit| Log::read_folder(dir.path())?.scan(0, visit));
    assert_eq!((seen, scanned.damage), (Vec::from_iter(1..=400), Vec::new()));
    assert!(before == contents());
}

#[test]
fn a_folder_that_is_locked_foreign_or_newer_is_refused_as_such() {
    let dir = tempdir().unwrap();
    assert_matches!(Log::read_folder(dir.path()).err(), Some(Error::NotALog(_)));
    let log = Log::open(dir.path(), Options::default()).unwrap();
    assert_matches!(Log::open(dir.path(), Options::default()).err(), Some(Error::Locked(_)));
    assert_matches!(Log::read_folder(dir.path()).err(), Some(Error::Locked(_)));
    log.close();
    fs::rename(dir.path().join("format-1"), dir.path().join("format-2")).unwrap();
    assert_matches!(Log::open(dir.path(), Options::default()).err(), Some(Error::NewerFormat(2)));
    assert_matches!(Log::read_folder(dir.path()).err(), Some(Error::NewerFormat(2)));
}

#[test]
fn a_discarding_log_numbers_records_and_keeps_none() {
    let log = Log::discard();
    assert_eq!(fill(&log, 3), 3);
    assert_eq!(intact(&log, 0), [0; 0]);
    assert!(log.stats().healthy && log.stats().dropped_records == 0);
}
