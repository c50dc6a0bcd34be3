//! A running estimate of the quota that one worker has left. Each event costs only its own object.
//!
//! A queue's use has three parts. The hub watches its own copies, so it knows what they hold. It
//! claims room for those that it has just sent. The rest is other people's, and follows from the
//! queue's status, which comes late.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::domains::{ReportedDomains, places_of};
use super::refusals::{Refusal, Refusals};
use super::usage::UsageEstimate;
use crate::api::{
    ClusterQueue, Cohort, Key, PendingReason, Plan, Resource, Time, WorkerAnswer, Workload, keys,
};
use crate::quota;
use crate::quota::{
    Amount, CopyUsage, FlavorResource, FlavorResources, NodeId, NodeKind, NodeSpec, Tree, WorkerRoom,
};
use crate::store::{Delta, Store, typed};

/// After this long without a change, a queue's status has caught up with its Workloads.
const STATUS_LAG: Duration = Duration::from_secs(3);
/// How long a worker that left an offer unanswered is chosen last, unless it answers another.
const DOUBT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct QuotaTracker {
    pub(super) flavor_resources: FlavorResources,
    pub(super) tree: Tree,
    pub(super) queues: HashMap<NodeId, QueueUsage>,
    held: HashMap<Key, CopyUsage>,
    claimed: HashMap<Key, CopyUsage>,
    /// Room that is kept for large Workloads. It is not booked, as those of a higher priority may take it.
    kept: BTreeMap<Key, CopyUsage>,
    /// Copies for which the manager holds no quota, and those of them that hold some here.
    unbacked: HashSet<Key>,
    loose: BTreeSet<Key>,
    /// Other people's use in all queues.
    pub(super) others: HashMap<FlavorResource, Amount>,
    /// Resources that the worker has been seen to demand quota for, even where its queue has none.
    pub(super) demanded: BTreeSet<String>,
    pub refusals: Refusals,
    pub(super) domains: ReportedDomains,
    /// Something has changed that may let a waiting Workload in.
    has_news: bool,
    /// The worker has shown that it does not keep to the flavors that a copy names.
    pub ignores_flavors: bool,
    /// Queues whose status may be behind, and when each last changed.
    unsettled: BTreeMap<NodeId, Time>,
    /// The worker has shown that it heeds `preemptionGates`.
    pub heeds_gates: bool,
    /// When any copy last changed there.
    pub heard_at: Time,
    pub doubted_until: Time,
}

/// Kept for as long as the ClusterQueue exists or a share names it.
#[derive(Default)]
pub(super) struct QueueUsage {
    exists: bool,
    shares: usize,
    /// When a copy was last given quota in it.
    granted_at: Time,
    pub(super) estimates: BTreeMap<FlavorResource, UsageEstimate>,
    pub(super) by_priority: BTreeMap<(FlavorResource, i32), Amount>,
}

impl QuotaTracker {
    /// Takes in a change that `store`, the worker's, holds already.
    pub fn absorb(&mut self, store: &Store, resource: Resource, delta: &Delta, now: Time) {
        let (name, new) = (&*delta.key.name, delta.new.as_ref());
        if is_quota_kind(resource) && delta.is_beyond_status() {
            self.has_news = true;
        }
        match resource {
            Resource::WORKLOAD => self.absorb_copy(&delta.key, new.and_then(typed), now),
            Resource::CLUSTER_QUEUE => {
                if delta.is_beyond_status() {
                    self.configure_queue(store, name, new.and_then(typed));
                    self.demanded.clear();
                }
                let [was_active, is_active] = delta
                    .both::<ClusterQueue>()
                    .map(|it| it.map(|it| it.status.conditions.is_false(keys::ACTIVE)));
                self.has_news |= was_active != is_active;
                let [old_report, report] =
                    delta.both::<ClusterQueue>().map(|it| it?.status.conditions.get(keys::FREE_DOMAINS));
                self.has_news |= old_report != report && self.domains.read(store);
                new.and_then(typed).into_iter().for_each(|queue| self.read_status(queue, now));
            }
            Resource::COHORT => self.configure_cohort(name, new.and_then(typed)),
            _ => {}
        }
    }

