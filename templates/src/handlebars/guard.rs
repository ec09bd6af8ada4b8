//! Measures a template's nesting before the crate's recursive parser sees it.

use crate::error::{Cause, Position, Result};

const MAX_NESTING: usize = 50;
const MAX_TAG_BYTES: usize = 64 << 10;

pub const NO_LITERALS: &str = "array and object literals are not supported: use list or dict";

pub const NO_PARTIALS: &str = "partials and decorators are not supported";

/// Returns how many bytes the tags take.
pub fn check(source: &str) -> Result<usize> {
    let mut scanner = Scanner { rest: source, blocks: Vec::new() };
    let mut size = 0;
    while scanner.skip_text("{{") {
        let before = &source[..source.len() - scanner.rest.len()];
        scanner.tag().map_err(|fault| {
            let (line, column) =
                (before.split('\n').count(), before.chars().rev().take_while(|&c| c != '\n').count() + 1);
            fault.at(Position { line: line as u32, column: column as u32 })
        })?;
        size += source.len() - before.len() - scanner.rest.len();
        if size > MAX_TAG_BYTES {
            return Err(Cause::Limit("the template's tags take more than 64 KiB").into());
        }
    }
    Ok(size)
}

struct Scanner<'a> {
    rest: &'a str,
    /// For each open block, how deep it nests: each `else if` adds a level.
    blocks: Vec<usize>,
}

impl Scanner<'_> {
    /// Moves to the next `opener` that a single backslash does not escape.
    fn skip_text(&mut self, opener: &str) -> bool {
        while let Some(at) = self.rest.find("{{") {
            let (text, tag) = self.rest.split_at(at);
            if text.ends_with('\\') && !text.ends_with("\\\\") {
                self.rest = tag[2..].strip_prefix("{{").unwrap_or(&tag[2..]);
            } else if tag.starts_with(opener) {
                self.rest = tag;
                return true;
            } else {
                self.rest = &tag[1..];
            }
        }
        false
    }

    fn skip_past(&mut self, end: &str) -> Result<&str> {
        let (skipped, rest) = self.rest.split_once(end).ok_or("unclosed tag")?;
        self.rest = rest;
        Ok(skipped)
    }

    fn tag(&mut self) -> Result<()> {
        if let Some(comment) = self.rest.strip_prefix("{{!") {
            self.rest = comment.trim_start_matches([' ', '\t', '\n', '\r']);
            let long = self.rest.strip_prefix("--").inspect(|rest| self.rest = rest).is_some();
            return self.skip_past(if long { "--}}" } else { "}}" }).map(drop);
        }
        let raw = self.rest.starts_with("{{{{");
        self.rest = self.rest.trim_start_matches(['{', '~', ' ', '\t', '\n', '\r']);
        if self.rest.trim_start_matches(['#', ' ', '\t', '\n', '\r']).starts_with(['>', '*']) {
            return Err(NO_PARTIALS.into());
        }
        let closes = self.rest.starts_with('/');
        let chained = self.rest.strip_prefix("else").or(self.rest.strip_prefix('^'));
        match self.blocks.last_mut() {
            _ if raw => {}
            _ if closes => drop(self.blocks.pop()),
            _ if self.rest.starts_with('#') => self.blocks.push(1),
            Some(depth) if chained.is_some_and(|rest| !rest.starts_with("}}")) => *depth += 1,
            _ => {}
        }
        self.arguments()?;
        if raw && !closes && !self.skip_text("{{{{") {
            return Err("unclosed raw block".into());
        }
        Ok(())
    }

    /// Reads to the first closing brace outside quotes.
    fn arguments(&mut self) -> Result<()> {
        let mut depth: usize = self.blocks.iter().sum();
        while depth <= MAX_NESTING {
            let at = self.rest.find(['(', ')', '"', '\'', '[', '{', '}']).ok_or("unclosed tag")?;
            let mark = &self.rest[at..=at];
            self.rest = &self.rest[at + 1..];
            match mark {
                "}" => return Ok(()),
                "(" => depth += 1,
                ")" => depth = depth.saturating_sub(1),
                "[" if !self.skip_past("]")?.contains(['"', '\'', '[', '{']) => {}
                "[" | "{" => return Err(NO_LITERALS.into()),
                quote => {
                    while self.skip_past(quote)?.bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1 {}
                }
            }
        }
        Err(Cause::Limit("blocks and parentheses nest more than 50 deep").into())
    }
}
