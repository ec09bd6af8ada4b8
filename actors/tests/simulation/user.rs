//! What people do to the cluster and the providers, at random.

use std::sync::LazyLock;

use bursar_cluster::Resource;
use serde_json::{Value, json};

use crate::world::{
    BUNDLE, CLUSTER_STORE, DOMAIN, EXTERNAL_SECRET, FAN_OUT, NAMESPACES, PASSWORD, PUSH_SECRET, STORE, World, text,
};

/// A Secret that something else controls, and a ConfigMap of the same name that a Bundle would take.
pub const FOREIGN: &str = "foreign";
/// A Secret that ExternalSecrets merge into, beside keys that start with [`THEIRS`].
pub const SHARED: &str = "shared";
pub const THEIRS: &str = "theirs";
/// Their values must change only in a repair: one has a generator, and one a random template.
pub const GENERATED: [&str; 2] = ["generated", "random"];
pub const TAMPERED: &str = "tampered";
/// The remote key that never changes, the one that does, and the one that also comes and goes.
pub const KEYS: [&str; 3] = ["constant", "changing", "fleeting"];
/// In each store's own data, so not ours to change.
pub const UNOWNED: &str = "unowned";
/// The PushSecret that deletes nothing, and the start of its remote keys.
pub const KEEPER: &str = "keep";

pub static CERTIFICATES: LazyLock<[String; 2]> =
    LazyLock::new(|| ["one", "two"].map(|name| rcgen::generate_simple_self_signed([name.into()]).unwrap().cert.pem()));

fn fake() -> Value {
    json!({"fake": {"data": [{"key": UNOWNED, "value": UNOWNED}]}})
}

pub fn set_up(world: &World) {
    for namespace in NAMESPACES {
        world.put(&Resource::NAMESPACE, "", namespace, json!({}));
        world.put(&STORE, namespace, "own", json!({"spec": {"provider": fake()}}));
        world.put(&PASSWORD, namespace, "password", json!({"spec": {"length": 20, "allowRepeat": true}}));
        let owner = world.put(&Resource::CONFIG_MAP, namespace, FOREIGN, json!({"data": {THEIRS: "x"}}));
        let owners = json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": FOREIGN, "uid": owner["metadata"]["uid"], "controller": true}]);
        world.put(
            &Resource::SECRET,
            namespace,
            FOREIGN,
            json!({"metadata": {"ownerReferences": owners}, "stringData": {THEIRS: "x"}}),
        );
        world.put(&Resource::SECRET, namespace, SHARED, json!({"stringData": {THEIRS: "x"}}));
        change_source(world, namespace);
    }
    world.put(
        &CLUSTER_STORE,
        "",
        "common",
        json!({"spec": {"provider": fake(), "conditions": [{"namespaces": [NAMESPACES[0]]}]}}),
    );
    for owner in NAMESPACES.into_iter().chain([""]) {
        KEYS.iter().for_each(|key| set_remote(world, owner, key));
    }
}

/// Every value names the namespace that it belongs to.
fn value(world: &World, owner: &str) -> String {
    format!("canary/{}/{}", if owner.is_empty() { NAMESPACES[0] } else { owner }, world.below(1_000_000))
}

fn set_remote(world: &World, owner: &str, key: &str) {
    let value = value(world, owner);
    world.state.lock().remote.insert((owner.into(), key.into()), value);
}

/// It has few values, so that it often goes back to one.
fn change_source(world: &World, namespace: &str) {
    let value = format!("canary/{namespace}/{}", world.below(3));
    world.put(&Resource::SECRET, namespace, "source", json!({"stringData": {"k": value}}));
}

