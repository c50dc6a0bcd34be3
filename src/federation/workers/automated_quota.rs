//! `quotaManagement: Automated`: a ClusterQueue of the manager gets the sum of its workers' quota.

use std::collections::BTreeSet;

use serde_json::json;

use super::check::list_of;
use super::fleet::{Fleet, WorkerCluster};
use super::maintenance::why_drained;
use super::quota::can_read;
use super::quota_sums::{Amounts, add_nominal};
use super::team_queue::{is_reserved_namespace, queue_for_new_teams};
use crate::api::{
    ClusterQueue, Conditions, Key, LocalQueue, MultiKueueConfig, MultiKueueConfigQuotaManagementMode,
    Quantity, Request, Resource, ResourceGroup, ResourceQuota, Time, keys, quoted,
};
use crate::store::Context;

/// What follows for one ClusterQueue of the manager.
#[derive(Default)]
pub struct QuotaAutomation {
    /// The write that brings its quota up to date.
    pub request: Option<Request>,
    /// `None` if automation was not asked for, else why it does not work, if it does not.
    outcome: Option<Result<(), String>>,
}

/// `local_queues` are the manager's that lead to `queue`.
pub fn automate<'a>(
    context: Context,
    fleet: &Fleet,
    queue: &ClusterQueue,
    local_queues: impl Iterator<Item = &'a Key>,
) -> QuotaAutomation {
    let is_automated = |list: &&MultiKueueConfig| {
        list.spec.quota_management == Some(MultiKueueConfigQuotaManagementMode::Automated)
    };
    let Some(list) = list_of(context.store, queue).and_then(Result::ok).filter(is_automated) else {
        return QuotaAutomation::default();
    };
    match wanted_group(context, fleet, queue, list, &local_queues.collect::<Vec<_>>()) {
        Ok(group) => {
            let patch = || json!({"spec": {"resourceGroups": [group]}});
            let is_behind = queue.spec.resource_groups != std::slice::from_ref(&group);
            let request =
                is_behind.then(|| Request::patch(Resource::CLUSTER_QUEUE, &queue.metadata, patch()));
            QuotaAutomation { request, outcome: Some(Ok(())) }
        }
        Err(why) => QuotaAutomation { request: None, outcome: Some(Err(why)) },
    }
}

impl QuotaAutomation {
    pub fn is_wanted(&self) -> bool {
        self.outcome.is_some()
    }

    pub fn show(&self, conditions: &mut Conditions, generation: i64, now: Time) {
        let (reason, message) = match &self.outcome {
            None => return conditions.remove(keys::QUOTA_AUTOMATION),
            Some(Ok(())) => ("QuotaAutomated", "The quota is the sum of the workers' nominal quota"),
            Some(Err(why)) => ("UnsupportedConfiguration", why.as_str()),
        };
        conditions.set(
            keys::QUOTA_AUTOMATION,
            self.outcome == Some(Ok(())),
            reason,
            message,
            generation,
            now,
        );
    }
}

fn wanted_group(
    context: Context,
    fleet: &Fleet,
    queue: &ClusterQueue,
    list: &MultiKueueConfig,
    local_queues: &[&Key],
) -> Result<ResourceGroup, String> {
    let mut group = match queue.spec.resource_groups.as_slice() {
        [group] if group.flavors.len() == 1 => group.clone(),
        _ => return Err("Automated quota needs a ClusterQueue with exactly one ResourceFlavor".into()),
    };
    let (mut sums, mut is_complete) = (Amounts::new(), true);
    for name in list.spec.clusters.iter().filter(|name| why_drained(context, name).is_none()) {
        // An absent worker's jobs hold the manager's quota until they fail over, so it counts until then.
        let counts = |remote: &&WorkerCluster| {
            !(remote.health.is_timed_out() && context.config.multi_kueue.fails_over)
        };
        let Some(remote) = fleet.get(name.as_str()).filter(counts) else {
            continue;
        };
        for kind in [Resource::LOCAL_QUEUE, Resource::CLUSTER_QUEUE] {
            if remote.store.why_unserved(kind).is_some() {
                return Err(format!("Automated quota needs to read the {}s of worker {name:?}", kind.kind));
            }
            is_complete &= can_read(&remote.store, kind);
        }
        let new_teams = context.store.named(name).and_then(queue_for_new_teams);
        let behind = |key: &&Key| match remote.store.get::<LocalQueue>(key) {
            Some(namesake) => namesake.spec.cluster_queue.as_deref(),
            None => new_teams.filter(|_| !is_reserved_namespace(&key.namespace)),
        };
        let names: BTreeSet<_> = local_queues.iter().filter_map(behind).collect();
        names.iter().filter_map(|name| remote.store.named(name)).for_each(|it| add_nominal(&mut sums, it));
    }
    let is_uncovered = |name: &&str| !group.covered_resources.iter().any(|covered| covered == name);
    let uncovered: Vec<_> = sums.keys().copied().filter(is_uncovered).collect();
    if !uncovered.is_empty() {
        return Err(format!(
            "coveredResources lacks what the workers have: {}",
            quoted(&uncovered.join(", "))
        ));
    }
    // Until every worker has been heard, as after a restart, the sum is only a lower bound.
    let mut stored = Amounts::new();
    if !is_complete {
        add_nominal(&mut stored, queue);
    }
    let quota = |name: &String| {
        let amount = [&sums, &stored].iter().filter_map(|amounts| amounts.get(name.as_str())).max().copied();
        let nominal_quota = Quantity::from_amount(name, amount.unwrap_or(0));
        ResourceQuota { name: name.clone(), nominal_quota, ..ResourceQuota::default() }
    };
    let quotas: Vec<_> = group.covered_resources.iter().map(quota).collect();
    group.flavors.iter_mut().for_each(|flavor| flavor.resources.clone_from(&quotas));
    Ok(group)
}
