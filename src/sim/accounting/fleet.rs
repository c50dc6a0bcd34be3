//! API servers with mkhub's webhooks, each with a hub that hears of every write at once.

use std::rc::Rc;
use std::sync::Arc;

use serde_json::{Value, json};

use super::samples;
use crate::api::patch::{JsonPath, annotation_path, label_path};
use crate::api::{Key, Meta, Operation, Outcome, Request, Resource, Site, Time, Workload, keys};
use crate::config::Config;
use crate::hub::Hub;
use crate::jobs::{self, Job, KINDS, template};
use crate::queueing::webhooks;
use crate::sim::objects::{self, CHECK, NAMESPACE};
use crate::sim::server::{Commit, Server, Stored};
use crate::store::{Change, Link, Watch};

/// Keeps a deleted Pod until its grace period is over.
pub const KUBELET: &str = "kubelet";
pub const WORKERS: [&str; 2] = ["a", "b"];
/// Of the cluster that takes the job, and then of each worker.
pub const QUOTAS: [i64; 3] = [8, 7, 9];

pub struct Fleet {
    pub servers: Vec<Server>,
    pub now: Time,
    pub is_traced: bool,
    /// A webhook adds a container of one CPU to the pods of the sample, in the clusters that run pods.
    pub adds_sidecars: bool,
    hubs: Vec<Hub>,
    config: Arc<Config>,
    serial: u64,
}

impl Fleet {
    pub fn new(is_federated: bool, is_traced: bool) -> Self {
        let document = json!({"apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration",
            "integrations": {"frameworks": jobs::frameworks()},
            "waitForPodsReady": {"timeout": "90s", "recoveryTimeout": "60s"}});
        let config = Arc::new(Config::from_document(&document, &jobs::frameworks()).unwrap());
        let servers = vec![Server::default(); if is_federated { 3 } else { 1 }];
        let mut fleet = Self {
            servers,
            now: Time::default(),
            is_traced: false,
            adds_sidecars: false,
            hubs: Vec::new(),
            config,
            serial: 0,
        };
        for (server, quota) in QUOTAS.into_iter().enumerate().take(fleet.servers.len()) {
            let is_manager = is_federated && server == 0;
            let mut all = objects::queues(quota, is_manager);
            all.push(samples::runtime());
            if is_manager {
                all.extend(WORKERS.map(objects::worker));
                all.extend([objects::worker_list("all", &WORKERS), objects::check(CHECK, "all")]);
            }
            all.into_iter().for_each(|request| drop(fleet.store(server, request)));
        }
        (0..fleet.servers.len()).for_each(|server| fleet.restart(server));
        Self { is_traced, ..fleet }
    }

    pub fn restart(&mut self, server: usize) {
        let mut hub = Hub::new(self.config.clone(), Arc::default());
        for (site, watched, watches) in self.watched_by(server, &hub) {
            for watch in watches {
                let held = self.servers[watched].all(stored_as(watch.resource));
                let objects =
                    held.filter(|it| selects(&watch, it.meta())).map(|it| it.object.clone()).collect();
                let version = self.servers[watched].version.to_string();
                hub.observe(&site, watch.resource, Change::Listed { objects, version }, self.now);
            }
            if let Site::Worker(name) = site {
                hub.observe_link(&name, Link::Up, self.now);
            }
        }
        hub.lead(&[]);
        match self.hubs.get_mut(server) {
            Some(earlier) => *earlier = hub,
            None => self.hubs.push(hub),
        }
    }

    pub fn deadline(&self) -> Option<Time> {
        self.hubs.iter().filter_map(Hub::deadline).min()
    }

    pub fn poll(&mut self, server: usize) -> Vec<Request> {
        self.hubs[server].poll(self.now).requests
    }

