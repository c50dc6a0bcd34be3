//! A job's pod sets, and whether a Workload still describes them.

use serde::Deserialize;
use serde_json::{Value, json};

use super::template::{self, INJECTED, TOLERATIONS};
use super::{Job, Slot};
use crate::api::patch::{JsonPath, annotation_path};
use crate::api::{PodSet, PodSetTopologyRequest, RawJson, ResourceList, Workload};

/// How a Workload compares with its job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Same,
    /// The same pods, but with other labels, annotations, selectors, affinity or gates.
    Retargeted,
    Different,
}

pub fn pod_sets(job: &Job, json: &Value) -> Vec<PodSet> {
    let pod_set = |slot: Slot| {
        let template = plain_template(job, json, &slot);
        PodSet {
            topology_request: topology_request(&template, &slot),
            template: RawJson::from(&template),
            name: slot.name,
            count: slot.count,
            min_count: slot.min_count,
            ..PodSet::default()
        }
    };
    job.kind.slots(json).into_iter().map(pod_set).collect()
}

impl Job {
    pub fn fit(&self, json: &Value, workload: &Workload, partial_admission: bool) -> Fit {
        let (slots, pod_sets) = (self.kind.slots(json), &workload.spec.pod_sets);
        if slots.len() != pod_sets.len()
            || self.max_execution_seconds() != workload.spec.maximum_execution_time_seconds
        {
            return Fit::Different;
        }
        // A running job's templates hold what admission added, and its size may have been lowered.
        let is_injected = workload.status.is_admitted() || !self.is_suspended;
        let fit = |(slot, pod_set): (&Slot, &PodSet)| {
            let assignments =
                workload.status.admission.iter().flat_map(|admission| &admission.pod_set_assignments);
            let granted =
                assignments.filter(|given| given.name == pod_set.name).find_map(|given| given.count);
            let is_same_size =
                slot.count == pod_set.count || (pod_set.min_count.is_some() && Some(slot.count) == granted);
            let (ours, theirs) = (plain_template(self, json, slot), pod_set.template.to_value());
            let agree = |path: &str| is_equivalent(ours.at(path), theirs.at(path));
            if !is_same_size
                || slot.min_count.filter(|_| partial_admission) != pod_set.min_count
                || !["/spec/containers", "/spec/initContainers"]
                    .iter()
                    .all(|path| same_containers(ours.items(path), theirs.items(path)))
                || (!is_injected && !agree(TOLERATIONS))
            {
                Fit::Different
            } else if is_injected || INJECTED.into_iter().chain(["/spec/affinity"]).all(agree) {
                Fit::Same
            } else {
                Fit::Retargeted
            }
        };
        slots.iter().zip(pod_sets).map(fit).max().unwrap_or(Fit::Same)
    }

    /// Takes out of `json` all that admission put there.
    pub fn restore(&self, json: &mut Value, workload: &Workload) {
        let generated = self.kind.generated_labels(json);
        for (slot, pod_set) in self.kind.slots(json).into_iter().zip(&workload.spec.pod_sets) {
            if let Some(template) = json.pointer_mut(&slot.template) {
                template::restore(template, &pod_set.template.to_value(), generated);
            }
            if pod_set.min_count.is_some() {
                json.put(&slot.size, pod_set.count);
            }
        }
    }
}

fn plain_template(job: &Job, json: &Value, slot: &Slot) -> Value {
    let mut template = json.at(&slot.template).clone();
    template::drop_labels(&mut template, job.kind.generated_labels(json));
    template::drop_shadowed_env(&mut template);
    template.put("/metadata/creationTimestamp", Value::Null);
    template
}

