//! The little that is kept of a pod on a worker: whose it is, how far it has got, and what ails it.

use serde::Deserialize;
use serde_json::Value;

use super::patch::JsonPath;
use super::{CRASH_LOOP, ContainerExit, IMAGE_PULL, Meta, PodTrouble, Time, TroubleCourse, keys};

#[derive(Clone, Debug, PartialEq)]
pub struct PodState {
    /// Without labels, annotations and finalizers.
    pub metadata: Meta,
    /// The name of its Workload, or of an elastic job's first slice.
    pub workload: String,
    pub is_elastic: bool,
    pub stage: PodStage,
    pub trouble: Option<Box<PodTrouble>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PodStage {
    Unscheduled,
    /// Its node is preparing its volumes, devices and network. Only Events tell if that fails.
    SettingUp,
    Starting,
    Running,
    Ended,
}

impl PodState {
    pub fn decode(pod: &Value) -> serde_json::Result<Self> {
        let meta = Meta::deserialize(pod.at("/metadata"))?;
        let slice = meta.annotation(keys::SLICE_NAME);
        let (workload, is_elastic) =
            (slice.or(meta.annotation(keys::POD_WORKLOAD)).unwrap_or_default().to_owned(), slice.is_some());
        let (labels, annotations, finalizers) = Default::default();
        let metadata = Meta { labels, annotations, finalizers, ..meta };
        Ok(Self { metadata, workload, is_elastic, stage: stage(pod), trouble: trouble_of(pod).map(Box::new) })
    }
}

/// What keeps the pod from running, or has made it fail.
pub fn trouble_of(pod: &Value) -> Option<PodTrouble> {
    let disruption = condition(pod, "DisruptionTarget", "True");
    // How a pod ends that its controller has deleted says nothing about the cause.
    let is_dismissed = !pod.at("/metadata/deletionTimestamp").is_null() && disruption.is_none();
    match pod.text("/status/phase") {
        _ if is_dismissed => None,
        Some("Succeeded") => None,
        Some("Failed") => Some(failure(pod, disruption)),
        _ => {
            let unscheduled = condition(pod, "PodScheduled", "False")
                .filter(|it| !matches!(it.text("/reason"), None | Some("SchedulingGated")));
            let of_containers = || containers(pod).filter_map(of_container).min_by_key(|it| it.course);
            unscheduled.map(PodTrouble::as_told_by).or_else(of_containers)
        }
    }
}

/// The first container to fail is to blame, unless the pod was ended from outside.
fn failure(pod: &Value, disruption: Option<&Value>) -> PodTrouble {
    let exits = containers(pod).filter_map(|container| exit(container, "/state/terminated"));
    let first = exits.min_by_key(|it| it.exit.as_ref().map(|exit| exit.at));
    let outside = Some(pod.at("/status")).filter(|status| status.text("/reason").is_some()).or(disruption);
    let cause = match (outside.map(PodTrouble::as_told_by), first) {
        (Some(told), Some(first)) => PodTrouble { container: first.container, exit: first.exit, ..told },
        (told, first) => {
            told.or(first).unwrap_or_else(|| PodTrouble::new("Failed", pod.text("/status/message")))
        }
    };
    let changes = pod.items("/status/conditions").iter().filter_map(|it| time(it, "/lastTransitionTime"));
    let ended_at = cause.exit.as_ref().map(|exit| exit.at).filter(|at| *at != Time::default());
    let ended_at = ended_at.or(changes.max()).or(time(pod, "/metadata/creationTimestamp"));
    PodTrouble { course: TroubleCourse::Ended(ended_at.unwrap_or_default()), ..cause }
}

fn of_container(container: &Value) -> Option<PodTrouble> {
    let (waiting, last_exit) = (container.at("/state/waiting"), || exit(container, "/lastState/terminated"));
    let told = || PodTrouble { container: name(container), ..PodTrouble::as_told_by(waiting) };
    match waiting.text("/reason") {
        Some("" | "ContainerCreating" | "PodInitializing") => None,
        // The kubelet's own message has a delay in it that changes with every restart.
        Some(CRASH_LOOP) => {
            Some(PodTrouble { reason: CRASH_LOOP.into(), ..last_exit().unwrap_or_else(told) })
        }
        // A pull that keeps failing goes back and forth between the two reasons.
        Some("ErrImagePull") => Some(PodTrouble { reason: IMAGE_PULL.into(), ..told() }),
        Some(IMAGE_PULL) => Some(PodTrouble { is_vague: true, ..told() }),
        Some(_) => Some(told()),
        None => exit(container, "/state/terminated").or_else(|| {
            let course = TroubleCourse::Restarted(time(container, "/state/running/startedAt")?);
            Some(PodTrouble { course, ..last_exit()? })
        }),
    }
}

/// `pointer` leads to a terminated state of the container.
fn exit(container: &Value, pointer: &str) -> Option<PodTrouble> {
    let end = container.at(pointer);
    let code = end.at("/exitCode").as_i64().filter(|code| *code != 0)?;
    let told = PodTrouble::new(end.text("/reason").unwrap_or("Error"), end.text("/message"));
    let exit =
        ContainerExit { code, reason: told.reason.clone(), at: time(end, "/finishedAt").unwrap_or_default() };
    Some(PodTrouble { container: name(container), exit: Some(exit), ..told })
}

fn stage(pod: &Value) -> PodStage {
    let has_sandbox = || {
        condition(pod, "PodReadyToStartContainers", "True").is_some()
            || containers(pod).any(|container| container.at("/state/waiting").is_null())
    };
    match pod.text("/status/phase") {
        Some("Succeeded" | "Failed") => PodStage::Ended,
        Some("Running") => PodStage::Running,
        _ if pod.text("/spec/nodeName").is_none() => PodStage::Unscheduled,
        _ if has_sandbox() => PodStage::Starting,
        _ => PodStage::SettingUp,
    }
}

/// The statuses of the pod's containers, with the init containers first.
pub fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    pod.items("/status/initContainerStatuses").iter().chain(pod.items("/status/containerStatuses"))
}

