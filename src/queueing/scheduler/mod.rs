//! Decides which pending Workloads get quota, on which flavors, and at whose expense.
//!
//! The scheduler is told of every change and keeps its own indexes. [`Scheduler::schedule`] then
//! runs rounds in the cohort trees that the changes concern. A round takes the head, the Workload whose turn
//! it is, from each [`pending_queue`]. [`nomination`] finds flavors and victims for each head, and [`round`]
//! serves them in [`order`]. On a manager, [`fleet`] adds the worker to that decision, and
//! elsewhere [`places`] adds the nodes.

mod assignment;
mod cohorts;
mod fleet;
mod history;
mod nomination;
mod order;
mod pending_queue;
mod places;
mod planner;
mod policy;
mod preemption;
mod reservation;
mod round;
mod saturation;
mod schedule;
#[cfg(test)]
pub mod tests;
mod tournament;
mod workloads;

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

pub use self::fleet::FleetView;
#[cfg(test)]
pub use self::fleet::NoWorkers;
use self::history::PreemptionHistory;
use self::pending_queue::PendingQueue;
use self::places::Places;
use self::planner::{RequeueCause, RoundPlanner};
use self::policy::QueuePolicy;
use self::reservation::{Reservation, VictimOrder};
use self::workloads::WorkloadLocation;
use crate::api::{
    Admission, ClusterQueue, Cohort, Key, PendingReason, PreemptionReason, ResourceFlavor,
    ResourceFlavorSpec, Shortage, Time, WorkerChoice,
};
use crate::config::{Config, FairSharing};
use crate::quota::{Demand, FlavorResources, NodeId, NodeKind, NodeSpec, Share, Tree, Usage};
use crate::topology::{Footprint, Need, PlacedPods};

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
    /// It has been given a worker, and may run there.
    pub is_placed: bool,
    pub footprint: Option<Arc<Footprint>>,
    /// The pods that are due for a delayed placement.
    pub unplaced: Vec<Need>,
}

/// The scheduler takes its own verdicts as fact until a setter for that Workload says otherwise.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Reserve {
        key: Key,
        admission: Admission,
        /// The worker whose room has been claimed for it.
        choice: Option<WorkerChoice>,
    },
    /// How a delayed placement has gone. A failure is given only when it differs from the last.
    Place { key: Key, places: Result<Vec<PlacedPods>, Shortage> },
    /// The workers that are to hold an offer of this pending Workload, or to pass its trial, have changed.
    Offer { key: Key },
    /// The victim counts as evicted, and holds its quota until it is pending or removed.
    Preempt { victim: Key, preemptor: Key, reason: PreemptionReason },
    /// Given only when the reason differs from the last one for this pending Workload.
    Wait { key: Key, reason: Arc<PendingReason> },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueMode {
    /// An inactive queue lends and holds quota as usual, but no verdict concerns its Workloads.
    /// The same goes for a queue that is missing or beneath a cycle of cohorts.
    pub active: bool,
    /// A MultiKueue queue on a manager, which leaves topology to the workers.
    pub federated: bool,
    /// The flavors whose nodes are provisioned after the reservation, so that placement has to wait.
    pub provisioned: Vec<String>,
}

/// Every setter may be called in any order and any number of times. No result depends on the
/// order of a hash map.
pub struct Scheduler {
    fair_sharing: Option<FairSharing>,
    ignore_undeclared: bool,
    heeds_topology: bool,
    flavor_resources: FlavorResources,
    tree: Tree,
    flavors: HashMap<String, ResourceFlavorSpec>,
    queues: HashMap<NodeId, Queue>,
    locations: HashMap<Key, WorkloadLocation>,
    planner: RoundPlanner,
    history: PreemptionHistory,
    places: Places,
}

/// One ClusterQueue's Workloads. Kept for as long as the ClusterQueue exists or a Workload names it.
#[derive(Default)]
struct Queue {
    /// `None` while the ClusterQueue does not exist.
    policy: Option<QueuePolicy>,
    pending_queue: PendingQueue,
    reservations: BTreeMap<VictimOrder, Arc<Reservation>>,
}

impl Queue {
    fn active_policy(&self) -> Option<&QueuePolicy> {
        self.policy.as_ref().filter(|policy| policy.mode.active)
    }
}

