//! The AdmissionCheck kind, and the state that each check has on a Workload.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::decode::or_default;
use super::rules;
use super::schema::{KIND_NAME, atomic, dns_label, no_default, subdomain};
use super::{Conditions, Meta, Time, Toleration};

/// A test that a Workload must pass after it reserves quota and before it starts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AdmissionCheck {
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(skip)]
    pub metadata: Meta,
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(transform = no_default)]
    pub spec: AdmissionCheckSpec,
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(transform = no_default)]
    pub status: AdmissionCheckStatus,
}

/// Who runs the check, and with which settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AdmissionCheckSpec {
    /// The controller that answers the check. Cannot be changed.
    #[schemars(length(min = 1, max = 253), transform = rules::immutable)]
    pub controller_name: String,
    /// An object that holds the controller's settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parameters: Option<AdmissionCheckParametersReference>,
}

/// A cluster-scoped object with settings for a check.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AdmissionCheckParametersReference {
    /// The API group of the object.
    #[schemars(length(min = 1), transform = subdomain)]
    pub api_group: String,
    /// The kind of the object.
    #[schemars(length(min = 1, max = 63), pattern(KIND_NAME))]
    pub kind: String,
    /// The name of the object.
    #[schemars(length(min = 1), transform = dns_label)]
    pub name: String,
}

/// Whether the check can be used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AdmissionCheckStatus {
    /// Active is true when the controller is ready to answer.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
}

/// The answer of one check for one Workload.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AdmissionCheckState {
    /// The AdmissionCheck.
    #[schemars(length(min = 1, max = 316))]
    pub name: String,
    /// Ready allows admission, Retry evicts and requeues, and Rejected deactivates.
    pub state: CheckState,
    /// When the state last changed.
    pub last_transition_time: Time,
    /// The reason for the state, for people to read.
    #[schemars(length(max = 32768))]
    pub message: String,
    /// With Retry, how long to wait before queueing again.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub requeue_after_seconds: Option<i32>,
    /// How many times the check has asked for a retry.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub retry_count: Option<i32>,
    /// Additions to the job's pods, applied when it starts.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 18), transform = atomic)]
    pub pod_set_updates: Vec<PodSetUpdate>,
}

/// The answers that a check can give.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum CheckState {
    #[default]
    Pending,
    Ready,
    Retry,
    Rejected,
}

/// Additions to the pods of one pod set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodSetUpdate {
    /// The pod set.
    #[schemars(transform = dns_label)]
    pub name: String,
    /// Labels to add.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Annotations to add.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    /// Node selector entries to add.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "BTreeMap::is_empty")]
    pub node_selector: BTreeMap<String, String>,
    /// Tolerations to add.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8), transform = atomic, transform = rules::tolerations)]
    pub tolerations: Vec<Toleration>,
}
