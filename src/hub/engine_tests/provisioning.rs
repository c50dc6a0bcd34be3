use super::*;
use crate::api::{AdmissionCheckState, CheckState, keys};

const CONFIG: Resource = Resource::PROVISIONING_CONFIG;
const REQUEST: Resource = Resource::PROVISIONING_REQUEST;
const TEMPLATE: Resource = Resource::POD_TEMPLATE;
const FIRST: &str = "train-nodes-1";

fn with_check(mut settings: Value, test: impl Fn(&mut Bench)) {
    settings.put("/provisioningClassName", "atomic");
    Bench::run(json!({}), |bench| {
        bench.set(CONFIG, "nodes", json!({"spec": settings}));
        let parameters = json!({"apiGroup": CONFIG.group(), "kind": CONFIG.kind, "name": "nodes"});
        let spec = json!({"controllerName": keys::PROVISIONING, "parameters": parameters});
        bench.set(Resource::CHECK, "nodes", json!({"spec": spec}));
        let checks = json!({"admissionChecksStrategy": {"admissionChecks": [{"name": "nodes"}]}});
        bench.set(Resource::CLUSTER_QUEUE, "queue", json!({"spec": checks}));
        test(bench);
    });
}

impl Bench {
    fn answer(&mut self, request: &str, types: &[&str]) {
        assert!(self.names(REQUEST).contains(&request), "there is only {:?}", self.names(REQUEST));
        let condition = |type_| json!({"type": type_, "status": "True", "message": type_, "lastTransitionTime": self.now});
        let conditions: Vec<_> = types.iter().map(condition).collect();
        self.set(REQUEST, request, json!({"status": {"conditions": conditions}}));
    }

    fn check(&self) -> AdmissionCheckState {
        self.workload("train").status.admission_checks.remove(0)
    }

    fn is_clean(&self) -> bool {
        self.names(REQUEST).is_empty() && self.names(TEMPLATE).is_empty()
    }
}

#[test]
fn each_retry_waits_twice_as_long_from_its_own_failure_and_the_fourth_failure_rejects() {
    with_check(json!({}), |bench| {
        bench.submit("train", 1, json!({}));
        let mut second = 0;
        for (attempt, cause, delay) in [(1, "Failed", 60), (2, "BookingExpired", 120), (3, "Failed", 240)] {
            bench.pass(1000);
            bench.answer(&format!("train-nodes-{attempt}"), &["Provisioned", cause]);
            assert!(!bench.workload("train").status.has_quota() && bench.is_clean());
            second += 1000 + delay;
            assert_eq!(bench.second_when("train", |workload| workload.status.has_quota()), second);
        }
        bench.answer("train-nodes-4", &["Failed"]);
        let workload = bench.workload("train");
        assert_eq!(workload.status.conditions.reason(keys::EVICTED), Some("DeactivatedDueToAdmissionCheck"));
        assert!(!workload.spec.active && bench.is_clean());
    });
}

#[test]
fn after_admission_only_failure_and_revocation_stop_the_job() {
    for (cause, has_quota, is_active) in
        [("BookingExpired", true, true), ("Failed", false, true), ("CapacityRevoked", false, false)]
    {
        with_check(json!({}), |bench| {
            bench.submit("train", 1, json!({}));
            bench.answer(FIRST, &["Provisioned"]);
            assert!(bench.workload("train").status.is_admitted());
            bench.answer(FIRST, &["Provisioned", cause]);
            let workload = bench.workload("train");
            assert_eq!(
                (workload.status.is_admitted(), workload.spec.active),
                (has_quota, is_active),
                "{cause}"
            );
            assert_eq!(bench.is_clean(), !has_quota);
        });
    }
}

