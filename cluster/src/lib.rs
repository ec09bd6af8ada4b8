//! The one way to a cluster: [`Cluster`], which speaks raw JSON and knows no kind.

mod interface;

pub use interface::*;
