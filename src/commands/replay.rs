//! `bursar replay`: decides the log again with this build's rules.

use std::{
    io::{self, Write},
    ops::ControlFlow,
};

use anyhow::{Result, bail};
use bursar_decisions::Time;
use bursar_history::replay::{Observer, Options, Report, Trace, replay};
use clap::Args;
use indicatif::ProgressBar;
use serde::Serialize;

use super::{
    Verdict,
    origin::{self, From, Selection},
};
use crate::{
    admin::history::Start,
    output::{self, Format, printable, printable_lines},
};

const RECORDS_PER_TICK: u64 = 8192;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// Stop after this time
    #[arg(long, value_name = "TIME", value_parser = origin::time)]
    until: Option<Time>,
    #[arg(short, long, default_value = "text", value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    from: From,
}

struct Console {
    /// Drawn only on a terminal.
    spinner: ProgressBar,
    /// `None` prints each step as it comes.
    steps: Option<Vec<Trace>>,
    printed: io::Result<()>,
}

impl Observer for Console {
    fn progress(&mut self, time: Time, Report { records, decisions, divergences, .. }: &Report) -> ControlFlow<()> {
        if records % RECORDS_PER_TICK == RECORDS_PER_TICK - 1 {
            self.spinner.set_message(format!("at {time}: {decisions} decisions, {divergences} divergences"));
            self.spinner.tick();
        }
        if self.printed.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }

    fn step(&mut self, trace: Trace) {
        match &mut self.steps {
            Some(steps) => steps.push(trace),
            None => self.printed = self.spinner.suspend(|| print_step(&trace)),
        }
    }
}

pub fn run(arguments: &Arguments) -> Result<Verdict> {
    let filter = arguments.selection.filter()?;
    let options = Options { trace: filter.name.is_some(), filter, until: arguments.until };
    let steps = (arguments.output != Format::Text && options.trace).then(Vec::new);
    let mut console = Console { spinner: ProgressBar::new_spinner(), steps, printed: Ok(()) };
    let report = arguments.from.open()?.with_records(Start::default(), |log| replay(log, &options, &mut console));
    console.spinner.finish_and_clear();
    let report = report?;
    console.printed?;
    origin::warn(&report.damage);
    if options.trace && report.decisions + report.skipped == 0 {
        bail!("the log holds no step of that object{}", options.until.map_or("", |_| " before --until"));
    }

    if arguments.output == Format::Text {
        print_report(&report)?;
    } else {
        #[derive(Serialize)]
        struct Document<'a> {
            #[serde(flatten)]
            report: &'a Report,
            #[serde(skip_serializing_if = "Option::is_none")]
            steps: Option<Vec<Trace>>,
        }
        output::document(arguments.output, &Document { report: &report, steps: console.steps })?;
    }
    Ok(Verdict::of(report.divergences == 0 && report.damage.is_empty()))
}

fn print_step(Trace { seq, time, object, inputs, state, effects }: &Trace) -> io::Result<()> {
    let mut out = io::stdout().lock();
    writeln!(out, "record {seq} at {time}: {}", printable(&object.to_string()))?;
    for (label, lines) in [("input", &inputs[..]), ("state", std::slice::from_ref(state)), ("effect", effects)] {
        lines.iter().try_for_each(|line| writeln!(out, "  {label:6}  {}", printable(line)))?;
    }
    writeln!(out)
}

fn print_report(report: &Report) -> io::Result<()> {
    let Report { inputs, decisions, divergences, skipped, gaps, details, .. } = report;
    let mut out = io::stdout().lock();
    for divergence in details {
        let object = printable(&divergence.object.to_string());
        writeln!(out, "{object} diverges at record {}, {}", divergence.seq, divergence.time)?;
        divergence.inputs.iter().try_for_each(|input| writeln!(out, "  input  {}", printable(input)))?;
        writeln!(out, "{}\n", printable_lines(&divergence.difference))?;
    }
    if *divergences > details.len() as u64 {
        writeln!(out, "Only the first {} are shown; name an object to see its own.", details.len())?;
    }
    writeln!(out, "{inputs} inputs, {decisions} decisions, {divergences} divergences")?;
    if *skipped > 0 {
        writeln!(out, "{skipped} steps were passed over while their object waited for a checkpoint ({gaps} gaps).")?;
    }
    Ok(())
}
