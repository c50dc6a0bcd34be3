//! What is free in one flavor, as a scratch copy on which placements and evictions are tried out.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use super::tree::{DomainId, NodeId, ROOT, Tree};
use super::{Nodes, PlacedPods};
use crate::api::{LeafPods, PodRequests, ResourceName, keys};
use crate::quota::Amount;

/// A domain is known by its depth and its index there, which follows the order of the level values. So the
/// children of each are a range, and so are its leaves.
#[derive(Clone)]
pub struct Room<'a> {
    pub nodes: &'a Nodes,
    pub flavor: &'a Arc<str>,
    pub tree: &'a Tree,
    layout: Rc<Layout>,
    /// For each leaf, one amount for each resource.
    free: Vec<Amount>,
}

struct Layout {
    resources: Vec<ResourceName>,
    depths: Vec<Vec<Slot>>,
    /// By [`DomainId`].
    indexes: Vec<usize>,
}

struct Slot {
    id: DomainId,
    parent: usize,
    children: Range<usize>,
}

/// One pod's requests, by the positions of a room's resources.
pub type Each = Vec<(usize, i64)>;

/// What a pod set holds in a room, by leaf and in the order of the leaves.
pub struct Holding {
    pub each: Each,
    pub leaves: Vec<(usize, i64)>,
}

impl<'a> Room<'a> {
    /// If `is_idle`, as if no Workload held anything.
    pub fn new(nodes: &'a Nodes, flavor: &str, resources: &[ResourceName], is_idle: bool) -> Option<Self> {
        let (flavor, tree) = nodes.tree(flavor)?;
        let layout = Rc::new(Layout::new(tree, resources.to_vec()));
        let mut room = Self { nodes, flavor, tree, layout, free: Vec::new() };
        let mut free = Vec::with_capacity(room.width(room.lowest()) * resources.len());
        for leaf in 0..room.width(room.lowest()) {
            let entries = || room.nodes_of(leaf).iter().map(|id| nodes.entry(*id));
            let sum = |resource| entries().map(|it| Amount::from(it.free(resource, is_idle))).sum::<Amount>();
            free.extend(resources.iter().map(sum));
        }
        // A pool's pods may land on any of its nodes, so they count against each leaf that shares one.
        for ((flavor, name), taken) in nodes.pools().filter(|_| !is_idle) {
            for leaf in room.leaves_with(nodes.pool(flavor, name), false) {
                let amounts = free[leaf * resources.len()..].iter_mut().zip(resources);
                amounts.for_each(|(free, resource)| *free -= taken.get(resource));
            }
        }
        room.free = free;
        Some(room)
    }

    /// The depth of the leaves.
    pub fn lowest(&self) -> usize {
        self.layout.depths.len() - 1
    }

    /// How many domains have this depth.
    pub fn width(&self, depth: usize) -> usize {
        self.layout.depths[depth].len()
    }

    pub fn parent(&self, depth: usize, index: usize) -> usize {
        self.layout.depths[depth][index].parent
    }

    pub fn children(&self, depth: usize, index: usize) -> Range<usize> {
        self.layout.depths[depth][index].children.clone()
    }

    /// The domains of the depth `lower` that lie in this one.
    pub fn descendants(&self, depth: usize, index: usize, lower: usize) -> Range<usize> {
        (depth..lower).fold(index..index + 1, |range, depth| match range.is_empty() {
            true => range,
            false => self.children(depth, range.start).start..self.children(depth, range.end - 1).end,
        })
    }

    pub fn leaves(&self, depth: usize, index: usize) -> Range<usize> {
        self.descendants(depth, index, self.lowest())
    }

    /// The domain of this depth in which the leaf lies.
    pub fn ancestor(&self, leaf: usize, depth: usize) -> usize {
        (depth + 1..=self.lowest()).rfold(leaf, |index, depth| self.parent(depth, index))
    }

    /// The index of the domain with these values, whose depth is their number.
    pub fn find(&self, values: &[&str]) -> Option<usize> {
        Some(self.layout.indexes[self.tree.find(values.iter().copied())?])
    }

    pub fn name(&self, depth: usize, index: usize) -> String {
        self.tree.name(self.layout.depths[depth][index].id)
    }

