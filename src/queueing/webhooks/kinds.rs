//! Kueue's rules for single kinds of job.

use serde_json::Value;

use super::faults::{Faults, refuse_new};
use super::require;
use crate::api::keys;
use crate::api::patch::{JsonPath, is_equivalent};
use crate::jobs::Job;
use crate::jobs::topology::go_boolean;

/// For a job that has no pod templates, and so is not queued.
pub fn validate_podless(job: &Job, json: &Value) -> Result<(), String> {
    let has_cluster = !is_equivalent(json.at("/spec/clusterSelector"), &Value::Null);
    require(job.resource().kind != "RayJob" || has_cluster, || {
        "spec.rayClusterSpec: required of a queued job that has no clusterSelector".into()
    })
}

pub fn validate_kind(old: Option<&Job>, new: &Job) -> Result<(), String> {
    refuse_new(old, new, find_completions_faults)?;
    refuse_new(old, new, super::topology::find_faults)?;
    let Some(old) = old else { return Ok(()) };
    let is_running = !old.is_suspended && !new.is_suspended;
    let follows = |job| completions_follow(job) == Some(true);
    require(!is_running || follows(old) == follows(new), || {
        let key = keys::COMPLETIONS_EQUAL_PARALLELISM;
        format!("metadata.annotations[{key}]: field is immutable while the job runs")
    })?;
    let is_final = |pod: &Job| pod.metadata.annotation(keys::GROUP_RETRIABLE) == Some("false");
    require(new.group_key().is_none() || !is_final(old) || is_final(new), || {
        format!("metadata.annotations[{}]: a group cannot be made retriable again", keys::GROUP_RETRIABLE)
    })
}

fn find_completions_faults(job: &Job, faults: &mut Faults) {
    let path = format_args!("metadata.annotations[{}]", keys::COMPLETIONS_EQUAL_PARALLELISM);
    let follow = completions_follow(job);
    faults.require(follow.is_some(), path, "must be true or false");
    if follow == Some(true) {
        let json = job.to_value();
        faults.require(json.at("/spec/completionMode") == "Indexed", path, "is only for an Indexed Job");
        let [completions, parallelism] =
            ["/spec/completions", "/spec/parallelism"].map(|field| json.count(field).unwrap_or(1));
        let why = format_args!("must equal the parallelism while {path} is true");
        faults.require(completions == parallelism, "spec.completions", why);
    }
}

/// Whether a Job asks for its completions to follow its parallelism. `None` if that is no boolean to Go.
fn completions_follow(job: &Job) -> Option<bool> {
    let text = job.metadata.annotation(keys::COMPLETIONS_EQUAL_PARALLELISM);
    text.filter(|_| job.resource().kind == "Job").map_or(Some(false), go_boolean)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::jobs::KINDS;

    fn job(kind: &str, json: &Value) -> Job {
        Job::decode(*KINDS.iter().find(|it| it.resource().kind == kind).unwrap(), json).unwrap()
    }

    #[test]
    fn completions_follow_the_parallelism_only_in_an_indexed_job_where_they_are_equal() {
        let with = |text: &str, mode: &str, completions: i32, suspend: bool| {
            let spec = json!({"completionMode": mode, "completions": completions, "parallelism": 4, "suspend": suspend});
            job(
                "Job",
                &json!({"metadata": {"annotations": {keys::COMPLETIONS_EQUAL_PARALLELISM: text}}, "spec": spec}),
            )
        };
        for (old, new, refusal) in [
            (None, with("true", "Indexed", 4, true), ""),
            (None, with("false", "NonIndexed", 6, true), ""),
            (None, with("yes", "Indexed", 4, true), "must be true or false"),
            (None, with("true", "NonIndexed", 4, true), "only for an Indexed Job"),
            (None, with("true", "Indexed", 6, true), "spec.completions"),
            (Some(with("true", "Indexed", 6, false)), with("true", "Indexed", 6, true), ""),
            (Some(with("true", "Indexed", 4, true)), with("false", "Indexed", 4, true), ""),
            (Some(with("true", "Indexed", 4, false)), with("false", "Indexed", 4, false), "immutable"),
        ] {
            let why = validate_kind(old.as_ref(), &new).err().unwrap_or_default();
            assert!(why.contains(refusal) && why.is_empty() == refusal.is_empty(), "{refusal:?}: {why:?}");
        }
    }

    #[test]
    fn a_group_that_cannot_be_retried_stays_so() {
        let [open, last] = ["true", "false"].map(|text| {
            job(
                "Pod",
                &json!({"metadata": {"annotations": {keys::GROUP_NAME: "g", keys::GROUP_RETRIABLE: text}}}),
            )
        });
        assert!(validate_kind(Some(&open), &last).is_ok() && validate_kind(Some(&last), &open).is_err());
    }

    #[test]
    fn a_ray_job_needs_a_cluster_of_its_own_or_an_existing_one() {
        let verdicts = [json!({}), json!({"ray.io/cluster": "shared"})].map(|selector| {
            let json = json!({"metadata": {}, "spec": {"clusterSelector": selector}});
            validate_podless(&job("RayJob", &json), &json).is_ok()
        });
        assert_eq!(verdicts, [false, true]);
    }
}
