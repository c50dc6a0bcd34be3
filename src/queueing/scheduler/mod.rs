//! Decides which pending Workloads get quota, on which flavors, and at whose expense.
//!
//! The scheduler is told of every change and keeps its own indexes. [`Scheduler::schedule`] then
//! runs rounds in the cohort trees that the changes concern. A round takes one head from each
//! queue's [`line`], [`nomination`] finds flavors and victims for each, and [`round`] serves them
//! in [`order`].

mod agenda;
mod assignment;
mod bracket;
mod cohorts;
mod history;
mod holder;
mod line;
mod nomination;
mod obstacle;
mod order;
mod policy;
mod preemption;
mod round;
mod saturation;
mod schedule;
#[cfg(test)]
mod tests;
mod workloads;

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use self::agenda::{Agenda, Change};
use self::history::History;
use self::holder::{Holder, VictimOrder};
use self::line::Line;
use self::policy::Policy;
use self::workloads::Place;
use crate::api::{Admission, ClusterQueue, Cohort, Key, ResourceFlavor, ResourceFlavorSpec, Time};
use crate::config::{Config, FairSharing};
use crate::quota::{Demand, NodeId, NodeKind, NodeSpec, Slots, Tree, Usage};

/// A Workload that may be given quota.
#[derive(Clone, Debug, PartialEq)]
pub struct Pending {
    pub key: Key,
    pub uid: String,
    pub cluster_queue: String,
    pub priority: i32,
    /// Its place in the queue among equal priorities.
    pub timestamp: Time,
    pub demand: Demand,
}

/// A Workload that holds quota.
#[derive(Clone, Debug, PartialEq)]
pub struct Reserved {
    pub key: Key,
    pub uid: String,
    pub cluster_queue: String,
    pub priority: i32,
    pub timestamp: Time,
    pub reserved_at: Time,
    pub usage: Usage,
    pub evicted: bool,
}

