//! Tests through the scheduler's public methods, and the small cluster that drives them.

mod combinations;
mod fair_sharing;
mod flavors;
mod oracle;
mod places;
mod preemption;
mod properties;
mod queueing;
mod scenario;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{NoWorkers, Pending, QueueMode, Reserved, Scheduler, Verdict};
use crate::api::{Admission, Key, Time, Workload};
use crate::config::{Config, FairSharing, PreemptionStrategy};
use crate::quota::tests::{Namespace, decode};
use crate::quota::{demand, usage};

pub const ACTIVE: QueueMode = QueueMode { active: true, federated: false, provisioned: Vec::new() };

pub fn fair_config(strategies: &[PreemptionStrategy]) -> Config {
    Config { fair_sharing: Some(FairSharing { strategies: strategies.to_vec() }), ..Config::default() }
}

/// A spec with this nominal CPU in each flavor, and the fields of `rest`.
fn with_quota(flavors: &[(&str, i64)], mut rest: Value) -> Value {
    let to_flavor = |(name, cpus): &(&str, i64)| json!({"name": name, "resources": [{"name": "cpu", "nominalQuota": cpus}]});
    let flavors: Vec<Value> = flavors.iter().map(to_flavor).collect();
    rest["resourceGroups"] = json!([{"coveredResources": ["cpu"], "flavors": flavors}]);
    rest
}

pub fn pod_set(name: &str, count: i32, requests: Value) -> Value {
    json!({"name": name, "count": count, "template": {"spec": {"containers": [{"resources": {"requests": requests}}]}}})
}

struct Job {
    pending: Pending,
    reserved: Option<(Reserved, Admission)>,
}

/// Plays the part of the controllers: it stores each verdict and reports it back.
pub struct Cluster {
    config: Config,
    pub scheduler: Scheduler,
    jobs: BTreeMap<String, Job>,
    messages: BTreeMap<String, String>,
    seconds: i64,
}

impl Cluster {
    pub fn new() -> Self {
        Self::with(Config::default())
    }

    pub fn with(config: Config) -> Self {
        let scheduler = Scheduler::new(&config);
        let mut cluster =
            Cluster { config, scheduler, jobs: BTreeMap::new(), messages: BTreeMap::new(), seconds: 0 };
        for name in ["plain", "f1", "f2"] {
            cluster.flavor(name, json!({}));
        }
        cluster
    }

    pub fn flavor(&mut self, name: &str, spec: Value) {
        self.scheduler.set_flavor(&decode(json!({"metadata": {"name": name}, "spec": spec})));
    }

    pub fn cohort(&mut self, name: &str, spec: Value) {
        self.scheduler.set_cohort(&decode(json!({"metadata": {"name": name}, "spec": spec})));
    }

    pub fn queue(&mut self, name: &str, cpus: i64, rest: Value) {
        self.queue_with(name, with_quota(&[("plain", cpus)], rest), ACTIVE);
    }

    pub fn queue_with(&mut self, name: &str, spec: Value, mode: QueueMode) {
        self.scheduler.set_cluster_queue(&decode(json!({"metadata": {"name": name}, "spec": spec})), mode);
    }

    fn tick(&mut self) -> Time {
        self.seconds += 1;
        Time::from_millis(self.seconds * 1000)
    }

    fn submit(&mut self, name: &str, queue: &str, cpus: i64, priority: i32) {
        self.submit_pods(name, queue, priority, json!([pod_set("main", 1, json!({"cpu": cpus}))]));
    }

    fn submit_pods(&mut self, name: &str, queue: &str, priority: i32, pod_sets: Value) {
        let workload = decode(json!({"spec": {"podSets": pod_sets}}));
        let has_topology = self.scheduler.flavors.values().any(|flavor| flavor.topology_name.is_some());
        let namespace = if has_topology { Namespace::with_topology() } else { Namespace::default() };
        let pending = Pending {
            key: Key::new("test", name),
            uid: name.into(),
            cluster_queue: queue.into(),
            priority,
            timestamp: self.tick(),
            demand: demand(&workload, &namespace, &self.config).unwrap(),
        };
        self.scheduler.set_pending(pending.clone());
        self.jobs.insert(name.into(), Job { pending, reserved: None });
    }

