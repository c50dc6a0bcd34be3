//! Which workers each of the manager's ClusterQueues leads to, and what the hub has stored about them.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use crate::api::{
    AdmissionCheck, ClusterQueue, FlavorQuotas, Key, Meta, MultiKueueCluster, MultiKueueConfig,
    QueueCapacity, Resource, ResourceFlavor, ResourceGroup, WorkerCapacity, keys,
};
use crate::quota::WorkerFlavor;
use crate::store::Store;

/// What has to be in the store, besides the queues and the MultiKueueClusters.
pub const ROUTING_KINDS: [Resource; 3] = [Resource::CHECK, Resource::WORKER_LIST, Resource::FLAVOR];

/// By the name of the manager's queue. One without a MultiKueue check is left out.
pub type Routes<'a> = BTreeMap<&'a str, Vec<Route<'a>>>;

/// From one ClusterQueue of the manager to one worker that its check lists.
pub struct Route<'a> {
    pub worker: Rc<KnownWorker<'a>>,
    /// Whether the queue's cluster selector lets the worker through.
    pub is_selected: bool,
    /// For each resource that the queue covers, the flavors whose cluster selector does.
    pub ours: BTreeMap<&'a str, Vec<&'a ResourceFlavor>>,
}

pub struct KnownWorker<'a> {
    pub cluster: &'a MultiKueueCluster,
    pub capacity: WorkerCapacity,
    flavors: HashMap<String, ResourceFlavor>,
    queues: HashMap<String, Rc<WorkerQueue>>,
    by_local_queue: HashMap<String, Rc<WorkerQueue>>,
    /// For when only the flavors are known: one queue that has them all.
    any_queue: Option<Rc<WorkerQueue>>,
}

pub struct WorkerQueue {
    pub name: String,
    pub quota: QueueCapacity,
    /// It has only the names of the flavors, which is all that matching them needs.
    outline: ClusterQueue,
}

/// Where a LocalQueue of the manager leads on a worker.
pub enum Destination<'w> {
    Queue(&'w WorkerQueue),
    Missing,
    Unknown,
}

/// `None` if the store lacks one of [`ROUTING_KINDS`].
pub fn routes(store: &Store) -> Option<Routes<'_>> {
    if !ROUTING_KINDS.iter().all(|kind| store.is_listed(*kind) && store.why_unserved(*kind).is_none()) {
        return None;
    }
    let workers: HashMap<_, _> = store
        .all::<MultiKueueCluster>()
        .map(|cluster| (&cluster.metadata.name, Rc::new(KnownWorker::new(cluster))))
        .collect();
    let of_queue = |queue| {
        let listed = list_of(store, queue)?.spec.clusters.iter().filter_map(|name| workers.get(name));
        Some((queue.metadata.name.as_str(), listed.map(|worker| Route::new(store, queue, worker)).collect()))
    };
    Some(store.all().filter_map(of_queue).collect())
}

fn list_of<'a>(store: &'a Store, queue: &ClusterQueue) -> Option<&'a MultiKueueConfig> {
    let mut checks = queue.check_rules().iter().filter_map(|rule| store.named::<AdmissionCheck>(&rule.name));
    let check = checks.find(|check| check.spec.controller_name == keys::MULTIKUEUE)?;
    store.named(&check.spec.parameters.as_ref()?.name)
}

/// A malformed selector lets nothing through.
fn lets_through(carrier: &Meta, cluster: &MultiKueueCluster) -> bool {
    carrier.cluster_selector().is_ok_and(|selector| selector.is_none_or(|it| cluster.is_selected_by(&it)))
}

impl<'a> Route<'a> {
    fn new(store: &'a Store, queue: &'a ClusterQueue, worker: &Rc<KnownWorker<'a>>) -> Self {
        let mut ours = BTreeMap::new();
        for group in &queue.spec.resource_groups {
            let flavors = group.flavors.iter().filter_map(|it| store.named::<ResourceFlavor>(&it.name));
            let flavors = Vec::from_iter(flavors.filter(|it| lets_through(&it.metadata, worker.cluster)));
            ours.extend(group.covered_resources.iter().map(|name| (name.as_str(), flavors.clone())));
        }
        Self { worker: worker.clone(), is_selected: lets_through(&queue.metadata, worker.cluster), ours }
    }

