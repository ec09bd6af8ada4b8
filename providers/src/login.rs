//! A credential that is obtained once for all who wait, kept, and replaced before it expires.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use http::{HeaderValue, StatusCode, header::AUTHORIZATION};
use jiff::Timestamp;
use parking_lot::Mutex;

use crate::{
    Error, Result,
    net::{Http, Request, Response, header_value},
};

/// How long before its expiry a credential is replaced, unless that is over a quarter of its life.
const MARGIN: Duration = Duration::from_secs(300);
/// The pause after a failed replacement, while the old credential still works.
const PAUSE: Duration = Duration::from_secs(10);
/// Longer lives are cut to this, so that a server's number cannot overflow the clock.
const LONGEST: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

/// When a credential ends. Clones share it, so that a renewal can move it.
#[derive(Clone)]
pub(crate) struct Lifetime(Arc<Mutex<Deadlines>>);

#[derive(Clone, Copy)]
struct Deadlines {
    replace: Instant,
    expire: Instant,
}

impl Deadlines {
    fn after(ttl: Duration) -> Self {
        let ttl = ttl.min(LONGEST);
        let expire = Instant::now() + ttl;
        Self { replace: expire - MARGIN.min(ttl / 4), expire }
    }
}

impl Lifetime {
    pub fn of(ttl: Duration) -> Self {
        Self(Arc::new(Mutex::new(Deadlines::after(ttl))))
    }

    pub fn until(expiry: Timestamp) -> Self {
        Self::of(Timestamp::now().duration_until(expiry).try_into().unwrap_or_default())
    }

    pub fn endless() -> Self {
        Self::of(LONGEST)
    }

    pub fn reset(&self, ttl: Duration) {
        *self.0.lock() = Deadlines::after(ttl);
    }

    pub fn remaining(&self) -> Duration {
        self.0.lock().expire.saturating_duration_since(Instant::now())
    }
}

pub(crate) struct Login<T> {
    state: Mutex<State<T>>,
    /// Held for the length of an attempt.
    turn: tokio::sync::Mutex<()>,
}

struct State<T> {
    held: Option<(Arc<T>, Lifetime)>,
    /// The last attempt's failure, and when it ended.
    failure: Option<(Error, Instant)>,
}

impl<T> Default for Login<T> {
    fn default() -> Self {
        Self { state: Mutex::new(State { held: None, failure: None }), turn: tokio::sync::Mutex::default() }
    }
}

impl<T> Login<T> {
    /// The credential, from `obtain` if need be. Callers that wait for an attempt share its outcome, even a failure.
    pub async fn get<F: Future<Output = Result<(T, Lifetime)>>>(&self, obtain: impl FnOnce() -> F) -> Result<Arc<T>> {
        let asked = Instant::now();
        if let Some(fresh) = self.held_until(|deadlines| deadlines.replace) {
            return Ok(fresh);
        }
        let _turn = match (self.turn.try_lock(), self.held_until(|deadlines| deadlines.expire)) {
            (Ok(turn), _) => turn,
            (Err(_), Some(usable)) => return Ok(usable),
            (Err(_), None) => self.turn.lock().await,
        };
        if let Some(fresh) = self.held_until(|deadlines| deadlines.replace) {
            return Ok(fresh);
        }
        if let Some((error, _)) = self.state.lock().failure.as_ref().filter(|(_, ended)| *ended > asked) {
            return Err(error.clone());
        }
        // Boxed, so that the future of every read does not have room for a whole login.
        let outcome = Box::pin(obtain()).await;
        self.record(outcome)
    }

    fn record(&self, outcome: Result<(T, Lifetime)>) -> Result<Arc<T>> {
        let (mut state, now) = (self.state.lock(), Instant::now());
        let error = match outcome {
            Ok((credential, lifetime)) => {
                let credential = Arc::new(credential);
                *state = State { held: Some((credential.clone(), lifetime)), failure: None };
                return Ok(credential);
            }
            Err(error) => error,
        };
        if let Some((old, lifetime)) = &state.held {
            let mut deadlines = lifetime.0.lock();
            if now < deadlines.expire {
                deadlines.replace = deadlines.expire.min(now + PAUSE);
                return Ok(old.clone());
            }
        }
        *state = State { held: None, failure: Some((error.clone(), now)) };
        Err(error)
    }

