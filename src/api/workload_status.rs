//! What controllers record on a Workload.

use std::collections::BTreeMap;

use litemap::LiteMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::decode::or_default;
use super::rules;
use super::schema::{atomic, dns_label, keyed_by, subdomain, subdomain_elements};
use super::workload::default_pod_set_name;
use super::{AdmissionCheckState, Conditions, Quantity, ResourceList, Time, TopologyAssignment};

/// Where the Workload stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rules::workload_status)]
pub struct WorkloadStatus {
    /// Milestones such as QuotaReserved, Admitted, Evicted and Finished.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
    /// The quota that is reserved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub admission: Option<Admission>,
    /// The backoff after an eviction.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requeue_state: Option<RequeueState>,
    /// Pods whose quota is no longer needed.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 18), transform = keyed_by(&["name"]))]
    pub reclaimable_pods: Vec<ReclaimablePod>,
    /// The checks that must be Ready before admission.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8), transform = keyed_by(&["name"]))]
    pub admission_checks: Vec<AdmissionCheckState>,
    /// What a waiting Workload needs, after defaults and transformations.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 18), transform = keyed_by(&["name"]))]
    pub resource_requests: Vec<PodSetRequest>,
    /// The time spent admitted before the current admission.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accumulated_past_execution_time_seconds: Option<i32>,
    /// Counts of past evictions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scheduling_stats: Option<SchedulingStats>,
    /// The worker clusters that may compete for the Workload.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 20), inner(length(max = 256)), transform = atomic)]
    pub nominated_cluster_names: Vec<String>,
    /// The worker cluster that won. An eviction clears it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub cluster_name: Option<String>,
    /// Assigned nodes that have failed and need replacing.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8), transform = keyed_by(&["name"]))]
    pub unhealthy_nodes: Vec<UnhealthyNode>,
    /// The position of each preemption gate.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8), transform = keyed_by(&["name"]))]
    pub preemption_gates: Vec<PreemptionGateState>,
}

/// A reservation of quota.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Admission {
    /// The ClusterQueue that is charged.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = subdomain)]
    pub cluster_queue: Option<String>,
    /// What each pod set was given.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 18), transform = keyed_by(&["name"]))]
    pub pod_set_assignments: Vec<PodSetAssignment>,
}

/// The quota given to one pod set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodSetAssignment {
    /// The pod set.
    #[serde(default = "default_pod_set_name")]
    #[schemars(transform = dns_label)]
    pub name: String,
    /// The flavor chosen for each resource.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(transform = subdomain_elements)]
    pub flavors: BTreeMap<String, String>,
    /// The quota charged for all of the pods together.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "BTreeMap::is_empty")]
    pub resource_usage: ResourceList,
    /// The number of pods admitted.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub count: Option<i32>,
    /// Where in the topology the pods run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topology_assignment: Option<Box<TopologyAssignment>>,
    /// Pending while the topology assignment waits for an admission check.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 7))]
    pub delayed_topology_request: Option<DelayedTopologyRequestState>,
}

impl Default for PodSetAssignment {
    fn default() -> Self {
        Self {
            name: default_pod_set_name(),
            flavors: BTreeMap::new(),
            resource_usage: BTreeMap::new(),
            count: None,
            topology_assignment: None,
            delayed_topology_request: None,
        }
    }
}

/// Whether a postponed topology assignment has been made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum DelayedTopologyRequestState {
    #[default]
    Pending,
    Ready,
}

/// The backoff after an eviction.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RequeueState {
    /// How many times the Workload has been requeued.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub count: Option<i32>,
    /// When the Workload may queue again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requeue_at: Option<Time>,
}

/// Pods of one pod set that no longer need quota.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReclaimablePod {
    /// The pod set.
    #[schemars(transform = dns_label)]
    pub name: String,
    /// The number of pods.
    #[schemars(range(min = 0))]
    pub count: i32,
}

/// What one pod set needs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PodSetRequest {
    /// The pod set.
    #[schemars(transform = dns_label)]
    pub name: String,
    /// The requests of all of its pods together.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "LiteMap::is_empty")]
    #[schemars(with = "ResourceList")]
    pub resources: LiteMap<String, Quantity>,
}

/// The Workload's scheduling history.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SchedulingStats {
    /// One counter for each reason and cause.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), transform = keyed_by(&["reason", "underlyingCause"]))]
    pub evictions: Vec<WorkloadSchedulingStatsEviction>,
}

/// How often one kind of eviction happened.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadSchedulingStatsEviction {
    /// The reason of the Evicted condition.
    #[schemars(length(max = 316))]
    pub reason: String,
    /// A finer cause, or empty.
    #[schemars(length(max = 316))]
    pub underlying_cause: String,
    /// The number of evictions.
    #[schemars(range(min = 0))]
    pub count: i32,
}

/// A node that has failed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UnhealthyNode {
    /// The name of the node.
    #[schemars(length(max = 63))]
    pub name: String,
}

/// The state of one preemption gate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PreemptionGateState {
    /// The gate.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// Closed holds preemption back; Open allows it.
    pub position: PreemptionGatePosition,
    /// When the position last changed.
    pub last_transition_time: Time,
}

/// Whether a gate lets preemption through.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum PreemptionGatePosition {
    #[default]
    Closed,
    Open,
}
