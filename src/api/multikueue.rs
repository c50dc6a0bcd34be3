//! The MultiKueueCluster and MultiKueueConfig kinds.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::decode::or_default;
use super::rules;
use super::schema::{atomic, no_default};
use super::{Conditions, Meta};

/// A worker cluster that jobs can be sent to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MultiKueueCluster {
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(skip)]
    pub metadata: Meta,
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(transform = no_default)]
    pub spec: MultiKueueClusterSpec,
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(transform = no_default)]
    pub status: MultiKueueClusterStatus,
}

/// How to reach the worker.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MultiKueueClusterSpec {
    /// Where the address and credentials come from.
    pub cluster_source: ClusterSource,
}

/// Exactly one source of credentials.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rules::exactly_one("kubeConfig", "clusterProfileRef"))]
pub struct ClusterSource {
    /// A kubeconfig in a Secret or a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kube_config: Option<KubeConfig>,
    /// A ClusterProfile in the controller's namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_profile_ref: Option<ClusterProfileReference>,
}

/// Where a kubeconfig is kept.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KubeConfig {
    /// The name of a Secret in the controller's namespace with the key "kubeconfig", or a path.
    #[schemars(length(min = 1, max = 256))]
    pub location: String,
    /// Whether the location is a Secret or a path.
    #[serde(default)]
    pub location_type: LocationType,
}

/// The places that can hold a kubeconfig.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum LocationType {
    #[default]
    Secret,
    Path,
}

/// A ClusterProfile.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClusterProfileReference {
    /// The name of the ClusterProfile.
    #[schemars(length(min = 1, max = 256))]
    pub name: String,
}

/// The state of the connection.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MultiKueueClusterStatus {
    /// Active is true while the worker is connected.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
}

/// A list of worker clusters, used as the parameters of an AdmissionCheck.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MultiKueueConfig {
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(skip)]
    pub metadata: Meta,
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(transform = no_default)]
    pub spec: MultiKueueConfigSpec,
}

/// The workers and how their quota is treated.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MultiKueueConfigSpec {
    /// The names of MultiKueueClusters, each given once.
    #[serde(deserialize_with = "or_default")]
    #[schemars(length(min = 1, max = 20), inner(length(max = 256)), transform = atomic, transform = rules::unique)]
    pub clusters: Vec<String>,
    /// Automated derives the manager's quota from the workers'; Manual leaves it as written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quota_management: Option<MultiKueueConfigQuotaManagementMode>,
}

/// Who sets the manager's quota.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum MultiKueueConfigQuotaManagementMode {
    #[default]
    Manual,
    Automated,
}
