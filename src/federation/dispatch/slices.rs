//! The slices of an elastic job. Each has a Workload copy of its own, and all share the job's.

use std::sync::Arc;

use serde_json::Value;

use super::step::Dispatch;
use crate::api::{
    AddedRequests, CheckMessage, CopyFlavors, FinishReason, Key, Placement, Resource, RetryReason, Workload,
    keys,
};
use crate::federation::copies::build::{bind, redirect_slice, refresh, workload_copy};
use crate::federation::copies::remote_copy::{CopyRole, RemoteCopy, is_admitted, why_deactivated};
use crate::federation::copies::removal::remove;
use crate::federation::copies::siblings::runs_on;
use crate::federation::copies::view::WorkloadView;
use crate::jobs::{Job, exceeds};

impl WorkloadView<'_> {
    /// Whether a larger slice has taken over. This one is finished by a later write, which may be slow.
    pub(super) fn has_successor(&self) -> bool {
        let takes_over = |next: &&Workload| {
            runs_on(next).is_some() && next.replaces() == Some(self.workload.metadata.key())
        };
        self.siblings.of_job.iter().any(takes_over)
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
            return self.fail_check(&RetryReason::CopyGone);
        };
        if current.status.finish_reason().is_some_and(FinishReason::is_result) {
            return;
        }
        if !is_admitted(current) {
            return self.answer_setback(host, current);
        }
        if current.metadata.name == meta.name {
            return self.mark_ready(placement);
        }
        if AddedRequests::await_manager(&current.metadata) {
            self.charge_additions(host, current);
        }
        self.view.mirror_running(job, &mut self.state.job.status_writes, self.plan);
        // A job that has been scaled down again needs no more quota, and its pods must go before any comes back.
        let is_within_current = view.job().is_some_and(|original| {
            !exceeds(&original.pod_set_sources(&original.to_value(), &Value::Null), current)
        });
        let is_waiting =
            view.copy::<Workload>(host, CopyRole::Placed).is_none_or(|copy| !copy.status.has_quota());
        if is_within_current && is_waiting {
            self.forward_edits(placement, host, current, job);
        }
        let Some(copy) = view.copy::<Workload>(host, CopyRole::Placed) else {
            let stamp = view.stamp(&placement.cluster, placement.attempt);
            // The worker keeps a slice to the flavors of the one that it replaces.
            let flavors = CopyFlavors::default();
            let creation =
                workload_copy(view.workload, stamp, Some(&current.metadata.name), &flavors, view.context);
            if !view.holds(&view.workload_target(host))
                && let Err(why) = self.state.replies.create(creation.on_worker(host), self.plan)
            {
                self.explain(&CheckMessage::SliceRefused(host, why));
            }
            return;
        };
        let update = redirect_slice(copy, current).or_else(|| refresh(view, copy));
        self.plan.requests.extend(update.map(|request| request.on_worker(host)));
        if copy.status.is_evicted() || copy.status.is_finished() || why_deactivated(copy).is_some() {
            self.answer_setback(host, copy);
        } else if is_admitted(copy) {
            self.forward_edits(placement, host, copy, job);
        } else if let Some(waiting) =
            copy.status.conditions.get(keys::QUOTA_RESERVED).filter(|_| !copy.status.has_quota())
        {
            self.explain(&CheckMessage::SliceWaits(host, &waiting.message));
        }
    }

    /// A replaced slice's copy holds the worker's quota for as long as the job's copy names it.
    ///
    /// Stock Kueue replaces a slice without waiting for the worker to admit it. If the worker does so all the
    /// same, it ends the slice before, so the job's copy must move to this one or its pods would run for free.
    pub(super) fn hand_over(&mut self) {
        let view = self.view;
        let job_under = |copy: &RemoteCopy, name: &str| {
            let there = view.copies.iter().filter(|other| other.worker == copy.worker);
            there.filter_map(RemoteCopy::job).find(|job| job.prebuilt_workload() == Some(name))
        };
        let job_left_behind = |copy: &RemoteCopy| {
            let slice = copy.workload().filter(|it| it.status.has_quota() && !it.status.is_finished())?;
            job_under(copy, &slice.replaces()?.name)
        };
        for copy in view.copies.iter().filter(|copy| copy.is_reachable) {
            if let Some((slice, job)) =
                copy.workload().filter(|it| is_admitted(it)).zip(job_left_behind(copy))
            {
                let held = job.to_value();
                let mut new = held.clone();
                bind(&mut new, slice, view.context.config);
                self.plan.send(job.edit(&held, &new).on_worker(copy.worker));
            }
        }
        let is_needed = |copy: &RemoteCopy| {
            // A job that is being stopped stays until its Workload has gone.
            let job = job_under(copy, &view.workload.metadata.name).or_else(|| job_left_behind(copy));
            job.is_some_and(|job| job.is_finished() || !job.metadata.is_deleting())
        };
        remove(
            &view.copies,
            |copy| copy.job().is_none() && !is_needed(copy),
            self.view.context.now,
            self.plan,
        );
    }
}
