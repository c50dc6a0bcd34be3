//! The trait that each job kind implements. `CONTRIBUTING.md` has the steps for adding one.

use serde_json::Value;

use super::set::SetKind;
use super::shapes::SingleJob;
use super::{Injection, JobResult, PodSetSource, Progress, Shape, edited_templates, template};
use crate::api::patch::JsonPath;
use crate::api::{Key, PodSet, Resource, Time, keys};

/// What mkhub must know about one kind of job, such as `batch/v1` Job or RayJob.
///
/// # A job's life
///
/// 1. The webhook suspends a new job ([`hold`](Self::hold)). If its queue leads to workers, it also
///    sets `managedBy`, so that the manager's operator leaves it alone
///    ([`set_federated`](Self::set_federated)).
/// 2. The job gets a Workload, with a pod set for each of its
///    [`pod_set_sources`](Self::pod_set_sources), which waits for quota.
/// 3. A federated job is copied to a worker ([`clean_copy`](Self::clean_copy)), and the copy's status
///    comes back to the manager ([`mirrored_status`](Self::mirrored_status)).
/// 4. On admission, the flavors' node selectors and tolerations go into the pod templates
///    ([`inject`](Self::inject)), and the job is resumed. Eviction suspends it and takes them out
///    again ([`restore`](Self::restore)).
/// 5. [`progress`](Self::progress) tells when its pods are gone, and how it ended.
///
/// # What to implement
///
/// The defaults suit a kind that has `spec.suspend`, `spec.managedBy`, pod templates in its spec and a
/// `status` subresource. Such a kind implements `framework`, `resource`, `pod_set_sources`, `progress`,
/// `native_controller`, `stopped_status` and, if it ends by itself, `finished_status`, as `kinds/example.rs`
/// does. The last three have defaults only for the sake of Pods and the kinds that own them.
///
/// A kind whose Pods are queued in groups, like StatefulSet, implements [`SetKind`] instead.
///
/// A `job` argument is the object's whole JSON, so that fields unknown to this build survive. Read and
/// edit it by JSON pointer with [`JsonPath`]. It is user input, so no content may cause a panic.
pub trait JobKind: Sync {
    // What an ordinary kind implements.

    /// Its name in the configuration's `integrations.frameworks`: by Kueue's custom, `group/kind` in
    /// lower case.
    fn framework(&self) -> &'static str;

    /// Where the API serves it. The watches, the webhooks and the RBAC rules all follow from this.
    fn resource(&self) -> Resource;

    /// One entry for each group of identical pods. Names, order and counts must be those of stock
    /// Kueue, if it has the kind, since a worker that runs it compares them with the Workload's.
    /// Otherwise take the names of the job's roles, in any fixed order, and the operator's default counts.
    ///
    /// `runtime` is the spec of the object that [`Self::runtime`] names, or else `Null`.
    fn pod_set_sources(&self, job: &Value, runtime: &Value) -> Vec<PodSetSource>;

    /// Reads the job's status. `status.rs` has helpers for conditions.
    fn progress(&self, job: &Value) -> Progress;

