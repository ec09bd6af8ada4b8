//! YAML and JSON text to documents, with errors that give a line and never its content.

use serde::de::IgnoredAny;
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, Error as YamlError, Spanned, budget::EnforcingPolicy};

use super::{Error, Origin};

pub fn each_document(
    file: &Origin,
    text: &str,
    mut visit: impl FnMut(Origin, Value) -> Result<(), Error>,
) -> Result<(), Error> {
    let text = text.trim_start_matches('\u{feff}');
    let stream = || serde_json::Deserializer::from_str(text);
    // YAML reads one JSON document, but not several in a row, as `jq` prints them.
    if text.trim_start().starts_with('{') && stream().into_iter::<IgnoredAny>().all(|document| document.is_ok()) {
        let (mut documents, mut counted, mut line) = (stream().into_iter(), 0, 1);
        loop {
            let start = text.len() - text[documents.byte_offset()..].trim_start().len();
            line += text[counted..start].matches('\n').count() as u64;
            counted = start;
            let Some(document) = documents.next() else { return Ok(()) };
            let origin = file.at(Some(line));
            let document = document.map_err(|error: serde_json::Error| origin.error(error))?;
            visit(origin, document)?;
        }
    }
    serde_saphyr::iter_from_str_with_options(text, options()).try_for_each(|document| {
        let Spanned { value, referenced, .. } = document
            .map_err(|error| file.at(error.location().map(|location| location.line())).error(describe(&error)))?;
        visit(file.at(Some(referenced.line())), value)
    })
}

/// YAML 1.1, as kubectl reads it.
fn options() -> serde_saphyr::Options {
    serde_saphyr::options! {
        legacy_octal_numbers: true,
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        budget_scope: EnforcingPolicy::PerDocument,
        budget: serde_saphyr::budget! { max_depth: 100, max_nodes: 10_000_000, max_events: 20_000_000 },
        with_snippet: false,
    }
}

fn describe(error: &YamlError) -> String {
    match error.original_error() {
        // The scanner's messages are fixed phrases, with one punctuation mark of the input at most.
        YamlError::ExternalMessage { msg, .. } => return format!("not valid YAML: {msg}"),
        YamlError::UnknownAnchor { .. } => "an alias names no anchor; quote a value that starts with *",
        YamlError::UnsupportedTag { .. } => "a tag is not known; quote a value that starts with !",
        YamlError::NonFiniteFloat { .. } => "a number is infinite or not a number; quote it",
        YamlError::MergeValueNotMapOrSeqOfMaps { .. } => "<< needs a mapping or a list of mappings",
        YamlError::InvalidBinaryBase64 { .. } | YamlError::BinaryNotUtf8 { .. } => {
            "!!binary needs base64 of UTF-8 text"
        }
        YamlError::Budget { .. }
        | YamlError::AliasReplayLimitExceeded { .. }
        | YamlError::AliasExpansionLimitExceeded { .. }
        | YamlError::AliasReplayStackDepthExceeded { .. } => {
            "the document is too large, too deep or too full of aliases"
        }
        YamlError::Eof { .. } => "the document ends too early",
        _ => "a key or value has no JSON form; quote one that starts with {{ or !, or is a very long number",
    }
    .into()
}
