//! Pausing, resuming and cancelling a job. Only the job is changed, so that is the only right needed.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::json;

use crate::api::patch::{JsonPath, annotation_path};
use crate::api::{Key, Operation, Resource, keys};
use crate::cluster::{Client, Error};
use crate::jobs::{Job, JobKind, KINDS};
use crate::overview::SubmittedJob;

/// How long mkhub is given to show that it knows a kind which is not built in.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Debug, Deserialize)]
pub enum Action {
    Pause,
    Resume,
    Cancel,
}

/// What is done about one job.
pub struct Order {
    pub name: String,
    /// Why nothing is to be done, if so.
    pub excuse: Option<&'static str>,
    /// Each with its UID, unless it cannot be read.
    objects: Vec<(Resource, Key, Option<String>)>,
    /// The Workload that has to show the pause, where mkhub may not be watching the kind.
    witness: Option<Key>,
}

impl Action {
    pub fn done(self) -> &'static str {
        match self {
            Self::Pause => "paused",
            Self::Resume => "resumed",
            Self::Cancel => "cancelled",
        }
    }
}

impl Order {
    pub fn of(job: &SubmittedJob, kinds: &[&'static dyn JobKind], action: Action) -> Result<Self> {
        let (name, workload) = (job.name.to_string(), job.listed.as_ref().map(|it| &it.lead.metadata));
        let is_unpaused = !job.objects.is_empty() && !job.is_paused();
        let excuses = [
            ("has ended, and is left as it is", job.result().is_some()),
            ("has been deleted", job.is_deleted()),
            ("is not paused", action == Action::Resume && is_unpaused),
        ];
        if let Some((excuse, _)) = excuses.into_iter().find(|(_, applies)| *applies) {
            return Ok(Self { name, excuse: Some(excuse), objects: Vec::new(), witness: None });
        }
        let references = match workload.filter(|_| job.objects.is_empty()) {
            Some(workload) => workload.owner_references.clone(),
            None => job.objects.iter().map(|object| object.reference(false)).collect(),
        };
        let mut objects = Vec::new();
        for owner in references {
            let kind = crate::jobs::kind_of(kinds, &owner)
                .with_context(|| format!("{name}: its kind is not served"))?;
            objects.push((kind.resource(), Key::new(&job.name.namespace, &owner.name), Some(owner.uid)));
        }
        ensure!(!objects.is_empty(), "{name} belongs to no job; edit or delete it with kubectl");
        if action == Action::Pause {
            ensure!(job.is_queued(), "{name} is in no queue, so it cannot be paused");
            let runs_here = |object: &&Job| object.pod.is_some() && !object.is_suspended;
            ensure!(
                !job.objects.iter().any(runs_here),
                "{name} runs on this cluster, where stopping a Pod deletes it"
            );
        }
        let is_built_in =
            objects.iter().all(|(resource, ..)| KINDS.iter().any(|kind| kind.resource() == *resource));
        let witness = workload.filter(|_| action == Action::Pause && !is_built_in).map(|it| it.key());
        Ok(Self { name, excuse: None, objects, witness })
    }

    /// For a caller who may not list the kind.
    pub fn by_name(resource: Resource, key: Key) -> Self {
        let name = format!("{}/{}", resource.kind.to_lowercase(), key.name);
        Self { name, excuse: None, objects: vec![(resource, key, None)], witness: None }
    }

    /// The first of the objects that it would change.
    pub fn first_object(&self) -> Option<(Resource, &Key)> {
        self.objects.first().map(|(resource, key, _)| (*resource, key))
    }

    pub async fn carry_out(&self, client: &Client, action: Action) -> Result<()> {
        for (resource, key, uid) in &self.objects {
            let mut patch = json!({"metadata": {"annotations": {keys::PAUSED: null}}});
            patch.put("/metadata/uid", uid.as_deref());
            if action == Action::Pause {
                patch.put(&annotation_path(keys::PAUSED), "true");
            }
            let outcome = match (action, uid.clone()) {
                (Action::Cancel, None) => client.delete_by_name(*resource, key).await,
                (Action::Cancel, Some(uid)) => {
                    client
                        .perform(*resource, key, &Operation::Delete { uid, version: None, foreground: false })
                        .await
                }
                _ => client.perform(*resource, key, &Operation::Patch(patch)).await,
            };
            match outcome {
                // A group goes on without a Pod that is gone.
                Err(Error::Status { is_missing_object: true, .. }) if self.objects.len() > 1 => {}
                outcome => drop(outcome?),
            }
        }
        let Some(witness) = &self.witness else { return Ok(()) };
        let seen = async {
            while client
                .get(Resource::WORKLOAD, witness)
                .await?
                .is_some_and(|it| it.at("/spec/active") != false)
            {
                tokio::time::sleep(PATIENCE / 50).await;
            }
            Ok(())
        };
        match tokio::time::timeout(PATIENCE, seen).await {
            Ok(outcome) => outcome,
            Err(_) => {
                bail!("it has the annotation {}, but goes on; mkhub does not watch its kind", keys::PAUSED)
            }
        }
    }
}
