//! Talks to the Go program in `reference/`.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use serde::Deserialize;
use serde_json::json;

use super::Case;

#[derive(Deserialize)]
pub struct Answer {
    pub output_b64: Option<String>,
    pub error: String,
    pub unsupported: bool,
    pub cached_ns: f64,
    pub parsing_ns: f64,
}

pub struct Reference {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Reference {
    pub fn start(path: &str) -> Self {
        let command = Command::new(path).env("TZ", "UTC").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = command.unwrap_or_else(|error| panic!("could not start {path}: {error}"));
        Self { answers: BufReader::new(child.stdout.take().expect("piped")), child }
    }

    pub fn ask(&mut self, case: &Case, rounds: u32) -> Answer {
        let request =
            json!({"template": case.template, "data_b64": case.data_b64, "rounds": rounds}).to_string() + "\n";
        self.child.stdin.as_mut().expect("piped").write_all(request.as_bytes()).expect("the reference is running");
        let mut line = String::new();
        self.answers.read_line(&mut line).expect("an answer");
        serde_json::from_str(&line).unwrap_or_else(|_| panic!("the reference died on {}", case.template))
    }
}

impl Drop for Reference {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.child.wait();
    }
}
