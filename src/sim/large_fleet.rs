//! The manager's hub alone, against a fleet too large for a hub on each worker and a referee.
//! A worker admits, starts and finishes at once, and the manager's API server takes one request at a time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::objects::{self, JOB, NAMESPACE};
use super::server::{Commit, CompactServer};
use super::world::MANAGER;
use crate::api::patch::{JsonPath, label_path, to_json};
use crate::api::{FinishReason, Key, Operation, Outcome, Request, Resource, Site, Time, Workload, keys};
use crate::config::Config;
use crate::hub::{Hub, Routes};
use crate::jobs::Job;
use crate::store::{Change, Link};

/// The most that one MultiKueueConfig holds.
pub const WORKERS_PER_QUEUE: usize = 20;
const MANAGER_WRITE: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub in_the_hub: Duration,
    pub longest_step: Duration,
    /// Watch events and replies.
    pub events: u32,
    pub requests: u32,
}

pub struct LargeFleet {
    pub servers: Vec<CompactServer>,
    pub cost: Cost,
    pub now: Time,
    hub: Hub,
    sites: Vec<Site>,
    to_manager: VecDeque<Request>,
    to_workers: VecDeque<Request>,
    /// Where each job was started, and when, in that order.
    pub starts: VecDeque<(Key, usize, Time)>,
    serial: u64,
}

impl LargeFleet {
    /// `cpus` has each worker's quota. Every twenty of them serve one queue of the manager.
    pub fn new(cpus: &[i64], config: Config) -> Self {
        let workers = (1..=cpus.len()).map(|server| Site::Worker(super::calm::name(server).into()));
        let sites: Vec<_> = [Site::Local].into_iter().chain(workers).collect();
        let mut fleet = Self {
            servers: sites.iter().map(|_| CompactServer::default()).collect(),
            cost: Cost::default(),
            now: Time::default(),
            hub: Hub::new(Arc::new(config), Routes::default()),
            sites,
            to_manager: VecDeque::new(),
            to_workers: VecDeque::new(),
            starts: VecDeque::new(),
            serial: 0,
        };
        fleet.hub.lead(&[]);
        fleet.list_nothing(MANAGER);
        fleet.perform(MANAGER, objects::system_namespace());
        fleet.perform(MANAGER, Request::create(Resource::NAMESPACE, Key::global(NAMESPACE), json!({})));
        fleet.perform(MANAGER, Request::create(Resource::FLAVOR, Key::global("plain"), json!({})));
        for (queue, quotas) in cpus.chunks(WORKERS_PER_QUEUE).enumerate() {
            fleet.add_queue(queue, quotas);
        }
        fleet.pass(Duration::from_secs(15));
        fleet
    }

    pub fn submit(&mut self, queue: usize) -> Key {
        let (key, mut job) = (objects::key(&format!("job-{}", self.serial)), objects::job(1, false));
        job.put(&label_path(keys::QUEUE_NAME), format!("queue-{queue}"));
        job.put("/spec/managedBy", keys::MULTIKUEUE);
        self.perform(MANAGER, Request::create(JOB, key.clone(), job));
        self.poll();
        key
    }

    pub fn complete(&mut self, job: Key, server: usize) {
        let conditions = ["SuccessCriteriaMet", "Complete"].map(|it| json!({"type": it, "status": "True"}));
        let status = json!({"active": null, "ready": 0, "succeeded": 1, "completionTime": self.now,
            "conditions": conditions});
        let copy = self.servers[server].get(JOB, &job).unwrap();
        let workload = objects::key(copy.typed::<Job>().prebuilt_workload().unwrap());
        self.perform(server, Request::new(JOB, job, Operation::PatchStatus(json!({"status": status}))));
        self.poll();
        let copy = self.servers[server].get(Resource::WORKLOAD, &workload).unwrap();
        let mut status = copy.typed::<Workload>().status.clone();
        status.conditions.set(keys::FINISHED, true, FinishReason::Succeeded.as_str(), "", 0, self.now);
        self.perform(server, Request::patch_status(Resource::WORKLOAD, copy.meta(), to_json(&status)));
        self.poll();
    }

    pub fn lose(&mut self, server: usize) {
        let link = Link::Unusable { reason: "BadKubeConfig", message: "no Secret".into() };
        self.tell(server, link);
    }

    /// Serves requests until none is left.
    pub fn settle(&mut self) {
        while self.serve() {}
    }

    pub fn pass(&mut self, period: Duration) {
        let end = self.now + period;
        while self.now < end {
            if !self.serve() {
                self.now = self.hub.deadline().map_or(end, |deadline| deadline.clamp(self.now, end));
                self.poll();
            }
        }
    }

