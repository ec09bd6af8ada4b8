//! Trust anchors: read from PEM as people paste it, and written as PEM, JKS or PKCS#12. There is no I/O here.
//!
//! Read [`Anchors`] first. No error quotes its input, which may be a private key that was pasted by mistake.

mod anchor;
pub mod jks;
mod package;
mod pem;
pub mod pkcs12;
mod subject;

pub use anchor::{Anchor, Anchors, sha256};
pub use package::{Package, PackageError};
pub use pem::{Fault, PemError, tidy};
