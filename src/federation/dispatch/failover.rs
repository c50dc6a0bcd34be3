//! Failover: whether a job that cannot be seen on its worker may start on another, although it may then run
//! twice. `docs/placement.md` gives the rules in words.

use super::state::JobSent;
use super::step::Dispatch;
use crate::api::{ClusterQueue, Failover, Meta, Placement, Time, UnseenReason};

impl Dispatch<'_> {
    /// Whether to give the worker up now. The run has been `unseen` from the time `since`.
    pub(super) fn fails_over(&mut self, placement: &Placement, unseen: UnseenReason, since: Time) -> bool {
        let (view, context) = (self.view, self.view.context);
        let is_overdue = match unseen {
            UnseenReason::Unreachable => {
                view.host.and_then(|host| view.fleet.get(host)).is_some_and(|host| host.health.is_timed_out())
            }
            UnseenReason::KindUnserved => {
                self.plan.has_elapsed(since, context.config.multi_kueue.worker_lost_timeout, context.now)
            }
            // The worker may be in the best of health, and so may the job.
            _ => false,
        };
        is_overdue && self.may_fail_over(placement)
    }

    /// The job's own choice, else its ClusterQueue's, else the defaults.
    fn may_fail_over(&self, placement: &Placement) -> bool {
        let (view, store) = (self.view, self.view.context.store);
        // The reason to stop the copy must outlast any timeout.
        let Some(job) = view.job().filter(|job| !job.metadata.is_deleting()) else { return false };
        let queue = store.cluster_queue_of(view.workload).and_then(|name| store.named::<ClusterQueue>(name));
        // A bad value that got past the webhook counts as `never`, which cannot run a job twice.
        let choice = |meta: &Meta| meta.failover().unwrap_or(Some(Failover::Never));
        match choice(&job.metadata).or_else(|| choice(&queue?.metadata)) {
            Some(choice) => choice == Failover::Always,
            None => {
                view.context.config.multi_kueue.fails_over
                    || job.is_of_deployment()
                    || self.state.job.sent == Some((placement.attempt, JobSent::Never))
            }
        }
    }
}
