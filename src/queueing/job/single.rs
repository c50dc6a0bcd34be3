//! A job that controls its Workload, which mkhub either makes for it or finds prebuilt.

use serde_json::{Value, json};

use super::workload::{self, discard, finish};
use super::{Belongings, MISSING_WORKLOAD, control, elastic, named_workload, why_stopped};
use crate::api::patch::{JsonPath, label_path};
use crate::api::{Plan, Request, Resource, Workload, keys};
use crate::jobs::{Fit, Job, Slot};
use crate::store::Scene;

/// One job, parsed for one decision.
pub(super) struct Subject<'a> {
    pub scene: Scene<'a>,
    pub job: &'a Job,
    pub json: Value,
    /// Otherwise why its pod templates cannot be found.
    pub slots: Result<Vec<Slot>, String>,
}

pub fn review<'a>(scene: Scene<'a>, job: &'a Job, belongings: &Belongings<'a>, plan: &mut Plan) {
    let json = job.to_value();
    let subject = Subject { scene, job, slots: scene.slots(job, &json), json };
    // Such a job has no pods of its own, or is part of one that has.
    if subject.slots.as_ref().is_ok_and(Vec::is_empty) {
        return;
    }
    let found = match job.prebuilt_workload() {
        Some(name) => subject.prebuilt(name, &belongings.workloads, plan),
        None => subject.generated(&belongings.workloads, plan),
    };
    let Some(workload) = found else { return };
    let is_growing = elastic::is_growing(job, workload);
    match why_stopped(workload).filter(|_| !is_growing) {
        // Suspending it now could make its operator forget the success.
        Some(_) if job.progress.verdict == Some(true) => {}
        Some(why) => plan.requests.extend(subject.stop(Some(workload), why)),
        None if job.is_stopping() => plan.requests.extend(subject.stop(Some(workload), "")),
        None if job.pod.is_some() && scene.is_dispatched(workload) => {}
        // Its copy was decided while it was suspended, and all that is left is to end.
        None if job.is_suspended && job.progress.verdict.is_some() => {}
        None if job.is_suspended => subject.start(workload, plan),
        None => elastic::let_pods_in(scene, workload, &belongings.pods, plan),
    }
}

impl<'a> Subject<'a> {
    fn start(&self, workload: &Workload, plan: &mut Plan) {
        let Self { scene, job, json, .. } = self;
        match &self.slots {
            Ok(slots) => {
                match control::start(*scene, job, json, workload, slots.iter().zip(&workload.spec.pod_sets)) {
                    Ok(request) => plan.send(request),
                    Err(why) => plan.requests.extend(finish(*scene, workload, "FailedToStart", &why)),
                }
            }
            Err(why) => plan.requests.extend(finish(*scene, workload, "FailedToStart", why)),
        }
    }

    fn stop(&self, workload: Option<&Workload>, why: &str) -> Option<Request> {
        control::stop(self.job, &self.json, workload, why, self.scene.now)
    }

    fn fit(&self, workload: &Workload) -> Fit {
        // Editing a runtime changes none of the pods that were made from it.
        let is_past_its_blueprint = !self.job.is_suspended && self.job.kind.blueprint(&self.json).is_some();
        match &self.slots {
            _ if is_past_its_blueprint => Fit::Same,
            Ok(slots) => self.job.fit(slots, workload, self.scene.config.gates.partial_admission),
            Err(_) => Fit::Different,
        }
    }

    /// The Workload that mkhub makes for the job, if it is there and up to date.
    fn generated(&self, owned: &[&'a Workload], plan: &mut Plan) -> Option<&'a Workload> {
        let Self { scene, job, json, .. } = self;
        let (successors, owned): (Vec<&Workload>, Vec<_>) = owned
            .iter()
            .filter(|owned| !owned.status.is_replaced())
            .partition(|owned| scene.predecessor(owned).is_some());
        let rank = |workload: &&Workload| (!workload.metadata.is_deleting(), workload.status.has_quota());
        let Some(workload) = owned.iter().copied().max_by_key(rank) else {
            self.create(plan);
            return None;
        };
        let duplicates = owned.iter().filter(|other| other.metadata.uid != workload.metadata.uid);
        plan.requests.extend(duplicates.filter_map(|other| discard(job, other)));
        if successors.iter().any(|next| next.status.has_quota() && !next.metadata.is_deleting()) {
            return None;
        }
        let fit =
            if job.is_stopping() || workload.metadata.is_deleting() { Fit::Same } else { self.fit(workload) };
        self.resize(workload, &successors, fit, plan);
        let status = &workload.status;
        let is_editable = job.is_suspended && !status.has_quota() && !status.is_finished();
        // Starting the job, or copying it, would otherwise go by the templates from before the edit.
        let is_outdated =
            fit == Fit::Retargeted && status.has_quota() && !status.is_evicted() && !status.is_finished();
        let new_pods = match &self.slots {
            Ok(slots) if is_editable && fit != Fit::Same => Some(workload::pod_sets(scene.config, slots)),
            _ if fit == Fit::Different || is_outdated => {
                plan.requests.extend(discard(job, workload));
                return None;
            }
            _ => None,
        };
        if !job.is_stopping() && !workload.metadata.is_deleting() {
            plan.requests.extend(workload::update(*scene, job, json, workload, new_pods));
        }
        Some(workload)
    }

    fn create(&self, plan: &mut Plan) {
        let Self { scene, job, json, .. } = self;
        match (self.stop(None, MISSING_WORKLOAD), &self.slots) {
            (Some(request), _) => plan.send(request),
            (None, _) if job.is_stopping() => {}
            (None, Ok(slots)) => {
                let (metadata, pod_sets) =
                    (workload::identity(scene.config, job), workload::pod_sets(scene.config, slots));
                workload::create(*scene, job, json, metadata, pod_sets, plan);
            }
            (None, Err(why)) => plan.notes.push(workload::cannot_compose(job, why)),
        }
    }

    /// The Workload that the job names, once the job controls it.
    fn prebuilt(&self, name: &str, owned: &[&Workload], plan: &mut Plan) -> Option<&'a Workload> {
        let Self { scene, job, .. } = self;
        let replaced =
            owned.iter().filter(|other| other.metadata.name != name && !other.status.is_replaced());
        plan.requests.extend(replaced.filter_map(|other| discard(job, other)));
        let is_free = |workload: &&Workload| {
            workload.metadata.controller().is_none_or(|owner| owner.uid == job.metadata.uid)
        };
        let Some(workload) = named_workload(*scene, job, name).filter(is_free) else {
            plan.requests.extend(self.stop(None, MISSING_WORKLOAD));
            let why = format!("The prebuilt Workload {name} does not exist, or belongs to another job");
            plan.notes.push(job.warning("MissingWorkload", why));
            return None;
        };
        if workload.metadata.controller().is_none() {
            let owners = [&workload.metadata.owner_references[..], &[job.reference(true)]].concat();
            let mut patch = json!({"metadata": {"ownerReferences": owners}});
            patch.put(&label_path(keys::JOB_UID), job.metadata.uid.as_str());
            plan.send(Request::patch(Resource::WORKLOAD, &workload.metadata, patch));
            return None;
        }
        if !job.is_stopping() && !workload.status.is_finished() && self.fit(workload) == Fit::Different {
            let message = self
                .slots
                .as_ref()
                .err()
                .map_or("The prebuilt workload is out of sync with its user job", String::as_str);
            plan.requests.extend(finish(*scene, workload, "OutOfSync", message));
            return None;
        }
        Some(workload)
    }
}