pub fn act(world: &World) {
    let (namespace, owner) = (world.pick(&NAMESPACES), world.pick(&["a", "b", ""]));
    let plain = world.pick(&["one", "two"]);
    let any = world.pick(&[plain, plain, GENERATED[0], GENERATED[1]]);
    let number = world.below(1_000_000).to_string();
    match world.below(38) {
        0..=5 => apply_plain(world, namespace, plain),
        6..=8 => apply_generated(world, namespace),
        9 => world.delete(&EXTERNAL_SECRET, namespace, any),
        // Under its own name, since two writers of one target would each copy theirs over the other's.
        10 => world.edit(&EXTERNAL_SECRET, namespace, any, json!({"metadata": {"annotations": {any: number}}})),
        11 | 12 => world.delete(&Resource::SECRET, namespace, any),
        13 => {
            world.edit(&Resource::SECRET, namespace, world.pick(&[any, SHARED]), json!({"stringData": {any: TAMPERED}}))
        }
        14 => world.edit(&Resource::SECRET, namespace, any, json!({"stringData": {"stray": "x"}})),
        15 => world.edit(&Resource::SECRET, namespace, any, json!({"metadata": {"labels": null}})),
        16 | 17 => {
            world.put(&Resource::SECRET, namespace, SHARED, json!({"stringData": {format!("{THEIRS}-{number}"): "x"}}));
        }
        35 => world.delete(&Resource::SECRET, namespace, SHARED),
        // An object whose key has long been absent has earned its back-off, so none comes back once all is calm.
        18 | 19 if world.state.lock().calm => set_remote(world, owner, KEYS[1]),
        18 | 19 => set_remote(world, owner, world.pick(&KEYS[1..])),
        20 => drop(world.state.lock().remote.remove(&(owner.into(), KEYS[2].into()))),
        21 => world.edit(&STORE, namespace, "own", json!({"spec": {"refreshInterval": 60 + world.below(60)}})),
        22 | 23 => apply_push(world, namespace, "push", "Delete"),
        36 | 37 => apply_push(world, namespace, KEEPER, "None"),
        24 => world.delete(&PUSH_SECRET, namespace, world.pick(&["push", "push", KEEPER])),
        25 | 32 | 33 => change_source(world, namespace),
        34 => world.delete(&Resource::SECRET, namespace, "source"),
        26 => {
            let spec = json!({"refreshInterval": "1m", "secretStoreRef": {"name": "own"}, "data": [{"secretKey": "fanned", "remoteRef": {"key": KEYS[1]}}]});
            let selectors = json!([{"matchLabels": {"chosen": "yes"}}]);
            world.put(
                &FAN_OUT,
                "",
                "fanned",
                json!({"spec": {"namespaceSelectors": selectors, "externalSecretSpec": spec}}),
            );
        }
        27 => {
            let chosen = world.pick(&["yes", "yes", "no"]);
            world.state.lock().may_retract.extend((chosen == "no").then(|| namespace.into()));
            world.edit(&Resource::NAMESPACE, "", namespace, json!({"metadata": {"labels": {"chosen": chosen}}}));
        }
        28 => {
            let target =
                json!({"configMap": {"key": "ca.pem"}, "namespaceSelector": {"matchLabels": {"chosen": "yes"}}});
            let spec = json!({"sources": [{"inLine": CERTIFICATES[world.below(2) as usize]}], "target": target});
            world.put(&BUNDLE, "", world.pick(&["roots", "roots", FOREIGN]), json!({"spec": spec}));
        }
        29 => world.edit(&Resource::CONFIG_MAP, namespace, "roots", json!({"data": {"ca.pem": TAMPERED}})),
        30 => drop(world.put(
            &DOMAIN,
            "default",
            plain,
            json!({"spec": {"issuer": format!("https://issuer.example/{}", world.below(2))}}),
        )),
        _ => match world.below(3) {
            0 => world.delete(&FAN_OUT, "", "fanned"),
            1 => world.delete(&BUNDLE, "", "roots"),
            _ => world.delete(&DOMAIN, "default", plain),
        },
    }
}

fn apply_plain(world: &World, namespace: &str, name: &str) {
    let renamed = format!("{name}-renamed");
    let (target, creation, deletion) = world.pick(&[
        (name, "Owner", "Retain"),
        (name, "Owner", "Delete"),
        (name, "Orphan", "Retain"),
        (&renamed, "Owner", "Retain"),
        (FOREIGN, "Owner", "Delete"),
        (SHARED, "Merge", "Retain"),
        (SHARED, "CreateOrMerge", "Retain"),
    ]);
    let (kind, store) = world.pick(&[("SecretStore", "own"), ("SecretStore", "own"), ("ClusterSecretStore", "common")]);
    let key = world.pick(&KEYS);
    let spec = json!({
        "refreshPolicy": world.pick(&["Periodic", "Periodic", "OnChange"]),
        "refreshInterval": "1m",
        "secretStoreRef": {"kind": kind, "name": store},
        "target": {"name": target, "creationPolicy": creation, "deletionPolicy": deletion},
        "data": [{"secretKey": name, "remoteRef": {"key": key}}],
    });
    let before = world.get(&EXTERNAL_SECRET, namespace, name);
    let after = world.put(&EXTERNAL_SECRET, namespace, name, json!({"spec": spec}));
    if (key == KEYS[2] && deletion == "Delete") || (!before.is_null() && before["spec"]["target"]["name"] != target) {
        world.state.lock().may_delete.insert(text(&after["metadata"]["uid"]).into());
    }
}

fn apply_push(world: &World, namespace: &str, name: &str, deletion: &str) {
    let [x, y] = ["x", "y"].map(|end| format!("{name}-{end}"));
    let data = json!([{"match": {"secretKey": "k", "remoteRef": {"remoteKey": world.pick(&[&*x, &y, UNOWNED])}}}]);
    let spec = json!({"deletionPolicy": deletion, "secretStoreRefs": [{"name": "own"}], "selector": {"secret": {"name": "source"}}, "data": data});
    world.put(&PUSH_SECRET, namespace, name, json!({"spec": spec}));
}

fn apply_generated(world: &World, namespace: &str) {
    let name = world.pick(&GENERATED);
    let spec = if name == GENERATED[0] {
        let rename = json!([{"regexp": {"source": ".+", "target": name}}]);
        json!({"refreshPolicy": "CreatedOnce", "dataFrom": [{"sourceRef": {"generatorRef": {"kind": "Password", "name": "password"}}, "rewrite": rename}]})
    } else {
        json!({
            "refreshInterval": "1m",
            "secretStoreRef": {"name": "own"},
            "target": {"template": {"data": {name: "{{ .k }}/{{ randAlphaNum 12 }}"}}},
            "data": [{"secretKey": "k", "remoteRef": {"key": KEYS[0]}}],
        })
    };
    world.put(&EXTERNAL_SECRET, namespace, name, json!({"spec": spec}));
}
