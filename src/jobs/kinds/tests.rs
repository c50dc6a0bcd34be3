//! What holds for every kind, and the pod-set rules that a stock worker compares against.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::example::ExampleJob;
use super::{KINDS, Pod};
use crate::api::patch::JsonPath;
use crate::api::{Key, PodSet, Time, keys};
use crate::jobs::{Injection, Job, JobKind, JobResult, Leeway, follow_delegate};

fn kind(name: &str) -> &'static dyn JobKind {
    let mut kinds = KINDS.iter().copied().chain([&ExampleJob as &dyn JobKind]);
    kinds.find(|kind| kind.resource().kind == name).unwrap_or_else(|| panic!("add {name} to `KINDS`"))
}

fn template() -> Value {
    json!({"metadata": {"labels": {"app": "x"}}, "spec": {"containers": [{"name": "node", "image": "a"}]}})
}

fn ray_cluster() -> Value {
    json!({"headGroupSpec": {"template": template()},
        "workerGroupSpecs": [{"groupName": "Small", "replicas": 2, "numOfHosts": 3, "template": template()}]})
}

fn runtime() -> Value {
    let step = |name: &str, ancestor: &str| {
        let labels = json!({"trainer.kubeflow.org/trainjob-ancestor-step": ancestor});
        json!({"name": name, "template": {"metadata": {"labels": labels}, "spec": {"template": template()}}})
    };
    let steps = [step("data", "dataset-initializer"), step("node", "trainer")];
    json!({"mlPolicy": {"numNodes": 2}, "template": {"spec": {"replicatedJobs": steps}}})
}

/// A job of one kind. It is all that it takes to put the kind through the tests that loop over them.
struct Sample {
    kind: &'static str,
    spec: Value,
    /// The names and counts that its pod sets must have.
    pod_sets: &'static str,
    /// The status that its operator writes once all its pods are ready.
    running: Value,
}

/// One for each kind that is suspended as a whole.
fn samples() -> Vec<Sample> {
    let role = |replicas: i32| json!({"replicas": replicas, "template": template()});
    let holding =
        |types: &[&str]| Vec::from_iter(types.iter().map(|it| json!({"type": it, "status": "True"})));
    let jobs = |name: &str, count: i32| json!({"name": name, "active": count, "ready": count});
    let kubeflow = |kind, field: &str, roles: &Value, pod_sets| Sample {
        kind,
        spec: json!({field: roles}),
        pod_sets,
        running: json!({"replicaStatuses": {"Worker": {"active": 2}}, "conditions": holding(&["Running"])}),
    };
    let pair = json!({"Worker": role(3), "Master": role(1)});
    let replicated = json!({"name": "a", "replicas": 3, "template": {"spec": {"parallelism": 4, "completions": 2, "template": template()}}});
    let wrapped = json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": role(5)});
    let declared = json!({"podSets": [{"path": "template.list[1].template", "replicas": 2}], "template": {"list": [0, role(9)]}});
    vec![
        Sample {
            kind: "ExampleJob",
            spec: json!({"leader": {"template": template()}, "workers": {"count": 3, "template": template()}}),
            pod_sets: "leader=1 workers=3",
            running: json!({"phase": "Running", "activePods": 4, "readyPods": 4}),
        },
        Sample {
            kind: "Job",
            spec: json!({"parallelism": 2, "template": template()}),
            pod_sets: "main=2",
            running: json!({"active": 2, "ready": 2}),
        },
        Sample {
            kind: "JobSet",
            spec: json!({"replicatedJobs": [replicated]}),
            pod_sets: "a=6",
            running: json!({"replicatedJobsStatus": [jobs("a", 3)]}),
        },
        kubeflow("PyTorchJob", "pytorchReplicaSpecs", &pair, "master=1 worker=3"),
        kubeflow("XGBoostJob", "xgbReplicaSpecs", &pair, "master=1 worker=3"),
        kubeflow("PaddleJob", "paddleReplicaSpecs", &pair, "master=1 worker=3"),
        kubeflow("JAXJob", "jaxReplicaSpecs", &json!({"Worker": role(2)}), "worker=2"),
        kubeflow(
            "TFJob",
            "tfReplicaSpecs",
            &json!({"Evaluator": role(1), "PS": role(2), "Chief": role(1)}),
            "chief=1 ps=2 evaluator=1",
        ),
        kubeflow(
            "MPIJob",
            "mpiReplicaSpecs",
            &json!({"Launcher": role(1), "Worker": role(4)}),
            "launcher=1 worker=4",
        ),
        Sample {
            kind: "TrainJob",
            spec: json!({"runtimeRef": {"name": "torch"}, "trainer": {"numNodes": 8}}),
            pod_sets: "data=1 node=8",
            running: json!({"jobsStatus": [jobs("data", 1), jobs("node", 1)]}),
        },
        Sample {
            kind: "RayJob",
            spec: json!({"rayClusterSpec": ray_cluster()}),
            pod_sets: "head=1 small=6 submitter=1",
            running: json!({"jobDeploymentStatus": "Running", "rayClusterStatus": {"state": "ready"}}),
        },
        Sample {
            kind: "RayCluster",
            spec: ray_cluster(),
            pod_sets: "head=1 small=6",
            running: json!({"state": "ready"}),
        },
        Sample {
            kind: "RayService",
            spec: json!({"rayClusterConfig": ray_cluster()}),
            pod_sets: "head=1 small=6",
            running: json!({"conditions": holding(&["Ready"])}),
        },
        Sample {
            kind: "AppWrapper",
            spec: json!({"components": [{"template": wrapped}, declared]}),
            pod_sets: "train-0=5 train-1=2",
            running: json!({"phase": "Running", "conditions": holding(&["QuotaReserved", "PodsReady"])}),
        },
    ]
}