    pub fn nodes_of(&self, leaf: usize) -> &'a [NodeId] {
        self.tree.members(self.layout.depths[self.lowest()][leaf].id)
    }

    pub fn resources(&self) -> &[ResourceName] {
        &self.layout.resources
    }

    pub fn free(&self, leaf: usize) -> &[Amount] {
        let width = self.layout.resources.len();
        &self.free[leaf * width..][..width]
    }

    /// Without the resources that the room does not count.
    pub fn each(&self, per_pod: &PodRequests) -> Each {
        let position = |name| self.layout.resources.iter().position(|it| it == name);
        per_pod.iter().filter_map(|(name, amount)| Some((position(name)?, amount))).collect()
    }

    /// How many such pods fit on the leaf, once one pod that requests `beside` is there.
    pub fn pods_fitting(&self, leaf: usize, each: &Each, beside: &[(usize, i64)]) -> i64 {
        let free = self.free(leaf);
        let fitting = |(resource, amount): &(usize, i64)| {
            let taken = beside.iter().find(|it| it.0 == *resource).map_or(0, |it| it.1);
            i64::try_from((free[*resource] - Amount::from(taken)).max(0)).unwrap_or(i64::MAX) / amount
        };
        each.iter().map(fitting).fold(i32::MAX.into(), i64::min)
    }

    pub fn holding(&self, part: &PlacedPods) -> Holding {
        let mut leaves = Vec::with_capacity(part.leaves.len());
        for (name, pods) in &part.leaves {
            let shared = self.leaves_with(self.nodes.beneath(part, name), part.is_by_host());
            leaves.extend(shared.into_iter().map(|leaf| (leaf, *pods)));
        }
        leaves.sort_unstable();
        Holding { each: self.each(&part.per_pod), leaves }
    }

    /// A negative number of `pods` gives back.
    pub fn take(&mut self, leaf: usize, each: &Each, pods: i64) {
        let start = leaf * self.layout.resources.len();
        for (resource, amount) in each {
            self.free[start + resource] -= Amount::from(*amount) * Amount::from(pods);
        }
    }

    /// `sign` is 1 to take the pod set's room, and -1 to give it back.
    pub fn book(&mut self, part: &PlacedPods, sign: i64) {
        let Holding { each, leaves } = self.holding(part);
        leaves.into_iter().for_each(|(leaf, pods)| self.take(leaf, &each, sign * pods));
    }

    /// What an assignment in this flavor names its leaves by.
    pub fn stored_levels(&self) -> Vec<String> {
        if self.tree.flavor.is_by_host() {
            vec![keys::HOSTNAME.into()]
        } else {
            self.tree.flavor.levels.clone()
        }
    }

    pub fn stored_leaf(&self, (leaf, pods): (usize, i64)) -> LeafPods {
        let id = self.layout.depths[self.lowest()][leaf].id;
        (
            if self.tree.flavor.is_by_host() {
                self.tree.value(id).into()
            } else {
                self.tree.name(id).into()
            },
            pods,
        )
    }

    pub fn leaf_with(&self, node: NodeId) -> Option<usize> {
        Some(self.layout.indexes[self.tree.leaf_of(node)?])
    }

    /// If `is_each_counted`, a leaf comes once for each of these nodes that it has.
    fn leaves_with(&self, nodes: &[NodeId], is_each_counted: bool) -> Vec<usize> {
        let mut leaves = Vec::from_iter(nodes.iter().filter_map(|node| self.leaf_with(*node)));
        if !is_each_counted {
            leaves.sort_unstable();
            leaves.dedup();
        }
        leaves
    }
}

impl Layout {
    fn new(tree: &Tree, resources: Vec<ResourceName>) -> Self {
        let (mut depths, mut indexes) = (Vec::new(), vec![0; tree.capacity()]);
        let mut upper = vec![Slot { id: ROOT, parent: 0, children: 0..0 }];
        for _ in &tree.flavor.levels {
            let mut lower = Vec::new();
            for (parent, slot) in upper.iter_mut().enumerate() {
                let first = lower.len();
                for &id in tree.members(slot.id) {
                    indexes[id] = lower.len();
                    lower.push(Slot { id, parent, children: 0..0 });
                }
                slot.children = first..lower.len();
            }
            depths.push(std::mem::replace(&mut upper, lower));
        }
        depths.push(upper);
        Self { resources, depths, indexes }
    }
}
