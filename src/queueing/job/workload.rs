//! The Workload that stands for a job.

use serde_json::{Value, json};

use super::priority::{Priority, priority};
use crate::api::patch::merge_diff;
use crate::api::{
    Key, Meta, OwnerReference, PodSet, PriorityClassKind, Request, Resource, Workload, WorkloadSpec, keys,
    names,
};
use crate::config::Config;
use crate::jobs::{self, Job};
use crate::store::Scene;

/// Fails if the job's priority class does not exist.
pub fn create(scene: Scene, job: &Job, json: &Value) -> Result<Request, String> {
    let (config, meta) = (scene.config, &job.metadata);
    let copied =
        config.label_keys_to_copy.iter().filter_map(|key| Some((key.clone(), meta.label(key)?.to_owned())));
    let mut metadata = Meta {
        labels: copied.chain([(keys::JOB_UID.to_owned(), meta.uid.clone())]).collect(),
        annotations: meta.annotations.clone().into_iter().filter(|(key, _)| is_forwarded(key)).collect(),
        owner_references: vec![reference_to(job)],
        finalizers: vec![keys::IN_USE.to_owned()],
        ..Meta::default()
    };
    let mut spec = WorkloadSpec {
        pod_sets: pod_sets(config, job, json),
        queue_name: job.queue_name().map(str::to_owned),
        maximum_execution_time_seconds: job.max_execution_seconds(),
        ..WorkloadSpec::default()
    };
    let priority = priority(scene.store, job, &spec.pod_sets)?;
    set_priority(&mut metadata, &mut spec, priority);
    let key = Key::new(&meta.namespace, name(job.resource(), meta, config.gates.short_workload_names));
    let note = job.note("CreatedWorkload", format!("Created Workload: {key}"));
    Ok(Request::create(Resource::WORKLOAD, key, json!({"metadata": metadata, "spec": spec})).noting([note]))
}

/// Carries over what has been edited on the job, as far as the Workload's state allows.
pub fn update(
    scene: Scene,
    job: &Job,
    json: &Value,
    workload: &Workload,
    has_new_pods: bool,
) -> Option<Request> {
    let (mut metadata, mut spec) = (workload.metadata.clone(), workload.spec.clone());
    let has_quota = workload.status.has_quota();
    if has_new_pods {
        spec.pod_sets = pod_sets(scene.config, job, json);
        spec.maximum_execution_time_seconds = job.max_execution_seconds();
    }
    if !has_quota {
        spec.queue_name = job.queue_name().map(str::to_owned);
        match job.metadata.annotation(keys::GATED_BY) {
            Some(gates) => metadata.annotations.insert(keys::GATED_BY.into(), gates.into()),
            None => metadata.annotations.remove(keys::GATED_BY),
        };
    }
    let has_own_class = spec
        .priority_class_ref
        .as_ref()
        .is_some_and(|class| class.kind == PriorityClassKind::WorkloadPriorityClass);
    if job.metadata.label(keys::PRIORITY_CLASS).is_some()
        && (has_own_class || !has_quota)
        && let Ok(wanted) = priority(scene.store, job, &[])
    {
        // Comparing with the class's earlier value leaves a priority edited on the Workload alone.
        let applied =
            metadata.annotation(keys::CLASS_VALUE).and_then(|text| text.parse().ok()).or(spec.priority);
        if wanted.class != spec.priority_class_ref || applied != Some(wanted.value) {
            set_priority(&mut metadata, &mut spec, wanted);
        }
    }
    (metadata != workload.metadata || spec != workload.spec).then(|| {
        let old = json!({"metadata": workload.metadata, "spec": workload.spec});
        let patch = merge_diff(&old, &json!({"metadata": metadata, "spec": spec}));
        let note = job.note("UpdatedWorkload", format!("Updated Workload: {}", metadata.key()));
        Request::patch(Resource::WORKLOAD, &workload.metadata, patch).noting([note])
    })
}

pub fn reference_to(job: &Job) -> OwnerReference {
    OwnerReference {
        api_version: job.resource().api_version.into(),
        kind: job.resource().kind.into(),
        name: job.metadata.name.clone(),
        uid: job.metadata.uid.clone(),
        controller: true,
        block_owner_deletion: true,
    }
}

fn set_priority(metadata: &mut Meta, spec: &mut WorkloadSpec, priority: Priority) {
    if priority.class.as_ref().is_some_and(|class| class.kind == PriorityClassKind::WorkloadPriorityClass) {
        metadata.annotations.insert(keys::CLASS_VALUE.into(), priority.value.to_string());
    }
    (spec.priority, spec.priority_class_ref) = (Some(priority.value), priority.class);
}

fn is_forwarded(annotation: &str) -> bool {
    annotation.starts_with(keys::PROVISIONING_PREFIX) || annotation == keys::GATED_BY
}

fn pod_sets(config: &Config, job: &Job, json: &Value) -> Vec<PodSet> {
    let gated = |pod_set: PodSet| PodSet {
        min_count: pod_set.min_count.filter(|_| config.gates.partial_admission),
        ..pod_set
    };
    jobs::pod_sets(job, json).into_iter().map(gated).collect()
}

/// The name that stock Kueue would choose, so that neither makes a second Workload.
fn name(resource: Resource, job: &Meta, is_short: bool) -> String {
    let identity = [resource.kind, resource.group(), &job.name, &job.uid].join("\n");
    let prefix = format!("{}-{}", resource.kind.to_lowercase(), job.name);
    names::with_hash(&prefix, if is_short { 57 } else { 247 }, &identity)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_match_stock_kueue() {
        let job = Meta {
            name: "train".into(),
            uid: "11111111-2222-3333-4444-555555555555".into(),
            ..Meta::default()
        };
        let resource = Resource::new("batch/v1", "Job", "jobs");
        assert_eq!(name(resource, &job, false), "job-train-a24cf");
        assert_eq!(name(resource, &Meta { name: "x".repeat(63), ..job }, true).len(), 63);
    }
}
