//! `batch/v1` Jobs. The API server validates their status, so a copy's cannot simply be copied.

use serde_json::{Value, json};

use crate::api::patch::{JsonPath, annotation_path};
use crate::api::{PodSet, Resource, Time, keys};
use crate::jobs::status::{ensure_condition, holding, result_of, retain_conditions};
use crate::jobs::{IdlePods, JobKind, JobResult, PodCounts, PodSetSource, Progress, Replacement, template};

pub(super) const INDEX_LABEL: &str = "batch.kubernetes.io/job-completion-index";
const POD_SET: &str = "main";
const SUSPENDED: &str = "Suspended";
const REPLACEMENT_POLICY: &str = "/spec/podReplacementPolicy";
/// The values of that field. The API server fills in the first.
const AT_ONCE: &str = "TerminatingOrFailed";
const ONCE_ENDED: &str = "Failed";
const GENERATED_LABELS: &[&str] = &["job-name", "controller-uid", "batch.kubernetes.io/controller-uid"];
/// The conditions that fix a Job's outcome while its last pods end, and whether that is success.
/// Each is permanent and forbids the opposite result.
const DECIDED_OUTCOMES: [(&str, bool); 2] = [("SuccessCriteriaMet", true), ("FailureTarget", false)];

pub struct BatchJob;

