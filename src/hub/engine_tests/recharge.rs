use super::*;
use crate::api::{EvictionReason, keys};
use crate::jobs::KINDS;

impl Bench {
    fn add_to_pods(&mut self, name: &str, requests: Value) {
        let annotations = json!({keys::ADDED_REQUESTS: json!({"main": requests}).to_string()});
        self.set(Resource::WORKLOAD, name, json!({"metadata": {"annotations": annotations}}));
    }

    /// As `FLAVOR/RESOURCE=AMOUNT`, and how often it was evicted for needing more.
    fn charge(&self, name: &str) -> (Vec<String>, i32) {
        let workload = self.workload(name);
        let usage = crate::quota::usage(&workload);
        let amounts = usage.iter().map(|(flavor, resource, amount)| format!("{flavor}/{resource}={amount}"));
        let evictions = workload.status.scheduling_stats.iter().flat_map(|stats| &stats.evictions);
        let evictions = evictions.filter(|it| it.reason == EvictionReason::ChargeExceeded.name());
        (amounts.collect(), evictions.map(|it| it.count).sum())
    }

    fn assert_charge(&self, name: &str, amounts: &[&str], evictions: i32) {
        assert_eq!(self.charge(name), (amounts.iter().map(|it| it.to_string()).collect(), evictions));
    }
}

#[test]
fn an_addition_is_taken_from_free_quota_or_waited_for() {
    Bench::run(json!({}), |bench| {
        bench.submit("train", 4, json!({}));
        bench.submit("other", 2, json!({}));
        bench.add_to_pods("train", json!({"cpu": "1", "example.com/unqueued": "1"}));
        bench.assert_charge("train", &["plain/cpu=8000"], 0);
        bench.submit("late", 1, json!({}));
        bench.assert_charge("late", &[], 0);
        bench.delete(Resource::WORKLOAD, "late");

        bench.add_to_pods("train", json!({"cpu": "1500m"}));
        bench.assert_charge("train", &[], 1);
        bench.delete(Resource::WORKLOAD, "other");
        bench.assert_charge("train", &["plain/cpu=10000"], 1);
    });
}

#[test]
fn an_added_resource_needs_a_new_reservation_only_for_another_flavor() {
    Bench::run(json!({}), |bench| {
        let group = |flavor: &str, names: &[&str]| {
            let resources =
                Value::from_iter(names.iter().map(|name| json!({"name": name, "nominalQuota": 10})));
            json!({"coveredResources": names, "flavors": [{"name": flavor, "resources": resources}]})
        };
        bench.set(Resource::FLAVOR, "fast", json!({"spec": {}}));
        let groups = [group("plain", &["cpu", "memory"]), group("fast", &["example.com/nic"])];
        bench.set(Resource::CLUSTER_QUEUE, "queue", json!({"spec": {"resourceGroups": groups}}));
        bench.submit("train", 2, json!({}));
        bench.add_to_pods("train", json!({"memory": "3"}));
        bench.assert_charge("train", &["plain/cpu=2000", "plain/memory=6"], 0);
        bench.add_to_pods("train", json!({"memory": "3", "example.com/nic": "1"}));
        bench.assert_charge("train", &["fast/example.com/nic=2", "plain/cpu=2000", "plain/memory=6"], 1);
    });
}

#[test]
fn the_next_copy_of_an_evicted_workload_waits_for_what_was_added_to_the_last() {
    Bench::run(json!({}), |bench| {
        bench.is_fragile = false;
        let spec =
            json!({"queueName": "queue", "podSets": [pod_set("main", 6, json!({"requests": {"cpu": 1}}))]});
        let mut copy = json!({"metadata": {"labels": {keys::ORIGIN: "manager"}}, "spec": spec});
        bench.set(Resource::WORKLOAD, "train", copy.clone());
        bench.add_to_pods("train", json!({"cpu": "1"}));
        bench.assert_charge("train", &[], 1);
        bench.delete(Resource::WORKLOAD, "train");
        bench.set(Resource::WORKLOAD, "train", copy.clone());
        bench.assert_charge("train", &[], 0);
        assert!(bench.workload("train").metadata.annotation(keys::ADDED_REQUESTS).is_some());

        bench.delete(Resource::WORKLOAD, "train");
        copy.put("/spec/podSets/0/template/spec/containers/0/resources/requests/cpu", "1500m");
        bench.set(Resource::WORKLOAD, "train", copy);
        bench.assert_charge("train", &["plain/cpu=9000"], 0);
    });
}

fn job_set() -> Resource {
    KINDS.iter().map(|kind| kind.resource()).find(|it| it.kind == "JobSet").unwrap()
}

fn succeeded(count: i32) -> Value {
    json!({"status": {"replicatedJobsStatus": [{"name": "main", "succeeded": count}]}})
}

/// Runs `test` on the Workload of a JobSet that has given back 6 of its 8 CPUs, with 2 left free.
fn with_partly_done_job_set(test: impl Fn(&mut Bench, String)) {
    Bench::run(json!({"integrations": {"frameworks": ["jobset.x-k8s.io/jobset"]}}), |bench| {
        let template = pod_set("main", 1, json!({"requests": {"cpu": 1}}))["template"].take();
        let stage = json!({"name": "main", "replicas": 8, "template": {"spec": {"template": template}}});
        let spec = json!({"suspend": true, "replicatedJobs": [stage]});
        bench.set(
            job_set(),
            "train",
            json!({"metadata": {"labels": {keys::QUEUE_NAME: "queue"}}, "spec": spec}),
        );
        let name = bench.names(Resource::WORKLOAD)[0].to_owned();
        bench.set(job_set(), "train", succeeded(6));
        bench.submit("other", 6, json!({}));
        test(bench, name);
    });
}

#[test]
fn pods_that_an_earlier_release_left_uncharged_are_charged_and_not_stopped() {
    with_partly_done_job_set(|bench, name| {
        bench.store(job_set(), &key(job_set(), "train"), &succeeded(0));
        bench.restart();
        bench.settle();
        bench.assert_charge(&name, &["plain/cpu=8000"], 0);
    });
}

#[test]
fn pods_that_are_needed_again_never_take_more_than_the_quota() {
    with_partly_done_job_set(|bench, name| {
        let (set, report) =
            (job_set(), |bench: &mut Bench, count| bench.set(job_set(), "train", succeeded(count)));
        report(bench, 4);
        bench.assert_charge(&name, &["plain/cpu=4000"], 0);
        report(bench, 3);
        bench.assert_charge(&name, &[], 1);
        assert_eq!(bench.get(set, "train").at("/spec/suspend"), true);

        // It is now admitted for fewer pods than it has, so the admission itself must grow.
        bench.delete(Resource::WORKLOAD, "other");
        bench.assert_charge(&name, &["plain/cpu=5000"], 1);
        report(bench, 0);
        bench.assert_charge(&name, &["plain/cpu=8000"], 1);
    });
}
