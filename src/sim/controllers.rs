//! Kubernetes' own part: the Job controller, the garbage collector, and pods that take time to stop.

use std::ops::Range;
use std::rc::Rc;

use serde_json::{Value, json};

use super::objects::JOB;
use super::rules::{decision, is_finished};
use super::server::{Commit, FOREGROUND, Stored};
use super::world::{Actor, Verdict, World};
use crate::api::patch::{JsonPath, annotation_path, label_path};
use crate::api::{Key, Meta, Operation, Request, Resource, keys};

/// On a job: how many milliseconds its pod runs, if that is not left to chance.
pub const RUN_TIME: &str = "run-time";

pub struct Pod {
    pub server: usize,
    pub job: Meta,
    /// The Workload that its template names, if that marks it as a copy's pod.
    pub workload: Option<String>,
    pub state: PodState,
    /// When it started, and when it ended or was told to.
    pub span: Range<u64>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum PodState {
    Running,
    Terminating,
    Gone,
}

impl World {
    pub fn wake_controllers(&mut self, server: usize, commit: &Commit) {
        let (meta, key) = (commit.new.meta(), commit.new.meta().key());
        if commit.resource == JOB
            && (meta.is_deleting()
                || commit.new.json["spec"].get("managedBy").is_none()
                || is_expiring(&commit.new.json))
        {
            self.after(1..100, move |world| world.sync_job(server, &key));
        }
        if meta.is_deleting() || (commit.resource == Resource::WORKLOAD && self.is_orphan(server, meta)) {
            self.after(1..300, move |world| world.collect_garbage(server));
        }
    }

    pub fn list_pods(&self, server: usize) -> Value {
        let pods = self.pods.iter().filter(|pod| pod.server == server && pod.state != PodState::Gone);
        let item = |pod: &Pod| {
            Some(json!({"metadata": {"annotations": {keys::POD_WORKLOAD: pod.workload.as_ref()?},
                "deletionTimestamp": (pod.state == PodState::Terminating).then(|| self.now())}}))
        };
        json!({"items": Vec::from_iter(pods.filter_map(item))})
    }

    pub fn sync_job(&mut self, server: usize, key: &Key) -> Verdict {
        let Some(job) = self.servers[server].get(JOB, key).cloned() else { return Ok(()) };
        if is_expiring(&job.json) {
            return self.act(server, Request::delete(JOB, job.meta()));
        }
        if is_finished(&job.json)
            || self.servers[server].is_stuck
            || job.json["spec"].get("managedBy").is_some()
        {
            return Ok(());
        }
        if let Some(succeeded) = decision(&job.json) {
            let status = self.ending(&job, succeeded, true);
            return if self.has_pods(job.meta()) { Ok(()) } else { self.write_status(server, &job, status) };
        }
        let is_wanted = job.json["spec"]["suspend"] == false && !job.meta().is_deleting();
        let running =
            self.pods.iter().position(|pod| pod.job.uid == job.meta().uid && pod.state == PodState::Running);
        match running {
            None if is_wanted => self.start_pod(server, &job),
            Some(pod) if !is_wanted => {
                self.stop_pod(pod);
                // A killed pod can push a job that is being deleted over its backoff limit.
                let status = if job.meta().is_deleting() && self.random.bool() {
                    self.ending(&job, false, true)
                } else {
                    json!({"active": null, "ready": 0})
                };
                self.write_status(server, &job, status)
            }
            _ => Ok(()),
        }
    }

    fn start_pod(&mut self, server: usize, job: &Rc<Stored>) -> Verdict {
        let is_new_run = job.json.count("/status/active").is_none();
        if is_new_run {
            self.trace(|| format!("[{server}] job {} starts", job.meta().name));
            self.referee.judge_start(server, job.meta(), &self.pods)?;
        }
        let pod = self.pods.len();
        let span = self.elapsed()..self.elapsed();
        let template = job.json.at("/spec/template");
        let workload = template
            .text(&label_path(keys::POD_ON_WORKER))
            .and(template.text(&annotation_path(keys::POD_WORKLOAD)));
        self.pods.push(Pod {
            server,
            job: job.meta().clone(),
            workload: workload.map(str::to_owned),
            state: PodState::Running,
            span,
        });
        let run_time = match job.meta().annotation(RUN_TIME).and_then(|text| text.parse().ok()) {
            Some(millis) => millis..millis + 1,
            None if self.random.bool() => 10..2_000,
            None => 2_000..30_000,
        };
        self.after(run_time, move |world| world.end_pod(pod));
        let start = job.json.text("/status/startTime").map_or_else(|| self.now().to_string(), str::to_owned);
        self.write_status(server, job, json!({"active": 1, "ready": 1, "startTime": start}))
    }

    fn stop_pod(&mut self, pod: usize) {
        (self.pods[pod].state, self.pods[pod].span.end) = (PodState::Terminating, self.elapsed());
        let (server, job) = (self.pods[pod].server, self.pods[pod].job.key());
        let grace = if self.servers[server].has_slow_pods { 5_000..40_000 } else { 0..2_000 };
        self.after(grace, move |world| {
            world.trace(|| format!("[{server}] the last pod of {} is gone", world.pods[pod].job.uid));
            world.pods[pod].state = PodState::Gone;
            world.sync_job(server, &job)?;
            world.collect_garbage(server)
        });
    }

