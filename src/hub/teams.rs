//! The replies and the changes that concern jobs whose namespace and LocalQueue the hub makes on a worker.

use super::Hub;
use super::in_flight::{PendingRequest, SetbackCause};
use crate::api::{MultiKueueCluster, Outcome, Resource, Target, Time};
use crate::federation::queue_for_new_teams;
use crate::store::Delta;

impl Hub {
    /// A team's jobs share one request, and all learn how it ended. After a refusal, each backs off by itself.
    pub(super) fn finish_team_object(
        &mut self,
        target: &Target,
        pending: PendingRequest,
        mut outcome: Outcome<()>,
        now: Time,
    ) {
        if matches!(outcome, Outcome::Failed(_) | Outcome::Gone) {
            let setback = self.in_flight.fail(target, pending.intent, SetbackCause::Doubt, now);
            if let (Outcome::Failed(why), true) = (&outcome, setback.is_hopeless()) {
                outcome = Outcome::Refused(why.clone());
            }
        } else {
            self.in_flight.succeed(target, pending.intent);
        }
        for task in pending.tasks {
            self.dispatches.state(&task.key).into_iter().for_each(|it| it.saw_team(target, &outcome, now));
            self.work.now(task);
        }
    }

    /// For a change to a MultiKueueCluster.
    pub(super) fn absorb_team_annotation(&mut self, delta: &Delta) {
        let [old, new] = delta.both::<MultiKueueCluster>().map(|cluster| queue_for_new_teams(cluster?));
        if old != new {
            self.retry_teams(&delta.key.name);
        }
    }

    /// For a change to a worker's queues. The annotation may have come before the ClusterQueue that it names.
    pub(super) fn absorb_team_queue(&mut self, worker: &str, resource: Resource, delta: &Delta) {
        let named = || queue_for_new_teams(self.local.store().named(worker)?);
        if resource == Resource::CLUSTER_QUEUE && delta.old.is_none() && named() == Some(&delta.key.name) {
            self.retry_teams(worker);
        }
    }

    /// A Workload that has given up its quota keeps its backoffs, but is filed under no worker.
    fn retry_teams(&mut self, worker: &str) {
        self.dispatches.end_backoffs(None);
        self.dispatches.sweep(Some(worker), &mut self.work);
    }
}