impl JobKind for BatchJob {
    fn framework(&self) -> &'static str {
        "batch/job"
    }

    fn resource(&self) -> Resource {
        Resource::new("batch/v1", "Job", "jobs")
    }

    fn native_controller(&self) -> &'static str {
        "kubernetes.io/job-controller"
    }

    fn can_be_elastic(&self) -> bool {
        true
    }

    fn pod_set_sources(&self, job: &Value, _runtime: &Value) -> Vec<PodSetSource> {
        let min_count = job.text(&annotation_path(keys::MIN_PARALLELISM)).and_then(|text| text.parse().ok());
        let source =
            PodSetSource::at(job, POD_SET, "/spec/template".into(), pod_count(job)).indexed_by(INDEX_LABEL);
        vec![PodSetSource { min_count, ..source }]
    }

    fn progress(&self, job: &Value) -> Progress {
        let status = job.at("/status");
        let count = |path| status.count(path).unwrap_or(0);
        let done = ended(status, "succeeded").saturating_add(indexes(job, "/status/failedIndexes"));
        let ready = count("/ready").saturating_add(done);
        // Without `completions`, no pod is replaced once one has succeeded.
        let is_draining = job.at("/spec/completions").is_null() && done > 0;
        Progress {
            result: result_of(status, "Complete"),
            decided_outcome: DECIDED_OUTCOMES
                .iter()
                .find(|(type_, _)| holding(status, type_).is_some())
                .map(|(_, it)| *it),
            has_active_pods: count("/active") > 0,
            has_all_pods_ready: ready >= pod_count(job)
                || (is_draining && count("/ready") >= count("/active")),
            pod_counts: Some(PodCounts {
                present: count("/active").saturating_add(count("/terminating")),
                ready,
            }),
            reclaimable: Vec::from_iter(
                remaining(job).map(|count| (POD_SET.into(), IdlePods::AllBut(count))),
            ),
            lacks_suspended_condition: self.is_suspended(job) && holding(status, SUSPENDED).is_none(),
            replacement: sets_replacement_policy(job).then(|| Replacement {
                is_delayed: job.at(REPLACEMENT_POLICY) == ONCE_ENDED,
                terminating: count("/terminating"),
                lacks_pods: count("/active") < pod_count(job).min(remaining(job).unwrap_or(i32::MAX))
                    && !is_draining,
            }),
            ..Progress::default()
        }
    }

    fn delay_replacement(&self, job: &mut Value, is_delayed: Option<bool>) {
        if sets_replacement_policy(job) || job.at(REPLACEMENT_POLICY) == AT_ONCE {
            job.put(REPLACEMENT_POLICY, if is_delayed == Some(true) { ONCE_ENDED } else { AT_ONCE });
            job.put(&annotation_path(keys::REPLACEMENT_DELAYED), is_delayed.map(|_| "true"));
        }
    }

    fn ends_with_its_pods(&self) -> bool {
        true
    }

    fn validate(&self, job: &Value) -> Result<(), String> {
        let Some(text) = job.text(&annotation_path(keys::MIN_PARALLELISM)) else { return Ok(()) };
        match text.parse::<i32>() {
            _ if job.at(&annotation_path(keys::ELASTIC_JOB)) == "true" => Err(format!(
                "metadata.annotations[{}]: an elastic job cannot be admitted in part",
                keys::MIN_PARALLELISM
            )),
            Ok(minimum) if (1..=pod_count(job)).contains(&minimum) => Ok(()),
            _ => Err(format!(
                "metadata.annotations[{}]: must be a number from 1 to {}",
                keys::MIN_PARALLELISM,
                pod_count(job)
            )),
        }
    }

    fn generated_labels(&self, job: &Value) -> &'static [&'static str] {
        if has_manual_selector(job) { &[] } else { GENERATED_LABELS }
    }

    fn set_size(&self, job: &mut Value, count: i32) {
        job.put("/spec/parallelism", count);
        let is_tied = job.text(&annotation_path(keys::COMPLETIONS_EQUAL_PARALLELISM));
        if is_tied.is_some_and(|text| ["1", "t", "true"].iter().any(|yes| text.eq_ignore_ascii_case(yes))) {
            job.put("/spec/completions", count);
        }
    }

    /// The worker may lower the size that the manager has admitted, but not raise it.
    fn fit_copy(&self, copy: &mut Value, pod_sets: &[PodSet]) {
        let minimum = annotation_path(keys::MIN_PARALLELISM);
        let Some(pod_set) = pod_sets.first().filter(|it| it.count < pod_count(copy)) else { return };
        if !copy.at(&minimum).is_null() {
            self.set_size(copy, pod_set.count);
            copy.put(&minimum, pod_set.min_count.map(|count| count.to_string()));
        }
    }

    fn unlock_templates(&self, job: &Value) -> Option<Value> {
        job.text("/status/startTime").map(|_| json!({"startTime": null}))
    }

    fn clean_copy(&self, copy: &mut Value) {
        if !has_manual_selector(copy) {
            copy.put("/spec/selector", Value::Null);
            // A Job without labels of its own is given its template's.
            template::drop_labels(copy, GENERATED_LABELS);
            if let Some(template) = copy.pointer_mut("/spec/template") {
                template::drop_labels(template, GENERATED_LABELS);
            }
        }
        // The copy must outlive its result until the manager has stored it.
        copy.put("/spec/ttlSecondsAfterFinished", Value::Null);
    }

    fn mirrored_status(&self, job: &Value, copy: &Value, now: Time) -> Value {
        let (held, theirs) = (job.at("/status"), copy.at("/status"));
        let mut status = if theirs.is_object() { theirs.clone() } else { json!({}) };
        // A copy after a move starts from zero, but these may never fall.
        for counter in ["succeeded", "failed"] {
            let total = ended(theirs, counter).max(ended(held, counter));
            status.put(&format!("/{counter}"), Some(total).filter(|total| *total > 0));
        }
        status.put("/uncountedTerminatedPods", Value::Null);
        if !self.is_suspended(job) {
            status.retain("/conditions", |it| it.at("/type") != SUSPENDED || it.at("/status") != "True");
        }
        status.put("/startTime", held.text("/startTime").or(theirs.text("/startTime")));
        match self.progress(copy).result {
            Some(result) => conclude(status, &result, now),
            None => {
                // Deleting a copy fails its pods. That must not fix the outcome of the manager's Job.
                let is_deleting = !copy.at("/metadata/deletionTimestamp").is_null();
                retain_conditions(&mut status, |type_| {
                    !is_deleting || DECIDED_OUTCOMES.iter().all(|it| it.0 != type_)
                });
                status
            }
        }
    }

    fn stopped_status(&self, job: &Value, now: Time) -> Value {
        let mut status = job.at("/status").clone();
        clear_pods(&mut status);
        // Kubernetes 1.36 lets a template be edited only under this condition.
        ensure_condition(&mut status, SUSPENDED, "JobSuspended", "Job suspended", now);
        status
    }

    fn finished_status(&self, job: &Value, result: &JobResult, now: Time) -> Value {
        conclude(job.at("/status").clone(), result, now)
    }
}

