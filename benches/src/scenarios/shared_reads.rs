//! What a refresh costs the provider when many objects read few keys.

use std::{thread::sleep, time::Duration};

use anyhow::Result;

use crate::{
    Bench,
    contender::Contender,
    report::Report,
    stage::{Counting, PATIENCE, Stage},
    workload::Workload,
};

pub fn run(bench: &Bench) -> Result<Report> {
    let workload = Workload { keys: 50, interval: "20s", ..Workload::of(bench.scaled(5000)) };
    let mut report =
        Report::new(format!("Refreshing {} ExternalSecrets over {} keys", workload.objects, workload.keys));
    for _ in 0..bench.runs {
        for contender in Contender::all(bench) {
            let stage = Stage::new(workload, Counting::VaultReads)?;
            let sightings = stage.watch()?;
            let mut operator = contender.start(bench, &stage.kubeconfig(), &[])?;
            // Both counts are taken with the operator held still.
            let mut counts_after = |passes: usize| {
                while sightings.passes() < passes {
                    sleep(Duration::from_millis(20));
                }
                operator.process.signal("STOP");
                let counts = (stage.vault.reads("secret/data/"), sightings.passes());
                operator.process.signal("CONT");
                counts
            };
            sightings.await_ready(workload.objects, PATIENCE)?;
            let before = counts_after(workload.objects);
            let after = counts_after(before.1 + workload.objects);
            let reads = (after.0 - before.0) as f64 / (after.1 - before.1) as f64 * workload.objects as f64;
            report.add("Vault reads for one refresh of all", contender, reads);
            stage.verify(&sightings)?;
        }
    }
    Ok(report)
}
