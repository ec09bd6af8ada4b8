//! Floats as Go prints them.

/// Go's `%v`: the shortest digits that read back the same, with an exponent below 1e-4 and from 1e6.
pub fn format(value: f64) -> String {
    if value.is_nan() {
        "NaN".into()
    } else if value.is_infinite() {
        if value > 0.0 { "+Inf" } else { "-Inf" }.into()
    } else if value == 0.0 || (1e-4..1e6).contains(&value.abs()) {
        value.to_string()
    } else {
        scientific(value, None)
    }
}

/// Go's `%e` of a finite value, whose exponent has a sign and at least two digits. No precision means the shortest.
pub fn scientific(value: f64, precision: Option<usize>) -> String {
    let text = precision.map_or_else(|| format!("{value:e}"), |precision| format!("{value:.precision$e}"));
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    let (sign, exponent) = exponent.strip_prefix('-').map_or(('+', exponent), |exponent| ('-', exponent));
    format!("{digits}e{sign}{exponent:0>2}")
}

/// A finite value as Go's JSON encoder writes it: with an exponent below 1e-6 and from 1e21.
pub fn json(value: f64) -> String {
    if value == 0.0 || (1e-6..1e21).contains(&value.abs()) {
        value.to_string()
    } else {
        scientific(value, None).replace("e-0", "e-")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exponents_start_where_they_do_in_go() {
        for (value, printed, encoded) in [
            (1.5, "1.5", "1.5"),
            (999999.0, "999999", "999999"),
            (12345678.0, "1.2345678e+07", "12345678"),
            (1e21, "1e+21", "1e+21"),
            (0.00001, "1e-05", "0.00001"),
            (-1e-7, "-1e-07", "-1e-7"),
        ] {
            assert_eq!((format(value).as_str(), json(value).as_str()), (printed, encoded));
        }
    }
}
