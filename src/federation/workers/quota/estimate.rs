//! How well a Workload would fit on a worker, and in which flavors. Only the worker's own answer is certain.

use std::sync::Arc;

use super::flavors::FlavorMatch;
use super::grade::WorkerQueue;
use super::requested::{Part, RequestedQuota};
use super::tracker::can_read;
use crate::api::{
    ClusterQueue, FlavorFungibilityPolicy, FlavorMismatch, FlavorQuotas, LocalQueue, MultiKueueCluster,
    NO_FREE_DOMAIN, Obstacle, ObstacleCause, PendingReason, QueueKind, Resource, ResourceFlavor,
    ResourceGroup, Shortage, StopPolicy, TeamObstacle, WorkerReason, keys,
};
use crate::federation::workers::fleet::WorkerCluster;
use crate::federation::workers::team_queue::{check_new_team, queue_for_new_teams};
use crate::quota::{Amount, Charge, CopyPlaces, CopyUsage, DomainNeed, Fit, FlavorResource, NodeKind};
use crate::store::Store;
use crate::topology::ReportedRoom;

const FULL_LOAD: Amount = 1_000_000;
/// The most combinations of one worker's flavors that are tried for a Workload.
const MOST_VARIANTS: usize = 64;

#[derive(PartialEq)]
pub struct Estimate<'a> {
    pub fit: Fit,
    /// In millionths of the nominal quota, how full the scarcest resource would then be.
    pub load: Amount,
    pub share: Option<CopyUsage>,
    /// For each pod set, resources with the worker's flavors.
    pub flavors: Vec<Vec<(&'a str, &'a str)>>,
}

/// One Workload on one worker. What it holds or has claimed there is not counted against it.
pub struct Estimator<'a> {
    requested: &'a RequestedQuota<'a>,
    queue: Result<WorkerQueue<'a>, NoQueue>,
    pub flavors: FlavorMatch<'a>,
}

enum NoQueue {
    Unreadable,
    Closed(PendingReason),
    NoTeam(TeamObstacle),
}

/// The amounts that one pod set takes from one flavor of a group.
type Wanted<'a> = Vec<(&'a str, Amount)>;

impl From<Fit> for Estimate<'_> {
    fn from(fit: Fit) -> Self {
        Self { fit, load: FULL_LOAD, share: None, flavors: Vec::new() }
    }
}

impl<'a> Estimator<'a> {
    pub fn new(
        manager: &'a Store,
        worker: &str,
        remote: &'a WorkerCluster,
        requested: &'a RequestedQuota<'a>,
    ) -> Self {
        let cluster = manager.named::<MultiKueueCluster>(worker);
        let for_new_teams = cluster.and_then(queue_for_new_teams);
        let queue = find_queue(remote, requested, for_new_teams);
        let their_queue = queue.as_ref().ok().map(|it| it.queue);
        let flavors = FlavorMatch::new(requested, (manager, cluster), (&remote.store, their_queue));
        Self { requested, queue, flavors }
    }

