//! What a job kind has to say. The defaults suit a kind with `suspend`, `managedBy` and pod templates.

use serde_json::Value;

use super::set::SetKind;
use super::shapes::SingleJob;
use super::{Injection, JobResult, PodSetSource, Progress, Shape, template};
use crate::api::patch::JsonPath;
use crate::api::{Key, PodSet, Resource, Time, keys};

/// Every method takes the job's whole raw JSON, so fields unknown to this build survive.
pub trait JobKind: Sync {
    /// The name in `integrations.frameworks`.
    fn framework(&self) -> &'static str;
    fn resource(&self) -> Resource;

    fn shape(&self) -> &'static dyn Shape {
        &SingleJob
    }

    fn as_set(&self) -> Option<&dyn SetKind> {
        None
    }

    fn short_name(&self) -> Option<&'static str> {
        None
    }

    fn intermediate_owners(&self) -> &'static [Resource] {
        &[]
    }

    fn runtime_resources(&self) -> &'static [Resource] {
        &[]
    }

    fn can_be_elastic(&self) -> bool {
        false
    }

    fn suspend_path(&self) -> &'static str {
        "/spec/suspend"
    }

    fn is_suspended(&self, job: &Value) -> bool {
        job.at(self.suspend_path()) == true
    }

    fn set_suspended(&self, job: &mut Value, is_suspended: bool) {
        job.put(self.suspend_path(), is_suspended);
    }

    /// Makes a submitted job wait for admission.
    fn hold(&self, job: &mut Value) {
        self.set_suspended(job, true);
    }

    fn managed_by_path(&self) -> &'static str {
        "/spec/managedBy"
    }

    /// The `managedBy` value that means the kind's own controller.
    fn native_controller(&self) -> &'static str {
        ""
    }

    /// Whether a released version of its operator runs it whatever `managedBy` says.
    fn may_ignore_managed_by(&self) -> bool {
        false
    }

    fn is_federated(&self, job: &Value) -> bool {
        job.at(self.managed_by_path()) == keys::MULTIKUEUE
    }

    /// Keeps a job from running in its own cluster, or lets a copy run in its own.
    fn set_federated(&self, job: &mut Value, is_federated: bool) {
        let path = self.managed_by_path();
        if !is_federated || job.text(path).is_none_or(|controller| controller == self.native_controller()) {
            job.put(path, is_federated.then_some(keys::MULTIKUEUE));
        }
    }

    /// The object that holds the job's pod templates, if the job does not.
    fn runtime(&self, _job: &Value) -> Option<(Resource, Key)> {
        None
    }

    fn pod_set_sources(&self, job: &Value, runtime: &Value) -> Vec<PodSetSource>;
    fn progress(&self, job: &Value) -> Progress;

    /// Whether a job of this kind finishes only once all its pods have ended.
    fn ends_with_its_pods(&self) -> bool {
        false
    }

    /// Whether the job asks for something to be kept running after its end.
    fn lingers(&self, _job: &Value) -> bool {
        false
    }

    /// A pod PriorityClass that outranks those of the templates.
    fn priority_class<'a>(&self, _job: &'a Value) -> Option<&'a str> {
        None
    }

    /// Refuses a job that cannot be queued as it is.
    fn validate(&self, _job: &Value) -> Result<(), String> {
        Ok(())
    }

    /// Refuses an edit that the job's Workloads could not follow.
    fn validate_edit(&self, _old: &Value, _new: &Value) -> Result<(), String> {
        Ok(())
    }

    /// Template labels that the API server generates for each object.
    fn generated_labels(&self, _job: &Value) -> &'static [&'static str] {
        &[]
    }

    /// Gives one slot what admission adds.
    fn inject(&self, job: &mut Value, source: &PodSetSource, injections: &[Injection]) -> Result<(), String> {
        let mut template = job.pointer(&source.path).unwrap_or(&source.template).clone();
        template::apply_all(injections, &mut template)?;
        job.put(&source.path, template);
        Ok(())
    }

    /// JSON pointers to all that [`Self::inject`] may change.
    fn injected_paths(&self, job: &Value) -> Vec<String> {
        self.pod_set_sources(job, &Value::Null)
            .iter()
            .flat_map(|source| template::injected_paths(&source.path))
            .collect()
    }

    /// Takes out all that admission put there.
    fn restore(&self, job: &mut Value, pod_sets: &[PodSet]) {
        let generated = self.generated_labels(job);
        for (source, pod_set) in self.pod_set_sources(job, &Value::Null).into_iter().zip(pod_sets) {
            if let Some(template) = job.pointer_mut(&source.path) {
                template::restore(template, &pod_set.template.to_value(), generated);
            }
            if pod_set.min_count.is_some() && !source.size.is_empty() {
                job.put(source.size, pod_set.count);
            }
        }
    }

    /// A status patch that must land before a stopped job's templates can be edited.
    fn unlock_templates(&self, _job: &Value) -> Option<Value> {
        None
    }

    /// Removes from a copy what belongs to the original alone, and whatever would delete the copy
    /// before the manager has its result.
    fn clean_copy(&self, _copy: &mut Value) {}

    /// The manager's status while, or after, `copy` runs for it.
    fn mirrored_status(&self, _job: &Value, copy: &Value, _now: Time) -> Value {
        copy.at("/status").clone()
    }

    /// The manager's status once no copy runs for it.
    fn stopped_status(&self, job: &Value, _now: Time) -> Value {
        job.at("/status").clone()
    }

    /// The manager's status when all that is left of the copy is its result.
    fn finished_status(&self, job: &Value, _result: &JobResult, now: Time) -> Value {
        self.stopped_status(job, now)
    }
}
