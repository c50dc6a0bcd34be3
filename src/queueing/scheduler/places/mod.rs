//! The nodes' part in scheduling. Quota trees do not share quota, but they may well share nodes.

mod delayed;
mod flavors;

use std::collections::BTreeMap;
use std::sync::Arc;

use self::delayed::SecondPass;
pub use self::flavors::on_nodes;
use super::assignment::Assignment;
use super::planner::RequeueCause;
use super::preemption::Victim;
use super::workloads::WorkloadLocation;
use super::{FleetView, Scheduler, Verdict};
use crate::api::{Key, Time};
use crate::topology::{Footprint, Need, Nodes, PlacedPods, Site};

#[derive(Default)]
pub struct Places {
    pub nodes: Nodes,
    /// Where the Workloads are to go that wait for their victims. Nobody else gets that room meanwhile.
    promised: BTreeMap<Key, Arc<Footprint>>,
    second_passes: BTreeMap<Key, SecondPass>,
    /// Room may have come free.
    has_news: bool,
    has_new_second_pass: bool,
}

impl Places {
    pub fn set(&mut self, key: &Key, footprint: Option<Arc<Footprint>>, unplaced: Vec<Need>) {
        let had_room = self.nodes.footprint(key).is_some();
        self.has_news |= self.nodes.set_footprint(key, footprint) && had_room;
        if unplaced.is_empty() {
            self.second_passes.remove(key);
        } else if self.second_passes.get(key).is_none_or(|pass| pass.needs != unplaced) {
            self.second_passes.insert(key.clone(), SecondPass { needs: unplaced, told: None });
            self.has_new_second_pass = true;
        }
    }

    pub fn promise(&mut self, key: &Key, footprint: Option<Arc<Footprint>>) {
        match footprint {
            Some(footprint) => drop(self.promised.insert(key.clone(), footprint)),
            None => self.has_news |= self.promised.remove(key).is_some(),
        }
    }

    pub fn is_promised(&self, key: &Key, footprint: &Arc<Footprint>) -> bool {
        self.promised.get(key) == Some(footprint)
    }

    /// Moves the assignment's pods out of the way of `taken`. Returns whether they still fit.
    pub fn place_around(&self, key: &Key, assignment: &mut Assignment, taken: &[Arc<Footprint>]) -> bool {
        if !taken.is_empty() && !assignment.needs.is_empty() {
            let Ok(parts) = self.site(key, &assignment.needs, taken).place() else { return false };
            assignment.footprint = Some(footprint(key, parts));
        }
        true
    }

    /// Whether the assignment's footprint would have its room once the victims have left.
    pub fn still_fits(
        &self,
        key: &Key,
        assignment: &Assignment,
        victims: &[Victim],
        taken: &[Arc<Footprint>],
    ) -> bool {
        assignment.footprint.as_ref().is_none_or(|footprint| {
            let mut site = self.site(key, &assignment.needs, taken);
            victims
                .iter()
                .filter_map(|it| self.nodes.footprint(it.key()))
                .for_each(|held| site.give_back(held));
            site.take(footprint);
            site.has_room_for(footprint)
        })
    }

    /// The nodes as this Workload finds them.
    fn site<'a>(&'a self, key: &Key, needs: &'a [Need], taken: &[Arc<Footprint>]) -> Site<'a> {
        let mut site = Site::new(&self.nodes, needs);
        let promised =
            self.promised.iter().filter(|(other, _)| *other != key).map(|(_, footprint)| footprint);
        promised.chain(taken).for_each(|footprint| site.take(footprint));
        site
    }
}

impl Scheduler {
    pub fn nodes(&self) -> &Nodes {
        &self.places.nodes
    }

    /// A change retries nobody until [`Self::note_nodes`].
    pub fn nodes_mut(&mut self) -> &mut Nodes {
        &mut self.places.nodes
    }

    pub fn note_nodes(&mut self) {
        self.places.has_news = true;
    }

    /// Offers room that has come free to the delayed placements, and then to the queues. Returns whether any had.
    pub(super) fn follow_nodes(
        &mut self,
        now: Time,
        fleet: &dyn FleetView,
        verdicts: &mut Vec<Verdict>,
    ) -> bool {
        let lapsed =
            Vec::from_iter(self.places.promised.keys().filter(|key| !self.awaits_victims(key)).cloned());
        lapsed.iter().for_each(|key| self.places.promise(key, None));
        if std::mem::take(&mut self.places.has_new_second_pass) || self.places.has_news {
            self.run_second_passes(now, fleet, verdicts);
        }
        if !std::mem::take(&mut self.places.has_news) {
            return false;
        }
        for (id, queue) in &self.queues {
            let mut flavors = queue.policy.iter().flat_map(|it| &it.groups).flat_map(|group| &group.flavors);
            if !queue.pending_queue.is_empty()
                && flavors.any(|it| self.places.nodes.flavor(&it.name).is_some())
            {
                self.planner.note(self.tree.root(*id), RequeueCause::Freed);
            }
        }
        true
    }

    fn awaits_victims(&self, key: &Key) -> bool {
        match self.locations.get(key) {
            Some(WorkloadLocation::Waiting(queue, pending_id)) => {
                let queue = self.queues.get(queue).filter(|queue| queue.active_policy().is_some());
                queue.is_some_and(|queue| queue.pending_queue.preemptor(pending_id).is_some())
            }
            _ => self.places.second_passes.contains_key(key),
        }
    }
}

/// The pods that will name the Workload do not exist yet, so its own name will do as their owner's.
fn footprint(key: &Key, parts: Vec<PlacedPods>) -> Arc<Footprint> {
    Arc::new(Footprint { owner: key.clone(), parts })
}
