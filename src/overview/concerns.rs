//! What needs someone's attention, the most urgent first.

use std::collections::BTreeSet;

use super::filter::JobFilter;
use super::local_queue::LocalQueueSummary;
use super::state::JobState;
use super::status::FleetStatus;
use super::summary::JobSummary;
use super::tone::Tone;
use super::wording::{counted, first_few};
use crate::api::Key;

pub struct Concern {
    pub tone: Tone,
    pub text: String,
    pub fix: Option<String>,
    /// Finds the jobs that it bears on.
    pub jobs: Option<JobFilter>,
}

pub fn concerns(
    fleet: &FleetStatus,
    local_queues: &[LocalQueueSummary],
    jobs: &[JobSummary],
) -> Vec<Concern> {
    let mut found = Vec::new();
    let mut add = |tone, text, fix, jobs| found.push(Concern { tone, text, fix, jobs });
    let on = |name: &str| Some(JobFilter { cluster: Some(name.into()), ..JobFilter::default() });
    for worker in &fleet.clusters {
        if let Some(fault) = worker.health.fault() {
            let fix = "run mkhub doctor".into();
            add(Tone::Bad, format!("Worker {} {fault}", worker.name), Some(fix), None);
        }
    }
    for waiting in &fleet.awaited {
        add(Tone::Bad, waiting.to_string(), Some(waiting.wait.fix()), on(&waiting.wait.cluster));
    }
    for worker in &fleet.clusters {
        if let Some(copies) = &worker.unaccounted {
            add(Tone::Caution, copies.to_string(), Some(copies.fix()), None);
        }
        if let Some(fault) = &worker.health.drain_fault {
            add(Tone::Caution, format!("Worker {} {fault}", worker.name), None, on(&worker.name));
        }
    }
    let mut inactive = BTreeSet::new();
    for queue in &fleet.cluster_queues {
        if let Some(fault) = queue.health.fault() {
            let jobs = JobFilter::of_queue(&Key::global(&queue.name));
            add(Tone::Caution, format!("ClusterQueue {} {fault}", queue.name), None, Some(jobs));
            inactive.insert(&queue.name);
        }
    }
    // An inactive ClusterQueue speaks for its LocalQueues.
    for queue in
        local_queues.iter().filter(|it| it.cluster_queue.as_ref().is_none_or(|it| !inactive.contains(it)))
    {
        if let Some(fault) = queue.health.fault() {
            add(
                Tone::Caution,
                format!("LocalQueue {} {fault}", queue.key),
                None,
                Some(JobFilter::of_queue(&queue.key)),
            );
        }
    }
    let groups = [
        ("with trouble in the pods", vec![JobState::Running]),
        ("that cannot be admitted", vec![JobState::Dispatching, JobState::Queued, JobState::Blocked]),
    ];
    for (what, states) in groups {
        let filter = JobFilter { is_troubled: true, states, ..JobFilter::default() };
        let jobs = Vec::from_iter(jobs.iter().filter(|job| filter.takes(job)));
        if !jobs.is_empty() {
            let names = first_few(jobs.iter().map(|it| format!("{} in {}", it.job, it.job.namespace)));
            add(Tone::Caution, format!("{} {what}: {names}", counted(jobs.len(), "job")), None, Some(filter));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::{LocalQueue, Resource, keys};
    use crate::overview::tests::Manager;
    use crate::overview::{Positions, Refusals, SubmittedJob};

    #[test]
    fn each_is_told_once_and_the_workers_come_first() {
        let status = |conditions: &[[&str; 4]]| {
            let each = |[type_, status, reason, message]: &[&str; 4]| json!({"type": type_, "status": status, "reason": reason, "message": message});
            json!({"admission": {}, "conditions": Vec::from_iter(conditions.iter().map(each))})
        };
        let (active, inactive) =
            ([keys::ACTIVE, "True", "Active", ""], [keys::ACTIVE, "False", "Any", "why"]);
        let copies = [keys::UNACCOUNTED, "True", "Running", "1 running: Job team/stray (u1)"];
        let mut manager = Manager::new(&[]);
        manager.put(Resource::WORKER, "a", json!({"status": status(&[active, copies])}));
        manager.put(Resource::WORKER, "b", json!({"status": status(&[inactive])}));
        let cordoned = json!({"metadata": {"annotations": {keys::CORDON: "x"}}, "status": status(&[active])});
        manager.put(Resource::WORKER, "c", cordoned);
        let astray = json!({"metadata": {"namespace": "team"}, "spec": {"clusterQueue": "none"}, "status": status(&[inactive])});
        manager.put(Resource::LOCAL_QUEUE, "astray", astray);
        let trouble = [keys::POD_TROUBLE, "True", "Error", "it fails"];
        for (name, conditions) in [
            ("unseen", status(&[[keys::PLACED, "Unknown", "Unreachable", "Attempt 0 on \"b\""]])),
            (
                "ailing",
                status(&[
                    trouble,
                    [keys::QUOTA_RESERVED, "True", "Any", ""],
                    [keys::ADMITTED, "True", "Any", ""],
                ]),
            ),
            ("failed", status(&[trouble, [keys::FINISHED, "True", "Failed", ""]])),
            ("blocked", status(&[[keys::QUOTA_RESERVED, "False", "Inadmissible", ""]])),
        ] {
            manager.put(
                Resource::WORKLOAD,
                name,
                json!({"metadata": {"namespace": "team"}, "status": conditions}),
            );
        }
        let store = &manager.0;
        let summary = |job| JobSummary::of(job, store, &Positions::default(), &Refusals::default());
        let (jobs, queues) = (SubmittedJob::all(store), store.all::<LocalQueue>().map(LocalQueueSummary::of));
        let jobs = Vec::from_iter(jobs.iter().map(summary));
        let found = concerns(&FleetStatus::of(store), &Vec::from_iter(queues), &jobs);
        let expected = [
            ("Worker b has been inactive", None),
            ("1 job has waited", Some(vec!["unseen"])),
            ("a runs 1 copy that the manager has no record of: Job team/stray", None),
            ("ClusterQueue main has no status", Some(vec![])),
            ("LocalQueue team/astray has been inactive", Some(vec![])),
            ("1 job with trouble in the pods", Some(vec!["ailing"])),
            ("1 job that cannot be admitted", Some(vec!["blocked"])),
        ];
        assert_eq!(found.len(), expected.len());
        for (Concern { text, jobs: filter, .. }, (start, names)) in found.into_iter().zip(expected) {
            let taken = filter
                .map(|it| Vec::from_iter(jobs.iter().filter(|job| it.takes(job)).map(|job| &*job.job.name)));
            assert!(text.starts_with(start) && taken == names, "{text}: {taken:?}");
        }
    }
}
