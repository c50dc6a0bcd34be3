//! One queue's pending Workloads.
//!
//! Workloads of equal demand and priority form a class. If the first of a class cannot be admitted, neither
//! can the rest, so classes are parked (set aside, like Kueue's inadmissible Workloads) and woken whole.
//! Freed quota then costs one attempt per class rather than one per Workload.

mod minimums;
mod notices;
mod window;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use self::minimums::MinimumRequests;
use self::notices::ClassExplanation;
use self::window::Window;
pub use self::window::WorkerWait;
use super::nomination::Nomination;
use super::planner::RequeueCause;
use super::reservation::WorkloadId;
use crate::api::{Key, PendingReason, Time};
use crate::quota::{Demand, Opening};

/// A Workload's position in its queue. The least goes first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub priority: Reverse<i32>,
    pub timestamp: Time,
    pub workload: Arc<WorkloadId>,
}

/// Finds one Workload in its [`PendingQueue`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PendingId {
    pub rank: Rank,
    class: u64,
}

impl PendingId {
    /// For a Workload that seeks victims although it is in no queue.
    pub fn outside(rank: Rank) -> Self {
        Self { rank, class: 0 }
    }
}

/// The last reason that a Workload was given.
pub type LastReason = Option<Arc<PendingReason>>;

struct EquivalenceClass {
    demand: Demand,
    members: BTreeMap<PendingId, LastReason>,
    /// The members to be given the explanation when the class is next parked.
    to_notify: BTreeSet<PendingId>,
    explanation: Option<ClassExplanation>,
}

impl EquivalenceClass {
    fn first(&self) -> Option<&PendingId> {
        self.members.keys().next()
    }
}

/// A head that has evicted others and waits for their quota.
pub struct Preemptor {
    pending_id: PendingId,
    /// Dropped when the configuration that it was made under changes.
    pub nomination: Option<Nomination>,
    pub since: Time,
}

#[derive(Default)]
pub struct PendingQueue {
    strict: bool,
    class_ids: HashMap<(Demand, Reverse<i32>), u64>,
    classes: HashMap<u64, EquivalenceClass>,
    classes_created: u64,
    pub minimums: MinimumRequests,
    /// The first member of each class is in one of these four.
    untried: BTreeSet<PendingId>,
    /// Classes that were parked, and have been woken because quota was freed.
    retries: BTreeSet<PendingId>,
    parked: BTreeSet<PendingId>,
    /// Parked because no worker could run them, which holds up nobody even under StrictFIFO.
    aside: BTreeSet<PendingId>,
    pub window: Window,
    preemptor: Option<Preemptor>,
    /// A head that has victims, and the worker that has to pass its trial before they are evicted.
    trial: Option<(PendingId, Opening)>,
    /// The head that was last told why it holds up the queue.
    blocker: Option<PendingId>,
    /// Workloads that need a message even if no round gets to them.
    unexplained: BTreeSet<PendingId>,
    /// Those that were told that admission is blocked, and need another message if they outlast that.
    told_blocked: BTreeSet<PendingId>,
    /// Counts configuration changes, which make explanations stale.
    epoch: u64,
}

impl PendingQueue {
    pub fn is_empty(&self) -> bool {
        self.classes.is_empty()
    }

    pub fn has_only_one(&self) -> bool {
        self.classes.len() == 1 && self.classes.values().all(|class| class.members.len() == 1)
    }

    pub fn demand(&self, pending_id: &PendingId) -> Option<&Demand> {
        self.classes.get(&pending_id.class).map(|class| &class.demand)
    }

    /// The Workload to try next, if any is worth trying.
    pub fn head(&self) -> Option<&PendingId> {
        let first_awake = self.untried.first().into_iter().chain(self.retries.first()).min();
        if self.strict {
            first_awake.filter(|&first| self.parked.first().is_none_or(|parked| first < parked))
        } else {
            self.preemptor.as_ref().map(|preemptor| &preemptor.pending_id).or(first_awake)
        }
    }

    /// Every member, in the order in which they get their turn.
    pub fn in_order(&self) -> Vec<&Key> {
        let preemptor = self.preemptor.as_ref().filter(|_| !self.strict).map(|it| &it.pending_id);
        let mut members = Vec::from_iter(self.classes.values().flat_map(|class| class.members.keys()));
        members.sort_by_key(|member| (Some(*member) != preemptor, *member));
        members.into_iter().map(|member| &member.rank.workload.key).collect()
    }

    /// Whether it has been set aside. Under StrictFIFO one that does not fit keeps its place in line.
    pub fn is_parked(&self, pending_id: &PendingId) -> bool {
        let first = self.classes.get(&pending_id.class).and_then(EquivalenceClass::first);
        first.is_some_and(|first| self.aside.contains(first) || (!self.strict && self.parked.contains(first)))
    }

    pub fn retries(&self) -> usize {
        self.retries.len()
    }

    pub fn first_retry(&self) -> Option<&PendingId> {
        self.retries.first()
    }

