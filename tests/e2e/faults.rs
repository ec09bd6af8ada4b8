//! The daemon under load while it is killed, and while its servers, its network and its disk fail.

mod disk;
mod load;
mod proxy;
mod witness;

use std::sync::atomic::Ordering::Relaxed;

use bursar_testbed::{Crds, Options, Vault, eventually};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::json;

use self::{load::Load, proxy::Proxy};
use crate::harness::{Scene, VAULT};

#[test]
fn fifty_kills_lose_nothing_and_regenerate_nothing() {
    let mut load = Load::new(Scene::new("kills"), &VAULT);
    let (command, mut random) = (load.command(load.data_dir(), &[]), StdRng::seed_from_u64(1));
    for round in 0..50 {
        load.turn();
        load.launch(&command);
        // Counted in lines of output, the moments are spread over start-up and syncing on any machine.
        let lines = random.random_range(1..80 + round);
        eventually("the moment to kill", || {
            assert!(load.daemon().status().is_none(), "the daemon ended:\n{}", load.daemon().output());
            load.daemon().output().lines().count() >= lines
        });
        load.daemon().kill();
    }
    let interrupted = load.writes().len();
    assert!(interrupted > 50, "the daemons were killed too early to prove anything: {interrupted} writes");
    assert!(load.daemons.iter().all(|daemon| !daemon.output().contains("damaged")));
    load.launch(&command);
    load.await_ready();
    load.settle();
}

#[test]
fn vault_restart_is_reported_and_leaves_every_target_until_it_is_back() {
    let vault = Vault::start();
    let mut load = Load::new(Scene::new("vault-restart"), &vault);
    load.start(&[]);
    load.settle();
    let before = load.object("Secret", "plain-0").unwrap();
    vault.stop();
    load.await_condition("ExternalSecret", "plain-0", "SecretSyncedError", "Vault");
    assert_eq!(load.object("Secret", "plain-0").unwrap(), before);
    vault.restart();
    load.turn();
    load.settle();
}

#[test]
fn api_server_restarts_expired_watches_and_removed_crds_are_outlasted() {
    let mut load = Load::new(Scene::cluster_wide("outages", Options::default()), &VAULT);
    load.start(&["--controllers=secrets"]);
    load.settle();

    // A server that starts has no history, so the watches of a daemon that missed a change get a 410.
    load.turn();
    load.daemon().signal("STOP");
    load.restart_api_server();
    load.turn();
    load.remove("Secret", "plain-0");
    load.restart_api_server();
    load.daemon().signal("CONT");
    load.settle();
    let output = load.daemon().output();
    assert!(output.lines().any(|line| line.contains("listing again") && line.contains("ExternalSecret")));

    load.turn();
    load.stop_api_server();
    eventually("the outage to be noticed", || load.daemon().output()[output.len()..].contains("cannot watch"));
    load.restart_api_server();
    load.settle();

    for plural in ["secretstores", "externalsecrets"] {
        let (name, before) = (format!("{plural}.external-secrets.io"), load.daemon().output().len());
        let crd = ["apiextensions.k8s.io/v1", "CustomResourceDefinition"];
        let spec = load.get(crd[0], crd[1], "", &name).unwrap()["spec"].take();
        let definition = json!({"apiVersion": crd[0], "kind": crd[1], "metadata": {"name": name}, "spec": spec});
        load.delete(crd[0], crd[1], "", &name);
        eventually("the CRD to be missed", || load.daemon().output()[before..].contains("not served by this cluster"));
        load.install_crds(Crds::Given(vec![definition]));
        load.apply_objects();
        load.turn();
        load.settle();
    }
}

#[test]
fn throttled_requests_and_watches_that_hang_in_silence_only_delay() {
    let mut load = Load::new(Scene::new("proxied"), &VAULT);
    let proxy = Proxy::put_before(&mut load);
    // From the first request on.
    proxy.throttle_one_in.store(3, Relaxed);
    load.start(&["--watch-timeout=8s"]);
    load.turn();
    load.settle();
    assert!(proxy.throttled.load(Relaxed) > 20);

    proxy.throttle_one_in.store(1, Relaxed);
    let before = proxy.throttled.load(Relaxed);
    load.turn();
    eventually("every request to be refused for a while", || proxy.throttled.load(Relaxed) > before + 100);
    proxy.throttle_one_in.store(0, Relaxed);
    load.settle();

    proxy.silence_open_watches();
    load.turn();
    load.settle();
    eventually("the silence to be reported", || load.daemon().output().contains("the API server was silent for 8s"));
}
