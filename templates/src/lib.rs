//! Turns fetched secret data into a target's content: key rewrites, Go templates and Handlebars.
//!
//! Start at [`Renderer`]. Both syntaxes are parsed into one `program::Program`, which `exec` runs over byte strings with
//! one library of `functions`, inside the limits of one `run::Run`. Nothing here reads files, the environment or the
//! network, and no [`Error`] holds a value or template text. Rendering can take seconds: call it off the actors' threads.

mod error;
mod exec;
mod format;
mod functions;
mod go;
mod handlebars;
mod json;
mod keys;
mod number;
mod path;
mod program;
mod renderer;
mod run;
mod target;
mod unicode;
mod value;
mod yaml;

pub use error::{Error, Fault};
pub use functions::pki::export::{leaf_certificate, private_web_key};
pub use keys::{check_keys, check_target_keys, convert_keys, decode};
pub use path::PathValue;
pub use renderer::{Delimiters, Engine, Renderer};
pub use target::{Rendered, Shape, Sources, TargetInput};
