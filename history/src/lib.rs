//! Reading the log back: replaying it, listing it, and explaining from it.
//!
//! Everything here is a fold over [`Records`], so it works alike on a running daemon's log, a stopped one's folder
//! and an export. Nothing here writes, or reaches a cluster.

mod account;
mod chain;
mod chronicle;
mod diagnosis;
mod explain;
mod filter;
mod kinds;
mod ledger;
pub mod listing;
mod moment;
pub mod overview;
mod records;
pub mod replay;
mod words;

pub use chain::Link;
pub use chronicle::{Entry, Tone};
pub use diagnosis::{Diagnosis, Health};
pub use explain::{Explanation, Question, Unanswered, explain};
pub use filter::{BadName, Filter, Object, actors, parse_kind};
pub use records::{Error, Export, Record, Records, Visit, read, seek};
