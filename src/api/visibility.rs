//! Kueue's visibility API: the Workloads that wait in a queue, in order.

use serde::{Deserialize, Serialize};

use super::Meta;

pub const PENDING_WORKLOADS: &str = "pendingworkloads";

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PendingWorkloadsSummary {
    pub api_version: String,
    pub kind: String,
    pub metadata: Meta,
    #[serde(deserialize_with = "super::or_default")]
    pub items: Vec<PendingWorkload>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PendingWorkload {
    /// Only the Workload's name, namespace, creation time and owners.
    pub metadata: Meta,
    pub priority: i32,
    pub local_queue_name: String,
    /// From 0.
    pub position_in_cluster_queue: usize,
    pub position_in_local_queue: usize,
}
