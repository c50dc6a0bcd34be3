//! Following the copy of a StatefulSet or a LeaderWorkerSet, whose Pods are made on the worker.

use serde_json::json;

use super::view::WorkloadView;
use crate::api::patch::{JsonPath, annotation_path};
use crate::api::{Key, Plan, Request, Resource, keys};
use crate::jobs::{self, Job, Progress, set};

impl WorkloadView<'_> {
    /// Of this Workload's group. The manager may lack its Pods, or the controller that would make them.
    pub fn progress_of_group(&self, host: &str, copy: &Job) -> Progress {
        let (meta, json) = (&self.workload.metadata, copy.to_value());
        let group = meta.annotation(keys::COMPONENT_INDEX).and_then(|text| text.parse().ok()).unwrap_or(0);
        let is_ready = |place| {
            let name = set::kind_of(copy).map(|kind| kind.pod_name(&json, group, place));
            let pod = name.and_then(|name| self.running_pod(host, &Key::new(&meta.namespace, &name)));
            pod.is_some_and(|pod| pod.progress.has_all_pods_ready)
        };
        Progress { has_all_pods_ready: (0..self.workload.pod_count()).all(is_ready), ..Progress::default() }
    }

    /// The manager's controller makes the set's status from the Pods that it has made.
    pub fn mirror_pods_of_set(&self, host: &str, plan: &mut Plan) {
        let readiness = |pod: &Job| is_running(pod).then_some(pod.progress.has_all_pods_ready);
        for pod in self.shown() {
            let namesake = self.running_pod(host, &pod.metadata.key());
            if readiness(pod) != namesake.and_then(readiness) {
                plan.requests.extend(pod.edit_status(|json| match namesake {
                    Some(namesake) => jobs::glimpsed_status(json, &namesake.to_value()),
                    None => pod.kind.stopped_status(json, self.context.now),
                }));
            }
        }
    }

    /// Tells the queueing side how many extra groups the copy's rollout needs Workloads for.
    pub fn record_surge(&self, copy: &Job) -> Option<Request> {
        let surge = copy.progress.surge;
        let set = self.job().filter(|set| self.context.config.is_queueing && set.remote_surge() != surge)?;
        let mut patch = json!({"metadata": {"annotations": {keys::SURGE: null}}});
        if surge > 0 {
            patch.put(&annotation_path(keys::SURGE), surge.to_string());
        }
        Some(Request::patch(set.resource(), &set.metadata, patch))
    }

    fn running_pod(&self, host: &str, key: &Key) -> Option<&Job> {
        let pod = self.fleet.get(host)?.store.job(Resource::POD, key);
        pod.filter(|pod| is_running(pod) && !pod.metadata.is_deleting())
    }
}

fn is_running(pod: &Job) -> bool {
    pod.pod.as_deref().is_some_and(jobs::PodFacts::is_running)
}
