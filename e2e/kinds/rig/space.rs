//! One test's namespace: its queues, its jobs and its Workloads.

use std::cell::RefCell;

use multikueue_hub::sandbox::Sandbox;

use super::prelude::*;
use super::resource::Collection;
use crate::harness::{Case, Queue};

/// More CPUs than any job requests.
pub const PLENTY: u32 = 100;

/// A namespace for jobs of one kind, with a queue on the manager and on its workers. At first only `a` has quota.
pub struct Space<'a> {
    pub case: Case<'a>,
    pub kind: &'a Kind,
    pub manager: &'a Cluster,
    pub a: &'a Cluster,
    pub b: &'a Cluster,
    /// Carries what ran from the last stage before [`Phase::Restored`] to the first one in it.
    pub uids_before_restore: RefCell<Vec<String>>,
    queue: &'a str,
}

impl<'a> Space<'a> {
    pub(super) async fn new(sandbox: &'a Sandbox, namespace: String, test: &'a Test) -> Result<Self> {
        let case = Case::new(sandbox, namespace).await?;
        let (manager, a, b) = (case.manager, case.a, case.b);
        Ok(Self {
            case,
            kind: &test.kind,
            manager,
            a,
            b,
            uids_before_restore: RefCell::default(),
            queue: &test.queue,
        })
    }

    /// Makes the queues, and what the kind's jobs refer to.
    pub(super) async fn set_up(&self) -> Result<()> {
        self.case.queues(Queue::federated(10 * PLENTY).named(self.queue), PLENTY, 0).await?;
        for cluster in self.case.sandbox.clusters() {
            for (resource, object) in &self.kind.on_every_cluster {
                self.objects(cluster, *resource).create(object.clone()).await?;
            }
        }
        Ok(())
    }

    pub fn objects<'b>(&'b self, cluster: &'b Cluster, resource: Resource) -> Collection<'b> {
        Collection { cluster, namespace: &self.case.namespace, resource }
    }

    /// The objects of the test's kind: originals on the manager, and copies on a worker.
    pub fn jobs<'b>(&'b self, cluster: &'b Cluster) -> Collection<'b> {
        self.objects(cluster, self.kind.resource)
    }

    pub fn workloads<'b>(&'b self, cluster: &'b Cluster) -> Collection<'b> {
        self.objects(cluster, Resource::WORKLOAD)
    }

    pub fn pods<'b>(&'b self, cluster: &'b Cluster) -> Collection<'b> {
        self.objects(cluster, Resource::POD)
    }

    /// The manager's Workloads that have not finished.
    pub async fn open_workloads(&self) -> Result<Vec<Value>> {
        let mut workloads = self.workloads(self.manager).list().await?;
        workloads.retain(|workload| !is_true(workload, "Finished"));
        Ok(workloads)
    }

    pub async fn running_pods(&self, cluster: &Cluster) -> Result<Vec<Value>> {
        let mut pods = self.pods(cluster).list().await?;
        pods.retain(|pod| {
            pod["status"]["phase"] == "Running" && pod["metadata"]["deletionTimestamp"].is_null()
        });
        Ok(pods)
    }

    /// Also undoes [`Self::drain`].
    pub async fn set_quota(&self, worker: &Cluster, cpus: u32) -> Result<()> {
        self.case.queue(worker, Queue::of(cpus).named(self.queue).spec(json!({"stopPolicy": "None"}))).await
    }

    /// Has the worker evict what runs in its queue, and admit no more.
    pub async fn drain(&self, worker: &Cluster) -> Result<()> {
        let queue = json!({"metadata": {"name": self.case.own(self.queue)}});
        worker.api.patch("ClusterQueue", &queue, &json!({"spec": {"stopPolicy": "HoldAndDrain"}})).await?;
        eventually(&format!("{} takes nothing", worker.name), async || {
            let queue = worker.api.get("LocalQueue", &self.case.namespace, self.queue).await?;
            ensure!(!is_true(&queue, "Active"), "its queue is active");
            Ok(())
        })
        .await
    }

