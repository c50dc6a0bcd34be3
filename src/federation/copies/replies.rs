//! What the workers have replied about one Workload's copies, beyond what their watches show.

use std::collections::{BTreeMap, BTreeSet};

use super::teams::TeamSetups;
use crate::api::{Plan, Request, Target, Time, WorkerReason, quoted};

#[derive(Default)]
pub struct CopyReplies {
    /// Creations that a worker turned down, with its words. `None` for a name that is taken.
    rejections: BTreeMap<Target, Option<String>>,
    /// Copies that a direct read did not find. That a watch lacks one proves nothing, as it may be behind.
    absent: BTreeSet<Target>,
    /// Copies that a read found without this hub's origin label, and when.
    unlabelled: BTreeMap<Target, Time>,
    pub teams: TeamSetups,
}

/// The copies that have been read since a decision began to wait for such reads.
pub struct FreshReads {
    pub purpose: ReadPurpose,
    pub read: BTreeSet<Target>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ReadPurpose {
    /// The job has run out of time to get ready, and is about to be evicted for that.
    Readiness,
    /// The Workload copy has ended, and the job's last status is wanted.
    LastStatus,
}

impl CopyReplies {
    pub fn is_empty(&self) -> bool {
        self.rejections.is_empty() && self.absent.is_empty() && self.teams.is_empty()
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

    /// Whether a read has confirmed that there is no copy. If not, asks for one.
    pub fn is_absent(&self, target: &Target, plan: &mut Plan) -> bool {
        is_read(&self.absent, target, plan)
    }

    pub fn read_again(&mut self, target: &Target, plan: &mut Plan) {
        self.absent.remove(target);
        self.is_absent(target, plan);
    }

    /// Sends `creation`, or returns why the worker will not take it. A refusal counts only once a
    /// read has shown that no earlier try got through.
    pub fn create(&mut self, creation: Request, plan: &mut Plan) -> Result<(), WorkerReason> {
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
            Some(why) => WorkerReason::Refused { what: kind.into(), why: why.clone() },
            None => WorkerReason::NameTaken { kind, key: target.key.clone() },
        })
    }

    /// For a rejection that has been acted on, so that the next try is sent.
    pub fn forget_rejection(&mut self, target: &Target) {
        self.rejections.remove(target);
    }

    /// When a read last found the copy without this hub's origin label.
    pub fn unlabelled_at(&self, target: &Target) -> Option<Time> {
        self.unlabelled.get(target).copied()
    }
}

impl FreshReads {
    /// Whether all of `targets` have been read. Asks for those that have not.
    pub fn cover(&self, targets: impl Iterator<Item = Target>, plan: &mut Plan) -> bool {
        targets.filter(|target| !is_read(&self.read, target, plan)).count() == 0
    }
}

fn is_read(known: &BTreeSet<Target>, target: &Target, plan: &mut Plan) -> bool {
    let is_known = known.contains(target);
    if !is_known {
        plan.send(Request::read(target));
    }
    is_known
}
