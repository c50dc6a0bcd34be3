//! Keeping an edit from running more than is charged. An operator acts on an edit as soon as it is
//! stored, so whatever must go with it has to be in the same write.

use serde_json::Value;

use super::require;
use crate::api::patch::{JsonPath, annotation_path, child};
use crate::api::{Workload, keys};
use crate::config::Config;
use crate::jobs::{ChargeDigest, Job, set, template};
use crate::quota;

/// What every stored version of a queued job has.
pub(super) fn complete(job: &Job, json: &mut Value) {
    if let Some(spelled_out) = job.kind.spelled_out(json) {
        *json = spelled_out;
    }
    for source in job.kind.pod_set_sources(json, &Value::Null).iter().filter(|_| job.is_elastic()) {
        json.pointer_mut(&source.path)
            .into_iter()
            .for_each(|pod| template::set_gate(pod, keys::ELASTIC_JOB, true));
    }
}

/// Makes `new` the job as it is to be stored. `workload` is the one that it was started under.
pub fn default_edit(old: &Job, new: &mut Value, workload: Option<&Workload>) -> Result<(), String> {
    let (kind, before) = (old.kind, old.to_value());
    complete(old, new);
    if old.is_suspended {
        // Only an admission starts a job.
        kind.set_suspended(new, true);
    }
    if kind.is_suspended(new) || old.is_finished() {
        return Ok(());
    }
    keep_partial_admission(old, &before, new, workload)?;
    keep_injections(old, &before, new, workload)?;
    let [was, is] = [&before, &*new].map(|json| kind.pod_set_sources(json, &Value::Null));
    let asks_for_more = was.len() != is.len()
        || was.iter().zip(&is).any(|(was, is)| {
            (is.count > was.count && !old.is_elastic())
                || ChargeDigest::of(&was.template) != ChargeDigest::of(&is.template)
        });
    if !old.is_federated && (asks_for_more || kind.needs_restart(&before, new)) {
        kind.set_suspended(new, true);
        new.put(&annotation_path(keys::STOPPING), "true");
        if let Some(workload) = workload.filter(|_| kind.is_restored_on_suspending()) {
            drop_injections(old, &before, new, workload);
        }
    }
    Ok(())
}

/// Applying the job's manifest again brings back the size that it was submitted with.
fn keep_partial_admission(
    job: &Job,
    old: &Value,
    new: &mut Value,
    workload: Option<&Workload>,
) -> Result<(), String> {
    let size = |json: &Value| {
        job.kind
            .pod_set_sources(json, &Value::Null)
            .iter()
            .find(|it| it.min_count.is_some())
            .map(|it| it.count)
    };
    let Some((was, is)) = size(old).zip(size(new)).filter(|(was, is)| was != is) else { return Ok(()) };
    if !workload.iter().flat_map(|it| &it.spec.pod_sets).any(|it| it.min_count.is_some() && it.count == is) {
        return Err(
            "spec.parallelism: cannot change when partial admission is enabled and the job is not suspended"
                .into(),
        );
    }
    job.kind.set_size(new, was);
    Ok(())
}

fn as_submitted(job: &Job, started: &Value, workload: &Workload) -> Value {
    let mut submitted = started.clone();
    job.kind.restore(&mut submitted, &workload.spec.pod_sets);
    submitted
}

/// An edit may replace a whole list of templates, as `kubectl apply` does in a custom resource.
fn keep_injections(
    job: &Job,
    old: &Value,
    new: &mut Value,
    workload: Option<&Workload>,
) -> Result<(), String> {
    let paths = job.kind.injected_paths(old);
    if paths != job.kind.injected_paths(new) || (job.is_federated && workload.is_none()) {
        return Ok(());
    }
    let submitted = workload.map_or(Value::Null, |workload| as_submitted(job, old, workload));
    for path in paths {
        let (started, submitted) = (old.at(&path), submitted.at(&path));
        for item in started.items("").iter().filter(|item| !submitted.items("").contains(item)) {
            if !new.items(&path).contains(item) {
                new.push(&path, item.clone());
            }
        }
        let entries = started.as_object().into_iter().flatten();
        for (key, value) in entries.filter(|(key, value)| submitted.get(key) != Some(value)) {
            let entry = child(&path, key);
            if new.pointer(&entry).is_some_and(|given| given != value) {
                let field = path.trim_start_matches('/').replace('/', ".");
                return Err(format!(
                    "{field}[{key}]: cannot change while the job runs, since its admission has set it"
                ));
            }
            new.put(&entry, value.clone());
        }
    }
    Ok(())
}

