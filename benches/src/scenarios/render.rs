//! `bursar render`, from the command line, on a few objects and on many.

use std::{process::Command, time::Instant};

use anyhow::{Result, ensure};
use bursar_testbed::Scratch;

use crate::{Bench, report::Report, workload::Workload};

pub fn run(bench: &Bench) -> Result<Report> {
    let mut report = Report::new("bursar render");
    for objects in [10, bench.scaled(1000), bench.scaled(10_000)] {
        let workload = Workload { keys: objects.min(1000), ..Workload::of(objects) };
        let documents = (0..objects).map(|index| workload.external_secret(index)).chain([workload.fake_store()]);
        let scratch = Scratch::new();
        let file =
            scratch.write("all.yaml", documents.map(|document| format!("---\n{document}\n")).collect::<String>());
        for _ in 0..bench.runs {
            let start = Instant::now();
            let output = Command::new(bench.bursar()).arg("render").arg(&file).output()?;
            ensure!(output.status.success(), "not everything became Ready");
            report.add("ms", format_args!("{objects} objects"), start.elapsed().as_secs_f64() * 1000.0);
        }
    }
    Ok(report)
}