/// The samples that run until they are deleted, and so have no result.
const NEVER_ENDING: &[&str] = &["RayCluster", "RayService"];

fn job(spec: Value) -> Value {
    json!({"metadata": {"name": "train"}, "spec": spec})
}

#[test]
fn every_kind_that_is_suspended_as_a_whole_has_a_sample() {
    for kind in KINDS.iter().filter(|kind| kind.shape().is_suspended_by_mkhub()) {
        let name = kind.resource().kind;
        assert!(
            samples().iter().any(|sample| sample.kind == name),
            "add a {name} to `samples` in {}",
            file!()
        );
    }
}

#[test]
fn every_kind_has_a_row_in_the_docs() {
    let page = include_str!("../../../docs/kinds.md");
    for kind in KINDS {
        let resource = kind.resource();
        let start = format!("| {}", resource.kind);
        let names = format!(" | `{}` | `{}` |", resource.api_version, kind.framework());
        let has_row = page.lines().any(|line| line.starts_with(&start) && line.contains(&names));
        assert!(has_row, "the table in docs/kinds.md needs a row that begins: {start}{names}");
    }
}

#[test]
fn no_two_kinds_share_a_name() {
    let mut taken = BTreeSet::new();
    for kind in KINDS {
        let resource = kind.resource();
        for name in [kind.framework().to_owned(), format!("{}.{}", resource.plural, resource.group())] {
            assert!(taken.insert(name.clone()), "the registry has {name} twice");
        }
    }
}

#[test]
fn pod_sets_have_kueues_order_names_and_counts() {
    for Sample { kind: name, spec, pod_sets: expected, .. } in samples() {
        let sources = kind(name).pod_set_sources(&job(spec), &runtime());
        assert_eq!(
            Vec::from_iter(sources.iter().map(|source| format!("{}={}", source.name, source.count)))
                .join(" "),
            expected
        );
        assert!(sources.iter().all(|source| !source.template.items("/spec/containers").is_empty()), "{name}");
    }
}

