//! Working out what to say of a unit that does not fit.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::counts::{Counts, mismatch};
use super::need::Shape;
use super::room::Room;
use crate::api::{LayerShortfall, NearestDomain, NoPlace, PODS, ResourceName, Shortfall};
use crate::quota::{Amount, NodeMismatch};

const MOST_NAMED: usize = 3;

pub fn explain(room: &Room, counts: &Counts, namespace: &str, fits_when_idle: bool) -> NoPlace {
    let (shape, flavor) = (&counts.shape, &room.tree.flavor);
    let depth = if shape.is_required { shape.start } else { usize::from(shape.layers.len() > 1) };
    let roomiest = (0..room.width(depth)).min_by_key(|index| Reverse(counts.slices_fitting(depth, *index)));
    let Some(roomiest) = roomiest.filter(|_| room.width(room.lowest()) > 0) else {
        return NoPlace::NoDomains { level: flavor.level(shape.start).into() };
    };
    let layer = |&(own, size): &(usize, i64)| LayerShortfall {
        level: flavor.level(own).into(),
        size,
        fitting: match own == shape.slice_depth {
            true => counts.slices_fitting(depth, roomiest).unwrap_or(0),
            false => room.descendants(depth, roomiest, own).map(|it| counts.at(own, it).pods / size).sum(),
        },
        wanted: (counts.unit.workers.count + size - 1) / size,
    };
    NoPlace::NoRoom(Box::new(Shortfall {
        topology: flavor.topology.clone(),
        layers: shape.layers.iter().map(layer).collect(),
        leaves: room.width(room.lowest()),
        excluded: exclusions(room, counts),
        nearest: shape.is_required.then(|| nearest(room, counts, namespace)).flatten(),
        fits_when_idle,
    }))
}

fn exclusions(room: &Room, counts: &Counts) -> BTreeMap<String, usize> {
    let (need, mut excluded) = (counts.unit.workers, BTreeMap::new());
    let mut each = room.each(&need.per_pod);
    each.sort_unstable();
    for leaf in (0..room.width(room.lowest())).filter(|leaf| counts.at(room.lowest(), *leaf).pods == 0) {
        let why = match mismatch(room, leaf, need) {
            Some(NodeMismatch::Taint(taint)) => format!("taint {:?}", taint.to_string()),
            Some(NodeMismatch::Selector) => "nodeSelector".into(),
            Some(NodeMismatch::Affinity) => "affinity".into(),
            None => {
                let lacking =
                    each.iter().find(|(resource, it)| room.free(leaf)[*resource] < Amount::from(*it));
                let Some((resource, _)) = lacking else { continue };
                format!("resource {:?}", room.resources()[*resource].as_str())
            }
        };
        *excluded.entry(why).or_default() += 1;
    }
    excluded
}

fn nearest(room: &Room, counts: &Counts, namespace: &str) -> Option<NearestDomain> {
    let (depth, flavor) = (counts.shape.start, &room.tree.flavor);
    let idle_room = Room::new(room.nodes, room.flavor, room.resources(), true)?;
    let idle =
        Counts::new(&idle_room, counts.unit, Shape::of(counts.unit.workers, flavor).ok()?, &[], |_| true);
    // Among domains that are all too small, the room that is free now says nothing and keeps changing.
    let distance = |index: &usize| match idle.fits(depth, *index) {
        true => Reverse((true, counts.at(depth, *index).pods)),
        false => Reverse((false, idle.at(depth, *index).pods)),
    };
    let index = (0..room.width(depth)).min_by_key(distance)?;
    let leaves = room.leaves(depth, index);
    let is_inside = |node: &usize| room.leaf_with(*node).is_some_and(|leaf| leaves.contains(&leaf));
    let occupants = room.nodes.footprints().filter(|(_, footprint)| {
        let mut parts = footprint.parts.iter();
        parts.any(|part| {
            part.leaves.iter().any(|(leaf, _)| room.nodes.beneath(part, leaf).iter().any(is_inside))
        })
    });
    let mut nearest = NearestDomain {
        level: flavor.level(depth).into(),
        name: room.name(depth, index),
        room: counts.at(depth, index).pods,
        ..NearestDomain::default()
    };
    for (key, _) in occupants {
        match *key.namespace == *namespace && nearest.named.len() < MOST_NAMED {
            true => nearest.named.push(key.name.to_string()),
            false => nearest.unnamed += 1,
        }
    }
    let (pods, nodes) = (ResourceName::from_ref(PODS), leaves.clone().flat_map(|leaf| room.nodes_of(leaf)));
    let others: Amount =
        nodes.filter_map(|node| Some(room.nodes.taken_by_other_pods(*node)?.get(&pods))).sum();
    nearest.other_pods = others.try_into().unwrap_or_default();
    Some(nearest)
}
