//! Keeps the scheduler's nodes in step with the store, and lines up what a change to them concerns.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::Hub;
use super::work_queue::Task;
use crate::api::{
    ClusterQueue, FreeDomains, Key, Node, Plan, Resource, ResourceFlavor, Site, Target, Time, Workload,
};
use crate::queueing::{self, ON_NODES, Ungating};
use crate::store::{self, Change, Delta};
use crate::topology::{self, NodePod};

/// Changes to nodes and to other pods are gathered for this long, and so reports lie this far apart.
const COALESCING: Duration = Duration::from_secs(1);
/// A job's pods come in a burst, and each decision reads them all.
const POD_BURST: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Topologies {
    /// A flavor, a Topology or a ClusterQueue has changed.
    is_outdated: bool,
    /// The flavors in which this cluster places pods, each with the ClusterQueue that reports it.
    reporters: BTreeMap<String, String>,
    /// By ClusterQueue.
    reports: BTreeMap<String, FreeDomains>,
    changed_hosts: BTreeSet<String>,
    /// Nodes or other pods have changed since the waiting Workloads were last retried.
    has_news: bool,
}

impl Topologies {
    pub fn outdate(&mut self) {
        self.is_outdated = true;
    }

    /// `None` until the first one is ready, so that a new leader leaves the last leader's in place.
    pub fn report_of(&self, cluster_queue: &str) -> Option<FreeDomains> {
        let has_none = || self.reporters.values().all(|it| it != cluster_queue).then(FreeDomains::default);
        self.reports.get(cluster_queue).cloned().or_else(has_none)
    }
}

impl Task {
    /// Stands for all nodes.
    pub fn nodes() -> Self {
        Self::new(Resource::NODE, &Key::default())
    }

    /// Stands for the pods of one Workload.
    pub fn pods_of(workload: &Key) -> Self {
        Self::new(Resource::NODE_POD, workload)
    }
}

impl Hub {
    /// Nodes and pods are watched only while this cluster places pods, or has placed some.
    pub(super) fn follow_topologies(&mut self, now: Time) {
        if std::mem::take(&mut self.topologies.is_outdated) && self.local.config().is_queueing {
            self.refresh_flavors(now);
        }
        let has_placed = self.workloads.scheduler().nodes().footprints().next().is_some();
        let is_needed = !self.topologies.reporters.is_empty() || has_placed;
        if is_needed == self.local.is_watching(Resource::NODE) {
            return;
        }
        for resource in ON_NODES {
            self.observe(
                &Site::Local,
                resource,
                Change::Listed { objects: Vec::new(), version: String::new() },
                now,
            );
            *self.local.store_mut().table(resource) = Default::default();
        }
        self.local.watch_nodes(is_needed);
    }

    pub(super) fn absorb_node(&mut self, delta: &Delta, now: Time) {
        let node = delta.new.as_ref().and_then(store::shared::<Node>);
        if self.workloads.nodes_mut().set_node(&delta.key.name, node) {
            let hosts = delta.both::<Node>().into_iter().filter_map(|node| node?.host());
            self.topologies.changed_hosts.extend(hosts.map(str::to_owned));
            self.note_node_news(now);
        }
    }

    pub(super) fn absorb_node_pod(&mut self, delta: &Delta, now: Time) {
        if self.workloads.nodes_mut().set_pod(&delta.key, delta.new.as_ref().and_then(store::shared)) {
            self.note_node_news(now);
        }
        let owners = delta.both::<NodePod>().into_iter().filter_map(|pod| pod?.queued.as_ref());
        for workload in owners.flat_map(|it| self.workloads.scheduler().nodes().placed_as(&it.workload)) {
            self.work.at(Task::pods_of(workload), now + POD_BURST);
        }
    }

    /// For a Workload that the scheduler has just been told of, and that held room on nodes before if `had_room`.
    pub(super) fn follow_footprint(&mut self, workload: &Key, had_room: bool, now: Time) {
        let has_room = self.workloads.scheduler().nodes().footprint(workload).is_some();
        if has_room {
            self.work.at(Task::pods_of(workload), now + POD_BURST);
        }
        if has_room || had_room {
            self.work.at(Task::nodes(), now + COALESCING);
        }
    }

