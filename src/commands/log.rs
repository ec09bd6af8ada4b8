//! `bursar log`: lists and follows records, and exports them.

use std::{
    fs::File,
    io::{self, BufWriter, Seek, Write},
    ops::ControlFlow,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use bursar_decisions::Time;
use bursar_history::listing::{Line, Listed, Options, list};
use clap::{Args, Subcommand};

use super::{
    Verdict,
    origin::{self, From, Origin, Selection},
};
use crate::{
    admin::history::Start,
    output::{self, Format, printable},
};

const FOLLOW_PAUSE: Duration = Duration::from_millis(500);
/// How far back following begins, unless a time is given.
const FOLLOW_TAIL: u64 = 100;

#[derive(Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    selection: Selection,
    /// Only records from this time on: 03:00, "2027-01-02 03:00", RFC 3339, or an age such as 90m
    #[arg(long, value_name = "TIME", value_parser = origin::time)]
    since: Option<Time>,
    /// Only records up to this time
    #[arg(long, value_name = "TIME", value_parser = origin::time)]
    until: Option<Time>,
    /// Only steps with a failed effect or a warning
    #[arg(long)]
    failures: bool,
    /// Also the records of checkpoints
    #[arg(long)]
    checkpoints: bool,
    /// Keep printing records as the daemon writes them
    #[arg(short, long)]
    follow: bool,
    /// A line of text for each record, or all of it as a line of JSON or a YAML document
    #[arg(short, long, default_value = "text", value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    from: From,
}

#[derive(Subcommand)]
enum Command {
    /// Write the whole log to one file, which holds names and no secret values
    Export { file: PathBuf },
}

pub fn run(arguments: &Arguments) -> Result<Verdict> {
    let Arguments { since, until, failures, checkpoints, follow, output, .. } = *arguments;
    let filter = arguments.selection.filter()?;
    let origin = arguments.from.open()?;
    if let Some(Command::Export { file }) = &arguments.command {
        if filter.kind.is_some() || since.or(until).is_some() || failures || follow {
            bail!("an export is of the whole log, so that it replays; filter when reading it");
        }
        return export(&origin, file).with_context(|| format!("cannot export to {}", file.display()));
    }
    if follow && !matches!(origin, Origin::Daemon(_)) {
        bail!("only a running daemon can be followed; give --from its URL");
    }

    let options = Options { filter, since, until, failures, checkpoints, detail: output != Format::Text };
    let mut start = Start { from: 0, since, tail: (follow && since.is_none()).then_some(FOLLOW_TAIL) };
    let (mut out, mut is_whole) = (BufWriter::new(io::stdout()), true);
    loop {
        let mut printed = Ok(());
        let visit = |line| {
            printed = print(&mut out, &line, output);
            if printed.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let Listed { next, damage } = origin.with_records(start, |log| list(log, start.from, &options, visit))?;
        printed?;
        out.flush()?;
        origin::warn(&damage);
        is_whole &= damage.is_empty();
        match next.filter(|_| follow) {
            Some(from) if from > start.from => start = Start { from, ..Start::default() },
            Some(_) => {}
            None => return Ok(Verdict::of(is_whole)),
        }
        thread::sleep(FOLLOW_PAUSE);
    }
}

fn print(out: &mut BufWriter<io::Stdout>, line: &Line, format: Format) -> Result<()> {
    match format {
        Format::Json => writeln!(out, "{}", serde_json::to_string(line)?)?,
        Format::Yaml => {
            writeln!(out, "---").and_then(|()| out.flush())?;
            output::document(format, line)?;
        }
        Format::Text => {
            let object = line.object.as_ref().map(|object| format!("{object}: ")).unwrap_or_default();
            writeln!(out, "{}  {:>7}  {}{}", line.time, line.seq, printable(&object), printable(&line.summary))?;
        }
    }
    Ok(())
}

/// The file appears only once it is written and has been read back.
fn export(origin: &Origin, path: &Path) -> Result<Verdict> {
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        bail!("it is not a regular file");
    }
    let holds_something = path.metadata().is_ok_and(|found| found.len() > 0);
    if holds_something && bursar_storage::read_export(File::open(path)?, |_, _| ControlFlow::Break(())).is_err() {
        bail!("it exists and is not an export; remove it, or name another file");
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    match origin {
        Origin::Daemon(daemon) => drop(io::copy(&mut daemon.export(Start::default())?, &mut file)?),
        Origin::Folder(log) => drop(log.export(0, BufWriter::new(&mut file))?),
        Origin::File(source) => drop(io::copy(&mut File::open(source)?, &mut file)?),
    }
    let bytes = file.stream_position()?;
    let scanned = bursar_storage::read_export(file.reopen()?, |_, _| ControlFlow::Continue(()))?;
    file.persist(path)?;
    origin::warn(&scanned.damage.iter().map(ToString::to_string).collect::<Vec<_>>());
    writeln!(io::stdout(), "{} records, {bytes} bytes, in {}", scanned.records, printable(&path.to_string_lossy()))?;
    Ok(Verdict::of(scanned.damage.is_empty()))
}
