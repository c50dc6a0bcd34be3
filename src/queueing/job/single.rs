//! A job that controls its Workload, which mkhub either makes for it or finds prebuilt.

use std::cmp::Reverse;

use serde_json::Value;

use super::workload::{self, discard, finish};
use super::{Dependents, MISSING_WORKLOAD, control, coverage, elastic, named_workload, why_stopped};
use crate::api::patch::{JsonPath, label_path};
use crate::api::{FinishReason, Plan, Request, Resource, Workload, keys};
use crate::jobs::{Job, PodSetSource, WorkloadMatch, has_same_counts};
use crate::store::Context;

const NO_MATCHING_WORKLOAD: &str =
    "No matching Workload; restoring pod templates according to existent Workload";

/// One job, parsed for one decision.
pub(super) struct ParsedJob<'a> {
    pub context: Context<'a>,
    pub job: &'a Job,
    pub json: Value,
    /// The job's pod templates, or why they cannot be found.
    pub sources: Result<Vec<PodSetSource>, String>,
}

pub fn reconcile<'a>(context: Context<'a>, job: &'a Job, dependents: &Dependents<'a>, plan: &mut Plan) {
    let json = job.to_value();
    let parsed = ParsedJob { context, job, sources: context.pod_set_sources(job, &json), json };
    // Such a job has no pods of its own, or is part of one that has.
    if parsed.sources.as_ref().is_ok_and(Vec::is_empty) {
        return;
    }
    if let Some(request) = parsed.spell_out() {
        return plan.send(request);
    }
    let found = match job.prebuilt_workload() {
        Some(name) => parsed.prebuilt(name, &dependents.workloads, plan),
        None => parsed.generated(dependents, plan),
    };
    let Some(workload) = found else { return };
    let is_growing = elastic::is_growing(job, workload);
    match why_stopped(workload).filter(|_| !is_growing) {
        // Suspending it now could make its operator forget the success.
        Some(_) if job.progress.decided_outcome == Some(true) => {}
        Some(_)
            if workload.metadata.is_deleting() && parsed.compare(workload) == WorkloadMatch::Different =>
        {
            plan.requests.extend(parsed.stop(Some(workload), NO_MATCHING_WORKLOAD))
        }
        Some(why) => plan.requests.extend(parsed.stop(Some(workload), why)),
        None if job.is_stopping() => plan.requests.extend(parsed.stop(Some(workload), "")),
        None if job.pod.is_some() && context.is_dispatched(workload) => {}
        // Its copy on a worker reached an outcome while this job was suspended, so it must not start.
        None if job.is_suspended && job.progress.decided_outcome.is_some() => {}
        None if job.is_suspended => parsed.start(workload, plan),
        None => elastic::ungate_admitted_pods(&parsed, workload, &dependents.pods, plan),
    }
}

impl<'a> ParsedJob<'a> {
    /// The webhook does this too, for the jobs that it has seen.
    fn spell_out(&self) -> Option<Request> {
        let Self { job, json, .. } = self;
        let new = (job.is_suspended && !job.is_stopping()).then(|| job.kind.spelled_out(json))??;
        Some(job.edit(json, &new))
    }

    fn start(&self, workload: &Workload, plan: &mut Plan) {
        let Self { context, job, json, .. } = self;
        let pod_sets = &workload.spec.pod_sets;
        let pod_set = pod_sets.first().filter(|_| self.is_prebuilt_pod());
        if pod_set.is_some_and(|it| !coverage::fits_prebuilt(*context, json, (workload, it), plan)) {
            return;
        }
        let start =
            |sources: &Vec<_>| control::start(*context, job, json, workload, sources.iter().zip(pod_sets));
        match self.sources.as_ref().map_err(String::clone).and_then(start) {
            Ok(request) => plan.send(request),
            Err(why) => plan.requests.extend(finish(*context, workload, FinishReason::FailedToStart, &why)),
        }
    }

    /// The API server adds to a Pod what it would never add to a template, so only its requests count.
    fn is_prebuilt_pod(&self) -> bool {
        self.job.pod.is_some() && self.job.prebuilt_workload().is_some()
    }

    fn stop(&self, workload: Option<&Workload>, why: &str) -> Option<Request> {
        control::stop(self.job, &self.json, workload, why, self.context.now)
    }

    fn compare(&self, workload: &Workload) -> WorkloadMatch {
        // Editing a runtime, such as a TrainingRuntime, changes none of the pods already made from it.
        let has_started_from_runtime = !self.job.is_suspended && self.job.kind.runtime(&self.json).is_some();
        // The webhook keeps a Pod that has started within its charge, and stopping it would end it.
        let is_started_pod = self.job.pod.is_some() && !self.job.is_suspended;
        match &self.sources {
            _ if has_started_from_runtime || is_started_pod => WorkloadMatch::Same,
            _ if self.is_prebuilt_pod() && workload.spec.pod_sets.len() == 1 && workload.pod_count() == 1 => {
                WorkloadMatch::Same
            }
            Ok(sources) => self.job.compare(sources, workload, self.context.config.gates.partial_admission),
            Err(_) => WorkloadMatch::Different,
        }
    }

