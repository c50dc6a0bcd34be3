//! One flavor's nodes, grouped into domains. A node that comes or goes changes only its own branch.

use std::collections::BTreeMap;

use slab::Slab;

use crate::api::{BETWEEN_LEVELS, Label, Node, ResourceFlavorSpec, Toleration, TopologySpec, keys};

pub type NodeId = usize;
pub type DomainId = usize;

/// The first that is made.
pub const ROOT: DomainId = 0;

/// Which nodes a flavor has, and how they are grouped.
#[derive(Clone, Debug, PartialEq)]
pub struct FlavorNodes {
    pub topology: String,
    /// Widest first, and never empty.
    pub levels: Vec<String>,
    pub labels: BTreeMap<String, String>,
    pub tolerations: Vec<Toleration>,
}

pub struct Tree {
    pub flavor: FlavorNodes,
    domains: Slab<Domain>,
    /// By node.
    leaves: Vec<Option<DomainId>>,
}

struct Domain {
    /// The root has none.
    label: Option<Label>,
    parent: DomainId,
    /// Domains in the order of their values, or a leaf's nodes.
    members: Vec<usize>,
}

impl FlavorNodes {
    pub fn of(flavor: &ResourceFlavorSpec, topology: &TopologySpec) -> Option<Self> {
        Some(Self {
            topology: flavor.topology_name.clone().filter(|_| !topology.levels.is_empty())?,
            levels: topology.levels.iter().map(|level| level.node_label.clone()).collect(),
            labels: flavor.node_labels.clone(),
            tolerations: flavor.tolerations.clone(),
        })
    }

    pub fn is_by_host(&self) -> bool {
        self.levels.last().is_some_and(|level| level == keys::HOSTNAME)
    }

    pub fn depth_of(&self, level: &str) -> Option<usize> {
        Some(self.levels.iter().position(|it| it == level)? + 1)
    }

    /// Empty for the root.
    pub fn level(&self, depth: usize) -> &str {
        depth.checked_sub(1).and_then(|index| self.levels.get(index)).map_or("", String::as_str)
    }

    /// The node's label for each level, if it is one of the flavor's in whatever state.
    pub fn path<'a>(&self, node: &'a Node) -> Option<Vec<&'a Label>> {
        self.labels.iter().all(|(key, value)| node.label(key) == Some(value)).then_some(())?;
        self.levels.iter().map(|level| node.shared_label(level)).collect()
    }
}

impl Tree {
    pub fn new(flavor: FlavorNodes) -> Self {
        let mut domains = Slab::new();
        domains.insert(Domain { label: None, parent: ROOT, members: Vec::new() });
        Self { flavor, domains, leaves: Vec::new() }
    }

    /// Does nothing for a node that is not the flavor's, or takes no pods.
    pub fn add(&mut self, id: NodeId, node: &Node) {
        let Some(path) = self.flavor.path(node).filter(|_| node.takes_pods()) else { return };
        let leaf = path.into_iter().fold(ROOT, |parent, label| match self.search(parent, &label.1) {
            Ok(place) => self.members(parent)[place],
            Err(place) => {
                let new =
                    self.domains.insert(Domain { label: Some(label.clone()), parent, members: Vec::new() });
                self.domains[parent].members.insert(place, new);
                new
            }
        });
        let nodes = &mut self.domains[leaf].members;
        nodes.reserve_exact(usize::from(nodes.is_empty()));
        nodes.push(id);
        self.leaves.resize(self.leaves.len().max(id + 1), None);
        self.leaves[id] = Some(leaf);
    }

    pub fn remove(&mut self, id: NodeId) {
        let Some(mut domain) = self.leaves.get_mut(id).and_then(Option::take) else { return };
        self.domains[domain].members.retain(|node| *node != id);
        while domain != ROOT && self.members(domain).is_empty() {
            let (emptied, parent) = (domain, self.domains.remove(domain).parent);
            self.domains[parent].members.retain(|child| *child != emptied);
            domain = parent;
        }
    }

    pub fn members(&self, domain: DomainId) -> &[usize] {
        &self.domains[domain].members
    }

    pub fn leaf_of(&self, node: NodeId) -> Option<DomainId> {
        *self.leaves.get(node)?
    }

    /// One more than the greatest [`DomainId`] can be.
    pub fn capacity(&self) -> usize {
        self.domains.capacity()
    }

    /// The domain with these values, widest first.
    pub fn find<'a>(&self, values: impl Iterator<Item = &'a str>) -> Option<DomainId> {
        let mut values = values.take(self.flavor.levels.len());
        values.try_fold(ROOT, |parent, value| Some(self.members(parent)[self.search(parent, value).ok()?]))
    }

    /// The nodes of the leaf with this name.
    pub fn pool(&self, name: &str) -> &[NodeId] {
        let is_leaf = name.split(BETWEEN_LEVELS).count() == self.flavor.levels.len();
        self.find(name.split(BETWEEN_LEVELS)).filter(|_| is_leaf).map_or(&[], |leaf| self.members(leaf))
    }

    pub fn value(&self, domain: DomainId) -> &str {
        self.domains[domain].label.as_ref().map_or("", |label| &label.1)
    }

    /// Its values at all levels down to its own.
    pub fn name(&self, domain: DomainId) -> String {
        let path = std::iter::successors(Some(domain), |id| Some(self.domains[*id].parent));
        let mut values = Vec::from_iter(path.take_while(|id| *id != ROOT).map(|id| self.value(id)));
        values.reverse();
        values.join(BETWEEN_LEVELS)
    }

    fn search(&self, parent: DomainId, value: &str) -> Result<usize, usize> {
        self.members(parent).binary_search_by(|child| self.value(*child).cmp(value))
    }
}
