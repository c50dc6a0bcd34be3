//! Counts the hub's requests, keeping those that jobs cause apart from those that time causes.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::rig::{BURST, SINGLES};
use crate::sandbox::{AuditLog, AuditedRequest, Cluster};

/// Renewed, or written at most once in a period however many jobs pass.
const PERIODIC: [&str; 6] = [
    "leases",
    "admissionchecks/status",
    "clusterqueues/status",
    "cohorts/status",
    "localqueues/status",
    "multikueueclusters/status",
];

#[derive(Serialize)]
pub struct Requests {
    /// Without the periodic ones, so the machine's speed has no part in it.
    pub per_job: f64,
    pub periodic_per_s: f64,
    pub total_per_job: f64,
    pub breakdown: Vec<Row>,
}

#[derive(Serialize)]
pub struct Row {
    #[serde(flatten)]
    pub class: Class,
    pub count: usize,
    pub failed: usize,
}

#[derive(Clone, Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Class {
    pub is_periodic: bool,
    pub resource: String,
    pub verb: String,
}

pub struct Tally<'a> {
    /// Each with the position up to which it has been read.
    logs: Vec<(&'a AuditLog, u64)>,
    rows: BTreeMap<Class, Row>,
}

impl<'a> Tally<'a> {
    pub fn begin(clusters: impl IntoIterator<Item = &'a Cluster>) -> Result<Self> {
        let logs = clusters.into_iter().map(|cluster| Ok((cluster.audit_log()?, 0)));
        let mut tally = Self { logs: logs.collect::<Result<_>>()?, rows: BTreeMap::new() };
        tally.read(|_| false)?;
        Ok(tally)
    }

    /// Counts everything so far, but for what the single jobs left to do.
    pub fn read_burst(&mut self) -> Result<()> {
        self.read(|request| request.namespace != SINGLES)
    }

    /// Counts what the burst's jobs have caused since it ended.
    pub fn read_stragglers(&mut self) -> Result<()> {
        self.read(|request| request.namespace == BURST && !is_periodic(request))
    }

    pub fn events(&self) -> usize {
        self.rows.values().filter(|row| row.class.resource == "events").map(|row| row.count).sum()
    }

    pub fn summary(self, jobs: usize, seconds: f64) -> Requests {
        let sum = |is_periodic| {
            let rows = self.rows.values().filter(|row| row.class.is_periodic == is_periodic);
            rows.map(|row| row.count).sum::<usize>() as f64
        };
        let (of_jobs, periodic, jobs) = (sum(false), sum(true), jobs as f64);
        Requests {
            per_job: of_jobs / jobs,
            periodic_per_s: periodic / seconds,
            total_per_job: (of_jobs + periodic) / jobs,
            breakdown: self.rows.into_values().collect(),
        }
    }

    fn read(&mut self, is_counted: fn(&AuditedRequest) -> bool) -> Result<()> {
        for (log, position) in &mut self.logs {
            for request in log.read_on(position)?.into_iter().filter(is_counted) {
                let class = Class {
                    is_periodic: is_periodic(&request),
                    resource: request.resource,
                    verb: request.verb,
                };
                let row = self.rows.entry(class.clone()).or_insert(Row { class, count: 0, failed: 0 });
                row.count += 1;
                row.failed += usize::from(request.has_failed);
            }
        }
        Ok(())
    }
}

/// Whatever is not known to follow the clock is charged to the jobs.
fn is_periodic(request: &AuditedRequest) -> bool {
    let is_probe = request.resource.starts_with('/');
    let is_survey = request.verb == "list" && request.namespace.is_empty();
    is_probe || is_survey || PERIODIC.contains(&request.resource.as_str())
}
