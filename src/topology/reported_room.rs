//! Whether a worker has a domain for some pods, as far as its manager can tell from the worker's report.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use crate::api::{BETWEEN_LEVELS, FlavorDomains, Key, keys};
use crate::quota::{Amount, CopyPlaces, CopyUsage, DomainNeed, WorkerRoom};

/// Where a flavor has no report, everything fits.
pub struct ReportedRoom<'a> {
    worker: WorkerRoom<'a>,
    tallies: Vec<Tally>,
}

/// How many pods of one need each known domain takes.
struct Tally {
    need: DomainNeed,
    /// What the domains are ranked by, and how much of it a pod takes. Others' pods are weighed by this alone.
    resource: (String, Amount),
    /// The depth of the domains that are tallied, and in what numbers they take pods.
    depth: usize,
    step: Amount,
    /// In what numbers a leaf does.
    leaf_step: Amount,
    /// The depth of the domain that has to hold them all.
    required_depth: usize,
    pods: BTreeMap<String, Amount>,
    /// By leaf, what has come free since the report. Negative if it has been taken.
    freed: HashMap<Arc<str>, Amount>,
}

impl<'a> ReportedRoom<'a> {
    /// As `workload` finds it: without what it holds or has claimed itself, or what has to yield.
    pub fn new(worker: &WorkerRoom<'a>, workload: &Key, needs: &[DomainNeed]) -> Self {
        let tally = |need: &DomainNeed| Tally::new(need, worker.domains.get(&need.flavor)?);
        let mut room = Self { worker: worker.clone(), tallies: needs.iter().filter_map(tally).collect() };
        if room.tallies.is_empty() {
            return room;
        }
        let [held, claimed] = worker.shares;
        worker.unreported.iter().for_each(|(places, sign)| room.book(places, *sign));
        let own = Some(workload).filter(|key| !worker.loose.contains(key));
        for places in worker.loose.iter().chain(own).filter_map(|key| held.get(key)?.places.as_ref()) {
            room.book(places, -1);
        }
        let mut claims = Vec::from_iter(claimed.iter().filter(|(key, _)| *key != workload));
        claims.sort_by_key(|(key, _)| *key);
        for wanted in claims.into_iter().flat_map(|(_, it)| &it.places).flat_map(|it| &it.wanted) {
            room.tallies.iter_mut().for_each(|tally| tally.set_aside(wanted));
        }
        room
    }

    pub fn of(worker: &WorkerRoom<'a>, workload: &Key, share: &CopyUsage) -> Self {
        Self::new(worker, workload, share.places.as_ref().map_or(&[], |places| &places.wanted))
    }

    pub fn fits(&self) -> bool {
        self.tallies.iter().all(Tally::fits)
    }

    /// `sign` is -1 as the copy of this Workload leaves, and 1 as it stays after all.
    pub fn count(&mut self, workload: &Key, sign: i64) {
        let held = self.worker.shares[0].get(workload).filter(|_| !self.worker.loose.contains(workload));
        held.and_then(|share| share.places.as_ref()).into_iter().for_each(|places| self.book(places, sign));
    }

    fn book(&mut self, places: &CopyPlaces, sign: i64) {
        for tally in &mut self.tallies {
            for held in places.held.iter().filter(|held| held.flavor == tally.need.flavor).collect::<Vec<_>>()
            {
                let each = Amount::from(held.per_pod.get(&tally.resource.0).copied().unwrap_or(0));
                held.leaves
                    .iter()
                    .for_each(|(leaf, pods)| tally.free(leaf, -each * Amount::from(sign * pods)));
            }
        }
    }
}

impl Tally {
    fn new(need: &DomainNeed, report: &FlavorDomains) -> Option<Self> {
        let each = |name: &String| need.per_pod.get(name).copied().filter(|amount| *amount > 0);
        let resource = report.resources.iter().find_map(|name| Some((name.clone(), each(name)?.into())))?;
        let depth_of = |level: &str| report.levels.iter().position(|it| it.level == level);
        let is_served = need.request.levels().all(|level| depth_of(level).is_some());
        let required_depth = need.request.required_level().and_then(depth_of).unwrap_or(0);
        let (on_hosts, wider): (Vec<_>, Vec<_>) =
            need.request.layers.iter().partition(|it| it.level == keys::HOSTNAME);
        let leaf_step = on_hosts.first().map_or(1, |layer| layer.size.max(1)).into();
        let slices =
            wider.first().and_then(|layer| Some((depth_of(&layer.level)?, layer.size.max(1).into())));
        let (depth, step) = slices.unwrap_or((required_depth, 1));
        let on_leaves = |(leaves, free): &(i64, Vec<i64>)| {
            let fitting =
                report.resources.iter().zip(free).filter_map(|(name, free)| Some(free / each(name)?));
            let pods = Amount::from(fitting.min().unwrap_or(0).clamp(0, i32::MAX.into()));
            (pods - pods % leaf_step) * Amount::from(*leaves)
        };
        let listed = report.levels.get(depth).filter(|_| is_served).into_iter().flat_map(|it| &it.largest);
        let pods = listed.map(|it| (it.name.clone(), it.leaves.iter().map(on_leaves).sum())).collect();
        Some(Self {
            need: need.clone(),
            resource,
            depth,
            step,
            leaf_step,
            required_depth,
            pods,
            freed: HashMap::default(),
        })
    }

    fn fits(&self) -> bool {
        let mut by_required = BTreeMap::<&str, Amount>::new();
        self.pods.iter().any(|(name, pods)| {
            let sum = by_required.entry(ancestor(name, self.required_depth)).or_default();
            *sum += (pods - pods % self.step).max(0);
            *sum >= self.need.count.into()
        })
    }

    /// What else is free on the leaf is not known, so freed room is rounded down, and taken room up.
    fn free(&mut self, leaf: &Arc<str>, amount: Amount) {
        let pods = |freed: Amount| freed.div_euclid(self.resource.1 * self.leaf_step) * self.leaf_step;
        let freed = self.freed.entry(leaf.clone()).or_default();
        let before = pods(*freed);
        *freed = freed.saturating_add(amount);
        let tally = self.pods.entry(ancestor(leaf, self.depth).to_owned()).or_default();
        *tally = tally.saturating_add(pods(*freed).saturating_sub(before));
    }

    /// For pods that the worker has yet to place. It takes the smallest domain that fits, or else the largest.
    fn set_aside(&mut self, other: &DomainNeed) {
        let each = other.per_pod.get(&self.resource.0).filter(|_| other.flavor == self.need.flavor);
        let amount = Amount::from(each.copied().unwrap_or(0)) * Amount::from(other.count);
        let mut left = (amount + self.resource.1 - 1) / self.resource.1;
        let mut domains = Vec::from_iter(self.pods.values_mut());
        domains.sort_by_key(|pods| ((**pods >= left).then_some(**pods).ok_or(()), Reverse(**pods)));
        for pods in domains {
            let taken = left.min(*pods).max(0);
            (*pods, left) = (*pods - taken, left - taken);
        }
    }
}

/// The name of the domain of this depth in which the named one lies.
fn ancestor(name: &str, depth: usize) -> &str {
    let ends = [0].into_iter().chain(name.match_indices(BETWEEN_LEVELS).map(|(end, _)| end));
    ends.into_iter().nth(depth).map_or(name, |end| &name[..end])
}