impl Scheduler {
    pub fn new(config: &Config) -> Self {
        Scheduler {
            fair_sharing: config.fair_sharing.clone(),
            ignore_undeclared: config.resources.ignore_undeclared,
            heeds_topology: config.gates.topology,
            flavor_resources: FlavorResources::default(),
            tree: Tree::default(),
            flavors: HashMap::default(),
            queues: HashMap::default(),
            locations: HashMap::default(),
            planner: RoundPlanner::default(),
            history: PreemptionHistory::default(),
            places: Places::default(),
        }
    }

    pub fn set_cluster_queue(&mut self, queue: &ClusterQueue, mode: QueueMode) {
        let id = self.tree.hold(NodeKind::Queue, &queue.metadata.name);
        let spec = &queue.spec;
        let node = NodeSpec::new(
            &spec.cohort_name,
            &spec.resource_groups,
            spec.fair_sharing,
            &mut self.flavor_resources,
        );
        self.configure(id, node);
        let policy = QueuePolicy::new(spec, mode, &mut self.flavor_resources);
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
        let node = NodeSpec::new(
            &spec.parent_name,
            &spec.resource_groups,
            spec.fair_sharing,
            &mut self.flavor_resources,
        );
        self.configure(id, node);
    }

    pub fn remove_cohort(&mut self, name: &str) {
        let Some(id) = self.tree.find(NodeKind::Cohort, name) else { return };
        self.configure(id, NodeSpec::default());
        self.tree.let_go(id);
    }

    pub fn set_flavor(&mut self, flavor: &ResourceFlavor) {
        let mut spec = flavor.spec.clone();
        spec.topology_name.take_if(|_| !self.heeds_topology);
        if self.flavors.get(&flavor.metadata.name) != Some(&spec) {
            self.flavors.insert(flavor.metadata.name.clone(), spec);
            self.planner.note_everywhere();
        }
    }

    pub fn remove_flavor(&mut self, name: &str) {
        if self.flavors.remove(name).is_some() {
            self.planner.note_everywhere();
        }
    }

    /// The cohorts of the cycle above this queue, each followed by its parent.
    pub fn cohort_cycle(&self, cluster_queue: &str) -> Option<Vec<String>> {
        self.tree.cycle_above(self.tree.find(NodeKind::Queue, cluster_queue)?)
    }

    /// The Workloads that wait for the queue's quota, first to last.
    pub fn line(&self, cluster_queue: &str) -> Vec<&Key> {
        let queue = self.tree.find(NodeKind::Queue, cluster_queue).and_then(|id| self.queues.get(&id));
        queue.map(|queue| queue.pending_queue.in_order()).unwrap_or_default()
    }

    /// The queue's `weightedShare`, under fair sharing.
    pub fn queue_share(&self, name: &str) -> Option<i64> {
        self.share(NodeKind::Queue, name, Share::rounded)
    }

    pub fn cohort_share(&self, name: &str) -> Option<i64> {
        self.share(NodeKind::Cohort, name, Share::rounded)
    }

    pub fn share<T: Default>(&self, kind: NodeKind, name: &str, shown: fn(Share) -> T) -> Option<T> {
        self.fair_sharing.as_ref()?;
        let id = self.tree.find(kind, name)?;
        // Beneath a cycle a share would depend on which of its links came last.
        Some(if self.tree.is_under_cycle(id) { T::default() } else { shown(self.tree.view().share(id)) })
    }

    fn configure(&mut self, id: NodeId, spec: NodeSpec) {
        for root in self.tree.configure(id, spec) {
            self.note_reconfigured(root);
        }
    }

    fn set_policy(&mut self, id: NodeId, policy: Option<QueuePolicy>) {
        let queue = self.queues.entry(id).or_default();
        if queue.policy != policy {
            queue.pending_queue.set_strict(policy.as_ref().is_some_and(|policy| policy.strict));
            queue.policy = policy;
            self.note_reconfigured(self.tree.root(id));
        }
    }

    fn note_reconfigured(&mut self, root: NodeId) {
        self.planner.note(root, RequeueCause::Reconfigured);
        self.history.clear(root);
    }

    fn forget_if_unused(&mut self, id: NodeId) {
        let unused = |queue: &Queue| {
            queue.policy.is_none() && queue.pending_queue.is_empty() && queue.reservations.is_empty()
        };
        if self.queues.get(&id).is_some_and(unused) {
            self.queues.remove(&id);
            self.note_reconfigured(id);
            self.tree.let_go(id);
        }
    }
}