    /// Carries out a request of the hub of `server`, whose writes to its own cluster pass no webhook.
    pub fn serve(&mut self, server: usize, request: Request) {
        let target = request.target.clone();
        let outcome = match &target.site {
            Site::Local => self.store(server, request),
            Site::Worker(name) => {
                self.submit(1 + WORKERS.iter().position(|it| **it == **name).unwrap(), request)
            }
        };
        assert!(!matches!(outcome, Outcome::Refused(_)), "hub {server}: {target}: {outcome:?}");
        let outcome = self.hubs[server].reader(target.resource).read(outcome);
        self.hubs[server].finish(&target, outcome, self.now);
    }

    /// A request that passes the webhooks.
    pub fn submit(&mut self, server: usize, mut request: Request) -> Outcome {
        match self.add_sidecar(server, &mut request).and_then(|()| self.review(server, &mut request)) {
            Ok(()) => self.store(server, request),
            Err(why) => Outcome::Refused(why),
        }
    }

    pub fn resize(&mut self, server: usize, pod: &Stored, cpus: i64) {
        let mut new = pod.json.clone();
        new.put("/spec/containers/0/resources/requests/cpu", cpus);
        let workload = self.workload(server, pod.meta().annotation(keys::POD_WORKLOAD).unwrap_or_default());
        if webhooks::validate_resize(&self.config, pod.typed(), &new, workload).is_ok() {
            self.store(server, pod.typed::<Job>().edit(&pod.json, &new));
        }
    }

    pub fn store(&mut self, server: usize, request: Request) -> Outcome {
        let (resource, key) = (stored_as(request.target.resource), request.target.key);
        if let Operation::List { labels, .. } = request.operation {
            let pods = self.all(server, Resource::POD).into_iter().filter(|it| !has_ended(it));
            let pods = pods.filter(|pod| pod.meta().label(labels).is_some());
            return Outcome::Stored(json!({"items": Vec::from_iter(pods.map(|pod| pod.json.clone()))}));
        }
        self.serial += 1;
        let told = self.is_traced.then(|| format!("{:?}", request.operation));
        let (outcome, commit) =
            self.servers[server].perform(resource, &key, request.operation, self.serial, self.now);
        if let Some(commit) = commit {
            told.iter()
                .for_each(|told| println!("  {} [{server}] {resource:?} {}: {told}", self.now, key.name));
            self.announce(server, &commit);
        }
        outcome
    }

    pub fn all(&self, server: usize, resource: Resource) -> Vec<Rc<Stored>> {
        self.servers[server].all(resource).cloned().collect()
    }

    fn workload(&self, server: usize, name: &str) -> Option<&Workload> {
        Some(self.servers[server].get(Resource::WORKLOAD, &Key::new(NAMESPACE, name))?.typed())
    }

    /// Where the real webhook waits for the charge, this one refuses the pod, and its operator tries again.
    fn add_sidecar(&mut self, server: usize, request: &mut Request) -> Result<(), String> {
        let is_due = self.adds_sidecars
            && (server > 0 || self.servers.len() == 1)
            && request.target.resource == Resource::POD
            && request.target.key.name.starts_with(samples::NAME);
        let (Operation::Create(json), true) = (&mut request.operation, is_due) else { return Ok(()) };
        json.push("/spec/containers", json!({"name": "proxy", "resources": {"requests": {"cpu": 1}}}));
        let pod = Job::decode(&jobs::Pod, json).unwrap();
        if pod.metadata.annotation(keys::CHARGED_REQUESTS).is_none() {
            return Ok(());
        }
        let workload = self.workload(server, pod.metadata.annotation(keys::POD_WORKLOAD).unwrap()).unwrap();
        let queue = self.servers[server].all(Resource::CLUSTER_QUEUE).next().map(|it| it.typed());
        let Some(added) = webhooks::awaited_charge(&self.config, &pod, workload, queue)? else {
            return Ok(());
        };
        added.record(&workload.metadata).into_iter().for_each(|write| drop(self.store(server, write)));
        Err("its sidecar is not charged yet".into())
    }

