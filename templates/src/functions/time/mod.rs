//! Dates and durations. The local zone is UTC wherever bursar runs, so that a target does not depend on its node.

mod layout;
mod parse;

use std::{fmt, rc::Rc};

use bursar_gocompat::duration;
use jiff::{SignedDuration, Timestamp, civil, tz::TimeZoneDatabase};
pub use layout::{MONTHS, WEEKDAYS};

use super::{Call, Definition, INT, Param, Param::*, STRING_METHOD, fixed, math};
use crate::{
    error::Result,
    run::check_length,
    value::{IntKind, Value},
};

const DURATION: Param = Int(IntKind::Duration);
const SECOND: i64 = 1_000_000_000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
/// The calendar repeats after this many days, which make 400 years.
const CYCLE: i128 = 146_097 * DAY as i128;

pub const FUNCTIONS: &[Definition] = &[
    fixed("now", &[], |c| value(c, now(c))),
    fixed("date", &[Str, Any], |c| format(c, &moment(c, 1).in_zone(b""), c.str(0))),
    fixed("dateInZone date_in_zone", &[Str, Any, Str], |c| format(c, &moment(c, 1).in_zone(c.str(2)), c.str(0))),
    fixed("htmlDate", &[Any], |c| format(c, &moment(c, 0).in_zone(b""), b"2006-01-02")),
    fixed("htmlDateInZone", &[Any, Str], |c| format(c, &moment(c, 0).in_zone(c.str(1)), b"2006-01-02")),
    fixed("toDate", &[Str, Str], |c| value(c, parse::parse(c.str(0), c.str(1)).unwrap_or(Time::utc(Time::ZERO)))),
    fixed("mustToDate", &[Str, Str], |c| {
        value(c, parse::parse(c.str(0), c.str(1)).ok_or("the date does not fit the layout")?)
    }),
    fixed("dateModify date_modify", &[Str, Instant], |c| {
        value(c, moment(c, 1).plus(nanoseconds(c).unwrap_or(0).into()))
    }),
    fixed("mustDateModify must_date_modify", &[Str, Instant], |c| value(c, moment(c, 1).plus(nanoseconds(c)?.into()))),
    fixed("unixEpoch", &[Instant], |c| c.text(moment(c, 0).unix(SECOND).to_string())),
    fixed("ago", &[Any], |c| {
        let then = moment(c, 0);
        c.text(duration::format(round(now(c).since(&then), SECOND)))
    }),
    fixed("duration", &[Any], |c| {
        let seconds = match &c.args[0] {
            Value::Text(text) => math::saturating_decimal(text),
            Value::Int(seconds, IntKind::Int64) => *seconds,
            _ => 0,
        };
        c.text(duration::format(seconds.wrapping_mul(SECOND)))
    }),
    fixed("durationRound", &[Any], |c| {
        const UNITS: [(i64, &str); 6] =
            [(365 * DAY, "y"), (30 * DAY, "mo"), (DAY, "d"), (HOUR, "h"), (MINUTE, "m"), (SECOND, "s")];
        let length = match &c.args[0] {
            Value::Text(_) => nanoseconds(c).unwrap_or(0),
            Value::Int(length, IntKind::Int64) => *length,
            Value::Time(time) => now(c).since(time),
            _ => 0,
        }
        .saturating_abs();
        c.text(
            UNITS
                .iter()
                .find(|(unit, _)| length > *unit)
                .map_or("0s".into(), |(unit, name)| format!("{}{name}", length / unit)),
        )
    }),
];

