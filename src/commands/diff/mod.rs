//! `bursar diff`: the real operator goes once over a live cluster, and what it would write is compared, not sent.

mod change;
mod finding;
mod rehearsal;

use std::{
    collections::{BTreeMap, HashMap},
    io::{self, Write},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use bursar_actors::{
    Operator, Parts,
    secrets::markers,
    shell::{Clock, Keyring, identify},
};
use bursar_cluster::{Cluster, Json, Query, Scope};
use bursar_decisions::Key;
use bursar_history::{Object, overview::Books, parse_kind};
use bursar_storage::Log;
use clap::Args;
use serde_json::{Value, json};

use self::{
    change::Change,
    finding::{Finding, Outcome},
    rehearsal::Rehearsal,
};
use super::{Verdict, run::connect};
use crate::{
    output::{self, Format},
    settings::{Area, Settings},
    wiring::{self, Surroundings},
};

/// The API groups that are compared.
const GROUPS: [(&str, Area); 2] = [("external-secrets.io", Area::Secrets), ("trust.cert-manager.io", Area::Trust)];
const PAGE: u32 = 250;

#[derive(Args)]
pub struct Arguments {
    /// The cluster to compare with [default: KUBECONFIG, ~/.kube/config, or the pod's account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    #[arg(short, long, default_value = "text", value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    settings: Settings,
}

pub async fn run(Arguments { kubeconfig, output, mut settings }: Arguments) -> Result<Verdict> {
    (settings.read_only, settings.no_generators) = (true, true);
    settings.controllers.retain(|area| *area != Area::Issuers);
    let live = connect(kubeconfig.as_ref()).await?;
    let operator_namespace = settings.operator_namespace.clone().unwrap_or(live.default_namespace().into());
    let objects = inventory(&live, &settings).await?;
    let rehearsal = Arc::new(Rehearsal::of(Arc::new(live)));
    let books = rehearse(&rehearsal, &settings, operator_namespace).await?;

    let mut changes = by_writer(rehearsal.take_changes(), &objects);
    let finding = |(object, live): (&Object, &Json)| {
        let live = serde_json::from_slice(live).unwrap_or_default();
        Finding::of(object.clone(), &live, books.standing(object), changes.remove(object).unwrap_or_default())
    };
    let mut findings: Vec<_> = objects.iter().map(finding).collect();
    // The worst come last, where a terminal leaves them in view.
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.verdict));
    print(&findings, output)?;
    Ok(Verdict::of(findings.iter().all(|finding| finding.verdict > Outcome::Differs)))
}

/// Every object that the other operators look after, whether or not bursar's settings cover it.
async fn inventory(cluster: &dyn Cluster, settings: &Settings) -> Result<BTreeMap<Object, Json>> {
    let (mut objects, namespace, mut is_served) = (BTreeMap::new(), settings.only_namespace(), false);
    for crd in bursar_api::crds::all() {
        let (spec, text) = (&crd["spec"], |value: &Value| value.as_str().unwrap_or_default().to_owned());
        let (group, kind) = (text(&spec["group"]), text(&spec["names"]["kind"]));
        let is_compared = GROUPS.iter().any(|(compared, area)| *compared == group && settings.serves(*area));
        let Some(actor) = parse_kind(&kind).ok().filter(|_| is_compared) else { continue };
        let served = cluster.discover(&format!("{group}/{}", text(&spec["versions"][0]["name"]))).await?;
        let in_scope = |resource: &_| {
            matches!(resource, bursar_cluster::Resource { scope: Scope::Namespaced, .. }) || namespace.is_none()
        };
        let Some(resource) = served.into_iter().find(|resource| resource.kind == kind).filter(in_scope) else {
            continue;
        };
        is_served = true;
        let (query, mut next) = (Query { namespace: namespace.clone(), ..Query::all(resource) }, None);
        loop {
            let page = cluster.list(&query, PAGE, next.as_deref()).await?;
            for item in page.items {
                let (key, _) = identify(&item).with_context(|| format!("a {kind} has no readable metadata"))?;
                objects.insert(Object::new(actor, &key), item);
            }
            next = page.next;
            if next.is_none() {
                break;
            }
        }
    }
    ensure!(is_served, "the cluster serves neither external-secrets.io/v1 nor Bundles, so there is nothing to compare");
    Ok(objects)
}

