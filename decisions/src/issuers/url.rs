//! The rules for an issuer's URL. Parsing follows Go's, which never repairs its input, because relying parties
//! compare `iss` byte for byte.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serde::{Deserialize, Serialize};

use crate::Name;

const LONGEST: usize = 2048;
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

/// What makes two issuers the same, however each is spelt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Address {
    /// The scheme, the host as clients send it, any port but 443, and the decoded path.
    pub key: Name,
    /// As clients ask for it in a handshake.
    pub hostname: Name,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Url {
    /// Whatever parses has one, valid or not.
    pub address: Option<Address>,
    /// The first rule that it breaks.
    pub problem: Option<String>,
}

#[derive(Default)]
struct Parts<'a> {
    scheme: &'a str,
    has_user: bool,
    host: &'a str,
    port: Option<&'a str>,
    path: &'a str,
    has_query: bool,
    has_fragment: bool,
}

impl Url {
    pub fn check(issuer: &str) -> Self {
        let parts = match issuer.len() {
            0 => Err("federation domain must have an issuer".into()),
            1..=LONGEST => {
                parse(issuer).map_err(|cause| format!("could not parse issuer as URL: parse {issuer:?}: {cause}"))
            }
            _ => Err(format!("issuer must not be longer than {LONGEST} bytes")),
        };
        match parts {
            Ok(parts) => Self { address: Some(parts.address()), problem: parts.broken_rule().map(Into::into) },
            Err(problem) => Self { address: None, problem: Some(problem) },
        }
    }
}

impl Address {
    /// Where a request with this `Host` and path goes.
    pub fn of_request(authority: &str, path: &str) -> Option<Self> {
        let (host, port) = split_port(authority).ok()?;
        Some(Parts { scheme: "https", host, port, path, ..Parts::default() }.address())
    }

    /// Clients name no server in their handshake with an IP address.
    pub fn is_ip(&self) -> bool {
        self.hostname.starts_with('[') || self.hostname.parse::<std::net::Ipv4Addr>().is_ok()
    }
}

impl Parts<'_> {
    fn address(&self) -> Address {
        let host = url::Host::parse(self.host).map_or_else(|_| self.host.to_lowercase(), |host| host.to_string());
        let port = self.port.map(|port| port.trim_start_matches('0')).filter(|port| !matches!(*port, "" | "443"));
        let port = port.map(|port| format!(":{port}")).unwrap_or_default();
        let path: Vec<u8> = percent_decode_str(self.path).collect();
        let key = format!("{}://{host}{port}{}", self.scheme.to_lowercase(), percent_encode(&path, ESCAPED));
        Address { key: key.into(), hostname: host.trim_end_matches('.').into() }
    }

    fn broken_rule(&self) -> Option<&'static str> {
        let path = percent_decode_str(self.path).decode_utf8_lossy();
        let rules = [
            (!self.scheme.eq_ignore_ascii_case("https"), "issuer must have \"https\" scheme"),
            (self.host.is_empty(), "issuer must have a hostname"),
            (self.has_user, "issuer must not have username or password"),
            (path.ends_with('/'), "issuer must not have trailing slash in path"),
            (self.has_query, "issuer must not have query"),
            (self.has_fragment, "issuer must not have fragment"),
            // Clients cannot reach what follows, or rewrite it and then disagree about `iss`.
            (url::Host::parse(self.host).is_err(), "issuer must have a valid hostname"),
            (
                self.port.is_some_and(|port| port.parse::<std::num::NonZeroU16>().is_err()),
                "issuer must have a port from 1 to 65535, or none",
            ),
            (self.path.contains(char::is_whitespace), "issuer must not have spaces"),
            (self.path.contains('\\'), "issuer must not have backslashes"),
            (path.split('/').any(|part| matches!(part, "." | "..")), "issuer must not have \".\" or \"..\" in path"),
        ];
        rules.into_iter().find_map(|(broken, rule)| broken.then_some(rule))
    }
}

fn parse(text: &str) -> Result<Parts<'_>, String> {
    if text.contains(|c: char| c.is_ascii_control()) {
        return Err("net/url: invalid control character in URL".into());
    }
    let (text, has_fragment) = text.split_once('#').map_or((text, false), |(text, _)| (text, true));
    let (text, has_query) = text.split_once('?').map_or((text, false), |(text, _)| (text, true));
    let is_scheme = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
    let (scheme, rest) = match text.split_once(':') {
        Some(("", _)) => return Err("missing protocol scheme".into()),
        Some((scheme, rest)) if is_scheme(scheme) => (scheme, rest),
        Some((start, _)) if !start.contains('/') => return Err("first path segment in URL cannot contain colon".into()),
        _ => ("", text),
    };
    let mut parts = Parts { scheme, has_query, has_fragment, ..Parts::default() };
    if let Some(rest) = rest.strip_prefix("//") {
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (user, host) = authority.rsplit_once('@').unzip();
        (parts.host, parts.port) = split_port(host.unwrap_or(authority))?;
        (parts.has_user, parts.path) = (user.is_some(), path);
    } else if scheme.is_empty() || rest.starts_with('/') {
        parts.path = rest;
    }
    let mut escapes = parts.path.match_indices('%').map(|(at, _)| parts.path[at..].chars().take(3).collect::<String>());
    match escapes.find(|escape| escape.chars().filter(char::is_ascii_hexdigit).count() < 2) {
        Some(escape) => Err(format!("invalid URL escape {escape:?}")),
        None => Ok(parts),
    }
}

