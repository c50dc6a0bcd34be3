//! What the hub remembers of one Workload between decisions. Losing it costs a retry, never a job.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::answer::Offers;
use super::dependency::Dependencies;
use super::pods::{PodList, PodSearches};
use super::rejected_status::RejectedStatus;
use crate::api::{Operation, Plan, Request, Target, Time, backoff, quoted};
use crate::jobs::Job;

const FIRST_SHUN: Duration = Duration::from_secs(2);
const LONGEST_SHUN: Duration = Duration::from_secs(300);
const LONGEST_WORKER_BACKOFF: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct DispatchState {
    /// Creations that a worker turned down; `None` for a name that is taken.
    rejections: BTreeMap<Target, Option<String>>,
    /// Copies that a direct read did not find. A watch may only be behind.
    absent: BTreeSet<Target>,
    shunned: BTreeMap<Arc<str>, WorkerBackoff>,
    /// Copies that a direct read has found.
    fresh: BTreeSet<Target>,
    /// By name: the last state of a finished job copy that someone deleted, and its worker.
    pub(super) deleted_copies: BTreeMap<String, (Arc<str>, Job)>,
    /// By name: finished copies whose result counts, until the manager holds it.
    pub(super) results: BTreeMap<String, Job>,
    /// By the original's UID: the job copies that have been seen, and so must not be created again.
    pub(super) seen_copies: BTreeMap<String, SeenCopy>,
    pub dependencies: Dependencies,
    pub rejected_status: RejectedStatus,
    /// Copies that were read after the job had run out of time to get ready.
    read_for_readiness: Option<BTreeSet<Target>>,
    /// Copies that a read found without this hub's origin label, and when.
    pub(super) unlabelled: BTreeMap<Target, Time>,
    /// The worker that was known to be the placement's, and since when its link had been up.
    pub(super) witness: Option<(Arc<str>, Time)>,
    /// The attempt whose winner this hub chose, and whether the job may have been sent there.
    pub(super) delivery: Option<(i64, bool)>,
    /// The attempt whose copies this hub has begun to delete.
    pub(super) stopped_attempt: Option<i64>,
    /// Since when the hub has tried to record a lost run on the job.
    pub(super) recording_since: Option<Time>,
    /// For the placed run's pods.
    pub(super) pods: PodSearches,
    /// For those of runs that had no placement.
    pub(super) earlier_pods: PodSearches,
    /// The job is over, and what was remembered of its run has been dropped.
    pub(super) is_closed: bool,
    /// The placed copies are known to have finished, or to be on their way out.
    pub(super) has_ended: bool,
    /// Its finished copy is the oldest on a worker that has too many.
    pub is_surplus: bool,
    /// Whether the manager's Workload was seen. If so, its copies are known to be this hub's.
    pub(super) has_seen_workload: bool,
    /// The Workload's UID, if it was seen to be deleted. A restore makes it vanish without that.
    pub deleted_uid: Option<String>,
    pub(super) orphaned_at: Option<Time>,
    pub(super) offers: Offers,
    /// Whether an Event has said that stock Kueue admitted it without asking the hub.
    pub(super) is_bypassed: bool,
}

pub(super) struct SeenCopy {
    pub attempt: i64,
    pub since: Time,
    /// The edition of the original that the copy is known to match.
    pub matched_edition: Option<u64>,
}

/// A worker that failed this Workload, and is passed over for a while.
pub struct WorkerBackoff {
    pub why: String,
    pub until: Time,
    /// The worker deactivated the copy, so it would do the same again.
    pub is_final: bool,
    count: u32,
}

impl DispatchState {
    pub fn of_seen_workload() -> Self {
        Self { has_seen_workload: true, ..Self::default() }
    }

    /// For when the Workload has gone, or another has its name.
    pub fn start_over(&mut self) {
        let (has_seen_workload, deleted_uid) = (self.has_seen_workload, self.deleted_uid.take());
        *self = Self { has_seen_workload, deleted_uid, ..Self::default() };
    }

    pub(super) fn close(&mut self) {
        let witness = self.witness.take();
        self.start_over();
        (self.witness, self.is_closed) = (witness, true);
    }

    /// Whether nothing in it matters once the Workload has no copies.
    pub fn is_blank(&self) -> bool {
        self.rejections.is_empty()
            && self.absent.is_empty()
            && self.shunned.is_empty()
            && self.results.is_empty()
            && self.offers == Offers::default()
            && self.dependencies.is_empty()
            && !self.is_bypassed
            && !self.has_ended
            && self.witness.is_none()
            && self.earlier_pods.is_empty()
            && self.recording_since.is_none()
    }

    pub fn saw_refusal(&mut self, target: Target, why: &str) {
        self.absent.remove(&target);
        self.rejections.insert(target, Some(quoted(why).to_owned()));
    }

    pub fn saw_name_clash(&mut self, target: Target) {
        self.absent.remove(&target);
        self.rejections.insert(target, None);
    }

    /// A read found nothing, or `is_taken`, someone else's object.
    pub fn saw_absence(&mut self, target: Target, is_taken: bool) {
        if !is_taken && self.rejections.get(&target) == Some(&None) {
            self.rejections.remove(&target);
        }
        self.unlabelled.remove(&target);
        self.absent.insert(target);
    }

