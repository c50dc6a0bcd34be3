//! Submitting jobs, waiting for them, and playing their pods.

use super::prelude::*;

impl Case<'_> {
    /// Submits a Job of one pod to the manager's [`QUEUE`].
    pub async fn submit(&self, name: &str, cpus: u32) -> Result<Value> {
        self.submit_with(name, cpus, json!({})).await
    }

    /// Like [`Self::submit`], with `changes` merged into the Job.
    pub async fn submit_with(&self, name: &str, cpus: u32, changes: Value) -> Result<Value> {
        self.manager.api.create(&merged(objects::job(&self.namespace, name, QUEUE, cpus), &changes)).await
    }

    pub async fn job(&self, cluster: &Cluster, name: &str) -> Result<Value> {
        cluster.api.get("Job", &self.namespace, name).await
    }

    /// The job's Workload on the manager.
    pub async fn workload(&self, job: &str) -> Result<Value> {
        let workloads = self.manager.api.list("Workload", &self.namespace).await?;
        workloads.into_iter().find(|workload| objects::owner(workload) == job).context("it has no Workload")
    }

    /// The copy of the job's Workload on a worker, if there is one.
    pub async fn copy(&self, worker: &Cluster, job: &str) -> Result<Option<Value>> {
        let original = self.workload(job).await?;
        let copies = worker.api.list("Workload", &self.namespace).await?;
        Ok(copies.into_iter().find(|copy| copy["metadata"]["name"] == original["metadata"]["name"]))
    }

    /// The cluster of each copy of the job that has ever started a pod, oldest first.
    pub fn runs(&self, job: &str) -> Vec<String> {
        self.sandbox.nodes.runs(&self.namespace, job)
    }

    pub fn pod_starts(&self, job: &str) -> usize {
        self.sandbox.nodes.pod_starts(&self.namespace, job).len()
    }

    /// Waits until the manager's Job passes `test`, and returns it.
    pub async fn await_job(&self, name: &str, what: &str, test: impl Fn(&Value) -> bool) -> Result<Value> {
        eventually(&format!("Job {name} {what}"), async || {
            let job = self.job(self.manager, name).await?;
            ensure!(test(&job), "it has suspend={} and the status {}", job["spec"]["suspend"], job["status"]);
            Ok(job)
        })
        .await
    }

    /// Waits until the manager's Workload passes `test`, and returns it.
    pub async fn await_workload(
        &self,
        job: &str,
        what: &str,
        test: impl Fn(&Value) -> bool,
    ) -> Result<Value> {
        eventually(&format!("the Workload of {job} {what}"), async || {
            let workload = self.workload(job).await?;
            ensure!(test(&workload), "its status is {}", workload["status"]);
            Ok(workload)
        })
        .await
    }

    /// Waits until the manager's Workload has a condition with that status and reason; returns its message.
    pub async fn await_condition(&self, job: &str, kind: &str, status: bool, reason: &str) -> Result<String> {
        let test = |workload: &Value| {
            is_true(workload, kind) == status && condition(workload, kind)["reason"] == reason
        };
        let workload =
            self.await_workload(job, &format!("has {kind}={status} because {reason}"), test).await?;
        Ok(text(condition(&workload, kind), "/message").to_owned())
    }

    /// Waits until the job has a pod on `worker`, and the manager shows both.
    pub async fn await_running(&self, job: &str, worker: &Cluster) -> Result<()> {
        let is_there = |workload: &Value| {
            is_true(workload, "Admitted") && workload["status"]["clusterName"] == *worker.name
        };
        self.await_workload(job, &format!("is admitted on {}", worker.name), is_there).await?;
        self.await_pods(job, worker, 1).await?;
        self.await_job(job, "is active", |job| count(job, "/status/active") > 0).await.map(drop)
    }

    /// Waits until at least `wanted` pods of the job run on `cluster`, and returns them in order of name.
    pub async fn await_pods(&self, job: &str, cluster: &Cluster, wanted: usize) -> Result<Vec<Value>> {
        eventually(&format!("{job} runs {wanted} pods on {}", cluster.name), async || {
            let mut pods = cluster.api.list("Pod", &self.namespace).await?;
            pods.retain(|pod| objects::owner(pod) == job && pod["status"]["phase"] == "Running");
            ensure!(pods.len() >= wanted, "it runs {}", pods.len());
            Ok(pods)
        })
        .await
    }

    /// Ends `pods` of the job's pods, one after the other, in the phase `Succeeded` or `Failed`.
    pub async fn end_pods(&self, job: &str, cluster: &Cluster, pods: usize, phase: &str) -> Result<()> {
        for _ in 0..pods {
            let running = self.await_pods(job, cluster, 1).await?;
            self.sandbox.nodes.finish(cluster, &running[0], phase).await?;
        }
        Ok(())
    }

    /// Takes a job of one pod from waiting to complete on `worker`.
    pub async fn complete(&self, job: &str, worker: &Cluster) -> Result<()> {
        self.await_running(job, worker).await?;
        self.end_pods(job, worker, 1, "Succeeded").await?;
        self.await_complete(job).await.map(drop)
    }

    pub async fn await_complete(&self, job: &str) -> Result<Value> {
        self.await_job(job, "is complete", |job| is_true(job, "Complete")).await
    }

    pub async fn await_no_copies(&self) -> Result<()> {
        for worker in &self.sandbox.workers {
            eventually("no copy is left", async || worker.ensure_no_jobs(&self.namespace).await).await?;
        }
        Ok(())
    }

    /// Runs an unrelated job to its end on `b`. Whatever the hubs were about to do has had its turn by then,
    /// so a test can check that something did not happen without guessing how long to wait.
    pub async fn let_hubs_act(&self) -> Result<()> {
        self.queues(Queue::federated(1).named("probe"), 0, 1).await?;
        let metadata =
            json!({"name": null, "generateName": "probe-", "labels": {objects::QUEUE_LABEL: "probe"}});
        let probe = self.submit_with("probe", 1, json!({"metadata": metadata})).await?;
        self.complete(text(&probe, "/metadata/name"), self.b).await
    }
}
