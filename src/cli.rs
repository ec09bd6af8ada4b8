//! The commands.

use std::path::PathBuf;

use clap::{Parser, Subcommand};
use tracing::level_filters::LevelFilter;

use crate::{
    commands::{self, Verdict},
    telemetry::Logging,
};

/// One operator for secrets, trust bundles and OIDC issuers, which records every decision.
#[derive(Parser)]
#[command(
    name = "bursar",
    version,
    args_override_self = true,
    after_help = "Exit status: 0 all is well, 1 a finding, 2 unusable input."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// The settings file [default: config.toml, if there is one]
    #[arg(long, global = true, value_name = "FILE", help_heading = "General")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    pub logging: Logging,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the daemon, on a cluster or on manifest files
    Run(Box<commands::run::Arguments>),
    /// Settle manifests with no cluster, and print what comes of them
    Render(Box<commands::render::Arguments>),
    /// Compare a live cluster with what bursar would write to it, and change nothing
    Diff(Box<commands::diff::Arguments>),
    /// Say why an object is as it is, with its history
    Explain(commands::explain::Arguments),
    /// List, follow or export the event log
    Log(commands::log::Arguments),
    /// Decide the event log again with this build's rules, and compare
    Replay(commands::replay::Arguments),
    /// Print the trust anchors of ClusterTrustBundles
    Trust(commands::trust::Arguments),
    /// Print the CustomResourceDefinitions
    Crds(commands::crds::Arguments),
    /// Print the completion script for a shell
    Completions(commands::completions::Arguments),
}

impl Cli {
    /// A command that reports says all in its report, so it logs only errors unless it is being debugged.
    pub fn log_level(&self) -> LevelFilter {
        match (&self.command, self.logging.loglevel) {
            (Command::Run(_), level) | (_, level @ (LevelFilter::DEBUG | LevelFilter::TRACE)) => level,
            (_, level) => level.min(LevelFilter::ERROR),
        }
    }
}

impl Command {
    pub async fn run(self) -> anyhow::Result<Verdict> {
        match self {
            Self::Run(arguments) => commands::run::run(*arguments).await,
            Self::Render(arguments) => commands::render::run(*arguments).await,
            Self::Diff(arguments) => commands::diff::run(*arguments).await,
            Self::Explain(arguments) => commands::origin::blocking(move || commands::explain::run(&arguments)).await,
            Self::Log(arguments) => commands::origin::blocking(move || commands::log::run(&arguments)).await,
            Self::Replay(arguments) => commands::origin::blocking(move || commands::replay::run(&arguments)).await,
            Self::Trust(arguments) => commands::origin::blocking(move || commands::trust::run(&arguments)).await,
            Self::Crds(arguments) => commands::crds::run(&arguments),
            Self::Completions(arguments) => commands::completions::run(&arguments),
        }
    }
}
