//! Peak memory through a cold sync and a relist among many unrelated Secrets, and then a restart with nothing due.

use std::time::Instant;

use anyhow::Result;
use bursar_cluster::Resource;
use bursar_testbed::{Request, eventually_within};
use serde_json::json;

use crate::{
    Bench,
    contender::{Contender, await_quiet, peak_mebibytes},
    report::Report,
    stage::{Counting, EXTERNAL_SECRET, PATIENCE, Stage},
    workload::Workload,
};

pub fn run(bench: &Bench) -> Result<Report> {
    let (workload, unrelated) = (Workload::of(bench.scaled(10_000)), bench.scaled(20_000));
    let mut report =
        Report::new(format!("{} ExternalSecrets among {unrelated} unrelated Secrets of 1 KiB", workload.objects));
    for _ in 0..bench.runs {
        for contender in Contender::all(bench) {
            measure(bench, workload, unrelated, contender, &mut report)?;
        }
    }
    Ok(report)
}

fn measure(
    bench: &Bench,
    workload: Workload,
    unrelated: usize,
    contender: Contender,
    report: &mut Report,
) -> Result<()> {
    let stage = Stage::new(workload, Counting::VaultReads)?;
    let secret = |index: usize| {
        let metadata = json!({"name": format!("other-{index}"), "namespace": workload.namespace(index)});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"blob": format!("{index:01024}")}})
    };
    stage.create(&Resource::SECRET, (0..unrelated).map(secret))?;

    let sightings = stage.watch()?;
    let mut operator = contender.start(bench, &stage.plane.kubeconfig_for("first"), &[])?;
    sightings.await_ready(workload.objects, PATIENCE)?;
    stage.verify(&sightings)?;
    await_quiet(operator.process.id(), 0.015)?;
    // A restarted API server has no history, so a watch that missed a change must list again.
    let lists = || {
        stage
            .plane
            .requests_of("first")
            .iter()
            .filter(|request| request.verb == "list" && request.resource == "externalsecrets")
            .count()
    };
    let before = lists();
    operator.process.signal("STOP");
    stage.plane.restart_api_server();
    stage.plane.create_namespace("missed");
    stage.plane.restart_api_server();
    operator.process.signal("CONT");
    eventually_within(PATIENCE, "a relist", || lists() > before);
    await_quiet(operator.process.id(), 0.015)?;
    report.add("peak resident memory, MiB", contender, peak_mebibytes(operator.process.id())?);
    operator.process.signal("TERM");
    operator.process.wait();

    // The newest object is the last that a list returns.
    let mut new = workload.external_secret(workload.objects + 1);
    new["metadata"]["namespace"] = workload.namespace(workload.namespaces - 1).into();
    stage.create(&EXTERNAL_SECRET, [new].into_iter())?;
    let (sightings, reads, kubeconfig) =
        (stage.watch()?, stage.vault.reads("secret/data/"), stage.plane.kubeconfig_for("second"));
    let start = Instant::now();
    let operator = contender.start(bench, &kubeconfig, &[])?;
    sightings.await_ready(1, PATIENCE)?;
    report.add("restart: until a new object is served, s", contender, start.elapsed().as_secs_f64());
    await_quiet(operator.process.id(), 0.015)?;
    let name = Workload::name(workload.objects + 1);
    let is_for_others = |request: &&Request| request.is_write() && request.name != name && request.resource != "leases";
    report.add(
        "restart: other writes",
        contender,
        stage.plane.requests_of("second").iter().filter(is_for_others).count() as f64,
    );
    report.add("restart: other provider reads", contender, (stage.vault.reads("secret/data/") - reads - 1) as f64);
    Ok(())
}
