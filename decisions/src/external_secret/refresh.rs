//! Refresh policies and sync windows: when the provider may be read again.

use bursar_api::external_secret::{SyncWindow, SyncWindows, WindowKind};
use croner::{Cron, parser::CronParser};
use jiff::{Timestamp, tz::TimeZone};
use serde::{Deserialize, Serialize};

use crate::{Cause, Failure, Span, Time};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Refresh {
    /// `CreatedOnce`, or `Periodic` with no interval.
    Never,
    OnChange,
    Periodic {
        interval: Span,
        windows: Option<Box<SyncWindows>>,
    },
}

/// Whether windows permit a refresh now.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gate {
    Open,
    /// Worth asking again at that time, if ever.
    Closed(Option<Time>),
}

pub fn gate(windows: Option<&SyncWindows>, now: Time) -> Gate {
    let Some(SyncWindows { kind, windows }) = windows.filter(|windows| !windows.windows.is_empty()) else {
        return Gate::Open;
    };
    let spans = windows.iter().filter_map(|window| Window::parse(window).ok()?.current_or_next(now));
    let (open, ahead): (Vec<_>, Vec<_>) = spans.partition(|(opens, _)| *opens <= now);
    match (kind, open.iter().map(|(_, closes)| *closes).max()) {
        (WindowKind::Allow, Some(_)) | (WindowKind::Deny, None) => Gate::Open,
        (WindowKind::Allow, None) => Gate::Closed(ahead.iter().map(|(opens, _)| *opens).min()),
        (WindowKind::Deny, Some(closes)) => Gate::Closed(Some(closes + Span::SECOND)),
    }
}

/// A window that cannot be read would never open, and as a `deny` window would protect nothing, so it is refused.
pub fn check_windows(windows: &SyncWindows) -> Result<(), Failure> {
    windows.windows.iter().enumerate().try_for_each(|(index, window)| {
        Window::parse(window)
            .map(drop)
            .map_err(|failure| failure.context(format_args!("spec.syncWindows.windows[{index}]")))
    })
}

struct Window {
    schedule: Schedule,
    duration: Span,
}

enum Schedule {
    Cron(Box<Cron>),
    /// Fires at multiples of this span since the Unix epoch.
    Every(Span),
}

impl Window {
    fn parse(window: &SyncWindow) -> Result<Self, Failure> {
        let invalid = |field: &str, why: &dyn std::fmt::Display| {
            Failure::new(Cause::Misconfigured, format_args!("{field}: {why}"))
        };
        let span = |field: &str, text: &str| match text.trim().parse::<Span>() {
            Ok(span) if span > Span::ZERO => Ok(span),
            Ok(_) => Err(invalid(field, &"must be positive")),
            Err(error) => Err(invalid(field, &error)),
        };
        let schedule = match window.schedule.trim().strip_prefix("@every ") {
            Some(period) => Schedule::Every(span("schedule", period)?.max(Span::SECOND)),
            None => {
                // ESO takes a step from a number, such as `0/10`.
                let cron = CronParser::builder().sloppy_ranges(true).build().parse(&window.schedule);
                Schedule::Cron(Box::new(cron.map_err(|error| invalid("schedule", &error))?))
            }
        };
        Ok(Self { schedule, duration: span("duration", &window.duration)? })
    }

    /// The opening and closing times, both inclusive, of the first window that has not closed by `now`.
    fn current_or_next(&self, now: Time) -> Option<(Time, Time)> {
        let earliest = (now.whole() - self.duration).max(Time(0));
        let opens = match &self.schedule {
            Schedule::Every(period) => earliest + Span((-earliest.0).rem_euclid(period.0)),
            Schedule::Cron(cron) => {
                let from = Timestamp::from_second(earliest.seconds()).ok()?.to_zoned_datetime(TimeZone::UTC);
                Time::from_seconds(cron.find_next_occurrence(&from, true).ok()?.timestamp().as_second())
            }
        };
        Some((opens, opens + self.duration))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn windows(kind: WindowKind, schedule: &str, duration: &str) -> SyncWindows {
        SyncWindows { kind, windows: vec![SyncWindow { schedule: schedule.into(), duration: duration.into() }] }
    }

    fn at(clock: &str) -> Time {
        format!("2027-01-04T{clock}Z").parse().unwrap() // a Monday
    }

    #[test]
    fn windows_open_and_close_in_utc() {
        use WindowKind::{Allow, Deny};
        let closed = |clock| Gate::Closed(Some(at(clock)));
        for (kind, schedule, now, expected) in [
            (Allow, "0 9 * * 1-5", "08:59:59", closed("09:00:00")),
            (Allow, "0 9 * * 1-5", "09:00:00", Gate::Open),
            (Allow, "0 9 * * MON", "10:00:00", Gate::Open),
            (Allow, "0 9,15 * * *", "10:00:01", closed("15:00:00")),
            (Allow, "0 3/6 * * ?", "10:00:01", closed("15:00:00")),
            (Allow, "0 9 1 * MON", "08:00:00", closed("09:00:00")),
            (Allow, "@midnight", "00:30:00", Gate::Open),
            (Allow, "@every 6h", "07:30:00", closed("12:00:00")),
            (Allow, "0 0 31 2 *", "07:30:00", Gate::Closed(None)),
            (Deny, "0 9 * * *", "09:30:00", closed("10:00:01")),
            (Deny, "0 9 * * *", "10:00:01", Gate::Open),
            (Deny, "0 9 * * 0", "09:30:00", Gate::Open),
        ] {
            assert_eq!(gate(Some(&windows(kind, schedule, "1h")), at(now)), expected, "{kind:?} {schedule} at {now}");
        }
    }

    #[test]
    fn unreadable_window_is_refused_by_position() {
        for (schedule, duration) in [("61 * * * *", "1h"), ("@daily", "soon"), ("@daily", "0s"), ("@every x", "1h")] {
            let failure = check_windows(&windows(WindowKind::Deny, schedule, duration)).unwrap_err();
            assert!(failure.message.starts_with("spec.syncWindows.windows[0]: "), "{failure}");
        }
    }
}
