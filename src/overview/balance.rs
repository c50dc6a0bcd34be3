//! Whether the manager's flavors and quota match the workers'.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::amounts::short;
use super::routes::{Destination, Route, WorkerQueue, routes};
use super::wording::first_few;
use crate::api::{ClusterQueue, Cohort, FlavorQuotas, Key, LocalQueue, Quantity, keys};
use crate::quota::PODS;
use crate::store::Store;

/// Quota is far from the workers' if one is more than so many times the other.
const FAR: i128 = 2;

#[derive(Debug, PartialEq)]
pub enum Imbalance {
    /// No worker that the queue leads to has a flavor that would be charged to this one.
    Unserved {
        queue: String,
        flavor: String,
    },
    Above(Comparison),
    Below(Comparison),
}

#[derive(Debug, PartialEq)]
pub struct Comparison {
    /// Several, if they stand for the same quota on some worker.
    flavors: BTreeSet<String>,
    resource: String,
    manager: i128,
    workers: i128,
}

/// The quota of one resource in some of the manager's flavors, and the workers' that is charged to them.
#[derive(Default)]
struct Pool<'a> {
    /// By flavor.
    ours: BTreeMap<&'a str, Share>,
    /// By worker and flavor.
    theirs: BTreeMap<(&'a str, &'a str), Share>,
    /// A worker whose quota is not known may add to it.
    is_partial: bool,
}

/// What some queues of one cluster have of one flavor's resource.
#[derive(Default)]
struct Share {
    /// By queue.
    nominal: BTreeMap<String, i64>,
    /// All that the cluster has, if one of the queues can borrow. `Some(None)` if that is not known.
    with_borrowing: Option<Option<i64>>,
}

/// It says nothing that a worker whose quota the hub cannot see could make untrue.
pub fn imbalances(store: &Store) -> Vec<Imbalance> {
    let (routes, totals) = (routes(store).unwrap_or_default(), manager_totals(store));
    let mut local_queues = BTreeMap::<_, Vec<_>>::new();
    for local in store.all::<LocalQueue>() {
        local_queues.entry(local.spec.cluster_queue.as_deref()).or_default().push(local.metadata.key());
    }
    let (mut found, mut pools) = (Vec::new(), BTreeMap::<&str, Vec<Pool>>::new());
    for (name, routes) in &routes {
        let (Some(queue), Some(keys)) = (store.named::<ClusterQueue>(name), local_queues.get(&Some(*name)))
        else {
            continue;
        };
        let (reached, unknown) = destinations(routes, keys);
        // A queue that leads nowhere is reported for its missing LocalQueues, and not once for each flavor.
        if reached.is_empty() && unknown.is_empty() {
            continue;
        }
        for flavor in queue.flavors() {
            let mut is_served = flavor.resources.iter().all(|quota| quota.name == PODS);
            for quota in flavor.resources.iter().filter(|quota| quota.name != PODS) {
                let resource = quota.name.as_str();
                let mut pool = Pool::of_workers(&flavor.name, resource, &reached, &unknown);
                if pool.theirs.is_empty() && !pool.is_partial {
                    continue;
                }
                is_served = true;
                let total = totals.get(&(flavor.name.as_str(), resource)).copied();
                let share = Share {
                    nominal: [(name.to_string(), quota.nominal_quota.amount(resource))].into(),
                    with_borrowing: queue.spec.cohort_name.as_ref().map(|_| total),
                };
                pool.ours.insert(&flavor.name, share);
                pool.join(pools.entry(resource).or_default());
            }
            if !is_served {
                found.push(Imbalance::Unserved { queue: name.to_string(), flavor: flavor.name.clone() });
            }
        }
    }
    for (resource, pools) in pools {
        found.extend(pools.iter().filter_map(|pool| pool.judge(resource)));
    }
    found
}

type Reached<'a> = Vec<(&'a Route<'a>, &'a WorkerQueue)>;

/// The workers' queues that these LocalQueues lead to, and the workers where that is not known.
fn destinations<'a>(routes: &'a [Route<'a>], local_queues: &[Key]) -> (Reached<'a>, Vec<&'a Route<'a>>) {
    let (mut reached, mut unknown) = (BTreeMap::new(), BTreeMap::new());
    let in_service =
        |route: &&Route| route.worker.cluster.metadata.annotation(keys::OUT_OF_SERVICE).is_none();
    for route in routes.iter().filter(in_service) {
        for key in local_queues {
            match route.worker.destination(key) {
                Destination::Queue(queue) => {
                    reached.insert((route.worker.name(), &queue.name), (route, queue));
                }
                Destination::Unknown => {
                    unknown.insert(route.worker.name(), route);
                }
                Destination::Missing => {}
            }
        }
    }
    (reached.into_values().collect(), unknown.into_values().collect())
}

/// By flavor and resource, over all ClusterQueues and Cohorts.
fn manager_totals(store: &Store) -> BTreeMap<(&str, &str), i64> {
    let of_cohorts = store.all::<Cohort>().flat_map(|it| &it.spec.resource_groups).flat_map(|it| &it.flavors);
    let mut totals = BTreeMap::<_, i64>::new();
    for FlavorQuotas { name, resources } in store.all().flat_map(ClusterQueue::flavors).chain(of_cohorts) {
        for quota in resources {
            let total = totals.entry((name.as_str(), quota.name.as_str())).or_default();
            *total = total.saturating_add(quota.nominal_quota.amount(&quota.name));
        }
    }
    totals
}

