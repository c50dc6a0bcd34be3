//! Reading every spelling of a quantity, and printing the canonical one.

use std::fmt;
use std::str::FromStr;

use super::{NANOS_PER_UNIT, Notation, Quantity};

/// Successive powers of 1000, starting at one nano.
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
/// Successive powers of 1024, starting at one.
const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const UNIT: u128 = NANOS_PER_UNIT.unsigned_abs();
/// Kubernetes caps quantities with a binary suffix, and only those, at the largest `i64`.
const MAX_BINARY_NANOS: u128 = i64::MAX as u128 * UNIT;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0:?} is not a quantity; write a number with an optional suffix, such as 2, 500m or 1.5Gi")]
pub struct ParseQuantityError(String);

impl FromStr for Quantity {
    type Err = ParseQuantityError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        parse(text).ok_or_else(|| ParseQuantityError(text.to_owned()))
    }
}

fn parse(text: &str) -> Option<Quantity> {
    // Kubernetes refuses the empty string, but reads other spellings without digits as zero.
    if text.is_empty() {
        return None;
    }
    let (whole, rest) = split_digits(text.strip_prefix(['+', '-']).unwrap_or(text));
    let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
    let mut digits: Vec<u8> = whole.bytes().chain(fraction.bytes()).rev().map(|digit| digit - b'0').collect();

    let (notation, exponent, cap) =
        if let Some(index) = DECIMAL_SUFFIXES.iter().position(|known| *known == suffix) {
            (Notation::Decimal, 3 * index as i64 - 9, u128::MAX)
        } else if let Some(power) = BINARY_SUFFIXES.iter().position(|known| *known == suffix) {
            multiply(&mut digits, 1 << (10 * power));
            (Notation::Binary, 0, MAX_BINARY_NANOS)
        } else {
            (Notation::Exponent, suffix.strip_prefix(['e', 'E'])?.parse().ok()?, u128::MAX)
        };
    let nanos = shift(&digits, exponent.saturating_add(9).saturating_sub(fraction.len() as i64));
    Some(Quantity::from_magnitude(text.starts_with('-'), nanos.min(cap), notation))
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// Long multiplication, least significant digit first, so that a fraction of any length stays exact.
fn multiply(digits: &mut Vec<u8>, factor: u128) {
    let mut carry = 0;
    for digit in digits.iter_mut() {
        carry += u128::from(*digit) * factor;
        *digit = (carry % 10) as u8;
        carry /= 10;
    }
    while carry > 0 {
        digits.push((carry % 10) as u8);
        carry /= 10;
    }
}

/// The digits, least significant first, times ten to the `exponent`: rounded up, and saturating.
fn shift(digits: &[u8], exponent: i64) -> u128 {
    let dropped = usize::try_from(exponent.min(0).unsigned_abs()).unwrap_or(usize::MAX);
    let (dropped, kept) = digits.split_at(dropped.min(digits.len()));
    let value = kept
        .iter()
        .rev()
        .fold(0u128, |value, digit| value.saturating_mul(10).saturating_add(u128::from(*digit)));
    let scale = 10u128.saturating_pow(u32::try_from(exponent.max(0)).unwrap_or(u32::MAX));
    value.saturating_mul(scale).saturating_add(u128::from(dropped.iter().any(|digit| *digit != 0)))
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nanos = self.nanos.unsigned_abs();
        if nanos == 0 {
            return f.write_str("0");
        }
        let sign = if self.is_negative() { "-" } else { "" };
        if self.notation == Notation::Binary
            && nanos.is_multiple_of(UNIT)
            && (1024 * UNIT..=MAX_BINARY_NANOS).contains(&nanos)
        {
            let (number, power) = factor_out(nanos / UNIT, 1024, BINARY_SUFFIXES.len() - 1);
            return write!(f, "{sign}{number}{}", BINARY_SUFFIXES[power]);
        }
        if self.notation == Notation::Exponent {
            let (number, power) = factor_out(nanos, 1000, usize::MAX);
            return match 3 * power as i64 - 9 {
                0 => write!(f, "{sign}{number}"),
                exponent => write!(f, "{sign}{number}e{exponent}"),
            };
        }
        let (number, power) = factor_out(nanos, 1000, DECIMAL_SUFFIXES.len() - 1);
        write!(f, "{sign}{number}{}", DECIMAL_SUFFIXES[power])
    }
}

impl fmt::Debug for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Divides a non-zero number by `base` as often as it goes evenly, and says how often that was.
fn factor_out(mut number: u128, base: u128, max_power: usize) -> (u128, usize) {
    let mut power = 0;
    while power < max_power && number.is_multiple_of(base) {
        number /= base;
        power += 1;
    }
    (number, power)
}
