//! Secret backends, behind one trait: read [`Provider`] first.

mod provider;

pub use provider::*;
