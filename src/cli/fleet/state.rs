//! Where a Workload stands, in one word, and why.

use anstyle::Style;
use serde::Serialize;

use crate::api::{CheckState, Workload, WorkloadStatus, keys};
use crate::cli::table::{BAD, CAUTION, Cell, GOOD, PLAIN};
use crate::federation::{Placement, earlier_run};

/// Of a job's Workloads, the one that comes first here speaks for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
pub enum State {
    Running,
    Stopping,
    Dispatching,
    Queued,
    Backoff,
    Blocked,
    Inactive,
    Failed,
    Succeeded,
    Finished,
}

impl State {
    pub fn of(workload: &Workload) -> Self {
        let (status, conditions) = (&workload.status, &workload.status.conditions);
        let is_placed = Placement::of(status).is_some_and(|placement| placement.is_live());
        let held_back = conditions.reason(keys::REQUEUED).filter(|_| conditions.is_false(keys::REQUEUED));
        if let Some(end) = status.holding(keys::FINISHED) {
            match end.reason.as_str() {
                "Succeeded" => Self::Succeeded,
                "Failed" => Self::Failed,
                _ => Self::Finished,
            }
        } else if (status.is_evicted() && status.has_quota()) || (is_placed && status.cluster_name.is_none())
        {
            Self::Stopping
        } else if status.is_admitted() {
            Self::Running
        } else if !workload.spec.active {
            Self::Inactive
        } else if status.has_quota() {
            Self::Dispatching
        } else if matches!(
            conditions.reason(keys::QUOTA_RESERVED),
            Some(keys::INADMISSIBLE | "AdmissionGated")
        ) || matches!(held_back, Some("ClusterQueueStopped" | "LocalQueueStopped"))
        {
            Self::Blocked
        } else if held_back.is_some() {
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

    pub fn cell(self) -> Cell {
        Cell::styled(format!("{self:?}"), self.style())
    }

    fn style(self) -> Style {
        match self {
            Self::Running => GOOD,
            Self::Stopping | Self::Dispatching | Self::Queued | Self::Backoff => CAUTION,
            Self::Blocked | Self::Inactive | Self::Failed => BAD,
            Self::Succeeded | Self::Finished => PLAIN,
        }
    }
}

/// The worker where it may be running, or where it ended.
pub fn cluster_of(workload: &Workload) -> Option<String> {
    let placement = Placement::of(&workload.status)?;
    (placement.is_live() || workload.status.is_finished()).then_some(placement.cluster)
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
    // The check then only repeats what [`super::Wait`] holds.
    let is_awaiting = Placement::of(status).is_some_and(|placement| placement.awaited().is_some())
        || earlier_run::unseen_since(status).is_some();
    // What an eviction leaves in a check says nothing about the present.
    let of_checks = status
        .admission_checks
        .iter()
        .filter(|_| !is_awaiting)
        .filter(|check| check.state != CheckState::Ready && !check.message.starts_with("Reset to Pending"))
        .map(|check| check.message.as_str());
    let mut messages: Vec<_> = match State::of(workload) {
        State::Running => Vec::new(),
        State::Stopping => {
            of(keys::EVICTED).filter(|_| status.is_evicted()).into_iter().chain(of_checks).collect()
        }
        State::Dispatching => of_checks.collect(),
        State::Queued | State::Blocked => Vec::from_iter(of(keys::QUOTA_RESERVED)),
        State::Backoff => Vec::from_iter(of(keys::REQUEUED)),
        State::Inactive => {
            let eviction = status.holding(keys::EVICTED).filter(|it| it.reason.starts_with("Deactivated"));
            vec![eviction.map_or("The workload is deactivated", |eviction| &eviction.message)]
        }
        State::Failed | State::Succeeded | State::Finished => Vec::from_iter(of(keys::FINISHED)),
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
            ("", State::Queued),
            ("QuotaReserved False Pending,Evicted True Preempted,Requeued True Preempted", State::Queued),
            ("QuotaReserved False Inadmissible", State::Blocked),
            ("QuotaReserved False Pending,Requeued False LocalQueueStopped", State::Blocked),
            ("QuotaReserved False Pending,Requeued False PodsReadyTimeout", State::Backoff),
            ("QuotaReserved True A,mkhub.dev/Placed False Lost", State::Dispatching),
            ("QuotaReserved True A,Admitted True A", State::Running),
            ("QuotaReserved True A,Admitted True A,Evicted True Preempted", State::Stopping),
            ("QuotaReserved False Pending,mkhub.dev/Placed True Assigned", State::Stopping),
            ("QuotaReserved True A,Admitted True A,Finished True Failed", State::Failed),
            ("Finished True OutOfSync", State::Finished),
        ] {
            let condition = |text: &str| {
                let words: Vec<_> = text.split(' ').collect();
                json!({"type": words[0], "status": words[1], "reason": words[2], "message": "Attempt 0 on \"a\""})
            };
            let status = json!({"admission": {}, "conditions": Vec::from_iter(conditions.split_terminator(',').map(condition))});
            let workload = serde_json::from_value(json!({"status": status})).unwrap();
            assert_eq!(State::of(&workload), expected, "{conditions}");
        }
    }
}