/// Takes out what admission has added, and leaves the user's own changes to the same fields.
fn drop_injections(job: &Job, old: &Value, new: &mut Value, workload: &Workload) {
    let paths = job.kind.injected_paths(old);
    if paths != job.kind.injected_paths(new) {
        return job.kind.restore(new, &workload.spec.pod_sets);
    }
    let submitted = as_submitted(job, old, workload);
    for path in paths {
        let (started, submitted) = (old.at(&path), submitted.at(&path));
        match new.pointer_mut(&path) {
            Some(Value::Array(items)) => {
                items.retain(|item| submitted.items("").contains(item) || !started.items("").contains(item))
            }
            Some(Value::Object(entries)) => {
                entries.retain(|key, _| submitted.get(key).is_some() || started.get(key).is_none())
            }
            _ => {}
        }
    }
}

/// A write to the subresource `scale` cannot suspend the job as well.
pub fn validate_scale_up(config: &Config, job: &Job) -> Result<(), String> {
    let is_queued = config.asks_for_queueing(&job.metadata);
    require(!is_queued || job.is_suspended || job.is_federated || job.is_finished(), || {
        "spec.replicas: a running job cannot be scaled up past its quota; edit its replicas, which requeues it".into()
    })
}

/// For a Pod that is resized in place. `workload` is the one that it names.
pub fn validate_resize(
    config: &Config,
    old: &Job,
    new: &Value,
    workload: Option<&Workload>,
) -> Result<(), String> {
    let is_held = old.is_behind_gate() || old.is_federated;
    if is_held && old.pod.as_ref().is_some_and(|pod| pod.shows_a_run) {
        return Err("spec.containers: cannot be resized while the Pod runs on a worker cluster".into());
    }
    // A Workload that was made from waiting Pods follows them. A set's was made from its template.
    if is_held && old.prebuilt_workload().is_none() && set::parent_of(&old.metadata).is_none() {
        return Ok(());
    }
    let place = workload.zip(old.metadata.label(keys::POD_SET));
    quota::uncharged_resource(new, &old.to_value(), place, config).map_or(Ok(()), |resource| {
        Err(format!(
            "spec.containers: cannot be resized to more {resource} than its Workload is charged for this Pod"
        ))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::jobs::KINDS;

    const POD: &str = "/spec/rayClusterConfig/headGroupSpec/template/spec";

    fn ray_service(is_suspended: bool, pod: Value) -> Job {
        let kind = *KINDS.iter().find(|it| it.resource().kind == "RayService").unwrap();
        let cluster = json!({"suspend": is_suspended, "headGroupSpec": {"template": {"spec": pod}},
            "workerGroupSpecs": [{"groupName": "small", "replicas": 2, "template": {}}]});
        let json = json!({"metadata": {}, "spec": {"rayClusterConfig": cluster},
            "status": {"activeServiceStatus": {"rayClusterName": "first"}}});
        Job::decode(kind, &json).unwrap()
    }

    #[test]
    fn the_edit_that_stops_a_ray_service_also_takes_back_what_admission_added() {
        let pod_set =
            json!({"name": "head", "count": 1, "template": {"spec": {"nodeSelector": {"zone": "a"}}}});
        let workload =
            serde_json::from_value(json!({"metadata": {}, "spec": {"podSets": [pod_set]}})).unwrap();
        let old = ray_service(false, json!({"nodeSelector": {"zone": "a", "flavor": "spot"}}));
        let mut new = old.to_value();
        new.put(&format!("{POD}/nodeSelector/zone"), "b");
        default_edit(&old, &mut new, Some(&workload)).unwrap();
        assert!(old.kind.is_suspended(&new));
        assert_eq!(new.at(POD), &json!({"nodeSelector": {"zone": "b"}}));
    }

    #[test]
    fn a_stopped_ray_service_may_be_resized_but_not_upgraded() {
        let old = ray_service(true, json!({}));
        let is_allowed = |edits: &[(&str, Value)]| {
            let mut new = old.to_value();
            edits.iter().for_each(|(path, value)| new.put(path, value.clone()));
            old.kind.validate_edit(&old.to_value(), &new).is_ok()
        };
        let upgrade = ("/spec/rayClusterConfig/rayVersion", json!("3"));
        assert!(is_allowed(&[("/spec/rayClusterConfig/workerGroupSpecs/0/replicas", json!(1))]));
        assert!(!is_allowed(std::slice::from_ref(&upgrade)));
        assert!(is_allowed(&[upgrade, ("/spec/upgradeStrategy/type", json!("None"))]));
    }
}