    pub fn insert(&mut self, rank: Rank, demand: Demand, told: LastReason) -> PendingId {
        let class_id = *self.class_ids.entry((demand.clone(), rank.priority)).or_insert_with(|| {
            self.minimums.add(&demand);
            self.classes_created += 1;
            self.classes_created
        });
        let class = self.classes.entry(class_id).or_insert_with(|| EquivalenceClass {
            demand,
            members: BTreeMap::new(),
            to_notify: BTreeSet::new(),
            explanation: None,
        });
        let pending_id = PendingId { rank, class: class_id };
        if class.first().is_none_or(|first| pending_id < *first) {
            if let Some(first) = class.first() {
                self.untried.remove(first);
                self.retries.remove(first);
                self.parked.remove(first);
                self.aside.remove(first);
            }
            self.untried.insert(pending_id.clone());
        }
        class.members.insert(pending_id.clone(), told);
        self.window.note_members(class_id);
        self.unexplained.insert(pending_id.clone());
        pending_id
    }

    pub fn remove(&mut self, pending_id: &PendingId) -> LastReason {
        self.unexplained.remove(pending_id);
        self.told_blocked.remove(pending_id);
        self.preemptor.take_if(|preemptor| preemptor.pending_id == *pending_id);
        self.trial.take_if(|(head, _)| head == pending_id);
        self.blocker.take_if(|blocker| blocker == pending_id);
        let class = self.classes.get_mut(&pending_id.class)?;
        let told = class.members.remove(pending_id).flatten();
        class.to_notify.remove(pending_id);
        if self.untried.remove(pending_id)
            || self.retries.remove(pending_id)
            || self.parked.remove(pending_id)
            || self.aside.remove(pending_id)
        {
            self.untried.extend(class.first().cloned());
        }
        self.window.note_members(pending_id.class);
        if class.members.is_empty() {
            self.window.leave(pending_id.class);
            self.minimums.remove(&class.demand);
            self.class_ids.remove(&(class.demand.clone(), pending_id.rank.priority));
            self.classes.remove(&pending_id.class);
        }
        told
    }

    /// Sets the head's class aside until [`PendingQueue::wake`]. Under StrictFIFO the whole queue waits.
    pub fn park(&mut self, head: &PendingId) {
        self.preemptor = None;
        if self.strict {
            // A head that this one overtook must be tried, and told, afresh when its turn comes back.
            move_all(&mut self.parked, &mut self.untried);
        }
        let first = self.take_awake(head.class);
        self.parked.extend(first);
    }

    pub fn set_aside(&mut self, head: &PendingId) {
        self.preemptor = None;
        let first = self.take_awake(head.class);
        self.aside.extend(first);
    }

    fn take_awake(&mut self, class: u64) -> Option<PendingId> {
        let first = self.classes.get(&class)?.first()?;
        self.untried.take(first).or_else(|| self.retries.take(first))
    }

    /// Under StrictFIFO only the head may be on offer.
    fn withdraw_offers(&mut self, head: &PendingId) {
        self.window.leave(head.class);
        if self.strict {
            self.window.leave_all_but(head.class);
        }
    }

    pub fn park_retries(&mut self) {
        move_all(&mut self.retries, &mut self.parked);
    }

    pub fn wake(&mut self, change: RequeueCause) {
        move_all(&mut self.parked, &mut self.retries);
        move_all(&mut self.aside, &mut self.retries);
        if change == RequeueCause::Reconfigured {
            move_all(&mut self.retries, &mut self.untried);
            self.epoch += 1;
            if let Some(preemptor) = &mut self.preemptor {
                preemptor.nomination = None;
            }
        }
    }

    /// Keeps first place for a head that awaits its victims.
    pub fn await_victims(&mut self, head: &PendingId, nomination: Nomination, now: Time) {
        self.withdraw_offers(head);
        let since = self.preemptor(head).map_or(now, |preemptor| preemptor.since);
        self.preemptor = Some(Preemptor { pending_id: head.clone(), nomination: Some(nomination), since });
    }

    pub fn preemptor(&self, head: &PendingId) -> Option<&Preemptor> {
        self.preemptor.as_ref().filter(|preemptor| preemptor.pending_id == *head)
    }

    /// Returns whether that begins a trial.
    pub fn await_trial(&mut self, head: &PendingId, opening: Option<&Opening>) -> bool {
        let is_new =
            opening.is_some_and(|new| self.trial_of(head).is_none_or(|old| old.worker != new.worker));
        self.trial = opening.map(|opening| (head.clone(), opening.clone()));
        is_new
    }

    pub fn trial_of(&self, head: &PendingId) -> Option<&Opening> {
        self.trial.as_ref().filter(|(on_trial, _)| on_trial == head).map(|(_, opening)| opening)
    }

    pub fn set_strict(&mut self, strict: bool) {
        if std::mem::replace(&mut self.strict, strict) != strict {
            for class in self.classes.values() {
                self.unexplained.extend(class.members.keys().cloned());
            }
        }
    }
}

/// Costs only as much as the smaller set.
fn move_all(from: &mut BTreeSet<PendingId>, to: &mut BTreeSet<PendingId>) {
    if from.len() > to.len() {
        std::mem::swap(from, to);
    }
    to.extend(std::mem::take(from));
}