    /// After a list, every status is as fresh as the copies, and Cohorts may have become readable.
    pub fn take_stock(&mut self, store: &Store) {
        self.has_news = true;
        self.demanded.clear();
        self.domains.read(store);
        for queue in store.all::<ClusterQueue>() {
            self.configure_queue(store, &queue.metadata.name, Some(queue));
        }
        let queues: BTreeSet<_> = self.queues.keys().copied().collect();
        queues.into_iter().for_each(|queue| self.edit_all(queue, |_, estimate| estimate.settle()));
    }

    pub fn settle(&mut self, now: Time, plan: &mut Plan) {
        let is_calm = |_: &NodeId, since: &mut Time| plan.has_elapsed(*since, STATUS_LAG, now);
        for (queue, _) in Vec::from_iter(self.unsettled.extract_if(.., is_calm)) {
            self.edit_all(queue, |_, estimate| estimate.settle());
            self.has_news |= !std::mem::take(&mut self.domains.unreported).is_empty();
        }
    }

    /// Sets or lifts what is promised to a copy that holds no quota yet.
    pub fn promise(&mut self, key: &Key, share: Option<CopyUsage>, is_kept: bool) {
        let share = share.filter(|_| !self.held.contains_key(key));
        let (kept, claimed) = if is_kept { (share, None) } else { (None, share) };
        self.keep(key, kept);
        self.claim(key, claimed);
    }

    fn claim(&mut self, key: &Key, share: Option<CopyUsage>) {
        if self.claimed.get(key) != share.as_ref() {
            if let Some(old) = self.claimed.remove(key) {
                self.has_news = true;
                self.book(&old, -1, UsageEstimate::claim);
            }
            if let Some(new) = share {
                self.book(&new, 1, UsageEstimate::claim);
                self.claimed.insert(key.clone(), new);
            }
        }
    }

    fn keep(&mut self, key: &Key, share: Option<CopyUsage>) {
        self.has_news |= self.kept.get(key) != share.as_ref();
        self.kept.remove(key);
        self.kept.extend(share.map(|share| (key.clone(), share)));
    }

    /// Whether room that a Workload of this priority would need for `share` is kept for another.
    pub fn is_kept(&self, share: &CopyUsage) -> bool {
        self.kept.values().any(|kept| kept.priority >= share.priority && self.are_rivals(kept, share))
    }

    pub fn set_unbacked(&mut self, key: &Key, is_unbacked: bool) {
        match is_unbacked {
            true => self.unbacked.insert(key.clone()),
            false => self.unbacked.remove(key),
        };
        self.update_loose(key);
    }

    pub fn set_refusal(&mut self, key: &Key, refusal: Option<Refusal>) {
        self.has_news |= self.refusals.set(key, refusal);
    }

    pub fn take_news(&mut self) -> bool {
        std::mem::take(&mut self.has_news)
    }