    /// The manager's flavors to which `resource` may be charged if the worker gives it in its flavor `theirs`.
    pub fn charged_to(&self, resource: &str, queue: &WorkerQueue, theirs: &str) -> Vec<&'a ResourceFlavor> {
        let flavor = self.worker.flavor(theirs);
        let theirs = WorkerFlavor { name: theirs, flavor, queue: Some(&queue.outline) };
        self.ours.get(resource).map(|ours| theirs.charged_to(ours)).unwrap_or_default()
    }
}

impl<'a> KnownWorker<'a> {
    fn new(cluster: &'a MultiKueueCluster) -> Self {
        let capacity = WorkerCapacity::of(cluster);
        let flavors = capacity.flavors.iter().flatten().filter_map(|(name, flavor)| {
            Some((name.clone(), ResourceFlavor { spec: flavor.spec.clone()?, ..ResourceFlavor::default() }))
        });
        let queues = capacity.queues.iter().flatten();
        let queues: HashMap<_, _> =
            queues.map(|(name, quota)| (name.clone(), WorkerQueue::new(name, quota.clone()))).collect();
        let by_local_queue = queues
            .values()
            .flat_map(|queue| queue.quota.local_queues.iter().map(|local| (local.clone(), queue.clone())));
        let any_queue = capacity.flavors.as_ref().filter(|_| capacity.queues.is_none()).map(|flavors| {
            let nominal = flavors.iter().map(|(name, it)| (name.clone(), it.nominal.clone())).collect();
            WorkerQueue::new("", QueueCapacity { nominal, in_cohort: true, ..QueueCapacity::default() })
        });
        let (flavors, by_local_queue) = (flavors.collect(), by_local_queue.collect());
        Self { cluster, capacity, flavors, queues, by_local_queue, any_queue }
    }

    pub fn name(&self) -> &'a str {
        &self.cluster.metadata.name
    }

    /// `None` where the hub cannot read it.
    pub fn flavor(&self, name: &str) -> Option<&ResourceFlavor> {
        self.flavors.get(name)
    }

    pub fn destination(&self, local_queue: &Key) -> Destination<'_> {
        // With this annotation, the hub makes a LocalQueue that is missing.
        let on_demand = || self.queues.get(self.cluster.metadata.annotation(keys::CLUSTER_QUEUE)?);
        match self.by_local_queue.get(&local_queue.to_string()).or_else(on_demand).or(self.any_queue.as_ref())
        {
            Some(queue) => Destination::Queue(queue),
            None if self.capacity.queues.is_some() => Destination::Missing,
            None => Destination::Unknown,
        }
    }

    /// No less than the most that the queue could give one job. `None` if no bound is known.
    pub fn ceiling(&self, queue: &WorkerQueue, flavor: &str, resource: &str) -> Option<i64> {
        let nominal = match queue.quota.in_cohort {
            false => queue.quota.nominal.get(flavor)?,
            true if self.capacity.has_hidden_quota => return None,
            true => &self.capacity.flavors.as_ref()?.get(flavor)?.nominal,
        };
        Some(nominal.get(resource)?.amount(resource))
    }
}

impl WorkerQueue {
    fn new(name: &str, quota: QueueCapacity) -> Rc<Self> {
        let flavors = quota.nominal.keys().map(|name| FlavorQuotas { name: name.clone(), resources: vec![] });
        let mut outline = ClusterQueue::default();
        outline.spec.resource_groups =
            vec![ResourceGroup { flavors: flavors.collect(), ..Default::default() }];
        Rc::new(Self { name: name.to_owned(), quota, outline })
    }
}
