//! Sends a request under the egress policy, with a deadline, a size cap, redirects and retries.

use std::{
    borrow::Cow,
    error::Error as StdError,
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use http::{Method, StatusCode, header::LOCATION};
use parking_lot::Mutex;

use super::{
    Request, Response, Retry,
    pool::{Chooser, Pool},
    retry,
    tls::{self, Tls},
};
use crate::{Environment, Error, ErrorClass, Result};

const MAX_BODY: usize = 16 << 20;
const MAX_REDIRECTS: usize = 5;
/// A request waits this long for a `Retry-After` to pass. Beyond it, it fails unsent and frees its slot.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

/// One identity's way to one backend. Clones share connections, and the pause that a server has asked for.
#[derive(Clone)]
pub(crate) struct Http {
    environment: Arc<Environment>,
    pool: Arc<Pool>,
    provider: &'static str,
    peer: &'static str,
    quiet_until: Arc<Mutex<Option<Instant>>>,
    pub retry: Retry,
    pub timeout: Duration,
    pub redirects: Redirects,
    /// Recognises throttling that is not a 429.
    pub is_throttled: fn(&Response) -> bool,
}

/// Where a request's headers and body may follow a redirect to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Redirects {
    /// Another origin gets a bare GET, or nothing.
    SameOrigin,
    /// For servers that hand over to a peer, as a Vault standby does.
    AnyOrigin,
}

/// An attempt that got no answer.
struct Failure {
    error: Error,
    again: Again,
}

#[derive(PartialEq)]
enum Again {
    /// Nothing was sent.
    Safe,
    IfRepeatable,
    Useless,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, again: Again::Useless }
    }
}

impl Http {
    pub fn new(
        environment: Arc<Environment>,
        provider: &'static str,
        peer: &'static str,
        tls: Tls,
        retry: Retry,
    ) -> Result<Self> {
        Ok(Self {
            pool: environment.network.pool(tls)?,
            timeout: environment.policy.request_timeout,
            environment,
            provider,
            peer,
            quiet_until: Arc::default(),
            retry,
            redirects: Redirects::SameOrigin,
            is_throttled: |_| false,
        })
    }

    /// Any final answer is `Ok`, whatever its status, except throttling.
    pub async fn send(&self, request: &Request) -> Result<Response> {
        let mut repeats = 0;
        loop {
            self.keep_quiet().await?;
            let outcome = tokio::time::timeout(self.timeout, self.follow(request)).await;
            let outcome = outcome.unwrap_or_else(|_| Err(self.timed_out().into()));
            let succeeded = outcome.as_ref().is_ok_and(|response| response.status.is_success());
            self.environment.count(self.provider, request.call, succeeded);
            let (result, again) = match outcome {
                Ok(response) if succeeded => return Ok(response),
                Ok(response) => self.judge(response),
                Err(Failure { error, again }) => (Err(self.unreachable(error)), again),
            };
            let may_repeat = again == Again::Safe || (again == Again::IfRepeatable && request.repeatable);
            match self.retry.delay(repeats).filter(|_| may_repeat && self.quiet_for() <= LONGEST_WAIT) {
                Some(delay) => tokio::time::sleep(delay).await,
                None => return result,
            }
            repeats += 1;
        }
    }

    /// Checks only that a connection to the URL's host can be opened.
    pub async fn probe(&self, url: &url::Url) -> Result<()> {
        let outcome = tokio::time::timeout(self.timeout, self.environment.network.probe(url)).await;
        outcome.unwrap_or_else(|_| Err(self.timed_out())).map_err(|error| self.unreachable(error))
    }

    /// A copy with connections of its own, for a login that belongs to a connection.
    pub fn unshared(&self) -> Self {
        Self { pool: Arc::new(self.pool.unshared()), ..self.clone() }
    }

    fn timed_out(&self) -> Error {
        Error::unavailable(format!("no answer within {:?}", self.timeout))
    }

    fn unreachable(&self, cause: Error) -> Error {
        cause.during(format!("cannot reach {}", self.peer))
    }

    fn judge(&self, response: Response) -> (Result<Response>, Again) {
        let throttled = response.status == StatusCode::TOO_MANY_REQUESTS || (self.is_throttled)(&response);
        if (throttled || response.status == StatusCode::SERVICE_UNAVAILABLE)
            && let Some(pause) = retry::pause(&response.headers, jiff::Timestamp::now())
        {
            *self.quiet_until.lock() = Some(Instant::now() + pause);
        }
        match response.status.as_u16() {
            _ if throttled => (Err(self.throttled()), Again::Safe),
            // Vault answers 412 while a replica catches up.
            408 | 412 | 500 | 502..=504 => (Ok(response), Again::IfRepeatable),
            _ => (Ok(response), Again::Useless),
        }
    }

