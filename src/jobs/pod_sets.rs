//! A job's pod sets, and whether a Workload still describes them.

use serde::Deserialize;
use serde_json::{Value, json};

use super::template::{self, INJECTED, TOLERATIONS};
use super::{Job, Slot};
use crate::api::patch::{JsonPath, annotation_path, contains, is_equivalent};
use crate::api::{PodSet, PodSetTopologyRequest, RawJson, ResourceList, Workload};

/// How a Workload compares with its job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Same,
    /// The same pods, but with other labels, annotations, selectors, affinity or gates.
    Retargeted,
    /// An elastic job's pods, in other numbers.
    Resized,
    Different,
}

impl From<&Slot> for PodSet {
    fn from(slot: &Slot) -> Self {
        Self {
            topology_request: topology_request(slot),
            template: RawJson::from(&slot.template),
            name: slot.name.clone(),
            count: slot.count,
            min_count: slot.min_count,
            ..Self::default()
        }
    }
}

impl Job {
    /// `blueprint` is the spec of the object that [`super::JobKind::blueprint`] names.
    pub fn slots(&self, json: &Value, blueprint: &Value) -> Vec<Slot> {
        let mut slots = self.kind.slots(json, blueprint);
        for Slot { template, .. } in &mut slots {
            template::drop_labels(template, self.kind.generated_labels(json));
            template::drop_shadowed_env(template);
            template.put("/metadata/creationTimestamp", Value::Null);
        }
        slots
    }

    pub fn fit(&self, slots: &[Slot], workload: &Workload, partial_admission: bool) -> Fit {
        let pod_sets = &workload.spec.pod_sets;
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
            let (ours, theirs) = (&slot.template, pod_set.template.to_value());
            let agree = |path: &str| is_equivalent(ours.at(path), theirs.at(path));
            if !(is_same_size || self.is_elastic())
                || slot.min_count.filter(|_| partial_admission) != pod_set.min_count
                || !["/spec/containers", "/spec/initContainers"]
                    .iter()
                    .all(|path| same_containers(ours.items(path), theirs.items(path)))
                || (!is_injected && !agree(TOLERATIONS))
            {
                Fit::Different
            } else if !is_same_size {
                Fit::Resized
            } else if is_injected || INJECTED.into_iter().chain(["/spec/affinity"]).all(agree) {
                Fit::Same
            } else {
                Fit::Retargeted
            }
        };
        slots.iter().zip(pod_sets).map(fit).max().unwrap_or(Fit::Same)
    }
}

/// Whether any of the slots has more pods than the Workload allows for.
pub fn exceeds(slots: &[Slot], workload: &Workload) -> bool {
    slots.iter().zip(&workload.spec.pod_sets).any(|(slot, pod_set)| slot.count > pod_set.count)
}

fn topology_request(slot: &Slot) -> Option<Box<PodSetTopologyRequest>> {
    let annotated = slot.annotated.as_ref().unwrap_or(&slot.template);
    let annotation = |name: &str| annotated.text(&annotation_path(&format!("kueue.x-k8s.io/podset-{name}")));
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
    request.put("/subGroupIndexLabel", slot.sub_groups.map(|(label, _)| label));
    request.put("/subGroupCount", slot.sub_groups.map(|(_, count)| count));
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jobs::batch::BatchJob;

    fn fit_after(edit: impl FnOnce(&mut Value)) -> Fit {
        let container = json!({"name": "main", "image": "a", "resources": {"requests": {"cpu": "1"}}});
        let mut json = json!({"metadata": {"name": "train"}, "spec": {"suspend": true, "parallelism": 2, "template": {
            "metadata": {"labels": {"job-name": "train"}}, "spec": {"containers": [container]}}}});
        let mut workload = Workload::default();
        let slots = |json: &Value| Job::decode(&BatchJob, json).unwrap().slots(json, &Value::Null);
        workload.spec.pod_sets = slots(&json).iter().map(PodSet::from).collect();
        edit(&mut json);
        Job::decode(&BatchJob, &json).unwrap().fit(&slots(&json), &workload, true)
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
