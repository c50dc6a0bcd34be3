//! What the scheduler is told of a Workload: that it waits, that it holds quota, or nothing.

use super::queues::ClusterQueueState;
use super::scheduler::{Pending, Reserved};
use crate::api::{
    CheckState, ClusterQueue, DeviceClass, Key, LimitRange, LocalQueue, Namespace, PodGroup,
    ResourceClaimTemplate, RuntimeClass, StopPolicy, Time, Workload, keys,
};
use crate::quota::{self, Demand, DemandError, Environment};
use crate::store::{Context, Owner, Store};

/// Why a Workload without quota is not in line for it.
#[derive(Clone, Debug, PartialEq)]
pub enum InadmissibleReason {
    /// Its own conditions say why: deactivated, backing off, finished.
    Resting,
    Queue(String),
    Devices(String),
    Gated(String),
    Unfit(String),
    /// `waitForPodsReady.blockAdmission`.
    OthersStarting,
}

pub fn reservation(context: Context, workload: &Workload) -> Option<Reserved> {
    let status = &workload.status;
    let reserved = status.holding(keys::QUOTA_RESERVED).filter(|_| !status.is_finished())?;
    Some(Reserved {
        key: workload.metadata.key(),
        uid: workload.metadata.uid.clone(),
        cluster_queue: status.cluster_queue()?.to_owned(),
        priority: workload.priority(),
        timestamp: queue_time(context, workload),
        reserved_at: reserved.last_transition_time,
        usage: quota::usage(workload),
        evicted: status.is_evicted() || workload.metadata.is_deleting(),
    })
}

pub fn place_in_line<'a>(
    context: Context,
    workload: &Workload,
    owner: Owner,
    queue_state: impl Fn(&str) -> Option<&'a ClusterQueueState>,
) -> Result<Pending, InadmissibleReason> {
    let (meta, store) = (&workload.metadata, context.store);
    if is_resting(workload, owner) {
        return Err(InadmissibleReason::Resting);
    }
    if let Some(gates) = meta
        .annotation(keys::GATED_BY)
        .filter(|gates| context.config.gates.admission_gated_by && !gates.is_empty())
    {
        return Err(InadmissibleReason::Gated(format!("Admission is gated by: {gates}")));
    }
    let local_key = workload.local_queue();
    let hindered =
        |kind: &str, name: &str, state: &str| InadmissibleReason::Queue(format!("{kind} {name} {state}"));
    let local = store
        .get::<LocalQueue>(&local_key)
        .ok_or_else(|| hindered("LocalQueue", &local_key.name, "doesn't exist"))?;
    if local.spec.stop_policy != StopPolicy::None || local.metadata.is_deleting() {
        return Err(hindered("LocalQueue", &local_key.name, keys::IS_INACTIVE));
    }
    let name = local.spec.cluster_queue.as_deref().unwrap_or_default();
    let (queue, queue_state) = store
        .named::<ClusterQueue>(name)
        .zip(queue_state(name))
        .ok_or_else(|| hindered("ClusterQueue", name, "doesn't exist"))?;
    if queue_state.fault.is_some() {
        return Err(hindered("ClusterQueue", name, keys::IS_INACTIVE));
    }
    if context.config.gates.multi_kueue
        && !queue_state.is_federated
        && owner.job().is_some_and(|job| job.is_federated)
    {
        let state =
            format!("has no MultiKueue admission check, but the job is managed by {}", keys::MULTIKUEUE);
        return Err(hindered("ClusterQueue", name, &state));
    }
    let namespace = store.named::<Namespace>(&meta.namespace).ok_or(InadmissibleReason::Resting)?;
    if !queue
        .spec
        .namespace_selector
        .as_ref()
        .is_some_and(|selector| selector.matches(&namespace.metadata.labels))
    {
        return Err(InadmissibleReason::Unfit(
            "workload namespace doesn't match ClusterQueue selector".into(),
        ));
    }
    let environment =
        InNamespace { store, namespace: &meta.namespace, runs_the_pods: !queue_state.is_federated };
    let demand = quota::demand(workload, &environment, context.config).map_err(|error| {
        match error.is_inadmissible() {
            true => InadmissibleReason::Devices(error.to_string()),
            false => InadmissibleReason::Unfit(error.to_string()),
        }
    })?;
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
            return Err(InadmissibleReason::Unfit(format!(
                "waiting for the slice {} to be admitted",
                earlier.metadata.name
            )));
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
    quota::demand(
        workload,
        &InNamespace { store: context.store, namespace: &workload.metadata.namespace, runs_the_pods: false },
        context.config,
    )
}

fn is_resting(workload: &Workload, owner: Owner) -> bool {
    let status = &workload.status;
    let is_backing_off = status.conditions.is_false(keys::REQUEUED)
        && status.conditions.reason(keys::REQUEUED) != Some(keys::INADMISSIBLE);
    is_backing_off
        || !workload.spec.active
        || workload.metadata.is_deleting()
        || status.is_finished()
        || status.conditions.is_true(keys::DEACTIVATION_TARGET)
        || status
            .admission_checks
            .iter()
            .any(|check| matches!(check.state, CheckState::Retry | CheckState::Rejected))
        || matches!(owner, Owner::Gone)
        || owner.job().is_some_and(|job| job.is_over())
}

fn queue_time(context: Context, workload: &Workload) -> Time {
    let by_creation =
        context.config.wait_for_pods_ready.as_ref().is_some_and(|settings| settings.requeue_by_creation);
    let sends_back =
        |reason: &str| reason == keys::BY_CHECK || (reason == keys::PODS_READY_TIMEOUT && !by_creation);
    let eviction = workload.status.holding(keys::EVICTED).filter(|eviction| sends_back(&eviction.reason));
    eviction
        .map(|eviction| eviction.last_transition_time)
        .or(workload.metadata.creation_timestamp)
        .unwrap_or_default()
}

struct InNamespace<'a> {
    store: &'a Store,
    namespace: &'a str,
    runs_the_pods: bool,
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
}
