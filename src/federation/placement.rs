//! Where a job was last sent. An eviction erases `clusterName`, so this is kept in a condition of
//! its own, which goes out in the same write as the winner.

use crate::api::keys::PLACED;
use crate::api::{CheckState, ConditionStatus, Time, WorkloadStatus};

#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    pub cluster: String,
    /// The stamp on the copies. A copy that was taken back keeps its old one.
    pub attempt: i64,
    pub state: State,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    /// The job may be running there.
    Assigned,
    /// The same, but since this time mkhub has had no way to watch it.
    Unwatched(Time),
    /// The worker was given up. Its copy still counts until there is a newer winner.
    Lost,
    /// The copy is known to be gone.
    Stopped,
}

impl Placement {
    /// Stock Kueue writes only `clusterName`, which then stands in for the record.
    pub fn of(status: &WorkloadStatus) -> Option<Self> {
        let recorded = Self::recorded(status);
        let Some(cluster) = &status.cluster_name else { return recorded };
        let is_ready = status.checks_in(CheckState::Retry).next().is_none() && !status.is_evicted();
        Some(match recorded.filter(|record| record.cluster == *cluster) {
            // Beside stock Kueue, taking a copy back is two writes, and this is between them.
            Some(record) if record.state == State::Lost && is_ready => {
                Self { state: State::Assigned, ..record }
            }
            Some(record) if record.state != State::Stopped || record.attempt == status.attempt() => record,
            _ => Self { cluster: cluster.clone(), attempt: status.attempt(), state: State::Assigned },
        })
    }

    pub fn is_live(&self) -> bool {
        matches!(self.state, State::Assigned | State::Unwatched(_))
    }

    pub fn is_lost(&self) -> bool {
        self.state == State::Lost
    }

    pub fn record(&self, state: State, status: &mut WorkloadStatus, now: Time) {
        let (value, reason) = match state {
            State::Assigned => (ConditionStatus::True, "Assigned"),
            State::Unwatched(_) => (ConditionStatus::Unknown, "Unwatched"),
            State::Lost => (ConditionStatus::False, "Lost"),
            State::Stopped => (ConditionStatus::False, "Stopped"),
        };
        let message = format!("Attempt {} on \"{}\"", self.attempt, self.cluster);
        status.conditions.set(PLACED, value, reason, &message, 0, now);
    }

    pub(super) fn recorded(status: &WorkloadStatus) -> Option<Self> {
        let condition = status.conditions.get(PLACED)?;
        let (attempt, cluster) = condition.message.strip_prefix("Attempt ")?.split_once(" on ")?;
        let state = match condition.status {
            ConditionStatus::True => State::Assigned,
            ConditionStatus::Unknown => State::Unwatched(condition.last_transition_time),
            ConditionStatus::False if condition.reason == "Lost" => State::Lost,
            ConditionStatus::False => State::Stopped,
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
        let placement = Placement { cluster: "eu-1".into(), attempt: 2, state: State::Lost };
        assert_eq!(Placement::of(&stored), Some(placement.clone()));
        let mut written = WorkloadStatus::default();
        placement.record(State::Lost, &mut written, Time::default());
        assert_eq!(written, stored);
    }

    #[test]
    fn a_winner_that_stock_kueue_chose_outranks_an_older_record() {
        let mut status = WorkloadStatus { cluster_name: Some("b".into()), ..Default::default() };
        Placement { cluster: "a".into(), attempt: 0, state: State::Assigned }.record(
            State::Assigned,
            &mut status,
            Time::default(),
        );
        assert_eq!(Placement::of(&status).map(|placement| placement.cluster), Some("b".into()));
    }
}
