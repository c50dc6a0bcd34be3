//! Which cluster a job was placed on. A name may come to lead elsewhere, so the record also holds the
//! UID of the ClusterQueue that admitted the job, which a hub may read with Kueue's usual rules.

use std::sync::Arc;

use super::copy::Stamp;
use super::held::RemoteCopy;
use super::memory::DispatchState;
use super::placement::{Placement, PlacementState};
use super::view::{CopyRole, WorkloadView};
use crate::api::keys::WORKER_IDENTITY;
use crate::api::{ClusterQueue, Time, Workload, WorkloadStatus};
use crate::store::Store;

const COPY_HAS_UID: &str = "The Workload copy has the UID ";

/// The queue's name and UID.
pub(super) fn recorded(status: &WorkloadStatus) -> Option<(&str, &str)> {
    message(status)?.strip_prefix("ClusterQueue ")?.split_once(" has the UID ")
}

/// The UID of the Workload copy that won, where its queue could not be read.
fn recorded_copy(status: &WorkloadStatus) -> Option<&str> {
    message(status)?.strip_prefix(COPY_HAS_UID)
}

fn message(status: &WorkloadStatus) -> Option<&str> {
    Some(&*status.conditions.get(WORKER_IDENTITY)?.message).filter(|_| !is_outdated(status))
}

/// Beside stock Kueue a winner is stored before its record, which until then describes the run before.
fn is_outdated(status: &WorkloadStatus) -> bool {
    let place = |placement: Placement| (placement.cluster, placement.attempt);
    Placement::of(status).map(place) != Placement::recorded(status).map(place)
}

pub(super) fn forget_if_outdated(status: &mut WorkloadStatus) {
    if status.conditions.get(WORKER_IDENTITY).is_some() && is_outdated(status) {
        status.conditions.remove(WORKER_IDENTITY);
    }
}

/// Records the queue that has admitted `copy`. If `worker` does not show that, the copy itself at
/// least tells this cluster from another that was sent the same offer.
pub(super) fn record(status: &mut WorkloadStatus, worker: &Store, copy: &Workload, now: Time) {
    let queue = copy.status.cluster_queue().and_then(|name| worker.named::<ClusterQueue>(name));
    let (reason, message) = match queue.map(|queue| (&*queue.metadata.name, &*queue.metadata.uid)) {
        Some((name, uid)) if recorded(status) != Some((name, uid)) => {
            ("Recorded", format!("ClusterQueue {name} has the UID {uid}"))
        }
        None if status.conditions.get(WORKER_IDENTITY).is_none() => {
            ("CopyOnly", format!("{COPY_HAS_UID}{}", copy.metadata.uid))
        }
        _ => return,
    };
    status.conditions.set(WORKER_IDENTITY, true, reason, &message, 0, now);
}

impl<'a> WorkloadView<'a> {
    /// The worker by its name, unless that is gone or leads elsewhere and another name leads to it.
    pub(super) fn find_host(&self) -> Option<&'a Arc<str>> {
        let placement = self.placement.as_ref()?;
        let stamp = Some(self.stamp(&placement.cluster, placement.attempt));
        let is_it = |copy: &&RemoteCopy| Stamp::of(copy.meta()) == stamp && self.marks_the_place(copy);
        let holders = || self.copies.iter().filter(is_it).map(|it| it.worker);
        let named = self.fleet.get_key_value(placement.cluster.as_str());
        if let Some((name, remote)) = named
            && (holders().any(|holder| holder == name)
                || !remote.health.is_up()
                || placement.state == PlacementState::Stopped
                || self.has_identity(&remote.store))
        {
            return Some(name);
        }
        let is_it = |(_, remote): &(_, &super::WorkerCluster)| {
            remote.health.is_up() && self.has_identity(&remote.store)
        };
        holders().next().or_else(|| self.fleet.iter().find(is_it).or(named).map(|(name, _)| name))
    }

    /// Whether a copy that the host lacks is gone, rather than in some other cluster.
    pub(super) fn is_same_cluster(&self, memory: &DispatchState) -> bool {
        let Some((host, remote)) = self.host.and_then(|host| self.fleet.get_key_value(host)) else {
            return false;
        };
        let (health, is_recorded) = (&remote.health, recorded(&self.workload.status).is_some());
        // The queue may have been deleted since, or be unreadable.
        let was_verified = |(worker, up_since): &(Arc<str>, Time)| {
            worker == host
                && (health.up_since() == Some(*up_since)
                    || (!is_recorded && *up_since >= health.tried_since()))
        };
        health.is_up()
            && (self.copies.iter().any(|copy| {
                copy.worker == host && copy.role == CopyRole::Placed && self.marks_the_place(copy)
            }) || self.has_identity(&remote.store)
                || memory.witness.as_ref().is_some_and(was_verified))
    }

    /// For a copy with the placement's stamp. If the name has led to two clusters, each may hold one.
    fn marks_the_place(&self, copy: &RemoteCopy) -> bool {
        let shows_a_start = copy.is_job() || !copy.meta().owner_references.is_empty();
        let Some((name, uid)) = recorded(&self.workload.status) else {
            return shows_a_start
                || recorded_copy(&self.workload.status).is_none_or(|uid| uid == copy.meta().uid);
        };
        match self.fleet.get(copy.worker).and_then(|remote| remote.store.named::<ClusterQueue>(name)) {
            Some(queue) => queue.metadata.uid == uid,
            None => shows_a_start,
        }
    }

    fn has_identity(&self, worker: &Store) -> bool {
        recorded(&self.workload.status).is_some_and(|(name, uid)| {
            worker.named::<ClusterQueue>(name).is_some_and(|queue| queue.metadata.uid == uid)
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_stored_form_is_fixed() {
        let stored = json!({"conditions": [{"type": "mkhub.dev/WorkerIdentity", "status": "True",
            "reason": "Recorded", "message": "ClusterQueue gpus has the UID u1"}]});
        assert_eq!(recorded(&serde_json::from_value(stored).unwrap()), Some(("gpus", "u1")));
        let stored = json!({"conditions": [{"type": "mkhub.dev/WorkerIdentity", "status": "True",
            "reason": "CopyOnly", "message": "The Workload copy has the UID u2"}]});
        assert_eq!(recorded_copy(&serde_json::from_value(stored).unwrap()), Some("u2"));
    }

    #[test]
    fn an_earlier_runs_identity_says_nothing_of_a_new_winner() {
        for (winner, expected) in [(None, Some(("gpus", "u1"))), (Some("b"), None)] {
            let stored = json!({"clusterName": winner, "conditions": [
                {"type": "mkhub.dev/Placed", "status": "False", "reason": "Stopped", "message": "Attempt 0 on \"a\""},
                {"type": "mkhub.dev/WorkerIdentity", "status": "True", "message": "ClusterQueue gpus has the UID u1"}]});
            let mut status = serde_json::from_value(stored).unwrap();
            assert_eq!(recorded(&status), expected);
            forget_if_outdated(&mut status);
            assert_eq!(status.conditions.get(WORKER_IDENTITY).is_some(), expected.is_some());
        }
    }
}
