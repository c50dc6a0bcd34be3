//! Making sure that an evicted job's pods are gone before the job starts again.

use std::sync::Arc;

use super::phase::Stopping;
use super::step::Dispatch;
use super::visibility::Visibility;
use crate::api::{CheckMessage, CheckState, Placement, PlacementState, RetryReason, WorkerIdentity};
use crate::federation::copies::remote_copy::{CopyRole, RemoteCopy};
use crate::jobs::Job;
use crate::store::Pods;

impl Dispatch<'_> {
    pub(super) fn stop(&mut self, placement: &Placement, stopping: &mut Stopping) {
        let view = self.view;
        let visibility = self.check_visibility(placement);
        // A Workload that is being deleted is never evicted, and a Ready check would undo the loss.
        if matches!(visibility, Visibility::Lost)
            && view.check(self.status).is_some_and(|it| it.state == CheckState::Ready)
        {
            self.fail_check(&RetryReason::WorkerLost);
        }
        let Visibility::Up(host) = visibility else {
            // The quota goes back at once; the next start waits until the worker is back or given up.
            self.remove_all_but(&[CopyRole::Placed, CopyRole::Aliased]);
            return self.show_stopped();
        };
        self.is_awaiting_pods = true;
        // Once the copies are gone, only the stored identity shows that this is where they were.
        if self.awaits_result(&host, CopyRole::Placed)
            || WorkerIdentity::queue_of(self.status) != WorkerIdentity::queue_of(&view.workload.status)
        {
            return;
        }
        self.state.job.stopped_attempt = Some(placement.attempt);
        self.remove_all_but(&[CopyRole::Aliased]);
        // With the Workload copy gone no job can start there, so a read after that is final.
        // A finalizer may hold on to a Pod that has long stopped.
        let is_left = |copy: &RemoteCopy| {
            copy.job()
                .is_none_or(|job| job.pod.is_none() || job.may_have_pods() || !job.metadata.is_deleting())
        };
        if view.copies.iter().any(|copy| copy.role == CopyRole::Placed && is_left(copy)) {
            // What was read so far may have come before a pod started, so the confirming begins anew.
            (*stopping, self.state.replies) = Default::default();
            let has_pods =
                view.on(&host).any(|copy| copy.role == CopyRole::Placed && copy.says_pods_are_left());
            let why = if has_pods { CheckMessage::PodsEnding } else { CheckMessage::RemovingCopy };
            return self.explain_stop(&why(&placement.cluster));
        }
        let targets = view.copy_targets(&host);
        if !self.are_all_read(&targets) {
            return;
        }
        match self.pods_left(&host, stopping) {
            None => {}
            Some(Pods::Ending(_) | Pods::Alive) => {
                self.explain_stop(&CheckMessage::PodsEnding(&placement.cluster))
            }
            Some(Pods::Gone | Pods::Unknown) => {
                self.is_awaiting_pods = false;
                placement.record(PlacementState::Stopped, self.status, view.context.now);
                self.show_stopped();
            }
        }
    }

    fn pods_left(&mut self, host: &Arc<str>, stopping: &mut Stopping) -> Option<Pods> {
        let view = self.view;
        // Pods there are then another run's, which keeps the next one waiting by itself.
        if (view.job().is_some_and(Job::is_elastic) && view.siblings.has_sibling_running_on(host))
            || view.on(host).any(|copy| copy.role == CopyRole::Unaccounted)
        {
            return Some(Pods::Gone);
        }
        stopping.pods.of_workload(host, view.workload, view.context.now, self.plan)
    }

    fn explain_stop(&mut self, why: &CheckMessage) {
        if let Some(check) =
            self.view.check_mut(self.status).filter(|check| check.state == CheckState::Pending)
        {
            check.message = why.to_string();
        }
    }
}
