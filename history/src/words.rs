//! Small pieces of sentences.

use std::fmt::Display;

use bursar_decisions::{Id, Time};

const MOST_LISTED: usize = 8;

/// `Secret team/db`.
pub fn named(id: &Id) -> String {
    format!("{} {}", id.source.kind(), id.key)
}

/// `a, b and c`, or the first few `and 12 more`.
pub fn listed(items: &[impl Display]) -> String {
    let mut shown: Vec<_> = items.iter().take(MOST_LISTED).map(ToString::to_string).collect();
    let last = match items.len() - shown.len() {
        0 => shown.pop().unwrap_or_default(),
        more => format!("{more} more"),
    };
    if shown.is_empty() { last } else { format!("{} and {last}", shown.join(", ")) }
}

/// `2027-01-02T03:00:00Z (9h 5m ago)`.
pub fn when(time: Time, now: Time) -> String {
    let seconds = time.seconds().abs_diff(now.seconds());
    let distance = match (seconds / 86_400, seconds / 3600 % 24, seconds / 60 % 60) {
        (0, 0, 0) => format!("{seconds}s"),
        (0, 0, minutes) => format!("{minutes}m"),
        (0, hours, minutes) => format!("{hours}h {minutes}m"),
        (days, hours, _) => format!("{days}d {hours}h"),
    };
    if time > now { format!("{time} (in {distance})") } else { format!("{time} ({distance} ago)") }
}

pub mod rfc3339 {
    use bursar_decisions::Time;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(time: &Time, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(time)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Time, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
    }
}
