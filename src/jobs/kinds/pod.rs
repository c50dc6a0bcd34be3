//! Pods. One waits behind a scheduling gate, and on a manager it stays there and only shows status.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::api::patch::{JsonPath, annotation, annotation_path, label_path};
use crate::api::{Key, PodSet, Resource, Time, keys};
use crate::jobs::shapes::SinglePod;
use crate::jobs::status::{holding, retain_conditions};
use crate::jobs::template::{self, GATES, NODE_SELECTOR, TOLERATIONS, has_gate, set_gate};
use crate::jobs::{ChargeDigest, Job, JobKind, JobResult, PodSetSource, Progress, Shape};

const INJECTED: [&str; 3] = [NODE_SELECTOR, TOLERATIONS, GATES];
const SCHEDULED: &str = "PodScheduled";
/// What decides where a pod can run, besides its containers' requests and ports.
const PLACEMENT: [&str; 9] = [
    "/nodeSelector",
    "/affinity",
    "/tolerations",
    "/runtimeClassName",
    "/priority",
    "/topologySpreadConstraints",
    "/overhead",
    "/resourceClaims",
    "/resources/requests",
];

pub struct Pod;

/// What decisions often ask about a Pod. It is worked out once, so that they need not parse its JSON.
#[derive(Clone, Debug, PartialEq)]
pub struct PodFacts {
    phase: Phase,
    /// It has Kueue's admission gate.
    pub is_gated: bool,
    /// It has the gate that holds an elastic job's Pods until a Workload slice covers them.
    pub awaits_slice: bool,
    /// It is assigned to a node.
    pub is_bound: bool,
    /// Its status is more than that of a new Pod.
    pub shows_a_run: bool,
    /// Equal for a Pod and the copy whose status it shows.
    pub status_hash: u64,
    pub charge: ChargeDigest,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Pending,
    Running,
    Succeeded,
    Failed,
}

impl PodFacts {
    pub(in crate::jobs) fn of(pod: &Value) -> Self {
        let (mut hasher, status) = (DefaultHasher::new(), portable_status(pod));
        status.hash(&mut hasher);
        Self {
            phase: phase(pod),
            is_gated: has_gate(pod, keys::ADMISSION_GATE),
            awaits_slice: has_gate(pod, keys::ELASTIC_JOB),
            is_bound: pod.text("/spec/nodeName").is_some_and(|name| !name.is_empty()),
            shows_a_run: status != json!({"phase": "Pending"}),
            status_hash: hasher.finish(),
            charge: ChargeDigest::of(pod),
        }
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.phase, Phase::Succeeded | Phase::Failed)
    }

    pub fn is_running(&self) -> bool {
        self.phase == Phase::Running
    }
}

impl Job {
    /// The group that this Pod belongs to.
    pub fn group_key(&self) -> Option<Key> {
        let name = self.metadata.identifier(keys::GROUP_NAME).filter(|_| self.pod.is_some())?;
        Some(Key::new(&self.metadata.namespace, name))
    }

    /// The name of the pod set that a member of a group counts against. Those names are in lower case.
    pub fn role(&self) -> String {
        self.metadata.annotation(keys::ROLE).unwrap_or_default().to_lowercase()
    }

    /// Whether it is a Pod that takes this much quota.
    pub fn is_charged(&self, charge: ChargeDigest) -> bool {
        self.pod.as_ref().is_some_and(|pod| pod.charge == charge)
    }

    /// A role for a member that is not charged like the others of its own.
    pub fn distinct_role(&self) -> String {
        let (given, hash) = (self.role(), role(self.to_value().at("/spec")));
        let stem = given.strip_suffix(&hash).unwrap_or(&given);
        let stem = stem.get(..stem.floor_char_boundary(54)).unwrap_or_default().trim_end_matches('-');
        if stem.is_empty() { hash } else { format!("{stem}-{hash}") }
    }
}

