//! What each kind's operator makes of a job, and the status that it writes. It shares no code with
//! `src/jobs/`, so that the two can disagree.

use serde_json::{Value, json};

use super::samples::{NAME, template};
use crate::api::patch::{JsonPath, annotation_path};
use crate::api::{Time, keys};

/// Pods of one template. Each name stands for one piece of work.
pub struct Role {
    pub name: String,
    pub template: Value,
    pub pods: Vec<String>,
    pub parallelism: usize,
    /// It waits until the role before it is done.
    pub is_later_stage: bool,
}

/// The pods of one role. The last two are lists of places in [`Role::pods`].
#[derive(Default)]
pub struct Counts {
    pub wanted: usize,
    pub active: usize,
    pub ready: usize,
    pub terminating: usize,
    pub succeeded: Vec<usize>,
    pub failed: Vec<usize>,
}

fn number(json: &Value, path: &str) -> usize {
    json.count(path).unwrap_or(1).try_into().unwrap()
}

fn role(job: &Value, name: &str, template: &Value, count: usize) -> Role {
    let stem = [job.text("/metadata/name").unwrap(), name].join("-");
    let pods = (0..count).map(|index| format!("{}-{index}", stem.trim_end_matches('-'))).collect();
    Role { name: name.into(), template: template.clone(), pods, parallelism: count, is_later_stage: false }
}

fn merged(mut template: Value, patch: &Value) -> Value {
    if patch.is_object() {
        json_patch::merge(&mut template, patch);
    }
    template
}

pub fn roles(kind: &str, job: &Value) -> Vec<Role> {
    let spec = job.at("/spec");
    let field = spec.as_object().unwrap().iter().find(|(name, _)| name.ends_with("ReplicaSpecs"));
    if let Some((_, all)) = field {
        let one =
            |(name, it): (&String, &Value)| role(job, name, it.at("/template"), number(it, "/replicas"));
        return all.as_object().unwrap().iter().map(one).collect();
    }
    match kind {
        "Job" => {
            let all = role(job, "main", spec.at("/template"), number(spec, "/completions"));
            vec![Role { parallelism: number(spec, "/parallelism"), ..all }]
        }
        "JobSet" => {
            let stage = |it: &Value| Role {
                is_later_stage: it.at("/dependsOn").is_array(),
                ..role(
                    job,
                    it.text("/name").unwrap(),
                    it.at("/template/spec/template"),
                    number(it, "/replicas"),
                )
            };
            spec.items("/replicatedJobs").iter().map(stage).collect()
        }
        "TrainJob" => {
            let patches = spec.items("/runtimePatches/0/trainingRuntimeSpec/template/spec/replicatedJobs");
            let stage = |(name, count): (&str, usize)| {
                let patch = patches.iter().find(|it| it.at("/name") == name).unwrap_or(&Value::Null);
                let template = merged(template(1), patch.at("/template/spec/template"));
                Role { is_later_stage: name == "node", ..role(job, name, &template, count) }
            };
            [("fetch", 1), ("node", number(spec, "/trainer/numNodes"))].map(stage).into()
        }
        "AppWrapper" => {
            let (wrapped, info) =
                (spec.at("/components/0/template/spec"), spec.at("/components/0/podSetInfos/0"));
            let added = json!({"metadata": {"labels": info.at("/labels"), "annotations": info.at("/annotations")},
                "spec": {"nodeSelector": info.at("/nodeSelector")}});
            vec![role(
                job,
                "all",
                &merged(wrapped.at("/template").clone(), &added),
                number(wrapped, "/replicas"),
            )]
        }
        "RayCluster" | "RayJob" | "RayService" => {
            let cluster = spec.get("rayClusterSpec").or(spec.get("rayClusterConfig")).unwrap_or(spec);
            let group = cluster.at("/workerGroupSpecs/0");
            let count = number(group, "/replicas").max(number(group, "/minReplicas"));
            vec![
                role(job, "head", cluster.at("/headGroupSpec/template"), 1),
                role(job, "small", group.at("/template"), count),
            ]
        }
        "Pod" => {
            let size = job.text(&annotation_path(keys::GROUP_SIZE)).map_or(1, |text| text.parse().unwrap());
            let mut heavy = job.clone();
            heavy.put("/spec/containers/0/resources/requests/cpu", 3);
            vec![role(job, "light", job, size.min(2)), role(job, "heavy", &heavy, size.saturating_sub(2))]
        }
        "Deployment" | "StatefulSet" => vec![role(job, "", spec.at("/template"), number(spec, "/replicas"))],
        _ => {
            let groups =
                number(spec, "/replicas") + usize::from(job.at("/status/conditions/0/status") == "True");
            let group = |index: usize| {
                let mut template = spec.at("/leaderWorkerTemplate/workerTemplate").clone();
                let labels = [("name", NAME.to_owned()), ("group-index", index.to_string())];
                for (name, value) in labels {
                    template.put(&format!("/metadata/labels/leaderworkerset.sigs.k8s.io~1{name}"), value);
                }
                let pods = vec![format!("{NAME}-{index}"), format!("{NAME}-{index}-1")];
                Role { pods, ..role(job, "", &template, 2) }
            };
            (0..groups).map(group).collect()
        }
    }
}

