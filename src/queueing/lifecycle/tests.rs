use serde_json::{Value, json};

use super::*;
use crate::api::patch::{JsonPath, annotation_path, label_path};
use crate::api::{Operation, Resource, Time};
use crate::config::Config;
use crate::queueing::eligibility::as_pending;
use crate::store::{self, Change, Store};

const START: &str = "2026-01-01T00:00:00Z";
const LATER: &str = "2026-01-01T00:01:00Z";

/// One Workload without a job, in the LocalQueue and ClusterQueue `queue`.
struct Scene {
    store: Store,
    version: u64,
    config: Config,
    workload: Workload,
}

impl Scene {
    fn new(mut workload: Value) -> Self {
        workload.put("/metadata/namespace", "team");
        workload.put("/spec/queueName", "queue");
        let workload = serde_json::from_value(workload).unwrap();
        let mut scene = Self { store: Store::default(), version: 0, config: Config::default(), workload };
        scene.set(Resource::LOCAL_QUEUE, json!({"spec": {"clusterQueue": "queue"}}));
        scene.set(Resource::CLUSTER_QUEUE, json!({}));
        scene
    }

    fn set(&mut self, resource: Resource, mut json: Value) {
        self.version += 1;
        json.put("/metadata/name", "queue");
        json.put("/metadata/namespace", (resource == Resource::LOCAL_QUEUE).then_some("team"));
        json.put("/metadata/resourceVersion", self.version.to_string());
        self.store
            .table(resource)
            .observe(Change::Updated(store::decode(resource, &mut json).unwrap().object));
    }

    fn facts(&self, now: &str) -> WorkloadFacts<'_> {
        let now: Time = now.parse().unwrap();
        WorkloadFacts {
            nodes: Box::leak(Box::default()),
            places: None,
            why_unplaced: None,
            remote_progress: None,
            context: Context { store: &self.store, config: &self.config, kinds: &[], now },
            workload: &self.workload,
            owner: Owner::Nobody,
            is_job_settled: true,
            is_end_in_doubt: false,
            is_readiness_in_doubt: false,
            leftover_pods: LeftoverPods::None,
            successor: None,
            verdict: None,
            inadmissible: None,
            has_followed_run: true,
            recalled: Box::leak(Box::default()),
            has_room: &|_| true,
        }
    }

    /// Stores each status until nothing changes; returns the Events' messages.
    fn settle(&mut self, now: &str) -> Vec<String> {
        let mut messages = Vec::new();
        loop {
            let (facts, mut status) = (self.facts(now), self.workload.status.clone());
            advance(&facts, &mut status, &mut Plan::default());
            if status == self.workload.status {
                return messages;
            }
            messages.extend(events(&facts, &status).into_iter().map(|event| event.message));
            self.workload.status = status;
        }
    }

    fn says(&self, type_: &str) -> String {
        let condition = self.workload.status.conditions.get(type_).unwrap();
        format!("{}: {}", condition.reason, condition.message)
    }
}

fn holding(types: &[&str], checks: &[(&str, &str)]) -> Value {
    let condition =
        |it| json!({"type": it, "status": "True", "reason": it, "message": "", "lastTransitionTime": START});
    let check = |(name, state): &(_, _)| json!({"name": name, "state": state, "message": "", "lastTransitionTime": START});
    json!({
        "admission": {"clusterQueue": "queue"},
        "conditions": Value::from_iter(types.iter().map(condition)),
        "admissionChecks": Value::from_iter(checks.iter().map(check)),
    })
}

fn with_checks(names: &[&str], stop_policy: &str) -> Value {
    let rules = Value::from_iter(names.iter().map(|name| json!({"name": name})));
    json!({"spec": {"stopPolicy": stop_policy, "admissionChecksStrategy": {"admissionChecks": rules}}})
}

#[test]
fn a_drained_workload_names_its_queue_and_its_unready_checks() {
    for (checks, reason) in
        [(&[][..], "NoReservation:"), (&[("a", "Ready")], "NoReservationUnsatisfiedChecks:")]
    {
        let mut scene =
            Scene::new(json!({"status": holding(&[keys::QUOTA_RESERVED, keys::ADMITTED], checks)}));
        scene.set(Resource::CLUSTER_QUEUE, with_checks(&["a"], "HoldAndDrain"));
        scene.settle(START);
        assert_eq!(scene.says(keys::QUOTA_RESERVED), "Inadmissible: ClusterQueue queue is inactive");
        assert!(scene.says(keys::ADMITTED).starts_with(reason), "{}", scene.says(keys::ADMITTED));
    }
}

