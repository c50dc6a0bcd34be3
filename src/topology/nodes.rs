//! A cluster's nodes, and all that takes room on them. Each change costs only as much as it touches.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use slab::Slab;

use super::amounts::{Amounts, Sums};
use super::tree::{FlavorNodes, NodeId, Tree};
use super::{Footprint, NodePod, PlacedPods};
use crate::api::{Key, Node, ResourceName};
use crate::quota::Amount;

/// A flavor, and the name of one of its leaves that is not a host.
pub type Pool = (Arc<str>, Arc<str>);

/// Every setter may be called in any order.
#[derive(Default)]
pub struct Nodes {
    entries: Slab<Entry>,
    by_name: HashMap<Box<str>, NodeId>,
    by_host: HashMap<Box<str>, Vec<NodeId>>,
    trees: BTreeMap<Arc<str>, Tree>,
    /// By Workload.
    footprints: BTreeMap<Key, Arc<Footprint>>,
    /// Their sums. All flavors see the same hosts, so that none overbooks another's.
    on_host: Sums<Arc<str>>,
    in_pool: Sums<Pool>,
    pods: HashMap<Key, Arc<NodePod>>,
    /// By the node's name: the bound pods that no footprint stands for.
    on_node: Sums<Arc<str>>,
    owners: HashMap<Key, Owner>,
}

pub(super) struct Entry {
    pub node: Arc<Node>,
    /// For each of the node's resources: what other pods leave, and what footprints leave of that.
    room: Box<[[i64; 2]]>,
}

/// What pods name as their Workload. For an elastic job that may be several in turn.
#[derive(Default)]
struct Owner {
    placed: Vec<Key>,
    pods: BTreeSet<Key>,
}

impl Entry {
    /// If `is_idle`, as if no Workload held anything.
    pub fn free(&self, resource: &ResourceName, is_idle: bool) -> i64 {
        let place = self.node.allocatable.iter().position(|(name, _)| name == resource);
        place.map_or(0, |place| self.room[place][usize::from(!is_idle)])
    }
}

impl Nodes {
    /// Returns whether that is a change.
    pub fn set_flavor(&mut self, name: &str, flavor: Option<FlavorNodes>) -> bool {
        if self.flavor(name) == flavor.as_ref() {
            return false;
        }
        self.trees.remove(name);
        if let Some(mut tree) = flavor.map(Tree::new) {
            self.entries.iter().for_each(|(id, entry)| tree.add(id, &entry.node));
            self.trees.insert(name.into(), tree);
        }
        true
    }

    /// Returns whether placement could tell the difference.
    pub fn set_node(&mut self, name: &str, node: Option<Arc<Node>>) -> bool {
        let held = self.by_name.get(name).map(|id| &mut self.entries[*id].node);
        match (held, node) {
            (None, None) => return false,
            (Some(held), Some(node)) if held.is_like(&node) => {
                *held = node;
                return false;
            }
            (_, node) => {
                self.remove_node(name);
                node.into_iter().for_each(|node| self.add_node(node));
            }
        }
        true
    }

    /// Returns whether room on a node has changed.
    pub fn set_pod(&mut self, key: &Key, pod: Option<Arc<NodePod>>) -> bool {
        let new = pod.filter(|pod| !pod.has_ended && (pod.node.is_some() || pod.queued.is_some()));
        let old = match &new {
            Some(pod) => self.pods.insert(key.clone(), pod.clone()),
            None => self.pods.remove(key),
        };
        let [was, is] = [&old, &new].map(|pod| {
            let pod = pod.as_ref().filter(|pod| !self.is_placed(pod))?;
            Some((pod.node.as_ref()?, &pod.requests))
        });
        if was != is {
            old.iter().filter(|_| was.is_some()).for_each(|pod| self.count_pod(pod, -1));
            new.iter().filter(|_| is.is_some()).for_each(|pod| self.count_pod(pod, 1));
        }
        if let Some(queued) = old.as_ref().and_then(|pod| pod.queued.as_ref()) {
            self.edit_owner(&queued.workload, |owner| _ = owner.pods.remove(key));
        }
        if let Some(queued) = new.as_ref().and_then(|pod| pod.queued.as_ref()) {
            self.edit_owner(&queued.workload, |owner| _ = owner.pods.insert(key.clone()));
        }
        was != is
    }

    /// Returns whether that is a change.
    pub fn set_footprint(&mut self, workload: &Key, footprint: Option<Arc<Footprint>>) -> bool {
        if self.footprints.get(workload) == footprint.as_ref() {
            return false;
        }
        if let Some(old) = self.footprints.remove(workload) {
            self.book(workload, &old, -1);
        }
        if let Some(new) = footprint {
            self.book(workload, &new, 1);
            self.footprints.insert(workload.clone(), new);
        }
        true
    }

    pub fn flavor(&self, name: &str) -> Option<&FlavorNodes> {
        self.trees.get(name).map(|tree| &tree.flavor)
    }

    pub fn flavors(&self) -> impl Iterator<Item = &str> {
        self.trees.keys().map(|name| &**name)
    }

    pub fn footprint(&self, workload: &Key) -> Option<&Arc<Footprint>> {
        self.footprints.get(workload)
    }

    pub fn footprints(&self) -> impl Iterator<Item = (&Key, &Footprint)> {
        self.footprints.iter().map(|(key, footprint)| (key, &**footprint))
    }

    /// The Workloads with a footprint that pods mean by this name.
    pub fn placed_as(&self, owner: &Key) -> &[Key] {
        self.owners.get(owner).map_or(&[], |owner| &owner.placed)
    }

