//! A job's pod sets, and whether a Workload still describes them.

use serde_json::Value;

use super::charge::amounts;
use super::template::{self, CONTAINER_LISTS, INJECTED, TOLERATIONS};
use super::{ChargeDigest, Job, PodSetSource};
use crate::api::patch::{JsonPath, annotation_path, contains, is_equivalent};
use crate::api::{PodSet, RawJson, Workload, keys};

/// How a Workload compares with its job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WorkloadMatch {
    Same,
    /// An elastic job's pods, in other numbers.
    Resized,
    /// The same pods, but with other labels, annotations, selectors, affinity or gates. An elastic job's
    /// may be resized too.
    Retargeted,
    Different,
}

impl From<&PodSetSource> for PodSet {
    fn from(source: &PodSetSource) -> Self {
        Self {
            topology_request: source.topology_request(),
            template: RawJson::from(&source.template),
            name: source.name.clone(),
            count: source.count,
            min_count: source.min_count,
            ..Self::default()
        }
    }
}

impl Job {
    /// `runtime` is the spec of the object that [`super::JobKind::runtime`] names.
    pub fn pod_set_sources(&self, json: &Value, runtime: &Value) -> Vec<PodSetSource> {
        let mut sources = self.kind.pod_set_sources(json, runtime);
        for PodSetSource { template, .. } in &mut sources {
            template::drop_labels(template, self.kind.generated_labels(json));
            template::drop_shadowed_env(template);
            template.put("/metadata/creationTimestamp", Value::Null);
        }
        sources
    }

    pub fn compare(
        &self,
        sources: &[PodSetSource],
        workload: &Workload,
        partial_admission: bool,
    ) -> WorkloadMatch {
        let pod_sets = &workload.spec.pod_sets;
        if sources.len() != pod_sets.len()
            || self.max_execution_seconds() != workload.spec.maximum_execution_time_seconds
        {
            return WorkloadMatch::Different;
        }
        // A running job's templates hold what admission added, and its size may have been lowered.
        let may_be_injected = workload.status.is_admitted() || !self.is_suspended;
        let fit = |(source, pod_set): (&PodSetSource, &PodSet)| {
            let granted = pod_set.min_count.and_then(|_| workload.assignment(&pod_set.name)?.count);
            let is_same_size = Some(source.count) == granted
                || (source.count == pod_set.count && (self.is_suspended || granted.is_none()));
            let (ours, theirs) = (&source.template, pod_set.template.to_value());
            let agree = |path: &str| is_equivalent(ours.at(path), theirs.at(path));
            let is_injected = !self.is_suspended || (may_be_injected && template::is_injected(ours));
            if !(is_same_size || self.is_elastic())
                || source.min_count.filter(|_| partial_admission) != pod_set.min_count
                || !CONTAINER_LISTS.iter().all(|path| same_containers(ours.items(path), theirs.items(path)))
                // The webhook suspends a running job whose charge is edited.
                || (self.is_suspended && ChargeDigest::of(ours) != ChargeDigest::of(&theirs))
                || (!may_be_injected && !agree(TOLERATIONS))
            {
                WorkloadMatch::Different
            } else if !is_injected && !INJECTED.into_iter().chain(["/spec/affinity"]).all(agree) {
                WorkloadMatch::Retargeted
            } else if is_same_size {
                WorkloadMatch::Same
            } else {
                WorkloadMatch::Resized
            }
        };
        sources.iter().zip(pod_sets).map(fit).max().unwrap_or(WorkloadMatch::Same)
    }
}

/// Whether any pod set of the job has more pods than the Workload allows for.
pub fn exceeds(sources: &[PodSetSource], workload: &Workload) -> bool {
    sources.iter().zip(&workload.spec.pod_sets).any(|(source, pod_set)| source.count > pod_set.count)
}

/// Whether the job has the Workload's number of pods in each pod set.
pub fn has_same_counts(sources: &[PodSetSource], workload: &Workload) -> bool {
    sources.iter().map(|source| source.count).eq(workload.spec.pod_sets.iter().map(|pod_set| pod_set.count))
}

/// The Workload that the pods of a started job name. For an elastic job it is the first slice.
pub fn workload_of_pods(sources: &[PodSetSource]) -> Option<&str> {
    sources.first()?.template.text(&annotation_path(keys::POD_WORKLOAD))
}

