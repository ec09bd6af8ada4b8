//! The only source of time.

use bursar_decisions::{Span, Time};
use tokio::time::Instant;

#[derive(Clone, Copy, Debug)]
pub enum Clock {
    System,
    /// Follows tokio's clock, which a simulation can pause and advance.
    Virtual {
        origin: Time,
        started: Instant,
    },
}

impl Clock {
    pub fn now(&self) -> Time {
        match self {
            Self::System => Time(jiff::Timestamp::now().as_microsecond()),
            Self::Virtual { origin, started } => {
                *origin + Span(started.elapsed().as_micros().try_into().unwrap_or(i64::MAX))
            }
        }
    }
}
