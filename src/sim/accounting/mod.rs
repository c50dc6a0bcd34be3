//! Takes a job of each kind through random edits, evictions, restarts and status changes, on one cluster
//! and through the hub. `rules.rs` says what must hold throughout.
//!
//! A seed chooses the kind as well. `MKHUB_SEEDS=FIRST..END` chooses the seeds, and a single one prints
//! every write.

mod controllers;
mod fleet;
mod operators;
mod rules;
mod samples;
mod steps;

use std::panic::catch_unwind;
use std::time::Duration;

use serde_json::Value;

use self::fleet::Fleet;
use self::samples::{NAME, Sample, samples};
use super::objects::{JOB, key};
use crate::api::patch::JsonPath;
use crate::api::{Outcome, Request};
use crate::jobs::Job;

const STEPS: usize = 14;
/// Longer than any timeout or backoff.
const CALM: Duration = Duration::from_secs(400);

struct Course {
    random: fastrand::Rng,
    fleet: Fleet,
    sample: Sample,
    /// The last time that the job's operator ran, all the pods that were due were running.
    is_content: bool,
    is_deleted: bool,
    /// A pod has been given less than it is charged.
    has_shrunk_a_pod: bool,
}

impl Course {
    fn run(seed: u64, is_traced: bool) {
        let (all, mut random) = (samples(), fastrand::Rng::with_seed(seed));
        let (round, index) = (seed / all.len() as u64, seed % all.len() as u64);
        let (mut fleet, sample) = (Fleet::new(round % 2 == 1, is_traced), all[index as usize].clone());
        fleet.adds_sidecars = round / 2 % 3 == 1;
        let mut it = Self {
            random: random.fork(),
            fleet,
            sample,
            is_content: false,
            is_deleted: false,
            has_shrunk_a_pod: false,
        };
        if !it.sample.kind.shape().is_pod() {
            let outcome = it
                .fleet
                .submit(0, Request::create(it.sample.kind.resource(), key(NAME), it.sample.file.clone()));
            assert!(matches!(outcome, Outcome::Stored(_)), "{outcome:?}");
        }
        it.pass(CALM);
        it.check_at_rest();
        for _ in 0..STEPS {
            it.take_step();
            // Without a rest, the next step finds pods still terminating.
            let rests = random.bool();
            it.pass(if rests { CALM } else { Duration::from_secs(random.u64(0..15)) });
            if rests {
                it.check_at_rest();
            }
        }
        it.delete();
        it.pass(CALM);
        it.check_at_rest();
    }

    fn pass(&mut self, period: Duration) {
        let end = self.fleet.now + period;
        for _ in 0..2000 {
            self.settle();
            let next =
                [self.fleet.deadline(), self.fleet.next_pod_end(), Some(end)].into_iter().flatten().min();
            if self.fleet.now >= end {
                return;
            }
            self.fleet.now = self.fleet.now.max(next.unwrap());
        }
        panic!("a hub keeps waking");
    }

    /// The operators go first, and again at random between a hub's writes.
    fn settle(&mut self) {
        let versions = |it: &Self| it.fleet.servers.iter().map(|server| server.version).sum::<u64>();
        for _ in 0..200 {
            let (before, mut is_quiet) = (versions(self), true);
            self.run_operators();
            for server in 0..self.fleet.servers.len() {
                let mut requests = self.fleet.poll(server);
                self.random.shuffle(&mut requests);
                for request in requests {
                    is_quiet = false;
                    self.fleet.serve(server, request);
                    self.check_always();
                    if self.random.u8(0..4) == 0 {
                        self.run_operators();
                    }
                }
            }
            if is_quiet && versions(self) == before {
                return;
            }
        }
        panic!("the writes never end");
    }

    fn run_operators(&mut self) {
        self.is_content = false;
        for server in 0..self.fleet.servers.len() {
            let is_manager = server == 0 && self.is_federated();
            if let Some(job) = self.job(server).filter(|job| !job.metadata.is_deleting()) {
                // Only Kubernetes' own controllers, and whoever makes bare Pods, work on a manager.
                if !is_manager || (job.shape().is_gated() && job.resource().kind != "LeaderWorkerSet") {
                    self.is_content |= self.fleet.operate(server, &job);
                }
            }
            let urgent =
                self.fleet.servers[server].get(JOB, &key(steps::URGENT)).map(|it| it.typed::<Job>().clone());
            if let Some(urgent) = urgent.filter(|job| !job.is_federated && !job.metadata.is_deleting()) {
                self.fleet.operate(server, &urgent);
            }
            self.fleet.run_kubernetes(server);
        }
        self.check_always();
    }

    fn is_federated(&self) -> bool {
        self.fleet.servers.len() > 1
    }

    /// The job or its copy. For bare Pods it is the file that they are made from.
    fn job(&self, server: usize) -> Option<Job> {
        let kind = self.sample.kind;
        match kind.shape().is_pod() {
            true => (server == 0 && !self.is_deleted).then(|| Job::decode(kind, &self.sample.file).unwrap()),
            false => {
                Some(self.fleet.servers[server].get(kind.resource(), &key(NAME))?.typed::<Job>().clone())
            }
        }
    }
}

fn cpus(pod: &Value) -> i64 {
    pod.at("/spec/containers/0/resources/requests/cpu").as_i64().unwrap()
}

#[test]
fn each_kind_is_charged_what_runs_and_never_stalls() {
    let seeds = super::seeds(0..4 * samples().len() as u64);
    let is_traced = seeds.end - seeds.start == 1;
    let failed = seeds.filter(|seed| catch_unwind(|| Course::run(*seed, is_traced)).is_err());
    assert_eq!(Vec::from_iter(failed.take(super::MOST_FAILURES)), [0_u64; 0], "these seeds fail");
}

/// In these an elastic job is scaled down or stopped while its growth waits on its worker.
#[test]
fn the_rules_hold_in_rare_courses() {
    [2154, 2831, 3936, 5190].into_iter().for_each(|seed| Course::run(seed, false));
}
