//! Storing the worker that has won a job. Nothing is created there before the manager holds this.

use std::sync::Arc;

use super::state::JobSent;
use super::step::Dispatch;
use crate::api::{
    CheckMessage, CheckState, ChoiceReason, DelayedTopologyRequestState, Event, Placement, PlacementState,
    Resource, WorkerChoice, Workload, keys,
};
use crate::federation::copies::host::identify;
use crate::federation::copies::remote_copy::{CopyRole, is_admitted};
use crate::jobs::Job;

impl Dispatch<'_> {
    pub(super) fn choose(&mut self, winner: &Arc<str>, copy: &Workload) {
        let (view, attempt) = (self.view, self.view.workload.status.attempt());
        self.status.conditions.remove(keys::WORKER_IDENTITY);
        if let Some(remote) = view.fleet.get(winner) {
            identify(&remote.store, copy).record(self.status, view.context.now);
        }
        let may_have_job = view.copy::<Job>(winner, CopyRole::Candidate).is_some()
            || view.job().is_some_and(Job::has_many_workloads)
            || self.state.job.sent == Some((attempt, JobSent::Possibly));
        self.state.job.sent = Some((attempt, if may_have_job { JobSent::Possibly } else { JobSent::Never }));
        if view.context.config.is_queueing
            && WorkerChoice::of(self.status).is_none_or(|it| *it.worker != **winner)
        {
            let (tier, is_preferred) = view.selectors(self.status).tier(winner);
            let (worker, preference) = (winner.to_string(), is_preferred.then_some(tier + 1));
            WorkerChoice { worker, reason: ChoiceReason::FirstToAdmit, preference }
                .record(self.status, view.context.now);
        }
        self.assign(&Placement { cluster: winner.to_string(), attempt, state: PlacementState::Assigned });
    }

    /// A lost worker is back before anyone else has won. Its run goes on if it is intact.
    pub(super) fn take_back(&mut self, placement: &Placement, host: &str) {
        let view = self.view;
        let is_intact = view.copy::<Workload>(host, CopyRole::Placed).is_some_and(is_admitted)
            && view.copy::<Job>(host, CopyRole::Placed).is_some_and(|job| !job.metadata.is_deleting())
            && view.siblings.shared_worker().is_none_or(|shared_worker| shared_worker == placement.cluster);
        if !is_intact {
            placement.record(PlacementState::Assigned, self.status, view.context.now);
        } else {
            self.assign_again(placement);
        }
    }

    /// Makes a run that is under way the winner, which has to be among the nominated first.
    pub(super) fn assign_again(&mut self, placement: &Placement) {
        if self.view.workload.status.nominated_cluster_names.contains(&placement.cluster) {
            self.assign(placement);
        } else {
            self.status.nominated_cluster_names = vec![placement.cluster.clone()];
        }
    }

    fn assign(&mut self, placement: &Placement) {
        placement.record(PlacementState::Assigned, self.status, self.view.context.now);
        self.status.cluster_name = Some(placement.cluster.clone());
        self.status.nominated_cluster_names.clear();
        self.mark_ready(placement);
    }

    pub(super) fn mark_ready(&mut self, placement: &Placement) {
        let Some(check) = self.view.check_mut(self.status).filter(|check| check.state == CheckState::Pending)
        else {
            return;
        };
        let message = CheckMessage::AdmittedOn(&placement.cluster).to_string();
        check.set(CheckState::Ready, &message, self.view.context.now);
        self.events.push(Event::normal(
            Resource::WORKLOAD,
            &self.view.workload.metadata,
            keys::DISPATCH_EVENT,
            message,
        ));
        // The winner has placed the pods; its topology assignment means nothing on the manager.
        for assignment in
            self.status.admission.iter_mut().flat_map(|admission| &mut admission.pod_set_assignments)
        {
            assignment.delayed_topology_request =
                assignment.delayed_topology_request.map(|_| DelayedTopologyRequestState::Ready);
        }
    }
}