fn condition<'a>(pod: &'a Value, type_: &str, status: &str) -> Option<&'a Value> {
    pod.items("/status/conditions").iter().find(|it| it.at("/type") == type_ && it.at("/status") == status)
}

fn name(container: &Value) -> Option<String> {
    container.text("/name").map(super::one_line)
}

fn time(object: &Value, pointer: &str) -> Option<Time> {
    object.text(pointer)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn shown(pod: Value) -> String {
        trouble_of(&pod).map(|it| it.describe("pod p")).unwrap_or_default()
    }

    fn ended(code: i32, reason: &str, second: u32) -> Value {
        let finished = format!("2030-01-01T00:00:{second:02}Z");
        json!({"terminated": {"exitCode": code, "reason": reason, "message": "last words", "finishedAt": finished}})
    }

    #[test]
    fn each_state_of_a_container_has_its_trouble() {
        let waiting = |reason| json!({"waiting": {"reason": reason, "message": "why"}});
        let running = json!({"running": {"startedAt": "2030-01-01T00:00:09Z"}});
        let after_oom = "container main, exit code 137";
        for (state, last_state, expected) in [
            (waiting("ContainerCreating"), Value::Null, String::new()),
            (running.clone(), Value::Null, String::new()),
            (ended(0, "Completed", 1), ended(1, "Error", 0), String::new()),
            (waiting("ErrImagePull"), Value::Null, "ImagePullBackOff in pod p, container main: why".into()),
            (
                waiting("CreateContainerConfigError"),
                Value::Null,
                "CreateContainerConfigError in pod p, container main: why".into(),
            ),
            (
                waiting("CrashLoopBackOff"),
                ended(137, "OOMKilled", 1),
                format!("CrashLoopBackOff in pod p, {after_oom} (OOMKilled): last words"),
            ),
            (running, ended(137, "OOMKilled", 1), format!("OOMKilled in pod p, {after_oom}: last words")),
        ] {
            let container = json!({"name": "main", "state": state, "lastState": last_state});
            assert_eq!(shown(json!({"status": {"containerStatuses": [container]}})), expected);
        }
    }

    #[test]
    fn a_gated_pod_is_not_unschedulable() {
        let pod = |reason| json!({"status": {"conditions": [{"type": "PodScheduled", "status": "False", "reason": reason, "message": "0/3 nodes"}]}});
        assert_eq!(shown(pod("Unschedulable")), "Unschedulable in pod p: 0/3 nodes");
        assert_eq!(shown(pod("SchedulingGated")), "");
    }

    #[test]
    fn a_failure_is_blamed_on_what_came_first_and_never_on_a_deletion() {
        let mut pod = json!({"status": {"phase": "Failed",
            "initContainerStatuses": [{"name": "sidecar", "state": ended(143, "Error", 9)}],
            "containerStatuses": [{"name": "main", "state": ended(137, "OOMKilled", 8)}]}});
        assert_eq!(shown(pod.clone()), "OOMKilled in pod p, container main, exit code 137: last words");
        pod.put("/metadata/deletionTimestamp", "2030-01-01T00:00:30Z");
        assert_eq!(shown(pod.clone()), "");
        let preempted = json!({"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler", "message": "for another"});
        pod.put("/status/conditions", json!([preempted]));
        assert_eq!(
            shown(pod),
            "PreemptionByScheduler in pod p, container main, exit code 137 (OOMKilled): for another"
        );
    }
}
