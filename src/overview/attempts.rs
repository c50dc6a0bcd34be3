//! A job's history, divided at each eviction.

use std::collections::HashMap;

use serde_json::Value;

use super::history::{HistoryEntry, Milestone, history};
use super::job::ListedJob;
use super::state::JobState;
use crate::api::{EvictionReason, Placement, Time, Workload, keys};

/// What has become of one of a job's Workloads.
pub struct Attempts {
    pub workload: String,
    /// The first ones, whose Events have expired.
    pub untold: usize,
    pub told: Vec<Attempt>,
}

#[derive(Default)]
pub struct Attempt {
    /// From 1.
    pub number: usize,
    pub cluster: Option<String>,
    pub admitted_at: Option<Time>,
    /// The time and the reason.
    pub eviction: Option<(Time, String)>,
    /// Of the last attempt, unless it has been evicted.
    pub state: Option<JobState>,
    pub entries: Vec<HistoryEntry>,
    has_reserved: bool,
}

impl Attempts {
    /// `events` are those about its Workloads, oldest first.
    pub fn all(job: &ListedJob, events: &[Value]) -> Vec<Self> {
        let mut by_workload = HashMap::<_, Vec<_>>::new();
        for entry in history(job, events) {
            by_workload.entry(entry.workload.clone()).or_default().push(entry);
        }
        let of_one = |it: &&Workload| Self::of(it, by_workload.remove(&it.metadata.name).unwrap_or_default());
        job.workloads.iter().map(of_one).collect()
    }

    fn of(workload: &Workload, entries: Vec<HistoryEntry>) -> Self {
        let (status, mut told, mut last) = (&workload.status, Vec::new(), Attempt::default());
        for entry in entries {
            last.take_in(entry);
            if last.eviction.is_some() {
                told.push(std::mem::take(&mut last));
            }
        }
        // An eviction's Event comes a moment after its condition.
        if let Some(held) =
            status.holding(keys::EVICTED).filter(|_| last.has_reserved && !status.is_finished())
        {
            last.eviction = Some((held.last_transition_time, held.reason.clone()));
            told.push(std::mem::take(&mut last));
        }
        let untold = usize::try_from(status.attempt()).unwrap_or(0).saturating_sub(told.len());
        let state = JobState::of(workload);
        let is_held_back = matches!(state, JobState::Stopping | JobState::Paused | JobState::Inactive);
        if !(is_held_back && last.entries.is_empty()) {
            told.push(Attempt { state: Some(state), ..last });
        }
        let placement = Placement::of(status);
        for (attempt, earlier) in told.iter_mut().zip(untold..) {
            attempt.number = earlier + 1;
            let placed = placement.as_ref().filter(|it| usize::try_from(it.attempt) == Ok(earlier));
            attempt.cluster = attempt.cluster.take().or(placed.map(|it| it.cluster.clone()));
        }
        Self { workload: workload.metadata.name.clone(), untold, told }
    }
}

impl Attempt {
    fn take_in(&mut self, entry: HistoryEntry) {
        match &entry.milestone {
            Some(Milestone::Reserved) => self.has_reserved = true,
            Some(Milestone::Admitted(cluster)) => {
                self.has_reserved = true;
                self.admitted_at.get_or_insert(entry.time);
                self.cluster = cluster.clone().or(self.cluster.take());
            }
            // A job that is paused while it waits has lost nothing.
            Some(Milestone::Evicted(reason))
                if self.has_reserved
                    || !matches!(EvictionReason::named(reason), Some(EvictionReason::Deactivated(_))) =>
            {
                self.eviction = Some((entry.time, reason.clone()));
            }
            _ => {}
        }
        self.entries.push(entry);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::overview::JobName;

    /// Each event is a reason and a message.
    fn told(evictions: i32, conditions: Value, events: &[(&str, &str)]) -> Vec<String> {
        let stats = json!({"evictions": [{"reason": "Any", "underlyingCause": "", "count": evictions}]});
        let status = json!({"admission": {}, "conditions": conditions, "schedulingStats": stats});
        let workload: Workload =
            serde_json::from_value(json!({"metadata": {"uid": "u"}, "status": status})).unwrap();
        let job = ListedJob { name: JobName::of(&workload), lead: &workload, workloads: vec![&workload] };
        let event = |(reason, message): &(&str, &str)| json!({"involvedObject": {"uid": "u"}, "reason": reason, "message": message});
        let attempts = Attempts::all(&job, &Vec::from_iter(events.iter().map(event))).remove(0);
        let describe = |it: &Attempt| {
            let end =
                it.eviction.as_ref().map(|(_, why)| why.clone()).or(it.state.map(|it| format!("{it:?}")));
            format!("{} {} {}", it.number, it.cluster.as_deref().unwrap_or("-"), end.unwrap())
        };
        attempts.told.iter().map(describe).collect()
    }

    fn holding(types: &[&str]) -> Value {
        types.iter().map(|type_| json!({"type": type_, "status": "True", "reason": "Preempted"})).collect()
    }

    const ON_A: (&str, &str) = ("MultiKueue", r#"The workload was admitted on "a""#);
    const ON_B: (&str, &str) = ("MultiKueue", r#"The workload was admitted on "b""#);

    #[test]
    fn each_eviction_begins_an_attempt() {
        let events = [ON_A, ("Preempted", "for another"), ("EvictedDueToPreempted", "for another"), ON_B];
        let running = || holding(&["QuotaReserved", "Admitted"]);
        assert_eq!(told(1, running(), &events), ["1 a Preempted", "2 b Running"]);
        assert_eq!(told(4, running(), &events[3..]), ["5 b Running"]);
    }

    #[test]
    fn an_eviction_counts_before_its_event_has_come() {
        let stopping = holding(&["QuotaReserved", "Admitted", "Evicted"]);
        assert_eq!(told(1, stopping, &[ON_A]), ["1 a Preempted"]);
    }

    #[test]
    fn a_pause_in_the_queue_is_no_attempt() {
        let events = [("EvictedDueToDeactivated", "The job is paused"), ON_A];
        assert_eq!(told(0, holding(&["QuotaReserved", "Admitted"]), &events), ["1 a Running"]);
    }
}
