//! Arithmetic, and Sprig's forgiving conversions: what is not a number counts as zero.

use std::num::IntErrorKind;

use num_bigint::{BigInt, Sign};

use super::{Call, Definition, INT, Param::*, fixed, variadic};
use crate::{
    error::{Because, Result},
    format, number,
    run::Run,
    value::Value,
};

pub const FUNCTIONS: &[Definition] = &[
    fixed("int", &[Any], |c| Ok(Value::int(c.int(0)))),
    fixed("int64", &[Any], |c| Ok(Value::int64(c.int(0)))),
    fixed("float64", &[Any], |c| Ok(Value::Float(to_float(&c.args[0])))),
    fixed("atoi", &[Str], |c| Ok(Value::int(saturating_decimal(c.str(0))))),
    fixed("toDecimal", &[Any], |c| {
        let octal = format::display(c.run, &c.args[0])?;
        Ok(Value::int64(i64::from_str_radix(&String::from_utf8_lossy(&octal), 8).unwrap_or(0)))
    }),
    fixed("add1", &[Any], |c| Ok(Value::int64(c.int(0).wrapping_add(1)))),
    variadic("add", &[], Any, |c| fold(c, i64::wrapping_add)),
    fixed("sub", &[Any, Any], |c| fold(c, i64::wrapping_sub)),
    variadic("mul", &[Any], Any, |c| fold(c, i64::wrapping_mul)),
    fixed("div", &[Any, Any], |c| if c.int(1) == 0 { Err(BY_ZERO.into()) } else { fold(c, i64::wrapping_div) }),
    fixed("mod", &[Any, Any], |c| if c.int(1) == 0 { Err(BY_ZERO.into()) } else { fold(c, i64::wrapping_rem) }),
    variadic("max biggest", &[Any], Any, |c| fold(c, i64::max)),
    variadic("min", &[Any], Any, |c| fold(c, i64::min)),
    variadic("maxf", &[Any], Any, |c| Ok(Value::Float(largest(c.args.iter().map(to_float))))),
    variadic("minf", &[Any], Any, |c| Ok(Value::Float(-largest(c.args.iter().map(|value| -to_float(value)))))),
    fixed("ceil", &[Any], |c| Ok(Value::Float(to_float(&c.args[0]).ceil()))),
    fixed("floor", &[Any], |c| Ok(Value::Float(to_float(&c.args[0]).floor()))),
    variadic("round", &[Any, INT], Float, |c| {
        let scale = 10f64.powi(c.int(1).clamp(-400, 400) as i32);
        let scaled = scale * to_float(&c.args[0]);
        let up = scaled.fract() >= c.args.get(2).map_or(0.5, to_float);
        Ok(Value::Float(if up { scaled.ceil() } else { scaled.floor() } / scale))
    }),
    fixed("add1f", &[Any], |c| decimal(c.run, &[c.args[0].clone(), Value::int(1)], Decimal::add)),
    variadic("addf", &[], Any, |c| decimal(c.run, c.args, Decimal::add)),
    variadic("subf", &[Any], Any, |c| decimal(c.run, c.args, |a, b| a.add(Decimal { units: -b.units, ..b }))),
    variadic("mulf", &[Any], Any, |c| {
        decimal(c.run, c.args, |a, b| Ok(Decimal { units: a.units * b.units, exponent: a.exponent + b.exponent }))
    }),
    variadic("divf", &[Any], Any, |c| decimal(c.run, c.args, Decimal::divide)),
];

const BY_ZERO: &str = "division by zero";

pub fn to_int(value: &Value) -> i64 {
    // What Go gives on amd64 for a float out of range.
    let truncate = |value: f64| if value < i64::MAX as f64 { value as i64 } else { i64::MIN };
    match value {
        Value::Int(value, _) => *value,
        Value::Bool(value) => i64::from(*value),
        Value::Float(value) => truncate(*value),
        Value::Digits(digits) => whole(digits).unwrap_or(i64::MIN),
        Value::Text(text) => whole(text).unwrap_or(0),
        _ => 0,
    }
}

