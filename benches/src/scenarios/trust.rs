//! A Bundle the size of a system's CA store on its way to every namespace, a takeover each way, and look-ups.

use std::{
    fs,
    path::Path,
    process::Command,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use bursar_cluster::{Query, Resource};
use bursar_testbed::{
    ADMIN, Authority, ControlPlane, Options, Process, Scratch, block_on, eventually, eventually_within, free_port,
};
use bursar_trust::Anchors;
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, KeyPair, RsaKeySize};
use serde_json::{Value, json};

use crate::{
    Bench,
    contender::{cpu_seconds, peak_mebibytes},
    report::Report,
    stage::{self, PATIENCE},
};

const API: &str = "trust.cert-manager.io/v1alpha1";
const CERTIFICATES: usize = 150;
const LOOK_UPS: u32 = 1000;
const BURSAR: &str = "bursar";
const RIVAL: &str = "trust-manager";

pub fn run(bench: &Bench) -> Result<Report> {
    ensure!(
        bench.trust_manager.is_none() || has_only_loopback()?,
        "trust-manager serves its metrics and probes on every interface, and no flag changes that; run this in a \
         network namespace that has only loopback: unshare -rn sh -c 'ip link set lo up && bursar-bench trust …'"
    );
    let (namespaces, certificates) = (bench.scaled(1000), certificates()?);
    let (before, after) = (certificates[..CERTIFICATES].concat(), certificates[1..].concat());
    let mut report = Report::new(format!(
        "A Bundle of {CERTIFICATES} certificates ({} KB) to {namespaces} namespaces",
        before.len() / 1000
    ));
    let contenders: Vec<_> = [BURSAR].into_iter().chain(bench.trust_manager.as_ref().map(|_| RIVAL)).collect();
    for contender in contenders.iter().copied().cycle().take(bench.runs * contenders.len()) {
        let plane = ControlPlane::start(Options::default());
        let namespace = |index| json!({"metadata": {"name": format!("team-{index}"), "labels": {"trust": "yes"}}});
        block_on(stage::create(&*plane.cluster(), &Resource::NAMESPACE, (0..namespaces).map(namespace)))?;
        let operator = Operator::start(bench, contender, &plane, ADMIN)?;
        for (measure, pem) in [("first delivery, s", &before), ("rotation of one CA, s", &after)] {
            let start = Instant::now();
            deliver(&plane, "cas", pem, "yes");
            report.add(measure, contender, start.elapsed().as_secs_f64());
        }
        report.add("operator CPU, s", contender, cpu_seconds(operator.process.id())?);
        report.add("operator peak memory, MiB", contender, peak_mebibytes(operator.process.id())?);
        verify(&plane, &after, namespaces)?;
        if contender == BURSAR {
            time_look_ups(&plane, operator.port, &after, &mut report)?;
        }
        drop(operator);

        for successor in contenders.iter().filter(|other| **other != contender) {
            let _operator = Operator::start(bench, successor, &plane, "successor")?;
            sleep(Duration::from_secs(5));
            let writes = plane.requests_of("successor").into_iter().filter(|it| it.is_write() && it.name == "cas");
            report.add("writes on taking over from the other", successor, writes.count() as f64);
        }
    }
    Ok(report)
}

fn has_only_loopback() -> Result<bool> {
    let interfaces = fs::read_to_string("/proc/net/dev")?;
    Ok(interfaces.lines().filter_map(|line| line.split_once(':')).all(|(name, _)| name.trim() == "lo"))
}

/// One more than a Bundle holds. With RSA 3072 they are as large as public roots are on average.
fn certificates() -> Result<Vec<String>> {
    let key = KeyPair::generate_rsa_for(&rcgen::PKCS_RSA_SHA256, RsaKeySize::_3072)?;
    let one = |index| {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, format!("Benchmark Root {index}"));
        Ok(params.self_signed(&key)?.pem())
    };
    (0..=CERTIFICATES).map(one).collect()
}

struct Operator {
    process: Process,
    /// bursar's admin listener.
    port: u16,
    _scratch: Scratch,
}

impl Operator {
    /// Returns once it has listed the cluster and served a Bundle that has no targets.
    fn start(bench: &Bench, contender: &str, plane: &ControlPlane, user: &str) -> Result<Self> {
        let (scratch, port) = (Scratch::new(), free_port());
        let mut command = match contender {
            BURSAR => {
                let mut command = crate::contender::bursar(bench);
                command.args(["--controllers=trust", "--enable-leader-election=false"]);
                command.args(["--metrics-addr=0", "--live-addr=0", &format!("--admin-addr=127.0.0.1:{port}")]);
                command
            }
            _ => rival(bench.trust_manager.as_ref().context("--trust-manager is needed")?, &scratch, port),
        };
        command.arg("--trust-namespace=default").arg("--kubeconfig").arg(plane.kubeconfig_for(user));
        let process = Process::spawn(&command, scratch.path().join("output"));
        deliver(plane, contender, &Authority::new("warm-up").cert(), "nobody");
        Ok(Self { process, port, _scratch: scratch })
    }
}

