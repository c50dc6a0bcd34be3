//! The Kubernetes kinds that affect what a pod is charged, cut down to the fields that do.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::decode::or_default;
use super::{Document, Key, Meta, RawJson, Resource, ResourceList, Toleration};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct LimitRange {
    pub metadata: Meta,
    pub spec: LimitRangeSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct LimitRangeSpec {
    #[serde(deserialize_with = "or_default")]
    pub limits: Vec<LimitRangeItem>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LimitRangeItem {
    #[serde(rename = "type")]
    pub applies_to: String,
    pub max: ResourceList,
    pub min: ResourceList,
    pub default: ResourceList,
    pub default_request: ResourceList,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct RuntimeClass {
    pub metadata: Meta,
    pub overhead: Overhead,
    #[serde(deserialize_with = "or_default")]
    pub scheduling: Scheduling,
}

/// What the API server adds to each pod of a RuntimeClass.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Scheduling {
    pub node_selector: BTreeMap<String, String>,
    pub tolerations: Vec<Toleration>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Overhead {
    pub pod_fixed: ResourceList,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "Document")]
pub struct ResourceClaimTemplate {
    pub metadata: Meta,
    pub spec: ResourceClaimTemplateSpec,
    /// Kept so that a copy carries all of it.
    pub whole_spec: RawJson,
}

impl TryFrom<Document> for ResourceClaimTemplate {
    type Error = serde_json::Error;

    fn try_from(Document { metadata, spec }: Document) -> Result<Self, Self::Error> {
        Ok(Self { metadata, spec: spec.parse()?, whole_spec: spec })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ResourceClaimTemplateSpec {
    pub spec: ResourceClaimSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ResourceClaimSpec {
    pub devices: DeviceClaim,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct DeviceClaim {
    #[serde(deserialize_with = "or_default")]
    pub requests: Vec<DeviceRequest>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct DeviceRequest {
    pub name: String,
    /// Absent when the request uses `firstAvailable`.
    pub exactly: Option<ExactDeviceRequest>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ExactDeviceRequest {
    pub device_class_name: String,
    pub allocation_mode: Option<String>,
    pub count: Option<i64>,
    pub admin_access: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct DeviceClass {
    pub metadata: Meta,
    pub spec: DeviceClassSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeviceClassSpec {
    pub extended_resource_name: Option<String>,
}

/// The `scheduling.k8s.io` kind.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct PodGroup {
    pub metadata: Meta,
    pub spec: PodGroupSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodGroupSpec {
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub resource_claims: Vec<PodResourceClaim>,
    /// Kept so that a copy carries it.
    #[serde(flatten)]
    pub rest: BTreeMap<String, Value>,
}

impl PodGroup {
    /// The scheduling Workload that it was made from, and the templates of its claims.
    pub fn scheduling_objects(&self) -> impl Iterator<Item = (Resource, Key)> {
        let parent = self
            .spec
            .rest
            .get("podGroupTemplateRef")
            .and_then(|parent| parent.pointer("/workload/workloadName")?.as_str());
        let templates = self
            .spec
            .resource_claims
            .iter()
            .filter_map(|claim| claim.resource_claim_template_name.as_deref());
        let named = parent.map(|name| (Resource::SCHEDULING_WORKLOAD, name)).into_iter();
        let named = named.chain(templates.map(|name| (Resource::CLAIM_TEMPLATE, name)));
        named.map(|(resource, name)| (resource, Key::new(&self.metadata.namespace, name)))
    }
}

/// An entry of a pod's or a PodGroup's `resourceClaims`. Equal entries are one shared claim.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodResourceClaim {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_claim_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_claim_template_name: Option<String>,
}
