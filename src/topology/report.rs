//! Summing up one flavor's free domains, for a manager and for people.

use std::cmp::Reverse;

use super::Nodes;
use super::room::Room;
use crate::api::{FlavorDomains, FreeDomain, LevelDomains, ResourceName};
use crate::quota::Amount;

/// At each level, so many domains are listed for having the most room, and as many for having the most leaves
/// that are as free as any: large pods need those.
const LISTED: usize = 4;
const MOST_KINDS_OF_LEAF: usize = 8;
const MOST_RESOURCES: usize = 4;

/// Of the `covered` resources it counts those that the nodes have, with devices first.
pub fn report(nodes: &Nodes, flavor: &str, covered: &[String]) -> Option<FlavorDomains> {
    let mut resources = Vec::from_iter(covered.iter().map(ResourceName::from_ref));
    resources.sort_by_key(|name| (!name.contains('/'), name.as_str() != "cpu"));
    let outline = Room::new(nodes, flavor, &[], false)?;
    let all = || (0..outline.width(outline.lowest())).flat_map(|leaf| outline.nodes_of(leaf));
    let allocatable = |node: &usize, name: &ResourceName| {
        nodes.entry(*node).node.allocatable.iter().find(|it| it.0 == *name).map_or(0, |it| it.1)
    };
    resources.retain(|name| all().next().is_none() || all().any(|node| allocatable(node, name) > 0));
    resources.truncate(MOST_RESOURCES);
    let room = Room::new(nodes, flavor, &resources, false).filter(|_| !resources.is_empty())?;
    let clamp = |amount: &Amount| i64::try_from(*amount.max(&0)).unwrap_or(i64::MAX);
    let first_free = |leaf: usize| room.free(leaf).first().map_or(0, clamp);
    let most = room.leaves(0, 0).map(first_free).max().unwrap_or(0);
    let describe = |depth, index| {
        let leaves = || room.leaves(depth, index);
        let free = Vec::from_iter(leaves().map(|leaf| Vec::from_iter(room.free(leaf).iter().map(clamp))));
        let total =
            |name| sum(leaves().flat_map(|leaf| room.nodes_of(leaf)).map(|node| allocatable(node, name)));
        FreeDomain {
            name: room.name(depth, index),
            free: (0..resources.len()).map(|at| sum(free.iter().map(|leaf| leaf[at]))).collect(),
            total: resources.iter().map(total).collect(),
            leaves: kinds_of_leaf(free),
        }
    };
    let level = |depth| {
        let measure = |index| {
            let free = || room.leaves(depth, index).map(first_free);
            (sum(free()), free().filter(|free| *free == most).count(), index)
        };
        let mut domains = Vec::from_iter((0..room.width(depth)).map(measure));
        domains.sort_by_key(|(free, _, _)| Reverse(*free));
        let mut others = domains.split_off(domains.len().min(LISTED));
        others.sort_by_key(|(_, whole, _)| Reverse(*whole));
        others.truncate(LISTED);
        others.sort_by_key(|(free, _, _)| Reverse(*free));
        let largest = domains.into_iter().chain(others).map(|(_, _, index)| describe(depth, index)).collect();
        LevelDomains { level: room.tree.flavor.level(depth).into(), count: room.width(depth), largest }
    };
    let levels = (0..=room.lowest()).map(level).collect();
    Some(FlavorDomains { resources: resources.iter().map(|name| name.to_string()).collect(), levels })
}

/// Leaves with much the same room count as one kind, which has the least of each amount.
fn kinds_of_leaf(mut free: Vec<Vec<i64>>) -> Vec<(i64, Vec<i64>)> {
    free.retain(|leaf| leaf[0] > 0);
    free.sort_by(|one, other| other.cmp(one));
    let most = free.first().map_or(1, |leaf| Amount::from(leaf[0]));
    let band = |leaf: &[i64]| (Amount::from(leaf[0]) * MOST_KINDS_OF_LEAF as Amount - 1) / most;
    let kind = |leaves: &[Vec<i64>]| {
        let least = |at: usize| leaves.iter().map(|leaf| leaf[at]).min().unwrap_or(0);
        (leaves.len() as i64, (0..leaves[0].len()).map(least).collect())
    };
    free.chunk_by(|one, other| band(one) == band(other)).map(kind).collect()
}

fn sum(amounts: impl Iterator<Item = i64>) -> i64 {
    amounts.fold(0, i64::saturating_add)
}
