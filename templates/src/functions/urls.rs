//! URLs as Go's `net/url` splits and joins them. Unlike a browser's parser, it normalises nothing.

use bstr::ByteSlice;

use super::{Call, Definition, Param::*, fixed};
use crate::{
    error::Result,
    value::{MapKind, Text, Value},
};

pub const FUNCTIONS: &[Definition] = &[fixed("urlParse", &[Str], parse), fixed("urlJoin", &[Dict], join)];

// What each part may hold unescaped, beside letters, digits and `-_.~`.
const USER: &[u8] = b"$&+,;=";
const HOST: &[u8] = b"!$&'()*+,;=:[]<>\"";
const PATH: &[u8] = b"$&+,/:;=@";
const FRAGMENT: &[u8] = b"$&+,/:;=?@!()*";

fn is_safe(byte: u8, allowed: &[u8]) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.' | b'~') || allowed.contains(&byte)
}

fn escape(text: &[u8], allowed: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len() + 16);
    for &byte in text {
        if is_safe(byte, allowed) {
            out.push(byte)
        } else {
            out.extend(percent_encoding::percent_encode_byte(byte).bytes())
        }
    }
    out
}

pub fn escape_query(text: &[u8]) -> Vec<u8> {
    escape(text, b" ").into_iter().map(|byte| if byte == b' ' { b'+' } else { byte }).collect()
}

fn unescape(text: &[u8]) -> Result<Vec<u8>> {
    let complete = |part: &[u8]| part.get(..2).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit));
    if !text.split(|&byte| byte == b'%').skip(1).all(complete) {
        return Err("invalid percent escape in the URL".into());
    }
    Ok(percent_encoding::percent_decode(text).collect())
}

fn cut<'a>(text: &'a [u8], separator: &str) -> (&'a [u8], &'a [u8]) {
    text.split_once_str(separator).unwrap_or((text, b""))
}

fn parse(c: &Call) -> Result<Value> {
    let (text, fragment) = cut(c.str(0), "#");
    if text.iter().any(u8::is_ascii_control) {
        return Err("the URL holds a control character".into());
    }
    let is_scheme = |name: &[u8]| {
        name.first().is_some_and(u8::is_ascii_alphabetic)
            && name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte))
    };
    let (scheme, rest) = text.split_once_str(":").filter(|(name, _)| is_scheme(name)).unwrap_or((b"", text));
    let (scheme, (rest, query)) = (scheme.to_ascii_lowercase(), cut(rest, "?"));
    let (opaque, authority, path): (&[u8], &[u8], &[u8]) = match rest {
        [b'/', b'/', tail @ ..] if !scheme.is_empty() || !tail.starts_with(b"/") => {
            let (authority, path) = tail.split_at(tail.find_byte(b'/').unwrap_or(tail.len()));
            (b"", authority, path)
        }
        [b'/', ..] => (b"", b"", rest),
        _ if !scheme.is_empty() => (rest, b"", b""),
        _ if cut(rest, "/").0.contains(&b':') => return Err("the URL has a colon but no valid scheme".into()),
        _ => (b"", b"", rest),
    };
    let (user, host) = authority.rsplit_once_str("@").unwrap_or((b"", authority));
    let (host, hostname) = parse_host(host, matches!(&scheme[..], b"http" | b"https"))?;
    let parts = [
        ("scheme", scheme),
        ("host", host),
        ("hostname", hostname),
        ("path", unescape(path)?),
        ("query", query.into()),
        ("opaque", opaque.into()),
        ("fragment", unescape(fragment)?),
        ("userinfo", userinfo(user)?),
    ];
    let entries = parts.into_iter().map(|(name, part)| Ok((Text::new(name), c.text(part)?)));
    c.run.map(MapKind::Any, entries.collect::<Result<_>>()?)
}

/// The host with its port, and its bare name. Only HTTP is strict about colons: databases list several hosts.
fn parse_host(host: &[u8], is_http: bool) -> Result<(Vec<u8>, Vec<u8>)> {
    let (name, port) = match host.strip_prefix(b"[") {
        Some(rest) => rest.rsplit_once_str("]").ok_or("the URL's host lacks a closing bracket")?,
        None => host.split_at(if is_http { host.find_byte(b':') } else { host.rfind_byte(b':') }.unwrap_or(host.len())),
    };
    if !matches!(port, [] | [b':', ..]) || !port.iter().skip(1).all(u8::is_ascii_digit) {
        return Err("the URL's port is not a number".into());
    }
    let is_address = || cut(name, "%25").0.to_str().is_ok_and(|address| address.parse::<std::net::Ipv6Addr>().is_ok());
    let escapes_ascii = |part: &[u8]| part.first() < Some(&b'8') && !part.starts_with(b"25");
    if name.contains(&b'[')
        || (host.starts_with(b"[") && !is_address())
        || !name.iter().all(|&byte| !byte.is_ascii() || byte == b'%' || is_safe(byte, HOST))
        || name.split_str("%").skip(1).any(escapes_ascii)
    {
        return Err("the URL's host is invalid".into());
    }
    Ok((unescape(host)?, unescape(name)?))
}

/// `user:password` with its escapes normalised.
fn userinfo(text: &[u8]) -> Result<Vec<u8>> {
    if !text.iter().all(|&byte| is_safe(byte, b":!$&'()*+,;=%@")) {
        return Err("the URL's user or password holds a character that must be escaped".into());
    }
    let parts = text.splitn_str(2, ":").map(|part| Ok(escape(&unescape(part)?, USER)));
    Ok(parts.collect::<Result<Vec<_>>>()?.join(&b':'))
}

fn join(c: &Call) -> Result<Value> {
    let part = |name: &str| match c.dict(0)?.get(name.as_bytes()) {
        None => Ok(Text::default()),
        Some(value) => value.as_text().cloned().ok_or_else(|| value.is_not("string")),
    };
    let affixed = |before: &[u8], text: &[u8], after: &[u8]| {
        if text.is_empty() { Vec::new() } else { [before, text, after].concat() }
    };
    let (host, path, opaque) = (part("host")?, part("path")?, part("opaque")?);
    let path = escape(&path, if *path == *b"*" { b"*" } else { PATH });
    let authority = [affixed(b"", &userinfo(&part("userinfo")?)?, b"@"), escape(&host, HOST)].concat();
    let mut url = affixed(b"", &part("scheme")?, b":");
    if opaque.is_empty() {
        if !authority.is_empty() || (!url.is_empty() && !path.is_empty()) {
            url.extend(b"//".iter().chain(&authority));
        }
        if !host.is_empty() && path.first().is_some_and(|&first| first != b'/') {
            url.push(b'/');
        } else if url.is_empty() && cut(&path, "/").0.contains(&b':') {
            url.extend(b"./");
        }
        url.extend(path);
    }
    c.text(
        [
            url,
            opaque.to_vec(),
            affixed(b"?", &part("query")?, b""),
            affixed(b"#", &escape(&part("fragment")?, FRAGMENT), b""),
        ]
        .concat(),
    )
}
