//! The providers, on real Vault, a real API server and moto, and on loopback mocks where there is nothing else.

#![cfg(all(feature = "aws", feature = "azure", feature = "gcp"))]
#![allow(clippy::unwrap_used)]

mod aws;
mod azure;
mod backends;
mod conformance;
mod gcp;
mod generators;
mod kubernetes;
mod network;
mod properties;
mod push;
mod stores;
mod support;
mod vault;
mod vault_logins;
mod webhook;
