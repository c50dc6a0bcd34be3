//! The clock, the clusters and everything that is going to happen.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use serde_json::{Value, json};

use super::controllers::Pod;
use super::network::Node;
use super::objects::{self, JOB};
use super::referee::{Referee, Write};
use super::server::Server;
use crate::api::patch::{JsonPath, annotation_path};
use crate::api::{Intent, Key, Operation, Outcome, Request, Resource, Site, Time, keys};

pub const MANAGER: usize = 0;
pub const WORKERS: [usize; 2] = [1, 2];
/// Registered names and their servers. The last two are mistakes that some seeds make.
pub const NAMES: [(&str, usize); 4] = [("a", 1), ("b", 2), ("a-again", 1), ("self", MANAGER)];
const LOST_AFTER: Duration = Duration::from_secs(10);
/// Faults begin before this time, during the "storm". All times are in milliseconds.
pub const STORM_END: u64 = 30_000;
/// Long enough for the longest backoff, several times over.
const DEADLINE: u64 = 3_000_000;
const MOST_STEPS: u64 = 50_000;

/// An error describes a broken guarantee, and fails the seed.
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

/// One simulation. A cluster has the same index in `servers` and `nodes`.
pub struct World {
    pub random: fastrand::Rng,
    pub servers: Vec<Server>,
    pub nodes: Vec<Node>,
    pub pods: Vec<Pod>,
    pub referee: Referee,
    /// Whether each start of a hub draws its dispatcher.
    pub draws_dispatchers: bool,
    /// Draws from only this many of `FAULTS`, to repeat a seed from before the rest were added.
    pub first_faults: Option<usize>,
    pub has_backup: bool,
    elapsed: u64,
    steps: BTreeMap<(u64, u64), Step>,
    serial: u64,
    is_traced: bool,
}

impl World {
    pub fn new(seed: u64, is_traced: bool) -> Self {
        let names = NAMES.map(|(name, server)| (name.to_owned(), server));
        let mut world =
            Self { is_traced, draws_dispatchers: true, ..Self::empty(seed, vec![0; 3], names.into()) };
        let settings = &mut world.referee.config.multi_kueue;
        (settings.worker_lost_timeout, settings.gc_interval) = (LOST_AFTER, Some(LOST_AFTER / 3));
        settings.fails_over = world.random.bool();
        let periods = [Duration::ZERO, Duration::from_secs(40), settings.keep_finished_copies];
        settings.keep_finished_copies = periods[world.random.usize(..periods.len())];
        if is_traced {
            println!("{settings:?}");
        }
        world.referee.quota = [1..4, 1..3, 1..3].map(|cpus| world.random.i64(cpus)).into();
        world
    }

    /// `quota` has an entry for each server, and `names` leads to them.
    pub fn empty(seed: u64, quota: Vec<i64>, names: Vec<(String, usize)>) -> Self {
        let mut world = Self {
            random: fastrand::Rng::with_seed(seed),
            servers: quota.iter().map(|_| Server::default()).collect(),
            nodes: quota.iter().map(|_| Node::default()).collect(),
            pods: Vec::new(),
            referee: Referee::new(quota),
            draws_dispatchers: false,
            first_faults: None,
            has_backup: false,
            elapsed: 0,
            steps: BTreeMap::new(),
            serial: 0,
            is_traced: std::env::var_os("MKHUB_TRACE").is_some(),
        };
        world.servers[MANAGER].is_manager = true;
        world.nodes[MANAGER].secrets = names;
        world
    }

