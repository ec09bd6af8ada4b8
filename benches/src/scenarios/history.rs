//! Reading a log at full retention: explain and the timeline page on the daemon, and replay against bare decoding.

use std::{
    fs::{self, File},
    hint::black_box,
    ops::ControlFlow,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use bursar_decisions::{Machine, Visitor, record::DecodeError};
use bursar_history::{Export, Record};
use bursar_testbed::{Process, Scratch, eventually_within, free_port};
use serde_json::{Value, json};

use crate::{
    Bench,
    contender::{await_quiet, http_get},
    report::Report,
    workload::Workload,
};

/// The default retention.
const RETENTION: usize = 256 << 20;
const PATIENCE: Duration = Duration::from_secs(3600);

pub fn run(bench: &Bench) -> Result<Report> {
    let (scratch, admin) = (Scratch::new(), format!("127.0.0.1:{}", free_port()));
    let workload = Workload { keys: 100, ..Workload::of(bench.scaled(10_000)) };
    let bursar = |arguments: &[&str]| {
        let mut command = Command::new(bench.bursar());
        command.current_dir(scratch.path()).args(arguments).args(["--admin-addr", &admin]);
        command
    };
    let timed = |arguments: &[&str]| {
        let (start, output) = (Instant::now(), bursar(arguments).output()?);
        ensure!(output.status.success(), "bursar {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        Ok((start.elapsed().as_secs_f64(), output.stdout))
    };

    // Refreshing without pause fills the log with what days of ordinary running would.
    write_manifests(&scratch, Workload { interval: "1s", ..workload })?;
    let retention = bench.scaled(RETENTION).to_string();
    let mut command = bursar(&["run", "--manifests", "all.json", "--data-dir", "data", "--log-retention", &retention]);
    command.args(["--metrics-addr", "127.0.0.1:0", "--live-addr", "127.0.0.1:0", "--loglevel", "error"]);
    let (mut daemon, started) = (Process::spawn(&command, scratch.path().join("output")), Instant::now());
    let oldest = scratch.path().join(format!("data/generation-{:020}", 1));
    for exists in [true, false] {
        eventually_within(PATIENCE, "the log to outgrow its retention", || {
            assert!(daemon.status().is_none(), "the daemon ended: {}", daemon.output());
            oldest.exists() == exists
        });
    }
    let midway = Instant::now() - started.elapsed() / 2;
    write_manifests(&scratch, workload)?;
    await_quiet(daemon.id(), 0.05)?;

    let mut report = Report::new(format!("A log at its retention of {retention} bytes, {} objects", workload.objects));
    for run in 0..bench.runs {
        let (object, namespace) = (format!("es/{}", Workload::name(run)), workload.namespace(run));
        let age = format!("{}s", midway.elapsed().as_secs());
        for (name, flags) in [("explain", &[][..]), ("explain --at", &["--at", &age]), ("explain --all", &["--all"])] {
            report.add("Answer, s", name, timed(&[&["explain", &object, "-n", &namespace], flags].concat())?.0);
        }
        let start = Instant::now();
        http_get(&format!("http://{admin}/api/overview"))?;
        let name = if run == 0 { "timeline, opening" } else { "timeline, refreshing" };
        report.add("Answer, s", name, start.elapsed().as_secs_f64());
    }
    timed(&["log", "export", "export"])?;
    daemon.signal("TERM");
    daemon.wait();

    for _ in 0..bench.runs {
        let start = Instant::now();
        let records = decode(&scratch.path().join("export"))?;
        report.add("Whole log, s", "decoding", start.elapsed().as_secs_f64());
        let (seconds, counts) = timed(&["replay", "--from", "export", "-o", "json"])?;
        let counts: Value = serde_json::from_slice(&counts)?;
        ensure!(counts["records"] == records && counts["decisions"].as_u64() > Some(0), "replayed {counts}");
        report.add("Whole log, s", "replay", seconds);
        report.add("Records", "in the log", records as f64);
        report.add("Records", "decided again", counts["decisions"].as_f64().unwrap_or_default());
    }
    Ok(report)
}

fn write_manifests(scratch: &Scratch, workload: Workload) -> Result<()> {
    let objects = (0..workload.objects).map(|index| workload.external_secret(index)).chain([workload.fake_store()]);
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects.collect::<Vec<_>>()});
    Ok(fs::rename(scratch.write("next", list.to_string()), scratch.path().join("all.json"))?)
}

/// Decodes every record in full, and returns how many there are.
fn decode(export: &Path) -> Result<u64> {
    struct Decode<'a>(&'a Record<'a>);
    impl Visitor for Decode<'_> {
        type Output = Result<(), DecodeError>;

        fn visit<M: Machine>(self) -> Self::Output {
            black_box(self.0.body::<M>()).map(drop)
        }
    }
    let mut records = 0;
    let damage = bursar_history::read(&Export(|_| File::open(export)), 0, |record| {
        records += 1;
        record.object().map_or(Ok(()), |(actor, _)| actor.visit(Decode(record))).map(ControlFlow::Continue)
    })?;
    ensure!(damage.is_empty(), "{damage:?}");
    Ok(records)
}
