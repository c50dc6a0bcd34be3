//! Submits the jobs to the manager and prints each change that the manager shows.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::DEFAULT_NAMESPACE;
use super::job_file::name_or_prefix;
use super::output::{escaped_error, say};
use crate::sandbox::objects::{condition, count, is_true, text};
use crate::sandbox::{Api, Change};

/// With no pod running and nothing changing for this long, the remaining jobs will never start.
const STUCK_AFTER: Duration = Duration::from_secs(20);

/// The last that the manager showed of one job.
#[derive(Clone, Default)]
pub struct Report {
    pub job: Value,
    pub workload: Value,
    /// Remembered, since a Workload need not keep it to the end.
    pub cluster: String,
}

impl Report {
    pub fn title(&self) -> String {
        match (text(&self.job, "/metadata/namespace"), text(&self.job, "/metadata/name")) {
            (DEFAULT_NAMESPACE, name) => name.to_owned(),
            (namespace, name) => format!("{namespace}/{name}"),
        }
    }

    pub fn is_finished(&self) -> bool {
        is_true(&self.job, "Complete") || is_true(&self.job, "Failed")
    }

    fn is_running(&self) -> bool {
        !self.is_finished() && count(&self.job, "/status/ready") > 0
    }

    fn state(&self) -> String {
        let (active, succeeded) = (count(&self.job, "/status/active"), count(&self.job, "/status/succeeded"));
        if is_true(&self.job, "Complete") {
            "complete".to_owned()
        } else if is_true(&self.job, "Failed") {
            format!("failed: {}", text(condition(&self.job, "Failed"), "/message"))
        } else if active + succeeded > 0 {
            match count(&self.job, "/spec/completions") {
                completions @ 2.. => format!("running, {succeeded} of {completions} pods done"),
                _ => "running".to_owned(),
            }
        } else if !self.cluster.is_empty() {
            "starting".to_owned()
        } else if is_true(&self.workload, "QuotaReserved") {
            "waiting for a worker".to_owned()
        } else {
            "queued".to_owned()
        }
    }
}

/// Returns once every job has finished, or the rest are stuck.
pub async fn submit_and_follow(manager: &Api, jobs: &[Value]) -> Result<Vec<Report>> {
    // By the Job's UID. A deleted object keeps its last state: a Job with a TTL goes as soon as it ends.
    let reports = RefCell::new(HashMap::<String, Report>::new());
    let follow_jobs = manager.follow("Job", |(Change::Stored(job) | Change::Deleted(job))| {
        let uid = text(&job, "/metadata/uid").to_owned();
        reports.borrow_mut().entry(uid).or_default().job = job;
    });
    let follow_workloads =
        manager.follow("Workload", |(Change::Stored(workload) | Change::Deleted(workload))| {
            let mut reports = reports.borrow_mut();
            let report =
                reports.entry(text(&workload, "/metadata/ownerReferences/0/uid").to_owned()).or_default();
            if let Some(cluster) = workload["status"]["clusterName"].as_str() {
                cluster.clone_into(&mut report.cluster);
            }
            report.workload = workload;
        });
    let work = async {
        let began = Instant::now();
        let uids = submit(manager, jobs, &reports).await?;
        narrate(began, &uids, &reports).await;
        Ok(uids.iter().filter_map(|uid| reports.borrow_mut().remove(uid)).collect())
    };
    tokio::select! {
        reports = work => reports,
        _ = futures::future::join(follow_jobs, follow_workloads) => bail!("the manager's watches ended"),
    }
}

async fn submit(
    manager: &Api,
    jobs: &[Value],
    reports: &RefCell<HashMap<String, Report>>,
) -> Result<Vec<String>> {
    say(format_args!(
        "Submitting {} job{} to the manager",
        jobs.len(),
        if jobs.len() == 1 { "" } else { "s" }
    ));
    let mut uids = Vec::new();
    for job in jobs {
        let created = manager.create(job).await;
        let created = created.with_context(|| format!("the manager refused Job {}", name_or_prefix(job)));
        let created = created.map_err(escaped_error)?;
        let uid = text(&created, "/metadata/uid").to_owned();
        let mut reports = reports.borrow_mut();
        let report = reports.entry(uid.clone()).or_default();
        if report.job.is_null() {
            report.job = created;
        }
        uids.push(uid);
    }
    Ok(uids)
}

async fn narrate(began: Instant, uids: &[String], reports: &RefCell<HashMap<String, Report>>) {
    let width =
        uids.iter().filter_map(|uid| Some(reports.borrow().get(uid)?.title().len())).fold(3, usize::max);
    say("");
    say(format_args!("  {:>7}  {:width$}  {:7}  STATE", "TIME", "JOB", "CLUSTER"));
    let (mut shown, mut last_activity) = (vec![String::new(); uids.len()], Instant::now());
    while last_activity.elapsed() < STUCK_AFTER {
        tokio::time::sleep(Duration::from_millis(100)).await;
        let reports = reports.borrow();
        let reports: Vec<_> = uids.iter().filter_map(|uid| reports.get(uid)).collect();
        for (report, shown) in reports.iter().zip(&mut shown) {
            let cluster = if report.cluster.is_empty() { "-" } else { &report.cluster };
            let line = format!("{:width$}  {cluster:7}  {}", report.title(), report.state());
            if line != *shown {
                say(format_args!("  {:5.1} s  {line}", began.elapsed().as_secs_f64()));
            }
            if line != *shown || report.is_running() {
                last_activity = Instant::now();
            }
            *shown = line;
        }
        if reports.iter().all(|report| report.is_finished()) {
            break;
        }
    }
    say("");
}
