//! Times a cold sync of 10 and of 2,000 ExternalSecrets through each provider, and counts its requests.

#![allow(clippy::unwrap_used, dead_code)]

#[path = "../tests/backends/mod.rs"]
mod backends;
#[path = "../tests/support/mod.rs"]
mod support;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use backends::{Backend, Setup};
use bursar_actors::{
    Operator, Options, Parts,
    secrets::{self, Secrets},
    shell::{Clock, Keyring, Limits},
};
use bursar_cluster::{Cluster, MemoryCluster, Query, Resource, Scope, Write};
use bursar_providers::Environment;
use bursar_storage::Log;
use bursar_templates::{Delimiters, Renderer};
use serde_json::{Value, json};
use support::unique;

const API_VERSION: &str = "external-secrets.io/v1";

fn measure<B: Backend>(name: &str) {
    let backend = B::start();
    let keys: Vec<_> = (0..2_000).map(|_| backend.put(&unique("key"), &[b'x'; 64], "none")).collect();
    let cells = [10, 2_000].map(|objects| actix::System::new().block_on(sync(backend.setup(), &keys[..objects])));
    println!("| {name} | {} |", cells.join(" | "));
}

/// The objects are on the in-process cluster, so that the provider is what is timed. Credentials are the rig's.
async fn sync(Setup { rig, provider, .. }: &Setup, keys: &[Value]) -> String {
    let cluster = Arc::new(MemoryCluster::new());
    let create = async |resource: Resource, name: &str, spec: Value| {
        let object = json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": {"name": name}, "spec": spec});
        cluster
            .write(resource.at(&rig.namespace, name), "bench", Write::Create(object.to_string().into_bytes()))
            .await
            .unwrap();
    };
    create(Resource::NAMESPACE, &rig.namespace, json!({})).await;
    create(
        Resource::new(API_VERSION, "SecretStore", "secretstores", Scope::Namespaced),
        "store",
        json!({"provider": provider}),
    )
    .await;
    for (index, remote) in keys.iter().enumerate() {
        let spec = json!({"secretStoreRef": {"name": "store"}, "data": [{"secretKey": "k", "remoteRef": remote}]});
        create(
            Resource::new(API_VERSION, "ExternalSecret", "externalsecrets", Scope::Namespaced),
            &format!("app-{index}"),
            spec,
        )
        .await;
    }

    let began = Instant::now();
    let environment =
        Arc::new(Environment::with_variables(rig.cluster.clone(), rig.policy.clone(), rig.variables.clone()));
    let parts =
        Parts { cluster: cluster.clone(), log: Log::discard(), keyring: Keyring::throwaway(), clock: Clock::System };
    let limits = Limits { api: 32, per_store: 16 };
    let operator = Operator::new(
        parts,
        Options { settings: Default::default(), namespace: None, secrets_namespace: None, limits },
    );
    let options = secrets::Options {
        environment: environment.clone(),
        renderer: Renderer::new(Delimiters::default()),
        deadline: Duration::from_secs(30),
        concurrency: limits.per_store,
    };
    Secrets::new(&operator, options).start(&operator);
    operator.settled().await;
    let elapsed = began.elapsed();

    let synced = cluster.list(&Query::all(Resource::SECRET), u32::MAX, None).await.unwrap().items.len();
    assert_eq!(synced, keys.len(), "not everything was synced");
    format!("{} ms | {}", elapsed.as_millis(), environment.calls().iter().map(|calls| calls.count).sum::<u64>())
}

fn main() {
    println!("| Provider | 10 objects | Requests | 2,000 objects | Requests |\n|---|---|---|---|---|");
    measure::<backends::vault::Vault>("`vault`");
    measure::<backends::vault::OpenBao>("`openBao`");
    measure::<backends::kubernetes::Kubernetes>("`kubernetes`");
    measure::<backends::aws::SecretsManager>("`aws` SecretsManager");
    measure::<backends::aws::ParameterStore>("`aws` ParameterStore");
    measure::<backends::gcp::Gcp>("`gcpsm`");
    measure::<backends::azure::Azure>("`azurekv`");
    measure::<backends::webhook::Webhook>("`webhook`");
}
