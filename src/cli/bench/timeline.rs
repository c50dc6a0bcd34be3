//! Notes when each job passes each stage, and plays the workers' Job controller.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use crate::sandbox::objects::{is_true, now, text};
use crate::sandbox::{Api, Change, Sandbox};

const COMPLETED_TOGETHER: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Stage {
    Submitted,
    /// A worker's copy is unsuspended.
    Started,
    /// The manager's Job is unsuspended.
    Running,
    Done,
    /// The manager's Job is complete.
    Reported,
}

#[derive(Default)]
struct Ledger {
    /// By job name, which is unique across namespaces.
    times: HashMap<Stage, HashMap<String, Instant>>,
    /// The worker and UID of the copy that started.
    copies: HashMap<String, (String, String)>,
    is_holding: bool,
    failure: Option<String>,
}

#[derive(Clone, Default)]
pub struct Timeline(Arc<Mutex<Ledger>>);

impl Timeline {
    /// Follows every cluster until the result is dropped.
    pub fn follow(&self, sandbox: &Sandbox) -> JoinSet<()> {
        let mut watches = JoinSet::new();
        watches.spawn(self.clone().follow_manager(sandbox.manager.api.clone()));
        let turns = Arc::new(Semaphore::new(COMPLETED_TOGETHER));
        for worker in &sandbox.workers {
            watches.spawn(self.clone().follow_worker(worker.name.clone(), worker.api.clone(), turns.clone()));
        }
        watches
    }

    /// While holding, a job that starts runs until [`Self::complete`]. Otherwise it is done at once.
    pub fn hold(&self, is_holding: bool) {
        self.ledger().is_holding = is_holding;
    }

    pub fn note(&self, stage: Stage, job: &str) {
        self.ledger().times.entry(stage).or_default().entry(job.to_owned()).or_insert_with(Instant::now);
    }

    pub fn time(&self, stage: Stage, job: &str) -> Option<Instant> {
        self.ledger().times.get(&stage)?.get(job).copied()
    }

    pub fn count(&self, stage: Stage) -> usize {
        self.ledger().times.get(&stage).map_or(0, HashMap::len)
    }

    pub fn worker_of(&self, job: &str) -> Option<String> {
        Some(self.ledger().copies.get(job)?.0.clone())
    }

    /// Fails if a job has started twice, or could not be completed.
    pub fn ensure_sound(&self) -> Result<()> {
        match &self.ledger().failure {
            Some(failure) => bail!("{failure}"),
            None => Ok(()),
        }
    }

    pub async fn complete(&self, worker: &Api, job: &Value) -> Result<()> {
        let name = text(job, "/metadata/name");
        let conditions = ["SuccessCriteriaMet", "Complete"]
            .map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": now()}));
        let status =
            json!({"startTime": now(), "completionTime": now(), "succeeded": 1, "conditions": conditions});
        self.note(Stage::Done, name);
        let patched = worker.patch("Job", job, &json!({"status": status})).await;
        patched.map(drop).with_context(|| format!("cannot complete Job {name}"))
    }

    async fn follow_manager(self, api: Api) {
        api.follow("Job", |change| {
            let Change::Stored(job) = change else { return };
            if job["spec"]["suspend"] != true {
                self.note(Stage::Running, text(&job, "/metadata/name"));
            }
            if is_true(&job, "Complete") {
                self.note(Stage::Reported, text(&job, "/metadata/name"));
            }
        })
        .await;
    }

    async fn follow_worker(self, worker: String, api: Api, turns: Arc<Semaphore>) {
        let mut completions = JoinSet::new();
        api.follow("Job", |change| {
            let Change::Stored(job) = change else { return };
            if !self.note_start(&worker, &job) || self.ledger().is_holding {
                return;
            }
            while completions.try_join_next().is_some() {}
            let (timeline, api, turns) = (self.clone(), api.clone(), turns.clone());
            completions.spawn(async move {
                let _turn = turns.acquire().await;
                if let Err(error) = timeline.complete(&api, &job).await {
                    timeline.ledger().failure.get_or_insert(format!("{error:#}"));
                }
            });
        })
        .await;
    }

    /// Whether this is the first sight of the job running.
    fn note_start(&self, worker: &str, job: &Value) -> bool {
        if job["spec"]["suspend"] == true {
            return false;
        }
        let name = text(job, "/metadata/name");
        let copy = (worker.to_owned(), text(job, "/metadata/uid").to_owned());
        let earlier = self.ledger().copies.insert(name.to_owned(), copy.clone());
        self.note(Stage::Started, name);
        if let Some((first, _)) = earlier.as_ref().filter(|earlier| **earlier != copy) {
            self.ledger().failure = Some(format!("Job {name} started twice: on {first}, then on {worker}"));
        }
        earlier.is_none()
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_second_running_copy_is_a_second_start() {
        let copy =
            |uid, suspend| json!({"metadata": {"name": "a", "uid": uid}, "spec": {"suspend": suspend}});
        for second in ["worker1", "worker2"] {
            let timeline = Timeline::default();
            assert!(timeline.note_start("worker1", &copy("1", false)));
            assert!(!timeline.note_start("worker1", &copy("1", false)));
            assert!(!timeline.note_start(second, &copy("2", true)));
            timeline.ensure_sound().unwrap();
            timeline.note_start(second, &copy("2", false));
            assert!(timeline.ensure_sound().unwrap_err().to_string().contains("started twice"));
        }
    }
}
