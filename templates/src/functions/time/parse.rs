//! Reads a time by a layout, accepting what Go accepts.

use super::{
    DAY, SECOND, Time,
    layout::{Field, MONTHS, Piece, WEEKDAYS, offset_shape, pieces},
    month_start,
};

pub fn parse(layout: &[u8], text: &[u8]) -> Option<Time> {
    let mut reader = Reader { rest: text, ..Reader::default() };
    let mut pieces = pieces(layout).peekable();
    while let Some((piece, shape)) = pieces.next() {
        // Spaces in the layout, however many, match one or more.
        while shape == b" " && pieces.next_if(|(_, next)| next == b" ").is_some() {}
        reader.piece(piece, shape)?;
        // A fraction may follow the seconds even where the layout has none.
        if piece == Piece::Number(Field::Second) && !matches!(pieces.peek(), Some((Piece::Fraction, _))) {
            reader.fraction(b".9")?;
        }
    }
    reader.finish()
}

#[derive(Default)]
struct Reader<'a> {
    rest: &'a [u8],
    year: i64,
    month: Option<i64>,
    day: Option<i64>,
    year_day: Option<i64>,
    hour: i64,
    minute: i64,
    second: i64,
    nanosecond: i64,
    afternoon: Option<bool>,
    offset: Option<i64>,
    zone: &'a [u8],
}

