//! The one way to a cluster: [`Cluster`], which speaks raw JSON and knows no kind.
//!
//! [`KubeCluster`] reaches an API server. [`MemoryCluster`] stands in for one, filled from [`manifests`].

mod interface;
pub mod manifests;
mod memory;
mod remote;
mod request;

pub use interface::*;
pub use memory::{MemoryCluster, merge};
pub use remote::{ConnectError, KubeCluster};
