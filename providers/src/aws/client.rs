//! Signed calls to the AWS services that speak JSON, and what their errors mean.

use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::{
    http_request::{self, SignableBody, SignableRequest, SigningSettings},
    sign::v4,
};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::{credentials::Session, sts};
use crate::{
    Environment, Error, ErrorClass, Result,
    net::{Http, Request, Response, header_value, tls::Tls},
};

const THROTTLED: [&str; 5] =
    ["Throttling", "ThrottlingException", "TooManyRequestsException", "RequestLimitExceeded", "TooManyUpdates"];
/// The credentials themselves are no good, or no longer.
const STALE: [&str; 4] =
    ["ExpiredToken", "ExpiredTokenException", "InvalidClientTokenId", "UnrecognizedClientException"];
const DENIED: [&str; 6] = [
    "AccessDenied",
    "AccessDeniedException",
    "DecryptionFailure",
    "InvalidIdentityToken",
    "InvalidSignatureException",
    "SignatureDoesNotMatch",
];

/// It becomes part of a host name, where other words would name somebody else's server.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Region(String);

impl Region {
    pub fn parse(text: &str) -> Result<Self> {
        let all = |part: &str, test: fn(&u8) -> bool| !part.is_empty() && part.as_bytes().iter().all(test);
        match text.split('-').collect::<Vec<_>>().split_last() {
            Some((number, words @ [_, _, ..]))
                if all(number, u8::is_ascii_digit) && words.iter().all(|word| all(word, u8::is_ascii_lowercase)) =>
            {
                Ok(Self(text.into()))
            }
            _ => Err(Error::misconfigured(format!("region {text:?} is not an AWS region such as eu-west-1"))),
        }
    }

    /// An empty `text` means the operator's own region.
    pub fn or_default(text: &str, environment: &Environment) -> Result<Self> {
        let own = || environment.variable("AWS_REGION").or(environment.variable("AWS_DEFAULT_REGION"));
        Self::parse(if text.is_empty() { own().unwrap_or_default() } else { text })
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn domain(&self) -> &'static str {
        let partitions = [
            ("cn-", "amazonaws.com.cn"),
            ("eusc-", "amazonaws.eu"),
            ("us-iso-", "c2s.ic.gov"),
            ("us-isob-", "sc2s.sgov.gov"),
        ];
        partitions.into_iter().find(|(prefix, _)| self.0.starts_with(prefix)).map_or("amazonaws.com", |found| found.1)
    }
}

pub(crate) struct Service {
    /// The metric's label.
    pub provider: &'static str,
    pub title: &'static str,
    /// The first part of the host name.
    pub host: &'static str,
    pub signing_name: &'static str,
    /// What goes before the action in `X-Amz-Target`.
    pub target: &'static str,
    /// Variables that override the endpoint, before `AWS_ENDPOINT_URL`.
    pub variables: [&'static str; 2],
    /// Whether an error's code and answer say that the secret certainly does not exist.
    pub is_absent: fn(&str, &Response) -> bool,
}

impl Service {
    pub fn endpoint(&self, environment: &Environment, region: &Region) -> Result<Url> {
        let fips = if environment.variable("AWS_USE_FIPS_ENDPOINT") == Some("true") { "-fips" } else { "" };
        let default = format!("https://{}{fips}.{}.{}", self.host, region.as_str(), region.domain());
        environment.endpoint(&[self.variables[0], self.variables[1], "AWS_ENDPOINT_URL"], &default)
    }
}

pub(crate) struct Client {
    pub session: Session,
    service: &'static Service,
    http: Http,
    url: Url,
}

impl Client {
    pub async fn connect(session: Session, service: &'static Service) -> Result<Self> {
        let access = &session.access;
        let mut http = access.http(service.provider, service.title, Tls::trusting(access.ca("", None).await?))?;
        http.is_throttled = is_throttled;
        Ok(Self { url: service.endpoint(access.environment(), &session.region)?, session, service, http })
    }

