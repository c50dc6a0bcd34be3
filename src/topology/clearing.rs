//! Making room by place: first the domain that costs least to clear, then the occupants that must leave it.

use std::ops::Range;

use super::counts::Counts;
use super::descent::{descend, within};
use super::need::Unit;
use super::placement::{as_placed, hardest_first};
use super::room::{Holding, Room};
use super::{Footprint, PlacedPods, Site};
use crate::quota::Amount;

/// How many domains are tried, cheapest first, where the caller refuses the victims of one after another.
const MOST_DOMAINS: usize = 16;

/// A Workload that could be evicted.
pub struct Occupant<'a> {
    pub footprint: &'a Footprint,
    /// Any number of victims of a lower rank are better than one of a higher. `None` if it is leaving already.
    pub rank: Option<(bool, i32)>,
    /// How much work would be lost.
    pub size: Amount,
}

/// Whether one more occupant may be evicted can depend on those before it.
pub trait VictimPolicy {
    fn allows(&self, occupant: usize) -> bool;
    /// `sign` is 1 as it is evicted, and -1 as it is spared after all.
    fn count(&mut self, occupant: usize, sign: i64);
}

/// Occupants are given by their positions.
#[derive(Clone, Default)]
pub struct Clearing {
    pub victims: Vec<usize>,
    /// All that hold room in the domains which were cleared.
    pub neighbours: Vec<usize>,
    pub parts: Vec<PlacedPods>,
}

/// One domain, and what it takes to make the unit fit there.
struct Way {
    depth: usize,
    index: usize,
    victims: Vec<usize>,
    neighbours: Vec<usize>,
}

struct Search<'s, T> {
    occupants: &'s [Occupant<'s>],
    policy: &'s mut dyn VictimPolicy,
    accept: &'s mut dyn FnMut(Clearing) -> Option<T>,
    domains_left: usize,
}

/// One unit's room, in which occupants are evicted and put back.
struct Trial<'t> {
    room: Room<'t>,
    counts: Counts<'t>,
    /// By occupant.
    holdings: Vec<Vec<Holding>>,
}

impl Site<'_> {
    /// Offers `accept` one clearing after another, the cheapest first. `occupants` are in the order in which
    /// they would rather be evicted.
    pub fn clear<T>(
        &self,
        occupants: &[Occupant],
        policy: &mut dyn VictimPolicy,
        accept: &mut dyn FnMut(Clearing) -> Option<T>,
    ) -> Option<T> {
        let mut units = self.units().ok()?;
        hardest_first(&mut units);
        Search { occupants, policy, accept, domains_left: MOST_DOMAINS * units.len() }.extend(
            self.clone(),
            &units,
            Clearing::default(),
        )
    }
}

