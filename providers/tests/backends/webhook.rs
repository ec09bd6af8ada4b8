//! A service that answers `GET /<key>` to those who have its token.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Backend, Setup};
use crate::support::{
    CANARY, Rig,
    server::{Reply, Server},
};

pub struct Webhook {
    pub setup: Setup,
    values: Arc<Mutex<BTreeMap<String, Vec<u8>>>>,
}

impl Backend for Webhook {
    const HOLDS_BINARY: bool = true;
    const LARGEST: usize = 1_000_000;

    fn start() -> Self {
        let values = Arc::<Mutex<BTreeMap<String, Vec<u8>>>>::default();
        let served = values.clone();
        let front = Server::start(move |seen| match served.lock().get(&seen.path()[1..]) {
            _ if seen.field("token") != CANARY || seen.path() == "/forbidden" => Reply::new(403, CANARY),
            Some(value) => Reply::new(200, value.clone()),
            None => Reply::new(404, CANARY),
        });
        let rig = Rig::in_memory();
        let provider = json!({ "webhook": {
            "url": front.url.clone() + "/{{ .remoteRef.key }}?token={{ .auth.k }}",
            "result": { "jsonPath": "{{ if .remoteRef.property }}$.{{ .remoteRef.property }}{{ end }}" },
            "secrets": [{ "name": "auth", "secretRef": rig.secret(CANARY) }],
        } });
        Self { setup: Setup { rig, front, provider }, values }
    }

    fn setup(&self) -> &Setup {
        &self.setup
    }

    fn put(&self, name: &str, value: &[u8], _: &str) -> Value {
        self.values.lock().insert(name.into(), value.into());
        json!({ "key": name })
    }

    fn forbidden(&self) -> String {
        "forbidden".into()
    }

    fn expire_logins(&self) {
        unreachable!("a webhook has no login");
    }
}
