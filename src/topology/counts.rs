//! How many of a unit's pods each domain would take. A change on one leaf is passed up its own branch only.

use std::collections::BTreeSet;

use super::need::{Shape, Unit};
use super::room::{Each, Room};
use super::{Need, PlacedPods};
use crate::quota::NodeMismatch;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Count {
    pub pods: i64,
    /// Zero below the slice level.
    pub slices: i64,
    /// The domains at the slice level that take the last slice, which is not full, on top of their `slices`.
    pub gaps: i64,
    /// How many fewer workers fit beside the leader. `None` if there is no leader, or it does not fit.
    pub loss: Option<i64>,
}

pub struct Counts<'a> {
    pub unit: Unit<'a>,
    pub shape: Shape,
    workers: Pods,
    leader: Option<Pods>,
    is_leader_alone: bool,
    /// By depth and index.
    counts: Vec<Vec<Count>>,
}

struct Pods {
    each: Each,
    /// By leaf.
    is_allowed: Vec<bool>,
    /// On one leaf.
    most: i64,
}

impl Count {
    /// With the leader in it, if there is one to place. A group has no slices but single pods.
    pub fn beside(self, has_leader: bool) -> Option<Self> {
        let loss = if has_leader { self.loss? } else { 0 };
        Some(Self { pods: self.pods - loss, slices: self.slices - loss, ..self })
    }
}

impl<'a> Counts<'a> {
    /// Only the leaves that are `in_scope` take anything. `earlier` are places of the same Workload.
    pub fn new(
        room: &Room,
        unit: Unit<'a>,
        shape: Shape,
        earlier: &[PlacedPods],
        in_scope: impl Fn(usize) -> bool,
    ) -> Self {
        let lowest = room.lowest();
        let repels =
            |need: &Need, pod_set: &str| room.tree.flavor.is_by_host() && need.repulsion.repels(pod_set);
        let pods = |need: &Need| {
            let repelling = earlier.iter().filter(|part| repels(need, &part.pod_set));
            let hosts = repelling.flat_map(|part| &part.leaves).map(|(host, _)| host);
            let barred = BTreeSet::from_iter(hosts.chain(&need.repulsion.hosts));
            let is_open = |leaf| {
                barred.is_empty()
                    || !room.tree.flavor.is_by_host()
                    || !barred.contains(&room.stored_leaf((leaf, 0)).0)
            };
            Pods {
                each: room.each(&need.per_pod),
                is_allowed: (0..room.width(lowest))
                    .map(|it| in_scope(it) && is_open(it) && mismatch(room, it, need).is_none())
                    .collect(),
                most: if repels(need, &need.pod_set) { 1 } else { i64::MAX },
            }
        };
        let is_leader_alone = unit.leader.is_some_and(|leader| repels(leader, &unit.workers.pod_set));
        let counts = (0..=lowest).map(|depth| vec![Count::default(); room.width(depth)]).collect();
        let mut all = Self {
            unit,
            shape,
            workers: pods(unit.workers),
            leader: unit.leader.map(pods),
            is_leader_alone,
            counts,
        };
        for depth in (1..=lowest).rev() {
            let step = all.shape.step_at(depth);
            for index in 0..room.width(depth) {
                let own = if depth == lowest { all.of_leaf(room, index) } else { all.counts[depth][index] };
                let own = all.with_slices(depth, own);
                all.counts[depth][index] = own;
                let parent = &mut all.counts[depth - 1][room.parent(depth, index)];
                parent.pods += own.pods - own.pods % step;
                parent.slices += own.slices;
                parent.gaps += own.gaps;
                parent.loss = least(parent.loss, own.loss);
            }
        }
        all
    }

    pub fn at(&self, depth: usize, index: usize) -> Count {
        self.counts[depth][index]
    }

    /// Whether the whole unit fits into the domain.
    pub fn fits(&self, depth: usize, index: usize) -> bool {
        self.slices_fitting(depth, index).is_some_and(|slices| slices >= self.shape.slices)
    }

    /// `None` if the leader does not fit.
    pub fn slices_fitting(&self, depth: usize, index: usize) -> Option<i64> {
        self.at(depth, index).beside(self.leader.is_some()).map(|it| it.slices + it.gaps.min(1))
    }

    /// After a change to what is free on the leaf.
    pub fn recount(&mut self, room: &Room, leaf: usize) {
        let (mut index, mut new) = (leaf, self.of_leaf(room, leaf));
        for depth in (0..=room.lowest()).rev() {
            new = self.with_slices(depth, new);
            let old = std::mem::replace(&mut self.counts[depth][index], new);
            if depth == 0 || old == new {
                return;
            }
            index = room.parent(depth, index);
            let (parent, step) = (self.at(depth - 1, index), self.shape.step_at(depth));
            let loss = match old.loss == parent.loss && least(old.loss, new.loss) != new.loss {
                true => {
                    let mut losses = room.children(depth - 1, index).map(|child| self.at(depth, child).loss);
                    let found =
                        losses.try_fold(
                            None,
                            |best, it| if it == old.loss { Err(it) } else { Ok(least(best, it)) },
                        );
                    found.unwrap_or_else(|same| same)
                }
                false => least(parent.loss, new.loss),
            };
            let pods = parent.pods + (new.pods - new.pods % step) - (old.pods - old.pods % step);
            let gaps = parent.gaps + new.gaps - old.gaps;
            new = Count { pods, slices: parent.slices + new.slices - old.slices, gaps, loss };
        }
    }

    fn of_leaf(&self, room: &Room, leaf: usize) -> Count {
        let workers = |beside: &[(usize, i64)]| match self.workers.is_allowed[leaf] {
            true => room.pods_fitting(leaf, &self.workers.each, beside).min(self.workers.most),
            false => 0,
        };
        let leader = self
            .leader
            .as_ref()
            .filter(|it| it.is_allowed[leaf] && room.pods_fitting(leaf, &it.each, &[]) > 0);
        let pods = workers(&[]);
        let loss = |leader: &Pods| if self.is_leader_alone { pods } else { pods - workers(&leader.each) };
        Count { pods, slices: 0, gaps: 0, loss: leader.map(loss) }
    }

    fn with_slices(&self, depth: usize, count: Count) -> Count {
        let Shape { slice_depth, slice_size: size, last_slice, .. } = self.shape;
        match depth == slice_depth {
            true => {
                Count { slices: count.pods / size, gaps: (count.pods % size >= last_slice).into(), ..count }
            }
            false => count,
        }
    }
}

/// What keeps the pods off the leaf. In a pool, kube-scheduler finds the nodes that suit them.
pub fn mismatch<'a>(room: &Room<'a>, leaf: usize, need: &Need) -> Option<NodeMismatch<'a>> {
    let flavor = &room.tree.flavor;
    let host = room.nodes_of(leaf).first().filter(|_| flavor.is_by_host())?;
    need.constraints.mismatch(&room.nodes.entry(*host).node, &flavor.tolerations)
}

fn least(one: Option<i64>, other: Option<i64>) -> Option<i64> {
    one.into_iter().chain(other).min()
}
