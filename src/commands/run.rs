//! `bursar run`: the daemon.

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use bursar_actors::{
    Parts,
    shell::{Clock, Keyring},
};
use bursar_cluster::{Cluster, KubeCluster};
use bursar_decisions::Cause;
use bursar_storage::Log;
use clap::Args;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

use super::{Verdict, follow::Files};
use crate::{
    admin,
    settings::{Settings, byte_size, listen_address},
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
    /// Where the event log is kept
    #[arg(long, default_value = "bursar-data", value_name = "FOLDER")]
    data_dir: PathBuf,
    /// How much disk the event log may take
    #[arg(long, default_value = "256Mi", value_name = "SIZE", value_parser = byte_size)]
    log_retention: u64,
    /// Where explain, replay, log and the timeline page reach the daemon
    #[arg(long, default_value = "127.0.0.1:8090", value_name = "ADDRESS", value_parser = listen_address)]
    admin_addr: SocketAddr,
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
            let cluster = connect(arguments.kubeconfig.as_ref()).await?;
            let namespace = cluster.default_namespace().into();
            (Arc::new(cluster), namespace)
        }
    };
    let operator_namespace = arguments.settings.operator_namespace.clone().unwrap_or(own_namespace);
    let log = open_log(&arguments)?;
    let admin = arguments.listen("admin", arguments.admin_addr).await?;
    let keyring = match &files {
        Some(_) => Keyring::throwaway(),
        None => tokio::select! {
            keyring = load_keyring(&*cluster, &operator_namespace) => keyring?,
            () = &mut stop => return Ok(Verdict::Fine),
        },
    };

    let surroundings = Surroundings { operator_namespace, listeners: vec![admin.local_addr()?] };
    let parts = Parts { cluster, log: log.clone(), keyring, clock: Clock::System };
    let wired = wiring::start(&arguments.settings, parts, surroundings)?;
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

impl Arguments {
    /// With no cluster there is no pod around the process, so nothing listens beyond loopback.
    async fn listen(&self, purpose: &str, mut address: SocketAddr) -> Result<TcpListener> {
        if !self.manifests.is_empty() && !address.ip().is_loopback() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let listener = TcpListener::bind(address)
            .await
            .with_context(|| format!("cannot listen on {address} (--{purpose}-addr)"))?;
        tracing::info!(purpose, address = %listener.local_addr()?, "listening");
        Ok(listener)
    }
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
