//! Checks the manager's story against what the workers' nodes saw.

use anyhow::{Result, ensure};

use super::output::say;
use super::progress::Report;
use crate::sandbox::objects::{is_true, items, text};
use crate::sandbox::{Cluster, Sandbox, eventually};

pub async fn deliver(sandbox: &Sandbox, reports: &[Report]) -> Result<()> {
    let mut faulty = 0;
    for report in reports {
        if let Some(fault) = fault(sandbox, report).await? {
            say(format_args!("{} {fault}", report.title()));
            faulty += 1;
        }
    }
    ensure!(faulty == 0, "{faulty} of {} jobs did not run to an end on one worker", reports.len());
    for worker in &sandbox.workers {
        eventually(&format!("nothing runs on {}", worker.name), async || ensure_idle(worker).await).await?;
    }
    say("Verified: each job ran on one worker, the manager has its result, and no quota is still held.");
    Ok(())
}

/// Finished copies stay, for their logs.
async fn ensure_idle(worker: &Cluster) -> Result<()> {
    worker.ensure_none("Workload", "").await?;
    for job in worker.api.list("Job", "").await? {
        let has_ended = is_true(&job, "Complete") || is_true(&job, "Failed");
        ensure!(has_ended, "Job {} has not ended", text(&job, "/metadata/name"));
    }
    Ok(())
}

async fn fault(sandbox: &Sandbox, report: &Report) -> Result<Option<String>> {
    if !report.is_finished() {
        return Ok(Some(format!("cannot start: {}", obstacle(sandbox, report).await?)));
    }
    let runs =
        sandbox.nodes.runs(text(&report.job, "/metadata/namespace"), text(&report.job, "/metadata/name"));
    Ok(match runs.as_slice() {
        [only] if *only == report.cluster => None,
        [] if report.job["spec"]["completions"] == 0 => None,
        [] => Some("ended without starting a pod".to_owned()),
        _ => Some(format!("ran on {}, but the manager names {:?}", runs.join(" and "), report.cluster)),
    })
}

/// What the Workload says against starting or, failing that, the warnings about the Job.
async fn obstacle(sandbox: &Sandbox, report: &Report) -> Result<String> {
    let conditions = items(&report.workload, "/status/conditions").iter().filter(|condition| {
        let state = (text(condition, "/type"), text(condition, "/status"));
        matches!(state, ("QuotaReserved", "False") | ("Evicted" | "Finished", "True"))
    });
    let checks =
        items(&report.workload, "/status/admissionChecks").iter().filter(|check| check["state"] != "Ready");
    let mut reasons: Vec<_> =
        conditions.chain(checks).map(|entry| text(entry, "/message").to_owned()).collect();
    reasons.retain(|reason| !reason.is_empty());
    // An eviction's message is repeated on the quota's condition, and quotes the check's.
    reasons.dedup_by(|later, earlier| earlier.contains(later.as_str()));
    if reasons.is_empty() {
        for cluster in sandbox.clusters() {
            let events = cluster.api.list("Event", text(&report.job, "/metadata/namespace")).await?;
            let warning = events.iter().rfind(|event| {
                event["type"] == "Warning"
                    && event["involvedObject"]["name"] == report.job["metadata"]["name"]
            });
            reasons.extend(warning.map(|event| format!("{} (on {})", text(event, "/message"), cluster.name)));
        }
    }
    Ok(match reasons.join("; ") {
        reasons if !reasons.is_empty() => reasons,
        _ if report.workload.is_null() => "it has no Workload".to_owned(),
        _ if report.cluster.is_empty() => "its Workload gives no reason".to_owned(),
        _ => format!("it was sent to {}, where it has no pod that can run", report.cluster),
    })
}
