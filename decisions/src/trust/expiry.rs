//! What the log knows of a certificate, and the warning before it expires.

use serde::{Deserialize, Serialize};

use crate::{Event, Name, Span, Step, Time, record::digest};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Certificate {
    /// The SHA-256 of its DER, in hex.
    pub digest: Name,
    pub subject: Name,
    pub not_after: Time,
}

impl Certificate {
    /// It is still valid throughout the second that `not_after` names.
    pub fn lapses(&self) -> Time {
        self.not_after + Span::SECOND
    }
}

/// Warns once when an anchor nears its expiry, and once more when it has expired.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Warner {
    /// Stands for each anchor, in each state, that has been warned of and still applies.
    warned: Vec<u64>,
}

impl Warner {
    pub fn check<E>(&mut self, step: &mut Step<'_, E>, certificates: &[Certificate]) {
        let (now, notice) = (step.now, step.settings.trust.expiry_warning);
        let moments = certificates.iter().flat_map(|it| [it.lapses() - notice, it.lapses()]);
        if let Some(next) = moments.filter(|moment| *moment > now).min() {
            step.wake_at(next);
        }
        let due: Vec<_> = certificates.iter().filter(|it| it.lapses() - notice <= now).collect();
        let state = |it: &Certificate| digest(&(&it.digest, it.lapses() <= now));
        let news = due.iter().filter(|it| self.warned.binary_search(&state(it)).is_err());
        // One that can still be replaced in time matters more than one that is long gone.
        if let Some(first) = news.min_by_key(|it| (it.lapses() <= now, it.not_after)) {
            let (reason, verb) =
                if first.lapses() <= now { ("AnchorExpired", "expired") } else { ("AnchorExpiring", "expires") };
            let mut message = format!("trust anchor {:?} {verb} at {}", first.subject, first.not_after);
            if due.len() > 1 {
                message += &format!("; {} anchors in all have expired or will within {notice}", due.len());
            }
            step.event(Event::warning(reason, &message));
        }
        self.warned = due.into_iter().map(state).collect();
        self.warned.sort_unstable();
    }
}
