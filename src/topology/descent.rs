//! Choosing domains for one unit, from its level down to the leaves, by Kueue's rules.

use super::counts::{Count, Counts};
use super::room::Room;

/// What one domain is given.
#[derive(Clone, Copy)]
pub struct Share {
    pub index: usize,
    pub pods: i64,
    pub has_leader: bool,
}

/// A domain in a list that is being filled.
#[derive(Clone, Copy)]
struct Vessel {
    index: usize,
    /// Its `slices` are in the units that the list is filled in.
    count: Count,
}

/// The leaves, in order. `None` if the unit does not fit.
pub fn descend(room: &Room, counts: &Counts) -> Option<Vec<Share>> {
    let shape = &counts.shape;
    let widest = if shape.is_tight && !shape.is_required { 0 } else { shape.start };
    let whole =
        (widest..=shape.start).rev().find_map(|depth| Some((depth, smallest_fitting(room, counts, depth)?)));
    match whole {
        Some((depth, index)) => Some(within(room, counts, depth, index)),
        None if shape.is_required || !counts.fits(0, 0) => None,
        None if counts.at(0, 0).slices < shape.slices => Some(within(room, counts, 0, 0)),
        None => {
            let spread = fill_with_slices(counts, shape.start, 0..room.width(shape.start));
            Some(down_from(room, counts, shape.start, spread))
        }
    }
}

/// The unit must fit into this domain.
pub fn within(room: &Room, counts: &Counts, depth: usize, index: usize) -> Vec<Share> {
    if counts.at(depth, index).slices < counts.shape.slices {
        return down_from(room, counts, counts.shape.slice_depth, ending_in_gap(room, counts, depth, index));
    }
    let (pods, has_leader) = (counts.shape.slices * counts.shape.slice_size, counts.unit.leader.is_some());
    down_from(room, counts, depth, vec![Share { index, pods, has_leader }])
}

/// Every whole slice that the domain has, and a gap for the last. Ranks follow this order, so the gap ends it.
fn ending_in_gap(room: &Room, counts: &Counts, depth: usize, index: usize) -> Vec<Share> {
    let (shape, count) = (&counts.shape, |index| counts.at(counts.shape.slice_depth, index));
    let whole = |index| Share { index, pods: count(index).slices * shape.slice_size, has_leader: false };
    let mut shares = Vec::from_iter(room.descendants(depth, index, shape.slice_depth).map(whole));
    if let Some(place) = shares.iter().rposition(|share| count(share.index).gaps > 0) {
        let gap = shares.remove(place);
        shares.push(Share { pods: gap.pods + shape.last_slice, ..gap });
    }
    shares
}

fn smallest_fitting(room: &Room, counts: &Counts, depth: usize) -> Option<usize> {
    let size = |index: &usize| {
        counts.at(depth, *index).beside(counts.unit.leader.is_some()).map(|it| (it.slices, it.pods))
    };
    (0..room.width(depth)).filter(|index| counts.fits(depth, *index)).min_by_key(size)
}

fn down_from(room: &Room, counts: &Counts, start: usize, mut shares: Vec<Share>) -> Vec<Share> {
    for depth in start..room.lowest() {
        let children = |share: &Share| room.children(depth, share.index);
        shares = match depth < counts.shape.slice_depth {
            true => fill_with_slices(counts, depth + 1, shares.iter().flat_map(children)),
            false => shares.iter().flat_map(|it| divide(counts, depth + 1, children(it), it.pods)).collect(),
        };
    }
    shares
}

/// Gives all of the unit's slices to some of these domains, whichever parent each has.
fn fill_with_slices(counts: &Counts, depth: usize, domains: impl Iterator<Item = usize>) -> Vec<Share> {
    let shape = &counts.shape;
    let mut list = Vec::from_iter(domains.map(|index| Vessel { index, count: counts.at(depth, index) }));
    let order = |it: Count| (if shape.is_tight { -it.slices } else { it.slices }, it.pods);
    let mut leader = None;
    if counts.unit.leader.is_some() {
        // The leader's loss counts for the order only at the widest level, as in Kueue.
        list.sort_by_key(|it| it.count.beside(depth == 1).map(order));
        leader = seat_leader(&list, shape.slices).map(|(place, pods)| Share {
            index: list.remove(place).index,
            pods,
            has_leader: true,
        });
    }
    list.sort_by_key(|it| (order(it.count), it.index));
    fill(&list, shape.slices, shape.slice_size, shape.is_tight, leader)
}

/// Below the slice level, a domain divides its own pods among its children, and starts with the smallest.
fn divide(counts: &Counts, depth: usize, children: impl Iterator<Item = usize>, pods: i64) -> Vec<Share> {
    let step = counts.shape.step_at(depth);
    let vessel = |index| {
        let count = counts.at(depth, index);
        Vessel { index, count: Count { slices: count.pods / step, ..count } }
    };
    let mut list = Vec::from_iter(children.map(vessel));
    list.sort_by_key(|it| it.count.pods);
    fill(&list, pods / step, step, counts.shape.is_tight, None)
}

/// Gives each domain all that it can take of `wanted` units of `size` pods, until one can take the rest.
fn fill(list: &[Vessel], mut wanted: i64, size: i64, is_tight: bool, leader: Option<Share>) -> Vec<Share> {
    wanted -= leader.map_or(0, |share| share.pods);
    let mut shares = Vec::from_iter(leader);
    for (place, next) in list.iter().enumerate().filter(|(_, it)| it.count.slices > 0) {
        if wanted == 0 {
            break;
        }
        let fitting = list[place..].iter().filter(|it| it.count.slices >= wanted);
        let chosen = match is_tight && next.count.slices >= wanted {
            true => fitting.min_by_key(|it| it.count.slices).unwrap_or(next),
            false => next,
        };
        let given = chosen.count.slices.min(wanted);
        shares.push(Share { index: chosen.index, pods: given * size, has_leader: false });
        wanted -= given;
    }
    shares.sort_by_key(|share| share.index);
    shares
}

/// The leader's place in the list, and how many workers go with it.
fn seat_leader(list: &[Vessel], workers: i64) -> Option<(usize, i64)> {
    let spare = list.iter().map(|it| it.count.slices).sum::<i64>() - workers;
    let seats = || list.iter().enumerate().filter_map(|(place, it)| Some((place, it.count.beside(true)?)));
    let (first, count) = seats().find(|(_, count)| count.loss <= Some(spare))?;
    if count.slices < workers {
        return Some((first, count.slices));
    }
    let whole = seats().filter(|(_, count)| count.slices >= workers);
    whole.min_by_key(|(place, count)| (count.slices, *place != first)).map(|(place, _)| (place, workers))
}
