//! A ClusterQueue's policies for borrowing and preempting.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rules;

/// Which Workloads may be evicted to make room.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rules::preemption)]
pub struct ClusterQueuePreemption {
    /// Which Workloads of borrowing queues may be evicted to take back nominal quota.
    #[serde(default)]
    pub reclaim_within_cohort: ReclaimWithinCohortPolicy,
    /// Whether a Workload that must borrow may evict in other queues.
    #[serde(default)]
    #[schemars(extend("default" = {}))]
    pub borrow_within_cohort: BorrowWithinCohort,
    /// Which Workloads of this queue may be evicted.
    #[serde(default)]
    pub within_cluster_queue: WithinClusterQueuePolicy,
}

/// Who may be evicted to take back lent quota.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum ReclaimWithinCohortPolicy {
    #[default]
    Never,
    LowerPriority,
    Any,
}

/// Who may be evicted within one queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum WithinClusterQueuePolicy {
    #[default]
    Never,
    LowerPriority,
    LowerOrNewerEqualPriority,
}

/// Preemption by a Workload that must borrow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BorrowWithinCohort {
    /// Which Workloads of other queues may be evicted.
    #[serde(default)]
    pub policy: BorrowWithinCohortPolicy,
    /// The highest priority that may be evicted this way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_priority_threshold: Option<i32>,
}

/// Who may be evicted in order to borrow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum BorrowWithinCohortPolicy {
    #[default]
    Never,
    LowerPriority,
}

/// When to stop looking at further flavors.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rules::flavor_fungibility)]
pub struct FlavorFungibility {
    /// What to do when a flavor fits by borrowing.
    #[serde(default = "borrow_at_once")]
    pub when_can_borrow: FlavorFungibilityPolicy,
    /// What to do when a flavor fits by preempting.
    #[serde(default = "preempt_last")]
    pub when_can_preempt: FlavorFungibilityPolicy,
    /// Which to favour when every flavor needs one or the other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preference: Option<FlavorFungibilityPreference>,
}

impl Default for FlavorFungibility {
    fn default() -> Self {
        Self { when_can_borrow: borrow_at_once(), when_can_preempt: preempt_last(), preference: None }
    }
}

/// Whether to settle for a flavor or try the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum FlavorFungibilityPolicy {
    #[default]
    MayStopSearch,
    TryNextFlavor,
}

/// The lesser evil, of borrowing and preempting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum FlavorFungibilityPreference {
    #[default]
    BorrowingOverPreemption,
    PreemptionOverBorrowing,
}

fn borrow_at_once() -> FlavorFungibilityPolicy {
    FlavorFungibilityPolicy::MayStopSearch
}

fn preempt_last() -> FlavorFungibilityPolicy {
    FlavorFungibilityPolicy::TryNextFlavor
}