fn topology_request(template: &Value, slot: &Slot) -> Option<Box<PodSetTopologyRequest>> {
    let annotation = |name: &str| template.text(&annotation_path(&format!("kueue.x-k8s.io/podset-{name}")));
    let decoded = |name: &str| annotation(name).and_then(|text| serde_json::from_str::<Value>(text).ok());
    let mut request = json!({});
    request.put("/required", annotation("required-topology"));
    request.put("/preferred", annotation("preferred-topology"));
    request.put("/unconstrained", decoded("unconstrained-topology").filter(Value::is_boolean));
    request.put("/podSetGroupName", annotation("group-name"));
    request.put("/podSetSliceRequiredTopology", annotation("slice-required-topology"));
    request.put("/podSetSliceSize", decoded("slice-size").filter(Value::is_i64));
    request.put("/podsetSliceRequiredTopologyConstraints", decoded("slice-required-topology-constraints"));
    request.put("/podIndexLabel", slot.index_label);
    Box::deserialize(&request).ok().filter(|_| request != json!({}))
}

/// What quota depends on must be equal. For the rest the job may have fields that the Workload
/// lacks, since stock Kueue's CRD prunes those of a newer Kubernetes.
fn same_containers(ours: &[Value], theirs: &[Value]) -> bool {
    let same = |(ours, theirs): (&Value, &Value)| {
        let amounts =
            |container: &Value, path| ResourceList::deserialize(container.at(path)).unwrap_or_default();
        let mut members = theirs.as_object().into_iter().flatten().filter(|(name, _)| *name != "resources");
        ["/resources/requests", "/resources/limits"]
            .iter()
            .all(|path| amounts(ours, path) == amounts(theirs, path))
            && ours.at("/restartPolicy") == theirs.at("/restartPolicy")
            && members.all(|(name, value)| contains(ours.get(name).unwrap_or(&Value::Null), value))
    };
    ours.len() == theirs.len() && ours.iter().zip(theirs).all(same)
}

fn is_equivalent(one: &Value, other: &Value) -> bool {
    contains(one, other) && contains(other, one)
}

/// Absent and empty are the same here, as they are after a round trip through Go.
fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (_, Value::Null) => true,
        (_, Value::Object(members)) => {
            members.iter().all(|(name, value)| contains(whole.get(name).unwrap_or(&Value::Null), value))
        }
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() == part.len() && whole.iter().zip(part).all(|(whole, part)| contains(whole, part))
        }
        (Value::Null, _) => *part == "" || *part == false || part.as_array().is_some_and(Vec::is_empty),
        _ => whole == part,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jobs::batch::BatchJob;

    fn fit_after(edit: impl FnOnce(&mut Value)) -> Fit {
        let container = json!({"name": "main", "image": "a", "resources": {"requests": {"cpu": "1"}}});
        let mut json = json!({"metadata": {"name": "train"}, "spec": {"suspend": true, "parallelism": 2, "template": {
            "metadata": {"labels": {"job-name": "train"}}, "spec": {"containers": [container]}}}});
        let mut workload = Workload::default();
        workload.spec.pod_sets = pod_sets(&Job::decode(&BatchJob, &json).unwrap(), &json);
        edit(&mut json);
        Job::decode(&BatchJob, &json).unwrap().fit(&json, &workload, true)
    }

    #[test]
    fn only_changes_of_meaning_count() {
        let (pod, container) = ("/spec/template/spec", "/spec/template/spec/containers/0");
        for (path, value, expected) in [
            (format!("{container}/resources/requests/cpu"), json!("1000m"), Fit::Same),
            (format!("{container}/fieldOfANewerKubernetes"), json!(1), Fit::Same),
            (format!("{pod}/tolerations"), json!([]), Fit::Same),
            (format!("{pod}/nodeSelector"), json!({"pool": "a"}), Fit::Retargeted),
            (format!("{pod}/tolerations"), json!([{"key": "a"}]), Fit::Different),
            (format!("{container}/image"), json!("b"), Fit::Different),
            (format!("{container}/resources/limits"), json!({"gpu": "1"}), Fit::Different),
            ("/spec/parallelism".into(), json!(3), Fit::Different),
            ("/spec/completions".into(), json!(1), Fit::Different),
        ] {
            assert_eq!(fit_after(|job| job.put(&path, value)), expected, "{path}");
        }
    }
}
