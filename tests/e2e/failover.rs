//! Two replicas and one Lease: who writes, and what a change of leader may cost.

use std::{collections::BTreeMap, thread};

use bursar_testbed::{Process, eventually};
use serde_json::{Value, json};

use crate::harness::{ES, Scene, VAULT, data_of, http_get};

/// Longer than any test waits, so a Lease that changes hands was not waited out.
const ENDLESS: [&str; 3] =
    ["--enable-leader-election", "--leader-election-lease-duration=1h", "--leader-election-renew-deadline=30m"];
/// For a leader that is waited out. The deadline is long enough for a busy machine.
const BRIEF: [&str; 4] = [
    "--enable-leader-election",
    "--leader-election-lease-duration=25s",
    "--leader-election-renew-deadline=24s",
    "--loglevel=debug",
];
const OBJECTS: usize = 120;

fn await_output(daemon: &Process, text: &str) {
    eventually(&format!("a daemon to say {text:?}"), || daemon.output().contains(text));
}

fn lease(scene: &Scene) -> Value {
    let leases = scene.list("coordination.k8s.io/v1", "Lease", &scene.namespace);
    assert_eq!(leases.len(), 1);
    leases[0]["spec"].clone()
}

/// The leader is the first daemon, and the standby the current one.
fn two_replicas(namespace: &str, leader: &[&str]) -> Scene {
    let mut scene = Scene::new(namespace);
    scene.apply_vault_store(&VAULT, "root");
    scene.start_in(scene.scratch.path().join("leader"), leader);
    await_output(scene.daemon(), "leading");
    scene.start(&ENDLESS);
    await_output(scene.daemon(), "standing by");
    scene
}

#[test]
fn standby_decides_nothing_and_takes_over_at_once_on_shutdown() {
    let mut scene = two_replicas("handover", &ENDLESS);
    scene.probe();
    let (_, metrics) = http_get(&format!("http://{}/metrics", scene.address("metrics").unwrap()));
    assert!(metrics.contains("\nbursar_leader 0\n") && !metrics.contains("actor=\"ExternalSecret\""), "{metrics}");
    let (_, said) =
        http_get(&format!("http://{}/api/explain?kind=ExternalSecret&name=probe", scene.address("admin").unwrap()));
    assert!(said.ends_with("this replica is a standby, so ask the leader"), "{said}");

    let lists = |scene: &Scene| {
        scene.requests_of("handover").iter().filter(|it| it.verb == "list" && it.resource == "externalsecrets").count()
    };
    let (first, listed) = (lease(&scene), lists(&scene));
    scene.daemons[0].signal("TERM");
    assert!(scene.daemons[0].wait().success());
    scene.probe();
    assert_ne!(lease(&scene)["holderIdentity"], first["holderIdentity"]);
    assert_eq!(lists(&scene), listed, "a warm standby lists nothing again");
    scene.stop();
    assert_eq!(lease(&scene)["holderIdentity"], "");
}

#[test]
fn restart_on_the_same_data_folder_does_not_wait_out_the_lease() {
    let mut scene = Scene::new("same-folder");
    scene.apply_vault_store(&VAULT, "root");
    scene.start(&ENDLESS);
    scene.probe();
    scene.daemon().kill();
    scene.start(&ENDLESS);
    scene.probe();
    assert_eq!(lease(&scene)["leaseTransitions"], 0);
}

#[test]
fn leader_whose_lease_is_taken_exits_and_says_why() {
    let mut scene = Scene::new("usurped");
    scene.start(&ENDLESS);
    await_output(scene.daemon(), "leading");
    let patch = json!({"spec": {"holderIdentity": "someone-else"}});
    scene.patch("coordination.k8s.io/v1", "Lease", "usurped", "bursar.namespace-usurped", patch);
    assert!(!scene.daemon().wait().success());
    await_output(scene.daemon(), "lost the Lease usurped/bursar.namespace-usurped to another replica");
}

