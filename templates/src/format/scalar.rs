//! One string or number under one `printf` directive. `None` means that the verb does not suit it.

use bursar_gocompat::float;

use crate::unicode;

/// A float has no digits past this place, and Rust refuses precisions far beyond it.
const MAX_PRECISION: usize = 1100;

#[derive(Clone, Copy, Default)]
pub struct Spec {
    pub plus: bool,
    pub minus: bool,
    pub sharp: bool,
    pub space: bool,
    pub zero: bool,
    /// `%#v`.
    pub go_syntax: bool,
    /// `%+v`.
    pub field_names: bool,
    pub width: usize,
    pub precision: Option<usize>,
}

/// Appends a Go literal between `mark`s.
pub fn quote(out: &mut Vec<u8>, text: &[u8], mark: u8, ascii_only: bool) {
    out.reserve(text.len() + 2);
    out.push(mark);
    for (c, bytes) in unicode::runes(text) {
        match (c, bytes) {
            (_, &[byte]) if byte == mark || byte == b'\\' => out.extend([b'\\', byte]),
            (_, &[byte @ b' '..=b'~']) => out.push(byte),
            (_, &[byte @ 7..=13]) => out.extend([b'\\', b"abtnvfr"[usize::from(byte - 7)]]),
            (_, &[byte]) => out.extend(format!("\\x{byte:02x}").bytes()),
            _ if !ascii_only && unicode::is_printable(c) => out.extend(bytes),
            (..='\u{ffff}', _) => out.extend(format!("\\u{:04x}", c as u32).bytes()),
            _ => out.extend(format!("\\U{:08x}", c as u32).bytes()),
        }
    }
    out.push(mark);
}

fn can_backquote(text: &[u8]) -> bool {
    let allowed = |c: char| c == '\t' || !(c.is_ascii_control() || c == '`' || c == '\u{feff}');
    str::from_utf8(text).is_ok_and(|text| text.chars().all(allowed))
}

impl Spec {
    pub fn pad(self, out: &mut Vec<u8>, text: &[u8]) {
        if self.width == 0 {
            return out.extend_from_slice(text);
        }
        let missing = self.width - unicode::runes(text).take(self.width).count();
        if self.minus {
            out.extend(text.iter().copied().chain(std::iter::repeat_n(b' ', missing)));
        } else {
            out.extend(std::iter::repeat_n(if self.zero { b'0' } else { b' ' }, missing).chain(text.iter().copied()));
        }
    }

    fn pad_with_spaces(self, out: &mut Vec<u8>, text: &str) {
        Self { zero: false, ..self }.pad(out, text.as_bytes());
    }

    fn sign(self, negative: bool) -> &'static str {
        match self {
            _ if negative => "-",
            Self { plus: true, .. } => "+",
            Self { space: true, .. } => " ",
            _ => "",
        }
    }

    pub fn string(self, out: &mut Vec<u8>, text: &[u8], verb: char) -> Option<()> {
        let kept = |count| unicode::runes(text).take(count).map(|(_, bytes)| bytes.len()).sum();
        let short = &text[..self.precision.map_or(text.len(), kept)];
        let mut body = Vec::new();
        match verb {
            'v' if self.go_syntax => quote(&mut body, short, b'"', false),
            'v' | 's' => {
                self.pad(out, short);
                return Some(());
            }
            'q' if self.sharp && can_backquote(short) => body = [b"`", short, b"`"].concat(),
            'q' => quote(&mut body, short, b'"', self.plus),
            'x' | 'X' => {
                for (index, byte) in text.iter().take(self.precision.unwrap_or(usize::MAX)).enumerate() {
                    body.extend((self.space && index > 0).then_some(b' '));
                    body.extend(if self.sharp && (self.space || index == 0) { &b"0x"[..] } else { b"" });
                    body.extend([byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]));
                }
                if verb == 'X' {
                    body.make_ascii_uppercase();
                }
            }
            _ => return None,
        }
        self.pad(out, &body);
        Some(())
    }

    pub fn integer(self, out: &mut Vec<u8>, value: i64, verb: char) -> Option<()> {
        let size = value.unsigned_abs();
        let (digits, prefix) = match verb {
            'v' | 'd' => (size.to_string(), ""),
            'b' => (format!("{size:b}"), "0b"),
            'o' | 'O' => (format!("{size:o}"), "0"),
            'x' => (format!("{size:x}"), "0x"),
            'X' => (format!("{size:X}"), "0X"),
            _ => return self.character(out, value, verb),
        };
        let sign = self.sign(value < 0);
        let least = match self.precision {
            Some(0) if value == 0 => {
                self.pad_with_spaces(out, "");
                return Some(());
            }
            Some(precision) => precision,
            None if self.zero && !self.minus => self.width.saturating_sub(sign.len()),
            None => 0,
        };
        let digits = zero_filled(digits, least);
        let prefix = if self.sharp && !(prefix == "0" && digits.starts_with('0')) { prefix } else { "" };
        self.pad_with_spaces(out, &[sign, if verb == 'O' { "0o" } else { "" }, prefix, &digits].concat());
        Some(())
    }

    fn character(self, out: &mut Vec<u8>, value: i64, verb: char) -> Option<()> {
        let valid = u32::try_from(value).ok().and_then(char::from_u32);
        let text = valid.unwrap_or(char::REPLACEMENT_CHARACTER).to_string();
        match verb {
            'c' => self.pad(out, text.as_bytes()),
            'q' => {
                let mut quoted = Vec::new();
                quote(&mut quoted, text.as_bytes(), b'\'', self.plus);
                self.pad(out, &quoted);
            }
            'U' => {
                let code = zero_filled(format!("{value:04X}"), self.precision.unwrap_or(0));
                let shown = self.sharp && valid.is_some_and(unicode::is_printable);
                self.pad_with_spaces(out, &if shown { format!("U+{code} '{text}'") } else { format!("U+{code}") });
            }
            _ => return None,
        }
        Some(())
    }

    /// Prints an integer's own digits where the directive allows it, and tells whether it did.
    pub fn digits(self, out: &mut Vec<u8>, digits: &[u8], verb: char) -> bool {
        let places = match (verb, self.precision) {
            ('v', None) => 0,
            ('f' | 'F', precision) if !self.sharp => precision.unwrap_or(6),
            _ => return false,
        };
        let size = String::from_utf8_lossy(digits.strip_prefix(b"-").unwrap_or(digits));
        self.signed(
            out,
            digits.starts_with(b"-"),
            [&*size, if places > 0 { "." } else { "" }, &"0".repeat(places)].concat(),
        );
        true
    }

    pub fn float(self, out: &mut Vec<u8>, value: f64, verb: char) -> Option<()> {
        if !"vbeEfFgGxX".contains(verb) {
            return None;
        }
        if !value.is_finite() {
            let sign = Self { plus: self.plus || (value.is_infinite() && !self.space), ..self }.sign(value < 0.0);
            self.pad_with_spaces(out, &[sign, if value.is_nan() { "NaN" } else { "Inf" }].concat());
            return Some(());
        }
        let (size, precision) = (value.abs(), self.precision.map(|precision| precision.min(MAX_PRECISION)));
        let mut text = match verb.to_ascii_lowercase() {
            'e' => float::scientific(size, precision.or(Some(6))),
            'f' => format!("{size:.*}", precision.unwrap_or(6)),
            'b' => binary(size),
            'x' => hexadecimal(size, precision),
            _ => precision.map_or_else(|| float::format(size), |precision| general(size, precision.max(1))),
        };
        if self.sharp && verb != 'b' {
            text = with_point(&text, if "vgGx".contains(verb) { precision.unwrap_or(6) } else { 0 });
        }
        if verb.is_ascii_uppercase() {
            text.make_ascii_uppercase();
        }
        self.signed(out, value.is_sign_negative(), text);
        Some(())
    }

    fn signed(self, out: &mut Vec<u8>, negative: bool, size: String) {
        let sign = self.sign(negative);
        let least = if self.zero && !self.minus { self.width.saturating_sub(sign.len()) } else { 0 };
        self.pad_with_spaces(out, &[sign, &zero_filled(size, least)].concat());
    }
}

