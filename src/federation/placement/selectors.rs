//! `mkhub.dev/cluster-selector` on a job, its ClusterQueue and its flavors: where people let the job run.

use crate::api::{
    ClusterQueue, LabelSelector, Meta, MultiKueueCluster, ResourceFlavor, WorkerReason, WorkloadStatus, keys,
};
use crate::federation::copies::view::WorkloadView;
use crate::federation::workers::check::list_of;
use crate::federation::workers::maintenance::why_closed;
use crate::store::Store;

/// The selectors that a worker must all match.
pub struct ClusterSelectors<'a> {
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

    pub fn why_outside(&self, worker: &str) -> Option<WorkerReason> {
        self.selectors.iter().find_map(|(carrier, selector)| {
            let cluster = self.store.named::<MultiKueueCluster>(worker)?;
            match selector {
                Ok(selector) if cluster.is_selected_by(selector) => None,
                Ok(_) => Some(WorkerReason::SelectorMismatch { carrier: carrier.clone() }),
                Err(why) => {
                    Some(WorkerReason::MalformedSelector { carrier: carrier.clone(), why: why.clone() })
                }
            }
        })
    }

    /// Why the worker may get no new work of this job.
    pub(super) fn why_barred(&self, worker: &str) -> Option<WorkerReason> {
        self.why_outside(worker).or_else(|| why_closed(self.store, worker))
    }
}

impl<'a> WorkloadView<'a> {
    pub fn selectors(&self, status: &WorkloadStatus) -> ClusterSelectors<'a> {
        let store = self.context.store;
        let given = status.admission.iter().flat_map(|admission| &admission.pod_set_assignments);
        let mut flavors: Vec<_> =
            given.flat_map(|given| given.flavors.values()).map(String::as_str).collect();
        flavors.sort_unstable();
        flavors.dedup();
        let queue = status.cluster_queue().and_then(|name| store.named(name));
        ClusterSelectors::new(store, self.job().map(|job| &job.metadata), queue, &flavors)
    }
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
