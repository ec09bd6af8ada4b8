//! The resource types that bursar serves, as people write them, and the CRDs generated from them.
//!
//! These are plain serde types with no client behind them. The log stores the field-less enums by
//! position, so those only ever gain variants, at the end.

pub mod bundle;
pub mod cluster_kinds;
pub mod crds;
pub mod external_secret;
pub mod federation_domain;
pub mod generators;
pub mod meta;
pub mod push_secret;
pub mod selector;
pub mod store;
pub mod template;
mod value;

pub use value::{SecretData, SecretValue};
