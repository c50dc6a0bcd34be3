//! `mkhub.dev/Placed` on a manager's Workload: the worker that its job was last sent to. An eviction
//! erases `clusterName`, so this is a condition of its own, which goes out in the same write as the winner.

use crate::api::{CheckState, ConditionStatus, Time, WorkloadStatus, keys};

#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    pub cluster: String,
    /// The attempt in the copies' [`Stamp`](super::Stamp). A run that goes on after an eviction keeps its old one.
    pub attempt: i64,
    pub state: PlacementState,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PlacementState {
    /// The job may be running there.
    Assigned,
    /// The same, but since this time the hub cannot see it.
    Unseen(Time, UnseenReason),
    /// It runs there, although the manager had no record of that, as after a restore.
    Found,
    /// The same, but since this time the hub cannot see it.
    FoundUnseen(Time, UnseenReason),
    /// The worker was given up. Its copy still counts until there is a newer winner.
    Lost,
    /// The copy is known to be gone.
    Stopped,
}

/// What keeps the hub from seeing a run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum UnseenReason {
    Unreachable,
    /// The worker does not let the hub list this kind of job.
    KindUnserved,
    /// There is no MultiKueueCluster of that name.
    Unregistered,
    /// The name leads to a cluster that is not known to be the same.
    OtherCluster,
    /// The copy is there, without this hub's origin label.
    OtherOrigin,
    /// The copy is there, and cannot be decoded.
    Unreadable,
}

/// Ends the message of a found run that cannot be seen, since the condition's reason then says why not.
const FOUND: &str = " (found)";

const UNSEEN_REASONS: [(UnseenReason, &str); 6] = [
    (UnseenReason::Unreachable, "Unreachable"),
    (UnseenReason::KindUnserved, "Unwatched"),
    (UnseenReason::Unregistered, "Unregistered"),
    (UnseenReason::OtherCluster, "OtherCluster"),
    (UnseenReason::OtherOrigin, "OtherOrigin"),
    (UnseenReason::Unreadable, "Unreadable"),
];

impl UnseenReason {
    /// Follows the worker's name in a sentence.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Unreachable => "cannot be reached",
            Self::KindUnserved => "does not serve this kind of job",
            Self::Unregistered => "has no MultiKueueCluster",
            Self::OtherCluster => "is not known to be the cluster that the job was sent to",
            Self::OtherOrigin => "holds the copy without this hub's origin label",
            Self::Unreadable => "holds a copy that cannot be read",
        }
    }

    fn reason(self) -> &'static str {
        UNSEEN_REASONS.iter().find(|(unseen, _)| *unseen == self).map_or("", |(_, reason)| reason)
    }

    fn of_reason(reason: &str) -> Self {
        UNSEEN_REASONS
            .iter()
            .find(|(_, known)| *known == reason)
            .map_or(Self::KindUnserved, |(unseen, _)| *unseen)
    }
}

impl PlacementState {
    fn awaited(self) -> Option<(Time, UnseenReason)> {
        match self {
            Self::Unseen(since, unseen) | Self::FoundUnseen(since, unseen) => Some((since, unseen)),
            _ => None,
        }
    }
}

impl Placement {
    /// Stock Kueue writes only `clusterName`, which then stands in for the record.
    pub fn of(status: &WorkloadStatus) -> Option<Self> {
        let recorded = Self::recorded(status);
        let Some(cluster) = &status.cluster_name else { return recorded };
        let is_ready = status.checks_in(CheckState::Retry).next().is_none() && !status.is_evicted();
        Some(match recorded.filter(|record| record.cluster == *cluster) {
            // Beside stock Kueue, taking a copy back is two writes, and this is between them.
            Some(record)
                if matches!(record.state, PlacementState::Lost | PlacementState::Found) && is_ready =>
            {
                Self { state: PlacementState::Assigned, ..record }
            }
            Some(record) if record.state != PlacementState::Stopped || record.attempt == status.attempt() => {
                record
            }
            _ => {
                Self { cluster: cluster.clone(), attempt: status.attempt(), state: PlacementState::Assigned }
            }
        })
    }

    /// The worker where the job may be running, or where it ended.
    pub fn cluster_of(status: &WorkloadStatus) -> Option<String> {
        Self::of(status).filter(|it| it.is_live() || status.is_finished()).map(|it| it.cluster)
    }

    pub fn is_live(&self) -> bool {
        matches!(self.state, PlacementState::Assigned | PlacementState::Unseen(..)) || self.is_found()
    }