/// Makes `status` one that the API server accepts as final.
fn conclude(mut status: Value, result: &JobResult, now: Time) -> Value {
    let (wanted, opposite, reason) = match result.succeeded {
        true => (["SuccessCriteriaMet", "Complete"], ["FailureTarget", "Failed"], "CompletionsReached"),
        false => (["FailureTarget", "Failed"], ["SuccessCriteriaMet", "Complete"], "FailedOnWorker"),
    };
    status.retain("/conditions", |it| {
        let is_waiting = it.at("/type") == SUSPENDED && it.at("/status") == "True";
        !is_waiting && opposite.iter().all(|type_| it.at("/type") != *type_)
    });
    for type_ in wanted {
        ensure_condition(&mut status, type_, reason, &result.message, now);
    }
    clear_pods(&mut status);
    let time = |path| status.text(path).and_then(|text| text.parse::<Time>().ok()).unwrap_or(now);
    let (start, end) = (time("/startTime"), time("/completionTime"));
    status.put("/startTime", start.to_string());
    status.put("/completionTime", result.succeeded.then(|| end.max(start).to_string()));
    status
}

fn clear_pods(status: &mut Value) {
    status.put("/active", Value::Null);
    status.put("/uncountedTerminatedPods", Value::Null);
    for path in ["/ready", "/terminating"] {
        status.put(path, status.count(path).map(|_| 0));
    }
}

/// Pods that `succeeded` or `failed`, with those that the Job controller has yet to count.
fn ended(status: &Value, counter: &str) -> i32 {
    let uncounted = status.items(&format!("/uncountedTerminatedPods/{counter}")).len();
    status.count(&format!("/{counter}")).unwrap_or(0).saturating_add(i32::try_from(uncounted).unwrap_or(0))
}

pub(super) fn pod_count(job: &Value) -> i32 {
    let parallelism = job.count("/spec/parallelism").unwrap_or(1);
    job.count("/spec/completions").map_or(parallelism, |completions| completions.min(parallelism))
}

/// For how many pods there is work left, once some are done. The last one's quota goes with the Job's end.
fn remaining(job: &Value) -> Option<i32> {
    // `succeeded` still counts the indexes that a scale-down has cut off.
    let succeeded = match job.text("/status/completedIndexes") {
        Some(_) => indexes(job, "/status/completedIndexes"),
        None => job.count("/status/succeeded").unwrap_or(0),
    };
    let done = succeeded.saturating_add(indexes(job, "/status/failedIndexes"));
    let left = match job.count("/spec/completions") {
        Some(completions) => completions.saturating_sub(done),
        None => job.count("/status/active").unwrap_or(i32::MAX).min(pod_count(job).saturating_sub(done)),
    };
    (done > 0).then_some(left.max(1))
}

/// Counts those of a list such as `1,3-5` that the Job still has.
fn indexes(job: &Value, path: &str) -> i32 {
    let end = job.count("/spec/completions").unwrap_or(i32::MAX);
    let length = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(last.parse::<i32>().ok()?.saturating_add(1).min(end).checked_sub(first.parse().ok()?)?.max(0))
    };
    job.text(path).unwrap_or_default().split(',').filter_map(length).fold(0, i32::saturating_add)
}

/// With a `podFailurePolicy` the API server allows only one value.
fn sets_replacement_policy(job: &Value) -> bool {
    job.at(&annotation_path(keys::REPLACEMENT_DELAYED)) == "true"
        && job.at("/spec/podFailurePolicy").is_null()
}