fn zero_filled(digits: String, least: usize) -> String {
    if digits.len() < least { "0".repeat(least - digits.len()) + &digits } else { digits }
}

/// `%.Ng`: N significant digits at most, with an exponent where they do not reach the units.
fn general(size: f64, precision: usize) -> String {
    let trim = |text: &str| {
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }.to_owned()
    };
    let scientific = float::scientific(size, Some(precision - 1));
    let (digits, exponent) = scientific.split_once('e').unwrap_or_default();
    match exponent.parse::<isize>() {
        Ok(power) if (-4..precision as isize).contains(&power) => {
            trim(&format!("{size:.*}", (precision as isize - 1 - power) as usize))
        }
        _ => format!("{}e{exponent}", trim(digits)),
    }
}

/// The `#` flag: always a decimal point, and zeros up to `significant` digits.
fn with_point(text: &str, significant: usize) -> String {
    let (digits, exponent) = text.split_at(text.find('p').or_else(|| text.find('e')).unwrap_or(text.len()));
    let present = digits.trim_start_matches(['0', '.']).replace('.', "").len() + usize::from(digits == "0");
    [digits, if digits.contains('.') { "" } else { "." }, &"0".repeat(significant.saturating_sub(present)), exponent]
        .concat()
}

/// The size as an integer times a power of two.
fn decompose(size: f64) -> (u64, i64) {
    let (exponent, fraction) = ((size.to_bits() >> 52) as i64, size.to_bits() & ((1 << 52) - 1));
    if exponent == 0 { (fraction, -1074) } else { (fraction | 1 << 52, exponent - 1075) }
}

fn binary(size: f64) -> String {
    let (mantissa, exponent) = decompose(size);
    format!("{mantissa}p{exponent:+}")
}

fn hexadecimal(size: f64, precision: Option<usize>) -> String {
    let (mut mantissa, mut exponent) = (0, 0);
    if size != 0.0 {
        let (whole, power) = decompose(size);
        let shift = whole.leading_zeros() - 11;
        (mantissa, exponent) = (whole << shift, power + 52 - i64::from(shift));
    }
    if let Some(places @ ..13) = precision {
        let unit = 1u64 << (52 - 4 * places);
        mantissa = (mantissa as f64 / unit as f64).round_ties_even() as u64 * unit;
        if mantissa >> 53 != 0 {
            (mantissa, exponent) = (mantissa >> 1, exponent + 1);
        }
    }
    let fraction = format!("{:013x}", mantissa & ((1 << 52) - 1));
    let fraction = format!("{:0<1$}", fraction.trim_end_matches('0'), precision.unwrap_or(0));
    format!("0x{}{}{fraction}p{exponent:+03}", mantissa >> 52, if fraction.is_empty() { "" } else { "." })
}