    /// Submits a Workload that must be admitted at once.
    fn start(&mut self, name: &str, queue: &str, cpus: i64, priority: i32) {
        self.submit(name, queue, cpus, priority);
        assert_eq!(self.run(), [format!("+{name}")]);
    }

    fn finish(&mut self, name: &str) {
        self.scheduler.remove(&self.jobs.remove(name).unwrap().pending.key);
    }

    /// Ends an eviction: the Workload gives up its quota and is pending again.
    fn requeue(&mut self, name: &str) {
        let job = self.jobs.get_mut(name).unwrap();
        job.reserved = None;
        self.scheduler.set_pending(job.pending.clone());
    }

    /// Reservations as `+name` and preemptions as `-name reason`, in order. Messages are only stored.
    fn run(&mut self) -> Vec<String> {
        let to_text = |verdict| match verdict {
            Verdict::Reserve { key, .. } => Some(format!("+{}", key.name)),
            Verdict::Preempt { victim, reason, .. } => Some(format!("-{} {}", victim.name, reason.as_str())),
            Verdict::Place { key, places } => places.ok().map(|_| format!("={}", key.name)),
            Verdict::Wait { .. } | Verdict::Offer { .. } => None,
        };
        self.verdicts(usize::MAX).into_iter().filter_map(to_text).collect()
    }

    fn verdicts(&mut self, max_reservations: usize) -> Vec<Verdict> {
        let now = self.tick();
        let verdicts = self.scheduler.schedule(now, max_reservations, &mut NoWorkers);
        for verdict in &verdicts {
            match verdict {
                Verdict::Place { .. } => {}
                Verdict::Offer { key } => panic!("{key} is offered without a worker"),
                Verdict::Reserve { key, admission, .. } => {
                    let job = self.jobs.get_mut(&*key.name).unwrap();
                    let footprint = self.scheduler.nodes().footprint(key).cloned();
                    let reserved = Reserved { footprint, ..reservation(&job.pending, admission, now) };
                    job.reserved = Some((reserved, admission.clone()));
                    self.messages.remove(&*key.name);
                }
                Verdict::Preempt { victim, .. } => {
                    self.jobs.get_mut(&*victim.name).unwrap().reserved.as_mut().unwrap().0.evicted = true;
                }
                Verdict::Wait { key, reason } => {
                    let message = reason.to_string();
                    drop(self.messages.insert(key.name.to_string(), message.to_string()))
                }
            }
        }
        for verdict in &verdicts {
            if let Verdict::Reserve { key, .. } | Verdict::Preempt { victim: key, .. } = verdict {
                self.scheduler.set_reserved(self.jobs[&*key.name].reserved.clone().unwrap().0);
            }
        }
        verdicts
    }

    fn admission(&self, name: &str) -> &Admission {
        &self.jobs[name].reserved.as_ref().unwrap().1
    }

    /// The CPU flavor of each pod set.
    fn flavors_of(&self, name: &str) -> Vec<&str> {
        self.admission(name)
            .pod_set_assignments
            .iter()
            .map(|pod_set| pod_set.flavors["cpu"].as_str())
            .collect()
    }
}

fn reservation(pending: &Pending, admission: &Admission, now: Time) -> Reserved {
    let mut workload = Workload::default();
    workload.status.admission = Some(admission.clone());
    Reserved {
        key: pending.key.clone(),
        uid: pending.uid.clone(),
        cluster_queue: pending.cluster_queue.clone(),
        priority: pending.priority,
        timestamp: pending.timestamp,
        reserved_at: now,
        usage: usage(&workload),
        evicted: false,
        is_placed: false,
        footprint: None,
        unplaced: Vec::new(),
    }
}
