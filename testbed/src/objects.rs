//! Reading and writing a control plane's objects as an administrator.

use bursar_cluster::{
    Resource, Scope,
    manifests::{self, Manifest},
};
use serde_json::{Value, json};

use crate::{ControlPlane, Response};

pub(crate) fn to_value(manifest: &Manifest) -> Value {
    serde_json::from_slice(&manifest.json).expect("a manifest is JSON")
}

pub(crate) fn documents(text: &str) -> Vec<Value> {
    manifests::parse("the test's YAML", text).unwrap_or_else(|error| panic!("{error}")).iter().map(to_value).collect()
}

fn root(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" })
}

/// `namespace` is ignored for a cluster-scoped kind. A `name` may end in a subresource, as `db/status` does.
impl ControlPlane {
    /// Any request, with the server's whole answer. A null body is none, and a PATCH is a merge patch.
    pub fn request(&self, method: &str, path: &str, body: Value) -> Response {
        let content_type = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        self.client.send(method, path, content_type, &body)
    }

    /// `None` when the kind is not served.
    pub fn resource(&self, api_version: &str, kind: &str) -> Option<Resource> {
        let key = (api_version.to_owned(), kind.to_owned());
        if let Some(known) = self.resources.lock().get(&key) {
            return Some(known.clone());
        }
        let served = self.request("GET", &root(api_version), Value::Null).body;
        let (entry, plural) = served["resources"].as_array()?.iter().find_map(|entry| {
            Some((entry, entry["name"].as_str().filter(|name| entry["kind"] == kind && !name.contains('/'))?))
        })?;
        let resource = Resource {
            api_version: key.0.clone().into(),
            kind: key.1.clone().into(),
            plural: plural.to_owned().into(),
            scope: if entry["namespaced"] == true { Scope::Namespaced } else { Scope::Cluster },
        };
        self.resources.lock().insert(key, resource.clone());
        Some(resource)
    }

    /// An empty name gives the collection, and an empty namespace with it spans all namespaces.
    #[track_caller]
    pub fn path(&self, api_version: &str, kind: &str, namespace: &str, name: &str) -> String {
        let Some(resource) = self.resource(api_version, kind) else { panic!("{api_version} {kind} is not served") };
        let within = Some(namespace).filter(|namespace| resource.scope == Scope::Namespaced && !namespace.is_empty());
        let within = within.map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
        format!("{}{within}/{}/{name}", root(api_version), resource.plural).trim_end_matches('/').into()
    }

    pub fn create_namespace(&self, name: &str) {
        self.apply_value(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
    }

    /// Applies YAML or JSON documents on the server's side, with force. Returns the objects as stored.
    #[track_caller]
    pub fn apply(&self, yaml: &str) -> Vec<Value> {
        self.apply_in("default", yaml)
    }

    /// The same, with `namespace` for the objects that name none.
    #[track_caller]
    pub fn apply_in(&self, namespace: &str, yaml: &str) -> Vec<Value> {
        documents(yaml).iter().map(|object| self.try_apply(namespace, object).expect("apply an object")).collect()
    }

    #[track_caller]
    pub fn apply_value(&self, object: Value) -> Value {
        self.try_apply("default", &object).expect("apply an object")
    }

    /// Applies one object, and leaves it to the caller to judge the answer.
    #[track_caller]
    pub fn try_apply(&self, default_namespace: &str, object: &Value) -> Response {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
        let [api_version, kind, name] = ["/apiVersion", "/kind", "/metadata/name"].map(|it| text(it).expect(it));
        let path = self.path(api_version, kind, text("/metadata/namespace").unwrap_or(default_namespace), name);
        self.client.send(
            "PATCH",
            &format!("{path}?fieldManager=test&force=true"),
            "application/apply-patch+yaml",
            object,
        )
    }

    #[track_caller]
    pub fn get(&self, api_version: &str, kind: &str, namespace: &str, name: &str) -> Option<Value> {
        let response = self.request("GET", &self.path(api_version, kind, namespace, name), Value::Null);
        (response.code != 404).then(|| response.expect(&format!("get {kind} {name}")))
    }

    #[track_caller]
    pub fn list(&self, api_version: &str, kind: &str, namespace: &str) -> Vec<Value> {
        let list = self.get(api_version, kind, namespace, "").expect("a served kind can be listed");
        list["items"].as_array().cloned().unwrap_or_default()
    }

    /// A merge patch. Returns the object as stored.
    #[track_caller]
    pub fn patch(&self, api_version: &str, kind: &str, namespace: &str, name: &str, patch: Value) -> Value {
        let path = self.path(api_version, kind, namespace, name);
        self.request("PATCH", &format!("{path}?fieldManager=test"), patch).expect(&format!("patch {kind} {name}"))
    }

    /// Does not wait for finalizers.
    #[track_caller]
    pub fn delete(&self, api_version: &str, kind: &str, namespace: &str, name: &str) {
        let path = self.path(api_version, kind, namespace, name);
        self.request("DELETE", &path, Value::Null).expect(&format!("delete {kind} {name}"));
    }
}