impl<T> Search<'_, T> {
    fn extend(&mut self, mut site: Site, units: &[Unit], mut so_far: Clearing) -> Option<T> {
        let Some((unit, rest)) = units.split_first() else { return (self.accept)(so_far) };
        let (room, counts) = site.count(*unit, |_| true).ok()?;
        if let Some(shares) = descend(room, &counts) {
            let placed = as_placed(room, *unit, shares);
            site.settle(&placed);
            so_far.parts.extend(placed);
            return self.extend(site, rest, so_far);
        }
        for way in self.ways(room.clone(), counts, &so_far.victims) {
            self.domains_left = self.domains_left.checked_sub(1)?;
            let (mut site, mut next) = (site.clone(), so_far.clone());
            way.victims.iter().for_each(|victim| site.give_back(self.occupants[*victim].footprint));
            let (room, counts) = site.count(*unit, |_| true).ok()?;
            let shares = match way.depth {
                0 => descend(room, &counts)?,
                depth => within(room, &counts, depth, way.index),
            };
            let placed = as_placed(room, *unit, shares);
            site.settle(&placed);
            next.parts.extend(placed);
            next.victims.extend(&way.victims);
            next.neighbours.extend(way.neighbours);
            way.victims.iter().for_each(|victim| self.policy.count(*victim, 1));
            let found = self.extend(site, rest, next);
            way.victims.iter().for_each(|victim| self.policy.count(*victim, -1));
            if found.is_some() {
                return found;
            }
        }
        None
    }

    /// The cheapest first, and among equals the narrowest. A mere preference is worth no further victim.
    fn ways(&mut self, room: Room, counts: Counts, gone: &[usize]) -> Vec<Way> {
        let of_occupant = |it: &Occupant| it.footprint.parts.iter().map(|part| room.holding(part)).collect();
        let mut holdings: Vec<Vec<Holding>> = self.occupants.iter().map(of_occupant).collect();
        gone.iter().for_each(|victim| holdings[*victim].clear());
        let shape = &counts.shape;
        let depths = match (shape.is_required, shape.is_tight) {
            (true, _) => shape.start..=shape.start,
            (false, true) => 0..=shape.start,
            (false, false) => 0..=0,
        };
        let (mut trial, mut ways) = (Trial { room, counts, holdings }, Vec::new());
        for depth in depths.rev() {
            for (index, neighbours) in trial.occupants_by_domain(depth).into_iter().enumerate() {
                let victims = trial.fewest_victims(depth, index, &neighbours, self.policy);
                ways.extend(victims.map(|victims| Way { depth, index, victims, neighbours }));
            }
        }
        ways.sort_by_cached_key(|way| {
            let victims = || way.victims.iter().map(|victim| &self.occupants[*victim]);
            let staying = || victims().filter(|it| it.rank.is_some());
            let size = staying().map(|it| it.size).fold(0, Amount::saturating_add);
            (
                victims().map(|it| it.rank).max(),
                size,
                staying().count(),
                usize::MAX - way.depth,
                way.victims.last().copied(),
            )
        });
        ways
    }
}

impl Trial<'_> {
    fn occupants_by_domain(&self, depth: usize) -> Vec<Vec<usize>> {
        let mut by_domain = vec![Vec::new(); self.room.width(depth)];
        for (occupant, holdings) in self.holdings.iter().enumerate() {
            for (leaf, _) in holdings.iter().flat_map(|holding| &holding.leaves) {
                let occupants = &mut by_domain[self.room.ancestor(*leaf, depth)];
                if occupants.last() != Some(&occupant) {
                    occupants.push(occupant);
                }
            }
        }
        by_domain
    }

    /// Evicts in order until the unit fits, then goes backwards and spares each that it can do without.
    fn fewest_victims(
        &mut self,
        depth: usize,
        index: usize,
        occupants: &[usize],
        policy: &mut dyn VictimPolicy,
    ) -> Option<Vec<usize>> {
        let (leaves, mut evicted, mut needed) = (self.room.leaves(depth, index), Vec::new(), Vec::new());
        for &occupant in occupants {
            if self.counts.fits(depth, index) {
                break;
            } else if policy.allows(occupant) {
                policy.count(occupant, 1);
                self.book(occupant, &leaves, -1);
                evicted.push(occupant);
            }
        }
        let fits = self.counts.fits(depth, index);
        for occupant in evicted.into_iter().rev() {
            policy.count(occupant, -1);
            self.book(occupant, &leaves, 1);
            if fits && !self.counts.fits(depth, index) {
                self.book(occupant, &leaves, -1);
                needed.push(occupant);
            }
        }
        needed.iter().for_each(|occupant| self.book(*occupant, &leaves, 1));
        needed.reverse();
        fits.then_some(needed)
    }

    /// Only on these leaves, so that a large occupant costs no more for lying in many domains.
    fn book(&mut self, occupant: usize, scope: &Range<usize>, sign: i64) {
        for Holding { each, leaves } in &self.holdings[occupant] {
            let inside = leaves[leaves.partition_point(|(leaf, _)| *leaf < scope.start)..].iter();
            for (leaf, pods) in inside.take_while(|(leaf, _)| *leaf < scope.end) {
                self.room.take(*leaf, each, sign * pods);
                self.counts.recount(&self.room, *leaf);
            }
        }
    }
}
