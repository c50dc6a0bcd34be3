//! Quota and fair-sharing weights, as ClusterQueues and Cohorts declare them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Quantity;
use super::decode::or_default;
use super::rules;
use super::schema::{atomic, keyed_by, subdomain};

/// Resources that a pod set takes from one and the same flavor.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rules::resource_group)]
pub struct ResourceGroup {
    /// The resources, such as cpu and memory.
    #[serde(deserialize_with = "or_default")]
    #[schemars(length(min = 1, max = 64), transform = atomic)]
    pub covered_resources: Vec<String>,
    /// The flavors, in the order in which they are tried.
    #[serde(deserialize_with = "or_default")]
    #[schemars(length(min = 1, max = 64), transform = keyed_by(&["name"]))]
    pub flavors: Vec<FlavorQuotas>,
}

/// The quota in one flavor.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FlavorQuotas {
    /// The ResourceFlavor.
    #[schemars(transform = subdomain)]
    pub name: String,
    /// One quota for each covered resource.
    #[serde(deserialize_with = "or_default")]
    #[schemars(length(min = 1, max = 64), transform = keyed_by(&["name"]))]
    pub resources: Vec<ResourceQuota>,
}

/// The quota for one resource.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ResourceQuota {
    /// The resource.
    pub name: String,
    /// The amount that is available without borrowing.
    pub nominal_quota: Quantity,
    /// The most that may be borrowed from the cohort. Absent means no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub borrowing_limit: Option<Quantity>,
    /// The most that may be lent to the cohort. Absent means all of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lending_limit: Option<Quantity>,
}

/// A claim on spare quota.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FairSharing {
    /// A larger weight earns a larger share.
    #[serde(default = "default_weight")]
    #[schemars(extend("default" = 1))]
    pub weight: Quantity,
}

impl Default for FairSharing {
    fn default() -> Self {
        Self { weight: default_weight() }
    }
}

/// The share that is in use.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FairSharingStatus {
    /// The use of the scarcest borrowed resource, divided by the weight.
    pub weighted_share: i64,
}

fn default_weight() -> Quantity {
    Quantity::from_units(1)
}
