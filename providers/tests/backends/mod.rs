//! Each backend, set up so that one suite can fill it, read it and break it.

pub mod aws;
pub mod azure;
pub mod gcp;
pub mod kubernetes;
pub mod vault;
pub mod webhook;

use serde_json::{Value, json};

use crate::support::{
    CANARY, Client, Rig,
    server::{Reply, Server},
    with,
};

/// What every backend has. Reads go through `front`, which is the mock itself or a relay to the real server.
pub struct Setup {
    pub rig: Rig,
    pub front: Server,
    /// A working `spec.provider`.
    pub provider: Value,
}

impl Setup {
    /// The provider with `changes` laid over its settings.
    pub fn changed(&self, changes: Value) -> Value {
        let name = self.provider.as_object().unwrap().keys().next().unwrap();
        with(self.provider.clone(), json!({ name: changes }))
    }

    #[track_caller]
    pub fn connect(&self, changes: Value) -> Client {
        self.rig.connect(self.changed(changes))
    }
}

pub trait Backend: Sized {
    const HOLDS_BINARY: bool;
    const HOLDS_EMPTY: bool = true;
    const LARGEST: usize;
    /// So many secrets take several requests to list.
    const OVER_A_PAGE: usize = 30;
    const FINDS_BY_TAGS: bool = true;

    fn start() -> Self;

    fn setup(&self) -> &Setup;

    /// Stores a value with one tag, `team`, and returns the `remoteRef` that reads it.
    fn put(&self, name: &str, value: &[u8], team: &str) -> Value;

    /// Stores a JSON object. The `remoteRef`'s property, if it has one, is the way to that object.
    fn put_json(&self, name: &str, object: &str) -> Value {
        self.put(name, object.as_bytes(), "none")
    }

    /// The key of a secret that exists, and that the store's identity may not read.
    fn forbidden(&self) -> String;

    /// Makes every credential that a client has been given useless.
    fn expire_logins(&self);

    fn throttled() -> Reply {
        Reply::json(429, json!({ "errors": [CANARY] }))
    }

    fn client(&self) -> Client {
        self.setup().connect(json!({}))
    }
}
