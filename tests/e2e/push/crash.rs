//! `kill -9` just before and just after each write to Vault, and so between any two writes of a push.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::SeqCst},
    },
    thread,
};

use bursar_testbed::eventually;
use serde_json::{Value, json};

use super::{GENERATORS, entry, is_pushed, recorded, remote, remote_metadata, restart, scene};
use crate::harness::{Scene, VAULT};

/// Passes requests on to the shared Vault, and stops at a chosen edge of a write.
struct Tripwire {
    url: String,
    /// Edges left to pass. It is [`TRIPPED`] from then until the daemon has been killed.
    countdown: Arc<AtomicI64>,
}

const TRIPPED: i64 = -1;
const DISARMED: i64 = i64::MAX;

impl Tripwire {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let this =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), countdown: Arc::new(DISARMED.into()) };
        let countdown = this.countdown.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let countdown = countdown.clone();
                thread::spawn(move || relay(stream, &countdown));
            }
        });
        this
    }

    /// Waits for `is_done`. If the wire trips on the way, kills the daemon, calls `while_down` and starts another.
    fn see_through(&self, scene: &mut Scene, while_down: impl Fn(&Scene), is_done: impl Fn(&Scene) -> bool) {
        eventually("the step to finish", || {
            if self.countdown.load(SeqCst) == TRIPPED {
                restart(scene, |scene| {
                    while_down(scene);
                    self.countdown.store(DISARMED, SeqCst);
                });
            }
            is_done(scene)
        });
    }

    /// Runs `round` once for each edge, and returns how many there were.
    fn at_each_edge(&self, scene: &mut Scene, round: impl Fn(&mut Scene, i64)) -> i64 {
        let survives = |edge: &i64| {
            let daemons = scene.daemons.len();
            self.countdown.store(*edge, SeqCst);
            round(scene, *edge);
            scene.daemons.len() == daemons
        };
        (0..).find(survives).unwrap()
    }
}

fn relay(mut stream: TcpStream, countdown: &AtomicI64) -> Option<()> {
    let mut reader = BufReader::new(&stream);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body).ok()?;
    let (method, target) = head.first()?.split_once(" /v1/")?;
    let trips = || method != "GET" && countdown.update(SeqCst, SeqCst, |left| (left - 1).max(TRIPPED)) <= 0;
    let forward = || {
        VAULT.request(method, target.trim_end_matches(" HTTP/1.1"), serde_json::from_slice(&body).unwrap_or_default())
    };
    let Some(response) = (!trips()).then(forward).filter(|_| !trips()) else {
        return stream.read(&mut [0]).ok().map(drop); // until the daemon is dead
    };
    let body = if response.code == 204 { String::new() } else { response.body.to_string() };
    write!(stream, "HTTP/1.1 {} \r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", response.code, body.len())
        .ok()
}

fn pushed(name: &str) -> impl Fn(&Scene) -> bool {
    move |scene| is_pushed(&scene.object("PushSecret", name).unwrap())
}

#[test]
fn a_kill_between_any_two_writes_loses_and_orphans_nothing() {
    let (mut scene, wire) = (scene("push-crash"), Tripwire::start());
    scene.apply_store("wired", &wire.url, json!({}));
    scene.apply_source("source", json!({"a": "canary-a"}));
    let edges = wire.at_each_edge(&mut scene, |scene, edge| {
        let (name, [kept, old, new]) =
            (format!("edge-{edge}"), ["kept", "old", "new"].map(|key| format!("push-crash/{edge}/{key}")));
        let all_is_recorded = |scene: &Scene| {
            let record = recorded(&scene.object("PushSecret", &name).unwrap());
            for key in [&kept, &old, &new].into_iter().filter(|key| !remote_metadata(key).is_null()) {
                assert!(record.contains(&format!("SecretStore/wired {key}")), "{key} is not in {record:?}");
            }
        };
        let value = json!({"a": "canary-a"});
        for second in [&old, &new] {
            let data = [entry("", &kept, ""), entry("", second, "")];
            scene.apply_push(
                &name,
                json!({"deletionPolicy": "Delete", "secretStoreRefs": [{"name": "wired"}], "data": data}),
            );
            let while_down = |scene: &Scene| {
                all_is_recorded(scene);
                assert!(*second == old || [remote(&old), remote(&new)].contains(&value), "a rename left no copy");
            };
            wire.see_through(scene, while_down, pushed(&name));
            assert_eq!([remote(&kept), remote(second)], [value.clone(), value.clone()]);
        }
        assert_eq!(remote_metadata(&old), Value::Null);
        scene.remove("PushSecret", &name);
        wire.see_through(scene, all_is_recorded, |scene| scene.object("PushSecret", &name).is_none());
        assert!([&kept, &old, &new].iter().all(|key| remote_metadata(key).is_null()));
    });
    assert_eq!(edges, 2 * 9, "three keys are each marked, written and deleted");
}

/// `spec` gives a key named `password` that is new each time it is made.
fn a_value_is_made_once_whenever_the_kill_comes(mut scene: Scene, spec: &Value) {
    let wire = Tripwire::start();
    scene.apply_store("wired", &wire.url, json!({}));
    let keys = |scene: &Scene, edge: i64| ["a", "b"].map(|key| format!("{}/{edge}/{key}", scene.namespace));
    let edges = wire.at_each_edge(&mut scene, |scene, edge| {
        let (name, mut spec) = (format!("edge-{edge}"), spec.clone());
        spec["secretStoreRefs"] = json!([{"name": "wired"}]);
        spec["data"] = json!(keys(scene, edge).map(|key| entry("password", &key, "password")));
        scene.apply_push(&name, spec);
        wire.see_through(scene, |_| {}, pushed(&name));
    });
    assert_eq!(edges, 2 * 4);
    let is_outbox = |secret: &Value| secret["type"] == "bursar.dev/pending-push";
    eventually("the outboxes to go", || !scene.list("v1", "Secret", &scene.namespace).iter().any(is_outbox));
    // Neither a restart nor a change to the store is a reason for a new value.
    restart(&mut scene, |scene| scene.apply_store("wired", &wire.url, json!({"new": "label"})));
    scene.push_probe("probe");
    for [a, b] in (0..=edges).map(|edge| keys(&scene, edge)) {
        assert!(remote(&a)["password"].is_string() && remote(&a) == remote(&b), "{a} and {b} differ");
        assert_eq!([a, b].map(|key| remote_metadata(&key)["current_version"].clone()), [1, 1]);
    }
}

#[test]
fn a_random_template_is_rendered_once_whenever_the_kill_comes() {
    let scene = scene("push-random");
    scene.apply_source("source", json!({"a": "canary-a"}));
    a_value_is_made_once_whenever_the_kill_comes(
        scene,
        &json!({"template": {"data": {"password": "{{ .a }}{{ randAlphaNum 20 }}"}}}),
    );
}

#[test]
fn a_generator_runs_once_whenever_the_kill_comes() {
    let scene = scene("push-generated");
    scene.apply_source("source", json!({"a": "canary-a"}));
    scene
        .apply(&format!("{{apiVersion: {GENERATORS}, kind: Password, metadata: {{name: new}}, spec: {{length: 20}}}}"));
    let selector = json!({"generatorRef": {"kind": "Password", "name": "new"}});
    let template = json!({"data": {"password": "canary{{ .password }}"}});
    a_value_is_made_once_whenever_the_kill_comes(scene, &json!({"selector": selector, "template": template}));
}
