//! `bursar explain`: why an object is as it is.

use std::io::{self, BufReader, Write};

use anyhow::{Context, Result};
use bursar_decisions::Time;
use bursar_history::{BadName, Entry, Explanation, Filter, Health, Question, explain};
use clap::Args;

use super::{
    Verdict,
    origin::{self, From, Origin},
};
use crate::{
    admin::history::Start,
    output::{self, Format, printable},
};

const USUAL_ENTRIES: usize = 25;

#[derive(Args)]
pub struct Arguments {
    /// Such as es/database, or: es database
    #[arg(value_name = "KIND/NAME", required = true, num_args = 1..=2)]
    object: Vec<String>,
    /// Needed when the name is in several namespaces
    #[arg(short, long)]
    namespace: Option<String>,
    /// Answer for this time: 03:00, "2027-01-02 03:00", RFC 3339, or an age such as 90m
    #[arg(long, value_name = "TIME", value_parser = origin::time)]
    at: Option<Time>,
    /// Read the whole log, and show more of the history
    #[arg(long)]
    all: bool,
    #[arg(short, long, default_value = "text", value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    from: From,
}

pub fn run(arguments: &Arguments) -> Result<Verdict> {
    let named = arguments.object.join("/");
    let question = match Filter::parse(&named, None)? {
        Filter { kind: Some(kind), name, .. } if name.is_some() || kind.is_singleton() => Question {
            kind,
            namespace: arguments.namespace.clone(),
            name: name.as_deref().unwrap_or_default().into(),
            at: arguments.at,
            all: arguments.all,
        },
        _ => return Err(BadName::Form(named).into()),
    };
    let explanation: Explanation = match arguments.from.open()? {
        Origin::Daemon(daemon) => serde_json::from_reader(BufReader::new(daemon.get("api/explain", &question)?))
            .context("the daemon's answer cannot be read; use the same version of bursar, or an export")?,
        stored => stored.with_records(Start::default(), |log| explain(log, &question, None))?,
    };
    origin::warn(&explanation.damage);
    match arguments.output {
        Format::Text => print(&explanation, if arguments.all { usize::MAX } else { USUAL_ENTRIES })?,
        format => output::document(format, &explanation)?,
    }
    Ok(Verdict::of(explanation.health == Health::Ready && explanation.damage.is_empty()))
}

fn print(explanation: &Explanation, most_entries: usize) -> io::Result<()> {
    let Explanation { summary, diagnosis, remarks, last_change, next, chain, history, .. } = explanation;
    let mut lines = vec![summary.clone()];
    lines.extend(diagnosis.iter().flat_map(|found| [format!("Cause: {}", found.cause), format!("Fix: {}", found.fix)]));
    lines.extend(last_change.iter().map(|change| format!("Last change: {change}")));
    lines.extend(next.iter().map(|next| format!("Next: {next}")));
    lines.extend(remarks.iter().cloned());
    if !chain.is_empty() {
        lines.extend([String::new(), "Depends on".into()]);
        lines.extend(chain.iter().map(|link| format!("{}{}: {}", "  ".repeat(link.depth + 1), link.name, link.state)));
    }
    let more = if explanation.older_records { " (--all reads further back)" } else { "" };
    lines.extend([String::new(), format!("History since {}{more}", explanation.history_begins)]);
    let (hidden, shown) = history.split_at(history.len().saturating_sub(most_entries));
    match hidden.len() as u64 + explanation.omitted {
        0 if shown.is_empty() => lines.push("  Nothing happened".into()),
        0 => {}
        earlier => lines.push(format!("  {earlier} earlier entries are left out; --at or --all shows them")),
    }
    lines.extend(shown.iter().map(|Entry { time, until, count, text, .. }| match count {
        1 => format!("  {time}  {text}"),
        _ => format!("  {time}  {text} ({count} times, until {until})"),
    }));
    let mut out = io::stdout().lock();
    lines.iter().try_for_each(|line| writeln!(out, "{}", printable(line)))
}
