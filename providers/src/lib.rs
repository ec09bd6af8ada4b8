//! Secret backends, behind one trait: read [`Provider`] first, then [`Store`], which makes one from a spec.
//!
//! Each backend is a folder. The rest is what they share: `settings` and `access` for references, `net` for
//! requests, `login` for credentials that expire, `json` for properties and `find` for listings.

mod access;
mod environment;
mod fake;
mod find;
mod json;
mod login;
mod net;
mod provider;
mod settings;
mod store;
mod vault;

pub use environment::{CallCount, Context, Environment, Policy, TokenSource};
pub use net::Destination;
pub use provider::*;
pub use settings::{Reference, ReferenceKind};
pub use store::{Maintenance, Store};
