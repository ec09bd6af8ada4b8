//! What one ClusterExternalSecret over many namespaces costs the provider.

use std::time::Instant;

use anyhow::{Result, ensure};
use bursar_cluster::Resource;
use serde_json::{Value, json};

use crate::{
    Bench,
    contender::{Contender, cpu_seconds},
    report::Report,
    stage::{Counting, PATIENCE, Stage},
    workload::{ES, Workload},
};

/// The workload's object that is copied everywhere.
const CHILD: usize = 1;

pub fn run(bench: &Bench) -> Result<Report> {
    let namespaces = bench.scaled(1000);
    let workload = Workload { objects: 0, namespaces, keys: 1, interval: "1h" };
    let mut report = Report::new(format!("One ClusterExternalSecret over {namespaces} namespaces"));
    for _ in 0..bench.runs {
        for contender in Contender::all(bench) {
            let stage = Stage::new(workload, Counting::VaultReads)?;
            let (sightings, operator) = (stage.watch()?, contender.start(bench, &stage.kubeconfig(), &[])?);
            bursar_testbed::eventually("the store to be Ready", || {
                let store = stage.plane.get(ES, "ClusterSecretStore", "", "main").unwrap_or_default();
                store["status"]["conditions"][0]["status"] == "True"
            });
            let names: Vec<_> = (0..namespaces).map(|index| workload.namespace(index)).collect();
            let chosen = json!({"key": "kubernetes.io/metadata.name", "operator": "In", "values": names});
            let spec = json!({
                "namespaceSelectors": [{"matchExpressions": [chosen]}],
                "externalSecretSpec": workload.external_secret(CHILD)["spec"],
            });
            for (round, what) in [(1, "first sync"), (2, "force-sync")] {
                let remote = json!({"username": "app", "password": format!("round-{round}"), "host": "db"});
                stage.vault.put(&workload.key(CHILD), remote.clone());
                let annotations = json!({"external-secrets.io/force-sync": round.to_string()});
                let (reads, cpu) = (stage.vault.reads("secret/data/"), cpu_seconds(operator.process.id())?);
                let (start, passes) = (Instant::now(), sightings.passes());
                stage.plane.apply_value(json!({
                    "apiVersion": ES,
                    "kind": "ClusterExternalSecret",
                    "metadata": {"name": "shared", "annotations": annotations},
                    "spec": spec,
                }));
                // An edit of a Ready child is seen once before its sync is.
                while sightings.passes() < passes + namespaces * round {
                    ensure!(start.elapsed() < PATIENCE, "the {what} did not end");
                    std::thread::sleep(std::time::Duration::from_millis(20));
                }
                report.add(&format!("Seconds for the {what}"), contender, start.elapsed().as_secs_f64());
                report.add(
                    &format!("CPU seconds for the {what}"),
                    contender,
                    cpu_seconds(operator.process.id())? - cpu,
                );
                bursar_testbed::eventually("every Secret to be right", || {
                    holders(&stage, &Workload::data(CHILD, &remote)).is_ok_and(|count| count == namespaces)
                });
                let reads = stage.vault.reads("secret/data/") - reads;
                report.add(&format!("Vault reads for the {what}"), contender, reads as f64);
            }
        }
    }
    Ok(report)
}

fn holders(stage: &Stage, data: &Value) -> Result<usize> {
    let secrets = stage.list(Resource::SECRET)?;
    Ok(secrets
        .iter()
        .filter_map(|it| serde_json::from_slice::<Value>(it).ok())
        .filter(|it| it["data"] == *data)
        .count())
}
