//! Which of a queue's Workloads are offered to the workers while they wait for room there, without quota.
//!
//! A worker that is known to be full gets the first in line, so that it can fill a slot by itself. Where only
//! the worker can tell, it gets the first few, and the smallest too, which may pass those.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::{PendingId, PendingQueue};
use crate::api::Key;
use crate::queueing::scheduler::Verdict;
use crate::quota::{Amount, WINDOW};

/// How a class, the Workloads of equal demand and priority, waits for a worker.
#[derive(Clone, Debug, PartialEq)]
pub struct WorkerWait {
    /// Those to offer it to, each with whether only it can tell that it has room.
    pub workers: Vec<(Arc<str>, bool)>,
    /// How many of the class the manager has quota for.
    pub at_once: usize,
    /// Its size, and what tells it from other Workloads of that size. A worker's answer may move a Workload to a
    /// class of its own, which must not change who is on offer.
    pub shape: (Amount, u64),
    /// No eligible worker could run it, even when idle.
    pub has_no_worker: bool,
}

#[derive(Default)]
pub struct Window {
    /// By class, with its first member at the time.
    waits: HashMap<u64, (PendingId, WorkerWait)>,
    lines: BTreeMap<Arc<str>, Line>,
    offers: BTreeMap<Key, Vec<Arc<str>>>,
    pub(super) is_outdated: bool,
}

/// The classes that wait for one worker.
#[derive(Default)]
struct Line {
    by_rank: BTreeMap<PendingId, bool>,
    by_shape: BTreeMap<(Amount, u64), BTreeSet<PendingId>>,
}

impl Window {
    pub fn offers_of(&self, workload: &Key) -> &[Arc<str>] {
        self.offers.get(workload).map_or(&[], Vec::as_slice)
    }

    /// Whether Workloads of another class wait for room on a worker.
    pub fn has_others(&self, head: &PendingId) -> bool {
        self.waits.keys().any(|class| *class != head.class)
    }

    pub(super) fn enter(&mut self, first: &PendingId, wait: WorkerWait) {
        if wait.has_no_worker {
            return self.leave(first.class);
        }
        if self.waits.get(&first.class).is_some_and(|old| (&old.0, &old.1) == (first, &wait)) {
            return;
        }
        self.leave(first.class);
        for (worker, is_uncertain) in &wait.workers {
            let line = self.lines.entry(worker.clone()).or_default();
            line.by_rank.insert(first.clone(), *is_uncertain);
            if *is_uncertain {
                line.by_shape.entry(wait.shape).or_default().insert(first.clone());
            }
        }
        self.waits.insert(first.class, (first.clone(), wait));
        self.is_outdated = true;
    }

    pub(super) fn leave(&mut self, class: u64) {
        let Some((first, wait)) = self.waits.remove(&class) else { return };
        for (worker, _) in &wait.workers {
            let Some(line) = self.lines.get_mut(worker) else { continue };
            line.by_rank.remove(&first);
            if line.by_shape.get_mut(&wait.shape).is_some_and(|it| it.remove(&first) && it.is_empty()) {
                line.by_shape.remove(&wait.shape);
            }
            if line.by_rank.is_empty() {
                self.lines.remove(worker);
            }
        }
        self.is_outdated = true;
    }

    pub(super) fn leave_all_but(&mut self, class: u64) {
        Vec::from_iter(self.waits.keys().copied().filter(|it| *it != class))
            .into_iter()
            .for_each(|it| self.leave(it));
    }

    pub(super) fn note_members(&mut self, class: u64) {
        self.is_outdated |= self.waits.contains_key(&class);
    }
}

impl PendingQueue {
    /// Call it once rounds have nothing more to decide.
    pub fn tell_offers(&mut self, verdicts: &mut Vec<Verdict>) {
        if !std::mem::take(&mut self.window.is_outdated) {
            return;
        }
        let mut offers: BTreeMap<Key, Vec<Arc<str>>> = BTreeMap::new();
        for (worker, line) in &self.window.lines {
            for pending_id in self.offered_in(line) {
                offers.entry(pending_id.rank.workload.key.clone()).or_default().push(worker.clone());
            }
        }
        let old = std::mem::replace(&mut self.window.offers, offers);
        let new = &self.window.offers;
        let changed = old.keys().chain(new.keys()).filter(|key| old.get(key) != new.get(key));
        verdicts
            .extend(BTreeSet::from_iter(changed).into_iter().map(|key| Verdict::Offer { key: key.clone() }));
    }

    fn offered_in(&self, line: &Line) -> BTreeSet<&PendingId> {
        let members = |first: &PendingId| {
            let at_once = self.window.waits.get(&first.class).map_or(0, |(_, wait)| wait.at_once);
            let members = self.classes.get(&first.class).into_iter().flat_map(|class| class.members.keys());
            members.take(if self.strict { 1 } else { at_once })
        };
        let mut first = BTreeMap::new();
        for (class, is_uncertain) in line.by_rank.iter().take(WINDOW) {
            first.extend(members(class).map(|member| (member, *is_uncertain)));
        }
        let first = first.into_iter().take(WINDOW).enumerate();
        let first = first.filter(|(place, (_, is_uncertain))| *place == 0 || *is_uncertain);
        let smallest =
            line.by_shape.values().take(WINDOW).filter_map(|classes| members(classes.first()?).next());
        first.map(|(_, (member, _))| member).chain(smallest).collect()
    }
}
