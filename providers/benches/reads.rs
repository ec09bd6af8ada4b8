//! Times 10 and 2,000 reads through each provider, from a new client, and counts its requests.

#![allow(clippy::unwrap_used, dead_code)]

#[path = "../tests/backends/mod.rs"]
mod backends;
#[path = "../tests/support/mod.rs"]
mod support;

use std::time::Instant;

use backends::Backend;
use bursar_testbed::block_on;
use futures::{StreamExt, TryStreamExt, future, stream};
use support::{remote, unique};

/// No provider caches, so going round these costs what distinct keys would.
const KEYS: usize = 50;
const AT_ONCE: usize = 16;

fn measure<B: Backend>(name: &str) {
    let backend = B::start();
    let keys: Vec<_> = (0..KEYS).map(|_| remote(backend.put(&unique("key"), &[b'x'; 64], "none"))).collect();
    let cells = [10, 2_000].map(|reads| {
        let began = Instant::now();
        let client = backend.client();
        let all: Vec<_> = keys.iter().cycle().take(reads).map(|key| client.read(key)).collect();
        block_on(stream::iter(all).buffer_unordered(AT_ONCE).try_for_each(|_| future::ok(()))).unwrap();
        format!("{} ms | {}", began.elapsed().as_millis(), client.calls(""))
    });
    println!("| {name} | {} |", cells.join(" | "));
}

fn main() {
    println!("| Provider | 10 reads | Requests | 2,000 reads | Requests |\n|---|---|---|---|---|");
    measure::<backends::vault::Vault>("`vault`");
    measure::<backends::vault::OpenBao>("`openBao`");
    measure::<backends::kubernetes::Kubernetes>("`kubernetes`");
    measure::<backends::aws::SecretsManager>("`aws` SecretsManager");
    measure::<backends::aws::ParameterStore>("`aws` ParameterStore");
    measure::<backends::gcp::Gcp>("`gcpsm`");
    measure::<backends::azure::Azure>("`azurekv`");
    measure::<backends::webhook::Webhook>("`webhook`");
}
