//! The ResourceFlavor kind.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::decode::or_default;
use super::rules;
use super::schema::{atomic, no_default, subdomain};
use super::{Meta, Taint, Toleration};

/// A sort of node, such as one GPU model or spot instances.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ResourceFlavor {
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(skip)]
    pub metadata: Meta,
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(transform = no_default)]
    pub spec: ResourceFlavorSpec,
}

/// How the flavor's nodes are recognised and reached.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rules::resource_flavor_spec)]
pub struct ResourceFlavorSpec {
    /// The labels of the nodes. They are added to the node selector of admitted pods.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 8), transform = atomic)]
    pub node_labels: BTreeMap<String, String>,
    /// Taints that a pod set must tolerate to get this flavor.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8), transform = atomic, transform = rules::taint_effects)]
    pub node_taints: Vec<Taint>,
    /// Tolerations that are added to admitted pods.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8), transform = atomic, transform = rules::tolerations)]
    pub tolerations: Vec<Toleration>,
    /// The Topology of the nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = subdomain)]
    pub topology_name: Option<String>,
}
