//! Which finished copies stay on their worker, so that their logs can be read.

use std::sync::Arc;
use std::time::Duration;

use super::pods::{PodSearches, Pods};
use super::remote_copy::RemoteCopy;
use crate::api::{Plan, Time, UnaccountedCopy};
use crate::store::Context;

/// How many finished jobs keep their copies on one worker.
pub const MOST_KEPT: usize = 1000;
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
    /// It is the oldest on a worker that has more than [`MOST_KEPT`].
    pub is_surplus: bool,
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
            && match kept.pods.ask(
                (copy.worker, &job.metadata.namespace),
                &[job.prebuilt_workload()],
                now,
                plan,
            ) {
                None | Some(Pods::Gone | Pods::Ending) => true,
                Some(Pods::Alive) => !plan.has_elapsed(end, CLEAN_UP_PERIOD, now),
                Some(Pods::Unknown) => false,
            });
    if is_idle && leftovers.kept.iter().all(|(worker, _)| worker != copy.worker) {
        leftovers.kept.push((copy.worker.clone(), end));
    }
    is_idle
}