    /// Those that have not ended, in the order of their names.
    pub fn pods_of(&self, owner: &Key) -> impl Iterator<Item = &NodePod> + use<'_> {
        let keys = self.owners.get(owner).into_iter().flat_map(|owner| &owner.pods);
        keys.filter_map(|key| self.pods.get(key)).map(Arc::as_ref)
    }

    pub fn host(&self, name: &str) -> Option<&Node> {
        self.with_hostname(name).first().map(|id| &*self.entries[*id].node)
    }

    /// The host's values at each of the flavor's levels, whatever its state.
    pub fn path(&self, flavor: &str, host: &str) -> Option<Vec<&str>> {
        let labels = self.flavor(flavor)?.path(self.host(host)?)?;
        Some(labels.into_iter().map(|label| &*label.1).collect())
    }

    /// Whether more is taken of one of the footprint's hosts than it has.
    pub fn is_overbooked(&self, footprint: &Footprint) -> bool {
        footprint.parts.iter().filter(|part| part.is_by_host()).any(|part| {
            let mut entries = part.leaves.iter().flat_map(|(host, _)| self.with_hostname(host));
            entries.any(|id| part.per_pod.iter().any(|(name, _)| self.entries[*id].free(name, false) < 0))
        })
    }

    pub(super) fn tree(&self, flavor: &str) -> Option<(&Arc<str>, &Tree)> {
        self.trees.get_key_value(flavor)
    }

    pub(super) fn entry(&self, id: NodeId) -> &Entry {
        &self.entries[id]
    }

    pub(super) fn pools(&self) -> impl Iterator<Item = (&Pool, &Amounts)> {
        self.in_pool.iter()
    }

    pub(super) fn pool(&self, flavor: &str, name: &str) -> &[NodeId] {
        self.trees.get(flavor).map_or(&[], |tree| tree.pool(name))
    }

    /// Where the pods of one leaf of `part` may land.
    pub(super) fn beneath(&self, part: &PlacedPods, leaf: &str) -> &[NodeId] {
        if part.is_by_host() { self.with_hostname(leaf) } else { self.pool(&part.flavor, leaf) }
    }

    pub(super) fn taken_by_other_pods(&self, id: NodeId) -> Option<&Amounts> {
        self.on_node.get(self.entries[id].node.metadata.name.as_str())
    }

    fn with_hostname(&self, host: &str) -> &[NodeId] {
        self.by_host.get(host).map_or(&[], Vec::as_slice)
    }

    fn add_node(&mut self, node: Arc<Node>) {
        let id = self.entries.insert(Entry { node: node.clone(), room: Box::default() });
        self.by_name.insert(node.metadata.name.as_str().into(), id);
        if let Some(host) = node.host() {
            self.by_host.entry(host.into()).or_insert_with(|| Vec::with_capacity(1)).push(id);
        }
        self.trees.values_mut().for_each(|tree| tree.add(id, &node));
        self.refresh(id);
    }

    fn remove_node(&mut self, name: &str) {
        let Some(id) = self.by_name.remove(name) else { return };
        self.trees.values_mut().for_each(|tree| tree.remove(id));
        let node = self.entries.remove(id).node;
        if let Some((host, mut ids)) = node.host().and_then(|host| self.by_host.remove_entry(host)) {
            ids.retain(|other| *other != id);
            self.by_host.extend((!ids.is_empty()).then_some((host, ids)));
        }
    }

    fn refresh(&mut self, id: NodeId) {
        let node = &self.entries[id].node;
        let sums = [self.taken_by_other_pods(id), node.host().and_then(|host| self.on_host.get(host))];
        let room = |(resource, allocatable): &(ResourceName, i64)| {
            let [other, placed] = sums.map(|sum| sum.map_or(0, |sum| sum.get(resource)));
            let idle = Amount::from(*allocatable) - other;
            [idle, idle - placed].map(|left| i64::try_from(left).unwrap_or(i64::MIN))
        };
        self.entries[id].room = node.allocatable.iter().map(room).collect();
    }

    fn book(&mut self, workload: &Key, footprint: &Footprint, sign: i64) {
        for part in &footprint.parts {
            for (leaf, pods) in &part.leaves {
                if part.is_by_host() {
                    self.on_host.add(leaf, &part.per_pod, sign * pods);
                    self.with_hostname(leaf).to_vec().into_iter().for_each(|id| self.refresh(id));
                } else {
                    self.in_pool.add(&(part.flavor.clone(), leaf.clone()), &part.per_pod, sign * pods);
                }
            }
        }
        let was_placed = !self.placed_as(&footprint.owner).is_empty();
        self.edit_owner(&footprint.owner, |owner| {
            owner.placed.retain(|key| key != workload);
            owner.placed.extend((sign > 0).then(|| workload.clone()));
        });
        // A pod that outlives its Workload's footprint still takes its room.
        if was_placed == self.placed_as(&footprint.owner).is_empty() {
            let keys = self.owners.get(&footprint.owner).into_iter().flat_map(|owner| &owner.pods);
            for pod in Vec::from_iter(keys.filter_map(|key| self.pods.get(key).cloned())) {
                self.count_pod(&pod, -sign);
            }
        }
    }

    fn is_placed(&self, pod: &NodePod) -> bool {
        pod.queued.as_ref().is_some_and(|queued| !self.placed_as(&queued.workload).is_empty())
    }

    fn count_pod(&mut self, pod: &NodePod, sign: i64) {
        let Some(name) = &pod.node else { return };
        self.on_node.add(name, &pod.requests, sign);
        self.by_name.get(&**name).copied().into_iter().for_each(|id| self.refresh(id));
    }

    fn edit_owner(&mut self, key: &Key, edit: impl FnOnce(&mut Owner)) {
        let owner = self.owners.entry(key.clone()).or_default();
        edit(owner);
        if owner.placed.is_empty() && owner.pods.is_empty() {
            self.owners.remove(key);
        }
    }
}
