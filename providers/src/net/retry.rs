//! How often a request is repeated, and how long it waits in between.

use std::time::Duration;

use bursar_api::store::RetrySettings;
use http::{HeaderMap, header::RETRY_AFTER};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};

use crate::{Error, Result, store::parse_duration};

/// The longest that a `Retry-After` keeps a client quiet.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Retry {
    /// Repeats after the first attempt. `None` is the default.
    pub retries: Option<u32>,
    /// `None` doubles from 200 ms, with jitter.
    interval: Option<Duration>,
}

impl Retry {
    pub fn parse(settings: Option<&RetrySettings>) -> Result<Self> {
        let Some(RetrySettings { max_retries, retry_interval }) = settings else { return Ok(Self::default()) };
        let retries = max_retries.map(u32::try_from).transpose();
        let interval = retry_interval.as_ref().map(|text| parse_duration("retrySettings.retryInterval", text));
        Ok(Self {
            retries: retries.map_err(|_| Error::misconfigured("retrySettings.maxRetries is negative"))?,
            interval: interval.transpose()?,
        })
    }

    /// The wait before the next attempt, when `repeats` have been made already; `None` when that was the last.
    pub(super) fn delay(&self, repeats: u32) -> Option<Duration> {
        let doubling = || Duration::from_millis(200 << repeats.min(5)).mul_f64(rand::random_range(0.5..1.0));
        (repeats < self.retries.unwrap_or(2)).then(|| self.interval.unwrap_or_else(doubling))
    }
}

/// `Retry-After`, as seconds or as a date.
pub(super) fn pause(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let until_date = || now.duration_until(DateTimeParser::new().parse_timestamp(text).ok()?).try_into().ok();
    Some(text.parse().ok().map(Duration::from_secs).or_else(until_date)?.min(LONGEST_PAUSE))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date_and_is_capped() {
        let now = "2026-01-01T00:00:00Z".parse().unwrap();
        for (text, seconds) in [
            ("3", Some(3)),
            ("Thu, 01 Jan 2026 00:00:07 GMT", Some(7)),
            ("Wed, 31 Dec 2025 00:00:00 GMT", None),
            ("99999999999", Some(300)),
            ("soon", None),
        ] {
            let headers = HeaderMap::from_iter([(RETRY_AFTER, text.parse().unwrap())]);
            assert_eq!(pause(&headers, now), seconds.map(Duration::from_secs), "{text}");
        }
    }
}
