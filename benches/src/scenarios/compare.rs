//! ESO and bursar on the same varied manifests: that each takes over from the other without changing any data, and
//! every difference in what they write. Run it on upstream's CRDs, by naming their folder in `BURSAR_TEST_CRDS`.

use std::{
    collections::{BTreeMap, BTreeSet},
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use bursar_cluster::{Query, Resource, WatchEvent};
use bursar_testbed::{ADMIN, ControlPlane, Crds, Options, Vault, block_on, eventually};
use futures::TryStreamExt;
use serde_json::{Value, json};

use crate::{Bench, contender::Contender, report::Report, workload::ES};

const NAMESPACES: [&str; 2] = ["shop", "blog"];
const PUSH: &str = "external-secrets.io/v1alpha1";
/// The kinds that have a status come first.
const KINDS: [(&str, &str); 8] = [
    (ES, "ExternalSecret"),
    (ES, "SecretStore"),
    (ES, "ClusterSecretStore"),
    (ES, "ClusterExternalSecret"),
    (PUSH, "PushSecret"),
    ("v1", "Secret"),
    ("v1", "ConfigMap"),
    ("v1", "Namespace"),
];
const KEPT: &str = "Secrets that kept their data through a takeover";
const QUIET: Duration = Duration::from_secs(3);

/// For each object, each leaf by its path.
type Snapshot = BTreeMap<String, BTreeMap<String, Value>>;

struct Site {
    plane: ControlPlane,
    vault: Vault,
    /// ESO's field manager is the name of its file, which in its image is `external-secrets`.
    eso_name: String,
}

pub fn run(bench: &Bench) -> Result<Report> {
    let mut report = Report::new("ESO and bursar on the same manifests");
    let Some(eso_name) = bench.eso.as_ref().and_then(|path| path.file_name()?.to_str()) else {
        eprintln!("compare needs --eso");
        return Ok(report);
    };
    if Crds::upstream_folder().is_none() {
        eprintln!("compare is running on bursar's CRDs; set BURSAR_TEST_CRDS to a folder of ESO's");
    }
    let (eso, bursar) = (Contender::EsoDefaults, Contender::Bursar);
    let mut first_syncs = Vec::new();
    for turns in [&[eso, bursar, eso][..], &[bursar, eso, bursar]] {
        let site = Site::new(eso_name);
        first_syncs.push(site.give_turn(bench, turns[0], "first")?);
        for (turn, contender) in turns.iter().enumerate().skip(1) {
            let title = format!("{contender} after {} (first: {})", turns[turn - 1], turns[0]);
            let (before, pushed) = (site.secrets()?, site.pushed());
            site.give_turn(bench, *contender, &format!("turn-{turn}"))?;
            let changed = site.changed_since(&before)?;
            ensure!(changed.is_empty(), "{title}: the data of {changed:?} changed");
            ensure!(site.pushed() == pushed, "{title}: a pushed value changed");
            report.add(KEPT, title, before.1.len() as f64);
        }
        if turns[0] == eso {
            let before = site.secrets()?;
            site.move_one_store_and_back(bench)?;
            let changed = site.changed_since(&before)?;
            ensure!(changed.is_empty(), "side by side: the data of {changed:?} changed");
            report.add(KEPT, "One store to bursar and back, both running", before.1.len() as f64);
        }
    }
    let differences = differences(&first_syncs[0], &first_syncs[1]);
    println!("\n| Field | ESO | bursar | Objects |\n|---|---|---|---|");
    for ((field, theirs, ours), objects) in &differences {
        println!("| {field} | {theirs} | {ours} | {} |", objects.join(", "));
    }
    report.add("Objects compared", "both", first_syncs[0].len() as f64);
    report.add("Distinct differences", "both", differences.len() as f64);
    Ok(report)
}

impl Site {
    fn new(eso_name: &str) -> Self {
        let (plane, vault) = (ControlPlane::start(Options::default()), Vault::start());
        vault.put("db", json!({"password": "first"}));
        vault.put("db", json!({"user": "shop", "password": "p@ss/wörd <&>", "port": 5432}));
        vault.put("nested", json!({"tls": {"on": true, "hosts": ["a", "b"]}, "ratio": 0.25, "empty": ""}));
        vault.put("apps/one", json!({"a": "1"}));
        vault.put("apps/more/two", json!({"b": "2"}));
        plane.apply_in(NAMESPACES[0], &include_str!("compare.yaml").replace("VAULT_URL", vault.url()));
        Self { plane, vault, eso_name: eso_name.into() }
    }

    fn objects(&self, (api_version, kind): (&str, &str)) -> Vec<Value> {
        let mut objects = self.plane.list(api_version, kind, "");
        let place = if kind == "Namespace" { "name" } else { "namespace" };
        objects.retain(|object| object["metadata"][place].as_str().is_none_or(|it| NAMESPACES.contains(&it)));
        objects
    }

    /// Runs an operator until all is quiet. After a takeover it is also made to sync everything that is not random.
    fn give_turn(&self, bench: &Bench, contender: Contender, turn: &str) -> Result<Snapshot> {
        let kubeconfig = self.plane.kubeconfig_for(ADMIN);
        let mut operator = contender.start(bench, &kubeconfig, &["--unsafe-allow-generic-targets"])?;
        // A new object, in a namespace that is not compared, shows that the operator is at work.
        self.plane.apply(&format!(
            "{{apiVersion: {ES}, kind: SecretStore, metadata: {{name: {turn}}}, spec: {{provider: {{fake: {{data: []}}}}}}}}"
        ));
        let has_status = |object: &Value| object["status"]["conditions"][0].is_object();
        operator.process.await_ready("the operator to start", || {
            self.plane.get(ES, "SecretStore", "default", turn).is_some_and(|store| has_status(&store))
        });
        eventually("every object to have the status that it should", || {
            let mut objects = KINDS[..5].iter().flat_map(|kind| self.objects(*kind));
            let is_ready = |object: &Value| object["status"]["conditions"][0]["status"] == "True";
            let late = objects.find(|it| !has_status(it) || !(is_ready(it) || name(it).starts_with("failing")));
            late.map_or(Ok(()), |object| Err(format!("{} {}", name(&object), object["status"])))
        });
        let snapshot = self.once_quiet();
        if turn != "first" {
            let patch = json!({"metadata": {"annotations": {"external-secrets.io/force-sync": turn}}});
            for kind @ (api_version, kind_name) in [KINDS[0], KINDS[4]] {
                for object in self.objects(kind).iter().filter(|it| !name(it).starts_with("random")) {
                    let namespace = object["metadata"]["namespace"].as_str().unwrap_or_default();
                    self.plane.patch(api_version, kind_name, namespace, name(object), patch.clone());
                }
            }
            self.once_quiet();
        }
        operator.process.signal("TERM");
        ensure!(operator.process.wait().success(), "{contender} did not end well:\n{}", operator.process.output());
        Ok(snapshot)
    }

    /// A failure's message shows who serves it: only bursar's names the key.
    fn move_one_store_and_back(&self, bench: &Bench) -> Result<()> {
        let (kubeconfig, generic) = (self.plane.kubeconfig_for(ADMIN), "--unsafe-allow-generic-targets");
        let _eso = Contender::EsoDefaults.start(bench, &kubeconfig, &[generic])?;
        let beside = [generic, "--controller-class=bursar", "--require-controller-class"];
        let _bursar = Contender::Bursar.start(bench, &kubeconfig, &beside)?;
        for class in [Some("bursar"), None] {
            self.plane.patch(ES, "SecretStore", NAMESPACES[0], "vault", json!({"spec": {"controller": class}}));
            // ESO does not watch the stores of an ExternalSecret.
            let touch = || json!({"metadata": {"annotations": {"touched": format!("{:?}", Instant::now())}}});
            eventually("the store to change hands", || {
                let object = self.plane.patch(ES, "ExternalSecret", NAMESPACES[0], "failing-key", touch());
                object["status"]["conditions"][0]["message"].to_string().contains("absent") == class.is_some()
            });
            self.once_quiet();
        }
        Ok(())
    }

    fn once_quiet(&self) -> Snapshot {
        let mut before = Snapshot::new();
        eventually("the cluster to be quiet", || {
            sleep(QUIET);
            let now = self.snapshot();
            (std::mem::replace(&mut before, now) == before).then(|| before.clone())
        })
    }

    fn pushed(&self) -> Vec<Value> {
        let read = |key| self.vault.request("GET", &format!("secret/data/pushed/{key}"), Value::Null).body;
        ["one", "whole"].map(|key| read(key)["data"]["data"].take()).into()
    }

    fn snapshot(&self) -> Snapshot {
        let objects = KINDS.iter().flat_map(|kind| self.objects(*kind).into_iter().map(|object| (kind.1, object)));
        let pushed = ("Vault", json!({"metadata": {"name": "pushed"}, "data": self.pushed()}));
        let entries = objects.chain([pushed]).map(|(kind, mut object)| {
            let place = object["metadata"]["namespace"].as_str().filter(|it| *it != NAMESPACES[0]);
            let title = format!("{kind} {}{}", place.map_or(String::new(), |it| format!("{it}/")), name(&object));
            let is_random = name(&object).starts_with("random");
            let managers = object["metadata"]["managedFields"].as_array().into_iter().flatten();
            let managers = managers.filter_map(|entry| entry["manager"].as_str());
            let managers =
                BTreeSet::from_iter(managers.map(|it| if it == self.eso_name { "external-secrets" } else { it }));
            object["metadata"]["managedFields"] = json!(Vec::from_iter(managers).join(" "));
            let mut leaves = BTreeMap::new();
            flatten("", &object, &mut leaves);
            for (path, value) in &mut leaves {
                let by_chance = is_random && (path.starts_with(".data.") || path.ends_with("data-hash"));
                if by_chance || [".uid", ".resourceVersion", "Timestamp", "Time"].iter().any(|end| path.ends_with(end))
                {
                    *value = json!(
                        value.as_str().filter(|_| by_chance).map_or("set".into(), |it| format!("{} long", it.len()))
                    );
                } else if path.contains(".bursar.dev/") {
                    *value = json!("set");
                } else if let Value::String(text) = value {
                    *text = text.replace(self.vault.url(), "VAULT_URL");
                }
            }
            (title, leaves)
        });
        entries.collect()
    }

    /// The data of every Secret, and the resourceVersion at which it was so.
    fn secrets(&self) -> Result<(u64, BTreeMap<String, Value>)> {
        let page = block_on(self.plane.cluster().list(&Query::all(Resource::SECRET), 10_000, None))?;
        let mut secrets: BTreeMap<_, _> = page.items.iter().map(|secret| data_of(secret)).collect::<Result<_>>()?;
        secrets.retain(|key, _| is_compared(key));
        Ok((page.resource_version, secrets))
    }

    /// Goes through every change since then, so data that changed and changed back counts too.
    fn changed_since(&self, (version, before): &(u64, BTreeMap<String, Value>)) -> Result<BTreeSet<String>> {
        let last = format!("after-{version}");
        self.plane.apply(&format!("{{apiVersion: v1, kind: Secret, metadata: {{name: {last}}}}}"));
        let (cluster, mut changed) = (self.plane.cluster(), BTreeSet::new());
        let mut events = block_on(cluster.watch(&Query::all(Resource::SECRET), *version))?;
        while let Some(event) = block_on(events.try_next())? {
            let (key, data) = match event {
                WatchEvent::Applied(secret) => data_of(&secret)?,
                WatchEvent::Deleted(secret) => (data_of(&secret)?.0, json!("deleted")),
                WatchEvent::Bookmark(_) => continue,
            };
            if key == format!("default/{last}") {
                self.plane.delete("v1", "Secret", "default", &last);
                return Ok(changed);
            }
            changed.extend((is_compared(&key) && before.get(&key) != Some(&data)).then_some(key));
        }
        anyhow::bail!("the watch on Secrets ended early")
    }
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

fn is_compared(key: &str) -> bool {
    key.split_once('/').is_some_and(|(namespace, _)| NAMESPACES.contains(&namespace))
}

fn data_of(secret: &[u8]) -> Result<(String, Value)> {
    let mut secret: Value = serde_json::from_slice(secret)?;
    let key = format!("{}/{}", secret["metadata"]["namespace"].as_str().unwrap_or_default(), name(&secret));
    Ok((key, secret["data"].take()))
}

fn flatten(path: &str, value: &Value, leaves: &mut BTreeMap<String, Value>) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(key, it)| flatten(&format!("{path}.{key}"), it, leaves)),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(n, it)| flatten(&format!("{path}[{n}]"), it, leaves))
        }
        Value::Null => {}
        leaf => drop(leaves.insert(path.into(), leaf.clone())),
    }
}

/// Each field with its two values, and the objects that differ so.
fn differences(theirs: &Snapshot, ours: &Snapshot) -> BTreeMap<(String, String, String), Vec<String>> {
    let mut differences = BTreeMap::<_, Vec<_>>::new();
    for title in BTreeSet::from_iter(theirs.keys().chain(ours.keys())) {
        let (kind, name) = title.split_once(' ').unwrap_or_default();
        let mut note = |field: String, [left, right]: [Option<String>; 2]| {
            let [left, right] = [left, right].map(|it| it.map_or("absent".into(), |it| it.replace('|', "\\|")));
            differences.entry((field, left, right)).or_default().push(name.to_owned());
        };
        match [theirs, ours].map(|snapshot| snapshot.get(title)) {
            [Some(left), Some(right)] => {
                let paths = BTreeSet::from_iter(left.keys().chain(right.keys()));
                for path in paths.into_iter().filter(|path| left.get(*path) != right.get(*path)) {
                    note(format!("{kind} {path}"), [left, right].map(|it| it.get(path).map(Value::to_string)));
                }
            }
            either => note(kind.into(), either.map(|it| it.map(|_| "exists".into()))),
        }
    }
    differences
}
