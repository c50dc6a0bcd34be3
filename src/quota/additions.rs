//! What a pod requests beyond its template. Operators and webhooks add containers as a pod is created, so
//! this shows only then. Of a resource for which the queue has no quota, an addition is free: the job did not
//! ask for it, and could otherwise never run.

use super::demand::{Environment, needed_pods, pod_as_created};
use super::limit_range::Limits;
use super::lists;
use super::pod::template_requests;
use super::transform::chargeable;
use crate::api::{
    AddedRequests, Admission, ClusterQueue, PodSet, PodSetAssignment, Quantity, RawJson, ResourceList,
    Workload, keys,
};
use crate::config::Config;

/// What `pod` adds, if the Workload's admission in `queue` does not cover that. Without a queue, every
/// resource counts.
pub fn added_to_pod(
    pod: &RawJson,
    (workload, pod_set): (&Workload, &PodSet),
    queue: Option<&ClusterQueue>,
    config: &Config,
) -> AddedRequests {
    let mut added = AddedRequests::default();
    let wanted = chargeable(template_requests(pod), &config.resources);
    note_uncharged(&mut added, wanted, (workload, pod_set), queue, config);
    added
}

/// The same for a manager's Workload, going by what a worker has found in the pods of its `copy` and what it
/// charges for them. It may charge devices under names of its own, so only standard resources are taken from that.
pub fn added_on_worker(
    workload: &Workload,
    copy: &Workload,
    queue: &ClusterQueue,
    config: &Config,
) -> AddedRequests {
    let (mut added, found) = (AddedRequests::default(), AddedRequests::of(&copy.metadata));
    let has_pods = |it: &&PodSet| workload.assignment(&it.name).is_some_and(|given| given.count != Some(0));
    for pod_set in workload.spec.pod_sets.iter().filter(has_pods) {
        let mut wanted = charge_of_one(copy, pod_set);
        wanted.retain(|name, _| is_standard(name));
        lists::merge(&mut wanted, &with_additions(pod_set, &found, config), Ord::max);
        note_uncharged(&mut added, wanted, (workload, pod_set), Some(queue), config);
    }
    added
}

/// Requests up to which a pod of the pod set is certainly charged: the template's, with the defaults that
/// the admission covers. Additions are left out, so that each start of a job gives it the same templates.
pub fn charged_requests(
    pod_set: &PodSet,
    given: &PodSetAssignment,
    env: &dyn Environment,
    config: &Config,
) -> ResourceList {
    let (mut requests, charged) = (template_requests(&pod_set.template), per_pod(given, pod_set));
    // A transformation's output says nothing about what a pod may request.
    let is_output =
        |name: &str| config.resources.transformations.iter().any(|it| it.outputs.contains_key(name));
    let as_created = pod_as_created(pod_set, env, &Limits::new(env.limit_ranges())).map(|pod| pod.requests());
    let is_covered = |(name, quantity): &(String, Quantity)| {
        !is_output(name) && charged.get(name).is_some_and(|held| quantity <= held)
    };
    requests.extend(as_created.unwrap_or_default().into_iter().filter(is_covered));
    requests
}

/// The Workload's admission, grown to cover its additions and every pod that it needs. `None` if that takes
/// a flavor which it was not given.
pub fn grown_admission(workload: &Workload, queue: &ClusterQueue, config: &Config) -> Option<Admission> {
    let (mut admission, added) = (workload.status.admission.clone()?, AddedRequests::of(&workload.metadata));
    for given in &mut admission.pod_set_assignments {
        let Some(pod_set) = workload.spec.pod_sets.iter().find(|it| it.name == given.name) else { continue };
        let (had, needed) = (given.count.unwrap_or(pod_set.count), needed_pods(workload, pod_set));
        // A partial admission, or an elastic job's gate, keeps further pods from running.
        let is_bound = pod_set.min_count.is_some() || workload.metadata.is_marked(keys::ELASTIC_JOB);
        let count = if is_bound { had } else { had.max(needed) };
        let mut wanted = with_additions(pod_set, &added, config);
        if count > had && had == 0 {
            return None;
        } else if count > had {
            lists::merge(&mut wanted, &per_pod(given, pod_set), Ord::max);
            given.count = Some(count);
        }
        for (name, quantity) in wanted {
            let Some(covered) = queue.resources_beside(&name) else { continue };
            let total = Quantity::from_amount(&name, quantity.amount(&name).saturating_mul(count.into()));
            if total > given.resource_usage.get(&name).copied().unwrap_or_default() {
                let flavor = covered.iter().find_map(|other| given.flavors.get(other))?.clone();
                given.flavors.entry(name.clone()).or_insert(flavor);
                given.resource_usage.insert(name, total);
            }
        }
    }
    Some(admission)
}

