//! One request and its answer. Neither has `Debug`, and no error made here quotes either.

use std::borrow::Cow;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header::CONTENT_TYPE};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use url::{Url, form_urlencoded};

use super::pool::Chooser;
use crate::{Error, ErrorClass, Result};

#[derive(Clone)]
pub(crate) struct Request {
    /// The `call` label of the metric.
    pub call: &'static str,
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// Whether it may be sent again when it may already have taken effect.
    pub(super) repeatable: bool,
    pub(super) chooser: Chooser,
}

impl Request {
    pub fn new(call: &'static str, method: Method, url: Url) -> Self {
        let repeatable = method.is_safe();
        Self { call, method, url, headers: HeaderMap::new(), body: Bytes::new(), repeatable, chooser: Chooser::Object }
    }

    pub fn get(call: &'static str, url: Url) -> Self {
        Self::new(call, Method::GET, url)
    }

    pub fn post(call: &'static str, url: Url) -> Self {
        Self::new(call, Method::POST, url)
    }

    /// For a POST that only reads, or whose effect is the same the second time.
    pub fn repeatable(self) -> Self {
        Self { repeatable: true, ..self }
    }

    /// For a GET that mints something.
    pub fn once(self) -> Self {
        Self { repeatable: false, ..self }
    }

    /// Lifts the egress policy. Only for a URL whose host no object can influence.
    pub fn chosen_by_operator(self) -> Self {
        Self { chooser: Chooser::Operator, ..self }
    }

    /// The same, for a metadata service, which also bypasses any proxy.
    pub fn on_node(self) -> Self {
        Self { chooser: Chooser::Node, ..self }
    }

    pub fn query(mut self, name: &str, value: &str) -> Self {
        self.url.query_pairs_mut().append_pair(name, value);
        self
    }

    /// For a page token, which the first page lacks.
    pub fn query_if(self, name: &str, value: Option<String>) -> Self {
        match value {
            Some(value) => self.query(name, &value),
            None => self,
        }
    }

    /// `name` must be in lower case.
    pub fn header(mut self, name: &'static str, value: HeaderValue) -> Self {
        self.headers.insert(name, value);
        self
    }

    pub fn body(mut self, content_type: &'static str, body: impl Into<Bytes>) -> Self {
        self.headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        Self { body: body.into(), ..self }
    }

    pub fn json(self, body: &serde_json::Value) -> Self {
        self.body("application/json", body.to_string())
    }

    pub fn form(self, pairs: &[(impl AsRef<str>, impl AsRef<str>)]) -> Self {
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
        self.body("application/x-www-form-urlencoded", body)
    }
}

pub(crate) struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    pub(super) peer: &'static str,
}

impl Response {
    pub fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        serde_json::from_slice(&self.body).map_err(|_| self.nonsense())
    }

    /// The body of a success. Any other status is an error with no further cause.
    pub fn success<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        if self.status.is_success() { self.json() } else { Err(self.failure(None)) }
    }

    pub fn nonsense(&self) -> Error {
        Error::unavailable(format!("{} answered {} with a body that its API does not define", self.peer, self.code()))
    }

    /// The error for this status. It is never `NotFound`: only a provider can be certain of that.
    ///
    /// `cause` must be our own text or the result of [`Self::error_code`], never the server's prose.
    pub fn failure(&self, cause: Option<&str>) -> Error {
        let class = match self.status.as_u16() {
            401 | 403 => ErrorClass::Denied,
            429 => ErrorClass::Throttled,
            408 | 412 => ErrorClass::Unavailable,
            400..500 => ErrorClass::Misconfigured,
            _ => ErrorClass::Unavailable,
        };
        let cause = cause.map(|cause| format!(": {cause}")).unwrap_or_default();
        Error::new(class, format!("{} answered {}{cause}", self.peer, self.code()))
    }

    fn code(&self) -> String {
        format!("{} {}", self.status.as_u16(), self.status.canonical_reason().unwrap_or_default()).trim_end().into()
    }

    /// Passes an API's error code, such as `AccessDenied`, and nothing that could be more than that.
    pub fn error_code(code: &str) -> Option<&str> {
        let is_word = (1..=64).contains(&code.len()) && code.bytes().all(|b| b.is_ascii_alphabetic() || b == b'_');
        is_word.then_some(code)
    }

    /// The first of `phrases` that the body holds. It gives a cause without quoting the server.
    pub fn mentions(&self, phrases: &[&'static str]) -> Option<&'static str> {
        let start = String::from_utf8_lossy(&self.body[..self.body.len().min(4096)]);
        phrases.iter().copied().find(|phrase| start.contains(phrase))
    }
}

/// An `http` or `https` URL. The error names `field` and not the text, which may hold a password.
pub(crate) fn parse_url(field: &str, text: &str) -> Result<Url> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => Err(Error::misconfigured(format!("{field} is not an http:// or https:// URL"))),
    }
}

/// Appends segments to the path. They are data: none can leave `base`, end the path or begin a query.
pub(crate) fn join<'a>(base: &Url, segments: impl IntoIterator<Item = &'a str>) -> Result<Url> {
    let mut path = base.path().trim_end_matches('/').to_owned();
    for segment in segments {
        if matches!(segment, "" | "." | "..") {
            return Err(Error::misconfigured("a name or a part of a path is empty, \".\" or \"..\""));
        }
        const IN_PATH: &AsciiSet = &UNRESERVED.remove(b':').remove(b'@');
        path.push('/');
        path.extend(utf8_percent_encode(segment, IN_PATH));
    }
    let mut url = base.clone();
    url.set_path(&path);
    Ok(url)
}

const UNRESERVED: AsciiSet = NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Percent-encodes all but RFC 3986's unreserved characters.
pub(crate) fn escape(text: &str) -> Cow<'_, str> {
    utf8_percent_encode(text, &UNRESERVED).into()
}

pub(crate) fn header_name(name: &str) -> Result<HeaderName> {
    name.parse().map_err(|_| Error::misconfigured(format!("{name:?} is not the name of an HTTP header")))
}

/// The error names `what` and not the value.
pub(crate) fn header_value(what: &str, value: impl AsRef<[u8]>) -> Result<HeaderValue> {
    let mut value = HeaderValue::from_bytes(value.as_ref().trim_ascii())
        .map_err(|_| Error::misconfigured(format!("{what} holds a character that an HTTP header cannot")))?;
    value.set_sensitive(true);
    Ok(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn segments_stay_under_their_base() {
        let base = parse_url("server", "https://vault.example/prefix/").unwrap();
        let url = join(&base, ["a b?c#d", "%2e%2e", "x/y", "..\\z"]).unwrap();
        assert_eq!(url.as_str(), "https://vault.example/prefix/a%20b%3Fc%23d/%252e%252e/x%2Fy/..%5Cz");
        assert!(["..", ".", ""].iter().all(|segment| join(&base, [*segment]).is_err()));
    }
}