impl JobKind for Pod {
    fn framework(&self) -> &'static str {
        "pod"
    }

    fn resource(&self) -> Resource {
        Resource::POD
    }

    fn short_name(&self) -> Option<&'static str> {
        Some("po")
    }

    fn shape(&self) -> &'static dyn Shape {
        &SinglePod
    }

    /// The leader of a LeaderWorkerSet's group owns that of its workers.
    fn makes(&self, kind: &str) -> bool {
        kind == "StatefulSet"
    }

    /// A Pod that is being deleted counts as stopped, as a Job's does.
    fn is_suspended(&self, pod: &Value) -> bool {
        has_gate(pod, keys::ADMISSION_GATE) || is_leaving(pod)
    }

    fn set_suspended(&self, pod: &mut Value, is_suspended: bool) {
        set_gate(pod, keys::ADMISSION_GATE, is_suspended);
        // A start puts it back if the Pod has been given a place.
        set_gate(pod, keys::TOPOLOGY_GATE, false);
    }

    fn hold(&self, pod: &mut Value) {
        set_gate(pod, keys::ADMISSION_GATE, true);
        // It cannot be added later, when it is known whether the Pod is placed.
        set_gate(pod, keys::TOPOLOGY_GATE, true);
        let index =
            annotation(pod, keys::GROUP_POD_INDEX_LABEL).and_then(|label| pod.pointer(&label_path(label)));
        index.cloned().into_iter().for_each(|index| pod.put(&label_path(keys::GROUP_POD_INDEX), index));
        pod.put(&label_path(keys::MANAGED), "true");
        if pod.at(&annotation_path(keys::ROLE)).is_null() {
            pod.put(&annotation_path(keys::ROLE), role(pod.at("/spec")));
        }
        // A group is done when all of it has succeeded, so a Pod that has must not vanish before.
        let is_counted = pod.at(&annotation_path(keys::SUSPENDING_PARENT)).is_null()
            && !pod.at(&annotation_path(keys::GROUP_SIZE)).is_null();
        if is_counted && !pod.items("/metadata/finalizers").contains(&keys::MANAGED.into()) {
            pod.push("/metadata/finalizers", keys::MANAGED.into());
        }
    }

    fn is_federated(&self, pod: &Value) -> bool {
        has_gate(pod, keys::FEDERATED_GATE)
    }

    fn set_federated(&self, pod: &mut Value, is_federated: bool) {
        set_gate(pod, keys::FEDERATED_GATE, is_federated);
    }

    fn pod_set_sources(&self, pod: &Value, _runtime: &Value) -> Vec<PodSetSource> {
        vec![
            PodSetSource::at(pod, "main", String::new(), 1)
                .indexed_by(keys::GROUP_POD_INDEX)
                .without_metadata(),
        ]
    }

    fn progress(&self, pod: &Value) -> Progress {
        let (phase, is_held) = (phase(pod), has_gate(pod, keys::ADMISSION_GATE) || self.is_federated(pod));
        let message = pod.text("/status/message").unwrap_or_default().to_owned();
        let has_result = matches!(phase, Phase::Succeeded | Phase::Failed) && !was_interrupted(pod);
        Progress {
            result: has_result.then_some(JobResult { succeeded: phase == Phase::Succeeded, message }),
            has_active_pods: !is_leaving(pod) && (phase == Phase::Running || !is_held),
            has_all_pods_ready: holding(pod.at("/status"), "Ready").is_some(),
            ..Progress::default()
        }
    }

    fn ends_with_its_pods(&self) -> bool {
        true
    }

    fn injected_paths(&self, _pod: &Value) -> Vec<String> {
        INJECTED.map(String::from).into()
    }

    /// For copies only: a Pod that has started can never wait again.
    fn restore(&self, pod: &mut Value, pod_sets: &[PodSet]) {
        // Only stock Kueue starts a manager's Pod, and then it sets this label.
        let Some(name) = pod.text(&label_path(keys::POD_SET)) else { return };
        if let Some(original) = pod_sets.iter().find(|pod_set| pod_set.name == name) {
            let original = original.template.to_value();
            [NODE_SELECTOR, TOLERATIONS]
                .into_iter()
                .for_each(|path| pod.put(path, original.at(path).clone()));
        }
        template::drop_labels(pod, &[keys::POD_SET, keys::POD_LOCAL_QUEUE, keys::POD_CLUSTER_QUEUE]);
        pod.put(&annotation_path(keys::POD_WORKLOAD), Value::Null);
    }

    fn clean_copy(&self, copy: &mut Value) {
        // The worker's API server fills these in from its own classes, and refuses other values.
        for path in ["/spec/priority", "/spec/preemptionPolicy", "/spec/overhead"] {
            copy.put(path, Value::Null);
        }
        // This keeps the worker from adding a finalizer that the hub may not remove.
        let parent = annotation_path(keys::SUSPENDING_PARENT);
        if copy.at(&parent).is_null() {
            copy.put(&parent, "multikueue");
        }
    }

    /// Members that have succeeded are not sent again, so the worker must not wait for them.
    fn fit_copy(&self, copy: &mut Value, pod_sets: &[PodSet]) {
        let (path, size) =
            (annotation_path(keys::GROUP_SIZE), pod_sets.iter().map(|it| i64::from(it.count)).sum::<i64>());
        if copy.text(&path).and_then(|text| text.parse().ok()) > Some(size) {
            copy.put(&path, size.max(1).to_string());
        }
    }

    fn mirrored_status(&self, pod: &Value, copy: &Value, _now: Time) -> Value {
        localised(portable_status(copy), pod)
    }

    fn stopped_status(&self, pod: &Value, _now: Time) -> Value {
        localised(json!({"phase": "Pending"}), pod)
    }

    fn finished_status(&self, pod: &Value, result: &JobResult, _now: Time) -> Value {
        let phase = if result.succeeded { "Succeeded" } else { "Failed" };
        localised(json!({"phase": phase, "message": result.message}), pod)
    }
}

