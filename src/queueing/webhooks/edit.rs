//! Keeping an edit from running more than is charged. An operator acts on an edit as soon as it is
//! stored, so whatever must go with it has to be in the same write.

use serde_json::Value;

use super::require;
use crate::api::patch::{JsonPath, annotation_path, child};
use crate::api::{Workload, keys};
use crate::config::Config;
use crate::jobs::{ChargeDigest, Job, JobKind, edited_templates, set, template};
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
    if !old.is_started() || old.is_finished() {
        return Ok(());
    }
    if !kind.is_suspended(new) {
        keep_partial_admission(old, &before, new, workload)?;
        keep_injections(old, &before, new, workload)?;
        keep_replacement(old, new);
    }
    if let Some(workload) = workload {
        edited_templates::record(kind, &before, new, &workload.spec.pod_sets);
    }
    if !old.is_federated && !old.is_suspended && must_stop(old, &before, new) {
        kind.set_suspended(new, true);
        new.put(&annotation_path(keys::STOPPING), "true");
        if let Some(workload) = workload.filter(|_| kind.is_restored_on_suspending()) {
            kind.restore(new, &workload.spec.pod_sets);
        }
    }
    Ok(())
}

/// Whether a running job is told to stop, or would run what it is not charged for.
fn must_stop(job: &Job, old: &Value, new: &Value) -> bool {
    job.kind.is_suspended(new) || asks_for_more(job.kind, old, new, job.is_elastic())
}

/// Whether the quota for `old` may not cover `new`. If it `is_elastic`, further pods wait at its gate.
pub(super) fn asks_for_more(kind: &dyn JobKind, old: &Value, new: &Value, is_elastic: bool) -> bool {
    let [was, is] = [old, new].map(|json| {
        let spelled_out = kind.spelled_out(json);
        kind.pod_set_sources(spelled_out.as_ref().unwrap_or(json), &Value::Null)
    });
    was.len() != is.len()
        || (!is_elastic && kind.needs_restart(old, new))
        || was.iter().zip(&is).any(|(was, is)| {
            (is.count > was.count && !is_elastic)
                || ChargeDigest::of(&was.template) != ChargeDigest::of(&is.template)
                // The user's own selector may be all that holds its pods to their flavor.
                || template::loosens_node_selector(&was.template, &is.template)
        })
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

/// Replacing the job with its manifest brings back the API server's default.
fn keep_replacement(job: &Job, new: &mut Value) {
    if let Some(replacement) = job.progress.replacement {
        job.kind.delay_replacement(new, Some(replacement.is_delayed));
    }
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
    let submitted = workload.map_or(Value::Null, |workload| job.kind.restored(old, &workload.spec.pod_sets));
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

/// A write to the subresource `scale` cannot suspend the job as well. `is_part` if it runs on its owner's quota.
pub fn validate_scale_up(config: &Config, job: &Job, is_part: bool) -> Result<(), String> {
    require(!is_part, || {
        "spec.replicas: it runs on the quota of its owner, and cannot be scaled up past that".into()
    })?;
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

    const HEAD: &str = "/spec/headGroupSpec/template";

    /// A running RayCluster after each of `edits`, and what its head is restored to.
    fn edited_cluster(edits: &[&[(&str, Value)]]) -> (Value, Value) {
        let kind = *KINDS.iter().find(|it| it.resource().kind == "RayCluster").unwrap();
        let submitted =
            json!({"metadata": {"labels": {"team": "a"}}, "spec": {"nodeSelector": {"zone": "a"}}});
        let pod_sets = json!([{"name": "head", "count": 1, "template": submitted}]);
        let workload: Workload =
            serde_json::from_value(json!({"metadata": {}, "spec": {"podSets": pod_sets}})).unwrap();
        let started = json!({"metadata": {"labels": {"team": "a", keys::POD_SET: "head"}},
            "spec": {"nodeSelector": {"zone": "a", "flavor": "spot"}, "tolerations": [{"key": "spot"}]}});
        let mut json = json!({"metadata": {}, "spec": {"headGroupSpec": {"template": started}}});
        for edit in edits {
            let old = Job::decode(kind, &json).unwrap();
            edit.iter().for_each(|(path, value)| json.put(&path.replace("HEAD", HEAD), value.clone()));
            default_edit(&old, &mut json, Some(&workload)).unwrap();
        }
        let restored = kind.restored(&json, &workload.spec.pod_sets);
        assert_eq!(restored.text(&annotation_path(keys::EDITED_TEMPLATES)), None);
        (json, restored.at(HEAD).clone())
    }

    #[test]
    fn a_stop_keeps_each_edit_of_a_template_and_takes_out_what_admission_added() {
        let (json, head) = edited_cluster(&[
            &[("HEAD/metadata/labels/team", Value::Null)],
            &[("HEAD/spec/tolerations", json!([{"key": "own"}]))],
            &[("HEAD/spec/nodeSelector/disk", json!("ssd"))],
        ]);
        assert_ne!(json["spec"]["suspend"], true);
        assert_eq!(json.items(&format!("{HEAD}/spec/tolerations")).len(), 2);
        let spec = json!({"nodeSelector": {"zone": "a", "disk": "ssd"}, "tolerations": [{"key": "own"}]});
        assert_eq!(head, json!({"metadata": {}, "spec": spec}));
    }

    #[test]
    fn an_edit_is_kept_that_comes_with_a_stop_or_during_one() {
        let group = json!([{"groupName": "added", "template": {}}]);
        for stop in [("/spec/suspend", json!(true)), ("/spec/workerGroupSpecs", group)] {
            let (json, head) = edited_cluster(&[
                &[stop, ("HEAD/metadata/labels/team", json!("b"))],
                &[("HEAD/spec/nodeSelector/flavor", json!("own"))],
            ]);
            assert_eq!(json.at(&annotation_path(keys::STOPPING)), "true");
            let spec = json!({"nodeSelector": {"zone": "a", "flavor": "own"}});
            assert_eq!(head, json!({"metadata": {"labels": {"team": "b"}}, "spec": spec}));
        }
    }

    #[test]
    fn a_job_whose_own_selector_is_loosened_stops() {
        for zone in [json!("b"), Value::Null] {
            let (json, head) = edited_cluster(&[&[("HEAD/spec/nodeSelector/zone", zone.clone())]]);
            assert_eq!((json.at("/spec/suspend"), head.at("/spec/nodeSelector/zone")), (&json!(true), &zone));
        }
    }

    #[test]
    fn only_an_elastic_cluster_runs_on_when_a_worker_is_named_for_deletion() {
        let kind = *KINDS.iter().find(|it| it.resource().kind == "RayCluster").unwrap();
        let naming = |names: &[&str]| json!({"spec": {"workerGroupSpecs": [{"scaleStrategy": {"workersToDelete": names}}]}});
        assert!(asks_for_more(kind, &naming(&["a"]), &naming(&["a", "b"]), false));
        assert!(!asks_for_more(kind, &naming(&["a"]), &naming(&["a", "b"]), true));
        assert!(!asks_for_more(kind, &naming(&["a"]), &naming(&[]), false));
    }

    #[test]
    fn an_edit_that_leaves_the_templates_as_submitted_leaves_no_mark() {
        let team = |name: &str| [("HEAD/metadata/labels/team", json!(name))];
        let (json, _) = edited_cluster(&[&team("b"), &team("a"), &[("/spec/rayVersion", json!("3"))]]);
        assert_eq!(json.text(&annotation_path(keys::EDITED_TEMPLATES)), None);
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
