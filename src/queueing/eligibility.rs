//! What the scheduler is told of a Workload: that it waits, that it holds quota, or nothing.

use super::places::StoredPlaces;
use super::queues::ClusterQueueState;
use super::scheduler::{Pending, Reserved};
use crate::api::{
    AddedRequests, CheckState, ClusterQueue, DeviceClass, EvictionReason, Key, LimitRange, LocalQueue,
    Namespace, PendingReason, Placement, PodGroup, PodRequests, PodSet, QueueKind, ResourceClaimTemplate,
    ResourceFlavor, ResourceList, RuntimeClass, StopPolicy, Time, Workload, keys,
};
use crate::quota;
use crate::quota::{Demand, DemandError, Environment, NodeConstraints};
use crate::store::{Context, Owner, Store};

/// Why a Workload without quota is kept out of the scheduler's pending queues.
#[derive(Clone, Debug, PartialEq)]
pub enum InadmissibleReason {
    /// It is deactivated, backing off or finished, which its own conditions say already.
    NotWaiting,
    /// This goes into its `QuotaReserved` condition.
    Pending(PendingReason),
}

impl From<PendingReason> for InadmissibleReason {
    fn from(reason: PendingReason) -> Self {
        Self::Pending(reason)
    }
}

pub fn reservation(context: Context, workload: &Workload) -> Option<Reserved> {
    let status = &workload.status;
    let reserved = status.holding(keys::QUOTA_RESERVED).filter(|_| status.is_charged())?;
    let (footprint, unplaced) = StoredPlaces::for_scheduler(context, workload);
    Some(Reserved {
        footprint,
        unplaced,
        key: workload.metadata.key(),
        uid: workload.metadata.uid.clone(),
        cluster_queue: status.cluster_queue()?.to_owned(),
        priority: workload.priority(),
        timestamp: queue_time(context, workload),
        reserved_at: reserved.last_transition_time,
        usage: quota::usage(workload),
        evicted: status.is_evicted()
            || workload.metadata.is_deleting()
            || status.conditions.reason(keys::PODS_LEFT) == Some(keys::TERMINATING),
        is_placed: Placement::of(status).is_some_and(|placement| placement.is_live()),
    })
}

/// The Workload as the scheduler is to queue it, or why it may not be queued. `recalled` is what was added
/// to the pods of an earlier Workload of its job.
pub fn as_pending<'a>(
    context: Context,
    (workload, owner): (&Workload, Owner),
    recalled: &AddedRequests,
    queue_state: impl Fn(&str) -> Option<&'a ClusterQueueState>,
) -> Result<Pending, InadmissibleReason> {
    let (meta, store) = (&workload.metadata, context.store);
    if is_not_waiting(workload, owner) {
        return Err(InadmissibleReason::NotWaiting);
    }
    if let Some(gates) = meta
        .annotation(keys::GATED_BY)
        .filter(|gates| context.config.gates.admission_gated_by && !gates.is_empty())
    {
        return Err(PendingReason::AdmissionGated(gates.into()).into());
    }
    let local_key = workload.local_queue();
    let local = store
        .get::<LocalQueue>(&local_key)
        .ok_or_else(|| PendingReason::QueueMissing(QueueKind::LocalQueue, local_key.name.to_string()))?;
    if local.spec.stop_policy != StopPolicy::None || local.metadata.is_deleting() {
        return Err(PendingReason::QueueInactive(QueueKind::LocalQueue, local_key.name.to_string()).into());
    }
    let name = local.spec.cluster_queue.as_deref().unwrap_or_default();
    let (queue, queue_state) = store
        .named::<ClusterQueue>(name)
        .zip(queue_state(name))
        .ok_or_else(|| PendingReason::QueueMissing(QueueKind::ClusterQueue, name.to_string()))?;
    if queue_state.fault.is_some() {
        return Err(PendingReason::QueueInactive(QueueKind::ClusterQueue, name.to_string()).into());
    }
    if context.config.gates.multi_kueue
        && !queue_state.is_federated
        && owner.job().is_some_and(|job| job.is_federated)
    {
        return Err(PendingReason::NoMultiKueueCheck(name.into()).into());
    }
    let namespace = store.named::<Namespace>(&meta.namespace).ok_or(InadmissibleReason::NotWaiting)?;
    if !queue.selects(namespace) {
        return Err(PendingReason::NamespaceMismatch.into());
    }
    let known = InNamespace::of(store, workload);
    let environment =
        InNamespace { added: known.added.with(recalled), runs_the_pods: !queue_state.is_federated, ..known };
    let demand = quota::demand(workload, &environment, context.config).map_err(PendingReason::from)?;
    let demand = match context.predecessor(workload) {
        None => demand,
        Some(earlier)
            if earlier.status.is_admitted()
                && !earlier.status.is_evicted()
                && earlier.status.cluster_queue() == Some(name) =>
        {
            demand.beyond(earlier)
        }
        Some(earlier) => {
            return Err(PendingReason::AwaitsSlice(earlier.metadata.name.clone()).into());
        }
    };
    let (priority, timestamp) = (workload.priority(), queue_time(context, workload));
    Ok(Pending {
        key: meta.key(),
        uid: meta.uid.clone(),
        cluster_queue: name.to_owned(),
        priority,
        timestamp,
        demand,
    })
}

