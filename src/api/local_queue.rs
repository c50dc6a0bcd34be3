//! The LocalQueue kind.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::decode::or_default;
use super::rules;
use super::schema::{keyed_by, no_default, subdomain};
use super::{Conditions, FairSharing, Meta, Quantity, ResourceList, StopPolicy, Time};

/// A namespace's entrance to a ClusterQueue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LocalQueue {
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(skip)]
    pub metadata: Meta,
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(transform = no_default)]
    pub spec: LocalQueueSpec,
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(transform = no_default)]
    pub status: LocalQueueStatus,
}

/// Where the queue leads.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LocalQueueSpec {
    /// The ClusterQueue that supplies the quota. Cannot be changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = subdomain, transform = rules::immutable)]
    pub cluster_queue: Option<String>,
    /// Hold admits nothing new; HoldAndDrain also evicts what is admitted.
    #[serde(default)]
    pub stop_policy: StopPolicy,
    /// The queue's weight among the LocalQueues of its ClusterQueue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fair_sharing: Option<FairSharing>,
}

/// The queue's health and load.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LocalQueueStatus {
    /// Active is true when the queue can admit Workloads.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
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
    /// The quota held by Workloads with a reservation.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), transform = keyed_by(&["name"]))]
    pub flavors_reservation: Vec<LocalQueueFlavorUsage>,
    /// The quota held by admitted Workloads.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), transform = keyed_by(&["name"]))]
    pub flavors_usage: Vec<LocalQueueFlavorUsage>,
    /// The queue's share of its ClusterQueue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fair_sharing: Option<LocalQueueFairSharingStatus>,
}

/// The use of one flavor.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LocalQueueFlavorUsage {
    /// The ResourceFlavor.
    #[schemars(transform = subdomain)]
    pub name: String,
    /// The use of each resource.
    #[serde(deserialize_with = "or_default")]
    #[schemars(length(max = 64), transform = keyed_by(&["name"]))]
    pub resources: Vec<LocalQueueResourceUsage>,
}

/// The use of one resource.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LocalQueueResourceUsage {
    /// The resource.
    pub name: String,
    /// The amount in use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total: Option<Quantity>,
}

/// The share that is in use.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LocalQueueFairSharingStatus {
    /// The usage, divided by the weight.
    pub weighted_share: i64,
    /// The history of usage that orders admissions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub admission_fair_sharing_status: Option<LocalQueueAdmissionFairSharingStatus>,
}

/// Past usage, fading with time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LocalQueueAdmissionFairSharingStatus {
    /// The decayed usage of each resource.
    #[serde(deserialize_with = "or_default")]
    pub consumed_resources: ResourceList,
    /// When the usage was last sampled.
    pub last_update: Time,
}
