//! Headless Chromium, which reaches only loopback.

use std::{env, fs, os::unix::fs::MetadataExt, process::Command};

use crate::Scratch;

/// The page's document once its scripts have run.
pub fn visit(url: &str) -> String {
    let profile = Scratch::new();
    let mut command = Command::new(env::var_os("BURSAR_TEST_CHROMIUM").unwrap_or("chromium".into()));
    command.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]);
    command.args(["--disable-background-networking", "--disable-component-update", "--no-proxy-server"]);
    command.arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
    // Chromium refuses to start as root otherwise.
    command.args((fs::metadata(profile.path()).expect("the profile exists").uid() == 0).then_some("--no-sandbox"));
    command.arg(format!("--user-data-dir={}", profile.path().display()));
    let output = command.args(["--virtual-time-budget=3000", "--dump-dom", url]).output();
    let output = output.expect("Chromium starts; put it on PATH, or name it in BURSAR_TEST_CHROMIUM");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into()
}