impl Reader<'_> {
    fn eat(&mut self, text: &[u8]) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    fn digits(&mut self, least: usize, most: usize) -> Option<i64> {
        let length = self.rest.iter().take(most).take_while(|byte| byte.is_ascii_digit()).count();
        let digits = self.rest.split_off(..length).filter(|_| length >= least)?;
        Some(digits.iter().fold(0, |number, digit| number * 10 + i64::from(digit - b'0')))
    }

    fn name(&mut self, names: &[&str], shape: &[u8]) -> Option<i64> {
        names.iter().zip(1..).find_map(|(name, number)| {
            let name = &name.as_bytes()[..if shape.len() == 3 { 3 } else { name.len() }];
            self.rest.get(..name.len()).filter(|start| start.eq_ignore_ascii_case(name))?;
            self.rest.split_off(..name.len()).map(|_| number)
        })
    }

    fn piece(&mut self, piece: Piece, shape: &[u8]) -> Option<()> {
        match piece {
            Piece::Literal if shape == b" " => {
                (self.rest.is_empty() || self.eat(b" ")).then_some(())?;
                while self.eat(b" ") {}
            }
            Piece::Literal => self.eat(shape).then_some(())?,
            Piece::Number(field) => self.number(field, shape)?,
            Piece::MonthName => self.month = Some(self.name(&MONTHS, shape)?),
            Piece::WeekdayName => drop(self.name(&WEEKDAYS, shape)?),
            Piece::Meridiem if self.eat(shape) => self.afternoon = Some(true),
            Piece::Meridiem => {
                self.afternoon = Some(self.eat(if shape == b"PM" { b"AM" } else { b"am" }).then_some(false)?)
            }
            Piece::ZoneName => self.zone = self.rest.split_off(..zone_length(self.rest)?)?,
            Piece::Offset if shape[0] == b'Z' && self.eat(b"Z") => self.zone = b"UTC",
            Piece::Offset => self.offset = Some(self.offset(shape)?),
            Piece::Fraction => self.fraction(shape)?,
        }
        Some(())
    }

    fn number(&mut self, field: Field, shape: &[u8]) -> Option<()> {
        for _ in shape.iter().filter(|&&byte| byte == b'_') {
            self.eat(b" ");
        }
        let exact = shape[0] == b'0' || field == Field::Year;
        let number = self.digits(if exact { shape.len() } else { 1 }, shape.len().max(2))?;
        match field {
            Field::Year => self.year = number,
            Field::ShortYear => self.year = number + if number >= 69 { 1900 } else { 2000 },
            Field::Month if (1..=12).contains(&number) => self.month = Some(number),
            Field::Day => self.day = Some(number),
            Field::YearDay => self.year_day = Some(number),
            Field::Hour if number < 24 => self.hour = number,
            Field::Hour12 if number <= 12 => self.hour = number,
            Field::Minute if number < 60 => self.minute = number,
            Field::Second if number < 60 => self.second = number,
            _ => return None,
        }
        Some(())
    }

    /// `.000` wants exactly its digits; `.999` takes any number of them, or no fraction at all.
    fn fraction(&mut self, shape: &[u8]) -> Option<()> {
        let [b'.' | b',', rest @ ..] = self.rest else { return (shape[1] == b'9').then_some(()) };
        let present = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let length =
            if shape[1] == b'9' { present } else { Some(shape.len() - 1).filter(|&wanted| wanted <= present)? };
        if length > 0 {
            self.rest = rest;
            self.nanosecond = self.digits(1, length.min(9))? * 10i64.pow(9 - length.min(9) as u32);
            self.rest = &rest[length..];
        }
        Some(())
    }

    fn offset(&mut self, shape: &[u8]) -> Option<i64> {
        let sign = if self.eat(b"-") { -1 } else { self.eat(b"+").then_some(1)? };
        let ((count, separator), mut seconds) = (offset_shape(shape), 0);
        for (index, (unit, most)) in [(3600, 24), (60, 60), (1, 60)].into_iter().take(count).enumerate() {
            (index == 0 || self.eat(separator.as_bytes())).then_some(())?;
            seconds += unit * self.digits(2, 2).filter(|&part| part <= most)?;
        }
        Some(sign * seconds)
    }

    fn finish(self) -> Option<Time> {
        let hour = match self.afternoon {
            Some(true) if self.hour < 12 => self.hour + 12,
            Some(false) if self.hour == 12 => 0,
            _ => self.hour,
        };
        let start = month_start((self.year * 12 + self.year_day.map_or(self.month, |_| None).unwrap_or(1) - 1).into());
        let midnight = Time::utc(start + i128::from(self.year_day.or(self.day).unwrap_or(1) - 1) * i128::from(DAY));
        let (year, civil) = midnight.civil();
        let agrees = |given: Option<i64>, actual: i8| given.is_none_or(|given| given == i64::from(actual));
        if !self.rest.is_empty()
            || year != self.year
            || !agrees(self.month, civil.month())
            || !agrees(self.day, civil.day())
        {
            return None;
        }
        let clock = midnight.plus((((hour * 60 + self.minute) * 60 + self.second) * SECOND + self.nanosecond).into());
        let zone = String::from_utf8_lossy(self.zone).into_owned();
        Some(match (self.zone, self.offset) {
            (b"UTC", _) | (b"", None | Some(0)) => clock,
            (_, Some(offset)) => Time { offset: offset as i32, zone, ..clock.plus((-offset * SECOND).into()) },
            // Go does not know a zone by its abbreviation, so the name moves nothing.
            (_, None) => {
                let hours = zone.strip_prefix("GMT").and_then(|hours| hours.parse::<i32>().ok());
                Time { offset: hours.unwrap_or(0) * 3600, zone, ..clock }
            }
        })
    }
}

/// The length of what looks like a zone's abbreviation.
fn zone_length(text: &[u8]) -> Option<usize> {
    let hours = |text: &[u8]| {
        let [b'+' | b'-', rest @ ..] = text else { return None };
        let length = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        String::from_utf8_lossy(&rest[..length]).parse::<u8>().ok().filter(|&hours| hours <= 23).map(|_| 1 + length)
    };
    let capitals = text.iter().take(6).take_while(|byte| byte.is_ascii_uppercase()).count();
    match text.get(..3)? {
        b"UTC" => Some(3),
        b"GMT" => Some(3 + hours(&text[3..]).unwrap_or(0)),
        _ if [b"ChST", b"MeST", b"WITA"].iter().any(|name| text.starts_with(*name)) => Some(4),
        _ if capitals == 3 || (matches!(capitals, 4 | 5) && text[capitals - 1] == b'T') => Some(capitals),
        _ => hours(text),
    }
}
