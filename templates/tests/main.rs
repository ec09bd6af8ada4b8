//! The crate's behaviour through its public interface.

#![cfg(test)]

mod cases;
mod errors;
mod handlebars;
mod keys;
mod limits;
mod pki;
mod support;
mod target;
