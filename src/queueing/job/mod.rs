//! Keeps a job in step with its Workload: one exists, describes the job, and says whether it runs.

mod control;
mod priority;
mod workload;

use serde_json::{Value, json};

pub(super) use self::control::flavor_injections;
use crate::api::patch::{JsonPath, label_path};
use crate::api::{Key, Namespace, Note, Plan, Request, Resource, Workload, keys};
use crate::jobs::{Fit, Job};
use crate::store::Scene;

/// `owned` are the Workloads that the job controls.
pub fn review_job(scene: Scene, job: &Job, owned: &[&Workload], plan: &mut Plan) {
    if job.is_finished() || job.metadata.is_deleting() {
        return;
    }
    if !is_managed(scene, job) && !owned.iter().any(|workload| workload.status.is_admitted()) {
        plan.requests.extend(owned.iter().filter_map(|workload| discard(job, workload)));
        return;
    }
    let json = job.to_value();
    let found = match job.prebuilt_workload() {
        Some(name) => prebuilt(scene, job, &json, name, owned, plan),
        None => generated(scene, job, &json, owned, plan),
    };
    let Some(workload) = found else { return };
    match why_stopped(workload) {
        Some(why) => plan.requests.extend(control::stop(job, &json, Some(workload), why)),
        None if job.is_stopping() => plan.requests.extend(control::stop(job, &json, Some(workload), "")),
        None if job.is_suspended => match control::start(scene, job, &json, workload) {
            Ok(request) => plan.send(request),
            Err(why) => plan.requests.extend(finish(scene, workload, "FailedToStart", &why)),
        },
        None => {}
    }
}

fn is_managed(scene: Scene, job: &Job) -> bool {
    let selector = &scene.config.managed_jobs_namespace_selector;
    (job.queue_name().is_some() || scene.config.manage_jobs_without_queue_name)
        && scene
            .store
            .named::<Namespace>(&job.metadata.namespace)
            .is_some_and(|namespace| selector.matches(&namespace.metadata.labels))
}

fn why_stopped(workload: &Workload) -> Option<&str> {
    let status = &workload.status;
    if workload.metadata.is_deleting() {
        Some("Workload is deleted")
    } else if let Some(condition) = status.holding(keys::FINISHED).or(status.holding(keys::EVICTED)) {
        Some(&condition.message)
    } else {
        (!status.is_admitted() || !workload.spec.active).then_some("Not admitted by cluster queue")
    }
}

/// The Workload that mkhub makes for the job, if it is there and up to date.
fn generated<'a>(
    scene: Scene,
    job: &Job,
    json: &Value,
    owned: &[&'a Workload],
    plan: &mut Plan,
) -> Option<&'a Workload> {
    let rank = |workload: &&Workload| (!workload.metadata.is_deleting(), workload.status.has_quota());
    let Some(workload) = owned.iter().copied().max_by_key(rank) else {
        match control::stop(job, json, None, "Missing Workload; unable to restore pod templates") {
            Some(request) => plan.send(request),
            None if job.is_stopping() => {}
            None => match workload::create(scene, job, json) {
                Ok(request) => plan.send(request),
                Err(why) => {
                    plan.notes.push(Note::warning(job.resource(), &job.metadata, "ErrWorkloadCompose", why))
                }
            },
        }
        return None;
    };
    let duplicates = owned.iter().filter(|other| other.metadata.uid != workload.metadata.uid);
    plan.requests.extend(duplicates.filter_map(|other| discard(job, other)));
    if job.is_stopping() || workload.metadata.is_deleting() {
        return Some(workload);
    }
    let is_editable = job.is_suspended && !workload.status.has_quota() && !workload.status.is_finished();
    match job.fit(json, workload, scene.config.gates.partial_admission) {
        Fit::Different if !is_editable => {
            plan.requests.extend(discard(job, workload));
            None
        }
        fit => {
            plan.requests.extend(workload::update(
                scene,
                job,
                json,
                workload,
                is_editable && fit != Fit::Same,
            ));
            Some(workload)
        }
    }
}

/// The Workload that the job names, once the job controls it.
fn prebuilt<'a>(
    scene: Scene<'a>,
    job: &Job,
    json: &Value,
    name: &str,
    owned: &[&Workload],
    plan: &mut Plan,
) -> Option<&'a Workload> {
    let replaced = owned.iter().filter(|other| other.metadata.name != name);
    plan.requests.extend(replaced.filter_map(|other| discard(job, other)));
    let is_meant = |workload: &&Workload| {
        let meta = &workload.metadata;
        // A job copy whose creation landed late must not start on a later attempt's admission.
        job.metadata.annotation(keys::STAMP_WORKLOAD_COPY).is_none_or(|uid| uid == meta.uid)
            && meta.controller().is_none_or(|owner| owner.uid == job.metadata.uid)
    };
    let Some(workload) =
        scene.store.get::<Workload>(&Key::new(&job.metadata.namespace, name)).filter(is_meant)
    else {
        plan.requests.extend(control::stop(
            job,
            json,
            None,
            "Missing Workload; unable to restore pod templates",
        ));
        let why = format!("The prebuilt Workload {name} does not exist, or belongs to another job");
        plan.notes.push(Note::warning(job.resource(), &job.metadata, "MissingWorkload", why));
        return None;
    };
    if workload.metadata.controller().is_none() {
        let owners = [&workload.metadata.owner_references[..], &[workload::reference_to(job)]].concat();
        let mut patch = json!({"metadata": {"ownerReferences": owners}});
        patch.put(&label_path(keys::JOB_UID), job.metadata.uid.as_str());
        plan.send(Request::patch(Resource::WORKLOAD, &workload.metadata, patch));
        return None;
    }
    let is_comparable = !job.is_stopping() && !workload.status.is_finished();
    if is_comparable && job.fit(json, workload, scene.config.gates.partial_admission) == Fit::Different {
        plan.requests.extend(finish(
            scene,
            workload,
            "OutOfSync",
            "The prebuilt workload is out of sync with its user job",
        ));
        return None;
    }
    Some(workload)
}

fn discard(job: &Job, workload: &Workload) -> Option<Request> {
    let meta = &workload.metadata;
    let note = job.note("DeletedWorkload", format!("Deleted not matching Workload: {}", meta.key()));
    (!meta.is_deleting()).then(|| Request::delete(Resource::WORKLOAD, meta).noting([note]))
}

fn finish(scene: Scene, workload: &Workload, reason: &str, message: &str) -> Option<Request> {
    let mut status = workload.status.clone();
    status.conditions.set(keys::FINISHED, true, reason, message, workload.metadata.generation, scene.now);
    let note = Note::warning(Resource::WORKLOAD, &workload.metadata, reason, message);
    Request::set_workload_status(workload, &status).map(|request| request.noting([note]))
}
