//! The gauges of cohorts, whether a Cohort declares them or they are only named.

use std::collections::BTreeMap;

use super::GaugeSources;
use super::queues::held;
use crate::api::{ClusterQueue, Cohort, Quantity, ResourceGroup};
use crate::metrics::{Metric, Series, kueue};
use crate::queueing::QueueTotals;
use crate::quota::{NodeKind, Share};

#[derive(Default)]
struct Subtree<'a> {
    admitted: i32,
    /// What is reserved of each flavor and resource that any member declares.
    reserved: BTreeMap<(&'a str, &'a str), f64>,
}

impl GaugeSources<'_> {
    pub(super) fn measure_cohorts(&self, series: &mut Series) {
        let (store, scheduler) = (self.store, self.workloads.scheduler());
        if !self.config.gates.cohort_metrics {
            return;
        }
        let mut subtrees = BTreeMap::<&str, Subtree>::new();
        for queue in store.all::<ClusterQueue>() {
            let totals = self.queues.totals(&queue.metadata.key());
            self.show_place(&kueue::QUEUE_INFO, NodeKind::Queue, &queue.metadata.name, series);
            for name in scheduler.cohorts_above(NodeKind::Queue, &queue.metadata.name) {
                subtrees.entry(name).or_default().add(&queue.spec.resource_groups, totals);
            }
        }
        for cohort in store.all::<Cohort>() {
            let own = cohort.metadata.name.as_str();
            for name in scheduler.cohorts_above(NodeKind::Cohort, own).chain([own]) {
                subtrees.entry(name).or_default().add(&cohort.spec.resource_groups, QueueTotals::NONE);
            }
        }
        for (name, subtree) in subtrees {
            self.show_place(&kueue::COHORT_INFO, NodeKind::Cohort, name, series);
            series.add(&kueue::COHORT_ADMITTED, &[name], subtree.admitted.into());
            if let Some(share) = scheduler.share(NodeKind::Cohort, name, Share::exact) {
                series.add(&kueue::COHORT_SHARE, &[name], share);
            }
            for ((flavor, resource), reserved) in subtree.reserved {
                let quota = i64::try_from(scheduler.cohort_quota(name, flavor, resource)).unwrap_or(i64::MAX);
                let labels = [name, flavor, resource];
                series.add(&kueue::COHORT_QUOTA, &labels, Quantity::from_amount(resource, quota).as_f64());
                series.add(&kueue::COHORT_RESERVED_AMOUNT, &labels, reserved);
            }
        }
    }

    /// A cohort without a parent is its own root; a ClusterQueue without one has none.
    fn show_place(&self, metric: &'static Metric, kind: NodeKind, name: &str, series: &mut Series) {
        let mut above = self.workloads.scheduler().cohorts_above(kind, name);
        let parent = above.next();
        let root = above.last().or(parent).or((kind == NodeKind::Cohort).then_some(name));
        series.add(metric, &[name, parent.unwrap_or_default(), root.unwrap_or_default()], 1.0);
    }
}

impl<'a> Subtree<'a> {
    fn add(&mut self, groups: &'a [ResourceGroup], totals: &QueueTotals) {
        self.admitted += totals.admitted;
        for flavor in groups.iter().flat_map(|group| &group.flavors) {
            for quota in &flavor.resources {
                *self.reserved.entry((&flavor.name, &quota.name)).or_default() +=
                    held(totals, &flavor.name, &quota.name, false);
            }
        }
    }
}
