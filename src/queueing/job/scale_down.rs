//! The quota of an elastic job's pods that are no longer wanted is held until they are gone. A job's status
//! cannot tell: it counts all pod sets together, and counts a pod on a failed node for ever.

use serde_json::Value;

use crate::api::{Plan, Site, Workload};
use crate::jobs::Job;
use crate::store::{Context, PodSearch, Pods};

/// The pod sets that the job has scaled down, and that may still have more pods than it wants. `search` is
/// kept for only as long as each decision needs it.
pub fn draining_pod_sets(
    context: Context,
    job: &Job,
    workloads: &[&Workload],
    search: &mut Option<PodSearch>,
    plan: &mut Plan,
) -> Vec<String> {
    let earlier = search.take();
    let is_current = |it: &&&Workload| it.status.has_quota() && !it.status.is_finished();
    let slices = || workloads.iter().filter(is_current);
    // A manager lowers its copies' Workloads itself.
    let Some(slice) = slices().next().filter(|_| job.prebuilt_workload().is_none()) else {
        return Vec::new();
    };
    let mut wanted = job.pod_set_sources(&job.to_value(), &Value::Null);
    let is_within_total = job.has_no_more_pods_than(wanted.iter().map(|it| it.count));
    wanted.retain(|it| {
        slices()
            .flat_map(|slice| &slice.spec.pod_sets)
            .any(|held| held.name == it.name && held.count > it.count)
    });
    let site = match slices().find_map(|slice| slice.status.cluster_name.as_deref()) {
        Some(worker) => Some(Site::Worker(worker.into())),
        None => Some(Site::Local).filter(|_| !job.is_federated),
    };
    let Some(site) = site.filter(|_| !wanted.is_empty()) else { return Vec::new() };
    let search =
        search.insert(earlier.unwrap_or_else(|| PodSearch::of_workload(&slice.metadata, context.now)));
    search.hold_for(job.metadata.generation, context.now);
    let answer = search.ask(site, &job.metadata.namespace, context.now, plan);
    wanted.retain(|it| match answer {
        None => true,
        Some(Pods::Unknown | Pods::Gone) => !is_within_total,
        Some(_) => search.count(&it.name) > it.count,
    });
    wanted.into_iter().map(|it| it.name).collect()
}
