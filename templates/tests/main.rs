//! The crate's behaviour through its public interface.

mod cases;
mod support;
