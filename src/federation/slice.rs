//! The slices of an elastic job. Each has a Workload copy of its own, and all share the job's.

use std::sync::Arc;

use super::copy::{refresh, workload_copy};
use super::dispatch::Dispatch;
use super::garbage::remove;
use super::held::RemoteCopy;
use super::placement::Placement;
use super::run::{NO_LONGER_EXISTS, is_admitted, why_deactivated};
use super::view::{CopyRole, WorkloadView};
use crate::api::{CheckState, Key, Resource, Workload, keys, quoted};
use crate::jobs::Job;

impl<'a> WorkloadView<'a> {
    /// The Workload copy that an elastic job's copy runs under.
    pub(super) fn current_slice(&self, host: &str) -> Option<&'a Workload> {
        let job = self.copy::<Job>(host, CopyRole::Placed).filter(|job| job.is_elastic())?;
        self.fleet.get(host)?.store.get(&Key::new(&job.metadata.namespace, job.prebuilt_workload()?))
    }

    /// Whether the job's copy runs under a slice that the manager lacks, as after a restore.
    pub(super) fn has_outgrown_record(&self, copy: &Job) -> bool {
        let is_unknown = |name| {
            self.context.store.find(Resource::WORKLOAD, &Key::new(&copy.metadata.namespace, name)).is_none()
        };
        copy.is_elastic()
            && !copy.is_suspended
            && !copy.metadata.is_deleting()
            && copy.prebuilt_workload().is_some_and(is_unknown)
    }
}

impl Dispatch<'_> {
    /// For a slice that has inherited its worker. The job's copy runs on under the earlier slice
    /// until the worker has admitted this one.
    pub(super) fn grow(&mut self, placement: &Placement, host: &Arc<str>) {
        let view = self.view;
        let meta = &view.workload.metadata;
        let job = view.copy::<Job>(host, CopyRole::Placed).filter(|job| !job.metadata.is_deleting());
        let (Some(job), Some(current)) = (job, view.current_slice(host)) else {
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
        let Some(copy) = view.copy::<Workload>(host, CopyRole::Placed) else {
            let stamp = view.stamp(&placement.cluster, placement.attempt);
            let creation = workload_copy(view.workload, stamp, Some(&current.metadata.name), view.context);
            if !view.holds(&view.workload_target(host))
                && let Err(why) = self.memory.create(creation.on_worker(host), self.plan)
            {
                self.explain(format!("{host:?} {why}"));
            }
            return;
        };
        self.plan.requests.extend(refresh(view, copy).map(|request| request.on_worker(host)));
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
        let is_named = |copy: &RemoteCopy| {
            let names_it = |job: &Job| job.prebuilt_workload() == Some(&view.workload.metadata.name);
            view.copies.iter().any(|other| other.worker == copy.worker && other.job().is_some_and(names_it))
        };
        remove(&view.copies, |copy| copy.job().is_none() && !is_named(copy), self.plan);
    }
}
