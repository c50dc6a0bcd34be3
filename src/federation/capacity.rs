//! The workers' quota on the manager: shown on each MultiKueueCluster, and under
//! `quotaManagement: Automated`, summed into the ClusterQueues.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::room::can_read;
use super::steering::{list_of, why_drained};
use super::view::{Fleet, WorkerCluster};
use crate::api::{
    ClusterQueue, Conditions, Key, LocalQueue, MultiKueueConfig, MultiKueueConfigQuotaManagementMode,
    Quantity, Request, Resource, ResourceGroup, ResourceQuota, Time, keys, quoted,
};
use crate::store::{Context, Store};

/// Keeps the condition's message short whatever a worker declares.
const MOST_RESOURCES: usize = 64;

type Amounts<'a> = BTreeMap<&'a str, i64>;

/// What follows for one ClusterQueue of the manager.
#[derive(Default)]
pub struct Automation {
    /// The write that brings its quota up to date.
    pub request: Option<Request>,
    /// `None` if automation was not asked for, else why it does not work, if it does not.
    verdict: Option<Result<(), String>>,
}

/// Sets `mkhub.dev/Quota` from the worker's store.
pub(super) fn show_quota(worker: &Store, is_up: bool, conditions: &mut Conditions, now: Time) {
    let (is_known, reason, message) = match worker.why_unserved(Resource::CLUSTER_QUEUE) {
        _ if !is_up => return conditions.remove(keys::WORKER_QUOTA),
        Some(why) => (false, "Unreadable", quoted(why).to_owned()),
        None => (true, "Observed", describe(worker)),
    };
    conditions.set(keys::WORKER_QUOTA, is_known, reason, &message, 0, now);
}

fn describe(worker: &Store) -> String {
    let (mut used, mut nominal) = (Amounts::new(), Amounts::new());
    for queue in worker.all::<ClusterQueue>() {
        add_nominal(&mut nominal, queue);
        for held in queue.status.flavors_reservation.iter().flat_map(|flavor| &flavor.resources) {
            add(&mut used, &held.name, held.total.unwrap_or_default());
        }
    }
    let describe = |(name, nominal): (&str, i64)| {
        let [used, nominal] =
            [used.get(name).copied().unwrap_or(0), nominal].map(|it| Quantity::from_amount(name, it));
        format!("{name}={used}/{nominal}")
    };
    let well_named = nominal.into_iter().filter(|(name, _)| crate::api::names::is_qualified_name(name));
    well_named.take(MOST_RESOURCES).map(describe).collect::<Vec<_>>().join(", ")
}

/// `local_queues` are the manager's that lead to `queue`.
pub fn automate<'a>(
    context: Context,
    fleet: &Fleet,
    queue: &ClusterQueue,
    local_queues: impl Iterator<Item = &'a Key>,
) -> Automation {
    let is_automated = |list: &&MultiKueueConfig| {
        list.spec.quota_management == Some(MultiKueueConfigQuotaManagementMode::Automated)
    };
    let Some(list) = list_of(context.store, queue).and_then(Result::ok).filter(is_automated) else {
        return Automation::default();
    };
    match wanted_group(context, fleet, queue, list, &local_queues.collect::<Vec<_>>()) {
        Ok(group) => {
            let patch = || json!({"spec": {"resourceGroups": [group]}});
            let is_behind = queue.spec.resource_groups != std::slice::from_ref(&group);
            let request =
                is_behind.then(|| Request::patch(Resource::CLUSTER_QUEUE, &queue.metadata, patch()));
            Automation { request, verdict: Some(Ok(())) }
        }
        Err(why) => Automation { request: None, verdict: Some(Err(why)) },
    }
}

impl Automation {
    pub fn is_wanted(&self) -> bool {
        self.verdict.is_some()
    }

    pub fn show(&self, conditions: &mut Conditions, generation: i64, now: Time) {
        let (reason, message) = match &self.verdict {
            None => return conditions.remove(keys::QUOTA_AUTOMATION),
            Some(Ok(())) => ("QuotaAutomated", "The quota is the sum of the workers' nominal quota"),
            Some(Err(why)) => ("UnsupportedConfiguration", why.as_str()),
        };
        conditions.set(
            keys::QUOTA_AUTOMATION,
            self.verdict == Some(Ok(())),
            reason,
            message,
            generation,
            now,
        );
    }
}

fn wanted_group(
    Context { store, config, .. }: Context,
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
    for name in list.spec.clusters.iter().filter(|name| why_drained(store, name).is_none()) {
        // An absent worker's jobs hold the manager's quota until they fail over, so it counts until then.
        let counts = |remote: &&WorkerCluster| !(remote.health.is_lost() && config.multi_kueue.fails_over);
        let Some(remote) = fleet.get(name.as_str()).filter(counts) else {
            continue;
        };
        for kind in [Resource::LOCAL_QUEUE, Resource::CLUSTER_QUEUE] {
            if remote.store.why_unserved(kind).is_some() {
                return Err(format!("Automated quota needs to read the {}s of worker {name:?}", kind.kind));
            }
            is_complete &= can_read(&remote.store, kind);
        }
        let namesakes = local_queues.iter().filter_map(|key| remote.store.get::<LocalQueue>(key));
        let names: BTreeSet<_> = namesakes.filter_map(|local| local.spec.cluster_queue.as_deref()).collect();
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
    let mut floors = Amounts::new();
    if !is_complete {
        add_nominal(&mut floors, queue);
    }
    let quota = |name: &String| {
        let amount = [&sums, &floors].iter().filter_map(|amounts| amounts.get(name.as_str())).max().copied();
        let nominal_quota = Quantity::from_amount(name, amount.unwrap_or(0));
        ResourceQuota { name: name.clone(), nominal_quota, ..ResourceQuota::default() }
    };
    let quotas: Vec<_> = group.covered_resources.iter().map(quota).collect();
    group.flavors.iter_mut().for_each(|flavor| flavor.resources.clone_from(&quotas));
    Ok(group)
}

fn add_nominal<'a>(sums: &mut Amounts<'a>, queue: &'a ClusterQueue) {
    queue
        .flavors()
        .flat_map(|flavor| &flavor.resources)
        .for_each(|quota| add(sums, &quota.name, quota.nominal_quota));
}

fn add<'a>(sums: &mut Amounts<'a>, resource: &'a str, quantity: Quantity) {
    let sum = sums.entry(resource).or_default();
    *sum = sum.saturating_add(quantity.amount(resource).max(0));
}
