//! Placing all of a Workload's pod sets.

use std::cmp::Reverse;
use std::sync::Arc;

use super::counts::Counts;
use super::descent::{Share, descend};
use super::need::{Shape, Unit};
use super::room::Room;
use super::{Footprint, Need, Nodes, PlacedPods};
use crate::api::{NoPlace, ResourceName};

/// The flavors that some pod sets need, with what is free in each. Flavors may share nodes, so whatever is
/// booked counts in all.
#[derive(Clone)]
pub struct Site<'a> {
    pub(super) needs: &'a [Need],
    pub(super) rooms: Vec<Room<'a>>,
    /// The places found so far that other pods of the Workload must avoid.
    repelling: Vec<PlacedPods>,
}

pub struct Unplaced<'a> {
    pub need: &'a Need,
    pub(super) cause: Cause<'a>,
}

pub(super) enum Cause<'a> {
    BadRequest(String),
    /// As the pod sets before it have left the room.
    NoRoom(Room<'a>, Box<Counts<'a>>),
}

impl<'a> Site<'a> {
    pub fn new(nodes: &'a Nodes, needs: &'a [Need]) -> Self {
        Self::of(nodes, needs, false)
    }

    /// As if no Workload held anything.
    pub fn idle(nodes: &'a Nodes, needs: &'a [Need]) -> Self {
        Self::of(nodes, needs, true)
    }

    fn of(nodes: &'a Nodes, needs: &'a [Need], is_idle: bool) -> Self {
        let mut resources: Vec<ResourceName> =
            needs.iter().flat_map(|it| it.per_pod.iter()).map(|it| it.0.clone()).collect();
        resources.sort();
        resources.dedup();
        let mut flavors = Vec::from_iter(needs.iter().map(|need| &need.flavor));
        flavors.sort();
        flavors.dedup();
        let rooms = flavors.into_iter().filter_map(|flavor| Room::new(nodes, flavor, &resources, is_idle));
        Self { needs, rooms: rooms.collect(), repelling: Vec::new() }
    }

    pub fn take(&mut self, footprint: &Footprint) {
        self.book(&footprint.parts, 1);
    }

    pub fn give_back(&mut self, footprint: &Footprint) {
        self.book(&footprint.parts, -1);
    }

    /// For a footprint that has been taken: whether each of its leaves is still there, and had the room.
    pub fn has_room_for(&self, footprint: &Footprint) -> bool {
        footprint.parts.iter().all(|part| {
            self.room(&part.flavor).is_some_and(|room| {
                let holding = room.holding(part);
                let is_whole =
                    |leaf| holding.each.iter().all(|(resource, _)| room.free(leaf)[*resource] >= 0);
                holding.leaves.len() >= part.leaves.len() && holding.leaves.iter().all(|it| is_whole(it.0))
            })
        })
    }

    /// Pod set by pod set, as Kueue does. If that fails, an early one may have taken what a later one cannot
    /// do without, so the hardest get to go first.
    pub fn place(&self) -> Result<Vec<PlacedPods>, Unplaced<'a>> {
        let mut units = self.units()?;
        self.clone().place_in_order(&units).or_else(|first| {
            let is_reordered = hardest_first(&mut units);
            is_reordered.then(|| self.clone().place_in_order(&units).ok()).flatten().ok_or(first)
        })
    }

    /// Flavor by flavor.
    pub(super) fn units(&self) -> Result<Vec<Unit<'a>>, Unplaced<'a>> {
        let mut units = Unit::all(self.needs).map_err(|(need, why)| Unplaced::bad(need, why))?;
        units.sort_by_key(|unit| &unit.workers.flavor);
        Ok(units)
    }

    pub(super) fn room(&self, flavor: &Arc<str>) -> Option<&Room<'a>> {
        self.rooms.iter().find(|room| room.flavor == flavor)
    }

    /// The unit's room, and what it takes of the leaves that are `in_scope`.
    pub(super) fn count<'u>(
        &self,
        unit: Unit<'u>,
        in_scope: impl Fn(usize) -> bool,
    ) -> Result<(&Room<'a>, Counts<'u>), String> {
        let need = unit.workers;
        let missing = || format!("Flavor {:?} information missing in TAS cache", need.flavor);
        let room = self.room(&need.flavor).ok_or_else(missing)?;
        Ok((room, Counts::new(room, unit, Shape::of(need, &room.tree.flavor)?, &self.repelling, in_scope)))
    }

    /// Takes the room of pods that have just been placed.
    pub(super) fn settle(&mut self, parts: &[PlacedPods]) {
        self.book(parts, 1);
        let is_repelling =
            |part: &&PlacedPods| self.needs.iter().any(|it| it.repulsion.repels(&part.pod_set));
        self.repelling.extend(parts.iter().filter(is_repelling).cloned());
    }

    fn book(&mut self, parts: &[PlacedPods], sign: i64) {
        for room in &mut self.rooms {
            parts.iter().for_each(|part| room.book(part, sign));
        }
    }

    fn place_in_order(mut self, units: &[Unit<'a>]) -> Result<Vec<PlacedPods>, Unplaced<'a>> {
        let mut parts = Vec::new();
        for (position, unit) in units.iter().enumerate() {
            let need = unit.workers;
            let (room, counts) = self.count(*unit, |_| true).map_err(|why| Unplaced::bad(need, why))?;
            let Some(shares) = descend(room, &counts) else {
                return Err(Unplaced { need, cause: Cause::NoRoom(room.clone(), counts.into()) });
            };
            let placed = as_placed(room, *unit, shares);
            if position + 1 < units.len() {
                self.settle(&placed);
            }
            parts.extend(placed);
        }
        Ok(parts)
    }
}

impl<'a> Unplaced<'a> {
    fn bad(need: &'a Need, why: String) -> Self {
        Self { need, cause: Cause::BadRequest(why) }
    }

    /// Only Workloads of `namespace` are named.
    pub fn explain(&self, namespace: &str, fits_when_idle: bool) -> NoPlace {
        match &self.cause {
            Cause::BadRequest(why) => NoPlace::BadRequest(why.clone()),
            Cause::NoRoom(room, counts) => super::shortfall::explain(room, counts, namespace, fits_when_idle),
        }
    }
}

/// Returns whether that has changed the order.
pub(super) fn hardest_first(units: &mut [Unit]) -> bool {
    let ease = |unit: &Unit| {
        let request = &unit.workers.request;
        (request.required_level().is_none(), request.layers.is_empty(), Reverse(unit.workers.count))
    };
    let is_reordered = !units.is_sorted_by_key(ease);
    units.sort_by_key(ease);
    is_reordered
}

pub(super) fn as_placed(room: &Room, unit: Unit, mut shares: Vec<Share>) -> Vec<PlacedPods> {
    // The last slice may not be full.
    let mut left = unit.workers.count;
    for share in &mut shares {
        share.pods = share.pods.min(left);
        left -= share.pods;
    }
    let placed = |need: &Need, pods: fn(&Share) -> i64| {
        let leaves = shares.iter().map(|share| (share.index, pods(share))).filter(|(_, pods)| *pods > 0);
        PlacedPods {
            pod_set: need.pod_set.clone(),
            flavor: need.flavor.clone(),
            per_pod: need.per_pod.clone(),
            levels: room.stored_levels(),
            leaves: leaves.map(|leaf| room.stored_leaf(leaf)).collect(),
        }
    };
    let leader = unit.leader.map(|leader| placed(leader, |share| share.has_leader.into()));
    [placed(unit.workers, |share| share.pods)].into_iter().chain(leader).collect()
}