fn split_port(authority: &str) -> Result<(&str, Option<&str>), String> {
    let end = match authority.starts_with('[') {
        true => authority.rfind(']').ok_or("missing ']' in host")? + 1,
        false => authority.rfind(':').unwrap_or(authority.len()),
    };
    let (host, suffix) = authority.split_at(end);
    let port = suffix.strip_prefix(':').filter(|port| port.bytes().all(|byte| byte.is_ascii_digit()));
    if port.is_none() && !suffix.is_empty() {
        return Err(format!("invalid port {suffix:?} after host"));
    }
    match host.matches([' ', '\\', '^', '`', '{', '|', '}']).next() {
        Some(character) => Err(format!("invalid character {character:?} in host name")),
        None => Ok((host, port)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_url_gets_its_key_and_the_first_rule_that_it_breaks() {
        // `~` is `https://a.com`; a key of `=` is the input, and an empty one is none.
        for (input, key, problem) in [
            ("", "", "federation domain must have an issuer"),
            ("~", "=", ""),
            ("~/", "=", "issuer must not have trailing slash in path"),
            ("HTTPS://A.com/x", "~/x", ""),
            ("~/X", "=", ""),
            ("~:443/x", "~/x", ""),
            ("~:8443/x", "=", ""),
            ("~:/x", "~/x", "a port from 1 to 65535, or none"),
            ("~:0/x", "~/x", "a port from 1 to 65535, or none"),
            ("~:99999/x", "=", "a port from 1 to 65535, or none"),
            ("~:p/x", "", r#"could not parse issuer as URL: parse "https://a.com:p/x": invalid port ":p" after host"#),
            ("~./x", "=", ""),
            ("~//x", "=", ""),
            ("~/%78", "~/x", ""),
            ("~/x%2F", "~/x/", "trailing slash in path"),
            ("~/%zz", "", r#"invalid URL escape "%zz""#),
            ("~/%é", "", r#"invalid URL escape "%é""#),
            ("~/x y", "=", "issuer must not have spaces"),
            ("~/x\\y", "=", "issuer must not have backslashes"),
            ("~/y/../x", "=", r#"issuer must not have "." or ".." in path"#),
            ("~/y/%2e", "~/y/.", r#""." or ".." in path"#),
            ("~/x?", "~/x", "issuer must not have query"),
            ("~/x#", "~/x", "issuer must not have fragment"),
            ("~/x?q", "~/x", "issuer must not have query"),
            ("~/x#f", "~/x", "issuer must not have fragment"),
            ("https://@a.com/x", "~/x", "issuer must not have username or password"),
            ("http://a.com/x", "=", r#"issuer must have "https" scheme"#),
            ("http://u@a.com/?q", "http://a.com/", r#"issuer must have "https" scheme"#),
            ("a.com/x", "://a.com/x", r#"issuer must have "https" scheme"#),
            ("https:a.com", "https://", "issuer must have a hostname"),
            ("https:///x", "=", "issuer must have a hostname"),
            ("https://a<b/x", "=", "issuer must have a valid hostname"),
            ("https://a b/x", "", r#"invalid character " " in host name"#),
            ("://a.com", "", "missing protocol scheme"),
            (" ~", "", "first path segment in URL cannot contain colon"),
            ("~/x\n", "", r#"parse "https://a.com/x\n": net/url: invalid control character in URL"#),
            ("https://BÜ.de/x", "https://xn--b-eha.de/x", ""),
            ("https://[0:0::1]/x", "https://[::1]/x", ""),
            ("https://[::1/x", "", "missing ']' in host"),
            (&format!("~/{}", "x".repeat(LONGEST)), "", "issuer must not be longer than 2048 bytes"),
        ] {
            let [input, key] = [input, if key == "=" { input } else { key }].map(|it| it.replace('~', "https://a.com"));
            let url = Url::check(&input);
            assert_eq!(url.address.as_ref().map_or("", |address| &address.key), key, "{input}");
            let found = url.problem.unwrap_or_default();
            assert!(found.ends_with(problem) && found.is_empty() == problem.is_empty(), "{input}: {found}");
        }
    }

    #[test]
    fn a_request_reaches_its_issuer_however_either_is_spelt() {
        for (issuer, host, path, hostname) in [
            ("https://A.com:443/%78", "a.COM", "/x", "a.com"),
            ("https://a.com./é", "a.com.:443", "/%C3%A9", "a.com"),
            ("https://[0::1]:8443", "[::1]:8443", "", "[::1]"),
        ] {
            let address = Url::check(issuer).address.unwrap();
            assert_eq!(&*address.hostname, hostname);
            assert_eq!(Address::of_request(host, path), Some(address));
        }
    }
}