    pub(super) fn reconcile_nodes(&mut self) {
        if std::mem::take(&mut self.topologies.has_news) {
            self.workloads.note_nodes();
        }
        let (nodes, store) = (self.workloads.scheduler().nodes(), self.local.store());
        let changed = std::mem::take(&mut self.topologies.changed_hosts);
        for (key, footprint) in nodes.footprints().filter(|_| !changed.is_empty()) {
            if footprint.parts.iter().flat_map(|part| &part.leaves).any(|(host, _)| changed.contains(&**host))
            {
                self.work.now(Task::workload(key));
                self.work.now(Task::pods_of(key));
            }
        }
        let mut reports = BTreeMap::<_, FreeDomains>::new();
        for (flavor, queue) in &self.topologies.reporters {
            let Some(queue) = store.named::<ClusterQueue>(queue) else { continue };
            let mut groups = queue.spec.resource_groups.iter();
            let group = groups.find(|group| group.flavors.iter().any(|it| it.name == *flavor));
            let is_seen = ON_NODES.iter().all(|it| store.why_unserved(*it).is_none());
            let report = group
                .filter(|_| is_seen)
                .and_then(|it| topology::report(nodes, flavor, &it.covered_resources));
            reports
                .entry(queue.metadata.name.clone())
                .or_default()
                .0
                .extend(report.map(|it| (flavor.clone(), it)));
        }
        let earlier = std::mem::replace(&mut self.topologies.reports, reports);
        for name in earlier.keys().chain(self.topologies.reports.keys()) {
            if earlier.get(name) != self.topologies.reports.get(name) {
                self.work.now(Task::new(Resource::CLUSTER_QUEUE, &Key::global(name)));
            }
        }
    }

    pub(super) fn reconcile_pods_of(&mut self, key: &Key, now: Time, plan: &mut Plan) {
        let (context, nodes) = (self.local.context(now), self.workloads.scheduler().nodes());
        let Some(workload) = context.store.get::<Workload>(key) else { return };
        let mut pods = nodes.pods_of(&workload.key_for_pods()).filter(|pod| pod.placement_gate().is_some());
        // Each reply brings this task back.
        if pods.any(|pod| {
            !self.in_flight.is_settled(&Target::local(Resource::NODE_POD, pod.metadata.key()), now, plan)
        }) {
            return;
        }
        if (Ungating { context, nodes, workload }).run(plan) {
            self.work.now(Task::workload(key));
        }
    }

    fn note_node_news(&mut self, now: Time) {
        self.topologies.has_news = true;
        self.work.at(Task::nodes(), now + COALESCING);
    }

    fn refresh_flavors(&mut self, now: Time) {
        let context = self.local.context(now);
        let flavors = context.store.all::<ResourceFlavor>();
        let mut wanted = BTreeMap::from_iter(
            flavors.filter_map(|it| Some((it.metadata.name.clone(), queueing::flavor_nodes(context, it)?))),
        );
        // A flavor that only leads to workers needs no nodes here.
        let mut reporters = BTreeMap::new();
        for queue in
            context.store.all::<ClusterQueue>().filter(|_| !wanted.is_empty()).map(|it| &it.metadata.name)
        {
            for flavor in
                self.queues.state(queue).iter().filter(|it| !it.is_federated).flat_map(|it| &it.with_topology)
            {
                reporters.entry(flavor.clone()).or_insert_with(|| queue.clone());
            }
        }
        reporters.retain(|flavor, _| wanted.contains_key(flavor));
        let nodes = self.workloads.nodes_mut();
        let names = BTreeSet::from_iter(nodes.flavors().map(str::to_owned).chain(wanted.keys().cloned()));
        let changes = names.iter().filter(|name| nodes.set_flavor(name, wanted.remove(*name))).count();
        if changes > 0 || !(reporters.is_empty() && self.topologies.reporters.is_empty()) {
            self.topologies.reporters = reporters;
            self.topologies.has_news = true;
            self.work.now(Task::nodes());
        }
    }
}
