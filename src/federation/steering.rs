//! The annotations by which people decide where a job may run.

use super::check::worker_list;
use super::memory::DispatchState;
use super::view::WorkloadView;
use crate::api::{
    AdmissionCheck, ClusterQueue, LabelSelector, Meta, MultiKueueCluster, MultiKueueConfig, ResourceFlavor,
    WorkloadStatus, keys, quoted,
};
use crate::store::Store;

/// The selectors that a worker must all match.
pub(super) struct ClusterSelectors<'a> {
    store: &'a Store,
    /// Each with a description of what carries it. A malformed one lets nothing through.
    selectors: Vec<(String, Result<LabelSelector, String>)>,
}

impl<'a> ClusterSelectors<'a> {
    fn new(store: &'a Store, job: Option<&Meta>, queue: Option<&ClusterQueue>, flavors: &[&str]) -> Self {
        let flavors = flavors.iter().filter_map(|name| store.named::<ResourceFlavor>(name));
        let carriers = (job.map(|job| ("the job", job)).into_iter())
            .chain(queue.map(|queue| ("ClusterQueue", &queue.metadata)))
            .chain(flavors.map(|flavor| ("ResourceFlavor", &flavor.metadata)));
        let read = |(kind, meta): (&str, &Meta)| {
            let selector = meta.cluster_selector().transpose()?;
            let is_job = !meta.namespace.is_empty();
            Some((if is_job { kind.to_owned() } else { format!("{kind} {}", meta.name) }, selector))
        };
        Self { store, selectors: carriers.filter_map(read).collect() }
    }

    pub(super) fn why_outside(&self, worker: &str) -> Option<String> {
        self.selectors.iter().find_map(|(carrier, selector)| {
            let labels = &self.store.named::<MultiKueueCluster>(worker)?.metadata.labels;
            match selector {
                Ok(selector) if selector.matches(labels) => None,
                Ok(_) => Some(format!("does not match the cluster-selector of {carrier}")),
                Err(why) => Some(format!("is ruled out by {carrier}, which has a malformed {}", quoted(why))),
            }
        })
    }

    /// Why the worker may get no new work of this job.
    pub(super) fn why_barred(&self, worker: &str) -> Option<String> {
        self.why_outside(worker).or_else(|| why_closed(self.store, worker))
    }
}

impl<'a> WorkloadView<'a> {
    pub(super) fn selectors(&self, status: &WorkloadStatus) -> ClusterSelectors<'a> {
        let store = self.context.store;
        let given = status.admission.iter().flat_map(|admission| &admission.pod_set_assignments);
        let mut flavors: Vec<_> =
            given.flat_map(|given| given.flavors.values()).map(String::as_str).collect();
        flavors.sort_unstable();
        flavors.dedup();
        let queue = status.cluster_queue().and_then(|name| store.named(name));
        ClusterSelectors::new(store, self.job().map(|job| &job.metadata), queue, &flavors)
    }

    /// The listed workers that people let the job go to, in order.
    pub(super) fn allowed(&self, status: &WorkloadStatus) -> Vec<&'a String> {
        let selectors = self.selectors(status);
        self.listed(status).iter().filter(|name| selectors.why_barred(name).is_none()).collect()
    }

    /// Those of them that could be sent a copy now.
    pub(super) fn usable(&self, memory: &DispatchState, status: &WorkloadStatus) -> Vec<&'a String> {
        self.allowed(status).into_iter().filter(|name| self.is_usable(memory, name)).collect()
    }

    pub(super) fn is_usable(&self, memory: &DispatchState, worker: &str) -> bool {
        self.is_up(worker) && memory.shun_of(worker, self.context.now).is_none() && !self.is_blocked(worker)
    }
}

/// Why the worker gets no new work from anyone.
pub(super) fn why_closed(store: &Store, worker: &str) -> Option<String> {
    why_drained(store, worker).or_else(|| marked(store, worker, keys::CORDON, "is cordoned"))
}

pub(super) fn why_drained(store: &Store, worker: &str) -> Option<String> {
    marked(store, worker, keys::OUT_OF_SERVICE, "is out of service")
        .or_else(|| marked(store, worker, keys::DRAIN, "is being drained"))
}

/// What a person runs to say that nothing runs there.
pub fn release_command(worker: &str) -> String {
    format!("mkhub drain {worker} --out-of-service")
}

/// Whether a person has said that nothing runs there.
pub(super) fn is_out_of_service(store: &Store, worker: &str) -> bool {
    let cluster = store.named::<MultiKueueCluster>(worker);
    cluster.is_some_and(|cluster| cluster.metadata.annotation(keys::OUT_OF_SERVICE).is_some())
}

fn marked(store: &Store, worker: &str, annotation: &str, state: &str) -> Option<String> {
    let reason = store.named::<MultiKueueCluster>(worker)?.metadata.annotation(annotation)?;
    Some(if reason.is_empty() { state.to_owned() } else { format!("{state}: {}", quoted(reason)) })
}

/// The list of the queue's MultiKueue check. `None` without such a check.
pub(super) fn list_of<'a>(
    store: &'a Store,
    queue: &ClusterQueue,
) -> Option<Result<&'a MultiKueueConfig, String>> {
    let mut checks = queue.check_rules().iter().filter_map(|rule| store.named::<AdmissionCheck>(&rule.name));
    checks.find(|check| check.spec.controller_name == keys::MULTIKUEUE).map(|check| worker_list(store, check))
}

/// The queue's flavors whose selector would leave the job no worker, so that it is charged to another.
pub fn flavors_out_of_reach(store: &Store, queue: &ClusterQueue, job: Option<&Meta>) -> Vec<String> {
    let has_selector = |name: &&String| {
        store
            .named::<ResourceFlavor>(name)
            .is_some_and(|it| it.metadata.annotation(keys::CLUSTER_SELECTOR).is_some())
    };
    let leaves_no_worker = |name: &&String| {
        let selectors = ClusterSelectors::new(store, job, Some(queue), &[name]);
        let list = list_of(store, queue).and_then(Result::ok);
        list.is_some_and(|list| {
            let mut known =
                list.spec.clusters.iter().filter(|name| store.named::<MultiKueueCluster>(name).is_some());
            known.all(|worker| selectors.why_outside(worker).is_some())
        })
    };
    queue
        .flavors()
        .map(|flavor| &flavor.name)
        .filter(has_selector)
        .filter(leaves_no_worker)
        .cloned()
        .collect()
}