#[test]
fn managed_pod_sets_are_merged_requested_and_steered_to_the_new_nodes() {
    let settings = json!({
        "parameters": {"kept": "config", "overridden": "config"},
        "managedResources": ["cpu"],
        "podSetMergePolicy": "IdenticalWorkloadSchedulingRequirements",
        "podSetUpdates": {"nodeSelector": [
            {"key": "batch", "valueFromProvisioningClassDetail": "Batch"},
            {"key": "absent", "valueFromProvisioningClassDetail": "Absent"},
        ]},
    });
    with_check(settings, |bench| {
        let pod_sets = [
            pod_set("leader", 1, json!({"limits": {"cpu": 1}})),
            pod_set("workers", 3, json!({"requests": {"cpu": 1}})),
            pod_set("large", 2, json!({"requests": {"cpu": 2}})),
            pod_set("empty", 0, json!({"requests": {"cpu": 3}})),
            pod_set("unmanaged", 1, json!({})),
        ];
        let metadata = json!({"annotations": {"provreq.kueue.x-k8s.io/overridden": "job"}});
        let spec = json!({"queueName": "queue", "podSets": pod_sets});
        bench.set(Resource::WORKLOAD, "train", json!({"metadata": metadata, "spec": spec}));
        let pods =
            |name, count| json!({"podTemplateRef": {"name": format!("ppt-{FIRST}-{name}")}, "count": count});
        let request = bench.get(REQUEST, FIRST);
        assert_eq!(request["spec"]["parameters"], json!({"kept": "config", "overridden": "job"}));
        assert_eq!(request["spec"]["podSets"], json!([pods("leader", 4), pods("large", 2)]));
        let template = bench.get(TEMPLATE, "ppt-train-nodes-1-leader");
        assert_eq!(template.at("/metadata/ownerReferences/0/uid"), request.at("/metadata/uid"));
        assert_eq!(template.text("/template/spec/nodeSelector/pool"), Some("plain"));
        assert_eq!(template.count("/template/spec/containers/0/resources/requests/cpu"), Some(1));

        let progress = json!([
            {"type": "Accepted", "status": "True"},
            {"type": "Provisioned", "status": "False", "message": "in an hour"},
        ]);
        let status = json!({"conditions": progress, "provisioningClassDetails": {"Batch": "b7"}});
        bench.set(REQUEST, FIRST, json!({"status": status}));
        assert_eq!((bench.check().state, &*bench.check().message), (CheckState::Pending, "in an hour"));

        bench.answer(FIRST, &["Provisioned"]);
        let updates = bench.check().pod_set_updates;
        assert_eq!(Vec::from_iter(updates.iter().map(|update| &update.name)), ["leader", "workers", "large"]);
        assert_eq!(json!(updates[1].node_selector), json!({"batch": "b7"}));
        assert_eq!(updates[1].annotations["autoscaling.x-k8s.io/consume-provisioning-request"], FIRST);

        let finished = json!({"conditions": [{"type": keys::FINISHED, "status": "True"}]});
        bench.set(Resource::WORKLOAD, "train", json!({"status": finished}));
        assert!(bench.is_clean());
    });
}

#[test]
fn a_workload_without_managed_pods_needs_no_request() {
    with_check(json!({"managedResources": ["example.com/gpu"]}), |bench| {
        bench.submit("train", 1, json!({}));
        assert!(bench.workload("train").status.is_admitted() && bench.is_clean());
    });
}

#[test]
fn a_changed_config_replaces_the_request_and_a_missing_one_stops_the_check() {
    with_check(json!({}), |bench| {
        bench.submit("train", 1, json!({}));
        bench.set(CONFIG, "nodes", json!({"spec": {"parameters": {"zone": "b"}}}));
        assert_eq!(bench.get(REQUEST, FIRST).text("/spec/parameters/zone"), Some("b"));

        bench.delete(CONFIG, "nodes");
        let reason = bench.get(Resource::CHECK, "nodes").text("/status/conditions/0/reason");
        assert_eq!(reason, Some("BadParametersRef"));
        assert!(bench.check().message.starts_with("the check is not active") && bench.is_clean());
    });
}

#[test]
fn an_answer_for_an_earlier_reservation_admits_nothing() {
    with_check(json!({}), |bench| {
        bench.submit("train", 10, json!({}));
        bench.answer(FIRST, &["Provisioned"]);
        let mut leftover = bench.get(REQUEST, FIRST).clone();
        leftover.put("/metadata/uid", "not-seen-to-go");
        bench.submit("urgent", 10, json!({"priority": 1}));
        bench.delete(Resource::WORKLOAD, "urgent");
        // As if its deletion had never arrived.
        bench.set(REQUEST, FIRST, leftover);
        assert_eq!(bench.check().state, CheckState::Pending);
        // The garbage collector removes the template of the request that the leftover displaced.
        bench.delete(TEMPLATE, "ppt-train-nodes-1-main");
        bench.pass(2);
        assert_eq!(bench.get(REQUEST, FIRST).text("/metadata/annotations/mkhub.dev~1attempt"), Some("1"));
    });
}

#[test]
fn what_keeps_a_request_from_being_made_is_shown_and_left_alone() {
    with_check(json!({}), |bench| {
        bench.set(TEMPLATE, "ppt-train-nodes-1-main", json!({}));
        let foreign = bench.get(TEMPLATE, "ppt-train-nodes-1-main").clone();
        bench.submit("train", 1, json!({}));
        assert!(bench.check().message.starts_with("Waiting for another PodTemplate"));
        assert_eq!(*bench.get(TEMPLATE, "ppt-train-nodes-1-main"), foreign);

        bench.refused = Some(REQUEST);
        bench.delete(TEMPLATE, "ppt-train-nodes-1-main");
        bench.is_fragile = false;
        bench.pass(2);
        assert_eq!(bench.check().message, "Error creating ProvisioningRequest \"train-nodes-1\": no");
        bench.refused = None;
        bench.pass(30);
        assert_eq!((bench.names(REQUEST), &*bench.check().message), (vec![FIRST], ""));
    });
}

#[test]
fn a_name_too_long_is_cut_and_hashed() {
    with_check(json!({}), |bench| {
        let name = "w".repeat(250);
        bench.submit(&name, 1, json!({}));
        assert_eq!(bench.names(REQUEST), [format!("{}-206a8", "w".repeat(247))]);
        assert_eq!(bench.names(TEMPLATE)[0].len(), 253);
    });
}