/// The scheduler takes its own verdicts as fact until a setter for that Workload says otherwise.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Reserve {
        key: Key,
        admission: Admission,
    },
    /// The victim counts as evicted, and holds its quota until it is pending or removed.
    Preempt {
        victim: Key,
        preemptor: Key,
        reason: &'static str,
    },
    /// Given only when the message differs from the last one for this pending Workload.
    Wait {
        key: Key,
        message: Arc<str>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct QueueMode {
    /// An inactive queue lends and holds quota as usual, but no verdict concerns its Workloads.
    /// The same goes for a queue that is missing or beneath a cycle of cohorts.
    pub active: bool,
    /// A MultiKueue queue on a manager, which leaves topology to the workers.
    pub federated: bool,
}

/// Every setter may be called in any order and any number of times. No result depends on the
/// order of a hash map.
pub struct Scheduler {
    fair_sharing: Option<FairSharing>,
    ignore_undeclared: bool,
    slots: Slots,
    tree: Tree,
    flavors: HashMap<String, ResourceFlavorSpec>,
    queues: HashMap<NodeId, Queue>,
    places: HashMap<Key, Place>,
    agenda: Agenda,
    history: History,
}

/// Kept for as long as the ClusterQueue exists or a Workload names it.
#[derive(Default)]
struct Queue {
    /// Absent while the ClusterQueue is.
    policy: Option<Policy>,
    line: Line,
    holders: BTreeMap<VictimOrder, Arc<Holder>>,
}

impl Queue {
    fn active_policy(&self) -> Option<&Policy> {
        self.policy.as_ref().filter(|policy| policy.mode.active)
    }
}

impl Scheduler {
    pub fn new(config: &Config) -> Self {
        Scheduler {
            fair_sharing: config.fair_sharing.clone(),
            ignore_undeclared: config.resources.ignore_undeclared,
            slots: Slots::default(),
            tree: Tree::default(),
            flavors: HashMap::default(),
            queues: HashMap::default(),
            places: HashMap::default(),
            agenda: Agenda::default(),
            history: History::default(),
        }
    }

    pub fn set_cluster_queue(&mut self, queue: &ClusterQueue, mode: QueueMode) {
        let id = self.tree.hold(NodeKind::Queue, &queue.metadata.name);
        let spec = &queue.spec;
        let node =
            NodeSpec::new(&spec.cohort_name, &spec.resource_groups, spec.fair_sharing, &mut self.slots);
        self.configure(id, node);
        let policy = Policy::new(spec, mode, &mut self.slots);
        self.set_policy(id, Some(policy));
    }

    pub fn remove_cluster_queue(&mut self, name: &str) {
        let Some(id) = self.tree.find(NodeKind::Queue, name) else { return };
        self.configure(id, NodeSpec::default());
        self.set_policy(id, None);
        self.forget_if_unused(id);
    }

    pub fn set_cohort(&mut self, cohort: &Cohort) {
        let id = self.tree.hold(NodeKind::Cohort, &cohort.metadata.name);
        let spec = &cohort.spec;
        let node =
            NodeSpec::new(&spec.parent_name, &spec.resource_groups, spec.fair_sharing, &mut self.slots);
        self.configure(id, node);
    }

    pub fn remove_cohort(&mut self, name: &str) {
        let Some(id) = self.tree.find(NodeKind::Cohort, name) else { return };
        self.configure(id, NodeSpec::default());
        self.tree.let_go(id);
    }

    pub fn set_flavor(&mut self, flavor: &ResourceFlavor) {
        if self.flavors.get(&flavor.metadata.name) != Some(&flavor.spec) {
            self.flavors.insert(flavor.metadata.name.clone(), flavor.spec.clone());
            self.agenda.note_everywhere();
        }
    }

    pub fn remove_flavor(&mut self, name: &str) {
        if self.flavors.remove(name).is_some() {
            self.agenda.note_everywhere();
        }
    }

    /// The cohorts of the cycle above this queue, each followed by its parent.
    pub fn cohort_cycle(&self, cluster_queue: &str) -> Option<Vec<String>> {
        self.tree.cycle_above(self.tree.find(NodeKind::Queue, cluster_queue)?)
    }

    /// The queue's `weightedShare`, under fair sharing.
    pub fn queue_share(&self, name: &str) -> Option<i64> {
        self.share(NodeKind::Queue, name)
    }

    pub fn cohort_share(&self, name: &str) -> Option<i64> {
        self.share(NodeKind::Cohort, name)
    }

    fn share(&self, kind: NodeKind, name: &str) -> Option<i64> {
        self.fair_sharing.as_ref()?;
        let id = self.tree.find(kind, name)?;
        // Beneath a cycle a share would depend on which of its links came last.
        Some(if self.tree.is_under_cycle(id) { 0 } else { self.tree.view().share(id).rounded() })
    }

    fn configure(&mut self, id: NodeId, spec: NodeSpec) {
        for root in self.tree.configure(id, spec) {
            self.note_reconfigured(root);
        }
    }

    fn set_policy(&mut self, id: NodeId, policy: Option<Policy>) {
        let queue = self.queues.entry(id).or_default();
        if queue.policy != policy {
            queue.line.set_strict(policy.as_ref().is_some_and(|policy| policy.strict));
            queue.policy = policy;
            self.note_reconfigured(self.tree.root(id));
        }
    }

    fn note_reconfigured(&mut self, root: NodeId) {
        self.agenda.note(root, Change::Reconfigured);
        self.history.clear(root);
    }

    fn forget_if_unused(&mut self, id: NodeId) {
        let unused =
            |queue: &Queue| queue.policy.is_none() && queue.line.is_empty() && queue.holders.is_empty();
        if self.queues.get(&id).is_some_and(unused) {
            self.queues.remove(&id);
            self.note_reconfigured(id);
            self.tree.let_go(id);
        }
    }
}