    fn review(&self, server: usize, request: &mut Request) -> Result<(), String> {
        let Some(kind) = KINDS.iter().find(|kind| kind.resource() == request.target.resource) else {
            return Ok(());
        };
        let (config, is_manager) = (&*self.config, server == 0 && self.servers.len() > 1);
        let job = |json: &Value| Job::decode(*kind, json).unwrap();
        match (&mut request.operation, self.servers[server].get(kind.resource(), &request.target.key)) {
            (Operation::Create(json), _) => {
                let new = job(json);
                if template::has_gate(json, keys::ELASTIC_JOB) {
                    json.put(&label_path(keys::ELASTIC_POD), "true");
                }
                if new.queue_name().is_some()
                    || json.text(&annotation_path(keys::SUSPENDING_PARENT)).is_some()
                {
                    webhooks::default_job(config, &new, json, None, is_manager);
                    webhooks::validate_new_job(config, &new, json)?;
                }
                if new.pod.is_some() {
                    json.push("/metadata/finalizers", KUBELET.into());
                    json.put("/status/phase", "Pending");
                }
            }
            (Operation::Patch(patch), Some(held)) if !kind.shape().is_pod() => {
                let (old, mut new) = (held.typed::<Job>(), held.json.clone());
                json_patch::merge(&mut new, patch);
                if !kind.shape().is_suspended_by_mkhub() {
                    webhooks::default_job(config, &job(&new), &mut new, None, false);
                } else if new["spec"] != held.json["spec"] {
                    let mut workloads =
                        self.servers[server].all(Resource::WORKLOAD).map(|it| it.typed::<Workload>());
                    // As in the webhook, an elastic job's templates tell which of its slices it started under.
                    let sources = kind.pod_set_sources(&held.json, &Value::Null);
                    let named = old.prebuilt_workload().or(jobs::workload_of_pods(&sources));
                    let workload = named
                        .and_then(|name| self.workload(server, name))
                        .or_else(|| workloads.find(|it| it.metadata.is_owned_by(&old.metadata.uid)));
                    webhooks::default_edit(old, &mut new, workload)?;
                }
                webhooks::validate_job_update(old, &job(&new), false)?;
                webhooks::validate_job_edit(config, old, &job(&new))?;
                *patch = crate::api::patch::merge_diff(&held.json, &new);
            }
            _ => {}
        }
        Ok(())
    }

    fn announce(&mut self, server: usize, commit: &Commit) {
        for hub in 0..self.hubs.len() {
            for (site, _, watches) in
                self.watched_by(hub, &self.hubs[hub]).into_iter().filter(|it| it.1 == server)
            {
                let is_shown = |watch: &&Watch| {
                    stored_as(watch.resource) == commit.resource && selects(watch, commit.new.meta())
                };
                for watch in watches.iter().filter(is_shown) {
                    let object = commit.new.object.clone();
                    let change =
                        if commit.is_deletion { Change::Deleted(object) } else { Change::Updated(object) };
                    self.hubs[hub].observe(&site, watch.resource, change, self.now);
                }
            }
        }
    }

    fn watched_by(&self, server: usize, hub: &Hub) -> Vec<(Site, usize, Vec<Watch>)> {
        let workers = (1..self.servers.len()).filter(|_| server == 0);
        let workers =
            workers.map(|worker| (Site::Worker(WORKERS[worker - 1].into()), worker, hub.worker_watches()));
        [(Site::Local, server, hub.local_watches().to_vec())].into_iter().chain(workers).collect()
    }
}

pub fn has_ended(pod: &Stored) -> bool {
    matches!(pod.json.text("/status/phase"), Some("Succeeded" | "Failed"))
}

fn stored_as(resource: Resource) -> Resource {
    if resource == Resource::ELASTIC_POD { Resource::POD } else { resource }
}

fn selects(watch: &Watch, meta: &Meta) -> bool {
    let selector = watch.label_selector.as_deref().and_then(|text| text.split_once('='));
    selector.is_none_or(|(name, value)| meta.label(name) == Some(value))
}
