//! The cluster autoscaler's ProvisioningRequest, cut down to what the check writes and reads.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::decode::or_default;
use super::{Conditions, Meta};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ProvisioningRequest {
    pub metadata: Meta,
    pub spec: ProvisioningRequestSpec,
    #[serde(deserialize_with = "or_default")]
    pub status: ProvisioningRequestStatus,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ProvisioningRequestSpec {
    pub provisioning_class_name: String,
    #[serde(deserialize_with = "or_default")]
    pub parameters: BTreeMap<String, String>,
    #[serde(deserialize_with = "or_default")]
    pub pod_sets: Vec<RequestedPods>,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RequestedPods {
    pub pod_template_ref: PodTemplateReference,
    pub count: i32,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PodTemplateReference {
    pub name: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ProvisioningRequestStatus {
    #[serde(deserialize_with = "or_default")]
    pub conditions: Conditions,
    #[serde(deserialize_with = "or_default")]
    pub provisioning_class_details: BTreeMap<String, String>,
}
