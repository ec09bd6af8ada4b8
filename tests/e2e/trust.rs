//! Trust: look-ups, Bundles, and ClusterTrustBundles as a store's CA.

mod bundles;
mod lookups;
mod offline;

use bursar_decisions::Time;
use bursar_testbed::Authority;
use bursar_trust::Anchors;
use rcgen::{BasicConstraints, CertificateParams, DistinguishedName, DnType, IsCa, KeyPair};
use serde_json::{Value, json};

const CTB: &str = "certificates.k8s.io/v1beta1";
const BUNDLE: &str = "trust.cert-manager.io/v1alpha1";
const ANNOTATION: &str = "bursar.dev/cluster-trust-bundles";

fn ca(name: &str) -> String {
    Authority::new(name).cert()
}

/// A CA whose last valid second is this many from now.
fn ca_expiring_in(name: &str, seconds: i64) -> (String, Time) {
    let at = jiff::Timestamp::now().as_second() + seconds;
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.not_after = x509_parser::time::ASN1Time::from_timestamp(at).unwrap().to_datetime();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    (params.self_signed(&KeyPair::generate().unwrap()).unwrap().pem(), Time::from_seconds(at))
}

/// The common names in `pem`, sorted and joined by spaces.
fn names(pem: &str) -> String {
    let anchors = Anchors::from_pem(pem.as_bytes()).unwrap();
    assert_eq!(pem.matches("BEGIN").count(), anchors.iter().len(), "an anchor is there twice");
    let mut names: Vec<_> = anchors.iter().map(|anchor| anchor.subject.trim_start_matches("CN=")).collect();
    names.sort_unstable();
    names.join(" ")
}

/// A name with colons, such as `a.test:ca:one`, gives it the signer `a.test/ca`.
fn cluster_bundle(name: &str, labels: Value, pem: &str) -> Value {
    let signer = name.rsplit_once(':').map_or(String::new(), |(signer, _)| signer.replace(':', "/"));
    let spec = json!({"signerName": signer, "trustBundle": pem});
    json!({"apiVersion": CTB, "kind": "ClusterTrustBundle", "metadata": {"name": name, "labels": labels}, "spec": spec})
}

fn bundle(name: &str, sources: Value, target: Value) -> Value {
    json!({"apiVersion": BUNDLE, "kind": "Bundle", "metadata": {"name": name}, "spec": {"sources": sources, "target": target}})
}

fn annotated(mut object: Value, lookups: &str) -> Value {
    object["metadata"]["annotations"] = json!({ANNOTATION: lookups});
    object
}

fn config_map(namespace: &str, name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": namespace}, "data": data})
}
