//! Keeps a job in step with its Workload: one exists, describes the job, and says whether it runs.

mod control;
mod coverage;
mod elastic;
mod group;
mod priority;
mod replacement;
mod scale_down;
mod set;
mod single;
mod workload;

use std::time::Duration;

pub(super) use self::control::flavor_injections;
pub use self::replacement::pace_replacement;
pub use self::scale_down::draining_pod_sets;
use crate::api::{EvictionReason, Key, Namespace, Plan, Request, Workload, keys};
use crate::jobs::{self, Job, LONGEST_ANCESTRY, Workloads};
use crate::store::Context;

const MISSING_WORKLOAD: &str = "Missing Workload; unable to restore pod templates";
/// How long the watch of an owner's kind may be behind that of its child's.
const WATCH_LAG: Duration = Duration::from_secs(60);

/// The stored objects that belong to one job.
pub struct Dependents<'a> {
    pub workloads: Vec<&'a Workload>,
    /// The Pods of a StatefulSet, a LeaderWorkerSet or an elastic job.
    pub pods: Vec<&'a Job>,
    /// See [`draining_pod_sets`].
    pub draining: Vec<String>,
}

pub fn reconcile_job(context: Context, job: &Job, dependents: &Dependents, plan: &mut Plan) {
    let owned = &dependents.workloads;
    plan.requests.extend(control::unlock_part(context, job));
    match job.shape().workloads(job) {
        Workloads::None => {}
        Workloads::OneForAllMembers => group::reconcile(context, job, plan),
        _ if job.is_over() => plan.requests.extend(release(job).filter(|_| job.shape().is_pod())),
        _ if !is_managed(context, job, plan)
            && !owned.iter().any(|workload| workload.status.is_admitted()) =>
        {
            plan.requests.extend(owned.iter().filter_map(|owned| workload::discard(job, owned)));
        }
        Workloads::OneForEachGroup => set::reconcile(context, job, dependents, plan),
        Workloads::One => single::reconcile(context, job, dependents, plan),
    }
}

/// Takes Kueue's finalizer off a Pod.
fn release(pod: &Job) -> Option<Request> {
    Request::set_finalizer(pod.resource(), &pod.metadata, keys::MANAGED, false)
}

/// A Pod is watched only if the webhook has found that it is managed.
fn is_managed(context: Context, job: &Job, plan: &mut Plan) -> bool {
    let selector = &context.config.managed_jobs_namespace_selector;
    let namespace = context.store.named::<Namespace>(&job.metadata.namespace);
    job.pod.is_some()
        || (context.config.asks_for_queueing(&job.metadata)
            && namespace.is_some_and(|namespace| selector.matches(&namespace.metadata.labels))
            && !is_part_of_another(context, job, plan))
}

/// Whether a job above it holds the quota, as a JobSet does for its Jobs.
fn is_part_of_another(context: Context, child: &Job, plan: &mut Plan) -> bool {
    let (job, mut meta) = (&child.metadata, &child.metadata);
    for _ in 0..LONGEST_ANCESTRY {
        let Some(owner) = meta.controller() else { return false };
        if context.config.is_external(owner) {
            return true;
        }
        let kind = jobs::kind_of(context.kinds, owner).filter(|kind| kind.shape().is_suspended_by_mkhub());
        let Some(resource) = kind.map(|kind| kind.resource()) else { return false };
        match context.store.job(resource, &Key::new(&job.namespace, &owner.name)) {
            Some(parent)
                if parent.metadata.uid == owner.uid
                    && !context.config.asks_for_queueing(&parent.metadata) =>
            {
                meta = &parent.metadata
            }
            // The webhook suspends what its owner does not make. What runs all the same is not killed.
            Some(parent) if parent.metadata.uid == owner.uid => {
                return parent.makes(child) || !child.is_suspended;
            }
            _ => {
                if job.creation_timestamp.is_some_and(|created| context.now.since(created) < WATCH_LAG) {
                    plan.wake_at(context.now + Duration::from_secs(1));
                }
                return true;
            }
        }
    }
    true
}

/// Why the Workload's pods must not run, if they must not.
fn why_stopped(workload: &Workload) -> Option<&str> {
    let status = &workload.status;
    if workload.metadata.is_deleting() {
        Some("Workload is deleted")
    } else if let Some(condition) = status.holding(keys::FINISHED).or(status.holding(keys::EVICTED)) {
        Some(&condition.message)
    } else if !workload.spec.active && workload.metadata.is_marked(keys::PAUSED) {
        Some(EvictionReason::PAUSED_MESSAGE)
    } else {
        (!status.is_admitted() || !workload.spec.active).then_some("Not admitted by cluster queue")
    }
}

/// The Workload of this name, unless the job was meant for an earlier one.
fn named_workload<'a>(context: Context<'a>, job: &Job, name: &str) -> Option<&'a Workload> {
    // A job copy whose creation landed late must not start on a later attempt's admission.
    let meant = job.metadata.annotation(keys::STAMP_WORKLOAD_COPY);
    let workload = context.store.get::<Workload>(&Key::new(&job.metadata.namespace, name))?;
    Some(workload).filter(|workload| meant.is_none_or(|uid| uid == workload.metadata.uid))
}
