use serde_json::{Value, json};

use super::*;
use crate::api::patch::JsonPath;
use crate::api::{OwnerReference, PodState};
use crate::jobs::{self, KINDS};

/// A Job of `size` pods that runs on a worker, with a clock that the test moves.
struct Bench {
    workload: Workload,
    copy: Job,
    pods: RunPods,
    state: TroubleState,
    is_ready: bool,
    /// What the worker answers when asked for its Events.
    warnings: Option<Vec<PodWarning>>,
    second: i64,
    deadline: Option<Time>,
    writes: usize,
    reads: usize,
    events: Vec<String>,
}

fn at(second: i64) -> Time {
    Time::from_millis(second * 1000)
}

fn copy(kind: &'static dyn jobs::JobKind, status: Value) -> Job {
    Job::decode(
        kind,
        &json!({"metadata": {"name": "train", "uid": "copy", "creationTimestamp": at(0)}, "status": status}),
    )
    .unwrap()
}

fn waiting(reason: &str, message: &str) -> Value {
    json!({"phase": "Pending", "containerStatuses": [{"name": "main", "state": {"waiting": {"reason": reason, "message": message}}}]})
}

fn exit(reason: &str, code: i32, second: i64) -> Value {
    json!({"terminated": {"reason": reason, "exitCode": code, "finishedAt": at(second)}})
}

fn failed(reason: &str, code: i32, second: i64) -> Value {
    json!({"phase": "Failed", "containerStatuses": [{"name": "main", "state": exit(reason, code, second)}]})
}

fn running() -> Value {
    json!({"phase": "Running"})
}

fn warning(kind: &str, uid: &str, owners: &[&str], reason: &str) -> PodWarning {
    let about = OwnerReference { kind: kind.into(), name: uid.into(), uid: uid.into(), ..Default::default() };
    let owners = owners.iter().map(|uid| uid.to_string()).collect();
    PodWarning { about, owners, reason: reason.into(), message: "why".into(), at: at(1) }
}

impl Bench {
    fn of(size: i32) -> Self {
        let workload = json!({"spec": {"podSets": [{"name": "main", "count": size, "template": {}}]}});
        Self {
            workload: serde_json::from_value(workload).unwrap(),
            copy: copy(KINDS[0], Value::Null),
            pods: RunPods::default(),
            state: TroubleState::default(),
            is_ready: false,
            warnings: Some(Vec::new()),
            second: 0,
            deadline: None,
            writes: 0,
            reads: 0,
            events: Vec::new(),
        }
    }

    fn set_with(&mut self, name: &str, status: Value, edit: impl Fn(&mut Value)) {
        let created =
            self.pods.get(name).and_then(|pod| pod.metadata.creation_timestamp).unwrap_or(at(self.second));
        let owner = json!({"kind": "Job", "uid": "copy", "controller": true});
        let mut pod = json!({"metadata": {"name": name, "uid": name, "creationTimestamp": created, "ownerReferences": [owner]},
            "spec": {"nodeName": "n"}, "status": status});
        edit(&mut pod);
        self.pods.update(PodState::decode(&pod).unwrap());
    }

    fn set(&mut self, name: &str, status: Value) {
        self.set_with(name, status, |_| {});
    }

    /// Decides now, and then only when the decision has asked to be woken.
    fn pass(&mut self, seconds: i64) -> &str {
        let end = self.second + seconds;
        self.decide();
        while let Some(time) = self.deadline.filter(|time| *time <= at(end)) {
            self.second = time.as_millis() / 1000;
            self.decide();
        }
        self.second = end;
        stored_trouble(&self.workload.status).map_or("", |(_, message)| message)
    }

    fn decide(&mut self) {
        let (mut status, mut plan, now) = (self.workload.status.clone(), Plan::default(), at(self.second));
        let progress = Progress { has_all_pods_ready: self.is_ready, ..Progress::default() };
        let run = Run { pods: &self.pods, copies: vec![&self.copy] };
        let facts = TroubleFacts {
            workload: &self.workload,
            job: Some(&self.copy),
            host: &"a".into(),
            run,
            progress: Some(&progress),
            now,
        };
        let events = report_trouble(&facts, &mut self.state, &mut status, &mut plan);
        let of_job =
            events.into_iter().chain(plan.events).filter(|event| event.resource != Resource::WORKLOAD);
        self.events.extend(of_job.map(|event| event.reason));
        let is_written = std::mem::replace(&mut self.workload.status, status) != self.workload.status;
        (self.deadline, self.writes) = (plan.deadline, self.writes + usize::from(is_written));
        if !plan.requests.is_empty() {
            self.reads += 1;
            self.state.saw_warnings(self.warnings.as_deref().map(Arc::from), now);
        }
        if is_written || !plan.requests.is_empty() {
            self.decide();
        }
    }

    fn fail(&mut self) -> &str {
        self.copy = copy(KINDS[0], json!({"conditions": [{"type": "Failed", "status": "True"}]}));
        self.pass(0)
    }
}

#[test]
fn a_healthy_job_and_a_passing_hitch_cost_no_request() {
    let mut bench = Bench::of(1);
    bench.pass(1);
    bench.set("p", waiting("ErrImagePull", "timeout"));
    bench.pass(4);
    bench.set("p", running());
    bench.is_ready = true;
    bench.pass(10_000);
    assert_eq!((bench.writes, bench.reads, bench.deadline), (0, 0, None));
}

