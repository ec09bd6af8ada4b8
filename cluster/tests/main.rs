//! Both clusters, the manifest reader, and our CRDs on a real API server.
#![expect(clippy::unwrap_used)]

mod conformance;
mod crds;
mod manifests;
mod memory;
mod remote;

use std::sync::LazyLock;

use bursar_cluster::{Resource, Scope};
use bursar_testbed::{ControlPlane, Crds, Options};
use serde_json::Value;

static PLANE: LazyLock<ControlPlane> = LazyLock::new(|| {
    ControlPlane::start(Options { crds: Crds::ours(), controller_manager: true, ..Options::default() })
});

static EXTERNAL_SECRET: Resource =
    Resource::new("external-secrets.io/v1", "ExternalSecret", "externalsecrets", Scope::Namespaced);

fn parse(json: &[u8]) -> Value {
    serde_json::from_slice(json).unwrap()
}

fn bytes(value: Value) -> Vec<u8> {
    value.to_string().into_bytes()
}
