//! The operators' loop, the kubelet and the garbage collector. Every pod that may run is healthy.

use std::rc::Rc;
use std::time::Duration;

use serde_json::{Value, json};

use super::fleet::{Fleet, KUBELET, has_ended};
use super::operators::{self, Counts, Role};
use crate::api::patch::{JsonPath, merge_diff};
use crate::api::{Meta, Operation, Request, Resource, Time};
use crate::jobs::{Job, KINDS};
use crate::sim::objects::key;
use crate::sim::server::{FOREGROUND, Stored};

const GRACE_PERIOD: Duration = Duration::from_secs(20);

pub fn is_gated(pod: &Stored) -> bool {
    !pod.json.items("/spec/schedulingGates").is_empty()
}

pub fn is_bound(pod: &Stored) -> bool {
    !pod.json.at("/spec/nodeName").is_null()
}

pub fn is_running(pod: &Stored) -> bool {
    pod.json.at("/status/phase") == "Running" && !pod.meta().is_deleting()
}

impl Fleet {
    pub fn next_pod_end(&self) -> Option<Time> {
        let pods = self.servers.iter().flat_map(|server| server.all(Resource::POD));
        let deleted = pods
            .filter(|pod| pod.meta().has_finalizer(KUBELET))
            .filter_map(|pod| pod.meta().deletion_timestamp);
        deleted.map(|time| time + GRACE_PERIOD).min()
    }

    pub fn run_kubernetes(&mut self, server: usize) {
        for pod in self.all(server, Resource::POD) {
            if let Some(deleted_at) = pod.meta().deletion_timestamp {
                let is_over = !is_bound(&pod) || has_ended(&pod) || self.now >= deleted_at + GRACE_PERIOD;
                self.write(
                    server,
                    Request::set_finalizer(Resource::POD, pod.meta(), KUBELET, false).filter(|_| is_over),
                );
            } else if !is_gated(&pod) && !is_bound(&pod) {
                let status = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
                let started = json!({"spec": {"nodeName": "node"}, "status": status});
                self.store(server, Request::patch(Resource::POD, pod.meta(), started));
            }
        }
        let kinds = || KINDS.iter().map(|kind| kind.resource()).chain([Resource::WORKLOAD]);
        let all = Vec::from_iter(
            kinds().flat_map(|kind| self.all(server, kind).into_iter().map(move |it| (kind, it))),
        );
        for (resource, object) in &all {
            let meta = object.meta();
            let keeps = |owner: &Meta| meta.is_owned_by(&owner.uid) && !owner.has_finalizer(FOREGROUND);
            if !meta.owner_references.is_empty()
                && !meta.is_deleting()
                && !all.iter().any(|it| keeps(it.1.meta()))
            {
                self.store(server, Request::delete(*resource, meta));
            }
            // As with some operators, a job's deletion does not wait for its pods.
            let blocks = |it: &(Resource, Rc<Stored>)| {
                it.0 != Resource::POD && it.1.meta().controller().is_some_and(|owner| owner.uid == meta.uid)
            };
            if !all.iter().any(blocks) {
                self.write(server, Request::set_finalizer(*resource, meta, FOREGROUND, false));
            }
        }
    }