    /// The `managedBy` value that means the kind's own operator. A job with any other value belongs to
    /// some third controller, and is not federated.
    fn native_controller(&self) -> &'static str {
        ""
    }

    /// The status of the manager's job once no copy runs for it: what its operator would write after
    /// suspending it, since none runs there. [`Self::progress`] has to find no active pods in it, or the
    /// quota never comes back. The job has not finished, and may never have started. Its next run starts
    /// from the beginning, so leave out what the last one reported. A second call must change nothing.
    fn stopped_status(&self, job: &Value, _now: Time) -> Value {
        job.at("/status").clone()
    }

    /// The status of the manager's job when the copy is gone and only its result is known.
    /// [`Self::progress`] has to find `result` in it. The default suits only a kind that never ends.
    fn finished_status(&self, job: &Value, _result: &JobResult, now: Time) -> Value {
        self.stopped_status(job, now)
    }

    // What it is.

    /// How its objects relate to Workloads and pods. The shape also decides which RBAC rules are
    /// generated for the kind, and whether the manifests enable it.
    fn shape(&self) -> &'static dyn Shape {
        &SingleJob
    }

    /// Itself, if it implements [`SetKind`], which provides this method.
    fn as_set(&self) -> Option<&dyn SetKind> {
        None
    }

    /// kubectl's abbreviation, such as `po`, for mkhub's commands to accept in `KIND/NAME`.
    fn short_name(&self) -> Option<&'static str> {
        None
    }

    /// The owners between a job and its Pods that are not job kinds themselves, such as a Deployment's
    /// ReplicaSets. The webhook reads them to find the job that a new Pod is part of.
    fn intermediate_owners(&self) -> &'static [Resource] {
        &[]
    }

    /// Whether its operator makes objects of this kind, other than Pods, whose pods its Workload covers.
    /// Any other job that names it as its owner is queued like one that has none.
    fn makes(&self, _kind: &str) -> bool {
        false
    }

    /// Whether the quota of its Jobs goes back as they succeed, although its operator would run one again
    /// that is deleted.
    fn reruns_deleted_jobs(&self) -> bool {
        false
    }

    /// Whether its operator runs a Job, within the job's quota, to clean up after a deleted job.
    fn cleans_up_with_a_job(&self) -> bool {
        false
    }

    /// Whether a job may ask to be resized while it runs, by Kueue's `elastic-job` annotation.
    fn can_be_elastic(&self) -> bool {
        false
    }

    /// Whether a kind that is suspended as a whole may have the subresource `scale`.
    fn has_scale(&self) -> bool {
        false
    }

    // Suspending and resuming.

    /// The JSON pointer to the boolean that suspends a job.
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

    // Keeping a job from running on the manager.

    /// The JSON pointer to the name of the controller that runs a job.
    fn managed_by_path(&self) -> &'static str {
        "/spec/managedBy"
    }

    /// Whether a released version of its operator runs a job whatever `managedBy` says. If so, the pod
    /// templates of the manager's job get a scheduling gate as well.
    fn may_ignore_managed_by(&self) -> bool {
        false
    }

    /// Whether the job is to run on a worker, and not in its own cluster.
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

    // What its Workload is made from.

    /// The object that holds the job's pod templates if the job does not, as a TrainingRuntime does for
    /// a TrainJob.
    fn runtime(&self, _job: &Value) -> Option<(Resource, Key)> {
        None
    }

    /// Every resource that [`Self::runtime`] may name. mkhub watches these.
    fn runtime_resources(&self) -> &'static [Resource] {
        &[]
    }

    /// The kind of the namesake that its operator makes from the runtime. Once that exists, it tells what
    /// will run, whatever has become of the runtime.
    fn delegate(&self) -> Option<Resource> {
        None
    }

    /// The job as its operator takes it to be, if that is not as it is written. It is stored that way, so
    /// that any Kueue charges what will run.
    fn spelled_out(&self, _job: &Value) -> Option<Value> {
        None
    }

    /// Whether pods that are done may yet run again, as after a restart. If so, their quota is kept.
    fn may_rerun_pods(&self, _job: &Value, _runtime: &Value) -> bool {
        false
    }

    /// Whether its operator would run more than the pod sets for a while, to apply this edit. If so, the
    /// job is stopped and started again instead.
    fn needs_restart(&self, _old: &Value, _new: &Value) -> bool {
        false
    }

    /// For a kind whose operator would replace a pod that is still terminating: says whether it waits for
    /// that pod's end. A job that asks for the delay itself is left as it is. With `None`, the job is as
    /// its user wrote it. [`Progress::replacement`] shows what was set.
    fn delay_replacement(&self, _job: &mut Value, _is_delayed: Option<bool>) {}

    /// If its operator replaces a part of this kind without waiting for that part's pods: a label selector
    /// for them. The new part is refused while any is left.
    fn pods_of_replaced_part(&self, _kind: &str) -> Option<&'static str> {
        None
    }

    /// A pod PriorityClass that outranks those of the templates.
    fn priority_class<'a>(&self, _job: &'a Value) -> Option<&'a str> {
        None
    }

    /// Template labels that the API server generates for each object. They stay out of the Workload.
    fn generated_labels(&self, _job: &Value) -> &'static [&'static str] {
        &[]
    }

    /// Refuses a job that cannot be queued as it is. The user sees the message, so name the field.
    fn validate(&self, _job: &Value) -> Result<(), String> {
        Ok(())
    }

    /// Refuses an edit that the job's Workloads could not follow.
    fn validate_edit(&self, _old: &Value, _new: &Value) -> Result<(), String> {
        Ok(())
    }

    // What admission adds. A kind that overrides `inject` overrides the two methods after it too.

    /// Gives the pods of one pod set the labels, node selector and so on that admission adds.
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

    /// Undoes [`Self::inject`]. `pod_sets` are the Workload's, which hold the templates as submitted.
    fn restore(&self, job: &mut Value, pod_sets: &[PodSet]) {
        let (generated, mut edited) = (self.generated_labels(job), edited_templates::take(job));
        self.delay_replacement(job, None);
        let sources = self.pod_set_sources(job, &Value::Null);
        for (index, source) in sources.iter().enumerate() {
            let place = edited_templates::counterpart(pod_sets.iter().map(|it| &*it.name), &sources, index);
            let pod_set = place.and_then(|place| pod_sets.get(place));
            let original = edited.remove(&source.name).or_else(|| Some(pod_set?.template.to_value()));
            if let Some((template, original)) = job.pointer_mut(&source.path).zip(original) {
                template::restore(template, &original, generated);
            }
            if let Some(pod_set) = pod_set.filter(|it| it.min_count.is_some()) {
                self.set_size(job, pod_set.count);
            }
        }
    }

    /// The job after [`Self::restore`]. No kind overrides this.
    fn restored(&self, job: &Value, pod_sets: &[PodSet]) -> Value {
        let mut restored = job.clone();
        self.restore(&mut restored, pod_sets);
        restored
    }

    /// Whether [`Self::restore`] must be part of the write that suspends the job, and not of a later one.
    fn is_restored_on_suspending(&self) -> bool {
        false
    }

    /// For partial admission: sets the number of pods of the pod set that has a `min_count`.
    fn set_size(&self, _job: &mut Value, _count: i32) {}

    /// A status patch without which the API server would refuse [`Self::restore`] on a stopped job.
    fn unlock_templates(&self, _job: &Value) -> Option<Value> {
        None
    }

    /// Whether its operator edits the templates of its Jobs on resuming them, and has no right to
    /// [unlock](Self::unlock_templates) them for that.
    fn needs_parts_unlocked(&self) -> bool {
        false
    }

    // Its copy on a worker.

    /// Removes from a copy what belongs to the original alone, and whatever would delete the copy
    /// before the manager has its result, such as `ttlSecondsAfterFinished`.
    fn clean_copy(&self, _copy: &mut Value) {}

    /// Makes a copy ask for exactly `pod_sets`, which are those of the Workload copy.
    fn fit_copy(&self, _copy: &mut Value, _pod_sets: &[PodSet]) {}

    /// The status of the manager's job while, or after, `copy` runs for it.
    fn mirrored_status(&self, _job: &Value, copy: &Value, _now: Time) -> Value {
        copy.at("/status").clone()
    }

    // Its end.

    /// Whether a job finishes only once all its pods have ended. If not, mkhub looks for them before it
    /// frees the job's quota, and before it keeps a finished copy for its logs.
    fn ends_with_its_pods(&self) -> bool {
        false
    }

    /// Edits a finished job so that its operator removes pods that would run on for ever. Those that the
    /// job asks to keep, or that end by themselves, go only if their quota `is_preempted`.
    fn end_leftover_pods(&self, _job: &mut Value, _is_preempted: bool) {}

    /// Whether the job asks for something to be kept running after its end. If so, its copy is not kept
    /// for its logs.
    fn lingers(&self, _job: &Value) -> bool {
        false
    }
}