#[test]
fn a_copy_is_the_same_before_and_after_the_manager_has_started_the_job() {
    for Sample { kind: name, spec, .. } in samples() {
        let (kind, mut waiting) = (kind(name), job(spec));
        kind.hold(&mut waiting);
        let sources = kind.pod_set_sources(&waiting, &runtime());
        let pod_sets: Vec<_> = sources.iter().map(PodSet::from).collect();
        let injection = [Injection {
            node_selector: [("pool".into(), "managers".into())].into(),
            ..Injection::default()
        }];
        let mut started = waiting.clone();
        sources.iter().for_each(|source| kind.inject(&mut started, source, &injection).unwrap());
        assert_eq!(started.to_string().matches("managers").count(), sources.len(), "{name}");

        let mut emptied = started.clone();
        kind.injected_paths(&started).iter().for_each(|path| emptied.put(path, Value::Null));
        assert!(!emptied.to_string().contains("managers"), "{name}");

        let [before, after] = [waiting, started].map(|mut json| {
            kind.restore(&mut json, &pod_sets);
            kind.clean_copy(&mut json);
            json
        });
        assert!(crate::api::patch::is_equivalent(&before, &after), "{name}: {before} and {after}");
    }
}

#[test]
fn pods_are_active_and_ready_while_a_job_runs_and_neither_once_it_has_stopped() {
    for Sample { kind: name, spec, running, .. } in samples() {
        let (kind, mut json) = (kind(name), job(spec));
        let pods = |json: &Value| {
            let progress = kind.progress(json);
            assert_eq!(progress.result, None, "{name}: {json}");
            (progress.has_active_pods, progress.has_all_pods_ready)
        };
        assert_eq!(pods(&json), (false, false), "{name}: `progress` of a job without a status");
        json["status"] = running;
        assert_eq!(pods(&json), (true, true), "{name}: `progress` of the sample's `running` status");
        json["status"] = kind.stopped_status(&json, Time::default());
        assert_eq!(pods(&json), (false, false), "{name}: `progress` of what `stopped_status` writes");
        let later = Time::default() + std::time::Duration::from_secs(1);
        assert_eq!(kind.stopped_status(&json, later), json["status"], "{name}: a second `stopped_status`");
    }
}

#[test]
fn a_stopped_job_has_no_message_of_its_run() {
    for Sample { kind: name, spec, mut running, .. } in
        samples().into_iter().filter(|it| !["Job", "ExampleJob"].contains(&it.kind))
    {
        running.push("/conditions", json!({"type": "Restarting", "status": "True", "message": "stale"}));
        running.put("/message", Some("stale").filter(|_| name.starts_with("Ray")));
        let stopped = kind(name).stopped_status(&json!({"spec": spec, "status": running}), Time::default());
        assert!(!stopped.to_string().contains("stale"), "{name}: {stopped}");
    }
}

#[test]
fn leftover_pods_are_removed_if_they_would_never_end_or_are_preempted() {
    for (name, roles, policy, end, is_preempted, expected) in [
        ("MPIJob", json!({"mpiReplicaSpecs": {"Launcher": {}}}), None, "Succeeded", false, Some("Running")),
        (
            "MPIJob",
            json!({"mpiReplicaSpecs": {"Launcher": {}}}),
            Some("None"),
            "Succeeded",
            false,
            Some("None"),
        ),
        ("PyTorchJob", json!({}), None, "Succeeded", false, None),
        ("PyTorchJob", json!({}), None, "Failed", false, Some("Running")),
        ("PyTorchJob", json!({}), Some("None"), "Succeeded", true, Some("Running")),
    ] {
        let mut json = json!({"spec": roles, "status": {"conditions": [{"type": end, "status": "True"}]}});
        json.put("/spec/runPolicy/cleanPodPolicy", policy);
        kind(name).end_leftover_pods(&mut json, is_preempted);
        assert_eq!(json.text("/spec/runPolicy/cleanPodPolicy"), expected, "{name} {policy:?} {end}");
    }
}

