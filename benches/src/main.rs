//! The benchmarks: real servers on loopback, and any operator binary given by path. Linux only.
//!
//! A scenario is a file under `scenarios` with one function that fills a [`report::Report`].

mod contender;
mod plot;
mod report;
mod scenarios;
mod stage;
mod workload;

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};
use clap::Parser;

use crate::scenarios::{ON_REQUEST, SCENARIOS};

/// Measures bursar, and the peers that are given, on a real API server and Vault.
#[derive(Parser)]
pub struct Bench {
    /// What to measure [default: everything but the soak]
    #[arg(value_parser = SCENARIOS.iter().map(|(name, _)| *name).collect::<Vec<_>>())]
    scenarios: Vec<String>,
    /// The bursar binary [default: the one beside this program]
    #[arg(long, value_name = "PATH")]
    bursar: Option<PathBuf>,
    /// An External Secrets Operator binary to compare with
    #[arg(long, value_name = "PATH")]
    pub eso: Option<PathBuf>,
    /// The flags of ESO at its best
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true, default_value = contender::ESO_TUNING)]
    pub eso_tuning: String,
    /// Also run ESO with its default flags, for a limited time
    #[arg(long)]
    pub eso_defaults: bool,
    /// A trust-manager binary to compare with
    #[arg(long, value_name = "PATH")]
    pub trust_manager: Option<PathBuf>,
    /// How often each contender runs; they take turns
    #[arg(long, default_value = "3")]
    pub runs: usize,
    /// Multiplies the number of objects in every scenario
    #[arg(long, default_value = "1")]
    scale: f64,
    /// How long the soak lasts, after its first sync
    #[arg(long, default_value = "1200", value_name = "SECONDS")]
    pub soak_seconds: u64,
    /// Where the JSON and the plots go
    #[arg(long, default_value = "target/bench", value_name = "FOLDER")]
    out: PathBuf,
}

impl Bench {
    pub fn bursar(&self) -> PathBuf {
        self.bursar.clone().unwrap_or_else(|| std::env::current_exe().unwrap_or_default().with_file_name("bursar"))
    }

    pub fn scaled(&self, count: usize) -> usize {
        ((count as f64 * self.scale) as usize).max(1)
    }
}

fn main() -> Result<()> {
    bursar_storage::tune_allocator();
    let bench = Bench::parse();
    if cfg!(debug_assertions) {
        eprintln!("this is a debug build: its figures mean nothing");
    }
    fs::create_dir_all(&bench.out)?;
    for (name, scenario) in SCENARIOS {
        if (bench.scenarios.is_empty() && *name != ON_REQUEST) || bench.scenarios.iter().any(|chosen| chosen == name) {
            let report = scenario(&bench).with_context(|| format!("scenario {name}"))?;
            println!("{report}");
            fs::write(bench.out.join(format!("{name}.json")), serde_json::to_string_pretty(&report)?)?;
            fs::write(bench.out.join(format!("{name}.svg")), plot::svg(&report))?;
        }
    }
    Ok(())
}
