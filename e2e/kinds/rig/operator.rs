//! Plays a kind's operator: starts and ends the copies, and checks that the manager shows it.

use super::prelude::*;
use super::space::ensure_finished;
use super::stateful_sets;

impl Space<'_> {
    /// Plays the operator until every open job runs on `worker`, and the manager shows it.
    pub async fn await_running(&self, worker: &Cluster) -> Result<()> {
        let what = format!("it runs on {}, and the manager shows it", worker.name);
        eventually(&what, async || match &self.kind.operator {
            Operator::Batch { running, .. } | Operator::Serving { running } => {
                self.start_copies(worker, running).await
            }
            Operator::JobController => {
                let jobs = self.jobs(self.manager).list().await?;
                self.ensure_all_pods_run(worker, jobs.iter().map(|job| count(job, "/status/active")).sum())
                    .await
            }
            Operator::Kubelet => self.ensure_pods_are_mirrored(worker).await,
            Operator::AppsController => {
                self.ensure_pods_are_mirrored(worker).await?;
                for job in self.jobs(self.manager).list().await? {
                    let is_ready = job["status"]["readyReplicas"] == job["spec"]["replicas"];
                    ensure!(is_ready, "the manager shows {}", job["status"]);
                }
                Ok(())
            }
            Operator::LeaderWorkerSet => {
                stateful_sets::reconcile(self, self.manager).await?;
                stateful_sets::reconcile(self, worker).await?;
                self.ensure_pods_are_mirrored(worker).await
            }
        })
        .await?;
        self.await_admitted(worker).await
    }

    /// Ends every open job, and waits until the manager shows the result.
    pub async fn finish(&self, worker: &Cluster, outcome: Outcome) -> Result<()> {
        let workloads = self.open_workloads().await?;
        ensure!(!workloads.is_empty(), "there is nothing to finish");
        let ended = self.write_outcome(worker, outcome).await?;
        eventually(&format!("its Workloads finish as {}", outcome.name()), async || {
            // A Job with more completions than parallelism starts further pods as the first ones end.
            for pod in self.running_pods(worker).await? {
                self.case.sandbox.nodes.finish(worker, &pod, outcome.name()).await?;
            }
            for workload in &workloads {
                ensure_finished(&self.workloads(self.manager).get(name(workload)).await?, outcome)?;
            }
            Ok(())
        })
        .await?;
        // No waiting here: the job must have its result by the time its Workload has finished.
        match self.kind.operator.status_for(outcome) {
            Some(status) => self.ensure_manager_shows(&ended, status).await,
            None => Ok(()),
        }
    }

    /// Gives the copies their last status, if that is the tests' to write, and returns them. It ends no pod.
    pub async fn write_outcome(&self, worker: &Cluster, outcome: Outcome) -> Result<Vec<Value>> {
        let Some(status) = self.kind.operator.status_for(outcome) else { return Ok(Vec::new()) };
        let copies = self.jobs(worker).list().await?;
        for copy in &copies {
            self.jobs(worker).patch(name(copy), json!({"status": status})).await?;
        }
        Ok(copies)
    }

    /// Lets the jobs succeed, or deletes them if they never end, and waits for their copies to go.
    pub async fn end(&self, worker: &Cluster) -> Result<()> {
        match self.kind.operator.ends() {
            true => self.finish(worker, Outcome::Succeeded).await?,
            false => self.delete_jobs().await?,
        }
        self.await_no_copy(worker).await
    }

    async fn start_copies(&self, worker: &Cluster, running: &Value) -> Result<()> {
        let copies = self.jobs(worker).list().await?;
        ensure!(!copies.is_empty(), "it has no copy there");
        for copy in &copies {
            ensure!(!self.kind.is_suspended(copy), "its copy is suspended");
            if !includes(&copy["status"], running) {
                self.jobs(worker).patch(name(copy), json!({"status": running})).await?;
            }
        }
        self.ensure_manager_shows(&copies, running).await
    }

    async fn ensure_manager_shows(&self, copies: &[Value], status: &Value) -> Result<()> {
        for copy in copies {
            let original = self.jobs(self.manager).get(name(copy)).await?;
            ensure!(includes(&original["status"], status), "the manager shows {}", original["status"]);
        }
        Ok(())
    }

    /// The manager's Pods only show the phase of the worker's, and stay behind their scheduling gate.
    async fn ensure_pods_are_mirrored(&self, worker: &Cluster) -> Result<()> {
        let shown = self.running_pods(self.manager).await?;
        for pod in &shown {
            // A panic, because waiting cannot put this right.
            assert!(!items(pod, "/spec/schedulingGates").is_empty(), "Pod {} runs on the manager", name(pod));
        }
        self.ensure_all_pods_run(worker, shown.len() as u64).await
    }

    /// `shown` is how many pods the manager says are running.
    async fn ensure_all_pods_run(&self, worker: &Cluster, shown: u64) -> Result<()> {
        let workloads = self.open_workloads().await?;
        let assignments =
            workloads.iter().flat_map(|workload| items(workload, "/status/admission/podSetAssignments"));
        let admitted: u64 = assignments.map(|assignment| count(assignment, "/count")).sum();
        let running = self.running_pods(worker).await?.len() as u64;
        ensure!(
            admitted > 0 && running == admitted && shown == admitted,
            "{admitted} pods are admitted, {running} run there, and the manager shows {shown}"
        );
        Ok(())
    }
}

/// Whether the merge patch `part` would leave `whole` as it is.
fn includes(whole: &Value, part: &Value) -> bool {
    match part.as_object() {
        Some(fields) => fields.iter().all(|(field, value)| includes(&whole[field], value)),
        None => whole == part,
    }
}
