use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::*;
use crate::api::{ClusterQueue, LocalQueue, PendingReason, QueueKind, Resource, Time, Workload, keys};
use crate::config::Config;
use crate::store::{self, Change, Context, Store};

fn object<T: DeserializeOwned>(json: Value) -> T {
    serde_json::from_value(json).unwrap()
}

fn state(store: &Store, queue: &ClusterQueue) -> ClusterQueueState {
    ClusterQueueState::of(
        Context { store, config: &Config::default(), kinds: &[], now: Time::default() },
        queue,
    )
}

#[test]
fn an_inactive_queue_lists_its_checks_by_name_unless_it_is_terminating() {
    let mut store = Store::default();
    for (name, controller) in [("send", keys::MULTIKUEUE), ("grow", keys::PROVISIONING)] {
        let mut json = json!({"metadata": {"name": name, "resourceVersion": "1"}, "spec": {"controllerName": controller}});
        let check = store::decode(Resource::CHECK, &mut json).unwrap().object;
        store.table(Resource::CHECK).observe(Change::Updated(check));
    }
    let rules = ["y", "send", "x", "grow"].map(|name| json!({"name": name}));
    let mut queue: ClusterQueue =
        object(json!({"spec": {"admissionChecksStrategy": {"admissionChecks": rules}}}));
    let (_, message) = state(&store, &queue).fault.unwrap();
    for part in
        ["missing AdmissionCheck(s): x,y,", "inactive AdmissionCheck(s): grow,send,", "found: send, grow."]
    {
        assert!(message.contains(part), "{message}");
    }
    queue.metadata.deletion_timestamp = Some(Time::default());
    let terminating = ("Terminating", "Can't admit new workloads; clusterQueue is terminating".into());
    assert_eq!(state(&store, &queue).fault, Some(terminating));
}

#[test]
fn a_workload_behind_a_gate_or_in_a_stopped_local_queue_is_not_pending() {
    for (why, is_pending) in [
        (PendingReason::AdmissionGated("a.io/b".into()), false),
        (PendingReason::QueueInactive(QueueKind::LocalQueue, "queue".into()), false),
        (PendingReason::QueueInactive(QueueKind::ClusterQueue, "queue".into()), true),
        (PendingReason::BehindHead, true),
    ] {
        let mut workload = Workload::default();
        let conditions = &mut workload.status.conditions;
        conditions.set(keys::QUOTA_RESERVED, false, why.reason(), &why.to_string(), 1, Time::default());
        assert_eq!(QueueContribution::of(&workload) == QueueContribution::Pending, is_pending, "{why}");
    }
}

#[test]
fn a_status_lists_resources_by_name_and_no_more_flavors_than_it_can_hold() {
    let quotas = ["memory", "cpu"].map(|name| json!({"name": name, "nominalQuota": 1}));
    let flavors =
        Value::from_iter((0..65).map(|index| json!({"name": format!("f{index}"), "resources": quotas})));
    let queue = object(json!({"spec": {"resourceGroups": [{"coveredResources": [], "flavors": flavors}]}}));
    let state = state(&Store::default(), &queue);
    let usage =
        cluster_queue_status(&queue, &state, QueueTotals::NONE, 0, None, Time::default()).flavors_usage;
    assert_eq!((usage.len(), usage[0].resources[0].name.as_str()), (64, "cpu"));
}

#[test]
fn a_local_queue_without_its_cluster_queue_holds_nothing() {
    let mut totals = QueueTotals::default();
    (totals.pending, totals.reserving, totals.admitted) = (1, 2, 2);
    let status = local_queue_status(&LocalQueue::default(), None, &totals, Time::default());
    assert_eq!((status.pending_workloads, status.reserving_workloads, status.admitted_workloads), (1, 0, 0));
}
