//! What a Workload's pod sets may hold, and what its status may say of them.

use serde::Deserialize;
use serde_json::Value;

use super::faults::{Faults, refuse_new};
use crate::api::patch::JsonPath;
use crate::api::{PodSetAssignment, PodSetUpdate, Quantity, Workload, keys};

const UNKNOWN: &str = "must name a pod set";

pub fn validate_contents(old: Option<&Workload>, new: &Workload) -> Result<(), String> {
    refuse_new(old, new, |workload, faults| {
        let Workload { metadata, spec, status } = workload;
        for (index, pod_set) in spec.pod_sets.iter().enumerate() {
            check_template(&format!("spec.podSets[{index}].template"), &pod_set.template.to_value(), faults);
            if let Some(request) = &pod_set.topology_request {
                super::topology::check_request(
                    &format!("spec.podSets[{index}].topologyRequest"),
                    request,
                    faults,
                );
            }
            let is_elastic_in_part = pod_set.min_count.is_some() && metadata.is_marked(keys::ELASTIC_JOB);
            faults.require(!is_elastic_in_part, "spec.podSets", "an elastic job cannot be admitted in part");
        }
        let is_whole = !status.conditions.is_true(keys::QUOTA_RESERVED) || status.admission.is_some();
        faults.require(is_whole, "status.admission", "required when QuotaReserved is true");
        let assignments = status.admission.iter().flat_map(|admission| &admission.pod_set_assignments);
        for (index, assignment) in assignments.enumerate() {
            let path = format!("status.admission.podSetAssignments[{index}]");
            check_assignment(&path, assignment, workload, faults);
        }
        for check in &status.admission_checks {
            for (index, update) in check.pod_set_updates.iter().enumerate() {
                // By name, so that a stored fault is still the same one after checks have come or gone.
                let path = format!("status.admissionChecks[{}].podSetUpdates[{index}]", check.name);
                check_update(&path, update, workload, faults);
            }
        }
    })
}

fn check_template(path: &str, template: &Value, faults: &mut Faults) {
    for (key, value) in members(template.at("/metadata/labels")) {
        faults.label(format_args!("{path}.metadata.labels"), key, value.as_str().unwrap_or_default());
    }
    for (key, _) in members(template.at("/metadata/annotations")) {
        faults.annotation(format_args!("{path}.metadata.annotations"), key);
    }
    check_resources(&format!("{path}.spec"), template.at("/spec"), faults);
    for list in ["initContainers", "containers"] {
        for (index, container) in template.items(&format!("/spec/{list}")).iter().enumerate() {
            check_resources(&format!("{path}.spec.{list}[{index}]"), container, faults);
        }
    }
}

fn check_resources(path: &str, holder: &Value, faults: &mut Faults) {
    for list in ["requests", "limits"] {
        for (name, amount) in members(holder.at(&format!("/resources/{list}"))) {
            let path = format_args!("{path}.resources.{list}[{name}]");
            faults.require(name != "pods", path, "the name is reserved for counting pods");
            Quantity::deserialize(amount).into_iter().for_each(|amount| faults.amount(path, amount));
        }
    }
}

fn check_assignment(path: &str, assignment: &PodSetAssignment, workload: &Workload, faults: &mut Faults) {
    let pod_set = workload.spec.pod_sets.iter().find(|pod_set| pod_set.name == assignment.name);
    faults.require(pod_set.is_some(), format_args!("{path}.name"), UNKNOWN);
    // A PodGroup's claims are charged once for all its pods.
    let is_per_pod = pod_set.is_some_and(|pod_set| !pod_set.template.mentions("podGroupName"));
    let Some(count) = assignment.count.filter(|count| is_per_pod && *count > 0) else { return };
    for (resource, total) in &assignment.resource_usage {
        let (path, why) =
            (format_args!("{path}.resourceUsage[{resource}]"), "must be a multiple of the count");
        faults.require(total.amount(resource) % i64::from(count) == 0, path, why);
    }
}

