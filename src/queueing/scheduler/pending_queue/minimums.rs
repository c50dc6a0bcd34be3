//! The least that any of a queue's pending Workloads needs of each resource.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::quota::{Demand, PODS};

#[derive(Default)]
pub struct MinimumRequests {
    demands: usize,
    resources: BTreeMap<Arc<str>, ResourceMinimum>,
}

#[derive(Default)]
struct ResourceMinimum {
    demands: usize,
    /// How many demands need each amount.
    amounts: BTreeMap<i64, usize>,
}

impl MinimumRequests {
    pub fn add(&mut self, demand: &Demand) {
        self.demands += 1;
        for (resource, amount) in needs(demand) {
            let needs = self.resources.entry(resource.clone()).or_default();
            needs.demands += 1;
            *needs.amounts.entry(amount).or_default() += 1;
        }
    }

    /// The demand must have been added.
    pub fn remove(&mut self, demand: &Demand) {
        self.demands -= 1;
        for (resource, amount) in needs(demand) {
            let Some(needs) = self.resources.get_mut(resource) else { continue };
            needs.demands -= 1;
            if let Some(count) = needs.amounts.remove(&amount).filter(|&count| count > 1) {
                needs.amounts.insert(amount, count - 1);
            }
            if needs.demands == 0 {
                self.resources.remove(resource);
            }
        }
    }

    /// Every demand needs at least this much of the resource from a single flavor.
    pub fn get(&self, resource: &str) -> i64 {
        let needed_by_all = self.resources.get(resource).filter(|needs| needs.demands == self.demands);
        needed_by_all.and_then(|needs| needs.amounts.keys().next().copied()).unwrap_or(0)
    }
}

/// For each resource, what the hungriest pod set needs at its smallest.
fn needs(demand: &Demand) -> BTreeMap<&Arc<str>, i64> {
    let mut needs = BTreeMap::new();
    let amounts = demand.pod_sets().iter().flat_map(|pod_set| pod_set.amounts(pod_set.min_count));
    for (resource, amount) in amounts.filter(|(resource, _)| ***resource != *PODS) {
        let most = needs.entry(resource).or_insert(amount);
        *most = amount.max(*most);
    }
    needs
}
