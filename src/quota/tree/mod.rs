//! The forest of Cohorts and ClusterQueues, with every node's totals kept up to date.
//!
//! Each change walks one path to the root, so nothing is ever rebuilt. Nothing recurses either,
//! since the depth is the user's choice.

mod links;
mod node_quota;
mod share;
#[cfg(test)]
mod tests;
mod view;

use std::collections::{BTreeMap, BTreeSet, HashMap};

pub use node_quota::{NodeQuota, Quota};
pub use share::Share;
pub use view::TreeView;

use super::{Amount, Charge, FlavorResource, FlavorResources};
use crate::api::{FairSharing, Quantity, ResourceGroup};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(usize);

/// ClusterQueues and Cohorts have separate name spaces.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NodeKind {
    #[default]
    Queue,
    Cohort,
}

/// The default describes a node that is named but was not created: no quota and no limits.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeSpec {
    pub parent: Option<String>,
    pub weight: f64,
    pub quotas: BTreeMap<FlavorResource, Quota>,
}

impl Default for NodeSpec {
    fn default() -> Self {
        NodeSpec { parent: None, weight: 1.0, quotas: BTreeMap::new() }
    }
}

impl NodeSpec {
    pub fn new(
        parent: &Option<String>,
        groups: &[ResourceGroup],
        fair_sharing: Option<FairSharing>,
        flavor_resources: &mut FlavorResources,
    ) -> Self {
        let mut quotas = BTreeMap::new();
        for flavor in groups.iter().flat_map(|group| &group.flavors) {
            for resource in &flavor.resources {
                let amount = |quantity: Quantity| quantity.amount(&resource.name);
                let (borrowing, lending) = (resource.borrowing_limit, resource.lending_limit);
                let quota =
                    Quota::new(amount(resource.nominal_quota), borrowing.map(amount), lending.map(amount));
                quotas.insert(flavor_resources.get(&flavor.name, &resource.name), quota);
            }
        }
        NodeSpec {
            parent: parent.clone().filter(|name| !name.is_empty()),
            weight: fair_sharing.unwrap_or_default().weight.as_f64(),
            quotas,
        }
    }
}

#[derive(Debug, Default)]
struct Node {
    name: String,
    kind: NodeKind,
    spec: NodeSpec,
    /// The parent that the spec names.
    named_parent: Option<NodeId>,
    /// The same, unless that link would close a cycle.
    parent: Option<NodeId>,
    children: BTreeSet<NodeId>,
    /// How many children there are of each height.
    child_heights: BTreeMap<usize, usize>,
    /// One if [`Tree::hold`] was called for it, plus one for each node that names it as its parent.
    references: usize,
    held: bool,
    node_quotas: BTreeMap<FlavorResource, NodeQuota>,
}

#[derive(Debug, Default)]
pub struct Tree {
    nodes: Vec<Node>,
    vacant: Vec<NodeId>,
    names: [HashMap<String, NodeId>; 2],
}

impl Tree {
    pub fn find(&self, kind: NodeKind, name: &str) -> Option<NodeId> {
        self.names[kind as usize].get(name).copied()
    }

    /// The node of this name, created if need be. Its id stays valid until [`Tree::let_go`].
    pub fn hold(&mut self, kind: NodeKind, name: &str) -> NodeId {
        let id = self.find_or_create(kind, name);
        let node = self.node_mut(id);
        if !node.held {
            node.held = true;
            node.references += 1;
        }
        id
    }

    /// Gives up a node that has the default spec and no reservations. A cohort stays for as
    /// long as another node names it.
    pub fn let_go(&mut self, id: NodeId) {
        if std::mem::take(&mut self.node_mut(id).held) {
            self.unreference(id);
        }
    }

    /// Applies a spec, and returns the roots, old and new, of the trees that it changed.
    pub fn configure(&mut self, id: NodeId, spec: NodeSpec) -> Vec<NodeId> {
        if self.node(id).spec == spec {
            return Vec::new();
        }
        let old_root = self.root(id);
        let old = std::mem::replace(&mut self.node_mut(id).spec, spec.clone());
        for &flavor_resource in old.quotas.keys().chain(spec.quotas.keys()) {
            let quota = spec.quotas.get(&flavor_resource).copied().unwrap_or_default();
            self.update(id, flavor_resource, |node_quota| node_quota.quota = quota);
        }
        if old.parent != spec.parent {
            self.move_under(id, spec.parent.as_deref());
        }
        vec![old_root, self.root(id)]
    }

    pub fn charge(&mut self, queue: NodeId, charge: &Charge) {
        charge.iter().for_each(|(flavor_resource, amount)| self.add(queue, flavor_resource, amount));
    }

    pub fn release(&mut self, queue: NodeId, charge: &Charge) {
        charge.iter().for_each(|(flavor_resource, amount)| self.add(queue, flavor_resource, -amount));
    }

    pub fn add(&mut self, queue: NodeId, flavor_resource: FlavorResource, change: Amount) {
        self.update(queue, flavor_resource, |node_quota| node_quota.used += change);
    }

    pub fn view(&self) -> TreeView<'_> {
        TreeView::new(self)
    }

    pub fn name(&self, id: NodeId) -> &str {
        &self.node(id).name
    }

    pub fn kind(&self, id: NodeId) -> NodeKind {
        self.node(id).kind
    }

    /// Changes one node's quota or usage and passes the difference up. It always reaches the root, which
    /// therefore has an entry for every flavor and resource in its tree.
    fn update(&mut self, id: NodeId, flavor_resource: FlavorResource, change: impl FnOnce(&mut NodeQuota)) {
        let (mut lent, mut used) = self.update_one(id, flavor_resource, change);
        let mut current = id;
        while let Some(parent) = self.parent(current) {
            (lent, used) = self.update_one(parent, flavor_resource, |node_quota| {
                node_quota.lent_by_children += lent;
                node_quota.used += used;
            });
            current = parent;
        }
    }

    /// Returns by how much the node's lending to its parent, and its usage there, changed.
    fn update_one(
        &mut self,
        id: NodeId,
        flavor_resource: FlavorResource,
        change: impl FnOnce(&mut NodeQuota),
    ) -> (Amount, Amount) {
        let node_quota = self.node_mut(id).node_quotas.entry(flavor_resource).or_default();
        let before = *node_quota;
        change(node_quota);
        (node_quota.lent() - before.lent(), node_quota.used_in_parent() - before.used_in_parent())
    }

    fn find_or_create(&mut self, kind: NodeKind, name: &str) -> NodeId {
        if let Some(id) = self.find(kind, name) {
            return id;
        }
        let id = self.vacant.pop().unwrap_or_else(|| {
            self.nodes.push(Node::default());
            NodeId(self.nodes.len() - 1)
        });
        *self.node_mut(id) = Node { name: name.to_owned(), kind, ..Node::default() };
        self.names[kind as usize].insert(name.to_owned(), id);
        id
    }

    fn unreference(&mut self, id: NodeId) {
        let node = self.node_mut(id);
        node.references -= 1;
        if node.references == 0 {
            let node = std::mem::take(node);
            self.names[node.kind as usize].remove(&node.name);
            self.vacant.push(id);
        }
    }

    // `nodes` never shrinks, so every id that was ever handed out is in range.
    fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }

    fn node_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id.0]
    }
}
