//! Plays a kind's operator: starts and ends the copies, and checks that the manager shows it.

use super::prelude::*;
use super::space::ensure_finished;
use super::stateful_sets;
use crate::kinds::parts::pod_template;

impl Space<'_> {
    /// Plays the operator until every open job runs on `worker`, and the manager shows it.
    pub async fn await_running(&self, worker: &Cluster) -> Result<()> {
        let what = format!("it runs on {}, and the manager shows it", worker.name);
        eventually(&what, async || match &self.kind.operator {
            Operator::Batch { starting, running, .. } | Operator::Serving { starting, running } => {
                self.start_copies(worker, starting, running).await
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
            // An operator's pods outlive its result, and a Job may start further pods as the first ones end.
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
            self.jobs(worker).patch(name(copy), json!({"status": dated(status)})).await?;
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

    async fn start_copies(&self, worker: &Cluster, starting: &[Value], running: &Value) -> Result<()> {
        let copies = self.jobs(worker).list().await?;
        ensure!(!copies.is_empty(), "it has no copy there");
        for copy in &copies {
            ensure!(!self.kind.is_suspended(copy), "its copy is suspended");
            if !includes(&copy["status"], running) {
                self.make_pod(worker, copy).await?;
                for status in starting.iter().chain([running]) {
                    self.jobs(worker).patch(name(copy), json!({"status": dated(status)})).await?;
                }
            }
        }
        self.ensure_manager_shows(&copies, running).await
    }

    /// No operator's status says when its pods are gone, so mkhub has to find them by the marks it gave.
    async fn make_pod(&self, worker: &Cluster, copy: &Value) -> Result<()> {
        let marked = marked_for_pods(&copy["spec"]).context("its pods would have no marks")?;
        let pod_name = format!("of-{}", uid(copy));
        if self.pods(worker).get(&pod_name).await.is_err() {
            let owner = merged(controller_reference(copy), &json!({"blockOwnerDeletion": true}));
            let metadata = json!({"name": pod_name, "ownerReferences": [owner],
                "labels": marked["labels"], "annotations": marked["annotations"]});
            self.pods(worker)
                .create(json!({"metadata": metadata, "spec": pod_template("main")["spec"]}))
                .await?;
        }
        ensure!(
            self.pods(worker).get(&pod_name).await?["status"]["phase"] == "Running",
            "its pod has yet to start"
        );
        Ok(())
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

/// The first part of a spec with the labels and annotations that admission gives to the job's pods.
fn marked_for_pods(part: &Value) -> Option<&Value> {
    match part {
        _ if part["annotations"]["kueue.x-k8s.io/workload"].is_string() => Some(part),
        Value::Object(fields) => fields.values().find_map(marked_for_pods),
        Value::Array(entries) => entries.iter().find_map(marked_for_pods),
        _ => None,
    }
}

/// Gives each condition the present time, from which a finished job's TTL runs.
fn dated(status: &Value) -> Value {
    match status {
        _ if status["type"].is_string() => {
            merged(status.clone(), &json!({"lastTransitionTime": objects::now()}))
        }
        Value::Object(fields) => fields.iter().map(|(field, value)| (field.clone(), dated(value))).collect(),
        Value::Array(entries) => entries.iter().map(dated).collect(),
        _ => status.clone(),
    }
}

/// Whether `whole` has all that `part` has, and lacks what is null there.
fn includes(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (_, Value::Object(fields)) => fields.iter().all(|(field, value)| includes(&whole[field], value)),
        (Value::Array(all), Value::Array(some)) => {
            all.len() == some.len() && all.iter().zip(some).all(|(whole, part)| includes(whole, part))
        }
        _ => whole == part,
    }
}
