//! `bursar render`: the real operator, on the in-process cluster, until it has nothing left to do.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Result, bail};
use bursar_actors::{
    Parts,
    shell::{Clock, Keyring},
};
use bursar_storage::Log;
use clap::Args;
use serde_json::json;

use super::{Verdict, follow::Files, summary::Summary};
use crate::{
    output::{self, Format},
    settings::Settings,
    wiring::{self, Surroundings},
};

#[derive(Args)]
pub struct Arguments {
    /// Files or folders of manifests; - is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// A table, or a List of the targets and of the inputs with their status
    #[arg(short, long, default_value = "text", value_name = "FORMAT")]
    output: Format,
    /// Print secret values
    #[arg(long)]
    show_values: bool,
    #[command(flatten)]
    settings: Settings,
}

pub async fn run(mut arguments: Arguments) -> Result<Verdict> {
    // There is no trust-manager here to get in the way of.
    arguments.settings.trust.trust_namespace.get_or_insert_with(|| "cert-manager".into());
    arguments.settings.read_only = true;
    if bursar_cluster::manifests::files(&arguments.paths)?.is_empty() {
        bail!("there is no YAML or JSON file in {:?}", arguments.paths);
    }
    let cluster = Files::load(arguments.paths)?.cluster;
    let parts = Parts {
        cluster: Arc::new(cluster.clone()),
        log: Log::discard(),
        keyring: Keyring::throwaway(),
        clock: Clock::System,
    };
    let operator_namespace = arguments.settings.operator_namespace.clone().unwrap_or("default".into());
    let wired = wiring::start(&arguments.settings, parts, Surroundings { operator_namespace, ..Default::default() })?;
    wired.operator.stop_timers();
    tokio::select! {
        () = wired.operator.settled() => wired.stop().await,
        fault = wired.operator.fault() => bail!(fault),
    }

    let summary = Summary::of(&cluster);
    let verdict = Verdict::of(summary.all_ready());
    match arguments.output {
        Format::Text => {
            summary.print()?;
            if arguments.show_values {
                std::io::Write::write_all(&mut std::io::stdout(), b"\n")?;
                summary.print_values()?;
            }
        }
        format => output::document(
            format,
            &json!({"apiVersion": "v1", "kind": "List", "items": summary.into_items(arguments.show_values)}),
        )?,
    }
    Ok(verdict)
}
