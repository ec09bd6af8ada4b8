//! Request URLs, built so that no name can change their shape.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{Query, Result, request::Request};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub struct Url(String);

impl Url {
    pub fn of_version(api_version: &str) -> Self {
        let mut root = String::with_capacity(256);
        root.push_str(if api_version.contains('/') { "/apis" } else { "/api" });
        api_version.split('/').fold(Self(root), Self::segment)
    }

    pub fn of(request: &Request) -> Result<Self> {
        request.check()?;
        let segments = [
            request.namespace.map(|_| "namespaces"),
            request.namespace,
            Some(&request.resource.plural),
            request.name,
            request.subresource.map(|subresource| subresource.segment()),
        ];
        Ok(segments.into_iter().flatten().fold(Self::of_version(&request.resource.api_version), Self::segment))
    }

    fn segment(mut self, name: &str) -> Self {
        self.0.push('/');
        self.0.extend(utf8_percent_encode(name, ESCAPED));
        self
    }

    /// Adds a parameter, unless its value is empty.
    pub fn with(mut self, parameter: &str, value: &str) -> Self {
        if !value.is_empty() {
            self.0.extend([if self.0.contains('?') { "&" } else { "?" }, parameter, "="]);
            self.0.extend(utf8_percent_encode(value, ESCAPED));
        }
        self
    }

    pub fn selecting(self, query: &Query) -> Self {
        let escape = |name: &str| name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        let by_name = query.name.as_deref().map(|name| format!("metadata.name={}", escape(name)));
        self.with("labelSelector", &query.labels.to_string()).with("fieldSelector", &by_name.unwrap_or_default())
    }

    pub fn into_string(self) -> String {
        self.0
    }
}
