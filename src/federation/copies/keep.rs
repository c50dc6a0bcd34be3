//! Which finished copies stay on their worker, so that their logs can be read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::pods::PodSearches;
use super::remote_copy::RemoteCopy;
use crate::api::{Key, Plan, Time, UnaccountedCopy};
use crate::store::{Context, Pods};

/// How many finished jobs keep their copies on one worker.
const MOST_KEPT: usize = 1000;
/// How long an operator may take to delete the pods that outlive its job.
const CLEAN_UP_PERIOD: Duration = Duration::from_secs(30);

/// The copies that stay although no job is placed there, each with its worker.
#[derive(Default, PartialEq)]
pub struct LeftoverCopies {
    /// With the time at which the job ended.
    pub kept: Vec<(Arc<str>, Time)>,
    pub unaccounted: Vec<(Arc<str>, UnaccountedCopy)>,
}

/// What is known of a finished copy for as long as it stays.
#[derive(Default)]
pub struct KeptCopy {
    pub pods: PodSearches,
    /// [`KeptByWorker::insert`] has chosen it to make room for a newer one.
    pub is_surplus: bool,
}

/// For each worker, the Workloads whose finished copy stays there, in the order in which they ended.
#[derive(Default)]
pub struct KeptByWorker(BTreeMap<Arc<str>, BTreeSet<(Time, Key)>>);

impl KeptByWorker {
    /// Returns the Workload whose copy must go, if the worker now has more than [`MOST_KEPT`].
    pub fn insert(&mut self, worker: &Arc<str>, end: Time, workload: &Key) -> Option<Key> {
        let kept = self.0.entry(worker.clone()).or_default();
        kept.insert((end, workload.clone()));
        if kept.len() > MOST_KEPT { kept.pop_first().map(|(_, oldest)| oldest) } else { None }
    }

    pub fn remove(&mut self, worker: &str, end: Time, workload: &Key) {
        if let Some(kept) = self.0.get_mut(worker) {
            kept.remove(&(end, workload.clone()));
        }
    }
}

/// For the finished copy of a job that ended at `end`. One that stays is added to `leftovers`.
pub fn may_stay(
    context: Context,
    copy: &RemoteCopy,
    end: Time,
    kept: &mut KeptCopy,
    leftovers: &mut LeftoverCopies,
    plan: &mut Plan,
) -> bool {
    let Some(job) = copy.job().filter(|job| !job.metadata.is_deleting()) else { return false };
    let now = context.now;
    if kept.is_surplus || plan.has_elapsed(end, context.config.multi_kueue.keep_finished_copies, now) {
        return false;
    }
    // It holds no quota, so it must hold nothing else.
    let is_idle = job.kind.ends_with_its_pods()
        || !copy.is_reachable
        || (!job.kind.lingers(&job.to_value())
            && match kept.pods.of_copy(copy.worker, job, now, plan) {
                None | Some(Pods::Gone | Pods::Ending(_)) => true,
                Some(Pods::Alive) => !plan.has_elapsed(end, CLEAN_UP_PERIOD, now),
                Some(Pods::Unknown) => false,
            });
    if is_idle && leftovers.kept.iter().all(|(worker, _)| worker != copy.worker) {
        leftovers.kept.push((copy.worker.clone(), end));
    }
    is_idle
}
