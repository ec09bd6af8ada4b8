//! The engine alone, on the in-process cluster: how its cost grows, and the log's share of it.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use bursar_actors::{
    Operator, Options, Parts,
    secrets::{self, Secrets},
    shell::{Clock, Keyring, Limits},
};
use bursar_cluster::{Cluster, MemoryCluster, Query, Resource, Scope};
use bursar_providers::{Environment, Policy};
use bursar_storage::Log;
use bursar_templates::{Delimiters, Renderer};
use serde_json::json;

use crate::{
    Bench,
    contender::cpu_seconds,
    report::Report,
    stage::{EXTERNAL_SECRET, create},
    workload::{ES, Workload},
};

pub fn run(bench: &Bench) -> Result<Report> {
    let mut report = Report::new("The engine alone: a cold sync on the in-process cluster, whose own work is included");
    for _ in 0..bench.runs {
        for objects in [10_000, 100_000].map(|objects| bench.scaled(objects)) {
            let workload = Workload { keys: 100, ..Workload::of(objects) };
            let folder = std::env::temp_dir().join(format!("bursar-bench-engine-{}", std::process::id()));
            let logged =
                actix::System::new().block_on(cpu_per_object(workload, Log::open(&folder, Default::default())?))?;
            std::fs::remove_dir_all(folder)?;
            let unlogged = actix::System::new().block_on(cpu_per_object(workload, Log::discard()))?;
            report.add("CPU per object, µs", format_args!("{objects} objects"), logged * 1e6);
            report.add(
                "CPU saved by discarding the log, %",
                format_args!("{objects} objects"),
                (1.0 - unlogged / logged) * 100.0,
            );
        }
    }
    Ok(report)
}

async fn cpu_per_object(workload: Workload, log: Log) -> Result<f64> {
    let cluster: Arc<dyn Cluster> = Arc::new(MemoryCluster::new());
    let namespace =
        |index| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": workload.namespace(index)}});
    create(&*cluster, &Resource::NAMESPACE, (0..workload.namespaces).map(namespace)).await?;
    let stores = Resource::new(ES, "ClusterSecretStore", "clustersecretstores", Scope::Cluster);
    create(&*cluster, &stores, [workload.fake_store()].into_iter()).await?;
    create(&*cluster, &EXTERNAL_SECRET, (0..workload.objects).map(|index| workload.external_secret(index))).await?;

    let before = cpu_seconds(std::process::id())?;
    let parts =
        Parts { cluster: cluster.clone(), log: log.clone(), keyring: Keyring::throwaway(), clock: Clock::System };
    let options = Options {
        settings: Default::default(),
        namespace: None,
        secrets_namespace: None,
        limits: Limits { api: 32, per_store: 16 },
    };
    let operator = Operator::new(parts, options);
    let options = secrets::Options {
        environment: Arc::new(Environment::new(cluster.clone(), Policy::default())),
        renderer: Renderer::new(Delimiters::default()),
        deadline: Duration::from_secs(30),
        concurrency: 16,
    };
    Secrets::new(&operator, options).start(&operator);
    operator.settled().await;
    log.close();
    let spent = cpu_seconds(std::process::id())? - before;

    ensure!(log.stats().dropped_records == 0, "the log dropped records");
    let secrets = cluster.list(&Query::all(Resource::SECRET), u32::MAX, None).await?.items.len();
    ensure!(secrets == workload.objects, "only {secrets} Secrets were written");
    Ok(spent / workload.objects as f64)
}