fn has_manual_selector(job: &Value) -> bool {
    job.at("/spec/manualSelector") == true
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: &str = "2026-01-01T00:00:30Z";

    fn mirrored(held: Value, theirs: Value) -> Value {
        BatchJob.mirrored_status(&json!({"status": held}), &json!({"status": theirs}), NOW.parse().unwrap())
    }

    fn conditions(types: &[&str]) -> Value {
        types.iter().map(|type_| json!({"type": type_, "status": "True"})).collect()
    }

    #[test]
    fn a_fresh_copy_lowers_no_counter_and_moves_no_start_time() {
        let held = json!({"succeeded": 3, "failed": 1, "startTime": "2026-01-01T00:00:00Z"});
        let theirs = json!({"active": 2, "startTime": NOW});
        let expected = json!({"active": 2, "succeeded": 3, "failed": 1, "startTime": "2026-01-01T00:00:00Z"});
        assert_eq!(mirrored(held, theirs), expected);
    }

    #[test]
    fn a_decided_outcome_is_mirrored_unless_deleting_the_copy_brought_it_about() {
        let decided_outcome = |metadata| {
            let copy =
                json!({"metadata": metadata, "status": {"conditions": conditions(&["FailureTarget"])}});
            let status = BatchJob.mirrored_status(&json!({}), &copy, Time::default());
            BatchJob.progress(&json!({"status": status})).decided_outcome
        };
        assert_eq!([json!({}), json!({"deletionTimestamp": NOW})].map(decided_outcome), [Some(false), None]);
    }

    #[test]
    fn a_result_is_made_acceptable_whatever_the_workers_clock_says() {
        let theirs = json!({"active": 1, "ready": 1, "uncountedTerminatedPods": {"succeeded": ["pod"]},
            "completionTime": "2025-01-01T00:00:00Z", "conditions": conditions(&["Complete"])});
        let status = mirrored(json!({"startTime": NOW}), theirs);
        assert_eq!((status.at("/active"), status.count("/ready")), (&Value::Null, Some(0)));
        assert_eq!((status.count("/succeeded"), status.text("/completionTime")), (Some(1), Some(NOW)));
        assert!(holding(&status, "SuccessCriteriaMet").is_some() && holding(&status, "Complete").is_some());
    }

    #[test]
    fn a_policy_that_the_user_chose_is_never_lifted() {
        let mut job = json!({"spec": {"podReplacementPolicy": ONCE_ENDED}});
        for is_delayed in [Some(true), Some(false), None] {
            BatchJob.delay_replacement(&mut job, is_delayed);
            assert_eq!(job, json!({"spec": {"podReplacementPolicy": "Failed"}}));
        }
    }

    #[test]
    fn only_the_remaining_completions_need_pods() {
        let with =
            |status| remaining(&json!({"spec": {"parallelism": 4, "completions": 6}, "status": status}));
        assert_eq!(with(json!({"failed": 2})), None);
        assert_eq!(with(json!({"succeeded": 3})), Some(3));
        assert_eq!(with(json!({"succeeded": 1, "failedIndexes": "0,2-3"})), Some(2));
        assert_eq!(with(json!({"succeeded": 5, "completedIndexes": "0,5-7,9"})), Some(4));
    }

    #[test]
    fn pods_that_will_not_be_replaced_are_not_waited_for() {
        let is_ready =
            |spec, status| BatchJob.progress(&json!({"spec": spec, "status": status})).has_all_pods_ready;
        let (indexed, queue) = (json!({"parallelism": 3, "completions": 3}), json!({"parallelism": 3}));
        assert!(is_ready(&indexed, json!({"active": 2, "ready": 2, "failed": 1, "failedIndexes": "1"})));
        assert!(!is_ready(&indexed, json!({"active": 2, "ready": 2, "failed": 1})));
        assert!(is_ready(&queue, json!({"active": 1, "ready": 1, "failed": 1, "succeeded": 1})));
        assert!(!is_ready(&queue, json!({"active": 2, "ready": 2, "failed": 1})));
    }
}
