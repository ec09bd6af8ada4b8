//! Finds the certificates in text, and never loses one silently: what looks like a block is read or refused.

use base64::prelude::*;

use crate::Anchor;

const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const END: &str = "-----END CERTIFICATE-----";
/// What is left of a marker whose dashes or label an editor has mangled.
const TRACES: [&str; 4] = ["-----BEGIN", "-----END", "BEGIN CERTIFICATE", "END CERTIFICATE"];
const COMMENTS: [&str; 3] = ["#", "//", ";"];

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("block {block}, at line {line}, {fault}")]
pub struct PemError {
    /// From 1, as is `line`.
    pub block: usize,
    pub line: usize,
    pub fault: Fault,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error("is a private key; only CERTIFICATE blocks are permitted")]
    PrivateKey,
    #[error("is of type {0:?}; only CERTIFICATE blocks are permitted")]
    OtherType(String),
    #[error("does not start with a well-formed BEGIN line")]
    NoBeginning,
    #[error("does not end with a well-formed END line")]
    NoEnd,
    #[error("has PEM headers, which are not permitted")]
    Headers,
    #[error("is not valid base64")]
    Base64,
    #[error("does not parse as X.509")]
    NotX509,
    #[error("has a negative serial number, which Go programs refuse")]
    NegativeSerial,
    #[error("is in UTF-16; save it as UTF-8")]
    Utf16,
    #[error("follows a comment on the same line; put the line breaks back, or take the comments out")]
    InComment,
}

/// A byte-order mark also turns up between blocks, where files were joined.
fn is_blank(c: char) -> bool {
    c.is_whitespace() || c == '\u{feff}'
}

/// Calls `visit` with the DER of each block.
pub fn each_certificate(text: &str, mut visit: impl FnMut(Vec<u8>) -> Result<(), Fault>) -> Result<(), PemError> {
    let (mut rest, mut block) = (text.trim_start_matches(is_blank), 1);
    while !rest.is_empty() {
        let fail = |fault| {
            let before = text[..text.len() - rest.len()].replace("\r\n", "\n");
            PemError { block, line: 1 + before.matches(['\n', '\r']).count(), fault }
        };
        let after = if let Some(opened) = rest.strip_prefix(BEGIN) {
            let (der, after) = body(opened).map_err(fail)?;
            visit(der).map_err(fail)?;
            block += 1;
            after
        } else {
            let (line, after) = rest.split_once(['\n', '\r']).unwrap_or((rest, ""));
            check_prose(line).map_err(fail)?;
            after
        };
        rest = after.trim_start_matches(is_blank);
    }
    Ok(())
}

/// The content of a block that has been opened, and what follows its END marker.
fn body(opened: &str) -> Result<(Vec<u8>, &str), Fault> {
    let (body, rest) = opened.split_at(opened.find("-----").unwrap_or(opened.len()));
    let after = rest.strip_prefix(END).ok_or(Fault::NoEnd)?;
    if body.contains(':') {
        return Err(Fault::Headers);
    }
    let encoded: String = body.split(is_blank).collect();
    Ok((bursar_gocompat::base64::decode_std(encoded.as_bytes()).map_err(|_| Fault::Base64)?, after))
}

/// A line outside the blocks may say anything, unless it is a piece of another block.
fn check_prose(line: &str) -> Result<(), Fault> {
    let has_trace = |line: &str| TRACES.iter().any(|trace| line.contains(trace));
    if line.contains('\0') && has_trace(&line.replace('\0', "")) {
        return Err(Fault::Utf16);
    }
    if let Some(comment) = COMMENTS.iter().find_map(|mark| line.strip_prefix(mark)) {
        return check_comment(comment);
    }
    if !has_trace(line) {
        return Ok(());
    }
    let is_label = |label: &str| label.len() <= 40 && label.chars().all(|c| c.is_ascii_alphanumeric() || c == ' ');
    Err(match line.strip_prefix("-----BEGIN ").and_then(|rest| rest.split_once("-----")) {
        Some((label, _)) if label.contains("PRIVATE KEY") => Fault::PrivateKey,
        Some((label, _)) if is_label(label) => Fault::OtherType(label.into()),
        _ => Fault::NoBeginning,
    })
}

/// A block at its start is commented out. One further on may be there only because the line breaks were lost.
fn check_comment(comment: &str) -> Result<(), Fault> {
    let is_block = |opened| body(opened).is_ok_and(|(der, _)| x509_parser::parse_x509_certificate(&der).is_ok());
    let comment = comment.trim_start_matches(|c| is_blank(c) || "#/;".contains(c));
    if comment.strip_prefix(BEGIN).unwrap_or(comment).split(BEGIN).skip(1).any(is_block) {
        return Err(Fault::InComment);
    }
    Ok(())
}

/// For a reader that finds a marker only on a line of its own, and skips the rest silently. It undoes indentation, byte
/// order marks, and the joining of files that have no final line break.
pub fn tidy(text: &[u8]) -> Vec<u8> {
    let text = String::from_utf8_lossy(text).replace("----------BEGIN", "-----\n-----BEGIN");
    let lines = text.split(['\n', '\r', '\u{feff}']).map(str::trim).filter(|line| !line.is_empty());
    Vec::from_iter(lines).join("\n").into_bytes()
}

/// 64 columns, and a line feed after every line.
pub fn encode<'a>(anchors: impl IntoIterator<Item = &'a Anchor>) -> String {
    let mut text = String::new();
    for anchor in anchors {
        text.extend([BEGIN, "\n"]);
        for line in anchor.der.chunks(48) {
            BASE64_STANDARD.encode_string(line, &mut text);
            text.push('\n');
        }
        text.extend([END, "\n"]);
    }
    text
}
