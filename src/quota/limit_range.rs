//! A namespace's LimitRanges: the defaults they give a pod, and the bounds they set on it.
//!
//! A pod that breaks a bound would be refused on creation, so its Workload must not take quota.

use super::lists;
use super::pod::{Pod, Requirements};
use crate::api::{LimitRange, LimitRangeItem, ResourceList};

/// All LimitRanges as one: the tightest bounds, and the first default for each resource.
#[derive(Default)]
pub struct Limits {
    container: LimitRangeItem,
    pod: LimitRangeItem,
}

impl Limits {
    pub fn new(mut ranges: Vec<&LimitRange>) -> Self {
        ranges.sort_by_key(|range| &range.metadata.name);
        let mut limits = Limits::default();
        for item in ranges.iter().flat_map(|range| &range.spec.limits) {
            let summary = match item.applies_to.as_str() {
                "Container" => &mut limits.container,
                "Pod" => &mut limits.pod,
                _ => continue,
            };
            lists::merge(&mut summary.max, &item.max, Ord::min);
            lists::merge(&mut summary.min, &item.min, Ord::max);
            lists::fill_missing(&mut summary.default, &item.default);
            lists::fill_missing(&mut summary.default_request, &item.default_request);
        }
        limits
    }

    pub fn apply_defaults(&self, pod: &mut Pod) {
        let apply = |resources: &mut Requirements, item: &LimitRangeItem| {
            lists::fill_missing(&mut resources.limits, &item.default);
            lists::fill_missing(&mut resources.requests, &item.default_request);
        };
        for container in pod.init_containers.iter_mut().chain(&mut pod.containers) {
            apply(&mut container.resources, &self.container);
        }
        if let Some(resources) = &mut pod.resources {
            apply(resources, &self.pod);
        }
    }

    /// The first bound that the pod breaks, as a path below the pod's spec and a cause.
    pub fn violation(&self, pod: &Pod) -> Option<String> {
        let in_container = pod.container_requirements().find_map(|(list, index, resources)| {
            // No request is above its limit, and each limit has a request.
            let mut highest = resources.limits.clone();
            lists::fill_missing(&mut highest, &resources.requests);
            let cause = out_of_range(&resources.requests, &highest, &self.container)?;
            Some(format!(".{list}[{index}]: {cause}"))
        });
        in_container.or_else(|| {
            let requests = pod.requests();
            out_of_range(&requests, &requests, &self.pod).map(|cause| format!(": {cause}"))
        })
    }
}

/// The first request that is above its own limit, in the form of [`Limits::violation`].
pub fn request_above_limit(pod: &Pod) -> Option<String> {
    let check = |resources: &Requirements| {
        invalid(lists::exceeding(&resources.requests, &resources.limits), "must not exceed its limits")
    };
    pod.container_requirements()
        .find_map(|(list, index, resources)| Some(format!(".{list}[{index}]: {}", check(resources)?)))
        .or_else(|| Some(format!(".resources: {}", check(pod.resources.as_ref()?)?)))
}

fn out_of_range(lowest: &ResourceList, highest: &ResourceList, range: &LimitRangeItem) -> Option<String> {
    invalid(lists::exceeding(highest, &range.max), "must not be above the limitRange max")
        .or_else(|| invalid(lists::exceeding(&range.min, lowest), "must not be below the limitRange min"))
}

fn invalid(resources: Vec<&str>, rule: &str) -> Option<String> {
    (!resources.is_empty()).then(|| format!("Invalid value: {resources:?}: requests {rule}"))
}
