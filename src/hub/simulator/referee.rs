//! Holds the hubs to the guarantees, from what really happened on the servers and nodes.

use std::collections::BTreeMap;

use super::controllers::{Pod, PodState};
use super::faults::is_copy;
use super::objects::{JOB, QUEUE};
use super::rules::holds;
use super::server::{Commit, Server};
use super::world::{Actor, LOST_AFTER, MANAGER, Verdict};
use crate::api::patch::JsonPath;
use crate::api::{
    ClusterQueue, Key, Meta, MultiKueueCluster, Outcome, Resource, Time, Workload, WorkloadStatus, keys,
};

pub const HOPELESS: &str = "hopeless";
const PLACED: &str = "mkhub.dev/Placed";

#[derive(Default)]
pub struct Referee {
    pub quota: Vec<i64>,
    /// Registered names and their servers.
    pub names: Vec<(String, usize)>,
    pub seen: BTreeMap<&'static str, u64>,
    /// By the UID of the manager's job.
    jobs: BTreeMap<String, History>,
    /// From the UID of a manager's Workload to its job's.
    owners: BTreeMap<String, String>,
    /// Servers on which a dead hub's reservation landed, which its successor could not count.
    haunted: Vec<usize>,
    /// Since when each worker has not been stored as active.
    inactive_since: BTreeMap<String, Time>,
    /// For each worker, when the hub last lost its connection and whether it has it back.
    disconnected: BTreeMap<String, (Time, bool)>,
    /// Workers that have been out of contact for the whole timeout at some point.
    overdue: Vec<String>,
}

#[derive(Default)]
struct History {
    /// Every stored winner, oldest first.
    wins: Vec<Win>,
}

struct Win {
    workload: String,
    attempt: String,
    server: usize,
    /// The worker counts as lost, so its copy may overlap with the next.
    is_lost: bool,
    /// The UID of the one job copy that may run.
    copy: Option<String>,
    /// How that copy ended, if it did while it was the newest winner.
    result: Option<bool>,
    /// A person deleted the copy, and its result with it.
    is_destroyed: bool,
}

impl History {
    fn owed_result(&self) -> Option<&Win> {
        self.wins.last().filter(|win| win.result.is_some() && !win.is_destroyed)
    }
}

impl Referee {
    pub fn new(quota: Vec<i64>, names: Vec<(String, usize)>) -> Self {
        Self { quota, names, ..Self::default() }
    }

    pub fn count(&mut self, what: &'static str) {
        *self.seen.entry(what).or_default() += 1;
    }

    pub fn record_link(&mut self, name: &str, is_up: bool, now: Time) {
        self.note_outage(name, now);
        let (since, is_back) = self.disconnected.entry(name.to_owned()).or_insert((now, false));
        *since = if *is_back { now } else { *since };
        *is_back = is_up;
    }

    pub fn judge_start(&mut self, server: usize, job: &Meta, pods: &[Pod]) -> Verdict {
        if !is_copy(job) {
            return Ok(());
        }
        self.count("start");
        let Some((history, index)) = self.win_of(job) else {
            return Err("G1: a job started before its winner was stored".into());
        };
        let win = &mut history.wins[index];
        if win.server != server || *win.copy.get_or_insert_with(|| job.uid.clone()) != job.uid {
            return Err("G1: a second copy started without an eviction".into());
        }
        if win.is_lost {
            return Ok(());
        }
        let is_alive = |win: &Win| {
            pods.iter().any(|pod| Some(&pod.job.uid) == win.copy.as_ref() && pod.state != PodState::Gone)
        };
        if index + 1 < history.wins.len() {
            Err("G2: a superseded copy started".into())
        } else if history.wins[..index].iter().any(|earlier| !earlier.is_lost && is_alive(earlier)) {
            Err("G1: a job runs in two places, and neither worker is lost".into())
        } else if history.wins[..index]
            .iter()
            .any(|earlier| earlier.result.is_some() && !earlier.is_lost && !earlier.is_destroyed)
        {
            Err("G3: a finished job runs again".into())
        } else {
            Ok(())
        }
    }

    pub fn record_result(&mut self, job: &Meta, succeeded: bool) {
        if let Some((history, index)) =
            self.win_of(job).filter(|(history, index)| index + 1 == history.wins.len())
        {
            history.wins[index].result = Some(succeeded);
        }
    }