    /// The result of an action. A certain absence is `NotFound`.
    pub async fn call<T: DeserializeOwned>(&self, action: &'static str, input: &Value) -> Result<T> {
        let response = self.send(action, input).await?;
        match code(&response) {
            _ if response.status.is_success() => response.json(),
            Some(code) if (self.service.is_absent)(&code, &response) => Err(Error::not_found()),
            _ => Err(failure(&response)),
        }
    }

    /// Any answer. If the credentials turn out to have expired, gets new ones, once.
    pub async fn send(&self, action: &'static str, input: &Value) -> Result<Response> {
        let target = header_value("the action", format!("{}.{action}", self.service.target))?;
        let mut request = Request::post(action, self.url.clone())
            .chosen_by_operator()
            .header("x-amz-target", target)
            .body("application/x-amz-json-1.1", input.to_string());
        if ["Get", "BatchGet", "List", "Describe"].iter().any(|verb| action.starts_with(verb)) {
            request = request.repeatable();
        }
        let mut is_last = false;
        loop {
            let credentials = self.session.credentials().await?;
            let signed = sign(request.clone(), &credentials, self.session.region.as_str(), self.service.signing_name)?;
            let response = self.http.send(&signed).await?;
            if is_last || !code(&response).is_some_and(|code| STALE.contains(&code.as_str())) {
                return Ok(response);
            }
            self.session.reject(&credentials);
            is_last = true;
        }
    }
}

/// Adds a Signature Version 4 over all that the request holds.
pub(crate) fn sign(mut request: Request, credentials: &Credentials, region: &str, service: &str) -> Result<Request> {
    let instructions = {
        let identity = credentials.clone().into();
        let parameters = v4::SigningParams::builder().identity(&identity).region(region).name(service);
        let parameters = parameters.time(SystemTime::now()).settings(SigningSettings::default()).build();
        let headers = request.headers.iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let body = SignableBody::Bytes(&request.body);
        let signable = SignableRequest::new(request.method.as_str(), request.url.as_str(), headers, body);
        let signed = signable
            .ok()
            .zip(parameters.ok())
            .and_then(|(signable, parameters)| http_request::sign(signable, &parameters.into()).ok());
        signed.ok_or_else(|| Error::misconfigured("cannot sign a request with these AWS credentials"))?.into_parts().0
    };
    for header in instructions.into_parts().0 {
        request.headers.insert(header.name(), header_value("an AWS credential", header.value())?);
    }
    Ok(request)
}

/// The error's code, from JSON or from STS's XML.
pub(crate) fn code(response: &Response) -> Option<String> {
    if response.status.is_success() {
        return None;
    }
    let body: Value = response.json().unwrap_or_default();
    let header = || response.headers.get("x-amzn-errortype")?.to_str().ok();
    let code = body["__type"].as_str().or_else(header).or_else(|| sts::element(response, "Code"))?;
    Response::error_code(code.split(':').next()?.rsplit('#').next()?).map(Into::into)
}

pub(crate) fn is_throttled(response: &Response) -> bool {
    code(response).is_some_and(|code| THROTTLED.contains(&code.as_str()))
}

/// AWS answers nearly everything with 400, so the code decides the class.
pub(crate) fn failure(response: &Response) -> Error {
    let code = code(response);
    let error = response.failure(code.as_deref());
    let is_denial = code.as_deref().is_some_and(|code| STALE.contains(&code) || DENIED.contains(&code));
    if is_denial { Error { class: ErrorClass::Denied, ..error } } else { error }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_region_becomes_part_of_a_host_name() {
        for (region, domain) in
            [("eu-west-1", "amazonaws.com"), ("us-gov-east-1", "amazonaws.com"), ("cn-north-1", "amazonaws.com.cn")]
        {
            assert_eq!(Region::parse(region).ok().map(|region| region.domain()), Some(domain));
        }
        for text in ["", "s3", "s3-us-west-2", "evil.example/eu-west-1", "eu-west-1.evil.example#", "EU-WEST-1"] {
            assert!(Region::parse(text).is_err(), "{text}");
        }
    }
}
