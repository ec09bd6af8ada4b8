//! What callers may rely on from either cluster. Each case runs on both.

mod reads;
mod writes;

use std::sync::Arc;

use bursar_cluster::*;
use bursar_testbed::{block_on, eventually};
use serde_json::{Value, json};

use crate::{EXTERNAL_SECRET, PLANE, bytes, parse};

macro_rules! on_both {
    ($($module:ident :: $case:ident,)*) => {
        mod in_process {
            $(#[test]
            fn $case() {
                super::$module::$case(&super::Subject::new(std::sync::Arc::new(super::MemoryCluster::new())));
            })*
        }
        mod api_server {
            $(#[test]
            fn $case() {
                super::$module::$case(&super::Subject::new(super::PLANE.cluster()));
            })*
        }
    };
}

on_both! {
    reads::discovery_lists_served_kinds_only,
    reads::pages_show_one_moment,
    reads::lists_select_by_label_and_name_and_can_leave_out_content,
    reads::a_watch_follows_its_selection,
    reads::names_cannot_change_what_a_request_means,
    writes::creating_sets_identity_and_needs_a_free_name_and_a_namespace,
    writes::stale_versions_and_uids_conflict,
    writes::a_write_that_changes_nothing_keeps_the_version,
    writes::status_and_spec_are_written_apart,
    writes::invalid_content_is_refused_without_being_quoted,
    writes::immutable_fields_stay,
    writes::updaters_own_the_keys_that_they_changed,
    writes::apply_takes_fields_by_force_and_removes_what_it_stops_sending,
    writes::finalizers_hold_a_deletion,
    writes::dependants_go_with_their_last_owner,
    writes::a_deleted_namespace_takes_its_objects_along,
    writes::a_new_crd_is_served,
}

/// A cluster, and a namespace of the case's own.
pub struct Subject {
    cluster: Arc<dyn Cluster>,
    namespace: String,
}

const SECRET: &Resource = &Resource::SECRET;
const CONFIG_MAP: &Resource = &Resource::CONFIG_MAP;

impl Subject {
    fn new(cluster: Arc<dyn Cluster>) -> Self {
        let subject = Self { cluster, namespace: format!("case-{}", uuid::Uuid::new_v4()) };
        subject.create(&Resource::NAMESPACE, &subject.namespace, json!({})).unwrap();
        subject
    }

    fn write(&self, resource: &Resource, name: &str, manager: &str, write: Write) -> Result<Value> {
        block_on(self.cluster.write(resource.at(&self.namespace, name), manager, write)).map(|json| parse(&json))
    }

    fn create(&self, resource: &Resource, name: &str, content: Value) -> Result<Value> {
        self.write(resource, name, "creator", Write::Create(object(resource, name, content)))
    }

    fn merge(&self, resource: &Resource, name: &str, patch: Value) -> Result<Value> {
        self.write(resource, name, "patcher", Write::Merge(bytes(patch)))
    }

    fn get(&self, resource: &Resource, name: &str) -> Option<Value> {
        block_on(self.cluster.get(resource.at(&self.namespace, name))).unwrap().map(|json| parse(&json))
    }

    fn delete(&self, resource: &Resource, seen: &Value) -> Result<()> {
        let text = |field| seen["metadata"][field].as_str().unwrap();
        let preconditions = Preconditions { uid: text("uid"), resource_version: version(seen) };
        block_on(self.cluster.delete(resource.at(&self.namespace, text("name")), preconditions))
    }

    fn await_gone(&self, resource: &Resource, name: &str) {
        eventually(&format!("{name} to go"), || self.get(resource, name).is_none());
    }

    fn query(&self, resource: &Resource) -> Query {
        Query { namespace: Some(self.namespace.clone()), ..Query::all(resource.clone()) }
    }
}

fn object(resource: &Resource, name: &str, mut content: Value) -> Vec<u8> {
    content["apiVersion"] = json!(resource.api_version);
    content["kind"] = json!(resource.kind);
    content["metadata"]["name"] = name.into();
    bytes(content)
}

fn version(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap()
}

#[track_caller]
fn class<T>(result: Result<T>) -> ErrorClass {
    result.err().expect("the request is refused").class
}
