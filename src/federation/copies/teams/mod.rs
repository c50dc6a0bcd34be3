//! The namespace and the LocalQueue that a job needs on a worker with `mkhub.dev/cluster-queue`.
//!
//! They are only ever created, so nobody's object can be harmed. The worker's namespaces are not watched:
//! a missing LocalQueue is the cue, and an answer that the namespace exists is as good as making it.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::view::WorkloadView;
use crate::api::patch::{JsonPath, label_path};
use crate::api::{Key, Namespace, Outcome, Plan, Request, Resource, Site, Target, TeamObstacle, Time, keys};
use crate::federation::workers::team_queue::{check_new_team, queue_for_new_teams};
use crate::store::{Context, Store};

const POD_SECURITY: &str = "pod-security.kubernetes.io/";
/// How long a reply vouches for a LocalQueue that the watch does not show. It also paces the hub against
/// anything that deletes the queue as soon as it is made.
const TRUST: Duration = Duration::from_secs(10);

/// How far one Workload has got on each worker.
#[derive(Default)]
pub struct TeamSetups(BTreeMap<Arc<str>, Progress>);

#[derive(Default)]
enum Progress {
    #[default]
    MakingNamespace,
    /// A refused namespace may well exist, as where the hub is confined to some, so the queue is tried too.
    MakingQueue {
        namespace_refusal: Option<String>,
    },
    Made(Time),
    Refused(TeamObstacle),
}

/// What one job needs on one worker.
pub struct Team<'a> {
    manager: Context<'a>,
    worker: &'a Arc<str>,
    on_worker: &'a Store,
    local_queue: Key,
    cluster_queue: &'a str,
}

/// Whether a request is one of those that are made here.
pub fn is_team_object(target: &Target) -> bool {
    target.site != Site::Local && [Resource::NAMESPACE, Resource::LOCAL_QUEUE].contains(&target.resource)
}

impl<'a> WorkloadView<'a> {
    /// `None` unless the worker takes new teams.
    pub fn team_on(&self, worker: &str) -> Option<Team<'a>> {
        let cluster_queue = queue_for_new_teams(self.context.store.named(worker)?)?;
        let (worker, remote) = self.fleet.get_key_value(worker)?;
        let local_queue =
            Key::new(&self.workload.metadata.namespace, self.workload.spec.queue_name.as_ref()?);
        Some(Team { manager: self.context, worker, on_worker: &remote.store, local_queue, cluster_queue })
    }
}

impl TeamSetups {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the job can be offered now. If not, asks for the next object. After an error, the next call
    /// starts from the beginning, so the caller must pause.
    pub fn prepare(&mut self, team: &Team, plan: &mut Plan) -> Result<bool, TeamObstacle> {
        if !team.lacks_queue() {
            return Ok(true);
        }
        let progress = match self.0.remove(team.worker).unwrap_or_default() {
            Progress::Made(at) if plan.has_elapsed(at, TRUST, team.manager.now) => Progress::MakingNamespace,
            progress => progress,
        };
        check_new_team(team.on_worker, &team.local_queue, team.cluster_queue)?;
        match &progress {
            Progress::MakingNamespace => plan.send(team.namespace()?),
            Progress::MakingQueue { .. } => plan.send(team.queue()),
            Progress::Made(_) => {}
            Progress::Refused(why) => return Err(why.clone()),
        }
        let is_made = matches!(progress, Progress::Made(_));
        self.0.insert(team.worker.clone(), progress);
        Ok(is_made)
    }

    pub fn observe(&mut self, target: &Target, outcome: &Outcome<()>, now: Time) {
        let Site::Worker(worker) = &target.site else { return };
        let Some(progress) = self.0.get_mut(worker) else { return };
        let refusal = match outcome {
            Outcome::Stored(()) | Outcome::Conflict => None,
            Outcome::Refused(why) => Some(why.clone()),
            Outcome::Gone | Outcome::Failed(_) => return,
        };
        *progress = match (&mut *progress, target.resource, refusal) {
            (Progress::MakingNamespace, Resource::NAMESPACE, namespace_refusal) => {
                Progress::MakingQueue { namespace_refusal }
            }
            (Progress::MakingQueue { .. }, Resource::LOCAL_QUEUE, None) => Progress::Made(now),
            (Progress::MakingQueue { namespace_refusal }, Resource::LOCAL_QUEUE, Some(queue)) => {
                Progress::Refused(TeamObstacle::Refused { queue, namespace: namespace_refusal.take() })
            }
            _ => return,
        };
    }
}

impl Team<'_> {
    /// Where LocalQueues cannot be read, nothing is made on a guess, and the worker answers the offer itself.
    fn lacks_queue(&self) -> bool {
        self.on_worker.why_unserved(Resource::LOCAL_QUEUE).is_none()
            && self.on_worker.find(Resource::LOCAL_QUEUE, &self.local_queue).is_none()
    }

    /// Made without the labels, it would admit pods that the manager's namespace forbids.
    fn namespace(&self) -> Result<Request, TeamObstacle> {
        let name = &self.local_queue.namespace;
        let original = self.manager.store.named::<Namespace>(name).ok_or(TeamObstacle::UnknownNamespace)?;
        let mut body = json!({});
        for (label, value) in original.metadata.labels.iter().filter(|(it, _)| it.starts_with(POD_SECURITY)) {
            body.put(&label_path(label), value.as_str());
        }
        Ok(self.creation(Resource::NAMESPACE, Key::global(name), body))
    }

    fn queue(&self) -> Request {
        let body = json!({"spec": {"clusterQueue": self.cluster_queue}});
        self.creation(Resource::LOCAL_QUEUE, self.local_queue.clone(), body)
    }

    /// The manager is named in a label. As an annotation, which copies have, it would hide the LocalQueue from
    /// the worker's other managers.
    fn creation(&self, resource: Resource, key: Key, mut body: serde_json::Value) -> Request {
        body.put(&label_path(keys::MANAGED_BY), keys::MADE_BY_HUB);
        body.put(&label_path(keys::STAMP_MANAGER), self.manager.store.identity());
        Request::create(resource, key, body).on_worker(self.worker)
    }
}
