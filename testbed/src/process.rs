//! Child processes, folders and ports that last no longer than the test process.
//!
//! Each is guarded by a shell that reads a pipe from this process. However this process ends, the pipe closes and the
//! shell cleans up.

use std::{
    env,
    fs::{self, File},
    net::{Ipv4Addr, TcpListener, UdpSocket},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, ChildStdin, Command, ExitStatus, Stdio},
};

use parking_lot::Mutex;

use crate::eventually;

fn installed(name: &str) -> PathBuf {
    let default = || Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(".tools");
    let tools = env::var_os("BURSAR_TEST_TOOLS").filter(|tools| !tools.is_empty());
    tools.map_or_else(default, PathBuf::from).join("bin").join(name)
}

/// A program that `scripts/test` installs only where `PATH` lacks it.
pub fn common_tool(name: &str) -> PathBuf {
    Some(installed(name)).filter(|path| path.exists()).unwrap_or_else(|| name.into())
}

/// The path of one of the servers that `scripts/test` installs.
pub fn tool(name: &str) -> PathBuf {
    let path = installed(name);
    assert!(path.exists(), "{} is missing: run the tests through scripts/test, which installs it", path.display());
    path
}

/// A loopback port that nothing listens on, and that no other test process will be given.
pub fn free_port() -> u16 {
    /// The same port in UDP is the claim on it.
    static CLAIMS: Mutex<Vec<UdpSocket>> = Mutex::new(Vec::new());
    eventually("a free port", || {
        // Below the ports of outgoing connections, and even, because Vault also takes the next one.
        let port = 20_000 + 2 * (uuid::Uuid::new_v4().as_u128() % 6_000) as u16;
        let claim = UdpSocket::bind((Ipv4Addr::LOCALHOST, port))?;
        TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        CLAIMS.lock().push(claim);
        std::io::Result::Ok(port)
    })
}

/// A temporary folder, in memory where the system offers that.
pub struct Scratch {
    path: PathBuf,
    guard: Child,
}

impl Default for Scratch {
    fn default() -> Self {
        Self::new()
    }
}

impl Scratch {
    pub fn new() -> Self {
        let mut builder = tempfile::Builder::new();
        builder.prefix("bursar-test-");
        let path = builder.tempdir_in("/dev/shm").or_else(|_| builder.tempdir()).expect("a temporary folder").keep();
        // The second try is for files that a dying server still wrote.
        let mut guard = shell(r#"read _; rm -rf "$1" || { sleep 1; rm -rf "$1"; }"#);
        let guard = guard.arg(&path).stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("sh starts");
        Self { path, guard }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path.join(name);
        fs::write(&path, content).unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
        path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        let _ = self.guard.wait();
    }
}

/// A shell in a process group of its own, with a pipe from this process as its input.
fn shell(script: &str) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", script, "sh"]).stdin(Stdio::piped()).process_group(0);
    shell
}

/// A running program, killed when this is dropped.
pub struct Process {
    child: Child,
    lifeline: Option<ChildStdin>,
    output: PathBuf,
}

impl Process {
    /// Runs the program, arguments, environment changes and folder of `command`. All its output goes to `output`.
    pub fn spawn(command: &Command, output: impl Into<PathBuf>) -> Self {
        let output = output.into();
        let file = || File::options().append(true).create(true).open(&output).expect("the output file opens");
        let mut guarded = shell(r#"exec 3<&0; (read _ <&3; kill -9 0) & exec "$@" </dev/null 3<&-"#);
        guarded.arg(command.get_program()).args(command.get_args()).stdout(file()).stderr(file());
        guarded.env("AWS_EC2_METADATA_DISABLED", "true");
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => guarded.env(name, value),
                None => guarded.env_remove(name),
            };
        }
        if let Some(folder) = command.get_current_dir() {
            guarded.current_dir(folder);
        }
        let mut child = guarded.spawn().expect("sh starts");
        Self { lifeline: child.stdin.take(), child, output }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Everything that it has printed so far.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.output).expect("the output file is readable")).into_owned()
    }

    /// Where bursar says that it listens for `purpose`, such as `admin`.
    pub fn listening(&self, purpose: &str) -> Option<String> {
        let output = self.output();
        let (_, rest) = output.split_once(&format!("purpose=\"{purpose}\" address="))?;
        Some(rest.split_once('\n')?.0.into())
    }

    /// `None` while it runs.
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("a child can be waited for")
    }

    /// Sends a signal by name, such as `TERM` or `STOP`.
    pub fn signal(&mut self, name: &str) {
        assert!(self.status().is_none(), "the process has already ended:\n{}", self.output());
        let sent = shell(r#"kill -s "$1" "$2""#).args([name, &self.id().to_string()]).status();
        assert!(sent.is_ok_and(|status| status.success()), "cannot send SIG{name}");
    }

    pub fn wait(&mut self) -> ExitStatus {
        eventually("the process to end", || self.status())
    }

    /// `kill -9`, and waits for the end.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        self.lifeline = None;
    }

    /// Polls `is_ready`, and fails at once, with the output, if the program ends first.
    pub fn await_ready(&mut self, what: &str, mut is_ready: impl FnMut() -> bool) {
        eventually(what, || {
            assert!(self.status().is_none(), "waited for {what}, but the process ended:\n{}", self.output());
            is_ready()
        });
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