impl<'a> Pool<'a> {
    fn of_workers(flavor: &str, resource: &str, reached: &Reached<'a>, unknown: &[&Route]) -> Self {
        let may_serve = |route: &&Route| {
            route.is_selected
                && route.ours.get(resource).into_iter().flatten().any(|it| it.metadata.name == flavor)
        };
        let mut pool = Self { is_partial: unknown.iter().any(may_serve), ..Self::default() };
        for (route, queue) in reached.iter().filter(|(route, _)| route.is_selected) {
            for (theirs, quota) in &queue.quota.nominal {
                let is_charged =
                    || route.charged_to(resource, queue, theirs).iter().any(|it| it.metadata.name == flavor);
                let Some(nominal) = quota.get(resource).filter(|_| is_charged()) else { continue };
                // Without the worker's queues, its total may belong to others.
                let own = if route.worker.capacity.queues.is_some() { nominal.amount(resource) } else { 0 };
                pool.theirs.entry((route.worker.name(), theirs)).or_default().merge(Share {
                    nominal: [(queue.name.clone(), own)].into(),
                    with_borrowing: queue
                        .quota
                        .in_cohort
                        .then(|| route.worker.ceiling(queue, theirs, resource)),
                });
            }
        }
        pool
    }

    /// Merges with those that share a flavor on either side, so that no quota is compared twice.
    fn join(mut self, pools: &mut Vec<Self>) {
        let overlaps = |other: &mut Self| {
            self.ours.keys().any(|key| other.ours.contains_key(key))
                || self.theirs.keys().any(|key| other.theirs.contains_key(key))
        };
        for mut other in Vec::from_iter(pools.extract_if(.., overlaps)) {
            // The new one is the small one.
            std::mem::swap(&mut self, &mut other);
            self.is_partial |= other.is_partial;
            other.ours.into_iter().for_each(|(key, share)| self.ours.entry(key).or_default().merge(share));
            other
                .theirs
                .into_iter()
                .for_each(|(key, share)| self.theirs.entry(key).or_default().merge(share));
        }
        pools.push(self);
    }

    fn judge(&self, resource: &str) -> Option<Imbalance> {
        let compared = |manager, workers| {
            let flavors = self.ours.keys().map(|name| name.to_string()).collect();
            Comparison { flavors, resource: resource.to_owned(), manager, workers }
        };
        let (ours, theirs) = (|| self.ours.values(), || self.theirs.values());
        let (our_least, their_least) = (ours().map(Share::least).sum(), theirs().map(Share::least).sum());
        let our_most: Option<i128> = ours().map(Share::most).sum();
        let their_most = theirs().map(Share::most).sum::<Option<i128>>().filter(|_| !self.is_partial);
        match (our_most, their_most) {
            (_, Some(most)) if our_least > FAR * most => Some(Imbalance::Above(compared(our_least, most))),
            (Some(most), _) if their_least > FAR * most => {
                Some(Imbalance::Below(compared(most, their_least)))
            }
            _ => None,
        }
    }
}

impl Share {
    fn merge(&mut self, other: Self) {
        self.nominal.extend(other.nominal);
        self.with_borrowing = self.with_borrowing.or(other.with_borrowing);
    }

    fn least(&self) -> i128 {
        self.nominal.values().copied().map(i128::from).sum()
    }

    fn most(&self) -> Option<i128> {
        self.with_borrowing.map_or(Some(self.least()), |total| total.map(i128::from))
    }
}

impl Imbalance {
    /// Quota may differ on purpose, as where the workers have other users.
    pub fn is_fault(&self) -> bool {
        matches!(self, Self::Unserved { .. })
    }

    pub fn fix(&self) -> &'static str {
        match self {
            Self::Unserved { .. } => {
                "give a worker's ClusterQueue a flavor of that name or with its node labels, correct the cluster-selectors, or take the flavor out of this queue"
            }
            Self::Above(_) => "lower it, or the manager's limits and fair shares never come into play",
            Self::Below(_) => "raise it, or jobs wait while the workers are idle",
        }
    }
}

impl fmt::Display for Imbalance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (side, bound, Comparison { flavors, resource, manager, workers }) = match self {
            Self::Unserved { queue, flavor } => {
                return write!(f, "no worker can serve flavor {flavor} of ClusterQueue {queue}");
            }
            Self::Above(comparison) => ("above", "most", comparison),
            Self::Below(comparison) => ("below", "least", comparison),
        };
        let [manager, workers] = [manager, workers].map(|amount| {
            short(resource, Quantity::from_amount(resource, i64::try_from(*amount).unwrap_or(i64::MAX)))
        });
        let noun = if flavors.len() == 1 { "flavor" } else { "flavors" };
        let flavors = first_few(flavors.iter().cloned());
        write!(f, "the quota of {resource} in {noun} {flavors} is far {side} the workers': ")?;
        write!(f, "{manager} here, and at {bound} {workers} there")
    }
}
