//! Trust anchors: ClusterTrustBundles, the catalog that answers look-ups, and Bundles.
//!
//! Bundles and stores read ClusterTrustBundles straight from their watch, so they see a rotation's steps in the order
//! in which they were made. They and the catalog all match by [`Lookup`].

pub mod bundle;
mod catalog;
mod cluster_bundle;
mod expiry;
mod lookup;

use serde::{Deserialize, Serialize};

pub use self::{
    catalog::{Catalog, TrustBundle},
    cluster_bundle::{ClusterBundle, Listing, View},
    expiry::Certificate,
    lookup::{Lookup, Wanted, resolve},
};
use crate::{Name, Span};

/// The effect, and the outcome, of a machine that has none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Never {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// Where Bundles' sources are. Without one, Bundles are not served.
    pub namespace: Option<Name>,
    /// The only namespaces that Bundles may touch. `None` is all.
    pub target_namespaces: Option<Vec<String>>,
    pub secret_targets: bool,
    pub filter_expired: bool,
    pub filter_non_ca: bool,
    /// How long before an anchor expires the warnings start.
    pub expiry_warning: Span,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            namespace: None,
            target_namespaces: None,
            secret_targets: false,
            filter_expired: false,
            filter_non_ca: false,
            expiry_warning: Span::minutes(30 * 24 * 60),
        }
    }
}

impl Settings {
    fn allows(&self, namespace: &str) -> bool {
        self.target_namespaces.as_ref().is_none_or(|listed| listed.iter().any(|name| name == namespace))
    }
}

#[cfg(test)]
mod tests;
