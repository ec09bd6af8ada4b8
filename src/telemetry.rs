//! The process's own log, on standard error.

use std::io::{self, IsTerminal};

use clap::{Args, ValueEnum};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

#[derive(Args)]
#[command(next_help_heading = "General")]
pub struct Logging {
    /// One of error, warn, info, debug and trace
    #[arg(long, global = true, default_value = "info", value_name = "LEVEL")]
    pub loglevel: LevelFilter,
    /// How the process's own log is written
    #[arg(long, global = true, default_value = "text", value_name = "FORMAT")]
    pub log_format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

pub fn start(level: LevelFilter, format: Format) -> anyhow::Result<()> {
    // Only bursar's own messages are known to be free of values; libraries trace URLs, headers and bodies.
    let filter = Targets::new().with_target("bursar", level);
    let lines = fmt::layer().with_writer(io::stderr).with_target(false);
    let lines = match format {
        Format::Text => lines.with_ansi(io::stderr().is_terminal()).boxed(),
        Format::Json => lines.json().flatten_event(true).boxed(),
    };
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(lines).with(filter))?;
    // A panic's message can quote whatever was being handled.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(at = panic.location().map(tracing::field::display), "panicked");
    }));
    Ok(())
}
