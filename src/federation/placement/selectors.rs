//! `mkhub.dev/cluster-selector` on a job, its ClusterQueue and its flavors says where people let the job run,
//! and `mkhub.dev/cluster-preference` where they would rather have it.

use crate::api::{
    ClusterQueue, LabelSelector, Meta, MultiKueueCluster, ResourceFlavor, WorkerReason, WorkloadStatus,
};
use crate::config::Dispatcher;
use crate::federation::copies::view::WorkloadView;
use crate::federation::workers::maintenance::why_closed;
use crate::quota::Reach;
use crate::store::{Context, Store};

const FLAVOR: &str = "ResourceFlavor";

/// The selectors that a worker must all match, and the preference of the job or else of its queue.
pub struct ClusterSelectors<'a> {
    store: &'a Store,
    /// Each with a description of what carries it. A malformed one lets nothing through.
    selectors: Vec<(String, Result<LabelSelector, String>)>,
    preference: Vec<LabelSelector>,
    /// What carries a preference that the dispatcher cannot follow. It lets nothing through either.
    unfollowed: Option<String>,
}

impl<'a> ClusterSelectors<'a> {
    fn new(
        Context { store, config, .. }: Context<'a>,
        job: Option<&Meta>,
        queue: Option<&ClusterQueue>,
        flavors: &[&str],
    ) -> Self {
        let flavors = flavors.iter().filter_map(|name| store.named::<ResourceFlavor>(name));
        let carriers = (job.map(|job| ("the job", job)).into_iter())
            .chain(queue.map(|queue| ("ClusterQueue", &queue.metadata)))
            .chain(flavors.map(|flavor| (FLAVOR, &flavor.metadata)));
        let describe = |kind: &str, meta: &Meta| match meta.namespace.is_empty() {
            true => format!("{kind} {}", meta.name),
            false => kind.to_owned(),
        };
        let (mut selectors, mut preference) = (Vec::new(), None);
        for (kind, meta) in carriers {
            selectors
                .extend(meta.cluster_selector().transpose().map(|selector| (describe(kind, meta), selector)));
            match meta.cluster_preference() {
                _ if preference.is_some() || kind == FLAVOR => {}
                Ok(tiers) => preference = tiers.map(|tiers| (describe(kind, meta), tiers)),
                Err(why) => selectors.push((describe(kind, meta), Err(why))),
            }
        }
        let (carrier, preference) = preference.unzip();
        let unfollowed = carrier.filter(|_| config.multi_kueue.dispatcher == Dispatcher::External);
        Self { store, selectors, preference: preference.unwrap_or_default(), unfollowed }
    }

    pub(super) fn of_waiting(context: Context<'a>, reach: &Reach, queue: &ClusterQueue) -> Self {
        let job = Meta {
            namespace: reach.local_queue.namespace.to_string(),
            annotations: reach
                .annotations
                .iter()
                .map(|(name, value)| (name.to_string(), value.clone()))
                .collect(),
            ..Meta::default()
        };
        Self::new(context, Some(&job), Some(queue), &[])
    }

    /// The position of the first selector of the preference that the worker matches, and whether there is one.
    /// The other workers come after all those.
    pub fn tier(&self, worker: &str) -> (usize, bool) {
        let cluster = self.store.named::<MultiKueueCluster>(worker);
        let tier = self.preference.iter().position(|tier| cluster.is_some_and(|it| it.is_selected_by(tier)));
        (tier.unwrap_or(self.preference.len()), tier.is_some())
    }

    pub fn why_outside(&self, worker: &str) -> Option<WorkerReason> {
        if let Some(carrier) = self.unfollowed.clone() {
            return Some(WorkerReason::PreferenceUnsupported { carrier });
        }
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
    pub fn why_barred(&self, worker: &str) -> Option<WorkerReason> {
        self.why_outside(worker).or_else(|| why_closed(self.store, worker))
    }
}

impl<'a> WorkloadView<'a> {
    pub fn selectors(&self, status: &WorkloadStatus) -> ClusterSelectors<'a> {
        let given = status.admission.iter().flat_map(|admission| &admission.pod_set_assignments);
        let mut flavors: Vec<_> =
            given.flat_map(|given| given.flavors.values()).map(String::as_str).collect();
        flavors.sort_unstable();
        flavors.dedup();
        ClusterSelectors::new(
            self.context,
            self.job().map(|job| &job.metadata),
            self.cluster_queue(status),
            &flavors,
        )
    }
}
