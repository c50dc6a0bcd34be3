//! Scheduling objects: PodGroups, their `scheduling.k8s.io` Workloads, and claim templates. A worker reads
//! these to reserve quota, so they go ahead of the Workloads that use them, and are removed after the last.

use std::sync::Arc;

use serde_json::{Value, json};

use super::view::WorkloadView;
use crate::api::patch::to_json;
use crate::api::{
    Key, Meta, Placement, PlacementState, Plan, PodGroup, Request, Resource, ResourceClaimTemplate, Site,
    Target, Workload, keys,
};
use crate::federation::workers::fleet::Fleet;
use crate::store::Context;

/// In the order in which they are created.
pub const RESOURCES: [Resource; 3] =
    [Resource::CLAIM_TEMPLATE, Resource::SCHEDULING_WORKLOAD, Resource::POD_GROUP];

pub enum NextObject {
    AllThere,
    Create(Request),
    /// For an original to be created, or an outdated copy to go.
    Wait,
}

impl WorkloadView<'_> {
    /// One that the Workload's pods name, and that the manager does not have.
    pub fn missing_scheduling_object(&self) -> Option<(Resource, Key)> {
        self.scheduling_objects().find(|(resource, key)| original(self.context, *resource, key).is_none())
    }

    /// What has to happen next before the worker has them all.
    pub fn next_scheduling_object(&self, worker: &Arc<str>) -> NextObject {
        let manager = self.context.store;
        for (resource, key) in self.scheduling_objects() {
            let Some((meta, spec)) = original(self.context, resource, &key) else { return NextObject::Wait };
            match self
                .fleet
                .get(worker)
                .and_then(|remote| remote.store.find(resource, &key))
                .map(|held| held.meta())
            {
                Some(held) if is_copy_of(held, meta) && !held.is_deleting() => continue,
                Some(_) => return NextObject::Wait,
                None => {}
            }
            let (mut labels, mut annotations) = (meta.labels.clone(), meta.annotations.clone());
            labels.insert(keys::ORIGIN.into(), self.context.config.multi_kueue.origin.clone());
            annotations.extend(manager.identity().map(|uid| (keys::STAMP_MANAGER.into(), uid.into())));
            annotations.insert(keys::STAMP_UID.into(), meta.uid.clone());
            annotations.insert(keys::STAMP_CLUSTER.into(), worker.to_string());
            let copy = json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": spec});
            return NextObject::Create(Request::create(resource, key, copy));
        }
        NextObject::AllThere
    }
}

/// Removes the copies of one scheduling object that nothing needs. `users` gives the Workloads at a
/// scheduling object's own site that name it.
pub fn collect<'a, Users: Iterator<Item = &'a Key>>(
    context: Context,
    fleet: &Fleet,
    (resource, key): (Resource, &Key),
    users: impl Fn(Target) -> Users,
    plan: &mut Plan,
) {
    for (worker, remote) in fleet.iter().filter(|(_, remote)| remote.health.is_connected()) {
        let Some(held) = remote.store.find(resource, key).map(|held| held.meta()) else { continue };
        let is_current =
            context.store.find(resource, key).is_some_and(|original| is_copy_of(held, original.meta()));
        let is_needed = |resource, key: Key| {
            let is_coming = |user: &Key| {
                is_current && context.store.get(user).is_some_and(|user| is_bound_for(user, worker))
            };
            users(Target { site: Site::Worker(worker.clone()), resource, key: key.clone() }).next().is_some()
                || users(Target::local(resource, key)).any(is_coming)
        };
        let names_it =
            |group: &&PodGroup| group.scheduling_objects().any(|named| named == (resource, key.clone()));
        let is_kept = is_needed(resource, key.clone())
            || (resource != Resource::POD_GROUP
                && (remote.store.within(&key.namespace).any(|group| names_it(&group))
                    || context
                        .store
                        .within(&key.namespace)
                        .filter(names_it)
                        .any(|group| is_needed(Resource::POD_GROUP, group.metadata.key()))));
        // It may be a second name for the worker that the copy was sent to.
        let is_elsewhere = held
            .annotation(keys::STAMP_CLUSTER)
            .is_some_and(|name| name != &**worker && fleet.contains_key(name));
        if !is_kept && !is_elsewhere && !held.is_deleting() {
            plan.send(Request::delete(resource, held).on_worker(worker));
        }
    }
}

fn original<'a>(context: Context<'a>, resource: Resource, key: &Key) -> Option<(&'a Meta, Value)> {
    match resource {
        Resource::POD_GROUP => {
            context.store.get::<PodGroup>(key).map(|group| (&group.metadata, to_json(&group.spec)))
        }
        Resource::CLAIM_TEMPLATE => context
            .store
            .get::<ResourceClaimTemplate>(key)
            .map(|template| (&template.metadata, template.whole_spec.to_value())),
        _ => context
            .store
            .document(resource, key)
            .map(|document| (&document.metadata, document.spec.to_value())),
    }
}

fn is_copy_of(copy: &Meta, original: &Meta) -> bool {
    copy.annotation(keys::STAMP_UID) == Some(&original.uid)
}

/// Whether a Workload of the manager may have to have its scheduling objects copied.
pub fn may_be_dispatched(workload: &Workload) -> bool {
    let status = &workload.status;
    !status.is_finished()
        && (status.has_quota()
            || status.awaits_worker()
            || !status.nominated_cluster_names.is_empty()
            || Placement::of(status).is_some())
}

fn is_bound_for(workload: &Workload, worker: &str) -> bool {
    let status = &workload.status;
    let is_placed = Placement::of(status)
        .is_some_and(|placement| placement.cluster == worker && placement.state != PlacementState::Stopped);
    !status.is_finished() && (is_placed || status.nominated_cluster_names.iter().any(|name| name == worker))
}
