//! `mkhub.dev/EarlierRun` on a manager's Workload: the workers where its job has run without being
//! recorded as placed, as after a restore from backup, and may still have pods.

use crate::api::{ConditionStatus, Time, WorkloadStatus, keys};

pub fn workers(status: &WorkloadStatus) -> impl Iterator<Item = &str> {
    status.conditions.names(keys::EARLIER_RUN)
}

pub fn exists(status: &WorkloadStatus) -> bool {
    status.conditions.get(keys::EARLIER_RUN).is_some()
}

/// Since when one of those workers cannot be seen.
pub fn unseen_since(status: &WorkloadStatus) -> Option<Time> {
    let condition = status.conditions.get(keys::EARLIER_RUN)?;
    (condition.status == ConditionStatus::Unknown).then_some(condition.last_transition_time)
}

pub fn set(status: &mut WorkloadStatus, names: &[&str], is_unseen: bool, now: Time) {
    let value = if is_unseen { ConditionStatus::Unknown } else { ConditionStatus::True };
    match names {
        [] => status.conditions.remove(keys::EARLIER_RUN),
        _ => status.conditions.set(keys::EARLIER_RUN, value, "PodsMayRun", &names.join(", "), 0, now),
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
