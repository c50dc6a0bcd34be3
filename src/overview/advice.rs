//! What would remove the cause of a wait.

use super::job::JobName;
use crate::api::{CRASH_LOOP, Cause, IMAGE_PULL, Workload};

/// `reason` is that of the condition `mkhub.dev/PodTrouble`.
pub fn advise_on_pods(reason: &str, job: &JobName) -> Option<String> {
    let logs = |flag| format!("see what it wrote: mkhub logs{flag} -n {} {job}", job.namespace);
    Some(match reason {
        IMAGE_PULL | "InvalidImageName" => {
            "check the image's name, and that its pull secret exists on the worker".into()
        }
        "CreateContainerConfigError" | "FailedMount" => "have what it names created on the worker".into(),
        "Unschedulable" => {
            "wait for a node there, or change the pods' requests, selectors or tolerations".into()
        }
        "OOMKilled" => "raise the container's memory limit, or have it use less".into(),
        CRASH_LOOP => logs(" --previous"),
        "Error" => logs(""),
        _ => return None,
    })
}

/// `cluster` is the worker on which `workload` meets the cause.
pub fn advise(cause: Cause, cluster: Option<&str>, workload: &Workload) -> String {
    let (namespace, name) = (&workload.metadata.namespace, &workload.metadata.name);
    match cause {
        Cause::Deactivated => {
            let patch = r#"'{"spec":{"active":true}}'"#;
            format!(
                "mend the cause, then: kubectl -n {namespace} patch workload {name} --type=merge -p {patch}"
            )
        }
        Cause::WorkerClosed => format!("mkhub uncordon {}", cluster.unwrap_or("NAME")),
        Cause::ClusterSelector => {
            "widen mkhub.dev/cluster-selector on the job, ClusterQueue or flavor, or label the worker".into()
        }
        Cause::OwnGateClosed => "have whoever set the Workload's preemption gate open it".into(),
        Cause::Preempting => "wait for the preempted jobs to stop".into(),
        Cause::QuotaInUse => {
            "wait for jobs there to end, add quota, or raise its priority if the queue preempts".into()
        }
        Cause::NodesInUse => {
            "wait for jobs on those nodes to end, ask for a wider level, or raise its priority if the queue preempts".into()
        }
        Cause::NoDomain => "ask for a wider level or for fewer or smaller pods, or add nodes there".into(),
        Cause::NoSuchLevel => "name a level of the queue's Topology, or use a queue that has one".into(),
        Cause::AboveCapacity => "ask for less or add quota there; it would not fit an empty queue".into(),
        Cause::ResourceUncovered => {
            "add that resource to the ClusterQueue there, or do not ask for it".into()
        }
        Cause::UntoleratedTaint => "give the job's pods that toleration".into(),
        Cause::NodeAffinity => "change the pods' node selector or affinity to match a flavor".into(),
        Cause::FlavorUnmatched => "give the manager's ClusterQueue a flavor of that name".into(),
        Cause::QuotaInUseOnManager => {
            "wait for jobs to end, or add quota for that flavor on the manager".into()
        }
        Cause::OthersFirst => "wait for the jobs ahead of it, or raise its priority".into(),
        Cause::NamespaceMismatch => {
            format!("label namespace {namespace} to match the ClusterQueue's namespaceSelector")
        }
        Cause::InvalidRequests => "change the pods' requests and limits".into(),
        Cause::QueueStopped => "set that queue's stopPolicy to None".into(),
        Cause::QueueMissing => {
            "create that queue there, or name another in the label kueue.x-k8s.io/queue-name".into()
        }
        Cause::WorkerInactive => "run mkhub doctor".into(),
        Cause::QueueInactive => "see why with kubectl describe on that queue".into(),
        Cause::AdmissionGated => "have the controllers that it names lift their gates".into(),
        Cause::KindUnserved => "install that kind's operator there, and repeat mkhub join".into(),
        Cause::NameTaken => "rename yours, or delete the other one there".into(),
        Cause::NoTeam => {
            format!("run mkhub doctor, or create namespace {namespace} and the LocalQueue there")
        }
        Cause::NamespaceMissing => format!("create namespace {namespace} there"),
        Cause::Refused => "mend that there; the hub tries again by itself".into(),
        Cause::WorkerUnreachable => "bring that worker back; mkhub doctor says how".into(),
        Cause::EarlierRun => "wait for its old pods to end, or remove them there".into(),
        Cause::UnreadableDependency => {
            format!("let mkhub read it, or take namespace {namespace} out of propagation")
        }
        Cause::TooManyDependencies => "have the job refer to fewer".into(),
        Cause::AwaitsObject => format!("create it in namespace {namespace}"),
        Cause::AwaitsCheck => "see that check's controller".into(),
        Cause::Unconsidered => {
            "wait for the jobs ahead of it; if there are none, see that mkhub or Kueue runs there".into()
        }
    }
}
