//! Go's syntax for durations, regular expressions, base64, JSON and floats, which existing manifests rely on.
//!
//! Everything here is pure, and no [`Error`] quotes its input, which may be a secret.

pub mod base64;
pub mod duration;
pub mod float;
pub mod json;
pub mod regex;

/// Why a text was refused. Causes are fixed phrases, so they cannot hold any of the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("invalid duration: {0}")]
    Duration(&'static str),
    #[error("invalid regular expression: {0}")]
    Regex(&'static str),
    #[error("invalid base64: {0}")]
    Base64(&'static str),
    #[error("invalid JSON at line {line}, column {column}")]
    Json { line: usize, column: usize },
    #[error("the value is not a JSON object")]
    NotAnObject,
    #[error("JSON with more than {} values", json::MOST_VALUES)]
    TooManyValues,
}
