//! What each operator writes, as seen in runs of the versions that `docs/testing.md` names.
//!
//! A copy is created suspended, so each start begins with what the operator says of a suspended job.
//! Times, messages and generated names are left out.

use super::rig::prelude::*;

/// A list for `status.conditions`, from each one's type, truth and reason.
fn conditions(entries: &[(&str, bool, &str)]) -> Value {
    Value::from_iter(entries.iter().map(|(name, holds, reason)| {
        json!({"type": name, "status": if *holds { "True" } else { "False" }, "reason": reason, "message": ""})
    }))
}

pub fn job_set() -> Operator {
    let ending = |state: &str| json!({"terminalState": state, "restarts": 0});
    let reasons = ["SuspendedJobs", "ResumeJobs"];
    counting_jobs("replicatedJobsStatus", reasons, "Completed", ending)
}

pub fn train_job() -> Operator {
    counting_jobs("jobsStatus", ["Suspended", "Resumed"], "Complete", |_| json!({}))
}

/// Counts the sample's one Job in `field`. `ending` is what else a job has that ends with a condition.
fn counting_jobs(
    field: &str,
    [suspended, resumed]: [&str; 2],
    success: &str,
    ending: fn(&str) -> Value,
) -> Operator {
    let status = |counts: Value, entries: &[_]| {
        let none =
            json!({"name": "node", "active": 0, "ready": 0, "succeeded": 0, "failed": 0, "suspended": 0});
        json!({field: [merged(none, &counts)], "conditions": conditions(entries)})
    };
    let resumed = ("Suspended", false, resumed);
    let end =
        |counts, result, reason| merged(status(counts, &[resumed, (result, true, reason)]), &ending(result));
    Operator::Batch {
        starting: vec![
            status(json!({"suspended": 1}), &[("Suspended", true, suspended)]),
            status(json!({"active": 1}), &[resumed]),
        ],
        running: status(json!({"active": 1, "ready": 1}), &[resumed]),
        succeeded: end(json!({"succeeded": 1}), success, "AllJobsCompleted"),
        failed: end(json!({"failed": 1}), "Failed", "FailedJobs"),
    }
}

/// The Training Operator and the MPI Operator. The first of `roles` decides the result.
pub fn kubeflow(kind: &str, roles: &[&str]) -> Operator {
    let [created, suspended, resumed, running, succeeded, failed] =
        ["Created", "Suspended", "Resumed", "Running", "Succeeded", "Failed"]
            .map(|step| format!("{kind}{step}"));
    let status = |first: &Value, others: &Value, entries: &[_]| {
        let counts = roles
            .iter()
            .enumerate()
            .map(|(index, role)| (*role, if index == 0 { first } else { others }.clone()));
        let entries = [&[("Created", true, &*created)], entries].concat();
        json!({"replicaStatuses": Value::from_iter(counts), "conditions": conditions(&entries)})
    };
    let (idle, active) = (json!({"active": null}), json!({"active": 1}));
    let (won, lost) = (json!({"active": null, "succeeded": 1}), json!({"active": null, "failed": 1}));
    // The MPI Operator stops counting workers that still run. The other counts them for ever after a failure.
    let (beside_success, beside_failure, failed) =
        if kind == "MPIJob" { (&idle, &idle, "BackoffLimitExceeded/") } else { (&won, &active, &*failed) };
    let (resumed, ended) = (("Suspended", false, &*resumed), ("Running", false, &*running));
    Operator::Batch {
        starting: vec![
            json!({"conditions": conditions(&[("Created", true, &created), ("Suspended", true, &suspended)])}),
            status(&idle, &idle, &[resumed]),
        ],
        running: status(&active, &active, &[resumed, ("Running", true, &running)]),
        succeeded: status(&won, beside_success, &[resumed, ended, ("Succeeded", true, &succeeded)]),
        failed: status(&lost, beside_failure, &[resumed, ended, ("Failed", true, failed)]),
    }
}

/// Its cluster's status stays ready after the end, when the cluster is deleted.
pub fn ray_job() -> Operator {
    let steps = [
        Some("Initializing"),
        Some("Suspending"),
        Some("Suspended"),
        None,
        Some("Initializing"),
        Some("Running"),
    ];
    Operator::Batch {
        starting: steps.map(|step| json!({"jobDeploymentStatus": step, "succeeded": 0, "failed": 0})).into(),
        running: json!({"jobDeploymentStatus": "Running", "jobStatus": "RUNNING", "rayClusterStatus": ready_cluster()}),
        succeeded: json!({"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED", "succeeded": 1}),
        failed: json!({"jobDeploymentStatus": "Failed", "jobStatus": "FAILED", "reason": "AppFailed", "failed": 1}),
    }
}

/// Its `state` stays `suspended` while its pods start.
pub fn ray_cluster() -> Operator {
    let without_pods = |is_suspended| {
        json!({"state": "suspended", "conditions": conditions(&[
            ("HeadPodReady", false, "HeadPodNotFound"),
            ("RayClusterProvisioned", false, "RayClusterPodsProvisioning"),
            ("RayClusterSuspended", is_suspended, "RayClusterSuspended"),
            ("RayClusterSuspending", false, "RayClusterSuspending"),
        ])})
    };
    Operator::Serving { starting: vec![without_pods(true), without_pods(false)], running: ready_cluster() }
}

fn ready_cluster() -> Value {
    json!({"state": "ready", "availableWorkerReplicas": 1, "readyWorkerReplicas": 1, "conditions": conditions(&[
        ("HeadPodReady", true, "HeadPodRunningAndReady"),
        ("RayClusterProvisioned", true, "AllPodRunningAndReadyFirstTime"),
        ("RayClusterSuspended", false, "RayClusterSuspended"),
        ("RayClusterSuspending", false, "RayClusterSuspending"),
    ])})
}

/// It has no word for being suspended.
pub fn ray_service() -> Operator {
    let initializing = [("Ready", false, "Initializing"), ("UpgradeInProgress", false, "Initializing")];
    let ready = [("Ready", true, "NonZeroServeEndpoints"), ("UpgradeInProgress", false, "NoPendingCluster")];
    Operator::Serving {
        starting: vec![json!({"conditions": conditions(&initializing)})],
        running: json!({"serviceStatus": "Running", "numServeEndpoints": 2, "conditions": conditions(&ready),
            "activeServiceStatus": {"rayClusterStatus": ready_cluster()}}),
    }
}

/// `PodsReady` stays true after the end, and so does `ResourcesDeployed` after a success.
pub fn app_wrapper() -> Operator {
    let status = |phase: &str, reason, [has_quota, is_deployed]: [bool; 2], ready, health| {
        let entries =
            [("QuotaReserved", has_quota, reason), ("ResourcesDeployed", is_deployed, reason), ready, health];
        json!({"phase": phase, "conditions": conditions(&entries)})
    };
    let (unready, ready) = (("PodsReady", false, "Resuming"), ("PodsReady", true, "SufficientPodsReady"));
    let (healthy, unhealthy) = (("Unhealthy", false, "Resuming"), ("Unhealthy", true, "FailedComponent"));
    Operator::Batch {
        starting: vec![
            json!({"phase": "Suspended"}),
            status("Resuming", "Resuming", [true, true], unready, healthy),
            status("Running", "Resuming", [true, true], unready, healthy),
        ],
        running: status("Running", "Resuming", [true, true], ready, healthy),
        succeeded: status("Succeeded", "Succeeded", [false, true], ready, healthy),
        failed: status("Failed", "Failed", [false, false], ready, unhealthy),
    }
}