    fn held_until(&self, deadline: impl Fn(&Deadlines) -> Instant) -> Option<Arc<T>> {
        let state = self.state.lock();
        let (credential, lifetime) = state.held.as_ref()?;
        (Instant::now() < deadline(&lifetime.0.lock())).then(|| credential.clone())
    }

    /// Forgets a credential that the backend refused, unless it has been replaced already.
    pub fn reject(&self, credential: &Arc<T>) {
        self.state.lock().held.take_if(|(held, _)| Arc::ptr_eq(held, credential));
    }

    pub fn take(&self) -> Option<Arc<T>> {
        self.state.lock().held.take().map(|(credential, _)| credential)
    }
}

/// An `Authorization` header that is kept as a [`Login`] is.
#[derive(Default)]
pub(crate) struct Bearer(Login<HeaderValue>);

impl Bearer {
    pub async fn header<F>(&self, obtain: impl FnOnce() -> F) -> Result<Arc<HeaderValue>>
    where
        F: Future<Output = Result<(String, Lifetime)>>,
    {
        self.0.get(|| async { obtain().await.and_then(|(token, lifetime)| Ok((bearer(&token)?, lifetime))) }).await
    }

    /// Sends `request` with the token. After a 401, gets a new token and sends it again, once.
    pub async fn send<F>(&self, http: &Http, mut request: Request, obtain: impl Fn() -> F) -> Result<Response>
    where
        F: Future<Output = Result<(String, Lifetime)>>,
    {
        let mut is_last = false;
        loop {
            let header = self.header(&obtain).await?;
            request.headers.insert(AUTHORIZATION, (*header).clone());
            let response = http.send(&request).await?;
            if response.status != StatusCode::UNAUTHORIZED || is_last {
                return Ok(response);
            }
            self.0.reject(&header);
            is_last = true;
        }
    }
}

pub(crate) fn bearer(token: &str) -> Result<HeaderValue> {
    header_value("the token", format!("Bearer {token}"))
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

    use futures::future::join_all;

    use super::*;

    async fn attempt(count: &AtomicU32, lifetime: Result<Lifetime>) -> Result<(u32, Lifetime)> {
        tokio::task::yield_now().await;
        let number = count.fetch_add(1, Relaxed) + 1;
        lifetime.map(|lifetime| (number, lifetime))
    }

    #[tokio::test]
    async fn waiting_callers_share_one_attempt_and_its_failure() {
        let (login, count) = (Login::default(), AtomicU32::new(0));
        let failing = join_all((0..20).map(|_| login.get(|| attempt(&count, Err(Error::unavailable("down")))))).await;
        assert!(failing.iter().all(Result::is_err));
        let working = join_all((0..20).map(|_| login.get(|| attempt(&count, Ok(Lifetime::endless()))))).await;
        assert!(working.into_iter().all(|credential| *credential.unwrap() == 2));
    }

    #[tokio::test]
    async fn a_credential_that_cannot_be_replaced_serves_until_it_expires() {
        let (login, count, lifetime) = (Login::default(), AtomicU32::new(0), Lifetime::endless());
        login.get(|| attempt(&count, Ok(lifetime.clone()))).await.unwrap();
        lifetime.0.lock().replace = Instant::now();
        let fail = || attempt(&count, Err(Error::unavailable("down")));
        assert_eq!((*login.get(fail).await.unwrap(), *login.get(fail).await.unwrap()), (1, 1));
        assert_eq!(count.load(Relaxed), 2);
        lifetime.reset(Duration::ZERO);
        assert!(login.get(fail).await.is_err());
    }

    #[tokio::test]
    async fn a_late_rejection_spares_the_successor() {
        let (login, count) = (Login::default(), AtomicU32::new(0));
        let obtain = || attempt(&count, Ok(Lifetime::endless()));
        let first = login.get(obtain).await.unwrap();
        login.reject(&first);
        assert_eq!(*login.get(obtain).await.unwrap(), 2);
        login.reject(&first);
        assert_eq!(*login.get(obtain).await.unwrap(), 2);
    }
}
