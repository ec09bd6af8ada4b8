//! Reading the servers' audit logs.

use std::{fs, path::Path};

use serde_json::Value;

/// One request that the API server answered. Parts that it lacks are empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub verb: String,
    /// The plural, such as `secrets`.
    pub resource: String,
    pub subresource: String,
    pub namespace: String,
    pub name: String,
    pub code: u16,
}

impl Request {
    pub fn is_write(&self) -> bool {
        !["get", "list", "watch"].contains(&self.verb.as_str())
    }

    pub(crate) fn made_by(user: &str, log: &Path) -> Vec<Self> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        // A watch is logged when it starts, and again when it ends.
        let is_first = |entry: &Value| entry["verb"] != "watch" || entry["stage"] == "ResponseStarted";
        let entries =
            entries(log, user).into_iter().filter(|entry| entry["user"]["username"] == user && is_first(entry));
        let request = |entry: Value| Self {
            verb: text(&entry["verb"]),
            resource: text(&entry["objectRef"]["resource"]),
            subresource: text(&entry["objectRef"]["subresource"]),
            namespace: text(&entry["objectRef"]["namespace"]),
            name: text(&entry["objectRef"]["name"]),
            code: entry["responseStatus"]["code"].as_u64().unwrap_or_default() as u16,
        };
        entries.map(request).collect()
    }
}

/// The lines that contain `needle`, without one that is still being written.
pub(crate) fn entries(log: &Path, needle: &str) -> Vec<Value> {
    let bytes = fs::read(log).expect("the audit log is readable");
    let text = String::from_utf8_lossy(&bytes);
    let lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n') && line.contains(needle));
    lines.map(|line| serde_json::from_str(line).expect("an audit line is JSON")).collect()
}
