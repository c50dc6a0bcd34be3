//! The ProvisioningRequestConfig kind.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Meta;
use super::decode::or_default;
use super::schema::{QUALIFIED_NAME, keyed_by, no_default, set, subdomain};

/// Settings for an AdmissionCheck that asks an autoscaler for nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProvisioningRequestConfig {
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(skip)]
    pub metadata: Meta,
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(transform = no_default)]
    pub spec: ProvisioningRequestConfigSpec,
}

/// How ProvisioningRequests are made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProvisioningRequestConfigSpec {
    /// The autoscaler's provisioning class.
    #[schemars(length(min = 1), transform = subdomain)]
    pub provisioning_class_name: String,
    /// Settings passed to the provisioning class.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 100, "additionalProperties" = {"type": "string", "maxLength": 255}))]
    pub parameters: BTreeMap<String, String>,
    /// Only pod sets that request one of these are provisioned. Empty means all.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100), transform = set)]
    pub managed_resources: Vec<String>,
    /// How a failed request is retried.
    #[serde(default)]
    pub retry_strategy: ProvisioningRequestRetryStrategy,
    /// How pods are steered to the new nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_set_updates: Option<ProvisioningRequestPodSetUpdates>,
    /// Which pod sets are merged into one entry of the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_set_merge_policy: Option<ProvisioningRequestConfigPodSetMergePolicy>,
}

/// How alike pod sets must be to merge.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum ProvisioningRequestConfigPodSetMergePolicy {
    #[default]
    IdenticalPodTemplates,
    IdenticalWorkloadSchedulingRequirements,
}

/// Exponential backoff between requests.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProvisioningRequestRetryStrategy {
    /// The number of retries before the Workload is deactivated.
    #[serde(default = "default_retries")]
    pub backoff_limit_count: i32,
    /// The first delay. Each further one is twice as long.
    #[serde(default = "default_first_delay")]
    pub backoff_base_seconds: i32,
    /// The longest delay.
    #[serde(default = "default_longest_delay")]
    pub backoff_max_seconds: i32,
}

impl Default for ProvisioningRequestRetryStrategy {
    fn default() -> Self {
        Self {
            backoff_limit_count: default_retries(),
            backoff_base_seconds: default_first_delay(),
            backoff_max_seconds: default_longest_delay(),
        }
    }
}

/// Additions to the pods of a provisioned Workload.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProvisioningRequestPodSetUpdates {
    /// Node selector entries, with values from the autoscaler's answer.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8), transform = keyed_by(&["key"]))]
    pub node_selector: Vec<ProvisioningRequestPodSetUpdatesNodeSelector>,
}

/// One node selector entry.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProvisioningRequestPodSetUpdatesNodeSelector {
    /// The node label.
    #[schemars(length(min = 1, max = 317), pattern(QUALIFIED_NAME))]
    pub key: String,
    /// The entry of the request's provisioningClassDetails that holds the value.
    #[schemars(length(min = 1, max = 32768))]
    pub value_from_provisioning_class_detail: String,
}

fn default_retries() -> i32 {
    3
}

fn default_first_delay() -> i32 {
    60
}

fn default_longest_delay() -> i32 {
    1800
}