#[test]
fn a_jobset_waits_only_for_the_stages_that_are_due() {
    let after = |name, on, status| json!({"name": name, "dependsOn": [{"name": on, "status": status}]});
    let stages = json!([{"name": "a"}, after("b", "a", "Complete"), after("c", "b", "Ready")]);
    let with = |entries: &[(&str, &str)]| {
        let entries = Value::from_iter(entries.iter().map(|(name, count)| json!({"name": name, *count: 1})));
        let progress = kind("JobSet").progress(
            &json!({"spec": {"replicatedJobs": stages}, "status": {"replicatedJobsStatus": entries}}),
        );
        (!progress.has_all_pods_ready).then_some(progress.leeway)
    };
    assert_eq!(with(&[("a", "active")]), Some(Leeway::None));
    assert_eq!(with(&[("a", "ready")]), None);
    assert_eq!(with(&[("a", "succeeded")]), Some(Leeway::NewStage));
    assert_eq!(with(&[("a", "succeeded"), ("b", "ready")]), Some(Leeway::NewStage));
    assert_eq!(with(&[("a", "succeeded"), ("b", "ready"), ("c", "ready")]), None);
}

#[test]
fn a_trainjob_is_charged_what_any_trainer_will_run() {
    let (train, node) =
        (kind("TrainJob"), "/spec/replicatedJobs/1/template/spec/template/spec/containers/0/resources");
    let with_gpus = |count: i32| {
        let mut runtime = runtime();
        runtime.put(&format!("/template{node}"), json!({"requests": {"cpu": 1}, "limits": {"gpu": count}}));
        runtime
    };
    let mut json = job(json!({"trainer": {"resourcesPerNode": {"requests": {"cpu": 4}}}}));
    let merged = json!({"requests": {"cpu": 4}, "limits": {"gpu": 8}});
    let sources = train.pod_set_sources(&json, &with_gpus(8));
    assert_eq!(*sources[1].template.at("/spec/containers/0/resources"), merged);

    // The runtime is edited after Trainer has made a JobSet from it.
    let mut later = train.pod_set_sources(&json, &with_gpus(0));
    follow_delegate(&mut later, train.pod_set_sources(&json, &with_gpus(8)));
    assert_eq!(later[1].template, sources[1].template);

    train.fit_copy(&mut json, &Vec::from_iter(sources.iter().map(PodSet::from)));
    assert_eq!(*json.at("/spec/trainer/resourcesPerNode"), merged);
}

#[test]
fn a_job_is_federated_unless_a_third_controller_manages_it() {
    for Sample { kind: name, spec, .. } in samples() {
        let kind = kind(name);
        assert!(!kind.native_controller().is_empty(), "{name}: `native_controller` must name its operator");
        for (controller, expected) in
            [(None, true), (Some(kind.native_controller()), true), (Some("a.io/b"), false)]
        {
            let mut json = job(spec.clone());
            json.put(kind.managed_by_path(), controller);
            kind.set_federated(&mut json, true);
            assert_eq!(kind.is_federated(&json), expected, "{name} that is managed by {controller:?}");
        }
    }
}

#[test]
fn a_status_that_the_hub_makes_up_reads_as_meant() {
    for Sample { kind: name, spec, .. } in samples().into_iter().filter(|it| !NEVER_ENDING.contains(&it.kind))
    {
        for succeeded in [true, false] {
            let (kind, mut json) = (kind(name), job(spec.clone()));
            json["status"] = kind.finished_status(
                &json,
                &JobResult { succeeded, message: "over".into() },
                Time::default(),
            );
            let read = kind.progress(&json).result.map(|result| result.succeeded);
            assert_eq!(
                read,
                Some(succeeded),
                "{name}: `progress` must read what `finished_status` writes, unless the kind is NEVER_ENDING"
            );
        }
    }
}

#[test]
fn no_shape_of_json_causes_a_panic() {
    for odd in
        [json!(null), json!(7), json!([[]]), json!({"replicas": i32::MAX, "template": [], "components": [1]})]
    {
        for kind in KINDS {
            let mut json = json!({"metadata": odd, "spec": odd, "status": odd});
            kind.hold(&mut json);
            kind.pod_set_sources(&json.clone(), &odd)
                .iter()
                .for_each(|source| kind.inject(&mut json, source, &[]).unwrap());
            kind.restore(&mut json, &[PodSet::default()]);
            kind.clean_copy(&mut json);
            kind.stopped_status(&json, Time::default());
            assert_eq!(kind.progress(&json).result, None);
        }
    }
}