    /// Returns how often each notable thing happened.
    pub fn run(mut self) -> Result<BTreeMap<&'static str, u64>, String> {
        self.set_up()?;
        self.plan_faults();
        self.plan_rounds();
        let count = self.run_until(DEADLINE, MOST_STEPS)?;
        self.referee.judge_the_end(&self.servers, Time::default() + Duration::from_millis(DEADLINE))?;
        if self.elapsed >= DEADLINE * 3 / 4 {
            return Err("G7: a hub is still busy long after the last change".into());
        }
        self.referee.seen.insert("step", count);
        Ok(self.referee.seen)
    }

    /// Returns the number of steps taken.
    pub fn run_until(&mut self, end: u64, most_steps: u64) -> Result<u64, String> {
        for count in 0..most_steps {
            let wake = (0..self.nodes.len())
                .filter_map(|node| Some((self.offset(self.nodes[node].deadline()?), node)))
                .min();
            let next = self.steps.first_key_value().map(|((time, _), _)| *time);
            match (wake, next) {
                (Some((time, node)), _) if time < end && next.is_none_or(|next| time < next) => {
                    self.elapsed = self.elapsed.max(time);
                    self.poll(node);
                }
                (_, Some(time)) if time < end => {
                    self.elapsed = time;
                    self.steps.pop_first().map_or(Ok(()), |(_, step)| step(self))?;
                }
                _ => return Ok(count),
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
        let manager = match actor {
            Actor::Hub(node) | Actor::Ghost(node) if request.target.site != Site::Local => Some(node),
            _ => None,
        };
        let is_reviewed = matches!(request.operation.intent(), Intent::Create | Intent::DryRun);
        if manager.is_some() && is_reviewed && self.servers[server].refused.contains(&resource) {
            self.trace(|| format!("[{server}] refuses to create {resource:?} {}", key.name));
            return Ok(Outcome::Refused("a policy forbids it".into()));
        }
        if manager.is_some() && self.servers[server].hidden.contains(&resource) {
            return Ok(Outcome::Refused("forbidden".into()));
        }
        if manager.is_some() && self.servers[server].broken == Some(resource) {
            return Ok(Outcome::Failed("the conversion webhook is down".into()));
        }
        self.serial += 1;
        let (outcome, commit) = match request.operation {
            Operation::List { .. } => (Outcome::Stored(self.list_pods(server)), None),
            operation => self.servers[server].perform(resource, &key, operation, self.serial, now),
        };
        self.trace(|| {
            format!(
                "[{server}] {actor:?}: {verb} {resource:?} {} => {}",
                key.name,
                super::trace::describe(&outcome)
            )
        });
        if let Outcome::Refused(rule) = &outcome {
            return Err(format!("{actor:?} broke a rule of {resource:?} {key}: {rule}"));
        }
        if let Some(commit) = commit {
            let (servers, pods) = (&self.servers, &self.pods);
            self.referee.judge(&Write { servers, pods, server, actor, manager, commit: &commit, now })?;
            self.announce(server, &commit);
            self.wake_controllers(server, &commit);
        }
        Ok(outcome)
    }

    pub fn by_hand(&mut self, server: usize, request: Request) -> Verdict {
        self.perform(Actor::Person, server, request).map(drop)
    }

    pub fn patch(&mut self, server: usize, resource: Resource, key: Key, body: Value) -> Verdict {
        self.by_hand(server, Request::new(resource, key, Operation::Patch(body)))
    }

    pub fn submit(&mut self, manager: usize, name: &str, cpus: i64) -> Verdict {
        let mut job = objects::job(cpus, self.one_in(4));
        job.put("/spec/managedBy", keys::MULTIKUEUE);
        job.put("/spec/completions", self.random.i32(1..3));
        job.put("/spec/ttlSecondsAfterFinished", self.one_in(4).then_some(0));
        job.put(&annotation_path(keys::FAILOVER), self.draw_failover());
        self.by_hand(manager, Request::create(JOB, objects::key(name), job))
    }

    pub fn create_queues(&mut self, server: usize) -> Verdict {
        let queues = objects::queues(self.referee.quota[server], self.servers[server].is_manager);
        queues.into_iter().try_for_each(|request| self.by_hand(server, request))
    }

    pub fn register(&mut self, manager: usize, names: &[&str]) -> Verdict {
        let lists = [objects::worker_list("all", names), objects::check(objects::CHECK, "all")];
        let mut requests = names.iter().map(|name| objects::worker(name)).chain(lists);
        requests.try_for_each(|request| self.by_hand(manager, request))
    }

    /// Adds a cluster mid-run, so that other seeds do not pay for it, and returns its server.
    pub fn add_cluster(&mut self, is_manager: bool) -> Result<usize, String> {
        let server = self.servers.len();
        self.servers.push(Server::default());
        self.servers[server].is_manager = is_manager;
        self.nodes.push(Node::default());
        self.referee.quota.push(2);
        self.create_queues(server)?;
        self.start_hub(server);
        Ok(server)
    }

    fn set_up(&mut self) -> Verdict {
        (0..self.servers.len()).try_for_each(|server| self.create_queues(server))?;
        let choice = json!({"metadata": {"annotations": {keys::FAILOVER: self.draw_failover()}}});
        self.patch(MANAGER, Resource::CLUSTER_QUEUE, Key::global(objects::QUEUE), choice)?;
        for worker in WORKERS {
            self.servers[worker].drops_gates = self.one_in(4);
            let hidden =
                [Resource::CLUSTER_QUEUE, Resource::COHORT].into_iter().filter(|_| self.one_in(6)).collect();
            self.servers[worker].hidden = hidden;
        }
        let mut names = vec!["a", "b"];
        names.extend(NAMES[2..].iter().map(|(name, _)| *name).filter(|_| self.one_in(10)));
        self.random.shuffle(&mut names);
        self.by_hand(MANAGER, objects::worker_list("few", &["b"]))?;
        self.register(MANAGER, &names)?;
        (0..self.nodes.len()).for_each(|node| self.start_hub(node));
        for name in ["one", "two", "three"].into_iter().take([1, 1, 2, 3][self.random.usize(..4)]) {
            self.after(0..STORM_END / 4, move |world| world.submit(MANAGER, name, 1));
        }
        // Such a job fits the manager and no worker. It must say so, and then stay silent.
        if self.referee.quota[MANAGER] == 3 && self.one_in(4) {
            self.at(DEADLINE / 5, |world| world.submit(MANAGER, super::referee::HOPELESS, 3));
        }
        Ok(())
    }

    fn draw_failover(&mut self) -> Option<&'static str> {
        [Some("always"), Some("never"), None, None, None][self.random.usize(..5)]
    }

    fn offset(&self, time: Time) -> u64 {
        time.since(Time::default()).as_nanos().div_ceil(1_000_000) as u64
    }
}