async fn rehearse(rehearsal: &Arc<Rehearsal>, settings: &Settings, operator_namespace: String) -> Result<Books> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let keep_all = bursar_storage::Options { retention_bytes: 1 << 40, buffer_bytes: 1 << 30, ..Default::default() };
    let log = Log::open(folder.path(), keep_all)?;
    let parts =
        Parts { cluster: rehearsal.clone(), log: log.clone(), keyring: Keyring::throwaway(), clock: Clock::System };
    let wired = wiring::start(settings, parts, Surroundings { operator_namespace, ..Default::default() })?;
    wired.operator.stop_timers();
    let ended = tokio::select! {
        () = settle(&wired.operator, rehearsal) => wired.operator.unready().into_iter().next(),
        Some(outage) = rehearsal.outage() => Some(outage.message),
        fault = wired.operator.fault() => Some(fault),
    };
    wired.stop().await;
    if let Some(why) = ended {
        bail!(why);
    }
    log.committed(log.next_seq() - 1).await;
    ensure!(log.stats().dropped_records == 0, "cannot write to {}", folder.path().display());
    let mut books = Books::default();
    books.catch_up(&log)?;
    log.close();
    Ok(books)
}

/// An operator that waits for a look-up looks idle, so the cluster must have been left alone too.
async fn settle(operator: &Operator, rehearsal: &Rehearsal) {
    loop {
        let before = rehearsal.at_rest();
        tokio::time::sleep(Duration::from_millis(100)).await;
        operator.settled().await;
        if before.is_some() && before == rehearsal.at_rest() {
            return;
        }
    }
}

/// Writes that belong to no listed object are dropped: they are finalizers on the objects themselves, or the targets
/// of an ExternalSecret whose creation is reported.
fn by_writer(changes: Vec<Change>, objects: &BTreeMap<Object, Json>) -> BTreeMap<Object, Vec<Change>> {
    let external_secrets = objects.keys().filter(|object| object.kind == bursar_decisions::Actor::ExternalSecret);
    let managers: HashMap<_, _> = external_secrets
        .map(|object| ((&object.key.namespace, markers::field_manager(&object.key.name)), object))
        .collect();
    let mut sorted = BTreeMap::<_, Vec<_>>::new();
    for mut change in changes {
        if parse_kind(&change.kind).is_ok() {
            change.fields.retain(|field| field != "metadata.finalizers");
        }
        let owner = change.controller.as_ref().and_then(|(kind, name)| {
            let places = [Key::new(change.key.namespace.clone(), &**name), Key::cluster(&**name)];
            let kind = parse_kind(kind).ok()?;
            places.iter().map(|key| Object::new(kind, key)).find(|object| objects.contains_key(object))
        });
        let manager = managers.get(&(&change.key.namespace, change.manager.clone())).map(|object| (*object).clone());
        if let Some(writer) = manager.or(owner) {
            sorted.entry(writer).or_default().push(change);
        }
    }
    sorted
}

fn print(findings: &[Finding], format: Format) -> Result<()> {
    let word = |outcome: Outcome| format!("{outcome:?}").to_lowercase();
    let mut counts = BTreeMap::<_, usize>::new();
    findings.iter().for_each(|finding| *counts.entry(finding.verdict).or_default() += 1);
    if format != Format::Text {
        return output::document(format, &json!({"counts": counts, "objects": findings}));
    }
    let rows = findings.iter().map(|Finding { object: Object { kind, key }, verdict, reason, .. }| {
        [format!("{kind:?}"), key.namespace.to_string(), key.name.to_string(), word(*verdict), reason.clone()]
    });
    output::table(["KIND", "NAMESPACE", "NAME", "VERDICT", "REASON"], rows)?;
    let counts: Vec<_> = counts.iter().map(|(outcome, count)| format!(", {count} {}", word(*outcome))).collect();
    Ok(writeln!(io::stdout(), "\n{} objects{}", findings.len(), counts.concat())?)
}
