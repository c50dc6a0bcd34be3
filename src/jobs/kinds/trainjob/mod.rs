//! Kubeflow Trainer's TrainJobs, whose pod templates are in a runtime and are changed by patches.

mod runtime;

use serde_json::{Value, json};

use super::jobset::{self, JobSet};
use crate::api::patch::{JsonPath, items_mut};
use crate::api::{Key, PodSet, Resource, Time};
use crate::jobs::status::{ensure_condition, with_result};
use crate::jobs::{Injection, JobKind, JobResult, PodSetSource, Progress, template};

const API_VERSION: &str = "trainer.kubeflow.org/v1alpha1";
const RUNTIMES: [Resource; 2] = [
    Resource::new(API_VERSION, "TrainingRuntime", "trainingruntimes"),
    Resource::new(API_VERSION, "ClusterTrainingRuntime", "clustertrainingruntimes"),
];
const PATCHES: &str = "/spec/runtimePatches";
const PATCHED_JOBS: &str = "/trainingRuntimeSpec/template/spec/replicatedJobs";
/// The `manager` of the entry in `runtimePatches` that holds what admission adds.
const KUEUE: &str = "kueue.x-k8s.io/manager";
const JOBS: &str = "/jobsStatus";

pub struct TrainJob;

impl JobKind for TrainJob {
    fn framework(&self) -> &'static str {
        "trainer.kubeflow.org/trainjob"
    }

    fn resource(&self) -> Resource {
        Resource::new(API_VERSION, "TrainJob", "trainjobs")
    }

    fn native_controller(&self) -> &'static str {
        "trainer.kubeflow.org/trainjob-controller"
    }

    fn may_ignore_managed_by(&self) -> bool {
        true
    }

    /// Stock Kueue cannot start a job that lacks Kueue's entry in `runtimePatches`.
    fn hold(&self, job: &mut Value) {
        self.set_suspended(job, true);
        own_patch(job);
    }

    fn runtime_resources(&self) -> &'static [Resource] {
        &RUNTIMES
    }

    fn runtime(&self, job: &Value) -> Option<(Resource, Key)> {
        let ([namespaced, global], name) = (RUNTIMES, job.text("/spec/runtimeRef/name")?);
        Some(match job.at("/spec/runtimeRef/kind") == namespaced.kind {
            true => (namespaced, Key::new(job.text("/metadata/namespace").unwrap_or_default(), name)),
            false => (global, Key::global(name)),
        })
    }

    fn pod_set_sources(&self, job: &Value, runtime: &Value) -> Vec<PodSetSource> {
        JobSet.pod_set_sources(&runtime::job_set(job, runtime), &Value::Null)
    }

    fn progress(&self, job: &Value) -> Progress {
        let status = job.at("/status");
        let is_ready =
            |entry: &Value| jobset::ready_jobs(entry) >= entry.count("/active").unwrap_or(0).max(1);
        let has_all_pods_ready = !status.items(JOBS).is_empty() && status.items(JOBS).iter().all(is_ready);
        Progress { has_all_pods_ready, ..jobset::progress(status, JOBS, "Complete") }
    }

    fn inject(&self, job: &mut Value, source: &PodSetSource, injections: &[Injection]) -> Result<(), String> {
        template::apply_all(injections, &mut source.template.clone())?;
        // A patch's tolerations replace the template's, so those are repeated.
        let mut added = json!({});
        added.put(template::TOLERATIONS, source.template.at(template::TOLERATIONS).clone());
        template::apply_all(injections, &mut added)?;
        if let Some(patch) = own_patch(job) {
            patch.retain(PATCHED_JOBS, |earlier| earlier.at("/name") != source.name.as_str());
            patch.push(PATCHED_JOBS, json!({"name": source.name, "template": {"spec": {"template": added}}}));
        }
        Ok(())
    }

    fn injected_paths(&self, _job: &Value) -> Vec<String> {
        vec![PATCHES.into()]
    }

    fn restore(&self, job: &mut Value, _pod_sets: &[PodSet]) {
        own_patch(job).into_iter().for_each(|patch| patch.put(PATCHED_JOBS, Value::Null));
    }

    fn clean_copy(&self, copy: &mut Value) {
        copy.retain(PATCHES, |patch| patch.at("/manager") != KUEUE);
    }

    fn stopped_status(&self, job: &Value, now: Time) -> Value {
        let mut status = jobset::without_pods(job, JOBS);
        ensure_condition(&mut status, "Suspended", "Suspended", "TrainJob is suspended", now);
        status
    }

    fn finished_status(&self, job: &Value, result: &JobResult, now: Time) -> Value {
        with_result(jobset::without_pods(job, JOBS), "Complete", result, now)
    }
}

/// Kueue's entry in `runtimePatches`, which is added if it is missing.
fn own_patch(job: &mut Value) -> Option<&mut Value> {
    if !job.items(PATCHES).iter().any(|patch| patch.at("/manager") == KUEUE) {
        job.push(PATCHES, json!({"manager": KUEUE, "trainingRuntimeSpec": {"template": {"spec": {}}}}));
    }
    items_mut(job, PATCHES).iter_mut().find(|patch| patch.at("/manager") == KUEUE)
}