/// What one pod of the pod set requests of the resources that were added to.
pub(super) fn with_additions(pod_set: &PodSet, added: &AddedRequests, config: &Config) -> ResourceList {
    let Some(added) = added.in_pod_set(&pod_set.name) else { return ResourceList::new() };
    let mut requests = planned(pod_set, config);
    requests.retain(|name, _| added.contains_key(name));
    lists::add_all(&mut requests, added);
    requests
}

fn note_uncharged(
    added: &mut AddedRequests,
    mut wanted: ResourceList,
    (workload, pod_set): (&Workload, &PodSet),
    queue: Option<&ClusterQueue>,
    config: &Config,
) {
    let amount = |list: &ResourceList, name: &str| list.get(name).map_or(0, |it| it.amount(name));
    let charged = charge_of_one(workload, pod_set);
    wanted.retain(|name, quantity| {
        quantity.amount(name) > amount(&charged, name)
            && queue.is_none_or(|queue| queue.resources_beside(name).is_some())
    });
    let planned = if wanted.is_empty() { ResourceList::new() } else { planned(pod_set, config) };
    for (name, quantity) in wanted {
        let excess = quantity.amount(&name).saturating_sub(amount(&planned, &name));
        if excess > 0 {
            added.raise(&pod_set.name, &name, Quantity::from_amount(&name, excess));
        }
    }
}

fn planned(pod_set: &PodSet, config: &Config) -> ResourceList {
    chargeable(template_requests(&pod_set.template), &config.resources)
}

fn charge_of_one(workload: &Workload, pod_set: &PodSet) -> ResourceList {
    workload.assignment(&pod_set.name).map(|given| per_pod(given, pod_set)).unwrap_or_default()
}

fn per_pod(given: &PodSetAssignment, pod_set: &PodSet) -> ResourceList {
    let count = given.count.unwrap_or(pod_set.count).into();
    let share = |(name, total): (&String, &Quantity)| {
        Some((name.clone(), Quantity::from_amount(name, total.amount(name).checked_div(count)?)))
    };
    given.resource_usage.iter().filter_map(share).collect()
}

fn is_standard(resource: &str) -> bool {
    matches!(resource, "cpu" | "memory" | "ephemeral-storage") || resource.starts_with("hugepages-")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::quota::tests::decode;

    #[test]
    fn a_manager_has_nothing_to_charge_for_a_pod_set_without_pods() {
        let queue =
            decode(json!({"spec": {"resourceGroups": [{"coveredResources": ["cpu"], "flavors": []}]}}));
        for count in [0, 1] {
            let given = json!({"name": "main", "count": count, "resourceUsage": {"cpu": 0}});
            let workload: Workload = decode(json!({
                "metadata": {"annotations": {keys::ADDED_REQUESTS: r#"{"main":{"cpu":"1"}}"#}},
                "spec": {"podSets": [{"name": "main", "count": count, "template": {}}]},
                "status": {"admission": {"podSetAssignments": [given]}},
            }));
            assert_eq!(
                added_on_worker(&workload, &workload, &queue, &Config::default()).is_empty(),
                count == 0
            );
        }
    }
}
