//! What only the in-process cluster does: following manifests, and forgetting at a known point.

use bursar_cluster::*;
use bursar_testbed::block_on;
use serde_json::{Value, json};

use crate::{EXTERNAL_SECRET, bytes, parse};

/// Each document is one line of YAML flow content. Returns the problems.
fn sync(cluster: &MemoryCluster, documents: &[&str]) -> Vec<String> {
    let text = Vec::from_iter(documents.iter().map(|document| format!("--- {{{document}}}\n"))).concat();
    cluster.sync_manifests(manifests::parse("f", &text).unwrap()).iter().map(ToString::to_string).collect()
}

fn get(cluster: &MemoryCluster, resource: &Resource, namespace: &str, name: &str) -> Option<Value> {
    block_on(cluster.get(resource.at(namespace, name))).unwrap().map(|json| parse(&json))
}

fn merge(cluster: &MemoryCluster, address: Address, patch: Value) {
    block_on(cluster.write(address, "controller", Write::Merge(bytes(patch)))).unwrap();
}

const SECRET: &str = "apiVersion: v1, kind: Secret";
const ES: &str = "apiVersion: external-secrets.io/v1, kind: ExternalSecret";
const NO_PROBLEMS: [&str; 0] = [];

#[test]
fn edits_are_followed_and_what_controllers_wrote_stays() {
    let cluster = MemoryCluster::new();
    let first = [
        &*format!(
            "{ES}, metadata: {{name: a, labels: {{old: x}}}}, spec: {{refreshInterval: 1m, target: {{name: t}}}}"
        ),
        &*format!("{SECRET}, metadata: {{name: s}}, stringData: {{old: x, kept: x}}"),
    ];
    assert_eq!(sync(&cluster, &first), NO_PROBLEMS);
    let address = EXTERNAL_SECRET.at("default", "a");
    merge(&cluster, address, json!({"metadata": {"labels": {"added": "x"}}}));
    merge(&cluster, address.sub(Subresource::Status), json!({"status": {"syncedResourceVersion": "1"}}));
    merge(&cluster, Resource::SECRET.at("default", "s"), json!({"stringData": {"added": "x"}}));
    let version = cluster.resource_version();
    assert_eq!((sync(&cluster, &first).len(), cluster.resource_version()), (0, version));

    let second = [
        &*format!("{ES}, metadata: {{name: a}}, spec: {{refreshInterval: 2m}}, status: {{syncedResourceVersion: x}}"),
        &*format!("{SECRET}, metadata: {{name: s}}, stringData: {{kept: x}}"),
    ];
    assert_eq!(sync(&cluster, &second), NO_PROBLEMS);
    let edited = get(&cluster, &EXTERNAL_SECRET, "default", "a").unwrap();
    assert_eq!(edited["spec"], json!({"refreshInterval": "2m"}));
    assert_eq!(edited["status"], json!({"syncedResourceVersion": "1"}));
    assert_eq!((&edited["metadata"]["labels"], &edited["metadata"]["generation"]), (&json!({"added": "x"}), &json!(2)));
    assert_eq!(
        get(&cluster, &Resource::SECRET, "default", "s").unwrap()["data"],
        json!({"added": "eA==", "kept": "eA=="})
    );
}

#[test]
fn a_removed_manifest_takes_only_its_object_and_that_objects_dependants() {
    let cluster = MemoryCluster::new();
    let namespace = "apiVersion: v1, kind: Namespace, metadata: {name: team, labels: {a: b}}";
    let stays = format!("{SECRET}, metadata: {{name: stays, namespace: team}}");
    sync(&cluster, &[&format!("{ES}, metadata: {{name: a, namespace: team}}"), &stays, namespace]);
    let uid = &get(&cluster, &EXTERNAL_SECRET, "team", "a").unwrap()["metadata"]["uid"];
    let owner = json!({"apiVersion": "external-secrets.io/v1", "kind": "ExternalSecret", "name": "a", "uid": uid});
    for metadata in [json!({"name": "owned", "ownerReferences": [owner]}), json!({"name": "orphan"})] {
        let create = Write::Create(bytes(json!({"metadata": metadata})));
        block_on(cluster.write(Resource::SECRET.at("team", ""), "controller", create)).unwrap();
    }
    assert_eq!(sync(&cluster, &[&stays]), NO_PROBLEMS);
    let names = Vec::from_iter(cluster.objects().iter().map(|json| parse(json)["metadata"]["name"].clone()));
    assert_eq!(names, ["default", "team", "orphan", "stays"]);
    let labels = &get(&cluster, &Resource::NAMESPACE, "", "team").unwrap()["metadata"]["labels"];
    assert_eq!(*labels, json!({"kubernetes.io/metadata.name": "team"}));
}

#[test]
fn refused_manifests_are_reported_and_the_rest_applied() {
    let cluster = MemoryCluster::new();
    let problems = sync(
        &cluster,
        &[
            &format!("{SECRET}, metadata: {{name: a}}"),
            &format!("{SECRET}, metadata: {{name: a, namespace: default}}"),
            &format!("{SECRET}, metadata: {{name: b}}, stringData: {{pin: 1234}}"),
            "apiVersion: external-secrets.io/v1beta1, kind: ExternalSecret, metadata: {name: c}",
            "apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: d, namespace: new}",
        ],
    );
    let expected = [
        r#"f:2: Secret "a": defined twice, first at f:1"#,
        r#"f:3: Secret "b": stringData[pin]: must be a string; quote it"#,
        r#"f:4: ExternalSecret "c": "external-secrets.io/v1beta1" is not served; use external-secrets.io/v1"#,
    ];
    assert_eq!(problems, expected);
    let served = block_on(cluster.discover("networking.k8s.io/v1")).unwrap();
    assert_eq!(served[0].plural, "networkpolicies");
    assert!(
        get(&cluster, &served[0], "new", "d").is_some() && get(&cluster, &Resource::NAMESPACE, "", "new").is_some()
    );
}

#[test]
fn objects_exported_from_a_cluster_load_with_their_owners() {
    let cluster = MemoryCluster::new();
    let owner = "{apiVersion: external-secrets.io/v1, kind: ExternalSecret, name: a, uid: u1}";
    let problems = sync(
        &cluster,
        &[
            &format!("{SECRET}, metadata: {{name: a, resourceVersion: '99', ownerReferences: [{owner}]}}"),
            &format!("{ES}, metadata: {{name: a, uid: u1, generation: 7}}"),
        ],
    );
    assert_eq!(problems, NO_PROBLEMS);
    assert_eq!(get(&cluster, &EXTERNAL_SECRET, "default", "a").unwrap()["metadata"]["uid"], "u1");
    assert!(get(&cluster, &Resource::SECRET, "default", "a").is_some());
}

#[test]
fn a_watch_from_beyond_the_history_has_expired() {
    let cluster = MemoryCluster::new();
    sync(&cluster, &[&format!("{SECRET}, metadata: {{name: a}}")]);
    let start = cluster.resource_version();
    for round in 0..5000 {
        merge(&cluster, Resource::SECRET.at("default", "a"), json!({"stringData": {"k": round.to_string()}}));
    }
    let refusal = |resource, from| block_on(cluster.watch(&Query::all(resource), from)).err().map(|error| error.class);
    assert_eq!(refusal(Resource::SECRET, start), Some(ErrorClass::Expired));
    assert_eq!(refusal(Resource::SECRET, start + 4000), None);
    assert_eq!(refusal(Resource::CONFIG_MAP, start), None);
}
