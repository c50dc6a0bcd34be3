//! The figures, as a table or as JSON.

use std::io::Write;

use anyhow::Result;
use serde::Serialize;

use super::backlog::Backlog;
use super::burst::Burst;
use super::requests::Requests;
use super::singles::{Singles, Spread};
use crate::cli::terminal::say;

const NO_PROC: &str = "Memory and CPU are left out: they come from /proc, which this system lacks.";

#[derive(Serialize)]
pub struct Report {
    pub kubernetes: String,
    pub is_release_build: bool,
    pub workers: usize,
    pub worker_delay_ms: f64,
    pub idle_rss_mib: Option<f64>,
    pub singles: Option<Singles>,
    pub burst: Option<Burst>,
    pub backlog: Option<Backlog>,
}

impl Report {
    pub fn print_json(&self) -> Result<()> {
        if self.idle_rss_mib.is_none() {
            writeln!(std::io::stderr(), "{NO_PROC}").ok();
        }
        Ok(writeln!(std::io::stdout(), "{}", serde_json::to_string_pretty(self)?)?)
    }

    pub fn print_table(&self) {
        say(format!("Kubernetes {}", self.kubernetes));
        row("Workers", self.workers.to_string());
        figure("Delay on requests to them", Some(self.worker_delay_ms).filter(|&delay| delay > 0.0), "ms");
        figure("The manager's memory, idle", self.idle_rss_mib, "MiB");
        if let Some(singles) = &self.singles {
            heading(format!("One job at a time, {} in all", singles.jobs));
            print_singles(singles);
        }
        if let Some(burst) = &self.burst {
            print_burst(burst);
        }
        if let Some(backlog) = &self.backlog {
            print_backlog(backlog);
        }
        if self.idle_rss_mib.is_none() {
            heading(NO_PROC);
        }
        if !self.is_release_build {
            heading("This is a debug build: its times, CPU and memory say little about a release.");
        }
    }
}

fn print_singles(singles: &Singles) {
    for (name, spread) in
        [("Submit to start", &singles.submit_to_start_ms), ("Done to reported", &singles.done_to_reported_ms)]
    {
        print_spread(name, spread);
    }
}

fn print_spread(name: &str, spread: &Spread) {
    row(&format!("{name}, median"), format!("{:.1} ms (longest {:.1})", spread.median, spread.max));
}

fn print_burst(burst: &Burst) {
    heading(format!("A burst of {}", burst.jobs));
    figure("To full clean-up", Some(burst.jobs_per_s), "jobs/s");
    figure("The manager's CPU per job", burst.manager_cpu_ms_per_job, "ms");
    figure("The API servers' CPU per job", burst.apiserver_cpu_ms_per_job, "ms");
    print_requests("the manager", &burst.requests_to_manager, burst.jobs as f64);
    print_requests("the workers", &burst.requests_to_workers, burst.jobs as f64);
}

fn print_requests(target: &str, requests: &Requests, jobs: f64) {
    heading(format!("Requests per job to {target}"));
    let print_rows = |is_periodic| {
        for line in requests.breakdown.iter().filter(|line| line.class.is_periodic == is_periodic) {
            let failed = if line.failed > 0 {
                format!(" ({} of {} failed)", line.failed, line.count)
            } else {
                String::new()
            };
            let name = format!("  {} {}", line.class.verb, line.class.resource);
            row(&name, format!("{:.2}{failed}", line.count as f64 / jobs));
        }
    };
    row("Caused by jobs", format!("{:.2}", requests.per_job));
    print_rows(false);
    let periodic = requests.total_per_job - requests.per_job;
    row("Periodic", format!("{periodic:.2} ({:.1} a second)", requests.periodic_per_s));
    print_rows(true);
    row("Total", format!("{:.2}", requests.total_per_job));
}

fn print_backlog(backlog: &Backlog) {
    heading(format!("A backlog of {}", backlog.jobs));
    figure("The manager's memory", backlog.rss_mib, "MiB");
    figure("Per waiting job, above idle", backlog.kib_per_job, "KiB");
    if let Some(singles) = &backlog.singles {
        print_singles(singles);
    }
    let (restart, list) = (backlog.restart_to_ready_s, backlog.plain_list_s);
    row("A plain paged list", format!("{list:.2} s"));
    row("Restart to ready", format!("{restart:.2} s ({:.1} times the list)", restart / list));
    if let Some((peak, steady)) = backlog.restart_peak_mib.zip(backlog.rss_mib) {
        row("Peak memory in the restart", format!("{peak:.1} MiB ({:.1} times the steady)", peak / steady));
    }
    figure("Memory after the restart", backlog.restart_rss_mib, "MiB");

    heading("The web page, beside that backlog");
    figure("Start to ready", Some(backlog.page.start_s), "s");
    for (view, spread) in &backlog.page.served_ms {
        print_spread(&format!("Serving {}", view.replace('_', " ")), spread);
    }
    backlog.page.submit_to_listed_ms.iter().for_each(|spread| print_spread("Submit to listed", spread));
    figure("Its memory", backlog.page.rss_mib, "MiB");
}

fn heading(text: impl AsRef<str>) {
    say("");
    say(text);
}

fn figure(name: &str, value: Option<f64>, unit: &str) {
    if let Some(value) = value {
        row(name, format!("{value:.1} {unit}"));
    }
}

fn row(name: &str, value: String) {
    say(format!("  {name:36} {value}"));
}