    /// In the flavors that the worker would choose, of those that the manager can charge.
    pub fn estimate(&self) -> Estimate<'a> {
        self.estimate_preferring(&[])
    }

    /// That, and the same in each other flavor that the worker could be made to use.
    pub fn variants(&self) -> Vec<Estimate<'a>> {
        let mut variants = vec![self.estimate()];
        let Some(queue) = self.queue.as_ref().ok().filter(|it| !it.quota.ignores_flavors) else {
            return variants;
        };
        let sizes =
            Vec::from_iter(queue.queue.spec.resource_groups.iter().map(|group| group.flavors.len().max(1)));
        let count = sizes.iter().copied().fold(1, usize::saturating_mul).min(MOST_VARIANTS);
        for number in (0..count).filter(|_| count > 1) {
            let digit = |rest: &mut usize, size: &usize| Some(std::mem::replace(rest, *rest / size) % size);
            let variant = self.estimate_preferring(&Vec::from_iter(sizes.iter().scan(number, digit)));
            if !variants.contains(&variant) {
                variants.push(variant);
            }
        }
        variants
    }

    /// Why the worker cannot start the Workload now, in the words that it would use. `None` if it may.
    pub fn why_not(&self) -> Option<WorkerReason> {
        let no_room = |even_when_idle, why: &dyn ToString| WorkerReason::NoRoom {
            even_when_idle,
            why: why.to_string(),
        };
        let queue = match &self.queue {
            Ok(queue) => queue,
            Err(NoQueue::Unreadable) => return None,
            Err(NoQueue::NoTeam(why)) => return Some(WorkerReason::NoTeam(why.clone())),
            Err(NoQueue::Closed(why)) => return Some(no_room(false, why)),
        };
        let fit = Some(self.estimate().fit).filter(|fit| !fit.has_room())?;
        let (mut obstacles, mut unmatched, mut taken) = (Vec::new(), None, Charge::default());
        for part in &self.requested.parts {
            let mut causes = Vec::from_iter(
                queue.uncovered(part).map(|it| ObstacleCause::Uncovered { resource: it.clone() }),
            );
            for group in queue.queue.spec.resource_groups.iter().filter(|_| fit != Fit::Uncovered) {
                let wanted = wanted_of(group, part, false);
                let best = self.best_flavor(queue, group, part, &wanted, None, &taken);
                if !wanted.is_empty() && !best.as_ref().is_some_and(|(fit, ..)| fit.has_room()) {
                    let (matched, others): (Vec<_>, _) = group
                        .flavors
                        .iter()
                        .map(|it| it.name.as_str())
                        .partition(|it| self.is_matched(part, &wanted, it));
                    unmatched = unmatched.or(others.first().copied().filter(|_| matched.is_empty()));
                    causes.extend(
                        matched.iter().flat_map(|flavor| queue.obstacles(flavor, part, &wanted, &taken)),
                    );
                }
                best.iter()
                    .flat_map(|(_, _, charge)| charge.iter())
                    .for_each(|(it, amount)| taken.add(it, amount));
            }
            obstacles.extend(causes.into_iter().map(|cause| Obstacle { pod_set: part.name.clone(), cause }));
        }
        Some(match unmatched {
            Some(flavor) => WorkerReason::FlavorUnmatched { flavor: flavor.into() },
            None if obstacles.is_empty() && !queue.quota.domains.by_flavor.is_empty() => {
                no_room(false, &NO_FREE_DOMAIN)
            }
            None => no_room(fit >= Fit::Uncovered, &Shortage::new(&obstacles)),
        })
    }

    /// `preferred` has a flavor's position for each of the worker's groups, or nothing.
    fn estimate_preferring(&self, preferred: &[usize]) -> Estimate<'a> {
        let queue = match &self.queue {
            Ok(queue) => queue,
            Err(NoQueue::Unreadable) => return Fit::Unknown.into(),
            Err(NoQueue::Closed(_) | NoQueue::NoTeam(_)) => return Fit::Closed.into(),
        };
        let whole = self.run(queue, preferred, false);
        if whole.fit != Fit::Never || !self.requested.can_shrink() {
            return whole;
        }
        // A worker with room for only some of the pods is no better than any other.
        let shrunk = self.run(queue, preferred, true);
        Estimate { fit: shrunk.fit.max(Fit::Full), share: None, ..shrunk }
    }

    fn run(&self, queue: &WorkerQueue<'a>, preferred: &[usize], is_shrunk: bool) -> Estimate<'a> {
        let (mut fit, mut charge, mut flavors) = (Fit::Free, Charge::default(), Vec::new());
        let mut needs = Vec::new();
        for part in &self.requested.parts {
            for resource in queue.uncovered(part) {
                let is_certain = queue.quota.demanded.contains(&**resource);
                fit = fit.max(if is_certain { Fit::Never } else { Fit::Uncovered });
            }
            let mut given = Vec::new();
            for (index, group) in queue.queue.spec.resource_groups.iter().enumerate() {
                let wanted = wanted_of(group, part, is_shrunk);
                if wanted.is_empty() {
                    continue;
                }
                let best =
                    self.best_flavor(queue, group, part, &wanted, preferred.get(index).copied(), &charge);
                let Some((group_fit, flavor, taken)) = best else { return Fit::Never.into() };
                taken.iter().for_each(|(flavor_resource, amount)| charge.add(flavor_resource, amount));
                given.extend(wanted.iter().map(|(resource, _)| (*resource, flavor)));
                needs.extend(queue.need_in(flavor, part));
                fit = fit.max(group_fit);
            }
            flavors.push(given);
        }
        let load = |(flavor_resource, amount): (FlavorResource, Amount)| {
            let node_quota = queue.view.node_quota(queue.id, flavor_resource);
            (node_quota.used + amount).saturating_mul(FULL_LOAD) / node_quota.total().max(1)
        };
        let load = charge.iter().filter(|(_, amount)| *amount > 0).map(load).max().unwrap_or(0);
        let places = (!needs.is_empty()).then(|| Arc::new(CopyPlaces { wanted: needs, held: Vec::new() }));
        let share =
            CopyUsage { queue: queue.queue.metadata.name.clone(), priority: queue.priority, charge, places };
        Estimate { fit, load, share: Some(share), flavors }
    }

    fn best_flavor(
        &self,
        queue: &WorkerQueue<'a>,
        group: &'a ResourceGroup,
        part: &Part,
        wanted: &Wanted,
        preferred: Option<usize>,
        taken: &Charge,
    ) -> Option<(Fit, &'a str, Charge)> {
        let ignores_flavors = queue.quota.ignores_flavors;
        let stops_at_borrowing =
            queue.queue.spec.flavor_fungibility.when_can_borrow == FlavorFungibilityPolicy::MayStopSearch;
        let flavors = group.flavors.iter().map(|flavor| flavor.name.as_str()).enumerate();
        let suitable = flavors.filter(|(_, flavor)| {
            queue.mismatch(flavor, part).is_none()
                && (ignores_flavors || self.is_matched(part, wanted, flavor))
        });
        let offers = suitable.filter_map(|(index, flavor)| {
            let charge = queue.charge_of(flavor, wanted)?;
            let fit = charge.iter().map(|(it, amount)| queue.grade(it, taken.get(it) + amount)).max()?;
            let fit =
                if self.may_lack_domain(queue, group, part, flavor) { fit.max(Fit::Contended) } else { fit };
            let is_preferred = preferred == Some(index) && fit != Fit::Never;
            let rank = if stops_at_borrowing { fit.max(Fit::Borrowing) } else { fit };
            Some(((!is_preferred, rank), (fit, flavor, charge)))
        });
        let (_, (fit, flavor, charge)) = offers.min_by_key(|(rank, _)| *rank)?;
        if !ignores_flavors || self.is_matched(part, wanted, flavor) {
            return Some((fit, flavor, charge));
        }
        // It would take a flavor that cannot be charged, until that one is full.
        let mut matched =
            group.flavors.iter().map(|it| it.name.as_str()).filter(|it| self.is_matched(part, wanted, it));
        Some((fit.max(Fit::Full), matched.next()?, charge))
    }

    /// A report shows only some domains, and comes late. So it puts a worker last, and rules none out.
    fn may_lack_domain(&self, queue: &WorkerQueue, group: &ResourceGroup, part: &Part, flavor: &str) -> bool {
        let is_reported = |flavor: &FlavorQuotas| queue.quota.domains.by_flavor.contains_key(&flavor.name);
        match queue.need_in(flavor, part) {
            None => part.topology.is_some() && group.flavors.iter().any(is_reported),
            Some(_) if part.topology.is_none() && !queue.queue.flavors().all(is_reported) => true,
            Some(need) => {
                let key = &self.requested.key;
                !ReportedRoom::new(&queue.quota.room(key, queue.priority), key, &[need]).fits()
            }
        }
    }

    fn is_matched(&self, part: &Part, wanted: &Wanted, flavor: &str) -> bool {
        self.flavors.allows(part, wanted.iter().map(|(resource, _)| *resource), flavor)
    }
}

