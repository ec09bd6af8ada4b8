//! Logs written by the real machines, read back.
#![expect(clippy::unwrap_used)]

mod explain;
mod replay;
mod script;
