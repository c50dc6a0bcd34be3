//! The clock, the clusters and everything that is going to happen.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use super::controllers::Pod;
use super::network::Node;
use super::objects::{self, JOB};
use super::referee::Referee;
use super::server::Server;
use crate::api::patch::JsonPath;
use crate::api::{Key, Operation, Outcome, Request, Resource, Time, keys};

pub const MANAGER: usize = 0;
pub const WORKERS: [usize; 2] = [1, 2];
/// Registered names and their servers. The last two are mistakes that some seeds make.
pub const NAMES: [(&str, usize); 4] = [("a", 1), ("b", 2), ("a-again", 1), ("self", MANAGER)];
pub const LOST_AFTER: Duration = Duration::from_secs(10);
/// All times are in milliseconds. Faults begin before this.
pub const STORM_END: u64 = 30_000;
/// Long enough for the longest backoff, several times over.
const DEADLINE: u64 = 3_000_000;
const MOST_STEPS: u64 = 50_000;

pub type Verdict = Result<(), String>;
type Step = Box<dyn FnOnce(&mut World) -> Verdict>;

/// Who makes a request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Actor {
    Hub(usize),
    /// A request of a hub that has been killed since.
    Ghost(usize),
    Kubernetes,
    Person,
}

pub struct World {
    pub random: fastrand::Rng,
    pub servers: [Server; 3],
    pub nodes: [Node; 3],
    pub pods: Vec<Pod>,
    pub referee: Referee,
    elapsed: u64,
    steps: BTreeMap<(u64, u64), Step>,
    serial: u64,
    is_traced: bool,
}

impl World {
    pub fn new(seed: u64, is_traced: bool) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let referee = Referee::new([random.i64(1..4), random.i64(1..3), random.i64(1..3)]);
        let (servers, nodes, pods, steps) = Default::default();
        Self { random, servers, nodes, pods, referee, elapsed: 0, steps, serial: 0, is_traced }
    }

    /// Returns how often each notable thing happened.
    pub fn run(mut self) -> Result<BTreeMap<&'static str, u64>, String> {
        self.set_up()?;
        self.plan_faults();
        for count in 0..MOST_STEPS {
            let wake = (0..self.nodes.len())
                .filter_map(|node| Some((self.offset(self.nodes[node].deadline()?), node)))
                .min();
            let next = self.steps.first_key_value().map(|((time, _), _)| *time);
            match (wake, next) {
                (Some((time, node)), _) if time < DEADLINE && next.is_none_or(|next| time < next) => {
                    self.elapsed = self.elapsed.max(time);
                    self.poll(node);
                }
                (_, Some(time)) if time < DEADLINE => {
                    self.elapsed = time;
                    self.steps.pop_first().map_or(Ok(()), |(_, step)| step(&mut self))?;
                }
                _ => {
                    self.referee.judge_the_end(&self.servers, self.elapsed >= DEADLINE * 3 / 4)?;
                    self.referee.seen.insert("step", count);
                    return Ok(self.referee.seen);
                }
            }
        }
        Err("G7: it never settles".into())
    }

    pub fn now(&self) -> Time {
        Time::default() + Duration::from_millis(self.elapsed)
    }

    pub fn elapsed(&self) -> u64 {
        self.elapsed
    }

    pub fn is_stormy(&self) -> bool {
        self.elapsed < STORM_END
    }

    pub fn after(&mut self, delay: Range<u64>, step: impl FnOnce(&mut Self) -> Verdict + 'static) {
        let time = self.elapsed + self.random.u64(delay);
        self.at(time, step);
    }

    pub fn at(&mut self, time: u64, step: impl FnOnce(&mut Self) -> Verdict + 'static) {
        self.serial += 1;
        self.steps.insert((time, self.serial), Box::new(step));
    }

    pub fn one_in(&mut self, odds: u32) -> bool {
        self.random.u32(0..odds) == 0
    }

    pub fn trace(&self, line: impl FnOnce() -> String) {
        if self.is_traced {
            println!("{:>9.3}  {}", self.elapsed as f64 / 1000.0, line());
        }
    }

    /// Applies a request to a server, and sets going all that follows from it.
    pub fn perform(&mut self, actor: Actor, server: usize, request: Request) -> Result<Outcome, String> {
        let (resource, key, verb, now) =
            (request.target.resource, request.target.key, request.operation.verb(), self.now());
        let is_foreign = matches!(actor, Actor::Hub(MANAGER) | Actor::Ghost(MANAGER))
            && request.target.site != crate::api::Site::Local;
        if is_foreign
            && matches!(request.operation, Operation::Create(_))
            && self.servers[server].refused.contains(&resource)
        {
            self.trace(|| format!("[{server}] refuses to create {resource:?} {}", key.name));
            return Ok(Outcome::Refused("a policy forbids it".into()));
        }
        self.serial += 1;
        let (outcome, commit) =
            self.servers[server].perform(resource, &key, request.operation, self.serial, now);
        self.trace(|| {
            format!(
                "[{server}] {actor:?}: {verb} {resource:?} {} => {}",
                key.name,
                super::referee::describe(&outcome)
            )
        });
        if let Outcome::Refused(rule) = &outcome {
            return Err(format!("{actor:?} broke a rule of {resource:?} {key}: {rule}"));
        }
        if let Some(commit) = commit {
            self.referee.judge(&self.servers, server, actor, is_foreign, &commit, now)?;
            self.announce(server, &commit);
            self.wake_controllers(server, &commit);
        }
        Ok(outcome)
    }

    pub fn by_hand(&mut self, server: usize, request: Request) -> Verdict {
        self.perform(Actor::Person, server, request).map(drop)
    }

    pub fn patch(&mut self, server: usize, resource: Resource, key: Key, body: serde_json::Value) -> Verdict {
        self.by_hand(server, Request::new(resource, key, Operation::Patch(body)))
    }

    pub fn submit(&mut self, name: &str, cpus: i64) -> Verdict {
        let mut job = objects::job(cpus, self.one_in(4));
        job.put("/spec/managedBy", keys::MULTIKUEUE);
        job.put("/spec/completions", self.random.i32(1..3));
        job.put("/spec/ttlSecondsAfterFinished", self.one_in(4).then_some(0));
        self.by_hand(MANAGER, Request::create(JOB, objects::key(name), job))
    }

    fn set_up(&mut self) -> Verdict {
        for server in 0..self.servers.len() {
            for request in objects::queues(self.referee.quota[server], server == MANAGER) {
                self.by_hand(server, request)?;
            }
        }
        let mut names = vec!["a", "b"];
        names.extend(NAMES[2..].iter().map(|(name, _)| *name).filter(|_| self.one_in(10)));
        self.random.shuffle(&mut names);
        let lists =
            [objects::worker_list("all", &names), objects::worker_list("few", &["b"]), objects::check()];
        for request in names.iter().map(|name| objects::worker(name)).chain(lists) {
            self.by_hand(MANAGER, request)?;
        }
        (0..self.nodes.len()).for_each(|node| self.start_hub(node));
        for name in ["one", "two", "three"].into_iter().take([1, 1, 2, 3][self.random.usize(..4)]) {
            self.after(0..STORM_END / 4, move |world| world.submit(name, 1));
        }
        // Such a job fits the manager and no worker. It must say so, and then stay silent.
        if self.referee.quota[MANAGER] == 3 && self.one_in(4) {
            self.at(DEADLINE / 5, |world| world.submit(super::referee::HOPELESS, 3));
        }
        Ok(())
    }

    fn offset(&self, time: Time) -> u64 {
        time.since(Time::default()).as_nanos().div_ceil(1_000_000) as u64
    }
}
