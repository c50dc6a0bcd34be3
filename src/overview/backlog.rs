//! The jobs that wait on the manager, by the workers and flavors that they could use.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::amounts::{requests, short};
use super::job::ListedJob;
use super::prospects::Needs;
use super::routes::routes;
use super::state::JobState;
use crate::api::{ResourceList, Workload};
use crate::store::Store;

#[derive(Clone, Default, Serialize)]
pub struct Backlog {
    pub jobs: usize,
    requests: ResourceList,
}

/// By worker and flavor. Without a flavor, for the worker as a whole.
pub struct Backlogs<'a>(BTreeMap<(&'a str, Option<String>), Backlog>);

/// Whether only the lack of quota or of a worker keeps it from running.
pub fn awaits_room(workload: &Workload) -> bool {
    matches!(JobState::of(workload), JobState::Queued | JobState::Dispatching)
        && !workload.metadata.is_deleting()
}

impl Backlog {
    pub fn wanted(&self, resource: &str) -> String {
        short(resource, self.requests.get(resource).copied().unwrap_or_default())
    }
}

impl<'a> Backlogs<'a> {
    /// `None` if the store does not tell where the queues lead.
    pub fn of(store: &'a Store, jobs: &[ListedJob]) -> Option<Self> {
        let (routes, mut backlogs) = (routes(store)?, BTreeMap::<_, Backlog>::new());
        for job in jobs {
            let mut counted = BTreeSet::new();
            for part in job.parts().filter(|part| awaits_room(part)) {
                let Some(routes) = store.cluster_queue_of(part).and_then(|name| routes.get(name)) else {
                    continue;
                };
                let (needs, whole) = (Needs::of(part, store), requests([part].into_iter()));
                for (worker, flavors) in routes.iter().filter_map(|it| Some((&it.worker, needs.on(it).ok()?)))
                {
                    let by_flavor = flavors.iter().map(|(flavor, amounts)| (Some(flavor.clone()), amounts));
                    for (flavor, amounts) in by_flavor.chain([(None, &whole)]) {
                        let backlog = backlogs.entry((worker.name(), flavor.clone())).or_default();
                        backlog.jobs += usize::from(counted.insert((worker.name(), flavor)));
                        for (resource, amount) in amounts {
                            let sum = backlog.requests.entry(resource.clone()).or_default();
                            *sum = sum.saturating_add(*amount);
                        }
                    }
                }
            }
        }
        Some(Self(backlogs))
    }

    pub fn at(&self, worker: &'a str, flavor: Option<&str>) -> Backlog {
        self.0.get(&(worker, flavor.map(str::to_owned))).cloned().unwrap_or_default()
    }
}