/// What the Workload asks for, wherever its pods would run.
pub fn demand(context: Context, workload: &Workload) -> Result<Demand, DemandError> {
    quota::demand(workload, &InNamespace::of(context.store, workload), context.config)
}

/// Requests up to which a pod of the pod set is certainly charged.
pub fn charged_requests(context: Context, workload: &Workload, pod_set: &PodSet) -> ResourceList {
    let environment = InNamespace::of(context.store, workload);
    let requests = |given| quota::charged_requests(pod_set, given, &environment, context.config);
    workload.assignment(&pod_set.name).map(requests).unwrap_or_default()
}

/// What one pod of the pod set takes on its node, and which nodes it may use.
pub fn on_node(context: Context, workload: &Workload, pod_set: &PodSet) -> (PodRequests, NodeConstraints) {
    quota::on_node(pod_set, &InNamespace::of(context.store, workload))
}

/// What was added to the pods of the slice that this one takes over from.
pub fn inherited_additions(store: &Store, workload: &Workload) -> AddedRequests {
    let earlier = workload.replaces().and_then(|key| store.get::<Workload>(&key));
    earlier.map(|it| AddedRequests::of(&it.metadata)).unwrap_or_default()
}

fn is_not_waiting(workload: &Workload, owner: Owner) -> bool {
    let status = &workload.status;
    let is_backing_off = status.conditions.is_false(keys::REQUEUED)
        && status.conditions.reason(keys::REQUEUED) != Some(keys::INADMISSIBLE);
    is_backing_off
        || status.requeue_state.as_ref().is_some_and(|state| state.requeue_at.is_some())
        || !workload.spec.active
        || workload.metadata.is_deleting()
        || status.is_finished()
        || status.conditions.is_true(keys::DEACTIVATION_TARGET)
        || status
            .admission_checks
            .iter()
            .any(|check| matches!(check.state, CheckState::Retry | CheckState::Rejected))
        || matches!(owner, Owner::Gone)
        || owner.job().is_some_and(|job| job.is_over() || job.is_paused())
}

fn queue_time(context: Context, workload: &Workload) -> Time {
    let by_creation =
        context.config.wait_for_pods_ready.as_ref().is_some_and(|settings| settings.requeue_by_creation);
    let sends_back = match workload.status.eviction_reason() {
        Some(EvictionReason::AdmissionCheck) => true,
        Some(EvictionReason::PodsReadyTimeout) => !by_creation,
        _ => false,
    };
    let eviction = workload.status.holding(keys::EVICTED).filter(|_| sends_back);
    eviction
        .map(|eviction| eviction.last_transition_time)
        .or(workload.metadata.creation_timestamp)
        .unwrap_or_default()
}

struct InNamespace<'a> {
    store: &'a Store,
    namespace: &'a str,
    queue: Option<&'a ClusterQueue>,
    added: AddedRequests,
    runs_the_pods: bool,
}

impl<'a> InNamespace<'a> {
    fn of(store: &'a Store, workload: &'a Workload) -> Self {
        let queue =
            store.local_queue_of(workload).and_then(|it| store.named(it.spec.cluster_queue.as_deref()?));
        let added = AddedRequests::of(&workload.metadata).with(&inherited_additions(store, workload));
        Self { store, namespace: &workload.metadata.namespace, queue, added, runs_the_pods: false }
    }
}

impl Environment for InNamespace<'_> {
    fn limit_ranges(&self) -> Vec<&LimitRange> {
        self.store.within(self.namespace).collect()
    }

    fn runtime_class(&self, name: &str) -> Option<&RuntimeClass> {
        self.store.named(name)
    }

    fn claim_template(&self, name: &str) -> Option<&ResourceClaimTemplate> {
        self.store.get(&Key::new(self.namespace, name))
    }

    fn device_classes(&self) -> Vec<&DeviceClass> {
        self.store.all().collect()
    }

    fn pod_group(&self, name: &str) -> Option<&PodGroup> {
        self.store.get(&Key::new(self.namespace, name))
    }

    fn runs_the_pods(&self) -> bool {
        self.runs_the_pods
    }

    fn added_requests(&self) -> &AddedRequests {
        &self.added
    }

    fn has_topology(&self) -> bool {
        let mut flavors = self.queue.iter().flat_map(|queue| queue.flavors());
        flavors.any(|it| {
            self.store.named::<ResourceFlavor>(&it.name).is_some_and(|it| it.spec.topology_name.is_some())
        })
    }

    fn has_quota_for(&self, resource: &str) -> bool {
        self.queue.is_some_and(|queue| queue.resources_beside(resource).is_some())
    }
}
