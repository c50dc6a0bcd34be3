//! Taints and tolerations.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Time;

/// A mark on a node that keeps away the pods that do not tolerate it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Taint {
    /// The name of the taint.
    pub key: String,
    /// The value that a toleration with the Equal operator must have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// NoSchedule, PreferNoSchedule or NoExecute.
    pub effect: String,
    /// When the taint was added.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_added: Option<Time>,
}

/// Lets a pod onto nodes with a matching taint.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Toleration {
    /// The taint to tolerate. Absent means every taint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// Equal, the default, compares values; Exists accepts any value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operator: Option<String>,
    /// The value that the taint must have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// The effect to tolerate. Absent means every effect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effect: Option<String>,
    /// How long a pod stays on a node after a NoExecute taint appears.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub toleration_seconds: Option<i64>,
}

impl Taint {
    pub fn repels(&self) -> bool {
        matches!(self.effect.as_str(), "NoSchedule" | "NoExecute")
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match text(&self.value) {
            "" => write!(f, "{}:{}", self.key, self.effect),
            value => write!(f, "{}={value}:{}", self.key, self.effect),
        }
    }
}

impl Toleration {
    /// Whether both say the same, with the defaults written out or not.
    pub fn is_same(&self, other: &Self) -> bool {
        fn meaning(it: &Toleration) -> ([&str; 4], Option<i64>) {
            let operator = Some(text(&it.operator)).filter(|word| !word.is_empty()).unwrap_or("Equal");
            ([text(&it.key), operator, text(&it.value), text(&it.effect)], it.toleration_seconds)
        }
        meaning(self) == meaning(other)
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        let covers =
            |wanted: &Option<String>, actual: &str| text(wanted).is_empty() || text(wanted) == actual;
        covers(&self.effect, &taint.effect)
            && covers(&self.key, &taint.key)
            && match text(&self.operator) {
                "" | "Equal" => text(&self.value) == text(&taint.value),
                "Exists" => true,
                _ => false,
            }
    }
}

/// Kubernetes does not tell an absent string from an empty one.
fn text(field: &Option<String>) -> &str {
    field.as_deref().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_toleration_must_agree_with_each_part_that_it_names() {
        let taint: Taint =
            from_value(json!({"key": "spot", "value": "yes", "effect": "NoSchedule"})).unwrap();
        for (toleration, expected) in [
            (json!({"operator": "Exists"}), true),
            (json!({"key": "spot", "operator": "Exists", "effect": ""}), true),
            (json!({"key": "spot", "value": "yes", "effect": "NoSchedule"}), true),
            (json!({"key": "spot"}), false),
            (json!({"key": "gpu", "operator": "Exists"}), false),
            (json!({"key": "spot", "value": "yes", "effect": "NoExecute"}), false),
            (json!({"key": "spot", "value": "yes", "operator": "Like"}), false),
        ] {
            let toleration: Toleration = from_value(toleration).unwrap();
            assert_eq!(toleration.tolerates(&taint), expected, "{toleration:?}");
        }
    }
}
