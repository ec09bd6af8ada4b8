//! Every rule of bursar, as pure state machines: no I/O, clock, randomness or secret values.
//!
//! Read [`Machine`] and [`State::step`] first. A machine looks after one object. It names the [`Fact`]s
//! that it needs, and from those and the outcomes of its effects it decides what to do next.
//!
//! Whatever is [`Stored`] is the log's format. bincode is positional, so such a struct never changes and such an
//! enum only gains variants, at the end.

mod actor;
mod backoff;
pub mod external_secret;
mod facts;
pub mod fan_out;
pub mod generator;
pub mod generator_state;
mod id;
pub mod issuers;
mod machine;
pub mod object;
pub mod push_secret;
pub mod record;
mod repairs;
mod report;
mod reporter;
pub mod restart;
mod sealed;
mod settings;
pub mod store;
mod time;
pub mod trust;

pub use actor::{Actor, Visitor};
pub use backoff::Backoff;
pub use facts::{Fact, Facts, Need, Selection};
pub use id::{ApiKind, Id, Key, Name, Source};
pub use machine::{Action, Input, Machine, Seq, State, Step, Stored, Timer, Urgency};
pub use report::{Cause, Event, Failure, Ready, Severity};
pub use reporter::Reporter;
pub use sealed::{Fingerprint, Sealable, Sealed};
pub use settings::{ClassRule, Settings};
pub use time::{Span, Time};
