//! `mkhub bench`, and through it the number of requests that a job costs.

use std::process::{Command, Output};

use libtest_mimic::Trial;

use crate::harness::MKHUB;
use crate::harness::prelude::*;

const MOST_TO_THE_MANAGER: f64 = 12.0;
const MOST_TO_THE_WORKERS: f64 = 6.0;
const JOBS: f64 = 30.0;

pub fn trials() -> Vec<Trial> {
    let trial = |name: &str, test: fn() -> Result<()>| {
        Trial::test(format!("bench::{name}"), move || test().map_err(|error| format!("{error:#}").into()))
    };
    vec![
        trial("sizes_past_the_limits_are_refused", sizes_past_the_limits_are_refused),
        trial("a_job_costs_few_requests", a_job_costs_few_requests),
    ]
}

fn sizes_past_the_limits_are_refused() -> Result<()> {
    for flag in ["--workers=0", "--workers=21", "--backlog=200001", "--worker-delay=3s", "--worker-delay=100"]
    {
        let output = bench(&[flag])?;
        assert_eq!(output.status.code(), Some(2), "{flag}");
        assert!(String::from_utf8_lossy(&output.stderr).contains("invalid value"), "{flag}");
    }
    Ok(())
}

fn a_job_costs_few_requests() -> Result<()> {
    let output = bench(&["--workers=3", "--singles=0", &format!("--burst={JOBS}"), "--output=json"])?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let report: serde_json::Value = serde_json::from_slice(&output.stdout)?;
    for (target, most) in
        [("requests_to_manager", MOST_TO_THE_MANAGER), ("requests_to_workers", MOST_TO_THE_WORKERS)]
    {
        let per_job = report["burst"][target]["per_job"].as_f64().context("the report has no count")?;
        // A Job that is kept waiting gains and loses `Suspended`, so those two writes depend on the machine.
        let rows = report["burst"][target]["breakdown"].as_array().context("the report has no rows")?;
        let statuses = rows.iter().filter(|row| row["resource"] == "jobs/status");
        let statuses: f64 = statuses.filter_map(|row| row["count"].as_f64()).sum();
        let per_job = per_job - (statuses / JOBS - 1.0).clamp(0.0, 2.0);
        // No job runs on fewer than two, so less means that the audit log was misread.
        ensure!((2.0..=most).contains(&per_job), "{target}: {per_job} per job, limit {most}: {report:#}");
    }
    Ok(())
}

fn bench(arguments: &[&str]) -> Result<Output> {
    Ok(Command::new(MKHUB).arg("bench").args(arguments).output()?)
}
