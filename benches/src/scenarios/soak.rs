//! Steady churn for a long time. It fails unless what the process holds stays flat.

use std::{
    collections::HashMap,
    fs,
    path::Path,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use bursar_cluster::Resource;
use bursar_testbed::eventually_within;
use serde_json::{Value, json};

use crate::{
    Bench,
    contender::{Contender, cpu_seconds, data_dir, http_get},
    report::{Report, figure},
    stage::{Counting, EXTERNAL_SECRET, PATIENCE, Stage},
    workload::{ES, Workload},
};

/// Each turn is one creation, one edit, one deletion and one drift.
const TURN: Duration = Duration::from_millis(200);
const SAMPLES: u32 = 120;
/// Small, so that generations are being removed for most of the time.
const RETENTION_MIB: f64 = 32.0;
/// The log's ballast, and a generation that is about to be removed.
const LOG_SLACK_MIB: f64 = 6.0;

const LOG: &str = "log on disk, MiB";
/// With how far the last quarter's median may be above the second's: a share of it, and an amount.
const GAUGES: [(&str, f64, f64); 7] = [
    ("resident memory, MiB", 0.05, 4.0),
    ("threads", 0.0, 3.0),
    ("tasks", 0.0, 32.0),
    ("open files", 0.0, 16.0),
    ("jobs waiting or running", 0.0, 64.0),
    ("metric series", 0.01, 32.0),
    (LOG, 0.0, f64::INFINITY),
];

pub fn run(bench: &Bench) -> Result<Report> {
    let workload = Workload { interval: "10m", ..Workload::of(bench.scaled(10_000).max(40)) };
    let (stage, length) = (Stage::new(workload, Counting::Nothing)?, Duration::from_secs(bench.soak_seconds));
    let sightings = stage.watch()?;
    let mut operator =
        Contender::Bursar.start(bench, &stage.kubeconfig(), &[&format!("--log-retention={RETENTION_MIB}Mi")])?;
    sightings.await_ready(workload.objects, PATIENCE)?;
    drop(sightings);
    let (pid, url) = (operator.process.id(), operator.url("metrics")? + "/metrics");

    let mut churn = Churn { stage: &stage, turns: 0, edited: HashMap::new() };
    let (start, cpu_before, mut samples) = (Instant::now(), cpu_seconds(pid)?, Vec::new());
    eprintln!("  seconds; {}", GAUGES.map(|(name, ..)| name).join("; "));
    for sample in 1..=SAMPLES {
        while start.elapsed() < length * sample / SAMPLES {
            churn.turn()?;
            sleep((TURN * churn.turns as u32).saturating_sub(start.elapsed()));
        }
        ensure!(operator.process.status().is_none(), "the operator ended:\n{}", operator.process.output());
        let gauges = read_gauges(pid, &http_get(&url)?)?;
        eprintln!("  {}; {}", start.elapsed().as_secs(), gauges.map(figure).join("; "));
        samples.push(gauges);
    }
    let cpu = (cpu_seconds(pid)? - cpu_before) / start.elapsed().as_secs_f64();
    eventually_within(Duration::from_secs(120), "every Secret to be right", || churn.verify());
    ensure!(metric(&http_get(&url)?, "bursar_log_dropped_records_total")? == 0.0, "the log dropped records");

    let (objects, changes) = (workload.objects, churn.turns * 4);
    let mut report = Report::new(format!("{objects} ExternalSecrets through {changes} changes in {length:?}"));
    let quarter = samples.len() / 4;
    for (name, part) in [("second quarter", &samples[quarter..2 * quarter]), ("last quarter", &samples[3 * quarter..])]
    {
        for gauges in part {
            GAUGES.iter().zip(gauges).for_each(|((measure, ..), value)| report.add(measure, name, *value));
        }
    }
    for (measure, (name, share, amount)) in report.measures.iter().zip(GAUGES) {
        let (early, late) = (&measure.series[0], &measure.series[1]);
        ensure!(late.median() <= early.median() * (1.0 + share) + amount, "{name} grew:{report}");
        ensure!(name != LOG || late.spread().1 <= RETENTION_MIB + LOG_SLACK_MIB, "the log outgrew its limit:{report}");
    }
    report.add("operator CPU, share of a core", "throughout", cpu);
    Ok(report)
}

/// The objects that exist are a window of indexes, which moves on by one at each turn.
struct Churn<'a> {
    stage: &'a Stage,
    turns: usize,
    /// Remote values that are no longer the workload's, by key.
    edited: HashMap<String, Value>,
}

