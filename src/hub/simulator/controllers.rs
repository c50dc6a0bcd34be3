//! Kubernetes' own part: the Job controller, the garbage collector, and pods that take time to stop.

use std::ops::Range;
use std::rc::Rc;

use serde_json::{Value, json};

use super::objects::JOB;
use super::rules::holds;
use super::server::{Commit, FOREGROUND, Stored};
use super::world::{Actor, Verdict, World};
use crate::api::patch::JsonPath;
use crate::api::{Key, Meta, Operation, Request, Resource};

/// On a job: how many milliseconds its pod runs, if that is not left to chance.
pub const RUN_TIME: &str = "run-time";

pub struct Pod {
    pub server: usize,
    pub job: Meta,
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
            if commit.is_deletion {
                // Nobody can wait for the pods of a job that was deleted in the background.
                self.pods
                    .iter_mut()
                    .filter(|pod| pod.job.uid == meta.uid)
                    .for_each(|pod| pod.state = PodState::Gone);
            }
            self.after(1..100, move |world| world.sync_job(server, &key));
        }
        if meta.is_deleting() || (commit.resource == Resource::WORKLOAD && self.is_orphan(server, meta)) {
            self.after(1..300, move |world| world.collect_garbage(server));
        }
    }

    fn sync_job(&mut self, server: usize, key: &Key) -> Verdict {
        let Some(job) = self.servers[server].get(JOB, key).cloned() else { return Ok(()) };
        let is_finished = holds(&job.json, "Complete") || holds(&job.json, "Failed");
        if is_expiring(&job.json) {
            return self.act(server, Request::delete(JOB, job.meta()));
        }
        if is_finished || self.servers[server].is_stuck || job.json["spec"].get("managedBy").is_some() {
            return Ok(());
        }
        let is_wanted = job.json["spec"]["suspend"] == false && !job.meta().is_deleting();
        let running =
            self.pods.iter().position(|pod| pod.job.uid == job.meta().uid && pod.state == PodState::Running);
        match running {
            None if is_wanted => self.start_pod(server, &job),
            Some(pod) if !is_wanted => {
                (self.pods[pod].state, self.pods[pod].span.end) = (PodState::Terminating, self.elapsed());
                self.after(0..2_000, move |world| {
                    world.pods[pod].state = PodState::Gone;
                    world.collect_garbage(server)
                });
                // A killed pod can push a job that is being deleted over its backoff limit.
                let status = if job.meta().is_deleting() && self.random.bool() {
                    self.ending(&job, false)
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
        let (pod, key) = (self.pods.len(), job.meta().key());
        let span = self.elapsed()..self.elapsed();
        self.pods.push(Pod { server, job: job.meta().clone(), state: PodState::Running, span });
        let run_time = match job.meta().annotation(RUN_TIME).and_then(|text| text.parse().ok()) {
            Some(millis) => millis..millis + 1,
            None if self.random.bool() => 10..2_000,
            None => 2_000..30_000,
        };
        self.after(run_time, move |world| world.end_pod(pod, &key));
        let start = job.json.text("/status/startTime").map_or_else(|| self.now().to_string(), str::to_owned);
        self.write_status(server, job, json!({"active": 1, "ready": 1, "startTime": start}))
    }

    fn end_pod(&mut self, pod: usize, key: &Key) -> Verdict {
        let server = self.pods[pod].server;
        let job =
            self.servers[server].get(JOB, key).filter(|_| self.pods[pod].state == PodState::Running).cloned();
        let Some(job) = job.filter(|job| !job.meta().is_deleting()) else { return Ok(()) };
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
        self.referee.record_result(job.meta(), !has_failed);
        let mut status = self.ending(&job, !has_failed);
        status.put("/succeeded", if has_failed { done - 1 } else { done });
        self.write_status(server, &job, status)
    }

    /// The message names the copy, so that the referee can tell whose result the manager shows.
    fn ending(&self, job: &Stored, succeeded: bool) -> Value {
        let (types, now) = (
            if succeeded { ["SuccessCriteriaMet", "Complete"] } else { ["FailureTarget", "Failed"] },
            self.now(),
        );
        let conditions =
            types.map(|type_| json!({"type": type_, "status": "True", "message": job.meta().uid}));
        let start = job.json.text("/status/startTime").map_or_else(|| now.to_string(), str::to_owned);
        json!({"active": null, "ready": 0, "failed": i32::from(!succeeded), "startTime": start,
            "completionTime": succeeded.then_some(now), "conditions": conditions})
    }

    fn collect_garbage(&mut self, server: usize) -> Verdict {
        let workloads = self.servers[server].all(Resource::WORKLOAD);
        let orphans: Vec<_> =
            workloads.filter(|workload| self.is_orphan(server, workload.meta())).cloned().collect();
        for orphan in orphans.iter().filter(|orphan| !orphan.meta().is_deleting()) {
            self.act(server, Request::delete(Resource::WORKLOAD, orphan.meta()))?;
        }
        let has_dependents = |job: &Meta| {
            let mut workloads = self.servers[server].all(Resource::WORKLOAD);
            self.pods.iter().any(|pod| pod.job.uid == job.uid && pod.state != PodState::Gone)
                || workloads
                    .any(|workload| workload.meta().controller().is_some_and(|owner| owner.uid == job.uid))
        };
        let waiting =
            self.servers[server].all(JOB).map(|job| job.meta()).filter(|job| job.has_finalizer(FOREGROUND));
        let done: Vec<_> = waiting.filter(|job| !has_dependents(job)).map(Meta::key).collect();
        let release =
            |key| Request::new(JOB, key, Operation::Patch(json!({"metadata": {"finalizers": null}})));
        done.into_iter().try_for_each(|key| self.act(server, release(key)))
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
    job["spec"].get("ttlSecondsAfterFinished").is_some() && (holds(job, "Complete") || holds(job, "Failed"))
}
