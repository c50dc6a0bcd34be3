//! The JobSet that a TrainJob and its runtime make, as far as Kueue charges and compares it. What
//! the Trainer's plug-ins add to containers is not part of that.

use serde_json::{Value, json};

use super::{PATCHED_JOBS, PATCHES};
use crate::api::PodSet;
use crate::api::patch::{JsonPath, child, contains, items_mut};

const ANCESTOR: &str = "/template/metadata/labels/trainer.kubeflow.org~1trainjob-ancestor-step";
const CONTAINERS: &str = "/template/spec/template/spec/containers";
const NODE: &str = "node";
const PER_NODE: &str = "/spec/trainer/resourcesPerNode";
const AMOUNTS: [&str; 2] = ["/requests", "/limits"];

pub fn job_set(job: &Value, runtime: &Value) -> Value {
    let (trainer, policy) = (job.at("/spec/trainer"), runtime.at("/mlPolicy"));
    let patches: Vec<_> = job.items(PATCHES).iter().flat_map(|patch| patch.items(PATCHED_JOBS)).collect();
    let mut set = runtime.at("/template").clone();
    for replicated in items_mut(&mut set, "/spec/replicatedJobs") {
        let [name, ancestor] =
            ["/name", ANCESTOR].map(|path| replicated.text(path).unwrap_or_default().to_owned());
        patches
            .iter()
            .filter(|patch| patch.at("/name") == name.as_str())
            .for_each(|patch| merge(replicated, patch));
        let count = pod_count(replicated, &ancestor, trainer, policy);
        replicated.put("/template/spec/parallelism", count);
        replicated.put("/template/spec/completions", count);
        let is_trainer = ancestor == "trainer";
        let initializer =
            ancestor.strip_suffix("-initializer").filter(|what| ["dataset", "model"].contains(what));
        if is_trainer || initializer.is_some() {
            replicated.put("/replicas", 1);
        }
        let runs_nodes = is_trainer || (name == NODE && policy.at("/mpi/runLauncherAsNode") == true);
        for container in items_mut(replicated, CONTAINERS) {
            if let Some(what) = initializer.filter(|_| container.at("/name") == ancestor.as_str()) {
                initialize(container, job.at(&format!("/spec/initializer/{what}")));
            } else if runs_nodes && container.at("/name") == NODE {
                train(container, trainer, is_trainer);
            }
        }
    }
    set
}

/// Trainer v2.3 merges `resourcesPerNode` into the runtime's resources. Earlier versions, and stock Kueue,
/// put it in their place. All agree once it holds the merged amounts.
pub fn spell_out_resources(job: &mut Value, pod_sets: &[PodSet]) {
    let given = job.at(PER_NODE).clone();
    let templates = Vec::from_iter(pod_sets.iter().map(|pod_set| pod_set.template.to_value()));
    let nodes =
        templates.iter().flat_map(|it| it.items("/spec/containers")).filter(|it| it.at("/name") == NODE);
    let mut merged = nodes
        .map(|node| node.at("/resources"))
        .filter(|it| AMOUNTS.iter().all(|part| contains(it.at(part), given.at(part))));
    // One value has to serve every container that takes it.
    if let Some(first) = merged.next().filter(|_| !contains(&Value::Null, &given))
        && merged.all(|other| other == first)
    {
        AMOUNTS.iter().for_each(|part| job.put(&format!("{PER_NODE}{part}"), first.at(part).clone()));
    }
}

fn pod_count(replicated: &Value, ancestor: &str, trainer: &Value, policy: &Value) -> i32 {
    let is_mpi = policy.at("/mpi").is_object();
    let count = match trainer.count("/numNodes") {
        Some(nodes) if is_mpi && replicated.at("/name") == NODE => {
            Some(nodes.saturating_sub((policy.at("/mpi/runLauncherAsNode") == true).into()))
        }
        Some(nodes) if !is_mpi && ancestor == "trainer" => Some(nodes),
        _ if ancestor == "trainer" && policy.is_object() => policy.count("/numNodes"),
        _ => replicated.count("/template/spec/parallelism"),
    };
    count.unwrap_or(1).max(1)
}

fn train(container: &mut Value, trainer: &Value, takes_command: bool) {
    for path in ["/image", "/command", "/args"].into_iter().filter(|_| takes_command) {
        trainer.pointer(path).into_iter().for_each(|given| container.put(path, given.clone()));
    }
    for part in AMOUNTS {
        for (name, amount) in trainer.at("/resourcesPerNode").at(part).as_object().into_iter().flatten() {
            container.put(&child(&format!("/resources{part}"), name), amount.clone());
        }
    }
    trainer.items("/env").iter().for_each(|variable| set_variable(container, variable.clone()));
}

fn initialize(container: &mut Value, given: &Value) {
    if let Some(uri) = given.text("/storageUri") {
        set_variable(container, json!({"name": "STORAGE_URI", "value": uri}));
    }
    given.items("/env").iter().for_each(|variable| set_variable(container, variable.clone()));
    if let Some(secret) = given.text("/secretRef/name") {
        container.push("/envFrom", json!({"secretRef": {"name": secret}}));
    }
}

fn set_variable(container: &mut Value, mut variable: Value) {
    variable.put("/valueFrom/fieldRef/apiVersion", Value::Null);
    match items_mut(container, "/env").iter_mut().find(|held| held.at("/name") == variable.at("/name")) {
        Some(held) => *held = variable,
        None => container.push("/env", variable),
    }
}

/// Kubernetes' strategic merge, for the fields that a runtime patch can have.
fn merge(target: &mut Value, patch: &Value) {
    let (Some(members), Some(changes)) = (target.as_object_mut(), patch.as_object()) else {
        *target = patch.clone();
        return;
    };
    for (name, change) in changes {
        let held = members.entry(name).or_insert(Value::Null);
        let key = match name.as_str() {
            "containers" | "initContainers" | "env" | "volumes" | "imagePullSecrets" | "schedulingGates" => {
                "/name"
            }
            "volumeMounts" => "/mountPath",
            _ => {
                merge(held, change);
                continue;
            }
        };
        *held = merged_list(held.items(""), change.items(""), key).into();
    }
}

/// A patch's items keep their order, and a new one goes before the untouched ones that are left.
fn merged_list(held: &[Value], changes: &[Value], key: &str) -> Vec<Value> {
    let position = |list: &[Value], item: &Value| list.iter().position(|other| other.at(key) == item.at(key));
    let mut untouched =
        held.iter().enumerate().filter(|(_, item)| position(changes, item).is_none()).peekable();
    let mut merged = Vec::new();
    for change in changes {
        let place = position(held, change);
        while let Some((_, item)) = untouched.next_if(|(index, _)| Some(*index) < place) {
            merged.push(item.clone());
        }
        let mut item = place.and_then(|index| held.get(index)).cloned().unwrap_or_default();
        merge(&mut item, change);
        merged.push(item);
    }
    merged.extend(untouched.map(|(_, item)| item.clone()));
    merged
}
