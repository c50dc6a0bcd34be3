//! Who was preempted, where and for whom, as the API servers recorded it.

use std::collections::BTreeMap;

use super::controllers::Pod;
use super::world::{MANAGER, World};
use crate::api::{Key, Resource, Workload, keys};

/// A Workload gained the condition `Preempted`, on the manager or on a worker.
pub struct Eviction {
    time: u64,
    victim: String,
    /// The job that the condition names.
    preemptor: String,
    /// The worker that evicted the victim, or on which the manager's victim ran, if it did.
    worker: Option<usize>,
    pub was_running: bool,
    pub is_on_manager: bool,
}

impl Eviction {
    /// Whether the victim left a worker, and the preemptor's next run, or the one that it was already in,
    /// was elsewhere. A victim that ran nowhere yet held only the manager's quota, and does not count.
    pub fn freed_nothing(&self, pods: &[Pod]) -> bool {
        self.worker.is_some_and(|worker| self.next_run(pods).is_none_or(|run| run.server != worker))
    }

    /// Whether the preemptor was preempted in turn before it could start, by a job that then ran in its place.
    pub fn was_passed_on(&self, evictions: &[Self], pods: &[Pod]) -> bool {
        let wait = self.time..self.next_run(pods).map_or(u64::MAX, |run| run.span.start);
        let mut later = evictions.iter().filter(|it| it.victim == self.preemptor && wait.contains(&it.time));
        later.any(|it| it.next_run(pods).is_some_and(|run| Some(run.server) == self.worker))
    }

    fn next_run<'p>(&self, pods: &'p [Pod]) -> Option<&'p Pod> {
        pods.iter().find(|pod| pod.job.name == self.preemptor && pod.span.end > self.time)
    }
}

impl World {
    /// As `pass`, but looks after every step, because a preempted copy may be deleted in the next.
    /// `home` is the server to which the jobs are submitted.
    pub fn pass_noting_evictions(&mut self, home: usize, millis: u64) -> Vec<Eviction> {
        let end = self.elapsed() + millis;
        self.at(end, |_| Ok(()));
        let out_of_steps = self.run_until(end, 0);
        // By UID, as a preemptor's copy may be gone by the time that its victim is marked.
        let (mut copies, mut evictions) = (BTreeMap::new(), Vec::new());
        loop {
            let versions = Vec::from_iter(self.servers.iter().map(|server| server.version));
            let (copied, preempted) = (self.seen("copy"), self.seen("preemption"));
            let result = self.run_until(end + 1, 1);
            if result != out_of_steps {
                result.unwrap();
                return evictions;
            }
            if self.seen("copy") > copied {
                let copy = &self.last_written(&versions).1.metadata;
                copies.insert(copy.uid.clone(), copy.key());
            }
            if self.seen("preemption") > preempted {
                let (server, victim) = self.last_written(&versions);
                evictions.push(self.eviction(home, server, victim, &copies));
            }
        }
    }

    /// A hub's request is a step of its own, so only one object has changed since `versions`.
    fn last_written(&self, versions: &[u64]) -> (usize, &Workload) {
        let server = self.servers.iter().zip(versions).position(|(it, was)| it.version != *was).unwrap();
        let version = self.servers[server].version.to_string();
        let mut workloads = self.servers[server].all(Resource::WORKLOAD);
        (server, workloads.find(|it| it.meta().resource_version == version).unwrap().typed())
    }

    fn eviction(
        &self,
        home: usize,
        server: usize,
        victim: &Workload,
        copies: &BTreeMap<String, Key>,
    ) -> Eviction {
        let home = &self.servers[home];
        let job_of = |workload: &Key| {
            let original = home.get(Resource::WORKLOAD, workload).unwrap();
            original.meta().controller().unwrap().name.clone()
        };
        let message = &victim.status.holding(keys::PREEMPTED).unwrap().message;
        let uid = message.split_once("(UID: ").and_then(|(_, rest)| rest.split(',').next()).unwrap();
        let original = || home.all(Resource::WORKLOAD).find(|it| it.meta().uid == uid);
        let preemptor = copies.get(uid).cloned().or_else(|| Some(original()?.meta().key()));
        let victim = job_of(&victim.metadata.key());
        let pods = self.running(&victim);
        let worker = match server {
            // Its `clusterName` is cleared by the same write.
            MANAGER => pods.first().copied(),
            worker => Some(worker),
        };
        Eviction {
            time: self.elapsed(),
            victim,
            preemptor: job_of(&preemptor.unwrap_or_else(|| panic!("an unknown preemptor: {message}"))),
            worker,
            was_running: worker.is_some_and(|worker| pods.contains(&worker)),
            is_on_manager: server == MANAGER,
        }
    }
}
