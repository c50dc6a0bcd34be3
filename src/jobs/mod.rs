//! Job kinds. Each says where its pod templates, counts and results are; the rest is shared.

mod batch;
mod job;
mod pod_sets;
mod template;

use serde_json::Value;

pub use job::Job;
pub use pod_sets::{Fit, pod_sets};
pub use template::Injection;

use crate::api::{OwnerReference, ReclaimablePod, Resource, Time, group_of};

/// Every kind that mkhub can queue and dispatch.
pub static KINDS: &[&dyn JobKind] = &[&batch::BatchJob];

pub fn enabled(frameworks: &[String]) -> Vec<&'static dyn JobKind> {
    KINDS.iter().copied().filter(|kind| frameworks.iter().any(|name| name == kind.framework())).collect()
}

/// Which of `kinds` an owner reference points at.
pub fn kind_of(kinds: &[&'static dyn JobKind], owner: &OwnerReference) -> Option<&'static dyn JobKind> {
    let is_owner =
        |resource: Resource| resource.kind == owner.kind && resource.group() == group_of(&owner.api_version);
    kinds.iter().copied().find(|kind| is_owner(kind.resource()))
}

/// One group of identical pods in a job.
pub struct Slot {
    pub name: String,
    /// JSON pointer to the pod template.
    pub template: String,
    /// JSON pointer to the field that partial admission lowers.
    pub size: String,
    pub count: i32,
    pub min_count: Option<i32>,
    pub index_label: Option<&'static str>,
}

/// How a job ended by itself.
#[derive(Clone, Debug, PartialEq)]
pub struct JobResult {
    pub succeeded: bool,
    pub message: String,
}

/// What the pods of a job are doing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Progress {
    pub result: Option<JobResult>,
    pub has_active_pods: bool,
    pub has_all_pods_ready: bool,
    pub reclaimable: Vec<ReclaimablePod>,
}

/// Every method takes the job's whole raw JSON, so fields unknown to this build survive.
pub trait JobKind: Sync {
    /// The name in `integrations.frameworks`.
    fn framework(&self) -> &'static str;
    fn resource(&self) -> Resource;
    /// The `managedBy` value that means the kind's own controller.
    fn native_controller(&self) -> &'static str;

    fn suspend_path(&self) -> &'static str {
        "/spec/suspend"
    }

    fn managed_by_path(&self) -> &'static str {
        "/spec/managedBy"
    }

    fn slots(&self, job: &Value) -> Vec<Slot>;
    fn progress(&self, job: &Value) -> Progress;

    /// Refuses Kueue annotations that make no sense for this job.
    fn validate(&self, _job: &Value) -> Result<(), String> {
        Ok(())
    }

    /// Template labels that the API server generates for each object.
    fn generated_labels(&self, _job: &Value) -> &'static [&'static str] {
        &[]
    }

    /// A status patch that must land before a stopped job's templates can be edited.
    fn unlock_templates(&self, _job: &Value) -> Option<Value> {
        None
    }

    /// Removes from a copy what belongs to the original object alone.
    fn clean_copy(&self, _copy: &mut Value) {}

    /// The manager's status while, or after, `copy` runs for it.
    fn mirrored_status(&self, job: &Value, copy: &Value, now: Time) -> Value;
    /// The manager's status once no copy runs for it.
    fn stopped_status(&self, job: &Value, now: Time) -> Value;
    /// The manager's status when all that is left of the copy is its result.
    fn finished_status(&self, job: &Value, result: &JobResult, now: Time) -> Value;
}
