//! Holds the hubs to the guarantees, from what really happened on the servers and nodes.

mod ending;
mod runs;
mod workers;

use std::collections::BTreeMap;

pub use self::ending::HOPELESS;
use self::runs::{History, Stamp};
use self::workers::Worker;
use super::controllers::Pod;
use super::faults::is_copy;
use super::objects::JOB;
use super::rules::is_finished;
use super::server::{Commit, Server};
use super::world::{Actor, Verdict};
use crate::api::Placement;
use crate::api::{Key, Resource, Time, Workload, WorkloadStatus, keys};
use crate::config::Config;

#[derive(Default)]
pub struct Referee {
    pub quota: Vec<i64>,
    /// What every start of a hub has in common.
    pub config: Config,
    /// How often each notable thing has happened, for tests to assert on.
    pub seen: BTreeMap<&'static str, u64>,
    /// By the UID of the manager's job.
    jobs: BTreeMap<String, History>,
    /// From the UID of a manager's Workload to its job's.
    owners: BTreeMap<String, String>,
    /// From the UID of a copy to the manager that made it.
    makers: BTreeMap<String, usize>,
    /// The server on which each Workload copy was made.
    offers: Vec<(Stamp, usize)>,
    /// By manager and name.
    workers: BTreeMap<(usize, String), Worker>,
    /// Servers where a killed hub's reservation landed late, or that were restored. They may exceed quota.
    may_exceed_quota: Vec<usize>,
}

/// A write, and the world just after it.
pub struct Write<'a> {
    pub servers: &'a [Server],
    pub pods: &'a [Pod],
    pub server: usize,
    pub actor: Actor,
    /// The manager whose hub made it, if it took this server for a worker.
    pub manager: Option<usize>,
    pub commit: &'a Commit,
    pub now: Time,
}

impl Referee {
    pub fn new(quota: Vec<i64>) -> Self {
        Self { quota, ..Self::default() }
    }

    pub fn count(&mut self, what: &'static str) {
        *self.seen.entry(what).or_default() += 1;
    }

    pub fn judge(&mut self, write: &Write) -> Verdict {
        self.judge_ownership(write)?;
        let is_original = write.servers[write.server].is_manager && !is_copy(write.commit.new.meta());
        match write.commit.resource {
            Resource::WORKLOAD => {
                self.judge_quota(write)?;
                self.count_write(write);
                if is_original { self.follow_workload(write) } else { self.follow_copy(write) }
            }
            JOB if is_original => self.follow_job(write),
            JOB => self.follow_copy(write),
            Resource::WORKER => {
                self.count("worker write");
                self.follow_registration(
                    write.server,
                    &write.commit.new,
                    write.commit.is_deletion,
                    write.now,
                );
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn judge_ownership(&mut self, write: &Write) -> Verdict {
        let (Some(manager), meta) = (write.manager, write.commit.new.meta()) else { return Ok(()) };
        match &write.commit.old {
            None => drop(self.makers.insert(meta.uid.clone(), manager)),
            Some(old) if !is_copy(old.meta()) => {
                return Err("G5: the hub changed someone else's object".into());
            }
            Some(_) if self.makers.get(&meta.uid).is_some_and(|maker| *maker != manager) => {
                return Err("G5: the hub changed another manager's copy".into());
            }
            Some(_) => {}
        }
        Ok(())
    }

    fn judge_quota(&mut self, write: &Write) -> Verdict {
        let Write { servers, server, actor, commit, .. } = *write;
        let had_quota = commit.old.as_ref().is_some_and(|old| old.typed::<Workload>().status.has_quota());
        if had_quota || !commit.new.typed::<Workload>().status.has_quota() {
            return Ok(());
        }
        if matches!(actor, Actor::Ghost(_)) {
            self.may_exceed_quota.push(server);
        }
        let workloads = servers[server].all(Resource::WORKLOAD).map(|stored| stored.typed::<Workload>());
        let statuses = workloads.filter(|it| !has_ended(&servers[server], it)).map(|it| &it.status);
        let admissions =
            statuses.filter(|status| !status.is_finished()).filter_map(|status| status.admission.as_ref());
        let used: i64 = admissions
            .flat_map(|admission| &admission.pod_set_assignments)
            .map(|given| given.resource_usage["cpu"].units())
            .sum();
        match used <= self.quota[server] || self.may_exceed_quota.contains(&server) {
            true => Ok(()),
            false => Err(format!("quota: [{server}] has reserved {used} of {}", self.quota[server])),
        }
    }

    fn count_write(&mut self, write: &Write) {
        let commit = write.commit;
        let (old, new) =
            (commit.old.as_ref().map(|old| old.typed::<Workload>()), commit.new.typed::<Workload>());
        let is_new = |test: fn(&WorkloadStatus) -> bool| {
            test(&new.status) && !old.is_some_and(|old| test(&old.status))
        };
        let events = [
            ("manager's Workload write", write.servers[write.server].is_manager),
            ("copy", write.manager.is_some() && old.is_none()),
            ("preemption", is_new(|status| status.conditions.is_true(keys::PREEMPTED))),
            (
                "drain",
                is_new(|status| {
                    status.holding(keys::EVICTED).is_some_and(|it| it.message.contains("drained"))
                }),
            ),
            (
                "wait for a worker",
                is_new(|status| Placement::of(status).is_some_and(|it| it.awaited().is_some())),
            ),
        ];
        events.into_iter().filter(|(_, has_happened)| *has_happened).for_each(|(what, _)| self.count(what));
    }
}

/// Whether the Workload's job has finished or gone. Its quota is then free, even if that cannot be stored.
fn has_ended(server: &Server, workload: &Workload) -> bool {
    workload.metadata.controller().is_some_and(|owner| {
        let job = server.get(JOB, &Key::new(&workload.metadata.namespace, &owner.name));
        job.is_none_or(|job| job.meta().uid != owner.uid || is_finished(&job.json))
    })
}
