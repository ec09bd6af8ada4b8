//! Durations such as `1h30m` or `1.5µs`, in nanoseconds.

use crate::Error;

const SECOND: u64 = 1_000_000_000;
const TOO_LARGE: Error = Error::Duration("longer than 292 years");

pub fn parse(text: &str) -> Result<i64, Error> {
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    if rest == "0" {
        return Ok(0);
    }
    let mut total = 0i128;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c)).unwrap_or(rest.len()));
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        total += term(number, unit)?;
        rest = tail;
        if rest.is_empty() {
            return i64::try_from(if text.starts_with('-') { -total } else { total }).map_err(|_| TOO_LARGE);
        }
    }
}

fn is_numeric(c: char) -> bool {
    c == '.' || c.is_ascii_digit()
}

fn term(number: &str, unit: &str) -> Result<i128, Error> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
        return Err(Error::Duration("expected a number and a unit, as in 1h30m"));
    }
    let unit = match unit {
        "ns" => 1,
        "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
        "ms" => 1_000_000,
        "s" => SECOND,
        "m" => 60 * SECOND,
        "h" => 3600 * SECOND,
        "" => return Err(Error::Duration("missing unit (ns, us, ms, s, m or h)")),
        _ => return Err(Error::Duration("unknown unit (use ns, us, ms, s, m or h)")),
    };
    let whole: u64 = if whole.is_empty() { 0 } else { whole.parse().map_err(|_| TOO_LARGE)? };
    let fraction = &fraction[..fraction.len().min(18)];
    let scale = unit as f64 / 10f64.powi(fraction.len() as i32);
    Ok(i128::from(whole) * i128::from(unit) + (fraction.parse::<f64>().unwrap_or(0.0) * scale) as i128)
}

/// Prints as Go does: `1h0m0s`, `1.5ms`, `0s`.
pub fn format(nanoseconds: i64) -> String {
    let sign = if nanoseconds < 0 { "-" } else { "" };
    let size = nanoseconds.unsigned_abs();
    let (minutes, seconds) = (size / (60 * SECOND), decimal(size % (60 * SECOND), 9));
    match size {
        0 => "0s".into(),
        1..1_000 => format!("{sign}{size}ns"),
        1_000..1_000_000 => format!("{sign}{}µs", decimal(size, 3)),
        1_000_000..SECOND => format!("{sign}{}ms", decimal(size, 6)),
        _ if minutes == 0 => format!("{sign}{seconds}s"),
        _ if minutes < 60 => format!("{sign}{minutes}m{seconds}s"),
        _ => format!("{sign}{}h{}m{seconds}s", minutes / 60, minutes % 60),
    }
}

fn decimal(value: u64, places: usize) -> String {
    let scale = 10u64.pow(places as u32);
    format!("{}.{:0places$}", value / scale, value % scale).trim_end_matches('0').trim_end_matches('.').into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_and_prints_as_go_does() {
        for (text, printed) in [
            ("0", "0s"),
            ("1h", "1h0m0s"),
            ("+90m", "1h30m0s"),
            ("-1.5h10s", "-1h30m10s"),
            (".5s", "500ms"),
            ("1.s", "1s"),
            ("1µs1ns", "1.001µs"),
            ("100s", "1m40s"),
            ("-9223372036854775808ns", "-2562047h47m16.854775808s"),
        ] {
            assert_eq!(format(parse(text).unwrap()), printed);
        }
    }

    #[test]
    fn refuses_what_go_refuses() {
        for text in ["", "-", "300", "1d", "s", ".s", "1 h", "1h-2m", "1.2.3s", "9223372036854775808ns", "3000000h"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
