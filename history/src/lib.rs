//! Reading the log back: replaying it, listing it, and explaining from it.
//!
//! Everything here is a fold over [`Records`], so it works alike on a running daemon's log, a stopped one's folder
//! and an export. Nothing here writes, or reaches a cluster.

mod filter;
mod records;
pub mod replay;

pub use filter::{BadName, Filter, Object, actors, parse_kind};
pub use records::{Error, Export, Record, Records, Visit, read};
