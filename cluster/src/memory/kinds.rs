//! The kinds that the in-process cluster serves, and how they differ.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    read::Feed,
    store::{Key, Store},
};
use crate::{
    ErrorClass, Json, Resource,
    Scope::{Cluster, Namespaced},
    request::{Outcome, Refusal},
};

/// An index into [`Store::kinds`], which only grows.
pub type KindId = usize;

pub struct Kind {
    pub resource: Resource,
    pub family: Family,
    pub objects: BTreeMap<Key, Json>,
    pub feed: Feed,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    Namespace,
    Secret,
    ConfigMap,
    Event,
    /// Built in, with neither generation nor status.
    Plain,
    Workload,
    Definition,
    Custom {
        has_status: bool,
    },
    /// Known only because a manifest named it.
    Guessed,
}

impl Family {
    pub fn has_generation(self) -> bool {
        matches!(self, Self::Workload | Self::Definition | Self::Custom { .. } | Self::Guessed)
    }

    /// Whether the status is written through its subresource, and only there.
    pub fn has_status(self) -> bool {
        matches!(self, Self::Namespace | Self::Workload | Self::Definition | Self::Custom { has_status: true })
    }
}

pub const NAMESPACES: KindId = 0;
pub const DEFINITION: Resource =
    Resource::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", Cluster);
pub const TRUST_BUNDLE: Resource =
    Resource::new("certificates.k8s.io/v1", "ClusterTrustBundle", "clustertrustbundles", Cluster);

const BUILT_IN: [(Resource, Family); 11] = [
    (Resource::NAMESPACE, Family::Namespace),
    (Resource::SECRET, Family::Secret),
    (Resource::CONFIG_MAP, Family::ConfigMap),
    (Resource::SERVICE_ACCOUNT, Family::Plain),
    (Resource::EVENT, Family::Event),
    (DEFINITION, Family::Definition),
    (TRUST_BUNDLE, Family::Plain),
    (Resource::new("coordination.k8s.io/v1", "Lease", "leases", Namespaced), Family::Plain),
    (Resource::new("apps/v1", "Deployment", "deployments", Namespaced), Family::Workload),
    (Resource::new("apps/v1", "StatefulSet", "statefulsets", Namespaced), Family::Workload),
    (Resource::new("apps/v1", "DaemonSet", "daemonsets", Namespaced), Family::Workload),
];

impl Store {
    pub fn register_standard_kinds(&mut self) {
        BUILT_IN.into_iter().for_each(|(resource, family)| _ = self.register(resource, family));
        bursar_api::crds::all().iter().for_each(|definition| self.register_definition(definition));
    }

    /// Each served version becomes a kind of its own: nothing converts between them.
    pub fn register_definition(&mut self, definition: &Value) {
        let spec = &definition["spec"];
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        for version in spec["versions"].as_array().into_iter().flatten().filter(|version| version["served"] == true) {
            let resource = Resource {
                api_version: format!("{}/{}", text(&spec["group"]), text(&version["name"])).into(),
                kind: text(&spec["names"]["kind"]).into(),
                plural: text(&spec["names"]["plural"]).into(),
                scope: if spec["scope"] == "Cluster" { Cluster } else { Namespaced },
            };
            self.register(resource, Family::Custom { has_status: version["subresources"]["status"].is_object() });
        }
    }

    /// Guesses the plural and the scope from the name.
    pub fn register_unknown(&mut self, api_version: &str, kind: &str) -> KindId {
        let singular = kind.to_lowercase();
        let plural = match singular.strip_suffix('y') {
            Some(stem) if !stem.ends_with(['a', 'e', 'o']) => format!("{stem}ies"),
            _ if singular.ends_with('s') => format!("{singular}es"),
            _ => format!("{singular}s"),
        };
        let scope = if kind.starts_with("Cluster") { Cluster } else { Namespaced };
        let (api_version, kind) = (api_version.to_owned().into(), kind.to_owned().into());
        self.register(Resource { api_version, kind, plural: plural.into(), scope }, Family::Guessed)
    }

    fn register(&mut self, resource: Resource, family: Family) -> KindId {
        let Some(known) = self.kind_named(&resource.api_version, &resource.kind) else {
            self.kinds.push(Kind { resource, family, objects: BTreeMap::new(), feed: Feed::default() });
            return self.kinds.len() - 1;
        };
        let kind = &mut self.kinds[known];
        if kind.family == Family::Guessed {
            (kind.resource, kind.family) = (resource, family);
        }
        known
    }

    pub fn kind_named(&self, api_version: &str, name: &str) -> Option<KindId> {
        self.kinds.iter().position(|kind| kind.resource.kind == name && kind.resource.api_version == api_version)
    }

    pub fn kind_of(&self, resource: &Resource) -> Outcome<KindId> {
        let found = self.kind_named(&resource.api_version, &resource.kind);
        found.ok_or_else(|| Refusal::new(ErrorClass::NotFound, "the kind is not served"))
    }
}
