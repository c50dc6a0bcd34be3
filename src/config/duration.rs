//! Durations in Go's notation, such as `1h30m`.
//!
//! `kube::core::Duration` reads the same notation, but through floats, and panics on overflow.

use std::time::Duration;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum DurationError {
    #[error("must be a duration such as 90s or 1h30m; the units are h, m, s, ms, us and ns")]
    Malformed,
    #[error("must not be negative")]
    Negative,
    #[error("must be under 292 years")]
    TooLong,
}

pub fn parse(text: &str) -> Result<Duration, DurationError> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Ok(Duration::ZERO);
    }
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut nanos = 0u128;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c)).unwrap_or(rest.len()));
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        nanos = nanos.saturating_add(term_nanos(number, unit).ok_or(DurationError::Malformed)?);
        rest = tail;
        if rest.is_empty() {
            break;
        }
    }
    if text.starts_with('-') && nanos > 0 {
        return Err(DurationError::Negative);
    }
    // Go's own bound, which also keeps `now + duration` far from overflowing.
    let nanos = i64::try_from(nanos).map_err(|_| DurationError::TooLong)?;
    Ok(Duration::from_nanos(nanos.unsigned_abs()))
}

fn term_nanos(number: &str, unit: &str) -> Option<u128> {
    let unit: u128 = match unit {
        "ns" => 1,
        "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
        "ms" => 1_000_000,
        "s" => 1_000_000_000,
        "m" => 60_000_000_000,
        "h" => 3_600_000_000_000,
        _ => return None,
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
        return None;
    }
    let value = |digit: u8| u128::from(digit - b'0');
    let whole = whole.bytes().fold(0u128, |sum, digit| sum.saturating_mul(10).saturating_add(value(digit)));
    let fraction = fraction.bytes().rfold(0, |sum, digit| (sum + value(digit) * unit) / 10);
    Some(whole.saturating_mul(unit).saturating_add(fraction))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn reads_what_go_reads() {
        for (text, millis) in [
            ("0", 0),
            ("-0s", 0),
            ("10ms", 10),
            ("+1h30m", 5_400_000),
            ("1.5h30m", 7_200_000),
            ("1s1m", 61_000),
            (".25s", 250),
            ("2.s", 2_000),
            ("3000µs", 3),
        ] {
            assert_eq!(parse(text), Ok(Duration::from_millis(millis)), "{text}");
        }
    }

    #[test]
    fn refuses_what_go_refuses() {
        for text in ["", "-", "5", "1h5", "s", ".s", "1.2.3s", "1d", "1 s", "1S", "1e3s", "1h-5m"] {
            assert_eq!(parse(text), Err(DurationError::Malformed), "{text}");
        }
        assert_eq!(parse("-1ns"), Err(DurationError::Negative));
        assert_eq!(parse("2562048h"), Err(DurationError::TooLong));
        assert_eq!(parse(&format!("{}h", "9".repeat(60))), Err(DurationError::TooLong));
    }

    proptest! {
        #[test]
        fn fractions_are_exact(seconds in 0..1_000_000_000u64, nanos in 0..1_000_000_000u32) {
            prop_assert_eq!(parse(&format!("{seconds}.{nanos:09}s")), Ok(Duration::new(seconds, nanos)));
        }
    }
}
