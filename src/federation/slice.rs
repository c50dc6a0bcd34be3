//! The slices of an elastic job. Each has a Workload copy of its own, and all share the job's.

use std::sync::Arc;

use super::copy::{refresh, workload_copy};
use super::dispatch::Step;
use super::garbage::remove;
use super::placement::Placement;
use super::run::{NO_LONGER_EXISTS, is_admitted, why_deactivated};
use super::view::{Held, Standing};
use crate::api::{CheckState, Key, Resource, Site, Target, Workload, keys, quoted};
use crate::jobs::Job;

impl Step<'_> {
    /// For a slice that has inherited its worker. The job's copy runs on under the earlier slice
    /// until the worker has admitted this one.
    pub(super) fn grow(&mut self, placement: &Placement, host: &Arc<str>) {
        let view = self.view;
        let meta = &view.workload.metadata;
        let job = view.copy::<Job>(host, Standing::Placed).filter(|job| !job.metadata.is_deleting());
        let current = job
            .and_then(Job::prebuilt_workload)
            .and_then(|name| view.fleet.get(host)?.store.get::<Workload>(&Key::new(&meta.namespace, name)));
        let (Some(job), Some(current)) = (job, current) else {
            return self.fail_check(CheckState::Retry, NO_LONGER_EXISTS);
        };
        if matches!(current.status.conditions.reason(keys::FINISHED), Some("Succeeded" | "Failed")) {
            return;
        }
        if !is_admitted(current) {
            return self.answer_setback(host, current);
        }
        if current.metadata.name == meta.name {
            return self.mark_ready(placement);
        }
        self.mirror_running(job);
        let Some(copy) = view.copy::<Workload>(host, Standing::Placed) else {
            let stamp = view.stamp(&placement.cluster, placement.attempt);
            let creation =
                workload_copy(view.workload, stamp, Some(&current.metadata.name), view.scene.config);
            if !view.holds(&Target {
                site: Site::Worker(host.clone()),
                resource: Resource::WORKLOAD,
                key: meta.key(),
            }) && let Err(why) = self.memory.create(creation.on_worker(host), self.plan)
            {
                self.explain(format!("{host:?} {why}"));
            }
            return;
        };
        self.plan.requests.extend(refresh(view.workload, copy).map(|request| request.on_worker(host)));
        if copy.status.is_evicted() || copy.status.is_finished() || why_deactivated(copy).is_some() {
            self.answer_setback(host, copy);
        } else if is_admitted(copy) {
            self.forward_edits(placement, host, copy, job);
        } else if let Some(waiting) =
            copy.status.conditions.get(keys::QUOTA_RESERVED).filter(|_| !copy.status.has_quota())
        {
            self.explain(format!(
                "Running at its earlier size: {host:?} has no room: {}",
                quoted(&waiting.message)
            ));
        }
    }

    /// A replaced slice's copy holds the worker's quota for as long as the job's copy names it.
    pub(super) fn hand_over(&mut self) {
        let view = self.view;
        let is_named = |copy: &Held| {
            let names_it = |job: &Job| job.prebuilt_workload() == Some(&view.workload.metadata.name);
            view.copies.iter().any(|other| other.worker == copy.worker && other.job().is_some_and(names_it))
        };
        remove(&view.copies, |copy| copy.job().is_none() && !is_named(copy), self.plan);
    }
}