    /// A read found a copy of this very Workload, which no watch shows.
    pub fn saw_unlabelled(&mut self, target: Target, now: Time) {
        self.absent.insert(target.clone());
        self.unlabelled.insert(target, now);
    }

    pub fn saw_copy(&mut self, target: &Target) {
        self.rejections.remove(target);
        self.absent.remove(target);
        self.unlabelled.remove(target);
    }

    pub fn read_copy(&mut self, target: Target) {
        self.read_for_readiness.iter_mut().for_each(|read| read.extend([target.clone()]));
        self.fresh.insert(target);
    }

    /// `list` is `None` if the worker refused.
    pub fn saw_pods(&mut self, worker: &str, sent_at: Time, list: Option<&PodList>, now: Time) {
        self.pods.observe(worker, sent_at, list, now);
        self.earlier_pods.observe(worker, sent_at, list, now);
    }

    pub fn saw_finished_job_go(&mut self, worker: &Arc<str>, job: &Job) {
        self.deleted_copies.insert(job.metadata.name.clone(), (worker.clone(), job.clone()));
    }

    /// Something changed that may make every worker worth another try.
    pub fn forgive(&mut self) {
        self.shunned.clear();
    }

    /// Whether a read has confirmed that there is no copy. If not, asks for one.
    pub(super) fn is_absent(&self, target: &Target, plan: &mut Plan) -> bool {
        is_read(&self.absent, target, plan)
    }

    /// Whether a read has brought the copy up to date. If not, asks for one.
    pub(super) fn is_fresh(&self, target: &Target, plan: &mut Plan) -> bool {
        is_read(&self.fresh, target, plan)
    }

    /// The same for several, where only reads since the first call count.
    pub(super) fn are_read_for_readiness(
        &mut self,
        targets: impl Iterator<Item = Target>,
        plan: &mut Plan,
    ) -> bool {
        let known = self.read_for_readiness.get_or_insert_default();
        targets.filter(|target| !is_read(known, target, plan)).count() == 0
    }

    pub(super) fn read_again(&mut self, target: &Target, plan: &mut Plan) {
        self.absent.remove(target);
        self.is_absent(target, plan);
    }

    pub(super) fn forget_readiness(&mut self) {
        self.read_for_readiness = None;
    }

    /// For when no run is followed any more.
    pub(super) fn forget_placement(&mut self) {
        self.witness = None;
        self.absent.clear();
        self.unlabelled.clear();
    }

    /// Absence holds only for as long as nothing that could create the copy is left.
    pub(super) fn forget_absence(&mut self) {
        self.absent.clear();
        self.pods = PodSearches::default();
    }

    pub(super) fn forget_reads(&mut self) {
        self.fresh.clear();
    }

    pub(super) fn forget_rejections(&mut self) {
        self.rejections.clear();
    }

    /// Sends `creation`, or returns why the worker will not take it. A refusal counts only once a
    /// read has shown that no earlier try got through.
    pub(super) fn create(&mut self, creation: Request, plan: &mut Plan) -> Result<(), String> {
        let target = &creation.target;
        let Some(rejection) = self.rejections.get(target) else {
            self.absent.remove(target);
            plan.send(creation);
            return Ok(());
        };
        if !self.is_absent(target, plan) {
            return Ok(());
        }
        let kind = target.resource.kind;
        Err(match rejection {
            Some(why) => format!("refused the {kind}: {why}"),
            None => format!("has a {kind} named {} that is not this hub's", target.key),
        })
    }

    /// Repeating this while the worker is shunned changes nothing, so decisions can be repeated.
    pub(super) fn shun(&mut self, worker: &Arc<str>, why: String, is_final: bool, now: Time) {
        if self.shun_of(worker, now).is_none() {
            let count = self.shunned.get(worker).map_or(0, |earlier| earlier.count.saturating_add(1));
            let until = now + if is_final { LONGEST_SHUN } else { backoff(FIRST_SHUN, LONGEST_SHUN, count) };
            self.shunned.insert(worker.clone(), WorkerBackoff { why, until, is_final, count });
        }
    }

    pub(super) fn prolong_shun(&mut self, worker: &str, wanted: Duration, now: Time) {
        if let Some(shun) = self.shunned.get_mut(worker) {
            shun.until = shun.until.max(now + wanted.min(LONGEST_WORKER_BACKOFF));
        }
    }

    pub(super) fn shun_of(&self, worker: &str, now: Time) -> Option<&WorkerBackoff> {
        self.shunned.get(worker).filter(|shun| now < shun.until)
    }

    pub(super) fn was_failed_by(&self, worker: &str) -> bool {
        self.shunned.contains_key(worker)
    }

    pub(super) fn forget_rejection(&mut self, target: &Target) {
        self.rejections.remove(target);
    }
}

fn is_read(known: &BTreeSet<Target>, target: &Target, plan: &mut Plan) -> bool {
    let is_known = known.contains(target);
    if !is_known {
        plan.send(Request { target: target.clone(), operation: Operation::Read, events: Vec::new() });
    }
    is_known
}
