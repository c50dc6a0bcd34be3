use super::*;
use crate::api::keys;

/// Deletes an admitted Workload of that owner; returns whether it still has its finalizer.
fn outlasts_deletion(bench: &mut Bench, api_version: &str, kind: &str, is_controller: bool) -> bool {
    let name = kind.to_lowercase();
    let owner = json!({"apiVersion": api_version, "kind": kind, "name": name, "uid": name, "controller": is_controller});
    let spec =
        json!({"queueName": "queue", "podSets": [pod_set("main", 1, json!({"requests": {"cpu": 1}}))]});
    let metadata = json!({"ownerReferences": [owner], "finalizers": [keys::IN_USE]});
    bench.set(Resource::WORKLOAD, &name, json!({"metadata": metadata, "spec": spec}));
    let workload = bench.workload(&name);
    assert!(workload.status.is_admitted() && workload.metadata.has_finalizer(keys::IN_USE), "{kind}");

    bench.set(Resource::WORKLOAD, &name, json!({"metadata": {"deletionTimestamp": bench.now}}));
    bench.workload(&name).metadata.has_finalizer(keys::IN_USE)
}

#[test]
fn a_deleted_workload_of_a_kind_that_is_turned_off_is_let_go() {
    Bench::run(json!({"integrations": {"frameworks": ["batch/job"]}}), |bench| {
        assert!(!outlasts_deletion(bench, "jobset.x-k8s.io/v1alpha2", "JobSet", true));
        assert!(!outlasts_deletion(bench, "apps/v1", "StatefulSet", false));
        assert!(!outlasts_deletion(bench, "v1", "Pod", true));
    });
}

#[test]
fn a_deleted_workload_of_another_controller_is_left_to_it() {
    let integrations =
        json!({"frameworks": ["batch/job"], "externalFrameworks": ["JobSet.v1alpha2.jobset.x-k8s.io"]});
    Bench::run(json!({"integrations": integrations}), |bench| {
        assert!(outlasts_deletion(bench, "jobset.x-k8s.io/v1alpha2", "JobSet", true));
        assert!(outlasts_deletion(bench, "example.com/v1", "Foo", true));
    });
}

#[test]
fn a_stopped_launcher_can_be_given_another_template() {
    let frameworks = ["batch/job", "kubeflow.org/mpijob"];
    Bench::run(json!({"integrations": {"frameworks": frameworks}}), |bench| {
        let job = crate::jobs::KINDS[0].resource();
        let owner = json!({"apiVersion": "kubeflow.org/v2beta1", "kind": "MPIJob", "name": "train", "uid": "u",
            "controller": true});
        let template = json!({"metadata": {"annotations": {keys::POD_WORKLOAD: "train"}}});
        let launcher = json!({"metadata": {"ownerReferences": [owner]}, "spec": {"template": template},
            "status": {"startTime": bench.now}});
        bench.set(job, "launcher", launcher);
        assert!(bench.get(job, "launcher").at("/status/startTime").is_string());
        bench.set(job, "launcher", json!({"spec": {"suspend": true}}));
        assert!(bench.get(job, "launcher").at("/status/startTime").is_null());
    });
}
