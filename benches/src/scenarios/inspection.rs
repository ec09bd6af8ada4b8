//! Looking at a small and at a large cluster that is in sync: `diff`, a scrape, `explain` and the timeline page.

use std::{process::Command, time::Instant};

use anyhow::{Result, ensure};
use bursar_testbed::visit;

use crate::{
    Bench,
    contender::{Contender, http_get},
    report::Report,
    stage::{Counting, PATIENCE, Stage},
    workload::Workload,
};

pub fn run(bench: &Bench) -> Result<Report> {
    let mut report = Report::new("Looking at a cluster that is in sync");
    for objects in [20, bench.scaled(8000)] {
        let workload = Workload::of(objects);
        let stage = Stage::new(workload, Counting::Nothing)?;
        let (sightings, kubeconfig) = (stage.watch()?, stage.kubeconfig());
        let operator = Contender::Bursar.start(bench, &kubeconfig, &[])?;
        sightings.await_ready(objects, PATIENCE)?;
        let (admin, metrics) = (operator.url("admin")?, operator.url("metrics")?);
        let bursar = |arguments: &[&str]| {
            let output = Command::new(bench.bursar()).args(arguments).env("KUBECONFIG", &kubeconfig).output()?;
            ensure!(output.status.success(), "bursar {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
            Ok(String::from_utf8(output.stdout)?)
        };
        let (last, namespace) = (Workload::name(objects - 1), workload.namespace(objects - 1));
        let mut time = |measure: &str, expected: &str, look: &dyn Fn() -> Result<String>| {
            for _ in 0..bench.runs {
                let (start, seen) = (Instant::now(), look()?);
                report.add(measure, format_args!("{objects} objects"), start.elapsed().as_secs_f64() * 1000.0);
                ensure!(seen.contains(expected), "{measure}: {expected:?} is missing");
            }
            Ok(())
        };
        time("diff, ms", &last, &|| bursar(&["diff", "-o", "json"]))?;
        time("/metrics, ms", &last, &|| http_get(&format!("{metrics}/metrics")))?;
        time("explain, ms", &last, &|| {
            bursar(&["explain", &format!("es/{last}"), "-n", &namespace, "--from", &admin])
        })?;
        time("Chromium with the timeline page, ms", &format!("{objects} ready"), &|| {
            Ok(visit(&admin).replace(',', ""))
        })?;
        time("Chromium with a blank page, ms", "<html>", &|| Ok(visit("about:blank")))?;
    }
    Ok(report)
}
