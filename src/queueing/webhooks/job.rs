//! Jobs, as they are created and edited.

use serde_json::Value;

use super::require;
use crate::api::patch::{JsonPath, label_path};
use crate::api::{keys, names};
use crate::jobs::Job;

/// Holds a managed job back, and keeps a federated one from running on the manager.
pub fn default_job(job: &Job, json: &mut Value, queue: Option<&str>, is_federated: bool) {
    let kind = job.kind;
    json.put(kind.suspend_path(), true);
    if queue.is_some() {
        json.put(&label_path(keys::QUEUE_NAME), queue);
    }
    if is_federated
        && json.text(kind.managed_by_path()).is_none_or(|controller| controller == kind.native_controller())
    {
        json.put(kind.managed_by_path(), keys::MULTIKUEUE);
    }
}

pub fn validate_new_job(job: &Job, json: &Value) -> Result<(), String> {
    validate_marks(job)?;
    job.kind.validate(json)
}

pub fn validate_job_update(old: &Job, new: &Job, has_default_queue: bool) -> Result<(), String> {
    let (before, after) = (&old.metadata, &new.metadata);
    if (&before.labels, &before.annotations) == (&after.labels, &after.annotations) {
        return Ok(());
    }
    // A job that was stored with a bad mark must stay editable, or it could not be stopped.
    if validate_marks(old).is_ok() {
        validate_marks(new)?;
    }
    let is_running = !old.is_suspended && !new.is_suspended;
    for label in [keys::QUEUE_NAME, keys::MAX_EXEC_TIME] {
        require(!is_running || before.label(label) == after.label(label), || {
            format!("label {label}: field is immutable while the job runs")
        })?;
    }
    require(!is_running || old.prebuilt_workload() == new.prebuilt_workload(), || {
        format!("{}: field is immutable while the job runs", keys::PREBUILT_WORKLOAD)
    })?;
    require(!has_default_queue || old.queue_name().is_none() || new.queue_name().is_some(), || {
        format!("label {}: must not be removed in a namespace with a default LocalQueue", keys::QUEUE_NAME)
    })?;
    match (before.label(keys::PRIORITY_CLASS), after.label(keys::PRIORITY_CLASS)) {
        (Some(_), None) => Err(format!("label {}: cannot be removed", keys::PRIORITY_CLASS)),
        (None, Some(_)) if is_running => {
            Err(format!("label {}: cannot be added while the job runs", keys::PRIORITY_CLASS))
        }
        _ => Ok(()),
    }
}

fn validate_marks(job: &Job) -> Result<(), String> {
    for (key, name) in
        [(keys::QUEUE_NAME, job.queue_name()), (keys::PREBUILT_WORKLOAD, job.prebuilt_workload())]
    {
        require(name.is_none_or(names::is_dns_subdomain), || format!("{key}: must be a lowercase DNS name"))?;
    }
    require(
        job.metadata.label(keys::MAX_EXEC_TIME).is_none() || job.max_execution_seconds().is_some(),
        || format!("label {}: must be a whole number of seconds greater than 0", keys::MAX_EXEC_TIME),
    )?;
    require(job.metadata.annotation(keys::ELASTIC_JOB) != Some("true"), || {
        format!("annotation {}: mkhub does not implement elastic jobs", keys::ELASTIC_JOB)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::jobs::KINDS;

    fn job(is_suspended: bool, labels: Value) -> Job {
        Job::decode(KINDS[0], &json!({"metadata": {"labels": labels}, "spec": {"suspend": is_suspended}}))
            .unwrap()
    }

    #[test]
    fn another_controllers_job_is_not_taken_over() {
        for (given, expected) in [
            (None, keys::MULTIKUEUE),
            (Some("kubernetes.io/job-controller"), keys::MULTIKUEUE),
            (Some("a.io/b"), "a.io/b"),
        ] {
            let mut json = json!({"spec": {"managedBy": given}});
            default_job(&job(false, json!({})), &mut json, None, true);
            assert_eq!(json, json!({"spec": {"suspend": true, "managedBy": expected}}));
        }
    }

    #[test]
    fn a_queue_can_be_changed_only_while_the_job_waits() {
        let moved = |is_suspended| {
            let in_queue = |name| job(is_suspended, json!({keys::QUEUE_NAME: name}));
            validate_job_update(&in_queue("a"), &in_queue("b"), false)
        };
        assert_eq!(moved(true), Ok(()));
        assert!(moved(false).unwrap_err().contains("immutable while the job runs"));
    }

    #[test]
    fn an_execution_limit_must_be_positive() {
        let limited = |text| validate_marks(&job(true, json!({keys::MAX_EXEC_TIME: text}))).is_ok();
        assert_eq!(["10", "0", "ten", "99999999999"].map(limited), [true, false, false, false]);
    }
}
