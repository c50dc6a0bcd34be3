//! Plays the LeaderWorkerSet operator, with one StatefulSet for each group's leader and one for its workers.

use super::prelude::*;

const NAME_LABEL: &str = "leaderworkerset.sigs.k8s.io/name";
const GROUP_LABEL: &str = "leaderworkerset.sigs.k8s.io/group-index";
const LEADER_ANNOTATION: &str = "leaderworkerset.sigs.k8s.io/leader-name";

/// Creates the StatefulSets that the cluster's LeaderWorkerSets lack, and deletes those that none needs.
pub async fn reconcile(t: &Space<'_>, cluster: &Cluster) -> Result<()> {
    let mut wanted = Vec::new();
    for owner in t.jobs(cluster).list().await? {
        if owner["metadata"]["deletionTimestamp"].is_null() {
            for group in 0..count(&owner, "/spec/replicas") {
                wanted.extend(["leader", "worker"].map(|role| stateful_set(&owner, group, role)));
            }
        }
    }
    let sets = t.objects(cluster, Resource::STATEFUL_SET);
    let present = sets.list().await?;
    let is_among = |set: &Value, others: &[Value]| others.iter().any(|other| name(other) == name(set));
    for set in wanted.iter().filter(|set| !is_among(set, &present)) {
        sets.create(set.clone()).await?;
    }
    for set in present.iter().filter(|set| !is_among(set, &wanted)) {
        sets.delete(name(set)).await?;
    }
    Ok(())
}

fn stateful_set(owner: &Value, group: u64, role: &str) -> Value {
    let templates = &owner["spec"]["leaderWorkerTemplate"];
    let set_name = format!("{}-{group}-{role}", name(owner));
    let labels = json!({NAME_LABEL: name(owner), GROUP_LABEL: group.to_string(), "role": role});
    let template = templates.get(format!("{role}Template")).unwrap_or(&templates["workerTemplate"]);
    let mut template = merged(template.clone(), &json!({"metadata": {"labels": labels}}));
    let mut replicas = 1;
    if role == "worker" {
        template["metadata"]["annotations"][LEADER_ANNOTATION] = json!(set_name);
        replicas = count(templates, "/size").saturating_sub(1);
    }
    let reference = merged(controller_reference(owner), &json!({"blockOwnerDeletion": true}));
    json!({
        "metadata": {"name": set_name, "labels": labels, "ownerReferences": [reference]},
        "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template},
    })
}