/// Whether the job has succeeded. In most kinds the first pod that succeeds settles it.
pub fn is_done(kind: &str, roles: &[(Role, Counts)]) -> bool {
    let is_through = |(role, it): &(Role, Counts)| it.succeeded.len() + it.failed.len() == role.pods.len();
    match kind {
        "Job" | "JobSet" | "TrainJob" | "Pod" => roles.iter().all(is_through),
        _ => roles.iter().any(|(_, counts)| !counts.succeeded.is_empty()),
    }
}

pub fn status(kind: &str, job: &Value, roles: &[(Role, Counts)], is_suspended: bool, now: Time) -> Value {
    let sum = |count: fn(&Counts) -> usize| roles.iter().map(|(_, counts)| count(counts)).sum::<usize>();
    let (active, ready, present) =
        (sum(|it| it.active), sum(|it| it.ready), sum(|it| it.active + it.terminating));
    let (is_done, is_ready) = (is_done(kind, roles), !is_suspended && ready == sum(|it| it.wanted));
    let holding = |types: &[(&str, bool)]| {
        Value::from_iter(types.iter().filter(|it| it.1).map(|it| json!({"type": it.0, "status": "True"})))
    };
    let entries = Value::from_iter(roles.iter().map(|(role, it)| {
        // A TrainJob's stage is one Job, and a JobSet's has one for each pod.
        let jobs = |pods: usize, all: usize| if kind == "JobSet" { pods } else { usize::from(pods >= all) };
        let (done, all) = (it.succeeded.len(), role.pods.len());
        let ready =
            if it.active > 0 { jobs(it.ready + if kind == "JobSet" { 0 } else { done }, all) } else { 0 };
        json!({"name": role.name, "active": jobs(it.active, 1), "ready": ready, "succeeded": jobs(done, all)})
    }));
    let state = match job.text("/status/state") {
        _ if is_suspended && present == 0 => Some("suspended"),
        _ if is_ready => Some("ready"),
        earlier => earlier,
    };
    match kind {
        "Job" => {
            let list = |places: &[usize]| {
                Some(Vec::from_iter(places.iter().map(usize::to_string)).join(","))
                    .filter(|it| !it.is_empty())
            };
            let (counts, is_over) = (&roles[0].1, is_done && present == 0);
            let start = job
                .text("/status/startTime")
                .map(str::to_owned)
                .or((!is_suspended || is_over).then(|| now.to_string()));
            json!({"active": active, "ready": ready, "terminating": present - active, "startTime": start,
                "succeeded": counts.succeeded.len(), "completedIndexes": list(&counts.succeeded),
                "failedIndexes": list(&counts.failed), "completionTime": is_over.then_some(now),
                "conditions": holding(&[("SuccessCriteriaMet", is_over), ("Complete", is_over)])})
        }
        "JobSet" => {
            json!({"replicatedJobsStatus": entries, "conditions": holding(&[("Completed", is_done)])})
        }
        "TrainJob" => json!({"jobsStatus": entries, "conditions": holding(&[("Complete", is_done)])}),
        "RayCluster" => {
            json!({"state": state, "availableWorkerReplicas": roles[1].1.ready + roles[1].1.terminating,
            "readyWorkerReplicas": roles[1].1.ready, "conditions": holding(&[("HeadPodReady", roles[0].1.ready > 0)])})
        }
        "RayJob" if is_done => json!({"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED"}),
        "RayJob" => json!({"jobDeploymentStatus": if is_suspended { "Suspended" } else { "Running" },
            "rayClusterStatus": {"state": is_ready.then_some("ready")}}),
        "RayService" => json!({"conditions": holding(&[("Ready", is_ready)])}),
        "AppWrapper" => json!({"phase": if is_done { "Succeeded" } else { "Running" },
            "conditions": holding(&[("QuotaReserved", !is_suspended), ("PodsReady", is_ready)])}),
        "Deployment" | "StatefulSet" | "LeaderWorkerSet" => {
            json!({"replicas": roles.len(), "readyReplicas": ready})
        }
        _ => json!({"replicaStatuses": {"Worker": {"active": active}},
            "conditions": holding(&[("Running", is_ready && !is_done), ("Succeeded", is_done)])}),
    }
}
