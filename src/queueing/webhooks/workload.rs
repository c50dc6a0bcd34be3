//! What other writers may not do to a Workload, beyond what its schema forbids.

use super::require;
use crate::api::patch::JsonPath;
use crate::api::{Admission, CheckState, PodSet, Workload, keys};

pub fn validate_workload(old: Option<&Workload>, new: &Workload) -> Result<(), String> {
    let (spec, status) = (&new.spec, &new.status);
    super::pod_sets::validate_contents(old, new)?;
    for idle in &status.reclaimable_pods {
        require(
            spec.pod_sets.iter().any(|pod_set| pod_set.name == idle.name && idle.count <= pod_set.count),
            || {
                format!(
                    "status.reclaimablePods: {:?} must name a pod set and not exceed its count",
                    idle.name
                )
            },
        )?;
    }
    if old.is_none_or(|old| old.spec.pod_sets != spec.pod_sets) {
        validate_pod_sets(&spec.pod_sets)?;
    }
    old.map_or(Ok(()), |old| validate_update(old, new))
}

fn validate_pod_sets(pod_sets: &[PodSet]) -> Result<(), String> {
    require(pod_sets.iter().filter(|pod_set| pod_set.min_count.is_some()).count() <= 1, || {
        "spec.podSets: at most one podSet can use minCount".into()
    })?;
    pod_sets.iter().try_for_each(|pod_set| {
        require(!pod_set.template.to_value().items("/spec/containers").is_empty(), || {
            format!("spec.podSets[{}].template.spec.containers: required", pod_set.name)
        })
    })
}

fn validate_update(old: &Workload, new: &Workload) -> Result<(), String> {
    let (before, after) = (&old.status, &new.status);
    if before.has_quota() && after.has_quota() {
        require(old.spec.pod_sets == new.spec.pod_sets || is_scaled_down(old, new), || {
            "spec.podSets: field is immutable while quota is reserved".into()
        })?;
        require(
            before.admission.clone().map(without_topology) == after.admission.clone().map(without_topology),
            || "status.admission: field is immutable".into(),
        )?;
        // An elastic job that is scaled down has fewer pods to leave idle.
        for held in before.reclaimable_pods.iter().filter(|_| !new.metadata.is_marked(keys::ELASTIC_JOB)) {
            require(
                after.reclaimable_pods.iter().any(|idle| idle.name == held.name && idle.count >= held.count),
                || {
                    format!(
                        "status.reclaimablePods: the count of {:?} cannot fall while quota is reserved",
                        held.name
                    )
                },
            )?;
        }
    }
    for check in before.checks_in(CheckState::Ready) {
        let later = after.check(&check.name).filter(|later| later.state == CheckState::Ready);
        require(later.is_none_or(|later| later.pod_set_updates == check.pod_set_updates), || {
            format!("status.admissionChecks[{}].podSetUpdates: field is immutable while Ready", check.name)
        })?;
    }
    let is_successor = new.metadata.annotation(keys::REPLACEMENT_FOR).is_some();
    let assigned = after.cluster_name.as_ref().filter(|_| before.cluster_name.is_none() && !is_successor);
    require(assigned.is_none_or(|name| before.nominated_cluster_names.contains(name)), || {
        "status.clusterName: when setting clusterName it must be one of the nominatedClusterNames".into()
    })
}

fn is_scaled_down(old: &Workload, new: &Workload) -> bool {
    let (before, after) = (&old.spec.pod_sets, &new.spec.pod_sets);
    let is_fewer = |(was, is): (&PodSet, &PodSet)| {
        is.count <= was.count && *was == PodSet { count: was.count, ..is.clone() }
    };
    new.metadata.is_marked(keys::ELASTIC_JOB)
        && before.len() == after.len()
        && before.iter().zip(after).all(is_fewer)
}

fn without_topology(mut admission: Admission) -> Admission {
    for assignment in &mut admission.pod_set_assignments {
        (assignment.topology_assignment, assignment.delayed_topology_request) = (None, None);
    }
    admission
}
