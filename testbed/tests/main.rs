//! The testbed's own promises. The control plane is exercised by the tests of `bursar-cluster`.

use std::{env, net::TcpStream, path::Path, process::Command, thread};

use bursar_testbed::{Authority, Process, Scratch, Vault, eventually};
use serde_json::{Value, json};

#[tokio::test]
async fn vault_serves_tls_counts_reads_and_keeps_its_data_over_a_restart() {
    let authority = Authority::new("test");
    let server = authority.server();
    let vault = Vault::start_tls(&server.cert, &server.key);
    vault.put("team/db", json!({"password": "one"}));
    let root = reqwest::Certificate::from_pem(authority.cert().as_bytes()).unwrap();
    let client =
        reqwest::Client::builder().no_proxy().tls_certs_only([root]).pool_max_idle_per_host(0).build().unwrap();
    let read = || client.get(format!("{}/v1/secret/data/team/db", vault.url())).bearer_auth(Vault::ROOT_TOKEN).send();

    assert!(read().await.unwrap().status().is_success());
    vault.stop();
    assert!(read().await.is_err());
    vault.restart();
    assert_eq!(read().await.unwrap().json::<Value>().await.unwrap()["data"]["data"]["password"], "one");
    assert_eq!((vault.reads("secret/data/team/"), vault.reads("secret/data/other")), (2, 0));
}

#[test]
fn servers_and_folders_end_with_a_test_process_that_is_killed() {
    const ROLE: &str = "BURSAR_TEST_VICTIM";
    if env::var_os(ROLE).is_some() {
        let (vault, scratch) = (Vault::start(), Scratch::new());
        println!("\nup {} {} ", vault.url(), scratch.path().display());
        loop {
            thread::park();
        }
    }
    let scratch = Scratch::new();
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", "--nocapture", thread::current().name().unwrap()]).env(ROLE, "1");
    let mut victim = Process::spawn(&command, scratch.path().join("output"));
    let line = eventually("the victim's Vault", || {
        victim.output().lines().find_map(|line| Some(line.strip_prefix("up http://")?.strip_suffix(' ')?.to_owned()))
    });
    let (address, folder) = line.split_once(' ').unwrap();
    assert!(TcpStream::connect(address).is_ok() && Path::new(folder).exists());
    victim.kill();
    eventually("its Vault and folder to go", || TcpStream::connect(address).is_err() && !Path::new(folder).exists());
}
