//! Making sure that an evicted job's copy has stopped before the job starts again.

use super::dispatch::Step;
use super::placement::{Placement, State};
use super::run::Contact;
use super::view::{Held, Standing};
use crate::api::CheckState;

impl Step<'_> {
    pub(super) fn stop(&mut self, placement: &Placement) {
        let view = self.view;
        self.memory.forget_rejections();
        let host = match self.contact(placement) {
            Contact::Up(host) => host,
            // The quota goes back at once; the next start waits until the worker is back or lost.
            Contact::Silent | Contact::Lost | Contact::Awaited => {
                self.remove_all_but(&[Standing::Placed, Standing::Aliased]);
                self.show_stopped();
                return self.explain_stop(placement, "whose cluster cannot be reached");
            }
        };
        if self.awaits_result(&host) {
            return;
        }
        self.remove_all_but(&[Standing::Aliased]);
        // With the Workload copy gone no job can start there, so a read after that is final.
        // A finalizer may hold on to a Pod that has long stopped.
        let is_left = |copy: &Held| {
            copy.job()
                .is_none_or(|job| job.pod.is_none() || job.may_have_pods() || !job.metadata.is_deleting())
        };
        if view.copies.iter().any(|copy| copy.standing == Standing::Placed && is_left(copy)) {
            self.memory.forget_absence();
            self.explain_stop(placement, "which is being removed");
        } else if view
            .job_targets(&host)
            .iter()
            .filter(|target| !view.holds(target) && !self.memory.is_absent(target, self.plan))
            .count()
            == 0
        {
            placement.record(State::Stopped, self.status, view.scene.now);
            self.show_stopped();
        }
    }

    fn explain_stop(&mut self, placement: &Placement, detail: &str) {
        if let Some(check) =
            self.view.check_mut(self.status).filter(|check| check.state == CheckState::Pending)
        {
            check.message = format!("Waiting for the earlier run on {:?}, {detail}", placement.cluster);
        }
    }
}
