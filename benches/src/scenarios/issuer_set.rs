//! What a change to one FederationDomain costs among few and among many, on the in-process cluster.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use bursar_actors::{
    Operator, Options, Parts,
    issuers::{self, Issuers},
    shell::{Clock, Keyring, Limits},
};
use bursar_api::federation_domain::{API_VERSION, TOKEN_GRANTS};
use bursar_cluster::{Cluster, MemoryCluster, Query, Resource, Scope, Write};
use bursar_decisions::{Settings, issuers::Algorithm};
use bursar_storage::Log;
use bursar_testbed::{Authority, Identity};
use serde_json::{Value, json};

use crate::{Bench, contender::cpu_seconds, report::Report, stage::create};

const DOMAIN: Resource = Resource::new(API_VERSION, "FederationDomain", "federationdomains", Scope::Namespaced);

/// It grants `default/web` the audience `vault`.
pub fn domain(name: &str, issuer: &str) -> Value {
    let annotations = json!({TOKEN_GRANTS: "- {namespace: default, serviceAccount: web, audiences: [vault]}"});
    let metadata = json!({"name": name, "namespace": "default", "annotations": annotations});
    json!({"apiVersion": API_VERSION, "kind": DOMAIN.kind, "metadata": metadata, "spec": {"issuer": issuer}})
}

pub fn default_certificate(ca: &Authority) -> Value {
    let Identity { cert, key } = ca.server();
    let metadata = json!({"name": Settings::default().issuers.default_certificate, "namespace": "default"});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"tls.crt": cert, "tls.key": key}})
}

pub fn run(bench: &Bench) -> Result<Report> {
    let mut report = Report::new("The issuer set: one FederationDomain's URL changes, on the in-process cluster");
    for _ in 0..bench.runs {
        for domains in [10, bench.scaled(500), bench.scaled(5000)] {
            let folder = std::env::temp_dir().join(format!("bursar-bench-issuers-{}", std::process::id()));
            let log = Log::open(&folder, Default::default())?;
            actix::System::new().block_on(measure(&mut report, domains, bench.scaled(200), log))?;
            std::fs::remove_dir_all(folder)?;
        }
    }
    Ok(report)
}

async fn measure(report: &mut Report, domains: usize, changes: usize, log: Log) -> Result<()> {
    let cluster: Arc<dyn Cluster> = Arc::new(MemoryCluster::new());
    let (contender, cpu) = (format!("{domains} domains"), || cpu_seconds(std::process::id()));
    let numbered = |index| domain(&format!("d{index}"), &format!("https://localhost/{index}"));
    create(&*cluster, &Resource::SECRET, [default_certificate(&Authority::new("issuer"))].into_iter()).await?;
    create(&*cluster, &DOMAIN, (0..domains).map(numbered)).await?;

    // RSA keys would take minutes to make, and cost a change nothing.
    let mut settings = Settings::default();
    settings.issuers.algorithm = Algorithm::ES256;
    let parts =
        Parts { cluster: cluster.clone(), log: log.clone(), keyring: Keyring::throwaway(), clock: Clock::System };
    let before = cpu()?;
    let operator = Operator::new(
        parts,
        Options { settings, namespace: None, secrets_namespace: None, limits: Limits { api: 32, per_store: 16 } },
    );
    let issuers = Issuers::start(&operator, issuers::Options { socket: None, rate: 1, connections: 1 })?;
    operator.settled().await;
    if domains > 10 {
        report.add(
            "CPU per domain to make keys and serve all, µs",
            &contender,
            (cpu()? - before) * 1e6 / domains as f64,
        );
    }

    // Lets the checkpoint that so many records call for pass.
    tokio::time::sleep(Duration::from_secs(3)).await;
    let version = async || anyhow::Ok(cluster.list(&Query::all(DOMAIN), 1, None).await?.resource_version);
    let (first, logged, before) = (version().await?, log.stats().appended_bytes, cpu()?);
    for change in 0..changes {
        let patch = json!({"spec": {"issuer": format!("https://localhost/changed/{change}")}}).to_string();
        cluster
            .write(DOMAIN.at("default", &format!("d{}", change % domains)), "bench", Write::Merge(patch.into()))
            .await?;
        operator.settled().await;
    }
    let each = |total: f64| total / changes as f64;
    report.add("CPU per change, ms", &contender, each((cpu()? - before) * 1e3));
    report.add("Writes per change", &contender, each((version().await? - first) as f64) - 1.0);
    report.add("Log bytes per change", &contender, each((log.stats().appended_bytes - logged) as f64));
    log.close();

    let listed = cluster.list(&Query::all(DOMAIN), u32::MAX, None).await?.items;
    let is_ready = |domain: &Value| {
        let message = |condition: &Value| condition["message"].as_str().unwrap_or_default().to_owned();
        let discovery = format!("{}/.well-known", domain["spec"]["issuer"].as_str().unwrap_or_default());
        domain["status"]["conditions"].as_array().into_iter().flatten().any(|it| message(it).contains(&discovery))
    };
    let ready = listed.iter().filter(|json| serde_json::from_slice(json).is_ok_and(|domain| is_ready(&domain))).count();
    ensure!(ready == domains && issuers.counts().issuers == domains as u64, "only {ready} domains are Ready");
    ensure!(log.stats().dropped_records == 0, "the log dropped records");
    Ok(())
}