fn wanted_of<'a>(group: &'a ResourceGroup, part: &Part, is_shrunk: bool) -> Wanted<'a> {
    let covered = group.covered_resources.iter();
    covered.filter_map(|name| Some((name.as_str(), part.amount(name, is_shrunk)?))).collect()
}

/// The hub would give a Workload without a LocalQueue there one that leads to `for_new_teams`.
fn find_queue<'a>(
    remote: &'a WorkerCluster,
    requested: &RequestedQuota,
    for_new_teams: Option<&str>,
) -> Result<WorkerQueue<'a>, NoQueue> {
    let WorkerCluster { store, quota, .. } = remote;
    if !can_read(store, Resource::LOCAL_QUEUE) || !can_read(store, Resource::CLUSTER_QUEUE) {
        return Err(NoQueue::Unreadable);
    }
    let missing = |kind, name: &str| NoQueue::Closed(PendingReason::QueueMissing(kind, name.into()));
    let inactive = |kind, name: &str| NoQueue::Closed(PendingReason::QueueInactive(kind, name.into()));
    let local_name = &requested.local_queue.name;
    let name = match store.get::<LocalQueue>(&requested.local_queue) {
        Some(local) if local.spec.stop_policy != StopPolicy::None => {
            return Err(inactive(QueueKind::LocalQueue, local_name));
        }
        Some(local) => local.spec.cluster_queue.as_deref().unwrap_or_default(),
        None => {
            let name = for_new_teams.ok_or_else(|| missing(QueueKind::LocalQueue, local_name))?;
            check_new_team(store, &requested.local_queue, name).map_err(NoQueue::NoTeam)?;
            name
        }
    };
    let found = store.named::<ClusterQueue>(name).zip(quota.tree.find(NodeKind::Queue, name));
    let (queue, id) = found.ok_or_else(|| missing(QueueKind::ClusterQueue, name))?;
    if queue.spec.stop_policy != StopPolicy::None || queue.status.conditions.is_false(keys::ACTIVE) {
        return Err(inactive(QueueKind::ClusterQueue, name));
    }
    let view = quota.room(&requested.key, requested.priority).view;
    Ok(WorkerQueue { quota, store, queue, id, view, priority: requested.priority })
}

