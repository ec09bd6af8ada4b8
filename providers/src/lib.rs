//! Secret backends, behind one trait: read [`Provider`] first, then [`Store`], which makes one from a spec.
//!
//! Each backend is a folder. The rest is what they share: `settings` and `access` for references, `net` for
//! requests, `login` for credentials that expire, `json` for properties and `find` for listings.

// Some of what is shared serves only the clouds.
#![cfg_attr(not(all(feature = "aws", feature = "azure", feature = "gcp")), allow(dead_code, unused_imports))]

mod access;
#[cfg(feature = "aws")]
mod aws;
#[cfg(feature = "azure")]
mod azure;
mod environment;
mod fake;
mod find;
#[cfg(feature = "gcp")]
mod gcp;
pub mod generators;
mod json;
mod kubernetes;
mod login;
mod net;
mod oauth;
mod openbao;
mod provider;
mod push;
mod settings;
mod store;
mod vault;
mod webhook;

pub use environment::{CallCount, Context, Environment, Policy, TokenSource};
pub use net::Destination;
pub use provider::*;
pub use push::{Mode, Part, Push, Pushed, Remote, Removed, Source, Writer};
pub use settings::{Reference, ReferenceKind};
pub use store::{Maintenance, Store};