impl Churn<'_> {
    fn turn(&mut self) -> Result<()> {
        let Stage { plane, vault, workload, .. } = self.stage;
        let oldest = self.turns;
        let send = |method, api_version, kind, index, body| {
            let path = plane.path(api_version, kind, &workload.namespace(index), &Workload::name(index));
            let answer = plane.request(method, &path, body);
            // A Secret may not have been written yet.
            ensure!(answer.is_success() || (kind, answer.code) == ("Secret", 404), "{method} {path}: {answer:?}");
            Ok(())
        };
        send("DELETE", ES, "ExternalSecret", oldest, Value::Null)?;
        // In place of the garbage collector, and late enough that nothing repairs it.
        oldest.checked_sub(10).map_or(Ok(()), |owned| send("DELETE", "v1", "Secret", owned, Value::Null))?;
        self.stage.create(&EXTERNAL_SECRET, [workload.external_secret(oldest + workload.objects)].into_iter())?;

        let [edited, drifted] = [7919, 104_729].map(|stride| oldest + 1 + self.turns * stride % workload.objects);
        let mut remote = workload.remote(edited);
        remote["password"] = format!("turn{}", self.turns).into();
        vault.put(&workload.key(edited), remote.clone());
        self.edited.insert(workload.key(edited), remote);
        let annotations = json!({"external-secrets.io/force-sync": self.turns.to_string()});
        send("PATCH", ES, "ExternalSecret", edited, json!({"metadata": {"annotations": annotations}}))?;
        send("PATCH", "v1", "Secret", drifted, json!({"stringData": {"password": "drifted"}}))?;
        self.turns += 1;
        Ok(())
    }

    fn verify(&self) -> Result<()> {
        let (workload, mut secrets) = (self.stage.workload, HashMap::new());
        for secret in self.stage.list(Resource::SECRET)? {
            let mut secret: Value = serde_json::from_slice(&secret)?;
            secrets.insert(secret["metadata"]["name"].as_str().unwrap_or_default().to_owned(), secret["data"].take());
        }
        for index in self.turns..self.turns + workload.objects {
            let remote = self.edited.get(&workload.key(index)).cloned().unwrap_or_else(|| workload.remote(index));
            let name = Workload::name(index);
            ensure!(secrets.get(&name) == Some(&Workload::data(index, &remote)), "the Secret {name} is wrong");
        }
        Ok(())
    }
}

/// In the order of [`GAUGES`].
fn read_gauges(pid: u32, metrics: &str) -> Result<[f64; GAUGES.len()]> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    Ok([
        metric(&status, "VmRSS:")? / 1024.0,
        metric(&status, "Threads:")?,
        metric(metrics, "bursar_tasks")?,
        fs::read_dir(format!("/proc/{pid}/fd"))?.count() as f64,
        metric(metrics, "bursar_jobs_waiting")? + metric(metrics, "bursar_jobs_running")?,
        metrics.lines().count() as f64,
        bytes_in(&data_dir()) as f64 / f64::from(1 << 20),
    ])
}

/// The number on the line that starts with `name`.
fn metric(text: &str, name: &str) -> Result<f64> {
    let number = text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok());
    number.with_context(|| format!("{name} is missing"))
}

/// What is removed meanwhile counts as nothing.
fn bytes_in(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| bytes_in(&entry.path())).sum(),
        Err(_) => fs::metadata(path).map_or(0, |file| file.len()),
    }
}
