//! `bursar run`: the daemon.

use std::{net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use bursar_actors::{
    Parts,
    shell::{Clock, Keyring},
};
use bursar_cluster::{Cluster, KubeCluster};
use bursar_decisions::{Cause, Span};
use bursar_storage::Log;
use clap::Args;
use tokio::signal::unix::{SignalKind, signal};

use super::{Verdict, follow::Files};
use crate::{
    admin, election,
    health::Health,
    listeners::{self, Listeners, optional_address},
    metrics::Metrics,
    settings::{Area, Settings, byte_size, listen_address, positive},
    wiring::{self, Surroundings},
};

#[derive(Args)]
#[command(next_help_heading = "Daemon")]
pub struct Arguments {
    /// Run on these files or folders in place of a cluster, and follow edits to them
    #[arg(long, value_name = "PATH", num_args = 1..)]
    manifests: Vec<PathBuf>,
    /// The cluster to run on [default: KUBECONFIG, ~/.kube/config, or the pod's account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// How long a watch may be silent before its connection counts as dead
    #[arg(long, default_value = "2m", value_name = "DURATION", value_parser = positive)]
    watch_timeout: Span,
    /// Where the event log is kept
    #[arg(long, default_value = "bursar-data", value_name = "FOLDER")]
    data_dir: PathBuf,
    /// How much disk the event log may take
    #[arg(long, default_value = "256Mi", value_name = "SIZE", value_parser = byte_size)]
    log_retention: u64,
    /// Where explain, replay, log and the timeline page reach the daemon
    #[arg(long, default_value = listeners::ADMIN, value_name = "ADDRESS", value_parser = listen_address)]
    admin_addr: SocketAddr,
    /// Where the issuers serve HTTPS
    #[arg(long, default_value = listeners::ISSUER, value_name = "ADDRESS", value_parser = listen_address)]
    issuer_addr: SocketAddr,
    /// Where /metrics is served; 0 is nowhere
    #[arg(long, default_value = listeners::METRICS, value_name = "ADDRESS", value_parser = optional_address)]
    metrics_addr: listeners::Optional,
    /// Where /healthz and /readyz are served; 0 is nowhere
    #[arg(long, default_value = listeners::LIVE, value_name = "ADDRESS", value_parser = optional_address)]
    live_addr: listeners::Optional,
    #[command(flatten)]
    election: election::Flags,
    #[command(flatten)]
    settings: Settings,
}

pub async fn run(arguments: Arguments) -> Result<Verdict> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut stop = std::pin::pin!(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    });
    let files = (!arguments.manifests.is_empty()).then(|| Files::load(arguments.manifests.clone())).transpose()?;
    let (cluster, own_namespace): (Arc<dyn Cluster>, String) = match &files {
        Some(files) => (Arc::new(files.cluster.clone()), "default".into()),
        None => {
            let cluster =
                connect(arguments.kubeconfig.as_ref()).await?.with_watch_timeout(arguments.watch_timeout.into());
            let namespace = cluster.default_namespace().into();
            (Arc::new(cluster), namespace)
        }
    };
    let operator_namespace = arguments.settings.operator_namespace.clone().unwrap_or(own_namespace);
    let log = open_log(&arguments)?;
    let election = match files {
        Some(_) => None,
        None => arguments.election.election(&arguments.settings, &operator_namespace, &arguments.data_dir)?,
    };
    let (health, metrics) = (Health::default(), Metrics::default());
    let mut listeners = Listeners::new(files.is_some())?;
    listeners.serve_aside("live", arguments.live_addr, health.routes())?;
    listeners.serve_aside("metrics", arguments.metrics_addr, metrics.routes())?;
    let admin = listeners.open("admin", arguments.admin_addr)?;
    admin::history::note_address(&arguments.data_dir, admin.local_addr()?);
    let serves_issuers = arguments.settings.serves(Area::Issuers);
    let issuer_socket = serves_issuers.then(|| listeners.open_for_issuers(arguments.issuer_addr)).transpose()?;
    let keyring = match &files {
        Some(_) => Keyring::throwaway(),
        None => tokio::select! {
            keyring = load_keyring(&*cluster, &operator_namespace) => keyring?,
            () = &mut stop => return Ok(Verdict::Fine),
        },
    };

    let surroundings = Surroundings { operator_namespace, listeners: listeners.addresses, election, issuer_socket };
    let parts = Parts { cluster, log: log.clone(), keyring, clock: Clock::System };
    let wired = wiring::start(&arguments.settings, parts, surroundings)?;
    // A `find` is the longest call, and an effect may make several.
    health.follow(&wired.operator, Duration::from(arguments.settings.secrets.provider_timeout).saturating_mul(30));
    metrics.follow(&wired);
    tokio::spawn(admin::serve(admin, wired.clone()));
    if let Some(files) = files {
        wired.operator.context.supervise("following the manifests".into(), files.follow(wired.operator.clone()));
    }
    tracing::info!(version = env!("CARGO_PKG_VERSION"), "running");

    let result = tokio::select! {
        () = stop => {
            tracing::info!("stopping");
            wired.stop().await;
            Ok(Verdict::Fine)
        }
        fault = wired.operator.fault() => Err(anyhow!(fault)),
    };
    log.close();
    result
}

pub async fn connect(kubeconfig: Option<&PathBuf>) -> Result<KubeCluster> {
    match kubeconfig {
        Some(path) => Ok(KubeCluster::from_kubeconfig(path).await?),
        None => KubeCluster::infer().await.context("found no cluster; to try bursar without one, pass --manifests"),
    }
}

fn open_log(arguments: &Arguments) -> Result<Log> {
    let options = bursar_storage::Options { retention_bytes: arguments.log_retention, ..Default::default() };
    Log::open(&arguments.data_dir, options).context("cannot open the event log (--data-dir)")
}

/// Waits out an API server that is down, since a restart would only meet the same.
async fn load_keyring(cluster: &dyn Cluster, namespace: &str) -> Result<Keyring> {
    loop {
        match Keyring::load(cluster, namespace).await {
            Ok(keyring) => return Ok(keyring),
            Err(failure) if failure.cause == Cause::Unavailable => {
                tracing::warn!(%failure, "waiting for the API server")
            }
            Err(failure) => {
                bail!("cannot get the fingerprint key in namespace {namespace:?} (--operator-namespace): {failure}")
            }
        }
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
}
