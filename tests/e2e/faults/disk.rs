//! The log's disk fills, its files are damaged, or its folder goes: syncing never stops.

use std::{
    fs::{self, File},
    io,
    process::Command,
};

use bursar_testbed::eventually;
use serde_json::Value;

use super::Load;
use crate::harness::{Scene, VAULT, after, bursar, http_get};

/// A mount in there needs no privilege, and ends with the process.
const OWN_MOUNTS: [&str; 4] = ["unshare", "--map-root-user", "--mount", "sh"];

fn metric(scene: &Scene, name: &str) -> u64 {
    let (_, metrics) = http_get(&format!("http://{}/metrics", scene.address("metrics").unwrap()));
    metrics.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok()).unwrap()
}

/// The running daemon's log, as far as it is there, must replay.
fn replay(scene: &Scene) -> Value {
    let from = format!("--from=http://{}", scene.address("admin").unwrap());
    let output = bursar().args(["replay", "-o", "json", &from]).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    assert_eq!(report["divergences"], 0, "{report}");
    report
}

fn sync_while_records_are_dropped(load: &mut Load<'_>) {
    let dropped = metric(load, "bursar_log_dropped_records_total");
    eventually("records to be dropped", || metric(load, "bursar_log_dropped_records_total") > dropped);
    load.turn();
    load.settle();
    assert_eq!(http_get(&format!("http://{}/healthz", load.address("live").unwrap())).0, 200);
}

#[test]
fn full_disk_costs_only_history() {
    let mut load = Load::new(Scene::new("full-disk"), &VAULT);
    let disk = load.scratch.path().join("disk");
    fs::create_dir(&disk).unwrap();
    // The election keeps a file in the folder. Its times are such that a busy machine ends no term.
    let election =
        ["--enable-leader-election", "--leader-election-lease-duration=1h", "--leader-election-renew-deadline=30m"];
    let command = load.command(disk.join("data"), &[&election[..], &["--loglevel=info"]].concat());
    let mount = format!("mount -t tmpfs -o size=8m tmpfs {}", disk.display());
    let tried = Command::new(OWN_MOUNTS[0]).args(&OWN_MOUNTS[1..]).args(["-c", &mount]).output();
    if !tried.is_ok_and(|tried| tried.status.success()) {
        eprintln!("no tmpfs can be mounted here, so a limit on the size of files stands in for the disk");
        load.launch(&after(&["sh"], "trap '' XFSZ && ulimit -f 128", &command));
        load.await_ready();
        return sync_while_records_are_dropped(&mut load);
    }

    // Full from the start, and then again while it runs.
    let prelude = format!("{mount} && ! cat /dev/zero >{}/filler", disk.display());
    load.launch(&after(&OWN_MOUNTS, &prelude, &command));
    load.await_ready();
    let filler = format!("/proc/{}/root{}/filler", load.daemon().id(), disk.display());
    for round in 0..2 {
        // The log gives up its ballast, so the disk is filled until that is gone too.
        eventually("the log to fail", || {
            let mut filler = File::options().append(true).create(true).open(&filler).unwrap();
            assert_eq!(io::copy(&mut io::repeat(0), &mut filler).unwrap_err().kind(), io::ErrorKind::StorageFull);
            metric(&load, "bursar_log_healthy") == 0
        });
        sync_while_records_are_dropped(&mut load);
        fs::remove_file(&filler).unwrap();
        eventually("the log to recover", || metric(&load, "bursar_log_healthy") == 1);
        load.turn();
        load.settle();
        let decided = replay(&load)["decisions"].as_u64();
        eventually(&format!("new steps to replay after round {round}"), || {
            replay(&load)["decisions"].as_u64() > decided
        });
    }
}

#[test]
fn damaged_generation_and_missing_folder_cost_only_history() {
    let mut load = Load::new(Scene::new("lost-history"), &VAULT);
    load.start(&[]);
    load.settle();
    load.stop();

    let generations = fs::read_dir(load.data_dir()).unwrap().map(|entry| entry.unwrap().path());
    let file = generations.map(|generation| generation.join("db")).find(|file| file.exists()).unwrap();
    let mut bytes = fs::read(&file).unwrap();
    bytes.iter_mut().skip(1000).step_by(97).for_each(|byte| *byte ^= 0x55);
    fs::write(&file, bytes).unwrap();
    load.turn();
    load.start(&[]);
    load.settle();
    assert!(load.daemon().output().contains("setting aside a damaged generation"));
    let report = replay(&load);
    assert!(report["decisions"].as_u64() > Some(0) && report["damage"][0].is_string(), "{report}");

    fs::rename(load.data_dir(), load.scratch.path().join("gone")).unwrap();
    fs::remove_dir_all(load.scratch.path().join("gone")).unwrap();
    load.turn();
    load.settle();
    eventually("the loss to show", || metric(&load, "bursar_log_healthy") == 0);
    load.stop();

    load.turn();
    load.start(&[]);
    load.settle();
    assert!(replay(&load)["decisions"].as_u64() > Some(0));
}
