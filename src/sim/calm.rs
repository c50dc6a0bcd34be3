//! A fleet of any size in which nothing goes wrong by itself, for questions of placement.

use serde_json::{Value, json};

use super::controllers::{PodState, RUN_TIME};
use super::objects::{self, JOB, QUEUE};
use super::world::{MANAGER, World};
use crate::api::patch::{JsonPath, annotation_path, label_path};
use crate::api::{ChoiceReason, Key, Request, Resource, WorkerChoice, Workload, keys};
use crate::config::Config;

/// Time enough for every hub to connect and every queue to show its status.
pub const WARM_UP: u64 = 15_000;
pub const SETTLING: u64 = 4_000;
pub const FOR_EVER: u64 = 100_000_000;
/// The manager's quota, which never is what a job waits for.
const AMPLE: i64 = 100_000;

/// The workers are `w1`, `w2` and so on, after their servers.
pub fn name(server: usize) -> String {
    format!("w{server}")
}

pub fn job(cpus: i64, class: Option<&str>, run_time: u64) -> Value {
    let mut job = objects::job(cpus, false);
    job.put(&label_path(keys::PRIORITY_CLASS), class);
    job.put(&annotation_path(RUN_TIME), run_time.to_string());
    job
}

pub fn with(annotation: &str, value: &str, mut job: Value) -> Value {
    job.put(&annotation_path(annotation), value);
    job
}

/// A selector that lets only the worker on this server through.
pub fn only(server: usize) -> String {
    format!("{}={}", keys::NAME_LABEL, name(server))
}

impl World {
    /// `prepare` runs before the hubs start.
    pub fn calm(seed: u64, cpus: &[i64], config: Config, prepare: impl FnOnce(&mut Self)) -> Self {
        let names: Vec<_> = (1..=cpus.len()).map(name).collect();
        let mut world =
            Self::empty(seed, [&[AMPLE], cpus].concat(), names.iter().cloned().zip(1..).collect());
        world.referee.config = config;
        (0..world.servers.len()).for_each(|server| world.create_queues(server).unwrap());
        world.register(MANAGER, &Vec::from_iter(names.iter().map(String::as_str))).unwrap();
        prepare(&mut world);
        (0..world.nodes.len()).for_each(|node| world.start_hub(node));
        world.pass(WARM_UP);
        world
    }

    pub fn pass(&mut self, millis: u64) {
        let end = self.elapsed() + millis;
        self.at(end, |_| Ok(()));
        self.run_until(end + 1, u64::MAX).unwrap();
    }

    /// On a worker, it is one of that cluster's own jobs.
    pub fn send_in(&mut self, server: usize, name: &str, mut job: Value) {
        job.put("/spec/managedBy", (server == MANAGER).then_some(keys::MULTIKUEUE));
        self.by_hand(server, Request::create(JOB, objects::key(name), job)).unwrap();
    }

    /// Sends a job to the manager, and lets the fleet settle.
    pub fn hand_in(&mut self, name: &str, job: Value) {
        self.send_in(MANAGER, name, job);
        self.pass(SETTLING);
    }

    /// Deletes one of the manager's jobs, and lets the fleet settle.
    pub fn cancel(&mut self, name: &str) {
        let job = self.servers[MANAGER].get(JOB, &objects::key(name)).unwrap().clone();
        self.by_hand(MANAGER, Request::delete(JOB, job.meta())).unwrap();
        self.pass(SETTLING);
    }

    pub fn edit(&mut self, server: usize, resource: Resource, name: &str, patch: Value) {
        self.patch(server, resource, Key::global(name), patch).unwrap();
    }

    pub fn set_cpus(&mut self, server: usize, cpus: i64) {
        self.referee.quota[server] = self.referee.quota[server].max(cpus);
        self.edit(
            server,
            Resource::CLUSTER_QUEUE,
            QUEUE,
            json!({"spec": {"resourceGroups": objects::quota(cpus)}}),
        );
    }

    /// The servers on which the job has a running pod.
    pub fn running(&self, job: &str) -> Vec<usize> {
        let pods = self.pods.iter().filter(|pod| pod.job.name == job && pod.state == PodState::Running);
        pods.map(|pod| pod.server).collect()
    }

    pub fn workload(&self, job: &str) -> &Workload {
        let mut all = self.servers[MANAGER].all(Resource::WORKLOAD).map(|stored| stored.typed::<Workload>());
        all.find(|workload| workload.metadata.controller().is_some_and(|owner| owner.name == job)).unwrap()
    }

    pub fn choice(&self, job: &str) -> (ChoiceReason, Option<usize>) {
        let choice = WorkerChoice::of(&self.workload(job).status).unwrap();
        (choice.reason, choice.preference)
    }

    pub fn message(&self, job: &str) -> &str {
        &self.workload(job).status.admission_checks[0].message
    }

    pub fn seen(&self, what: &str) -> u64 {
        self.referee.seen.get(what).copied().unwrap_or(0)
    }
}
