//! What would remove an obstacle. Controllers give their reasons as text, so this goes by phrases.

use crate::api::{Workload, keys};

/// The first phrase that a reason contains decides, so a cause comes before what merely follows from it.
const ADVICE: &[(&[&str], &str)] = &[
    (&["deactivated the Workload", "is deactivated"], "mend the cause, then: {reactivate}"),
    (&["is cordoned", "is being drained", "is out of service"], "mkhub uncordon {cluster}"),
    (
        &["cluster-selector"],
        "widen mkhub.dev/cluster-selector on the job, ClusterQueue or flavor, or label the worker",
    ),
    (&["own gate forbids"], "have whoever set the Workload's preemption gate open it"),
    (&["would preempt", "is preempting", keys::AWAITS_VICTIMS], "wait for the preempted jobs to stop"),
    (
        &[keys::QUOTA_IN_USE],
        "wait for jobs there to end, add quota, or raise its priority if the queue preempts",
    ),
    (&[keys::ABOVE_CAPACITY], "ask for less or add quota there; it would not fit an empty queue"),
    (&["unavailable in ClusterQueue"], "add that resource to the ClusterQueue there, or do not ask for it"),
    (&["untolerated taint"], "give the job's pods that toleration"),
    (&["node affinity"], "change the pods' node selector or affinity to match a flavor"),
    (
        &["doesn't match ClusterQueue selector"],
        "label namespace {namespace} to match the ClusterQueue's namespaceSelector",
    ),
    (&["LimitRange", "resources validation failed"], "change the pods' requests and limits"),
    (&["Queue is stopped"], "set that queue's stopPolicy to None"),
    (&["doesn't exist"], "create that queue there, or name another in the label kueue.x-k8s.io/queue-name"),
    (&["is inactive (", "been inactive since", "has no MultiKueueCluster", "lists none"], "run mkhub doctor"),
    (&[keys::IS_INACTIVE], "see why with kubectl describe on that queue"),
    (&["is gated by"], "have the controllers that it names lift their gates"),
    (&["does not serve this kind"], "install that kind's operator there, and repeat mkhub join"),
    (&["that is not this hub's"], "rename yours, or delete the other one there"),
    (&["namespaces \""], "create namespace {namespace} there"),
    (&["refused the"], "mend that there; the hub tries again by itself"),
    (&["cannot be reached", "which is lost"], "bring that worker back; mkhub doctor says how"),
    (&["earlier run", "earlier job"], "wait for its old pods to end, or remove them there"),
    (&["Cannot read "], "let mkhub read it, or take namespace {namespace} out of propagation"),
    (&["ConfigMaps and Secrets"], "have the job refer to fewer"),
    (&["to be created"], "create it in namespace {namespace}"),
    (&["waits for its admission check"], "see that check's controller"),
    (
        &["has not considered it"],
        "wait for the jobs ahead of it; if there are none, see that mkhub or Kueue runs there",
    ),
];

pub fn advise(reason: &str, cluster: Option<&str>, workload: &Workload) -> Option<String> {
    let (_, advice) =
        ADVICE.iter().find(|(phrases, _)| phrases.iter().any(|phrase| reason.contains(phrase)))?;
    let (namespace, name) = (&workload.metadata.namespace, &workload.metadata.name);
    let reactivate = format!(
        r#"kubectl -n {namespace} patch workload {name} --type=merge -p '{{"spec":{{"active":true}}}}'"#
    );
    Some(
        advice
            .replace("{reactivate}", &reactivate)
            .replace("{namespace}", namespace)
            .replace("{cluster}", cluster.unwrap_or("NAME")),
    )
}
