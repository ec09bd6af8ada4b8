//! The operators that are measured, and what the kernel says that they cost.

use std::{fmt, fs, path::Path, process::Command, thread, time::Duration};

use anyhow::{Context, Result, bail};
use bursar_testbed::{Process, Scratch};

use crate::Bench;

/// Found by trial on the cold sync; `docs/performance.md` lists what else was tried.
pub const ESO_TUNING: &str = "--concurrent=100 --client-qps=10000 --client-burst=10000 --enable-vault-token-cache --enable-secrets-caching --loglevel=error";

#[derive(Clone, Copy, PartialEq)]
pub enum Contender {
    Bursar,
    EsoTuned,
    EsoDefaults,
}

pub struct Running {
    pub process: Process,
    _scratch: Scratch,
}

impl Running {
    pub fn url(&self, purpose: &str) -> Result<String> {
        let address = self.process.listening(purpose);
        Ok(format!("http://{}", address.with_context(|| format!("the operator has no {purpose} listener"))?))
    }
}

pub fn http_get(url: &str) -> Result<String> {
    match bursar_testbed::http_get(url) {
        (200, body) => Ok(body),
        (status, why) => bail!("{url} answered {status}: {why}"),
    }
}

impl Contender {
    /// bursar, and ESO at its best if it was given.
    pub fn all(bench: &Bench) -> Vec<Self> {
        [Self::Bursar].into_iter().chain(bench.eso.as_ref().map(|_| Self::EsoTuned)).collect()
    }

    /// Every listener is on loopback. `flags` must be ones that both operators take.
    pub fn start(self, bench: &Bench, kubeconfig: &Path, flags: &[&str]) -> Result<Running> {
        let scratch = Scratch::new();
        let mut command = match self {
            Self::Bursar => {
                let mut command = bursar(bench);
                command.args(["--admin-addr=127.0.0.1:0", "--controllers=secrets"]);
                command
            }
            Self::EsoTuned | Self::EsoDefaults => {
                let mut command = Command::new(bench.eso.as_ref().context("--eso is needed")?);
                command.args(bench.eso_tuning.split_whitespace().filter(|_| self == Self::EsoTuned));
                command
            }
        };
        // With no election for either, since a contender that was killed would leave its Lease to be waited out.
        command.args(["--metrics-addr=127.0.0.1:0", "--live-addr=127.0.0.1:0", "--enable-leader-election=false"]);
        command.args(flags).env("KUBECONFIG", kubeconfig).env("AWS_EC2_METADATA_DISABLED", "true");
        Ok(Running { process: Process::spawn(&command, scratch.path().join("output")), _scratch: scratch })
    }
}

/// `bursar run`, with an empty log.
pub fn bursar(bench: &Bench) -> Command {
    let mut command = Command::new(bench.bursar());
    let data = data_dir();
    let _ = fs::remove_dir_all(&data);
    command.args(["run", "--data-dir"]).arg(data);
    command
}

impl fmt::Display for Contender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bursar => "bursar",
            Self::EsoTuned => "ESO, tuned",
            Self::EsoDefaults => "ESO, defaults",
        })
    }
}

/// On a disk and not in the scratch folder's memory, so that the log's commits cost what they really do.
pub fn data_dir() -> std::path::PathBuf {
    std::env::temp_dir().join(format!("bursar-bench-{}", std::process::id()))
}

/// User and system time of all threads, past and present.
pub fn cpu_seconds(pid: u32) -> Result<f64> {
    const TICKS_PER_SECOND: f64 = 100.0;
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let fields = stat.rsplit_once(") ").context("unreadable /proc")?.1.split(' ');
    Ok(fields.skip(11).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()? / TICKS_PER_SECOND)
}

/// Until it has used less than `share` of a core for some seconds.
pub fn await_quiet(pid: u32, share: f64) -> Result<()> {
    const SPAN: Duration = Duration::from_secs(4);
    loop {
        let before = cpu_seconds(pid)?;
        thread::sleep(SPAN);
        if cpu_seconds(pid)? - before < share * SPAN.as_secs_f64() {
            return Ok(());
        }
    }
}

pub fn peak_mebibytes(pid: u32) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("the process has ended")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}
