use proptest::prelude::*;
use serde_json::{from_value, json};

use super::Quantity;

const ANY_SPELLING: &str = r"[+-]?[0-9]{1,25}(\.[0-9]{0,25})?([numkMGTPE]|[KMGTPE]i|[eE][+-]?[0-9]{1,2})?";

fn quantity(text: &str) -> Quantity {
    text.parse().unwrap()
}

#[test]
fn every_spelling_prints_in_canonical_form() {
    for (spelling, canonical) in [
        ("+1", "1"),
        (".5", "500m"),
        ("1.", "1"),
        ("007", "7"),
        ("-0Gi", "0"),
        (".", "0"),
        ("1000", "1k"),
        ("1024", "1024"),
        ("1.5", "1500m"),
        ("-2.50k", "-2500"),
        ("1E", "1E"),
        ("1e3", "1e3"),
        ("1E-3", "1e-3"),
        ("1.5e+1", "15"),
        ("1e4", "10e3"),
        ("1.5Gi", "1536Mi"),
        ("1024Mi", "1Gi"),
        ("0.5Ki", "512"),
        ("0.9765625Ki", "1k"),
        ("1.1Ki", "1126400m"),
        ("0.1n", "1n"),
        ("-0.1n", "-1n"),
        ("1.0000000000000000000000000000000000000000000001Ki", "1024000000001n"),
        ("1e-9223372036854775808", "1e-9"),
        ("0e9223372036854775807", "0"),
        ("100Ei", "9223372036854775807"),
    ] {
        assert_eq!(quantity(spelling).to_string(), canonical, "{spelling}");
    }
}

#[test]
fn other_text_is_refused() {
    for text in
        ["", "1K", "1ki", "1GB", "1 Gi", "1e", "1e1.5", "1.2.3", "--1", "0x10", "1e99999999999999999999", "½"]
    {
        assert!(text.parse::<Quantity>().is_err(), "{text}");
    }
}

#[test]
fn json_numbers_mean_what_was_written() {
    for (value, text) in [
        (json!(2), "2"),
        (json!(0.1), "100m"),
        (json!(1e-7), "100n"),
        (json!(u64::MAX), "18446744073709551615"),
    ] {
        assert_eq!(json!(from_value::<Quantity>(value).unwrap()), text);
    }
    assert!(from_value::<Quantity>(json!(true)).is_err());
}

#[test]
fn amounts_round_up_and_saturate() {
    assert_eq!(quantity("100u").amount("cpu"), 1);
    assert_eq!(quantity("1001m").amount("memory"), 2);
    assert_eq!(quantity("-1001m").units(), -2);
    let huge = quantity("1e9223372036854775807");
    assert_eq!(huge.saturating_add(huge).saturating_mul(huge).millis(), i64::MAX);
    assert_eq!(huge.saturating_mul(quantity("-2")).units(), i64::MIN);
}

#[test]
fn amounts_print_in_the_notation_of_their_resource() {
    for (resource, amount, text) in [
        ("cpu", 2000, "2"),
        ("memory", 3 << 30, "3Gi"),
        ("memory", 1_000_000, "1M"),
        ("hugepages-2Mi", 4 << 20, "4Mi"),
        ("example.com/gpu", 1024, "1024"),
    ] {
        assert_eq!(Quantity::from_amount(resource, amount).to_string(), text);
    }
}

proptest! {
    #[test]
    fn printing_keeps_the_value(first in ANY_SPELLING, second in ANY_SPELLING) {
        let (first, second) = (quantity(&first), quantity(&second));
        for value in [first, first.saturating_add(second), first.saturating_mul(second)] {
            prop_assert_eq!(quantity(&value.to_string()), value);
        }
    }

    #[test]
    fn near_misses_are_refused_or_read_consistently(text in "[-+.0-9eEinmKG é]{0,12}") {
        if let Ok(value) = text.parse::<Quantity>() {
            prop_assert!(!text.contains([' ', 'é']));
            prop_assert_eq!(quantity(&value.to_string()), value);
        }
    }

    #[test]
    fn notations_agree(number: i32) {
        let millis = i64::from(number) * 1_024_000;
        let units = millis / 1000;
        for text in [format!("{number}Ki"), format!("{millis}m"), format!("{millis}e-3"), format!("{units}.0")] {
            prop_assert_eq!(quantity(&text), Quantity::from_millis(millis));
        }
    }

    #[test]
    fn arithmetic_agrees_with_integers(left: i32, right: i32) {
        let (left, right) = (i64::from(left), i64::from(right));
        let (a, b) = (Quantity::from_millis(left), Quantity::from_millis(right));
        prop_assert_eq!(a.cmp(&b), left.cmp(&right));
        prop_assert_eq!(a.saturating_add(b).millis(), left + right);
        prop_assert_eq!(a.saturating_mul(b), quantity(&format!("{}u", left * right)));
    }

    #[test]
    fn amounts_survive_being_stored(amount: i64, shift in 0..63, resource in "cpu|memory|pods") {
        let amount = amount << shift;
        let stored = Quantity::from_amount(&resource, amount).to_string();
        prop_assert_eq!(quantity(&stored).amount(&resource), amount);
    }
}