    fn throttled(&self) -> Error {
        Error::new(ErrorClass::Throttled, format!("{} is throttling requests", self.peer))
    }

    fn quiet_for(&self) -> Duration {
        self.quiet_until.lock().map(|until| until.saturating_duration_since(Instant::now())).unwrap_or_default()
    }

    async fn keep_quiet(&self) -> Result<()> {
        match self.quiet_for() {
            Duration::ZERO => {}
            wait if wait <= LONGEST_WAIT => tokio::time::sleep(wait).await,
            _ => return Err(self.throttled()),
        }
        Ok(())
    }

    async fn follow(&self, first: &Request) -> std::result::Result<Response, Failure> {
        let (mut request, mut stripped) = (Cow::Borrowed(first), false);
        for _ in 0..=MAX_REDIRECTS {
            let response = self.exchange(&request).await?;
            if !matches!(response.status.as_u16(), 301..=303 | 307 | 308) {
                // Without its credentials, the request's 404 proves nothing.
                if stripped && !response.status.is_success() {
                    let status = response.status.as_u16();
                    return Err(Error::unavailable(format!("it redirects to a server that answers {status}")).into());
                }
                return Ok(response);
            }
            stripped |= self.redirect(request.to_mut(), &response)?;
        }
        Err(Error::unavailable(format!("it redirects more than {MAX_REDIRECTS} times")).into())
    }

    /// Points `request` at the new location, and says whether its credentials had to stay behind.
    fn redirect(&self, request: &mut Request, response: &Response) -> Result<bool> {
        let location = response.headers.get(LOCATION).and_then(|value| request.url.join(value.to_str().ok()?).ok());
        let Some(location) = location.filter(|url| url.scheme() == "https" || url.scheme() == request.url.scheme())
        else {
            return Err(Error::unavailable("it redirects nowhere, or to a less secure URL"));
        };
        let moves = location.origin() != request.url.origin();
        let strips = moves && self.redirects == Redirects::SameOrigin;
        if response.status == StatusCode::SEE_OTHER {
            (request.method, request.body) = (Method::GET, Default::default());
        }
        if strips && (request.method != Method::GET || !request.body.is_empty()) {
            return Err(Error::misconfigured("it redirects to another origin, where the request may not be sent"));
        }
        if strips {
            request.headers.clear();
        }
        if moves {
            request.chooser = Chooser::Object;
        }
        request.url = location;
        Ok(strips)
    }

    async fn exchange(&self, request: &Request) -> std::result::Result<Response, Failure> {
        let client = self.environment.network.client(&self.pool, &request.url, request.chooser).await?;
        let mut builder = client.request(request.method.clone(), request.url.clone()).headers(request.headers.clone());
        if !request.body.is_empty() || !request.method.is_safe() {
            builder = builder.body(request.body.clone());
        }
        let mut answer = builder.send().await.map_err(describe)?;
        let too_large = || Error::unavailable(format!("its answer exceeds {} MiB", MAX_BODY >> 20));
        if answer.content_length().is_some_and(|length| length > MAX_BODY as u64) {
            return Err(too_large().into());
        }
        let mut body = Vec::new();
        while let Some(chunk) = answer.chunk().await.map_err(describe)? {
            if body.len() + chunk.len() > MAX_BODY {
                return Err(too_large().into());
            }
            body.extend_from_slice(&chunk);
        }
        bursar_gocompat::json::check_count(&body).map_err(|why| Error::unavailable(format!("its answer is {why}")))?;
        Ok(Response { status: answer.status(), headers: std::mem::take(answer.headers_mut()), body, peer: self.peer })
    }
}

/// Names the cause in fixed words: the library's own text holds the URL.
fn describe(error: reqwest::Error) -> Failure {
    let again = if error.is_connect() { Again::Safe } else { Again::IfRepeatable };
    let mut cause = match () {
        () if error.is_builder() => return Error::misconfigured("its URL is unusable").into(),
        () if error.is_timeout() => return Error::unavailable("connecting timed out").into(),
        () if error.is_connect() => "cannot connect".to_owned(),
        () => "the connection broke, or it does not speak HTTP".to_owned(),
    };
    let mut next: Option<&(dyn StdError + 'static)> = Some(&error);
    while let Some(current) = next {
        if let Some(ours) = current.downcast_ref::<Error>() {
            return ours.clone().into();
        }
        if let Some(tls) = current.downcast_ref::<rustls::Error>() {
            return Error::unavailable(tls::describe(tls)).into();
        }
        next = current.source();
        if let Some(io) = current.downcast_ref::<io::Error>() {
            if again == Again::Safe && io.raw_os_error().is_some() {
                cause = io.kind().to_string();
            }
            // An I/O error's `source` skips the error that it wraps.
            next = io.get_ref().map(|inner| inner as _);
        }
    }
    Failure { error: Error::unavailable(cause), again }
}
