//! `mkhub.dev/Capacity` on a MultiKueueCluster: what the worker could run, for those who read only the manager.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::api::{
    Conditions, FlavorDomains, MultiKueueCluster, ResourceFlavorSpec, ResourceList, Time, keys,
};

/// A longer message would be cut, and then be no JSON.
const LONGEST: usize = 32_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkerCapacity {
    /// `None` if the hub cannot read the ClusterQueues, or there is too much to store.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flavors: Option<BTreeMap<String, FlavorCapacity>>,
    /// `None` likewise, or if it cannot read the LocalQueues.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queues: Option<BTreeMap<String, QueueCapacity>>,
    /// Some queue may borrow from Cohorts that the hub cannot read.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_hidden_quota: bool,
    /// The kinds that the hub cannot list there, each as `KIND.GROUP`, or `KIND` in the core group.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub unserved: BTreeSet<String>,
}

/// Summed over all ClusterQueues and Cohorts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FlavorCapacity {
    pub nominal: ResourceList,
    pub used: ResourceList,
    /// `None` if the hub cannot read the ResourceFlavor.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spec: Option<ResourceFlavorSpec>,
    /// The outline of what an mkhub worker reports of a flavor with a topology.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub domains: Option<FlavorDomains>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct QueueCapacity {
    /// By flavor.
    pub nominal: BTreeMap<String, ResourceList>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub in_cohort: bool,
    /// Those that lead to it, each as `NAMESPACE/NAME`.
    pub local_queues: BTreeSet<String>,
}

impl WorkerCapacity {
    /// Without the mark, as under an earlier hub, nothing is known.
    pub fn of(cluster: &MultiKueueCluster) -> Self {
        let stored = cluster.status.conditions.get(keys::WORKER_CAPACITY);
        stored.and_then(|stored| serde_json::from_str(&stored.message).ok()).unwrap_or_default()
    }

    /// Leaves out whole parts if it must, since half a list would pass for the whole.
    pub fn show(mut self, conditions: &mut Conditions, now: Time) {
        let message = loop {
            let message = serde_json::to_string(&self).unwrap_or_default();
            let flavors = self.flavors.iter_mut().flatten();
            if message.len() > LONGEST && flavors.filter_map(|(_, flavor)| flavor.domains.take()).count() > 0
            {
                continue;
            }
            if message.len() <= LONGEST || (self.queues.take().is_none() && self.flavors.take().is_none()) {
                break message;
            }
        };
        conditions.set(keys::WORKER_CAPACITY, true, "Observed", &message, 0, now);
    }

    pub fn kind_name(group: &str, kind: &str) -> String {
        if group.is_empty() { kind.to_owned() } else { format!("{kind}.{group}") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORED: &str = concat!(
        r#"{"flavors":{"a100":{"nominal":{"cpu":"8"},"used":{"cpu":"500m"},"spec":{"nodeLabels":{"gpu":"a"}}}},"#,
        r#""queues":{"main":{"nominal":{"a100":{"cpu":"8"}},"inCohort":true,"localQueues":["team/queue"]}},"#,
        r#""hasHiddenQuota":true,"unserved":["JobSet.jobset.x-k8s.io"]}"#
    );

    fn with_message(message: &str) -> MultiKueueCluster {
        let mut cluster = MultiKueueCluster::default();
        cluster.status.conditions.set("mkhub.dev/Capacity", true, "Observed", message, 0, Time::default());
        cluster
    }

    fn shown(capacity: WorkerCapacity) -> MultiKueueCluster {
        let mut cluster = MultiKueueCluster::default();
        capacity.show(&mut cluster.status.conditions, Time::default());
        cluster
    }

    #[test]
    fn the_stored_form_is_fixed() {
        assert_eq!(shown(WorkerCapacity::of(&with_message(STORED))), with_message(STORED));
        assert_eq!(WorkerCapacity::of(&with_message(&STORED[..50])), WorkerCapacity::default());
    }

    #[test]
    fn what_is_too_large_becomes_unknown_and_the_rest_stays() {
        let mut capacity = WorkerCapacity::of(&with_message(STORED));
        let names = || (0..5000).map(|index| format!("name-{index}"));
        capacity.queues = Some(names().map(|name| (name, QueueCapacity::default())).collect());
        let expected = WorkerCapacity { queues: None, ..capacity.clone() };
        assert_eq!(WorkerCapacity::of(&shown(capacity.clone())), expected);
        capacity.flavors = Some(names().map(|name| (name, FlavorCapacity::default())).collect());
        assert_eq!(WorkerCapacity::of(&shown(capacity)), WorkerCapacity { flavors: None, ..expected });
    }
}
