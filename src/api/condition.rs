//! Status conditions, changed in a way that keeps a settled object silent.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Time;
use super::decode::or_default;
use super::schema::{CONDITION_REASON, QUALIFIED_NAME, keyed_by, required};

const MAX_MESSAGE_LENGTH: usize = 32768;

/// One observation about an object.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(transform = required(&["lastTransitionTime", "message", "reason", "status", "type"]))]
pub struct Condition {
    /// What is observed.
    #[serde(rename = "type")]
    #[schemars(length(max = 316), pattern(QUALIFIED_NAME))]
    pub type_: String,
    /// Whether it holds.
    pub status: ConditionStatus,
    /// The cause, as one word for programs to read.
    #[schemars(length(min = 1, max = 1024), pattern(CONDITION_REASON))]
    pub reason: String,
    /// The cause, for people to read.
    #[schemars(length(max = MAX_MESSAGE_LENGTH))]
    pub message: String,
    /// When the status last changed.
    #[serde(deserialize_with = "or_default")]
    pub last_transition_time: Time,
    /// The object's generation when this was observed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub observed_generation: Option<i64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum ConditionStatus {
    True,
    False,
    #[default]
    Unknown,
}

impl From<bool> for ConditionStatus {
    fn from(holds: bool) -> Self {
        if holds { Self::True } else { Self::False }
    }
}

/// At most one condition of each type.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Conditions(#[schemars(length(max = 16), transform = keyed_by(&["type"]))] pub Vec<Condition>);

impl Conditions {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, type_: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.type_ == type_)
    }

    /// For a condition whose message is a list of names.
    pub fn names<'a>(&'a self, type_: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.get(type_).into_iter().flat_map(|condition| condition.message.split(", "))
    }

    pub fn is_true(&self, type_: &str) -> bool {
        self.get(type_).is_some_and(|condition| condition.status == ConditionStatus::True)
    }

    /// An absent condition is neither true nor false.
    pub fn is_false(&self, type_: &str) -> bool {
        self.get(type_).is_some_and(|condition| condition.status == ConditionStatus::False)
    }

    pub fn reason(&self, type_: &str) -> Option<&str> {
        self.get(type_).map(|condition| condition.reason.as_str())
    }

    pub fn remove(&mut self, type_: &str) {
        self.0.retain(|condition| condition.type_ != type_);
    }

    /// The transition time moves only with the status, so repeating a call changes nothing.
    pub fn set(
        &mut self,
        type_: &str,
        status: impl Into<ConditionStatus>,
        reason: &str,
        message: &str,
        generation: i64,
        now: Time,
    ) {
        let mut condition = Condition {
            type_: type_.to_owned(),
            status: status.into(),
            reason: reason.to_owned(),
            message: message[..message.floor_char_boundary(MAX_MESSAGE_LENGTH)].to_owned(),
            last_transition_time: now.whole_seconds(),
            // Go leaves out a zero, and the two spellings must not look like a change.
            observed_generation: (generation > 0).then_some(generation),
        };
        let Some(old) = self.0.iter_mut().find(|old| old.type_ == type_) else {
            self.0.push(condition);
            return;
        };
        if old.status == condition.status {
            condition.last_transition_time = old.last_transition_time;
        }
        if old.observed_generation == Some(generation) {
            condition.observed_generation = old.observed_generation;
        }
        *old = condition;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_transition_time_moves_only_with_the_status() {
        let mut conditions = Conditions::default();
        conditions.set("Active", true, "Up", "", 1, Time::from_millis(1500));
        conditions.set("Active", true, "StillUp", "", 2, Time::from_millis(5000));
        assert_eq!(conditions.0[0].last_transition_time, Time::from_millis(1000));
        assert_eq!(conditions.0[0].observed_generation, Some(2));
        assert_eq!(conditions.reason("Active"), Some("StillUp"));

        conditions.set("Active", false, "Down", "", 2, Time::from_millis(9000));
        assert_eq!(conditions.0[0].last_transition_time, Time::from_millis(9000));
        assert!(conditions.is_false("Active"));

        conditions.remove("Active");
        assert!(!conditions.is_false("Active") && !conditions.is_true("Active"));
    }

    #[test]
    fn repeating_an_overlong_message_changes_nothing() {
        let message = "€".repeat(MAX_MESSAGE_LENGTH);
        let mut conditions = Conditions::default();
        conditions.set("Active", true, "Up", &message, 0, Time::default());
        assert_eq!(conditions.0[0].message, "€".repeat(MAX_MESSAGE_LENGTH / 3));

        let before = conditions.clone();
        conditions.set("Active", true, "Up", &message, 0, Time::from_millis(5000));
        assert_eq!(conditions, before);
    }
}
