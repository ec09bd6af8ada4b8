//! The `bursar` binary: command line, configuration, wiring and listeners.

mod admin;
mod cli;
mod commands;
mod config;
mod election;
mod health;
mod listeners;
mod metrics;
mod output;
mod retired;
mod settings;
mod telemetry;
mod trust;
mod wiring;

use std::{io, process::ExitCode};

use crate::commands::Verdict;

fn main() -> ExitCode {
    bursar_storage::tune_allocator();
    let result = config::parse().and_then(|cli| {
        telemetry::start(cli.log_level(), cli.logging.log_format)?;
        actix::System::new().block_on(cli.command.run())
    });
    match result {
        Ok(Verdict::Fine) => ExitCode::SUCCESS,
        Ok(Verdict::Finding) => ExitCode::from(1),
        // The reader has all that it wants, as with `| head`.
        Err(error)
            if error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("bursar: {}", output::printable_lines(&format!("{error:#}")));
            ExitCode::from(2)
        }
    }
}
