//! The ClusterQueue kind.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::decode::or_default;
use super::rules;
use super::schema::{atomic, keyed_by, no_default, set, subdomain, subdomain_elements};
use super::{
    ClusterQueuePreemption, Conditions, FairSharing, FairSharingStatus, FlavorFungibility, LabelSelector,
    Meta, Quantity, ResourceGroup,
};

/// A pool of quota, with the rules for who gets it and in what order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClusterQueue {
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(skip)]
    pub metadata: Meta,
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(transform = no_default)]
    pub spec: ClusterQueueSpec,
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(transform = no_default)]
    pub status: ClusterQueueStatus,
}

/// The quota and its rules.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rules::cluster_queue_spec)]
pub struct ClusterQueueSpec {
    /// The quota, grouped by resources that share a flavor.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), transform = atomic)]
    pub resource_groups: Vec<ResourceGroup>,
    /// The cohort within which unused quota is lent and borrowed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = subdomain)]
    pub cohort_name: Option<String>,
    /// StrictFIFO lets a Workload that does not fit block those behind it; BestEffortFIFO does not.
    #[serde(default)]
    pub queueing_strategy: QueueingStrategy,
    /// The namespaces that may use the queue. Empty selects all; absent selects none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<LabelSelector>,
    /// When to stop looking at further flavors.
    #[serde(default)]
    #[schemars(extend("default" = {}))]
    pub flavor_fungibility: FlavorFungibility,
    /// Which Workloads may be evicted to make room.
    #[serde(default)]
    #[schemars(extend("default" = {}))]
    pub preemption: ClusterQueuePreemption,
    /// The checks that a Workload must pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub admission_checks_strategy: Option<AdmissionChecksStrategy>,
    /// Hold admits nothing new; HoldAndDrain also evicts what is admitted.
    #[serde(default)]
    pub stop_policy: StopPolicy,
    /// The queue's claim on the cohort's spare quota.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fair_sharing: Option<FairSharing>,
    /// How Workloads from different LocalQueues are ordered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub admission_scope: Option<AdmissionScope>,
    /// Lets a Workload try several flavors at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub concurrent_admission_policy: Option<ConcurrentAdmissionPolicy>,
}

/// Whether the head of a queue blocks the rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum QueueingStrategy {
    #[serde(rename = "StrictFIFO")]
    StrictFifo,
    #[default]
    #[serde(rename = "BestEffortFIFO")]
    BestEffortFifo,
}

/// Whether a queue is paused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum StopPolicy {
    #[default]
    None,
    Hold,
    HoldAndDrain,
}

/// The checks of a ClusterQueue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AdmissionChecksStrategy {
    /// Each check, with the flavors that it applies to.
    #[serde(deserialize_with = "or_default")]
    #[schemars(length(min = 1, max = 64), transform = keyed_by(&["name"]))]
    pub admission_checks: Vec<AdmissionCheckStrategyRule>,
}

/// One check and where it applies.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AdmissionCheckStrategyRule {
    /// The AdmissionCheck.
    #[schemars(length(min = 1, max = 316))]
    pub name: String,
    /// The flavors that need the check. Empty means all of them.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), transform = subdomain_elements, transform = set)]
    pub on_flavors: Vec<String>,
}

/// How Workloads from different LocalQueues are ordered.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AdmissionScope {
    /// UsageBasedAdmissionFairSharing favours the LocalQueues that have used least.
    pub admission_mode: AdmissionMode,
}

/// Whether past usage affects the order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum AdmissionMode {
    UsageBasedAdmissionFairSharing,
    #[default]
    NoAdmissionFairSharing,
}

/// Rules for trying several flavors at once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ConcurrentAdmissionPolicy {
    /// Whether a running Workload moves to a better flavor.
    pub migration: ConcurrentAdmissionMigration,
}

/// Rules for moving a running Workload between flavors.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ConcurrentAdmissionMigration {
    /// TryPreferredFlavors moves to an earlier flavor when it has room; RetainFirstAdmission never moves.
    #[schemars(length(max = 253))]
    pub mode: ConcurrentAdmissionMigrationMode,
    /// Limits on the move.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub constraints: Option<ConcurrentAdmissionConstraints>,
}

/// Whether a running Workload moves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum ConcurrentAdmissionMigrationMode {
    #[default]
    TryPreferredFlavors,
    RetainFirstAdmission,
}

/// Limits on moving between flavors.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConcurrentAdmissionConstraints {
    /// The last flavor in the list that is worth moving to.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = subdomain)]
    pub last_acceptable_flavor_name: Option<String>,
}

/// The queue's health and load.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterQueueStatus {
    /// Active is true when the queue can admit Workloads.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
    /// The quota held by Workloads with a reservation.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), transform = keyed_by(&["name"]))]
    pub flavors_reservation: Vec<FlavorUsage>,
    /// The quota held by admitted Workloads.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), transform = keyed_by(&["name"]))]
    pub flavors_usage: Vec<FlavorUsage>,
    /// The number of Workloads that wait for quota.
    #[serde(default)]
    #[schemars(transform = no_default)]
    pub pending_workloads: i32,
    /// The number of Workloads that hold quota.
    #[serde(default)]
    #[schemars(transform = no_default)]
    pub reserving_workloads: i32,
    /// The number of admitted Workloads that have not finished.
    #[serde(default)]
    #[schemars(transform = no_default)]
    pub admitted_workloads: i32,
    /// The queue's share of the cohort.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fair_sharing: Option<FairSharingStatus>,
}

/// The use of one flavor.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FlavorUsage {
    /// The ResourceFlavor.
    #[schemars(transform = subdomain)]
    pub name: String,
    /// The use of each resource.
    #[serde(deserialize_with = "or_default")]
    #[schemars(length(max = 64), transform = keyed_by(&["name"]))]
    pub resources: Vec<ResourceUsage>,
}

/// The use of one resource.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ResourceUsage {
    /// The resource.
    pub name: String,
    /// The amount in use, borrowed quota included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total: Option<Quantity>,
    /// The amount above the nominal quota.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub borrowed: Option<Quantity>,
}