    pub fn judge(
        &mut self,
        servers: &[Server],
        server: usize,
        actor: Actor,
        is_foreign: bool,
        commit: &Commit,
        now: Time,
    ) -> Verdict {
        if is_foreign && commit.old.as_ref().is_some_and(|old| !is_copy(old.meta())) {
            return Err("G5: the hub changed someone else's object".into());
        }
        match commit.resource {
            Resource::WORKLOAD => {
                self.judge_quota(&servers[server], server, actor, commit)?;
                self.count_write(server, is_foreign, commit);
                if server == MANAGER { self.follow_workload(&servers[MANAGER], commit, now) } else { Ok(()) }
            }
            JOB if server == MANAGER => self.judge_result(commit),
            JOB if commit.new.meta().is_deleting()
                && commit.old.as_ref().is_some_and(|old| !old.meta().is_deleting()) =>
            {
                self.judge_removal(&servers[MANAGER], actor, commit.new.meta())
            }
            Resource::WORKER => {
                self.count("worker write");
                let conditions = &commit.new.typed::<MultiKueueCluster>().status.conditions;
                let is_active = !commit.is_deletion && conditions.is_true(keys::ACTIVE);
                self.note_outage(&commit.new.meta().name, now);
                match is_active {
                    true => drop(self.inactive_since.remove(&commit.new.meta().name)),
                    false => {
                        // The loss timer runs from the stored time, however late that write landed.
                        let stored = conditions.get(keys::ACTIVE).filter(|_| !commit.is_deletion);
                        let since = stored.map_or(now, |active| active.last_transition_time);
                        self.inactive_since.entry(commit.new.meta().name.clone()).or_insert(since);
                    }
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    pub fn judge_the_end(&self, servers: &[Server], is_restless: bool) -> Verdict {
        let manager = &servers[MANAGER];
        if let Some(job) = manager.all(JOB).find(|job| {
            job.meta().name != HOPELESS && !holds(&job.json, "Complete") && !holds(&job.json, "Failed")
        }) {
            return Err(format!("G4: job {} never finished", job.meta().name));
        }
        let mut unfinished = manager
            .all(Resource::WORKLOAD)
            .map(|stored| stored.typed::<Workload>())
            .filter(|workload| !workload.status.is_finished());
        let hopeless = manager.get(JOB, &super::objects::key(HOPELESS)).and_then(|_| unfinished.next());
        let says_why = |workload: &Workload| {
            workload.status.admission_checks.iter().any(|check| check.message.contains("\"b\" has no room"))
        };
        if unfinished.next().is_some() || !hopeless.is_none_or(says_why) {
            return Err("G4: a Workload is left waiting without a reason".into());
        }
        let queue = manager
            .get(Resource::CLUSTER_QUEUE, &Key::global(QUEUE))
            .map(|queue| &queue.typed::<ClusterQueue>().status);
        if queue.map(|status| (status.pending_workloads, status.reserving_workloads))
            != Some((0, i32::from(hopeless.is_some())))
        {
            return Err("G4: the queue's counts did not come back".into());
        }
        let mut left = servers[MANAGER + 1..]
            .iter()
            .flat_map(|worker| worker.all(JOB).chain(worker.all(Resource::WORKLOAD)));
        if let Some(copy) = left.find(|copy| is_copy(copy.meta()) && !copy.meta().name.contains(HOPELESS)) {
            return Err(format!("G2: copy {} is left", copy.meta().name));
        }
        if is_restless { Err("G7: a hub is still busy long after the last change".into()) } else { Ok(()) }
    }

    fn judge_quota(&mut self, held: &Server, server: usize, actor: Actor, commit: &Commit) -> Verdict {
        let had_quota = commit.old.as_ref().is_some_and(|old| old.typed::<Workload>().status.has_quota());
        if had_quota || !commit.new.typed::<Workload>().status.has_quota() {
            return Ok(());
        }
        if matches!(actor, Actor::Ghost(_)) {
            self.haunted.push(server);
        }
        let statuses = held.all(Resource::WORKLOAD).map(|workload| &workload.typed::<Workload>().status);
        let admissions =
            statuses.filter(|status| !status.is_finished()).filter_map(|status| status.admission.as_ref());
        let used: i64 = admissions
            .flat_map(|admission| &admission.pod_set_assignments)
            .map(|given| given.resource_usage["cpu"].units())
            .sum();
        match used <= self.quota[server] || self.haunted.contains(&server) {
            true => Ok(()),
            false => Err(format!("quota: [{server}] has reserved {used} of {}", self.quota[server])),
        }
    }

    fn count_write(&mut self, server: usize, is_foreign: bool, commit: &Commit) {
        let (old, new) =
            (commit.old.as_ref().map(|old| old.typed::<Workload>()), commit.new.typed::<Workload>());
        let is_new = |test: fn(&WorkloadStatus) -> bool| {
            test(&new.status) && !old.is_some_and(|old| test(&old.status))
        };
        let events = [
            ("manager's Workload write", server == MANAGER),
            ("copy", is_foreign && old.is_none()),
            ("preemption", is_new(|status| status.conditions.is_true(keys::PREEMPTED))),
            (
                "drain",
                is_new(|status| {
                    status.holding(keys::EVICTED).is_some_and(|it| it.message.contains("drained"))
                }),
            ),
            (
                "wait for a lost worker",
                is_new(|status| status.admission_checks.iter().any(|it| it.message.ends_with("never"))),
            ),
        ];
        events.into_iter().filter(|(_, has_happened)| *has_happened).for_each(|(what, _)| self.count(what));
    }

    fn follow_workload(&mut self, manager: &Server, commit: &Commit, now: Time) -> Verdict {
        let new = commit.new.typed::<Workload>();
        let (Some(old), Some(owner)) =
            (commit.old.as_ref().map(|old| old.typed::<Workload>()), new.metadata.controller())
        else {
            return Ok(());
        };
        self.owners.insert(new.metadata.uid.clone(), owner.uid.clone());
        if new.status.attempt() > old.status.attempt() {
            self.count("eviction");
        }
        let Some(record) = new.status.conditions.get(PLACED) else { return Ok(()) };
        let job =
            manager.get(JOB, &super::objects::key(&owner.name)).filter(|job| job.meta().uid == owner.uid);
        // Without a loss, `judge_start` lets no run begin beside another.
        if record.reason == "Lost" && job.is_some_and(|job| job.meta().annotation(keys::FAILOVER).is_some()) {
            return Err("G1: a job that must never fail over was given up".into());
        }
        let words: Vec<_> = record.message.split(' ').collect();
        let (attempt, name) = (words[1], words[3].trim_matches('"'));
        let wins = &mut self.jobs.entry(owner.uid.clone()).or_default().wins;
        let known = wins.iter().position(|win| win.workload == new.metadata.uid && win.attempt == attempt);
        let is_assigned_now = old.status.cluster_name.is_none() && new.status.cluster_name.is_some();
        match known {
            None => {
                let server = self
                    .names
                    .iter()
                    .find(|(known, _)| *known == name)
                    .map_or(MANAGER, |(_, server)| *server);
                let (workload, attempt) = (new.metadata.uid.clone(), attempt.to_owned());
                wins.push(Win {
                    workload,
                    attempt,
                    server,
                    is_lost: false,
                    copy: None,
                    result: None,
                    is_destroyed: false,
                });
            }
            Some(index) if is_assigned_now && index + 1 < wins.len() => {
                return Err("G2: a superseded copy won".into());
            }
            Some(index) => {
                let was_lost = std::mem::replace(&mut wins[index].is_lost, record.reason == "Lost");
                if is_assigned_now {
                    self.count("take-back");
                } else if record.reason == "Lost" && !was_lost {
                    self.count("loss");
                    return self.judge_loss(name, now);
                }
            }
        }
        Ok(())
    }

    /// A write that gives a worker up may land late, so any long enough outage justifies it.
    fn judge_loss(&mut self, name: &str, now: Time) -> Verdict {
        self.note_outage(name, now);
        match self.overdue.iter().any(|overdue| overdue == name) {
            true => Ok(()),
            false => Err(format!("G1: {name} was given up before workerLostTimeout")),
        }
    }

    fn note_outage(&mut self, name: &str, now: Time) {
        let unconnected = self.disconnected.get(name).filter(|(_, is_back)| !is_back).map(|(since, _)| since);
        // Stored times are cut to whole seconds.
        if unconnected
            .into_iter()
            .chain(self.inactive_since.get(name))
            .any(|since| now.since(*since).as_secs() + 1 >= LOST_AFTER.as_secs())
        {
            self.overdue.push(name.to_owned());
        }
    }

    fn judge_result(&mut self, commit: &Commit) -> Verdict {
        let ending =
            |job: &serde_json::Value| ["Complete", "Failed"].into_iter().find(|ending| holds(job, ending));
        let Some(shown) = ending(&commit.new.json)
            .filter(|_| commit.old.as_ref().is_some_and(|old| ending(&old.json).is_none()))
        else {
            return Ok(());
        };
        self.count("result");
        let conditions = commit.new.json.items("/status/conditions");
        let copy =
            conditions.iter().find(|entry| entry["type"] == shown).and_then(|entry| entry.text("/message"));
        let mut wins = self.jobs.get(&commit.new.meta().uid).into_iter().flat_map(|history| &history.wins);
        match wins.any(|win| win.copy.as_deref() == copy && win.result == Some(shown == "Complete")) {
            true => Ok(()),
            false => Err(format!("G2: the manager shows {shown}, which no winner reached in its turn")),
        }
    }

    fn judge_removal(&mut self, manager: &Server, actor: Actor, copy: &Meta) -> Verdict {
        let owner = copy.annotation(keys::STAMP_UID).and_then(|uid| self.owners.get(uid)).cloned();
        let Some((history, index)) = self.win_of(copy) else { return Ok(()) };
        history.wins[index].is_destroyed |= actor == Actor::Person;
        let job = manager.get(JOB, &copy.key()).filter(|job| Some(&job.meta().uid) == owner.as_ref());
        let is_unreported =
            job.is_some_and(|job| !holds(&job.json, "Complete") && !holds(&job.json, "Failed"));
        // Deleting the Workload of a job whose worker is lost gives up the only record of that run.
        let has_record = manager
            .all(Resource::WORKLOAD)
            .any(|workload| Some(workload.meta().uid.as_str()) == copy.annotation(keys::STAMP_UID));
        match history
            .owed_result()
            .is_some_and(|win| win.copy.as_ref() == Some(&copy.uid) && (has_record || !win.is_lost))
            && is_unreported
        {
            true => Err("G3: a result was deleted before the manager held it".into()),
            false => Ok(()),
        }
    }

    fn win_of(&mut self, copy: &Meta) -> Option<(&mut History, usize)> {
        let (workload, attempt) = (copy.annotation(keys::STAMP_UID)?, copy.annotation(keys::STAMP_ATTEMPT)?);
        let history = self.jobs.get_mut(self.owners.get(workload)?)?;
        let index = history.wins.iter().position(|win| win.workload == workload && win.attempt == attempt)?;
        Some((history, index))
    }
}

/// One line on what a request left behind.
pub fn describe(outcome: &Outcome) -> String {
    let Outcome::Stored(json) = outcome else { return format!("{outcome:?}") };
    let pair = |entry: &serde_json::Value, first, second| {
        format!("{}:{}", entry.text(first).unwrap_or_default(), entry.text(second).unwrap_or_default())
    };
    let conditions = json
        .items("/status/conditions")
        .iter()
        .filter(|entry| entry["status"] == "True" || entry["type"] == PLACED);
    let fields = [
        "/metadata/uid",
        "/metadata/deletionTimestamp",
        "/metadata/annotations/mkhub.dev~1attempt",
        "/spec/suspend",
        "/status/active",
        "/status/clusterName",
        "/status/nominatedClusterNames",
    ];
    let fields = fields
        .iter()
        .filter(|path| !json.at(path).is_null())
        .map(|path| format!("{}={}", path.rsplit(['/', '1']).next().unwrap_or(path), json.at(path)));
    let checks = json.items("/status/admissionChecks").iter().map(|check| pair(check, "/state", "/message"));
    fields
        .chain(conditions.map(|entry| pair(entry, "/type", "/reason")))
        .chain(checks)
        .collect::<Vec<_>>()
        .join(" ")
}
