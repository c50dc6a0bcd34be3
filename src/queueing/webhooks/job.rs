//! Jobs, as they are created and edited.

use serde_json::Value;

use super::require;
use crate::api::patch::{JsonPath, annotation_path, is_equivalent, label_path};
use crate::api::{keys, names};
use crate::config::Config;
use crate::jobs::{Job, KINDS, template};

/// The most that a Workload can hold.
const MOST_POD_SETS: usize = 18;

/// Holds a managed job back, and keeps a federated one from running on the manager.
pub fn default_job(config: &Config, job: &Job, json: &mut Value, queue: Option<&str>, is_federated: bool) {
    let kind = job.kind;
    if config.is_queueing {
        queue.into_iter().for_each(|queue| json.put(&label_path(keys::QUEUE_NAME), queue));
        drop_marks_of_earlier_job(job, json);
        kind.hold(json);
        super::edit::complete(job, json);
    }
    // mkhub's own queueing leaves Kueue's scheduling gate on a federated Pod, so it needs no second gate.
    if is_federated && !(config.is_queueing && kind.shape().is_gated()) {
        kind.set_federated(json, true);
    }
}

/// A job that is exported and created anew has what mkhub wrote on the first.
fn drop_marks_of_earlier_job(job: &Job, json: &mut Value) {
    for name in [keys::STOPPING, keys::LOST_RUNS, keys::EDITED_TEMPLATES] {
        json.put(&annotation_path(name), Value::Null);
    }
    if job.shape().is_suspended_by_mkhub() {
        job.kind.restore(json, &[]);
    }
    for source in job.kind.pod_set_sources(json, &Value::Null) {
        json.pointer_mut(&source.path).into_iter().for_each(template::drop_admission_marks);
    }
}

/// `json` is the job after [`default_job`].
pub fn validate_new_job(config: &Config, job: &Job, json: &Value) -> Result<(), String> {
    validate_metadata(job)?;
    if job.metadata.is_marked(keys::ELASTIC_JOB) {
        let refusal = |why: &str| format!("metadata.annotations[{}]: {why}", keys::ELASTIC_JOB);
        require(config.gates.elastic_jobs, || refusal("the gate ElasticJobsViaWorkloadSlices is off"))?;
        require(job.kind.can_be_elastic(), || {
            let elastic = KINDS.iter().filter(|kind| kind.can_be_elastic());
            let names = Vec::from_iter(elastic.map(|kind| format!("{}s", kind.resource().kind)));
            refusal(&format!("mkhub scales only {}", names.join(" and ")))
        })?;
    }
    require(job.kind.pod_set_sources(json, &Value::Null).len() <= MOST_POD_SETS, || {
        format!("a job may have at most {MOST_POD_SETS} kinds of pod")
    })?;
    job.kind.validate(json)
}

/// Refuses an edit of the spec that could not take effect.
pub fn validate_job_edit(config: &Config, old: &Job, new: &Job) -> Result<(), String> {
    let (before, after, kind) = (old.to_value(), new.to_value(), new.kind);
    // A job that was stored with a fault must stay editable, or it could not be stopped.
    if config.is_queueing && kind.validate(&before).is_ok() {
        kind.validate(&after)?;
        kind.validate_edit(&before, &after)?;
    }
    let runs_on_a_worker = match &old.pod {
        Some(pod) => {
            pod.shows_a_run && (pod.is_gated || old.is_federated) && old.is_suspended == new.is_suspended
        }
        None => old.is_federated && !old.is_suspended && !new.is_suspended,
    };
    let mut paths = kind.injected_paths(&before).into_iter().filter(|_| runs_on_a_worker);
    // If a pod set was added or removed, the job is queued afresh, so the edit does take effect.
    let is_resized = kind.injected_paths(&before).len() != kind.injected_paths(&after).len();
    match paths.find(|path| !is_resized && !is_equivalent(before.at(path), after.at(path))) {
        Some(path) => Err(format!(
            "{}: cannot change while the job runs on a worker cluster, whose admission has added to it",
            path.trim_start_matches('/').replace('/', ".")
        )),
        None => Ok(()),
    }
}

