//! `mkhub.dev/Quota` on a MultiKueueCluster: what the worker's ClusterQueues have and use in all.

use crate::api::{Conditions, MultiKueueCluster, Quantity, Time, keys, names};

/// Keeps the condition's message short whatever a worker declares.
const MOST_RESOURCES: usize = 64;

#[derive(Debug, PartialEq)]
pub struct WorkerQuota<'a> {
    pub resource: &'a str,
    pub used: Quantity,
    pub nominal: Quantity,
}

impl<'a> WorkerQuota<'a> {
    /// Empty where the hub cannot read the worker's queues.
    pub fn of(cluster: &'a MultiKueueCluster) -> impl Iterator<Item = Self> {
        let conditions = &cluster.status.conditions;
        let shown = conditions.get(keys::WORKER_QUOTA).filter(|_| conditions.is_true(keys::WORKER_QUOTA));
        shown.into_iter().flat_map(|condition| condition.message.split(", ")).filter_map(|entry| {
            let (resource, amounts) = entry.split_once('=')?;
            let (used, nominal) = amounts.split_once('/')?;
            Some(Self { resource, used: used.parse().ok()?, nominal: nominal.parse().ok()? })
        })
    }

    pub fn show(all: impl Iterator<Item = Self>, conditions: &mut Conditions, now: Time) {
        let shown = all.filter(|quota| names::is_qualified_name(quota.resource)).take(MOST_RESOURCES);
        let entries = shown.map(|Self { resource, used, nominal }| format!("{resource}={used}/{nominal}"));
        conditions.set(keys::WORKER_QUOTA, true, "Observed", &Vec::from_iter(entries).join(", "), 0, now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_form_is_fixed() {
        let quota = |resource, used: &str| WorkerQuota {
            resource,
            used: used.parse().unwrap(),
            nominal: Quantity::from_units(8),
        };
        let (all, mut cluster) = (
            || [quota("cpu", "500m"), quota("nvidia.com/gpu", "2")].into_iter(),
            MultiKueueCluster::default(),
        );
        WorkerQuota::show(
            all().chain([quota("a, b=1/2", "1")]),
            &mut cluster.status.conditions,
            Time::default(),
        );
        assert_eq!(
            cluster.status.conditions.get("mkhub.dev/Quota").unwrap().message,
            "cpu=500m/8, nvidia.com/gpu=2/8"
        );
        assert!(WorkerQuota::of(&cluster).eq(all()));
    }
}