impl WorkerQueue<'_> {
    fn uncovered<'p>(&self, part: &'p Part) -> impl Iterator<Item = &'p Arc<str>> {
        let lacking = part
            .amounts
            .iter()
            .filter(|(name, amount)| *amount > 0 && self.queue.resources_beside(name).is_none());
        lacking.map(|(name, _)| name)
    }

    /// A flavor that cannot be read is taken to suit.
    fn mismatch(&self, flavor: &str, part: &Part) -> Option<FlavorMismatch> {
        let spec = &self.store.named::<ResourceFlavor>(flavor)?.spec;
        let constraints =
            (!spec.node_labels.is_empty() || !spec.node_taints.is_empty()).then(|| part.constraints())?;
        let taint = constraints.untolerated_taint(spec).map(|taint| FlavorMismatch::Taint(taint.clone()));
        taint.or_else(|| (!constraints.allows_labels(&spec.node_labels)).then_some(FlavorMismatch::Affinity))
    }

    /// Nothing unless the worker reports the flavor's domains.
    fn need_in(&self, flavor: &str, part: &Part) -> Option<DomainNeed> {
        let need = self.quota.domains.by_flavor.contains_key(flavor).then(|| part.need_in(flavor));
        need.filter(|need| need.count > 0)
    }

    fn charge_of(&self, flavor: &str, wanted: &Wanted) -> Option<Charge> {
        wanted
            .iter()
            .map(|(name, amount)| Some((self.quota.flavor_resources.find(flavor, name)?, *amount)))
            .collect()
    }

    fn obstacles(&self, flavor: &str, part: &Part, wanted: &Wanted, taken: &Charge) -> Vec<ObstacleCause> {
        if let Some(mismatch) = self.mismatch(flavor, part) {
            return vec![ObstacleCause::Unsuitable { flavor: flavor.into(), mismatch }];
        }
        let obstacle = |&(resource, request): &(&str, Amount)| {
            let it = self.quota.flavor_resources.find(flavor, resource)?;
            let (flavor, resource, earlier) = (flavor.into(), resource.into(), taken.get(it));
            let (missing, ceiling) =
                (earlier + request - self.view.free(self.id, it), self.view.ceiling(self.id, it));
            match self.grade(it, earlier + request) {
                Fit::Free | Fit::Borrowing => None,
                Fit::Never => {
                    Some(ObstacleCause::AboveCeiling { flavor, resource, earlier, request, ceiling })
                }
                _ => Some(ObstacleCause::InUse { flavor, resource, missing }),
            }
        };
        wanted.iter().filter_map(obstacle).collect()
    }
}
