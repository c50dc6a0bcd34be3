//! Which of a pod set's waiting pods goes to which leaf.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;

use super::{NodePod, Nodes, PlacedPods};
use crate::api::{BETWEEN_LEVELS, PodSet, SliceLayer};

/// How the pods of one pod set are numbered.
pub struct Ranking<'a> {
    pub pod_set: &'a PodSet,
    /// The indexes that a group's leader takes.
    pub leaders: i64,
}

/// The leaves, with the room that ungated pods have left on them.
struct Seats<'a> {
    part: &'a PlacedPods,
    left: Vec<i64>,
    /// Each leaf's first rank.
    starts: Vec<i64>,
    /// All before this one are full.
    first_open: usize,
}

/// Each pod gets the leaf of its rank. Where that is taken or there is none, as after a host was replaced,
/// it goes beside the rest of its slice, or else to the first leaf with room. No leaf gets more than its count,
/// and one that has `failed` gets none.
pub fn pin_pods<'a>(
    nodes: &Nodes,
    part: &'a PlacedPods,
    ranking: &Ranking,
    pods: &[&'a NodePod],
    failed: &BTreeSet<Arc<str>>,
) -> Vec<(&'a NodePod, &'a Arc<str>)> {
    let mut seats = Seats::new(part, failed);
    let usable = part.leaves.iter().enumerate().filter(|(_, (leaf, _))| !failed.contains(leaf));
    let positions: HashMap<&str, usize> = usable.map(|(at, (leaf, _))| (&**leaf, at)).collect();
    let (mut seated, mut waiting) = (BTreeMap::new(), Vec::new());
    for &pod in pods {
        let rank = ranking.rank(pod, part.pods());
        match pod.leaf(&part.levels).and_then(|leaf| positions.get(leaf.as_str())) {
            Some(&leaf) => {
                seats.left[leaf] -= 1;
                seated.extend(rank.map(|rank| (rank, leaf)));
            }
            None if pod.awaits_leaf() => waiting.push((rank, pod)),
            None => {}
        }
    }
    let is_in_order = seated.iter().all(|(rank, leaf)| seats.of_rank(*rank) == *leaf);
    let layers = ranking.pod_set.asked_topology().map(|request| request.layers).unwrap_or_default();
    let mate = |seated: &BTreeMap<i64, usize>, rank| slice_mate(seated, rank, &layers);
    // Broken slices come first, since only their own domains will do for them.
    waiting.sort_by_key(|(rank, _)| (rank.is_none(), rank.and_then(|it| mate(&seated, it)).is_none(), *rank));
    let mut pinned = Vec::new();
    for (rank, pod) in waiting {
        let own = rank.filter(|_| is_in_order).map(|rank| seats.of_rank(rank));
        // The pod that it replaces has yet to end, and leaves it this very place.
        if own.is_some_and(|leaf| seats.left[leaf] <= 0) && rank.is_some_and(|it| seated.contains_key(&it)) {
            continue;
        }
        let beside_mate = || {
            let (leaf, layer) = mate(&seated, rank?)?;
            seats.beside(nodes, leaf, &layer.level)
        };
        let leaf = own.filter(|leaf| seats.left[*leaf] > 0).or_else(beside_mate);
        let Some(leaf) = leaf.or_else(|| seats.next_open()) else { break };
        seats.left[leaf] -= 1;
        seated.extend(rank.map(|rank| (rank, leaf)));
        pinned.push((pod, &part.leaves[leaf].0));
    }
    pinned
}

/// The leaf of another pod in the narrowest slice of this rank that has one.
fn slice_mate<'a>(
    seated: &BTreeMap<i64, usize>,
    rank: i64,
    layers: &'a [SliceLayer],
) -> Option<(usize, &'a SliceLayer)> {
    layers.iter().rev().find_map(|layer| {
        let size = i64::from(layer.size.max(1));
        let first = rank - rank % size;
        seated.range(first..first + size).next().map(|(_, leaf)| (*leaf, layer))
    })
}

impl Ranking<'_> {
    /// `None` if the pod has no index, or one that is malformed or out of range.
    fn rank(&self, pod: &NodePod, count: i64) -> Option<i64> {
        let request = self.pod_set.topology_request.as_ref()?;
        let number = |text: &str| text.parse::<u32>().ok().map(i64::from);
        let offset = pod.queued.as_ref()?.index_offset.as_deref().map_or(Some(0), number)? + self.leaders;
        let index = number(pod.metadata.label(request.pod_index_label.as_ref()?)?)? - offset;
        let (group, size) = match request.sub_group_index_label.as_ref().zip(request.sub_group_count) {
            Some((label, groups)) => (number(pod.metadata.label(label)?)?, count.checked_div(groups.into())?),
            None => (0, count),
        };
        let rank = group.checked_mul(size)?.checked_add(index)?;
        ((0..size).contains(&index) && rank < count).then_some(rank)
    }
}

impl<'a> Seats<'a> {
    fn new(part: &'a PlacedPods, failed: &BTreeSet<Arc<str>>) -> Self {
        let left = part.leaves.iter().map(|(leaf, pods)| if failed.contains(leaf) { 0 } else { *pods });
        let starts =
            part.leaves.iter().scan(0, |next, (_, pods)| Some(std::mem::replace(next, *next + pods)));
        Self { part, left: left.collect(), starts: starts.collect(), first_open: 0 }
    }

    fn of_rank(&self, rank: i64) -> usize {
        self.starts.partition_point(|start| *start <= rank).saturating_sub(1)
    }

    fn next_open(&mut self) -> Option<usize> {
        self.first_open += self.left[self.first_open..].iter().position(|left| *left > 0)?;
        Some(self.first_open)
    }

    /// A leaf with room in the same domain of `level`. A placement lists those next to each other.
    fn beside(&self, nodes: &Nodes, leaf: usize, level: &str) -> Option<usize> {
        let depth = nodes.flavor(&self.part.flavor)?.depth_of(level)?;
        let domain = |leaf: usize| {
            let name = &*self.part.leaves[leaf].0;
            let mut path = match self.part.is_by_host() {
                true => nodes.path(&self.part.flavor, name)?,
                false => name.split(BETWEEN_LEVELS).collect(),
            };
            path.truncate(depth);
            Some(path)
        };
        let wanted = domain(leaf)?;
        let is_same = |other: &usize| domain(*other).as_ref() == Some(&wanted);
        let around = (leaf..self.left.len()).take_while(is_same).chain((0..leaf).rev().take_while(is_same));
        around.into_iter().find(|other| self.left[*other] > 0)
    }
}