pub const METHODS: &[Definition] = &[
    STRING_METHOD,
    fixed("Format", &[Str], |c| format(c, &moment(c, 0), c.str(1))),
    fixed("UTC Local", &[], |c| value(c, moment(c, 0).in_zone(b""))),
    fixed("Unix", &[], |c| Ok(Value::int64(moment(c, 0).unix(SECOND)))),
    fixed("UnixMilli", &[], |c| Ok(Value::int64(moment(c, 0).unix(1_000_000)))),
    fixed("UnixMicro", &[], |c| Ok(Value::int64(moment(c, 0).unix(1_000)))),
    fixed("UnixNano", &[], |c| Ok(Value::int64(moment(c, 0).unix(1)))),
    fixed("Year", &[], |c| Ok(Value::int(moment(c, 0).civil().0))),
    fixed("Month", &[], |c| field(c, IntKind::Month, |civil| civil.month().into())),
    fixed("Weekday", &[], |c| field(c, IntKind::Weekday, |civil| civil.weekday().to_sunday_zero_offset().into())),
    fixed("Day", &[], |c| field(c, IntKind::Int, |civil| civil.day().into())),
    fixed("YearDay", &[], |c| field(c, IntKind::Int, |civil| civil.day_of_year().into())),
    fixed("Hour", &[], |c| field(c, IntKind::Int, |civil| civil.hour().into())),
    fixed("Minute", &[], |c| field(c, IntKind::Int, |civil| civil.minute().into())),
    fixed("Second", &[], |c| field(c, IntKind::Int, |civil| civil.second().into())),
    fixed("Nanosecond", &[], |c| field(c, IntKind::Int, |civil| civil.subsec_nanosecond().into())),
    fixed("IsZero", &[], |c| Ok((moment(c, 0).nanoseconds == Time::ZERO).into())),
    fixed("After", &[Instant], |c| Ok((difference(c) > 0).into())),
    fixed("Before", &[Instant], |c| Ok((difference(c) < 0).into())),
    fixed("Equal", &[Instant], |c| Ok((difference(c) == 0).into())),
    fixed("Compare", &[Instant], |c| Ok(Value::int(difference(c).signum()))),
    fixed("Sub", &[Instant], |c| Ok(Value::Int(difference(c), IntKind::Duration))),
    fixed("Add", &[DURATION], |c| value(c, moment(c, 0).plus(c.int(1).into()))),
    fixed("Truncate", &[DURATION], |c| value(c, moment(c, 0).floor(c.int(1)))),
    fixed("Round", &[DURATION], |c| value(c, moment(c, 0).plus((c.int(1).max(0) / 2).into()).floor(c.int(1)))),
    fixed("AddDate", &[INT, INT, INT], |c| {
        let time = moment(c, 0);
        let (year, civil) = time.civil();
        let [years, months, days] = [1, 2, 3].map(|index| i128::from(c.int(index)));
        let month = i128::from(year) * 12 + i128::from(civil.month() - 1);
        value(c, time.plus(month_start(month + years * 12 + months) - month_start(month) + days * i128::from(DAY)))
    }),
];

pub const DURATION_METHODS: &[Definition] = &[
    STRING_METHOD,
    fixed("Hours", &[], |c| fractional(c, HOUR)),
    fixed("Minutes", &[], |c| fractional(c, MINUTE)),
    fixed("Seconds", &[], |c| fractional(c, SECOND)),
    fixed("Milliseconds", &[], |c| Ok(Value::int64(c.int(0) / 1_000_000))),
    fixed("Microseconds", &[], |c| Ok(Value::int64(c.int(0) / 1_000))),
    fixed("Nanoseconds", &[], |c| Ok(Value::int64(c.int(0)))),
    fixed("Abs", &[], |c| Ok(Value::Int(c.int(0).saturating_abs(), IntKind::Duration))),
    fixed("Truncate", &[DURATION], |c| Ok(Value::Int(c.int(0) - c.int(0) % c.int(1).max(1), IntKind::Duration))),
    fixed("Round", &[DURATION], |c| Ok(Value::Int(round(c.int(0), c.int(1).max(1)), IntKind::Duration))),
];

/// An instant with the zone that it is shown in. Its years reach beyond those of jiff, as Go's do.
#[derive(Clone, PartialEq)]
pub struct Time {
    /// Since 1970, within what 64 bits of seconds can count.
    nanoseconds: i128,
    /// Seconds east of UTC.
    offset: i32,
    /// Empty where only the offset is known.
    zone: String,
}

impl Time {
    /// The start of the year 1.
    const ZERO: i128 = -62_135_596_800 * SECOND as i128;

    fn utc(nanoseconds: i128) -> Self {
        Self { nanoseconds, offset: 0, zone: "UTC".into() }
    }

    fn unix(&self, unit: i64) -> i64 {
        self.nanoseconds.div_euclid(unit.into()) as i64
    }

