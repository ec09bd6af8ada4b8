//! The list of scenarios.

mod cold_sync;
mod compare;
mod engine;
mod fan_out;
mod history;
mod inspection;
mod issuer_set;
mod large_cluster;
mod latency;
mod push;
mod render;
mod shared_reads;
mod soak;
mod token_exchange;
mod trust;

use crate::{Bench, report::Report};

type Scenario = fn(&Bench) -> anyhow::Result<Report>;

/// The one that runs only when it is named.
pub const ON_REQUEST: &str = "soak";

pub const SCENARIOS: &[(&str, Scenario)] = &[
    ("cold-sync", cold_sync::run),
    ("large-cluster", large_cluster::run),
    ("latency", latency::run),
    ("shared-reads", shared_reads::run),
    ("fan-out", fan_out::run),
    ("push", push::run),
    ("inspection", inspection::run),
    ("engine", engine::run),
    ("render", render::run),
    ("trust", trust::run),
    ("history", history::run),
    (ON_REQUEST, soak::run),
    ("token-exchange", token_exchange::run),
    ("issuer-set", issuer_set::run),
    ("compare", compare::run),
];
