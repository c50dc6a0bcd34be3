//! The part of a pod template that quota depends on, and what such a pod requests.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::constraints::Affinity;
use super::lists;
use crate::api::{PodRequests, PodResourceClaim, RawJson, ResourceList, Toleration, or_default};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Template {
    #[serde(deserialize_with = "or_default")]
    spec: Pod,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Pod {
    #[serde(deserialize_with = "or_default")]
    pub init_containers: Vec<Container>,
    #[serde(deserialize_with = "or_default")]
    pub containers: Vec<Container>,
    pub resources: Option<Requirements>,
    #[serde(deserialize_with = "or_default")]
    pub overhead: ResourceList,
    pub runtime_class_name: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub resource_claims: Vec<PodResourceClaim>,
    #[serde(deserialize_with = "or_default")]
    scheduling_group: SchedulingGroup,
    #[serde(deserialize_with = "or_default")]
    pub node_selector: BTreeMap<String, String>,
    #[serde(deserialize_with = "or_default")]
    pub affinity: Affinity,
    #[serde(deserialize_with = "or_default")]
    pub tolerations: Vec<Toleration>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    #[serde(deserialize_with = "or_default")]
    pub resources: Requirements,
    restart_policy: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Requirements {
    #[serde(deserialize_with = "or_default")]
    pub requests: ResourceList,
    #[serde(deserialize_with = "or_default")]
    pub limits: ResourceList,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SchedulingGroup {
    pod_group_name: Option<String>,
}

/// What all of a pod set's pods ask for, before any default or transformation.
pub fn pod_requests(pod_set: &crate::api::PodSet) -> ResourceList {
    let count = crate::api::Quantity::from_units(pod_set.count.into());
    let requests = template_requests(&pod_set.template).into_iter();
    requests.map(|(resource, amount)| (resource, amount.saturating_mul(count))).collect()
}

/// The same for one pod, or a pod of one template.
pub(super) fn template_requests(template: &RawJson) -> ResourceList {
    let mut pod = Pod::from_template(template).unwrap_or_default();
    pod.use_limits_as_missing_requests();
    pod.requests()
}

/// What an existing pod takes on its node.
pub fn requests_of_pod(pod: &serde_json::Value) -> serde_json::Result<PodRequests> {
    Ok(PodRequests::of(&Template::deserialize(pod)?.spec.requests()))
}

impl Pod {
    pub fn from_template(template: &RawJson) -> serde_json::Result<Pod> {
        Ok(template.parse::<Template>()?.spec)
    }

    pub fn group_name(&self) -> Option<&str> {
        self.scheduling_group.pod_group_name.as_deref()
    }

    /// Each container's requirements, with the list that it is in and its index there.
    pub fn container_requirements(&self) -> impl Iterator<Item = (&'static str, usize, &Requirements)> {
        [("initContainers", &self.init_containers), ("containers", &self.containers)].into_iter().flat_map(
            |(list, containers)| {
                containers
                    .iter()
                    .enumerate()
                    .map(move |(index, container)| (list, index, &container.resources))
            },
        )
    }

    pub fn use_limits_as_missing_requests(&mut self) {
        let containers = self.init_containers.iter_mut().chain(&mut self.containers);
        for resources in containers.map(|container| &mut container.resources).chain(&mut self.resources) {
            lists::fill_missing(&mut resources.requests, &resources.limits);
        }
    }

    /// The most that the pod needs at any moment of its life.
    pub fn requests(&self) -> ResourceList {
        let (mut running, mut peak) = (ResourceList::new(), ResourceList::new());
        for container in &self.init_containers {
            if container.restart_policy.as_deref() == Some("Always") {
                lists::add_all(&mut running, &container.resources.requests);
            } else {
                let mut with_sidecars = running.clone();
                lists::add_all(&mut with_sidecars, &container.resources.requests);
                lists::merge(&mut peak, &with_sidecars, Ord::max);
            }
        }
        for container in &self.containers {
            lists::add_all(&mut running, &container.resources.requests);
        }
        lists::merge(&mut running, &peak, Ord::max);
        for (name, &quantity) in self.resources.iter().flat_map(|resources| &resources.requests) {
            if name == "cpu" || name == "memory" || name.starts_with("hugepages-") {
                running.insert(name.clone(), quantity);
            }
        }
        lists::add_all(&mut running, &self.overhead);
        running
    }
}
