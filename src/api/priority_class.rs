//! The WorkloadPriorityClass kind.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Meta;
use super::decode::or_default;

/// A queueing priority that leaves the priority of pods alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WorkloadPriorityClass {
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(skip)]
    pub metadata: Meta,
    /// Higher values are admitted first and may preempt lower ones.
    pub value: i32,
    /// When to use this class.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048))]
    pub description: Option<String>,
}
