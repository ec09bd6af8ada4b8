//! A stored log of format 1, which every build must read. docs/log.md says when and how it is made.

use std::{
    collections::BTreeMap,
    env,
    fs::{self, File},
    ops::ControlFlow,
    path::{Path, PathBuf},
};

use bursar_decisions::{
    Action, Input, Machine, Seq, Visitor,
    record::{self, Entry, Header},
};
use bursar_storage::{Log, Mark, read_export};
use bursar_testbed::{Identity, Process, Scratch, eventually, free_port};
use serde_json::{Value, json};

use crate::harness::{ES, bursar, stdout_of};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/log-format-1");

type Records = Vec<(Seq, Vec<u8>)>;

fn keep(records: &mut Records) -> impl FnMut(Seq, &[u8]) -> ControlFlow<()> {
    |seq, record| {
        records.push((seq, record.into()));
        ControlFlow::Continue(())
    }
}

/// Decodes a record's body with one actor's types, and encodes it again.
struct Recode<'a>(&'a [u8], &'a mut Vec<u8>);

impl Visitor for Recode<'_> {
    type Output = ();

    fn visit<M: Machine>(self) {
        let (inputs, rest) = record::decode::<Vec<Input<M>>>(self.0).unwrap();
        record::encode(&inputs, self.1);
        if !rest.is_empty() {
            record::encode(&record::decode::<Vec<Action<M::Effect>>>(rest).unwrap().0, self.1);
        }
    }
}

/// Counts the records by entry and actor. Each must decode to something that encodes to the very same bytes.
fn census(records: &Records) -> BTreeMap<String, u64> {
    let mut census = BTreeMap::new();
    for (seq, stored) in records {
        let ((header, body), mut again) = (record::decode::<Header>(stored).unwrap(), Vec::new());
        record::encode(&header, &mut again);
        let mut name = format!("{:?}", header.entry).split([' ', '(']).next().unwrap().to_owned();
        if let Entry::Step { actor, .. } | Entry::Checkpoint { actor, .. } = header.entry {
            actor.visit(Recode(body, &mut again));
            name += &format!(" {actor:?}");
        }
        assert!(again == *stored, "record {seq}, a {name}, is read as something else");
        *census.entry(name).or_default() += 1;
    }
    census
}

