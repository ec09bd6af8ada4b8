//! How long a new ExternalSecret waits while thousands refresh and one store hangs.

use std::{
    collections::HashMap,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::Result;
use bursar_testbed::Vault;

use crate::{
    Bench,
    contender::Contender,
    report::Report,
    stage::{Counting, EXTERNAL_SECRET, PATIENCE, Stage},
    workload::Workload,
};

const NEW_OBJECTS: usize = 200;
const SPACING: Duration = Duration::from_millis(100);
/// An object that is not Ready this long after the last was created counts as having waited until then.
const LIMIT: Duration = Duration::from_secs(30);

pub fn run(bench: &Bench) -> Result<Report> {
    let workload = Workload { interval: "10s", ..Workload::of(bench.scaled(5000)) };
    let hanging = bench.scaled(100);
    let mut report = Report::new(format!(
        "A new ExternalSecret while {} refresh every 10s and a store with {hanging} hangs",
        workload.objects
    ));
    for _ in 0..bench.runs {
        for contender in Contender::all(bench) {
            let (stage, stuck) = (Stage::new(workload, Counting::Nothing)?, Vault::start());
            stage.add_store("stuck", stuck.url());
            let on_the_stuck_store = (0..hanging).map(|index| {
                stuck.put(&workload.key(index), workload.remote(index));
                let mut object = workload.external_secret(index);
                object["metadata"]["name"] = format!("stuck-{index}").into();
                object["spec"]["secretStoreRef"]["name"] = "stuck".into();
                object
            });
            stage.create(&EXTERNAL_SECRET, on_the_stuck_store.collect::<Vec<_>>().into_iter())?;
            let sightings = stage.watch()?;
            let _operator = contender.start(bench, &stage.kubeconfig(), &[])?;
            sightings.await_ready(workload.objects + hanging, PATIENCE)?;
            stuck.pause();
            sleep(Duration::from_secs(10));

            let mut created = HashMap::new();
            for index in workload.objects..workload.objects + NEW_OBJECTS {
                stage.create(
                    &EXTERNAL_SECRET,
                    [Workload { interval: "1h", ..workload }.external_secret(index)].into_iter(),
                )?;
                created.insert(Workload::name(index), Instant::now());
                sleep(SPACING);
            }
            let served =
                sightings.await_ready(workload.objects + hanging + NEW_OBJECTS, LIMIT)? - workload.objects - hanging;
            let ready = sightings.ready.lock().clone();
            let wait = |(name, created): (&String, &Instant)| {
                ready.get(name).map_or_else(Instant::now, |seen| seen[0]) - *created
            };
            let mut waits: Vec<_> = created.iter().map(wait).collect();
            waits.sort();
            report.add("p99 until Ready, ms", contender, waits[NEW_OBJECTS * 99 / 100 - 1].as_secs_f64() * 1000.0);
            report.add("median until Ready, ms", contender, waits[NEW_OBJECTS / 2].as_secs_f64() * 1000.0);
            report.add("objects still waiting at the end", contender, (NEW_OBJECTS - served) as f64);
            stage.verify(&sightings)?;
        }
    }
    Ok(report)
}
