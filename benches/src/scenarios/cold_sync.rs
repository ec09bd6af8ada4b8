//! From the operator's start until every ExternalSecret is Ready, beside the least that any client could do.

use std::time::{Duration, Instant};

use anyhow::Result;
use bursar_cluster::{Resource, Subresource, Write};
use bursar_testbed::{Vault, block_on};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use crate::{
    Bench,
    contender::{Contender, cpu_seconds},
    report::Report,
    stage::{Counting, EXTERNAL_SECRET, IN_FLIGHT, PATIENCE, Stage},
    workload::{ES, Workload},
};

const RATE: &str = "syncs a second";
/// With its defaults ESO would take a quarter of an hour, at a steady rate.
const SAMPLE: Duration = Duration::from_secs(30);

pub fn run(bench: &Bench) -> Result<Report> {
    let workload = Workload::of(bench.scaled(5000));
    let mut report =
        Report::new(format!("Cold sync of {} ExternalSecrets, distinct keys, a third templated", workload.objects));
    for run in 0..bench.runs {
        let defaults = (bench.eso_defaults && run == 0).then_some(Contender::EsoDefaults);
        for contender in Contender::all(bench).into_iter().chain(defaults) {
            let stage = Stage::new(workload, Counting::Nothing)?;
            let (sightings, kubeconfig, start) = (stage.watch()?, stage.kubeconfig(), Instant::now());
            let operator = contender.start(bench, &kubeconfig, &[])?;
            let limit = if contender == Contender::EsoDefaults { SAMPLE } else { PATIENCE };
            let synced = sightings.await_ready(workload.objects, limit)? as f64;
            report.add(RATE, contender, synced / start.elapsed().as_secs_f64());
            report.add("operator CPU per sync, ms", contender, cpu_seconds(operator.process.id())? * 1000.0 / synced);
            drop(operator);
            stage.verify(&sightings)?;
        }
        let stage = Stage::new(workload, Counting::Nothing)?;
        let (sightings, start) = (stage.watch()?, Instant::now());
        floor(&stage)?;
        sightings.await_ready(workload.objects, PATIENCE)?;
        report.add(RATE, "bare client", workload.objects as f64 / start.elapsed().as_secs_f64());
        stage.verify(&sightings)?;
    }
    Ok(report)
}

/// One list, and then one Vault read, one create and one status patch for each object. It watches nothing.
fn floor(stage: &Stage) -> Result<()> {
    let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
    let (http, cluster, secrets, external_secrets) = (&http, &*stage.cluster, &Resource::SECRET, &EXTERNAL_SECRET);
    let one = |object: bursar_cluster::Json| async move {
        let object: Value = serde_json::from_slice(&object)?;
        let [name, namespace, uid, version] = ["name", "namespace", "uid", "resourceVersion"]
            .map(|field| object["metadata"][field].as_str().unwrap_or_default());
        let index: usize = name.trim_start_matches("app-").parse()?;
        let url = format!("{}/v1/secret/data/{}", stage.vault.url(), stage.workload.key(index));
        let remote: Value = http.get(url).header("X-Vault-Token", Vault::ROOT_TOKEN).send().await?.json().await?;
        let hash = "0".repeat(56);
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {
                "name": name,
                "labels": {"reconcile.external-secrets.io/managed": "true", "reconcile.external-secrets.io/created-by": hash},
                "annotations": {"reconcile.external-secrets.io/data-hash": hash},
                "ownerReferences": [{"apiVersion": ES, "kind": "ExternalSecret", "name": name, "uid": uid, "controller": true, "blockOwnerDeletion": true}],
            },
            "data": Workload::data(index, &remote["data"]["data"]),
        });
        cluster.write(secrets.at(namespace, name), "floor", Write::Create(secret.to_string().into_bytes())).await?;
        let time = &object["metadata"]["creationTimestamp"];
        let ready = json!({"type": "Ready", "status": "True", "reason": "SecretSynced", "message": "secret synced", "lastTransitionTime": time});
        let status = json!({"conditions": [ready], "refreshTime": time, "syncedResourceVersion": format!("1-{hash}"), "binding": {"name": name}});
        let patch = json!({"metadata": {"resourceVersion": version}, "status": status}).to_string().into_bytes();
        cluster
            .write(external_secrets.at(namespace, name).sub(Subresource::Status), "floor", Write::Merge(patch))
            .await?;
        anyhow::Ok(())
    };
    let objects = stage.list(EXTERNAL_SECRET)?;
    block_on(stream::iter(objects).map(Ok).try_for_each_concurrent(IN_FLIGHT, one))
}
