//! Exact resource quantities, such as `500m` and `1.5Gi`.

mod json;
#[cfg(test)]
mod tests;
mod text;

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

pub type ResourceList = BTreeMap<String, Quantity>;

const NANOS_PER_UNIT: i128 = 1_000_000_000;
const NANOS_PER_MILLI: i128 = 1_000_000;

/// A number with nine decimal places. The notation affects only how it is printed.
#[derive(Clone, Copy, Default)]
pub struct Quantity {
    nanos: i128,
    notation: Notation,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Notation {
    #[default]
    Decimal,
    Binary,
    Exponent,
}

impl Quantity {
    pub fn from_units(units: i64) -> Self {
        Self { nanos: i128::from(units) * NANOS_PER_UNIT, notation: Notation::Decimal }
    }

    pub fn from_millis(millis: i64) -> Self {
        Self { nanos: i128::from(millis) * NANOS_PER_MILLI, notation: Notation::Decimal }
    }

    /// The inverse of [`Self::amount`].
    pub fn from_amount(resource: &str, amount: i64) -> Self {
        let is_bytes =
            matches!(resource, "memory" | "ephemeral-storage") || resource.starts_with("hugepages-");
        if resource == "cpu" {
            Self::from_millis(amount)
        } else if is_bytes && amount % 1024 == 0 {
            Self { notation: Notation::Binary, ..Self::from_units(amount) }
        } else {
            Self::from_units(amount)
        }
    }

    /// The integer that quota is counted in: thousandths for `cpu`, whole units for the rest.
    pub fn amount(self, resource: &str) -> i64 {
        if resource == "cpu" { self.millis() } else { self.units() }
    }

    /// Rounded away from zero, like every conversion in Kubernetes.
    pub fn units(self) -> i64 {
        self.count_of(NANOS_PER_UNIT)
    }

    pub fn millis(self) -> i64 {
        self.count_of(NANOS_PER_MILLI)
    }

    pub fn as_f64(self) -> f64 {
        self.nanos as f64 / NANOS_PER_UNIT as f64
    }

    pub fn is_negative(self) -> bool {
        self.nanos < 0
    }

    pub fn is_zero(self) -> bool {
        self.nanos == 0
    }

    pub fn saturating_add(self, other: Self) -> Self {
        let notation = if self.is_zero() { other.notation } else { self.notation };
        Self { nanos: self.nanos.saturating_add(other.nanos).max(-i128::MAX), notation }
    }

    pub fn saturating_mul(self, other: Self) -> Self {
        // Whole and fractional parts are multiplied apart, so only a result that is too big overflows.
        let unit = NANOS_PER_UNIT.unsigned_abs();
        let (left, right) = (self.nanos.unsigned_abs(), other.nanos.unsigned_abs());
        let magnitude = (left / unit)
            .saturating_mul(right)
            .saturating_add(left % unit * (right / unit))
            .saturating_add((left % unit * (right % unit)).div_ceil(unit));
        Self::from_magnitude(self.is_negative() != other.is_negative(), magnitude, self.notation)
    }

    fn from_magnitude(negative: bool, nanos: u128, notation: Notation) -> Self {
        let nanos = i128::try_from(nanos).unwrap_or(i128::MAX);
        Self { nanos: if negative { -nanos } else { nanos }, notation }
    }

    fn count_of(self, step: i128) -> i64 {
        let count = self.nanos / step + (self.nanos % step).signum();
        i64::try_from(count).unwrap_or(if count < 0 { i64::MIN } else { i64::MAX })
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.nanos == other.nanos
    }
}

impl Eq for Quantity {}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        self.nanos.cmp(&other.nanos)
    }
}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Quantity {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.nanos.hash(state);
    }
}
