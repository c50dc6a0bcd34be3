//! Making sure that an evicted job's pods are gone before the job starts again.

use std::sync::Arc;

use super::contact::Visibility;
use super::dispatch::Dispatch;
use super::held::RemoteCopy;
use super::identity;
use super::placement::{Placement, PlacementState};
use super::pods::Pods;
use super::run::REMOTE_LOST;
use super::view::CopyRole;
use crate::api::{CheckState, Target};
use crate::jobs::Job;

impl Dispatch<'_> {
    pub(super) fn stop(&mut self, placement: &Placement) {
        let view = self.view;
        self.memory.forget_rejections();
        let contact = self.contact(placement);
        // A Workload that is being deleted is never evicted, and a Ready check would undo the loss.
        if matches!(contact, Visibility::Lost)
            && view.check(self.status).is_some_and(|it| it.state == CheckState::Ready)
        {
            self.fail_check(CheckState::Retry, REMOTE_LOST);
        }
        let Visibility::Up(host) = contact else {
            // The quota goes back at once; the next start waits until the worker is back or given up.
            self.remove_all_but(&[CopyRole::Placed, CopyRole::Aliased]);
            return self.show_stopped();
        };
        // Once the copies are gone, only the stored identity shows that this is where they were.
        if self.awaits_result(&host, CopyRole::Placed)
            || identity::recorded(self.status) != identity::recorded(&view.workload.status)
        {
            return;
        }
        self.memory.stopped_attempt = Some(placement.attempt);
        self.remove_all_but(&[CopyRole::Aliased]);
        // With the Workload copy gone no job can start there, so a read after that is final.
        // A finalizer may hold on to a Pod that has long stopped.
        let is_left = |copy: &RemoteCopy| {
            copy.job()
                .is_none_or(|job| job.pod.is_none() || job.may_have_pods() || !job.metadata.is_deleting())
        };
        if view.copies.iter().any(|copy| copy.role == CopyRole::Placed && is_left(copy)) {
            self.memory.forget_absence();
            return self.explain_stop(placement, "which is being removed");
        }
        let mut targets = view.job_targets(&host);
        targets.push(view.workload_target(&host));
        if !self.are_all_read(&targets) {
            return;
        }
        match self.pods_left(&host) {
            None => {}
            Some(Pods::Ending | Pods::Alive) => self.explain_stop(placement, "whose pods have yet to end"),
            Some(Pods::Gone | Pods::Unknown) => {
                placement.record(PlacementState::Stopped, self.status, view.context.now);
                self.show_stopped();
            }
        }
    }

    /// Whether a read has confirmed each absence. If not, asks for those that are missing.
    pub(super) fn are_all_read(&mut self, targets: &[Target]) -> bool {
        let unseen = targets.iter().filter(|target| !self.view.holds(target));
        unseen.filter(|target| !self.memory.is_absent(target, self.plan)).count() == 0
    }

    fn pods_left(&mut self, host: &Arc<str>) -> Option<Pods> {
        let view = self.view;
        // Pods there are then another run's, which keeps the next one waiting by itself.
        if (view.job().is_some_and(Job::is_elastic) && view.kin.has_sibling_running_on(host))
            || view.on(host).any(|copy| copy.role == CopyRole::Unaccounted)
        {
            return Some(Pods::Gone);
        }
        self.memory.pods.of_workload(host, view.workload, view.context.now, self.plan)
    }

    pub(super) fn explain_stop(&mut self, placement: &Placement, detail: &str) {
        if let Some(check) =
            self.view.check_mut(self.status).filter(|check| check.state == CheckState::Pending)
        {
            check.message = format!("Waiting for the earlier run on {:?}, {detail}", placement.cluster);
        }
    }
}
