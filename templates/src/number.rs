//! Numbers read from text, as Go's `strconv` reads them.

use std::borrow::Cow;

fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['-', '+']).unwrap_or(text))
}

fn split_radix(text: &str) -> Option<(u32, &str)> {
    let radix = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => 16,
        [b'0', b'o' | b'O', ..] => 8,
        [b'0', b'b' | b'B', ..] => 2,
        _ => return None,
    };
    Some((radix, &text[2..]))
}

/// Underscores may stand between digits, and after a radix prefix.
fn without_underscores(text: &str) -> Option<Cow<'_, str>> {
    if !text.contains('_') {
        return Some(text.into());
    }
    let (radix, digits) = split_radix(text).map_or((10, text), |(radix, rest)| {
        (
            radix.max(10),
            rest.strip_prefix('_').filter(|rest| rest.starts_with(|c: char| c.is_ascii_hexdigit())).unwrap_or(rest),
        )
    });
    let is_digit = |c: char| c.is_digit(radix);
    let separates = |(at, _)| digits[..at].ends_with(is_digit) && digits[at + 1..].starts_with(is_digit);
    digits.match_indices('_').all(separates).then(|| text.replace('_', "").into())
}

/// An integer in the syntax of Go source: `0x1f`, `0o17`, `017`, `0b1` or `1_000`.
pub fn parse_integer(text: &[u8]) -> Option<i128> {
    let (negative, text) = split_sign(str::from_utf8(text).ok()?);
    let text = without_underscores(text)?;
    let (radix, digits) = split_radix(&text).unwrap_or((if text.starts_with('0') { 8 } else { 10 }, &text));
    let size = i128::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with(['-', '+']))?;
    Some(if negative { -size } else { size })
}

/// `None` also for a number that is too large.
pub fn parse_float(text: &[u8]) -> Option<f64> {
    let signed = str::from_utf8(text).ok()?;
    let (negative, text) = split_sign(signed);
    let text = without_underscores(text).filter(|text| !text.starts_with(['-', '+']))?;
    let size = match split_radix(&text) {
        Some((16, digits)) => hexadecimal(digits)?,
        _ => text.parse().ok()?,
    };
    let spelled = text.starts_with(['i', 'I']) || (size.is_nan() && !signed.starts_with(['-', '+']));
    (size.is_finite() || spelled).then_some(if negative { -size } else { size })
}

fn hexadecimal(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mantissa = u128::from_str_radix(&[whole, fraction].concat(), 16).ok().filter(|_| !digits.contains('+'))?;
    let exponent = exponent.parse::<i32>().ok()?.saturating_sub(4 * fraction.len().min(1000) as i32).clamp(-2000, 2000);
    // In two halves, as the power alone may be out of range where the product is not.
    Some(mantissa as f64 * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2))
}
