//! Where the jobs of workers that are to be drained could go.

use std::collections::BTreeMap;
use std::fmt;

use super::job::JobName;
use super::prospects::{Hindrance, Needs};
use super::routes::routes;
use super::waiting::is_held_by;
use super::wording::first_few;
use crate::api::Workload;
use crate::store::Store;

#[derive(Debug, PartialEq)]
pub enum Relocation {
    /// These workers could run it, though perhaps only after a wait.
    To { workers: Vec<String>, is_selector_unknown: bool },
    /// With each other worker that its queue leads to.
    Nowhere(Vec<(String, Hindrance)>),
}

/// Whether a drain of these workers would send it back into its queue.
pub fn would_move(workload: &Workload, drained: &[String]) -> bool {
    workload.spec.active
        && !workload.metadata.is_deleting()
        && !workload.status.is_finished()
        && drained.iter().any(|worker| is_held_by(workload, worker))
}

impl Relocation {
    /// `None` if the store does not tell where the queues lead.
    pub fn of_all(store: &Store, drained: &[String]) -> Option<BTreeMap<JobName, Self>> {
        let (routes, mut all) = (routes(store)?, BTreeMap::new());
        for workload in store.all().filter(|workload| would_move(workload, drained)) {
            let needs = Needs::of(workload, store);
            let others =
                store.cluster_queue_of(workload).and_then(|name| routes.get(name)).into_iter().flatten();
            let (mut workers, mut hindrances) = (Vec::new(), Vec::new());
            for route in others.filter(|route| drained.iter().all(|name| name != route.worker.name())) {
                match needs.on(route) {
                    Ok(_) => workers.push(route.worker.name().to_owned()),
                    Err(why) => hindrances.push((route.worker.name().to_owned(), why)),
                }
            }
            // Of a job's Workloads, one that is stuck is the one to tell of.
            if workers.is_empty() {
                all.insert(JobName::of(workload), Self::Nowhere(hindrances));
            } else {
                let is_selector_unknown = needs.is_selector_unknown;
                all.entry(JobName::of(workload)).or_insert(Self::To { workers, is_selector_unknown });
            }
        }
        Some(all)
    }
}

impl fmt::Display for Relocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::To { workers, is_selector_unknown } => {
                let doubt =
                    if *is_selector_unknown { ", unless its own cluster-selector forbids that" } else { "" };
                write!(f, "it can go to {}{doubt}", first_few(workers.iter().cloned()))
            }
            Self::Nowhere(hindrances) if hindrances.is_empty() => {
                f.write_str("it has nowhere to go: its queue leads to no other worker")
            }
            Self::Nowhere(hindrances) => {
                let each = Vec::from_iter(hindrances.iter().map(|(worker, why)| format!("{worker} {why}")));
                write!(f, "it has nowhere to go: {}", each.join("; "))
            }
        }
    }
}
