//! Finds PEM blocks as Go does, which skips damaged ones and any text between; the `pem` crate refuses those.

use std::collections::BTreeMap;

use bstr::ByteSlice;

use crate::{error::Result, functions::encoding::base64};

const BEGIN: &str = "-----BEGIN";

pub struct Block<'a> {
    pub label: &'a [u8],
    headers: BTreeMap<&'a [u8], &'a [u8]>,
    pub der: Vec<u8>,
}

/// Yields the blocks, leaving in `rest` what follows the last good one.
pub struct Blocks<'a> {
    rest: &'a [u8],
}

/// Whatever precedes the first block on its line, such as a byte order mark, is skipped.
pub fn blocks(text: &[u8]) -> Blocks<'_> {
    Blocks { rest: &text[text.find(BEGIN).unwrap_or(0)..] }
}

impl<'a> Iterator for Blocks<'a> {
    type Item = Block<'a>;

    fn next(&mut self) -> Option<Block<'a>> {
        let (mut open, mut read) = (None, 0);
        for line in self.rest.lines_with_terminator() {
            let start = read;
            read += line.len();
            let label = |mark: &[u8]| line.strip_prefix(mark)?.trim_ascii_end().strip_suffix(b"-----");
            if let Some(label) = label(b"-----BEGIN ") {
                open = Some((label, read));
            } else if let Some(closed) = label(b"-----END ")
                && let Some((label, body)) = open.take().filter(|&(label, _)| label == closed)
                && let Some(block) = Block::new(label, &self.rest[body..start])
            {
                self.rest = &self.rest[read..];
                return Some(block);
            }
        }
        None
    }
}

impl<'a> Block<'a> {
    fn new(label: &'a [u8], mut body: &'a [u8]) -> Option<Self> {
        let mut headers = BTreeMap::new();
        while let Some((line, rest)) = body.split_once_str("\n")
            && let Some((name, value)) = line.split_once_str(":")
        {
            headers.insert(name.trim_ascii(), value.trim_ascii());
            body = rest;
        }
        let mut digits = Vec::with_capacity(body.len());
        body.lines().for_each(|line| digits.extend_from_slice(line));
        if digits.find_byteset(" \t").is_some() {
            digits.retain(|byte| !matches!(byte, b' ' | b'\t'));
        }
        Some(Self { label, headers, der: bursar_gocompat::base64::decode_std(&digits).ok()? })
    }

    fn write(&self, out: &mut Vec<u8>) {
        let digits = base64(&self.der);
        out.reserve(digits.len() + digits.len() / 64 + 80);
        let mut line = |parts: &[&[u8]]| parts.iter().chain([&&b"\n"[..]]).for_each(|part| out.extend_from_slice(part));
        line(&[b"-----BEGIN ", self.label, b"-----"]);
        // RFC 1421 wants this header first.
        let (first, others): (Vec<_>, Vec<_>) = self.headers.iter().partition(|(name, _)| **name == b"Proc-Type");
        first.into_iter().chain(others).for_each(|(name, value)| line(&[name, b": ", value]));
        if !self.headers.is_empty() {
            line(&[]);
        }
        digits.as_bytes().chunks(64).for_each(|digits| line(&[digits]));
        line(&[b"-----END ", self.label, b"-----"]);
    }
}

pub fn encode(label: &str, der: impl Into<Vec<u8>>) -> Vec<u8> {
    let mut out = Vec::new();
    Block { label: label.as_bytes(), headers: BTreeMap::new(), der: der.into() }.write(&mut out);
    out
}

/// The content of the first block.
pub fn first(text: &[u8]) -> Result<Vec<u8>> {
    Ok(blocks(text).next().ok_or("no PEM block found")?.der)
}

pub fn filter(label: &[u8], text: &[u8]) -> Result<Vec<u8>> {
    let (mut blocks, mut out) = (blocks(text), Vec::new());
    blocks.by_ref().filter(|block| block.label.eq_ignore_ascii_case(label)).for_each(|block| block.write(&mut out));
    if out.is_empty() && !blocks.rest.is_empty() {
        return Err("found no block of this type, and text that is not PEM".into());
    }
    Ok(out)
}