/// It keeps client-go's default limit on requests a second, and has no flag to lift it.
fn rival(binary: &Path, scratch: &Scratch, port: u16) -> Command {
    let webhook = Authority::new("webhook").server();
    scratch.write("tls.crt", webhook.cert);
    scratch.write("tls.key", webhook.key);
    let mut command = Command::new(binary);
    command.args(["--leader-elect=false", "--metrics-port=0", "--readiness-probe-port=0", "--webhook-host=127.0.0.1"]);
    command.arg(format!("--webhook-port={port}")).arg("--webhook-certificate-dir").arg(scratch.path());
    command.env("HOME", scratch.path());
    command
}

/// Applies a Bundle for the namespaces whose label `trust` is `audience`, and waits until it is synced.
fn deliver(plane: &ControlPlane, name: &str, pem: &str, audience: &str) {
    let target = json!({"configMap": {"key": "ca.crt"}, "namespaceSelector": {"matchLabels": {"trust": audience}}});
    // The certificates are in a ConfigMap, so that polling the Bundle costs little. A new name makes a new generation.
    let source = format!("source-{}", hex::encode(bursar_trust::sha256(pem.as_bytes())));
    plane.apply_value(
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": source}, "data": {"pem": pem}}),
    );
    let spec = json!({"sources": [{"configMap": {"name": source, "key": "pem"}}], "target": target});
    let applied =
        plane.apply_value(json!({"apiVersion": API, "kind": "Bundle", "metadata": {"name": name}, "spec": spec}));
    eventually_within(PATIENCE, "the Bundle to be synced", || {
        let bundle = plane.get(API, "Bundle", "", name).unwrap_or_default();
        let condition = bundle["status"]["conditions"][0].clone();
        let is_current = condition["observedGeneration"] == applied["metadata"]["generation"];
        if is_current && condition["status"] == "True" { Ok(()) } else { Err(condition) }
    });
}

fn verify(plane: &ControlPlane, pem: &str, namespaces: usize) -> Result<()> {
    let (cluster, expected) = (plane.cluster(), Anchors::from_pem(pem.as_bytes())?.to_sorted_pem());
    let query = Query { name: Some("cas".into()), ..Query::all(Resource::CONFIG_MAP) };
    let (mut right, mut next) = (0, None);
    loop {
        let page = block_on(cluster.list(&query, 50, next.as_deref()))?;
        let targets = page.items.iter().filter_map(|item| serde_json::from_slice::<Value>(item).ok());
        right += targets.filter(|target| target["data"]["ca.crt"] == expected).count();
        next = page.next;
        if next.is_none() {
            ensure!(right == namespaces, "only {right} of {namespaces} targets hold the right bytes");
            return Ok(());
        }
    }
}

/// One after another, over one connection.
fn time_look_ups(plane: &ControlPlane, port: u16, pem: &str, report: &mut Report) -> Result<()> {
    let spec = json!({"signerName": "example.com/ca", "trustBundle": pem});
    let (api, metadata) = ("certificates.k8s.io/v1beta1", json!({"name": "example.com:ca:all"}));
    plane.apply_value(json!({"apiVersion": api, "kind": "ClusterTrustBundle", "metadata": metadata, "spec": spec}));
    let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
    let ask = async |cached: bool| {
        let url = format!("http://127.0.0.1:{port}/trust?signerName=example.com/ca&labelSelector=&cached={cached}");
        http.get(url).send().await?.error_for_status()?.bytes().await
    };
    let first = eventually("the first answer", || block_on(ask(false)));
    ensure!(Anchors::from_pem(&first)? == Anchors::from_pem(pem.as_bytes())?, "the answer is wrong");
    for (how, cached) in [("cached", true), ("confirmed with the API server", false)] {
        let start = Instant::now();
        block_on(async {
            for _ in 0..LOOK_UPS {
                ensure!(ask(cached).await? == first, "an answer differs");
            }
            Ok(())
        })?;
        report.add("look-up over HTTP, ms", how, (start.elapsed() / LOOK_UPS).as_secs_f64() * 1000.0);
    }
    Ok(())
}