fn summary(records: &Records, log: &Path) -> Value {
    let output = bursar().args(["replay", "-o", "json", "--from"]).arg(log).output().unwrap();
    let mut replay: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    replay.as_object_mut().unwrap().remove("details");
    json!({"records": census(records), "replay": replay})
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

fn copy(from: &Path, to: &Path, convert: impl Fn(&Path, File) -> (PathBuf, Vec<u8>)) {
    for file in files(from) {
        let (name, bytes) = convert(file.strip_prefix(from).unwrap(), File::open(&file).unwrap());
        fs::create_dir_all(to.join(&name).parent().unwrap()).unwrap();
        fs::write(to.join(name), bytes).unwrap();
    }
}

#[test]
fn stored_log_opens_whole_decodes_replays_and_takes_more() {
    let (fixture, scratch) = (Path::new(FIXTURE), Scratch::new());
    if env::var("BURSAR_TEST_FIXTURES").is_ok_and(|mode| mode == "write") {
        write_fixture(fixture);
    }
    let (export, mut exported) = (fixture.join("export"), Records::new());
    assert_eq!(read_export(File::open(&export).unwrap(), keep(&mut exported)).unwrap().damage, []);
    let expected: Value = serde_json::from_slice(&fs::read(fixture.join("summary.json")).unwrap()).unwrap();
    assert_eq!(summary(&exported, &export), expected);
    stdout_of(&bursar().args(["explain", "es/restarting", "--from"]).arg(&export).output().unwrap(), 0);

    let unpack = |name: &Path, file| (name.with_extension(""), zstd::decode_all(file).unwrap());
    copy(&fixture.join("folder"), scratch.path(), unpack);
    let log = Log::open(scratch.path(), Default::default()).unwrap();
    exported.push((exported.last().unwrap().0 + 1, b"new".into()));
    log.append(Mark::Plain, b"new");
    log.close();
    let mut stored = Records::new();
    assert_eq!(Log::read_folder(scratch.path()).unwrap().scan(0, keep(&mut stored)).unwrap().damage, []);
    assert!(stored == exported, "the folder's {} records are not the export's {}", stored.len(), exported.len());
}

fn write_fixture(fixture: &Path) {
    let (manifests, scratch, closed) = (Scratch::new(), Scratch::new(), format!("127.0.0.1:{}", free_port()));
    let objects = include_str!("log_format/objects.yaml").replace("$CLOSED", &closed);
    let Identity { cert, key } = Identity::self_signed();
    let tls = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "tls"}, "stringData": {"tls.crt": cert, "tls.key": key}});
    manifests.write("tls.json", tls.to_string());
    manifests.write("objects.yaml", objects.replace("$PASSWORD", "first"));
    let (data, mut command) = (scratch.path().join("data"), bursar());
    command.args([
        "run",
        "--admin-addr=127.0.0.1:0",
        "--loglevel=trace",
        "--trust-namespace=cert-manager",
        "--data-dir",
    ]);
    command.arg(&data).arg("--manifests").arg(manifests.path());
    command.args(["quickstart", "trust"].map(|example| format!("{}/examples/{example}", env!("CARGO_MANIFEST_DIR"))));
    let mut daemon = Process::spawn(&command, scratch.path().join("output"));
    let admin = eventually("the admin listener", || daemon.listening("admin"));
    let export = scratch.path().join("export");
    let await_records = |names: &[String]| {
        eventually("records of every kind", || {
            let mut records = Records::new();
            let _ = fs::remove_file(&export);
            stdout_of(
                &bursar().args(["log", "export"]).arg(&export).arg(format!("--from=http://{admin}")).output().unwrap(),
                0,
            );
            read_export(File::open(&export).unwrap(), keep(&mut records)).unwrap();
            let census = census(&records);
            names.iter().find(|name| !census.contains_key(*name)).map_or(Ok(()), Err)
        });
    };
    await_records(&["Token".into(), "Step PushSecret".into()]);
    manifests.write("objects.yaml", objects.replace("$PASSWORD", "second"));
    await_records(&bursar_history::actors().map(|actor| format!("Step {actor:?}")).collect::<Vec<_>>());

    // A checkpoint is due after 4 MiB of records. These compress to almost nothing.
    let data_from = json!([{"extract": {"key": "k".repeat(1_500_000)}}]);
    let spec = json!({"secretStoreRef": {"kind": "ClusterSecretStore", "name": "shared"}, "dataFrom": data_from});
    manifests.write(
        "bulk.json",
        json!({"apiVersion": ES, "kind": "ExternalSecret", "metadata": {"name": "bulk"}, "spec": spec}).to_string(),
    );
    await_records(&["CheckpointBegin".into(), "Checkpoint Issuer".into()]);
    daemon.signal("TERM");
    assert!(daemon.wait().success());

    let _ = fs::remove_dir_all(fixture);
    ["ballast", "admin-address"].iter().for_each(|name| drop(fs::remove_file(data.join(name))));
    let pack = |name: &Path, file| (name.with_added_extension("zst"), zstd::encode_all(file, 19).unwrap());
    copy(&data, &fixture.join("folder"), pack);
    stdout_of(
        &bursar().args(["log", "export"]).arg(fixture.join("export")).arg("--from").arg(&data).output().unwrap(),
        0,
    );
    let mut records = Records::new();
    Log::read_folder(&data).unwrap().scan(0, keep(&mut records)).unwrap();
    let summary = summary(&records, &data);
    assert_eq!(summary["replay"]["divergences"], 0);
    fs::write(fixture.join("summary.json"), format!("{summary:#}\n")).unwrap();
}
