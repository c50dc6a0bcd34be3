//! Where a Workload stands, in one word, and why.

use serde::Serialize;

use crate::api::{
    CheckState, EvictionReason, FinishReason, PendingReason, Placement, Workload, WorkloadStatus,
    earlier_run, keys,
};

/// Of a job's Workloads, the one that comes first here speaks for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
pub enum JobState {
    Running,
    Stopping,
    Dispatching,
    Queued,
    Backoff,
    Blocked,
    Paused,
    Inactive,
    #[value(name = "noworkload")]
    NoWorkload,
    Failed,
    Succeeded,
    Finished,
}

impl JobState {
    pub fn of(workload: &Workload) -> Self {
        let (status, conditions) = (&workload.status, &workload.status.conditions);
        let is_placed = Placement::of(status).is_some_and(|placement| placement.is_live());
        let is_blocked = || {
            let is_hopeless =
                |why: PendingReason| why.is_inadmissible() || matches!(why, PendingReason::AdmissionGated(_));
            PendingReason::of(status).is_some_and(is_hopeless)
                || matches!(
                    status.why_not_requeued(),
                    Some(EvictionReason::ClusterQueueStopped | EvictionReason::LocalQueueStopped)
                )
        };
        if is_deleted(workload) && status.is_charged() {
            Self::Stopping
        } else if status.is_finished() {
            match status.finish_reason() {
                Some(FinishReason::Succeeded) => Self::Succeeded,
                Some(FinishReason::Failed) => Self::Failed,
                _ => Self::Finished,
            }
        } else if (status.is_evicted() && status.has_quota()) || (is_placed && status.cluster_name.is_none())
        {
            Self::Stopping
        } else if status.is_admitted() {
            Self::Running
        } else if !workload.spec.active {
            if is_paused(workload) { Self::Paused } else { Self::Inactive }
        } else if status.has_quota() {
            Self::Dispatching
        } else if is_blocked() {
            Self::Blocked
        } else if conditions.is_false(keys::REQUEUED)
            && !matches!(status.why_not_requeued(), Some(EvictionReason::Deactivated(_)))
        {
            Self::Backoff
        } else {
            Self::Queued
        }
    }

    pub fn has_ended(self) -> bool {
        matches!(self, Self::Failed | Self::Succeeded | Self::Finished)
    }

    pub fn is_waiting(self) -> bool {
        self != Self::Running && !self.has_ended()
    }
}

/// Whether it, or its job, was deleted before it had a result.
pub fn is_deleted(workload: &Workload) -> bool {
    match workload.status.is_finished() {
        true => workload.status.finish_reason() == Some(FinishReason::OwnerNotFound),
        false => workload.metadata.is_deleting(),
    }
}

pub fn is_paused(workload: &Workload) -> bool {
    !workload.spec.active && workload.metadata.is_marked(keys::PAUSED) && !workload.status.is_finished()
}

/// The worker where it may be running, or where it ended.
pub fn cluster_of(workload: &Workload) -> Option<String> {
    Placement::cluster_of(&workload.status)
}

/// Whether a copy may run on the worker, or be about to.
pub fn is_bound_to(status: &WorkloadStatus, worker: &str) -> bool {
    !status.is_finished()
        && (Placement::of(status).is_some_and(|placement| placement.cluster == worker && placement.is_live())
            || status.nominated_cluster_names.iter().any(|name| name == worker))
}

/// The controllers' own words for why it is not running.
pub fn why(workload: &Workload) -> Vec<&str> {
    let status = &workload.status;
    let of = |type_| status.conditions.get(type_).map(|condition| condition.message.as_str());
    // A wait for a worker is shown by itself, and the check's message would only repeat it.
    let is_awaiting = Placement::of(status).is_some_and(|placement| placement.awaited().is_some())
        || earlier_run::unseen_since(status).is_some();
    // What an eviction leaves in a check says nothing about the present.
    let of_checks = status
        .admission_checks
        .iter()
        .filter(|_| !is_awaiting)
        .filter(|check| check.state != CheckState::Ready && !check.says_reset())
        .map(|check| check.message.as_str());
    let mut messages: Vec<_> = match JobState::of(workload) {
        JobState::Running | JobState::Paused | JobState::NoWorkload => Vec::new(),
        JobState::Stopping if is_deleted(workload) => {
            vec!["It was deleted, and holds its quota until its pods are gone"]
        }
        JobState::Stopping => {
            // A pause is shown by itself, and a deactivation that has been undone needs no mending.
            let is_deactivation = matches!(status.eviction_reason(), Some(EvictionReason::Deactivated(_)));
            let is_moot = is_paused(workload) || (is_deactivation && workload.spec.active);
            of(keys::EVICTED)
                .filter(|_| status.is_evicted() && !is_moot)
                .into_iter()
                .chain(of_checks)
                .collect()
        }
        JobState::Dispatching => of_checks.collect(),
        JobState::Queued if status.awaits_worker() => {
            let of_workers = Vec::from_iter(of_checks.filter(|message| !message.is_empty()));
            if of_workers.is_empty() && !is_awaiting {
                Vec::from_iter(of(keys::QUOTA_RESERVED))
            } else {
                of_workers
            }
        }
        JobState::Queued | JobState::Blocked => Vec::from_iter(of(keys::QUOTA_RESERVED)),
        JobState::Backoff => Vec::from_iter(of(keys::REQUEUED)),
        JobState::Inactive => {
            let eviction = status
                .holding(keys::EVICTED)
                .filter(|it| matches!(EvictionReason::of(it), Some(EvictionReason::Deactivated(_))));
            vec![eviction.map_or(EvictionReason::DEACTIVATED_MESSAGE, |eviction| &eviction.message)]
        }
        JobState::Failed | JobState::Succeeded | JobState::Finished => Vec::from_iter(of(keys::FINISHED)),
    };
    messages.retain(|message| !message.is_empty());
    messages
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_state_follows_from_the_conditions() {
        for (conditions, expected) in [
            ("", JobState::Queued),
            ("QuotaReserved False Pending,Evicted True Preempted,Requeued True Preempted", JobState::Queued),
            ("QuotaReserved False Inadmissible", JobState::Blocked),
            ("QuotaReserved False Pending,Requeued False LocalQueueStopped", JobState::Blocked),
            ("QuotaReserved False Pending,Requeued False PodsReadyTimeout", JobState::Backoff),
            ("QuotaReserved True A,mkhub.dev/Placed False Lost", JobState::Dispatching),
            ("QuotaReserved True A,Admitted True A", JobState::Running),
            ("QuotaReserved True A,Admitted True A,Evicted True Preempted", JobState::Stopping),
            ("QuotaReserved False Pending,mkhub.dev/Placed True Assigned", JobState::Stopping),
            ("QuotaReserved True A,Admitted True A,Finished True Failed", JobState::Failed),
            ("Finished True OutOfSync", JobState::Finished),
            ("QuotaReserved False Pending,Requeued False Deactivated", JobState::Queued),
            (
                "QuotaReserved True A,Finished True OwnerNotFound,mkhub.dev/PodsLeft True Terminating",
                JobState::Stopping,
            ),
        ] {
            let condition = |text: &str| {
                let words: Vec<_> = text.split(' ').collect();
                json!({"type": words[0], "status": words[1], "reason": words[2], "message": "Attempt 0 on \"a\""})
            };
            let status = json!({"admission": {}, "conditions": Vec::from_iter(conditions.split_terminator(',').map(condition))});
            let workload = serde_json::from_value(json!({"status": status})).unwrap();
            assert_eq!(JobState::of(&workload), expected, "{conditions}");
        }
    }
}
