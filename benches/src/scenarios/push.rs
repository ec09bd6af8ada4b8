//! From the operator's start until every PushSecret has written to Vault, and from a change to one source to its push.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bursar_cluster::{Resource, Scope};
use serde_json::{Value, json};

use crate::{
    Bench,
    contender::{Contender, cpu_seconds},
    report::Report,
    stage::{Counting, PATIENCE, Stage},
    workload::Workload,
};

const API_VERSION: &str = "external-secrets.io/v1alpha1";
const PUSH_SECRET: Resource = Resource::new(API_VERSION, "PushSecret", "pushsecrets", Scope::Namespaced);
const CHANGES: usize = 20;

pub fn run(bench: &Bench) -> Result<Report> {
    let workload = Workload::of(bench.scaled(2000));
    let mut report = Report::new(format!("{} PushSecrets, each from a Secret of its own to Vault", workload.objects));
    for _ in 0..bench.runs {
        for contender in Contender::all(bench) {
            for deletion in ["None", "Delete"] {
                measure(bench, workload, contender, deletion, &mut report)?;
            }
        }
    }
    Ok(report)
}

fn measure(bench: &Bench, workload: Workload, contender: Contender, deletion: &str, report: &mut Report) -> Result<()> {
    let stage = Stage::new(Workload { objects: 0, keys: 0, ..workload }, Counting::Nothing)?;
    let metadata = |index| json!({"name": Workload::name(index), "namespace": workload.namespace(index)});
    let source = |index| json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata(index), "stringData": workload.remote(index)});
    let push = |index| {
        let spec = json!({
            "deletionPolicy": deletion,
            "secretStoreRefs": [{"kind": "ClusterSecretStore", "name": "main"}],
            "selector": {"secret": {"name": Workload::name(index)}},
            "data": [{"match": {"remoteRef": {"remoteKey": workload.key(index)}}}],
        });
        json!({"apiVersion": API_VERSION, "kind": PUSH_SECRET.kind, "metadata": metadata(index), "spec": spec})
    };
    let remote = |index| {
        let path = format!("secret/data/{}", workload.key(index));
        stage.vault.request("GET", &path, Value::Null).body["data"]["data"].take()
    };
    stage.create(&Resource::SECRET, (0..workload.objects).map(source))?;
    stage.create(&PUSH_SECRET, (0..workload.objects).map(push))?;

    let (sightings, kubeconfig, start) = (stage.watch_kind(PUSH_SECRET)?, stage.kubeconfig(), Instant::now());
    let operator = contender.start(bench, &kubeconfig, &[])?;
    let pushed = sightings.await_ready(workload.objects, PATIENCE)? as f64;
    report.add(
        &format!("pushes a second, deletionPolicy {deletion}"),
        contender,
        pushed / start.elapsed().as_secs_f64(),
    );
    let cpu = cpu_seconds(operator.process.id())? * 1000.0 / pushed;
    report.add(&format!("operator CPU per push, deletionPolicy {deletion}, ms"), contender, cpu);
    for index in 0..workload.objects {
        ensure!(remote(index) == workload.remote(index), "{} is wrong", workload.key(index));
    }

    // ESO waits for the interval.
    let changes = if contender == Contender::Bursar { CHANGES.min(workload.objects) } else { 0 };
    for index in 0..changes {
        let (patch, start) = (json!({"stringData": {"password": "changed"}}), Instant::now());
        stage.plane.patch("v1", "Secret", &workload.namespace(index), &Workload::name(index), patch);
        while remote(index)["password"] != "changed" {
            ensure!(start.elapsed() < PATIENCE, "a change was not pushed");
            std::thread::sleep(Duration::from_millis(1));
        }
        report.add("from a change to its push, ms", contender, start.elapsed().as_secs_f64() * 1000.0);
    }
    Ok(())
}
