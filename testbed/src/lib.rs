//! Real servers on loopback for tests: a [`ControlPlane`], a [`Vault`] and [`Moto`].
//!
//! Every call blocks, works inside and outside a tokio runtime, and panics when it cannot do its job. No child
//! process and no scratch folder outlives the test process, even when its owner is held in a static.

mod audit;
mod browser;
mod control_plane;
mod http;
mod moto;
mod objects;
mod process;
mod tls;
mod vault;
mod wait;

pub use audit::Request;
pub use browser::visit;
pub use control_plane::{ADMIN, ControlPlane, Crds, Options};
pub use http::{Response, http_get};
pub use moto::Moto;
pub use process::{Process, Scratch, common_tool, free_port, tool};
pub use tls::{Authority, Identity};
pub use vault::Vault;
pub use wait::{Outcome, block_on, eventually, eventually_within};
