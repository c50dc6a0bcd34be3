//! Label selectors.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Marks;
use super::decode::or_default;
use super::names::{is_label_value, is_qualified_name};
use super::schema::atomic;

/// Selects the objects whose labels meet every requirement. An empty selector selects all.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(!deny_unknown_fields, transform = atomic)]
pub struct LabelSelector {
    /// Labels that must have exactly these values.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "BTreeMap::is_empty")]
    pub match_labels: BTreeMap<String, String>,
    /// Further requirements.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(transform = atomic)]
    pub match_expressions: Vec<LabelSelectorRequirement>,
}

/// A requirement on one label.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(!deny_unknown_fields)]
pub struct LabelSelectorRequirement {
    /// The label.
    pub key: String,
    /// In, NotIn, Exists or DoesNotExist.
    pub operator: String,
    /// At least one value for In and NotIn; none for the other operators.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(transform = atomic)]
    pub values: Vec<String>,
}

impl LabelSelector {
    /// An invalid selector matches nothing.
    pub fn matches(&self, labels: &Marks) -> bool {
        self.matches_with(|key| labels.get(key))
    }

    pub(super) fn matches_with<'a>(&self, label: impl Fn(&str) -> Option<&'a String>) -> bool {
        self.match_labels.iter().all(|(key, value)| label(key) == Some(value))
            && self.match_expressions.iter().all(|requirement| requirement.holds(label(&requirement.key)))
            && self.validate().is_ok()
    }

    /// The error starts with the path of the fault within the selector.
    pub fn validate(&self) -> Result<(), String> {
        for (key, value) in &self.match_labels {
            validate_key(key)
                .and_then(|()| validate_value(value))
                .map_err(|fault| format!("matchLabels: {fault}"))?;
        }
        for (index, requirement) in self.match_expressions.iter().enumerate() {
            requirement.validate().map_err(|fault| format!("matchExpressions[{index}]: {fault}"))?;
        }
        Ok(())
    }
}

impl LabelSelectorRequirement {
    fn holds(&self, value: Option<&String>) -> bool {
        let listed = value.is_some_and(|value| self.values.contains(value));
        match self.operator.as_str() {
            "In" => listed,
            "NotIn" => !listed,
            "Exists" => value.is_some(),
            "DoesNotExist" => value.is_none(),
            _ => false,
        }
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        validate_key(&self.key)?;
        let operator = self.operator.as_str();
        match (operator, self.values.is_empty()) {
            ("In" | "NotIn", false) => self.values.iter().try_for_each(|value| validate_value(value)),
            ("In" | "NotIn", true) => Err(format!("operator {operator} needs at least one value")),
            ("Exists" | "DoesNotExist", true) => Ok(()),
            ("Exists" | "DoesNotExist", false) => Err(format!("operator {operator} takes no values")),
            _ => Err(format!("unknown operator {operator:?}; use In, NotIn, Exists or DoesNotExist")),
        }
    }
}

fn validate_key(key: &str) -> Result<(), String> {
    if is_qualified_name(key) { Ok(()) } else { Err(format!("{key:?} is not a valid label key")) }
}

fn validate_value(value: &str) -> Result<(), String> {
    if is_label_value(value) { Ok(()) } else { Err(format!("{value:?} is not a valid label value")) }
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_map, vec};
    use proptest::prelude::*;

    use super::*;

    fn requiring(key: &str, operator: &str, values: &[String]) -> LabelSelector {
        let requirement =
            LabelSelectorRequirement { key: key.into(), operator: operator.into(), values: values.into() };
        LabelSelector { match_expressions: vec![requirement], ..LabelSelector::default() }
    }

    fn labels() -> impl Strategy<Value = Marks> {
        btree_map("[a-c]", "[x-z]?", 0..4).prop_map(Marks::from_iter)
    }

    proptest! {
        #[test]
        fn operators_come_in_opposite_pairs(labels in labels(), key in "[a-c]", values in vec("[x-z]?", 1..3)) {
            let listed = values.iter().any(|value| labels.get(&key) == Some(value));
            prop_assert_eq!(requiring(&key, "In", &values).matches(&labels), listed);
            prop_assert_eq!(requiring(&key, "NotIn", &values).matches(&labels), !listed);
            prop_assert_eq!(requiring(&key, "Exists", &[]).matches(&labels), labels.contains_key(&key));
            prop_assert_eq!(requiring(&key, "DoesNotExist", &[]).matches(&labels), !labels.contains_key(&key));
        }

        #[test]
        fn match_labels_is_short_for_one_in_requirement_each(labels in labels(), wanted in labels()) {
            let match_expressions = wanted
                .iter()
                .flat_map(|(key, value)| requiring(key, "In", std::slice::from_ref(value)).match_expressions)
                .collect();
            let long = LabelSelector { match_expressions, ..LabelSelector::default() };
            let short = LabelSelector { match_labels: wanted.into_iter().collect(), ..LabelSelector::default() };
            prop_assert_eq!(short.matches(&labels), long.matches(&labels));
        }

        #[test]
        fn an_empty_selector_matches_all_and_an_invalid_one_nothing(labels in labels()) {
            prop_assert!(LabelSelector::default().matches(&labels));
            for invalid in [
                requiring("a", "NotIn", &[]),
                requiring("a", "NotIn", &["not a value".into()]),
                requiring("a", "Exists", &["x".into()]),
                requiring("not a key", "DoesNotExist", &[]),
                requiring("a", "Equals", &["x".into()]),
            ] {
                prop_assert!(!invalid.matches(&labels));
                prop_assert!(invalid.validate().unwrap_err().starts_with("matchExpressions[0]: "));
            }
        }
    }
}
