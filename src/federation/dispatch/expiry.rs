//! Deleting a finished job at the end of its time to live, which its operator leaves to the hub.

use std::time::Duration;

use crate::api::{Plan, Request, Time, Workload};
use crate::jobs::Job;

pub fn expire(job: &Job, workloads: &[&Workload], now: Time, plan: &mut Plan) {
    let is_due = job.is_federated && job.is_finished() && !job.metadata.is_deleting();
    // A Workload that lost its job first would end as `OwnerNotFound`, and not with the result.
    let is_recorded = || workloads.iter().all(|it| it.status.is_finished());
    let Some(seconds) = job.progress.time_to_live.filter(|_| is_due && is_recorded()) else { return };
    let period = Duration::from_secs(seconds.try_into().unwrap_or(0));
    if job.ended_at().is_some_and(|end| plan.has_elapsed(end, period, now)) {
        plan.send(Request::delete_unchanged(job.resource(), &job.metadata));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::keys;
    use crate::jobs::KINDS;

    #[test]
    fn a_federated_job_expires_unless_its_time_to_live_is_only_its_clusters() {
        let end: Time = "2026-01-01T00:00:00Z".parse().unwrap();
        let ended =
            |type_| json!({"conditions": [{"type": type_, "status": "True", "lastTransitionTime": end}]});
        let ray = json!({"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED", "endTime": end});
        let plain = json!({"managedBy": keys::MULTIKUEUE, "ttlSecondsAfterFinished": 60});
        let mut deleting_itself = plain.clone();
        deleting_itself["deletionStrategy"] = json!({"onSuccess": {"policy": "DeleteSelf"}});
        for (kind, spec, status, expires) in [
            ("JobSet", plain.clone(), ended("Completed"), true),
            ("JobSet", plain.clone(), ended("Suspended"), false),
            ("JobSet", json!({"ttlSecondsAfterFinished": 60}), ended("Completed"), false),
            ("MPIJob", json!({"runPolicy": plain}), ended("Failed"), true),
            ("RayJob", plain.clone(), ray.clone(), false),
            ("RayJob", deleting_itself, ray, true),
        ] {
            let kind = *KINDS.iter().find(|it| it.resource().kind == kind).unwrap();
            let job = Job::decode(kind, &json!({"metadata": {}, "spec": spec, "status": status})).unwrap();
            let deletions = |seconds, workloads: &[&Workload]| {
                let mut plan = Plan::default();
                expire(&job, workloads, end + Duration::from_secs(seconds), &mut plan);
                plan.requests.len()
            };
            let found = [deletions(59, &[]), deletions(60, &[&Workload::default()]), deletions(60, &[])];
            assert_eq!(found, [0, 0, usize::from(expires)], "{spec}");
        }
    }
}