pub fn validate_job_update(old: &Job, new: &Job, has_default_queue: bool) -> Result<(), String> {
    let (before, after) = (&old.metadata, &new.metadata);
    if (&before.labels, &before.annotations) == (&after.labels, &after.annotations) {
        return Ok(());
    }
    // A job stored with a bad label or annotation must stay editable, or it could not be stopped.
    if validate_metadata(old).is_ok() {
        validate_metadata(new)?;
    }
    let is_unchanged = |key| before.identifier(key) == after.identifier(key);
    require(is_unchanged(keys::ELASTIC_JOB), || {
        format!("metadata.annotations[{}]: field is immutable", keys::ELASTIC_JOB)
    })?;
    for key in [keys::GROUP_NAME, keys::MANAGED].into_iter().filter(|_| new.shape().is_pod()) {
        require(before.identifier(key).is_none() || is_unchanged(key), || {
            format!("{key}: field is immutable")
        })?;
    }
    require(
        !new.shape().marks_pod_templates() || old.queue_name().is_none() || new.queue_name().is_some(),
        || {
            format!(
                "metadata.labels[{}]: cannot be removed, since the pods would still wait",
                keys::QUEUE_NAME
            )
        },
    )?;
    let is_running = new.is_running();
    for label in [keys::QUEUE_NAME, keys::MAX_EXEC_TIME] {
        require(!is_running || before.label(label) == after.label(label), || {
            format!("metadata.labels[{label}]: field is immutable while the job runs")
        })?;
    }
    require(!is_running || new.is_elastic() || old.prebuilt_workload() == new.prebuilt_workload(), || {
        format!("{}: field is immutable while the job runs", keys::PREBUILT_WORKLOAD)
    })?;
    require(!has_default_queue || old.queue_name().is_none() || new.queue_name().is_some(), || {
        format!(
            "metadata.labels[{}]: must not be removed in a namespace with a default LocalQueue",
            keys::QUEUE_NAME
        )
    })?;
    match (before.label(keys::PRIORITY_CLASS), after.label(keys::PRIORITY_CLASS)) {
        (Some(_), None) => Err(format!("metadata.labels[{}]: cannot be removed", keys::PRIORITY_CLASS)),
        (None, Some(_)) if is_running => {
            Err(format!("metadata.labels[{}]: cannot be added while the job runs", keys::PRIORITY_CLASS))
        }
        _ => Ok(()),
    }
}

fn validate_metadata(job: &Job) -> Result<(), String> {
    for (key, name) in
        [(keys::QUEUE_NAME, job.queue_name()), (keys::PREBUILT_WORKLOAD, job.prebuilt_workload())]
    {
        require(name.is_none_or(names::is_dns_subdomain), || format!("{key}: must be a lowercase DNS name"))?;
    }
    require(
        job.metadata.label(keys::MAX_EXEC_TIME).is_none() || job.max_execution_seconds().is_some(),
        || {
            format!(
                "metadata.labels[{}]: must be a whole number of seconds greater than 0",
                keys::MAX_EXEC_TIME
            )
        },
    )?;
    job.metadata.cluster_selector()?;
    job.metadata.cluster_preference()?;
    job.metadata.failover()?;
    match job.metadata.annotation(keys::PAUSED) {
        None | Some("false") => {}
        Some("true") => require(job.shape().is_watched(), || {
            format!("annotation {}: a {} cannot be paused; scale it to 0", keys::PAUSED, job.resource().kind)
        })?,
        Some(_) => return Err(format!("annotation {}: must be \"true\" or \"false\"", keys::PAUSED)),
    }
    let group = job.group_key();
    let has_size = job.pod.is_some() && job.metadata.annotation(keys::GROUP_SIZE).is_some();
    require(group.is_some() == has_size, || {
        format!("{} and {} must be set together", keys::GROUP_NAME, keys::GROUP_SIZE)
    })?;
    let Some(group) = group else { return Ok(()) };
    require(job.group_size().is_some(), || {
        format!("metadata.annotations[{}]: must be a whole number greater than 0", keys::GROUP_SIZE)
    })?;
    require(names::is_dns_subdomain(&group.name), || {
        format!("{}: must be a lowercase DNS name", keys::GROUP_NAME)
    })?;
    require(job.prebuilt_workload().is_none_or(|name| *name == *group.name), || {
        format!("{}: must equal the name of the pod group", keys::PREBUILT_WORKLOAD)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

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
            default_job(&Config::default(), &job(false, json!({})), &mut json, None, true);
            assert_eq!(json, json!({"spec": {"suspend": true, "managedBy": expected}}));
        }
    }

    #[test]
    fn a_kind_that_cannot_be_elastic_is_told_which_can() {
        let (mut config, json) =
            (Config::default(), json!({"metadata": {"annotations": {keys::ELASTIC_JOB: "true"}}}));
        config.gates.elastic_jobs = true;
        let rigid = KINDS.iter().find(|kind| !kind.can_be_elastic()).unwrap();
        let why = validate_new_job(&config, &Job::decode(*rigid, &json).unwrap(), &json).unwrap_err();
        assert!(why.contains("mkhub scales only Jobs and RayClusters"), "{why}");
    }

    #[test]
    fn a_pause_that_could_not_take_effect_is_refused() {
        let check = |kind: &str, value: &str| {
            let kind = KINDS.iter().find(|it| it.resource().kind == kind).unwrap();
            validate_metadata(
                &Job::decode(*kind, &json!({"metadata": {"annotations": {keys::PAUSED: value}}})).unwrap(),
            )
        };
        assert_eq!([check("StatefulSet", "true"), check("Deployment", "false")], [Ok(()), Ok(())]);
        assert!(check("Deployment", "true").unwrap_err().contains("a Deployment cannot be paused"));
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
    fn a_queue_cannot_be_changed_by_the_edit_that_resumes_the_job() {
        let (waiting, resumed) = (json!({keys::QUEUE_NAME: "a"}), json!({keys::QUEUE_NAME: "b"}));
        assert!(validate_job_update(&job(true, waiting), &job(false, resumed), false).is_err());
    }

    #[test]
    fn an_execution_limit_must_be_positive() {
        let limited = |text| validate_metadata(&job(true, json!({keys::MAX_EXEC_TIME: text}))).is_ok();
        assert_eq!(["10", "0", "ten", "99999999999"].map(limited), [true, false, false, false]);
    }
}
