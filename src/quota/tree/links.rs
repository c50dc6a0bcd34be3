//! Who is whose parent.
//!
//! The link that would close a cycle is left out, so the nodes always form a forest. The node
//! that wanted that link is the root of everything on or beneath the cycle.

use std::iter::successors;

use super::{NodeId, NodeKind, Tree};

impl Tree {
    pub fn parent(&self, id: NodeId) -> Option<NodeId> {
        self.node(id).parent
    }

    pub fn children(&self, id: NodeId) -> impl Iterator<Item = NodeId> + '_ {
        self.node(id).children.iter().copied()
    }

    /// The node itself, then its ancestors up to the root.
    pub fn path(&self, id: NodeId) -> impl Iterator<Item = NodeId> + '_ {
        successors(Some(id), |&id| self.parent(id))
    }

    pub fn root(&self, id: NodeId) -> NodeId {
        self.path(id).last().unwrap_or(id)
    }

    /// The distance to the farthest leaf.
    pub fn height(&self, id: NodeId) -> usize {
        self.node(id).child_heights.last_key_value().map_or(0, |(height, _)| height + 1)
    }

    pub fn is_under_cycle(&self, id: NodeId) -> bool {
        self.node(self.root(id)).named_parent.is_some()
    }

    /// The cohorts of the cycle above a node, each followed by its parent, from the least name.
    pub fn cycle_above(&self, id: NodeId) -> Option<Vec<String>> {
        let start = self.node(self.root(id)).named_parent?;
        let mut names: Vec<String> = self.path(start).map(|id| self.name(id).to_owned()).collect();
        let least = (0..names.len()).min_by_key(|&index| &names[index])?;
        names.rotate_left(least);
        Some(names)
    }

    pub(super) fn move_under(&mut self, id: NodeId, parent: Option<&str>) {
        let old_root = self.root(id);
        self.unlink(id);
        let parent = parent.map(|name| self.find_or_create(NodeKind::Cohort, name));
        if let Some(parent) = parent {
            self.node_mut(parent).references += 1;
        }
        let old_parent = std::mem::replace(&mut self.node_mut(id).named_parent, parent);
        self.link(id);
        // The move may have broken the cycle that kept the old root from its parent.
        self.link(old_root);
        if let Some(old_parent) = old_parent {
            self.unreference(old_parent);
        }
    }

    fn link(&mut self, id: NodeId) {
        let (None, Some(parent)) = (self.parent(id), self.node(id).named_parent) else { return };
        if self.root(parent) == id {
            return;
        }
        self.node_mut(id).parent = Some(parent);
        self.node_mut(parent).children.insert(id);
        self.replace_child_height(parent, None, Some(self.height(id)));
        self.count_in(parent, id, 1);
    }

    fn unlink(&mut self, id: NodeId) {
        let Some(parent) = self.node_mut(id).parent.take() else { return };
        self.node_mut(parent).children.remove(&id);
        self.replace_child_height(parent, Some(self.height(id)), None);
        self.count_in(parent, id, -1);
    }

    fn count_in(&mut self, parent: NodeId, child: NodeId, sign: i128) {
        for (flavor_resource, child) in self.node(child).node_quotas.clone() {
            self.update(parent, flavor_resource, |node_quota| {
                node_quota.lent_by_children += sign * child.lent();
                node_quota.used += sign * child.used_in_parent();
            });
        }
    }

    fn replace_child_height(&mut self, parent: NodeId, mut old: Option<usize>, mut new: Option<usize>) {
        let mut next = Some(parent);
        while let Some(id) = next.filter(|_| old != new) {
            let before = self.height(id);
            let heights = &mut self.node_mut(id).child_heights;
            if let Some(old) = old
                && let Some(count) = heights.remove(&old).filter(|&count| count > 1)
            {
                heights.insert(old, count - 1);
            }
            if let Some(new) = new {
                *heights.entry(new).or_default() += 1;
            }
            (old, new, next) = (Some(before), Some(self.height(id)), self.parent(id));
        }
    }
}