    fn plus(self, nanoseconds: i128) -> Self {
        const LAST: i128 = i64::MAX as i128 * SECOND as i128;
        Self { nanoseconds: (self.nanoseconds + nanoseconds).clamp(-LAST, LAST), ..self }
    }

    fn floor(self, unit: i64) -> Self {
        let excess = (self.nanoseconds - Self::ZERO).rem_euclid(unit.max(1).into());
        self.plus(-excess)
    }

    fn since(&self, earlier: &Self) -> i64 {
        saturate(self.nanoseconds - earlier.nanoseconds)
    }

    /// As in Sprig, an unknown zone is UTC.
    fn in_zone(self, name: &[u8]) -> Self {
        let name = str::from_utf8(name).ok().filter(|name| !name.is_empty());
        let zone = name.and_then(|name| TimeZoneDatabase::bundled().get(name).ok());
        let Some(zone) = zone.filter(|zone| zone.iana_name() == name) else { return Self::utc(self.nanoseconds) };
        let seconds = self.unix(SECOND).clamp(Timestamp::MIN.as_second(), Timestamp::MAX.as_second());
        let info = zone.to_offset_info(Timestamp::from_second(seconds).unwrap_or_default());
        Self { offset: info.offset().seconds(), zone: info.abbreviation().into(), ..self }
    }

    /// The year, and the same day and time in a year of the same calendar.
    fn civil(&self) -> (i64, civil::DateTime) {
        let local = self.nanoseconds + i128::from(self.offset) * i128::from(SECOND);
        let civil = EPOCH.saturating_add(SignedDuration::from_nanos_i128(local.rem_euclid(CYCLE)));
        (i64::from(civil.year()) + 400 * local.div_euclid(CYCLE) as i64, civil)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.format(b"2006-01-02 15:04:05.999999999 -0700 MST")))
    }
}

const EPOCH: civil::DateTime = civil::date(1970, 1, 1).at(0, 0, 0, 0);

/// Nanoseconds from 1970 to the start of a month, counted from January of the year 0.
fn month_start(month: i128) -> i128 {
    let within = month.rem_euclid(4800);
    let start = civil::date((within / 12) as i16, (within % 12) as i8 + 1, 1).at(0, 0, 0, 0);
    start.duration_since(EPOCH).as_nanos() + month.div_euclid(4800) * CYCLE
}

fn saturate(nanoseconds: i128) -> i64 {
    nanoseconds.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

/// Half away from zero.
fn round(length: i64, unit: i64) -> i64 {
    let (length, unit) = (i128::from(length), i128::from(unit));
    saturate((length + length.signum() * (unit / 2)) / unit * unit)
}

fn now(c: &Call) -> Time {
    c.run.mark_random();
    Time::utc(Timestamp::now().as_nanosecond())
}

/// As in Sprig, what is neither a time nor a count of seconds stands for the present.
fn moment(c: &Call, index: usize) -> Time {
    match &c.args[index] {
        Value::Time(time) => Time::clone(time),
        Value::Int(seconds, IntKind::Int | IntKind::Int64) => Time::utc(i128::from(*seconds) * i128::from(SECOND)),
        _ => now(c),
    }
}

fn value(c: &Call, time: Time) -> Result<Value> {
    c.run.allocate(2 * size_of::<Time>())?;
    Ok(Value::Time(Rc::new(time)))
}

fn format(c: &Call, time: &Time, layout: &[u8]) -> Result<Value> {
    check_length(layout.len())?;
    c.run.spend(layout.len())?;
    c.text(time.format(layout))
}

fn nanoseconds(c: &Call) -> Result<i64> {
    Ok(duration::parse(c.utf8(0)?)?)
}

fn difference(c: &Call) -> i64 {
    moment(c, 0).since(&moment(c, 1))
}

fn field(c: &Call, kind: IntKind, read: fn(civil::DateTime) -> i64) -> Result<Value> {
    Ok(Value::Int(read(moment(c, 0).civil().1), kind))
}

fn fractional(c: &Call, unit: i64) -> Result<Value> {
    Ok(Value::Float((c.int(0) / unit) as f64 + (c.int(0) % unit) as f64 / unit as f64))
}
