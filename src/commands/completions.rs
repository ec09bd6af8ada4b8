//! `bursar completions`.

use std::io::{self, Write};

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::Verdict;
use crate::cli::Cli;

#[derive(Args)]
pub struct Arguments {
    /// The shell whose script is printed
    shell: Shell,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<Verdict> {
    // Not straight to standard output: the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut Cli::command(), "bursar", &mut script);
    io::stdout().write_all(&script)?;
    Ok(Verdict::Fine)
}