/// Gives `sources` the counts and resources of `made`, the pod sets of the job's delegate.
pub fn follow_delegate(sources: &mut Vec<PodSetSource>, made: Vec<PodSetSource>) {
    if !sources.iter().map(|source| &source.name).eq(made.iter().map(|source| &source.name)) {
        return *sources = made;
    }
    for (source, made) in sources.iter_mut().zip(made) {
        (source.count, source.sub_groups) = (made.count, made.sub_groups);
        for list in CONTAINER_LISTS {
            let namesake =
                |list: &[Value], of: &Value| list.iter().position(|it| it.at("/name") == of.at("/name"));
            for container in made.template.items(list) {
                let resources = container.at("/resources");
                match namesake(source.template.items(list), container) {
                    Some(index) => {
                        source.template.put(&format!("{list}/{index}/resources"), resources.clone())
                    }
                    None if is_equivalent(resources, &Value::Null) => {}
                    None => source.template.push(list, container.clone()),
                }
            }
        }
        for path in ["/spec/resources", "/spec/resourceClaims"] {
            source.template.put(path, made.template.at(path).clone());
        }
    }
}

/// What quota depends on must be equal. For the rest the job may have fields that the Workload
/// lacks, since stock Kueue's CRD prunes those of a newer Kubernetes.
fn same_containers(ours: &[Value], theirs: &[Value]) -> bool {
    let same = |(ours, theirs): (&Value, &Value)| {
        let mut members = theirs.as_object().into_iter().flatten().filter(|(name, _)| *name != "resources");
        ["/resources/requests", "/resources/limits"]
            .iter()
            .all(|path| amounts(ours, path) == amounts(theirs, path))
            && members.all(|(name, value)| contains(ours.get(name).unwrap_or(&Value::Null), value))
    };
    ours.len() == theirs.len() && ours.iter().zip(theirs).all(same)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::jobs::kinds::batch::BatchJob;

    fn fit_after(edit: impl FnOnce(&mut Value)) -> WorkloadMatch {
        let container = json!({"name": "main", "image": "a", "resources": {"requests": {"cpu": "1"}}});
        let mut json = json!({"metadata": {"name": "train"}, "spec": {"suspend": true, "parallelism": 2, "template": {
            "metadata": {"labels": {"job-name": "train"}}, "spec": {"containers": [container]}}}});
        let mut workload = Workload::default();
        let sources =
            |json: &Value| Job::decode(&BatchJob, json).unwrap().pod_set_sources(json, &Value::Null);
        workload.spec.pod_sets = sources(&json).iter().map(PodSet::from).collect();
        edit(&mut json);
        Job::decode(&BatchJob, &json).unwrap().compare(&sources(&json), &workload, true)
    }

    #[test]
    fn only_changes_of_meaning_count() {
        let (pod, container) = ("/spec/template/spec", "/spec/template/spec/containers/0");
        for (path, value, expected) in [
            (format!("{container}/resources/requests/cpu"), json!("1000m"), WorkloadMatch::Same),
            (format!("{container}/fieldOfANewerKubernetes"), json!(1), WorkloadMatch::Same),
            (format!("{pod}/tolerations"), json!([]), WorkloadMatch::Same),
            (format!("{pod}/nodeSelector"), json!({"pool": "a"}), WorkloadMatch::Retargeted),
            (format!("{pod}/tolerations"), json!([{"key": "a"}]), WorkloadMatch::Different),
            (format!("{container}/image"), json!("b"), WorkloadMatch::Different),
            (format!("{container}/resources/limits"), json!({"gpu": "1"}), WorkloadMatch::Different),
            (format!("{pod}/resources/requests"), json!({"cpu": "8"}), WorkloadMatch::Different),
            (format!("{pod}/resourceClaims"), json!([{"name": "gpu"}]), WorkloadMatch::Different),
            (format!("{pod}/runtimeClassName"), json!("kata"), WorkloadMatch::Different),
            ("/spec/parallelism".into(), json!(3), WorkloadMatch::Different),
            ("/spec/completions".into(), json!(1), WorkloadMatch::Different),
        ] {
            assert_eq!(fit_after(|job| job.put(&path, value)), expected, "{path}");
        }
    }
}
