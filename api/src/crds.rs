//! The CustomResourceDefinitions, generated from the types. To add a kind, add it to [`KINDS`].

mod bundle;
mod cluster_kinds;
mod generators;
mod issuers;
mod push;
mod schema;
mod secrets;

use serde_json::{Value, json};

const KINDS: &[Kind] = &[
    secrets::EXTERNAL_SECRET,
    secrets::SECRET_STORE,
    secrets::CLUSTER_SECRET_STORE,
    bundle::BUNDLE,
    push::PUSH_SECRET,
    issuers::FEDERATION_DOMAIN,
    cluster_kinds::CLUSTER_EXTERNAL_SECRET,
    cluster_kinds::CLUSTER_PUSH_SECRET,
];

/// Every CRD that bursar serves.
pub fn all() -> Vec<Value> {
    KINDS.iter().chain(generators::KINDS).map(Kind::definition).collect()
}

struct Kind {
    group: &'static str,
    version: &'static str,
    kind: &'static str,
    plural: &'static str,
    scope: Scope,
    short_names: &'static [&'static str],
    categories: &'static [&'static str],
    /// `schema::of::<Spec>`.
    spec: fn() -> Value,
    /// A kind with a status gets the status subresource.
    status: Option<fn() -> Value>,
    columns: &'static [Column],
    selectable_fields: &'static [&'static str],
    /// What the types cannot say.
    refinements: &'static [Refinement],
    /// Versions that a cluster may still list as stored. It refuses a CRD that leaves one out.
    retired_versions: &'static [&'static str],
}

#[derive(Clone, Copy, Debug)]
enum Scope {
    Namespaced,
    Cluster,
}

/// A column of `kubectl get`: its heading, its OpenAPI type and its JSONPath.
struct Column(&'static str, &'static str, &'static str);

/// An addition to the schema at a path such as `spec.data[].remoteRef`; the empty path is the whole object.
enum Refinement {
    /// The path, a CEL expression that must hold, and the message when it does not.
    Rule(&'static str, &'static str, &'static str),
    /// The path, and a JSON object of OpenAPI keywords.
    Keywords(&'static str, &'static str),
}

impl Kind {
    fn definition(&self) -> Value {
        let columns = self
            .columns
            .iter()
            .map(|Column(name, r#type, path)| json!({"name": name, "type": r#type, "jsonPath": path}));
        let mut served = json!({
            "name": self.version,
            "served": true,
            "storage": true,
            "schema": {"openAPIV3Schema": self.schema()},
            "subresources": self.status.map(|_| json!({"status": {}})),
            "additionalPrinterColumns": Value::from_iter(columns),
            "selectableFields": Value::from_iter(self.selectable_fields.iter().map(|path| json!({"jsonPath": path}))),
        });
        let retired = self.retired_versions.iter().map(|name| {
            let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
            json!({"name": name, "served": false, "storage": false, "deprecated": true, "schema": schema})
        });
        let mut names = json!({
            "kind": self.kind,
            "listKind": format!("{}List", self.kind),
            "plural": self.plural,
            "singular": self.kind.to_lowercase(),
            "shortNames": self.short_names,
            "categories": self.categories,
        });
        for object in [&mut served, &mut names].into_iter().filter_map(Value::as_object_mut) {
            object.retain(|_, value| !value.is_null() && *value != json!([]));
        }
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{}.{}", self.plural, self.group)},
            "spec": {
                "group": self.group,
                "scope": format!("{:?}", self.scope),
                "names": names,
                "versions": Value::from_iter([served].into_iter().chain(retired)),
            },
        })
    }

    fn schema(&self) -> Value {
        let spec = (self.spec)();
        let mut root = json!({
            "type": "object",
            "description": spec["description"].as_str().unwrap_or(self.kind),
            "properties": {
                "apiVersion": {"type": "string"},
                "kind": {"type": "string"},
                "metadata": {"type": "object"},
                "spec": spec,
            },
        });
        if let Some(status) = self.status {
            root["properties"]["status"] = status();
        }
        self.refinements.iter().for_each(|refinement| refinement.apply(&mut root));
        root
    }
}

impl Refinement {
    /// Panics on a mistake in the table, which any test that generates the CRDs finds.
    fn apply(&self, root: &mut Value) {
        let (Self::Rule(path, ..) | Self::Keywords(path, _)) = self;
        let fields = path.split_terminator('.').map(|field| format!("/properties/{}", field.replace("[]", "/items")));
        let Some(Value::Object(schema)) = root.pointer_mut(&fields.collect::<String>()) else {
            panic!("the schema has no field {path}");
        };
        match self {
            Self::Rule(_, rule, message) => {
                let rules = schema.entry("x-kubernetes-validations").or_insert(json!([]));
                rules.as_array_mut().expect("rules are a list").push(json!({"rule": rule, "message": message}));
            }
            Self::Keywords(_, keywords) => {
                schema.append(&mut serde_json::from_str(keywords).expect("keywords are a JSON object"));
            }
        }
    }
}