#[test]
fn a_reservation_is_given_back_when_its_local_queue_is_deleted() {
    let reserved = || Scene::new(json!({"status": holding(&[keys::QUOTA_RESERVED], &[])}));
    let (mut going, mut gone) = (reserved(), reserved());
    going.set(Resource::LOCAL_QUEUE, json!({"metadata": {"deletionTimestamp": START}}));
    gone.workload.spec.queue_name = Some("old".into());
    for (mut scene, why) in [(going, "queue is inactive"), (gone, "old doesn't exist")] {
        scene.settle(START);
        assert_eq!(scene.says(keys::QUOTA_RESERVED), format!("Inadmissible: LocalQueue {why}"));
    }
}

#[test]
fn checks_are_listed_by_name() {
    let mut scene = Scene::new(json!({"status": holding(&[keys::QUOTA_RESERVED], &[("b", "Pending")])}));
    scene.set(Resource::CLUSTER_QUEUE, with_checks(&["c", "b", "a"], "None"));
    scene.settle(START);
    assert!(scene.workload.status.admission_checks.iter().map(|check| &check.name).eq(["a", "b", "c"]));
}

#[test]
fn a_preempted_workload_keeps_the_delay_that_a_check_asks_for() {
    let mut status = holding(&[keys::QUOTA_RESERVED, keys::EVICTED], &[("a", "Retry")]);
    status["conditions"][1]["reason"] = keys::PREEMPTED.into();
    status["admissionChecks"][0]["requeueAfterSeconds"] = 60.into();
    let mut scene = Scene::new(json!({"status": status}));
    for (now, is_held_back) in [(START, true), (LATER, false)] {
        scene.settle(now);
        let why = as_pending(
            scene.facts(now).context,
            (&scene.workload, Owner::Nobody),
            &Default::default(),
            |_| None,
        )
        .err();
        assert_eq!(why == Some(InadmissibleReason::NotWaiting), is_held_back);
        assert_eq!(scene.workload.status.requeue_state.is_some(), is_held_back);
    }
}

#[test]
fn events_name_the_execution_limit_and_the_gates() {
    let status = holding(&[keys::QUOTA_RESERVED, keys::ADMITTED], &[]);
    let mut scene = Scene::new(json!({"spec": {"maximumExecutionTimeSeconds": 60}, "status": status}));
    assert_eq!(scene.settle(LATER), ["The maximum execution time (60s) exceeded"]);

    let (scene, mut status) = (
        Scene::new(json!({"metadata": {"annotations": {keys::GATED_BY: "a.io/b"}}})),
        WorkloadStatus::default(),
    );
    let gated = PendingReason::AdmissionGated("a.io/b".into()).into();
    let facts = WorkloadFacts { inadmissible: Some(&gated), ..scene.facts(START) };
    advance(&facts, &mut status, &mut Plan::default());
    let event = events(&facts, &status).remove(0);
    assert_eq!((event.is_warning, &*event.message), (false, "Workload admission is gated by: a.io/b"));
}

#[test]
fn a_workload_without_a_job_follows_its_class_but_keeps_an_edited_priority() {
    let class = json!({"group": "kueue.x-k8s.io", "kind": "WorkloadPriorityClass", "name": "queue"});
    // The class's value when last applied, whether it is a copy, and the value and priority to be written.
    for (applied, is_copy, written) in [
        (None, false, Some((Some("100"), None))),
        (Some("100"), false, None),
        (Some("200"), false, Some((Some("100"), Some(100)))),
        (Some("200"), true, None),
    ] {
        let mut workload = json!({"spec": {"priority": 7, "priorityClassRef": class}});
        workload.put(&annotation_path(keys::CLASS_VALUE), applied);
        workload.put(&label_path(keys::ORIGIN), is_copy.then_some("manager"));
        let (mut scene, mut plan) = (Scene::new(workload), Plan::default());
        scene.set(Resource::WORKLOAD_PRIORITY, json!({"value": 100}));
        housekeep(&scene.facts(START), false, &mut plan);
        let sent = plan.requests.iter().find_map(|request| match &request.operation {
            Operation::Patch(it) => {
                Some((it["metadata"]["annotations"][keys::CLASS_VALUE].as_str(), it.count("/spec/priority")))
            }
            _ => None,
        });
        assert_eq!(sent, written);
    }
}
