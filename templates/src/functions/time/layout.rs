//! Go's layouts, which show how `Mon Jan 2 15:04:05 MST 2006` would be written.

use super::Time;

pub const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub const WEEKDAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

#[derive(Clone, Copy, PartialEq)]
pub enum Field {
    Year,
    ShortYear,
    Month,
    Day,
    YearDay,
    Hour,
    Hour12,
    Minute,
    Second,
}

/// The text of a piece says the rest: its width, padding, case and colons.
#[derive(Clone, Copy, PartialEq)]
pub enum Piece {
    Literal,
    Number(Field),
    MonthName,
    WeekdayName,
    Meridiem,
    ZoneName,
    Offset,
    Fraction,
}

/// Each piece of a layout, with its text.
pub fn pieces(mut layout: &[u8]) -> impl Iterator<Item = (Piece, &[u8])> {
    std::iter::from_fn(move || {
        let (piece, length) = first_piece(layout);
        Some((piece, layout.split_off(..length)?))
    })
}

fn first_piece(layout: &[u8]) -> (Piece, usize) {
    use {Field::*, Piece::*};
    let ends_word = !layout.get(3).is_some_and(u8::is_ascii_lowercase);
    match layout {
        _ if layout.starts_with(b"January") => (MonthName, 7),
        _ if layout.starts_with(b"Monday") => (WeekdayName, 6),
        [b'J', b'a', b'n', ..] if ends_word => (MonthName, 3),
        [b'M', b'o', b'n', ..] if ends_word => (WeekdayName, 3),
        [b'M', b'S', b'T', ..] => (ZoneName, 3),
        [b'P', b'M', ..] | [b'p', b'm', ..] => (Meridiem, 2),
        [b'2', b'0', b'0', b'6', ..] => (Number(Year), 4),
        [b'_', b'2', b'0', b'0', b'6', ..] => (Literal, 1),
        [b'0', b'0', b'2', ..] | [b'_', b'_', b'2', ..] => (Number(YearDay), 3),
        [b'_', b'2', ..] => (Number(Day), 2),
        [b'1', b'5', ..] => (Number(Hour), 2),
        [b'0', digit @ b'1'..=b'6', ..] | [digit @ b'1'..=b'5', ..] => {
            let field = [Month, Day, Hour12, Minute, Second, ShortYear][usize::from(digit - b'1')];
            (Number(field), if layout[0] == b'0' { 2 } else { 1 })
        }
        [b'-' | b'Z', b'0', b'7', rest @ ..] => {
            let tail = ["0000", ":00:00", "00", ":00"].into_iter().find(|tail| rest.starts_with(tail.as_bytes()));
            (Offset, 3 + tail.map_or(0, str::len))
        }
        [b'.' | b',', digit @ (b'0' | b'9'), ..] => {
            let length = 1 + layout[1..].iter().take_while(|&byte| byte == digit).count();
            if layout.get(length).is_some_and(u8::is_ascii_digit) { (Literal, 1) } else { (Fraction, length) }
        }
        _ => (Literal, 1),
    }
}

impl Time {
    pub fn format(&self, layout: &[u8]) -> Vec<u8> {
        let ((year, civil), mut out) = (self.civil(), Vec::with_capacity(layout.len() + 8));
        for (piece, text) in pieces(layout) {
            let name = |name: &'static str| &name.as_bytes()[..if text.len() == 3 { 3 } else { name.len() }];
            match piece {
                Piece::Literal => out.extend(text),
                Piece::MonthName => out.extend(name(MONTHS[civil.month() as usize - 1])),
                Piece::WeekdayName => out.extend(name(WEEKDAYS[civil.weekday().to_sunday_zero_offset() as usize])),
                Piece::Meridiem if civil.hour() < 12 => out.extend(if text == b"PM" { b"AM" } else { b"am" }),
                Piece::Meridiem => out.extend(text),
                Piece::ZoneName if self.zone.is_empty() => out.extend(offset(self.offset, b"-0700").bytes()),
                Piece::ZoneName => out.extend(self.zone.bytes()),
                Piece::Offset => out.extend(offset(self.offset, text).bytes()),
                Piece::Fraction => {
                    let digits = format!("{:09}", civil.subsec_nanosecond());
                    let digits = &digits[..(text.len() - 1).min(9)];
                    let digits = if text[1] == b'9' { digits.trim_end_matches('0') } else { digits };
                    out.extend(text[..digits.len().min(1)].iter().chain(digits.as_bytes()));
                }
                Piece::Number(field) => {
                    let number = match field {
                        Field::Year => year,
                        Field::ShortYear => year.abs() % 100,
                        Field::Month => civil.month().into(),
                        Field::Day => civil.day().into(),
                        Field::YearDay => civil.day_of_year().into(),
                        Field::Hour => civil.hour().into(),
                        Field::Hour12 => ((civil.hour() + 11) % 12 + 1).into(),
                        Field::Minute => civil.minute().into(),
                        Field::Second => civil.second().into(),
                    };
                    let width = text.len() + usize::from(number < 0);
                    out.extend(
                        if text[0] == b'_' { format!("{number:width$}") } else { format!("{number:0width$}") }.bytes(),
                    );
                }
            }
        }
        out
    }
}

/// How many of hours, minutes and seconds an offset's layout has, and what stands between them.
pub fn offset_shape(layout: &[u8]) -> (usize, &'static str) {
    (layout.iter().filter(|byte| byte.is_ascii_digit()).count() / 2, if layout.contains(&b':') { ":" } else { "" })
}

fn offset(seconds: i32, layout: &[u8]) -> String {
    if seconds == 0 && layout[0] == b'Z' {
        return "Z".into();
    }
    let ((count, separator), size) = (offset_shape(layout), seconds.abs());
    let parts = [size / 3600, size / 60 % 60, size % 60].map(|part| format!("{part:02}"));
    format!("{}{}", if seconds <= -60 { '-' } else { '+' }, parts[..count].join(separator))
}
