//! Crashes, failing disks and damaged files.

use std::{env, process::Command, thread};

use bursar_testbed::{Process, eventually};
use tempfile::tempdir;

use super::*;

const CHILD_FOLDER: &str = "BURSAR_TEST_LOG_FOLDER";

/// Runs the current test again in a process of its own, after the shell commands in `setup`.
fn child(dir: &Path, setup: &str, output: &Path) -> Process {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("{setup} exec \"$@\""), "sh"]).arg(env::current_exe().unwrap());
    command.args(["--exact", "--nocapture", thread::current().name().unwrap()]).env(CHILD_FOLDER, dir);
    Process::spawn(&command, output)
}

#[test]
fn no_committed_record_is_lost_to_kill_9() {
    if let Some(dir) = env::var_os(CHILD_FOLDER) {
        let log = Log::open(dir, small_generations()).unwrap();
        for round in 0..=usize::MAX {
            append(&log, Mark::Plain, round % 7 * 5000);
            println!("\ncommitted {} ", fill(&log, 5));
        }
    }
    let dir = tempdir().unwrap();
    let folder = dir.path().join("log");
    for round in 1..=6 {
        let mut writer = child(&folder, "", &dir.path().join(format!("output-{round}")));
        eventually("some commits", || writer.output().matches("committed").count() > 2 * round);
        writer.kill();
        let output = writer.output();
        let mut acknowledged = output.lines().filter_map(|line| line.strip_prefix("committed ")?.strip_suffix(' '));
        let (seen, scanned) = numbers(|visit| Log::read_folder(&folder)?.scan(0, visit));
        assert_eq!(scanned.damage, []);
        assert!(seen.len() >= acknowledged.next_back().unwrap().parse().unwrap());
        assert_eq!(seen, Vec::from_iter(1..=seen.len() as u64));
    }
}

#[test]
fn writes_that_fail_cost_only_the_records_counted_as_dropped() {
    if let Some(dir) = env::var_os(CHILD_FOLDER) {
        let log = Log::open(dir, Options::default()).unwrap();
        let mut durable = Vec::new();
        eventually("the log to fail and recover twice", || {
            let dropped = log.stats().dropped_records;
            let last = fill(&log, 50);
            if log.stats().dropped_records == dropped {
                durable.extend(last - 49..=last);
            }
            log.stats().gaps >= 2 && durable.last() == Some(&last)
        });
        let seen = intact(&log, 0);
        assert!(durable.iter().all(|seq| seen.binary_search(seq).is_ok()));
        return assert!(log.stats().healthy);
    }
    let dir = tempdir().unwrap();
    // No file may grow past 512 KiB, or 1 MiB in shells with larger blocks.
    let mut writer = child(&dir.path().join("log"), "trap '' XFSZ; ulimit -f 1024;", &dir.path().join("output"));
    assert!(writer.wait().success() && writer.output().contains("1 passed"), "{}", writer.output());
}

#[test]
fn a_log_whose_folder_is_away_drops_records_and_recovers_by_itself() {
    let dir = tempdir().unwrap();
    let (folder, away) = (dir.path().join("log"), dir.path().join("away"));
    let log = Log::open(&folder, Options::default()).unwrap();
    fs::rename(&folder, &away).unwrap();
    fill(&log, 3);
    fill(&log, 2);
    let stats = log.stats();
    assert_eq!((stats.records, stats.dropped_records, stats.gaps, stats.healthy), (5, 5, 1, false));
    fs::rename(&away, &folder).unwrap();
    eventually("the log to recover", || log.stats().healthy);
    fill(&log, 2);
    assert_eq!(intact(&log, 0), [6, 7]);
}

#[test]
fn a_full_buffer_drops_records_and_skips_their_numbers() {
    let dir = tempdir().unwrap();
    let log = Log::open(dir.path(), Options { buffer_bytes: 100, ..Options::default() }).unwrap();
    eventually("the buffer to overflow", || {
        (0..100).for_each(|_| _ = append(&log, Mark::Plain, 60));
        log.stats().dropped_records > 0
    });
    log.close();
    let stats = log.stats();
    let (seen, scanned) = numbers(|visit| Log::read_folder(dir.path())?.scan(0, visit));
    assert_eq!(scanned.damage, [], "a gap is not damage");
    assert_eq!(seen.len() as u64, stats.records - stats.dropped_records);
}

fn overwrite_middle(generation: &Path) {
    let mut bytes = fs::read(generation.join("db")).unwrap();
    bytes[20_000..].fill(0x5A);
    fs::write(generation.join("db"), bytes).unwrap();
}

#[test]
fn a_damaged_generation_is_reported_and_stops_neither_writing_nor_reading() {
    let damages: [fn(&Path); 4] = [
        overwrite_middle,
        |generation| fs::write(generation.join("db"), content(1, 600_000)).unwrap(),
        |generation| fs::write(generation.join("db"), "").unwrap(),
        |generation| fs::write(generation.join("conf"), content(1, 60)).unwrap(),
    ];
    for (case, damage) in damages.into_iter().enumerate() {
        for victim in [1, 3] {
            let dir = tempdir().unwrap();
            let log = Log::open(dir.path(), small_generations()).unwrap();
            (0..47).for_each(|_| _ = fill(&log, 9));
            log.close();
            let paths = generations(dir.path());
            assert_eq!(paths.len(), 4);
            damage(&paths[victim]);

            let log = Log::open(dir.path(), small_generations()).unwrap();
            let last = fill(&log, 1);
            assert!(last > 423 && log.stats().healthy, "case {case}: no number is used twice");
            let (seen, scanned) = numbers(|visit| log.scan(0, visit));
            let first_missing = (1..).find(|seq| !seen.contains(seq)).unwrap();
            assert_eq!(Vec::from_iter(scanned.damage.iter().map(|damage| damage.at)), [first_missing], "case {case}");
            assert!(scanned.damage[0].cause.contains(paths[victim].to_str().unwrap()));
            assert_eq!(seen.last(), Some(&last));

            let mut export = Vec::new();
            log.export(0, &mut export).unwrap();
            let (exported, scanned) = numbers(|visit| bursar_storage::read_export(&export[..], visit));
            assert_eq!((exported, scanned.damage[0].at), (seen, first_missing), "an export does not hide damage");
        }
    }
}

#[test]
fn a_generation_that_was_deleted_is_reported() {
    let dir = tempdir().unwrap();
    fill(&Log::open(dir.path(), small_generations()).unwrap(), 400);
    fs::remove_dir_all(&generations(dir.path())[1]).unwrap();
    let (seen, scanned) = numbers(|visit| Log::read_folder(dir.path())?.scan(0, visit));
    assert_eq!((scanned.damage.len(), seen.last()), (1, Some(&400)));
}