/// The status for a manager's Pod that belongs to a set, such as a StatefulSet. It shows only that the
/// Pod of the same name on the worker runs and is ready, since the set's controller would act on
/// restarts and failures.
pub fn glimpsed_status(pod: &Value, namesake: &Value) -> Value {
    let mut status = json!({"phase": "Running", "conditions": namesake.items("/status/conditions")});
    retain_conditions(&mut status, |type_| ["Ready", "ContainersReady"].contains(&type_));
    localised(status, pod)
}

/// Kueue's role hash, which names a pod set of a group. Equal for pods that are placed and charged alike.
pub(in crate::jobs) fn role(spec: &Value) -> String {
    let containers = ["/containers", "/initContainers"].map(|list| {
        Vec::from_iter(spec.items(list).iter().map(|one| [one.at("/resources/requests"), one.at("/ports")]))
    });
    let digest = Sha256::digest(json!([containers, PLACEMENT.map(|path| spec.at(path))]).to_string());
    digest.iter().take(4).map(|byte| format!("{byte:02x}")).collect()
}

/// What of a status holds in any cluster.
fn portable_status(pod: &Value) -> Value {
    let mut status = pod.at("/status").clone();
    for path in ["/qosClass", "/observedGeneration", "/nominatedNodeName"] {
        status.put(path, Value::Null);
    }
    status.retain("/conditions", |entry| entry.at("/type") != SCHEDULED || entry.at("/status") == "True");
    status
}

/// An unschedulable Pod would make the manager's autoscaler add nodes, so it says that it is gated.
fn localised(mut status: Value, pod: &Value) -> Value {
    status.put("/qosClass", pod.text("/status/qosClass"));
    if holding(&status, SCHEDULED).is_none() {
        let is_gated = |entry: &&Value| entry.at("/type") == SCHEDULED && entry.at("/status") == "False";
        let held = pod.items("/status/conditions").iter().find(is_gated).cloned();
        status.push(
            "/conditions",
            held.unwrap_or_else(
                || json!({"type": SCHEDULED, "status": "False", "reason": "SchedulingGated"}),
            ),
        );
    }
    status
}

fn phase(pod: &Value) -> Phase {
    match pod.text("/status/phase") {
        Some("Running") => Phase::Running,
        Some("Succeeded") => Phase::Succeeded,
        Some("Failed") => Phase::Failed,
        _ => Phase::Pending,
    }
}

fn is_leaving(pod: &Value) -> bool {
    matches!(phase(pod), Phase::Succeeded | Phase::Failed) || !pod.at("/metadata/deletionTimestamp").is_null()
}

/// Whether it ended because it was deleted. A program may well exit with 0 on SIGTERM.
fn was_interrupted(pod: &Value) -> bool {
    let time = |object: &Value, path| object.text(path)?.parse::<Time>().ok();
    let Some(deadline) = time(pod, "/metadata/deletionTimestamp") else { return false };
    let grace = Duration::from_secs(
        pod.count("/metadata/deletionGracePeriodSeconds").unwrap_or(0).unsigned_abs().into(),
    );
    let containers = pod.items("/status/containerStatuses").iter();
    let last_exit = containers.filter_map(|container| time(container, "/state/terminated/finishedAt")).max();
    // Without any container's word, a Pod that was given no time to stop had stopped already.
    last_exit.map_or(!grace.is_zero(), |exit| exit + grace >= deadline)
}