/// Applies objects whose values are generated or random, among others that refresh every second, and sends the leader `signal` in
/// the midst of it. Returns once the standby has seen all of them through.
fn interrupt_under_load(namespace: &str, signal: &str) -> Scene {
    let mut scene = two_replicas(namespace, &BRIEF);
    let extract = json!([{"extract": {"key": scene.put("db", json!({"password": "canary-1"}))}}]);
    scene.apply(
        "{apiVersion: generators.external-secrets.io/v1alpha1, kind: Password, metadata: {name: token},
          spec: {length: 32, noUpper: false, allowRepeat: true}}",
    );
    let from_password = json!({"template": {"data": {"token": "{{ .password }}"}}});
    let spec = |n: usize| match n % 4 {
        0 => json!({"refreshInterval": "1s", "dataFrom": extract}),
        1 => {
            json!({"dataFrom": [{"sourceRef": {"generatorRef": {"kind": "Password", "name": "token"}}}], "target": from_password})
        }
        _ => json!({"dataFrom": extract, "target": {"template": {"data": {"token": "{{ randAlphaNum 32 }}"}}}}),
    };
    let mut leader = scene.daemons.remove(0);
    thread::scope(|scope| {
        for lane in 0..4 {
            let (scene, spec) = (&scene, &spec);
            scope.spawn(move || {
                (lane..OBJECTS).step_by(4).for_each(|n| drop(scene.apply_external_secret(&format!("app-{n}"), spec(n))))
            });
        }
        eventually("the leader to be at work", || scene.object("Secret", "app-21"));
        leader.signal(signal);
    });
    scene.daemons.insert(0, leader);
    scene.put("db", json!({"password": "canary-2"}));
    (0..OBJECTS).step_by(4).for_each(|n| drop(scene.await_data(&format!("app-{n}"), json!({"password": "canary-2"}))));
    eventually("every object to be Ready", || {
        let objects = scene.list(ES, "ExternalSecret", namespace);
        objects.iter().filter(|object| object["status"]["conditions"][0]["status"] == "True").count() == OBJECTS
    });
    scene
}

/// The audit log has every write, so a value that changed even for a moment would show.
fn assert_each_random_value_was_written_once(scene: &Scene) {
    scene.probe();
    let mut writes = BTreeMap::<_, Vec<_>>::new();
    for request in scene.writes().into_iter().filter(|request| request.resource == "secrets" && request.code < 300) {
        writes.entry(request.name).or_default().push(request.verb);
    }
    for name in (0..OBJECTS).filter(|n| n % 4 != 0).map(|n| format!("app-{n}")) {
        // A create whose sender is killed can land, and yet be audited as a failure.
        let verbs = writes.remove(&name).unwrap_or_default();
        assert!(verbs.is_empty() || verbs == ["create"], "{name}: {verbs:?}");
        assert_eq!(data_of(&scene.object("Secret", &name).unwrap())["token"].as_str().unwrap().len(), 32);
    }
}

#[test]
fn killed_leader_loses_and_regenerates_nothing() {
    assert_each_random_value_was_written_once(&interrupt_under_load("killed", "KILL"));
}

#[test]
fn frozen_leader_loses_and_regenerates_nothing_and_exits_when_it_thaws() {
    let mut scene = interrupt_under_load("frozen", "STOP");
    let successor = lease(&scene)["holderIdentity"].clone();
    scene.daemons[0].signal("CONT");
    assert!(!scene.daemons[0].wait().success());
    await_output(&scene.daemons[0], "lost the Lease");
    assert_each_random_value_was_written_once(&scene);
    assert_eq!(lease(&scene)["holderIdentity"], successor);
    let stale = scene.list("v1", "Secret", "frozen").iter().filter(|it| data_of(it)["password"] == "canary-1").count();
    assert_eq!(stale, 0);
}