    /// Returns whether all the pods run that the job is due to have.
    pub fn operate(&mut self, server: usize, job: &Job) -> bool {
        let (kind, json) = (job.resource().kind, job.to_value());
        let suspend = ["/spec/suspend", "/spec/runPolicy/suspend", "/spec/rayClusterConfig/suspend"];
        let is_suspended = suspend.iter().any(|path| json.at(path) == true);
        let roles = self.count(server, job, operators::roles(kind, &json));
        let is_done = job.is_finished() || operators::is_done(kind, &roles);
        // Such a Job makes another pod in the place of one that terminates.
        let is_hasty = json.at("/spec/podReplacementPolicy") == "TerminatingOrFailed";
        let mut wanted = Vec::new();
        for (index, (role, counts)) in roles.iter().enumerate().filter(|_| !is_suspended && !is_done) {
            let waits = role.is_later_stage && !operators::is_done(kind, &roles[..index]);
            let is_open = |place: &usize| {
                let is_ending =
                    self.pod(server, &role.pods[*place]).is_some_and(|it| it.meta().is_deleting());
                let is_settled = counts.succeeded.contains(place) || counts.failed.contains(place);
                !(waits || is_settled || (is_ending && is_hasty))
            };
            wanted.extend(
                (0..role.pods.len())
                    .filter(is_open)
                    .take(role.parallelism)
                    .map(|place| (&role.pods[place], role)),
            );
        }
        let lingers = is_done
            && json.at("/spec/runPolicy").is_object()
            && json.at("/spec/runPolicy/cleanPodPolicy").is_null();
        for pod in self.pods_of(server, job) {
            let is_wanted = wanted.iter().any(|(name, _)| **name == pod.meta().name);
            let has_crashed = is_wanted && pod.json.at("/status/phase") == "Failed";
            if has_crashed || !(is_wanted || has_ended(&pod) || lingers) {
                self.store(server, Request::delete(Resource::POD, pod.meta()));
            }
        }
        let is_clear = |role: &Role| {
            self.pods_of(server, job)
                .iter()
                .all(|pod| !role.pods.contains(&pod.meta().name) || !pod.meta().is_deleting())
        };
        let missing = wanted.iter().filter(|(name, role)| {
            self.pod(server, name).is_none() && (kind != "Job" || is_hasty || is_clear(role))
        });
        for (name, role) in Vec::from_iter(missing) {
            let mut pod = role.template.clone();
            pod.put("/metadata/ownerReferences", job.pod.is_none().then(|| json!([job.reference(true)])));
            self.submit(server, Request::create(Resource::POD, key(name), pod));
        }
        let is_content =
            !is_suspended && wanted.iter().all(|(name, _)| self.pod(server, name).is_some_and(is_running));
        if job.pod.is_none() && !job.is_finished() {
            let mut roles = self.count(server, job, operators::roles(kind, &json));
            roles.iter_mut().for_each(|(role, counts)| {
                counts.wanted =
                    wanted.iter().filter(|it| it.1.name == role.name && role.pods.contains(it.0)).count()
            });
            let mut status = operators::status(kind, &json, &roles, is_suspended, self.now);
            if kind == "LeaderWorkerSet" {
                self.roll_out(server, job, is_content, &mut status);
            }
            let patch = json!({"status": merge_diff(json.at("/status"), &status)});
            self.store(
                server,
                Request::new(job.resource(), job.metadata.key(), Operation::PatchStatus(patch)),
            );
        }
        is_content
    }

    /// An extra group comes first. Once all are ready, the old pods are replaced, and then it goes.
    fn roll_out(&mut self, server: usize, set: &Job, is_content: bool, status: &mut Value) {
        let json = set.to_value();
        let image = json.at("/spec/leaderWorkerTemplate/workerTemplate/spec/containers/0/image");
        let mut old = self.pods_of(server, set);
        old.retain(|pod| pod.json.at("/spec/containers/0/image") != image);
        let was_surging = json.at("/status/conditions/0/status") == "True";
        let is_surging = !old.is_empty() || (was_surging && !is_content);
        for pod in old.iter().filter(|_| was_surging && is_content) {
            self.store(server, Request::delete(Resource::POD, pod.meta()));
        }
        let state = if is_surging { "True" } else { "False" };
        status.put("/conditions", json!([{"type": "UpdateInProgress", "status": state}]));
        status.put("/updatedReplicas", status.at("/replicas").clone());
        status.put("/hpaPodSelector", "leaders");
    }

    fn count(&self, server: usize, job: &Job, roles: Vec<Role>) -> Vec<(Role, Counts)> {
        let (own, fails_for_good) = (self.pods_of(server, job), job.resource().kind == "Job");
        let count = |role: Role| {
            let mut counts = Counts::default();
            let stem = format!("{}-{}-", job.metadata.name, role.name);
            for pod in &own {
                let place = role.pods.iter().position(|name| *name == pod.meta().name);
                match (pod.json.text("/status/phase"), place) {
                    (_, None) if !pod.meta().name.starts_with(&stem) => {}
                    (Some("Succeeded"), _) => counts.succeeded.extend(place),
                    (Some("Failed"), _) => counts.failed.extend(place.filter(|_| fails_for_good)),
                    _ if pod.meta().is_deleting() => counts.terminating += 1,
                    _ => {
                        (counts.active, counts.ready) =
                            (counts.active + 1, counts.ready + usize::from(is_running(pod)))
                    }
                }
            }
            (role, counts)
        };
        roles.into_iter().map(count).collect()
    }

    /// Bare Pods have no owner, and `job` is then only their user's file.
    pub fn pods_of(&self, server: usize, job: &Job) -> Vec<Rc<Stored>> {
        let mut pods = self.all(server, Resource::POD);
        pods.retain(|pod| {
            pod.meta().controller().map_or(job.pod.is_some(), |owner| owner.uid == job.metadata.uid)
        });
        pods
    }

    fn pod(&self, server: usize, name: &str) -> Option<&Stored> {
        self.servers[server].get(Resource::POD, &key(name)).map(Rc::as_ref)
    }

    fn write(&mut self, server: usize, request: Option<Request>) {
        request.into_iter().for_each(|request| drop(self.store(server, request)));
    }
}
