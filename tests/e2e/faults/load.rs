//! Objects that never stop refreshing, a user who keeps changing things, and the check that nothing was lost.

use std::ops::{Deref, DerefMut};

use bursar_testbed::{Vault, eventually};
use serde_json::{Value, json};

use super::witness::Witness;
use crate::harness::{ES, Scene, data_of};

const PLAIN: usize = 12;
const KEYS: usize = 3;

pub struct Load<'a> {
    scene: Scene,
    vault: &'a Vault,
    witness: Witness,
    turns: usize,
    /// The turns whose ExternalSecrets with a generator exist.
    generated: std::ops::Range<usize>,
}

impl Deref for Load<'_> {
    type Target = Scene;

    fn deref(&self) -> &Scene {
        &self.scene
    }
}

impl DerefMut for Load<'_> {
    fn deref_mut(&mut self) -> &mut Scene {
        &mut self.scene
    }
}

impl<'a> Load<'a> {
    pub fn new(scene: Scene, vault: &'a Vault) -> Self {
        let witness = Witness::start(scene.cluster(), &scene.namespace);
        let mut load = Self { scene, vault, witness, turns: 0, generated: 0..0 };
        load.apply_objects();
        load.apply(
            "{apiVersion: generators.external-secrets.io/v1alpha1, kind: Password, metadata: {name: new}, spec: {}}",
        );
        load.turn();
        load
    }

    pub fn apply_objects(&mut self) {
        self.apply_vault_store(self.vault, "root");
        for index in 0..PLAIN {
            let entries = json!([{"extract": {"key": self.key(index)}}]);
            self.apply_external_secret(
                &format!("plain-{index}"),
                json!({"refreshInterval": "3s", "dataFrom": entries}),
            );
        }
        if !self.generated.is_empty() && self.object("ExternalSecret", "generated-1").is_none() {
            self.generated.start = self.generated.end;
        }
    }

    fn key(&self, index: usize) -> String {
        format!("{}/key-{}", self.namespace, index % KEYS)
    }

    fn value(&self, index: usize) -> Value {
        json!({"password": format!("canary-{}-{}", index % KEYS, self.turns)})
    }

    /// Changes every remote value, damages a target, and asks for a password that may be generated only once.
    pub fn turn(&mut self) {
        self.turns += 1;
        (0..KEYS).for_each(|index| self.vault.put(&self.key(index), self.value(index)));
        let target = self.path("v1", "Secret", &self.namespace, &format!("plain-{}", self.turns % PLAIN));
        let answer = self.request("PATCH", &target, json!({"stringData": {"password": "drifted"}}));
        assert!([200, 404].contains(&answer.code), "{answer:?}");
        let entries = json!([{"sourceRef": {"generatorRef": {"kind": "Password", "name": "new"}}}]);
        self.apply_external_secret(&format!("generated-{}", self.turns), json!({"dataFrom": entries}));
        self.generated = self.generated.start.max(1)..self.turns + 1;
    }

    /// Waits until everything is right, and checks that the daemon destroyed nothing on the way.
    #[track_caller]
    pub fn settle(&mut self) {
        eventually("every object to be synced", || {
            assert!(self.daemon().status().is_none(), "the daemon ended");
            let objects = self.list(ES, "ExternalSecret", &self.namespace);
            assert_eq!(objects.len(), PLAIN + self.generated.len());
            if let Some(object) = objects.iter().find(|it| it["status"]["conditions"][0]["status"] != "True") {
                return Err(format!("{} {}", object["metadata"]["name"], object["status"]));
            }
            let secrets = self.list("v1", "Secret", &self.namespace);
            let data = |name: String| secrets.iter().find(|secret| secret["metadata"]["name"] == name).map(data_of);
            let stale = (0..PLAIN).find(|index| data(format!("plain-{index}")) != Some(self.value(*index)));
            let has_password =
                |turn: &usize| data(format!("generated-{turn}")).is_some_and(|it| it["password"].is_string());
            match (stale, (1..=self.turns).find(|turn| !has_password(turn))) {
                (None, None) => Ok(()),
                unsettled => Err(format!("{unsettled:?}")),
            }
        });
        for write in self.writes().iter().filter(|write| write.resource == "secrets" && write.code < 300) {
            let is_harmless = write.verb == "create" || (write.verb == "update" && write.name.starts_with("plain-"));
            assert!(is_harmless, "{write:?}");
        }
        let mut targets = self.witness.versions();
        targets.retain(|secret| secret["metadata"]["ownerReferences"][0]["kind"] == "ExternalSecret");
        assert!(!targets.is_empty());
        for target in targets {
            assert!(target["data"]["password"].as_str().is_some_and(|it| !it.is_empty()), "emptied: {target}");
        }
    }
}
