//! `mkhub.dev/WorkerIdentity` on a manager's Workload: which cluster its job was placed on, since a
//! MultiKueueCluster's name may come to lead elsewhere.

use crate::api::{Placement, Time, WorkloadStatus, keys};

const QUEUE: &str = "ClusterQueue ";
const HAS_UID: &str = " has the UID ";
const COPY_HAS_UID: &str = "The Workload copy has the UID ";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WorkerIdentity<'a> {
    /// The worker's queue that admitted the job. A hub may read that with Kueue's usual permissions.
    ClusterQueue { name: &'a str, uid: &'a str },
    /// The UID of the Workload copy that won, where its queue could not be read.
    Copy(&'a str),
}

impl<'a> WorkerIdentity<'a> {
    pub fn of(status: &'a WorkloadStatus) -> Option<Self> {
        let message = &status.conditions.get(keys::WORKER_IDENTITY).filter(|_| !is_outdated(status))?.message;
        let queue = message.strip_prefix(QUEUE).and_then(|rest| rest.split_once(HAS_UID));
        queue
            .map(|(name, uid)| Self::ClusterQueue { name, uid })
            .or_else(|| message.strip_prefix(COPY_HAS_UID).map(Self::Copy))
    }

    /// The name and UID of the recorded ClusterQueue.
    pub fn queue_of(status: &'a WorkloadStatus) -> Option<(&'a str, &'a str)> {
        match Self::of(status)? {
            Self::ClusterQueue { name, uid } => Some((name, uid)),
            Self::Copy(_) => None,
        }
    }

    /// A copy's UID tells less than a queue's, so it never replaces what is recorded.
    pub fn record(self, status: &mut WorkloadStatus, now: Time) {
        let (reason, message) = match self {
            Self::ClusterQueue { name, uid } if WorkerIdentity::of(status) != Some(self) => {
                ("Recorded", format!("{QUEUE}{name}{HAS_UID}{uid}"))
            }
            Self::Copy(uid) if status.conditions.get(keys::WORKER_IDENTITY).is_none() => {
                ("CopyOnly", format!("{COPY_HAS_UID}{uid}"))
            }
            _ => return,
        };
        status.conditions.set(keys::WORKER_IDENTITY, true, reason, &message, 0, now);
    }

    pub fn forget_if_outdated(status: &mut WorkloadStatus) {
        if status.conditions.get(keys::WORKER_IDENTITY).is_some() && is_outdated(status) {
            status.conditions.remove(keys::WORKER_IDENTITY);
        }
    }
}

/// Beside stock Kueue a winner is stored before its [`Placement`], which until then describes the run before.
fn is_outdated(status: &WorkloadStatus) -> bool {
    let place = |placement: Placement| (placement.cluster, placement.attempt);
    Placement::of(status).map(place) != Placement::recorded(status).map(place)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_stored_form_is_fixed() {
        for (identity, reason, message) in [
            (
                WorkerIdentity::ClusterQueue { name: "gpus", uid: "u1" },
                "Recorded",
                "ClusterQueue gpus has the UID u1",
            ),
            (WorkerIdentity::Copy("u2"), "CopyOnly", "The Workload copy has the UID u2"),
        ] {
            let mut status = WorkloadStatus::default();
            identity.record(&mut status, Time::default());
            let stored = status.holding("mkhub.dev/WorkerIdentity").unwrap();
            assert_eq!((&*stored.reason, &*stored.message), (reason, message));
            assert_eq!(WorkerIdentity::of(&status), Some(identity));
        }
    }

    #[test]
    fn an_earlier_runs_identity_says_nothing_of_a_new_winner() {
        for (winner, expected) in [(None, Some(("gpus", "u1"))), (Some("b"), None)] {
            let stored = json!({"clusterName": winner, "conditions": [
                {"type": "mkhub.dev/Placed", "status": "False", "reason": "Stopped", "message": "Attempt 0 on \"a\""},
                {"type": "mkhub.dev/WorkerIdentity", "status": "True", "message": "ClusterQueue gpus has the UID u1"}]});
            let mut status = serde_json::from_value(stored).unwrap();
            assert_eq!(WorkerIdentity::queue_of(&status), expected);
            WorkerIdentity::forget_if_outdated(&mut status);
            assert_eq!(status.conditions.get(keys::WORKER_IDENTITY).is_some(), expected.is_some());
        }
    }
}
