//! Walks JSON text without checking it, since a property may be read from a value that is only nearly JSON.

use bursar_gocompat::json as go;

/// From the first bracket on.
pub(super) fn root(text: &[u8]) -> &[u8] {
    &text[text.iter().position(|byte| b"{[".contains(byte)).unwrap_or(text.len())..]
}

/// The length of the string that `text` starts with.
pub(super) fn string_length(text: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        match text.get(at)? {
            b'"' => return Some(at + 1),
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
}

/// The length of the value that `text` starts with. A bracket that is never closed runs to the end.
pub(super) fn value_length(text: &[u8]) -> Option<usize> {
    match text.first()? {
        b'"' => string_length(text),
        b'{' | b'[' | b'(' => {
            let (mut at, mut depth) = (0, 0);
            while let Some(byte) = text.get(at) {
                match byte {
                    b'"' => at += string_length(&text[at..]).unwrap_or(text.len()) - 1,
                    b'{' | b'[' | b'(' => depth += 1,
                    b'}' | b']' | b')' if depth == 1 => return Some(at + 1),
                    b'}' | b']' | b')' => depth -= 1,
                    _ => {}
                }
                at += 1;
            }
            Some(text.len())
        }
        _ => Some(text.iter().position(|byte| *byte <= b' ' || b",]}".contains(byte)).unwrap_or(text.len())),
    }
}

/// Skips to a byte in `starts` and takes the value there, unless the container ends first.
fn take<'a>(rest: &mut &'a [u8], starts: &[u8]) -> Option<&'a [u8]> {
    let start = rest.iter().position(|byte| starts.contains(byte) || b"]}".contains(byte))?;
    let text = &rest[start..];
    let value;
    (value, *rest) = text.split_at(value_length(text).filter(|length| *length > 0)?);
    Some(value)
}

pub(super) const VALUE_STARTS: &[u8] = b"\"{[tfn-0123456789";

/// Nothing, unless `array` is one.
pub(super) fn items(array: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = array.strip_prefix(b"[").unwrap_or_default();
    std::iter::from_fn(move || take(&mut rest, VALUE_STARTS))
}

/// Quoted names and their values. Nothing, unless `object` is one.
pub(super) fn members(object: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut rest = object.strip_prefix(b"{").unwrap_or_default();
    std::iter::from_fn(move || Some((take(&mut rest, b"\"")?, take(&mut rest, VALUE_STARTS)?)))
}

/// A value as a Secret holds it: strings unquoted, null empty, fractions in plain decimal and the rest unchanged.
pub(super) fn text(value: &[u8]) -> Vec<u8> {
    match value {
        [b'"', inner @ .., b'"'] if inner.contains(&b'\\') => unescape(inner),
        [b'"', inner @ .., b'"'] => inner.into(),
        b"null" => Vec::new(),
        [b'-' | b'0'..=b'9', ..] => go::parse(value).map_or_else(|_| value.into(), go::as_text),
        _ => value.into(),
    }
}

/// Decodes each run of escapes, and leaves the bytes between them alone, even a raw line break or invalid UTF-8.
fn unescape(mut rest: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(rest.len());
    while let Some(start) = rest.iter().position(|byte| *byte == b'\\') {
        let mut end = start;
        while rest.get(end) == Some(&b'\\') {
            end = rest.len().min(end + if rest.get(end + 1) == Some(&b'u') { 6 } else { 2 });
        }
        let quoted = [b"\"", &rest[start..end], b"\""].concat();
        let decoded = go::parse(&quoted).ok().and_then(go::string);
        out.extend(&rest[..start]);
        out.extend(decoded.as_ref().map_or(&rest[start..end], |text| text.as_bytes()));
        rest = &rest[end..];
    }
    out.extend(rest);
    out
}

/// Joins values with commas, between two brackets.
pub(super) fn enclose(brackets: &[u8; 2], parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    let mut out = vec![brackets[0]];
    for part in parts {
        out.extend((out.len() > 1).then_some(b','));
        out.extend(part.as_ref());
    }
    out.push(brackets[1]);
    out
}
