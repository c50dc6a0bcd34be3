//! The workers where the job has run without a placement, as after a restore. Such a run's pods may
//! outlive its copy, so the worker stays on record until they have gone.

use std::collections::BTreeSet;

use super::dispatch::Dispatch;
use super::held::RemoteCopy;
use super::placement::UnseenReason;
use super::pods::Pods;
use super::steering::{is_out_of_service, release_command};
use super::view::{CopyRole, WorkloadView};
use crate::api::keys::EARLIER_RUN;
use crate::api::{ConditionStatus, Time, WorkloadStatus};

pub fn workers(status: &WorkloadStatus) -> impl Iterator<Item = &str> {
    status.conditions.names(EARLIER_RUN)
}

pub fn exists(status: &WorkloadStatus) -> bool {
    status.conditions.get(EARLIER_RUN).is_some()
}

/// Since when one of those workers cannot be seen.
pub fn unseen_since(status: &WorkloadStatus) -> Option<Time> {
    let condition = status.conditions.get(EARLIER_RUN)?;
    (condition.status == ConditionStatus::Unknown).then_some(condition.last_transition_time)
}

fn set(status: &mut WorkloadStatus, names: &[&str], is_unseen: bool, now: Time) {
    let value = if is_unseen { ConditionStatus::Unknown } else { ConditionStatus::True };
    match names {
        [] => status.conditions.remove(EARLIER_RUN),
        _ => status.conditions.set(EARLIER_RUN, value, "PodsMayRun", &names.join(", "), 0, now),
    }
}

impl WorkloadView<'_> {
    /// What the job waits for, if it is an earlier run.
    pub(super) fn why_held_by_earlier_run(&self, status: &WorkloadStatus) -> Option<String> {
        if let Some((name, blocker)) = workers(status).find_map(|name| Some((name, self.blocker(name)?))) {
            return Some(format!(
                "Waiting for an earlier run on {name:?}, which {}. If its pods have ended, release the job \
                 with: {}",
                blocker.describe(),
                release_command(name)
            ));
        }
        let name = workers(status).next().or_else(|| Some(self.lingering()?.worker))?;
        Some(format!("Waiting for an earlier run on {name:?} to stop"))
    }

    /// Whether the record leads to pods that no copy would lead the job's next Workload to.
    pub(super) fn may_have_earlier_pods(&self, status: &WorkloadStatus) -> bool {
        workers(status).any(|name| self.on(name).all(|copy| copy.role != CopyRole::Unaccounted))
    }

    fn blocker(&self, worker: &str) -> Option<UnseenReason> {
        let Some(remote) = self.fleet.get(worker) else { return Some(UnseenReason::Unregistered) };
        let away = remote.health.away_since().filter(|_| !remote.health.is_connected());
        away.map(|_| UnseenReason::Unreachable)
            .or_else(|| self.why_unserved(worker).map(|_| UnseenReason::KindUnserved))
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
            || self.kin.has_sibling_running_on(worker)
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
        let mut names = Vec::from_iter(workers(stored).chain(seen.iter().copied()).collect::<BTreeSet<_>>());
        names.retain(|name| {
            !view.is_over() && !stored.is_replaced() && !is_out_of_service(view.context.store, name)
        });
        // Only a list that is sent once the copy has gone shows all of its pods.
        let is_searched = |name: &str| names.contains(&name) && !seen.contains(name) && view.is_up(name);
        self.memory.earlier_pods.retain(is_searched);
        names.retain(|name| {
            seen.contains(name) || (!view.is_followed_on(name) && self.may_have_pods_on(name))
        });

        let is_unseen = names.iter().any(|name| view.blocker(name).is_some());
        set(self.status, &names, is_unseen, view.context.now);
        if is_unseen && unseen_since(stored).is_none() {
            let why = view.job().zip(view.why_held_by_earlier_run(self.status));
            self.events.extend(why.map(|(job, why)| job.warning("WaitingForWorker", why)));
        }
        names.iter().any(|name| workers(stored).all(|known| known != *name))
    }

    fn may_have_pods_on(&mut self, name: &str) -> bool {
        let view = self.view;
        let Some((worker, _)) = view.fleet.get_key_value(name).filter(|_| view.is_up(name)) else {
            return true;
        };
        let pods = self.memory.earlier_pods.of_workload(worker, view.workload, view.context.now, self.plan);
        !matches!(pods, Some(Pods::Gone | Pods::Unknown))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_stored_form_is_fixed() {
        let stored = json!({"conditions": [{"type": "mkhub.dev/EarlierRun", "status": "Unknown",
            "reason": "PodsMayRun", "message": "a, b", "lastTransitionTime": "1970-01-01T00:00:00Z"}]});
        let (stored, mut written) = (serde_json::from_value(stored).unwrap(), WorkloadStatus::default());
        set(&mut written, &["a", "b"], true, Time::default());
        assert_eq!(written, stored);
        assert_eq!(Vec::from_iter(workers(&stored)), ["a", "b"]);
        assert_eq!(unseen_since(&stored), Some(Time::default()));
    }
}
