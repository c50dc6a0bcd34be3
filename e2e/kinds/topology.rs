//! Each kind on a worker whose flavor has a topology.

use multikueue_hub::sandbox::racks::RACK;

use super::rig::prelude::*;
use super::samples;
use crate::harness::Queue;

const GATE: &str = "kueue.x-k8s.io/topology";
pub const GPU: &str = "nvidia.com/gpu";

pub fn tests() -> Vec<Test> {
    let test = |mut kind: Kind| {
        require_rack(&mut kind.spec);
        kind.on_every_cluster.iter_mut().for_each(|(_, object)| require_rack(object));
        Test::of(kind, stage!(Calm, its_pods_are_placed))
    };
    samples::all().into_iter().map(test).collect()
}

async fn its_pods_are_placed(t: &Space<'_>) -> Result<()> {
    add_one_host(t, QUEUE, RACK).await?;
    t.run("train").await?;
    ensure_placed(t).await?;
    t.end(t.a).await
}

/// Makes a single host with GPUs all that the queue has on `a`. The host has the namespace's name.
pub async fn add_one_host(t: &Space<'_>, queue: &str, level: &str) -> Result<()> {
    let (name, api) = (&*t.case.namespace, &t.a.api);
    let room = json!({"cpu": PLENTY.to_string(), "memory": "8Gi", GPU: "8", "pods": "110"});
    let node = t.a.add_node(name, ["b1", "r1", name], &room).await?;
    api.patch("Node", &node, &json!({"metadata": {"labels": {level: "r1"}}})).await?;
    let levels = [level, "kubernetes.io/hostname"].map(|label| json!({"nodeLabel": label}));
    api.apply(&objects::object("Topology", "", name, json!({"spec": {"levels": levels}}))).await?;
    let spec = json!({"topologyName": name, "nodeLabels": {"kubernetes.io/hostname": name}});
    api.apply(&objects::object("ResourceFlavor", "", name, json!({"spec": spec}))).await?;
    let quota = [("cpu", PLENTY.to_string()), (GPU, "8".to_owned())];
    let with_gpus = objects::cluster_queue(name, &quota, &[])["spec"].take();
    t.case.queue(t.manager, Queue::federated(PLENTY).named(queue).spec(with_gpus.clone())).await?;
    let mut racked = with_gpus;
    racked["resourceGroups"][0]["flavors"][0]["name"] = json!(name);
    t.case.queue(t.a, Queue::of(PLENTY).named(queue).spec(racked)).await?;
    eventually("the worker reports its host", async || {
        let queue = api.get("ClusterQueue", "", &t.case.own(queue)).await?;
        ensure!(is_true(&queue, "Active") && is_true(&queue, "mkhub.dev/FreeDomains"), "{}", queue["status"]);
        Ok(())
    })
    .await
}

/// Where Kubernetes makes the pods, they must be pinned. Otherwise each template must have the gate.
pub async fn ensure_placed(t: &Space<'_>) -> Result<()> {
    let workloads = t.workloads(t.a).list().await?;
    let given =
        Vec::from_iter(workloads.iter().flat_map(|it| items(it, "/status/admission/podSetAssignments")));
    let is_placed = |it: &&Value| it["topologyAssignment"].to_string().contains(&t.case.namespace);
    ensure!(!given.is_empty() && given.iter().all(is_placed), "its pod sets have {given:?}");
    if matches!(t.kind.operator, Operator::Batch { .. } | Operator::Serving { .. }) {
        let spec = t.jobs(t.a).list().await?.pop().context("it has no copy")?["spec"].to_string();
        let gates = spec.matches(&json!({"name": GATE}).to_string()).count();
        ensure!(gates == given.len(), "{gates} of {} pod sets are gated: {spec}", given.len());
        return Ok(());
    }
    for pod in t.running_pods(t.a).await? {
        ensure!(pod["spec"]["nodeName"] == *t.case.namespace, "{} has {}", name(&pod), pod["spec"]);
    }
    Ok(())
}

/// In every pod template. A bare Pod's spec has none, so that is placed without having asked.
fn require_rack(part: &mut Value) {
    match part {
        _ if part["spec"]["containers"].is_array() => {
            part["metadata"]["annotations"]["kueue.x-k8s.io/podset-required-topology"] = json!(RACK);
        }
        Value::Object(fields) => fields.values_mut().for_each(require_rack),
        Value::Array(entries) => entries.iter_mut().for_each(require_rack),
        _ => {}
    }
}