/// Ignores a decimal fraction.
fn whole(text: &[u8]) -> Option<i64> {
    let unsigned = text.strip_prefix(b"-").or(text.strip_prefix(b"+")).unwrap_or(text);
    let decimal = unsigned.splitn(2, |&byte| byte == b'.').all(|part| part.iter().all(u8::is_ascii_digit));
    let whole = if decimal { text.split(|&byte| byte == b'.').next()? } else { text };
    number::parse_integer(whole)?.try_into().ok()
}

pub fn saturating_decimal(text: &[u8]) -> i64 {
    String::from_utf8_lossy(text).parse().unwrap_or_else(|error: std::num::ParseIntError| match error.kind() {
        IntErrorKind::PosOverflow => i64::MAX,
        IntErrorKind::NegOverflow => i64::MIN,
        _ => 0,
    })
}

fn to_float(value: &Value) -> f64 {
    match value {
        Value::Text(text) => number::parse_float(text).unwrap_or(0.0),
        _ => value.as_float().unwrap_or_else(|| to_int(value) as f64),
    }
}

fn fold(c: &Call, operation: fn(i64, i64) -> i64) -> Result<Value> {
    Ok(Value::int64(c.args.iter().map(to_int).reduce(operation).unwrap_or(0)))
}

/// Infinity beats NaN, which beats the rest.
fn largest(values: impl Iterator<Item = f64>) -> f64 {
    let rank = |value: &f64| (*value == f64::INFINITY, value.is_nan());
    values.max_by(|a, b| rank(a).cmp(&rank(b)).then(a.total_cmp(b))).unwrap_or(0.0)
}

/// Sprig computes with floats in decimal, so that 0.1 and 0.2 make 0.3.
struct Decimal {
    units: BigInt,
    exponent: i64,
}

fn decimal(run: &Run, values: &[Value], operation: fn(Decimal, Decimal) -> Result<Decimal>) -> Result<Value> {
    let mut operands = values.iter().map(|value| Decimal::new(to_float(value)));
    let first = operands.next().unwrap_or_else(|| Decimal::new(0.0))?;
    let Decimal { units, exponent } = operands.try_fold(first, |result, operand| {
        run.spend(4 + result.units.bits() as usize / 8)?;
        operation(result, operand?)
    })?;
    format!("{units}e{exponent}").parse().map(Value::Float).because("the result is not a number")
}

impl Decimal {
    const QUOTIENT_PLACES: i64 = 16;

    fn new(value: f64) -> Result<Self> {
        let text = format!("{value:e}");
        let parsed = text.split_once('e').and_then(|(digits, exponent)| {
            let places = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i64);
            Some(Self {
                units: digits.replace('.', "").parse().ok()?,
                exponent: exponent.parse::<i64>().ok()? - places,
            })
        });
        parsed.ok_or_else(|| "a number is infinite or NaN".into())
    }

    /// The value in units of ten to a power that is no greater than its own.
    fn scaled(self, exponent: i64) -> BigInt {
        self.units * BigInt::from(10).pow((self.exponent - exponent) as u32)
    }

    fn add(self, other: Self) -> Result<Self> {
        let exponent = self.exponent.min(other.exponent);
        Ok(Self { units: self.scaled(exponent) + other.scaled(exponent), exponent })
    }

    /// Rounds half away from zero.
    fn divide(mut self, other: Self) -> Result<Self> {
        if other.units.sign() == Sign::NoSign {
            return Err(BY_ZERO.into());
        }
        self.exponent += Self::QUOTIENT_PLACES;
        let exponent = self.exponent.min(other.exponent);
        let (a, b) = (self.scaled(exponent), other.scaled(exponent));
        let size = (a.magnitude() * 2u8 + b.magnitude()) / (b.magnitude() * 2u8);
        Ok(Self { units: BigInt::from_biguint(a.sign() * b.sign(), size), exponent: -Self::QUOTIENT_PLACES })
    }
}