#[test]
fn thousands_of_pods_make_one_short_steady_message() {
    let mut bench = Bench::of(2005);
    for round in 0..20 {
        let (reason, message) = [("ErrImagePull", "not found"), ("ImagePullBackOff", "back-off")][round % 2];
        (0..2000).for_each(|index| bench.set(&format!("p{index:04}"), waiting(reason, message)));
        (0..5).for_each(|index| bench.set(&format!("q{index}"), waiting(&format!("Odd{index}"), "")));
        assert_eq!(
            bench.pass(100),
            "ImagePullBackOff in pod p0000 and 1999 more, container main: not found; Odd0 in pod q0, container main; \
             Odd1 in pod q1, container main; other trouble in 3 more"
        );
    }
    assert_eq!((bench.writes, bench.events.len()), (1, 1));
    bench.pass(3600);
    assert_eq!((bench.writes, bench.events.len()), (1, 2), "an Event is renewed before it expires");
}

#[test]
fn a_crash_loop_is_one_trouble_until_the_container_stays_up() {
    let mut bench = Bench::of(1);
    let status = |state: Value, second| json!({"phase": "Running", "containerStatuses": [{"name": "main", "state": state, "lastState": exit("Error", 1, second)}]});
    for _ in 0..5 {
        let crash = bench.second;
        bench.set("p", status(json!({"waiting": {"reason": "CrashLoopBackOff"}}), crash));
        assert_eq!(bench.pass(80), "CrashLoopBackOff in pod p, container main, exit code 1 (Error)");
        bench.set("p", status(json!({"running": {"startedAt": at(bench.second)}}), crash));
        bench.pass(20);
    }
    assert_eq!(bench.writes, 1);
    assert_eq!(bench.pass(16), "");
    assert_eq!(bench.events, ["PodTrouble", "PodTroubleCleared"]);
}

#[test]
fn a_failed_pod_is_trouble_until_another_runs() {
    let mut bench = Bench::of(1);
    bench.set("first", running());
    bench.pass(10);
    bench.set("first", failed("OOMKilled", 137, 10));
    assert_eq!(bench.pass(300), "OOMKilled in pod first, container main, exit code 137");
    bench.set("second", running());
    assert_eq!(bench.pass(5), "");
}

#[test]
fn events_tell_of_pods_that_are_missing_or_not_set_up() {
    let mut bench = Bench::of(2);
    let foreign = [
        warning("Job", "other", &["elsewhere"], "FailedCreate"),
        warning("Pod", "stranger", &[], "FailedMount"),
    ];
    let own = [warning("Job", "child", &["copy"], "FailedCreate"), warning("Pod", "p", &[], "FailedMount")];
    bench.warnings = Some([foreign, own].concat());
    assert_eq!(bench.pass(20), "FailedCreate in Job child: why");

    bench.state = TroubleState::default();
    bench.pass(100);
    assert_eq!(bench.writes, 1, "a new leader waits for the Events before it clears anything");

    bench.set("p", waiting("ContainerCreating", ""));
    bench.set("q", running());
    assert_eq!(bench.pass(20), "FailedMount in pod p: why");
    bench.set("p", running());
    assert_eq!(bench.pass(5), "");
    let reads = bench.reads;
    bench.pass(1000);
    assert_eq!(bench.reads, reads);
}

#[test]
fn a_worker_that_refuses_its_events_is_seldom_asked() {
    let mut bench = Bench::of(2);
    bench.warnings = None;
    bench.set("p", waiting("InvalidImageName", ""));
    assert_eq!(bench.pass(600), "InvalidImageName in pod p, container main");
    assert_eq!(bench.reads, 2);
}

#[test]
fn a_failure_is_blamed_on_the_first_of_the_last_pods_even_if_it_was_deleted() {
    let mut bench = Bench::of(3);
    bench.set("early", failed("Error", 3, 10));
    bench.set("a", failed("Error", 1, 505));
    bench.set("b", failed("OOMKilled", 137, 500));
    bench.pods.remove("b");
    bench.set("c", running());
    bench.set_with("c", failed("Error", 143, 499), |pod| {
        pod.put("/metadata/deletionTimestamp", at(530).to_string())
    });
    let each = [
        "OOMKilled in pod b, container main, exit code 137",
        "Error in pod a, container main, exit code 1",
        "Error in pod early, container main, exit code 3",
    ];
    assert_eq!(bench.fail(), each.join("; "));
}

#[test]
fn a_job_that_runs_out_of_time_keeps_the_trouble_that_it_had() {
    let mut bench = Bench::of(1);
    bench.set("p", waiting("ErrImagePull", "not found"));
    bench.pass(10);
    bench.pods.remove("p");
    assert_eq!(bench.fail(), "ImagePullBackOff in pod p, container main: not found");
}

#[test]
fn a_pod_that_only_has_the_workloads_name_is_not_the_runs() {
    let job_set = *KINDS.iter().find(|kind| kind.resource().kind == "JobSet").unwrap();
    for (kind, owner, second, is_own) in [
        (KINDS[0], Value::Null, 0, false),
        (KINDS[0], json!([{"kind": "Job", "uid": "namesake"}]), 0, false),
        (&jobs::Pod, json!([{"kind": "Job", "uid": "other"}]), 0, false),
        (job_set, json!([{"kind": "Job", "uid": "child"}]), -1, false),
        (job_set, json!([{"kind": "Job", "uid": "child"}]), 0, true),
    ] {
        let mut bench = Bench { copy: copy(kind, Value::Null), second, ..Bench::of(1) };
        bench.set_with("p", waiting("InvalidImageName", ""), |pod| {
            pod.put("/metadata/ownerReferences", owner.clone())
        });
        assert_eq!(!bench.pass(60).is_empty(), is_own, "{owner} at {second}");
    }
}