    /// Submits the kind's sample, with `changes` merged into it.
    pub async fn submit(&self, name: &str, changes: Value) -> Result<Value> {
        let metadata = json!({"name": name, "labels": {objects::QUEUE_LABEL: self.queue}});
        let job = merged(json!({"metadata": metadata, "spec": self.kind.spec}), &changes);
        let job = self.jobs(self.manager).create(job).await?;
        let is_held = self.kind.is_suspended(&job) || !self.kind.operator.suspends();
        ensure!(is_held, "mkhub's webhook has not set {}: {job}", self.kind.suspend_path);
        Ok(job)
    }

    /// Submits the kind's sample, and waits until it runs on `a`.
    pub async fn run(&self, name: &str) -> Result<()> {
        self.submit_whole(name).await?;
        self.await_running(self.a).await
    }

    /// Submits the kind's sample, or all of its group.
    pub async fn submit_whole(&self, name: &str) -> Result<()> {
        match self.kind.pod_group_size {
            Some(size) => self.submit_pod_group(name, size).await,
            None => self.submit(name, json!({})).await.map(drop),
        }
    }

    async fn submit_pod_group(&self, name: &str, size: u32) -> Result<()> {
        let member = json!({"metadata": {
            "labels": {"kueue.x-k8s.io/pod-group-name": name},
            "annotations": {
                "kueue.x-k8s.io/pod-group-total-count": size.to_string(),
                "kueue.x-k8s.io/retriable-in-group": "false",
            },
        }});
        for index in 0..size {
            self.submit(&format!("{name}-{index}"), member.clone()).await?;
        }
        Ok(())
    }

    /// Deletes the manager's jobs, and waits for their Workloads to go.
    pub async fn delete_jobs(&self) -> Result<()> {
        for job in self.jobs(self.manager).list().await? {
            self.jobs(self.manager).delete(name(&job)).await?;
        }
        eventually("its Workloads go", async || self.workloads(self.manager).ensure_none().await).await
    }

    pub async fn await_admitted(&self, worker: &Cluster) -> Result<()> {
        eventually(&format!("every Workload is admitted on {}", worker.name), async || {
            let workloads = self.open_workloads().await?;
            ensure!(!workloads.is_empty(), "there is none");
            for workload in &workloads {
                let is_there =
                    is_true(workload, "Admitted") && workload["status"]["clusterName"] == *worker.name;
                ensure!(is_there, "{} has the status {}", name(workload), workload["status"]);
            }
            Ok(())
        })
        .await
    }

    /// Waits until the status of an open Workload has `words` in it.
    pub async fn await_workload_saying(&self, words: &str) -> Result<()> {
        eventually(&format!("a Workload says {words:?}"), async || {
            let workloads = self.open_workloads().await?;
            let statuses = Value::from_iter(workloads.iter().map(|workload| workload["status"].clone()));
            ensure!(statuses.to_string().contains(words), "they say {statuses}");
            Ok(())
        })
        .await
    }

    /// Waits until all of the manager's Workloads have finished so.
    pub async fn await_finished(&self, outcome: Outcome) -> Result<()> {
        eventually(&format!("its Workload finishes as {}", outcome.name()), async || {
            let workloads = self.workloads(self.manager).list().await?;
            ensure!(!workloads.is_empty(), "there is none");
            workloads.iter().try_for_each(|workload| ensure_finished(workload, outcome))
        })
        .await
    }

    /// Waits until the worker has no job, Workload or pod.
    pub async fn await_no_copy(&self, worker: &Cluster) -> Result<()> {
        eventually("no copy is left", async || {
            self.jobs(worker).ensure_none().await?;
            self.workloads(worker).ensure_none().await?;
            self.pods(worker).ensure_none().await
        })
        .await
    }
}

pub(super) fn ensure_finished(workload: &Value, outcome: Outcome) -> Result<()> {
    let has_finished =
        is_true(workload, "Finished") && condition(workload, "Finished")["reason"] == outcome.name();
    ensure!(has_finished, "{} has the status {}", name(workload), workload["status"]);
    Ok(())
}