    pub fn is_found(&self) -> bool {
        matches!(self.state, PlacementState::Found | PlacementState::FoundUnseen(..))
    }

    /// Since when, and why, the job waits for its worker.
    pub fn awaited(&self) -> Option<(Time, UnseenReason)> {
        self.state.awaited()
    }

    pub fn is_lost(&self) -> bool {
        self.state == PlacementState::Lost
    }

    pub fn record(&self, state: PlacementState, status: &mut WorkloadStatus, now: Time) {
        let (value, reason) = match state {
            PlacementState::Assigned => (ConditionStatus::True, "Assigned"),
            PlacementState::Unseen(_, unseen) | PlacementState::FoundUnseen(_, unseen) => {
                (ConditionStatus::Unknown, unseen.reason())
            }
            PlacementState::Found => (ConditionStatus::True, "Found"),
            PlacementState::Lost => (ConditionStatus::False, "Lost"),
            PlacementState::Stopped => (ConditionStatus::False, "Stopped"),
        };
        let suffix = if let PlacementState::FoundUnseen(..) = state { FOUND } else { "" };
        let message = format!("Attempt {} on \"{}\"{suffix}", self.attempt, self.cluster);
        let since = state.awaited().map_or(now, |(since, _)| since);
        // A condition keeps its time while its status stays the same.
        let awaited = Self::recorded(status).and_then(|earlier| earlier.awaited());
        if awaited.is_some_and(|(earlier, _)| earlier < since.whole_seconds()) {
            status.conditions.remove(keys::PLACED);
        }
        status.conditions.set(keys::PLACED, value, reason, &message, 0, since);
    }

    pub fn recorded(status: &WorkloadStatus) -> Option<Self> {
        let condition = status.conditions.get(keys::PLACED)?;
        let found = condition.message.strip_suffix(FOUND);
        let (attempt, cluster) =
            found.unwrap_or(&condition.message).strip_prefix("Attempt ")?.split_once(" on ")?;
        let state = match condition.status {
            ConditionStatus::True if condition.reason == "Found" => PlacementState::Found,
            ConditionStatus::True => PlacementState::Assigned,
            ConditionStatus::Unknown => {
                let state =
                    if found.is_some() { PlacementState::FoundUnseen } else { PlacementState::Unseen };
                state(condition.last_transition_time, UnseenReason::of_reason(&condition.reason))
            }
            ConditionStatus::False if condition.reason == "Lost" => PlacementState::Lost,
            ConditionStatus::False => PlacementState::Stopped,
        };
        Some(Self { cluster: cluster.trim_matches('"').to_owned(), attempt: attempt.parse().ok()?, state })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_stored_form_is_fixed() {
        let stored = json!({"conditions": [{"type": "mkhub.dev/Placed", "status": "False", "reason": "Lost",
            "message": "Attempt 2 on \"eu-1\"", "lastTransitionTime": "1970-01-01T00:00:00Z"}]});
        let stored: WorkloadStatus = serde_json::from_value(stored).unwrap();
        let placement = Placement { cluster: "eu-1".into(), attempt: 2, state: PlacementState::Lost };
        assert_eq!(Placement::of(&stored), Some(placement.clone()));
        let mut written = WorkloadStatus::default();
        placement.record(PlacementState::Lost, &mut written, Time::default());
        assert_eq!(written, stored);
    }

    #[test]
    fn a_found_run_stays_found_while_it_cannot_be_seen() {
        let state = PlacementState::FoundUnseen(Time::default(), UnseenReason::Unreachable);
        let (placement, mut status) =
            (Placement { cluster: "a".into(), attempt: 1, state }, Default::default());
        placement.record(state, &mut status, Time::default());
        assert_eq!(status.conditions.get(keys::PLACED).unwrap().message, "Attempt 1 on \"a\" (found)");
        assert_eq!(Placement::of(&status), Some(placement));
    }

    #[test]
    fn a_winner_that_stock_kueue_chose_outranks_an_older_record() {
        let mut status = WorkloadStatus { cluster_name: Some("b".into()), ..Default::default() };
        Placement { cluster: "a".into(), attempt: 0, state: PlacementState::Assigned }.record(
            PlacementState::Assigned,
            &mut status,
            Time::default(),
        );
        assert_eq!(Placement::of(&status).map(|placement| placement.cluster), Some("b".into()));
    }
}
