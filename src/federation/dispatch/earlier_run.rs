//! The workers where the job has run without a placement, as after a restore. Such a run's pods may
//! outlive its copy, so the worker stays on record until they have gone.

use std::collections::BTreeSet;

use super::step::Dispatch;
use crate::api::{WorkloadStatus, earlier_run};
use crate::federation::copies::remote_copy::{CopyRole, RemoteCopy};
use crate::federation::copies::view::WorkloadView;
use crate::federation::workers::maintenance::is_out_of_service;
use crate::store::Pods;

impl WorkloadView<'_> {
    /// Whether the record leads to pods that no copy would lead the job's next Workload to.
    pub(super) fn may_have_earlier_pods(&self, status: &WorkloadStatus) -> bool {
        earlier_run::workers(status).any(|name| self.on(name).all(|copy| copy.role != CopyRole::Unaccounted))
    }

    fn is_of_earlier_run(&self, copy: &RemoteCopy, has_other_run: bool) -> bool {
        copy.may_have_pods()
            && self.may_be_of_this_job(copy.meta())
            && match copy.role {
                CopyRole::Unaccounted => true,
                CopyRole::Superseded => self.is_unexplained(copy.worker, copy.meta(), has_other_run),
                _ => false,
            }
    }

    /// Whether pods there are now those of a run that the hub follows, and stops when it must.
    fn is_followed_on(&self, worker: &str) -> bool {
        let is_followed =
            |copy: &RemoteCopy| !matches!(copy.role, CopyRole::Superseded | CopyRole::Unaccounted);
        (self.may_run_elsewhere() && self.host.is_some_and(|host| **host == *worker))
            || self.siblings.has_sibling_running_on(worker)
            || self.on(worker).any(|copy| copy.is_job() && is_followed(copy))
    }
}

impl Dispatch<'_> {
    /// Brings the record up to date. Returns whether the manager has yet to store a worker.
    pub(super) fn reconcile_earlier_runs(&mut self) -> bool {
        let (view, stored) = (self.view, &self.view.workload.status);
        let has_other_run = view.has_run();
        let copies = view.copies.iter().filter(|copy| view.is_of_earlier_run(copy, has_other_run));
        let seen = BTreeSet::from_iter(copies.map(|copy| &**copy.worker));
        let mut names =
            Vec::from_iter(earlier_run::workers(stored).chain(seen.iter().copied()).collect::<BTreeSet<_>>());
        names.retain(|name| {
            !view.is_over() && !stored.is_replaced() && !is_out_of_service(view.context.store, name)
        });
        // Only a list that is sent once the copy has gone shows all of its pods.
        let is_searched = |name: &str| names.contains(&name) && !seen.contains(name) && view.is_up(name);
        self.state.job.earlier_pods.retain(is_searched);
        names.retain(|name| {
            seen.contains(name) || (!view.is_followed_on(name) && self.may_have_pods_on(name))
        });

        let is_unseen = names.iter().any(|name| view.why_unseen(name).is_some());
        earlier_run::set(self.status, &names, is_unseen, view.context.now);
        if is_unseen && earlier_run::unseen_since(stored).is_none() {
            let why = view.job().zip(view.why_held_by_earlier_run(self.status));
            self.events.extend(why.map(|(job, why)| job.warning("WaitingForWorker", why.to_string())));
        }
        names.iter().any(|name| earlier_run::workers(stored).all(|known| known != *name))
    }

    fn may_have_pods_on(&mut self, name: &str) -> bool {
        let view = self.view;
        let Some((worker, _)) = view.fleet.get_key_value(name).filter(|_| view.is_up(name)) else {
            return true;
        };
        let pods =
            self.state.job.earlier_pods.of_workload(worker, view.workload, view.context.now, self.plan);
        !matches!(pods, Some(Pods::Gone | Pods::Unknown))
    }
}
