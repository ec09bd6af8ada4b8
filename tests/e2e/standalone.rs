//! The daemon with no cluster, its settings, and `bursar crds`.

use bursar_testbed::{Process, Scratch, eventually};

use crate::harness::{bursar, http_get, stdout_of};

#[test]
fn quick_start_shows_what_it_synced_follows_edits_and_stops_cleanly() {
    let (files, scratch) = (Scratch::new(), Scratch::new());
    files.write("store.yaml", include_str!("../../examples/quickstart/store.yaml"));
    let secrets = include_str!("../../examples/quickstart/secrets.yaml");
    files.write("secrets.yaml", secrets);
    let mut command = bursar();
    command.current_dir(scratch.path()).args(["run", "--admin-addr=:0", "--manifests"]).arg(files.path());
    let mut daemon = Process::spawn(&command, scratch.path().join("output"));
    let await_output = |text: &str| eventually(text, || Some(daemon.output()).filter(|output| output.contains(text)));

    await_output("keys: host, password, url, user");
    let admin = daemon.listening("admin").unwrap();
    assert!(admin.starts_with("127.0.0.1:"), "{admin}");
    assert_eq!(http_get(&format!("http://{admin}/readyz")).0, 200);
    files.write("secrets.yaml", "a: [");
    await_output("secrets.yaml:");
    files.write("secrets.yaml", secrets.replace("API_KEY", "RENAMED"));
    assert!(!await_output("keys: RENAMED").contains("not-a-real"));

    let second = command.output().unwrap();
    assert_eq!(second.status.code(), Some(2), "a second daemon must not share the log");
    daemon.signal("TERM");
    assert!(daemon.wait().success());
}

#[test]
fn flag_beats_variable_and_variable_beats_file() {
    let scratch = Scratch::new();
    scratch.write("config.toml", "controller-class = \"file\"\n");
    let store = |class| {
        format!(
            "---\n{{apiVersion: external-secrets.io/v1, kind: SecretStore, metadata: {{name: {class}}}, spec: {{controller: {class}, provider: {{fake: {{data: []}}}}}}}}\n"
        )
    };
    scratch.write("stores.yaml", ["file", "variable", "flag"].map(store).concat());
    let mut command = bursar();
    command.current_dir(scratch.path()).args(["render", "stores.yaml"]);
    let served = |command: &mut std::process::Command| {
        let table = stdout_of(&command.output().unwrap(), 1);
        table
            .lines()
            .filter(|line| line.contains("store validated"))
            .map(|line| line.split_whitespace().nth(2).unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(served(&mut command), ["file"]);
    assert_eq!(served(command.env("BURSAR_CONTROLLER_CLASS", "variable")), ["variable"]);
    assert_eq!(
        served(
            command.args(["--controller-class=overridden", "--controller-class=flag"]).env("BURSAR_SERVICE_PORT", "80")
        ),
        ["flag"]
    );

    let output = command.env("BURSAR_CONCURENT", "1").output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(
        String::from_utf8_lossy(&output.stderr)
            .contains("BURSAR_CONCURENT in the environment; did you mean BURSAR_CONCURRENT?")
    );
}

#[test]
fn printed_crds_read_back_as_they_are() {
    let printed = stdout_of(&bursar().arg("crds").output().unwrap(), 0);
    let manifests = bursar_cluster::manifests::parse("crds", &printed).unwrap();
    let read: Vec<serde_json::Value> =
        manifests.iter().map(|manifest| serde_json::from_slice(&manifest.json).unwrap()).collect();
    assert_eq!(read, bursar_api::crds::all());
}