    /// The quota as one Workload finds it: without its own, and without that of copies which have to yield.
    pub fn room(&self, workload: &Key, priority: i32) -> WorkerRoom<'_> {
        let (mut view, queue_of) =
            (self.tree.view(), |share: &CopyUsage| self.tree.find(NodeKind::Queue, &share.queue));
        for share in self.loose_shares() {
            queue_of(share).into_iter().for_each(|queue| view.release(queue, &share.charge));
        }
        for (_, kept) in self.kept.iter().filter(|(key, kept)| *key != workload && kept.priority >= priority)
        {
            queue_of(kept).into_iter().for_each(|queue| view.charge(queue, &kept.charge));
        }
        let mut room = WorkerRoom {
            tree: &self.tree,
            view,
            shares: [&self.held, &self.claimed],
            loose: &self.loose,
            domains: &self.domains.by_flavor,
            unreported: &self.domains.unreported,
        };
        room.release(workload);
        room
    }

    /// Whether the quota that this copy holds has been promised to another.
    pub fn is_outbid(&self, workload: &Key) -> bool {
        self.held.get(workload).is_some_and(|held| {
            !self.room(workload, held.priority).fits(held)
                && (self.is_kept(held) || self.is_claimed(workload, held))
        })
    }

    /// Whether another Workload has been promised room of the kind that `share` would take.
    pub fn is_claimed(&self, workload: &Key, share: &CopyUsage) -> bool {
        self.claimed.iter().any(|(key, claim)| key != workload && self.are_rivals(claim, share))
    }

    pub(super) fn loose_shares(&self) -> impl Iterator<Item = &CopyUsage> {
        self.loose.iter().filter_map(|key| self.held.get(key))
    }

    fn are_rivals(&self, one: &CopyUsage, other: &CopyUsage) -> bool {
        let root =
            |share: &CopyUsage| self.tree.find(NodeKind::Queue, &share.queue).map(|id| self.tree.root(id));
        root(one) == root(other)
            && one.charge.iter().any(|(it, amount)| amount > 0 && other.charge.get(it) > 0)
    }

    pub fn doubt(&mut self, now: Time) {
        self.has_news |= self.doubted_until <= now;
        self.doubted_until = now + DOUBT;
    }

    pub fn has_claim(&self, key: &Key) -> bool {
        self.claimed.contains_key(key)
    }

    /// When the queue in which this copy has claimed room last gave another its quota.
    pub fn line_moved_at(&self, key: &Key) -> Option<Time> {
        let queue = self.tree.find(NodeKind::Queue, &self.claimed.get(key)?.queue)?;
        Some(self.queues.get(&queue)?.granted_at)
    }

    fn absorb_copy(&mut self, key: &Key, copy: Option<&Workload>, now: Time) {
        self.heard_at = now;
        if let Some((copy, answer)) = copy.map(|copy| (copy, WorkerAnswer::of(copy))) {
            if answer != WorkerAnswer::Silent {
                self.doubted_until = Time::default();
            }
            if copy.status.conditions.get(keys::BLOCKED_ON_GATES).is_some() {
                self.heeds_gates = true;
            } else if answer == WorkerAnswer::Preempting && copy.has_closed_gate() {
                self.heeds_gates = false;
            }
            if PendingReason::of(&copy.status)
                .is_some_and(|why| why.shortage().is_some_and(|it| it.lacks_resource))
            {
                for resource in copy.status.resource_requests.iter().flat_map(|it| it.resources.keys()) {
                    self.has_news |= self.demanded.insert(resource.clone());
                }
            }
        }
        let share = copy.and_then(|copy| self.share_of(copy));
        if self.held.get(key) == share.as_ref() {
            return;
        }
        if let Some(old) = self.held.remove(key) {
            self.book(&old, -1, UsageEstimate::hold);
            self.domains.note(&old, -1);
            self.unsettle(&old.queue, now);
            self.has_news = true;
        }
        if let Some(new) = share {
            self.kept.remove(key);
            let claim = self.claimed.remove(key);
            let was_claimed = claim.is_some() || self.unbacked.contains(key);
            if let Some(claim) = claim {
                self.book(&claim, -1, UsageEstimate::claim);
                self.has_news |= claim != new;
            }
            self.book(&new, 1, UsageEstimate::hold);
            self.domains.note(&new, 1);
            if was_claimed && let Some(queue) = self.tree.find(NodeKind::Queue, &new.queue) {
                self.queues.entry(queue).or_default().granted_at = now;
            }
            self.unsettle(&new.queue, now);
            self.held.insert(key.clone(), new);
        }
        self.update_loose(key);
    }

    fn update_loose(&mut self, key: &Key) {
        if self.unbacked.contains(key) && self.held.contains_key(key) {
            self.has_news |= self.loose.insert(key.clone());
        } else {
            self.loose.remove(key);
        }
    }

    fn share_of(&mut self, copy: &Workload) -> Option<CopyUsage> {
        let status = &copy.status;
        let queue = status.cluster_queue().filter(|_| status.is_charged())?;
        let usage = quota::usage(copy);
        let charge = usage
            .iter()
            .map(|(flavor, resource, amount)| (self.flavor_resources.get(flavor, resource), amount.into()));
        Some(CopyUsage {
            queue: queue.to_owned(),
            priority: copy.priority(),
            charge: charge.collect(),
            places: places_of(copy),
        })
    }

    fn book(&mut self, share: &CopyUsage, sign: isize, add: fn(&mut UsageEstimate, Amount)) {
        let queue = self.tree.hold(NodeKind::Queue, &share.queue);
        let queue_usage = self.queues.entry(queue).or_default();
        queue_usage.shares = queue_usage.shares.saturating_add_signed(sign);
        for (flavor_resource, amount) in share.charge.iter() {
            let change = amount * sign as Amount;
            let sum =
                queue_usage.by_priority.remove(&(flavor_resource, share.priority)).unwrap_or(0) + change;
            queue_usage.by_priority.extend((sum != 0).then_some(((flavor_resource, share.priority), sum)));
            let estimate = queue_usage.estimates.entry(flavor_resource).or_default();
            add(estimate, change);
            self.tree.add(queue, flavor_resource, change);
        }
        self.forget_if_unused(queue);
    }

    fn configure_queue(&mut self, store: &Store, name: &str, queue: Option<&ClusterQueue>) {
        let id = self.tree.hold(NodeKind::Queue, name);
        let spec = queue.map(|queue| {
            let parent = queue.spec.cohort_name.clone().filter(|_| can_read(store, Resource::COHORT));
            NodeSpec::new(&parent, &queue.spec.resource_groups, None, &mut self.flavor_resources)
        });
        self.queues.entry(id).or_default().exists = spec.is_some();
        if spec.is_none() {
            self.edit_all(id, |_, estimate| estimate.forget_others());
        }
        self.tree.configure(id, spec.unwrap_or_default());
        self.forget_if_unused(id);
    }

    fn configure_cohort(&mut self, name: &str, cohort: Option<&Cohort>) {
        let id = self.tree.hold(NodeKind::Cohort, name);
        let spec = cohort.map(|cohort| {
            NodeSpec::new(
                &cohort.spec.parent_name,
                &cohort.spec.resource_groups,
                None,
                &mut self.flavor_resources,
            )
        });
        self.tree.configure(id, spec.unwrap_or_default());
        if cohort.is_none() {
            self.tree.let_go(id);
        }
    }

    fn read_status(&mut self, queue: &ClusterQueue, now: Time) {
        let Some(id) = self.tree.find(NodeKind::Queue, &queue.metadata.name) else { return };
        let mut reported = BTreeMap::new();
        for flavor in &queue.status.flavors_reservation {
            for used in &flavor.resources {
                let flavor_resource = self.flavor_resources.get(&flavor.name, &used.name);
                reported.insert(flavor_resource, used.total.unwrap_or_default().amount(&used.name).into());
                self.queues.entry(id).or_default().estimates.entry(flavor_resource).or_default();
            }
        }
        self.edit_all(id, |flavor_resource, estimate| {
            estimate.read(reported.get(&flavor_resource).copied().unwrap_or(0))
        });
        self.unsettled.insert(id, now);
    }

    fn edit_all(&mut self, queue: NodeId, edit: impl Fn(FlavorResource, &mut UsageEstimate)) {
        for (flavor_resource, estimate) in
            self.queues.get_mut(&queue).into_iter().flat_map(|queue_usage| &mut queue_usage.estimates)
        {
            let before = estimate.others();
            edit(*flavor_resource, estimate);
            let change = estimate.others() - before;
            self.tree.add(queue, *flavor_resource, change);
            *self.others.entry(*flavor_resource).or_default() += change;
            self.has_news |= change < 0 || (change > 0 && before == 0);
        }
    }

    fn unsettle(&mut self, queue: &str, now: Time) {
        self.unsettled.extend(self.tree.find(NodeKind::Queue, queue).map(|queue| (queue, now)));
    }

    fn forget_if_unused(&mut self, queue: NodeId) {
        if self.queues.get(&queue).is_some_and(|queue_usage| !queue_usage.exists && queue_usage.shares == 0) {
            self.queues.remove(&queue);
            self.unsettled.remove(&queue);
            self.tree.let_go(queue);
        }
    }
}

pub fn can_read(store: &Store, resource: Resource) -> bool {
    store.is_listed(resource) && store.why_unserved(resource).is_none()
}

/// Whether a change of this kind on a worker is to its queues, and not to a copy.
pub fn is_quota_kind(resource: Resource) -> bool {
    QUOTA_KINDS.contains(&resource)
}

/// What the hub reads on a worker where it may.
pub const QUOTA_KINDS: [Resource; 4] =
    [Resource::CLUSTER_QUEUE, Resource::LOCAL_QUEUE, Resource::COHORT, Resource::FLAVOR];