#[test]
fn rays_extra_containers_are_charged_to_the_head() {
    let mut cluster = ray_cluster();
    cluster["enableInTreeAutoscaling"] = true.into();
    cluster["gcsFaultToleranceOptions"] = json!({"redisAddress": "redis"});
    cluster.put("/headGroupSpec/template/spec/containers/0/resources/requests/cpu", 1);
    let sources = kind("RayJob").pod_set_sources(
        &job(json!({"submissionMode": "SidecarMode", "rayClusterSpec": cluster})),
        &Value::Null,
    );
    let containers = sources[0].template.items("/spec/containers");
    assert_eq!(
        Vec::from_iter(containers.iter().map(|one| &one["name"])),
        ["node", "autoscaler", "ray-job-submitter"]
    );
    assert_eq!(
        (containers[0].at("/resources/requests"), sources.len()),
        (&json!({"cpu": 1, "memory": "256Mi"}), 2)
    );
}

#[test]
fn a_trainjob_overrides_and_patches_its_runtime() {
    let variables = |names: &[&str]| Vec::from_iter(names.iter().map(|name| json!({"name": name})));
    let mut runtime = runtime();
    runtime.put(
        "/template/spec/replicatedJobs/1/template/spec/template/spec/containers/0/env",
        variables(&["A", "B"]),
    );
    let pod = json!({"spec": {"containers": [{"name": "node", "env": variables(&["NEW"])}]}});
    let patch = json!({"template": {"spec": {"replicatedJobs": [{"name": "node", "template": {"spec": {"template": pod}}}]}}});
    let trainer =
        json!({"image": "b", "env": variables(&["B", "LAST"]), "resourcesPerNode": {"limits": {"gpu": 1}}});
    let sources = kind("TrainJob").pod_set_sources(
        &job(json!({"trainer": trainer, "runtimePatches": [{"trainingRuntimeSpec": patch}]})),
        &runtime,
    );
    let expected = json!({"name": "node", "image": "b", "env": variables(&["NEW", "A", "B", "LAST"]), "resources": {"limits": {"gpu": 1}}});
    assert_eq!((sources[1].template.at("/spec/containers/0"), sources[1].count), (&expected, 2));
}

#[test]
fn a_pod_that_exits_because_it_is_deleted_has_no_result() {
    let has_result = |deletion: Value, finished_at: &str| {
        let containers = json!([{"state": {"terminated": {"finishedAt": finished_at}}}]);
        Pod.progress(
            &json!({"metadata": deletion, "status": {"phase": "Succeeded", "containerStatuses": containers}}),
        )
        .result
        .is_some()
    };
    let deleted_at_noon =
        json!({"deletionTimestamp": "2026-01-01T12:00:30Z", "deletionGracePeriodSeconds": 30});
    assert!(has_result(json!({}), "2026-01-01T12:00:02Z"));
    assert!(has_result(deleted_at_noon.clone(), "2026-01-01T11:59:00Z"));
    assert!(!has_result(deleted_at_noon, "2026-01-01T12:00:02Z"));
}

#[test]
fn a_group_ends_when_all_have_succeeded_or_none_may_be_replaced() {
    let result = |phases: &[&str], retriable: &str| {
        let metadata = json!({"annotations": {keys::GROUP_SIZE: "2", keys::GROUP_RETRIABLE: retriable}});
        let pod = |phase| {
            Job::decode(&Pod, &json!({"metadata": metadata, "status": {"phase": phase}})).unwrap().into()
        };
        Job::group(&Key::default(), phases.iter().map(pod).collect())
            .unwrap()
            .progress
            .result
            .map(|result| result.succeeded)
    };
    assert_eq!(result(&["Succeeded", "Running"], "false"), None);
    assert_eq!(result(&["Succeeded", "Failed"], "true"), None);
    assert_eq!(result(&["Succeeded", "Failed"], "false"), Some(false));
    assert_eq!(result(&["Succeeded", "Failed", "Succeeded"], "true"), Some(true));
}
