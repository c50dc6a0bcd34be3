//! Kubeflow Trainer's TrainJobs, whose pod templates are in a runtime and are changed by patches.

mod runtime;

use serde_json::{Value, json};

use super::jobset::{self, JobSet};
use crate::api::patch::{JsonPath, items_mut};
use crate::api::{Key, PodSet, Resource, Time};
use crate::jobs::status::{ensure_condition, with_result};
use crate::jobs::{Injection, JobKind, JobResult, Leeway, PodSetSource, Progress, template};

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

    fn makes(&self, kind: &str) -> bool {
        matches!(kind, "JobSet" | "Job")
    }

    /// Trainer v2.3 keeps a snapshot of the runtime, and does not follow later edits of it.
    fn delegate(&self) -> Option<Resource> {
        Some(jobset::RESOURCE)
    }

    fn may_rerun_pods(&self, _job: &Value, runtime: &Value) -> bool {
        JobSet.may_rerun_pods(runtime.at("/template"), &Value::Null)
    }

    /// The order of the stages is in the runtime, so one that shows no Jobs is taken to wait its turn.
    fn progress(&self, job: &Value) -> Progress {
        let (status, count) = (job.at("/status"), |entry: &Value, path| entry.count(path).unwrap_or(0));
        let stages = || status.items(JOBS).iter();
        let done = stages().filter(|it| count(it, "/succeeded") > 0 && count(it, "/active") == 0).count();
        let runs = stages().any(|it| count(it, "/ready") > 0) || (done > 0 && done == stages().len());
        Progress {
            has_all_pods_ready: runs && stages().all(|it| count(it, "/ready") >= count(it, "/active")),
            leeway: if stages().len() > 1 { Leeway::NewStage } else { Leeway::None },
            ..jobset::progress(status, JOBS, "Complete")
        }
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

    fn fit_copy(&self, copy: &mut Value, pod_sets: &[PodSet]) {
        runtime::spell_out_resources(copy, pod_sets);
    }

    fn stopped_status(&self, job: &Value, now: Time) -> Value {
        let mut status = jobset::before_any_run(job, JOBS);
        status.put("/trainerStatus", Value::Null);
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
