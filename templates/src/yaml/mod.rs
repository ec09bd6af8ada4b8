//! YAML as Kubernetes' Go library reads and writes it: YAML 1.1, by way of JSON.

mod read;
mod scalar;
mod write;

pub use read::{decode, scalar_text};
pub use write::encode;
