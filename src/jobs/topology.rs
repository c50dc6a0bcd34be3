//! The topology annotations of a job's pods.

use serde_json::Value;

use super::PodSetSource;
use crate::api::patch::{JsonPath, annotation, annotation_path};
use crate::api::{PodSetTopologyRequest, keys};

/// The annotations of which any is a request.
pub const REQUESTS: [&str; 5] = [
    keys::REQUIRED_TOPOLOGY,
    keys::PREFERRED_TOPOLOGY,
    keys::UNCONSTRAINED_TOPOLOGY,
    keys::SLICE_TOPOLOGY,
    keys::SLICE_LAYERS,
];

impl PodSetSource {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        annotation(self.annotated.as_ref().unwrap_or(&self.template), key)
    }

    /// What cannot be read counts as absent. The webhook refuses it.
    pub fn topology_request(&self) -> Option<Box<PodSetTopologyRequest>> {
        let text = |key| self.annotation(key).map(str::to_owned);
        let layers = self.annotation(keys::SLICE_LAYERS).and_then(|text| serde_json::from_str(text).ok());
        let slices =
            text(keys::SLICE_TOPOLOGY).zip(self.annotation(keys::SLICE_SIZE).and_then(|it| it.parse().ok()));
        let (required, slices) = (text(keys::REQUIRED_TOPOLOGY), slices.filter(|_| layers.is_none()));
        let preferred = text(keys::PREFERRED_TOPOLOGY).filter(|_| required.is_none());
        let has_level = required.is_some() || preferred.is_some();
        let (pod_set_slice_required_topology, pod_set_slice_size) = slices.unzip();
        let (sub_group_index_label, sub_group_count) = self.sub_groups.clone().unzip();
        let request = PodSetTopologyRequest {
            required,
            preferred,
            unconstrained: self
                .annotation(keys::UNCONSTRAINED_TOPOLOGY)
                .filter(|_| !has_level)
                .and_then(go_boolean),
            pod_index_label: self.index_label.clone(),
            sub_group_index_label,
            sub_group_count,
            pod_set_group_name: text(keys::POD_SET_GROUP).filter(|_| has_level),
            pod_set_slice_required_topology,
            pod_set_slice_size,
            podset_slice_required_topology_constraints: layers.unwrap_or_default(),
        };
        (request != PodSetTopologyRequest::default()).then(|| request.into())
    }
}

/// For workers whose indexes start at 1, as another pod has 0. In a group, that follows from its leader.
pub(super) fn offset_indexes(job: &mut Value, template: &str) {
    if annotation(job.at(template), keys::POD_SET_GROUP).is_none() && job.at(template).is_object() {
        job.put(&format!("{template}{}", annotation_path(keys::INDEX_OFFSET)), "1");
    }
}

/// As Go reads one.
pub fn go_boolean(text: &str) -> Option<bool> {
    match text {
        "true" | "True" | "TRUE" | "t" | "T" | "1" => Some(true),
        "false" | "False" | "FALSE" | "f" | "F" | "0" => Some(false),
        _ => None,
    }
}
