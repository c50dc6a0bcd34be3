//! New places for the pods of failed hosts, near those that survive.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::descent::descend;
use super::need::Unit;
use super::placement::as_placed;
use super::{Need, Nodes, PlacedPods, Site};
use crate::api::{LeafPods, SliceLayer, TopologyMode, TopologyRequest};

/// Ranks in a row, and their host unless that is lost.
type Run = (Option<Arc<str>>, i64);

impl<'a> Site<'a> {
    /// `part`, which was placed for `need`, without the hosts that are `lost`. `partners` are the surviving
    /// hosts of the other pod set in its group. The new places are taken.
    pub fn replace(
        &mut self,
        need: &Need,
        part: &PlacedPods,
        lost: &BTreeSet<Arc<str>>,
        partners: &[Arc<str>],
    ) -> Option<PlacedPods> {
        let mut runs: Vec<Run> = Vec::new();
        for (host, pods) in &part.leaves {
            match runs.last_mut() {
                Some((None, earlier)) if lost.contains(host) => *earlier += pods,
                _ => runs.push(((!lost.contains(host)).then(|| host.clone()), *pods)),
            }
        }
        for layer in (0..need.request.layers.len()).rev() {
            runs = self.mend_slices(need, &need.request.layers[layer..], runs)?;
        }
        let missing = runs.iter().filter(|(host, _)| host.is_none()).map(|(_, pods)| pods).sum();
        let mut leaves = Vec::from_iter(runs.into_iter().filter_map(|(host, pods)| Some((host?, pods))));
        if missing > 0 {
            let near = Vec::from_iter(leaves.iter().map(|(host, _)| host).chain(partners).cloned());
            leaves.extend(self.place_near(need, need.request.clone(), missing, &near)?);
        }
        Some(self.room(&need.flavor)?.nodes.in_order(PlacedPods { leaves, ..part.clone() }))
    }

    /// A slice of the first of `layers` that has lost some of its pods gets them back in its own domain.
    fn mend_slices(&mut self, need: &Need, layers: &[SliceLayer], runs: Vec<Run>) -> Option<Vec<Run>> {
        let (layer, inner) = layers.split_first()?;
        let mode = TopologyMode::Required(layer.level.clone());
        let (request, size) =
            (TopologyRequest { mode, layers: inner.to_vec(), group: None }, i64::from(layer.size.max(1)));
        let (mut mended, mut start) = (Vec::new(), 0);
        for (position, (host, pods)) in runs.iter().enumerate() {
            let neighbour = |position: Option<usize>| runs.get(position?)?.0.clone();
            let [before, after] = [position.checked_sub(1), Some(position + 1)].map(neighbour);
            let head = (size - start % size) % size;
            start += pods;
            if host.is_some() {
                mended.push((host.clone(), *pods));
                continue;
            }
            let head = head.min(*pods);
            let tail = if after.is_some() { (start % size).min(pods - head) } else { 0 };
            for (count, mate) in [(head, before), (pods - head - tail, None), (tail, after)] {
                match mate {
                    _ if count == 0 => {}
                    None => mended.push((None, count)),
                    Some(mate) => {
                        let found = self.place_near(need, request.clone(), count, &[mate])?;
                        mended.extend(found.into_iter().map(|(host, pods)| (Some(host), pods)));
                    }
                }
            }
        }
        Some(mended)
    }

    /// In the domains that hold `hosts`, at the narrowest level where they have the room. A required level is
    /// the widest that is tried.
    fn place_near(
        &mut self,
        need: &Need,
        request: TopologyRequest,
        count: i64,
        hosts: &[Arc<str>],
    ) -> Option<Vec<LeafPods>> {
        let room = self.room(&need.flavor)?;
        let widest = request.required_level().map_or(Some(0), |level| room.tree.flavor.depth_of(level))?;
        let paths = Vec::from_iter(hosts.iter().filter_map(|host| room.nodes.path(&need.flavor, host)));
        let depths = if hosts.is_empty() { 0..=0 } else { widest..=room.lowest() };
        let need = Need { count, request, ..need.clone() };
        let unit = Unit { workers: &need, leader: None };
        let placed = depths.rev().find_map(|depth| {
            let near = BTreeSet::from_iter(paths.iter().filter_map(|path| room.find(&path[..depth])));
            let in_scope = |leaf| depth == 0 || near.contains(&room.ancestor(leaf, depth));
            let (_, counts) = self.count(unit, in_scope).ok()?;
            Some(as_placed(room, unit, descend(room, &counts)?))
        })?;
        self.settle(&placed);
        Some(placed.into_iter().flat_map(|part| part.leaves).collect())
    }
}

impl Nodes {
    /// With each leaf once, and sorted by all level values.
    pub fn in_order(&self, mut part: PlacedPods) -> PlacedPods {
        let is_by_host = part.is_by_host();
        part.leaves.sort_by_cached_key(|(leaf, _)| {
            (is_by_host.then(|| self.path(&part.flavor, leaf)).flatten(), leaf.clone())
        });
        part.leaves.dedup_by(|later, earlier| {
            earlier.1 += if later.0 == earlier.0 { later.1 } else { 0 };
            later.0 == earlier.0
        });
        part
    }
}