    fn add_queue(&mut self, queue: usize, quotas: &[i64]) {
        let (name, first) = (format!("queue-{queue}"), 1 + queue * WORKERS_PER_QUEUE);
        let queues = |cpus: i64, checks: Value| {
            let mut spec = json!({"namespaceSelector": {}, "resourceGroups": objects::quota(cpus)});
            spec.put("/admissionChecksStrategy/admissionChecks", checks);
            let local = json!({"spec": {"clusterQueue": name}});
            [
                Request::create(Resource::CLUSTER_QUEUE, Key::global(&name), json!({"spec": spec})),
                Request::create(Resource::LOCAL_QUEUE, objects::key(&name), local),
            ]
        };
        let names: Vec<_> = (first..first + quotas.len()).map(super::calm::name).collect();
        for ((server, worker), cpus) in (first..).zip(&names).zip(quotas) {
            self.perform(MANAGER, objects::worker(worker));
            self.list_nothing(server);
            queues(*cpus, Value::Null).into_iter().for_each(|request| self.perform(server, request));
            self.tell(server, Link::Up);
        }
        let list = objects::worker_list(&name, &Vec::from_iter(names.iter().map(String::as_str)));
        let own = queues(quotas.iter().sum(), json!([{"name": name}]));
        for request in [list, objects::check(&name, &name)].into_iter().chain(own) {
            self.perform(MANAGER, request);
        }
    }

    fn list_nothing(&mut self, server: usize) {
        let watches =
            if server == MANAGER { self.hub.local_watches().to_vec() } else { self.hub.worker_watches() };
        for watch in watches {
            let nothing = Change::Listed { objects: Vec::new(), version: String::new() };
            self.hub.observe(&self.sites[server], watch.resource, nothing, self.now);
        }
    }

    fn tell(&mut self, server: usize, link: Link) {
        self.timed(|hub, now| hub.observe_link(&super::calm::name(server), link, now));
        self.poll();
    }

    fn serve(&mut self) -> bool {
        let Some(request) = self.to_workers.pop_front().or_else(|| self.to_manager.pop_front()) else {
            return false;
        };
        let (target, is_creation) =
            (request.target.clone(), matches!(request.operation, Operation::Create(_)));
        let server = match &target.site {
            Site::Local => MANAGER,
            Site::Worker(name) => name[1..].parse().unwrap(),
        };
        if server == MANAGER {
            self.now = self.now + MANAGER_WRITE;
        }
        let (outcome, commit) = self.commit(server, request);
        assert!(!matches!(outcome, Outcome::Refused(_)), "{target}: {outcome:?}");
        self.cost.requests += 1;
        self.cost.events += 1;
        let outcome = self.hub.reader(target.resource).read(outcome);
        self.timed(|hub, now| hub.finish(&target, outcome, now));
        self.announce(server, commit);
        self.poll();
        if is_creation && server != MANAGER {
            self.play_worker(server, target.resource, target.key);
        }
        true
    }

    /// Makes the writes that a worker's Kueue and Job controller would.
    fn play_worker(&mut self, server: usize, resource: Resource, key: Key) {
        let copy = self.servers[server].get(resource, &key).unwrap();
        let writes = if resource == Resource::WORKLOAD {
            let queue = copy.typed::<Workload>().local_queue();
            vec![Request::patch_status(resource, copy.meta(), objects::admitted(&queue.name, self.now))]
        } else {
            self.starts.push_back((key.clone(), server, self.now));
            let job = copy.typed::<Job>();
            let adoption = json!({"metadata": {"ownerReferences": [job.reference(true)]}});
            let status = json!({"status": {"active": 1, "ready": 1, "startTime": self.now}});
            let workload = objects::key(job.prebuilt_workload().unwrap());
            vec![
                Request::new(Resource::WORKLOAD, workload, Operation::Patch(adoption)),
                Request::patch(JOB, copy.meta(), json!({"spec": {"suspend": false}})),
                Request::new(JOB, key, Operation::PatchStatus(status)),
            ]
        };
        for write in writes {
            self.perform(server, write);
            self.poll();
        }
    }

    fn perform(&mut self, server: usize, request: Request) {
        let (outcome, commit) = self.commit(server, request);
        assert!(matches!(outcome, Outcome::Stored(_)), "{outcome:?}");
        self.announce(server, commit);
    }

    fn commit(&mut self, server: usize, request: Request) -> (Outcome, Option<Commit>) {
        if let Operation::List { .. } = request.operation {
            return (Outcome::Stored(json!({"items": []})), None);
        }
        self.serial += 1;
        self.servers[server].perform(request, self.serial, self.now)
    }

    fn announce(&mut self, server: usize, commit: Option<Commit>) {
        let Some(Commit { resource, new, is_deletion, .. }) = commit else { return };
        let (site, object) = (self.sites[server].clone(), new.object.clone());
        let change = if is_deletion { Change::Deleted(object) } else { Change::Updated(object) };
        self.cost.events += 1;
        self.timed(|hub, now| hub.observe(&site, resource, change, now));
    }

    fn poll(&mut self) {
        for request in self.timed(Hub::poll).requests {
            match request.target.site {
                Site::Local => self.to_manager.push_back(request),
                Site::Worker(_) => self.to_workers.push_back(request),
            }
        }
    }

    fn timed<T>(&mut self, step: impl FnOnce(&mut Hub, Time) -> T) -> T {
        let began = Instant::now();
        let result = step(&mut self.hub, self.now);
        let taken = began.elapsed();
        self.cost.in_the_hub += taken;
        self.cost.longest_step = self.cost.longest_step.max(taken);
        result
    }
}
