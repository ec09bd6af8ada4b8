//! Requests to backends: where they may go, whom they trust, how long they may take and when they are repeated.

mod egress;
mod http;
mod message;
mod pool;
mod retry;
pub(crate) mod tls;

pub use egress::Destination;
pub(crate) use http::{Http, Redirects};
pub(crate) use message::{Request, Response, escape, header_name, header_value, join, parse_url};
pub(crate) use pool::Network;
pub(crate) use retry::Retry;
