//! Jobs that change size while they run. Each Workload of such a job is called a slice. Fewer pods are an
//! edit of the slice. More pods need a new slice, and wait behind a scheduling gate until that is admitted.

use super::control::flavor_injections;
use super::coverage;
use super::replacement::keeps_its_place;
use super::single::ParsedJob;
use super::workload::{self, discard};
use crate::api::{Plan, PodSet, Request, Resource, Workload, keys};
use crate::jobs::{self, Job, PodSetSource, WorkloadMatch, template};

impl ParsedJob<'_> {
    /// Brings `current`, and the slices that wait to replace it, in line with the job's size.
    pub(super) fn resize(
        &self,
        (current, successors): (&Workload, &[&Workload]),
        fit: WorkloadMatch,
        draining: &[String],
        plan: &mut Plan,
    ) {
        let Self { context, job, json, .. } = self;
        let status = &current.status;
        let holds_quota = status.has_quota() && !status.is_evicted() && !status.is_finished();
        let sources = self.sources.as_ref().ok().filter(|_| fit == WorkloadMatch::Resized && holds_quota);
        let is_larger = sources.is_some_and(|sources| jobs::exceeds(sources, current));
        let next = successors.iter().find(|next| is_larger && !next.metadata.is_deleting());
        let unwanted = successors
            .iter()
            .filter(|other| Some(&other.metadata.uid) != next.map(|next| &next.metadata.uid));
        plan.requests.extend(unwanted.filter_map(|other| discard(job, other)));
        let Some(sources) = sources else { return };
        // The running job's templates include what admission added, so only its counts are taken.
        let wanted = |(pod_set, source): (&PodSet, &PodSetSource)| {
            let count =
                if draining.contains(&pod_set.name) { source.count.max(pod_set.count) } else { source.count };
            PodSet { count, ..pod_set.clone() }
        };
        let wanted = Vec::from_iter(current.spec.pod_sets.iter().zip(sources).map(wanted));
        let resize = |slice: &Workload, may_grow: bool| {
            let step = |(wanted, held): (&PodSet, &PodSet)| {
                let grows = may_grow && wanted.count > held.count;
                PodSet {
                    count: if grows { wanted.count } else { slice.lowered_count(held, wanted.count) },
                    ..wanted.clone()
                }
            };
            let pod_sets = wanted.iter().zip(&slice.spec.pod_sets).map(step).collect();
            workload::update(*context, job, json, slice, Some(pod_sets))
        };
        // One pod set may need the quota that another gives back.
        plan.requests.extend(resize(current, false));
        match next {
            Some(next) => plan.requests.extend(resize(next, true)),
            None if is_larger => {
                let (mut metadata, earlier) = (workload::identity(context.config, job), &current.metadata);
                let first = earlier.annotation(keys::SLICE_NAME).unwrap_or(&earlier.name);
                metadata.annotations.insert(keys::SLICE_NAME.into(), first.into());
                metadata.annotations.insert(keys::REPLACEMENT_FOR.into(), earlier.key().to_string());
                workload::create(*context, job, json, metadata, wanted, plan);
            }
            None => {}
        }
    }
}

/// Whether the job runs on between one slice and the next.
pub fn is_growing(job: &Job, workload: &Workload) -> bool {
    let status = &workload.status;
    let has_taken_over = workload.replaces().is_some() && status.has_quota() && !status.is_finished();
    job.is_elastic()
        && !job.is_suspended
        && (status.is_replaced() || has_taken_over)
        && !(status.is_evicted() || workload.metadata.is_deleting() || !workload.spec.active)
}

/// Takes the gate off as many pods as have been admitted, and are still wanted.
pub(super) fn ungate_admitted_pods(job: &ParsedJob, workload: &Workload, pods: &[&Job], plan: &mut Plan) {
    let context = job.context;
    let earlier = || context.store.get::<Workload>(&workload.replaces()?);
    let Some(admitted) = Some(workload).filter(|workload| workload.status.is_admitted()).or_else(earlier)
    else {
        return;
    };
    for pod_set in &admitted.spec.pod_sets {
        let is_counted = |pod: &&Job| {
            pod.metadata.label(keys::POD_SET) == Some(&pod_set.name)
                && keeps_its_place(pod, context.now, plan)
        };
        let is_waiting = |pod: &&Job| pod.pod.as_ref().is_some_and(|facts| facts.awaits_slice);
        let (waiting, running): (Vec<&Job>, Vec<_>) =
            pods.iter().copied().filter(is_counted).partition(is_waiting);
        // The quota that a scale-down has left over may go back at any moment.
        let wanted = job.sources.iter().flatten().find(|source| source.name == pod_set.name);
        let left_over =
            wanted.map_or(0, |it| usize::try_from(pod_set.count.saturating_sub(it.count)).unwrap_or(0));
        for pod in first_in_line(waiting, pod_set, running.len().saturating_add(left_over)) {
            let old = pod.to_value();
            if !coverage::is_charged(context, &old, (admitted, pod_set), plan) {
                break;
            }
            let mut new = old.clone();
            // A pod set that started without pods had no flavor to put in its template.
            let flavors = admitted.assignment(&pod_set.name).map(|it| flavor_injections(context, it));
            let placed =
                flavors.unwrap_or(Ok(Vec::new())).and_then(|all| template::apply_all(&all, &mut new));
            if let Err(why) = placed {
                plan.events.push(pod.warning("FailedToStart", why));
                continue;
            }
            template::set_gate(&mut new, keys::ELASTIC_JOB, false);
            let mut request: Request = pod.edit(&old, &new);
            request.target.resource = Resource::ELASTIC_POD;
            plan.send(request);
        }
    }
}

/// As many of `waiting` as the pod set has room for. The order holds while their gates are being
/// taken off, so that a repeated decision picks no others.
pub(super) fn first_in_line<'a>(mut waiting: Vec<&'a Job>, pod_set: &PodSet, taken: usize) -> Vec<&'a Job> {
    waiting.sort_by_key(|pod| (pod.metadata.resource_version.len(), &pod.metadata.resource_version));
    waiting.truncate(usize::try_from(pod_set.count).unwrap_or(0).saturating_sub(taken));
    waiting
}