fn check_update(path: &str, update: &PodSetUpdate, workload: &Workload, faults: &mut Faults) {
    let is_known = workload.spec.pod_sets.iter().any(|pod_set| pod_set.name == update.name);
    faults.require(is_known, format_args!("{path}.name"), UNKNOWN);
    for (field, labels) in [("labels", &update.labels), ("nodeSelector", &update.node_selector)] {
        labels.iter().for_each(|(key, value)| faults.label(format_args!("{path}.{field}"), key, value));
    }
    update.annotations.keys().for_each(|key| faults.annotation(format_args!("{path}.annotations"), key));
    faults.tolerations(path, &update.tolerations);
}

fn members(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn workload(template: Value, status: Value) -> Workload {
        let pod_sets = json!([{"count": 3, "template": template}]);
        serde_json::from_value(json!({"spec": {"podSets": pod_sets}, "status": status})).unwrap()
    }

    #[test]
    fn each_fault_is_refused_with_its_field_unless_it_is_stored_already() {
        let pod = |template| workload(template, json!({}));
        let status = |status| workload(json!({}), status);
        let assigned = |assignment| status(json!({"admission": {"podSetAssignments": [assignment]}}));
        let time = "2026-01-01T00:00:00Z";
        let updated = |update| {
            let check = json!({"name": "c", "state": "Ready", "message": "", "lastTransitionTime": time, "podSetUpdates": [update]});
            status(json!({"admissionChecks": [check]}))
        };
        let reserved = json!({"type": "QuotaReserved", "status": "True", "reason": "R", "message": "", "lastTransitionTime": time});
        let mut elastic = pod(json!({}));
        elastic.metadata.annotations.insert(keys::ELASTIC_JOB.into(), "true".into());
        elastic.spec.pod_sets[0].min_count = Some(1);
        for (faulty, field) in [
            (pod(json!({"metadata": {"labels": {"a": "b c"}}})), "podSets[0].template.metadata.labels:"),
            (pod(json!({"metadata": {"annotations": {"a b": ""}}})), "template.metadata.annotations:"),
            (
                pod(json!({"spec": {"resources": {"requests": {"cpu": "-1"}}}})),
                "spec.resources.requests[cpu]:",
            ),
            (pod(json!({"spec": {"containers": [{"resources": {"limits": {"pods": 1}}}]}})), "limits[pods]:"),
            (
                pod(json!({"spec": {"initContainers": [{"resources": {"limits": {"a": -1}}}]}})),
                "initContainers[0]",
            ),
            (elastic, "spec.podSets:"),
            (status(json!({"conditions": [reserved]})), "status.admission:"),
            (assigned(json!({"name": "other"})), "podSetAssignments[0].name:"),
            (assigned(json!({"count": 3, "resourceUsage": {"cpu": 1}})), "resourceUsage[cpu]:"),
            (updated(json!({"name": "other"})), "podSetUpdates[0].name:"),
            (updated(json!({"name": "main", "labels": {"a": "@"}})), "podSetUpdates[0].labels:"),
            (updated(json!({"name": "main", "nodeSelector": {"@": "a"}})), "podSetUpdates[0].nodeSelector:"),
            (updated(json!({"name": "main", "annotations": {"@": "a"}})), "podSetUpdates[0].annotations:"),
            (updated(json!({"name": "main", "tolerations": [{"key": "@"}]})), "tolerations[0].key:"),
        ] {
            for old in [None, Some(&pod(json!({})))] {
                let why = validate_contents(old, &faulty).unwrap_err();
                assert!(why.contains(field), "{field} {why}");
            }
            assert_eq!(validate_contents(Some(&faulty), &faulty), Ok(()));
        }
    }

    #[test]
    fn a_shared_claim_need_not_divide_among_the_pods() {
        let assignment = json!({"count": 3, "resourceUsage": {"gpu": 2}});
        let template = json!({"spec": {"schedulingGroup": {"podGroupName": "group"}}});
        let sharing = workload(template, json!({"admission": {"podSetAssignments": [assignment]}}));
        assert_eq!(validate_contents(None, &sharing), Ok(()));
    }
}
