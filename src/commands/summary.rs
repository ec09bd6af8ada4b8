//! What came of a set of manifests: the inputs with their status, and the targets.

use std::{collections::BTreeMap, io};

use bursar_actors::secrets::markers;
use bursar_cluster::MemoryCluster;
use serde_json::Value;

use crate::output;

const HIDDEN: &str = "<hidden>";
/// A target carries one of these labels.
const TARGET_LABELS: [&str; 2] = [markers::MANAGED, "trust.cert-manager.io/bundle"];

pub struct Summary {
    /// The objects that bursar reports on.
    inputs: Vec<Value>,
    targets: Vec<Value>,
}

impl Summary {
    pub fn of(cluster: &MemoryCluster) -> Self {
        let crds = bursar_api::crds::all();
        let with_status = crds.iter().filter(|crd| crd["spec"]["versions"][0]["subresources"]["status"].is_object());
        let served: Vec<_> =
            with_status.map(|crd| (text(&crd["spec"]["group"]), &crd["spec"]["names"]["kind"])).collect();
        let mut summary = Self { inputs: Vec::new(), targets: Vec::new() };
        for object in cluster.objects().iter().filter_map(|object| serde_json::from_slice::<Value>(object).ok()) {
            let group = text(&object["apiVersion"]).split('/').next().unwrap_or_default();
            if TARGET_LABELS.iter().any(|label| object["metadata"]["labels"][label].is_string()) {
                summary.targets.push(object);
            } else if !group.starts_with("generators.") && served.contains(&(group, &object["kind"])) {
                summary.inputs.push(object);
            }
        }
        summary
    }

    pub fn all_ready(&self) -> bool {
        self.inputs.iter().all(|input| condition(input)["status"] == "True")
    }

    pub fn rows(&self) -> Vec<[String; 5]> {
        let row = |object: &Value, state: &str, detail: String| {
            let metadata = &object["metadata"];
            [
                text(&object["kind"]).into(),
                text(&metadata["namespace"]).into(),
                text(&metadata["name"]).into(),
                state.into(),
                detail,
            ]
        };
        let inputs = self.inputs.iter().map(|input| match condition(input) {
            Value::Null if input["kind"] == "FederationDomain" => {
                row(input, "Unserved", "no status: it is not in --operator-namespace, or issuers are off".into())
            }
            Value::Null => {
                row(input, "Unserved", "no status: another controller class, or a kind that is turned off".into())
            }
            condition if condition["status"] == "True" => row(input, "Ready", text(&condition["message"]).into()),
            condition => row(input, "NotReady", text(&condition["message"]).into()),
        });
        let targets = self.targets.iter().map(|target| {
            let keys: Vec<_> = values(target).into_keys().collect();
            row(target, "Written", if keys.is_empty() { String::new() } else { format!("keys: {}", keys.join(", ")) })
        });
        inputs.chain(targets).collect()
    }

    pub fn print(&self) -> io::Result<()> {
        output::table(["KIND", "NAMESPACE", "NAME", "STATE", "DETAIL"], self.rows())
    }

    pub fn print_values(&self) -> io::Result<()> {
        let rows = self.targets.iter().flat_map(|target| {
            let name = format!("{}/{}", text(&target["metadata"]["namespace"]), text(&target["metadata"]["name"]));
            values(target).into_iter().map(move |(key, value)| [name.clone(), key.into(), value])
        });
        output::table(["TARGET", "KEY", "VALUE"], rows)
    }

    pub fn into_items(self, show_values: bool) -> Vec<Value> {
        let Self { mut inputs, mut targets } = self;
        for object in inputs.iter_mut().chain(&mut targets) {
            object["metadata"].as_object_mut().map(|metadata| metadata.remove("managedFields"));
        }
        if !show_values {
            inputs.iter_mut().for_each(hide_input);
            targets.iter_mut().for_each(hide_target);
        }
        targets.into_iter().chain(inputs).collect()
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn condition(input: &Value) -> &Value {
    let conditions = || input["status"]["conditions"].as_array().into_iter().flatten();
    let main = conditions().find(|condition| condition["type"] == "Ready" || condition["type"] == "Synced");
    // A FederationDomain that is not ready leaves the cause to another condition.
    let cause = conditions()
        .find(|it| it["status"] == "False" && it["type"] != "Ready" && it["reason"] != "HumanLoginNotSupported");
    cause.filter(|_| main.is_some_and(|main| main["reason"] == "NotReady")).or(main).unwrap_or(&Value::Null)
}

/// A target's data, as people would read it.
fn values(target: &Value) -> BTreeMap<&str, String> {
    use base64::prelude::*;
    let places = [("/data", target["kind"] == "Secret"), ("/binaryData", true), ("/spec/data", false)];
    let entries = places.into_iter().flat_map(|(place, encoded)| {
        let map = target.pointer(place).and_then(Value::as_object).into_iter().flatten();
        map.map(move |(key, value)| {
            let decoded = BASE64_STANDARD.decode(text(value)).ok().filter(|_| encoded).map(String::from_utf8);
            let shown = match decoded {
                Some(Ok(plain)) => plain,
                Some(Err(_)) => format!("base64:{}", text(value)),
                None => value.as_str().map_or_else(|| value.to_string(), Into::into),
            };
            (key.as_str(), shown)
        })
    });
    entries.collect()
}

/// A spec can hold values in many places, and the reader has it already.
fn hide_input(input: &mut Value) {
    input.as_object_mut().map(|fields| fields.remove("spec"));
    let annotations = input.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut);
    annotations.map(|annotations| annotations.remove("kubectl.kubernetes.io/last-applied-configuration"));
}

/// Templates can put values into labels and annotations too, and the hashes are unkeyed.
fn hide_target(target: &mut Value) {
    fn hide(value: &mut Value) {
        match value {
            Value::Object(members) => members.values_mut().for_each(hide),
            Value::Array(items) => items.iter_mut().for_each(hide),
            leaf => *leaf = HIDDEN.into(),
        }
    }
    let shown = ["apiVersion", "kind", "metadata", "type", "immutable"];
    target
        .as_object_mut()
        .into_iter()
        .flatten()
        .filter(|(field, _)| !shown.contains(&field.as_str()))
        .for_each(|(_, value)| hide(value));
    for place in ["/metadata/labels", "/metadata/annotations"] {
        let entries = target.pointer_mut(place).and_then(Value::as_object_mut).into_iter().flatten();
        entries
            .filter(|(key, _)| !TARGET_LABELS.contains(&key.as_str()) && *key != markers::CREATED_BY)
            .for_each(|(_, value)| hide(value));
    }
}
