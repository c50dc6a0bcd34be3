//! The Topology kind, and what a pod set asks of a topology and is given.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Meta;
use super::decode::or_default;
use super::rules;
use super::schema::{QUALIFIED_NAME, atomic, no_default};

/// The levels by which nodes are grouped, such as block, rack and host.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Topology {
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(skip)]
    pub metadata: Meta,
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(transform = no_default)]
    pub spec: TopologySpec,
}

/// The hierarchy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TopologySpec {
    /// The levels, widest first. Cannot be changed.
    #[serde(deserialize_with = "or_default")]
    #[schemars(length(min = 1, max = 16), transform = atomic, transform = rules::topology_levels)]
    pub levels: Vec<TopologyLevel>,
}

/// One level of the hierarchy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TopologyLevel {
    /// The node label whose value names a node's domain at this level.
    #[schemars(length(min = 1, max = 316), pattern(QUALIFIED_NAME))]
    pub node_label: String,
}

/// How close together the pods of a pod set must run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodSetTopologyRequest {
    /// The level at which all pods must share one domain.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub required: Option<String>,
    /// The level at which all pods should share one domain if they can.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub preferred: Option<String>,
    /// Whether the pods may go wherever there is room.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unconstrained: Option<bool>,
    /// The pod label that holds a pod's rank.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 317))]
    pub pod_index_label: Option<String>,
    /// The pod label that holds the index of a pod's subgroup.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 317))]
    pub sub_group_index_label: Option<String>,
    /// The number of subgroups.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sub_group_count: Option<i32>,
    /// Pod sets with the same group name are placed together.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub pod_set_group_name: Option<String>,
    /// The level at which each slice must share one domain.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub pod_set_slice_required_topology: Option<String>,
    /// The number of pods in a slice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_set_slice_size: Option<i32>,
    /// Nested slices, widest first.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 3), transform = atomic)]
    pub podset_slice_required_topology_constraints: Vec<PodsetSliceRequiredTopologyConstraint>,
}

/// One layer of slices.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PodsetSliceRequiredTopologyConstraint {
    /// The level at which each slice must share one domain.
    #[schemars(length(min = 1, max = 63))]
    pub topology: String,
    /// The number of pods in a slice.
    #[schemars(range(min = 1))]
    pub size: i32,
}

/// The domains that the pods run in, in a compact form.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(transform = rules::topology_assignment)]
pub struct TopologyAssignment {
    /// The node labels that identify a domain, widest first.
    #[serde(deserialize_with = "or_default")]
    #[schemars(length(min = 1, max = 16), inner(length(max = 317)), transform = atomic)]
    pub levels: Vec<String>,
    /// Groups of domains, which together make up the assignment.
    #[serde(deserialize_with = "or_default")]
    #[schemars(length(max = 1000), transform = atomic)]
    pub slices: Vec<TopologyAssignmentSlice>,
}

/// A group of domains.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rules::topology_assignment_slice)]
pub struct TopologyAssignmentSlice {
    /// The number of domains.
    #[schemars(range(min = 1))]
    pub domain_count: i32,
    /// The domains' label values, one entry for each level.
    #[serde(deserialize_with = "or_default")]
    #[schemars(length(min = 1, max = 16), transform = atomic)]
    pub values_per_level: Vec<TopologyAssignmentSliceLevelValues>,
    /// The number of pods in the domains.
    pub pod_counts: TopologyAssignmentSlicePodCounts,
}

/// The label values at one level. Exactly one field is set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(transform = rules::exactly_one("universal", "individual"))]
pub struct TopologyAssignmentSliceLevelValues {
    /// The value that all domains share.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub universal: Option<String>,
    /// A value for each domain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub individual: Option<TopologyAssignmentSliceLevelIndividualValues>,
}

/// Values made of a shared prefix, a root and a shared suffix.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TopologyAssignmentSliceLevelIndividualValues {
    /// The start of every value.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub prefix: Option<String>,
    /// The end of every value.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub suffix: Option<String>,
    /// The middle of each value.
    #[serde(deserialize_with = "or_default")]
    #[schemars(length(min = 1, max = 100_000), inner(length(max = 63)), transform = atomic)]
    pub roots: Vec<String>,
}

/// The pods in each domain. Exactly one field is set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(transform = rules::exactly_one("universal", "individual"))]
pub struct TopologyAssignmentSlicePodCounts {
    /// The count that all domains share.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub universal: Option<i32>,
    /// A count for each domain.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 100_000), inner(range(min = 1)), transform = atomic)]
    pub individual: Vec<i32>,
}
