//! The `bursar` binary on a real API server and a real Vault, a file for each behaviour.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail the test")]

mod chart;
mod cluster_kinds;
mod diff;
mod explain;
mod failover;
mod faults;
mod generators;
mod harness;
mod issuers;
mod leaks;
mod limits;
mod log_format;
mod metrics;
mod policies;
mod push;
mod render;
mod restart;
mod standalone;
mod stores;
mod sync;
mod templates;
mod tenancy;
mod trust;
