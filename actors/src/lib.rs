//! The shell around the machines of `bursar-decisions`: watches, timers, effects and the log.
//!
//! Read [`Operator`] and `shell::actor` first. A watch event goes `feed` → door → `board` → the kind's actor →
//! its machine → `scheduler` → the kind's driver, whose outcome goes back to the actor. `shell` knows no kind;
//! a kind adds a door, which cuts its objects down to facts, and a driver, which performs its effects.

pub mod doors;
pub mod issuers;
mod names;
mod operator;
pub mod secrets;
pub mod shell;
mod sources;
pub mod trust;

pub use operator::{Operator, Options, Parts};
