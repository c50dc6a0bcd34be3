//! The Workload kind and what it asks for.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::decode::or_default;
use super::rules;
use super::schema::{dns_label, keyed_by, no_default, subdomain};
use super::{Meta, PodSetTopologyRequest, RawJson, TopologyRequest, WorkloadStatus};

/// A unit of work that waits for quota, usually made for a job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(transform = rules::workload)]
pub struct Workload {
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(skip)]
    pub metadata: Meta,
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(transform = no_default)]
    pub spec: WorkloadSpec,
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(transform = no_default)]
    pub status: WorkloadStatus,
}

/// What the Workload asks for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rules::workload_spec)]
pub struct WorkloadSpec {
    /// The groups of identical pods that are admitted together.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 18), transform = keyed_by(&["name"]))]
    pub pod_sets: Vec<PodSet>,
    /// The LocalQueue to wait in. Fixed while quota is reserved.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = subdomain)]
    pub queue_name: Option<String>,
    /// The class that the priority came from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority_class_ref: Option<PriorityClassRef>,
    /// Higher values are admitted first and may preempt lower ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<i32>,
    /// When false, the Workload is evicted and stays out of the queue.
    #[serde(default = "active_by_default")]
    pub active: bool,
    /// How long the Workload may be admitted in total before it is deactivated.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub maximum_execution_time_seconds: Option<i32>,
    /// Gates that must all be open before this Workload preempts others.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8), transform = keyed_by(&["name"]))]
    pub preemption_gates: Vec<PreemptionGate>,
    /// Fields of a newer API, kept so that a copy carries them.
    #[serde(flatten)]
    #[schemars(skip)]
    pub unknown: BTreeMap<String, Value>,
}

impl Default for WorkloadSpec {
    fn default() -> Self {
        Self {
            pod_sets: Vec::new(),
            queue_name: None,
            priority_class_ref: None,
            priority: None,
            active: active_by_default(),
            maximum_execution_time_seconds: None,
            preemption_gates: Vec::new(),
            unknown: BTreeMap::new(),
        }
    }
}

/// A group of identical pods.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rules::pod_set)]
pub struct PodSet {
    /// Unique within the Workload.
    #[serde(default = "default_pod_set_name")]
    #[schemars(transform = dns_label)]
    pub name: String,
    /// The pod template, stored as it was given.
    pub template: RawJson,
    /// The number of pods.
    #[serde(default = "default_pod_count")]
    #[schemars(range(min = 0))]
    pub count: i32,
    /// The fewest pods that the job accepts under partial admission.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub min_count: Option<i32>,
    /// How close together the pods must run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topology_request: Option<Box<PodSetTopologyRequest>>,
    /// Fields of a newer API, kept so that a copy carries them.
    #[serde(flatten)]
    #[schemars(skip)]
    pub unknown: BTreeMap<String, Value>,
}

impl Default for PodSet {
    fn default() -> Self {
        Self {
            name: default_pod_set_name(),
            template: RawJson::default(),
            count: default_pod_count(),
            min_count: None,
            topology_request: None,
            unknown: BTreeMap::new(),
        }
    }
}

/// A WorkloadPriorityClass or a pod PriorityClass.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(transform = rules::priority_class_ref)]
pub struct PriorityClassRef {
    /// The API group of the class.
    pub group: PriorityClassGroup,
    /// The kind of the class.
    pub kind: PriorityClassKind,
    /// The name of the class.
    #[schemars(length(min = 1), transform = subdomain)]
    pub name: String,
}

/// The API groups that hold priority classes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum PriorityClassGroup {
    #[default]
    #[serde(rename = "kueue.x-k8s.io")]
    Kueue,
    #[serde(rename = "scheduling.k8s.io")]
    Scheduling,
}

/// The kinds of priority class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum PriorityClassKind {
    #[default]
    WorkloadPriorityClass,
    PriorityClass,
}

/// A hold on preemption, opened through the status.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PreemptionGate {
    /// Unique within the Workload.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
}

impl PodSet {
    pub fn asked_topology(&self) -> Option<TopologyRequest> {
        self.topology_request.as_ref()?.asked()
    }
}

pub(super) fn default_pod_set_name() -> String {
    "main".to_owned()
}

fn default_pod_count() -> i32 {
    1
}

fn active_by_default() -> bool {
    true
}
