//! A Workload that no worker may have yet: it lacks quota, or another check is not ready.

use super::phase::Waiting;
use super::step::Dispatch;
use crate::api::{Event, PlacementState, Resource, keys};
use crate::federation::copies::remote_copy::{CopyRole, RemoteCopy};
use crate::federation::copies::removal::remove;
use crate::store::Owner;

impl Dispatch<'_> {
    pub(super) fn wait(&mut self, waiting: &mut Waiting) {
        let (view, stored) = (self.view, &self.view.workload.status);
        // Between a loss and the next reservation there is still hope of taking the copy back.
        let is_requeuing = (stored.has_quota() || view.is_about_to_be_charged())
            && view.workload.spec.active
            && !view.workload.metadata.is_deleting()
            && !stored.is_finished()
            && !stored.conditions.is_true(keys::PREEMPTED);
        if let Some((placement, _)) =
            view.returned(self.state.verified_host.as_ref()).filter(|_| !is_requeuing)
        {
            placement.record(PlacementState::Assigned, self.status, view.context.now);
        }
        // A Workload without a job has no use for the name of a finished one, whose logs may be wanted.
        let has_no_job = matches!(view.owner, Owner::Nobody);
        let stays = |copy: &RemoteCopy| {
            matches!(copy.role, CopyRole::Placed | CopyRole::Aliased)
                || self.state.job.trials.needs(copy)
                || (has_no_job && copy.is_job() && copy.is_finished(&view.copies))
        };
        remove(&view.copies, |copy| !stays(copy), self.view.context.now, self.plan);
        self.show_stopped();
        self.warn_if_bypassed(waiting);
    }

    /// mkhub's own queueing never admits a federated job without the check. Stock Kueue's can.
    fn warn_if_bypassed(&mut self, waiting: &mut Waiting) {
        let (view, stored) = (self.view, &self.view.workload.status);
        let is_bypassed = !view.context.config.is_queueing
            && stored.is_admitted()
            && view.check(stored).is_none()
            && view.job().is_some_and(|job| job.is_federated);
        if is_bypassed && !waiting.has_warned_of_bypass {
            let why = "Kueue admitted this job without a MultiKueue admission check, so it runs nowhere. \
                       It must request a resource from a flavor that the check covers";
            let meta = &view.workload.metadata;
            self.plan.events.push(Event::warning(Resource::WORKLOAD, meta, "NoMultiKueueCheck", why));
        }
        waiting.has_warned_of_bypass = is_bypassed;
    }
}