    fn end_pod(&mut self, pod: usize) -> Verdict {
        let (server, is_running) = (self.pods[pod].server, self.pods[pod].state == PodState::Running);
        let Some(job) = self.job_of(pod).filter(|job| is_running && !job.meta().is_deleting()).cloned()
        else {
            return Ok(());
        };
        (self.pods[pod].state, self.pods[pod].span.end) = (PodState::Gone, self.elapsed());
        let done = job.json.count("/status/succeeded").unwrap_or(0) + 1;
        let has_failed = self.one_in(6);
        if !has_failed && done < job.json.count("/spec/completions").unwrap_or(1) {
            let idle = job.json["spec"]["suspend"] == true;
            return self.write_status(
                server,
                &job,
                if idle {
                    json!({"succeeded": done, "active": null, "ready": 0})
                } else {
                    json!({"succeeded": done})
                },
            );
        }
        self.referee.record_result(job.meta(), !has_failed, self.now());
        // One pod can decide a job whose others have yet to end. This one stands in for them.
        let has_stragglers = self.servers[server].has_slow_pods
            || (job.meta().annotation(RUN_TIME).is_none() && self.one_in(4));
        if has_stragglers {
            self.referee.count("decision before the end");
            self.stop_pod(pod);
        }
        let mut status = self.ending(&job, !has_failed, !has_stragglers);
        status.put("/succeeded", if has_failed { done - 1 } else { done });
        self.write_status(server, &job, status)
    }

    /// The message names the copy, so that the referee can tell whose result the manager shows.
    fn ending(&self, job: &Stored, succeeded: bool, is_final: bool) -> Value {
        let (types, now) = (
            if succeeded { ["SuccessCriteriaMet", "Complete"] } else { ["FailureTarget", "Failed"] },
            self.now(),
        );
        let conditions =
            types.map(|type_| json!({"type": type_, "status": "True", "message": job.meta().uid}));
        let start = job.json.text("/status/startTime").map_or_else(|| now.to_string(), str::to_owned);
        json!({"active": null, "ready": 0, "terminating": i32::from(!is_final), "failed": i32::from(!succeeded),
            "startTime": start, "completionTime": (succeeded && is_final).then_some(now),
            "conditions": conditions[..=usize::from(is_final)]})
    }

    fn job_of(&self, pod: usize) -> Option<&Rc<Stored>> {
        let Pod { server, job, .. } = &self.pods[pod];
        self.servers[*server].get(JOB, &job.key()).filter(|held| held.meta().uid == job.uid)
    }

    fn has_pods(&self, job: &Meta) -> bool {
        self.pods.iter().any(|pod| pod.job.uid == job.uid && pod.state != PodState::Gone)
    }

    pub fn collect_garbage(&mut self, server: usize) -> Verdict {
        for pod in 0..self.pods.len() {
            let it = &self.pods[pod];
            if it.server == server && it.state == PodState::Running && self.job_of(pod).is_none() {
                self.stop_pod(pod);
            }
        }
        let workloads = self.servers[server].all(Resource::WORKLOAD);
        let orphans: Vec<_> =
            workloads.filter(|workload| self.is_orphan(server, workload.meta())).cloned().collect();
        for orphan in orphans.iter().filter(|orphan| !orphan.meta().is_deleting()) {
            self.act(server, Request::delete(Resource::WORKLOAD, orphan.meta()))?;
        }
        let has_dependents = |job: &Meta| {
            let mut workloads = self.servers[server].all(Resource::WORKLOAD);
            (self.has_pods(job) && !self.servers[server].has_loose_pods)
                || workloads
                    .any(|workload| workload.meta().controller().is_some_and(|owner| owner.uid == job.uid))
        };
        let waiting =
            self.servers[server].all(JOB).map(|job| job.meta()).filter(|job| job.has_finalizer(FOREGROUND));
        let done = waiting.filter(|job| !has_dependents(job));
        let releases =
            Vec::from_iter(done.filter_map(|job| Request::set_finalizer(JOB, job, FOREGROUND, false)));
        releases.into_iter().try_for_each(|request| self.act(server, request))
    }

    fn is_orphan(&self, server: usize, workload: &Meta) -> bool {
        workload.controller().is_some_and(|owner| {
            let job = self.servers[server].get(JOB, &Key::new(&workload.namespace, &owner.name));
            job.is_none_or(|job| job.meta().uid != owner.uid || job.meta().is_deleting())
        })
    }

    fn write_status(&mut self, server: usize, job: &Stored, status: Value) -> Verdict {
        self.act(
            server,
            Request::new(JOB, job.meta().key(), Operation::PatchStatus(json!({"status": status}))),
        )
    }

    fn act(&mut self, server: usize, request: Request) -> Verdict {
        self.perform(Actor::Kubernetes, server, request).map(drop)
    }
}

fn is_expiring(job: &Value) -> bool {
    job["spec"].get("ttlSecondsAfterFinished").is_some() && is_finished(job)
}