    /// The Workload that mkhub makes for the job, if it is there and up to date.
    fn generated(&self, dependents: &Dependents<'a>, plan: &mut Plan) -> Option<&'a Workload> {
        let Self { context, job, json, .. } = self;
        let (successors, owned): (Vec<&Workload>, Vec<_>) = dependents
            .workloads
            .iter()
            .filter(|owned| !owned.status.is_replaced())
            .partition(|owned| context.predecessor(owned).is_some());
        let rank = |workload: &&Workload| {
            let (meta, is_stranger) =
                (&workload.metadata, owned.len() > 1 && self.compare(workload) == WorkloadMatch::Different);
            (!meta.is_deleting(), !is_stranger, workload.status.has_quota(), Reverse(meta.creation_timestamp))
        };
        let Some(workload) = owned.iter().copied().max_by_key(rank) else {
            self.create(plan);
            return None;
        };
        let duplicates = owned.iter().filter(|other| other.metadata.uid != workload.metadata.uid);
        plan.requests.extend(duplicates.filter_map(|other| discard(job, other)));
        if successors.iter().any(|next| next.status.has_quota() && !next.metadata.is_deleting()) {
            return None;
        }
        let fit = if job.is_stopping() || workload.metadata.is_deleting() {
            WorkloadMatch::Same
        } else {
            self.compare(workload)
        };
        self.resize((workload, &successors), fit, &dependents.draining, plan);
        let status = &workload.status;
        let is_editable = job.is_suspended && !status.has_quota() && !status.is_finished();
        // Starting the job, or copying it, would otherwise go by the templates from before the edit.
        let is_outdated = (fit == WorkloadMatch::Retargeted || workload::has_left_its_queue(job, workload))
            && status.has_quota()
            && !status.is_evicted()
            && !status.is_finished();
        // The reclaimable pods were worked out from the earlier counts, and no write can change both.
        let is_miscounted = is_editable
            && fit != WorkloadMatch::Same
            && !status.reclaimable_pods.is_empty()
            && self.sources.as_ref().is_ok_and(|sources| !has_same_counts(sources, workload));
        let new_pods = match &self.sources {
            Ok(sources) if is_editable && fit != WorkloadMatch::Same && !is_miscounted => {
                Some(workload::pod_sets(context.config, sources))
            }
            _ if fit == WorkloadMatch::Different || is_outdated || is_miscounted => {
                plan.requests.extend(discard(job, workload));
                return None;
            }
            _ => None,
        };
        if !job.is_stopping() && !workload.metadata.is_deleting() {
            plan.requests.extend(workload::update(*context, job, json, workload, new_pods));
        }
        Some(workload)
    }

    fn create(&self, plan: &mut Plan) {
        let Self { context, job, json, .. } = self;
        match (self.stop(None, MISSING_WORKLOAD), &self.sources) {
            (Some(request), _) => plan.send(request),
            (None, _) if job.is_stopping() => {}
            (None, Ok(sources)) => {
                let (metadata, pod_sets) =
                    (workload::identity(context.config, job), workload::pod_sets(context.config, sources));
                workload::create(*context, job, json, metadata, pod_sets, plan);
            }
            (None, Err(why)) => plan.events.push(workload::cannot_compose(job, why)),
        }
    }

    /// The Workload that the job names, once the job controls it.
    fn prebuilt(&self, name: &str, owned: &[&Workload], plan: &mut Plan) -> Option<&'a Workload> {
        let Self { context, job, .. } = self;
        let replaced =
            owned.iter().filter(|other| other.metadata.name != name && !other.status.is_replaced());
        plan.requests.extend(replaced.filter_map(|other| discard(job, other)));
        let is_free = |workload: &&Workload| {
            workload.metadata.controller().is_none_or(|owner| owner.uid == job.metadata.uid)
        };
        let Some(workload) = named_workload(*context, job, name).filter(is_free) else {
            plan.requests.extend(self.stop(None, MISSING_WORKLOAD));
            let why = format!("The prebuilt Workload {name} does not exist, or belongs to another job");
            plan.events.push(job.warning("MissingWorkload", why));
            return None;
        };
        if workload.metadata.controller().is_none() {
            let mut patch = workload::adoption(workload, vec![job.reference(true)]);
            patch.put(&label_path(keys::JOB_UID), job.metadata.uid.as_str());
            plan.send(Request::patch(Resource::WORKLOAD, &workload.metadata, patch));
            return None;
        }
        if !job.is_stopping()
            && !workload.status.is_finished()
            && self.compare(workload) == WorkloadMatch::Different
        {
            let message = self
                .sources
                .as_ref()
                .err()
                .map_or("The prebuilt workload is out of sync with its user job", String::as_str);
            plan.requests.extend(finish(*context, workload, FinishReason::OutOfSync, message));
            return None;
        }
        Some(workload)
    }
}
