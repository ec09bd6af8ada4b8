//! The syntax of Go's `text/template`.

mod lexer;
mod literal;
mod parser;

pub use parser::parse;
